"""Counting in batches gives what counting the whole table does."""

import datetime
import decimal

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import sparkfair as sf
from sparkfair.engines.kernel import cells as kernel
from sparkfair.engines.kernel import rows as kernel_rows
from sparkfair.engines.local import dataset, streaming
from sparkfair.io import batches, local_reader, opening
from sparkfair.meaning import grid

BASE = {"outcome": "hired", "favorable": 1}
OPTIONS = [
    {"protected": ["sex", "race", "age"]},
    {"protected": ["flag", "joined", "price", "grade"]},
    {"protected": ["sex", "income"], "weight": "weight"},
    {"protected": ["race"], "score": "score", "label": "flag", "label_favorable": True, "frequency": "people"},
    {"protected": ["race"], "score": "score as text", "weight": "weight as text", "missing": {"score as text": [-1]}},
    {"protected": ["sex"], "probabilities": {"ethnicity": {"A": "p", "B": "q"}}, "weight": "weight"},
]


@pytest.fixture(params=["one table", "many tables", "keys that overflow", "no keys"])
def small_batches(request, monkeypatch):
    """Switch tables of a few thousand rows to the path of large ones."""

    def switch():
        monkeypatch.setattr(batches, "BATCH_ROWS", 170)
        monkeypatch.setattr(dataset, "_MANY_ROWS", 0)
        monkeypatch.setattr(streaming, "_PILOT_ROWS", 200)
        monkeypatch.setattr(streaming, "_UNMERGED_CELLS", 1000)
        monkeypatch.setattr(kernel_rows, "FEW_ROWS", 100)
        monkeypatch.setattr(kernel, "WAITING_ROWS", 400)
        if request.param == "many tables":
            monkeypatch.setattr(kernel, "MOST_CELLS", 20)
        elif request.param != "one table":
            monkeypatch.setattr(kernel, "WIDEST_SPACE", 0 if request.param == "no keys" else 700)

    # Grids so small that the first rows already need one, and later rows a coarser one.
    monkeypatch.setattr(grid, "SCORE_POINTS", 190)
    monkeypatch.setattr(grid, "ATTRIBUTE_POINTS", 150)
    return switch


def people(seed, rows=6000):
    rng = np.random.default_rng(seed)

    def some(values, missing=0.0):
        # Later rows bring values that earlier batches lacked.
        chosen = (rng.random(rows) * np.linspace(0.3, 1, rows) * len(values)).astype(int)
        return pa.array(values).take(pa.array(chosen, mask=rng.random(rows) < missing))

    p = rng.random(rows)
    return pa.table(
        {
            "sex": some(["F", "M", "f ", "Unknown"], 0.05),
            "race": some([f"race {i}" for i in range(9)]),
            "age": some(list(range(-3, 40))[::-1][:38], 0.01 * (seed % 2)),
            "flag": some([True, False, True], 0.1),
            "joined": some([datetime.date(2020, 1, day) for day in (1, 2, 3)], 0.1),
            "price": some([decimal.Decimal("1.50"), decimal.Decimal("2.25")], 0.1),
            "grade": some([1.5, float("nan"), -0.0, 0.0], 0.1).cast(pa.float32()),
            "income": rng.lognormal(10, 1, rows),
            "score": pa.array(rng.random(rows), mask=rng.random(rows) < 0.05).cast(
                pa.float32() if seed else pa.float64()
            ),
            "weight": rng.random(rows),
            "people": rng.integers(0, 4, rows),
            "score as text": [rng.choice(["n/a", "-1", " 5e-2", None]) if x < 0.05 else f"{x:.5f}" for x in p],
            "weight as text": [f"{x:.3f}" if x < 0.9 else " 1e1" for x in rng.random(rows)],
            "p": p,
            "q": 1 - p,
            "hired": rng.integers(0, 2, rows).astype(np.int8),
        }
    )


