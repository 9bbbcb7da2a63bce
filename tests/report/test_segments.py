"""Each model on its own, and all together."""

import numpy as np
import pandas as pd
import pytest

import sparkfair as sf

DECISION = {"protected": ["sex", "race"], "outcome": "y", "favorable": 1}


@pytest.fixture(scope="module")
def traffic():
    rng, rows = np.random.default_rng(0), 40_000
    table = pd.DataFrame({"sex": rng.choice(list("FM"), rows), "race": rng.choice(list("abc"), rows)})
    table["model"] = rng.choice(["stable", "old", "canary"], rows, p=[0.7, 0.25, 0.05])
    biased = (table.model == "canary") & (table.sex == "F")
    return table.assign(y=1 * (rng.random(rows) < np.where(biased, 0.35, 0.5)))


def test_a_biased_canary_that_the_pool_hides_is_named(traffic, tmp_path):
    assert not [found for found in sf.audit(traffic, **DECISION).findings if found["severity"] == "INVESTIGATE"]
    report = sf.audit(traffic, **DECISION, segments="model", fail_on="verdict")
    first, (gate,) = report.findings[0], report.to_dict()["gates"]
    assert (first["who"], first["severity"]) == ("sex = F, in model = canary", "INVESTIGATE")
    assert gate["status"] == "tripped" and gate["reason"].startswith("In model = canary.")
    assert report.to_dict()["segments"]["parts"][0]["segment"] == "model = canary"
    report.save(tmp_path / "report.json")
    assert sf.Report.load(tmp_path / "report.json").to_html() == report.to_html()


def test_each_segment_is_the_audit_of_its_rows(traffic):
    report = sf.audit(traffic, **DECISION, segments="model")
    for own, rows in ((report.segments["model = old"], traffic[traffic.model == "old"]), (report.together, traffic)):
        found, expected = own.to_dict(), sf.audit(rows, **DECISION, alpha=0.05 / 4).to_dict()
        assert all(found[name] == expected[name] for name in ("rows", "impact", "subgroups", "findings"))


def test_spark_counts_all_segments_at_once(spark, traffic):
    found = sf.audit(spark.createDataFrame(traffic), **DECISION, segments="model")
    assert found.findings == sf.audit(traffic, **DECISION, segments="model").findings


def test_a_segment_that_cannot_be_audited_leaves_the_gate_undecided(traffic):
    fair = traffic[traffic.model != "canary"]

    def gate(rows):
        refusing = fair[:rows].assign(model="broken", y=0)
        return sf.audit(pd.concat([fair, refusing]), **DECISION, segments="model", fail_on="verdict").to_dict()[
            "gates"
        ][0]

    assert (gate(200)["status"], gate(5)["status"]) == ("undecided", "passed")


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"suppress_below": 10}, "would follow"),
        ({"sample": 50}, "needs the rows"),
        ({"strata": "model"}, "another role"),
    ],
)
def test_what_segments_cannot_go_with(traffic, options, message):
    with pytest.raises(sf.OptionError, match=message):
        sf.audit(traffic, **DECISION, segments="model", **options)


def test_a_nightly_run_follows_each_segments_findings(traffic, tmp_path):
    days = pd.concat([traffic.assign(day="2025-01-01"), traffic.assign(day="2025-01-02")])
    days = pd.concat([days, traffic[traffic.model != "canary"].assign(day="2025-01-03")])

    def changes(day):
        options = {"state": tmp_path, "day": "day", "window": 1, "until": f"2025-01-0{day}", "segments": "model"}
        history = sf.audit_nightly(days, **DECISION, **options).to_dict()["history"]
        return {change["who"]: change["status"] for change in history["changes"]}

    assert [changes(day) for day in (1, 2, 3)] == [
        {"sex = F, in model = canary": status} for status in ("new", "ongoing", "resolved")
    ]


def gates(rows, fail_on, **options):
    report = sf.audit(rows, **DECISION, segments="model", fail_on=fail_on, **options)
    return [gate["status"] for gate in report.to_dict()["gates"]]


def test_gates_hold_in_each_segment(traffic):
    fail_on = ["rows<1500", "verdict:sex", "rows:model<1000", "verdict:race", "rows<3000", "rows:sex<1500"]
    assert gates(traffic, fail_on) == ["passed", "tripped", "passed", "passed", "tripped", "tripped"]


def test_a_small_segment_decides_no_gate_by_chance(traffic):
    stray = pd.DataFrame({"sex": list("FFMM"), "race": "a", "model": "stray", "y": [0, 1, 1, 1]})
    rows, fail_on = pd.concat([traffic[traffic.model != "canary"], stray]), ["verdict", "impact_ratio<0.8"]
    assert gates(rows, fail_on) == ["passed", "passed"]
    assert gates(rows, fail_on, small_size=4) == ["undecided", "tripped"]


def test_a_canary_with_no_labels_yet_is_still_audited(traffic):
    rows = traffic.assign(fit=pd.Series(traffic.index % 2).where(traffic.model != "canary"))
    assert gates(rows, ["verdict", "true_positive_rate_gap>0.5"], label="fit") == ["tripped", "undecided"]


def test_a_segment_that_lacks_the_reference_stops_no_other(traffic):
    rows = traffic[(traffic.model != "old") | (traffic.race != "a")]
    assert gates(rows, ["verdict", "verdict:race"], reference={"race": "a"}) == ["tripped", "undecided"]


def test_a_gap_in_the_main_segment_is_told_once(traffic):
    rows = traffic[traffic.model != "old"]
    rows = rows.assign(y=rows.y * ((rows.model != "stable") | (rows.race != "a") | (rows.index % 2 == 0)))
    report = sf.audit(rows, **DECISION, segments="model")
    assert "race = a" in [found["who"] for found in report.together.findings]
    assert [found["who"] for found in report.findings if "race" in found["who"]] == ["race = a, in model = stable"]
    worst = [part["worst_finding"] for part in report.to_dict()["segments"]["parts"]]
    assert worst == ["selection rate: race = a", "selection rate: sex = F"]


def test_a_segment_that_refuses_everyone_is_no_mistake_in_the_options(traffic):
    report = sf.audit(traffic.assign(y=traffic.y * (traffic.model != "canary")), **DECISION, segments="model")
    [sentence] = report.to_dict()["unmeasured"]
    assert "model = canary" in sentence and "Nobody had the favorable outcome" in sentence and "`" not in sentence
