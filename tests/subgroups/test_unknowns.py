"""Unknown rows never clear a gap, and never invent one."""

import itertools
import json

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import sparkfair as sf
from sparkfair.subgroups.results import Discrepancy

PLANTED = "race = B AND sex = F AND region = N"


def people(rows, seed, harmed_rate=0.3):
    rng = np.random.default_rng(seed)
    table = pd.DataFrame(
        {
            "race": rng.choice(list("WBH"), rows, p=[0.6, 0.2, 0.2]),
            "sex": rng.choice(list("FM"), rows),
            "region": rng.choice(list("NESW"), rows),
        }
    )
    harmed = (table.race == "B") & (table.sex == "F") & (table.region == "N")
    return table.assign(y=1 * (rng.random(rows) < np.where(harmed, harmed_rate, 0.6)))


def with_unknown_race(table, rows, rate):
    unknown = people(rows, 99).assign(race=None, y=1 * (np.random.default_rng(98).random(rows) < rate))
    return pd.concat([table, unknown], ignore_index=True)


def count(table, **options):
    protected = [name for name in table if name not in ("y", "label")]
    return sf.count(table, protected=protected, outcome="y", favorable=1, **options)


def by_rule(subgroups):
    return {str(found.rule): found for _, found in subgroups.findings}


@pytest.mark.parametrize("value_sets", [False, True])
@pytest.mark.parametrize("rate", [0.02, 0.98])
@pytest.mark.parametrize("rows", [600, 100_000])
def test_unknown_rows_do_not_mask_a_subgroup(rows, rate, value_sets):
    table = people(20_000, 0)
    expected = by_rule(sf.search_subgroups(count(table)))[PLANTED]
    found = sf.search_subgroups(count(with_unknown_race(table, rows, rate)), value_sets=value_sets)
    planted = by_rule(found)[PLANTED]
    assert (planted.n, planted.rate, planted.rest_rate) == (expected.n, expected.rate, expected.rest_rate)
    assert planted.known == ("race",)
    assert not any(result.missing for _, result in found.findings)
    assert [result.missing for result in found.unknown[:1]] == [True] * (rate < 0.5)
    alone = sf.msd(count(table), value_sets=value_sets)
    assert max(result.value for result in found.largest_known) == pytest.approx(alone.value)


def test_unknown_rows_do_not_dilute_a_subgroup_of_other_attributes():
    table = people(10_000, 1)
    table["y"] = 1 * (np.random.default_rng(2).random(10_000) < np.where(table.sex == "F", 0.4, 0.6))
    found = sf.search_subgroups(count(with_unknown_race(table, 90_000, 0.95)))
    women = by_rule(found)["sex = F"]
    assert (women.known, women.n) == (("race",), (table.sex == "F").sum())
    assert women.impact_ratio < 0.7
    assert max(result.value for result in found.largest_known) == pytest.approx(sf.msd(count(table)).value)


@pytest.mark.parametrize("value_sets", [False, True])
@pytest.mark.parametrize("rate", [0.02, 0.98])
@pytest.mark.parametrize("rows", [2000, 100_000])
def test_unknown_rows_do_not_invent_a_gap(rows, rate, value_sets):
    fair = people(20_000, 3, harmed_rate=0.6)
    counts = count(with_unknown_race(fair, rows, rate))
    found = sf.search_subgroups(counts, value_sets=value_sets, top=3)
    assert found.msd == sf.msd(counts, value_sets=value_sets)
    assert found.msd.significant
    assert by_rule(found).keys() <= by_rule(sf.search_subgroups(count(fair), value_sets=value_sets, top=3)).keys()
    assert max(result.value for result in found.largest_known) < 0.03


@pytest.mark.parametrize("columns", [1, 4])
@pytest.mark.parametrize("related", [False, True])
@pytest.mark.parametrize("unknown_race", [0, 30_000])
def test_a_mostly_empty_column_loses_nothing(columns, related, unknown_race):
    table, rng = with_unknown_race(people(10_000, 4), unknown_race, 0.05), np.random.default_rng(5)
    expected = by_rule(sf.search_subgroups(count(table)))[PLANTED]
    for column in range(columns):
        recorded = rng.random(len(table)) < (np.where(table.y, 0.16, 0.01) if related else 0.1)
        table[f"extra{column}"] = np.where(recorded, rng.choice(list("uv"), len(table)), None)
    planted = by_rule(sf.search_subgroups(count(table)))[PLANTED]
    assert (planted.n, planted.rest_rate, planted.known) == (expected.n, expected.rest_rate, expected.known)


def test_false_negatives_are_searched_without_unknown_values():
    table = with_unknown_race(people(40_000, 6, 0.05), 5000, 0.02)
    table["label"] = 1 * (np.arange(len(table)) % 4 > 0)
    found = sf.search_subgroups(count(table, label="label"))
    errors = dict(found.findings)["false_negatives"]
    assert (str(errors.rule), errors.known) == (PLANTED, ("race",))
    assert errors.n + errors.rest_n == (table.race.notna() & (table.label == 1)).sum()


