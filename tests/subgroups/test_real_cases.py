"""Known optima on public data, through both engines and past the driver's cap."""

import functools
import json

import pandas as pd
import pytest

import sparkfair as sf
from sparkfair.spark.sql import identifier, literal

NAMES = [
    *("toy", "adult", "florida", "new_hampshire", "income4", "income9", "coverage14", "mobility12", "fair14"),
    *("nh_vs_fl", "florida_ranges", "adult_ranges", "income_two_ranges", "fair_ranges", "income_sets"),
]


@functools.cache
def read(path):
    return pd.read_parquet(path) if path.suffix == ".parquet" else pd.read_csv(path)


def case_named(shared, name):
    cases = {case["name"]: case for case in json.loads((shared / "msd_cases.json").read_text())}
    case, ordered = cases[name], cases[name].get("ordered", [])
    options = {key: case[key] for key in ("protected", "outcome", "favorable")}
    return case, options | {"ordered": ordered, "categorical": [p for p in case["protected"] if p not in ordered]}


def spark_frame(shared, case):
    frame = sf.read(str(shared / case["file"]))
    for column, values in case.get("where", {}).items():
        frame = frame.where(f"{identifier(column)} IN ({', '.join(map(literal, values))})")
    return frame


def from_pandas(shared, case, options):
    table = read(shared / case["file"])
    for column, values in case.get("where", {}).items():
        table = table[table[column].isin(values)]
    return sf.msd(sf.count(table, **options), value_sets=case.get("sets", False))


@pytest.mark.parametrize("name", NAMES)
def test_pandas(shared, name):
    case, options = case_named(shared, name)
    found = from_pandas(shared, case, options)
    assert found.optimal
    assert found.value == pytest.approx(case["msd"], abs=1e-9)


@pytest.mark.parametrize("name", NAMES)
def test_spark_agrees_and_the_sql_selects_the_rows(spark, shared, name):
    case, options = case_named(shared, name)
    frame = spark_frame(shared, case)
    found = sf.msd(sf.count(frame, **options), value_sets=case.get("sets", False))
    assert found.optimal
    assert found.value == pytest.approx(case["msd"], abs=1e-9)
    assert str(found.rule) == str(from_pandas(shared, case, options).rule)
    assert frame.where(found.rule.sql).count() == found.n


@pytest.mark.parametrize("name", ["income9", "coverage14", "fair14"])
def test_past_the_cap(spark, shared, name):
    case, options = case_named(shared, name)
    frame = spark_frame(shared, case)
    counts = sf.count(frame, **options, max_cells=5000)
    assert isinstance(counts, sf.WideCounts)
    found = sf.msd(counts, time_limit=0 if name == "fair14" else 60)
    assert frame.where(found.rule.sql).count() == found.n
    if name == "fair14":
        assert not found.optimal
        assert 0 < found.value <= case["msd"] + 1e-12 <= found.upper_bound < 0.2
    else:
        assert found.optimal
        assert found.value == pytest.approx(case["msd"], abs=1e-9)
