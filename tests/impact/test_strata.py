import json

import numpy as np
import pandas as pd
import pytest
from scipy import stats
from statsmodels.stats.contingency_tables import StratifiedTable

import sparkfair as sf

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning:sparkfair")


@pytest.fixture
def stratified(tallied):
    def analyze(groups, **options):
        result = sf.stratified_impact(tallied(groups, ("job", "g"), strata=["job"]), **options)
        json.dumps(result.to_dict(), allow_nan=False)
        assert result.verdict in str(result)
        return result

    return analyze


def test_berkeley(shared):
    table = pd.read_csv(shared / "berkeley.csv")
    counts = sf.count(table, protected="Gender", outcome="Admit", favorable="Admitted", frequency="Freq", strata="Dept")
    result = sf.stratified_impact(counts, reference="Female")
    men = result.groups.iloc[1]
    assert (men.crude_odds_ratio, men.odds_ratio, men.statistic) == pytest.approx(
        (1.841080, 0.904697, 1.426946), abs=1e-6
    )
    assert men.pooling == "reverses"
    pooled, in_one = sf.impact_analysis(counts).findings
    assert pooled.who == "Gender = Female" and "Differences in Dept account for this gap" in pooled.text
    assert "Simpson" in pooled.text and in_one.group == {"Dept": "A", "Gender": "Male"}


