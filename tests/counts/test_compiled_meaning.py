"""A value has one meaning: counting, a lookup in numpy, the same lookup in SQL and `rule.sql` all agree."""

import numpy as np
import pyarrow as pa
import pytest
from chispa import assert_column_equality

import sparkfair as sf
from sparkfair.meaning.lookup import Lookup
from sparkfair.meaning.numbers import Numbers
from sparkfair.options.spec import Spec
from sparkfair.spark.transfer import to_spark

TEXT = [
    *(
        "1",
        " 1.0",
        "+1",
        "1.",
        ".5",
        "0.7",
        "-0",
        "007",
        "1e5",
        "1e+2",
        "1.5E3",
        "1d",
        "2f",
        "0x1p3",
        "\u00a012\u3000",
        "\t3",
    ),
    *("true", " FALSE", "inf", "Infinity", "nan", "NaN", "Nan", "", " ", "(missing)", None, "１２", "-9", "-9.0"),
    *("Male", " male", "ＭＡＬＥ", "é", "e\u0301", "É", "Straße", "STRASSE", "O'Neil", "a\\b", "${x}"),
]
COLUMNS = {
    "string": pa.array(TEXT),
    "float": pa.array([0.7, 0.1, 0.5, -9, -0.0, 1, 16777216, float("nan"), float("inf"), None], pa.float32()),
    "double": pa.array([0.7, np.nextafter(0.7, 0), 1e10, 1e-7, -9, 0, 1, float("nan"), float("-inf"), None]),
    "bigint": pa.array([0, 1, 7, -9, 12, 2**63 - 1, -(2**63), None]),
    "boolean": pa.array([True, False, None]),
}


def compare(spark, values, expected, sql):
    """Each SQL expression over the column `x` against its expected values."""
    table = pa.table(
        {"x": values, **{f"expected{i}": pa.array(each, from_pandas=True) for i, each in enumerate(expected)}}
    )
    found = to_spark(table, spark).selectExpr("*", *(f"{text} AS found{i}" for i, text in enumerate(sql)))
    rows = spark.createDataFrame(found.collect(), found.schema)
    for i in range(len(sql)):
        assert_column_equality(rows, f"expected{i}", f"found{i}")


@pytest.mark.parametrize("kind", COLUMNS)
def test_numbers(spark, kind):
    readings = [Numbers(), Numbers([-9.0], [0.7, 0.1, 16777217.0], form="any")]
    expected = [numbers.read(COLUMNS[kind].to_pylist()) for numbers in readings]
    compare(spark, COLUMNS[kind], expected, [f"nanvl({numbers.sql('x', kind)}, NULL)" for numbers in readings])


@pytest.mark.parametrize("kind", COLUMNS)
def test_random_lookups(spark, kind):
    random, values = np.random.default_rng(0), COLUMNS[kind].to_pylist()
    everything = [
        value for column in COLUMNS.values() for value in column.to_pylist() if value not in (None, 2**63 - 1, -(2**63))
    ]
    lookups = []
    for _ in range(3):
        named = [everything[i] for i in random.choice(len(everything), 12)]
        spec = Spec(outcome="x", favorable=named[:4], unfavorable=named[4:8], missing={"x": named[8:]})
        lookups.append(Lookup.of_sides(spec, "x", [value for value in values if random.random() < 0.4]))
    for cutoff, end in ((0.7, "high"), (1, "low")):
        lookups.append(Lookup.of_sides(Spec(score="x", cutoff=cutoff, favorable=end, missing={"x": [-9, "1d"]}), "x"))
    compare(
        spark,
        COLUMNS[kind],
        [lookup.codes(values) for lookup in lookups],
        [lookup.sql("x", kind) for lookup in lookups],
    )


@pytest.mark.parametrize(
    ("values", "options"),
    [
        (pa.array(TEXT), {}),
        (pa.array(["5", "\u00a012", "007", "30.5", "1d", "true", None]), {"ordered": "x", "missing": ["007", "1d"]}),
        (pa.array([0.7, 0.1, 0.5, -9.9, 0.9, None], pa.float32()), {"bins": {"x": [0.7]}, "missing": [-9.9]}),
        (pa.array([*(f"{i / 7:.3f}" for i in range(1500)), "\u00a012", "007"]), {"missing": ["007"]}),
    ],
    ids=["words", "numbers as text", "float32", "rounded text"],
)
def test_a_group_holds_the_rows_that_were_counted_in_it(spark, values, options):
    counts = sf.count(
        pa.table({"x": values, "y": [1] * len(values)}), protected="x", outcome="y", favorable=1, **options
    )
    attribute, kind = counts.attribute("x"), str(values.type)
    lookup = attribute.lookup(attribute.bin_of)
    codes = lookup.codes(values.to_pylist())
    assert np.bincount(codes).tolist() == counts.groups("x").n.tolist()
    rules = " ".join(f"WHEN {attribute.sql(attribute.bin_of == i)} THEN {i}" for i in range(len(attribute.bin_names)))
    compare(
        spark, values, [codes] * 3, [lookup.sql("x", kind), lookup.sql("x", kind, seen_only=True), f"CASE {rules} END"]
    )


def test_a_float32_reaches_the_cutoff_that_it_prints_as():
    table = pa.table({"g": ["a", "b"], "s": pa.array([0.7, 0.6], pa.float32())})
    assert sf.count(table, protected="g", score="s", cutoff=0.7, favorable="high").to_pandas().selected.tolist() == [
        1,
        0,
    ]
