"""The search on observed less expected, as an audit runs it."""

import itertools

import numpy as np
import pandas as pd
import pytest
import statsmodels.formula.api as smf

import sparkfair as sf

HIRED, PAY = {"outcome": "hired", "favorable": 1}, {"amount": "pay", "favorable": "high"}
GROUPS = {"protected": ["race", "sex", "age"]}
PLANTED = "race = b AND sex = F AND age 50–60"


def applicants(rows=20_000, seed=0, penalty=1.0, head_start=1.0):
    """One subgroup is better qualified by `head_start`, and held back by `penalty`."""
    random = np.random.default_rng(seed)
    columns = {"race": list("abc"), "sex": list("FM"), "age": [20, 30, 40, 50, 60]}
    table = pd.DataFrame({name: random.choice(values, rows) for name, values in columns.items()})
    inside = table.eval("race == 'b' and sex == 'F' and age >= 50")
    table["merit"] = random.standard_normal(rows) + head_start * inside
    odds = table["merit"] - penalty * inside
    table["chance"] = 1 / (1 + np.exp(-table["merit"]))
    table["hired"] = (odds + random.logistic(size=rows) > 0).astype(int)
    return table.assign(pay=np.round(50_000 + 5_000 * (odds + random.standard_normal(rows))), id=np.arange(rows))


@pytest.mark.parametrize(
    "asked", [HIRED | {"controls": "merit"}, PAY | {"controls": "merit", "log": True}, HIRED | {"expected": "chance"}]
)
def test_a_subgroup_with_no_raw_gap_is_found(asked):
    report = sf.audit(applicants(), **GROUPS, **asked, fail_on="verdict")
    assert not [f for f in report.findings if f["kind"] != "unexplained" and "AND" in f["who"]]
    assert (report.findings[0]["who"], report.findings[0]["severity"]) == (PLANTED, "INVESTIGATE")
    assert report.adjusted.subgroup.optimal and report.to_dict()["gates"][0]["status"] == "tripped"
    assert PLANTED in report.to_html()


def test_a_raw_gap_that_the_controls_explain_is_cleared():
    table = applicants(penalty=0, head_start=-1)
    assert sf.audit(table, **GROUPS, **PAY).findings[0]["who"] == PLANTED
    assert not sf.adjusted(table, **GROUPS, **PAY, controls="merit").subgroup.significant


def test_the_sums_give_the_subgroup_of_brute_force():
    table = applicants(3000, penalty=1.5).assign(w=lambda t: 1 + t["id"] % 7)
    fitted = smf.wls("pay ~ merit", table, weights=table["w"]).fit()
    conditions = [
        ["", *(f"race == '{x}'" for x in "abc")],
        ["", *(f"sex == '{x}'" for x in "FM")],
        [f"{low} <= age <= {high}" for low, high in itertools.combinations_with_replacement(range(20, 70, 10), 2)],
    ]
    masks = [table.eval(" and ".join(filter(None, parts))) for parts in itertools.product(*conditions)]
    worst = min(masks, key=lambda mask: (fitted.resid * table["w"])[mask].sum())
    found = sf.adjusted(table, **GROUPS, **PAY, controls="merit", weight="w").subgroup
    assert (found.n, found.shortfall) == (worst.sum(), pytest.approx(-(fitted.resid * table["w"])[worst].sum()))
    assert found.expected == pytest.approx(np.average(fitted.fittedvalues[worst], weights=table["w"][worst]))


def test_a_flagged_groups_gap_is_not_told_twice(people):
    report = sf.audit(people(8000), protected=["race", "sex"], controls=["score", "debt"], **PAY)
    assert str(report.adjusted.subgroup.rule) == "race = b"
    assert [[each["kind"] for each in f["evidence"]] for f in report.findings] == [["amount", "controlled"]]


def test_repeat_applicants_hold_alpha_even_if_they_age():
    alarms = {None: 0, "id": 0}
    for seed, person in itertools.product(range(20), alarms):
        once = applicants(500, seed, penalty=0)
        table = pd.concat([once.assign(age=once["age"] + years) for years in range(4)])
        alarms[person] += sf.adjusted(table, **GROUPS, **HIRED, controls="merit", person=person).subgroup.significant
    assert alarms["id"] <= 3 and alarms[None] >= 10


def test_expectations_must_be_chances():
    with pytest.raises(sf.DataError, match="from 0 to 1"):
        sf.adjusted(applicants(200), **GROUPS, **HIRED, expected="merit")


def test_a_small_subgroup_is_suppressed_and_still_trips_the_gate():
    table = applicants(3000, penalty=0, head_start=0)
    table.loc[table.eval("race == 'b' and sex == 'F' and age == 60"), "pay"] -= 20_000
    report = sf.audit(table, **GROUPS, **PAY, suppress_below=300, fail_on="verdict")
    assert "AND" in str(report.adjusted.subgroup.rule) and "AND" not in report.to_json()
    assert report.to_dict()["gates"][0]["status"] == "tripped"
