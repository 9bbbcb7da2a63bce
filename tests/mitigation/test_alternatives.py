import json

import numpy as np
import pandas as pd
import pytest

import sparkfair as sf
from sparkfair.cli import main
from sparkfair.mitigation import GroupThresholds, Resampling, alternatives, before_and_after
from sparkfair.mitigation.search.frontier import CutoffTable
from sparkfair.mitigation.utility import Utility
from sparkfair.options.audit import AuditOptions
from sparkfair.options.spec import Spec
from sparkfair.sampling.drawing import draw_for_audit

OPTIONS = {"protected": ["sex"], "label": "good", "outcome": "hired", "favorable": 1}


def hiring(people, size=20_000, seed=0):
    """Today's score marks women down for no reason. `score` does not."""
    rows = people(size, seed)
    rows["old"] = (600 + 50 * (rows.skill - 0.6 * (rows.sex == "F"))).round()
    return rows.assign(hired=(rows.old >= 600).astype(int))


def figures(rows, selected):
    rates = selected.groupby(rows.sex).mean()
    return (selected == rows.good).mean(), rates.min() / rates.max()


def test_the_frontier_is_every_undominated_cutoff(people):
    rows = hiring(people, 1500)
    found = alternatives(rows, scores=["old", "score"], **OPTIONS)
    assert (found.current.utility, found.current.impact_ratio) == pytest.approx(figures(rows, rows.hired == 1))
    for name, frontier in found.frontier.groupby("score"):
        every = {figures(rows, rows[name] >= cutoff) for cutoff in np.unique(rows[name])[1:]}
        best = [p for p in every if not any(q != p and q[0] >= p[0] and q[1] >= p[1] for q in every)]
        np.testing.assert_allclose(frontier[["utility", "impact_ratio"]], sorted(best, reverse=True))
        point = frontier.iloc[len(frontier) // 2]
        counts = sf.count(rows, protected="sex", score=name, cutoff=point.cutoff, favorable="high")
        assert (point.ratio_low, point.ratio_high) == pytest.approx(sf.disparate_impact(counts).interval)


def test_a_real_alternative_is_confirmed_and_holds_on_new_people(people):
    found = alternatives(hiring(people), scores=["old", "score"], **OPTIONS)
    best, fresh = found.best, hiring(people, 200_000, seed=1)
    (utility, ratio), (old_utility, old_ratio) = (figures(fresh, x) for x in (fresh.score >= best.cutoff, fresh.hired))
    assert best.score == "score"
    assert 0 < best.ratio_gain_low < ratio - old_ratio
    assert -0.01 < best.utility_change_low < utility - old_utility
    assert found.summary in " ".join(str(found).split())
    assert json.loads(json.dumps(found.to_dict(), allow_nan=False))["alternatives"][0]["confirmed"] is True


def test_noise_among_many_fair_groups_is_rarely_confirmed():
    confirmed = 0
    for seed in range(40):
        random = np.random.default_rng(seed)
        rows = pd.DataFrame({"sex": random.integers(0, 12, 4000), "score": random.random(4000).round(2)})
        rows = rows.assign(good=random.random(4000) < rows.score, hired=rows.score >= 0.85)
        confirmed += alternatives(rows, scores="score", seed=seed, **OPTIONS).best is not None
    assert confirmed <= 2


def test_spark_pandas_and_counts_agree_and_the_sql_selects_the_same_people(people, spark):
    rows = hiring(people, 5000)
    rows.loc[:99, "score"], rows.loc[50:299, "good"] = np.nan, np.nan
    options = {"protected": "sex", "label": "good", "label_favorable": 1, "cutoff": 600, "favorable": "high"}
    frame = spark.createDataFrame(rows)
    found = alternatives(frame, scores=["old", "score"], **options)
    assert found.to_dict() == alternatives(rows[::-1], scores=["old", "score"], **options).to_dict()
    assert (found.rows["total"], found.rows["unlabelled"], found.candidates[1].missing_score) == (5000, 250, 100)
    assert frame.where(found.best.sql).count() == (rows.score >= found.best.cutoff).sum()
    from_counts = alternatives(sf.count(rows, score="old", **options))
    assert from_counts.to_dict() == alternatives(rows, scores="old", **options).to_dict()


def test_costs_capacity_and_direction(people):
    rows = hiring(people).assign(risk=lambda d: -d.score)
    costs = {"false_positive": 3, "false_negative": 1}
    found = alternatives(rows, scores="risk", favorable_scores="low", costs=costs, selection_rate=(0.2, 0.3), **OPTIONS)
    assert found.frontier.selection_rate.between(0.2, 0.3).all()
    point = found.candidates[0].frontier[0]
    selected = rows.risk < point.cutoff
    assert point.utility == pytest.approx(-(3 * (selected > rows.good) + (selected < rows.good)).mean())
    with pytest.raises(sf.DataError, match="favorable_scores='low'"):
        alternatives(rows, scores="risk", **OPTIONS)
    with pytest.raises(sf.OptionError, match="weight"):
        alternatives(rows, scores="score", weight="id", **OPTIONS)


def test_the_comparison_tells_a_gap_that_is_left_from_one_that_is_created():
    rows = pd.DataFrame([(s, r, i) for s in "FM" for r in "ab" for i in range(1000)], columns=["sex", "race", "rank"])
    crossed = (rows.sex == "F") == (rows.race == "a")
    rows = rows.assign(
        good=rows["rank"] < 500,
        by_sex=rows["rank"] < np.where(rows.sex == "F", 300, 700),
        crossed=rows["rank"] < np.where(crossed, 300, 700),
        fair=rows["rank"] < 500,
    )
    options = {"protected": ["sex", "race"], "label": "good", "favorable": True}
    found = before_and_after(rows, before="by_sex", after=["crossed", "fair"], **options)
    before, after, fair = found.practices
    assert before.impact_ratios == pytest.approx({"sex": 3 / 7, "race": 1})
    assert (after.impact_ratios, fair.gaps) == ({"sex": 1, "race": 1}, ())
    kinds = {gap.subgroup: gap.kind for gap in after.gaps}
    assert kinds == {"sex = F AND race = a": "left", "sex = M AND race = b": "created"}
    assert (after.intersection_ratio, after.msd, after.utility) == pytest.approx((3 / 7, 0.2, 0.8))
    assert "creates an intersectional gap: sex = M AND race = b" in str(found)
    json.dumps(found.to_dict(), allow_nan=False)


def test_a_weighted_sample_is_not_taken_as_unweighted(people):
    spec = Spec.of(**OPTIONS, score="score")
    sample = draw_for_audit(hiring(people), spec, AuditOptions(sample=500))
    with pytest.raises(sf.OptionError, match="weighted sample"):
        alternatives(sample, scores="score", **OPTIONS)
    with pytest.raises(sf.OptionError, match="with a weight"):
        Resampling(**OPTIONS).fit(sample)


def test_labels_of_only_the_selected_cannot_weigh_a_cutoff(people):
    rows = hiring(people, 4000).assign(good=lambda t: t.good.where(t.hired == 1))
    for scores in (["old"], ["old", "score"]):
        with pytest.raises(sf.DataError, match="only people who had the favorable outcome have a label"):
            alternatives(rows, scores=scores, **OPTIONS)
    with pytest.raises(sf.DataError, match="only people who had the favorable outcome have a label"):
        GroupThresholds(score="old", **OPTIONS).fit(rows)
    unnamed = GroupThresholds(protected="sex", score="old", label="good", favorable=1)
    with pytest.raises(sf.DataError, match=f"the {1 - rows.hired.mean():.0%} of rows with the lowest or highest 'old'"):
        unnamed.fit(rows)
    sparse = hiring(people, 4000).assign(good=lambda t: t.good.where(t.id % 10 == 0))
    assert unnamed.fit(sparse).groups.n.sum() == 400


@pytest.mark.parametrize("labelled", ["hired == 1 or id % 7 == 0", "old >= 575"])
def test_the_bound_on_a_loss_holds_where_the_added_have_fewer_labels(people, labelled):
    rows = hiring(people, 40_000)
    known = rows.eval(labelled, engine="python")
    seen = rows.assign(good=rows.good.where(known))
    (found,) = alternatives(seen, scores="old", selection_rate=(0.75, 0.8), max_loss=1, **OPTIONS).alternatives
    truth = figures(rows, rows.old >= found.cutoff)[0] - figures(rows, rows.hired == 1)[0]
    assert found.utility_change_low < truth < found.utility_change - 0.02
    assert alternatives(seen, scores="old", selection_rate=(0.75, 0.8), max_loss=-truth - 0.01, **OPTIONS).best is None


def test_with_every_label_the_bound_is_the_paired_one():
    people = np.random.default_rng(0).poisson(9, (2, 3, 2, 12)) * np.array([1.0, 1, 0])[:, None, None]
    table = CutoffTable(people, True, np.ones(2, bool), Utility.of({"false_positive": 3, "false_negative": 1}))
    change, error = table.changes
    np.testing.assert_allclose(table.least_changes(2), change - 2 * error)


def test_each_current_ratio_is_shown_with_the_rows_it_is_of(people):
    found = alternatives(hiring(people), scores=["old", "score"], **OPTIONS)
    assert found.summary.startswith("On a held-out half of the rows") and "% of rows" in found.summary
    assert found.summary.endswith(f"On all rows, the current ratio is {found.current.impact_ratio:.3f}.")
    for each in found.alternatives:
        old, new = each.current_held_out.impact_ratio, each.held_out.impact_ratio
        assert f"{old:.3f} {new:.3f} {new - old:+.3f}" in " ".join(str(found).split())


def test_repeats_and_rankings_are_refused_with_the_fix(people, capsys):
    rows = pd.concat([hiring(people, 500)] * 2)
    with pytest.raises(sf.OptionError, match="one row for each person"):
        alternatives(rows, scores="score", person="id", **OPTIONS)
    with pytest.raises(sf.OptionError, match="one row for each person"):
        alternatives(sf.count(rows, score="score", person="id", **OPTIONS))
    for call in (alternatives, before_and_after, sf.root_causes):
        with pytest.raises(sf.OptionError, match="first compute a column"):
            call(rows, protected="sex", score="score", select_top=5, select_within="race")
    assert main(["alternatives", "rows.csv", "--person", "id"]) == 2
    assert "one row for each person" in capsys.readouterr().err
