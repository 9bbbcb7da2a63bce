"""What the subgroup analyses return."""

from __future__ import annotations

import dataclasses
import math
from dataclasses import dataclass
from typing import Any, ClassVar, TypeVar

import numpy as np

from sparkfair.counts.counts import Counts
from sparkfair.counts.rules import Rule
from sparkfair.result import Result, Stored
from sparkfair.schema import ReportData
from sparkfair.subgroups.search.exact import Solver
from sparkfair.values import MISSING

_Found = TypeVar("_Found", bound="Found")
_KINDS = ("msd", "disadvantaged", "clearest", "worst_ratio", "others", "false_negatives", "false_positives")


@dataclass(frozen=True)
class Contribution(Stored):
    """What one condition does to a rule: the subgroup as it would be without it."""

    condition: str
    adds: float
    """How much larger the discrepancy is with the condition, in the rule's own direction."""
    n_without: int
    rate_without: float | None


class OfRule(Result):
    """A result about the people whom a rule selects."""

    rule: Rule

    @property
    def known(self) -> tuple[str, ...]:
        """The attributes whose unknown rows were left out of both the subgroup and the rest."""
        return tuple(known.attribute for known in self.rule.known)

    @property
    def sql(self) -> str:
        return self.rule.sql

    @property
    def attributes(self) -> tuple[str, ...]:
        return self.rule.attributes


class Tested:
    """The verdict of a search on what it found."""

    log10_p: float
    alpha: float

    @property
    def p_value(self) -> float:
        """The chance, at most, that fair data shows any subgroup this extreme, allowing for the search."""
        return float(max(10.0**self.log10_p, 5e-324))

    @property
    def significant(self) -> bool:
        return self.p_value <= self.alpha


@dataclass(frozen=True, repr=False)
class Gap(OfRule):
    """A subgroup against everyone else. For two samples, "selected" means "in sample A"."""

    derived: ClassVar[tuple[str, ...]] = ("value", "sql", "attributes", "missing", "known", "impact_ratio", "reason")

    rule: Rule
    signed: float
    """`favorable_share` − `unfavorable_share`: negative if the subgroup is disadvantaged."""
    favorable_share: float
    """The subgroup's share of all favorable outcomes."""
    unfavorable_share: float
    n: int
    selected: int
    rate: float | None
    """Weighted if the counts are. None for an empty group."""
    rest_n: int
    rest_selected: int
    rest_rate: float | None
    contributions: tuple[Contribution, ...]
    two_sample: bool
    from_sample: bool

    @property
    def value(self) -> float:
        return abs(self.signed)

    @property
    def impact_ratio(self) -> float | None:
        """The subgroup's selection rate over that of everyone else."""
        return self.rate / self.rest_rate if self.rate is not None and self.rest_rate else None

    @property
    def missing(self) -> bool:
        """Whether the rule rests on `(missing)`, alone or in a set."""
        return any(MISSING in condition.values for condition in self.rule.conditions)

    @property
    def reason(self) -> str | None:
        """Why there is no impact ratio."""
        if self.impact_ratio is not None:
            return None
        return "the subgroup is empty" if self.rate is None else "nobody outside the subgroup is selected"

    def as_report(self) -> ReportData:
        return {"msd": self.to_dict(), "kind": "comparison" if self.two_sample else "audit"}

    def masks(self, counts: Counts) -> tuple[np.ndarray, np.ndarray]:
        """Over `counts.cells`: who is in the subgroup, and who is in the population that it was compared within."""
        return self.rule.covers(counts), Rule(known=self.rule.known).covers(counts)

    def __repr__(self) -> str:
        rates = [f"{rate:.1%}" if rate is not None else "undefined" for rate in (self.rate, self.rest_rate)]
        decimals = max(3, 1 - math.floor(math.log10(self.value))) if self.value else 3
        parts = [
            f"discrepancy {self.signed:+.{decimals}f}",
            f"n = {self.n:,}",
            f"rate {rates[0]} against {rates[1]}",
        ]
        if self.known:
            parts.append(f"among those with known {' and '.join(self.known)}")
        parts += self._remarks()
        if self.from_sample:
            parts.append("estimated from a sample")
        return f"{type(self).__name__}({str(self.rule)!r}: {', '.join(parts)})"

    def _remarks(self) -> list[str]:
        return []


