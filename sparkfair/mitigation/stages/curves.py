"""One rising, piecewise-linear function for each group."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np

from sparkfair.engines.dataset import Dataset

Curve = list[list[float]]
"""The knots' x, then their y. It is level beyond the outer knots."""

_KNOTS_IN_ALL = 2**18
_FEWEST_KNOTS = 64


def most_knots(groups: int) -> int:
    """How many knots each group may have, so that the model stays a small constant in a query plan."""
    return max(_FEWEST_KNOTS, _KNOTS_IN_ALL // (groups + 1))


def evaluate(table: Dataset, curves: Sequence[Curve], group: Any, x: Any) -> Any:
    """Each row's `x` through its group's curve."""
    width = 1 << max(len(xs) for xs, _ in curves).bit_length()  # leaves room for a level piece at the end
    knots = np.array([np.pad(xs, (0, width - len(xs)), constant_values=np.inf) for xs, _ in curves])
    heights = np.array([np.pad(ys, (0, width - len(ys)), mode="edge") for _, ys in curves])
    piece = table.let(table.search(knots, group, x))
    start, end, low, high = (table.let(table.take(values, piece + i)) for values in (knots, heights) for i in (0, 1))
    along = table.where(x < start, 0.0, x - start) / (end - start)
    # Rounding must not lift a value past the next knot's, or two ranks would swap.
    y = table.let(low + (high - low) * along)
    return table.where(y > high, high, y)
