"""The search past the driver's cap: reduce on the cluster until the table fits."""

from __future__ import annotations

import time
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from sparkfair.counts.wide import WideCounts
from sparkfair.subgroups.cluster import ClusterCells
from sparkfair.subgroups.gaps import failures
from sparkfair.subgroups.inputs import Population, SearchInputs, population_of
from sparkfair.subgroups.search.axes import RANGE_STEPS, Axis, Choice
from sparkfair.subgroups.search.exact import Best, best_of
from sparkfair.subgroups.search.reduction import fold
from sparkfair.subgroups.slices import SlicedSearch

_SAMPLE_CELLS = 100_000
_ROUNDING = 1e-9  # Spark adds floats in no set order, so its bounds get some room


def best_on_cluster(counts: WideCounts, inputs: SearchInputs, signs: Sequence[int], tolerance: float) -> Best:
    """The scans that reduce the table do not count against `time_limit`, since they cannot be cut short."""
    rounds = _Rounds(counts, inputs, signs, tolerance)
    return replace(rounds.run(), coarsened=rounds.coarsened)


class _Rounds:
    def __init__(self, counts: WideCounts, inputs: SearchInputs, signs: Sequence[int], tolerance: float) -> None:
        self.counts, self.options, self.signs, self.tolerance = counts, inputs.options, signs, tolerance
        self.inputs, self.axes, self.known = inputs, inputs.axes, inputs.known
        self.coarsened: tuple[Axis, ...] = ()
        self.best = Best({}, 0.0, None)
        self.reach = {axis.name: np.ones(len(axis.code_of)) for axis in self.axes}
        """For each attribute, by level: no rule that selects the level does better."""
        self.ceiling = 1.0
        self.bad, self.good = map(float, inputs.everyone.mass)

    def run(self) -> Best:
        if not self.known:  # the margins are those of everyone
            self._start_from_margins()
            self._fold()
        cells = ClusterCells.of(self.counts, self.axes, self.known)
        if cells.size > self.counts.max_cells:
            self._try_sample(cells)
        while cells.size > self.counts.max_cells:
            if not self._fold():
                self._learn(self.axes, cells.level_sums(self.good, self.bad))
                if not self._fold() and not self._coarsen():
                    return self._in_slices(cells)
            cells = cells.regrouped(self.axes)
        population = self._population(cells.axes, *cells.collected())
        if not self.known:
            self.counts.check_unchanged(int(population.people.sum()))
        final = self._search(population, 1 / 2, self.tolerance)
        if final.value >= self.best.value * (1 - _ROUNDING):
            return final
        return replace(self.best, bound=final.bound, solver=final.solver, sampled=False)

    def _start_from_margins(self) -> None:
        """The blocks that are already on the driver give a first rule, and each level's share a first bound."""
        for block in self.counts.blocks:
            population = population_of(block, [axis for axis in self.axes if axis.name in block.attributes])
            self._offer(self._search(population, 1 / 4 / len(self.counts.blocks)))
            shares = [population.unfavorable / self.bad, population.favorable / self.good]
            by_axis = zip(population.axes, population.codes, strict=True)
            self._learn(population.axes, [np.array([np.bincount(c, s, a.size) for s in shares]) for a, c in by_axis])

    def _try_sample(self, cells: ClusterCells) -> None:
        """Search a subsample, then find the best of that rule's conditions on all rows."""
        sample = cells.sampled(min(self.counts.max_cells, _SAMPLE_CELLS), self.good, self.bad)
        population = self._population(cells.axes, *sample)
        choice: Choice = self._search(population, 1 / 4).choice if population.unit else {}
        if choice:
            shut_out = {name: ~kept for name, kept in choice.items()}
            failed, favorable, (people, mass, _) = failures(self.counts, shut_out, self.known)
            axes = [Axis(name, "level", (~kept).astype(np.int8), 2, 1) for name, kept in choice.items()]
            codes = tuple(fails.astype(np.int8) for fails in failed)
            exact = self._population(axes, codes, [mass * favorable, mass * ~favorable, people])
            self._offer(replace(self._search(exact, 1 / 4), sampled=True))

    def _learn(self, axes: Sequence[Axis], sums: Sequence[np.ndarray]) -> None:
        for axis, by_sign in zip(axes, sums, strict=True):
            wanted = by_sign[[int(sign > 0) for sign in self.signs]]
            self.reach[axis.name] = wanted.max(axis=0)[axis.code_of]
            self.ceiling = min(self.ceiling, wanted.sum(axis=1).max())

    def _fold(self) -> bool:
        """Fold the levels that cannot match the best rule. Says whether there were any."""
        before, folded = self.axes, []
        for axis in before:
            reach = np.zeros(axis.size)
            reach[axis.code_of] = self.reach[axis.name]
            folded.append(fold(axis, reach, max(self.best.value, self.tolerance) * (1 - _ROUNDING))[0])
        self.axes = tuple(axis for axis in folded if axis.regular)
        return self.axes != before

    def _coarsen(self) -> bool:
        """Put a range that was kept at every value into bins. Says whether there was one."""
        binned = {a.name: Axis.of(self.counts.attribute(a.name), False, RANGE_STEPS) for a in self.axes if a.long}
        self.axes = tuple(binned.get(axis.name, axis) for axis in self.axes)
        self.coarsened += tuple(binned.values())
        return bool(binned)

    def _in_slices(self, cells: ClusterCells) -> Best:
        sliced = SlicedSearch(self.inputs, self.signs, 0, max(self.best.value * (1 + _ROUNDING), self.tolerance))
        found = sliced.run(cells)
        self._offer(found)
        if found.bound is None:
            bound = self.tolerance if self.tolerance > self.best.value else None
            return replace(self.best, bound=bound, solver=found.solver, sampled=False)
        bounds = [
            self.reach[axis.name][axis.code_of < axis.regular].max() if axis.kind == "level" else self.ceiling
            for axis in self.axes
        ]
        return replace(self.best, bound=max(*bounds, self.tolerance) * (1 + _ROUNDING))

    def _population(self, axes: Sequence[Axis], codes: tuple[np.ndarray, ...], sums: list[np.ndarray]) -> Population:
        return Population(tuple(axes), codes, sums[0], sums[1], sums[2], bool(self.counts.spec.weight))

    def _search(self, population: Population, time_share: float, at_least: float = 0.0) -> Best:
        problems = [population.problem(sign, self.options) for sign in self.signs]
        return best_of(problems, population.unit, time.monotonic() + self.options.time_limit * time_share, at_least)

    def _offer(self, found: Best) -> None:
        if found.value > self.best.value:
            self.best = found
