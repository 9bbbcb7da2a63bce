"""Intervals and p-values that hold for a rule picked by searching. docs/methods.md derives them."""

from __future__ import annotations

import math
from collections.abc import Collection, Sequence
from dataclasses import replace

import numpy as np

from sparkfair.counts.counting import AnyCounts
from sparkfair.counts.repeats import measured_squares
from sparkfair.counts.rules import Rule
from sparkfair.design.precision import rule_sizes
from sparkfair.stats.arrays import effective_size
from sparkfair.stats.tails import hypergeometric_log_tail
from sparkfair.subgroups.gaps import Measured, Totals
from sparkfair.subgroups.search.axes import Axis


def log_rules(axes: Sequence[Axis], max_conditions: int | None) -> float:
    """The log of the number of rules: a sum over the attributes, not a count of subgroups."""
    by_length = np.array([0.0, *[-np.inf] * min(len(axes), max_conditions or len(axes))])
    for axis in axes:
        proper = axis.log_conditions + math.log1p(-math.exp(-axis.log_conditions))
        by_length[1:] = np.logaddexp(by_length[1:], by_length[:-1] + proper)
    return float(np.logaddexp.reduce(by_length))


def margin(sizes: np.ndarray, log_family: float, alpha: float) -> float:
    """How far any rule of the family can be from its population value: Hoeffding and a union bound."""
    return math.sqrt(float((1 / sizes).sum()) / 2 * (log_family + math.log(2 / alpha)))


def log10_rules(attributes: Collection[str], axes: Sequence[Axis]) -> float:
    """The log of the factor charged to the p-value of a rule on `attributes`: the number of rules as simple.

    Rules of k conditions share 1/(k(k+1)) of the error rate, evenly among the sets of k attributes.
    So one correction covers every search at once, and a short rule is not charged for the long ones.
    """
    if not (k := len(attributes)):
        return 0.0
    log_share = math.log(k * (k + 1) * math.comb(len(axes), k))
    return (log_share + sum(axis.log_conditions for axis in axes if axis.name in attributes)) / math.log(10)


def parts_of_spare_share(axes: Sequence[Axis]) -> int:
    """The shares of `log10_rules` leave one part in this many of the error rate unspent."""
    return len(axes) + 1


def log10_p(measured: Measured, counts: AnyCounts) -> float:
    """The rule's own two-sided p-value, before any correction."""
    rule, inside = measured.gap.rule, measured.inside
    if not len(rule) or not measured.gap.rest_n:
        return 0.0
    parts = inside, measured.everyone - inside
    if counts.spec.design:
        group, others = map(_whole_table, parts, rule_sizes(counts, Rule(rule.conditions)))
        if rule.known:  # the design's sizes count the people who were left out
            group = min(group, _effective_table(parts[0]), key=sum)
            others = min(others, _effective_table(parts[1]), key=sum)
    elif counts.spec.repeats:
        group, others = map(_effective_table, _as_measured(parts, rule, counts))
    else:
        group, others = (_effective_table(p) if counts.spec.weight else p.n.astype(int).tolist() for p in parts)
    total, side = sum(group) + sum(others), int(measured.gap.signed > 0)
    marked = group[side] + others[side]
    if group[side] * total <= marked * sum(group):
        return 0.0
    log_p = math.log(2) + hypergeometric_log_tail(group[side], sum(group), marked, total)
    return min(0.0, log_p / math.log(10))


def _as_measured(parts: Sequence[Totals], rule: Rule, counts: AnyCounts) -> list[Totals]:
    """The subgroup and the rest, with the likeness that one person's outcomes are seen to have."""
    margin = counts.marginal(list(dict.fromkeys(part.attribute for part in rule.parts)))
    cells, outside, asked = margin.cells, ~rule.covers(margin), Rule(known=rule.known).covers(margin)
    squares = measured_squares(cells, margin.spec, outside.astype(np.intp), asked) * asked
    by_part = np.bincount(2 * outside + cells.favorable, squares, 4).reshape(2, 2)
    return [replace(part, mass_squared=own) for part, own in zip(parts, by_part, strict=True)]


def _effective_table(part: Totals) -> list[int]:
    """Whole counts of the same rate and variance, or of Kish's size if that is smaller."""
    size = effective_size(part.rate or 0.0, part.mass.sum(), part.mass_squared[1], part.mass_squared[0], part.n.sum())
    return _whole_table(part, float(np.nan_to_num(size)))


def _whole_table(part: Totals, size: float) -> list[int]:
    rate = part.rate or 0.0
    return [round(size * (1 - rate)), round(size * rate)]