def written(table, folder, files=3):
    for number, rows in enumerate(np.array_split(np.arange(len(table)), files)):
        pq.write_table(table.take(rows), folder / f"{number}.parquet", row_group_size=450)
    return str(folder)


def cells(counts):
    """Every raw cell with all its totals, in an order that no engine decides."""
    tally = counts.tally
    keys = {name: [repr(column.values[code]) for code in column.codes] for name, column in tally.columns.items()}
    frame = pd.DataFrame({**keys, "n": tally.n, **tally.sums}).replace("-0.0", "0.0")
    return frame.groupby(list(keys)).sum().sort_index(axis=1)


def assert_same(found, expected):
    pd.testing.assert_frame_equal(cells(found), cells(expected), rtol=1e-9, atol=1e-12)


@pytest.mark.parametrize("options", OPTIONS)
@pytest.mark.parametrize("seed", range(2))
def test_batches_give_the_counts_of_the_whole(options, seed, small_batches, tmp_path):
    table = people(seed)
    frame = table.to_pandas().astype({"sex": "category", "race": "string[pyarrow]"})
    sources = [table, frame, sf.Source(written(table, tmp_path), engine="local")]
    expected = [sf.count(source, **options, **BASE) for source in sources]
    small_batches()
    for source, whole in zip(sources, expected, strict=True):
        assert_same(sf.count(source, **options, **BASE), whole)


def test_batches_give_the_counts_of_a_group_by(small_batches, tmp_path):
    table = people(0)
    small_batches()
    found = sf.count(sf.Source(written(table, tmp_path), engine="local"), protected=["race"], **BASE).to_pandas()
    expected = table.to_pandas().groupby("race").hired.agg(["size", "sum"]).reset_index()
    assert found.values.tolist() == expected.values.tolist()


@pytest.mark.parametrize("options", [OPTIONS[0], OPTIONS[2], OPTIONS[4]])
def test_batches_give_the_counts_of_spark(options, spark, small_batches, tmp_path):
    folder = written(people(1), tmp_path)
    small_batches()
    found = sf.count(sf.Source(folder, engine="local"), **options, **BASE)
    expected = sf.count(spark.read.parquet(folder), **options, **BASE)
    pd.testing.assert_frame_equal(found.to_pandas(), expected.to_pandas())


def test_files_that_differ_in_columns_types_and_folders_are_one_table(small_batches, tmp_path):
    table = people(0).select(["sex", "race", "age", "hired"])
    parts = {
        "year=2020": table[:2000].drop(["race"]),
        "year=2021": table[2000:4000].set_column(2, "AGE", table["age"][2000:4000].cast(pa.float64())),
        "year=2022": table[4000:],
        "year=2023": table[:0],
    }
    for name, part in parts.items():
        (tmp_path / name).mkdir()
        pq.write_table(part, tmp_path / name / "part.parquet", row_group_size=450)
    options = {"protected": ["Sex", "race", "age", "year"], **BASE}
    sources = [sf.Source(str(tmp_path), engine="local", where=where) for where in (None, {"year": [2020, 2022]})]
    expected = [sf.count(source, **options) for source in sources]
    small_batches()
    for source, whole in zip(sources, expected, strict=True):
        assert_same(sf.count(source, **options), whole)