def test_nothing_is_run_again_if_everything_is_known():
    found = sf.search_subgroups(count(people(2000, 7)))
    assert (found.to_dict()["known"], found.unknown, found.largest_known) == ([], [], [found.msd])


def test_known_people_who_all_have_one_outcome():
    table = pd.DataFrame({"race": ["W", "B", None] * 50, "y": [1, 1, 0] * 50})
    found = sf.search_subgroups(count(table))
    assert (found.findings, [result.value for result in found.largest_known]) == ([], [0])


def test_fair_tables_with_unknown_values_seldom_raise_a_finding():
    rng, raised = np.random.default_rng(8), 0
    for seed in range(60):
        table = people(1500, seed, harmed_rate=0.6)
        table.loc[rng.random(1500) < np.where(table.y, 0.1, 0.5), "race"] = None
        table.loc[rng.random(1500) < 0.3, "region"] = None
        raised += bool(sf.search_subgroups(count(table)).findings)
    assert raised <= 3


@pytest.mark.parametrize("seed", range(15))
def test_reruns_against_enumeration(seed):
    rng = np.random.default_rng(seed)
    table = pd.DataFrame({name: rng.choice(["p", "q", "r", None], 300, p=[0.3, 0.3, 0.2, 0.2]) for name in "ab"})
    table = table.assign(c=rng.choice(list("pq"), 300), y=1 * (rng.random(300) < np.where(table.a == "p", 0.2, 0.6)))
    counts = count(table)
    found = sf.search_subgroups(counts, top=2)
    json.dumps(found.to_dict(), allow_nan=False)
    maxima = {r.known: r.value for kind, r in found.known if kind == "msd" and isinstance(r, Discrepancy)}
    assert maxima.keys() == {(), ("a",), ("b",), ("a", "b")}
    for known, value in maxima.items():
        rows, names, best = table.dropna(subset=known), [*known, "c"], 0
        weight = rows.y / rows.y.sum() - (1 - rows.y) / (1 - rows.y).sum()
        for size in range(1, len(names) + 1):
            for by in itertools.combinations(names, size):
                best = max(best, weight.groupby([rows[name] for name in by]).sum().abs().max())
        assert value == pytest.approx(best)
    for _, result in found.known:
        rows = table.dropna(subset=result.known)
        inside = np.ones(len(rows), bool)
        for condition in result.rule.conditions:
            inside &= rows[condition.attribute].isin(condition.values).to_numpy()
        assert [counts.cells.n @ mask for mask in result.masks(counts)] == [inside.sum(), len(rows)]
        assert (result.n, result.rest_n, result.selected) == (inside.sum(), (~inside).sum(), rows.y[inside].sum())
        assert sf.discrepancy(counts, result.rule).signed == result.signed
        if result.p_value < 1:
            side = "less" if result.signed < 0 else "greater"
            cross = [[result.selected, result.n - result.selected], rows.y[~inside].value_counts()[[1, 0]].tolist()]
            assert result.p_value == pytest.approx(2 * stats.fisher_exact(cross, side).pvalue * 10**result.log10_rules)


def test_the_sql_and_wide_counts_agree(spark):
    table = with_unknown_race(people(3000, 9, harmed_rate=0.05), 3000, 0.95)
    table["race"] = table.race.astype(object).where(table.race.notna(), np.where(table.index % 2, "?", None))
    table["unit"] = np.arange(len(table)) % 7
    options = {"protected": ["race", "sex", "region", "unit"], "outcome": "y", "favorable": 1, "missing": ["?"]}
    frame = spark.createDataFrame(table)
    local = sf.search_subgroups(sf.count(table, **options))
    women = sf.Rule(
        sf.discrepancy(sf.count(table, **options), {"sex": "F"}).rule.conditions, local.known[-1][1].rule.known
    )
    assert frame.where(women.sql).count() == ((table.sex == "F") & table.race.isin(list("WBH"))).sum()
    for sql, n in {result.rule.sql: result.n for _, result in local.known}.items():
        assert frame.where(sql).count() == n

    counts = sf.count(frame, **options, max_cells=100)
    assert isinstance(counts, sf.WideCounts)
    wide = sf.search_subgroups(counts)
    assert not any(result.missing for _, result in wide.findings)
    for found, exact in zip(wide.largest_known, local.largest_known, strict=True):
        assert found.known == exact.known
        assert found.value - 1e-12 <= exact.value <= found.upper_bound + 1e-12
        assert not found.optimal or found.value == pytest.approx(exact.value)
        assert frame.where(found.rule.sql).count() == found.n
