"""Quick rules to start from, and the tidying of the final one."""

from __future__ import annotations

import math
import time

import numpy as np

from sparkfair.subgroups.search.axes import Axis, Choice
from sparkfair.subgroups.search.branching import branch
from sparkfair.subgroups.search.problem import TIE, Goal, Incumbent, WeightedCells, sums_by


def best_condition(axis: Axis, sums: np.ndarray, goal: Goal, bar: float = 0.0) -> tuple[float, np.ndarray]:
    """The best score on one axis, given each channel's `sums` by code, and the levels that give it.

    For a set of many levels this tries the best levels first, which only a floor can make inexact.
    Scores up to `bar` need not be found.
    """
    if axis.long:
        found = Incumbent(math.inf, bar)
        branch(WeightedCells((axis,), (np.arange(axis.size),), sums), goal, found)
        return found.score, found.choice.get(axis.name, np.ones(len(axis.code_of), bool))
    if axis.listable:
        scores = goal.score(axis.totals(axis.prepare(sums[..., None]))[..., 0])
        best = int(scores.argmax())
        return float(scores[best]), axis.mask(best)[axis.code_of]
    merit = sums[0] / np.maximum(sums[1], goal.least_mass) if goal.power else sums[0]
    order = np.argsort(-merit, kind="stable")
    scores = goal.score(np.cumsum(sums[:, order], axis=1))
    best = int(scores.argmax())
    return float(scores[best]), np.isin(axis.code_of, order[: best + 1])


def grow(table: WeightedCells, goal: Goal, incumbent: Incumbent) -> None:
    """Add the best condition, again and again, on a table that shrinks each time."""
    choice: Choice = {}
    reached = 0.0
    while len(choice) < min(goal.max_conditions, len(table.axes)):
        tried = {
            i: best_condition(axis, sums_by(table.codes[i], table.values, axis.size), goal)
            for i, axis in enumerate(table.axes)
            if axis.name not in choice
        }
        index = max(tried, key=lambda i: tried[i][0])
        score, levels = tried[index]
        if score <= reached * (1 + TIE):
            return
        reached, choice = score, {**choice, table.axes[index].name: levels}
        incumbent.offer(score, choice)
        table = table.take(np.flatnonzero(table.admitted(index, levels)))


def polish(table: WeightedCells, goal: Goal, incumbent: Incumbent) -> None:
    """Change one condition of the incumbent at a time until no change helps."""
    improved = True
    while improved and not incumbent.out_of_time:
        improved = False
        for index, axis in enumerate(table.axes):
            others = {name: levels for name, levels in incumbent.choice.items() if name != axis.name}
            if len(others) >= goal.max_conditions:
                continue
            cells = np.flatnonzero(_inside(table, others))
            sums = sums_by(table.codes[index].take(cells), table.values.take(cells, axis=1), axis.size)
            score, levels = best_condition(axis, sums, goal, incumbent.score)
            if incumbent.improved_by(score):
                incumbent.offer(score, others if levels.all() else {**others, axis.name: levels})
                improved = True


def refined(table: WeightedCells, goal: Goal, choice: Choice, seconds: float) -> Choice:
    """A rule that was found on coarser axes, with its conditions moved to where they are best on these."""
    incumbent = Incumbent(time.monotonic() + seconds)
    incumbent.offer(score_of(table, goal, choice), choice)
    polish(table, goal, incumbent)
    return tidy(table, goal, incumbent.choice)


def tidy(table: WeightedCells, goal: Goal, choice: Choice) -> Choice:
    """Drop each condition that adds nothing, and the levels that hold nobody in the subgroup."""
    choice = dict(choice)
    reached = score_of(table, goal, choice)
    while needless := [
        name for name in sorted(choice) if score_of(table, goal, _without(choice, name)) >= reached * (1 - TIE)
    ]:
        del choice[needless[-1]]
    for index, axis in enumerate(table.axes):
        if axis.name in choice and axis.kind != "level":
            occupied = np.unique(table.codes[index][_inside(table, choice)])
            if axis.kind == "range":
                occupied = np.arange(int(occupied[0]), int(occupied[-1]) + 1)
            choice[axis.name] = np.isin(axis.code_of, occupied)
    return choice


def score_of(table: WeightedCells, goal: Goal, choice: Choice) -> float:
    return float(goal.score(table.values.compress(_inside(table, choice), axis=1).sum(axis=1)))


def _without(choice: Choice, name: str) -> Choice:
    return {other: levels for other, levels in choice.items() if other != name}


def _inside(table: WeightedCells, choice: Choice) -> np.ndarray:
    inside = np.ones(len(table), bool)
    for index, axis in enumerate(table.axes):
        if axis.name in choice:
            inside &= table.admitted(index, choice[axis.name])
    return inside
