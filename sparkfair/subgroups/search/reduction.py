"""Shrink the table without losing any rule that beats the incumbent."""

from __future__ import annotations

import numpy as np

from sparkfair.subgroups.search.axes import Axis
from sparkfair.subgroups.search.problem import Goal, Incumbent, WeightedCells


def reduce(table: WeightedCells, goal: Goal, incumbent: Incumbent) -> WeightedCells:
    """Fold hopeless levels and merge the cells that become equal, to a fixed point.

    A rule that selects a level gains at most the positive cells of that level. Merged cells cancel,
    which lowers the sums of the other attributes' levels, and so on.
    """
    merged = False
    while True:
        gain, needed = goal.demand(table.values, incumbent.bar)
        positive = np.flatnonzero(gain > 0)
        gain = gain.take(positive)
        axes, codes, changed = [], [], False
        for axis, column in zip(table.axes, table.codes, strict=True):
            folded, recoded = fold(axis, np.bincount(column.take(positive), gain, axis.size), needed)
            changed |= folded is not axis
            if folded.regular:
                axes.append(folded)
                codes.append(column if folded is axis else recoded.take(column))
        if merged and not changed:
            return table
        table, merged = WeightedCells(tuple(axes), tuple(codes), table.values).merged(), True


def fold(axis: Axis, reachable: np.ndarray, needed: float) -> tuple[Axis, np.ndarray]:
    """Fold the levels that cannot gain more than `needed`. Also gives each code's new code."""
    kept = reachable > needed
    kept[axis.regular :] = False
    if axis.kind != "level" or kept.sum() == axis.regular:
        return axis, np.arange(axis.size)
    return axis.folded(kept)
