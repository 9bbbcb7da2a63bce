"""One cause is one finding, and each sentence is true of the figures beside it."""

import re

import numpy as np
import pandas as pd
import pytest

import sparkfair as sf
from sparkfair.demo import lending

BOSTON = {"outcome": "deny", "favorable": "no"}
DECISION = {"outcome": "y", "favorable": 1}


def crossed(rates):
    """10,000 people in each cell of sex and race, at `rates[sex + race]` or else 60%."""
    selected = {(sex, race): round(10_000 * rates.get(sex + race, 0.6)) for sex in "FM" for race in "ABCD"}
    rows = [(*cell, y, x if y else 10_000 - x) for cell, x in selected.items() for y in (0, 1)]
    return sf.audit(
        pd.DataFrame(rows, columns=["sex", "race", "y", "n"]), protected=["sex", "race"], frequency="n", **DECISION
    )


def test_the_planted_group_of_the_demo_is_told_once():
    report = sf.audit(lending(), protected=["race", "sex", "age"], outcome="approved", favorable=1)
    planted, outpaced = report.findings
    assert planted["who"] == "race = Black AND sex = Female AND age 50–69"
    assert "Black" not in outpaced["who"] and "Male AND age 60–69 being ahead of everyone else" in outpaced["text"]


def test_an_intersection_that_its_parts_predict_is_no_finding():
    report = crossed({"FA": 0.4, "FB": 0.2, "FC": 0.4, "FD": 0.4, "MB": 0.3})
    assert {finding["who"] for finding in report.findings} == {"sex = F", "race = B"}


def test_an_intersection_that_fares_worse_leads_and_its_parts_point_to_it():
    first, *parts = crossed({"FB": 0.4}).findings
    assert first["who"] == "sex = F AND race = B" and "fares worse than" in first["text"]
    assert [part["text"].endswith("Most of this gap lies in sex = F AND race = B.") for part in parts] == [True] * 2


def test_boston_has_one_finding_on_race(shared):
    report = sf.audit(shared / "boston_hmda.csv", protected=["afam", "single"], **BOSTON)
    assert [(f["who"], f["severity"]) for f in report.findings] == [
        ("afam = yes", "INVESTIGATE"),
        ("single = yes", "MONITOR"),
    ]


@pytest.mark.parametrize(
    ("strata", "said"),
    [
        ("chist", "the ratio is 0.837 (0.784 to 0.893): 78% of the gap remains. That compares all of the group's 339"),
        ("pirat hirat lvrat chist mhist phist insurance selfemp", "52% of the gap remains. That compares 204 of"),
    ],
)
def test_strata_do_not_explain_away_the_boston_gap(shared, opening, strata, said):
    report = sf.audit(shared / "boston_hmda.csv", protected="afam", strata=strata.split(), **BOSTON)
    assert said in opening(report) and report.findings[0]["severity"] == "INVESTIGATE"
    assert not re.search("between strata|account for|creates", " ".join(str(report).split()))


def test_adult_opens_with_every_harmed_attribute(shared, opening):
    names = ["race", "sex", "age", "marital-status"]
    report = sf.audit(shared / "adult.csv", protected=names, outcome="income", favorable=">50K")
    assert {finding["topic"] for finding in report.findings[:4]} == {f"by {name}" for name in names}
    assert "INVESTIGATE race = Black Of 3,124 rows" in opening(report) and "age = 51–90 (MONITOR)" in opening(report)
    assert not re.search(r"\de-\d|\d\.\d{6}", str(report))


@pytest.mark.parametrize(("kind", "said"), [("calibration", "it understates this group"), ("auc", "less well")])
def test_a_score_that_serves_a_group_worse_is_a_finding(kind, said):
    random = np.random.default_rng(0)
    table = pd.DataFrame({"g": random.choice(["a", "b"], 20_000), "score": random.uniform(0.1, 0.7, 20_000).round(2)})
    own = table.score + 0.2 if kind == "calibration" else 0.4
    table["able"] = 1 * (random.random(20_000) < np.where(table.g == "b", own, table.score))
    options = {"score": "score", "cutoff": 0.4, "favorable": "high", "label": "able", "label_favorable": 1}
    report = sf.audit(table.assign(job=table.index % 3), protected="g", strata="job", **options)
    (finding,) = (finding for finding in report.findings if finding["who"] == "g = b")
    (evidence,) = (each for each in finding["evidence"] if each["kind"] == kind)
    assert (
        evidence["severity"] == "INVESTIGATE"
        and said in evidence["text"]
        and "not adjusted for job" in evidence["text"]
    )


def test_qualified_people_who_were_refused_lead_the_error_rates():
    rows = [("a", 1, 1, 900), ("a", 0, 1, 100), ("a", 1, 0, 300), ("a", 0, 0, 1700)]
    rows += [("b", 1, 1, 1150), ("b", 0, 1, 850), ("b", 1, 0, 50), ("b", 0, 0, 950)]
    table = pd.DataFrame(rows, columns=["g", "y", "able", "n"])
    (finding,) = sf.audit(table, protected="g", label="able", frequency="n", **DECISION).findings
    assert [each["kind"] for each in finding["evidence"]] == ["false_negatives", "false_positives"]
    assert finding["text"].startswith(
        "Of 2,000 qualified people (able is 1), 42.5% were refused, against 10.0% for g = a"
    )
