import itertools
import pickle

import numpy as np
import pytest
from pyspark.ml.classification import LogisticRegression, MultilayerPerceptronClassifier
from pyspark.ml.feature import VectorAssembler
from scipy.optimize import linprog
from sklearn import linear_model
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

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
    pairs = [
        pair for pair in itertools.permutations(range(len(moments.kind)), 2) if len(set(moments.kind[[*pair]])) == 1
    ]
    gaps = np.array([moments.matrix[one] - moments.matrix[other] for one, other in pairs]) @ by_value
    best = linprog(cost @ by_value, gaps, np.full(len(gaps), 0.005), bounds=(0, 1))
    assert found.converged
    assert cost @ found.rates == pytest.approx(best.fun, abs=1e-7)
    selected, axis = (found.rates * mass).reshape(3, 2), () if by_outcome else 1
    assert np.ptp(selected.sum(axis) / mass.reshape(3, 2).sum(axis), axis=0).max() < 0.005 + 1e-7


@pytest.mark.parametrize("constraint", ["demographic_parity", "equalized_odds"])
def test_a_scikit_learn_classifier_keeps_the_gap_that_the_audit_measures(rows, constraint, tmp_path):
    classifier = make_pipeline(StandardScaler(), linear_model.LogisticRegression())
    options = OPTIONS | {"protected": ["sex", "race"], "features": ["skill", "zip"], "tolerance": 0.05}
    model = ExponentiatedGradient(**options, classifier=classifier, constraint=constraint).fit(rows)
    found = pickle.loads(pickle.dumps(model)).transform(rows.drop(columns=["sex", "race"]))
    events = [rows.good] if constraint == "equalized_odds" else [rows.good * 0]
    rates = found.prediction_chance.groupby([*events, rows.sex, rows.race]).mean().groupby(level=0)
    assert (rates.max() - rates.min()).max() == pytest.approx(model.gap) == pytest.approx(0.05)
    assert (found.prediction == rows.good).mean() > 0.65
    with pytest.raises(sf.OptionError, match="joblib"):
        model.save(str(tmp_path / "model"))
    assert not list(tmp_path.iterdir())


def test_a_scikit_learn_classifier_needs_features_and_weights():
    with pytest.raises(sf.OptionError, match="needs `features`"):
        ExponentiatedGradient(**OPTIONS, classifier=linear_model.LogisticRegression())
    with pytest.raises(sf.OptionError, match="sample_weight"):
        ExponentiatedGradient(**OPTIONS, classifier=KNeighborsClassifier(), features="skill")


@pytest.mark.slow
@pytest.mark.usefixtures("spark_ml")
def test_a_spark_classifier_meets_the_constraint_and_survives_saving(frame, tmp_path, assert_rows):
    train = VectorAssembler(inputCols=["skill", "zip"], outputCol="features").transform(frame)
    stage = ExponentiatedGradient(**OPTIONS, classifier=LogisticRegression(maxIter=8), max_rounds=3, id="id")
    model = stage.fit(train)
    found = model.transform(train.drop("sex")).drop("features").orderBy("id").toPandas()
    sex = frame.orderBy("id").toPandas()["sex"]
    gap = np.ptp(found.groupby(sex).prediction_chance.mean().to_numpy())
    assert gap == pytest.approx(model.gap) and gap < 0.02 + 1e-7
    assert (found.prediction == found.good).mean() > 0.73
    model.save(str(tmp_path / "model"))
    loaded = ExponentiatedGradientModel.load(str(tmp_path / "model"))
    assert_rows(loaded.transform(train), found[["id", "prediction"]])


@pytest.mark.usefixtures("spark_ml")
def test_a_classifier_without_weights_is_refused(spark):
    with pytest.raises(sf.OptionError, match="weightCol"):
        ExponentiatedGradient(**OPTIONS, classifier=MultilayerPerceptronClassifier())
