import itertools
import json

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from scipy import stats
from statsmodels.stats.multitest import multipletests
from statsmodels.stats.proportion import confint_proportions_2indep, proportion_confint, proportions_ztest

import sparkfair as sf
from sparkfair.counts.counting import count_with
from sparkfair.impact.rates import Rates
from sparkfair.impact.ratios import compare_rates
from sparkfair.options.spec import Spec

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning:sparkfair")


def rows_of(impact):
    json.dumps(impact.to_dict(), allow_nan=False)
    assert str(impact).splitlines()[0].endswith(impact.verdict)
    return impact.groups.set_index(list(impact.groups.columns[: len(impact.by)]))


def test_adult(adult):
    counts = sf.count(adult, protected=["sex", "race"], outcome="income", favorable=">50K")
    impact = sf.disparate_impact(counts, by=["sex"])
    assert impact.groups[["selected", "n"]].to_numpy().tolist() == [[1179, 10771], [6662, 21790]]
    assert impact.impact_ratio == pytest.approx(0.358022549681, abs=1e-12)
    assert (impact.verdict, impact.advantaged, impact.disadvantaged) == (
        "INVESTIGATE",
        {"sex": "Male"},
        {"sex": "Female"},
    )
    assert impact.groups["p_value"][0] > 0 and impact.groups["log10_p"][0] == pytest.approx(-331.5, abs=0.1)
    assert "<0.001" in str(impact) and "e-" not in str(impact)
    expected = stats.chi2_contingency(pd.crosstab(adult["race"], adult["income"]), correction=False)
    found = sf.disparate_impact(counts, "race").chi_square
    assert (found.statistic, found.p_value, found.df) == pytest.approx(expected[:3], rel=1e-9, abs=0)


def test_ricci_with_a_cutoff(shared):
    counts = sf.count(pd.read_csv(shared / "ricci.csv"), protected="Race", score="Combine", cutoff=70, favorable="high")
    rows = rows_of(sf.disparate_impact(counts))
    assert rows.loc[["W", "B", "H"], ["selected", "n"]].to_numpy().tolist() == [[41, 68], [9, 27], [6, 23]]
    assert list(rows["verdict"]) == ["INVESTIGATE", "INVESTIGATE", None]


def test_the_textbook_table(tallied):
    row = rows_of(sf.disparate_impact(tallied({"a": (48, 80), "b": (12, 40)}))).loc["b"]
    assert (row.impact_ratio, row.shortfall, row.parity_difference) == pytest.approx((0.5, 8, -0.3))
    assert (row.fisher_p, row.p_value) == pytest.approx((0.003409222,) * 2, abs=1e-9)
    assert (row.test, row.odds_ratio) == ("Fisher exact", pytest.approx(2 / 7))
    assert row.parity_flag and row.odds_flag and row.risk_flag and not row.one_person_reverses


@pytest.mark.parametrize("scale", [1, 10**9 + 7])
def test_exactly_four_fifths_passes_and_one_person_fewer_fails(tallied, scale):
    eeoc = {name: (rate * scale, 100 * scale) for name, rate in zip("abcd", (60, 45, 48, 51), strict=True)}
    rows = rows_of(sf.disparate_impact(tallied(eeoc | {"e": (48 * scale - 1, 100 * scale)})))
    assert list(rows["impact_ratio"][:4]) == pytest.approx([1, 0.75, 0.8, 0.85])
    assert list(rows["fails_four_fifths"]) == list(rows["risk_flag"]) == [False, True, False, False, True]
    assert sf.disparate_impact(tallied({"a": (15, 20), "b": (12, 20)})).verdict == "OK"


def test_a_failing_ratio_is_not_printed_as_the_threshold_nor_a_passing_one_under_it(tallied):
    assert "0.79996," in str(sf.disparate_impact(tallied({"a": (50_000, 100_000), "b": (39_998, 100_000)})))
    passing = sf.disparate_impact(tallied({"a": (15, 20), "b": (12, 20)}))
    assert passing.impact_ratio == 0.8 and "ratio 0.800," in str(passing)


@pytest.mark.parametrize(
    ("group", "verdict"),
    [((300, 1000), "INVESTIGATE"), ((15, 40), "CAUTION"), ((4500, 10_000), "MONITOR"), ((490, 1000), "OK")],
)
def test_verdicts(tallied, group, verdict):
    assert sf.disparate_impact(tallied({"a": (5000, 10_000), "b": group})).verdict == verdict


