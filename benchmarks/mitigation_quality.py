"""Held-out fairness and accuracy of each method beside its counterpart: `python -m benchmarks.mitigation_quality`.

The protected attribute is sex, which is not a feature. The learner is logistic regression: Spark's inside our
reduction, and otherwise scikit-learn's on both sides. A randomized rule is scored by its expectation.
"""

from __future__ import annotations

import sys
from collections.abc import Iterator

import numpy as np
import pandas as pd
from fairlearn import postprocessing, preprocessing, reductions
from pyspark.ml import classification, feature
from sklearn.isotonic import IsotonicRegression
from sklearn.linear_model import LogisticRegression

from benchmarks.environments import GivenScore, ask_aif360
from benchmarks.inputs import SCRATCH, SHARED, spark
from sparkfair import mitigation

ACS_ROWS = 100_000
TARGET = {"protected": "group", "outcome": "y", "favorable": 1}
SCORED = {"protected": "group", "score": "score", "label": "y", "favorable": 1}
LOTS = 20
TITLES = {"adult": "Adult", "acs_income": "ACS income"}


def adult() -> tuple[pd.DataFrame, list[str]]:
    rows = pd.read_csv(SHARED / "adult.csv", skipinitialspace=True)
    numbers = rows[["age", "education-num", "capital-gain", "capital-loss", "hours-per-week"]]
    return prepared(
        numbers, rows[["workclass", "marital-status", "occupation"]], rows.sex == "Male", rows.income == ">50K"
    )


