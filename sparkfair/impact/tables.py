"""Every table of groups that the counts allow, tested in their families."""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

from sparkfair.counts import AnyCounts, Counts
from sparkfair.errors import LimitError, OptionError, unknown
from sparkfair.impact.comparisons import Comparisons
from sparkfair.impact.confusion import ErrorRates
from sparkfair.impact.criteria import Criteria
from sparkfair.impact.families import Families
from sparkfair.impact.membership import Membership, attributes_of
from sparkfair.impact.rates import Rates
from sparkfair.impact.ratios import Impact
from sparkfair.impact.scores import ScoreAnalysis
from sparkfair.impact.stages import Funnel
from sparkfair.impact.strata import StratifiedImpact
from sparkfair.spec import Spec

SECTIONS = ("impact", "strata", "funnel", "error_rates", "scores", "left_out")
_MOST_GROUPS = 1_000


@dataclass(frozen=True, eq=False, repr=False)
class Tables:
    """Each section has one result for each table, and is empty if its columns were not counted."""

    counts: AnyCounts
    families: Families
    impact: tuple[Impact, ...]
    strata: tuple[StratifiedImpact, ...]
    funnel: tuple[Funnel, ...]
    error_rates: tuple[ErrorRates, ...]
    scores: tuple[ScoreAnalysis, ...]
    left_out: tuple[Impact, ...]
    """The share of each group's rows that could be analyzed. Empty if no row was left out."""
    notes: tuple[str, ...]


def tables_of(
    counts: AnyCounts,
    criteria: Criteria,
    by: Sequence[str | Sequence[str]] | None = None,
    intersections: Sequence[Sequence[str]] | None = None,
) -> Tables:
    """`sf.impact_analysis` documents the arguments."""
    spec, families = counts.spec, Families(criteria)
    listed = [*spec.protected, *spec.probabilities] if by is None else [by] if isinstance(by, str) else by
    tables = list(dict.fromkeys(attributes_of(spec, table) for table in listed))
    references = references_of(criteria.reference, tables, spec)

    def compared(rates: Rates) -> Impact:
        own = {name: level for name, level in references.items() if name in rates.names}
        return Impact.of(rates, families, replace(criteria, reference=own or None))

    members = [Membership.of(counts, table) for table in tables]
    impact = [compared(Rates.among(m, m.cells.favorable)) for m in members]
    paired = list(zip(members, impact, strict=True))
    strata = tuple(StratifiedImpact.of(counts, i, spec.strata) for i in impact if set(spec.strata) - set(i.by))
    funnel = tuple(Funnel.of(counts, pooled) for pooled in impact if spec.stages)
    errors = tuple(ErrorRates.of(*pair) for pair in paired if spec.label)
    scores = tuple(ScoreAnalysis(*pair) for pair in paired if spec.score)
    any_left_out = counts.rows.analyzed < counts.rows.total
    left_out = tuple(_analyzed_shares(m, families) for m, i in paired if any_left_out and len(i.by) == 1)

    notes = []
    for names in dict.fromkeys(attributes_of(spec, table) for table in intersections or ()):
        if names not in tables:
            impact.append(compared(Rates.of(counts, names)))
    if by is None and intersections is None and len(spec.protected) > 1:
        if rates := _intersection(counts):
            impact.append(compared(rates))
        else:
            notes.append(
                f"The intersection of all {len(spec.protected)} attributes has over {_MOST_GROUPS:,} groups, so it "
                "has no table. The subgroup search covers it, and `by` gives the table of any intersection."
            )
    return Tables(counts, families, tuple(impact), strata, funnel, errors, scores, left_out, tuple(notes))


def _analyzed_shares(members: Membership, families: Families) -> Impact:
    """Who is in the other tables at all. Its groups may not be theirs, so it has a reference of its own."""
    by = tuple(members.names)
    rates, criteria = Rates.of(members.counts.by_inclusion(), by), replace(families.criteria, reference=None)
    return Impact(by, Comparisons(rates, criteria, families.of(by, "rows left out")), families, "share analyzed")


def references_of(reference: Any, tables: list[tuple[str, ...]], spec: Spec) -> Mapping[str, Any]:
    """Read the option `reference` of a call that makes several tables."""
    attributes = [*spec.attributes, *spec.probabilities]
    if reference is None:
        return {}
    if not isinstance(reference, Mapping):
        if len(names := {name for table in tables for name in table}) != 1:
            raise OptionError(f"With several attributes, `reference` takes a mapping: {{attribute: {reference!r}}}.")
        return {names.pop(): reference}
    for name in reference.keys() - set(attributes):
        raise OptionError("In `reference`: " + unknown("attribute", name, attributes))
    return reference


def _intersection(counts: AnyCounts) -> Rates | None:
    possible = math.prod(len(counts.attribute(name).bin_names) for name in counts.spec.protected)
    if possible > _MOST_GROUPS and not isinstance(counts, Counts):
        return None  # not worth a further scan on the cluster
    try:
        counts = counts.marginal(counts.spec.protected)
    except LimitError:
        return None
    return Rates.of(counts) if len(counts.groups(counts.spec.protected)) <= _MOST_GROUPS else None
