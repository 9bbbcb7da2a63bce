"""Past the driver's cap, the searches give what they give on the driver."""

import numpy as np
import pandas as pd
import pytest

import sparkfair as sf

OPTIONS = {"protected": ["zone", "sex", "age"], "outcome": "y", "favorable": 1}


@pytest.fixture(scope="module")
def table():
    rng = np.random.default_rng(0)
    zones = np.where(rng.random(6000) < 0.3, 0, rng.integers(1, 20, 6000))
    table = pd.DataFrame({"zone": [f"z{z}" for z in zones], "sex": rng.choice(list("FM"), 6000)})
    table["age"] = rng.integers(20, 28, 6000)
    return table.assign(y=1 * (rng.random(6000) < np.where((zones == 7) & (table.sex == "F"), 0.25, 0.5)))


def test_slices_give_the_exact_answers(spark, table):
    wide, whole = sf.count(spark.createDataFrame(table), **OPTIONS, max_cells=150), sf.count(table, **OPTIONS)
    assert isinstance(wide, sf.WideCounts)
    found, exact = sf.search_subgroups(wide), sf.search_subgroups(whole)
    assert not found.unfinished
    assert found.worst_ratio.rate == exact.worst_ratio.rate
    assert found.msd.value == pytest.approx(exact.msd.value)
    assert found.clearest.rule == exact.clearest.rule
    assert found.clearest.significant
    assert not sf.worst_ratio(wide, time_limit=0).optimal


@pytest.mark.slow
@pytest.mark.parametrize("limits", [{}, {"max_conditions": 1}, {"min_size": 400}])
def test_a_level_past_the_cap_is_sliced_again(spark, table, limits):
    table = table[table.zone.isin(["z0", "z7", "z8"])].assign(unit=lambda rows: rows.index % 3, w=table.age / 20)
    options = OPTIONS | {"protected": ["zone", "sex", "age", "unit"], "weight": "w"}
    wide, whole = sf.count(spark.createDataFrame(table), **options, max_cells=40), sf.count(table, **options)
    found, exact = sf.worst_ratio(wide, **limits), sf.worst_ratio(whole, **limits)
    assert (found.optimal, found.rule) == (True, exact.rule)