@pytest.mark.parametrize("largest", [30, 3000, 10**7])
def test_intervals_and_tests_agree_with_statsmodels(tallied, largest):
    random = np.random.default_rng(largest)
    n = random.integers(8, largest, 12)
    x = np.clip(random.binomial(n, 0.4), 1, n - 1)
    rows = rows_of(sf.disparate_impact(tallied({f"g{i:02}": (x[i], n[i]) for i in range(12)}), reference="g00"))
    for i, row in enumerate(list(rows.itertuples())[1:], start=1):
        assert (row.rate_low, row.rate_high) == pytest.approx(proportion_confint(x[i], n[i], method="wilson"))
        assert (row.z, row.z_p) == pytest.approx(proportions_ztest([x[i], x[0]], [n[i], n[0]]))
        assert row.fisher_p == pytest.approx(stats.fisher_exact([[x[i], n[i] - x[i]], [x[0], n[0] - x[0]]])[1])
        assert row.p_value == pytest.approx(row.fisher_p if row.test == "Fisher exact" else row.z_p)
        for name, compare, method in (
            ("impact_ratio", "ratio", "score"),
            ("odds_ratio", "odds-ratio", "score"),
            ("parity_difference", "diff", "newcomb"),
        ):
            limits = confint_proportions_2indep(
                *map(float, (x[i], n[i], x[0], n[0])), method=method, compare=compare, correction=False
            )
            assert (getattr(row, f"{name}_low"), getattr(row, f"{name}_high")) == pytest.approx(limits, rel=1e-6)


def test_intervals_hold_at_zero_and_full_counts_and_at_a_hundred_billion(tallied):
    rows = rows_of(sf.disparate_impact(tallied({"a": (9, 9), "b": (0, 7), "c": (5, 5), "d": (2, 6)})))
    assert (
        rows.loc["b", "impact_ratio_low"] == rows.loc["b", "odds_ratio_low"] == 0 < rows.loc["b", "odds_ratio_high"] < 1
    )
    assert rows.loc["c", "impact_ratio_low"] == pytest.approx(5 / (5 + 1.959964**2))
    assert rows.loc["c", "impact_ratio_high"] == pytest.approx((9 + 1.959964**2) / 9)

    x1, x2, n = 3 * 10**10 - 400_000, 3 * 10**10, 10**11
    row = rows_of(sf.disparate_impact(tallied({"a": (x2, n), "b": (x1, n)}))).loc["b"]
    assert row.z_p == pytest.approx(proportions_ztest(np.array([x1, x2], float), np.array([n, n], float))[1])
    assert row.fisher_p == pytest.approx(row.z_p, rel=1e-4)
    limits = confint_proportions_2indep(float(x1), float(n), float(x2), float(n), method="log", compare="ratio")
    assert (row.impact_ratio_low, row.impact_ratio_high) == pytest.approx(limits, abs=1e-9)


@pytest.mark.parametrize(("ours", "theirs"), [("holm", "holm"), ("bonferroni", "bonferroni"), ("bh", "fdr_bh")])
def test_corrections_cover_every_pair_as_statsmodels_does(tallied, ours, theirs):
    for selected in ([200, 170, 140], [200, 190, 170, 171, 160, 168, 140, 215]):
        groups = sf.disparate_impact(
            tallied({f"g{i}": (x, 400) for i, x in enumerate(selected)}), correction=ours
        ).groups
        pairs = np.array([proportions_ztest(pair, [400, 400])[1] for pair in itertools.combinations(selected, 2)])
        tested = groups.dropna(subset="p_value")
        expected = multipletests(pairs, method=theirs)[1][[np.abs(pairs - p).argmin() for p in tested["p_value"]]]
        # Pairs that can decide no verdict are not tested, and count as p = 1.
        assert (tested["p_adjusted"] >= expected - 1e-12).all()
        assert (tested["p_adjusted"] <= tested["p_value"] * len(pairs) + 1e-12).all()
        if len(selected) == 3 or ours == "bonferroni":
            assert list(tested["p_adjusted"]) == pytest.approx(expected)


