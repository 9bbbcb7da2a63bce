"""The subgroup that gets less than expected. Observed less expected adds up over cells, so the one search finds it."""

from __future__ import annotations

import math
import time
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import ClassVar

import numpy as np

from sparkfair.counts.attribute import Attribute
from sparkfair.counts.rules import Condition, Known, Rule
from sparkfair.options.analyses import SearchOptions
from sparkfair.stats.tails import LOG_10
from sparkfair.subgroups import uncertainty
from sparkfair.subgroups.family import RuleFamily
from sparkfair.subgroups.inputs import DISADVANTAGED
from sparkfair.subgroups.permutation import Chance, is_borderline
from sparkfair.subgroups.ratios import COARSE_STEPS, MIN_SIZE
from sparkfair.subgroups.results import OfRule, Tested
from sparkfair.subgroups.search.axes import Axis, Choice, axes_of
from sparkfair.subgroups.search.branching import compile_kernel
from sparkfair.subgroups.search.exact import Best, Solver, best_of
from sparkfair.subgroups.search.greedy import refined
from sparkfair.subgroups.search.problem import Goal, WeightedCells

_ROUNDING = 1e-9


@dataclass(frozen=True)
class Residuals:
    """Sums over the rows of each cell of the protected attributes, each row times its weight."""

    attributes: dict[str, Attribute]
    levels: dict[str, np.ndarray]
    n: np.ndarray
    mass: np.ndarray
    observed: np.ndarray
    expected: np.ndarray
    squared: np.ndarray
    """The squares of the weighted residuals. A person's rows are added up before they are squared."""
    high_is_good: bool = True
    variance: np.ndarray | None = None
    """For a decision: p(1 − p), times the squared weight."""

    @cached_property
    def surplus(self) -> np.ndarray:
        """How much better than expected each cell fares."""
        return (self.observed - self.expected) * (1 if self.high_is_good else -1)

    @cached_property
    def usual_variance(self) -> np.ndarray:
        """The variance of each cell's surplus if its rows vary as all rows do."""
        shares = self.mass**2 / np.maximum(self.n, 1) if self.variance is None else self.variance
        scale = self.squared.sum() / shares.sum() if shares.any() else 0.0
        return shares * (scale if self.variance is None else max(1.0, scale))

    def cells_of(self, rule: Rule) -> np.ndarray:
        return rule.covers_cells(self.attributes.__getitem__, self.levels, len(self.n))


@dataclass(frozen=True, repr=False)
class Unexplained(OfRule, Tested):
    """A subgroup whose outcomes fall short of its expected ones by more than everyone's do."""

    derived: ClassVar[tuple[str, ...]] = ("sql", "attributes", "known", "p_value", "significant")

    rule: Rule
    kind: str
    """It is the "largest" total shortfall, or the "clearest" one if only that is beyond chance."""
    n: int
    observed: float
    """The subgroup's mean outcome."""
    expected: float
    rest_observed: float | None
    rest_expected: float | None
    shortfall: float
    """In all, in the outcome's units, beyond the subgroup's share of everyone's shortfall."""
    z: float
    optimal: bool
    solver: Solver | None
    binned: tuple[str, ...]
    log10_p: float
    alpha: float
    permutations: int = 0

    def sharing(self, parts: int) -> Unexplained:
        return replace(self, log10_p=min(0.0, self.log10_p + math.log10(parts)))

    def __repr__(self) -> str:
        remarks = [f"{self.n:,} rows", f"observed {self.observed:,.4g} against {self.expected:,.4g} expected"]
        if not self.significant:
            remarks.append("within chance")
        if not self.optimal:
            remarks.append("not proved optimal")
        return f"Unexplained({str(self.rule)!r}: {', '.join(remarks)})"


def unexplained(residuals: Residuals, options: SearchOptions, seed: int = 0) -> Unexplained:
    """Each rule is judged among the rows whose values of its attributes are known."""
    search = ResidualSearch(residuals, options, seed)
    largest = search.leader("largest")
    if largest.significant:
        return largest
    clearest = search.leader("clearest")
    if clearest.significant:
        return clearest
    return largest if clearest.optimal else replace(largest, optimal=False, solver=None)


