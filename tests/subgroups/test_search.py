import json
import os
import threading

import numpy as np
import pandas as pd
import pytest

import sparkfair as sf
from sparkfair.subgroups.search import branching


@pytest.fixture(scope="module")
def noise():
    rng = np.random.default_rng(0)
    table = pd.DataFrame({f"a{i}": rng.choice(3, 4000, p=[0.7, 0.2, 0.1]) for i in range(9)})
    return table.assign(age=rng.integers(20, 60, 4000), y=rng.integers(2, size=4000))


def count(table, **options):
    protected = [name for name in table if name not in ("y", "n", "label")]
    return sf.count(table, protected=protected, outcome="y", favorable=1, **options)


@pytest.mark.parametrize("columns", [slice(None), slice(2, None)])
@pytest.mark.parametrize("ordered", [True, False])
@pytest.mark.parametrize("checks", [0, 3, 10])
def test_out_of_time_gives_a_true_bound(noise, monkeypatch, columns, ordered, checks):
    counts = count(noise.iloc[:, columns], categorical=[] if ordered else ["age"])
    best, ticks = sf.msd(counts), iter(range(10**6))
    monkeypatch.setattr(
        "sparkfair.subgroups.search.problem.Incumbent.out_of_time", property(lambda _: next(ticks) >= checks)
    )
    found = sf.msd(counts)
    assert found.value <= best.value <= found.upper_bound + 1e-15
    assert found.optimal == (found.upper_bound == found.value)
    assert checks or not found.optimal


def test_time_limit_zero_still_gives_a_rule(noise):
    found = sf.msd(count(noise), time_limit=0)
    assert not found.optimal
    assert 0 < found.value < found.upper_bound
    assert found.within_tolerance is None


def test_tolerance(noise):
    counts = count(noise)
    best = sf.msd(counts).value
    calm = sf.msd(counts, tolerance=0.3)
    assert (calm.within_tolerance, calm.optimal, calm.upper_bound) == (True, False, 0.3)
    exceeded = sf.msd(counts, tolerance=best * 0.999)
    assert (exceeded.within_tolerance, exceeded.optimal, exceeded.value) == (False, True, best)
    assert sf.msd(counts, tolerance=best * 1.001, time_limit=0).within_tolerance is None


def test_the_rule_does_not_depend_on_row_or_column_order(noise):
    twins = noise.assign(twin=noise.a0)
    shuffled = twins.sample(frac=1, random_state=1).iloc[:, ::-1]
    first, second = sf.search_subgroups(count(twins)), sf.search_subgroups(count(shuffled))
    for kind in ("msd", "worst_ratio", "clearest"):
        assert set(getattr(first, kind).rule.conditions) == set(getattr(second, kind).rule.conditions)
    assert sf.held_out(count(twins)) == sf.held_out(count(twins.sample(frac=1, random_state=2)))


def test_no_gap_gives_everyone():
    found = sf.msd(count(pd.DataFrame({"g": list("aabb"), "y": [0, 1, 0, 1]})))
    assert (str(found.rule), found.rule.sql, found.value, found.optimal) == ("everyone", "TRUE", 0, True)
    json.dumps(found.to_dict(), allow_nan=False)


def test_discrepancy_and_contributions():
    table = pd.DataFrame({"g": list("aaaabb"), "age": [30, 30, 50.5, 50.5, 30, 50.5], "y": [1, 0, 0, 0, 1, 1]})
    gap = sf.discrepancy(count(table), {"g": " A", "age": sf.Between(40)})
    assert (gap.signed, gap.n, gap.rate, gap.rest_rate) == (-2 / 3, 2, 0, 0.75)
    assert [(c.condition, c.n_without) for c in gap.contributions] == [("g = a", 3), ("age = 50.5", 4)]
    assert [c.adds for c in gap.contributions] == pytest.approx([1 / 3, 0])
    with pytest.raises(sf.DataError, match="Choose from: 'a', 'b'"):
        sf.discrepancy(count(table), {"g": "c"})


def test_text_levels_in_a_given_order():
    grades = ["low", "mid", "high", "top", None]
    table = pd.DataFrame({"g": grades * 2, "y": [1] * 5 + [0] * 5, "n": [9, 2, 1, 9, 9, 1, 8, 9, 1, 1]})
    assert str(sf.msd(count(table, frequency="n", ordered={"g": grades[:4]})).rule) == "g mid to high"


