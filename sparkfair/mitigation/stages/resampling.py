"""Resample rows until every group has the same rate of favorable outcomes."""

from __future__ import annotations

import re
from dataclasses import dataclass
from typing import Any

import numpy as np
from pyspark.ml import Transformer

from sparkfair.engines.opening import dataset_of
from sparkfair.errors import OptionError
from sparkfair.mitigation.membership import FittedGroups, outcome_lookup
from sparkfair.mitigation.stages.reweighing import Balancing, FactorModel, factor_figures, independent, mass_by_outcome
from sparkfair.mitigation.stages.stage import ESTIMATOR, Lots
from sparkfair.options.declared import Option
from sparkfair.options.kinds import choice


class _Resampler(Balancing, Lots):
    _cannot_honour = ("weight", "frequency")

    method: Option[str] = Option(
        choice("over", "under", "both"), "only repeat rows, only drop them, or keep each group's size", "over"
    )

    def _fit(self, dataset: Any) -> Any:
        counts, by = self._counts(dataset)
        counts.require_both_outcomes()
        groups = counts.groups(by)
        rows, balanced = mass_by_outcome(groups, self.one_sided)
        wanted = independent(rows, balanced)
        if self.method != "both":
            untouched = np.min if self.method == "over" else np.max
            wanted[balanced] /= untouched(wanted[balanced] / rows[balanced], axis=1, keepdims=True)
        figures = factor_figures(groups, rows, np.maximum(np.rint(wanted), rows > 0))
        membership = FittedGroups.of(groups, counts.spec)
        return ResamplingModel(membership, self.unseen, figures, outcome_lookup(counts), self.id, self.seed)


class Resampling(_Resampler, Transformer):
    """Repeat or drop rows, for learners that take no weights. Sizes are exact to the nearest row.

    In a Pipeline, use `Resampling(...).before(classifier)`.
    """

    def before(self, classifier: Any) -> ResampledTraining:
        """One estimator that trains `classifier` on resampled rows. Its model is the classifier's own."""
        return ResampledTraining(classifier=classifier, **self.given())

    def _transform(self, dataset: Any) -> Any:
        # A Pipeline calls this, and not `fit`, on a stage that is also a Transformer.
        raise OptionError(
            "Resampling cannot be a stage of its own, as the fitted pipeline would drop and repeat the people whom it "
            "scores. Use the one stage Resampling(...).before(classifier), or call fit(rows).transform(rows)."
        )


class ResampledTraining(_Resampler):
    """Train an estimator, or a Pipeline, on resampled rows."""

    classifier: Option[Any] = Option(ESTIMATOR, "what to train", required=True)

    def _fit(self, dataset: Any) -> Any:
        return self.classifier.fit(super()._fit(dataset).transform(dataset))


@dataclass(eq=False, repr=False)
class ResamplingModel(FactorModel):
    id: str | None
    seed: int
    in_pipeline: bool = False
    """Set for a stage of a saved PipelineModel, which passes rows through: it scores people who await a decision."""

    _neutral = "is kept once"

    def _loaded_from(self, folder: str) -> None:
        self.in_pipeline |= bool(re.search(rf"[/\\]stages[/\\]\d+_{re.escape(self.uid)}/?$", folder))

    def _transform(self, dataset: Any) -> Any:
        if self.in_pipeline:
            return dataset
        table = dataset_of(dataset)
        return table.resampled(self._cell(table), self._factors(), self.seed, self.id)
