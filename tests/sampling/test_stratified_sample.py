import pandas as pd
import pytest
from chispa import assert_df_equality
from scipy import stats

import sparkfair as sf
from sparkfair.cli import main

STRATUM = "CASE WHEN id < 5 THEN 'rare' WHEN id < 400 THEN NULL WHEN id < 3000 THEN 'other' ELSE 'huge' END"


def people(spark, partitions=2):
    return spark.range(0, 30_000, 1, partitions).selectExpr("id", f"{STRATUM} AS `the.group`", "id % 2 AS y")


def assert_sizes(spark, sample, expected):
    sizes = sample.groupBy("`the.group`", "weight").count().toDF("stratum", "weight", "n")
    rows = ", ".join(f"({group}, {weight!r}D, {n}L)" for group, weight, n in expected)
    wanted = spark.sql(f"SELECT * FROM VALUES {rows}").toDF(*sizes.columns)
    assert_df_equality(sizes, wanted, ignore_row_order=True, ignore_nullable=True)


SIZES = [("'rare'", 1.0, 5), ("NULL", 1.975, 200), ("'other'", 13.0, 200), ("'huge'", 135.0, 200)]


def test_a_key_gives_the_same_exact_sample_under_any_partitioning(spark, monkeypatch):
    frames = [people(spark, 1), people(spark, 7), people(spark).repartition(64)]
    options = {"strata": ["the.group"], "size": 200, "key": "id", "seed": 3}
    first, *others = (sf.stratified_sample(frame, **options) for frame in frames)
    monkeypatch.setattr("sparkfair.engines.spark.drawing._FEW_ROWS", 0)  # rank on the cluster, as for a large sample
    others.append(sf.stratified_sample(frames[1], **options))
    assert first.columns == ["id", "the.group", "y", "weight", "weight_sample_design"]
    assert_sizes(spark, first, SIZES)
    for other in others:
        assert_df_equality(first.toDF(*"abcde"), other.toDF(*"abcde"), ignore_row_order=True)
    reseeded = sf.stratified_sample(frames[0], **options | {"seed": 4})
    assert reseeded.intersect(first).count() < 450


def test_identical_rows_are_drawn_one_by_one(spark):
    assert_sizes(spark, sf.stratified_sample(people(spark).drop("id"), strata="the.group", size=200), SIZES)


def test_rows_are_drawn_evenly(spark):
    ids = [row.id for row in sf.stratified_sample(people(spark), strata=[], total=6000).collect()]
    assert len(set(ids)) == 6000 and stats.kstest(ids, "uniform", (0, 30_000)).pvalue > 0.01


def test_a_random_plan_runs_once(spark):
    frame = spark.range(5000).selectExpr("uuid() AS id", "reflect('java.lang.Math', 'random') < '0.3' AS g")
    sample = sf.stratified_sample(frame, strata="g", size=50, key="id")
    rows = sample.collect()
    assert sorted(rows) == sorted(sample.collect()) and sum(row.g for row in rows) == 50 and len(rows) == 100
    assert sum(row.weight for row in rows) == pytest.approx(5000)


def test_a_null_in_either_column_makes_its_own_stratum(spark, assert_rows):
    frame = spark.range(90).selectExpr("if(id < 30, 'x', NULL) AS a", "if(id < 30, NULL, 'x') AS b")
    sample = sf.stratified_sample(frame, strata=["a", "b"], size=10, whole_nulls=False)
    assert_rows(sample, pd.DataFrame({"weight": [3.0] * 10 + [6.0] * 10}))


@pytest.mark.parametrize("key", ["id DIV 4", "id % 3", "nullif(id, 17000)"])
def test_a_key_that_is_no_key_is_refused(spark, key):
    with pytest.raises(sf.DataError, match="null or repeats"):
        sf.stratified_sample(people(spark).selectExpr("*", f"{key} AS k"), strata="y", size=20, key="k")


def test_refusals(spark):
    weighed = people(spark).selectExpr("*", "80 AS Weight")
    with pytest.raises(sf.DataError, match="already has a column"):
        sf.stratified_sample(weighed, strata="y", size=5)
    sample = sf.stratified_sample(weighed, strata="y", size=5, weight_column="w")
    assert sf.count(sample, protected="the.group", outcome="y", favorable=1).spec.weight == "w"
    with pytest.raises(sf.DataError, match="a sample already"):
        sf.stratified_sample(sample, strata="y", size=2)
    with pytest.raises(sf.LimitError, match="strata"):
        sf.stratified_sample(people(spark), strata="id", size=1)
    with pytest.raises(sf.DataError, match="no rows"):
        sf.stratified_sample(people(spark).where("id < 0"), strata="y", size=1)


@pytest.mark.parametrize("name", ["out.csv", "out"])
def test_the_command_writes_a_sample_that_is_recognised(spark, tmp_path, capsys, name):
    source, output = tmp_path / "in.csv", tmp_path / name
    pd.DataFrame({"g": ["=1+1", "b"] * 50, "y": [1, 1, 0, 0] * 25, "x": -1.5}).to_csv(source, index=False)
    command = ["sample", str(source), "--strata", "g", "--size", "10", "--output", str(output)]
    assert main(command) == 0 and "20 rows" in capsys.readouterr().out
    counts = sf.count(str(output), protected=["g", "x"], outcome="y", favorable=1)
    assert counts.spec.design and counts.cells.mass.sum() == 100
    assert counts.attribute("g").bin_names == ("'" * (name == "out.csv") + "=1+1", "b")
    assert counts.attribute("x").bin_names == ("-1.5",)
    assert main(command) == 2 and "exists" in capsys.readouterr().err
