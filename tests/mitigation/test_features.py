import numpy as np
import pandas as pd
import pytest
from fairlearn.preprocessing import CorrelationRemover
from scipy import optimize, stats

import sparkfair as sf
from sparkfair.mitigation import DisparateImpactRemover, FairRepresentation, ProxyRefits, ProxyRemover
from sparkfair.mitigation.stages.prototypes import Objective

OPTIONS = {"protected": ["sex"], "outcome": "good", "favorable": 1}
FEATURES = ["skill", "zip", "noise"]


def test_full_repair_gives_each_rank_the_median_of_the_groups():
    values = np.sort(np.random.default_rng(0).normal([[0], [1], [5]], [[1], [3], [1]], (3, 200)))
    rows = pd.DataFrame({"g": np.repeat(list("abc"), 200), "x": values.ravel()})
    for level in (0, 0.3, 1):
        found = DisparateImpactRemover(protected="g", features="x", level=level).fit(rows).transform(rows)
        expected = (1 - level) * values + level * np.median(values, axis=0)
        np.testing.assert_allclose(found["x"], expected.ravel(), atol=1e-12)


def test_matching_means_agrees_with_fairlearn(rows):
    indicators = pd.get_dummies(rows.sex, drop_first=True).astype(float)
    peer = CorrelationRemover(sensitive_feature_ids=list(indicators), alpha=0.6)
    expected = peer.fit_transform(pd.concat([rows[FEATURES], indicators], axis=1))
    model = DisparateImpactRemover(protected="sex", features=FEATURES, match="mean", level=0.6).fit(rows)
    np.testing.assert_allclose(model.transform(rows)[FEATURES], expected, atol=1e-12)


def test_repair_on_the_grid_keeps_ranks_and_shared_values():
    random = np.random.default_rng(0)
    rows = pd.DataFrame({"g": random.integers(0, 3, 60_000)})
    rows["x"] = random.lognormal(rows.g, 1) * 1000
    rows["gain"] = rows.x.where(random.random(len(rows)) < 0.3, 0)
    model = DisparateImpactRemover(protected="g", features=["x", "gain"], suffix="_fair").fit(rows)
    found = model.transform(rows)
    parts = [part.sort_values("x") for _, part in found.groupby("g")]
    assert all(part.x_fair.is_monotonic_increasing for part in parts)
    assert stats.ks_2samp(parts[0].x, parts[2].x).statistic > 0.6
    assert stats.ks_2samp(parts[0].x_fair, parts[2].x_fair).statistic < 0.01
    assert (found.gain_fair[rows.gain == 0] == 0).all()


def test_repair_is_the_same_on_spark_and_leaves_what_is_missing(rows, frame, assert_rows):
    stage = DisparateImpactRemover(
        protected=["sex", "race"], features=["skill", "zip"], level=0.7, missing={"zip": [4]}
    )
    holed = rows.assign(skill=rows.skill.mask(rows.race == "c"))
    expected = stage.fit(holed).transform(holed)
    assert expected.skill.isna().equals(holed.skill.isna())
    assert (expected.zip[rows.zip == 4] == 4).all()
    assert np.ptp(expected.groupby("sex").zip.mean()) < 0.4 * np.ptp(rows.groupby("sex").zip.mean())
    frame = frame.selectExpr("id", "sex", "race", "zip", "if(race = 'c', NULL, skill) AS skill")
    assert_rows(stage.fit(frame).transform(frame).where("zip > -99"), expected[["id", "skill", "zip"]])


def test_repair_refuses_text_and_values_too_close_to_tell_apart(people):
    rows = people(9000).assign(tiny=np.random.default_rng(0).random(9000) * 1e-9)
    for feature, message in (("race", "must be a finite number"), ("tiny", "rescale")):
        with pytest.raises(sf.DataError, match=message):
            DisparateImpactRemover(protected="sex", features=feature).fit(rows)


def test_the_prototype_gradient_is_right():
    random = np.random.default_rng(0)
    means = np.kron(np.eye(3), np.full(10, 0.1))
    objective = Objective(random.normal(size=(30, 4)), random.integers(0, 2, 30), np.full(30, 1 / 30), means, 2, 0.5)
    point = random.normal(0, 0.5, 4 + 3 * 5)
    assert optimize.check_grad(lambda p: objective(p)[0], lambda p: objective(p)[1], point) < 1e-5


def test_the_representation_hides_the_group_and_keeps_the_signal(people, rows, frame, assert_rows):
    stage = FairRepresentation(
        **OPTIONS, features=FEATURES, prototypes=4, sample_size=2000, max_iterations=150, id="id"
    )
    model, later = stage.fit(frame), people(seed=1)
    assert model.sampled == pytest.approx(2000, abs=4)
    found = model.transform(later.drop(columns="sex")).groupby(later.sex)
    assert np.ptp(later.groupby("sex").good.mean()) > 0.2
    assert np.ptp(found.prototype_score.mean()) < 0.04
    assert ((found.obj.prototype_score > 0.5) == later.good).mean() > 0.73
    assert_rows(model.transform(frame), model.transform(rows), 1e-9)
    assert stage.fit(rows).slopes == stage.fit(rows[::-1]).slopes


def test_the_strongest_proxy_is_dropped(rows):
    model = ProxyRemover(**OPTIONS, features=FEATURES).fit(rows)
    assert list(model.strengths) == ["zip", "skill", "noise"]
    assert list(model.transform(rows)) == [name for name in rows if name != "zip"]
    assert ProxyRemover(**OPTIONS, features=FEATURES, threshold=0).fit(rows).kept == ["noise"]


@pytest.mark.usefixtures("spark_ml")
def test_refits_do_not_read_what_they_go_without(frame):
    model = ProxyRefits(**OPTIONS, features=["skill", "zip", "race"], most=1).fit(frame)
    assert model.without == {"refit_0": [], "refit_1": ["zip"]}
    moved = frame.withColumn("zip", frame["zip"] + 5)
    first, second = (model.transform(f).orderBy("id").toPandas() for f in (frame, moved))
    assert list(first) == [*frame.columns, *model.scores]
    assert first.refit_1.equals(second.refit_1)
    assert not first.refit_0.equals(second.refit_0)
    assert np.corrcoef(first.refit_1, first.score)[0, 1] > 0.99
