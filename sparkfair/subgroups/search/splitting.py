"""Branch and bound on single levels, thousands of nodes at a time.

A node is a rule so far, with its cells summed over the axes already decided. It is dropped when
all its positive cells together cannot beat the incumbent.
"""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from sparkfair.subgroups.search.problem import Goal, Incumbent, WeightedCells, sums_by
from sparkfair.subgroups.search.sweeping import sweep_entries
from sparkfair.subgroups.search.tree import Ancestry, Layer, layered

_ENTRIES = 1 << 16  # a batch that stays in the processor's cache


@dataclass(frozen=True)
class _Batch:
    """Nodes at one depth. Their entries lie end to end, `lengths` for each, sorted by cell."""

    depth: int
    ancestry: Ancestry
    reach: np.ndarray
    lengths: np.ndarray
    cell: np.ndarray
    values: np.ndarray


def split(table: WeightedCells, goal: Goal, incumbent: Incumbent) -> None:
    layers, values = layered(table)
    lengths = np.array([values.shape[1]])
    reach, _, _ = _bounds(values, np.zeros(1, np.intp), goal, incumbent)
    stack = [_Batch(0, Ancestry.root(), reach, lengths, np.arange(lengths[0]), values)]
    while stack:
        batch = stack.pop()
        layer = layers[batch.depth]
        if incumbent.out_of_time:
            incumbent.leave(batch.reach.max())
        elif layer.axis.kind != "level":
            node = np.repeat(np.arange(len(batch.ancestry)), batch.lengths)
            sweep_entries(layers[batch.depth :], batch.ancestry, node, batch.cell, batch.values, goal, incumbent)
        else:
            children = _branch(batch, layer, goal, incumbent)
            if batch.depth + 1 < len(layers) and len(children.ancestry):
                stack.extend(reversed(list(_pieces(children))))


def _branch(batch: _Batch, layer: Layer, goal: Goal, incumbent: Incumbent) -> _Batch:
    """The children worth keeping: each node with the axis left free, then with each level selected."""
    axis, starts = layer.axis, np.cumsum(batch.lengths) - batch.lengths
    code, next_cell = layer.code.take(batch.cell), layer.next_cell.take(batch.cell)

    # Leaving the axis free merges neighbouring entries of a node.
    new = _changes(next_cell)
    new[starts] = True
    firsts, repeats = np.flatnonzero(new), np.flatnonzero(~new)
    free_starts = np.searchsorted(firsts, starts)
    # Selecting a level takes a node's entries of that code, which a stable sort brings together.
    order = np.argsort(code, kind="stable")
    level = code.take(order)
    parent = np.repeat(np.arange(len(starts), dtype=np.int32), batch.lengths).take(order)
    level_starts = np.flatnonzero(_changes(level) | _changes(parent))

    entries = np.concatenate([firsts, order])
    values = batch.values.take(entries, axis=1)
    merged_into = repeats - np.arange(1, len(repeats) + 1)
    values[:, : len(firsts)] += sums_by(merged_into, batch.values.take(repeats, axis=1), len(firsts))
    child_starts = np.concatenate([free_starts, level_starts + len(firsts)])
    lengths = np.diff(child_starts, append=len(entries))
    origin = np.concatenate([np.arange(len(starts)), parent.take(level_starts)])
    option = np.concatenate([np.zeros(len(starts), np.intp), level.take(level_starts).astype(np.intp) + 1])
    ancestry = batch.ancestry.below(axis, origin, option)

    reach, totals, needed = _bounds(values, child_starts, goal, incumbent)
    # A level that all of a node's entries share makes the same subgroup as leaving the axis free.
    real = (option == 0) | ((option <= axis.regular) & (lengths < batch.lengths.take(origin)))
    scores = goal.score(totals) * real
    if incumbent.improved_by(scores.max()):
        incumbent.offer(scores.max(), ancestry.choice(int(scores.argmax())))
    kept = real & (reach > needed) & (ancestry.used < goal.max_conditions)
    if goal.people is not None:
        kept &= totals[goal.people] >= goal.floors[goal.people]
    held, nodes = np.repeat(kept, lengths), np.flatnonzero(kept)
    values = values[0][held][None] if len(values) == 1 else values.compress(held, axis=1)
    return _Batch(
        batch.depth + 1, ancestry.take(nodes), reach[nodes], lengths[nodes], next_cell.take(entries[held]), values
    )


def _bounds(
    values: np.ndarray, starts: np.ndarray, goal: Goal, incumbent: Incumbent
) -> tuple[np.ndarray, np.ndarray, float]:
    """For the nodes whose entries begin at `starts`: what each can gain, its totals, and the gain needed."""
    gain, needed = goal.demand(values, incumbent.bar)
    reach, totals = np.add.reduceat(np.maximum(gain, 0), starts), np.add.reduceat(values, starts, axis=1)
    return (reach - np.minimum(totals[0], 0) if goal.either_sign else reach), totals, needed


def _changes(array: np.ndarray) -> np.ndarray:
    changed = np.ones(len(array), bool)
    np.not_equal(array[1:], array[:-1], out=changed[1:])
    return changed


def _pieces(batch: _Batch) -> Iterator[_Batch]:
    """Cut a batch between nodes, into pieces of about equal and bounded size."""
    offsets = np.append(0, np.cumsum(batch.lengths))
    cuts = np.unique(np.searchsorted(offsets, np.linspace(0, offsets[-1], offsets[-1] // _ENTRIES + 2)))
    for first, last in pairwise(cuts):
        nodes, entries = slice(first, last), slice(offsets[first], offsets[last])
        ancestry = batch.ancestry.take(nodes)
        yield _Batch(
            batch.depth,
            ancestry,
            batch.reach[nodes],
            batch.lengths[nodes],
            batch.cell[entries],
            batch.values[:, entries],
        )
