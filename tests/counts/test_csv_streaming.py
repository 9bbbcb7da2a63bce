"""A large CSV file is counted in batches, as it would be whole."""

import pyarrow.csv
import pytest

import sparkfair as sf
from sparkfair.engines.kernel import rows as kernel_rows
from sparkfair.engines.local import streaming
from sparkfair.io import batches, local_reader, opening
from sparkfair.io.csv import blocks
from sparkfair.meaning import grid
from tests.counts.test_streaming import BASE, OPTIONS, assert_same, people


@pytest.fixture
def in_batches(monkeypatch):
    def switch():
        monkeypatch.setattr(batches, "_MANY_CSV_BYTES", 0)
        monkeypatch.setattr(local_reader, "MOST_CSV_BYTES", 0)
        monkeypatch.setattr(streaming, "_PILOT_ROWS", 200)
        monkeypatch.setattr(kernel_rows, "FEW_ROWS", 100)
        monkeypatch.setattr(local_reader.CsvFiles, "read", lambda *arguments: pytest.fail("read whole"))
        monkeypatch.setattr(opening, "read_with_spark", lambda *arguments: pytest.fail("Spark read the files"))

    monkeypatch.setattr(opening, "spark_expected", lambda: False)
    monkeypatch.setattr(blocks, "BLOCK_BYTES", 20_000)
    monkeypatch.setattr(grid, "SCORE_POINTS", 150)
    monkeypatch.setattr(grid, "ATTRIBUTE_POINTS", 150)
    return switch


@pytest.mark.parametrize("options", [*OPTIONS, {"protected": ["year"]}])
def test_batches_give_the_counts_of_the_whole(options, in_batches, tmp_path):
    for year in (2020, 2021):
        (tmp_path / f"year={year}").mkdir()
        pyarrow.csv.write_csv(people(year % 2, 1500), tmp_path / f"year={year}" / "part.csv")
    source = sf.Source(str(tmp_path), where={"race": [f"race {i}" for i in range(7)]})
    expected = sf.count(source, **options, **BASE)
    in_batches()
    assert_same(sf.count(source, **options, **BASE), expected)


@pytest.mark.parametrize(
    ("usual", "last", "weight"),
    [("1.234", "2,5", 1234 * 9000 + 2.5), ("1.234", "2.5", 1.234 * 9000 + 2.5), ("2", "2,5", 18002.5)],
)
def test_the_last_row_can_decide_the_decimal_mark(usual, last, weight, in_batches, tmp_path):
    (tmp_path / "t.csv").write_text("sex;hired;w\n" + f"F;1;{usual}\n" * 9000 + f"M;0;{last}\n")
    in_batches()
    counts = sf.count(str(tmp_path / "t.csv"), protected=["sex"], weight="w", **BASE)
    assert counts.rows.total == 9001
    assert counts.cells.mass.sum() == pytest.approx(weight)


@pytest.mark.parametrize(("usual", "last"), [("1.234", "1.234"), ("1.5", "2,5")])
def test_a_decimal_mark_in_doubt_is_refused(usual, last, in_batches, tmp_path):
    (tmp_path / "t.csv").write_text("sex;hired;w\n" + f"F;1;{usual}\n" * 9000 + f"M;0;{last}\n")
    in_batches()
    with pytest.raises(sf.DataError, match="decimal mark"):
        sf.count(str(tmp_path / "t.csv"), protected=["sex"], weight="w", **BASE)


def test_bad_amounts_are_counted_under_the_right_decimal_mark(in_batches, tmp_path):
    (tmp_path / "t.csv").write_text("sex;hired;w\nF;1;-1\n" + "F;1;2\n" * 9000 + "M;0;2,5\nM;0;-2,5\n")
    in_batches()
    with pytest.raises(sf.DataError, match="in 2 rows"):
        sf.count(str(tmp_path / "t.csv"), protected=["sex"], weight="w", **BASE)
