import json
import shutil
from pathlib import Path

import pandas as pd
import pyarrow.parquet as pq
import pytest

import sparkfair as sf
from sparkfair.cli import main
from sparkfair.nightly import changes, history
from sparkfair.nightly.tidy import SCHEMAS

FIXTURES = Path(__file__).parent / "fixtures"


def nightly(lake, **options):
    source = sf.Source(lake.path, engine="local")
    return sf.audit_nightly(source, **{"state": lake.state, "day": "day", **lake.options, **options})


def statuses(report):
    return {change["who"]: change["status"] for change in report.to_dict()["history"]["changes"]}


def test_thirty_days_one_by_one_equal_one_audit(lake):
    for number in range(30):
        lake.add(number, lake.rows(penalty=0.15))
        if number == 12:
            lake.add(4, lake.rows(17))
        if number == 21:
            lake.drop(9)
            lake.add(9, lake.rows(350))
        report = nightly(lake, drift=False, by=["sex"], max_conditions=1).to_dict()
        days = report["history"]["days"]
        assert days["new"] == [str(lake.day(number))]
        assert days["changed"] == {12: ["2024-01-05"], 21: ["2024-01-10"]}.get(number, [])
    assert len(report["history"]["trends"][0]["points"]) == 30

    incremental, whole = nightly(lake).to_dict(), sf.audit(lake.everything(), **lake.options).to_dict()
    assert incremental.pop("history")["days"]["reused"] == 30
    assert incremental | {"provenance": None} == whole | {"provenance": None}


def test_findings_are_new_then_ongoing_then_resolved(lake):
    seen = []
    for number, penalty in enumerate([0, 0.3, 0.3, 0, 0]):
        lake.add(number, lake.rows(3000, penalty))
        report = nightly(lake, window=1)
        assert statuses(nightly(lake, window=1)) == statuses(report)  # a rerun is not "the last run"
        seen.append(statuses(report).get("sex = F"))
    assert seen == [None, "new", "ongoing", "resolved", None]
    assert "Findings since the run for 2024-01-04" in str(report)


def test_a_finding_is_followed_when_its_bins_move(lake):
    reports = []
    for number, youngest in enumerate([18, 26]):
        lake.add(number, lake.rows(6000, 0.3, ages=(youngest, 70), victims="age >= 60"))
        reports.append(nightly(lake, window=1, protected="age", bins={"age": 4}))
    first, second = ({f["who"] for f in report.findings if f["kind"] == "impact"} for report in reports)
    assert first and second and first.isdisjoint(second)
    followed = [change for change in reports[1].to_dict()["history"]["changes"] if change["who"] in first | second]
    assert [(c["who"], c["status"], c["since"]) for c in followed] == [(*second, "ongoing", "2024-01-01")]


def test_a_subgroup_that_a_larger_one_outranks_is_not_resolved(lake):
    old = "(sex == 'F') & (race == 'A')"
    for number, victims in enumerate([old, f"({old}) | ((sex == 'M') & (race != 'A'))"]):
        lake.add(number, lake.rows(8000, 0.4, victims=victims))
        report = nightly(lake, window=1, protected=["sex", "race"], by=["sex"])
    assert statuses(report)["sex = F AND race = A"] == "ongoing"


def test_drift_is_the_two_sample_msd_of_two_windows(lake):
    for number, women in enumerate([0.5, 0.5, 0.5, 0.5, 0.7, 0.7]):
        lake.add(number, lake.rows(1000, women=women))
    drift = nightly(lake, window=2).to_dict()["history"]["drift"]
    samples = lake.everything([4, 5]), lake.everything([2, 3])
    expected = sf.msd(sf.count_two_samples(*samples, protected=lake.options["protected"]))
    assert (drift["value"], drift["rule"], drift["significant"]) == (expected.value, str(expected.rule), True)
    assert not nightly(lake, window=2, until="2024-01-04").to_dict()["history"]["drift"]["significant"]
    assert nightly(lake, window=2, suppress_below=5).to_dict()["history"]["drift"]["rule"] is None


