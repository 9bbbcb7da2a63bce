"""Split people at the exact median of a score, however many distinct values it has."""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from sparkfair.counts import outcomes
from sparkfair.counts.counting import count_with
from sparkfair.counts.counts import Counts
from sparkfair.engines.buckets import histograms
from sparkfair.engines.dataset import Dataset
from sparkfair.engines.opening import rereadable
from sparkfair.engines.selection import scores_at
from sparkfair.errors import OptionError, require_unchanged
from sparkfair.meaning.lookup import NEITHER, Lookup
from sparkfair.options.spec import Spec

_SIDE = "(side of the median)"


def split_at_median(counts: Counts | None, data: Any, spec: Spec, below: bool) -> tuple[Counts, float]:
    """Counts of everyone with a score, in which one above the median (or `below` it) is favorable, and the median.

    Counts that hold every distinct score suffice. Otherwise `data` is read, as a rule three times.
    """
    if (name := spec.score) is None:
        raise OptionError("Scoring rates need `score`, the column that holds the tool's score.")

    def cut_at(lower: float, upper: float) -> Spec:
        return spec.cut_at(upper, "low") if below else spec.cut_at(math.nextafter(lower, math.inf), "high")

    if counts and (column := counts.tally.columns[name]).digits is None:
        points, people = outcomes.scores(column, spec), np.bincount(column.codes, counts.tally.n, len(column.values))
        order = np.argsort(points)[: np.count_nonzero(~np.isnan(points))]
        lower, upper = scores_at(np.array([points, points, people])[:, order], None, spec, _middle)
        return Counts(cut_at(lower, upper), counts.tally), lower / 2 + upper / 2
    if data is None:
        raise OptionError("These counts keep the score on a grid, so its exact median needs the rows: give `data`.")
    with rereadable(data, cut_at(0, 0).columns) as table:
        buckets = histograms(table, {name: 0.0}, spec)[name]
        lower, upper = scores_at(buckets, table, spec, _middle)
        halves = _counted(table, cut_at(lower, upper))
    rows, selected = halves.rows, halves.cells.n[halves.cells.favorable].sum()
    require_unchanged(rows.analyzed == buckets[2].sum() >= 2 * selected and rows.total == (counts or halves).rows.total)
    return halves, lower / 2 + upper / 2


def _middle(people: int) -> list[int]:
    return [(people - 1) // 2, people // 2]


def _counted(table: Dataset, spec: Spec) -> Counts:
    """Count by the side of the cut-off alone, which is much faster than keeping the score as a key."""
    side = table.code(Lookup.of_sides(spec, spec.decision))
    halved = spec.with_sides(_SIDE).without_model()
    counts = count_with(table.replaced({_SIDE: side}), halved).marginal(spec.attributes)
    if counts.rows.other_outcome:
        outcomes.refuse_scores(spec.decision, table.tallied(side == NEITHER, [spec.decision]).iloc[:, 0].tolist())
    return counts
