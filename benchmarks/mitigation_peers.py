"""Run one AIF360 method, in AIF360's own environment: METHOD INPUT.parquet OUTPUT.npz.

The input has `group` (0 or 1), `y` and features. For `remover` and `lfr`, `train` marks the rows to fit on.
"""

import sys
import time

import numpy as np
import pandas as pd
from aif360.algorithms.preprocessing import LFR, DisparateImpactRemover, Reweighing
from aif360.datasets import BinaryLabelDataset

GROUPS = {"unprivileged_groups": [{"group": 0}], "privileged_groups": [{"group": 1}]}
LFR_ROWS, LFR_EVALUATIONS = 3000, 30_000  # it takes each gradient by finite differences


def dataset(rows):
    rows = rows.drop(columns="train", errors="ignore")
    return BinaryLabelDataset(df=rows, label_names=["y"], protected_attribute_names=["group"])


def timed(job):
    start = time.perf_counter()
    return job(), time.perf_counter() - start


def reweighing(rows):
    data = dataset(rows)
    runs = (timed(lambda: Reweighing(**GROUPS).fit_transform(data).instance_weights) for _ in range(3))
    return min(runs, key=lambda run: run[1])


def remover(rows):
    """It has no `fit`, so training and test rows are each repaired on their own."""
    features = [name for name in rows if name not in ("group", "y", "train")]
    repaired, seconds = np.empty((len(rows), len(features))), 0.0
    for _, part in rows.groupby("train"):
        data = dataset(part)
        found, taken = timed(lambda data=data: DisparateImpactRemover(1.0, "group").fit_transform(data))
        repaired[part.index] = found.features[:, [found.feature_names.index(name) for name in features]]
        seconds += taken
    return repaired, seconds


def lfr(rows):
    """Scores at each of several weights for fairness, with the group kept out of the features."""

    def blind(part):
        data = dataset(part)
        data.features = np.delete(data.features, data.feature_names.index("group"), axis=1)
        return data

    train, everyone = blind(rows[rows.train].head(LFR_ROWS)), blind(rows)

    def scores(fairness):
        model = LFR(**GROUPS, k=5, Az=fairness, seed=0).fit(train, maxfun=LFR_EVALUATIONS)
        return model.transform(everyone).scores.ravel()

    return timed(lambda: np.array([scores(fairness) for fairness in (2.0, 50.0)]))


if __name__ == "__main__":
    method, source, target = sys.argv[1:]
    methods = {job.__name__: job for job in (reweighing, remover, lfr)}
    values, seconds = methods[method](pd.read_parquet(source))
    np.savez(target, values=values, seconds=seconds)
