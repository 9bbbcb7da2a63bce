"""Two decisions on the same rows."""

import json

import numpy as np
import pandas as pd
import pytest
from scipy import stats

from sparkfair.cli import main
from sparkfair.mitigation import before_and_after

OPTIONS = {"protected": ["sex", "race"], "before": "old", "after": "new", "favorable": 1}


def decided(rows, harm=0.8):
    hurt = (rows.sex == "F") & (rows.race == "b")
    return rows.assign(old=1 * (rows.skill > -0.3), new=1 * (rows.skill + 0.3 * rows.noise - harm * hurt > -0.3))


def test_the_figures_are_those_of_the_rows_with_both_decisions(rows):
    table = decided(rows)
    table["new"] = table.new.mask(table.id % 10 == 0)
    (change,) = before_and_after(table, **OPTIONS, label="good").changes
    both = table.dropna()
    assert (change.n, change.gains, change.loses) == (len(both), sum(both.new > both.old), sum(both.new < both.old))
    women = change.groups.set_index("group").loc["F"]
    rates, refused = (
        both.groupby("sex")[["old", "new"]].mean(),
        1 - both.query("good == 1 and sex == 'F'")[["old", "new"]],
    )
    assert [women.ratio_before, women.ratio_after] == pytest.approx(list(rates.loc["F"] / rates.loc["M"]))
    assert women.false_negative_rate_change == pytest.approx((refused.new - refused.old).mean())
    paired = stats.ttest_rel(refused.new, refused.old).confidence_interval()
    assert [women.false_negative_rate_change_low, women.false_negative_rate_change_high] == pytest.approx(
        paired, abs=1e-3
    )
    assert (women.reference, women.ratio_moved) == ("M", "fell")
    assert "The subgroup that loses most is sex = F AND race = b" in change.summary


def test_the_interval_of_a_ratios_change_matches_the_bootstrap(rows):
    table = decided(rows).assign(w=np.exp(rows.zip.abs() / 5))
    women = before_and_after(table, **OPTIONS, weight="w").changes[0].groups.set_index("group").loc["F"]
    weights = np.random.default_rng(0).poisson(1, (2000, len(table))) * table.w.to_numpy()
    f, m = (weights * (table.sex == sex).to_numpy() for sex in "FM")
    old, new = ((f @ table[c] / f.sum(axis=1)) / (m @ table[c] / m.sum(axis=1)) for c in ("old", "new"))
    assert [women.ratio_change_low, women.ratio_change_high] == pytest.approx(
        np.quantile(new - old, [0.025, 0.975]), abs=0.004
    )


def test_the_same_decision_changes_nothing(rows):
    (change,) = before_and_after(decided(rows).assign(new=lambda t: t.old), **OPTIONS).changes
    assert (change.gains, change.loses, change.loses_most.significant) == (0, 0, False)
    assert change.summary.endswith("No impact ratio by sex or race alone changed by more than chance explains.")
    assert (change.groups.rate_change_low < 0).all()


@pytest.mark.parametrize("followed", ["old", "new", "old or new"])
def test_labels_that_followed_a_decision_give_no_error_rates(rows, followed):
    table = decided(rows).assign(new=lambda t: 1 * (t.skill + t.noise > 0))
    table["good"] = table.good.where(table[followed.split(" or ")].any(axis=1))
    found = before_and_after(table, **OPTIONS, label="good")
    assert found.reason == f"in {followed}, only people who had the favorable outcome have a label"
    assert [practice.utility for practice in found.practices] == [None, None]
    pd.testing.assert_frame_equal(found.changes[0].groups, before_and_after(table, **OPTIONS).changes[0].groups)
    assert "error rates are undefined" in str(found) and "Qualified but refused" not in str(found)


def test_labels_that_are_missing_at_random_are_used_and_counted(rows):
    table = decided(rows).assign(good=rows.good.where(rows.id % 4 == 0))
    found, labelled = before_and_after(table, **OPTIONS, label="good"), table.dropna()
    assert (found.reason, found.practices[1].utility) == (None, pytest.approx((labelled.new == labelled.good).mean()))
    assert "no label (3,000 under old)" in str(found)


def test_a_change_that_shows_only_at_an_intersection_is_named():
    cells = {"Fa": (200, 600), "Fb": (800, 400), "Fc": (500, 500), "Ma": (600, 200), "Mb": (400, 800), "Mc": (500, 500)}
    table = pd.DataFrame(
        [(*cell, int(i < old), int(i < new)) for cell, (old, new) in cells.items() for i in range(1000)],
        columns=["sex", "race", "old", "new"],
    )
    (change,) = before_and_after(table, **OPTIONS).changes
    assert (change.gains_most.expected, change.gains_most.observed) in [(0.2, 0.6), (0.4, 0.8)]
    assert f"chance explains. The subgroup that gains most is {change.gains_most.rule} (1,000 rows)" in change.summary
    assert f"The subgroup that loses most is {change.loses_most.rule}" in change.summary


def test_copies_of_a_persons_row_tell_no_more_than_one(rows):
    table = decided(rows)
    once, copied = (
        before_and_after(data, **OPTIONS, label="good", person="id").changes[0]
        for data in (table, pd.concat([table] * 5))
    )
    ends = [name for name in once.groups if name.endswith(("_low", "_high"))]
    np.testing.assert_allclose(copied.groups[ends], once.groups[ends])
    assert copied.loses_most.z == pytest.approx(once.loses_most.z)
    assert once.summary.startswith("Of 4,000 people ") and copied.summary.startswith("Of 20,000 rows ")


@pytest.mark.parametrize("person", [None, "who"])
def test_spark_gives_the_same(spark, rows, person):
    table = decided(rows).assign(who=rows.id // 2)
    local, found = (
        before_and_after(data, **OPTIONS, person=person).changes[0] for data in (table, spark.createDataFrame(table))
    )
    pd.testing.assert_frame_equal(found.groups, local.groups)
    assert found.summary == local.summary


def test_the_command(rows, tmp_path, capsys):
    decided(rows).to_csv(tmp_path / "decided.csv")
    flags = "--protected sex race --before old --after new --favorable 1 --label good --json"
    assert main(["before-and-after", str(tmp_path / "decided.csv"), *flags.split(), str(tmp_path / "out.json")]) == 0
    assert "Impact ratios under new" in capsys.readouterr().out
    assert json.loads((tmp_path / "out.json").read_text())["changes"][0]["loses_most"]["rule"] == "sex = F AND race = b"


def test_a_ratio_that_rises_past_one_names_who_is_now_behind():
    old = [1] * 600 + [0] * 400 + [1] * 580 + [0] * 420
    table = pd.DataFrame({"sex": ["F"] * 1000 + ["M"] * 1000, "old": old, "new": [0] * 200 + old[200:]})
    found = before_and_after(table, protected="sex", before="old", after="new", favorable=1)
    assert "sex = M against F (from 0.967 to 1.450, which leaves F behind, at 0.690)" in " ".join(str(found).split())
