"""Learned fair representations (Zemel et al.): fitted on a stratified subsample, applied on the cluster."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import numpy as np

from sparkfair.engines.dataset import Dataset
from sparkfair.engines.opening import dataset_of
from sparkfair.errors import DataError, LimitError, listing
from sparkfair.meaning.numbers import Numbers
from sparkfair.mitigation.membership import NO_OUTCOME, FittedGroups, outcome_lookup
from sparkfair.mitigation.stages.prototypes import Objective
from sparkfair.mitigation.stages.stage import Fitted, Lots, Stage
from sparkfair.options.declared import Option, Read
from sparkfair.options.kinds import AMOUNT, COLUMN, COLUMNS, Names, whole

MAX_NUMBERS = 20_000_000


class FairRepresentation(Stage, Lots):
    """Describe each person by soft membership in prototypes that every group uses equally often.

    The fitted model does not read protected attributes. It adds `<output>_0`, `<output>_1`, … (the
    memberships, which add up to 1) and `<output>_score` (the chance of a favorable outcome that they imply).
    """

    _cannot_honour = ("frequency",)

    features: Names = Read(COLUMNS, "numeric columns; a missing value is taken as the mean", required=True)
    prototypes: Option[int] = Option(whole(2, 50), "how many there are", 10)
    fairness: Option[float] = Option(AMOUNT, "the weight of the gap between groups, against 1 for the log loss", 1.0)
    reconstruction: Option[float] = Option(AMOUNT, "the weight of the squared error in rebuilding the features", 0.01)
    sample_size: Option[int] = Option(whole(100), "about how many rows reach the driver", 20_000)
    max_iterations: Option[int] = Option(whole(1), "the optimiser's most steps", 500)
    min_size: Option[int] = Option(whole(1), "a smaller group is left out of the gap", 30)
    output: Option[str] = Option(COLUMN, "begins the names of the added columns", "prototype")

    def _fit(self, dataset: Any) -> FairRepresentationModel:
        with self._rows(dataset, *self.features, self.id) as rows:
            counts, by = self._counts(rows)
            counts.require_both_outcomes()
            groups = counts.groups(by)
            large = np.flatnonzero(groups.n >= self.min_size)
            if len(large) < 2:
                raise DataError(f"Fewer than two groups have {self.min_size:,} rows. Check `protected` and `min_size`.")
            if self.sample_size * (len(self.features) + len(large)) > MAX_NUMBERS:
                raise LimitError(f"`sample_size` × (features + groups) is over {MAX_NUMBERS:,}. Lower one of them.")
            factors = np.zeros((len(groups) + 1, NO_OUTCOME + 1))
            sizes = np.column_stack([groups.n - groups.selected, groups.selected])
            factors[:-1, :NO_OUTCOME] = np.minimum(1, _quota(sizes.ravel(), self.sample_size) / np.maximum(sizes, 1))
            marks = {name: counts.spec.missing_numbers(name) for name in self.features}
            sample = self._sample(rows, counts, FittedGroups.of(groups, counts.spec), marks, factors)

        cell, x = sample[:, 0].astype(int), sample[:, 2:]
        share = sample[:, 1] / factors.ravel()[cell]
        share /= share.sum()
        known = ~np.isnan(x)
        if empty := [name for name, mass in zip(self.features, share @ known, strict=True) if not mass]:
            raise DataError(f"No sampled row has a number in {listing(empty)}. Encode text as numeric columns first.")
        centre = share @ np.nan_to_num(x) / (share @ known)
        x = np.where(known, x - centre, 0)
        spread = np.sqrt(share @ x**2)
        spread[spread <= 1e-12 * np.abs(centre)] = np.inf  # a constant says nothing
        group, side = np.divmod(cell, NO_OUTCOME + 1)
        means = (group == large[:, None]) * share
        means = means[means.any(axis=1)]
        means /= means.sum(axis=1, keepdims=True)
        objective = Objective(x / spread, side, share, means, self.fairness, self.reconstruction)
        best = objective.minimised(self.prototypes, self.max_iterations, self.seed)
        slopes, intercepts = objective.logits(best)
        fitted = [values.tolist() for values in (centre, slopes / spread, intercepts, objective.unpack(best)[1])]
        return FairRepresentationModel(marks, len(x), self.output, *fitted)

    def _sample(
        self, table: Dataset, counts: Any, membership: FittedGroups, marks: dict[str, list[float]], factors: np.ndarray
    ) -> np.ndarray:
        """Rows of cell, weight and features, in an order that does not depend on the source's."""
        cell = membership.assign(table) * (NO_OUTCOME + 1) + table.code(outcome_lookup(counts))
        weight = table.number(counts.spec.weight) if counts.spec.weight else table.constant(1.0)
        numbers = {f"x{i}": table.number(name, Numbers(marks[name])) for i, name in enumerate(self.features)}
        key = {"id": table.raw(self.id)} if self.id else {}
        narrow = table.selected({"cell": cell, "weight": weight, **numbers, **key})
        drawn = narrow.resampled(narrow.raw("cell"), factors, self.seed, self.id and "id")
        sample = dataset_of(drawn).collected()[["cell", "weight", *numbers]].to_numpy(float)
        return sample[np.lexsort(sample.T)]


@dataclass(eq=False, repr=False)
class FairRepresentationModel(Fitted):
    features: dict[str, list[float]]
    """Each feature, with the numbers that mean it is missing."""
    sampled: int
    output: str
    centre: list[float]
    slopes: list[list[float]]
    intercepts: list[float]
    chances: list[float]

    def _transform(self, dataset: Any) -> Any:
        table = dataset_of(dataset)
        numbers = [table.number(name, Numbers(marks)) for name, marks in self.features.items()]
        centred = [table.where(x > -np.inf, x - centre, 0.0) for x, centre in zip(numbers, self.centre, strict=True)]
        member = table.softmax(centred, np.array(self.slopes), np.array(self.intercepts))
        score = sum(share * chance for share, chance in zip(member, self.chances, strict=True))
        return table.added({f"{self.output}_{name}": x for name, x in (*enumerate(member), ("score", score))})

    def _describe(self) -> str:
        return f"{len(self.chances)} prototypes of {len(self.features)} features, from {self.sampled:,} sampled rows"


def _quota(sizes: np.ndarray, total: int) -> int:
    """The most rows to take from each stratum, so that the smaller ones are kept whole and `total` is reached."""
    rising = np.sort(sizes)
    left = total - np.cumsum(rising) + rising
    return max(2, int((left // np.arange(len(rising), 0, -1)).max()))
