"""Run the compiled branch and bound on all cores, with an answer that does not depend on them."""

from __future__ import annotations

import functools
import math
import os
import threading
from concurrent.futures import ThreadPoolExecutor, wait
from typing import NamedTuple

import numpy as np

from sparkfair.subgroups.search.axes import Axis, Choice
from sparkfair.subgroups.search.problem import TIE, Goal, Incumbent, WeightedCells, sums_by
from sparkfair.subgroups.search.tree import FREE, Layers, Target

_WORTH_SHARING = math.log(4e6)
"""The log of the entries that a walk with no pruning would meet, from which it is cut into tasks."""
_MOST_SHARES = 32
_FIRST_WAVE = 4
_MEMORY = 2 << 30  # for all threads' entries
_POLL_SECONDS = 0.02


class _Task(NamedTuple):
    """One of so many `shares` of the rules whose first condition is at `depth`. Depth -1 is the whole tree."""

    depth: int
    share: int = 0
    shares: int = 1


class _Outcome(NamedTuple):
    score: float
    choice: Choice
    unexplored: float


@functools.cache
def compile_kernel(value_sets: bool) -> None:
    """Load the kernel from numba's cache, or compile it. No search's clock should run meanwhile."""
    from sparkfair.subgroups.search.kernel import visit

    axis = Axis("", "level", np.arange(2), 2, 2)
    layers = Layers(WeightedCells((axis,), (axis.code_of,), np.zeros((1, 2))))
    nothing_to_do = layers.workspace(1, np.zeros(1), np.ones(1, bool))
    _, target = _target(layers.values, Goal(), 0.0)
    for sets in (None, True) if value_sets else (None,):
        visit(layers.tree, target, nothing_to_do, 0, 0, 0, 0, 0, 0, sets)


def compile_in_background() -> None:
    """For the time that a count takes."""
    if not compile_kernel.cache_info().currsize:
        threading.Thread(target=compile_kernel, args=[False], name="sparkfair-compile").start()


def branch(table: WeightedCells, goal: Goal, incumbent: Incumbent, required: Axis | None = None) -> None:
    """Improve the incumbent until it is optimal, or the time is up. Rules must select a level of `required`."""
    if not required:
        incumbent.offer(float(goal.score(table.values.sum(axis=1))), {})
    layers = Layers(table, required)
    tasks = _shares_of(layers, 0) if required else _tasks(layers)
    # A ratio's bound is drawn at the bar that a walk starts from, so it is drawn again after ever longer waves.
    done = 0
    while done < len(tasks):
        wave = tasks[done : 2 * done + _FIRST_WAVE] if goal.power else tasks
        if goal.power == 1 and incumbent.bar <= goal.steepest:
            # Groups with nobody selected beat all others, and have a bound of their own.
            _walk(layers, wave, goal, incumbent, goal.steepest * (1 + TIE))
            if incumbent.bar <= goal.steepest:
                _walk(layers, wave, goal, incumbent, incumbent.bar)
        else:
            _walk(layers, wave, goal, incumbent, incumbent.bar)
        done += len(wave)


def _walk(layers: Layers, tasks: list[_Task], goal: Goal, incumbent: Incumbent, bar: float) -> None:
    """Offer the best rule that scores over `bar`. In a tie, the earliest task's rule wins."""
    from sparkfair.subgroups.search.kernel import visit

    values, target = _target(layers.values, goal, bar)
    unrestricted = [values]
    for next_cell in layers.next_cells[: max(0, tasks[0].depth)]:
        unrestricted.append(sums_by(next_cell, unrestricted[-1], 0))
    shared_score, stopped = np.zeros(1), np.array([incumbent.out_of_time])
    sets = any(axis.kind == "set" for axis in layers.axes) or None
    waiting, outcomes = iter(tasks), {}

    def work_through() -> None:
        work = layers.workspace(len(values), shared_score, stopped)
        for task in waiting:
            depth = max(0, task.depth)
            entries = unrestricted[depth].shape[1]
            work.key[:entries], work.values[:, :entries] = layers.keys[depth], unrestricted[depth]
            work.task[:], work.low[:], work.bar[0], work.score[0], work.unexplored[0] = task, FREE, bar, 0, 0
            visit(layers.tree, target, work, depth, 0, entries, entries, 0, 0, sets)
            outcomes[task] = _Outcome(work.score[0], layers.choice(work) if work.score[0] else {}, work.unexplored[0])

    each = values.itemsize * (len(values) + 1) * layers.entries
    threads = max(1, min(len(tasks), os.cpu_count() or 1, _MEMORY // each))
    with ThreadPoolExecutor(threads) as pool:
        try:  # this thread only waits, so that it sees the time limit and Ctrl-C
            running = [pool.submit(work_through) for _ in range(threads)]
            while wait(running, _POLL_SECONDS).not_done and not incumbent.out_of_time:
                pass
        finally:
            stopped[0] = True
    for thread in running:
        thread.result()
    for outcome in map(outcomes.__getitem__, tasks):
        incumbent.offer(outcome.score, outcome.choice)
        if outcome.unexplored:
            incumbent.leave(outcome.unexplored)


def _target(values: np.ndarray, goal: Goal, bar: float) -> tuple[np.ndarray, Target]:
    """The channels with the gain among them, and the goal in the kernel's terms."""
    gain, needed = goal.demand(values, bar)
    channel = len(values) if goal.power == 1 else 0
    if channel:
        values = np.vstack([values, gain])
    people = -1 if goal.people is None else goal.people
    scoring = float(goal.power), float(goal.least_mass), float(goal.steepest), goal.either_sign, goal.floor_array
    limits = float(bar), float(needed), float(goal.growth(bar))
    return values, Target(*scoring, people, goal.max_conditions, channel, *limits)


def _tasks(layers: Layers) -> list[_Task]:
    """The deepest come first: they are the quickest, and their rules prune the rest."""
    branches = [math.log(2) if axis.kind == "level" else axis.log_conditions for axis in layers.axes[:-1]]
    if math.log(layers.values.shape[1]) + sum(branches) < _WORTH_SHARING:
        return [_Task(-1)]
    return [task for depth in reversed(range(len(layers.axes))) for task in _shares_of(layers, depth)]


def _shares_of(layers: Layers, depth: int) -> list[_Task]:
    axis = layers.axes[depth]
    # The ranges of the last axis but one bound each other, so they stay together.
    together = axis.kind == "set" or (axis.kind == "range" and depth >= len(layers.axes) - 2)
    shares = 1 if together else min(axis.size, _MOST_SHARES)
    return [_Task(depth, share, shares) for share in range(shares)]