@dataclass(frozen=True, repr=False)
class Found(Gap, Tested):
    """A subgroup that a search found."""

    derived: ClassVar[tuple[str, ...]] = (*Gap.derived, "p_value", "significant")

    optimal: bool
    """Whether it was proved that no rule does better, over the bins of the attributes in `binned`."""
    solver: Solver | None
    """What proved it: "presolve", "milp" or "branch and bound". None if it is not `optimal`."""
    log10_p: float
    """The log of `p_value`, which stays finite where that rounds to 0."""
    alpha: float
    min_size: int
    log10_rules: float
    """The log of the factor by which the rule's own p-value was multiplied."""
    binned: tuple[str, ...]
    """The attributes that were searched in bins, and not at every counted value."""
    among: str | None
    """The label that everyone who was searched has: "qualified", "unqualified" or None for any."""
    permutations: int
    """How many shuffles of the outcomes the p-value rests on. With 0 it is the union bound."""

    def sharing(self: _Found, parts: int) -> _Found:
        """The same result with 1/`parts` of the error rate, so with its p-value multiplied by `parts`."""
        charge = math.log10(parts)
        return dataclasses.replace(self, log10_p=min(0.0, self.log10_p + charge), log10_rules=self.log10_rules + charge)

    def masks(self, counts: Counts) -> tuple[np.ndarray, np.ndarray]:
        inside, population = super().masks(counts)
        if self.among is not None and counts.spec.label is not None:
            population &= counts.cells.sides[counts.spec.label] == (self.among == "qualified")
        return inside & population, population

    def _remarks(self) -> list[str]:
        remarks = []
        if not self.significant:
            remarks.append("within chance")
        if not self.optimal:
            remarks.append("not proved optimal")
        if self.binned:
            remarks.append(f"searched in bins of {' and '.join(self.binned)}")
        return remarks


@dataclass(frozen=True, repr=False)
class Discrepancy(Found):
    """The maximum-discrepancy subgroup."""

    derived: ClassVar[tuple[str, ...]] = (*Found.derived, "within_tolerance")

    upper_bound: float
    """No rule has a larger discrepancy at any counted values. It equals `value` if `optimal` and not `binned`."""
    interval: tuple[float, float]
    """Holds the largest discrepancy in the population, with confidence 1 − `alpha`."""
    tolerance: float | None = None
    sampled: bool = False
    """Whether the rule was found in a subsample. Its figures are still those of all rows."""

    @property
    def within_tolerance(self) -> bool | None:
        """Whether no subgroup exceeds `tolerance`. None if there is none, or the search could not tell."""
        if self.tolerance is None or self.value <= self.tolerance < self.upper_bound:
            return None
        return self.value <= self.tolerance


@dataclass(frozen=True)
class HeldOut(Result):
    """A rule found on a random half of the rows, and its discrepancy on the other half."""

    rule: Rule
    searched: float
    """The signed discrepancy on the half that was searched, which flatters the rule."""
    signed: float
    """The signed discrepancy on the other half: an unbiased estimate for this rule."""
    interval: tuple[float, float]

    def to_dict(self) -> dict[str, Any]:
        return super().to_dict() | {"sql": self.rule.sql}


