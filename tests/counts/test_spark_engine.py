"""Spark gives the counts that pandas gives, by every route, and `rule.sql` selects the same rows."""

import datetime
import decimal

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from pyspark.sql import functions as F

import sparkfair as sf
from sparkfair.counts.rules import Condition
from sparkfair.engines.spark import counting as spark_engine
from sparkfair.spark.plans import is_plain_scan

ROWS = 3000
AWKWARD = ["O'Neil", 'say "x"', "back\\slash", "${env:HOME}", "a,b", "-", "", " pad ", "PAD", "é", "tab\t", None]


@pytest.fixture(autouse=True)
def small_pilot(monkeypatch):
    monkeypatch.setattr(spark_engine, "PILOT_ROWS", 1500)


@pytest.fixture(scope="module")
def table():
    rng = np.random.default_rng(0)

    def pick(values, last):
        return [values[i] for i in rng.integers(len(values), size=ROWS - len(last))] + last

    money = np.where(rng.random(ROWS) < 0.03, -1, rng.normal(0, 5000, ROWS))
    money[-6:] = [np.nan, 1e30, -0.9999, 1000.0, 999.9999999999999, -1000.0000001]
    return pa.table(
        {
            "a.b `c`": pick(AWKWARD, ["once only", "x,y"]),
            "code": pick([1, 2, 7], [None, -(2**63), 2**63 - 1, 0, 9]),
            "age": pa.array(pick([*range(18, 70), 99, None], [17, 120]), pa.int32()),
            "flag": pick([True, False], [None]),
            "ratio": pa.array(pick([0.1, 0.7, float("nan")], [None, 1e-7]), pa.float32()),
            "day": pick([datetime.date(2020, 1, 1), datetime.date(2021, 5, 5)], [None]),
            "price": pick([decimal.Decimal("1.10"), decimal.Decimal("2.00")], [None]),
            "money": money,
            "money text": [
                "n/a" if i % 50 == 0 else f" {value:.2f}" for i, value in enumerate(rng.normal(0, 900, ROWS))
            ],
            "y": pick(["yes", "no"], ["YES", None, "no"]),
            "f": rng.integers(0, 4, ROWS),
            "w": rng.uniform(0.5, 2, ROWS),
        }
    )


@pytest.fixture(scope="module")
def frame(spark, table, tmp_path_factory):
    path = str(tmp_path_factory.mktemp("counts") / "table.parquet")
    pq.write_table(table, path)
    return spark.read.parquet(path)


def options_for(*protected, **more):
    missing = {
        name: marks for name, marks in {"age": 99, "money": -1, "money text": "n/a"}.items() if name in protected
    }
    return {"protected": protected, "outcome": "y", "favorable": "yes", "missing": missing, **more}


def assert_same(ours, expected):
    assert ours.rows == expected.rows
    pd.testing.assert_frame_equal(ours.to_pandas(), expected.to_pandas())
    for name, attribute in expected.attributes.items():
        assert [level.key for level in ours.attribute(name).levels] == [level.key for level in attribute.levels]
        assert ours.attribute(name).people.tolist() == attribute.people.tolist()


EVERY_TYPE = ("a.b `c`", "code", "age", "flag", "ratio", "day", "price", "money", "money text")


@pytest.mark.parametrize(
    "options",
    [
        options_for(*EVERY_TYPE),
        options_for("money", "code", bins={"money": [-12.345, 777.7]}, frequency="f", weight="w"),
    ],
)
@pytest.mark.parametrize("costly", [False, True])
def test_engines_agree(frame, table, options, costly):
    counts, expected = sf.count(frame.repartition(3) if costly else frame, **options), sf.count(table, **options)
    assert_same(counts, expected)
    assert counts.cells.mass.sum() == pytest.approx(expected.cells.mass.sum())


@pytest.mark.parametrize("max_cells", [1_000_000, 40])
def test_counts_are_those_of_a_plain_group_by(spark, assert_rows, max_cells):
    frame = spark.range(5000).selectExpr(
        "concat('a', id % 7) AS a", "concat('b', id * id % 11) AS b", "int(id % 3 = 0) AS y"
    )
    counts = sf.count(frame, protected=["a", "b"], outcome="y", favorable=1, max_cells=max_cells)
    for by in (["a"], ["b"]):
        groups = counts.marginal(by).groups(by)
        grouped = frame.groupBy(by).agg(F.count("*").alias("n"), F.sum("y").alias("selected"))
        assert_rows(grouped, groups.names().assign(n=groups.n, selected=groups.selected))


def test_sql_selects_exactly_the_rows(frame, assert_rows):
    counts, rng = sf.count(frame, **options_for(*EVERY_TYPE)), np.random.default_rng(0)
    predicates, expected = [], []
    for attribute in counts.attributes.values():
        position = np.arange(len(attribute.levels))
        masks = [position == i for i in (position if len(position) < 20 else [0, 1, *position[-3:]])]
        masks += [(position >= low) & (position <= high) for low, high in np.sort(rng.choice(position, (4, 2)))]
        for mask in [*masks, position < attribute.known]:
            condition = Condition.of(attribute, mask)
            assert condition.admits(attribute).tolist() == mask.tolist()
            predicates.append(condition.sql)
            expected.append(attribute.people[mask].sum())
    totals = frame.where("y IS NOT NULL").selectExpr(
        f"array({', '.join(f'count_if({sql})' for sql in predicates)}) AS n"
    )
    found = totals.selectExpr("posexplode(n) AS (predicate, n)")
    assert_rows(found, pd.DataFrame({"predicate": range(len(expected)), "n": expected}))


