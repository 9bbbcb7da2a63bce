"""`sf.alternatives`: the search for a single cut-off that serves the same purpose with less impact."""

from __future__ import annotations

import dataclasses
import math
from typing import Any

import numpy as np

from sparkfair.errors import DataError, LimitError, listing
from sparkfair.impact.references import small_groups
from sparkfair.meaning.numbers import Numbers
from sparkfair.mitigation.membership import group_labels
from sparkfair.mitigation.scores import Scores, require_direction, require_labels, truth
from sparkfair.mitigation.search.candidates import Candidates
from sparkfair.mitigation.search.frontier import UNLABELLED, CutoffTable
from sparkfair.mitigation.search.results import Alternative, Alternatives, Candidate
from sparkfair.mitigation.utility import Utility
from sparkfair.options.analyses import Criteria
from sparkfair.options.commands import AlternativesOptions
from sparkfair.options.declared import takes
from sparkfair.spark.sql import identifier, literal
from sparkfair.stats import intervals

MAX_GROUPS = 1000
_MARGIN = 1.8  # standard errors. Nine times in ten, two halves of the rows differ by less.


@takes(AlternativesOptions)
def alternatives(data: Any, options: AlternativesOptions) -> Alternatives:
    """Look for a score and one cut-off for everyone that raise the impact ratio at little cost.

    Each candidate's best cut-off is chosen on a random half of the rows and tested on the other half.
    The rows must not be ones that the candidates were trained on.

    `data` is anything that `sf.count` takes, or Counts with a `score` and a `label`. The current practice is
    `outcome`, or a `cutoff` on the first score. The groups are the intersections of `protected`.
    """
    max_loss, alpha, seed = float(options.max_loss), options.alpha, options.seed
    criteria, (least, most) = Criteria(small_size=options.min_size), options.selection_rate
    candidates = Candidates.of(data, options)
    spec, counts = candidates.spec, candidates.counts
    require_labels(counts)
    utility = Utility.of(options.costs, spec.unit)
    by_cutoff = spec.cutoff is not None and not options.given("favorable_scores")
    high = (spec.favorable[0] if by_cutoff else options.favorable_scores) == "high"
    groups, cells, label = counts.groups(spec.protected), counts.cells, truth(counts)
    names, sizes = group_labels(groups), groups.n // len(candidates.scores)
    judged = ~groups.missing & ~small_groups(sizes, ~groups.missing, criteria)
    if judged.sum() < 2:
        raise DataError("Fewer than two known groups are large enough to compare. Use fewer attributes or bins.")
    if len(groups) > MAX_GROUPS:
        raise LimitError(f"The search takes up to {MAX_GROUPS:,} groups, not {len(groups):,}. Use fewer attributes.")
    row = (groups.grouping.ids * 3 + np.where(label < 0, UNLABELLED, label)) * 2 + cells.favorable
    z, z_test = (intervals.critical(1 - level) for level in (alpha, 2 * alpha / len(candidates.scores)))

    def ladder_of(people: np.ndarray) -> CutoffTable:
        return CutoffTable(people.reshape(len(groups), 3, 2, -1), high, judged, utility)

    frontiers, found = [], []
    for index, (name, numbers) in enumerate(candidates.scores.items()):
        scored = Scores.of(counts, candidates.cells_of(index), name)
        whole = ladder_of(scored.histogram(row, 6 * len(groups), cells.n))
        if not whole.sizes.all():
            lacking = np.array(names, object)[judged][whole.sizes == 0]
            raise DataError(f"{name!r} has no score for anyone in {listing(lacking, 5)}, so it cannot be compared.")
        false_hits, hits, _ = whole.selected[..., :-1].sum(axis=(0, 2))
        require_direction(hits, false_hits, name, high)
        cutoffs, allowed = scored.cutoffs(high), (whole.selection_rates >= least) & (whole.selection_rates <= most)
        allowed[[0, -2, -1]] = False  # no one, everyone and today's decisions are not cut-offs
        rungs = whole.frontier(allowed)
        points = whole.points(rungs.tolist(), name, cutoffs[rungs].tolist(), names, z)
        frontiers.append(Candidate(name, candidates.rows.analyzed - int(whole.people.sum()), tuple(points)))

        # Halving each cell is a random split of the rows that no engine or row order can change.
        half = np.random.default_rng([seed, index]).binomial(whole.people.astype(np.int64), 0.5)
        searched, held = ladder_of(half * 1.0), ladder_of(whole.people - half)
        if (rung := _best_rung(searched, held, allowed, max_loss, z_test)) is not None:
            cutoff = cutoffs[rung].item()
            new, old = held.points([rung], name, [cutoff], names, z) + held.points([-1], None, [None], names, z)
            gain = held.least_gain(rung, *(side[-1] for side in searched.extremes), z_test)  # type: ignore[call-arg]
            change, least_change = held.changes[0][rung].item(), held.least_changes(z_test)[rung].item()
            confirmed = gain > 0 and least_change >= -max_loss
            sql = _selects(name, cutoff, high, numbers)
            found.append(Alternative(name, cutoff, sql, confirmed, new, old, gain, change, least_change))

    first = candidates.cells_of(0)
    today = ladder_of(np.bincount(row[first], cells.n[first], 6 * len(groups)))
    return Alternatives(
        by=spec.protected,
        utility=utility.name,
        max_loss=max_loss,
        alpha=alpha,
        seed=seed,
        high=high,
        unit=spec.unit.many,
        rows=dataclasses.asdict(candidates.rows) | {"unlabelled": int(today.people[:, UNLABELLED].sum())},
        left_out_groups=tuple(np.array(names, object)[~judged]),
        current=today.points([-1], None if spec.cutoff is None else spec.score, [spec.cutoff], names, z)[0],
        candidates=tuple(frontiers),
        alternatives=tuple(sorted(found, key=lambda a: (not a.confirmed, -(a.held_out.impact_ratio or 0)))),
    )


def _best_rung(searched: CutoffTable, held: CutoffTable, allowed: np.ndarray, max_loss: float, z: float) -> int | None:
    """The rung with the highest ratio, among those far enough inside `max_loss` to be likely to be confirmed."""
    if not all(half.sizes.all() and half.people[:, :UNLABELLED].any() for half in (searched, held)):
        raise DataError("There are too few rows to hold half of them out. Use more rows, or raise `min_size`.")
    (change, _), ratios = searched.changes, searched.ratios
    better = allowed & (ratios > np.nan_to_num(ratios[-1]))
    for margin in (z + _MARGIN, 0):
        if len(rungs := np.flatnonzero(better & (searched.least_changes(margin) >= -max_loss))):
            return int(rungs[np.lexsort((change[rungs], ratios[rungs]))[-1]])
    return None


def _selects(score: str, cutoff: float, high: bool, numbers: Numbers) -> str:
    x = numbers.sql(identifier(score), "double")
    return f"{x} {'>=' if high else '<'} {literal(cutoff)} AND abs({x}) < {literal(math.inf)}"