def test_picking_the_highest_rate_as_reference_does_not_raise_false_alarms():
    random, n, names = np.random.default_rng(0), np.full(20, 500), pd.DataFrame({"g": list("abcdefghijklmnopqrst")})
    alarms, misses = {"holm": 0, "none": 0}, 0
    for x in random.binomial(n, 0.3, (300, 20)):
        for correction in alarms:
            impact = compare_rates(Rates(names, n < 0, n, x, x / n, n * 1.0, n), correction=correction)
            alarms[correction] += impact.comparisons.standings.flagged.any()
        misses += not impact.interval[0] <= 1 <= impact.interval[1]
    assert alarms["holm"] <= 15 < 200 < alarms["none"] and misses <= 15


def test_a_lucky_reference_of_thirty_cannot_hide_a_gap_between_large_groups(tallied):
    impact = sf.disparate_impact(tallied({"M": (60_000, 100_000), "F": (45_000, 99_000), "X": (19, 30)}))
    assert (impact.reference, impact.verdict, rows_of(impact).loc["X", "role"]) == ({"g": "M"}, "INVESTIGATE", "small")
    impact = sf.disparate_impact(tallied({"M": (600, 1000), "F": (400, 900), "X": (27, 44)}))
    row = rows_of(impact).loc["F"]
    assert (impact.reference, row.verdict, row.compared_with) == ({"g": "X"}, "INVESTIGATE", "g = M")
    assert row.compared_ratio == pytest.approx(400 / 900 / 0.6)
    assert (row.compared_z, row.p_value) == pytest.approx(proportions_ztest([400, 600], [900, 1000]))


def test_a_group_of_one_is_shown_but_neither_is_the_reference_nor_sets_the_verdict(tallied):
    large = {"a": (500, 1000), "b": (495, 1000)}
    impact = sf.disparate_impact(tallied(large | {"in": (1, 1), "out": (0, 1)}))
    assert (impact.reference, impact.verdict, impact.impact_ratio) == ({"g": "a"}, "OK", 0.99)
    row = rows_of(impact).loc["out"]
    assert (row.role, row.verdict, row.impact_ratio, row.one_person_reverses) == ("small", "CAUTION", 0, True)
    assert "g = out (1 person)" in impact.notes[0]
    assert sf.disparate_impact(tallied(large | {"shut out": (0, 25)})).verdict == "INVESTIGATE"
    assert sf.disparate_impact(tallied({"a": (500, 1000), "out": (0, 1)})).verdict == "CAUTION"


def test_null_groups_are_accounted_for_and_decide_nothing():
    table = pd.DataFrame({"g": ["a", "a", "b", "b", None, None], "y": [1, 0, 1, 0, 1, 1]})
    impact = sf.disparate_impact(sf.count(table, protected="g", outcome="y", favorable=1))
    assert rows_of(impact)["n"].to_dict() == {"a": 2, "b": 2, "(missing)": 2}
    assert (impact.reference, impact.impact_ratio, impact.verdict) == ({"g": "a"}, 1, "OK")
    assert list(impact.groups["verdict"]) == [None, "OK", None] and impact.advantaged is None


@pytest.mark.parametrize(
    ("groups", "outcomes", "reason"),
    [
        ("aabb", [0, 0, 0, 0], "every group's rate is 0"),
        ("aabb", [1, 1, 1, 1], "every group's rate is 100%"),
        ("aaaa", [1, 0, 1, 0], "there are not two known groups to compare"),
        ("aa  ", [1, 0, 1, 0], "there are not two known groups to compare"),
        ("    ", [1, 0, 1, 0], "there are not two known groups to compare"),
    ],
)
def test_an_undefined_ratio_has_a_reason_and_is_no_pass(groups, outcomes, reason):
    counts = count_with(
        pd.DataFrame({"g": list(groups), "y": outcomes}), Spec.of(protected="g", outcome="y", favorable=1)
    )
    impact = sf.disparate_impact(counts)
    assert (impact.impact_ratio, impact.verdict, impact.reason) == (None, "UNDEFINED", reason)
    assert rows_of(impact)["impact_ratio"].isna().all() and not sf.impact_analysis(counts).findings


def test_an_outcome_with_four_values():
    table = pd.DataFrame(
        {"g": list("aaaabbbb"), "y": ["hired", "hired", "no", "withdrew", "hired", "no", "no", "pending"]}
    )
    with pytest.raises(sf.DataError, match="unfavorable"):
        sf.count(table, protected="g", outcome="y", favorable="hired")
    counts = sf.count(table, protected="g", outcome="y", favorable="hired", unfavorable="no")
    assert (sf.disparate_impact(counts).impact_ratio, counts.rows.other_outcome) == (0.5, 2)


