"""Tests of whether rates differ."""

from __future__ import annotations

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from sparkfair.impact.rates import Rates
from sparkfair.result import Stored
from sparkfair.stats.arrays import divide, spread
from sparkfair.stats.tails import LOG_10, chi_square_log_p, fisher_log_p, normal_log_p, p_of

EXACT_BELOW = 30
"""The expected count under which the verdict takes the exact test. It is above the customary 5 because
a correction for many tests reads the far tail, where the normal curve fits last."""


class RateTests:
    """Two-sided tests of each group at a position in `own` against the group at that position in `other`."""

    def __init__(self, rates: Rates, own: np.ndarray, other: np.ndarray) -> None:
        self._counted, self._weighted = rates.counted, rates.weighted
        x, n = rates.effective_selected, rates.effective_n
        self._tables = x1, n1, x2, n2 = x[own], n[own], x[other], n[other]
        hits, misses = x1 + x2, (n1 - x1) + (n2 - x2)
        self.z = np.nan_to_num(divide(x1 / n1 - x2 / n2, np.sqrt(hits * misses / ((n1 + n2) * n1 * n2))))
        self._exact = np.minimum(n1, n2) * np.minimum(hits, misses) < EXACT_BELOW * (n1 + n2)

    @cached_property
    def log_p(self) -> np.ndarray:
        """That of the test behind a verdict: Fisher's where a count is small, and otherwise the z-test."""
        return np.where(self._exact, self._fisher(self._exact), normal_log_p(self.z))

    @property
    def fisher_log_p(self) -> np.ndarray:
        return np.where(self._exact, self.log_p, self._fisher(~self._exact))

    @property
    def names(self) -> np.ndarray:
        """The test behind each `log_p`."""
        suffix = "" if self._counted else " on effective sizes"
        return np.array([f"z-test{suffix}", f"Fisher exact{suffix}"], object)[self._exact.astype(int)]

    def _fisher(self, chosen: np.ndarray) -> np.ndarray:
        x1, n1, x2, n2 = (part[chosen] for part in self._tables)
        if not len(x1):
            return spread(x1, chosen)
        tables = np.array([x1, n1 - x1, x2, n2 - x2])
        return spread(fractional_fisher_log_p(tables) if self._weighted else fisher_log_p(*np.rint(tables)), chosen)


def fractional_fisher_log_p(tables: np.ndarray) -> np.ndarray:
    """Fisher's test of tables whose four cells need not be whole, interpolated between whole tables.

    Rounding would turn 0.4 of a person into none and 0.6 into one, which can make a gap out of nothing.
    """
    whole = np.floor(np.maximum(tables, 0))
    fractions = np.maximum(tables, 0) - whole
    # Rounding the cells up one by one, largest fraction first, gives five tables that average to the one given.
    steps = np.vstack([np.ones(whole.shape[1]), np.sort(fractions, axis=0)[::-1], np.zeros(whole.shape[1])])
    corners = whole[:, None] + (fractions[:, None] >= steps[:-1])
    log_p = fisher_log_p(*corners.reshape(4, -1)).reshape(5, -1)
    return ((steps[:-1] - steps[1:]) * log_p).sum(axis=0)


@dataclass(frozen=True)
class ChiSquare(Stored):
    """Pearson's test that all known groups have one rate, without a continuity correction."""

    statistic: float
    df: int
    p_value: float
    log10_p: float
    cramers_v: float
    reliable: bool
    """Whether every expected count is at least 1, and four in five of them at least 5."""

    @classmethod
    def of(cls, rates: Rates) -> ChiSquare | None:
        n, rate = rates.effective_n[rates.known], rates.rate[rates.known]
        if len(n) < 2 or not rate.any() or (rate == 1).all():
            return None
        pooled = float(np.average(rate, weights=n))
        statistic = float(n @ (rate - pooled) ** 2 / (pooled * (1 - pooled)))
        log_p, expected = chi_square_log_p(statistic, len(n) - 1)[0], np.outer(n, [pooled, 1 - pooled])
        reliable = bool(expected.min() >= 1 and (expected >= 5).mean() >= 0.8)
        size = math.sqrt(statistic / n.sum())
        return cls(statistic, len(n) - 1, float(p_of(log_p)), float(log_p / LOG_10), size, reliable)
