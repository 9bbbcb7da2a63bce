import operator

import numpy as np
import pandas as pd
import pytest

import sparkfair as sf

PROTECTED = [f"x{i}" for i in range(6)]


@pytest.fixture(scope="module")
def tables(spark, tmp_path_factory):
    """Skewed attributes, a number and nulls, with many more cells than the search starts from."""
    random, rows = np.random.default_rng(0), 12_000
    table = pd.DataFrame(
        {name: (random.random(rows) ** 2 * (2 + 2 * i)).astype(int) for i, name in enumerate(PROTECTED)}
    )
    table["x0"] = np.array(["F", "M", None])[random.choice(3, rows, p=[0.55, 0.44, 0.01])]
    table["x1"] = random.integers(18, 80, rows)
    table = table.assign(y=random.integers(0, 2, rows), w=random.lognormal(size=rows))
    path = str(tmp_path_factory.mktemp("cluster") / "rows.parquet")
    table.to_parquet(path)
    return table, spark.read.parquet(path)


def assert_same(wide, local, **options):
    assert isinstance(wide, sf.WideCounts)
    for found, expected in zip(*(sf.linf(c, **options).comparisons for c in (wide, local)), strict=True):
        assert (found.subgroup.sql, found.n, found.passed) == (expected.subgroup.sql, expected.n, expected.passed)
        assert (found.distance, found.margin) == pytest.approx((expected.distance, expected.margin))
        gaps = [[abs(cell.share - cell.reference_share) for cell in c.cells] for c in (found, expected)]
        assert gaps[0] == pytest.approx(gaps[1])
        if len(gaps[1]) > 1 and gaps[1][0] > gaps[1][1] + 1e-9:
            assert found.worst_cell.levels == expected.worst_cell.levels
        assert (found.beyond_chance, found.undecided) == (expected.beyond_chance, expected.undecided)
        assert found.excess == pytest.approx(expected.excess)
        if found.excess_cell and found.excess_cell.levels == expected.excess_cell.levels:
            assert found.excess_margin == pytest.approx(expected.excess_margin)


@pytest.fixture(autouse=True)
def few_seeds(monkeypatch):
    """Leave most of the worst cells for the second round to find."""
    monkeypatch.setattr("sparkfair.histograms.cluster.contenders._MOST_SEEDS", 14)


def test_the_cluster_agrees_with_the_driver(tables):
    local, wide = (sf.count(t, protected=PROTECTED, outcome="y", favorable=1, max_cells=1000) for t in tables)
    assert_same(wide, local)
    assert_same(wide, local, by=[["x0"], ["x2"]], over=["x3", "x4", "x5"], against="rest")
    assert_same(wide, local, subgroup={"x0": "F"}, over="x0")


def test_weights_and_keys_of_several_words(tables, monkeypatch):
    monkeypatch.setattr("sparkfair.spark.bitfields._WORD_BITS", 9)
    options = {"protected": PROTECTED, "outcome": "y", "favorable": 1, "weight": "w", "max_cells": 1000}
    local, wide = (sf.count(table, **options) for table in tables)
    assert_same(wide, local, subgroup={"x0": "F", "x1": sf.Between(30, 50)})


def test_the_excess_is_exact_unless_it_is_in_a_light_cell(tables, spark, monkeypatch):
    table = tables[0].assign(y=lambda t: t.y.where((t.x0 != "F") | (t.x2 + t.x3 > 0), 0))
    options = {"protected": PROTECTED, "outcome": "y", "favorable": 1, "max_cells": 1000}
    local, wide = (sf.count(t, **options) for t in (table, spark.createDataFrame(table.fillna(""))))
    assert isinstance(wide, sf.WideCounts)
    monkeypatch.setattr("sparkfair.histograms.cluster.heavy.LIGHT", 0.02)
    question = {"by": [["x0"], ["x4"]], "over": ["x2", "x3"], "against": "rest", "delta": 0.05}
    found, expected = (sf.linf(counts, **question) for counts in (wide, local))
    assert len(expected.exceeding()) == 2 and not found.undecided
    assert [c.excess_cell for c in found.exceeding()] == [c.excess_cell for c in expected.exceeding()]
    for ours, exact in zip(found.comparisons, expected.comparisons, strict=True):
        assert ours.excess == pytest.approx(exact.excess) or ours.excess < exact.excess < 0.04

    (light,) = sf.linf(wide, subgroup={"x0": "F"}).comparisons
    assert (light.excess, light.excess_cell, light.beyond_chance, light.undecided) == (0, None, False, False)
    assert operator.attrgetter("excess", "beyond_chance")(light) == (0, False)
    monkeypatch.setattr("sparkfair.histograms.cluster.heavy._MOST_ENTRIES", 3)
    refused = sf.linf(wide, by="x0", over="x2")
    assert refused.undecided and refused.distance and "Too many cells" in refused.comparisons[0].excess_reason


def test_two_samples(tables):
    table, frame = tables
    local = sf.count_two_samples(table[table.y == 1], table[table.y == 0], protected=PROTECTED)
    wide = sf.count_two_samples(frame.where("y = 1"), frame.where("y = 0"), protected=PROTECTED, max_cells=1000)
    assert_same(wide, local, by=[["x0"], ["x2"]])
    assert_same(wide, local, subgroup={"x0": "M"})


def test_data_that_changes_between_scans_is_refused(spark, tables, tmp_path):
    path, table = tmp_path / "rows.csv", tables[0][["x1", "x4", "x5", "y"]]
    table.to_csv(path, index=False)
    options = {"protected": ["x1", "x4", "x5"], "outcome": "y", "favorable": 1, "max_cells": 1000}
    wide = sf.count(spark.read.csv(str(path), header=True), **options)
    table.assign(y=1).to_csv(path, index=False)
    with pytest.raises(sf.DataError, match="changed"):
        sf.linf(wide, by="x4")