def acs_income() -> tuple[pd.DataFrame, list[str]]:
    rows = pd.read_parquet(SHARED / "acs_income.parquet").sample(ACS_ROWS, random_state=0)
    codes = rows[["COW", "MAR"]].assign(occupation=rows.OCCP // 500).astype(str)
    return prepared(rows[["AGEP", "SCHL", "WKHP"]], codes, rows.SEX == 1, rows.income_gt_50k == 1)


def prepared(
    numbers: pd.DataFrame, codes: pd.DataFrame, male: pd.Series, y: pd.Series
) -> tuple[pd.DataFrame, list[str]]:
    """Shuffled rows of standardized numbers and one-hot codes, 70% marked `train`, and the numbers' names."""
    x = pd.concat([(numbers - numbers.mean()) / numbers.std(), pd.get_dummies(codes)], axis=1).astype(float)
    x.columns = [f"x{i}" for i in range(x.shape[1])]
    rows = x.assign(group=male.astype(int), y=y.astype(int)).sample(frac=1, random_state=0).reset_index(drop=True)
    return rows.assign(train=rows.index < 0.7 * len(rows)), list(x.columns[: numbers.shape[1]])


def compared(rows: pd.DataFrame, numeric: list[str]) -> Iterator[tuple[str, np.ndarray, str, np.ndarray | None]]:
    """Each method's chance of selecting each test row, then its counterpart's."""
    features = [name for name in rows if name.startswith("x")]
    train, test = rows[rows.train], rows[~rows.train]

    def learner() -> LogisticRegression:
        return LogisticRegression(max_iter=500)

    def learned(fit_on: pd.DataFrame, scored: pd.DataFrame = test, weights=None, columns=features) -> np.ndarray:
        return learner().fit(fit_on[columns], fit_on.y, weights).predict(scored[columns])

    def learned_from(changed: pd.DataFrame) -> np.ndarray:
        return learned(changed[changed.train], changed[~changed.train])

    yield "No mitigation", learned(train), "", None

    weights, _ = ask_aif360("reweighing", train[["group", "y"]])
    ours = mitigation.Reweighing(**TARGET).fit(train).transform(train)["weight"]
    np.testing.assert_allclose(ours, weights, rtol=1e-12)
    reweighed = learned(train, weights=weights)
    yield "Reweighing", learned(train, weights=ours), "AIF360", reweighed
    for method in ("over", "under"):
        resampled = mitigation.Resampling(**TARGET, method=method).fit(train).transform(train)
        yield f"Resampling, {method}", learned(resampled), "AIF360 reweighing", reweighed

    theirs = rows.copy()
    theirs[numeric], _ = ask_aif360("remover", rows[[*numeric, "group", "y", "train"]])
    repaired = mitigation.DisparateImpactRemover(protected="group", features=numeric).fit(train).transform(rows)
    yield "Remover, level 1", learned_from(repaired), "AIF360", learned_from(theirs)

    scores, _ = ask_aif360("lfr", rows)
    for fairness, peer_fairness, score in zip((0.4, 10), (2, 50), scores, strict=True):
        stage = mitigation.FairRepresentation(**TARGET, features=features, prototypes=5, fairness=fairness)
        ours = stage.fit(train).transform(test)["prototype_score"].to_numpy()
        yield (
            f"Representation, fairness {fairness}",
            ours > 0.5,
            f"AIF360, Az {peer_fairness}",
            score[~rows.train] > 0.5,
        )

    remover = preprocessing.CorrelationRemover(sensitive_feature_ids=["group"]).fit(train[[*features, "group"]])
    theirs = rows.copy()
    theirs[features] = remover.transform(rows[[*features, "group"]])
    stage = mitigation.DisparateImpactRemover(protected="group", features=features, match="mean")
    ours = learned_from(stage.fit(train).transform(rows))
    yield "Remover, means", ours, "Fairlearn CorrelationRemover", learned_from(theirs)

    kept = mitigation.ProxyRemover(**TARGET, features=features, threshold=0.15).fit(train).kept
    yield "Proxy removal, threshold 0.15", learned(train, columns=kept), "", None

    rows.to_parquet(path := SCRATCH / "mitigation-quality.parquet")
    frame = spark().read.parquet(str(path))
    frame = feature.VectorAssembler(inputCols=features, outputCol="features").transform(frame)
    for constraint, moment in (
        ("demographic_parity", reductions.DemographicParity),
        ("equalized_odds", reductions.EqualizedOdds),
    ):
        classifier = classification.LogisticRegression(maxIter=40)
        stage = mitigation.ExponentiatedGradient(**TARGET, classifier=classifier, constraint=constraint)
        scored = stage.fit(frame.where("train")).transform(frame.where("NOT train"))
        ours = scored.select("prediction_chance").toPandas()["prediction_chance"].to_numpy()
        peer = reductions.ExponentiatedGradient(learner(), moment(difference_bound=0.01))
        peer.fit(train[features], train.y, sensitive_features=train.group)
        yield f"Reduction, {constraint.replace('_', ' ')}", ours, "Fairlearn", peer._pmf_predict(test[features])[:, 1]

    model = learner().fit(train[features], train.y)
    train, test = (part.assign(score=model.predict_proba(part[features])[:, 1]) for part in (train, test))
    for name, options, constraint in (
        ("ratio 1", {"target": 1}, "demographic_parity"),
        ("equal opportunity", {"constraint": "equal_opportunity"}, "true_positive_rate_parity"),
        ("equalized odds", {"constraint": "equalized_odds"}, "equalized_odds"),
    ):
        fitted = mitigation.GroupThresholds(**SCORED, **options).fit(train)
        ours = fitted.transform(pd.concat([test[["group", "score"]]] * LOTS))["decision"].to_numpy()
        peer = postprocessing.ThresholdOptimizer(
            estimator=GivenScore(), constraints=constraint, predict_method="predict"
        )
        peer.fit(train[["score"]], train.y, sensitive_features=train.group)
        chance = peer._pmf_predict(test[["score"]], sensitive_features=test.group)[:, 1]
        yield f"Thresholds, {name}", ours.reshape(LOTS, -1).mean(axis=0), "Fairlearn", chance
    fixed = mitigation.GroupThresholds(**SCORED).fit(train).transform(test)["decision"].to_numpy()
    yield "Thresholds, ratio 0.8", fixed, "", None

    fits = [IsotonicRegression(out_of_bounds="clip").fit(part.score, part.y) for _, part in train.groupby("group")]
    theirs = np.choose(test.group, [fit.predict(test.score) for fit in fits])
    ours = mitigation.GroupCalibration(**SCORED).fit(train).transform(test)["calibrated"].to_numpy()
    yield "Calibration", ours >= 0.5, "scikit-learn, by group", theirs >= 0.5

    today = train.assign(today=(train.score >= 0.5).astype(int))
    best = mitigation.alternatives(today, **SCORED, outcome="today").best
    if best:
        yield "Single cut-off, loss 0.01", (test.score >= best.cutoff).to_numpy(), "", None


def figures(test: pd.DataFrame, chance: np.ndarray | None) -> list[str]:
    """The impact ratio, the larger gap in true or false positive rates, and the accuracy."""
    if chance is None:
        return [""] * 3
    selected = pd.Series(chance, test.index, float)
    rates, by_label = selected.groupby(test.group).mean(), selected.groupby([test.group, test.y]).mean()
    ratio = f"{rates.min() / rates.max():.3f}" if rates.max() else "none selected"
    return [
        ratio,
        f"{(by_label[1] - by_label[0]).abs().max():.3f}",
        f"{100 * np.where(test.y, selected, 1 - selected).mean():.2f}",
    ]


def main(names: list[str]) -> None:
    for name in names or TITLES:
        rows, numeric = {"adult": adult, "acs_income": acs_income}[name]()
        test = rows[~rows.train]
        print(f"\n| {TITLES[name]} | ratio | odds gap | accuracy | counterpart | ratio | odds gap | accuracy |")
        print("|---|--:|--:|--:|---|--:|--:|--:|")
        for method, ours, peer, theirs in compared(rows, numeric):
            print(f"| {' | '.join([method, *figures(test, ours), peer, *figures(test, theirs)])} |", flush=True)


if __name__ == "__main__":
    main(sys.argv[1:])
