"""Measure a given subgroup, exactly, from the counts."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from fractions import Fraction

import numpy as np

from sparkfair.counts.counting import AnyCounts, check_counted
from sparkfair.counts.rules import Known, Rule, Subgroup, as_rule
from sparkfair.errors import DataError
from sparkfair.subgroups.results import Contribution, Gap


@dataclass(frozen=True)
class Totals:
    """Each field is [unfavorable, favorable]."""

    n: np.ndarray
    mass: np.ndarray
    mass_squared: np.ndarray

    def __sub__(self, other: Totals) -> Totals:
        return Totals(self.n - other.n, self.mass - other.mass, self.mass_squared - other.mass_squared)

    @property
    def rate(self) -> float | None:
        return float(self.mass[1] / self.mass.sum()) if self.n.any() and self.mass.sum() > 0 else None

    @property
    def effective(self) -> np.ndarray:
        """Kish's effective sample sizes, which are `n` without weights."""
        return self.mass**2 / np.maximum(self.mass_squared, 1e-300)

    def signed_within(self, everyone: Totals) -> float:
        shares = [Fraction(own) / Fraction(whole) for own, whole in zip(self.mass, everyone.mass, strict=True)]
        return float(shares[1] - shares[0])


@dataclass(frozen=True)
class Measured:
    gap: Gap
    inside: Totals
    everyone: Totals


def discrepancy(counts: AnyCounts, subgroup: Subgroup) -> Gap:
    """The discrepancy μ(S) − ν(S) of one subgroup, with its size and its rate against the rest.

    `subgroup` is a Rule, or a mapping such as `{"race": "Blue", "age": Between(40, 64)}`.
    """
    check_counted(counts)
    counts.require_both_outcomes()
    return measure(counts, as_rule(subgroup, counts)).gap


def measure(counts: AnyCounts, rule: Rule) -> Measured:
    fails = {c.attribute: ~c.admits(counts.attribute(c.attribute)) for c in rule.conditions}
    failed, favorable, values = failures(counts, fails, rule.known)

    def totals(cells: np.ndarray) -> Totals:
        sides = favorable.take(cells).astype(np.intp)
        return Totals(*(np.bincount(sides, channel.take(cells), 2) for channel in values))

    misses = sum(failed, np.zeros(len(favorable), np.int8))
    inside = totals(np.flatnonzero(misses == 0))
    everyone = Totals(*(np.bincount(favorable, channel, 2) for channel in values))
    if not everyone.mass.all():
        raise DataError("The people whose values are known all have the same outcome, so there is nothing to compare.")
    rest, signed = everyone - inside, inside.signed_within(everyone)
    contributions = []
    for condition, failing in zip(rule.conditions, failed, strict=True):
        wider = totals(np.flatnonzero(misses == failing))
        adds = (signed - wider.signed_within(everyone)) * (-1 if signed < 0 else 1)
        contributions.append(Contribution(condition.text, adds, int(wider.n.sum()), wider.rate))
    gap = Gap(
        rule=rule,
        signed=signed,
        favorable_share=float(inside.mass[1] / everyone.mass[1]),
        unfavorable_share=float(inside.mass[0] / everyone.mass[0]),
        n=int(inside.n.sum()),
        selected=int(inside.n[1]),
        rate=inside.rate,
        rest_n=int(rest.n.sum()),
        rest_selected=int(rest.n[1]),
        rest_rate=rest.rate,
        contributions=tuple(contributions),
        two_sample=counts.spec.two_sample,
        from_sample=bool(counts.spec.design),
    )
    return Measured(gap, inside, everyone)


def totals_of(counts: AnyCounts, known: Sequence[Known]) -> Totals:
    """The totals of everyone whose values of the attributes `known` are known."""
    _, favorable, values = failures(counts, {}, known)
    return Totals(*(np.bincount(favorable, channel, 2) for channel in values))


def failures(
    counts: AnyCounts, fails: dict[str, np.ndarray], known: Sequence[Known] = ()
) -> tuple[list[np.ndarray], np.ndarray, list[np.ndarray]]:
    """For each cell: whether it fails each condition, its outcome, and its n, mass and squared mass.

    `fails` masks the levels of each attribute that a condition shuts out. The cells that `known`
    leaves out are dropped.
    """
    classes = without_unknown({name: by_level.astype(np.int8) for name, by_level in fails.items()}, known, counts)
    found, favorable, values = counts.by_class(classes)
    failed = [column > 0 for column in found[: len(fails)]]
    if not known:
        return failed, favorable, values
    kept = np.flatnonzero(np.min(found, axis=0) >= 0)
    return [column.take(kept) for column in failed], favorable.take(kept), [channel.take(kept) for channel in values]


def without_unknown(classes: dict[str, np.ndarray], known: Sequence[Known], counts: AnyCounts) -> dict[str, np.ndarray]:
    """The `classes` of levels, with -1 for those that `known` leaves out."""
    admitted = {each.attribute: Known.admits(counts.attribute(each.attribute)) for each in known}
    return classes | {
        name: np.where(kept, classes.get(name, np.int8(0)), np.int8(-1)) for name, kept in admitted.items()
    }
