"""A nightly run asks a Delta or Iceberg table's own history which days have changed."""

import datetime

import pytest

import sparkfair as sf

OPTIONS = {"protected": "sex", "outcome": "hired", "favorable": True}
PROPERTIES = {
    "delta": "'delta.enableDeletionVectors'='true'",
    "iceberg": "'write.delete.mode'='merge-on-read'",
}


def rows(first, last):
    """A hundred applicants a day, from midnight to a minute before the next, in UTC."""
    return f"""SELECT id, date'2025-01-30' + CAST(id DIV 100 AS INT) AS day,
        timestamp_seconds(1738195200 + id DIV 100 * 86400 + id % 100 * 872) AS decided,
        year(day) AS y, month(day) AS m, day(day) AS d, if(id % 2 = 0, 'F', 'M') AS sex, id % 3 = 0 AS hired
        FROM range({first}, {last}, 1, 1)"""


@pytest.mark.parametrize(
    ("kind", "layout", "day"),
    [
        ("delta", "y, m, d", ["y", "m", "d"]),
        ("delta", "sex", "decided"),
        ("iceberg", "days(decided)", "decided"),
        ("iceberg", "sex", "day"),
    ],
)
def test_only_days_whose_files_changed_are_counted(spark, s3, tmp_path, kind, layout, day):
    name = f"{kind}_{len(layout)}"
    source = f"s3a://lake/history/{name}" if kind == "delta" else f"prod-hr.history.{name}"
    table = f"delta.`{source}`" if kind == "delta" else f"`prod-hr`.history.{name}"

    def night():
        """The days that were counted, from 0, and the data files that were read."""
        read = set()
        s3.watch = lambda method, target: read.add(target) if method == "GET" and ".parquet?" in target else None
        days = sf.DailyCounts(source, state=tmp_path, day=day, **OPTIONS)
        found = days.between().to_pandas().to_numpy().tolist()
        s3.watch = None
        expected = spark.sql(f"SELECT sex, count(*), count_if(hired) FROM {table} GROUP BY 1 ORDER BY 1").collect()
        assert found == list(map(list, expected))
        return [(each - datetime.date(2025, 1, 30)).days for each in days.counted], read

    properties = f"TBLPROPERTIES ({PROPERTIES[kind]})"
    spark.sql(f"CREATE TABLE {table} USING {kind} PARTITIONED BY ({layout}) {properties} AS {rows(0, 100)}")
    for first in (100, 200):
        spark.sql(f"INSERT INTO {table} {rows(first, first + 100)}")
    assert night()[0] == [0, 1, 2]

    spark.sql(f"INSERT INTO {table} {rows(300, 400)}")
    counted, read = night()
    assert counted == [3]
    assert len(read) == 1 or layout == "sex"

    if kind == "delta":  # other rows are deleted from the same file, so neither files nor row counts differ
        spark.sql(f"DELETE FROM {table} WHERE id = 102")
        assert night()[0] == [1]
        spark.sql(f"RESTORE TABLE {table} TO VERSION AS OF 3")
    spark.sql(f"DELETE FROM {table} WHERE id = 104")
    # Iceberg's deletes apply to a whole partition.
    assert night()[0] == ([0, 1, 2, 3] if (kind, layout) == ("iceberg", "sex") else [1])


def test_a_write_during_a_night_is_left_for_the_next(spark, tmp_path):
    source = "s3a://lake/history/busy"
    spark.sql(f"CREATE TABLE delta.`{source}` USING delta PARTITIONED BY (day) AS {rows(0, 200)}")

    def write(step):
        if step.startswith("Counting"):
            spark.sql(f"INSERT INTO delta.`{source}` {rows(150, 200)}")

    first, second = (
        sf.audit_nightly(source, state=tmp_path, day="day", progress=progress, **OPTIONS).to_dict()
        for progress in (write, None)
    )
    assert (first["rows"]["total"], first["provenance"]["source"]) == (200, f"{source} at version 0")
    assert (second["rows"]["total"], second["history"]["days"]["changed"]) == (250, ["2025-01-31"])
