"""Plain files on S3, a Hive metastore and PostgreSQL."""

import json
from pathlib import Path

import pandas as pd
import pytest

import sparkfair as sf
from sparkfair.io import storage
from sparkfair.spark.plans import is_plain_scan

JOB = Path(__file__).resolve().parents[2] / "jobs" / "audit.py"
OPTIONS = {"protected": "sex", "outcome": "hired", "favorable": True}
ROWS = "SELECT if(id % 2 = 0, 'F', 'M') AS sex, id % 10 IN (0, 1, 3) AS hired FROM range(1000)"
EXPECTED = [["F", 500, 100], ["M", 500, 200]]


def counted(data):
    return sf.count(data, **OPTIONS).to_pandas().to_numpy().tolist()


def test_a_file_is_replaced_by_one_upload(spark, s3):
    storage.write_text("s3a://lake/out/latest.html", "old")
    changes = []
    s3.watch = lambda method, target: changes.append((method, target)) if method not in ("GET", "HEAD") else None
    storage.write_text("s3a://lake/out/latest.html", "new")
    assert changes == [("PUT", "/lake/out/latest.html?")]
    assert s3.objects("lake/out") == {"latest.html": b"new"}


def test_markers_and_access_to_one_folder_only(spark, s3):
    rows = spark.sql(ROWS).toPandas()
    s3.put("lake/team/hires/day=1/a.parquet", rows.to_parquet())
    for marker in ("DONE", "day=1_$folder$", "day=1/0.parquet"):
        s3.put(f"lake/team/hires/{marker}", b"")
    s3.watch = lambda method, target: None if "team/hires" in target else "403 Forbidden"
    assert counted("s3a://lake/team/hires") == EXPECTED


def test_a_streaming_jobs_output(spark, s3, tmp_path):
    spark.sql(ROWS).write.parquet(str(tmp_path / "in"))
    stream = spark.readStream.schema("sex string, hired boolean").parquet(str(tmp_path / "in")).writeStream
    stream.trigger(availableNow=True).start(
        "s3a://lake/sink", "parquet", checkpointLocation=str(tmp_path / "checkpoint")
    ).awaitTermination()
    name = next(name for name in s3.objects("lake/sink") if name.endswith(".parquet"))
    s3.put("lake/sink/left-by-a-failed-batch.parquet", s3.get(f"lake/sink/{name}"))
    assert counted("s3a://lake/sink") == EXPECTED
    with pytest.raises(sf.DataError, match="streaming job"):
        counted("s3a://lake/sink/*.parquet")


def test_postgresql(spark, postgres):
    options = {"url": postgres, "dbtable": "hires", "user": "auditor", "password": "dummy-secret"}
    spark.sql(ROWS).write.format("jdbc").options(**options).save()
    source = sf.Source("", "jdbc", options)
    report = sf.audit(source, **OPTIONS)
    assert report.impact[0].impact_ratio == pytest.approx(0.5)
    assert counted(source) == EXPECTED
    assert "dummy-secret" not in report.to_json()
    assert not is_plain_scan(sf.read(source)), "a database would be asked twice"


def test_a_submitted_job_uses_the_hive_metastore(spark, submit, start, tmp_path):
    database = f"jdbc:derby:{tmp_path}/metastore"
    (tmp_path / "hive-site.xml").write_text(
        "<configuration><property><name>javax.jdo.option.ConnectionURL</name>"
        f"<value>{database};create=true</value></property></configuration>"
    )
    audit = ["--protected", "sex", "--outcome", "hired", "--favorable", "true", "--tables", "default.audit"]
    sql = ["--class", "org.apache.spark.sql.hive.thriftserver.SparkSQLCLIDriver", "spark-internal", "-e"]
    made = start(submit(*sql, f"CREATE TABLE hires STORED AS ORC AS {ROWS}"), tmp_path, SPARK_CONF_DIR=str(tmp_path))
    without = start(submit(JOB, "hires", *audit), tmp_path / "elsewhere")
    assert made.wait(200) == 0, made.output()
    assert without.wait(200) == 2
    assert "has no metastore" in without.output()

    job = start(submit(JOB, "hires", *audit, "--json", "report.json"), tmp_path, SPARK_CONF_DIR=str(tmp_path))
    assert job.wait(200) == 0, job.output()
    groups = json.loads((tmp_path / "report.json").read_text())["impact"][0]["groups"]
    assert [[group["sex"], group["n"], group["selected"]] for group in groups] == EXPECTED
    registered = {row.TBL_NAME for row in spark.read.jdbc(database, "TBLS").select("TBL_NAME").collect()}
    assert {"hires", "audit_runs", "audit_groups"} <= registered
    assert pd.read_parquet(tmp_path / "spark-warehouse" / "audit_runs")["rows_total"].tolist() == [1000]
