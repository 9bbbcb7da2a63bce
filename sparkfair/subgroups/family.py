"""The rules that a permutation test ranges over, and the most extreme of them in many tables at once."""

from __future__ import annotations

import itertools
import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np

from sparkfair.counts.attribute import Attribute
from sparkfair.counts.rules import Rule
from sparkfair.stats.arrays import equal_shares
from sparkfair.stats.grouping import group
from sparkfair.subgroups.search.axes import Axis

_MOST_CELLS = 30_000
_MOST_RULES_OF_A_SET = 1 << 14
_MOST_WORK = 1 << 19
_CELL_STEPS = (128, 32, 12)
_STEPS = (128, 64, 48, 32, 24, 16, 12, 8)

Shape = Callable[[np.ndarray], tuple[np.ndarray, np.ndarray]]
"""From each table's mean value: the standard deviation of a unit of size, and the allowance for skew."""


@dataclass(frozen=True)
class _Crossing:
    """The rules with a condition on each of some attributes, among the people whose values of those are known."""

    axes: tuple[Axis, ...]
    """Their `code_of` maps the family's codes, and gives `regular` for `(missing)`."""
    sums: Callable[[np.ndarray], np.ndarray]
    """Adds the family's cells up into this crossing's."""
    sizes: np.ndarray
    precision: np.ndarray
    """For each rule, one over its standard deviation in units of size."""

    @property
    def calibrated(self) -> bool:
        """A single level has its attribute's own test, and gets no second and laxer one."""
        return len(self.axes) > 1 or self.axes[0].kind != "level"


class RuleFamily:
    """As many of the search's rules as can be tried on a thousand tables: the short ones, with ranges in steps.

    What it holds depends on who is in the table, and never on their outcomes.
    """

    def __init__(
        self,
        axes: Sequence[Axis],
        attributes: Mapping[str, Attribute],
        levels: Mapping[str, np.ndarray],
        size: np.ndarray,
    ) -> None:
        """A cell's `size` is in proportion to its variance."""
        self._attributes, self.longest = attributes, 0
        self.crossings: dict[frozenset[str], _Crossing] = {}
        for steps in _CELL_STEPS if any(axis.kind == "range" for axis in axes) else _CELL_STEPS[:1]:
            self._axes = {axis.name: _known_only(axis, attributes[axis.name], steps) for axis in axes}
            codes = [axis.code_of.take(levels[name]) for name, axis in self._axes.items()]
            self.cells = group(codes, [axis.size for axis in self._axes.values()], len(size))
            if len(self.cells) <= _MOST_CELLS:
                self._codes = {name: column[self.cells.sample] for name, column in zip(self._axes, codes, strict=True)}
                self.size = self.cells.sum(size).astype(float)
                self._add_crossings()
                break

    @property
    def work(self) -> int:
        """How many numbers one table takes."""
        return sum(len(crossing.precision) + len(self.cells) for crossing in self.crossings.values())

    @property
    def calibrated(self) -> np.ndarray:
        return np.array([crossing.calibrated for crossing in self.crossings.values()])

    def extremes(self, values: np.ndarray, shape: Shape) -> np.ndarray:
        """The standard scores furthest below and above 0, by sign, crossing and table. `values` is cell × table."""
        found = np.zeros((2, len(self.crossings), values.shape[1]))
        for index, crossing in enumerate(self.crossings.values()):
            gaps, deviation, skew = _gaps(crossing, values, shape)
            gaps = _by_rule(crossing.axes, gaps.astype(np.float32))
            for side, allowance in enumerate((np.minimum(skew, 0), np.maximum(skew, 0))):
                scores = gaps - allowance.astype(np.float32)
                scores *= crossing.precision[:, None]
                found[side, index] = (scores.max(axis=0) if side else -scores.min(axis=0)) / deviation
        return found

    def score(self, rule: Rule, values: np.ndarray, shape: Shape) -> float:
        """The signed standard score of the family's rule nearest to `rule`, or 0 if it has none."""
        crossing = self.crossings.get(frozenset(rule.attributes))
        if crossing is None or not crossing.calibrated:
            return 0.0
        gaps, deviation, skew = _gaps(crossing, values[:, None], shape)
        conditions, inside = {condition.attribute: condition for condition in rule.conditions}, np.ones(1, bool)
        for axis in crossing.axes:
            attribute = self._attributes[axis.name]
            votes = np.where(conditions[axis.name].admits(attribute), attribute.people, -attribute.people)
            steps = np.bincount(axis.code_of.take(self._axes[axis.name].code_of), votes, axis.regular)
            inside = np.outer(inside, steps[: axis.regular] > 0).ravel()
        gap = float(gaps[inside].sum())
        beyond_skew = max(0.0, abs(gap) - max(0.0, math.copysign(1, gap) * skew[0]))
        precision = _precision(crossing.sizes[inside].sum(keepdims=True), crossing.sizes.sum())
        return math.copysign(beyond_skew * float(precision[0] / deviation[0]), gap)

    def _add_crossings(self) -> None:
        """All the crossings of one length at a time, for as long as the work allows."""
        work = 0
        for length in range(1, len(self._axes) + 1):
            work += math.comb(len(self._axes), length) * len(self.cells)
            if work > _MOST_WORK:
                return
            chosen = [self._in_steps(names) for names in itertools.combinations(self._axes, length)]
            work += sum(map(_rules_of, chosen))
            if work > _MOST_WORK:
                return
            self.crossings |= {frozenset(axis.name for axis in axes): self._crossing(axes) for axes in chosen}
            self.longest = length

    def _in_steps(self, names: Sequence[str]) -> tuple[Axis, ...]:
        """The finest axes whose rules are few enough."""
        for steps in _STEPS:
            axes = []
            for axis in map(self._axes.__getitem__, names):
                sizes = np.bincount(self._codes[axis.name], self.size, axis.size)[: axis.regular]
                line = equal_shares(sizes, steps) if axis.kind == "range" else np.arange(axis.regular)
                regular = int(line[-1]) + 1
                axes.append(replace(axis, code_of=np.append(line, regular), size=regular, regular=regular))
            if _rules_of(axes) <= _MOST_RULES_OF_A_SET:
                break
        return tuple(axes)

    def _crossing(self, axes: tuple[Axis, ...]) -> _Crossing:
        from scipy.sparse import csr_matrix

        codes = [axis.code_of.take(self._codes[axis.name]) for axis in axes]
        known = np.flatnonzero(np.all([c < axis.size for c, axis in zip(codes, axes, strict=True)], axis=0))
        shape = [axis.size for axis in axes]
        rows = np.ravel_multi_index([column[known] for column in codes], shape)
        matrix = csr_matrix((np.ones(len(known)), (rows, known)), (math.prod(shape), len(self.cells)))
        sizes = matrix @ self.size
        precision = _precision(_by_rule(axes, sizes[:, None])[:, 0], sizes.sum())
        return _Crossing(axes, matrix.dot, sizes, precision.astype(np.float32))


