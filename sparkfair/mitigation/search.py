"""`sf.alternatives`: the search for a single cut-off that serves the same purpose with less impact."""

from __future__ import annotations

import dataclasses
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from sparkfair.errors import DataError, LimitError, OptionError, listing
from sparkfair.impact import intervals
from sparkfair.impact.criteria import Criteria
from sparkfair.impact.references import small_groups
from sparkfair.mitigation import options
from sparkfair.mitigation.candidates import Candidates
from sparkfair.mitigation.frontier import UNLABELLED, Ladder
from sparkfair.mitigation.membership import group_labels
from sparkfair.mitigation.results import Alternative, Alternatives, Candidate
from sparkfair.mitigation.scores import MAX_CELLS, Scores, require_direction, truth
from sparkfair.sql import as_number, identifier, literal

MAX_GROUPS = 1000
_MARGIN = 1.8  # standard errors. Nine times in ten, two halves of the rows differ by less.


def alternatives(
    data: Any,
    *,
    scores: str | Sequence[str] | None = None,
    max_loss: float = 0.01,
    costs: Mapping[str, float] | None = None,
    selection_rate: tuple[float, float] = (0.0, 1.0),
    favorable_scores: str | None = None,
    min_size: int = Criteria.min_size,
    alpha: float = 0.05,
    seed: int = 0,
    max_cells: int = MAX_CELLS,
    **counting: Any,
) -> Alternatives:
    """Look for a score and one cut-off for everyone that raise the impact ratio at little cost.

    Each candidate's best cut-off is chosen on a random half of the rows and tested on the other half.
    The rows must not be ones that the candidates were trained on.

    Args:
        data: Anything that `sf.count` takes, or Counts with a `score` and a `label`.
        scores: The candidate score columns.
        max_loss: The most utility that may be given up: 0.01 is one point of accuracy.
        costs: `{"false_positive": …, "false_negative": …}`. By default, utility is accuracy.
        selection_rate: The least and the most of all people that a cut-off may select.
        favorable_scores: "high" selects `score >= cutoff`, and "low" selects `score < cutoff`.
        min_size: A group with fewer people, or under 2% of the known rows, is left out of the impact ratio.
        alpha: The chance of confirming any alternative that is none, and one less the intervals' confidence.
        **counting: The options of `sf.count`: `protected`, `label`, and the current practice, which is
            `outcome` or a `cutoff` on the first score. The groups are the intersections of `protected`.
    """
    max_loss, utility = options.number("max_loss", max_loss), options.Utility.of(costs)
    criteria, seed = Criteria.of(alpha=alpha, min_size=min_size), options.whole("seed", seed)
    least, most = _rate_range(selection_rate)
    if favorable_scores is not None:
        options.choice("favorable_scores", favorable_scores, "high", "low")
    candidates = Candidates.of(data, scores, counting, max_cells)
    spec, counts = candidates.spec, candidates.counts
    high = (favorable_scores or ("high" if spec.cutoff is None else spec.favorable[0])) == "high"

    groups, cells, label = counts.groups(spec.protected), counts.cells, truth(counts)
    names, sizes = group_labels(groups), groups.n // len(candidates.missing_numbers)
    judged = ~groups.missing & ~small_groups(sizes, ~groups.missing, criteria)
    if judged.sum() < 2:
        raise DataError("Fewer than two known groups are large enough to compare. Use fewer attributes or bins.")
    if len(groups) > MAX_GROUPS:
        raise LimitError(f"The search takes up to {MAX_GROUPS:,} groups, not {len(groups):,}. Use fewer attributes.")
    row = (groups.grouping.ids * 3 + np.where(label < 0, UNLABELLED, label)) * 2 + cells.favorable
    z, z_test = (intervals.critical(1 - level) for level in (alpha, 2 * alpha / len(candidates.missing_numbers)))

    def ladder_of(people: np.ndarray) -> Ladder:
        return Ladder(people.reshape(len(groups), 3, 2, -1), high, judged, utility)

    frontiers, found = [], []
    for index, (name, marks) in enumerate(candidates.missing_numbers.items()):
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
            change, error = (values[rung].item() for values in held.changes)
            confirmed = gain > 0 and change - z_test * error >= -max_loss
            sql = _selects(name, cutoff, high, marks)
            found.append(Alternative(name, cutoff, sql, confirmed, new, old, gain, change, change - z_test * error))

    first = candidates.cells_of(0)
    today = ladder_of(np.bincount(row[first], cells.n[first], 6 * len(groups)))
    return Alternatives(
        by=spec.protected,
        utility=utility.name,
        max_loss=max_loss,
        alpha=alpha,
        seed=seed,
        high=high,
        rows=dataclasses.asdict(candidates.rows) | {"unlabelled": int(today.people[:, UNLABELLED].sum())},
        left_out_groups=tuple(np.array(names, object)[~judged]),
        current=today.points([-1], None if spec.cutoff is None else spec.score, [spec.cutoff], names, z)[0],
        candidates=tuple(frontiers),
        alternatives=tuple(sorted(found, key=lambda a: (not a.confirmed, -(a.held_out.impact_ratio or 0)))),
    )


def _best_rung(searched: Ladder, held: Ladder, allowed: np.ndarray, max_loss: float, z: float) -> int | None:
    """The rung with the highest ratio, among those far enough inside `max_loss` to be likely to be confirmed."""
    if not all(half.sizes.all() and half.people[:, :UNLABELLED].any() for half in (searched, held)):
        raise DataError("There are too few rows to hold half of them out. Use more rows, or raise `min_size`.")
    (change, error), ratios = searched.changes, searched.ratios
    better = allowed & (ratios > np.nan_to_num(ratios[-1]))
    for margin in (z + _MARGIN, 0):
        if len(rungs := np.flatnonzero(better & (change - margin * error >= -max_loss))):
            return int(rungs[np.lexsort((change[rungs], ratios[rungs]))[-1]])
    return None


def _rate_range(given: Any) -> tuple[float, float]:
    if not isinstance(given, tuple | list) or len(given) != 2:
        raise OptionError(f"`selection_rate` takes the least and the most, such as (0.2, 0.3), not {given!r}.")
    least = options.number("selection_rate", given[0], 0, 1)
    return least, options.number("selection_rate", given[1], least, 1)


def _selects(score: str, cutoff: float, high: bool, marks: Sequence[float]) -> str:
    x = as_number(identifier(score))
    known = [f"abs({x}) < {literal(float('inf'))}", *(f"{x} != {literal(mark)}" for mark in marks)]
    return " AND ".join([f"{x} {'>=' if high else '<'} {literal(cutoff)}", *known])
