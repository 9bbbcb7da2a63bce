"""Bound what a search in bins can have missed between their edges."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from sparkfair.subgroups.inputs import SearchInputs
from sparkfair.subgroups.search.axes import Axis
from sparkfair.subgroups.search.problem import WeightedCells


def slack(inputs: SearchInputs, binned: Sequence[Axis], signs: Sequence[int]) -> float:
    """How much more discrepancy a rule over every counted value can have than the best over the bins.

    Move each end of each range to an edge of its bin. Moving it inwards loses at most the gains of
    the values dropped, and outwards at most the losses of those added. The cheaper way is taken,
    except that under `min_size` a subgroup may only grow.
    """
    if not binned:
        return 0.0
    by_sign = dict.fromkeys(signs, 0.0)
    for axis, (down, up) in zip(binned, _weights_by_level(inputs, binned), strict=True):
        on_line = axis.code_of < axis.regular
        bins, down, up = axis.code_of[on_line], down[on_line], up[on_line]
        for sign in signs:
            gains, losses = (up, down) if sign > 0 else (down, up)
            for way in (slice(None), slice(None, None, -1)):
                by_sign[sign] += _cost_of_start(bins[way], gains[way], losses[way], inputs.options.min_size <= 1)
    return max(by_sign.values())


def _cost_of_start(bins: np.ndarray, gains: np.ndarray, losses: np.ndarray, may_shrink: bool) -> float:
    """The most that it can cost to move a range's first value to the edge of a bin."""
    firsts = np.flatnonzero(np.diff(bins, prepend=-1))
    lengths = np.diff(firsts, append=len(bins))
    gained, lost = np.append(0, np.cumsum(gains)), np.append(0, np.cumsum(losses))
    outwards = lost[:-1] - lost[np.repeat(firsts, lengths)]
    inwards = gained[np.repeat(firsts + lengths, lengths)] - gained[:-1]
    return float((np.minimum(inwards, outwards) if may_shrink else outwards).max())


def _weights_by_level(inputs: SearchInputs, binned: Sequence[Axis]) -> list[list[np.ndarray]]:
    """For each axis, by level: at least the summed negative weights of its cells, and the positive ones."""
    counts = inputs.counts
    if counts.on_driver:
        exact = [Axis.of(counts.attribute(axis.name), False, len(axis.code_of)) for axis in inputs.axes]
        population = inputs.population(exact)
        shares = (
            population.favorable / population.favorable.sum() - population.unfavorable / population.unfavorable.sum()
        )
        table = WeightedCells(population.axes, population.codes, shares[None]).merged()
        codes = {axis.name: column for axis, column in zip(table.axes, table.codes, strict=True)}
        parts = np.maximum(-table.values[0], 0), np.maximum(table.values[0], 0)
        return [[np.bincount(codes[axis.name], part, len(axis.code_of)) for part in parts] for axis in binned]
    # The cells are on the cluster, so nothing cancels: a level's whole share of each outcome is counted.
    found = []
    for axis in binned:
        cells = next(block for block in counts.blocks if axis.name in block.attributes).cells
        sides = zip((~cells.favorable, cells.favorable), inputs.everyone.mass, strict=True)
        found.append([np.bincount(cells.levels[axis.name], cells.mass * s, len(axis.code_of)) / m for s, m in sides])
    return found