def _known_only(axis: Axis, attribute: Attribute, steps: int) -> Axis:
    """The axis in at most so many `steps`, with `(missing)` as its one special code."""
    line = np.arange(attribute.known)
    if axis.kind == "range":
        line = equal_shares(attribute.people[: attribute.known], steps)
    regular = int(line[-1]) + 1
    return replace(axis, code_of=np.append(line, regular)[: len(attribute.levels)], size=regular + 1, regular=regular)


def _rules_of(axes: Sequence[Axis]) -> int:
    counts = {"level": lambda size: size, "range": lambda size: size * (size + 1) // 2, "set": lambda size: 2**size}
    return math.prod(counts[axis.kind](axis.size) for axis in axes)


def _gaps(crossing: _Crossing, values: np.ndarray, shape: Shape) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """How far each cell's sum is from its share of the whole, and each table's shape."""
    sums = crossing.sums(values)
    mean = sums.sum(axis=0) / max(crossing.sizes.sum(), 1e-300)
    deviation, skew = shape(mean)
    return sums - np.outer(crossing.sizes, mean), np.where(deviation > 0, deviation, np.inf), skew


def _by_rule(axes: Sequence[Axis], by_cell: np.ndarray) -> np.ndarray:
    """From cell × table to rule × table."""
    sums, tables = by_cell, by_cell.shape[1]
    for index, axis in enumerate(axes):
        if axis.kind != "level":
            after = math.prod(later.size for later in axes[index + 1 :]) * tables
            sums = axis.totals(axis.prepare(sums.reshape(-1, axis.size, after)))
    return sums.reshape(-1, tables)


def _precision(sizes: np.ndarray, whole: float) -> np.ndarray:
    variance = sizes * (whole - sizes) / max(whole, 1e-300)
    return np.where(variance > whole * 1e-12, variance, np.inf) ** -0.5