def test_many_values_are_searched_in_fine_bins():
    rng = np.random.default_rng(0)
    income = rng.lognormal(10, 1, 200_000)
    table = pd.DataFrame(
        {"income": income, "y": 1 * (rng.random(len(income)) < 0.5 - 0.3 * ((income > 2e4) & (income < 5e4)))}
    )
    found = sf.msd(count(table))
    low, end = found.rule.conditions[0].interval
    assert (low, end) == pytest.approx((2e4, 5e4), rel=0.06)
    assert found.n == ((income >= low) & (income < end)).sum()


def test_a_small_group_that_is_always_refused_is_reported():
    table = pd.DataFrame({"g": list("aabbc"), "y": [1, 0, 1, 0, 0], "n": [6e5, 4e5, 4e5, 6e5, 40]})
    findings = dict(sf.search_subgroups(count(table, frequency="n")).findings)
    assert (str(findings["worst_ratio"].rule), findings["worst_ratio"].impact_ratio) == ("g = c", 0)


def test_errors_are_searched_within_each_label(noise):
    rng = np.random.default_rng(1)
    table = noise[["a0", "a1", "a2"]].assign(label=rng.integers(2, size=len(noise)))
    wrong = rng.random(len(table)) < np.where(np.where(table.label, table.a0 == 1, table.a1 == 2), 0.5, 0.1)
    table["y"] = table.label ^ wrong
    found = sf.search_subgroups(count(table, label="label"))
    assert (str(found.false_negatives.rule), str(found.false_positives.rule)) == ("a0 = 1", "a1 = 2")
    assert found.false_negatives.signed == sf.msd(count(table[table.label == 1]), direction="disadvantaged").signed
    json.dumps(found.to_dict(), allow_nan=False)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"direction": "down"}, "direction"),
        ({"min_sze": 3}, "Did you mean 'min_size'"),
        ({"min_size": 10**6}, "only 4,000 people"),
        ({"max_conditions": 0}, "1 or more"),
        ({"alpha": 5}, "between 0 and 1"),
        ({"among": "qualified"}, "no label"),
    ],
)
def test_bad_options(noise, options, message):
    with pytest.raises(sf.SparkfairError, match=message):
        sf.msd(count(noise), **options)


@pytest.mark.parametrize("ages", [range(22, 53), range(35, 45), range(38, 43), range(20, 70, 10)])
def test_few_ages_are_searched_by_range(ages):
    selected = np.where(np.array(ages) >= 40, 360, 480)
    table = pd.DataFrame({"age": [*ages] * 2, "y": np.repeat([1, 0], len(ages)), "n": [*selected, *(960 - selected)]})
    (_, found), *_ = sf.search_subgroups(count(table, frequency="n")).findings
    assert str(found.rule) == f"age 40–{ages[-1]}"


def test_a_favored_group_is_no_finding():
    table = pd.DataFrame({"g": list("aabbcc"), "y": [1, 0] * 3, "n": [900, 100, 500, 500, 400, 600]})
    found = sf.search_subgroups(count(table, frequency="n"))
    assert (str(found.msd.rule), found.msd.significant) == ("g = a", True)
    assert [(kind, str(harmed.rule)) for kind, harmed in found.findings] == [("disadvantaged", "g = c")]


def test_the_searches_share_one_alpha():
    rng = np.random.default_rng(1)
    table = pd.DataFrame({"g": rng.choice(list("ab"), 2000), "label": rng.integers(2, size=2000)})
    table["y"] = 1 * (rng.random(2000) < 0.3 + 0.4 * table.label - 0.15 * (table.g == "a"))
    counts = count(table, label="label")
    found, alone = sf.search_subgroups(counts), sf.msd(counts, among="qualified", direction="disadvantaged")
    assert found.msd.p_value / sf.msd(counts).p_value == pytest.approx(2)
    assert found.false_negatives.p_value / alone.p_value == pytest.approx(2)
    assert found.false_positives.significant
    assert [kind for kind, _ in found.findings] == ["msd", "false_negatives"]
    inside, population = found.false_negatives.masks(counts)
    assert (counts.cells.n @ inside, counts.cells.n @ population) == (alone.n, table.label.sum())
    for (_, whole), (_, third) in zip(found.searches, found.sharing(3).searches, strict=True):
        assert third.log10_p == pytest.approx(min(0, whole.log10_p + np.log10(3)))
        assert third.log10_rules == pytest.approx(whole.log10_rules + np.log10(3))
    assert not found.sharing(10**30).findings


