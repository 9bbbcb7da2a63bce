"""Search a table that is past the driver's cap, and cannot be reduced, one slice at a time.

A rule either leaves an attribute free, and is then a rule of the smaller table without it, or selects one of its
levels, and then needs only that level's cells.
"""

from __future__ import annotations

import math
import time
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np

from sparkfair.counts.wide import WideCounts
from sparkfair.subgroups.cluster import ClusterCells
from sparkfair.subgroups.inputs import Population, SearchInputs, population_of
from sparkfair.subgroups.search.axes import Axis, Choice
from sparkfair.subgroups.search.branching import branch
from sparkfair.subgroups.search.exact import Best
from sparkfair.subgroups.search.greedy import grow, tidy
from sparkfair.subgroups.search.problem import Incumbent


@dataclass(frozen=True)
class _Slice:
    population: Population
    fixed: Choice
    """The conditions that all its cells meet."""
    cut_along: Axis | None = None
    """It holds only some levels of this axis, so its rules must select one."""


def best_in_slices(inputs: SearchInputs, axes: Sequence[Axis], signs: Sequence[int], power: float) -> Best:
    assert isinstance(inputs.counts, WideCounts)
    cells = ClusterCells.of(inputs.counts, axes, inputs.known)
    search = SlicedSearch(inputs, signs, power)
    if cells.size > inputs.counts.max_cells and not inputs.known:
        for block in inputs.counts.blocks:  # already on the driver, so even a search that runs out of time has them
            if own := [axis for axis in axes if axis.name in block.attributes]:
                search.offer(_Slice(population_of(block, own), {}))
    return search.run(cells)


class SlicedSearch:
    """Its clock starts when it is made, and counts the time that slices take to fetch."""

    def __init__(self, inputs: SearchInputs, signs: Sequence[int], power: float, at_least: float = 0.0) -> None:
        assert isinstance(inputs.counts, WideCounts)
        self._counts, self._options, self._signs, self._power = inputs.counts, inputs.options, signs, power
        bad, good = map(float, inputs.everyone.mass)
        self._whole, self._unit = (good, bad), 1.0 if power else good * bad
        self._best = Incumbent(time.monotonic() + inputs.options.time_limit, at_least * self._unit)

    def run(self, cells: ClusterCells) -> Best:
        for part in self._slices(cells, {}):
            self.offer(part)
        bound = None if self._best.unexplored is None else math.inf
        return Best(self._best.choice, self._best.score / self._unit, bound, "branch and bound")

    def offer(self, part: _Slice) -> None:
        """Search one slice for a rule that beats all earlier ones."""
        spare = (self._options.max_conditions or math.inf) - len(part.fixed)
        for sign in self._signs:
            table, goal = replace(part.population, whole=self._whole).problem(sign, self._options, self._power)
            goal = replace(goal, max_conditions=int(min(spare, len(table.axes))))
            found, fixed = Incumbent(self._best.deadline, self._best.bar), part.fixed
            if not part.cut_along:
                grow(table, goal, found)
            branch(table, goal, found, required=part.cut_along)
            if found.unexplored is not None:
                self._best.leave(found.unexplored)
            if found.score > self._best.bar:
                if part.cut_along:
                    fixed = fixed | {part.cut_along.name: found.choice.pop(part.cut_along.name)}
                    inside = table.admitted(table.axes.index(part.cut_along), fixed[part.cut_along.name])
                    table = table.take(np.flatnonzero(inside))
                self._best.offer(found.score, fixed | tidy(table, goal, found.choice))

    def _slices(self, cells: ClusterCells, fixed: Choice) -> Iterator[_Slice]:
        cap = self._counts.max_cells
        if cells.size <= cap:
            yield _Slice(self._fetched(cells), fixed)
            return
        by_levels = [axis for axis in cells.axes if axis.kind == "level"]
        if not by_levels or len(cells.axes) == 1 or self._best.out_of_time:
            self._best.leave(math.inf)
            return
        axis = max(by_levels, key=lambda axis: axis.regular)
        others = [other for other in cells.axes if other is not axis]
        yield from self._slices(cells.regrouped(others), fixed)
        if len(fixed) == self._options.max_conditions:
            return
        for codes in _runs(cells.sizes_by_code(axis)[: axis.regular], cap):
            if self._best.out_of_time:
                self._best.leave(math.inf)
                return
            chosen = cells.having(axis, codes[0], codes[-1])
            if len(codes) > 1:
                yield _Slice(self._fetched(cells, chosen), fixed, axis)
            else:
                yield from self._slices(cells.regrouped(others, chosen), fixed | {axis.name: axis.code_of == codes[0]})

    def _fetched(self, cells: ClusterCells, where: str = "TRUE") -> Population:
        codes, (good, bad, people) = cells.collected(where)
        return Population(cells.axes, codes, good, bad, people, bool(self._counts.spec.weight))


def _runs(sizes: np.ndarray, cap: int) -> Iterator[list[int]]:
    """The occupied codes, in runs of at most `cap` cells. A larger code is a run of its own."""
    run: list[int] = []
    held = 0
    for code in np.flatnonzero(sizes).tolist():
        if run and held + sizes[code] > cap:
            yield run
            run, held = [], 0
        run.append(code)
        held += sizes[code]
    if run:
        yield run
