"""Ranges of many values: exact where there is one, and truly bounded where they go into bins."""

import math

import numpy as np
import pandas as pd
import pytest

import sparkfair as sf
from sparkfair.subgroups.search import axes

OPTIONS = {"outcome": "y", "favorable": 1, "frequency": "n"}


def table_of(people, selected):
    """A row for each outcome of each cell of a two-way table."""
    a, b = np.indices(people.shape).reshape(2, -1)
    cells = pd.DataFrame({"a": a, "b": b})
    return pd.concat([cells.assign(y=1, n=selected.ravel()), cells.assign(y=0, n=(people - selected).ravel())])


def in_every_range(values):
    """The sums over every range of the first axis."""
    running = np.concatenate([np.zeros_like(values[:1]), values.cumsum(axis=0)])
    starts, ends = np.triu_indices(len(running), 1)
    return running[ends] - running[starts]


def discrepancies(people, selected):
    return selected / selected.sum() - (people - selected) / (people - selected).sum()


def spike(columns):
    """Two neighbouring pairs of values that cancel within any bin."""
    people, selected = np.full((1000, columns), 1000), np.full((1000, columns), 500)
    selected[402:404], selected[404:406] = 0, 1000
    return table_of(people, selected)


def test_one_range_is_searched_at_every_value():
    found = sf.msd(sf.count(spike(1), protected="a", **OPTIONS))
    assert (str(found.rule), found.optimal, found.binned) == ("a 402–403", True, ())
    assert found.value == found.upper_bound == pytest.approx(0.004)
    assert found.log10_rules == pytest.approx(math.log10(2 * 1000 * 1001 / 2))


def test_no_proof_is_claimed_past_the_bins():
    counts = sf.count(spike(130), protected=["a", "b"], **OPTIONS)
    found = sf.msd(counts)
    assert (found.optimal, found.binned, found.to_dict()["binned"]) == (True, ("a", "b"), ["a", "b"])
    assert found.value < 0.004 <= found.upper_bound + 1e-12 < 0.01
    assert "in bins of a and b" in repr(found)
    assert sf.msd(counts, tolerance=0.002).within_tolerance is None
    assert sf.msd(counts, tolerance=0.05).within_tolerance is True
    assert not sf.search_subgroups(counts).unfinished


@pytest.mark.parametrize("seed", range(20))
def test_a_long_range_against_enumeration(seed):
    rng = np.random.default_rng(seed)
    people = rng.integers(1, 6, (int(rng.integers(130, 300)), 2))
    selected, min_size = rng.binomial(people, rng.uniform(0.1, 0.9)), int(rng.choice([1, 8, 60]))
    counts = sf.count(table_of(people, selected), protected=["a", "b"], **OPTIONS)

    def every_rule(values):
        return in_every_range(np.column_stack([values, values.sum(axis=1)]))

    sizes = every_rule(people)
    allowed, signed = sizes >= min_size, every_rule(discrepancies(people, selected))
    assert sf.msd(counts, min_size=min_size).value == pytest.approx(np.abs(signed[allowed]).max())
    lowest = (every_rule(selected) / sizes)[allowed].min()
    assert sf.worst_ratio(counts, min_size=min_size).rate == pytest.approx(lowest)

    first, second = sf.top_subgroups(counts, k=2, min_size=min_size)
    earlier, cells = np.zeros(people.shape), counts.cells
    inside = first.rule.covers(counts)
    earlier[cells.levels["a"][inside], cells.levels["b"][inside]] = 1
    apart = 4 * every_rule(people * earlier) <= np.minimum(sizes, first.n)
    assert second.signed == pytest.approx(signed[allowed & apart].min())


@pytest.mark.parametrize("seed", range(60))
def test_the_bound_holds_between_the_edges(seed, monkeypatch):
    rng = np.random.default_rng(seed)
    monkeypatch.setattr(axes, "RANGE_STEPS", int(rng.integers(2, 9)))
    people = rng.integers(1, 30, rng.integers(9, 16, 2))
    rates = rng.random((len(people), 1)) if seed % 2 else rng.random(people.shape)
    selected, min_size = rng.binomial(people, rates), int(rng.choice([1, 1, 300]))
    counts = sf.count(table_of(people, selected), protected=["a", "b"], ordered=["a", "b"], **OPTIONS)
    sizes, signed = (in_every_range(in_every_range(v).T) for v in (people, discrepancies(people, selected)))
    signed = signed[sizes >= min_size]
    for direction, best in {
        "any": abs(signed).max(),
        "advantaged": signed.max(),
        "disadvantaged": -signed.min(),
    }.items():
        found = sf.msd(counts, direction=direction, min_size=min_size)
        assert (found.optimal, found.binned) == (True, ("a", "b"))
        assert found.value - 1e-12 <= best <= found.upper_bound + 1e-12


def test_past_the_cap(spark):
    people, selected = np.full((400, 12), 100), np.full((400, 12), 50)
    selected += np.random.default_rng(0).integers(-20, 21, selected.shape)  # no level can be folded
    table = table_of(people, selected).assign(a=lambda t: t.a / 4)
    options = {"protected": ["a", "b"], **OPTIONS}
    exact = sf.msd(sf.count(table, **options))
    frame = spark.createDataFrame(table)
    for max_cells, binned in ((6000, ()), (2000, ("a",))):
        counts = sf.count(frame, **options, max_cells=max_cells)
        assert isinstance(counts, sf.WideCounts)
        found = sf.msd(counts)
        assert (found.optimal, found.binned) == (True, binned)
        assert found.value - 1e-12 <= exact.value <= found.upper_bound + 1e-12 < 1
        assert binned or found.upper_bound == pytest.approx(exact.value)
