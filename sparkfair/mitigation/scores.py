"""Counted scores, laid out as histograms and as ladders of cut-offs."""

from __future__ import annotations

import sys
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from sparkfair.counts.counting import checked_counts, count_with
from sparkfair.counts.counts import Counts
from sparkfair.errors import DataError, LimitError, OptionError
from sparkfair.options.commands import AlternativesOptions
from sparkfair.options.spec import Spec

BEYOND = sys.float_info.max
"""A cut-off past every score. JSON has no infinity."""

_MOST_ENTRIES = 2**26
_FEWEST_POINTS = 20


def counted(data: Any, spec: Spec) -> Counts:
    return checked_counts(count_with(data, spec, max_cells=AlternativesOptions.max_cells)).marginal(spec.attributes)


def selects(score: Any, cutoff: Any, high: bool) -> Any:
    """For numbers that are already read, and a cut-off that may differ by row. `Lookup.of_sides` agrees."""
    return score >= cutoff if high else score < cutoff


def truth(counts: Counts) -> np.ndarray:
    """For each cell: 1 qualified, 0 not, negative unknown. It is the label or, without one, the outcome."""
    cells = counts.cells
    return cells.sides[counts.spec.label] if counts.spec.label else cells.favorable.astype(np.int8)


@dataclass(frozen=True)
class Scores:
    """The distinct scores of some cells, in rising order."""

    points: np.ndarray
    cells: np.ndarray
    """The cells that have a score."""
    index: np.ndarray
    """For each of those, a position in `points`."""

    @classmethod
    def of(cls, counts: Counts, among: Any = True, name: str | None = None) -> Scores:
        score, name = counts.cells.score, name or counts.spec.score
        if score is None or counts.spec.score is None:
            raise OptionError("Give `score`: the column that holds a model's numeric score.")
        cells = np.flatnonzero(~np.isnan(score) & among)
        if not len(cells):
            raise DataError(f"No analyzed row has a number in {name!r}.")
        points, index = np.unique(score[cells], return_inverse=True)
        if counts.tally.columns[counts.spec.score].digits and np.ptp(points) < _FEWEST_POINTS * 1e-8 * max(
            1, points[0]
        ):
            raise DataError(f"The values of {name!r} differ too little to be told apart. Centre and rescale them.")
        return cls(points, cells, index)

    def histogram(self, row: np.ndarray, rows: int, amounts: np.ndarray) -> np.ndarray:
        """Total each cell's amount by its `row` and its score."""
        if rows * len(self.points) > _MOST_ENTRIES:
            raise LimitError("There are too many groups to hold every score of each. Use fewer attributes or bins.")
        flat = row[self.cells].astype(np.int64) * len(self.points) + self.index
        return np.bincount(flat, amounts[self.cells], rows * len(self.points)).reshape(rows, -1)

    def cutoffs(self, high: bool) -> np.ndarray:
        """The cut-off at each rung of a `ladder`. It admits `score >= cutoff` if `high`, else `score < cutoff`."""
        rising = np.concatenate([[-BEYOND], self.points[1:], [BEYOND]])
        return rising[::-1] if high else rising


def ladder(histogram: np.ndarray, high: bool) -> np.ndarray:
    """How many are selected at each rung, from no one to everyone, along the last axis."""
    reached = np.cumsum(histogram[..., ::-1] if high else histogram, axis=-1)
    return np.concatenate([np.zeros_like(reached[..., :1]), reached], axis=-1)


def require_direction(hits: np.ndarray, false_hits: np.ndarray, name: str | None, high: bool) -> None:
    """Refuse pooled ladders on which the score clearly ranks the unqualified first."""
    good, bad = hits[-1], false_hits[-1]
    if not (good and bad):
        raise DataError(f"Among the rows with a score in {name!r}, the label must take both of its values.")
    auc = np.diff(false_hits) @ (hits[1:] + hits[:-1]) / (2 * good * bad)
    if auc < 0.5 - max(0.05, np.sqrt(1 / good + 1 / bad)):
        wrong, right = ("high", "low") if high else ("low", "high")
        raise DataError(
            f"People with {wrong} values of {name!r} are less often qualified (AUC {auc:.2f}). Set "
            f"favorable_scores={right!r}, or check which value of the label is favorable."
        )


def spec_with_score(counting: Mapping[str, Any], score: str, scores: Sequence[str]) -> Spec:
    """The definition for one of several `scores`, of which each may have its own `missing` values."""
    own = {
        option: {name: marks for name, marks in given.items() if name == score or name not in scores}
        for option in ("missing", "known")
        if isinstance(given := counting.get(option), Mapping)
    }
    return Spec.of(**{**counting, **own, "score": score})
