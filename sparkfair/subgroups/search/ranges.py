"""The best range of an axis that has too many to list, from running sums."""

from __future__ import annotations

import numpy as np

from sparkfair.subgroups.search.axes import Axis
from sparkfair.subgroups.search.problem import TIE, Goal

_BLOCK = 1 << 15  # ranges scored at once

Span = tuple[int, int]
"""The codes from the first up to, but without, the second."""


def best_range(axis: Axis, sums: np.ndarray, goal: Goal, bar: float) -> tuple[float, np.ndarray]:
    """The best score and its levels, given each channel's `sums` by code. Exact if any score is over `bar`."""
    running = axis.prepare(sums[..., None])[..., 0]

    def score(span: Span) -> float:
        return float(goal.score(running[:, span[1]] - running[:, span[0]]))

    line = running[:, : axis.regular + 1]
    best = max([(0, axis.size), (axis.regular, axis.size)], key=score)  # no condition, or `(missing)`
    # The range that gains most at the score so far is a better one, until there is none (Dinkelbach).
    while True:
        bar = max(bar, score(best) * (1 + TIE))
        gain, needed = goal.demand(sums[:, : axis.regular], bar, sized=True)
        gained = np.append(0, np.cumsum(gain))
        richest = _richest(gained, line, goal)
        if richest is None or score(richest) <= bar:
            break
        best = richest
    # That proves nothing for the standard score, or under floors that `_richest` does not keep.
    if 0 < goal.power < 1 or goal.floors.keys() - {goal.people}:
        best = max([best, *_leaders(gained, needed, line, goal)], key=score)
    return score(best), (axis.code_of >= best[0]) & (axis.code_of < best[1])


def _richest(gained: np.ndarray, line: np.ndarray, goal: Goal) -> Span | None:
    """The range of the greatest gain among those that hold `min_size` people."""
    latest = np.arange(len(gained)) - 1
    if goal.people is not None:
        people = line[goal.people]
        latest = np.searchsorted(people, people - goal.floors[goal.people], side="right") - 1
    gains = np.where(latest >= 0, gained - np.minimum.accumulate(gained)[latest], -np.inf)
    end = int(gains.argmax())
    if latest[end] < 0:
        return None
    return int(latest[end] - gained[latest[end] :: -1].argmin()), end  # in a tie, the shortest


def _leaders(gained: np.ndarray, needed: float, line: np.ndarray, goal: Goal) -> list[Span]:
    """Score the ranges whose two ends allow the gain `needed`, and give the best of each block."""
    starts = np.flatnonzero(np.maximum.accumulate(gained[::-1])[::-1] - gained > needed)
    ends = np.flatnonzero(gained - np.minimum.accumulate(gained) > needed)
    leaders, step = [], max(1, _BLOCK // len(gained))
    for first in range(0, len(starts), step):
        some = starts[first : first + step]
        later = ends[ends > some[0]]
        scores = goal.score(line.take(later, axis=1)[:, None] - line.take(some, axis=1)[..., None])
        start, end = divmod(int(np.where(later > some[:, None], scores, -np.inf).argmax()), len(later))
        leaders.append((int(some[start]), int(later[end])))
    return leaders
