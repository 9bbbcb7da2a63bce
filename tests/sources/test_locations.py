import datetime
import json

import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import sparkfair as sf
from sparkfair.io.opening import columns_in
from sparkfair.spark.transfer import fetch

TABLE = pa.table({"sex": ["F", "M", "M", None], "a.b c": [1, 2, 2, 3], "hired": [True, False, True, True]})
OPTIONS = {"protected": ["sex", "a.b c"], "outcome": "hired", "favorable": True}


def counted(data):
    return sf.count(data, **OPTIONS).to_pandas().astype(str).to_dict("list")


def save(path, **columns):
    path.parent.mkdir(parents=True, exist_ok=True)
    if path.suffix == ".csv":
        pd.DataFrame(columns).to_csv(path, index=False)
    else:
        pq.write_table(pa.table(columns), path)
    return path


@pytest.mark.parametrize("extension", ["parquet", "CSV"])
def test_a_file_counts_as_its_table_does(engine, tmp_path, extension):
    path = save(tmp_path / "my files [1] {é} 5%" / f"t.{extension.lower()}", **TABLE.to_pydict())
    assert counted(sf.Source(path.rename(path.with_suffix(f".{extension}")), engine=engine)) == counted(TABLE)


def test_formats_that_only_spark_reads(spark, tmp_path):
    (tmp_path / "t.jsonl").write_text("".join(json.dumps(row) + "\n" for row in TABLE.to_pylist()))
    sf.read(TABLE).write.orc(str(tmp_path / "orc"))
    sf.read(TABLE).createOrReplaceTempView("applicants")
    for data in (tmp_path / "t.jsonl", tmp_path / "orc", "applicants"):
        assert counted(data) == counted(TABLE)


def test_a_catalog_table(spark):
    sf.read(TABLE.select(["sex", "hired"])).write.saveAsTable("default.hires")
    try:
        assert sf.read(sf.Source("default.hires", where="hired")).count() == 3
    finally:
        spark.sql("DROP TABLE default.hires")


@pytest.mark.parametrize("extension", ["parquet", "csv"])
def test_partitions_globs_and_lists(rows, tmp_path, extension):
    one = save(tmp_path / "month=01" / "site=a%2Fb" / f"x.{extension}", sex=["F", "M"])
    save(tmp_path / "month=02" / "site=__HIVE_DEFAULT_PARTITION__" / f"y.{extension}", sex=["X"])
    save(tmp_path / "_temporary" / f"z.{extension}", sex=["unfinished"])
    assert rows(tmp_path, ["sex", "Month", "site"]) == [("F", 1, "a/b"), ("M", 1, "a/b"), ("X", 2, None)]
    assert rows(tmp_path, ["month"]) == [(1,), (1,), (2,)]
    assert rows(f"{tmp_path}/*/*/y.*", ["sex"]) == [("X",)]
    assert rows([one, one], ["sex", "month"], basePath=tmp_path) == [("F", 1), ("M", 1)]


def test_plain_subfolders_are_read(rows, tmp_path):
    save(tmp_path / "a.parquet", sex=["F"])
    save(tmp_path / "late" / "b.parquet", sex=["M"])
    assert rows(tmp_path, ["sex"]) == [("F",), ("M",)]


def test_a_file_outside_the_partitions_is_not_passed_over(rows, tmp_path):
    save(tmp_path / "a.parquet", sex=["F"])
    save(tmp_path / "day=1" / "b.parquet", sex=["M"])
    assert rows(tmp_path, ["sex"]) == [("F",), ("M",)]
    with pytest.raises(sf.DataError, match="day"):
        rows(tmp_path, ["day"])


def test_a_column_added_later_is_null_before(rows, tmp_path):
    save(tmp_path / "a.parquet", sex=["F"])
    save(tmp_path / "b.parquet", sex=["M"], race=["B"])
    assert rows(tmp_path, ["sex", "race"]) == [("F", None), ("M", "B")]


