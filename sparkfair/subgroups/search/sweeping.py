"""Branch and bound on ranges and value sets, whose many overlapping branches share dense arrays.

Arrays here are channel × node × cell.
"""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np

from sparkfair.subgroups.search import milp
from sparkfair.subgroups.search.axes import Axis
from sparkfair.subgroups.search.greedy import best_condition
from sparkfair.subgroups.search.problem import Goal, Incumbent, with_fewer_conditions
from sparkfair.subgroups.search.tree import Ancestry, Layer, remaining_table

_BLOCK = 1 << 17  # numbers worked on at once
_LARGEST_NODE = 1 << 24


def sweep_entries(
    layers: list[Layer],
    ancestry: Ancestry,
    node: np.ndarray,
    cell: np.ndarray,
    values: np.ndarray,
    goal: Goal,
    incumbent: Incumbent,
) -> None:
    """Search below nodes that are given as sorted entries."""
    cells = len(layers[0].code)
    step = max(1, _BLOCK // cells)
    for first in range(0, len(ancestry), step):
        some = ancestry.take(slice(first, first + step))
        entries = slice(*np.searchsorted(node, [first, first + step]))
        dense = np.zeros((len(values), len(some), cells))
        dense[:, node[entries] - first, cell[entries]] = values[:, entries]
        _sweep(layers, some, dense, goal, incumbent)


def _sweep(layers: list[Layer], ancestry: Ancestry, values: np.ndarray, goal: Goal, incumbent: Incumbent) -> None:
    layer, axis = layers[0], layers[0].axis
    if len(layers) == 1:
        return _finish(layer, ancestry, values, goal, incumbent)
    reach, _ = _reach(values, goal, incumbent)
    if axis.size * layer.next_size > _LARGEST_NODE:
        return incumbent.leave(reach.max())
    if not axis.listable:
        return _hand_over(layers, ancestry, values, reach, goal, incumbent)
    width = axis.options * layer.next_size
    for nodes in _promising(reach, max(1, _BLOCK // width), values, goal, incumbent):
        prepared = axis.prepare(_spread(layer, values.take(nodes, axis=1)))
        step = max(1, _BLOCK // (len(nodes) * layer.next_size))
        for first in range(0, axis.options, step):
            if incumbent.out_of_time:
                incumbent.leave(reach[nodes].max())
                break
            children = axis.totals(prepared, slice(first, first + step))
            per_node = children.shape[2]
            children = children.reshape(len(values), -1, layer.next_size)
            child_reach, needed = _reach(children, goal, incumbent)
            kept = np.flatnonzero(child_reach > needed)
            below = ancestry.below(axis, nodes[kept // per_node], kept % per_node + first)
            allowed = np.flatnonzero(below.used <= goal.max_conditions)
            if len(allowed):
                _sweep(layers[1:], below.take(allowed), children.take(kept[allowed], axis=1), goal, incumbent)


def _finish(layer: Layer, ancestry: Ancestry, values: np.ndarray, goal: Goal, incumbent: Incumbent) -> None:
    """Decide the last axis. Conditions are only listed for the nodes whose best one might win."""
    axis = layer.axis
    sums = values if len(layer.code) == axis.size else _spread(layer, values)[..., 0]
    full = ancestry.used >= goal.max_conditions
    if full.any():
        scores = goal.score(sums.sum(axis=2)) * full
        incumbent.offer(scores.max(), ancestry.choice(int(scores.argmax())))
    gain, _ = goal.demand(sums, incumbent.bar, sized=axis.kind == "range")
    reach = _best_range(axis, gain, sums, goal) if axis.kind == "range" else np.maximum(gain, 0).sum(axis=1)
    reach[full] = -np.inf
    step = max(1, _BLOCK // (16 * axis.options)) if axis.listable and not axis.long else 1
    for nodes in _promising(reach, step, sums, goal, incumbent, sized=axis.kind == "range"):
        node = nodes[0]
        if len(nodes) > 1:
            by_code = sums.take(nodes, axis=1).transpose(0, 2, 1)
            node = nodes[goal.score(axis.totals(axis.prepare(by_code))).max(axis=0).argmax()]
        score, levels = best_condition(axis, sums[:, node], goal, incumbent.bar)
        if incumbent.improved_by(score):
            incumbent.offer(score, ancestry.choice(node) | {axis.name: levels})
        if not axis.listable and goal.floors:
            _hand_over([layer], ancestry.take(nodes), values.take(nodes, axis=1), reach[nodes], goal, incumbent)


def _best_range(axis: Axis, gain: np.ndarray, sums: np.ndarray, goal: Goal) -> np.ndarray:
    """Each node's greatest gain over the ranges that hold `min_size` people, `(missing)` and "none"."""
    running = np.zeros((len(gain), axis.regular + 1))
    np.cumsum(gain[:, : axis.regular], axis=1, out=running[:, 1:])
    lowest = np.minimum.accumulate(running, axis=1)
    if goal.people is None:
        best = (running - lowest).max(axis=1)
    else:
        # People accumulate across the nodes too, so one search finds every range's latest start.
        people = np.zeros_like(running)
        people[:, 1:] = sums[goal.people, :, : axis.regular]
        people = np.cumsum(people)
        slack = people[-1] * 1e-15  # past 2**53 the running count is rounded
        latest = np.searchsorted(people, people - goal.floors[goal.people] + slack, side="right") - 1
        latest = latest.reshape(running.shape)
        own = latest >= np.arange(len(gain))[:, None] * running.shape[1]
        best = np.where(own, running - lowest.take(latest), -np.inf).max(axis=1)
    if axis.size > axis.regular:
        best = np.maximum(best, gain[:, -1] + np.maximum(running[:, -1], 0))
    return best


def _reach(values: np.ndarray, goal: Goal, incumbent: Incumbent) -> tuple[np.ndarray, float]:
    gain, needed = goal.demand(values, incumbent.bar)
    reach = np.maximum(gain, 0).sum(axis=1)
    if goal.people is not None:
        reach *= values[goal.people].sum(axis=1) >= goal.floors[goal.people]
    return reach, needed


def _promising(
    reach: np.ndarray, step: int, values: np.ndarray, goal: Goal, incumbent: Incumbent, sized: bool = False
) -> Iterator[np.ndarray]:
    """Nodes in blocks, best bound first, for as long as they can still beat the incumbent."""
    needed = goal.demand(values[:, :0], incumbent.bar, sized)[1]
    hopeful = np.flatnonzero(reach > needed)
    hopeful = hopeful[np.argsort(-reach[hopeful], kind="stable")]
    for first in range(0, len(hopeful), step):
        nodes = hopeful[first : first + step]
        if goal.power == 0 and reach[nodes[0]] <= incumbent.bar:
            return
        if incumbent.out_of_time:
            return incumbent.leave(reach[nodes[0]])
        yield nodes


def _spread(layer: Layer, values: np.ndarray) -> np.ndarray:
    """Lay cells out as code × next cell."""
    spread = np.zeros((*values.shape[:2], layer.axis.size, layer.next_size))
    spread[:, :, layer.code, layer.next_cell] = values
    return spread


def _hand_over(
    layers: list[Layer], ancestry: Ancestry, values: np.ndarray, reach: np.ndarray, goal: Goal, incumbent: Incumbent
) -> None:
    """Give the MILP the nodes whose sets are too many to list."""
    for node in np.argsort(-reach, kind="stable"):
        remaining = with_fewer_conditions(goal, int(ancestry.used[node]))
        milp.solve(remaining_table(layers, values[:, node]), remaining, incumbent, ancestry.choice(node))