def test_only_plain_scans_are_read_twice(spark, frame):
    assert is_plain_scan(frame.where("age > 3").select("age"))
    assert not is_plain_scan(frame.join(spark.range(5).toDF("code"), "code"))
    assert not is_plain_scan(frame.select(F.rand()))


@pytest.mark.parametrize("attribute", ["int(id % 3)", "id / 7"])
def test_a_costly_plan_runs_once(spark, tmp_path, attribute):
    log = str(tmp_path / "calls")

    def score(_):
        with open(log, "a") as calls:
            calls.write(".")
        return 1

    scored = spark.range(2000).selectExpr("id", f"{attribute} AS g").withColumn("y", F.udf(score, "int")("id"))
    assert sf.count(scored, protected="g", outcome="y", favorable=1).rows.total == 2000
    assert (tmp_path / "calls").stat().st_size == 2000


def test_two_samples_across_engines_and_past_the_cap(frame, table):
    options = {"protected": ["a.b `c`", "age", "flag"], "frequency": (None, "f")}
    expected = sf.count_two_samples(table, table, **options)
    assert_same(sf.count_two_samples(frame, table, **options), expected)
    wide = sf.count_two_samples(frame, frame, **options, max_cells=400)
    assert isinstance(wide, sf.WideCounts)
    subgroup = {"a.b `c`": "pad", "age": sf.Between(30, 50), "flag": True}
    assert sf.discrepancy(wide, subgroup) == sf.discrepancy(expected, subgroup)


def test_wide_counts_give_exact_marginals_and_searches(frame, table):
    options = options_for("a.b `c`", "code", "flag", "day", weight="w")
    biased = frame.selectExpr("*", "if(code = 7 AND flag, 'no', y) AS z", "int(f > 0) AS fit")
    options |= {"outcome": "z", "label": "fit", "label_favorable": 1}
    wide, whole = sf.count(biased, **options, max_cells=150), sf.count(biased, **options)
    assert isinstance(wide, sf.WideCounts)
    assert wide.rows == whole.rows
    assert (
        wide.marginal(["code", "flag"]).groups(["code", "flag"]).n.tolist() == whole.groups(["code", "flag"]).n.tolist()
    )
    found, expected = (sf.msd(counts, among="qualified") for counts in (wide, whole))
    assert (found.rule, found.optimal, found.n) == (expected.rule, True, expected.n)
    assert found.value == pytest.approx(expected.value)
    with pytest.raises(sf.LimitError, match="max_cells"):
        wide + wide


@pytest.mark.parametrize(
    ("column", "options", "message"),
    [
        ("id", {}, "looks like an ID"),
        ("array(id)", {}, "cannot name a group"),
        ("id % 2", {"frequency": "bad"}, "'bad' is negative.* in 1 row"),
    ],
)
def test_bad_input(spark, column, options, message):
    rows = spark.range(4000).selectExpr(f"{column} AS g", "id % 2 AS y", "if(id = 3999, -1, 1) AS bad")
    with pytest.raises(sf.SparkfairError, match=message):
        sf.count(rows, protected="g", outcome="y", favorable=1, **options)


@pytest.mark.parametrize(("max_cells", "kind"), [(1600, sf.WideCounts), (10_000, sf.Counts)])
def test_rows_that_all_differ(spark, monkeypatch, max_cells, kind):
    monkeypatch.setattr(spark_engine, "is_small_scan", lambda frame: False)
    names = [f"a{i}" for i in range(20)]
    rows = spark.range(8000).selectExpr(*(f"string(pmod(hash(id, {i}), 3)) a{i}" for i in range(20)), "id % 2 AS y")
    counts = sf.count(rows, protected=names, outcome="y", favorable=1, max_cells=max_cells)
    assert type(counts) is kind
    assert sf.discrepancy(counts, {"a0": 1, "a19": 2}).n == rows.where("a0 = '1' AND a19 = '2'").count()


def test_a_float32_written_as_the_cutoff_or_an_edge_reaches_it(frame, table):
    expected = sum(value is not None and value > 0.5 for value in table["ratio"].to_pylist())
    for data in (frame, table, table.to_pandas()):
        counts = sf.count(data, protected="flag", score="ratio", cutoff=0.7, favorable="high")
        assert counts.to_pandas().selected.sum() == expected
    binned = sf.count(
        table.append_column("one", [[1] * ROWS]), protected="ratio", outcome="one", favorable=1, bins={"ratio": [0.7]}
    )
    assert binned.to_pandas().set_index("ratio").n["0.7 and over"] == expected
