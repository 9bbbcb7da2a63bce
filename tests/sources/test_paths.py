"""A path with no scheme is on this machine, and a dotted name is a catalog's."""

import os
import uuid

import pandas as pd
import pytest

import sparkfair as sf
from sparkfair.io import locations
from sparkfair.io.catalogs import quoted
from sparkfair.io.files import in_catalog, is_table

OPTIONS = {"protected": "sex", "outcome": "hired", "favorable": 1}


def hires(pairs):
    return pd.DataFrame({"sex": ["F", "M"] * pairs, "hired": [0, 1] * pairs})


@pytest.fixture
def cluster_disk(spark, tmp_path):
    """The folder that `tmp_path / "here"` names on Spark's default filesystem, which is not this machine's."""
    name, folder = f"m{uuid.uuid4().hex}", tmp_path / "there"
    for each in (folder, tmp_path / "here"):
        each.mkdir()
    settings = {
        f"fs.viewfs.mounttable.{name}.link.{tmp_path}/here": folder.as_uri(),
        "fs.defaultFS": f"viewfs://{name}/",
    }
    for key, value in settings.items():
        spark.conf.set(key, value)
    yield folder
    for key in settings:
        spark.conf.unset(key)


def test_a_plain_path_is_never_read_from_the_default_filesystem(spark, cluster_disk, tmp_path):
    hires(1).to_parquet(tmp_path / "here" / "t.parquet")
    hires(5).to_parquet(cluster_disk / "t.parquet")
    hires(5).to_parquet(cluster_disk / "only.parquet")
    assert spark.read.parquet(f"{tmp_path}/here/t.parquet").count() == 10
    assert sf.read(tmp_path / "here" / "t.parquet").count() == 2
    assert sf.read(f"{tmp_path}/here/{{t,only}}.parquet").count() == 2
    (tmp_path / "here" / "csv" / "day=1").mkdir(parents=True)
    hires(1).to_csv(tmp_path / "here" / "csv" / "day=1" / "t.csv", index=False)
    assert sf.read(tmp_path / "here" / "csv").count() == 2
    with pytest.raises(sf.DataError, match="no scheme is the driver's"):
        sf.read(tmp_path / "here" / "only.parquet")


def test_cluster_mode_keeps_no_state_on_the_driver(tmp_path, monkeypatch):
    monkeypatch.setattr(locations, "in_cluster_mode", lambda: True)
    table = hires(20).assign(day="2025-01-01")
    with pytest.raises(sf.OptionError, match="cluster mode discards"):
        sf.audit_nightly(table, state=tmp_path / "state", day="day", **OPTIONS)
    assert os.listdir(tmp_path) == []
    sf.audit_nightly(table, state=f"file://{tmp_path}/state", day="day", **OPTIONS)
    assert os.listdir(tmp_path) == ["state"]


def test_databricks_mounts(monkeypatch):
    monkeypatch.setenv("DATABRICKS_RUNTIME_VERSION", "15.4")
    assert locations.for_spark("/Volumes/main/hr/files/t") == "dbfs:/Volumes/main/hr/files/t"
    assert locations.for_spark("/dbfs/mnt/t") == "dbfs:/mnt/t"
    assert locations.for_spark("/Workspace/t.csv") == "file:///Workspace/t.csv"
    assert str(locations.local_path("dbfs:/Volumes/main/hr/files/t")) == "/Volumes/main/hr/files/t"


@pytest.mark.parametrize(
    ("name", "catalog"),
    [
        ("prod-hr.audit.loans", True),
        ("`prod hr`.audit.loans", True),
        ("main.audit.data", True),
        ("./prod-hr.audit.loans", False),
        ("loans-2024.parquet", False),
        ("my-results", False),
    ],
)
def test_which_names_are_a_catalogs(name, catalog):
    assert in_catalog(name) == is_table(sf.Source(name)) == catalog


def test_a_file_that_exists_is_no_table(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    hires(1).to_csv("adult.data", index=False)
    assert sf.count("adult.data", **OPTIONS).rows.total == 2


def test_quoting():
    assert quoted("prod-hr.`a.b``c`.loans") == "`prod-hr`.`a.b``c`.loans"


def test_a_catalog_name_never_becomes_a_folder(spark, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with pytest.raises(sf.SparkfairError, match="prod-hr"):
        sf.write_tables(sf.audit(hires(20), **OPTIONS), "prod-hr.audit.loans")
    assert os.listdir() == []