@dataclass(frozen=True, repr=False)
class Subgroups(Result):
    """The searches of a default report. Each is None where it does not apply."""

    msd: Discrepancy
    disadvantaged: Discrepancy | None = None
    worst_ratio: Found | None = None
    clearest: Found | None = None
    others: tuple[Discrepancy, ...] = ()
    held_out: HeldOut | None = None
    false_negatives: Discrepancy | None = None
    """Among the qualified, the subgroup that is most often refused."""
    false_positives: Discrepancy | None = None
    """Among the unqualified, the subgroup that is most often selected."""
    known: tuple[tuple[str, Found], ...] = ()
    """The searches again without unknown values, and the rules found, each measured where its attributes are known."""
    incomplete: tuple[str, ...] = ()
    """The attributes that are unknown for some people."""
    incomplete_among_qualified: tuple[str, ...] = ()

    @property
    def from_sample(self) -> bool:
        return self.msd.from_sample

    @property
    def searches(self) -> list[tuple[str, Found]]:
        """Every result of every search and rerun, as (field name, result)."""
        first = []
        for kind in _KINDS:
            results = self.others if kind == "others" else [getattr(self, kind)]
            first += [(kind, found) for found in results if found is not None]
        return [*first, *self.known]

    @property
    def findings(self) -> list[tuple[str, Found]]:
        """The harm that neither chance nor unknown values explain, as (field name, result), each rule once."""
        versions: dict[object, list[tuple[str, Found]]] = {}
        for kind, found in self._harmed():
            if not self._touches_unknown(found):
                versions.setdefault((found.rule.conditions, found.among), []).append((kind, found))
        return [min(same_rule, key=lambda version: _doubt(version[1])) for same_rule in versions.values()]

    @property
    def unknown(self) -> list[Found]:
        """The harm that chance does not explain, in subgroups that rest on `(missing)`."""
        distinct: dict[object, Found] = {}
        for _, found in self._harmed():
            if found.missing:
                distinct.setdefault((found.rule, found.among), found)
        return list(distinct.values())

    @property
    def largest_known(self) -> list[Discrepancy]:
        """The two-sided maxima that unknown values did not decide."""
        reruns = [found for kind, found in self.known if kind == "msd" and isinstance(found, Discrepancy)]
        if self._touches_unknown(self.msd):
            return reruns
        diluted = [found for found in reruns if found.significant and found.value > self.msd.value]
        return [self.msd, *diluted]

    @property
    def unfinished(self) -> bool:
        """Whether a search that can give a finding stopped before it proved its optimum, or its `tolerance`."""
        context = ("false_positives",) if self.msd.two_sample else ("false_positives", "msd")
        return any(not _settled(kind, found) for kind, found in self.searches if kind not in context)

    def sharing(self, parts: int) -> Subgroups:
        """The same results with 1/`parts` of the error rate, so with every p-value multiplied by `parts`."""
        single = {kind: getattr(self, kind) for kind in _KINDS if kind != "others"}
        return dataclasses.replace(
            self,
            **{kind: found.sharing(parts) for kind, found in single.items() if found is not None},
            others=tuple(found.sharing(parts) for found in self.others),
            known=tuple((kind, found.sharing(parts)) for kind, found in self.known),
        )

    def as_report(self) -> ReportData:
        return {"subgroups": self.to_dict(), "kind": self.msd.as_report()["kind"]}

    def to_dict(self) -> dict[str, Any]:
        single = {name: getattr(self, name) for name in (*_KINDS, "held_out") if name != "others"}
        return {
            **{name: None if part is None else part.to_dict() for name, part in single.items()},
            "others": [other.to_dict() for other in self.others],
            "known": [{"kind": kind, **found.to_dict()} for kind, found in self.known],
            "findings": [{"kind": kind, **found.to_dict()} for kind, found in self.findings],
            "unfinished": self.unfinished,
        }

    def _harmed(self) -> list[tuple[str, Found]]:
        significant = [(kind, found) for kind, found in self.searches if found.significant]
        return [(kind, found) for kind, found in significant if found.signed < 0 or found.two_sample]

    def _touches_unknown(self, found: Found) -> bool:
        """Whether people with no value for one of the rule's attributes are in the subgroup or in the rest."""
        incomplete = self.incomplete_among_qualified if found.among else self.incomplete
        return any(name in incomplete and name not in found.known for name in found.rule.attributes)


def _doubt(found: Found) -> float:
    """The log of the rule's own p-value. Leaving out an attribute's unknown rows must make that ten times smaller."""
    return found.log10_p - found.log10_rules + len(found.known)


def _settled(kind: str, found: Found) -> bool:
    if isinstance(found, Discrepancy):
        return found.optimal or found.within_tolerance is True
    return found.optimal or kind not in ("clearest", "worst_ratio")  # otherwise it was only measured again