def test_gaps_removals_placeholders_and_undated_rows_are_reported(lake):
    for number in (0, 1, 2, 4, None, 900_000):
        lake.add(number)
    nightly(lake, window=5)
    lake.drop(1)
    found = nightly(lake, window=5).to_dict()
    assert found["rows"]["total"] == 600
    assert found["history"]["days"]["removed"] == ["2024-01-02"]
    assert found["history"]["window"].pop("days_behind") > 365
    assert found["history"]["window"] == {
        "first": "2024-01-01",
        "last": "2024-01-05",
        "days": 5,
        "days_without_data": 2,
        "undated_rows": 200,
    }
    with pytest.raises(sf.DataError, match="no rows from"):
        nightly(lake, window=1, until="2024-02-01")


def test_a_version_1_run_record_still_opens(lake):
    record = history.read_record(FIXTURES / "run-v1.json")
    report = sf.audit(lake.rows(3000, 0.3), **lake.options)
    tracked = {f["who"]: f for f in changes.track(report, record["findings"], "2024-01-02", 0.05)}
    assert (tracked["sex = F"]["status"], tracked["sex = F"]["since"]) == ("ongoing", "2024-01-01")


def steady_days(days):
    """The rows behind fixtures/state-v1: qualified women are refused more often, and race C is favored."""
    table = pd.MultiIndex.from_product([days, [*"FM"], [*"ABC"], (0, 1), (0, 1)]).to_frame(index=False)
    table.columns = ["day", "sex", "race", "able", "ok"]
    rate = 0.2 + 0.5 * table.able - 0.3 * table.able * (table.sex == "F") + 0.2 * (table.race == "C")
    return table.assign(n=(1000 * rate.where(table.ok == 1, 1 - rate)).round())


def test_a_version_1_history_carries_on(tmp_path):
    shutil.copytree(FIXTURES / "state-v1", tmp_path / "state")
    options = {"protected": ["sex", "race"], "outcome": "ok", "favorable": 1, "label": "able", "frequency": "n"}
    rows = steady_days(["2024-01-01", "2024-01-02", "2024-01-03"])
    past = sf.audit_nightly(rows, state=tmp_path / "state", day="day", window=1, **options).to_dict()["history"]
    assert (past["previous"], past["days"]["new"]) == ("2024-01-02", ["2024-01-03"])
    assert [len(trend["points"]) for trend in past["trends"]] == [3] * 6
    assert {(change["status"], change["since"]) for change in past["changes"]} == {("ongoing", "2024-01-01")}
    assert {change["who"] for change in past["changes"] if change["listed"]} >= {"sex = F", "race = A", "race = B"}


def test_a_rerun_replaces_its_rows_in_the_tables(lake, tmp_path):
    for number in (0, 1, 1):
        lake.add(number, lake.rows(1000, 0.3))
        report = nightly(lake, window=1, fail_on="verdict")
        sf.write_tables(report, tmp_path / "tables")
    tables = {name: pq.read_table(tmp_path / "tables" / name) for name in SCHEMAS}
    assert all(table.drop_columns("run_key").schema == SCHEMAS[name] for name, table in tables.items())
    runs, groups, findings = (tables[name].to_pandas() for name in ("runs", "groups", "findings"))
    assert runs[["rows_total", "gates_passed"]].to_numpy().tolist() == [[1000, False], [2000, False]]
    assert runs.run_id.iloc[1] == report.to_dict()["history"]["run_id"]
    assert groups.query("attributes == 'sex'").n.sum() == 3000
    assert findings.query("who == 'sex = F'").status.tolist() == ["new", "ongoing"]


def test_audits_of_different_frames_do_not_replace_each_other(lake, tmp_path):
    first, second = lake.rows(), lake.rows()
    for rows in (first, second, first):
        sf.write_tables(sf.audit(rows, **lake.options), tmp_path / "tables")
    assert len(pd.read_parquet(tmp_path / "tables" / "runs")) == 2


