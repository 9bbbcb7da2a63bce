"""Intervals for ratios of weighted totals from a stratified sample. docs/methods.md derives them."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from sparkfair.counts.attribute import Attribute
from sparkfair.counts.cells import Groups
from sparkfair.counts.counting import AnyCounts
from sparkfair.counts.counts import Counts
from sparkfair.counts.rules import Rule
from sparkfair.design.strata import Design
from sparkfair.stats.grouping import group

_LARGEST_SHAPE = 1e8  # the beta quantile loses accuracy past it, and a smaller shape only widens an interval
_SMALLEST_TAIL = 1e-300


@dataclass(frozen=True)
class _Total:
    """An estimated total for each group."""

    mass: np.ndarray
    variance: np.ndarray
    unseen: np.ndarray
    """The most people that one more drawn row could stand for, besides itself."""

    def raised(self) -> _Total:
        return _Total(self.mass + self.unseen, self.variance + self.unseen**2, self.unseen)

    @property
    def shape(self) -> np.ndarray:
        """That of the gamma distribution with this mean and variance."""
        spread = np.maximum(self.variance, self.mass**2 / _LARGEST_SHAPE)
        return np.divide(self.mass**2, spread, out=np.ones(len(spread)), where=spread > 0)


def effective_sizes(
    counts: Counts, groups: Groups, hit: np.ndarray, asked: np.ndarray | bool = True, confidence: float = 0.95
) -> np.ndarray:
    """For the rate of `hit` among `asked` in each group, the size whose Wilson interval holds the design's."""
    hits, misses = _totals(counts, groups.attributes, groups.grouping.ids, len(groups), hit, asked)
    return _wilson_sizes(hits, misses, confidence)


def tested_sizes(effective: np.ndarray, population: np.ndarray) -> np.ndarray:
    """Sizes for a test of bias. It must allow for the chance in all the rows, as well as for the draw."""
    with np.errstate(divide="ignore"):
        return 1 / (1 / effective + 1 / population)


def rule_sizes(counts: AnyCounts, rule: Rule) -> np.ndarray:
    """The sizes with which to test a subgroup's rate against the rest's, as [subgroup, rest]."""
    margin = counts.marginal(rule.attributes or counts.spec.protected[:1])
    outside = (~rule.covers(margin)).astype(np.intp)
    hits, misses = _totals(margin, list(map(margin.attribute, rule.attributes)), outside, 2, margin.cells.favorable)
    return tested_sizes(_wilson_sizes(hits, misses, 0.95), hits.mass + misses.mass)


def msd_interval(
    counts: AnyCounts, rule: Rule, upper_bound: float, log_family: float, alpha: float
) -> tuple[float, float]:
    """An interval for the MSD of all rows, from the `rule` found among exp(`log_family`) in a sample."""
    from scipy import special

    protected = counts.spec.protected
    margin = counts.marginal(rule.attributes or protected[:1])
    design, cells, inside = Design.unchecked(margin), margin.cells, rule.covers(margin)
    known = set(protected) <= set(cells.levels) and all(
        design.fixed([name], cells.levels[name]) is not None for name in protected
    )
    outcome = design.fixed(_decisions(margin), cells.favorable)
    undrawn = _undrawn(design, known and outcome is not None)
    unseen, variance = _unseen(design, undrawn), cells.mass_squared * undrawn[design.of_cell]

    # The rule was picked for being extreme, so its lower limit must hold for every rule and sign at once.
    tail = max(alpha / 4 * math.exp(-log_family), _SMALLEST_TAIL)
    shares, below, above, spread, jump = [], [], [], 0.0, 0.0
    for side in (True, False):
        own = cells.favorable == side
        heaviest = unseen.max(initial=0, where=True if outcome is None else outcome == side)
        parts = [
            _Total(np.array([cells.mass[part].sum()]), np.array([variance[part].sum()]), np.array([heaviest]))
            for part in (own & inside, own & ~inside)
        ]
        mass, (low, high) = cells.mass[own].sum(), _limits(parts[0], parts[1], tail)
        shares.append(parts[0].mass[0] / mass)
        below.append(shares[-1] - low[0])
        above.append(high[0] - shares[-1])
        spread += _worst_variance(cells.mass[own], variance[own]) + (heaviest / mass) ** 2
        jump += heaviest / mass
    larger, smaller = (0, 1) if shares[0] >= shares[1] else (1, 0)
    lowest = shares[larger] - shares[smaller] - math.hypot(below[larger], above[smaller])
    # The best rule of all the rows is one fixed rule, and the sample gives it at most `upper_bound`.
    highest = upper_bound + special.ndtri(1 - alpha / 2) * math.sqrt(spread) + jump
    return max(0.0, float(lowest)), min(1.0, float(highest))


