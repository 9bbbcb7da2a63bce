"""The Arrow kernel reads plain Parquet from the session's own S3 store, and never the files of a table."""

import pytest

import sparkfair as sf
from sparkfair.engines.spark import counting, executors
from sparkfair.engines.tally import IN_PROCESS, ON_EXECUTORS, SPARK_READER

OPTIONS = {"protected": ["sex", "shop"], "outcome": "hired", "favorable": True}
ROWS = "SELECT id, id % 2 AS shop, if(id % 4 < 2, 'F', 'M') AS sex, id % 3 = 0 AS hired FROM range(0, 600, 1, 1)"


@pytest.fixture(autouse=True)
def small_files(monkeypatch):
    monkeypatch.setattr(executors, "FEWEST_BYTES", 0)
    monkeypatch.setattr(executors, "DRIVER_BYTES", 0)
    monkeypatch.setattr(counting, "PILOT_ROWS", 100)


@pytest.mark.parametrize(("driver_bytes", "reader"), [(0, ON_EXECUTORS), (2**26, IN_PROCESS)])
def test_plain_parquet_on_s3(spark, monkeypatch, driver_bytes, reader):
    monkeypatch.setattr(executors, "DRIVER_BYTES", driver_bytes)
    spark.sql(ROWS).write.mode("overwrite").partitionBy("shop").parquet("s3a://lake/kernel/plain")
    counts = sf.count("s3a://lake/kernel/plain", **OPTIONS)
    assert counts.tally.reader == reader
    assert counts.to_pandas().values.tolist() == sf.count(spark.sql(ROWS), **OPTIONS).to_pandas().values.tolist()


@pytest.mark.parametrize(
    ("name", "using", "path"),
    [
        ("kernel", "delta LOCATION 's3a://lake/kernel/delta'", "s3a://lake/kernel/delta"),
        ("`prod-hr`.hiring.kernel", "iceberg", "s3a://lake/iceberg/hiring/kernel"),
    ],
)
def test_a_table_keeps_sparks_reader(spark, name, using, path):
    spark.sql(f"CREATE TABLE {name} USING {using} AS {ROWS}")
    spark.sql(f"DELETE FROM {name} WHERE id < 100")
    for data in (path, spark.table(name), spark.read.format(using.split()[0]).load(path)):
        counts = sf.count(data, **OPTIONS)
        assert (counts.tally.reader, counts.rows.total) == (SPARK_READER, 500)
