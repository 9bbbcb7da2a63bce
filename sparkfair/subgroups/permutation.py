"""Calibrate the searches' p-values against tables in which the outcomes are shuffled. docs/methods.md derives it."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from functools import cached_property
from typing import Any, TypeVar

import numpy as np

from sparkfair.subgroups import uncertainty
from sparkfair.subgroups.family import RuleFamily, Shape
from sparkfair.subgroups.gaps import measure
from sparkfair.subgroups.inputs import SIGNS, SearchInputs
from sparkfair.subgroups.results import Found
from sparkfair.subgroups.search.axes import Axis

_Found = TypeVar("_Found", bound=Found)
_BATCH = 32
_AT_ONCE = 2
_MOST_BATCHES, _FEWEST_BATCHES = 32, 10
_WORK, _WORK_AT_ONCE = 1 << 27, 1 << 22
_ENOUGH_AS_EXTREME = 20
_UNREMARKABLE = 2.0
"""A standard score that is within chance even for a rule named in advance."""
_DECIDED = 1 / 8
"""A report gives its searches at least this much of α, so a bound under it needs no help."""
_TYPICAL_EXTREME = 4.0
_FEW_IN_A_CELL = 20
_MOST_PEOPLE = 10**9  # numpy's limit for the draw


def is_borderline(bound: float, alpha: float) -> bool:
    """Whether the union bound leaves room for another verdict."""
    return bound > alpha * _DECIDED


class Chance:
    """How extreme the most extreme rule of a family is in fair tables. They are drawn as they are needed."""

    def __init__(
        self,
        family: RuleFamily,
        searched: Sequence[Axis],
        draw: Callable[[np.random.Generator, int], np.ndarray],
        shape: Shape,
        seed: int,
        signs: Sequence[int],
        spare_is_spent: bool = False,
    ) -> None:
        """`draw` gives so many fair tables, as cell × table. `searched` are the axes that the union bound covers.

        Only rules of these `signs` are calibrated, so none of α is spent on the others beyond their bound.
        """
        self._signs = signs
        self._family, self._draw, self._shape, self._seed = family, draw, shape, seed
        self._charges = np.array([10 ** uncertainty.log10_rules(names, searched) for names in family.crossings])
        spare = 0.0 if spare_is_spent else 1 / uncertainty.parts_of_spare_share(searched)
        self._outside = 1 / (family.longest + 1) - spare
        """The share of α that the union bound gives to rules outside the family."""
        self._scores, self._bounds = np.zeros(0), np.zeros(0)

    @property
    def drawn(self) -> int:
        return len(self._scores)

    def p_value(self, score: float) -> tuple[float, int]:
        """The p-value of a rule with this standard score, and the number of tables that it rests on.

        A rule may pass by the union bound instead, so the tables in which one would are counted as well.
        """
        if abs(score) <= _UNREMARKABLE or np.sign(score) not in self._signs:
            return 1.0, 0
        most = _BATCH * min(_MOST_BATCHES, max(_FEWEST_BATCHES, _WORK // _BATCH // self._family.work))
        step = _BATCH * _AT_ONCE
        most += -most % step
        for tables in range(step, most + 1, step):
            if tables > self.drawn:  # each call has a fixed cost, so a small family draws ever further ahead
                ahead = min(self.drawn, _WORK_AT_ONCE // self._family.work) // step * step
                self._draw_up_to(min(tables + ahead, most))
            as_extreme = self._scores[:tables] >= abs(score) * (1 - 1e-5)  # the tables' scores are single floats
            if as_extreme.sum() >= _ENOUGH_AS_EXTREME:
                break
        p, earlier = 0.0, -1.0
        while earlier < p < 1:
            passing = (as_extreme | (self._bounds[:tables] <= p)).sum()
            p, earlier = (1 + passing) / (1 + tables) / (1 - self._outside), p
        return min(1.0, float(p)), tables

    def _draw_up_to(self, tables: int) -> None:
        from scipy.special import ndtr

        def extremes(batches: np.ndarray) -> np.ndarray:
            drawn = [self._draw(np.random.default_rng([self._seed, batch]), _BATCH) for batch in batches.tolist()]
            return self._family.extremes(np.hstack(drawn), self._shape)

        with ThreadPoolExecutor(_AT_ONCE) as pool:
            for scores in pool.map(extremes, np.split(np.arange(self.drawn // _BATCH, tables // _BATCH), _AT_ONCE)):
                rivals = scores[[int(sign > 0) for sign in self._signs]][:, self._family.calibrated]
                self._scores = np.append(self._scores, rivals.max(axis=(0, 1)))
                bounds = 2 * ndtr(-scores) * self._charges[:, None]
                self._bounds = np.append(self._bounds, bounds.min(axis=(0, 1)))


class Permutations:
    """Calibrates the results of any searches of the same people."""

    def __init__(self, inputs: SearchInputs, seed: int, direction: str = "any") -> None:
        """Only harm is a finding, so "any" means both directions for two samples alone."""
        self._inputs, self._seed = inputs, seed
        self._signs = SIGNS["disadvantaged" if direction == "any" and not inputs.counts.spec.two_sample else direction]

    def calibrated(self, found: _Found) -> _Found:
        """The result with the smaller of its union bound and its permutation p-value."""
        counts = self._inputs.counts.on_driver
        unknown = {name for name in found.rule.attributes if name in self._inputs.incomplete}
        if (
            counts is None
            or counts.spec.uneven  # rows that are not alike and independent cannot exchange their outcomes
            or counts.spec.design
            or counts.rows.analyzed >= _MOST_PEOPLE
            or not is_borderline(found.p_value, found.alpha)
            or np.sign(found.signed) not in self._signs
            or found.missing
            or unknown != set(found.known)
        ):
            return found
        own = uncertainty.log10_p(measure(counts, found.rule), counts)
        if own > math.log10(found.alpha) or not self._family.crossings:
            return found
        p, tables = self._chance.p_value(self._family.score(found.rule, self._favorable, _binary_shape))
        if p >= found.p_value:
            return found
        log10_p = max(own, math.log10(p))
        return replace(found, log10_p=log10_p, log10_rules=log10_p - own, permutations=tables)

    @cached_property
    def _family(self) -> RuleFamily:
        counts = self._inputs.counts.on_driver
        assert counts
        return RuleFamily(self._inputs.family, counts.attributes, counts.cells.levels, counts.cells.n)

    @cached_property
    def _favorable(self) -> np.ndarray:
        assert self._inputs.counts.on_driver
        cells = self._inputs.counts.on_driver.cells
        return self._family.cells.sum(cells.n * cells.favorable)

    @cached_property
    def _chance(self) -> Chance:
        people, selected = self._family.size.astype(np.int64), int(self._favorable.sum())
        # Drawing a cell's number costs as much as shuffling some dozens of people.
        method: Any = "count" if people.sum() < _FEW_IN_A_CELL * len(people) else "marginals"

        def shuffled(generator: np.random.Generator, tables: int) -> np.ndarray:
            return generator.multivariate_hypergeometric(people, selected, tables, method).T.astype(float, order="C")

        inputs = self._inputs
        return Chance(
            self._family, inputs.family, shuffled, _binary_shape, self._seed, self._signs, bool(inputs.incomplete)
        )


def _binary_shape(rate: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Without the allowance, a Cornish-Fisher term, tiny groups with a rare outcome would set the threshold."""
    return np.sqrt(np.maximum(rate * (1 - rate), 0)), (1 - 2 * rate) * (_TYPICAL_EXTREME**2 - 1) / 6
