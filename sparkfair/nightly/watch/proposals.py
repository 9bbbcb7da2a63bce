"""The rules worth testing in a comparison, and each one's share of the chance of a false alarm."""

from __future__ import annotations

import math
from collections.abc import Collection, Iterator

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
_NEAR = 0.75
"""A rule of three conditions covers few of the people, so its score is well over this share of the test's."""


class Proposals:
    def __init__(self, panel: Panel, most_conditions: int | None, deadline: float) -> None:
        self._axes, self._codes, self._deadline = panel.axes, panel.codes, deadline
        self._most = min(most_conditions or MOST_CONDITIONS, MOST_CONDITIONS, len(self._axes))
        self._spans = [spans_of(axis) for axis in self._axes]
        self.unfinished = False

    def of(self, comparison: Comparison, sign: int, log_level: float) -> Iterator[Choice]:
        """The clearest rise (1) or fall (-1) in each attribute, and then in subgroups of several conditions.

        `log_level` is the log of the chance that all the rules share.
        """
        surplus, variance = comparison.surplus(sign), comparison.variance
        all_codes = tuple(codes[comparison.cells] for codes in self._codes)
        for axis, codes, (starts, ends) in zip(self._axes, all_codes, self._spans, strict=True):
            running = (np.append(0, np.bincount(codes, each, axis.size).cumsum()) for each in (surplus, variance))
            gained, spread = (each[ends] - each[starts] for each in running)
            scores = share(gained, np.sqrt(np.maximum(spread * (1 - share(spread, variance.sum())), 0)))
            if scores[top := scores.argmax()] > _LEAST_SCORE:
                yield {axis.name: (axis.code_of >= starts[top]) & (axis.code_of < ends[top])}
        cells = np.flatnonzero(variance)
        if not (surplus[cells] > 0).any():
            return
        table = WeightedCells(self._axes, all_codes, np.array([surplus, variance])).take(cells).merged()
        steepest, most = float((table.values[0] / table.values[1]).max()), self._most
        least = float(share(comparison.now.mass.sum(), comparison.now.people.sum())) ** 2  # that of a few people
        while most > 1 and steepest > 0:
            goal = Goal(0.5, {1: least}, people=1, least_mass=least, steepest=steepest, max_conditions=most)
            bar = _NEAR * self._least_significant(log_level) if most == MOST_CONDITIONS else _LEAST_SCORE
            best = best_of([(table, goal)], 1.0, self._deadline, bar)
            self.unfinished |= best.bound is not None
            if found := best.choice if best.value > bar else {}:
                yield found
            most = (len(found) or most) - 1

    def log_share(self, choice: Collection[str]) -> float:
        """The shares of all rules add up to 1, so it does not matter how a rule was found. Short ones get more."""
        shares = _SHARE_BY_CONDITIONS[: self._most]
        listed = [each.shape[1] for axis, each in zip(self._axes, self._spans, strict=True) if axis.name in choice]
        rivals = math.comb(len(self._axes), len(choice)) * math.prod(listed)
        return math.log(shares[len(choice) - 1] / sum(shares) / rivals)

    def _least_significant(self, log_level: float) -> float:
        """The lowest standard score at which some rule of the most conditions is significant."""
        from scipy.special import ndtri_exp

        simplest = np.argsort([spans.shape[1] for spans in self._spans])[:MOST_CONDITIONS]
        return -float(ndtri_exp(log_level + self.log_share([self._axes[index].name for index in simplest])))


def spans_of(axis: Axis) -> np.ndarray:
    """The first code of each condition, and the code after its last: each level, or each range and `(missing)`."""
    single = np.arange(axis.regular if axis.kind == "range" else 0, axis.size)
    ranges = np.triu_indices(axis.regular + 1 if axis.kind == "range" else 0, 1)
    return np.hstack([ranges, [single, single + 1]])
