"""Counted scores, laid out as histograms and as ladders of cut-offs."""

from __future__ import annotations

import sys
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NoReturn

import numpy as np

from sparkfair.counts import outcomes
from sparkfair.counts.counting import checked_counts, count_with
from sparkfair.counts.counts import LEAST_LABELLED_RATIO, Counts
from sparkfair.errors import DataError, LimitError, OptionError
from sparkfair.options.commands import AlternativesOptions
from sparkfair.options.spec import Spec
from sparkfair.text import ROWS, Unit

BEYOND = sys.float_info.max
"""A cut-off past every score. JSON has no infinity."""

_MOST_ENTRIES = 2**26
_FEWEST_POINTS = 20
_MOST_BEYOND_LABELS = 0.05
_FEWEST_LABELS_EXPECTED = 20


def counted(data: Any, spec: Spec) -> Counts:
    return checked_counts(count_with(data, spec, max_cells=AlternativesOptions.max_cells)).marginal(spec.attributes)


def unit_of(spec: Spec) -> Unit:
    """Here a row can have several decisions, so the rows of one person are not called decisions."""
    return ROWS if spec.repeats else spec.unit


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


def beyond_labels(everyone: np.ndarray, labelled: np.ndarray) -> np.ndarray:
    """Of histograms by score, along the last axis: the scores at either end at which hardly anyone has a label."""
    share = labelled.sum(axis=-1, keepdims=True) / everyone.sum(axis=-1, keepdims=True).clip(1)
    surplus = labelled - LEAST_LABELLED_RATIO * share * everyone

    def lowest(surplus: np.ndarray) -> np.ndarray:
        running = np.cumsum(surplus, axis=-1)
        least = running.argmin(axis=-1)[..., None]
        return (np.arange(running.shape[-1]) <= least) & (running.min(axis=-1, keepdims=True) < 0)

    return lowest(surplus) | lowest(surplus[..., ::-1])[..., ::-1]


def require_labels(counts: Counts) -> None:
    """Refuse to weigh cut-offs by labels that followed the decision."""
    if obstacle := counts.label_obstacle():
        _refuse_labels(obstacle, counts.spec)


def require_labels_at_all_scores(counts: Counts) -> None:
    """The same where no decision is named, and it shows only in the scores. Rows without an outcome count too."""
    spec, tally = counts.spec, counts.tally
    name = spec.label or spec.decision
    label, score = tally.columns[name], tally.columns[str(spec.score)]
    x, known = outcomes.scores(score, spec)[score.codes], outcomes.sides(name, label, spec)[label.codes] >= 0
    scored = ~np.isnan(x)
    _, index = np.unique(x[scored], return_inverse=True)
    everyone, labelled = (np.bincount(index, n[scored]) for n in (tally.n, tally.n * known))
    share = everyone[beyond_labels(everyone, labelled)].sum() / everyone.sum()
    if share > _MOST_BEYOND_LABELS and share * labelled.sum() >= _FEWEST_LABELS_EXPECTED:
        _refuse_labels(f"the {share:.0%} of rows with the lowest or highest {spec.score!r} hardly have a label", spec)


def _refuse_labels(obstacle: str, spec: Spec) -> NoReturn:
    raise DataError(
        f"What a new cut-off gains or loses cannot be measured, as {obstacle}. Use rows in which "
        f"{spec.label or spec.decision!r} is known whatever the decision, as from a trial that selected at random. "
        "To compare impact alone, `sf.audit` with `score` gives the ratio at every cut-off."
    )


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