def test_errors_are_not_searched_if_only_the_selected_have_labels(noise):
    table = noise[["a0", "y"]].assign(label=(noise.a1 == 0).astype(float).where(noise.y == 1))
    table.loc[table.index[table.y == 0][:20], "label"] = [0, 1] * 10
    counts = count(table, label="label")
    found = sf.search_subgroups(counts)
    assert (found.false_negatives, found.false_positives) == (None, None)
    assert found.msd.p_value == sf.msd(counts).p_value
    with pytest.raises(sf.DataError, match="only people who had the favorable outcome have a label"):
        sf.msd(counts, among="qualified")


def test_an_unfinished_search_says_so():
    table = pd.DataFrame(np.indices((2,) * 6).reshape(6, -1).T, columns=[*"abcdey"])
    counts = count(table.assign(n=np.where(table.sum(axis=1) % 2, 700, 300)), frequency="n")
    assert sf.search_subgroups(counts, time_limit=0).to_dict()["unfinished"] is True
    for found in (sf.search_subgroups(counts), sf.search_subgroups(counts, tolerance=0.9)):
        assert not found.unfinished


@pytest.mark.parametrize(("n", "written"), [([445, 555, 555, 445], "-0.110,"), ([5000, 5017, 5000, 5000], "-0.00085,")])
def test_the_repr_rounds_the_discrepancy(n, written):
    table = pd.DataFrame({"g": list("aabb"), "y": [1, 0, 1, 0], "n": n})
    assert f"discrepancy {written}" in repr(sf.msd(count(table, frequency="n")))


def test_the_milp_proves_the_demo_and_says_so(monkeypatch):
    from ortools.sat.python import cp_model

    from sparkfair.demo import lending

    calls, solver = [], cp_model.CpSolver
    monkeypatch.setattr(cp_model, "CpSolver", lambda: calls.append(1) or solver())
    report = sf.audit(lending(), protected=["race", "sex", "age"], outcome="approved", favorable=1)
    assert calls
    assert report.msd.solver == report.to_dict()["msd"]["solver"] == "milp"
    assert "OR-Tools" in report.to_html()


def test_each_result_names_what_proved_it():
    rng = np.random.default_rng(0)
    table = pd.DataFrame(
        {name: rng.choice(list("uvw"), 20_000) for name in "abcdefg"} | {"y": rng.integers(0, 2, 20_000)}
    )
    one, seven = (sf.count(table, protected=list(names), outcome="y", favorable=1) for names in ("a", "abcdefg"))
    assert sf.msd(one).solver == "presolve"
    assert sf.msd(seven).solver == "branch and bound"
    assert sf.msd(seven, time_limit=1e-9).solver is None


@pytest.fixture(scope="module")
def endless():
    rng = np.random.default_rng(0)
    table = pd.DataFrame({name: rng.integers(40, size=60_000) for name in "abc"})
    return count(table.assign(y=rng.integers(2, size=60_000)), categorical=list("abc"))


def test_a_search_of_value_sets_stops_at_its_limit(endless):
    found = sf.msd(endless, value_sets=True, time_limit=0.2)
    assert not found.optimal
    assert 0 < found.value < found.upper_bound


def test_ctrl_c_stops_the_search_and_its_threads(endless, monkeypatch):
    sf.msd(endless)
    before = threading.active_count()

    def interrupted(*arguments):
        raise KeyboardInterrupt

    monkeypatch.setattr(branching, "wait", interrupted)
    with pytest.raises(KeyboardInterrupt):
        sf.msd(endless, value_sets=True, time_limit=10**6)
    assert threading.active_count() <= before


def test_ties_fall_the_same_way_on_any_number_of_cores(noise, monkeypatch):
    counts = count(noise.iloc[:600, 3:].assign(twin=noise.a5[:600], triplet=noise.a6[:600]))
    monkeypatch.setattr(branching, "_WORTH_SHARING", 0)
    rules = set()
    for cores in (1, 2, 7, 7):
        monkeypatch.setattr(os, "cpu_count", lambda cores=cores: cores)
        rules.add((sf.msd(counts).rule, sf.worst_ratio(counts, min_size=8).rule, sf.clearest_gap(counts).rule))
    assert len(rules) == 1
