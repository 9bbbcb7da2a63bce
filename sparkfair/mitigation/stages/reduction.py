"""The exponentiated-gradient reduction (Agarwal et al.) around a Spark ML classifier."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import numpy as np
from pyspark.sql import functions as F

from sparkfair.engines.opening import dataset_of
from sparkfair.engines.spark.dataset import SparkDataset
from sparkfair.errors import DataError, OptionError
from sparkfair.io.opening import read
from sparkfair.mitigation.membership import NO_OUTCOME, FittedGroups, outcome_lookup
from sparkfair.mitigation.stages import classifiers, game
from sparkfair.mitigation.stages.stage import ESTIMATOR, Fitted, Lots, Stage
from sparkfair.mitigation.utility import Utility
from sparkfair.options.analyses import Costs
from sparkfair.options.declared import Option
from sparkfair.options.kinds import SHARE, choice, whole
from sparkfair.spark.plans import Kept
from sparkfair.spark.sql import identifier
from sparkfair.spark.transfer import fetch


class ExponentiatedGradient(Stage, Costs, Lots):
    """Train the mixture of classifiers with the highest utility whose rates are close in every group.

    The fitted model does not read protected attributes. It adds the classifier's prediction column, where
    1 is favorable, and `<prediction>_chance`, the share of the mixture that selects the row.
    """

    classifier: Option[Any] = Option(
        ESTIMATOR,
        "any Spark ML classifier with a `weightCol`; its label and weight columns are set here",
        required=True,
    )
    constraint: Option[str] = Option(
        choice("demographic_parity", "equalized_odds"), "what must be alike in all groups", "demographic_parity"
    )
    tolerance: Option[float] = Option(SHARE, "the most by which a group's rate may differ from everyone's", 0.01)
    max_rounds: Option[int] = Option(whole(1), "each round trains the classifier at most twice", 25)
    min_size: Option[int] = Option(whole(1), "a rate over fewer rows is not constrained", 30)

    def __post_init__(self) -> None:
        super().__post_init__()
        classifier = classifiers.seeded(self.classifier, self.seed, "weightCol")
        if classifier.isSet("weightCol") and classifier.getWeightCol() != self.weight:
            raise OptionError(f"The classifier has weights. Name them here too: weight={classifier.getWeightCol()!r}.")

    def _fit(self, dataset: Any) -> ExponentiatedGradientModel:
        with self._rows(dataset, self.classifier.getFeaturesCol(), spark=True) as rows:
            counts, by = self._counts(rows)
            counts.require_both_outcomes()
            groups, cells = counts.groups(by), counts.cells
            cell = groups.grouping.ids * 2 + cells.favorable
            n, mass = (np.bincount(cell, amounts, 2 * len(groups)) for amounts in (cells.n, cells.mass))
            moments = game.moments(mass, n, self.constraint == "equalized_odds", self.min_size)
            if len(moments) < 2:
                raise DataError(f"Fewer than two groups have {self.min_size:,} rows. Check `protected` and `min_size`.")
            classifier = classifiers.seeded(self.classifier, self.seed, "weightCol")
            training = _Training(rows.frame, counts, FittedGroups.of(groups, counts.spec), mass, classifier)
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
            output=self.classifier.getPredictionCol(),
            violation=float(np.abs(moments @ found.rates).max()),
            converged=found.converged,
            fits=training.fits,
            id=self.id,
            seed=self.seed,
        )


@dataclass(eq=False, repr=False)
class ExponentiatedGradientModel(Fitted):
    members: list[Any]
    """Spark models, or 0 and 1 for the rules that select no one and everyone."""
    weights: list[float]
    output: str
    violation: float
    """The largest expected gap between a group's rate and everyone's, on the training rows."""
    converged: bool
    """If not, the constraint still holds, but more rounds might raise the utility."""
    fits: int
    id: str | None
    seed: int

    def _transform(self, dataset: Any) -> Any:
        table = SparkDataset(read(dataset))
        lot = table.draws(self.seed, self.id) if len(self.members) > 1 else 0.0
        votes = [
            F.lit(float(member)) if isinstance(member, int) else table.predicted(member, member.getPredictionCol())
            for member in self.members
        ]
        chance: Any = sum(weight * vote for weight, vote in zip(self.weights, votes, strict=True))
        return table.added({self.output: table.decision(chance > lot), f"{self.output}_chance": chance})

    def _describe(self) -> str:
        return (
            f"a mixture of {len(self.members)} rules from {self.fits} fits, within {self.violation:.4f} of "
            f"everyone's rates in each group{'' if self.converged else ', not converged'}"
        )


class _Training:
    """The training rows, each in the cell 2 × group + outcome, and the classifier's answer to costs per cell."""

    def __init__(self, rows: Any, counts: Any, membership: FittedGroups, mass: np.ndarray, classifier: Any) -> None:
        table, spec = dataset_of(rows), counts.spec
        side, size = table.code(outcome_lookup(counts)), F.lit(1.0)
        for name in filter(None, (spec.weight, spec.frequency)):
            size *= table.number(name)
        cell, features = membership.assign(table) * 2 + side, table.raw(classifier.getFeaturesCol())
        frame = table.frame.where((side != NO_OUTCOME) & (size > 0))
        self.kept = Kept(frame.select(features, cell.alias("_cell"), size.alias("_size")))
        self.classifier = classifiers.rewired(classifier, labelCol="_label", weightCol="_weight")
        self.mass, self.fits = mass, 0

    def respond(self, costs: np.ndarray) -> tuple[Any, np.ndarray]:
        """Train on the labels that `costs` prefer, weighted by how much. Give the model and its rate in each cell."""
        table, cell = dataset_of(self.kept.frame), F.col("_cell")
        stakes = np.divide(np.abs(costs), self.mass, out=np.zeros(len(costs)), where=self.mass > 0)
        stakes *= self.mass.sum() / (stakes @ self.mass)
        labelled = {"_label": table.take((costs < 0) * 1.0, cell), "_weight": table.take(stakes, cell) * F.col("_size")}
        model = self.classifier.fit(table.added(labelled).where("_weight > 0"))
        self.fits += 1
        selected = F.sum(F.col(identifier(model.getPredictionCol())) * F.col("_size")).alias("selected")
        totals = fetch(model.transform(self.kept.frame).groupBy(cell).agg(selected))
        found = np.bincount(totals["_cell"].to_numpy(), totals["selected"].to_numpy(), len(costs))
        return model, np.divide(found, self.mass, out=np.zeros(len(costs)), where=self.mass > 0)