def test_three_groups_and_the_users_reference(tallied):
    counts = tallied({"a": (20, 100), "b": (40, 100), "c": (60, 100)})
    assert list(sf.disparate_impact(counts).groups["impact_ratio"]) == pytest.approx([1 / 3, 2 / 3, 1])
    impact = sf.disparate_impact(counts, reference=" B")
    assert list(impact.groups["impact_ratio"]) == [0.5, 1, 1.5] and list(impact.groups["risk_flag"]) == [1, 0, 1]
    assert (impact.advantaged, impact.disadvantaged) == ({"g": "c"}, {"g": "a"}) and "g = c" in impact.notes[0]
    lenient = sf.disparate_impact(counts, threshold=0.3, parity=0.4, odds_range=(0.1, 9), risk_range=(0.3, 2))
    assert lenient.verdict == "MONITOR" and not lenient.groups.filter(like="_flag").to_numpy().any()


def test_a_reference_that_selects_nobody(tallied):
    impact = sf.disparate_impact(tallied({"a": (0, 50), "b": (20, 50)}), reference="a")
    assert (impact.verdict, impact.reason) == ("INVESTIGATE", "the reference's rate is 0")
    assert rows_of(impact).loc["b", "significant"]


def test_one_different_person(tallied):
    groups = {"a": (4, 16), "reverses": (0, 4), "ties": (2, 16), "holds": (1, 16)}
    found = rows_of(sf.disparate_impact(tallied(groups)))["one_person_reverses"]
    assert found.to_dict() == {"a": False, "holds": False, "reverses": True, "ties": False}


def test_attributes_named_like_figures(tallied):
    impact = sf.disparate_impact(tallied({("x", "u"): (5, 10), ("y", "v"): (2, 8)}, ("n", "rate")))
    assert list(impact.groups.columns[:3]) == ["n (attribute)", "rate (attribute)", "n"]
    assert list(rows_of(impact)["n"]) == [10, 8] and impact.disadvantaged == {"n": "y", "rate": "v"}


def test_control_characters_stay_inert(tallied):
    analysis = sf.impact_analysis(tallied({"a\x1b[2J": (5, 100), "b": (50, 100)}, ("g\x07",)))
    assert analysis.findings and not {"\x1b", "\x07"} & set(str(analysis))


def test_weights_have_the_variance_of_weighted_least_squares(applicants):
    options = {"protected": "sex", "outcome": "hired", "favorable": 1, "weight": "w"}
    rows = rows_of(sf.disparate_impact(sf.count(applicants, **options)))
    design = pd.get_dummies(applicants["sex"]).astype(float)
    fit = sm.WLS(applicants["hired"], design, weights=applicants["w"]).fit(cov_type="HC0")
    assert list(rows["rate"]) == pytest.approx(list(fit.params))
    errors = np.sqrt(rows["rate"] * (1 - rows["rate"]) / rows["effective_n"]).to_numpy()
    assert (errors >= fit.bse).all() and list(errors) == pytest.approx(list(fit.bse), rel=0.01)
    scaled = rows_of(sf.disparate_impact(sf.count(applicants.assign(w=applicants["w"] * 1e6), **options)))
    assert scaled.loc["F", "log10_p"] == pytest.approx(rows.loc["F", "log10_p"])


@pytest.mark.parametrize("bad", [-1.0, np.inf, np.nan])
def test_bad_weights_are_refused_by_name(bad):
    table = pd.DataFrame({"g": list("ab"), "y": [1, 0], "pw": [1.0, bad]})
    with pytest.raises(sf.DataError, match="weight column 'pw'"):
        sf.count(table, protected="g", outcome="y", favorable=1, weight="pw")


def test_a_group_without_weight_has_no_rate():
    table = pd.DataFrame({"g": list("aabbc"), "y": [1, 0, 1, 0, 1], "w": [1, 1, 1, 3, 0]})
    impact = sf.disparate_impact(sf.count(table, protected="g", outcome="y", favorable=1, weight="w"))
    assert impact.impact_ratio == 0.5 and rows_of(impact).loc["c", "verdict"] == "UNDEFINED"


