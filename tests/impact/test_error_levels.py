"""Stated error rates hold on fair data with skewed weights and probabilities, and real gaps are still found."""

import numpy as np
import pandas as pd
import pytest
from scipy import stats
from statsmodels.stats.contingency_tables import StratifiedTable

import sparkfair as sf
from sparkfair.impact.means import Means
from sparkfair.impact.membership import Membership
from sparkfair.impact.rate_tests import ChiSquare, RateTests, fractional_fisher_log_p
from sparkfair.impact.rates import Rates
from sparkfair.impact.strata.mantel_haenszel import stacked_tables
from sparkfair.stats import intervals

OUTCOME = {"outcome": "y", "favorable": 1}
WEIGHTS = {
    "equal": lambda rng, n: np.full(n, 0.7),
    "nearly equal": lambda rng, n: rng.lognormal(0, 0.001, n),
    "mild": lambda rng, n: rng.lognormal(0, 0.5, n),
    "lognormal": lambda rng, n: rng.lognormal(0, 2, n),
    "pareto": lambda rng, n: 1 + rng.pareto(1.2, n),
    "a few heavy": lambda rng, n: np.where(rng.random(n) < 0.03, 50.0, 1.0),
    "barely members": lambda rng, n: rng.beta(0.03, 2.3, n),
}
# The weights, and how many times more a selected row weighs, as such rows are sampled that much more thinly.
DESIGNS = [(kind, 1) for kind in list(WEIGHTS)[2:]] + [("equal", 10), ("equal", 0.1), ("mild", 5)]


def survey(sizes, rates, kind="equal", heavier=1, seed=0):
    """Rows of numbered groups, whose weighted rates are truly `rates`."""
    rng, group = np.random.default_rng(seed), np.repeat(np.arange(len(sizes)), sizes)
    rate = np.resize(rates, len(sizes))[group]
    selected = rng.random(len(group)) < rate / (rate + heavier * (1 - rate))
    weight = WEIGHTS[kind](rng, len(group)) * np.where(selected, heavier, 1)
    return pd.DataFrame({"g": group, "y": selected.astype(int), "w": weight})


def members_of(table, weight="w"):
    """In the order of their numbers."""
    named = pd.Categorical.from_codes(table["g"], [f"g{i:05}" for i in range(table["g"].max() + 1)])
    members = Membership.of(sf.count(table.assign(g=named), protected="g", weight=weight, **OUTCOME), "g")
    assert members.names["g"].is_monotonic_increasing
    return members


def rates_of(table, weight="w"):
    members = members_of(table, weight)
    return Rates.among(members, members.cells.favorable)


def neighbors(groups):
    return np.arange(0, groups, 2), np.arange(1, groups, 2)


def assert_level(log_p):
    """No more small p-values than a valid test gives 999 times in 1,000."""
    for alpha in (0.05, 1e-2, 1e-3, 1e-4):
        assert (log_p < np.log(alpha)).sum() <= stats.binom.ppf(0.999, len(log_p), alpha)


@pytest.mark.parametrize("kind", ["weights", "probabilities"])
def test_fair_data_seldom_raise_an_alarm(kind):
    rng, alarms = np.random.default_rng(0), 0
    for _ in range(200):
        if kind == "weights":
            table = pd.DataFrame({"g": np.repeat(list("abcdefghij"), 200), "w": rng.lognormal(0, 1.5, 2000)})
            options = {"protected": "g", "weight": "w"}
        else:
            table = pd.DataFrame(rng.dirichlet([2, 0.15, 0.15, 0.03, 0.01], 500), columns=list("abcde"))
            options = {"probabilities": {"race": {c: c for c in "abcde"}}}
        table["y"] = (rng.random(len(table)) < 0.9).astype(int)
        alarms += sf.disparate_impact(sf.count(table, **options, **OUTCOME)).verdict in ("INVESTIGATE", "MONITOR")
    assert alarms <= 10


@pytest.mark.parametrize("rate", [0.05, 0.5])
@pytest.mark.parametrize(("kind", "heavier"), DESIGNS)
def test_tests_and_intervals_of_rates_hold_their_levels(kind, heavier, rate):
    rates, (own, other) = rates_of(survey([30, 400] * 1000, rate, kind, heavier)), neighbors(2000)
    assert_level(RateTests(rates, own, other).log_p)
    low, high = rates.interval(0.95)
    assert ((low <= rate) & (rate <= high)).mean() > 0.935
    x, n = rates.effective_selected, rates.effective_n
    low, high = intervals.ratio(x[own], n[own], x[other], n[other], 1.96)
    assert ((low <= 1) & (high >= 1)).mean() > 0.92


def test_the_chi_square_holds_its_level():
    tables = (survey([200] * 10, 0.9, "lognormal", seed=seed) for seed in range(150))
    assert_level(np.log([ChiSquare.of(rates_of(table)).p_value for table in tables]))


