"""Turn counts and options into search problems, and the winning choice into a result."""

from __future__ import annotations

import copy
import time
from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from fractions import Fraction
from typing import Any

import numpy as np

from sparkfair.counts.counting import AnyCounts
from sparkfair.counts.counts import Counts
from sparkfair.counts.rules import Condition, Known, Rule
from sparkfair.errors import DataError, OptionError
from sparkfair.options.analyses import SearchOptions
from sparkfair.subgroups import uncertainty
from sparkfair.subgroups.gaps import measure, totals_of
from sparkfair.subgroups.search.axes import Axis, Choice, axes_of
from sparkfair.subgroups.search.branching import compile_kernel
from sparkfair.subgroups.search.exact import Solver
from sparkfair.subgroups.search.problem import Goal, WeightedCells

DISADVANTAGED, ADVANTAGED = -1, 1
SIGNS = {"any": (DISADVANTAGED, ADVANTAGED), "disadvantaged": (DISADVANTAGED,), "advantaged": (ADVANTAGED,)}


@dataclass(frozen=True)
class Population:
    """Cells by their codes on the axes, with the mass and the people that the goal is made from."""

    axes: tuple[Axis, ...]
    codes: tuple[np.ndarray, ...]
    favorable: np.ndarray
    unfavorable: np.ndarray
    people: np.ndarray
    weighted: bool
    whole: tuple[float, float] | None = None
    """The favorable and the unfavorable mass of everyone, if these cells are only some of them."""

    @property
    def unit(self) -> float:
        """The weight of a discrepancy of 1."""
        return float(self.favorable.sum() * self.unfavorable.sum())

    def problem(self, sign: int, options: SearchOptions, power: float = 0) -> tuple[WeightedCells, Goal]:
        good, bad = self.whole or (self.favorable.sum(), self.unfavorable.sum())
        # Left unnormalised, the weights are whole numbers, so that equal rules tie exactly.
        channels = [self.favorable * (sign * bad) - self.unfavorable * (sign * good)]
        goal = Goal(power, max_conditions=options.max_conditions or len(self.axes))
        if power:
            mass = self.favorable + self.unfavorable
            lightest = (mass / self.people)[mass > 0].min(initial=good + bad) if self.weighted else 1.0
            channels.append(mass)
            goal = replace(goal, least_mass=lightest, steepest=float(good if sign < 0 else bad))
        if options.min_size > 1:
            if self.weighted or not power:
                channels.append(self.people)
            people, least_mass = len(channels) - 1, goal.least_mass * (1 if self.weighted else options.min_size)
            goal = replace(goal, floors={people: options.min_size}, people=people, least_mass=least_mass)
        return WeightedCells(self.axes, self.codes, np.array(channels, float)), goal


