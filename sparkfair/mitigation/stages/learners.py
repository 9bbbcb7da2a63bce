"""A user's classifier as the reduction's learner: given a cost for selecting each cell, it trains a rule."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import Any

import numpy as np
from pyspark.sql import functions as F

from sparkfair.counts.counts import Counts
from sparkfair.engines.dataset import Dataset
from sparkfair.engines.opening import dataset_of
from sparkfair.mitigation.membership import NO_OUTCOME, FittedGroups, outcome_lookup
from sparkfair.mitigation.stages import classifiers
from sparkfair.spark.plans import Kept
from sparkfair.spark.sql import identifier
from sparkfair.spark.transfer import fetch


class Learner(ABC):
    """Holds the training rows, each in the cell 2 × group + outcome."""

    def __init__(self, table: Dataset, counts: Counts, membership: FittedGroups, mass: np.ndarray) -> None:
        side, self._size = table.code(outcome_lookup(counts)), table.constant(1.0)
        for name in filter(None, (counts.spec.weight, counts.spec.frequency)):
            self._size = self._size * table.number(name)
        self._cell = membership.assign(table) * 2 + side
        self._usable = (side != NO_OUTCOME) & (self._size > 0)
        self._mass, self.fits = mass, 0

    def respond(self, costs: np.ndarray) -> tuple[Any, np.ndarray]:
        """Train on the labels that `costs` prefer, weighted by how much. Give the model and its rate in each cell."""
        stakes = np.divide(np.abs(costs), self._mass, out=np.zeros(len(costs)), where=self._mass > 0)
        stakes *= self._mass.sum() / (stakes @ self._mass)
        model, selected = self._train((costs < 0) * 1.0, stakes)
        self.fits += 1
        return model, np.divide(selected, self._mass, out=np.zeros(len(costs)), where=self._mass > 0)

    @abstractmethod
    def _train(self, labels: np.ndarray, stakes: np.ndarray) -> tuple[Any, np.ndarray]:
        """From a label and a weight for each cell: the model, and the mass that it selects in each cell."""


class SparkLearner(Learner):
    def __init__(
        self, table: Dataset, counts: Counts, membership: FittedGroups, mass: np.ndarray, classifier: Any
    ) -> None:
        super().__init__(table, counts, membership, mass)
        columns = table.raw(classifier.getFeaturesCol()), self._cell.alias("_cell"), self._size.alias("_size")
        self._kept = Kept(table.frame.where(self._usable).select(*columns))
        self._classifier = classifiers.rewired(classifier, labelCol="_label", weightCol="_weight")

    def _train(self, labels: np.ndarray, stakes: np.ndarray) -> tuple[Any, np.ndarray]:
        table, cell = dataset_of(self._kept.frame), F.col("_cell")
        labelled = {"_label": table.take(labels, cell), "_weight": table.take(stakes, cell) * F.col("_size")}
        model = self._classifier.fit(table.added(labelled).where("_weight > 0"))
        selected = F.sum(F.col(identifier(model.getPredictionCol())) * F.col("_size")).alias("selected")
        totals = fetch(model.transform(self._kept.frame).groupBy(cell).agg(selected))
        return model, np.bincount(totals["_cell"].to_numpy(), totals["selected"].to_numpy(), len(labels))


class ScikitLearner(Learner):
    def __init__(
        self,
        table: Dataset,
        counts: Counts,
        membership: FittedGroups,
        mass: np.ndarray,
        classifier: Any,
        features: Sequence[str],
    ) -> None:
        super().__init__(table, counts, membership, mass)
        self._features = features_of(table, features)[self._usable]
        self._cell, self._size, self._classifier = self._cell[self._usable], self._size[self._usable], classifier

    def _train(self, labels: np.ndarray, stakes: np.ndarray) -> tuple[Any, np.ndarray]:
        from sklearn.base import clone

        weights = {classifiers.weight_keyword(self._classifier): stakes[self._cell] * self._size}
        model = clone(self._classifier).fit(self._features, labels[self._cell].astype(int), **weights)
        return model, np.bincount(self._cell, model.predict(self._features) * self._size, len(labels))


def features_of(table: Dataset, names: Sequence[str]) -> Any:
    return table.frame[[table.actual(name) for name in names]].set_axis(list(names), axis=1)