@pytest.mark.parametrize(("kind", "heavier"), DESIGNS)
def test_sparse_strata_hold_their_level(kind, heavier):
    rates = rates_of(survey([2, 20] * 4000, [0.05, 0.05, 0.5, 0.5], kind, heavier))
    stacked = stacked_tables(rates, *neighbors(8000), np.arange(4000) // 20, 200)
    assert_level(stacked.test()[1])
    assert_level(stacked.breslow_day(stacked.odds_ratio(1.96)[0])[2])
    _, low, high = stacked.rate_ratio(1.96)
    assert ((low > 1) | (high < 1)).mean() < 0.08


def test_weighted_strata_estimate_the_weighted_odds_ratio_and_find_a_gap():
    table = survey([300] * 8, [0.2, 0.3, 0.45, 0.6], "mild", heavier=2)
    stacked = stacked_tables(rates_of(table), *neighbors(8), np.zeros(4, int), 1)
    cells = table.pivot_table("w", "g", "y", "sum").to_numpy()[:, ::-1].reshape(4, 2, 2)
    expected = StratifiedTable([stratum / stratum.sum() for stratum in cells]).oddsratio_pooled
    assert stacked.odds_ratio(1.96)[0][0] == pytest.approx(expected)
    assert stacked.test()[1][0] < np.log(1e-3)


@pytest.mark.parametrize(("kind", "heavier"), [("equal", 1), *DESIGNS])
def test_means_of_rare_values_hold_their_level(kind, heavier):
    members = members_of(survey([30, 400] * 1000, 0.05, kind, heavier))
    means = Means.of(members, members.cells.favorable * 1.0, members.cells.mass > 0)
    assert_level(means.tests(*neighbors(2000))[1])


def test_the_test_of_means_is_the_weaker_of_welchs_and_students():
    table = survey([40, 300, 90], [0.1, 0.5, 0.3])
    members, own, other = members_of(table, None), np.array([0, 1, 2]), np.array([1, 2, 0])
    t, log_p = Means.of(members, members.cells.favorable * 1.0, members.cells.n > 0).tests(own, other)
    for i, j in zip(own, other, strict=True):
        both = [stats.ttest_ind(table.y[table.g == i], table.y[table.g == j], equal_var=x) for x in (False, True)]
        weaker = max(both, key=lambda result: result.pvalue)
        assert (t[i], log_p[i]) == pytest.approx((weaker.statistic, np.log(weaker.pvalue)))


@pytest.mark.parametrize(("kind", "heavier", "rates"), [("mild", 1, [0.3, 0.4]), ("equal", 0.02, [0.02, 0.03])])
def test_a_real_gap_is_found(kind, heavier, rates):
    tests = RateTests(rates_of(survey([600] * 400, rates, kind, heavier)), *neighbors(400))
    assert (tests.log_p < np.log(0.05)).mean() > 0.8


@pytest.mark.parametrize(("kind", "tolerance"), [("equal", 1e-8), ("nearly equal", 0.3)])
def test_equal_weights_give_the_results_of_counts(kind, tolerance):
    table, pairs = survey([12, 40, 500, 900] * 10, [0.1, 0.2, 0.4, 0.5, 0.3], kind), neighbors(40)
    weighted, counted = rates_of(table), rates_of(table, None)
    for result in (
        lambda rates: RateTests(rates, *pairs).log_p,
        lambda rates: stacked_tables(rates, *pairs, np.arange(20) // 4, 5).test()[1],
    ):
        assert result(weighted) == pytest.approx(result(counted), rel=tolerance / 10, abs=tolerance)


def test_certain_probabilities_give_the_sizes_of_counts():
    table = survey([900, 60, 40], [0.6, 0.2, 0.0])
    table = table.join(pd.get_dummies(table["g"], prefix="p", dtype=float))
    counts = sf.count(table, probabilities={"race": {"a": "p_0", "b": "p_1", "c": "p_2"}}, **OUTCOME)
    assert Rates.of(counts).effective_n == pytest.approx([900, 60, 40])


def test_the_remainder_of_probabilities_is_as_precise_as_a_column_of_its_own():
    table = survey([500], 0.4).assign(a=np.random.default_rng(1).beta(0.5, 0.1, 500), b=lambda t: 1 - t["a"])
    sizes = [
        Rates.of(sf.count(table, probabilities={"race": {c: c for c in given}}, **OUTCOME)).effective_n
        for given in ("a", "ab")
    ]
    assert sizes[0] == pytest.approx(sizes[1])


def test_a_fractional_table_lies_between_its_whole_neighbors():
    fewer, more = (np.log(stats.fisher_exact([[a, 9], [12, 7]]).pvalue) for a in (0, 1))
    tables = np.array([[a, 9, 12, 7] for a in (0, 0.4, 1)]).T
    assert fractional_fisher_log_p(tables) == pytest.approx([fewer, 0.6 * fewer + 0.4 * more, more])
