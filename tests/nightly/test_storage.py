import os

import pytest

import sparkfair as sf
from sparkfair.io import locations, storage


def check_files(root):
    binary = bytes(range(256)) + b"\n"
    assert storage.list_files(f"{root}/absent") == []
    storage.write_bytes(f"{root}/top/a b/x.bin", b"old")
    storage.write_bytes(f"{root}/top/a b/x.bin", binary)
    storage.write_text(f"{root}/top/_log/0.json", "é")
    assert storage.read_bytes(f"{root}/top/a b/x.bin") == binary
    assert [file.below for file in storage.list_files(f"{root}/top")] == ["a b/x.bin"]
    assert [file.below for file in storage.list_files(f"{root}/top/_log")] == ["0.json"]
    assert [file.below for file in storage.list_files(f"{root}/top/a b/x.bin")] == [""]
    with pytest.raises(sf.DataError, match="Cannot read"):
        storage.read_bytes(f"{root}/absent")
    if not storage.writes_folders(root):
        storage.delete(f"{root}/top/a b/x.bin")
        assert storage.list_files(f"{root}/top") == []
        with pytest.raises(sf.DataError, match="Cannot write"):
            storage.write_text(f"{root}/top", "onto a folder")


def test_local_files(tmp_path):
    check_files(tmp_path / "plain")
    check_files(f"file:{tmp_path}/uri")


def test_files_that_only_spark_reaches(remote):
    check_files(remote)


def test_a_lake_and_its_state_that_only_spark_reaches(remote, lake, cells):
    def counted():
        days = sf.DailyCounts(f"{remote}/lake", state=f"{remote}/state", day="day", **lake.options)
        assert cells(days.between()) == cells(sf.count(lake.everything(), **lake.options))
        return days.counted

    lake.add(0)
    assert counted() == [lake.day(0)]
    lake.add(1)
    assert counted() == [lake.day(1)]


def test_result_tables_that_only_spark_reaches(spark, remote, lake):
    report = sf.audit(lake.rows(), **lake.options)
    for _ in range(2):
        sf.write_tables(report, f"{remote}/tables")
    assert [row.rows_total for row in spark.read.parquet(f"{remote}/tables/runs").collect()] == [200]


def test_a_failed_write_leaves_the_old_file(tmp_path, monkeypatch):
    def full(descriptor):
        raise OSError(28, "No space left on device")

    storage.write_text(tmp_path / "report", "old")
    monkeypatch.setattr(os, "fsync", full)
    with pytest.raises(sf.DataError, match="No space left"):
        storage.write_text(tmp_path / "report", "new")
    assert [(file.name, file.read_text()) for file in tmp_path.iterdir()] == [("report", "old")]


def test_a_private_file_stays_private(tmp_path):
    (tmp_path / "report").touch(0o600)
    storage.write_text(tmp_path / "report", "new")
    assert (tmp_path / "report").stat().st_mode & 0o777 == 0o600


@pytest.mark.parametrize(
    ("output", "source", "refused"),
    [
        ("d/in.csv", "d/../d/in.csv", True),
        ("soft.csv", "d/in.csv", True),
        ("hard.csv", "d/in.csv", True),
        ("d/out.json", "d", True),
        ("d", "d/in.csv", True),
        ("d/out.csv", "d/*.csv", True),
        ("d/b.csv", "d/{a,b}.csv", True),
        ("s3a://bucket/d/out", "s3://bucket/d/", True),
        ("/dbfs/d/in.csv", "dbfs:/d/in.csv", True),
        ("d/out.json", "d/*.csv", False),
        ("d/out.json", "d/in.csv", False),
        ("d2/out.json", "d", False),
        ("s3://other/d/out", "s3://bucket/d", False),
    ],
)
def test_an_output_never_overwrites_an_input(tmp_path, monkeypatch, output, source, refused):
    monkeypatch.chdir(tmp_path)
    storage.write_text("d/in.csv", "rows")
    os.symlink("d/in.csv", "soft.csv")
    os.link("d/in.csv", "hard.csv")
    if refused:
        with pytest.raises(sf.OptionError, match="would overwrite"):
            locations.refuse_overwrite([output], [source])
    else:
        locations.refuse_overwrite([output], [source])


def test_two_outputs_cannot_share_a_file():
    with pytest.raises(sf.OptionError, match="the output"):
        locations.refuse_overwrite(["out", None, "./out"], [])
