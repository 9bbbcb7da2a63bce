"""Files where Databricks lets Spark and its own tools in, and not Hadoop. Stand-ins act on a local folder."""

import shutil
import sys
import types
import uuid
from pathlib import Path

import pytest

import sparkfair as sf
from sparkfair.io import locations, remote, storage

BINARY = bytes(range(256))


@pytest.fixture
def store(spark, tmp_path, monkeypatch):
    """A URL that Spark reaches, and a function that gives the local path behind such a URL."""
    name = f"m{uuid.uuid4().hex}"
    root = f"viewfs://{name}/data"
    spark.conf.set(f"fs.viewfs.mounttable.{name}.link./data", tmp_path.as_uri())

    def local(url):
        return Path(url.replace(root, str(tmp_path)))

    def put(url, data):
        local(url).parent.mkdir(parents=True, exist_ok=True)
        local(url).write_bytes(data)

    def remove(url, recursive):
        shutil.rmtree(local(url)) if recursive and local(url).is_dir() else local(url).unlink()

    def denied(*_):
        raise AssertionError("Hadoop's FileSystem has no credentials here")

    fs = types.SimpleNamespace(put=lambda url, text, overwrite: put(url, text.encode()), rm=remove)
    dbfs = types.SimpleNamespace(upload=lambda url, stream, overwrite: put(url, stream.read()), delete=remove)
    sdk = types.SimpleNamespace(WorkspaceClient=lambda: types.SimpleNamespace(dbfs=dbfs))
    monkeypatch.setitem(sys.modules, "databricks.sdk", sdk)
    monkeypatch.setitem(
        sys.modules, "databricks.sdk.runtime", types.SimpleNamespace(dbutils=types.SimpleNamespace(fs=fs))
    )
    monkeypatch.setattr("sparkfair.spark.internals.Hadoop.__init__", denied)
    monkeypatch.setenv("DATABRICKS_RUNTIME_VERSION", "15.4")
    yield root
    spark.conf.unset(f"fs.viewfs.mounttable.{name}.link./data")


def test_an_external_location(store, tmp_path):
    for text in ("old", "néw"):
        storage.write_text(f"{store}/latest.html", text)
    assert (tmp_path / "latest.html").read_text("utf-8") == "néw"
    for data in (BINARY[::-1], BINARY):
        storage.write_bytes(f"{store}/state/counts.parquet", data)
    assert storage.read_bytes(f"{store}/state/counts.parquet") == BINARY
    assert len(list((tmp_path / "state" / "counts.parquet").iterdir())) == 1
    storage.delete(f"{store}/state")  # a folder of other files is never removed
    assert [file.below for file in storage.list_files(f"{store}/state")] == ["counts.parquet"]
    storage.delete(f"{store}/state/counts.parquet")
    assert list((tmp_path / "state").iterdir()) == []
    with pytest.raises(sf.DataError, match="Cannot read"):
        storage.read_bytes(f"{store}/state/counts.parquet")


def test_a_volume_from_a_client(spark, store, tmp_path):
    remote.ThroughSpark(spark, f"{store}/counts.parquet").write(b"a folder of versions", False)
    file = remote.InVolume(spark, f"{store}/counts.parquet")
    file.write(BINARY, False)
    assert (tmp_path / "counts.parquet").read_bytes() == file.read() == BINARY
    file.delete()
    assert list(tmp_path.iterdir()) == []


def test_a_client_has_no_volume_of_its_own(monkeypatch):
    for module in (locations, remote):
        monkeypatch.setattr(module, "databricks_client", lambda: True)
    monkeypatch.setattr(remote, "session", object)
    monkeypatch.setattr(remote, "hadoop_serves", lambda spark: False)
    assert locations.local_path("/Volumes/main/hr/files/t") is None
    assert isinstance(remote.at(locations.for_spark("/Volumes/main/hr/files/t")), remote.InVolume)
