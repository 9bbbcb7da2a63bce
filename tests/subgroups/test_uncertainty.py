"""Seeded simulations of what the p-values and intervals promise."""

import itertools
import math

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import sparkfair as sf

CELLS = pd.DataFrame(itertools.product("FM", "abcd", range(20, 32)), columns=["sex", "race", "age"])
SHARES = np.random.default_rng(0).dirichlet(np.full(len(CELLS), 0.5))
OPTIONS = {"protected": list(CELLS), "ordered": ["age"], "outcome": "y", "favorable": 1, "frequency": "n"}


def counts_of(selected, refused):
    return sf.count(pd.concat([CELLS.assign(y=1, n=selected), CELLS.assign(y=0, n=refused)]), **OPTIONS)


def draw(rng, rows, rates):
    people = rng.multinomial(rows, SHARES)
    selected = rng.binomial(people, rates)
    return counts_of(selected, people - selected)


@pytest.mark.parametrize(("rows", "rate"), [(200, 0.5), (20_000, 0.05), (10**10, 0.3)])
def test_fair_tables_seldom_raise_a_finding(rows, rate):
    rng = np.random.default_rng(rows)
    raised = sum(bool(sf.search_subgroups(draw(rng, rows, rate)).findings) for _ in range(100))
    assert raised <= stats.binom.ppf(0.95, 100, 0.05)


def test_fair_weighted_tables_seldom_raise_a_finding():
    rng, raised = np.random.default_rng(1), 0
    for _ in range(100):
        table = CELLS.sample(1500, replace=True, weights=SHARES, random_state=rng)
        table = table.assign(y=(rng.random(1500) < 0.3).astype(int), w=rng.lognormal(0, 1.2, 1500))
        raised += bool(sf.search_subgroups(sf.count(table, **OPTIONS | {"frequency": None, "weight": "w"})).findings)
    assert raised <= 5


def test_intervals_cover_and_the_held_out_estimate_is_unbiased():
    rng = np.random.default_rng(2)
    rates = np.where((CELLS.sex == "F") & (CELLS.age > 25), 0.34, 0.4)
    population = counts_of(np.rint(SHARES * rates * 1e12), np.rint(SHARES * (1 - rates) * 1e12))
    truth, covered, held_covered, flattery, bias = sf.msd(population).value, 0, 0, [], []
    for seed in range(300):
        counts = draw(rng, 2000, rates)
        low, high = sf.msd(counts).interval
        covered += low <= truth <= high
        held = sf.held_out(counts, seed=seed)
        actual = sf.discrepancy(population, held.rule).signed
        held_covered += held.interval[0] <= actual <= held.interval[1]
        flattery.append((held.searched - actual) * np.sign(held.searched))
        bias.append((held.signed - actual) * np.sign(held.searched))
    assert covered >= 0.95 * 300
    assert held_covered >= stats.binom.ppf(0.01, 300, 0.95)
    assert abs(np.mean(bias)) < 3 * stats.sem(bias) < np.mean(flattery)


@pytest.mark.parametrize("seed", range(3))
def test_a_small_planted_group_is_found(seed):
    rng, rows = np.random.default_rng(seed), 1_000_000
    table = pd.DataFrame(
        {name: rng.integers(size, size=rows) for name, size in zip("abcd", (2, 5, 10, 4), strict=True)}
    )
    table["age"] = rng.integers(18, 78, rows)
    planted = (table.a == 1) & (table.b == 2) & (table.c == 7) & table.age.between(41, 52)
    table["y"] = rng.random(rows) < np.where(planted, 0.15, 0.3)
    assert planted.mean() == pytest.approx(0.002, rel=0.1)
    counts = sf.count(table, protected=[*"abcd", "age"], outcome="y", favorable=True)
    found = dict(sf.search_subgroups(counts).findings)["clearest"]
    assert str(found.rule) == "a = 1 AND b = 2 AND c = 7 AND age 41–52"


def test_p_value_is_fishers_times_the_rules_of_that_shape():
    table = pd.DataFrame({"g": list("aabb"), "y": [1, 0, 1, 0], "n": [96, 64, 24, 56]})
    found = sf.msd(sf.count(table, protected="g", outcome="y", favorable=1, frequency="n"))
    one_sided = stats.fisher_exact([[96, 64], [24, 56]], alternative="greater").pvalue
    assert (found.p_value, found.permutations) == (pytest.approx(2 * one_sided * 2 * 3), 0)


def borderline():
    rng = np.random.default_rng(5)
    table = CELLS.sample(3000, replace=True, random_state=rng).reset_index(drop=True)
    planted = (table.sex == "F") & table.age.between(24, 27)
    return table.assign(y=1 * (rng.random(3000) < np.where(planted, 0.42, 0.5)), n=1)


def test_the_permutation_p_value_matches_shuffling_the_rows():
    table = borderline()
    found = sf.clearest_gap(sf.count(table, **OPTIONS))
    assert found.permutations
    choices = [[table.n > 0, *(table[name] == value for value in set(table[name]))] for name in ("sex", "race")]
    choices.append([table.age.between(*ends) for ends in itertools.combinations_with_replacement(range(20, 32), 2)])
    masks = np.array([a & b & c for a, b, c in itertools.product(*([m.to_numpy() for m in c] for c in choices))])
    masks = masks[~masks.all(axis=1)]
    sizes, y, rng = masks.sum(axis=1), table.y.to_numpy(), np.random.default_rng(0)
    scaled = (masks / np.sqrt(sizes * (1 - sizes / len(y)))[:, None]).astype(np.float32)
    shuffles = np.array([rng.permutation(y) for _ in range(2000)], np.float32).T - y.mean()
    by_rows = np.mean((scaled @ shuffles).min(axis=0) <= (scaled @ (y - y.mean())).min())
    assert 0.005 < by_rows < 0.2
    assert by_rows < found.p_value < by_rows * 4  # the union bound keeps a part of α


def test_the_permutation_p_value_depends_on_the_seed_and_not_on_the_order_of_rows():
    table = borderline()
    p = sf.clearest_gap(sf.count(table, **OPTIONS)).p_value
    assert sf.clearest_gap(sf.count(table[::-1], **OPTIONS | {"protected": list(CELLS)[::-1]})).p_value == p
    assert sf.search_subgroups(sf.count(table, **OPTIONS)).clearest.p_value == p
    assert sf.clearest_gap(sf.count(table, **OPTIONS), seed=1).p_value != p


def test_tiny_p_values_stay_above_zero():
    found = sf.msd(draw(np.random.default_rng(0), 10**11, np.where(CELLS.sex == "F", 0.2, 0.4)))
    assert found.p_value > 0
    assert -math.inf < found.log10_p < -1e8
    assert str(found.rule) == "sex = F"


def test_rows_needed_gives_the_wanted_error():
    rng, rates = np.random.default_rng(3), np.where(CELLS.sex == "F", 0.2, 0.4)
    rows = sf.rows_needed(draw(rng, 200_000, rates), error=0.01)
    found = sf.msd(draw(rng, rows, rates))
    assert found.interval[1] - found.value == pytest.approx(0.01, rel=0.02)
