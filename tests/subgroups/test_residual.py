"""The search on observed less expected, against enumeration and in seeded simulations."""

import itertools

import numpy as np
import pandas as pd
import pytest
from scipy import special, stats

import sparkfair as sf
from sparkfair.options.analyses import SearchOptions
from sparkfair.subgroups.residual import Residuals, unexplained

NAMES = ["sex", "race", "age"]


def people(rng, rows):
    race = rng.choice(list("abcd"), rows, p=[0.6, 0.25, 0.1, 0.05])
    return pd.DataFrame({"sex": rng.choice(list("FM"), rows), "race": race, "age": rng.integers(20, 32, rows)})


def residuals_of(table, decision=False, **fields):
    attributes = sf.count(table.assign(o=table.index % 2), protected=NAMES, outcome="o", favorable=1).attributes
    rows = table.fillna({"race": "(missing)"}).assign(n=1, squared=(table.y - table.e) ** 2, v=table.e * (1 - table.e))
    cells = rows.groupby(NAMES, as_index=False).sum()
    levels = {
        name: pd.Index([level.name for level in attribute.levels]).get_indexer(cells[name].astype(str))
        for name, attribute in attributes.items()
    }
    sums = [cells[name].to_numpy(float) for name in ("n", "n", "y", "e", "squared")]
    return Residuals(attributes, levels, *sums, variance=cells.v.to_numpy() if decision else None, **fields)


@pytest.mark.parametrize("seed", range(12))
def test_the_largest_shortfall_matches_enumeration(seed):
    rng = np.random.default_rng(seed)
    table = people(rng, 300).assign(y=rng.lognormal(size=300), e=rng.normal(1.5, 0.2, 300))
    high_is_good, min_size = bool(seed % 2), [1, 40, 150][seed % 3]
    found = unexplained(residuals_of(table, high_is_good=high_is_good), SearchOptions(min_size=min_size))
    lacking = ((table.e - table.y) * (1 if high_is_good else -1)).to_numpy()
    choices = [[table[name].notna(), *(table[name] == v for v in set(table[name]))] for name in ("sex", "race")]
    choices.append([table.age.between(*ends) for ends in itertools.combinations_with_replacement(range(20, 32), 2)])
    masks = np.array(
        [np.all(masks, axis=0) for masks in itertools.product(*([m.to_numpy() for m in c] for c in choices))]
    )
    assert (found.kind, found.optimal) == ("largest", True)
    assert found.shortfall == pytest.approx((masks[masks.sum(axis=1) >= min_size] @ (lacking - lacking.mean())).max())
    assert found.n >= min_size


def decided(rng, rows, harm=0.0):
    table = people(rng, rows)
    merit = rng.normal(1.5, 1, rows) - (table.race == "b")
    planted = (table.sex == "F") & (table.race == "c") & (table.age >= 26)
    return table.assign(e=special.expit(merit), y=1.0 * (rng.random(rows) < special.expit(merit - harm * planted)))


@pytest.mark.parametrize("kind", ["decision", "skewed amount", "skewed loss"])
def test_fair_outcomes_seldom_raise_a_finding(kind):
    rng, raised = np.random.default_rng(1), 0
    for _ in range(60):
        table = decided(rng, 1500)
        if kind != "decision":
            table = table.assign(y=table.e * rng.lognormal(-0.5, 1, len(table)))
        sums = residuals_of(table, kind == "decision", high_is_good=kind != "skewed loss")
        raised += unexplained(sums, SearchOptions()).significant
    assert raised <= stats.binom.ppf(0.99, 60, 0.05)


def test_a_planted_group_is_found_and_a_raw_gap_that_is_expected_is_not():
    table = decided(np.random.default_rng(2), 60_000, harm=1.5)
    found = unexplained(residuals_of(table, decision=True), SearchOptions())
    sex, race, age = found.rule.conditions
    assert (sex.text, race.text, found.significant) == ("sex = F", "race = c", True)
    assert 20 < age.interval[0] <= 26 < 31 < age.interval[1]
    inside = table.query(f"sex == 'F' and race == 'c' and age >= {age.interval[0]}")
    assert (found.n, found.observed, found.expected) == pytest.approx((len(inside), inside.y.mean(), inside.e.mean()))
    assert found.to_dict()["sql"] == found.rule.sql


def test_unknown_rows_that_fare_well_make_no_finding():
    table = decided(np.random.default_rng(3), 20_000)
    table.loc[:4000, ["race", "y"]] = None, 1.0
    assert not unexplained(residuals_of(table, decision=True), SearchOptions()).significant


def test_a_perfect_expectation_leaves_nothing():
    table = people(np.random.default_rng(4), 200).assign(y=0.1, e=0.1)
    found = unexplained(residuals_of(table), SearchOptions())
    assert (str(found.rule), found.shortfall, found.p_value, found.optimal) == ("everyone", 0, 1, True)
