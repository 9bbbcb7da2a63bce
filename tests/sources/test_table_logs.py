"""Rows that a table's log, a stream's or Databricks' markers have taken away are never counted."""

import json

import pandas as pd
import pytest

import sparkfair as sf

OPTIONS = {"protected": "sex", "outcome": "hired", "favorable": 1}
LOGS = {
    "Delta": "_delta_log/00000000000000000000.json",
    "Iceberg": "metadata/v1.metadata.json",
    "Hudi": ".hoodie/hoodie.properties",
    "streaming": "_spark_metadata/0",
}


def save(path, text=None):
    path.parent.mkdir(parents=True, exist_ok=True)
    table = pd.DataFrame({"sex": ["F", "M"], "hired": [0, 1]})
    if text is not None:
        path.write_text(text)
    elif path.suffix == ".csv":
        table.to_csv(path, index=False)
    else:
        table.to_parquet(path)
    return path


def total(data):
    return sf.count(data, **OPTIONS).rows.total


@pytest.fixture(params=["", pytest.param("file:", marks=pytest.mark.spark)])
def scheme(request):
    """With a scheme, Spark does the listing."""
    if request.param:
        request.getfixturevalue("spark")
    return request.param


@pytest.mark.parametrize("kind", LOGS)
def test_no_part_of_a_table_is_read_as_files(tmp_path, scheme, kind):
    lake = tmp_path / "my lake, east"
    save(lake / "t" / LOGS[kind], "{}")
    file = save(lake / "t" / "day=1" / "a.parquet")
    other = save(lake / "plain" / "b.parquet")
    ways = [[lake / "t/day=*"], [file.parent], [file], [lake], [lake / "*"], [other.parent, lake / "t"]]
    for paths in ways[list(LOGS).index(kind) :: 4] if scheme else ways:  # Spark takes a second for each
        with pytest.raises(sf.DataError, match=f"east/t' is .*{kind}"):
            total([f"{scheme}{path}" for path in paths])
    assert total(f"{scheme}{other.parent}") == 2


@pytest.mark.parametrize("kind", ["Delta", "Iceberg", "Hudi"])
def test_a_log_outranks_the_format(tmp_path, engine, kind):
    save(tmp_path / LOGS[kind], "{}")
    save(tmp_path / "a.parquet")
    with pytest.raises(sf.SparkfairError, match=f"table in the {kind} format"):
        total(sf.Source(tmp_path, format="parquet", engine=engine))


def test_a_link_into_a_table(tmp_path):
    save(tmp_path / "t" / LOGS["Delta"], "{}")
    (tmp_path / "latest").symlink_to(save(tmp_path / "t" / "day=1" / "a.parquet").parent)
    with pytest.raises(sf.DataError, match="Delta"):
        total(tmp_path / "latest")


def test_an_export_beside_a_table_is_read(tmp_path):
    save(tmp_path / LOGS["Delta"], "{}")
    assert total(save(tmp_path / "export.csv")) == 2


@pytest.mark.parametrize("extension", ["parquet", "csv"])
def test_a_stream_has_only_its_committed_files(spark, tmp_path, extension):
    committed = save(tmp_path / f"a.{extension}")
    save(tmp_path / f"left by a failed batch.{extension}")
    entry = {"path": committed.as_uri(), "size": committed.stat().st_size, "isDir": False, "modificationTime": 1}
    entry |= {"blockReplication": 1, "blockSize": 2**25, "action": "add"}
    save(tmp_path / LOGS["streaming"], f"v1\n{json.dumps(entry)}")
    assert total(tmp_path) == total(f"file:{tmp_path}") == 2


def job(folder, number, committed=True, removed=()):
    name = save(folder / f"part-00000-tid-{number}-a1b2-0-1-c000.snappy.parquet").name
    save(folder / f"_started_{number}", "")
    if committed:
        save(folder / f"_committed_{number}", json.dumps({"added": [name], "removed": list(removed)}))
    return name


def test_databricks_markers(tmp_path, scheme):
    first = job(tmp_path / "failed", 1)
    assert total(f"{scheme}{tmp_path}/failed") == 2
    job(tmp_path / "failed", 2, committed=False)
    job(tmp_path / "overwritten", 1)
    job(tmp_path / "overwritten", 2, removed=[first])
    for folder in ("failed", "overwritten"):
        with pytest.raises(sf.DataError, match="VACUUM"):
            total(f"{scheme}{tmp_path}/{folder}")


def test_jobs_that_appended_are_all_read(tmp_path):
    job(tmp_path, 1)
    job(tmp_path, 2)
    assert total(tmp_path) == 4
