"""The decimal grid on which a number with too many distinct values is kept.

At `digits` d, a number is rounded down to d significant digits (d decimals below 1). The grids are
nested and do not depend on the data, so the finest one that fits is the same for any row order,
partitioning or engine, and counts kept on different grids merge to the counts of the union.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np

from sparkfair.meaning.arithmetic import Arithmetic

MAX_DIGITS = 8
ATTRIBUTE_POINTS = 1024
SCORE_POINTS = 4096

_EXACT_POWERS = 22  # 1e22 is the last power of ten that a double holds exactly
_POWERS = np.array([float(10**k) for k in range(_EXACT_POWERS + 1)])


def round_down(x: Any, digits: int, ops: Arithmetic) -> Any:
    """The grid point at or below finite `x`, for numpy arrays and Spark columns alike."""
    return _stepped(x, *_scale(x, digits, ops), ops)


def _scale(x: Any, digits: int, ops: Arithmetic) -> tuple[Any, Any]:
    """The step of the grid at `x` is `down / up`. Both are exact, as their ratio may not be."""
    # Next to a power of ten both decades give the same point on one side. The nudge picks that
    # side, so an inexact log10 cannot change the result.
    size = ops.at_most(ops.at_least(ops.abs(x), 0.5), 1e300)
    decade = ops.let(ops.floor(ops.log10(size) - ops.signum(x) * 1e-9))
    up = ops.let(ops.take(_POWERS, ops.at_least(digits - 1 - decade, 0)))
    down = ops.let(ops.take(_POWERS, ops.at_most(ops.at_least(decade + 1 - digits, 0), _EXACT_POWERS)))
    return up, down


def _stepped(x: Any, up: Any, down: Any, ops: Arithmetic) -> Any:
    steps = ops.let(ops.rint(x * up / down))
    return (steps - ops.one_if(steps * down / up > x)) * down / up


def snap(values: np.ndarray, digits: int, edges: Sequence[float]) -> np.ndarray:
    """Round down to the grid, but never across one of `edges`."""
    finite = np.isfinite(values)
    if finite.all():
        points = _rounded(values, digits)
    else:
        points = values.copy()
        points[finite] = _rounded(values[finite], digits)
    if edges:
        floors = np.array([-np.inf, *edges])
        points = np.maximum(points, floors[np.searchsorted(floors, values, side="right") - 1])
    return points


def _rounded(finite: np.ndarray, digits: int) -> np.ndarray:
    """Numbers that lie in one decade, as probabilities do, share one step."""
    ops = Arithmetic()
    low, high = finite.min(initial=np.inf), finite.max(initial=-np.inf)
    up, down = _scale(np.array([low, high, np.clip(0, low, high)]), digits, ops)
    scale = (up[0], down[0]) if np.ptp(up) == np.ptp(down) == 0 else _scale(finite, digits, ops)
    return np.asarray(_stepped(finite, *scale, ops) + 0.0)  # + 0.0 turns -0.0 into 0.0


def finest_digits(values: np.ndarray, most_points: int, edges: Sequence[float], at_most: int) -> int:
    """The most digits, up to `at_most`, at which `values` (no NaN) take `most_points` or fewer."""

    def fits(some: np.ndarray, digits: int) -> bool:
        return len(np.unique(snap(some, digits, edges))) <= most_points

    glance = values[:: max(1, len(values) // (8 * most_points))]  # rules out fine grids cheaply
    return next((d for d in range(at_most, 1, -1) if fits(glance, d) and fits(values, d)), 1)
