import itertools
from fractions import Fraction

import numpy as np
import pandas as pd
import pytest
from fairlearn.postprocessing import ThresholdOptimizer
from sklearn.base import BaseEstimator
from sklearn.isotonic import IsotonicRegression

import sparkfair as sf
from sparkfair.mitigation import GroupCalibration, GroupThresholds

BY = ["sex", "race"]
OPTIONS = {"protected": BY, "score": "score", "label": "good", "favorable": 1}


class GivenScore(BaseEstimator):
    def fit(self, x, y):
        self.fitted_ = True
        return self

    def predict(self, x):
        return np.asarray(x)[:, 0]


@pytest.mark.parametrize(
    ("ours", "theirs", "equal"),
    [
        ({"target": 1}, "demographic_parity", ["selection_rate"]),
        ({"constraint": "equal_opportunity"}, "true_positive_rate_parity", ["true_positive_rate"]),
        ({"constraint": "equalized_odds"}, "equalized_odds", ["true_positive_rate", "false_positive_rate"]),
    ],
)
def test_agrees_with_fairlearn(rows, ours, theirs, equal):
    model = GroupThresholds(**OPTIONS, **ours).fit(rows)
    peer = ThresholdOptimizer(estimator=GivenScore(), constraints=theirs, predict_method="predict", grid_size=20000)
    peer.fit(rows[["score"]], rows.good, sensitive_features=rows[BY])
    chance = peer._pmf_predict(rows[["score"]], sensitive_features=rows[BY])[:, 1]
    assert -1e-9 < model.utility - np.where(rows.good, chance, 1 - chance).mean() < 1e-4
    assert np.ptp(model.groups[equal].to_numpy(), axis=0).max() < 1e-9

    many = pd.concat([rows] * 25, ignore_index=True)  # equal rows must not share a lot
    decided = model.transform(many)
    np.testing.assert_allclose(decided.groupby(BY)["decision"].mean(), model.groups["selection_rate"], atol=0.006)


@pytest.mark.parametrize("seed", range(12))
def test_fixed_cutoffs_match_brute_force(seed):
    random = np.random.default_rng(seed)
    rows = pd.DataFrame({"g": np.repeat([0, 1, 2], 20), "score": random.integers(0, 7, 60)})
    rows["good"] = (rows.score + random.normal(0, 1.5, 60) > 2 + rows.g).astype(int)
    by_ratio, cost = seed % 2, 1 + seed % 3
    constraint = {"target": 0.8} if by_ratio else {"constraint": "equal_opportunity", "tolerance": 0.2}
    g, score, good = rows.to_numpy().T

    def cost_if_allowed(selected):
        among = [selected[(g == k) & (by_ratio | good == 1)] for k in range(3)]
        rates = [Fraction(int(x.sum()), len(x)) for x in among if len(x)]
        allowed = 5 * min(rates) >= 4 * max(rates) if by_ratio else 5 * (max(rates) - min(rates)) <= 1
        return (selected > good).sum() + cost * (selected < good).sum() if allowed else np.inf

    best = min(cost_if_allowed(score >= np.array(cuts)[g]) for cuts in itertools.product(range(8), repeat=3))
    costs = {"false_positive": 1, "false_negative": cost}
    model = GroupThresholds(**OPTIONS | {"protected": "g"}, **constraint, costs=costs, min_size=1).fit(rows)
    assert cost_if_allowed(model.transform(rows)["decision"].to_numpy() == 1) == best
    assert model.utility == pytest.approx(-best / 60)


def test_a_score_on_the_grid_meets_the_target_exactly(people):
    rows = people(20_000)
    rows["score"] += np.random.default_rng(1).random(len(rows)) / 1000
    model = GroupThresholds(**OPTIONS, target=0.9).fit(rows)
    rates = model.transform(rows).groupby(BY)["decision"].mean()
    np.testing.assert_allclose(rates, model.groups["selection_rate"], rtol=1e-12)
    assert rates.min() / rates.max() >= 0.9
    assert "unlawful in some settings, US employment" in str(model)


def test_low_scores_can_be_the_favorable_ones(rows):
    risk = rows.assign(score=-rows.score)
    with pytest.raises(sf.DataError, match="favorable_scores='low'"):
        GroupThresholds(**OPTIONS).fit(risk)
    low = GroupThresholds(**OPTIONS, favorable_scores="low").fit(risk).transform(risk)
    assert low["decision"].equals(GroupThresholds(**OPTIONS).fit(rows).transform(rows)["decision"])


def test_small_and_unseen_groups_get_the_common_cutoff_and_no_score_no_decision(rows):
    rows = rows.assign(race=rows.race.mask(rows.index < 8, "tiny"))
    model = GroupThresholds(**OPTIONS).fit(rows)
    assert model.groups.query("not constrained")["race"].tolist() == ["tiny", "tiny"]
    cuts = np.unique(rows.score)
    common = model.groups.query("not constrained")["cutoff"].iloc[0]
    assert ((rows.score >= common) == rows.good).sum() == max(((rows.score >= c) == rows.good).sum() for c in cuts)
    later = pd.DataFrame({"sex": "F", "race": "new", "score": [common, common - 1e-9, None]})
    np.testing.assert_array_equal(model.transform(later)["decision"], [1, 0, np.nan])


def test_spark_gives_the_same_decisions_under_any_partitioning(rows, frame, assert_rows):
    fixed = GroupThresholds(**OPTIONS).fit(frame)
    expected = GroupThresholds(**OPTIONS).fit(rows).transform(rows)
    assert_rows(fixed.transform(frame), expected)
    by_lot = GroupThresholds(**OPTIONS, constraint="equalized_odds").fit(rows)
    first = by_lot.transform(frame).toPandas()
    assert_rows(by_lot.transform(frame.repartition(3)), first)
    np.testing.assert_allclose(first.groupby(BY)["decision"].mean(), by_lot.groups["selection_rate"], atol=0.05)


@pytest.mark.parametrize(
    "wrong",
    [
        {"target": 1.2},
        {"tolerance": 0.1},
        {"constraint": "parity"},
        {"target": 1, "randomize": False},
        {"costs": {"false_positive": 1}},
        {"costs": {"false_positives": 1, "false_negative": 1}},
        {"label": None},
        {"strata": ["zip"]},
        {"protcted": "sex"},
    ],
)
def test_wrong_options_are_refused_before_any_data(wrong):
    with pytest.raises(sf.OptionError):
        GroupThresholds(**OPTIONS | wrong)


@pytest.mark.parametrize("direction", ["high", "low"])
def test_calibration_agrees_with_scikit_learn(people, rows, frame, assert_rows, direction):
    sign = 1 if direction == "high" else -1
    train = people(3000, seed=1).assign(score=lambda d: sign * d.score, w=lambda d: 1 + d.id % 3)
    model = GroupCalibration(**OPTIONS, weight="w", favorable_scores=direction, min_size=100).fit(train)
    expected = pd.Series(np.nan, rows.index)
    for key, part in train.groupby(BY):
        peer = IsotonicRegression(increasing=sign > 0, out_of_bounds="clip").fit(part.score, part.good, part.w)
        inside = (rows.sex == key[0]) & (rows.race == key[1])
        expected[inside] = peer.predict(sign * rows.score[inside])
    found = model.transform(rows.assign(score=sign * rows.score))
    assert_rows(model.transform(frame.withColumn("score", frame.score * sign)), found)
    np.testing.assert_allclose(found["calibrated"], expected, atol=1e-12)