def _totals(
    counts: Counts,
    attributes: Sequence[Attribute],
    ids: np.ndarray,
    size: int,
    hit: np.ndarray,
    asked: np.ndarray | bool = True,
) -> tuple[_Total, _Total]:
    """The hits and the misses of groups that `attributes` define. `ids` gives each cell's group."""
    design, cells = Design.unchecked(counts), counts.cells
    levels = [design.fixed([a.name], a.bin_of[cells.levels[a.name]]) for a in attributes]
    outcome = design.fixed(_decisions(counts), hit)
    known = outcome is not None and all(level is not None for level in levels) and bool(np.all(asked))
    undrawn = _undrawn(design, known)
    unseen, variance = _unseen(design, undrawn), cells.mass_squared * undrawn[design.of_cell]
    # A group's unseen members can be in any stratum that agrees with a seen one on the group's attributes.
    fixed = [(level, len(a.bin_names)) for level, a in zip(levels, attributes, strict=True) if level is not None]
    kin = group([level for level, _ in fixed], [bins for _, bins in fixed], len(unseen)).ids

    def total(side: bool) -> _Total:
        of_kin, of_group, chosen = np.zeros(len(kin)), np.zeros(size), asked & (hit == side)
        np.maximum.at(of_kin, kin, unseen if outcome is None else unseen * (outcome == side))
        np.maximum.at(of_group, ids, of_kin[kin[design.of_cell]])
        return _Total(np.bincount(ids, cells.mass * chosen, size), np.bincount(ids, variance * chosen, size), of_group)

    return total(True), total(False)


def _decisions(counts: Counts) -> tuple[str | None, ...]:
    return counts.spec.outcome or counts.spec.score, counts.spec.label, *counts.spec.stages


def _undrawn(design: Design, known: bool) -> np.ndarray:
    """Where the strata tell all that is asked of a row, a stratum with all its drawn rows has no error."""
    return design.undrawn * ~(known & (design.total(design.counts.cells.n) == design.drawn))


def _unseen(design: Design, undrawn: np.ndarray) -> np.ndarray:
    cells = design.counts.cells
    return undrawn * design.total(cells.mass) / np.maximum(design.total(cells.n), 1)


def _limits(hits: _Total, misses: _Total, tail: float) -> tuple[np.ndarray, np.ndarray]:
    """Limits of hits / (hits + misses). With equal weights and a small sampling fraction, Clopper and Pearson's."""

    from scipy import special

    def lowest(top: _Total, other: _Total) -> np.ndarray:
        a, b = top.shape, other.shape
        quantile = special.betaincinv(a, b, tail)
        own, rest = top.mass / a * quantile, other.mass / b * (1 - quantile)
        exact = top.variance + other.variance == 0
        own, rest = np.where(exact, top.mass, own), np.where(exact, other.mass, rest)
        return np.divide(own, own + rest, out=np.zeros(len(own)), where=own > 0)

    return lowest(hits, misses.raised()), 1 - lowest(misses, hits.raised())


def _wilson_sizes(hits: _Total, misses: _Total, confidence: float) -> np.ndarray:
    from scipy import special

    tail, mass = (1 - confidence) / 2, hits.mass + misses.mass
    ends = np.array(_limits(hits, misses, tail))
    with np.errstate(divide="ignore", invalid="ignore"):
        distance = ends - hits.mass / mass
        sizes = np.where(np.abs(distance) > 1e-12, np.maximum(ends * (1 - ends), 1e-9) / distance**2, np.inf)
    return np.where(mass > 0, special.ndtri(tail) ** 2 * sizes.min(axis=0), 0.0)


def _worst_variance(mass: np.ndarray, variance: np.ndarray) -> float:
    """The largest variance that any subgroup's share can have: that of some run of the heaviest rows."""
    order = np.argsort(-variance / np.maximum(mass, 1e-300))
    share, whole = np.linspace(0, 1, 201), mass.sum()
    inside = np.interp(share * whole, np.append(0, np.cumsum(mass[order])), np.append(0, np.cumsum(variance[order])))
    return float(((1 - share) ** 2 * inside + share**2 * (variance.sum() - inside)).max() / whole**2)