class SearchInputs:
    """One search's inputs, checked, with the clock running."""

    def __init__(self, counts: AnyCounts, options: SearchOptions, among: str | None = None) -> None:
        if not counts.spec.protected:
            raise OptionError("The subgroup search needs `protected` columns; probabilities alone name no rows.")
        if among is not None:
            counts = _given_label(counts, among)
        counts.require_both_outcomes()
        self.counts, self.options, self.among = counts, options, among
        attributes = [counts.attribute(name) for name in sorted(counts.spec.protected)]
        self.family = axes_of([a for a in attributes if len(a.levels) > 1], options.value_sets)
        """The axes of all the rules that any search of these counts may try. P-values allow for them all."""
        self.axes = self.family
        self.known: tuple[Known, ...] = ()
        self.everyone = totals_of(counts, ())
        self._start()

    @property
    def incomplete(self) -> tuple[str, ...]:
        """The attributes that are known for some people and not for others."""
        return tuple(axis.name for axis in self.family if self.counts.attribute(axis.name).has_missing)

    @property
    def people(self) -> int:
        if (counts := self.counts.on_driver) and counts.spec.repeats:
            return int(counts.cells.people @ Rule(known=self.known).covers(counts))
        return int(self.everyone.n.sum())

    def asking(self, **options: Any) -> SearchInputs:
        """The same people and axes under other limits, with the clock started again."""
        inputs = copy.copy(self)
        inputs.options = replace(self.options, **options)
        inputs._start()
        return inputs

    def within(self, known: Collection[str]) -> SearchInputs:
        """Only the people whose attributes `known` are known, and the attributes that they all have."""
        inputs = copy.copy(self)
        inputs.known = tuple(Known.of(self.counts.attribute(n)) for n in self.counts.spec.protected if n in known)
        inputs.axes = tuple(a for a in self.family if a.name in known or a.name not in self.incomplete)
        inputs.everyone = totals_of(self.counts, inputs.known)
        return inputs

    def population(self, axes: Sequence[Axis] | None = None) -> Population:
        assert self.counts.on_driver
        return population_of(self.counts.on_driver, self.axes if axes is None else axes, self.known)

    def rule(self, choice: Choice) -> Rule:
        names = [name for name in self.counts.spec.protected if name in choice]
        return Rule(tuple(Condition.of(self.counts.attribute(name), choice[name]) for name in names), self.known)

    def found(self, rule: Rule, proved_by: Solver | None, binned: Collection[str] = ()) -> dict[str, Any]:
        """The fields of a `Found`, recomputed from the counts and never taken from the search.

        `binned` names the attributes that the search put into bins, besides those whose axes are.
        """
        measured = measure(self.counts, rule)
        log10_rules = uncertainty.log10_rules(rule.attributes, self.family)
        in_bins = {*binned, *(axis.name for axis in self.axes if axis.binned)}
        return {
            **vars(measured.gap),
            "optimal": proved_by is not None,
            "solver": proved_by,
            "log10_p": min(0.0, uncertainty.log10_p(measured, self.counts) + log10_rules),
            "alpha": self.options.alpha,
            "min_size": self.options.min_size,
            "log10_rules": log10_rules,
            "binned": tuple(name for name in self.counts.spec.protected if name in in_bins),
            "among": self.among,
            "permutations": 0,
        }

    def _start(self) -> None:
        if self.options.min_size > self.people:
            raise DataError(f"`min_size` is {self.options.min_size:,}, but there are only {self.people:,} people.")
        compile_kernel(self.options.value_sets)
        self.deadline = time.monotonic() + self.options.time_limit


def _given_label(counts: AnyCounts, among: str) -> AnyCounts:
    if obstacle := counts.label_obstacle():
        raise DataError(f"Errors cannot be searched, since {obstacle}. Leave out `among`, or label the others too.")
    return counts.given_label(among == "qualified")


def population_of(counts: Counts, axes: Sequence[Axis], known: tuple[Known, ...] = ()) -> Population:
    cells = counts.cells
    kept = np.flatnonzero(Rule(known=known).covers(counts)) if known else slice(None)
    levels = [cells.levels[axis.name][kept] for axis in axes]
    codes = [
        lv if axis.size == len(axis.code_of) else axis.code_of.take(lv) for axis, lv in zip(axes, levels, strict=True)
    ]
    mass = cells.mass[kept].astype(float)
    favorable = mass * cells.favorable[kept]
    return Population(tuple(axes), tuple(codes), favorable, mass - favorable, cells.people[kept], counts.spec.uneven)


def apart_from(
    table: WeightedCells, goal: Goal, people: np.ndarray, earlier: np.ndarray, overlap: float
) -> tuple[WeightedCells, Goal]:
    """Let a rule share at most `overlap` of its own people, and of theirs, with the cells `earlier`."""
    share = Fraction(overlap).limit_denominator(100)
    shared = people * earlier * float(share.denominator)
    channels = [share.numerator * people - shared, -shared]
    first = len(table.values)
    floors = {**goal.floors, first: 0.0, first + 1: -float(share.numerator * people[earlier].sum())}
    return replace(table, values=np.vstack([table.values, *channels])), replace(goal, floors=floors)