@pytest.mark.slow
def test_catalog_tables(spark, lake):
    spark.sql("CREATE DATABASE audits")
    try:
        for number in (0, 1, 1):
            lake.add(number)
            report = nightly(lake, window=1)
            sf.write_tables(report, "audits.loans")
        assert sorted(row.rows_total for row in spark.table("audits.loans_runs").collect()) == [200, 400]
        spark.range(3).write.saveAsTable("audits.other_runs")
        with pytest.raises(sf.DataError, match="not a table of results"):
            sf.write_tables(report, "audits.other")
        assert spark.table("audits.other_runs").count() == 3
    finally:
        spark.sql("DROP DATABASE audits CASCADE")


def test_the_command_writes_its_outputs_before_a_gate_stops_it(lake, tmp_path, capsys):
    lake.add(0, lake.rows(2000, 0.3))
    config = {
        "data": {"location": "lake", "engine": "local"},
        **lake.options,
        "nightly": {"state": "state", "day": "day"},
        "outputs": {"json": "report.json", "html": "report.html"},
    }
    (tmp_path / "nightly.yaml").write_text(json.dumps(config))
    command = ["nightly", "--config", str(tmp_path / "nightly.yaml")]
    assert main([*command, "--fail-on", "verdict", "--window", "7"]) == 3
    assert json.loads((tmp_path / "report.json").read_text())["history"]["window"]["days"] == 7
    assert main(command) == 0
    assert main([*command, "--json", str(lake.state / "x.json")]) == 2
    assert main([*command, "--window", "0"]) == 2
    assert main([*command, "--sample", "10"]) == 2
    assert "--sample" in capsys.readouterr().err


def test_groups_given_only_by_probabilities(lake):
    for number in range(2):
        rows = lake.rows(2000, 0.3)
        lake.add(number, rows.assign(f=0.1 + 0.8 * (rows.sex == "F"), m=0.1 + 0.8 * (rows.sex == "M")))
        options = {"protected": None, "probabilities": {"p": {"F": "f", "M": "m"}}}
        report = nightly(lake, **options)
    assert statuses(report) == {"p = F": "ongoing"}
    assert nightly(lake, **options, suppress_below=5).to_dict()["impact"][0]["groups"] == []


@pytest.mark.parametrize("window", [None, 4])
def test_labels_within_the_lag_are_pending(lake, window):
    for number in range(5):
        rows = lake.rows(1000)
        labels = rows.ok.where(rows.index % 4 > 0, 1 - rows.ok)
        lake.add(number, rows.assign(able=labels.where((labels == 0) | (number < 3))))  # only defaults come early
    report = nightly(lake, label="able", label_lag=2, window=window)
    rows = lake.everything(range(5 - (window or 5), 5))
    expected = sf.audit(rows.assign(able=rows.able.where(rows.day < lake.day(3))), **lake.options, label="able")
    found, plain = (json.loads(each.to_json(), parse_float=lambda x: round(float(x), 9)) for each in (report, expected))
    assert all(found[part] == plain[part] for part in ("rows", "impact", "error_rates"))
    assert "those of 2024-01-04 to 2024-01-05 are pending" in " ".join(str(report).split())
    assert "labeled qualified yet" in nightly(lake, label="able", label_lag=5).to_dict()["unmeasured"][0]
    with pytest.raises(sf.OptionError, match="Widen `window`"):
        nightly(lake, label="able", label_lag=2, window=2)


def test_a_stalled_feed_is_pointed_out_and_several_rows_for_a_person_are_refused(lake):
    lake.add(0)
    assert "days old" in nightly(lake).to_dict()["history"]["summary"][1]
    assert "days old" not in str(nightly(lake, until=lake.day(0)))
    with pytest.raises(sf.OptionError, match="can span days"):
        nightly(lake, person="income")
