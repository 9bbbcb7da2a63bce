"""No gap is invented, or put on the wrong people."""

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import sparkfair as sf
from benchmarks import false_alarms

DECISION = {"outcome": "y", "favorable": 1}


@pytest.mark.parametrize("shape", false_alarms.SHAPES)
def test_fair_data_seldom_raises_an_alarm(shape):
    runs = 20
    rates = false_alarms.alarm_rates(shape, runs)
    del rates["`impact_ratio<0.8`"], rates["`verdict>=CAUTION`"]  # the four-fifths rule as it stands ignores chance
    for name, rate in rates.items():
        families = 3 if name in ("the whole report", "`verdict`", "`verdict>=MONITOR`") else 1
        assert np.isnan(rate) or rate * runs <= stats.binom.ppf(0.995, runs, 0.05 * families), name


def test_forty_people_do_not_accuse_equal_groups(audited):
    options = {"fail_on": ["impact_ratio<0.8", "verdict>=CAUTION"]}
    audited(options, W=(30_000, 60_000), B=(10_000, 20_000), H=(10_000, 20_000), P=(26, 40)).raise_for_gates()


def test_a_p_value_belongs_to_its_sentence(audited):
    (finding,) = audited(White=(60_000, 600_000), Black=(7_900, 100_000), Pacific=(5, 30)).findings
    assert finding["who"] == "g = Black" and "g = White" in finding["text"] and "Pacific" not in finding["text"]


def test_the_key_figure_names_its_own_pair(audited, opening):
    report = audited({"reference": "White"}, White=(2500, 5000), Asian=(560, 1000))
    assert "1.120 (g = Asian against g = White)" in opening(report)


def test_better_scores_are_no_harm():
    random = np.random.default_rng(0)
    table = pd.DataFrame({"g": np.repeat(["large", "other", "tiny"], [6000, 3500, 60])})
    table["s"] = random.normal(table.g.map({"large": 0.0, "other": 0.6, "tiny": 1.0}))
    for end, harmed in (("high", {"g = large"}), ("low", {"g = other", "g = tiny"})):
        report = sf.audit(table, protected="g", score="s", cutoff=0.3, favorable=end)
        assert {finding["who"] for finding in report.findings} == harmed
        assert "mean score" in [evidence["measure"] for evidence in report.findings[0]["evidence"]]


def test_who_applied_is_no_finding():
    random = np.random.default_rng(0)
    age = random.integers(20, 90, 50_000)
    table = pd.DataFrame({"age": age, "widowed": random.random(50_000) < (age > 70) * 0.6})
    report = sf.audit(table.assign(y=random.integers(0, 2, 50_000)), protected=["age", "widowed"], **DECISION)
    assert report.linf.clear_failures and not report.findings


def test_a_gap_in_the_label_is_no_verdict_on_the_decision():
    rows = [
        (g, y, able, 250 + (2 * able - 1) * lead)
        for g, lead in (("a", 150), ("b", -150))
        for y in (0, 1)
        for able in (0, 1)
    ]
    report = sf.audit(
        pd.DataFrame(rows, columns=["g", "y", "able", "n"]), protected="g", label="able", frequency="n", **DECISION
    )
    assert report.analysis.error_rates[0].label.verdict == "INVESTIGATE"
    assert not report.findings and report.analysis.verdict == "OK" and "Qualified means that able is 1." in str(report)


def test_a_defaulted_label_that_runs_against_the_decisions_is_refused():
    table = pd.DataFrame({"g": "a", "y": [1, 0, 1, 0], "defaulted": [0, 0, 1, 1], "n": [900, 100, 40, 360]})
    options = {"protected": "g", "frequency": "n", "label": "defaulted", **DECISION}
    with pytest.raises(sf.DataError, match=r"whose defaulted is 1 were selected less often.*`label_favorable`"):
        sf.count(table, **options)
    for stated in (0, 1):
        assert sf.count(table, **options, label_favorable=stated).spec.qualified == f"defaulted is {stated}"


def test_everyone_or_nobody_selected_is_said():
    table = pd.DataFrame({"sex": ["F", "M"] * 50, "race": np.repeat(["A", "B"], 50), "y": 1})
    with pytest.raises(sf.DataError, match="Everyone was selected"):
        sf.audit(table, protected=["sex", "race"], **DECISION)
    with pytest.raises(sf.DataError, match="nobody was selected"):
        sf.audit(table.assign(y=0), protected=["sex", "race"], **DECISION)
    report = sf.audit(table, protected=["sex", "race"], ll144={"sex": "sex", "race": "race"}, **DECISION)
    assert all((law.groups["impact_ratio"] == 1).all() for law in report.ll144.tables)
    assert "every group's rate is 100%" in str(report) and report.to_html()