def test_probabilities_weigh_each_row_in_each_group(applicants):
    race = {"bisg": {level: f"p_{level}" for level in "ABC"}}
    counts = sf.count(applicants, protected="sex", outcome="hired", favorable=1, probabilities=race)
    both = rows_of(sf.disparate_impact(counts, ["bisg", "sex"], reference={"bisg": "a", "sex": "M"}))
    for (level, sex), row in both.iterrows():
        part = applicants[applicants["sex"] == sex]
        assert (row.n, row.rate) == pytest.approx(
            (part[f"p_{level}"].sum(), np.average(part.hired, weights=part[f"p_{level}"]))
        )
    partial = sf.count(applicants, outcome="hired", favorable=1, probabilities={"bisg": {"A": "p_A", "B": "p_B"}})
    assert rows_of(sf.disparate_impact(partial)).loc["(missing)", "n"] == pytest.approx(applicants["p_C"].sum())
    twice = sf.count(applicants, outcome="hired", favorable=1, probabilities={"bisg": dict.fromkeys("ABC", "p_A")})
    with pytest.raises(sf.DataError, match="add up to"):
        sf.disparate_impact(twice)


@pytest.mark.parametrize("levels", ["ABC", "AB"])
def test_the_regression_rate_undoes_the_blur_of_probabilities(applicants, levels):
    table = applicants.assign(y=np.random.default_rng(0).random(len(applicants)) < 0.7 - 0.2 * (applicants.race == "B"))
    race = {"bisg": {level: f"p_{level}" for level in levels}}
    impact = sf.disparate_impact(
        sf.count(table, outcome="y", favorable=1, weight="w", probabilities=race), reference="A"
    )
    fit = sm.WLS(table["y"] * 1.0, table[["p_A", "p_B", "p_C"]], weights=table["w"]).fit()
    assert list(impact.groups["regression_rate"]) == pytest.approx(list(fit.params))
    assert impact.groups["regression_ratio"][1] == pytest.approx(5 / 7, abs=0.08) and impact.impact_ratio > 0.8
    assert "bisg = B" in impact.notes[0]


def test_sizes_from_outside(tallied):
    rates = Rates.of(tallied({"a": (50, 100), "b": (50, 100)}))
    rough, census = (compare_rates(rates.estimated([0.5, 0.3], [size] * 2)) for size in (20, np.inf))
    assert (rough.impact_ratio, rough.verdict) == (0.6, "CAUTION")
    assert census.interval == pytest.approx((0.6, 0.6), abs=1e-6) and len(rows_of(census)) == 2


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"by": "gg"}, "Did you mean 'g'"),
        ({"by": []}, "at least one"),
        ({"reference": "z"}, "Unknown value"),
        ({"reference": "(missing)"}, "no known group"),
        ({"reference": {"h": "a"}}, "In `reference`"),
        ({"alpha": 5}, "`alpha`"),
        ({"treshold": 0.9}, "Did you mean 'threshold'"),
        ({"odds_range": 2}, "two numbers"),
        ({"correction": "sidak"}, "holm"),
    ],
)
def test_bad_options(tallied, options, message):
    with pytest.raises(sf.SparkfairError, match=message):
        sf.disparate_impact(tallied({"a": (1, 2), "b": (1, 3), None: (1, 1)}), **options)


def test_the_headline_interval_holds_its_ratio_beside_a_small_group_that_is_ahead():
    table = pd.DataFrame({"g": list("aabbcc"), "y": [1, 0] * 3, "n": [168_750, 2_081_250, 1063, 37_374, 1300, 3700]})
    found = sf.disparate_impact(sf.count(table, protected="g", outcome="y", favorable=1, frequency="n"))
    assert found.impact_ratio == pytest.approx(1063 / 38_437 / 0.075)
    assert 0.33 < found.interval[0] < found.impact_ratio < found.interval[1] < 0.41


@pytest.mark.parametrize("reference", [None, "a"])
def test_the_headline_interval_holds_its_ratio_in_any_table(reference):
    rng = np.random.default_rng(0)
    for _ in range(150):
        people = (10 ** rng.uniform(0.7, 6, 5)).astype(int)
        selected = rng.binomial(people, rng.uniform(0.05, 0.9, 5))
        table = pd.DataFrame({"g": list("abcde") * 2, "y": [1] * 5 + [0] * 5, "n": [*selected, *(people - selected)]})
        counts = sf.count(table, protected="g", outcome="y", favorable=1, frequency="n")
        found = sf.disparate_impact(counts, reference=reference)
        if found.impact_ratio is not None:
            assert found.interval[0] <= found.impact_ratio <= found.interval[1]
