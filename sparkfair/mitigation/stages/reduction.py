"""The exponentiated-gradient reduction (Agarwal et al.) around a Spark ML or scikit-learn classifier."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from pyspark.ml import Estimator

from sparkfair.counts.counts import Counts
from sparkfair.engines.dataset import Dataset
from sparkfair.engines.opening import dataset_of
from sparkfair.engines.spark.dataset import SparkDataset
from sparkfair.errors import DataError, OptionError
from sparkfair.io.opening import read
from sparkfair.mitigation.membership import FittedGroups
from sparkfair.mitigation.stages import classifiers, game
from sparkfair.mitigation.stages.learners import Learner, ScikitLearner, SparkLearner, features_of
from sparkfair.mitigation.stages.stage import Fitted, Lots, Stage
from sparkfair.mitigation.utility import Utility
from sparkfair.options.analyses import Costs
from sparkfair.options.declared import Option, Read
from sparkfair.options.kinds import COLUMNS, SHARE, Names, checked, choice, whole

_CLASSIFIER = checked(
    "a Spark ML or scikit-learn classifier",
    lambda value: isinstance(value, Estimator) or hasattr(value, "get_params"),
    "Any",
)


class ExponentiatedGradient(Stage, Costs, Lots):
    """Train the mixture of classifiers with the highest utility whose rates are close in every group.

    The fitted model does not read protected attributes. It adds the classifier's prediction column, where
    1 is favorable, and `<prediction>_chance`, the share of the mixture that selects the row.
    """

    classifier: Option[Any] = Option(
        _CLASSIFIER,
        "a Spark ML classifier with a `weightCol` or, for pandas, a scikit-learn one that takes `sample_weight`",
        required=True,
    )
    features: Names = Read(COLUMNS, "for a scikit-learn classifier: the columns that it learns from", ())
    constraint: Option[str] = Option(
        choice("demographic_parity", "equalized_odds"), "what must be alike in all groups", "demographic_parity"
    )
    tolerance: Option[float] = Option(SHARE, "the most by which two groups' rates may differ", 0.02)
    max_rounds: Option[int] = Option(whole(1), "each round trains the classifier at most twice", 25)
    min_size: Option[int] = Option(whole(1), "a rate over fewer rows is not constrained", 30)

    def __post_init__(self) -> None:
        super().__post_init__()
        if self._on_spark() == bool(self.features):
            raise OptionError("A scikit-learn classifier needs `features`, and a Spark ML one has its `featuresCol`.")
        if not self._on_spark():
            classifiers.weight_keyword(self.classifier)
            return
        classifier = classifiers.seeded(self.classifier, self.seed, "weightCol")
        if classifier.isSet("weightCol") and classifier.getWeightCol() != self.weight:
            raise OptionError(f"The classifier has weights. Name them here too: weight={classifier.getWeightCol()!r}.")

    def _on_spark(self) -> bool:
        return isinstance(self.classifier, Estimator)

    def _learner(self, rows: Dataset, counts: Counts, groups: FittedGroups, mass: np.ndarray) -> Learner:
        if self._on_spark():
            classifier = classifiers.seeded(self.classifier, self.seed, "weightCol")
            return SparkLearner(dataset_of(rows.frame), counts, groups, mass, classifier)
        classifier = classifiers.scikit_seeded(self.classifier, self.seed)
        return ScikitLearner(_in_memory(rows), counts, groups, mass, classifier, self.features)

    def _fit(self, dataset: Any) -> ExponentiatedGradientModel:
        features = self.features or [self.classifier.getFeaturesCol()]
        with self._rows(dataset, *features, spark=self._on_spark()) as rows:
            counts, by = self._counts(rows)
            counts.require_both_outcomes()
            groups, cells = counts.groups(by), counts.cells
            cell = groups.grouping.ids * 2 + cells.favorable
            n, mass = (np.bincount(cell, amounts, 2 * len(groups)) for amounts in (cells.n, cells.mass))
            moments = game.moments(mass, n, self.constraint == "equalized_odds", self.min_size)
            if len(moments.kind) < 2:
                raise DataError(f"Fewer than two groups have {self.min_size:,} rows. Check `protected` and `min_size`.")
            training = self._learner(rows, counts, FittedGroups.of(groups, counts.spec), mass)
            utility = Utility.of(self.costs)
            regret = [utility.true_negative - utility.false_positive, utility.false_negative - utility.true_positive]
            cost = mass / mass.sum() * np.tile(regret, len(groups)) / np.abs(regret).max()
            found = game.solve(
                cost, moments, self.tolerance, training.respond, self.max_rounds, 0.25 / np.sqrt(n.sum())
            )
        used = [
            (member, weight) for member, weight in zip(found.members, found.weights.tolist(), strict=True) if weight
        ]
        return ExponentiatedGradientModel(
            members=[member for member, _ in used],
            weights=[weight for _, weight in used],
            output=self.classifier.getPredictionCol() if self._on_spark() else "prediction",
            violation=float(np.abs(moments.matrix @ found.rates).max()),
            converged=found.converged,
            fits=training.fits,
            id=self.id,
            seed=self.seed,
            gap=moments.widest_gap(found.rates),
            features=list(self.features),
        )


@dataclass(eq=False, repr=False)
class ExponentiatedGradientModel(Fitted):
    members: list[Any]
    """Fitted classifiers, or 0 and 1 for the rules that select no one and everyone."""
    weights: list[float]
    output: str
    violation: float
    """The largest expected gap between a group's rate and everyone's, on the training rows."""
    converged: bool
    """If not, the constraint still holds, but more rounds might raise the utility."""
    fits: int
    id: str | None
    seed: int
    gap: float | None = None
    """The largest expected gap between two groups' rates, on the training rows. Release 0.1.0 did not record it."""
    features: Sequence[str] = ()
    """The columns that scikit-learn members read."""

    def _transform(self, dataset: Any) -> Any:
        table = _in_memory(dataset_of(dataset)) if self.features else SparkDataset(read(dataset))
        lot = table.draws(self.seed, self.id) if len(self.members) > 1 else 0.0
        votes = [self._vote(table, member) for member in self.members]
        chance: Any = sum(weight * vote for weight, vote in zip(self.weights, votes, strict=True))
        return table.added({self.output: table.decision(chance > lot), f"{self.output}_chance": chance})

    def _vote(self, table: Any, member: Any) -> Any:
        if isinstance(member, int):
            return table.constant(float(member))
        if self.features:
            return member.predict(features_of(table, self.features))
        return table.predicted(member, member.getPredictionCol())

    def _describe(self) -> str:
        within = f"each group's rates within {self.violation:.4f} of everyone's"
        if self.gap is not None:
            within = f"the groups' rates within {self.gap:.4f} of each other"
        ending = "" if self.converged else ", not converged"
        return f"a mixture of {len(self.members)} rules from {self.fits} fits, with {within}{ending}"


def _in_memory(table: Dataset) -> Dataset:
    if isinstance(table, SparkDataset):
        raise OptionError("A scikit-learn classifier needs a pandas table. Give one, or use a Spark ML classifier.")
    return table
