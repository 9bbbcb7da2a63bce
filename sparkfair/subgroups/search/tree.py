"""The search as flat arrays for the compiled kernel: the order of the axes, the cells at each depth, and memory."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from sparkfair.subgroups.search.axes import Axis, Choice
from sparkfair.subgroups.search.problem import WeightedCells

LEVEL, RANGE, SET = 0, 1, 2
FREE = -1
_KINDS = {"level": LEVEL, "range": RANGE, "set": SET}
_KEY_BITS = 64
_MOST_DENSE = 1 << 26
"""Numbers in one thread's dense rows. A node that needs more is left unexplored."""


class Tree(NamedTuple):
    """The cells at a depth are the distinct combinations of the axes not yet decided.

    A cell's key holds its code on this depth's axis in its lowest `bits`, and its key at the next depth above them.
    So the kernel looks nothing up, except where a key would be too long: there it holds a place in `keys`.
    """

    kind: np.ndarray
    regular: np.ndarray
    code_start: np.ndarray
    """Where each depth begins in the arrays that have a place for each code."""
    bits: np.ndarray
    keys: np.ndarray
    key_start: np.ndarray
    """Where each depth's part of `keys` begins. Most are empty."""
    line_depth: int
    """The last depth if its axis is a range, and otherwise -1."""


class Target(NamedTuple):
    """A `Goal`, and what a rule must gain in the channel `gain` to score over `bar`."""

    power: float
    least_mass: float
    steepest: float
    either_sign: bool
    floors: np.ndarray
    people: int
    max_conditions: int
    gain: int
    bar: float
    needed: float
    growth: float


class Workspace(NamedTuple):
    """One thread's memory. Single numbers are arrays of one, so that the kernel can change them."""

    shared_score: np.ndarray
    stopped: np.ndarray
    task: np.ndarray
    bar: np.ndarray
    score: np.ndarray
    unexplored: np.ndarray
    key: np.ndarray
    values: np.ndarray
    dense: np.ndarray
    totals: np.ndarray
    by_code: np.ndarray
    place: np.ndarray
    end: np.ndarray
    low: np.ndarray
    """The rule so far: at each depth `FREE`, or the codes from `low` to `high`, or a set's `member`s."""
    high: np.ndarray
    member: np.ndarray
    best_low: np.ndarray
    best_high: np.ndarray
    best_member: np.ndarray


class Layers:
    """A table as a `Tree`, with the `values` of the cells at depth 0, and the `keys` of the cells at each depth."""

    def __init__(self, table: WeightedCells, first: Axis | None = None) -> None:
        order = sorted(range(len(table.axes)), key=lambda i: (table.axes[i] is not first, _rank(table, i)))
        self.axes = [table.axes[i] for i in order]
        self._renumbered = [_renumbering(table, i) for i in order]
        columns = [new.take(table.codes[i]) for i, new in zip(order, self._renumbered, strict=True)]
        # Sorted by the last axis first, the cells that merge when an axis is decided are neighbours.
        upward = WeightedCells(tuple(self.axes[::-1]), tuple(columns[::-1]), table.values).merged()
        self.values = upward.values
        self.keys: list[np.ndarray] = []
        self.next_cells: list[np.ndarray] = []
        """For each cell of a depth, the one that it falls in once that axis is decided."""
        tables: list[np.ndarray] = []
        bits = [(axis.size - 1).bit_length() for axis in self.axes]
        starts, keys = np.arange(len(upward)) == 0, np.zeros(1, np.uint64)
        for column, own in zip(upward.codes, bits[::-1], strict=True):
            coarser = starts.copy()
            starts[1:] |= column[1:] != column[:-1]
            next_cell = np.cumsum(coarser[starts]) - 1
            too_long = int(keys[-1]).bit_length() + own > _KEY_BITS
            tables.insert(0, keys if too_long else keys[:0])
            above = next_cell.astype(np.uint64) if too_long else keys.take(next_cell)
            keys = above << np.uint64(own) | column[starts].astype(np.uint64)
            self.keys.insert(0, keys)
            self.next_cells.insert(0, next_cell)
        self.entries = sum(map(len, self.keys))
        self.tree = Tree(
            np.array([_KINDS[axis.kind] for axis in self.axes]),
            np.array([axis.regular for axis in self.axes]),
            np.cumsum([0, *(axis.size for axis in self.axes)]),
            np.array(bits, np.uint64),
            np.concatenate(tables),
            np.cumsum([0, *map(len, tables)]),
            len(self.axes) - 1 if self.axes[-1].kind == "range" else -1,
        )

    def workspace(self, channels: int, shared_score: np.ndarray, stopped: np.ndarray) -> Workspace:
        depths, codes = len(self.axes), self.tree.code_start[-1]
        entries = self.values.shape[1] + self.entries + depths
        dense = sum(
            (axis.size + 1) * ((channels + 1) * (int(merged[-1]) + 1) + (axis.size if axis.kind == "range" else 0))
            for axis, merged in zip(self.axes, self.next_cells, strict=True)
            if axis.kind != "level"
        )
        return Workspace(
            shared_score=shared_score,
            stopped=stopped,
            task=np.zeros(3, np.int64),
            bar=np.zeros(1),
            score=np.zeros(1),
            unexplored=np.zeros(1),
            key=np.empty(entries, np.uint64),
            values=np.empty((channels, entries)),
            dense=np.empty(min(dense, _MOST_DENSE)),
            totals=np.zeros(channels),
            by_code=np.zeros((codes, 3)),
            place=np.zeros(codes, np.int64),
            end=np.zeros(codes, np.int64),
            low=np.zeros(depths, np.int64),
            high=np.zeros(depths, np.int64),
            member=np.zeros(codes, bool),
            best_low=np.zeros(depths, np.int64),
            best_high=np.zeros(depths, np.int64),
            best_member=np.zeros(codes, bool),
        )

    def choice(self, work: Workspace) -> Choice:
        """The best rule that the kernel recorded."""
        choice = {}
        for depth in np.flatnonzero(work.best_low != FREE):
            axis, codes = self.axes[depth], self._renumbered[depth]
            if axis.kind == "set":
                admitted = work.best_member[self.tree.code_start[depth] + codes]
            else:
                admitted = (codes >= work.best_low[depth]) & (codes <= work.best_high[depth])
            choice[axis.name] = admitted[axis.code_of]
        return choice


def _renumbering(table: WeightedCells, index: int) -> np.ndarray:
    """The weightiest levels come first: they are the likeliest branch, and they tighten a set's bound soonest."""
    axis = table.axes[index]
    if axis.kind == "range":
        return np.arange(axis.size, dtype=axis.code_of.dtype)
    weights = np.bincount(table.codes[index], np.abs(table.values[0]), axis.size)
    weights[axis.regular :] = -1
    return np.argsort(np.argsort(-weights, kind="stable")).astype(axis.code_of.dtype)


def _rank(table: WeightedCells, index: int) -> tuple[bool, float, str]:
    """Single levels first, the most evenly spread leading: their branches are small, and leaving them
    out merges the most cells. The axis with the most conditions goes last, where it is solved outright.
    """
    axis = table.axes[index]
    if axis.kind != "level":
        return True, axis.log_conditions, axis.name
    shares = np.bincount(table.codes[index], minlength=axis.size) / len(table)
    return False, float(shares @ shares), axis.name
