import json

import numpy as np
import pandas as pd
import pytest

import sparkfair as sf
from sparkfair.mitigation import Resampling, alternatives, before_and_after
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