def test_summary_tables_and_two_samples_are_never_read_whole(small_batches, monkeypatch, tmp_path):
    table = people(0)
    table = table.append_column("chosen", [table["people"].to_numpy() * table["hired"].to_numpy() // 2])
    source = sf.Source(written(table, tmp_path), engine="local")
    calls = [
        lambda: sf.count(source, protected=["sex", "income"], frequency="people", selected="chosen"),
        lambda: sf.count_two_samples(source, source, protected=["race", "income"], weight=(None, "weight")),
    ]
    expected = [call() for call in calls]
    small_batches()
    monkeypatch.setattr(local_reader.ParquetFiles, "read", lambda *arguments: pytest.fail("read whole"))
    for call, whole in zip(calls, expected, strict=True):
        assert_same(call(), whole)
    too_many = (table["hired"].to_numpy() > table["people"].to_numpy()).sum()
    with pytest.raises(sf.DataError, match=f"in {too_many} rows"):
        sf.count(source, protected=["sex"], frequency="people", selected="hired")


def test_long_codes_beside_nulls_stay_apart(small_batches):
    table = pa.table({"code": [2**60, 2**60 + 1, None] * 400, "hired": np.arange(1200) % 2})
    small_batches()
    assert set(sf.count(table, protected=["code"], **BASE).tally.columns["code"].values) == {2**60, 2**60 + 1, None}


def test_refusals_speak_of_the_whole_table(small_batches, tmp_path):
    table = people(0)
    weight = np.where(np.arange(6000) % 500 == 0, -1.0, 1.0)
    table = table.append_column("bad", [weight]).append_column("id", [np.arange(6000)])
    source = sf.Source(written(table, tmp_path), engine="local")
    small_batches()
    with pytest.raises(sf.DataError, match="in 12 rows"):
        sf.count(source, protected=["sex"], weight="bad", **BASE)
    with pytest.raises(sf.DataError, match="6,000 distinct values in 6,000 rows"):
        sf.count(source, protected=["id"], **BASE)
    with pytest.raises(sf.DataError, match="no rows"):
        sf.count(sf.Source(str(tmp_path), engine="local", where={"race": ["none"]}), protected=["sex"], **BASE)


def test_a_sorted_table_of_many_groups_is_no_id(small_batches):
    table = pa.table({"county": [f"county {i % 300}" for i in range(6000)], "hired": np.arange(6000) // 300 % 2})
    small_batches()
    assert sf.count(table, protected=["county"], **BASE).to_pandas().n.tolist() == [20] * 300


def test_text_that_is_not_utf_8_is_refused_wherever_it_is(small_batches, tmp_path):
    sex = pa.array([b"F", b"M"] * 1000 + [b"\xff"]).view(pa.string())
    pq.write_table(pa.table({"sex": sex, "hired": np.arange(2001) % 2}), tmp_path / "a.parquet", row_group_size=450)
    small_batches()
    with pytest.raises(sf.DataError, match="UTF-8"):
        sf.count(sf.Source(str(tmp_path), engine="local"), protected=["sex"], **BASE)


def test_large_files_need_spark_only_for_too_many_cells(spark, small_batches, monkeypatch, tmp_path):
    folder = written(people(0), tmp_path)
    small_batches()
    monkeypatch.setattr(local_reader, "MOST_PARQUET_VALUES", 0)
    monkeypatch.setattr(opening, "spark_expected", lambda: False)
    options = {"protected": ["sex", "race", "age"], **BASE}
    assert isinstance(sf.count(folder, max_cells=500, **options), sf.WideCounts)
    monkeypatch.setattr(opening, "read_with_spark", lambda *arguments: pytest.fail("Spark read the files"))
    assert sf.count(folder, **options).rows.total == 6000


def test_the_gaps_between_whole_numbers_put_no_column_on_a_grid(small_batches):
    table = pa.table({"pay": np.repeat(np.arange(100) * 11, 60), "hired": np.arange(6000) % 2})
    small_batches()
    counts = sf.count(table, protected=["pay"], **BASE)
    assert sorted(counts.tally.columns["pay"].values) == list(range(0, 1100, 11))


@pytest.mark.skipif(not hasattr(pa, "string_view"), reason="this pyarrow has no views")
def test_text_as_views_in_pandas(small_batches):
    sex = pd.arrays.ArrowExtensionArray(pa.array(["F", "F", "M"] * 200, pa.string_view()))
    small_batches()
    counts = sf.count(pd.DataFrame({"sex": sex, "hired": np.arange(600) % 2}), protected=["sex"], **BASE)
    assert counts.to_pandas().values.tolist() == [["F", 400, 200], ["M", 200, 100]]
