"""Result tables that release 0.1 wrote, frozen under fixtures/, take new runs and lose nothing."""

import shutil
from pathlib import Path

import pandas as pd
import pyarrow.parquet as pq
import pytest

import sparkfair as sf
from sparkfair.nightly.tidy import SCHEMAS

FROZEN = Path(__file__).parent / "fixtures" / "tables-v1"
OLD_TABLES = ("findings", "gates", "groups", "impact", "linf", "runs", "subgroups")


@pytest.fixture
def report(tmp_path):
    rows = pd.DataFrame({"sex": list("FFMM") * 2, "hired": [1, 0] * 4, "fit": [1] * 4 + [0] * 4, "day": "2024-01-02"})
    options = {"outcome": "hired", "favorable": 1, "label": "fit", "frequency": "n", "fail_on": "verdict", "name": "x"}
    rows["n"] = [30, 70, 60, 40, 10, 90, 20, 80]
    return sf.audit_nightly(rows, state=tmp_path / "state", day="day", protected="sex", **options)


def check(read, write, report):
    """`read` gives the rows of a table as dictionaries."""
    before = {name: read(name) for name in OLD_TABLES}
    assert [row["selected"] for row in before["groups"]] == [30, 60]
    write()
    run_id = report.to_dict()["history"]["run_id"]
    after = {name: read(name) for name in SCHEMAS}
    for name, rows in after.items():
        assert [row for row in rows if row["run_id"] != run_id] == before.get(name, [])
        assert any(row["run_id"] == run_id for row in rows)
    assert len(after["runs"]) == 2
    assert sorted(row["value"] for row in after["measures"] if row["measure"] == "true_positive_rate") == [0.3, 0.6]


def test_a_folder(report, tmp_path):
    folder = shutil.copytree(FROZEN, tmp_path / "tables")
    check(lambda name: pq.read_table(folder / name).to_pylist(), lambda: sf.write_tables(report, folder), report)
    assert all(pq.read_table(FROZEN / name).drop_columns("run_key").schema == SCHEMAS[name] for name in OLD_TABLES)


@pytest.mark.slow
def test_a_folder_that_only_spark_reaches(spark, remote, report, tmp_path):
    shutil.copytree(FROZEN, tmp_path / "tables")

    def read(name):
        return [row.asDict() for row in spark.read.parquet(f"{remote}/tables/{name}").collect()]

    check(read, lambda: sf.write_tables(report, f"{remote}/tables"), report)


@pytest.mark.slow
def test_a_catalog(spark, report):
    spark.sql("CREATE DATABASE earlier")
    try:
        for name in OLD_TABLES:
            spark.read.parquet(str(FROZEN / name)).write.partitionBy("run_key").saveAsTable(f"earlier.loans_{name}")

        def read(name):
            return [row.asDict() for row in spark.table(f"earlier.loans_{name}").collect()]

        check(read, lambda: sf.write_tables(report, "earlier.loans"), report)
    finally:
        spark.sql("DROP DATABASE earlier CASCADE")
