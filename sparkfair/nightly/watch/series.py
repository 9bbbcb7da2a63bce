"""One group's standing from day to day: how much it usually varies, when it fell, and whether it came back."""

from __future__ import annotations

import itertools
import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from sparkfair.nightly.watch.comparison import Shift
from sparkfair.nightly.watch.panel import Panel, share

CLEAR = 3.0
"""A standard score that is enough where one given group is looked at."""
_DOUBTFUL = 2.0
_LEAST_SPREAD = 1e-4


class Noise(NamedTuple):
    inflation: float
    """The variance between days, as a multiple of the binomial one."""
    freedom: int


class Fall(NamedTuple):
    """Indexes into `Panel.days`."""

    first: int
    last: int
    reverted: bool


class Series:
    def __init__(self, panel: Panel, shift: Shift) -> None:
        self._baseline = panel.baseline
        _, mass, selected, squares = panel.sums
        rates = panel.rates[panel.cell] + panel.shifts[shift.scale][panel.day] * panel.slopes[shift.scale][panel.cell]
        excess, spread = selected - mass * rates, squares * np.maximum(rates * (1 - rates), _LEAST_SPREAD)
        self._gap, variance, present = np.zeros(len(panel.days)), np.zeros(len(panel.days)), np.ones(len(panel.days))
        for sign in (1, -1):
            side = np.maximum(sign * shift.contrast, 0)[panel.cell]
            size = panel.by_day(side * mass)
            self._gap += sign * share(panel.by_day(side * excess), size)
            variance += share(panel.by_day(side**2 * spread), size**2)
            present *= size > 0
        self._weight = share(present, variance)

    def noise(self, start: int) -> Noise:
        """For the days from `start` against the baseline, judged from all the days before them."""
        scatter, freedom, spread = 0.0, 0, 0.0
        for period in itertools.starmap(slice, itertools.pairwise([0, *self._baseline, start])):
            if (weight := self._weight[period]).any():
                scatter += weight @ (self._gap[period] - self._mean(period)) ** 2
                freedom += int(np.count_nonzero(weight)) - 1
                spread += weight.sum() - weight @ weight / weight.sum()
        if not freedom:
            return Noise(1.0, 0)
        inflation = scatter / freedom
        if inflation > 1:
            # The extra variance may shrink with a day's size, or not (DerSimonian and Laird). Assume the worse.
            compared = [self._weight[slice(*self._baseline)], self._weight[start:]]
            binomial, daily = sum(map(_variance, compared)), sum(w @ w * _variance(w) ** 2 for w in compared)
            inflation = max(inflation, 1 + (scatter - freedom) / spread * daily / binomial)
        return Noise(float(inflation), freedom)

    def fall(self) -> Fall | None:
        """The watched days on which the group was lowest. They run to the last day unless it has since come back."""
        start, end = self._baseline[1], len(self._gap)
        weight = self._weight[start:] / max(self.noise(start).inflation, 1)
        lost = weight * (self._mean(slice(*self._baseline)) - self._gap[start:])
        weights, losses = (np.append(0, np.cumsum(each)) for each in (weight, lost))
        scores = share(losses - losses[:, None], np.sqrt(np.maximum(weights - weights[:, None], 0)))
        first, after = map(int, np.unravel_index(np.argmax(scores), scores.shape))
        if scores[first, after] < CLEAR:
            return None
        during, since = weights[after] - weights[first], weights[-1] - weights[after]
        if since > 0:
            depth, left = (losses[after] - losses[first]) / during, (losses[-1] - losses[after]) / since
            risen = (depth - left) / math.sqrt(1 / during + 1 / since) >= CLEAR
            if risen and left < depth / 2 and scores[after, -1] < _DOUBTFUL:
                return Fall(start + first, start + after - 1, True)
        first = int(np.argmax(scores[:, -1]))
        return Fall(start + first + int(np.argmax(weight[first:] > 0)), end - 1, False)

    def _mean(self, period: slice) -> float:
        return float(self._weight[period] @ self._gap[period] * _variance(self._weight[period]))


def _variance(weights: Sequence[float] | np.ndarray) -> float:
    return 1 / total if (total := float(np.sum(weights))) else 0.0
