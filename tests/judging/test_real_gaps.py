"""No real gap is cleared."""

import numpy as np
import pandas as pd
import pytest

import sparkfair as sf
from sparkfair.demo import lending

DECISION = {"outcome": "y", "favorable": 1}


def investigated(report):
    return [finding["who"] for finding in report.findings if finding["severity"] == "INVESTIGATE"]


def test_thirty_people_do_not_clear_a_million(audited):
    report = audited(W=(300_000, 600_000), A=(180_000, 300_000), B=(45_000, 100_000), P=(19, 30))
    assert investigated(report) == ["g = B"] and report.impact[0].reference == {"g": "A"}


def test_a_lucky_reference_that_is_not_small_hides_nothing(audited):
    (finding,) = (f for f in audited(A=(34, 40), B=(330, 400), C=(260, 400), D=(690, 900)).findings)
    assert (finding["who"], finding["severity"]) == ("g = C", "INVESTIGATE")
    assert (
        "65.0% had the favorable outcome, against 82.5% for g = B. That is an impact ratio of 0.788" in finding["text"]
    )


def test_a_named_reference_can_itself_be_behind(audited):
    assert investigated(audited({"reference": "W"}, W=(400, 1000), A=(600, 1000))) == ["g = W"]


def spread_over(table, name, shares, random):
    """Deal each cell's people at random among the values of a new column."""
    dealt = np.array([random.multinomial(n, list(shares.values())) for n in table["n"]])
    parts = [table.assign(**{name: value}, n=dealt[:, i]) for i, value in enumerate(shares)]
    return pd.concat(parts, ignore_index=True).query("n > 0")


@pytest.mark.parametrize("rows", [500, 5_000, 10**6, 10**9])
@pytest.mark.parametrize("seed", range(5))
def test_a_clear_finding_survives_added_columns_small_groups_and_unknown_rows(rows, seed):
    random = np.random.default_rng([seed, rows])
    people, high = random.multinomial(rows, [0.55, 0.45]), random.uniform(0.5, 0.8)
    selected = np.rint(people * [high, high * random.uniform(0.5, 0.7)]).astype(int)
    table = pd.DataFrame({"g": ["a", "b"] * 2, "y": [1, 1, 0, 0], "n": [*selected, *(people - selected)]})

    def add(values, size):
        n = random.integers(1, size, len(values))
        hits = random.binomial(n, random.choice([0, 0.5, 1], len(values)))
        return pd.concat(
            [table, pd.DataFrame({"g": values * 2, "y": np.repeat([1, 0], len(n)), "n": [*hits, *n - hits]})]
        )

    steps = [table]
    table = add([f"small {i}" for i in range(8)], max(rows // 100, 25))
    steps.append(table)
    table = add([None], rows)
    steps.append(table)
    table = spread_over(table, "sex", {"F": 0.45, "M": 0.45, None: 0.1}, random)
    table = spread_over(table, "age", dict.fromkeys(range(20, 65), 1 / 45), random)
    steps.append(spread_over(table, "region", dict.fromkeys("NESW", 1 / 4), random))
    for step in steps:
        report = sf.audit(step, protected=list(step.columns.difference(["y", "n"])), frequency="n", **DECISION)
        assert "g = b" in investigated(report)


def test_other_columns_leave_an_attributes_p_value_alone():
    random = np.random.default_rng(0)
    table = pd.DataFrame({"sex": np.repeat(["M", "F"], 400), "y": np.repeat([1, 0, 1, 0], [120, 280, 80, 320])})
    table = table.assign(race=random.choice(list("WBHAO"), 800), age=random.integers(20, 66, 800))
    alone, among_others = (sf.audit(table, protected=names, **DECISION) for names in ("sex", ["sex", "race", "age"]))
    assert alone.impact[0].groups.equals(among_others.impact[0].groups)
    assert "sex = F" in investigated(among_others)


def test_unknown_rows_do_not_mask_a_subgroup():
    loans, random = lending(100_000), np.random.default_rng(1)
    harmed = loans.eval("race == 'Black' and sex == 'Female' and region == 'North' and age >= 50")
    loans["y"] = (random.random(len(loans)) < np.where(harmed, 0.3, 0.6)).astype(int)
    unknown = loans[:3000].assign(race=None, y=(random.random(3000) < 0.05).astype(int))
    report = sf.audit(pd.concat([loans, unknown]), protected=["race", "sex", "age", "region"], **DECISION)
    assert investigated(report) == ["race = Black AND sex = Female AND age 50–69 AND region = North"]
    assert "whose race is not known are left out" in report.findings[0]["text"]


def test_thirty_one_ages_are_searched_by_range():
    table = pd.DataFrame({"age": [*range(22, 53)] * 2, "y": np.repeat([1, 0], 31)})
    table["n"] = np.where(table.age >= 40, np.where(table.y, 36, 60), 48)
    assert investigated(sf.audit(table, protected="age", frequency="n", **DECISION)) == ["age 40–52"]


def test_a_fourfold_denial_rate_is_said(audited, opening):
    report = audited(W=(9_500, 10_000), B=(800, 1_000))
    assert "unfavorable outcome 4.0 times as often (20.0% against 5.0%)" in opening(report)
    assert report.impact[0].groups["adverse_ratio"][0] == pytest.approx(4)


def test_rows_left_out_unevenly_are_a_finding(opening):
    table = pd.DataFrame({"g": [*"MMFFF"], "y": [1, 0, 1, 0, None], "n": [500, 500, 250, 250, 500]})
    report = sf.audit(table, protected="g", frequency="n", **DECISION)
    assert "g = F: rows left out Of 1,000 people, 50.0% were left out" in opening(report)


def test_a_caution_past_two_standard_deviations_says_so(audited, opening):
    report = audited(a=(50, 100), b=(34, 100), c=(48, 100), d=(47, 100))
    assert not report.findings and "past two standard deviations" in opening(report) and "z = -2.29" in opening(report)


def test_what_could_not_be_measured_is_undecided(opening):
    table = lending(5_000).assign(y=lambda t: t.repaid, repaid=lambda t: (t.approved == 1).where(t.repaid == 1))
    report = sf.audit(table, protected="sex", label="repaid", fail_on="verdict", **DECISION)
    assert "Error rates are undefined, as only people who had the favorable outcome have a label." in opening(report)
    assert report.analysis.error_rates[0].equal_opportunity_difference is None
    assert report.to_dict()["gates"][0]["status"] == "undecided"
    with pytest.raises(sf.DataError, match="undefined"):
        sf.bootstrap(report.counts, "true_positive_rate")


def test_labels_that_mostly_follow_one_outcome_clear_no_gate(opening):
    table = lending(5_000).assign(y=lambda t: t.approved)

    def audited(share_of_refused):
        known = (table.y == 1) | (table.index % 20 < 20 * share_of_refused)
        partly = table.assign(repaid=table.repaid.where(known))
        return sf.audit(partly, protected="sex", label="repaid", fail_on="verdict", **DECISION)

    assert "A label is known for 100.0% of the favorable outcomes and 1" in opening(audited(0.15))
    assert [audited(share).to_dict()["gates"][0]["status"] for share in (0.15, 0.9)] == ["undecided", "passed"]
