import json

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import sparkfair as sf

AGAINST = ["everyone", "rest"]


def applicants(random, rows, attributes=3):
    """Attributes that go together, some with a rare level."""
    shared, cuts = random.normal(size=rows), [[0], [-0.5, 0.5, 2.3], [-1, 0, 1]]
    values = (np.digitize(0.8 * shared + 0.6 * random.normal(size=rows), cuts[i % 3]) for i in range(attributes))
    return pd.DataFrame({f"x{i}": np.array([*"abcd"])[codes] for i, codes in enumerate(values)})


def decided(random, table, rate):
    y = (random.random(len(table)) < rate).astype(int)
    y[:2] = 0, 1
    return table.assign(y=y)


def counted(table, **options):
    options |= {option: name for option, name in (("weight", "w"), ("frequency", "n")) if name in table}
    return sf.count(table, protected=[name for name in table if name[0] == "x"], outcome="y", favorable=1, **options)


def cell_counts(*rows):
    """From (x0, x1, favorable, unfavorable)."""
    entries = [(x0, x1, y, n) for x0, x1, *sizes in rows for y, n in zip((1, 0), sizes, strict=True) if n]
    return counted(pd.DataFrame(entries, columns=["x0", "x1", "y", "n"]))


def shares_by_hand(table, inside, over, against):
    """The four shares of each known cell."""
    table = table.fillna("?").assign(mass=table.get("w", 1))
    own, reference = table[inside], table if against == "everyone" else table[~inside]
    sides = own[own.y == 1], reference[reference.y == 1], own, reference
    shares = pd.concat([rows.groupby(list(over)).mass.sum() / rows.mass.sum() for rows in sides], axis=1).fillna(0)
    return {cell: row for cell, row in zip(shares.index, shares.to_numpy(), strict=True) if "?" not in cell}


@pytest.mark.parametrize("seed", range(5))
@pytest.mark.parametrize("weighted", [False, True])
@pytest.mark.parametrize("against", AGAINST)
def test_the_excess_matches_brute_force(seed, weighted, against):
    random = np.random.default_rng(seed)
    table = applicants(random, 400, 4)
    table = decided(random, table, np.where(table.x1 == "a", 0.2, 0.6))
    table.loc[random.random(400) < 0.2, "x2"] = None
    if weighted:
        table["w"] = random.lognormal(size=400)
    counts, names = counted(table), ["x0", "x1", "x3"]
    # So high a confidence leaves no cell beyond chance, and the largest is reported.
    options = {"against": against, "confidence": 1 - 1e-15}
    comparisons = sf.linf(counts, by=[[name] for name in names], **options).comparisons
    comparisons += sf.linf(counts, subgroup={"x0": "a", "x3": "b"}, **options).comparisons
    insides = [table[name] == level for name in names for level in sorted(set(table[name]))]
    for found, inside in zip(comparisons, [*insides, (table.x0 == "a") & (table.x3 == "b")], strict=True):
        if not table.y[inside].any():
            assert found.excess is None
            continue
        shares, cell = shares_by_hand(table, inside, found.over, against), found.excess_cell
        assert found.excess == pytest.approx(max(abs(a - b - (c - d)) for a, b, c, d in shares.values()))
        reported = cell.share, cell.reference_share, cell.fair_share, cell.fair_reference_share
        assert reported == pytest.approx(shares[tuple(cell.levels.values())])


def test_who_applied_gives_a_distance_and_no_excess():
    widows = ("widow", "old", 360, 540), ("widow", "young", 40, 60)
    result = sf.linf(cell_counts(*widows, ("wife", "old", 400, 600), ("wife", "young", 1600, 2400)))
    assert result.clear_failures and not result.exceeding(0) and not result.undecided
    assert [c.excess for c in result.comparisons] == pytest.approx([0] * 4, abs=1e-12)
    assert "fail" not in str(result)


def test_a_cell_without_the_subgroup_can_be_the_excess_cell():
    rows = [("a", level, 500, 500) for level in "pqr"] + [("b", level, 500, 500) for level in "pqr"]
    (found,) = sf.linf(cell_counts(*rows, ("b", "z", 0, 3000)), subgroup={"x0": "a"}, against="rest").comparisons
    assert (found.distance, found.excess, found.excess_cell.levels) == (0, 0.5, {"x1": "z"})


def test_a_noisy_cell_does_not_hide_a_clear_one():
    rows = [("a", "p", 520, 480), ("a", "q", 480, 520), ("b", "p", 50_000, 50_000), ("b", "q", 50_000, 50_000)]
    counts = cell_counts(*rows, ("b", "z", 0, 6000))
    (found,) = sf.linf(counts, subgroup={"x0": "a"}, against="rest").comparisons
    assert found.beyond_chance and found.excess_cell.levels == {"x1": "z"}
    assert found.excess == pytest.approx(6 / 206) and found.excess < 0.02 + 3 / 206  # that of q


