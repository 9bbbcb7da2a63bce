"""Score intervals for rates and their contrasts. They hold at zero counts, where Wald intervals fail.

Each takes arrays of successes `x` and sizes `n`, which need not be whole, and gives (low, high).
"""

from __future__ import annotations

from collections.abc import Callable
from statistics import NormalDist

import numpy as np

Interval = tuple[np.ndarray, np.ndarray]

_LOG_RANGE = 80.0  # wider than any ratio of counts
_HALVINGS = 42


def critical(confidence: float) -> float:
    return -NormalDist().inv_cdf(max((1 - confidence) / 2, 1e-16))


def wilson(x: np.ndarray, n: np.ndarray, z: float) -> Interval:
    middle, half = x + z * z / 2, z * np.sqrt(x * (n - x) / n + z * z / 4)
    return np.where(x == 0, 0, (middle - half) / (n + z * z)), np.where(x == n, 1, (middle + half) / (n + z * z))


def difference(x1: np.ndarray, n1: np.ndarray, x2: np.ndarray, n2: np.ndarray, z: float) -> Interval:
    """Newcombe's combination of two Wilson intervals."""
    p1, p2, (low1, high1), (low2, high2) = x1 / n1, x2 / n2, wilson(x1, n1, z), wilson(x2, n2, z)
    return p1 - p2 - np.hypot(p1 - low1, high2 - p2), p1 - p2 + np.hypot(high1 - p1, p2 - low2)


def ratio(x1: np.ndarray, n1: np.ndarray, x2: np.ndarray, n2: np.ndarray, z: float) -> Interval:
    """Koopman's interval: the ratios of rates that a chi-square test would not reject."""
    return _both_limits(_lowest_ratio, x1, n1, x2, n2, z)


def odds_ratio(x1: np.ndarray, n1: np.ndarray, x2: np.ndarray, n2: np.ndarray, z: float) -> Interval:
    """Cornfield's interval, without a continuity correction."""
    return _both_limits(_lowest_odds_ratio, x1, n1, x2, n2, z)


def _both_limits(
    lowest: Callable[..., np.ndarray], x1: np.ndarray, n1: np.ndarray, x2: np.ndarray, n2: np.ndarray, z: float
) -> Interval:
    """A ratio's upper limit is one over the lower limit of its inverse."""
    with np.errstate(divide="ignore", invalid="ignore", over="ignore"):
        limits = lowest(*(np.concatenate(pair) for pair in ((x1, x2), (n1, n2), (x2, x1), (n2, n1))), z)
        return limits[: len(x1)], 1 / limits[len(x1) :]


def _lowest_ratio(x1: np.ndarray, n1: np.ndarray, x2: np.ndarray, n2: np.ndarray, z: float) -> np.ndarray:
    p1, p2, hits, misses = x1 / n1, x2 / n2, x1 + x2, (n1 - x1) * (n2 - x2)

    def too_low(ratio: np.ndarray) -> np.ndarray:
        u, v = ratio * (n1 + x2), x1 + n2
        fitted = 2 * hits / (u + v + np.sqrt((u - v) ** 2 + 4 * ratio * misses))  # the second rate, given the ratio
        variance = ratio * fitted * ((1 - ratio * fitted) / n1 + ratio * (1 - fitted) / n2)
        return p1 - ratio * p2 > z * np.sqrt(np.abs(variance))

    return np.where(x1 == 0, 0, _boundary(too_low, len(x1)))


def _lowest_odds_ratio(x1: np.ndarray, n1: np.ndarray, x2: np.ndarray, n2: np.ndarray, z: float) -> np.ndarray:
    room = np.minimum(x1, n2 - x2)

    def fitted(odds: np.ndarray) -> tuple[np.ndarray, ...]:
        """The table with the same margins in which `odds` of the room is left for each unit that is moved."""
        moved = room / (1 + odds)
        left = odds * moved
        return moved, x1 - room + left, n1 - x1 + moved, x2 + moved, n2 - x2 - room + left

    def too_low(odds: np.ndarray) -> np.ndarray:
        moved, a, b, c, d = fitted(odds)
        return moved * moved * (1 / a + 1 / b + 1 / c + 1 / d) > z * z

    _, a, b, c, d = fitted(_boundary(too_low, len(x1)))
    return np.where(room == 0, 0, a * d / (b * c))


def _boundary(too_low: Callable[[np.ndarray], np.ndarray], size: int) -> np.ndarray:
    """Bisect, on a log scale, for the positive number at which `too_low` stops being true."""
    log, step = np.zeros(size), _LOG_RANGE
    for _ in range(_HALVINGS):
        step /= 2
        log += np.where(too_low(np.exp(log)), step, -step)
    return np.exp(log)
