"""The search tree's shape: the order of the axes, the cells left at each depth, and the way back up."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from sparkfair.subgroups.search.axes import Axis, Choice
from sparkfair.subgroups.search.problem import WeightedCells


@dataclass(frozen=True)
class Layer:
    """The cells at one depth: the distinct combinations of the axes not yet decided."""

    axis: Axis
    code: np.ndarray
    """Each cell's code on this layer's axis."""
    next_cell: np.ndarray
    """The cell of the next layer that it falls in once this axis is decided. Never decreases."""

    @property
    def next_size(self) -> int:
        return int(self.next_cell[-1]) + 1


@dataclass(frozen=True)
class Ancestry:
    """How each node of a batch came about: from which node of the batch above, by which option."""

    above: Ancestry | None
    axis: Axis | None
    origin: np.ndarray
    option: np.ndarray
    used: np.ndarray
    """The number of conditions so far."""

    @classmethod
    def root(cls) -> Ancestry:
        return cls(None, None, *np.zeros((3, 1), np.intp))

    def __len__(self) -> int:
        return len(self.used)

    def below(self, axis: Axis, origin: np.ndarray, option: np.ndarray) -> Ancestry:
        return Ancestry(self, axis, origin, option, self.used[origin] + (option > 0))

    def take(self, nodes: np.ndarray | slice) -> Ancestry:
        return Ancestry(self.above, self.axis, self.origin[nodes], self.option[nodes], self.used[nodes])

    def choice(self, node: int) -> Choice:
        if self.above is None or self.axis is None:
            return {}
        choice = self.above.choice(self.origin[node])
        if self.option[node]:
            choice[self.axis.name] = self.axis.mask(self.option[node])[self.axis.code_of]
        return choice


def layered(table: WeightedCells) -> tuple[list[Layer], np.ndarray]:
    """The layers from the top down, and the values of the top layer's cells."""
    order = sorted(range(len(table.axes)), key=lambda i: _rank(table, i))
    # Sorted by the last axis first, the cells that merge when an axis is decided are neighbours.
    upward = WeightedCells(
        tuple(table.axes[i] for i in order[::-1]), tuple(table.codes[i] for i in order[::-1]), table.values
    )
    upward = upward.merged()
    layers, starts = [], np.zeros(len(upward), bool)
    starts[0] = True
    for axis, codes in zip(upward.axes, upward.codes, strict=True):
        coarser = starts.copy()
        starts[1:] |= codes[1:] != codes[:-1]
        layers.append(Layer(axis, codes[starts], np.cumsum(coarser[starts]) - 1))
    return layers[::-1], upward.values


def remaining_table(layers: list[Layer], values: np.ndarray) -> WeightedCells:
    """One node as a table of its own, given its values for every cell of `layers[0]`."""
    cells = np.flatnonzero(values.any(axis=0))
    values, codes = values[:, cells], []
    for layer in layers:
        codes.append(layer.code[cells])
        cells = layer.next_cell[cells]
    return WeightedCells(tuple(layer.axis for layer in layers), tuple(codes), values)


def _rank(table: WeightedCells, index: int) -> tuple[bool, float, str]:
    """Single levels first, the most evenly spread leading: their branches are small, and leaving them
    out merges the most cells. The axis with the most conditions goes last, where it is solved outright.
    """
    axis = table.axes[index]
    if axis.kind != "level":
        return True, axis.log_conditions, axis.name
    shares = np.bincount(table.codes[index], minlength=axis.size) / len(table)
    return False, float(shares @ shares), axis.name
