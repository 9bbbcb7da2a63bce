import json
from collections import Counter
from fractions import Fraction

import numpy as np
import pandas as pd
import pytest

import sparkfair as sf

PROTECTED = ["a", "b", "c", "d"]


def random_table(seed, rows=300):
    random = np.random.default_rng(seed)
    levels = {name: int(random.integers(2, 7)) for name in PROTECTED}
    table = pd.DataFrame({name: (random.random(rows) ** 2 * size).astype(int) for name, size in levels.items()})
    return table.assign(y=random.integers(0, 2, rows), w=random.integers(1, 40, rows) / 4)


def counted(table, **options):
    return sf.count(table, **{"protected": PROTECTED, "outcome": "y", "favorable": 1} | options)


def histogram(rows, over, weight):
    masses = Counter()
    for *cell, mass in rows[[*over, "w"]].itertuples(index=False):
        masses[tuple(map(str, cell))] += Fraction(mass) if weight else 1
    whole = sum(masses.values())
    return Counter({cell: Fraction(mass) / whole for cell, mass in masses.items()})


def check(comparison, own, reference, weight):
    if not len(own) or not len(reference):
        assert comparison.distance is None
        return
    first, second = (histogram(rows, comparison.over, weight) for rows in (own, reference))
    gaps = sorted((abs(first[cell] - second[cell]) for cell in first.keys() | second.keys()), reverse=True)
    assert comparison.distance == pytest.approx(float(gaps[0]), abs=1e-14)
    assert [abs(c.share - c.reference_share) for c in comparison.cells] == pytest.approx(list(map(float, gaps[:10])))
    for cell in comparison.cells:
        key = tuple(cell.levels.values())
        assert (cell.share, cell.reference_share) == pytest.approx((float(first[key]), float(second[key])))


def test_published_tables(shared):
    toy = sf.count(pd.read_csv(shared / "toy.csv"), protected=["Gender", "Race", "Age"], outcome="Target", favorable=1)
    everyone, rest = (sf.linf(toy, subgroup={"Gender": "F"}, delta=0.125, against=a) for a in ("everyone", "rest"))
    assert (everyone.distance, everyone.passed, rest.distance, rest.passed) == (0.1, True, 0.2, False)
    adult = pd.read_csv(shared / "adult.csv", skipinitialspace=True)
    counts = sf.count(adult, protected=["sex", "race", "marital-status"], outcome="income", favorable=">50K")
    assert sf.linf(counts, subgroup={"sex": "Female"}).distance == pytest.approx(0.217955054330, abs=1e-12)


@pytest.mark.parametrize("seed", range(6))
@pytest.mark.parametrize("weight", [None, "w"])
@pytest.mark.parametrize("against", ["everyone", "rest"])
def test_every_level_and_a_subgroup_match_brute_force(seed, weight, against):
    table = random_table(seed)
    counts, good = counted(table, weight=weight), table[table.y == 1]
    insides = [good[name] == level for name in PROTECTED for level in sorted(set(table[name]))]
    comparisons = sf.linf(counts, against=against).comparisons
    comparisons += sf.linf(counts, subgroup={"a": 0, "c": [0, 1]}, against=against).comparisons
    for comparison, inside in zip(comparisons, [*insides, (good.a == 0) & (good.c <= 1)], strict=True):
        check(comparison, good[inside], good if against == "everyone" else good[~inside], weight)


@pytest.mark.parametrize("weight", [None, "w"])
def test_two_samples_match_brute_force(weight):
    a, b = random_table(1), random_table(2)
    counts = sf.count_two_samples(a, b, protected=PROTECTED, weight=weight)
    check(sf.linf(counts).worst, a, b, weight)
    for comparison, level in zip(sf.linf(counts, by="b").comparisons, sorted({*a.b, *b.b}), strict=True):
        check(comparison, a[a.b == level], b[b.b == level], weight)


@pytest.mark.parametrize("scale", [1, 10**12])
def test_delta_is_compared_exactly(scale):
    people = np.array([8, 2, 7, 3]) * scale  # 0.8 − 0.7 exceeds 0.1 in floats
    table = pd.DataFrame({"a": [0, 0, 1, 1], "b": [0, 1, 0, 1], "y": 1, "n": people})
    options = {"subgroup": {"a": 0}, "against": "rest", "delta": 0.1}
    assert sf.linf(counted(table, protected=["a", "b"], frequency="n"), **options).passed
    table["n"] += [1, -1, 0, 0]
    assert not sf.linf(counted(table, protected=["a", "b"], frequency="n"), **options).passed


def test_undefined_figures_have_reasons_and_missing_decides_nothing():
    rows = [("F", "x", 1), ("F", "y", 1), ("M", "x", 1), ("M", "y", 1), ("X", "x", 0), (None, "z", 1)]
    table = pd.DataFrame(rows, columns=["a", "b", "y"])
    result = sf.linf(counted(table, protected=["a", "b"]), by="a", delta=0.25)
    assert [c.passed for c in result.comparisons] == [True, True, None, False]
    assert result.passed and "no favorable rows" in result.comparisons[2].reason
    alone = sf.linf(counted(table, protected="a"))
    assert (alone.distance, alone.passed) == (None, None) and "no other protected" in alone.reason
    for each in (result, alone):
        assert json.loads(json.dumps(each.to_dict(), allow_nan=False))["passed"] == each.passed
        assert len(each.to_pandas()) == 4
    assert alone.reason in str(alone)


def test_the_margin_covers_the_distance_of_the_process():
    random, own, rest = np.random.default_rng(0), [0.6, 0.4], [0.5, 0.5]
    table, missed = pd.DataFrame({"a": [0, 0, 1, 1], "b": [0, 1, 0, 1], "y": 1}), 0
    for _ in range(300):
        table["n"] = np.concatenate([random.multinomial(100, own), random.multinomial(400, rest)])
        result = sf.linf(counted(table, protected=["a", "b"], frequency="n"), subgroup={"a": 0}, against="rest")
        missed += abs(result.distance - 0.1) > result.margin
    assert missed <= 15 and result.margin < 0.25


@pytest.mark.parametrize(
    "options",
    [{"delta": -1}, {"delta": "0.1"}, {"against": "all"}, {"by": "e"}, {"by": "a", "subgroup": {"a": 0}}, {"by": []}],
)
def test_bad_options(options):
    with pytest.raises(sf.OptionError):
        sf.linf(counted(random_table(0)), **options)
