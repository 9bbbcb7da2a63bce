"""The rules worth testing in a comparison, and each one's share of the chance of a false alarm."""

from __future__ import annotations

import math
from collections.abc import Iterator

import numpy as np

from sparkfair.nightly.watch.comparison import Comparison
from sparkfair.nightly.watch.panel import Panel, share
from sparkfair.subgroups.search.axes import Axis, Choice
from sparkfair.subgroups.search.exact import best_of
from sparkfair.subgroups.search.problem import Goal, WeightedCells

_SHARE_BY_CONDITIONS = (0.5, 0.3, 0.2)
MOST_CONDITIONS = len(_SHARE_BY_CONDITIONS)
_LEAST_SCORE = 3.0
"""Far under any that could be significant, though the search's score is only near the test's."""


class Proposals:
    def __init__(self, panel: Panel, most_conditions: int | None, deadline: float) -> None:
        self._axes, self._codes, self._deadline = panel.axes, panel.codes, deadline
        self._most = min(most_conditions or MOST_CONDITIONS, MOST_CONDITIONS, len(self._axes))
        self._spans = [spans_of(axis) for axis in self._axes]
        self.unfinished = False

    def of(self, comparison: Comparison, sign: int) -> Iterator[Choice]:
        """The clearest rise (1) or fall (-1) in each attribute, and then in subgroups of several conditions."""
        surplus, variance = comparison.surplus(sign), comparison.variance
        for axis, codes, (starts, ends) in zip(self._axes, self._codes, self._spans, strict=True):
            running = (np.append(0, np.bincount(codes, each, axis.size).cumsum()) for each in (surplus, variance))
            gained, spread = (each[ends] - each[starts] for each in running)
            scores = share(gained, np.sqrt(np.maximum(spread * (1 - share(spread, variance.sum())), 0)))
            if scores[top := scores.argmax()] > _LEAST_SCORE:
                yield {axis.name: (axis.code_of >= starts[top]) & (axis.code_of < ends[top])}
        cells = np.flatnonzero(variance)
        if not (surplus[cells] > 0).any():
            return
        table = WeightedCells(self._axes, self._codes, np.array([surplus, variance])).take(cells).merged()
        steepest, most = float((table.values[0] / table.values[1]).max()), self._most
        least = float(share(comparison.now.mass.sum(), comparison.now.people.sum())) ** 2  # that of a few people
        while most > 1 and steepest > 0:
            goal = Goal(0.5, {1: least}, people=1, least_mass=least, steepest=steepest, max_conditions=most)
            best = best_of([(table, goal)], 1.0, self._deadline, _LEAST_SCORE)
            self.unfinished |= best.bound is not None
            if best.value <= _LEAST_SCORE or not best.choice:
                return
            yield best.choice
            most = len(best.choice) - 1

    def log_share(self, choice: Choice) -> float:
        """The shares of all rules add up to 1, so it does not matter how a rule was found. Short ones get more."""
        shares = _SHARE_BY_CONDITIONS[: self._most]
        listed = [each.shape[1] for axis, each in zip(self._axes, self._spans, strict=True) if axis.name in choice]
        rivals = math.comb(len(self._axes), len(choice)) * math.prod(listed)
        return math.log(shares[len(choice) - 1] / sum(shares) / rivals)


def spans_of(axis: Axis) -> np.ndarray:
    """The first code of each condition, and the code after its last: each level, or each range and `(missing)`."""
    single = np.arange(axis.regular if axis.kind == "range" else 0, axis.size)
    ranges = np.triu_indices(axis.regular + 1 if axis.kind == "range" else 0, 1)
    return np.hstack([ranges, [single, single + 1]])