def test_exceeding_takes_a_limit_and_a_margin():
    counts = cell_counts(("a", "p", 700, 300), ("a", "q", 300, 700), ("b", "p", 500, 500), ("b", "q", 500, 500))
    result = sf.linf(counts, subgroup={"x0": "a"}, against="rest")
    (found,) = result.exceeding()
    assert found.excess == pytest.approx(0.2) and not result.exceeding(0.2)
    lowest = found.excess - found.excess_margin
    assert result.exceeding(lowest - 0.001, by_margin=True) and not result.exceeding(lowest + 0.001, by_margin=True)
    stored = json.loads(json.dumps(result.to_dict(), allow_nan=False))["comparisons"][0]
    assert list(stored["excess_cell"]) == ["levels", "share", "reference_share", "fair_share", "fair_reference_share"]


def test_missing_is_never_the_excess_cell():
    rows = [(x0, x1, 500, 500) for x0 in "ab" for x1 in "pq"]
    counts = cell_counts(*rows, ("a", None, 900, 0), (None, "p", 400, 0), (None, "q", 0, 400))
    result = sf.linf(counts, by="x0")
    assert result.comparisons[0].worst_cell.levels == {"x1": "(missing)"}
    assert all(c.excess_cell.levels["x1"] in "pq" for c in result.comparisons)
    assert result.comparisons[-1].beyond_chance and not any(c.missing for c in result.exceeding(0))


@pytest.mark.parametrize("size", range(1, 12))
def test_a_level_without_favorable_rows_is_undecided_only_beyond_chance(size):
    rows = [(x0, x1, 50, 50) for x0 in "ab" for x1 in "pq"]
    result = sf.linf(cell_counts(*rows, ("c", "p", 0, size), (None, "p", 0, 50)), by="x0")
    rare = stats.hypergeom.pmf(0, 450 + size, 200, size) < 0.05 / 4
    assert [c.undecided for c in result.comparisons] == [False, False, rare, False] and result.undecided == rare


def test_a_test_without_any_excess_is_undecided():
    assert sf.linf(counted(pd.DataFrame({"x0": [*"aabb"], "y": [0, 1, 0, 1]}))).undecided


def test_two_samples_have_their_distance_as_the_excess():
    a, b = pd.DataFrame({"x": [*"pq"], "n": [700, 300]}), pd.DataFrame({"x": [*"pq"], "n": [1500, 1500]})
    (found,) = sf.linf(sf.count_two_samples(a, b, protected="x", frequency="n")).exceeding()
    assert (found.excess, found.excess_margin) == pytest.approx((found.distance, found.margin))
    assert found.excess_cell.fair_share == found.excess_cell.fair_reference_share


def plain(rows, attributes, rate):
    return lambda random: decided(random, applicants(random, rows, attributes), rate)


def weighted(rate):
    def make(random):
        table = plain(1500, 2, rate)(random)
        return table.assign(w=random.lognormal(0, 1.5, len(table)) * np.where(table.x1 == "d", 100, 1))

    return make


def stratified(rate, strata, favorable, unfavorable):
    def make(random):
        table = plain(6000, 2, rate)(random)
        groups = table.groupby(strata).y
        sizes = groups.transform("size")
        drawn = np.minimum(sizes, np.where(table.y == 1, favorable, unfavorable))
        return table.assign(w=sizes / drawn)[groups.cumcount() < drawn]

    return make


def billion(random):
    cells = applicants(random, 1000).value_counts().mul(10**6).rename("n").reset_index()
    favorable = random.binomial(cells.n, 0.3)
    return pd.concat([cells.assign(y=1, n=favorable), cells.assign(y=0, n=cells.n - favorable)])


FAIR = {
    "100 rows": plain(100, 2, 0.5),
    "rare": plain(2000, 3, 0.02),
    "common": plain(2000, 3, 0.98),
    "12 attributes": plain(500, 12, 0.4),
    "a billion rows": billion,
    "weighted and rare": weighted(0.02),
    "weighted": weighted(0.5),
    "weighted and common": weighted(0.98),
    "few favorable drawn": stratified(0.5, ["y"], 30, 3000),
    "few unfavorable drawn": stratified(0.05, ["y"], 300, 30),
    "drawn by level and outcome": stratified(0.3, ["y", "x1"], 40, 40),
}


@pytest.mark.parametrize("name", FAIR)
def test_a_fair_decision_seldom_raises_an_alarm(name):
    alarms = 0
    for seed in range(60):
        result = sf.linf(counted(FAIR[name](np.random.default_rng(seed))), against=AGAINST[seed % 2], confidence=0.9)
        alarms += any(c.beyond_chance or c.undecided for c in result.comparisons)
    assert alarms <= 6


@pytest.mark.parametrize("against", AGAINST)
def test_a_planted_bias_is_caught_on_a_few_thousand_rows(against):
    caught = 0
    for seed in range(30):
        random = np.random.default_rng(seed)
        table = applicants(random, 3000, 2)
        table = decided(random, table, np.where((table.x0 == "a") & (table.x1 == "b"), 0.1, 0.4))
        caught += bool(sf.linf(counted(table), against=against).exceeding())
    assert caught >= 28
