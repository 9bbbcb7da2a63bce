"""Under `suppress_below`, every section hides cells and stays usable, and nothing names one person."""

import json
import re

import numpy as np
import pandas as pd
import pytest

import sparkfair as sf
from sparkfair.demo import lending

OPTIONS = {"protected": ["race", "sex"], "outcome": "approved", "favorable": 1, "suppress_below": 10}
FURTHER = {"label": "repaid", "score": "score", "strata": "region", "stages": "screened", "features": "income"}


@pytest.fixture(scope="module")
def loans():
    rows = lending(20_000)
    rows.loc[:2, "race"] = "Three people"
    rows.loc[3:40, ["race", "repaid"]] = "Few qualified", 0
    rows.loc[3:4, "repaid"] = 1
    rows.loc[41:100, "race"] = "Sixty"
    return rows.assign(screened=(rows.score > 0.2) * 1)


@pytest.fixture(scope="module")
def report(loans):
    return sf.audit(loans, **OPTIONS, **FURTHER, ll144={"sex": "sex", "race": "race"})


def test_sections_keep_their_large_groups(report):
    data = report.to_dict()
    assert data["suppression"]["withheld"] == []
    tables = [data[name][0] for name in ("error_rates", "scores", "strata")]
    for table in (*tables, data["funnel"][0]["stages"][0], data["ll144"]["tables"][1]):
        assert {"White", "Black"} <= {row["race"] for row in table["groups"]}
    shown = {row["race"]: row for row in data["error_rates"][0]["groups"]}
    true = {row["race"]: row for row in report.unsuppressed["error_rates"][0]["groups"]}
    assert shown["Black"]["true_positive_rate"] == true["Black"]["true_positive_rate"]
    assert "Few qualified" not in shown


def test_no_form_names_a_hidden_group(report, loans):
    found = sf.alternatives(loans, scores="score", label="repaid", protected="race", outcome="approved", favorable=1)
    assert "Three people" in json.dumps(found.to_dict())
    fuller = report.with_sections(alternatives=found)
    for text in (fuller.to_json(), str(fuller), fuller.to_html(), fuller.to_markdown(), fuller.to_csv()):
        assert "Three people" not in text
    assert "Current practice" in str(fuller)


def test_what_a_table_leaves_out_is_never_a_few_people(report):
    data, true = report.to_dict(), report.unsuppressed
    for name in ("true_positive_rate", "false_positive_rate"):
        shown, whole = (sum(row["n"] for row in each["error_rates"][0][name]["groups"]) for each in (data, true))
        assert whole - shown >= 10
    assert all(row["n"] >= 10 for part in data["strata"] for row in part["tables"])


@pytest.mark.parametrize("people", [120, 5000])
def test_no_range_ends_at_one_persons_value(people):
    random = np.random.default_rng(0)
    salary, age = random.lognormal(11, 0.4, people).round(2), np.append(random.integers(20, 60, people - 2), [17, 93])
    rows = pd.DataFrame({"salary": salary, "age": age, "y": (random.random(people) < 0.3 + 0.4 * (salary > 6e4)) * 1})
    report = sf.audit(rows, protected=["salary", "age"], outcome="y", favorable=1, suppress_below=10)
    names = " ".join(re.findall(r'"(?:salary|age|rule|sql|subgroup|who)": "(.*)"', report.to_json()))
    ends = set(map(float, re.findall(r"\d+(?:\.\d+)?", names)))
    assert ends and not ends & {*salary, 17, 93}


def test_stored_counts_and_history_are_closed_to_others(tmp_path, loans):
    sf.audit_nightly(loans[:500].assign(day="2025-01-01"), state=tmp_path, day="day", **OPTIONS)
    files = [path for path in tmp_path.rglob("*.*") if path.name != "definition.json"]
    assert len(files) == 3 and not any(path.stat().st_mode & 0o007 for path in files)


def test_pooling_rare_values_clears_no_gap():
    rows = pd.DataFrame({"age": [*range(20, 70)] * 40 + [80, 81, 82, 83] * 9})
    rows["y"] = ((rows.index % 7 > 0) & (rows.age < 80)) * 1
    report = sf.audit(
        rows, protected="age", outcome="y", favorable=1, suppress_below=40, fail_on="impact_ratio<0.8,verdict"
    )
    plain = sf.audit(rows, protected="age", outcome="y", favorable=1, fail_on="impact_ratio<0.8,verdict")
    assert report.to_dict()["gates"] == plain.to_dict()["gates"] and plain.findings[0]["severity"] == "INVESTIGATE"
