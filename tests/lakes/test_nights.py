"""Three nights on Delta and Iceberg, by spark-submit and under Spark Connect, with everything on S3."""

import io
import json
import os
import signal
import threading
from pathlib import Path

import pandas as pd
import pytest

import sparkfair as sf

JOB = Path(__file__).resolve().parents[2] / "jobs" / "nightly.py"
OPTIONS = {"protected": ["sex", "race"], "outcome": "hired", "favorable": True}
FLAGS = ["--protected", "sex", "race", "--outcome", "hired", "--favorable", "true", "--day", "day"]
DELTA = "s3a://lake/nights/delta"
TABLES = {"delta": f"delta.`{DELTA}`", "iceberg": "`prod-hr`.nights.hires"}
SOURCES = {"delta": [DELTA, "--format", "parquet"], "iceberg": ["prod-hr.nights.hires"], "connect": [DELTA]}
PROPERTIES = {
    "delta": "'delta.enableDeletionVectors'='true'",
    "iceberg": "'write.delete.mode'='merge-on-read', 'write.merge.mode'='merge-on-read'",
}
COMPACT = {
    "delta": f"OPTIMIZE {TABLES['delta']} WHERE day = '2025-01-03'",
    "iceberg": "CALL `prod-hr`.system.rewrite_data_files(table => 'nights.hires', "
    "where => \"day = '2025-01-03'\", options => map('rewrite-all', 'true'))",
}
PATIENCE = 400


def rows(first, last, hired="pmod(hash(id), 10) < if(id % 2 = 0, 3, 5)"):
    """A thousand applicants a day."""
    return f"""SELECT id, date'2025-01-01' + CAST(id DIV 1000 AS INT) AS day, if(id % 2 = 0, 'F', 'M') AS sex,
        elt(CAST(id % 3 AS INT) + 1, 'A', 'B', 'W') AS race, {hired} AS hired FROM range({first}, {last}, 1, 1)"""


@pytest.fixture
def run(spark, s3, submit, start, connect, tmp_path):
    """Starts a night's job: "delta" or "iceberg" by spark-submit, or the former's table under "connect"."""

    def job(name):
        places = {"state": "state", "html": "latest.html", "json": "latest.json", "tables": "results"}
        arguments = [*SOURCES[name], *FLAGS, *(f"--{flag}=s3a://lake/audit/{name}/{to}" for flag, to in places.items())]
        if name == "connect":
            python, variables = connect
            return start([python, JOB, *arguments], tmp_path / name, **variables)
        return start(submit(JOB, *arguments), tmp_path / name)

    return job


def test_three_nights(spark, s3, run):
    def change(statement):
        for kind, table in TABLES.items():
            spark.sql(statement.replace("@", table).replace("KIND", kind).replace("SETTINGS", PROPERTIES[kind]))

    def night(number, jobs):
        plain = {kind: plain_audit(spark, kind) for kind in TABLES}
        for job in jobs.values():
            assert job.wait(PATIENCE) == 0, job.output()
        return {name: checked(s3, name, number, plain.get(name, plain["delta"])) for name in jobs}

    def every_job():
        return {name: run(name) for name in SOURCES}

    change(f"CREATE TABLE @ USING KIND PARTITIONED BY (day) TBLPROPERTIES (SETTINGS) AS {rows(0, 3000)}")
    for days in night(1, every_job()).values():
        assert len(days["new"]) == 3

    change(
        f"MERGE INTO @ t USING ({rows(2900, 4000, hired='id % 2 = 1')}) s ON t.id = s.id "
        "WHEN MATCHED THEN UPDATE SET * WHEN NOT MATCHED THEN INSERT *"
    )
    fail_while_writing(s3, run)
    for days in night(2, every_job()).values():
        assert days["reused"] >= 2
        assert not {"2025-01-01", "2025-01-02"} & {*days["new"], *days["changed"]}

    change("DELETE FROM @ WHERE id < 300 AND hired")
    for statement in COMPACT.values():
        spark.sql(statement)
    change(f"INSERT INTO @ {rows(4000, 5000)}")
    for days in night(3, every_job()).values():
        assert days["new"] == ["2025-01-05"]
        assert {"2025-01-01"} <= set(days["changed"]) <= {"2025-01-01", "2025-01-03"}


def fail_while_writing(s3, run):
    """One driver is killed as it stores a day's counts. Then the server stops as the other replaces its report."""
    before, killed = s3.objects("lake/audit"), threading.Event()
    jobs = {name: run(name) for name in TABLES}

    def watch(method, target):
        if method == "PUT" and "/iceberg/state/" in target and "2025-01-04" in target:
            os.killpg(jobs["iceberg"].pid, signal.SIGKILL)
            killed.set()
            return "503 Service Unavailable"
        if method == "PUT" and "/delta/latest." in target and killed.wait(PATIENCE):
            s3.stop()
            return "503 Service Unavailable"
        return None

    s3.watch = watch
    codes = {name: job.wait(PATIENCE) for name, job in jobs.items()}
    s3.watch = None
    assert codes == {"delta": 1, "iceberg": -signal.SIGKILL}, jobs["delta"].output()
    s3.start()
    log = jobs["delta"].output()
    assert "a server did not answer" in log
    assert "Caused by" in log
    assert "sparkfair: Wrote" not in log
    # Only the counts of the day that the merge changed may have gone.
    after = s3.objects("lake/audit")
    assert [name for name in before if after.get(name) != before[name] and "/counts/" not in name] == []
    assert all(after[name] for name in after.keys() - before.keys())


def plain_audit(spark, kind):
    report = sf.audit(SOURCES[kind][0], **OPTIONS).to_dict()
    by_sql = spark.sql(f"SELECT sex, count(*), count_if(hired) FROM {TABLES[kind]} GROUP BY sex").collect()
    groups = report["impact"][0]["groups"]
    assert {(group["sex"], group["n"], group["selected"]) for group in groups} == set(map(tuple, by_sql))
    return report


def checked(s3, name, number, plain):
    """Compare all that a night left on S3 with a plain audit, and give what it says of its days."""
    stored = s3.objects(f"lake/audit/{name}")
    report = json.loads(stored["latest.json"])
    for section in ("impact", "findings", "linf"):
        assert report[section] == plain[section], (name, number, section)
    assert report["provenance"]["source"].split(" at ")[1:] == plain["provenance"]["source"].split(" at ")[1:] != []
    total = sum(group["n"] for group in plain["impact"][0]["groups"])
    assert f"{total:,}" in stored["latest.html"].decode()
    parts = [data for key, data in stored.items() if key.startswith("results/runs/") and key.endswith(".parquet")]
    totals = [total for data in parts for total in pd.read_parquet(io.BytesIO(data))["rows_total"]]
    assert (len(totals), max(totals)) == (number, total)
    assert len([key for key in stored if "_1d_" in key]) == number + 2, "superseded counts are removed"
    return report["history"]["days"]
