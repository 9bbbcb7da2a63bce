import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import sparkfair as sf

OPTIONS = {"protected": "sex", "outcome": "hired", "favorable": "yes"}
TABLE = pa.table({"sex": ["F", "f", "M", "M", None], "hired": ["yes", "no", "yes", "yes", "no"]})


def counted(data, **options):
    return sf.count(data, **OPTIONS | options).to_pandas().astype(str).to_numpy().tolist()


def test_collated_text(spark):
    if spark.version.startswith("3.") or not hasattr(spark.range(1), "transpose"):
        pytest.skip("collations came with Spark 4")
    frame = sf.read(TABLE).selectExpr("collate(sex, 'UTF8_LCASE') AS sex", "collate(hired, 'UNICODE_CI') AS hired")
    frame.createOrReplaceTempView("collated")
    assert counted(frame) == counted(TABLE)
    assert counted(frame.selectExpr("struct(sex) AS p", "hired"), protected="p.sex") == counted(TABLE)
    assert sf.read(sf.Source("collated", where={"sex": "f"})).count() == 2


@pytest.mark.skipif(int(pa.__version__.split(".")[0]) < 21, reason="Parquet takes views from pyarrow 21")
def test_string_views(tmp_path, engine):
    views = TABLE.cast(pa.schema([(name, pa.string_view()) for name in TABLE.column_names]))
    pq.write_table(views, tmp_path / "t.parquet")
    frame = views.to_pandas(types_mapper=pd.ArrowDtype)
    for data in (views, views.to_reader(), frame, sf.Source(tmp_path / "t.parquet", engine=engine)):
        assert counted(sf.read(data) if engine == "spark" else data) == counted(TABLE)
    assert sf.count(sf.Source(tmp_path / "t.parquet", where={"sex": "M"}, engine=engine), **OPTIONS).rows.total == 2


@pytest.mark.parametrize("kind", ["parquet", "csv"])
def test_partition_values_that_java_takes_for_numbers(rows, tmp_path, kind):
    for grade in ("1D", "1F", "2"):
        (tmp_path / f"grade={grade}" / "year=2024").mkdir(parents=True)
        save = getattr(TABLE[:1].to_pandas(), f"to_{kind}")
        save(tmp_path / f"grade={grade}" / "year=2024" / f"t.{kind}", index=False)
    assert rows(tmp_path, ["grade", "year"]) == [("1D", 2024), ("1F", 2024), ("2", 2024)]


@pytest.mark.parametrize("marker", ["DONE", "day=1_$folder$", "day=1/0.parquet", "a/done"])
def test_empty_markers(rows, tmp_path, marker):
    (tmp_path / "day=1").mkdir()
    pq.write_table(TABLE[:1], tmp_path / "day=1" / "t.parquet")
    (tmp_path / marker).parent.mkdir(exist_ok=True)
    (tmp_path / marker).touch()
    assert rows(tmp_path, ["sex", "day"]) == [("F", 1)]
