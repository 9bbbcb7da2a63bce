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
    assert change.summary.endswith("No group's impact ratio changed by more than chance explains.")
    assert (change.groups.rate_change_low < 0).all()


def test_spark_gives_the_same(spark, rows):
    local, found = (
        before_and_after(data, **OPTIONS).changes[0] for data in (decided(rows), spark.createDataFrame(decided(rows)))
    )
    pd.testing.assert_frame_equal(found.groups, local.groups)
    assert found.summary == local.summary


def test_the_command(rows, tmp_path, capsys):
    decided(rows).to_csv(tmp_path / "decided.csv")
    flags = "--protected sex race --before old --after new --favorable 1 --label good --json"
    assert main(["before-and-after", str(tmp_path / "decided.csv"), *flags.split(), str(tmp_path / "out.json")]) == 0
    assert "Impact ratios under new" in capsys.readouterr().out
    assert json.loads((tmp_path / "out.json").read_text())["changes"][0]["loses_most"]["rule"] == "sex = F AND race = b"
