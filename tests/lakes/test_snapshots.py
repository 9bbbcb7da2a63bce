"""Delta and Iceberg on S3: one version for a whole audit, earlier ones on request, and the files of each."""

import datetime
import itertools
import time
import uuid
from collections import defaultdict

import pytest

import sparkfair as sf
from sparkfair.io.snapshots import live_files, pinned
from sparkfair.spark.plans import is_plain_scan

OPTIONS = {"protected": "sex", "outcome": "hired", "favorable": True}
ROWS = """SELECT id, date'2025-01-01' + CAST(id % 2 AS INT) AS day, if(id % 4 < 2, 'F', 'M') AS sex,
    id % 3 = 0 AS hired, id % 7 AS grade FROM range(0, 600, 1, 1)"""
PROPERTIES = {
    "delta": "'delta.enableDeletionVectors'='true', 'delta.columnMapping.mode'='name', 'delta.checkpointInterval'='2'",
    "iceberg": "'write.delete.mode'='merge-on-read'",
}


class Table:
    def __init__(self, spark, kind, properties=None):
        self.spark, self.kind, own = spark, kind, f"t{uuid.uuid4().hex}"
        self.name = own if kind == "delta" else f"prod-hr.hiring.{own}"
        self.quoted = self.name.replace("prod-hr", "`prod-hr`")
        self.path = f"s3a://lake/{kind}/hiring/{own}"
        located = f"LOCATION '{self.path}'" if kind == "delta" else ""
        self.run(
            f"CREATE TABLE @ USING {kind} PARTITIONED BY (day) {located} "
            f"TBLPROPERTIES ({properties or PROPERTIES[kind]}) AS {ROWS}"
        )

    def run(self, sql):
        return self.spark.sql(sql.replace("@", self.quoted)).collect()


@pytest.fixture(scope="module", params=["delta", "iceberg"])
def table(request, spark):
    """Made with 600 rows, of which 100 are then marked as deleted. Both are in `versions`."""
    table = Table(spark, request.param)
    table.versions, table.between = [pinned(table.name).as_of], datetime.datetime.now(datetime.timezone.utc)
    time.sleep(1)  # Delta dates a version by its log file, whose time S3 rounds down to the second
    table.run("DELETE FROM @ WHERE id < 200 AND day = '2025-01-01'")
    table.versions.append(pinned(table.name).as_of)
    return table


def total(data):
    return sf.count(data, **OPTIONS).rows.total


def test_every_way_to_a_table_leaves_out_its_deleted_rows(table):
    assert total(table.name) == total(sf.Source(table.path, format="parquet")) == 500
    assert is_plain_scan(sf.read(table.name))
    for part in (f"{table.path}/*", table.path.rpartition("/")[0], live_files(table.name)[0].path):
        with pytest.raises(sf.DataError, match=f"{table.kind.title()} table"):
            total(part)


def test_an_earlier_version(table):
    first, second = table.versions
    assert total(sf.Source(table.name, as_of=first)) == total(sf.Source(table.path, as_of=str(first))) == 600
    report = sf.audit(sf.Source(table.name, as_of=table.between), **OPTIONS).to_dict()
    assert report["provenance"]["source"] == f"{table.name} at version {first}"
    assert pinned(sf.Source(table.path, options={"versionAsOf": first})).as_of == first
    assert pinned(table.path).as_of == second
    for wrong, message in {"2001-01-01": "no version as old", "last week": "no version of this", 99: "99"}.items():
        with pytest.raises(sf.DataError, match=message):
            total(sf.Source(table.name, as_of=wrong))


def test_only_tables_have_versions(spark):
    spark.sql(ROWS).createOrReplaceTempView("plain")
    assert pinned("plain") == "plain"
    assert live_files("plain") is None
    with pytest.raises(sf.OptionError, match="needs a Delta or Iceberg table"):
        total(sf.Source("plain", as_of=1))


def by_day(source):
    days = defaultdict(list)
    for file in live_files(source):
        days[file.partition["day"]].append(file)
    return days


def test_live_files_change_where_rows_do(table, s3):
    before, after = (by_day(sf.Source(table.name, as_of=version)) for version in table.versions)
    assert before["2025-01-02"] == after["2025-01-02"]
    [old], [new] = before["2025-01-01"], after["2025-01-01"]
    assert (old.path, old.deletes) == (new.path, "")
    assert new.deletes
    assert new.size == len(s3.get(new.path.removeprefix("s3a://")))
    assert by_day(table.path) == after


def test_live_files_after_a_checkpoint_with_sidecars(spark):
    table = Table(spark, "delta", "'delta.checkpointPolicy'='v2', 'delta.checkpointInterval'='1'")
    table.run("INSERT INTO @ SELECT 1000, date'2025-01-03', 'F', true, 1")
    assert {file.path for file in live_files(table.path)} == set(spark.table(table.name).inputFiles())
    assert len(by_day(table.path)) == 3


def test_a_write_during_an_audit_changes_nothing_in_it(table):
    options = OPTIONS | {"protected": ["sex", "grade"], "features": ["day"]}
    quiet = sf.audit(table.name, **options).to_dict()
    wide = sf.count(table.name, **OPTIONS | {"protected": ["sex", "grade"], "max_cells": 20})
    writes = itertools.count()

    def write(step):
        if step in ("Counting", "Ranking features"):
            table.run(f"INSERT INTO @ SELECT 1000 + {next(writes)}, date'2025-01-03', 'F', true, 1")

    busy = sf.audit(table.name, progress=write, **options).to_dict()
    assert busy.pop("provenance")["source"] == quiet.pop("provenance")["source"]
    assert busy == quiet
    assert isinstance(wide, sf.WideCounts)
    assert wide.marginal(["sex"]).rows.total == 500
    assert total(table.name) == 502
    # Delta has written a checkpoint by now, which must still hold the deleted rows.
    assert by_day(table.name)["2025-01-01"] == by_day(sf.Source(table.name, as_of=table.versions[1]))["2025-01-01"]


def test_a_renamed_column_has_its_new_name(table):
    before = live_files(table.name)[0].schema
    table.run("ALTER TABLE @ RENAME COLUMN grade TO band")
    assert "band" in sf.read(table.name).columns
    assert "band" in sf.read(table.path).columns
    assert live_files(table.name)[0].schema != before


def test_a_column_that_is_dropped_and_added_again(table):
    last = sf.read(table.name).columns[-1]
    before = live_files(table.name)[0].schema
    table.run(f"ALTER TABLE @ DROP COLUMN {last}")
    table.run(f"ALTER TABLE @ ADD COLUMN {last} bigint")
    assert sf.read(table.name).where(f"{last} IS NOT NULL").isEmpty()
    assert live_files(table.name)[0].schema != before