@pytest.mark.parametrize("largest", [60, 5_000, 10**11])
def test_agrees_with_statsmodels(stratified, largest):
    random = np.random.default_rng(1)
    n = random.integers(largest // 2, largest, (5, 3))
    x = random.binomial(n, random.uniform(0.2, 0.7, (5, 1)) + random.normal(0, 0.5 / largest**0.5, (5, 3)))
    result = stratified({(f"j{j}", "abc"[g]): (x[j, g], n[j, g]) for j, g in np.ndindex(5, 3)}, reference="a")
    assert len(result.tables) == 15
    for g, row in list(enumerate(result.groups.itertuples()))[1:]:
        oracle = StratifiedTable(np.array([[x[:, g], n[:, g] - x[:, g]], [x[:, 0], n[:, 0] - x[:, 0]]], float))
        test, alike = oracle.test_null_odds(correction=True), oracle.test_equal_odds()
        assert (row.odds_ratio, row.impact_ratio) == pytest.approx((oracle.oddsratio_pooled, oracle.riskratio_pooled))
        assert (row.odds_ratio_low, row.odds_ratio_high) == pytest.approx(oracle.oddsratio_pooled_confint())
        assert (row.statistic, row.p_value) == pytest.approx((test.statistic, test.pvalue), rel=1e-5)
        assert (row.breslow_day, row.breslow_day_p) == pytest.approx((alike.statistic, alike.pvalue), rel=1e-3)


@pytest.mark.parametrize("flip", [False, True])
def test_sparse_strata_take_the_exact_test(stratified, flip):
    cells = [(1, 1, 2, 200), (2, 3, 4, 50), (0, 2, 1, 9), (1, 4, 0, 30), (0, 3, 0, 5)]
    groups, chances = {}, np.ones(1)
    for job, (x1, n1, x2, n2) in enumerate(cells):
        groups |= {(job, "b"): (n1 - x1 if flip else x1, n1), (job, "a"): (n2 - x2 if flip else x2, n2)}
        chances = np.convolve(chances, stats.hypergeom.pmf(np.arange(n1 + 1), n1 + n2, x1 + x2, n1))
    row = stratified(groups, reference="a").groups.iloc[1]
    assert (row.test, row.strata_used) == ("exact conditional", 4)
    assert row.p_value == pytest.approx(chances[chances <= chances[4] * (1 + 1e-9)].sum())


@pytest.mark.parametrize(
    ("easy", "hard", "pooling", "verdict"),
    [
        (((160, 200), (480, 800)), ((320, 800), (10, 200)), "hides", "INVESTIGATE"),
        (((640, 800), (160, 200)), ((40, 200), (160, 800)), "creates", "OK"),
        (((400, 500), (250, 500)), ((200, 500), (100, 500)), None, "INVESTIGATE"),
    ],
)
def test_what_pooling_does(stratified, easy, hard, pooling, verdict):
    groups = {
        (job, g): cell for job, pair in (("easy", easy), ("hard", hard)) for g, cell in zip("ab", pair, strict=True)
    }
    result = stratified(groups, reference="a")
    assert (result.groups["pooling"][1], result.verdict) == (pooling, verdict)


def test_strata_that_cannot_be_compared(stratified):
    result = stratified({("x", "a"): (5, 10), ("y", "b"): (2, 10), ("z", "a"): (0, 4), ("z", "b"): (0, 4)})
    assert (result.verdict, set(result.tables["verdict"])) == (
        "UNDEFINED",
        {"UNDEFINED"},
    ) and "no stratum" in result.reason


def test_a_missing_stratum_is_a_stratum(stratified):
    result = stratified({(None, "a"): (80, 100), (None, "b"): (20, 100), ("x", "a"): (5, 10), ("x", "b"): (5, 10)})
    assert (result.verdict, result.groups["strata_used"][1]) == ("INVESTIGATE", 2)


def test_a_lucky_reference_does_not_waste_the_strata_that_it_is_not_in(stratified):
    groups = {(job, g): (x, n) for job in range(200) for g, x, n in (("M", 13, 21), ("F", 9, 20))}
    result = stratified(groups | {(0, "X"): (20, 30)})
    assert (result.pooled.reference, result.verdict, result.groups["strata_used"][0]) == (
        {"g": "M"},
        "INVESTIGATE",
        200,
    )


def test_numbered_jobs_are_not_binned(stratified):
    assert stratified({(job, g): (3, 9) for job in range(100) for g in "ab"}).groups["strata_used"][1] == 100


@pytest.mark.parametrize("after_rejection", [0, None])
def test_a_funnel_finds_stages_that_cancel(after_rejection):
    rows = [("a", 1, 1, 200), ("a", 1, 0, 600), ("a", 0, after_rejection, 200)]
    rows += [("b", 1, 1, 200), ("b", 1, 0, 200), ("b", 0, after_rejection, 600)]
    table = pd.DataFrame(rows, columns=["g", "screen", "offer", "people"])
    counts = sf.count(table, protected="g", outcome="offer", favorable=1, stages=["screen"], frequency="people")
    result = sf.funnel(counts)
    found = [(s.name, s.entered, s.passed, s.impact.impact_ratio, s.impact.disadvantaged["g"]) for s in result.stages]
    assert found == [("screen", 2000, 1200, 0.5, "b"), ("offer", 1200, 400, 0.5, "a")]
    assert (result.overall.impact_ratio, result.verdict) == (1, "INVESTIGATE")
    assert [stage.impact.verdict for stage in result.stages] == ["INVESTIGATE"] * 2


def test_a_funnel_accounts_for_skipped_stages_open_cases_and_second_chances():
    table = pd.DataFrame({"g": list("aabbbb"), "screen": [1, None, 0, 1, 0, 1], "offer": [1, 1, 1, 0, 0, None]})
    first, last = sf.funnel(sf.count(table, protected="g", outcome="offer", favorable=1, stages="screen")).stages
    assert (first.entered, first.undecided, last.entered, last.undecided, last.readmitted) == (5, 1, 3, 1, 1)


@pytest.mark.parametrize("analysis", [sf.stratified_impact, sf.funnel, sf.error_rates, sf.score_analysis])
def test_an_analysis_names_the_option_that_it_lacks(tallied, analysis):
    with pytest.raises(sf.OptionError, match=r"`(strata|stages|label|score)"):
        analysis(tallied({"a": (1, 2), "b": (1, 3)}))