class ResidualSearch:
    def __init__(self, residuals: Residuals, options: SearchOptions, seed: int) -> None:
        self._sums, self._options, self._seed = residuals, options, seed
        varied = [attribute for _, attribute in sorted(residuals.attributes.items()) if len(attribute.levels) > 1]
        self._axes = axes_of(varied, options.value_sets)
        self._incomplete = [attribute.name for attribute in varied if attribute.has_missing]
        compile_kernel(options.value_sets)

    def leader(self, kind: str) -> Unexplained:
        """The better of two: the best rule of all rows on the complete attributes, and of the complete rows on all."""
        everyone = np.ones(len(self._sums.n), bool)
        found = [self._best(kind, [axis for axis in self._axes if axis.name not in self._incomplete], everyone)]
        if self._incomplete:
            found.append(self._best(kind, self._axes, self._sums.cells_of(Rule(known=self._known(self._incomplete)))))
        best = self._calibrated(max(found, key=lambda each: each.shortfall if kind == "largest" else each.z))
        return best if all(each.optimal for each in found) else replace(best, optimal=False, solver=None)

    def _calibrated(self, found: Unexplained) -> Unexplained:
        if not is_borderline(found.p_value, found.alpha) or found.z <= 0 or not self._family.crossings:
            return found
        nearest = self._family.score(found.rule, self._family.cells.sum(self._sums.surplus), _unit_shape)
        p, tables = self._chance.p_value(max(nearest, -found.z))
        if p >= found.p_value:
            return found
        return replace(found, log10_p=max(_log10_p(found.z), math.log10(p)), permutations=tables)

    def _best(self, kind: str, axes: Sequence[Axis], cells: np.ndarray) -> Unexplained:
        options, best = self._options, Best({}, 0.0, None)
        least = options.min_size if kind == "largest" else max(options.min_size, MIN_SIZE)
        if not axes or self._sums.n[cells].sum() < least or not self._sums.mass[cells].any():
            return self._measured(kind, best, axes)
        if kind == "largest":
            table, goal = self._problem(axes, cells, 0, least)
            noise = _ROUNDING * float(np.abs(self._sums.observed[cells]).sum())
            if np.abs(table.values[0]).sum() > noise:
                best = best_of([(table, goal)], 1.0, time.monotonic() + options.time_limit, method="auto")
            return self._measured(kind, best, axes)
        rough = [Axis.of(self._sums.attributes[axis.name], False, COARSE_STEPS) for axis in axes]
        seconds = options.time_limit / 6
        table, goal = self._problem(rough, cells, 0.5, least)
        if goal.steepest > 0:
            best = best_of([(table, goal)], 1.0, time.monotonic() + seconds)
            best = replace(best, choice=refined(*self._problem(axes, cells, 0.5, least), best.choice, seconds))
        return self._measured(kind, best, rough)

    def _problem(self, axes: Sequence[Axis], cells: np.ndarray, power: float, least: int) -> tuple[WeightedCells, Goal]:
        sums = self._sums
        mass, surplus, people = sums.mass[cells], sums.surplus[cells], sums.n[cells]
        channels = [mass * (surplus.sum() / mass.sum()) - surplus]
        goal = Goal(power, max_conditions=self._options.max_conditions or len(axes))
        if power:
            channels.append(mass)
            held = mass > 0
            lightest, steepest = (mass[held] / people[held]).min(), (channels[0][held] / mass[held]).max()
            goal = replace(goal, least_mass=lightest * (least if held.all() else 1), steepest=steepest)
        if least > 1:
            channels.append(people)
            goal = replace(goal, floors={len(channels) - 1: least}, people=len(channels) - 1)
        codes = tuple(axis.code_of.take(sums.levels[axis.name][cells]) for axis in axes)
        return WeightedCells(tuple(axes), codes, np.array(channels, float)), goal

    def _known(self, names: Sequence[str] | Choice) -> tuple[Known, ...]:
        return tuple(Known.of(self._sums.attributes[name]) for name in self._incomplete if name in names)

    def _measured(self, kind: str, best: Best, axes: Sequence[Axis]) -> Unexplained:
        """The figures come from the sums, and never from the search."""
        sums, choice = self._sums, best.choice
        conditions = [Condition.of(a, choice[name]) for name, a in sums.attributes.items() if name in choice]
        rule = Rule(tuple(conditions), self._known(choice))
        inside = sums.cells_of(rule)
        rest = sums.cells_of(Rule(known=rule.known)) & ~inside
        mass, rest_mass = float(sums.mass[inside].sum()), float(sums.mass[rest].sum())
        share = mass / (mass + rest_mass)
        shortfall = float(share * sums.surplus[rest].sum() - (1 - share) * sums.surplus[inside].sum())
        # A skewed outcome fools a part's own variance on one side, and the usual variance on the other.
        own, others = (max(sums.squared[part].sum(), sums.usual_variance[part].sum()) for part in (inside, rest))
        variance = (1 - share) ** 2 * own + share**2 * others
        z = shortfall / math.sqrt(variance) if variance else 0.0
        return Unexplained(
            rule=rule,
            kind=kind,
            n=int(sums.n[inside].sum()),
            observed=float(sums.observed[inside].sum() / mass),
            expected=float(sums.expected[inside].sum() / mass),
            rest_observed=float(sums.observed[rest].sum() / rest_mass) if rest_mass else None,
            rest_expected=float(sums.expected[rest].sum() / rest_mass) if rest_mass else None,
            shortfall=shortfall,
            z=z,
            optimal=best.bound is None,
            solver=best.proved_by,
            binned=tuple(axis.name for axis in axes if axis.binned),
            log10_p=min(0.0, _log10_p(z) + uncertainty.log10_rules(rule.attributes, self._axes)),
            alpha=self._options.alpha,
        )

    @cached_property
    def _family(self) -> RuleFamily:
        return RuleFamily(self._axes, self._sums.attributes, self._sums.levels, self._sums.usual_variance)

    @cached_property
    def _chance(self) -> Chance:
        """Rows with unlike expectations cannot change places, so fair tables are drawn from a normal law."""
        deviations = np.sqrt(self._family.size)[:, None]

        def drawn(generator: np.random.Generator, tables: int) -> np.ndarray:
            return generator.standard_normal((len(deviations), tables)) * deviations

        return Chance(self._family, self._axes, drawn, _unit_shape, self._seed, [DISADVANTAGED])


def _log10_p(z: float) -> float:
    from scipy.special import log_ndtr

    return min(0.0, float(math.log(2) + log_ndtr(-z)) / LOG_10)


def _unit_shape(mean: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    return np.ones_like(mean), np.zeros_like(mean)
