import itertools

import numpy as np
import pytest
from pyspark.ml.classification import LogisticRegression, MultilayerPerceptronClassifier
from pyspark.ml.feature import VectorAssembler
from scipy.optimize import linprog

import sparkfair as sf
from sparkfair.mitigation import ExponentiatedGradient, ExponentiatedGradientModel
from sparkfair.mitigation.stages import game

OPTIONS = {"protected": ["sex"], "outcome": "good", "favorable": 1}


@pytest.mark.parametrize(("seed", "by_outcome"), [*itertools.product(range(3), [False, True])])
def test_the_game_finds_the_best_mixture_of_all_rules(seed, by_outcome):
    people = np.random.default_rng(seed).integers(1, 100, (3, 2, 8)) * np.array([np.arange(8, 0, -1), np.arange(1, 9)])
    mass = people.sum(axis=2).ravel() * 1.0
    by_value = people.reshape(6, 8) / mass[:, None]  # a rule selects some of a feature's eight values
    cost = mass / mass.sum() * np.tile([1, -1], 3)
    moments = game.moments(mass, mass, by_outcome, 1)

    found = game.solve(cost, moments, 0.005, lambda costs: (None, by_value @ (costs @ by_value < 0)), 100, 1e-9)
    signed = np.concatenate([moments, -moments]) @ by_value
    best = linprog(cost @ by_value, signed, np.full(len(signed), 0.005), bounds=(0, 1))
    assert found.converged
    assert cost @ found.rates == pytest.approx(best.fun, abs=1e-7)
    selected = (found.rates * mass).reshape(3, 2)
    axis = () if by_outcome else 1
    rates, everyone = selected.sum(axis) / mass.reshape(3, 2).sum(axis), selected.sum(axis).sum(0)
    assert abs(rates - everyone / mass.reshape(3, 2).sum(axis).sum(0)).max() < 0.005 + 1e-7


@pytest.mark.slow
@pytest.mark.usefixtures("spark_ml")
def test_a_spark_classifier_meets_the_constraint_and_survives_saving(frame, tmp_path, assert_rows):
    train = VectorAssembler(inputCols=["skill", "zip"], outputCol="features").transform(frame)
    stage = ExponentiatedGradient(**OPTIONS, classifier=LogisticRegression(maxIter=8), max_rounds=3, id="id")
    model = stage.fit(train)
    found = model.transform(train.drop("sex")).drop("features").orderBy("id").toPandas()
    sex = frame.orderBy("id").toPandas()["sex"]
    gap = abs(found.groupby(sex).prediction_chance.mean() - found.prediction_chance.mean()).max()
    assert gap == pytest.approx(model.violation) and gap < 0.01 + 1e-7
    assert (found.prediction == found.good).mean() > 0.73
    model.save(str(tmp_path / "model"))
    loaded = ExponentiatedGradientModel.load(str(tmp_path / "model"))
    assert_rows(loaded.transform(train), found[["id", "prediction"]])


@pytest.mark.usefixtures("spark_ml")
def test_a_classifier_without_weights_is_refused(spark):
    with pytest.raises(sf.OptionError, match="weightCol"):
        ExponentiatedGradient(**OPTIONS, classifier=MultilayerPerceptronClassifier())