def test_locations_that_only_spark_can_list(spark, tmp_path):
    root = tmp_path / "my lake"
    save(root / "day=2024-05-01" / "a.csv", sex=["F"], hired=[1])
    save(root / "day=2024-05-02" / "b.csv", hired=[0], sex=["M"])
    assert fetch(sf.read(f"file:{root}").orderBy("day")).to_pydict() == {
        "sex": ["F", "M"],
        "hired": ["1", "0"],
        "day": [datetime.date(2024, 5, 1), datetime.date(2024, 5, 2)],
    }
    assert sf.read(f"file:{root}/day=*2").columns == ["hired", "sex"]


@pytest.mark.parametrize("scheme", ["", "file:"])
def test_a_delta_table_is_never_read_as_its_files(spark, tmp_path, scheme):
    save(tmp_path / "deleted.parquet", sex=["F"])
    (tmp_path / "_delta_log").mkdir()
    (tmp_path / "_delta_log" / "00000000000000000000.json").write_text("{}")
    with pytest.raises(sf.DataError, match="no reader for the format delta"):
        sf.read(f"{scheme}{tmp_path}")


def test_a_rule_selects_its_rows_from_the_file(spark, tmp_path):
    (tmp_path / "t.csv").write_text("Sex ;age;hired\n f ;1,5;1\nF;1,5;0\nF;2,5;1\n;1,5;0\n")
    counts = sf.count(sf.Source(tmp_path / "t.csv", engine="local"), protected=["sex"], outcome="hired", favorable=1)
    gap = sf.discrepancy(counts, {"sex": "F"})
    assert sf.read(tmp_path / "t.csv").where(gap.rule.sql).count() == gap.n == 3


def test_column_names(engine, tmp_path):
    save(tmp_path / "day=1" / "t.csv", sex=["F"], hired=[1])
    assert columns_in(sf.Source(tmp_path, engine=engine)) == ["sex", "hired", "day"]


def refusal(data):
    with pytest.raises(sf.SparkfairError) as caught:
        counted(data)
    assert "\n" not in str(caught.value)
    return str(caught.value)


def test_bad_files(engine, tmp_path):
    whole = save(tmp_path / "t.parquet", **TABLE.to_pydict()).read_bytes()
    (tmp_path / "t.parquet").write_bytes(whole[:-20])
    (tmp_path / "t.xlsx").write_text("PK")
    (tmp_path / "t.bin").write_text("?")
    (tmp_path / "none").mkdir()
    save(tmp_path / "types" / "a.parquet", **TABLE.to_pydict())
    save(tmp_path / "types" / "b.parquet", **TABLE.to_pydict() | {"sex": [1, 2, 2, 1]})
    save(tmp_path / "bytes" / "t.parquet", **TABLE.to_pydict() | {"sex": pa.array([b"\xe9"] * 4).view(pa.string())})
    causes = {
        "t.parquet": "cut short",
        "t.xlsx": "workbook",
        "t.bin": "Set `format`",
        "none": "is empty",
        "": "several kinds",
        "types": "differs between files",
        "bytes": "not UTF-8",
        "absent.csv": "no file or folder",
    }
    for name, cause in causes.items():
        assert cause in refusal(sf.Source(tmp_path / name, engine=engine))


def test_bad_input_to_spark(spark, tmp_path):
    path = save(tmp_path / "t.parquet", **TABLE.to_pydict())
    (tmp_path / "t.json").write_text('{"sex": "F"}\n{"sex": \n')
    assert "no catalog table `nowhere`" in refusal("nowhere")
    assert "malformed" in refusal(tmp_path / "t.json")
    assert "no reader for the format nonsense" in refusal(sf.Source(path, "nonsense"))
    assert "`sexx`" in refusal(sf.Source(path, where="sexx = 'F'"))
    assert "The filter 'sex = ' is wrong: Syntax error" in refusal(sf.Source(path, where="sex = "))
    assert "Only Spark can read" in refusal(sf.Source(tmp_path / "t.json", engine="local"))


def test_a_lenient_session_skips_no_damaged_file(spark, tmp_path):
    save(tmp_path / "a.parquet", **TABLE.to_pydict())
    (tmp_path / "b.parquet").write_text("not Parquet at all")
    spark.conf.set("spark.sql.files.ignoreCorruptFiles", "true")
    try:
        assert "b.parquet" in refusal(tmp_path)
    finally:
        spark.conf.unset("spark.sql.files.ignoreCorruptFiles")
