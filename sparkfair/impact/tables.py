"""Every table of groups that the counts allow, tested in their families."""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

from sparkfair.counts.counting import AnyCounts
from sparkfair.errors import LimitError, OptionError, unknown
from sparkfair.impact.comparisons import Comparisons
from sparkfair.impact.families import Families
from sparkfair.impact.membership import Membership, attributes_of
from sparkfair.impact.models.confusion import ErrorRates
from sparkfair.impact.models.scores import ScoreAnalysis
from sparkfair.impact.rates import Rates
from sparkfair.impact.ratios import Impact
from sparkfair.impact.stages import Funnel
from sparkfair.impact.strata.stratified import StratifiedImpact
from sparkfair.options.analyses import Criteria, tables_in
from sparkfair.options.spec import Spec

SECTIONS = ("impact", "strata", "funnel", "error_rates", "scores", "left_out")
MOST_GROUPS = 1_000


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
    listed, crossed = tables_in([*spec.protected, *spec.probabilities] if by is None else by)
    tables = list(dict.fromkeys(attributes_of(spec, table) for table in listed))
    if by is None:
        crossed = [spec.protected] if intersections is None and len(spec.protected) > 1 else []
    crossed = [names for names in crossed if len(spec.probabilities.keys() & set(names)) < 2]
    references = references_of(criteria.reference, tables, spec)

    def compared(rates: Rates) -> Impact:
        own = {name: level for name, level in references.items() if name in rates.names}
        return Impact.of(rates, families, replace(criteria, reference=own or None))

    members = [Membership.of(counts, table) for table in tables]
    impact = [compared(Rates.among(m, m.cells.favorable)) for m in members]
    paired = list(zip(members, impact, strict=True))
    strata = tuple(StratifiedImpact.of(counts, i, spec.strata) for i in impact if set(spec.strata) - set(i.by))
    funnel = tuple(Funnel.of(counts, pooled) for pooled in impact if spec.steps)
    errors = tuple(ErrorRates.of(*pair) for pair in paired if spec.label)
    scores = tuple(ScoreAnalysis(*pair) for pair in paired if spec.score)
    any_left_out = counts.rows.analyzed < counts.rows.total
    left_out = tuple(_analyzed_shares(m, families) for m, i in paired if any_left_out and len(i.by) == 1)

    notes = []
    for names in dict.fromkeys(attributes_of(spec, table) for table in intersections or ()):
        if names not in tables:
            impact.append(compared(Rates.of(counts, names)))
    for names in crossed:
        if fits(counts, names, MOST_GROUPS, occupied=True):
            impact.append(compared(Rates.of(counts, names)))
        else:
            notes.append(
                f"The intersection of all {len(names)} attributes has over {MOST_GROUPS:,} groups, so it has no table. "
                "The subgroup search covers it, and a list of lists in `by` gives the table of any intersection."
            )
    return Tables(counts, families, tuple(impact), strata, funnel, errors, scores, left_out, tuple(notes))


def _analyzed_shares(members: Membership, families: Families) -> Impact:
    """Who is in the other tables at all. Its groups may not be theirs, so it has a reference of its own."""
    by = tuple(members.names)
    rates, criteria = Rates.of(members.counts.by_inclusion(), by), replace(families.criteria, reference=None)
    return Impact(by, Comparisons(rates, criteria, families.of(by, "rows left out")), families, "share analyzed")


def references_of(reference: Any, tables: Sequence[tuple[str, ...]], spec: Spec) -> Mapping[str, Any]:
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


def fits(counts: AnyCounts, by: Sequence[str], most_groups: int, *, occupied: bool = False) -> bool:
    """Whether an intersection has few enough groups: possible ones, or `occupied` ones if that costs no scan."""
    by = [name for name in by if name in counts.spec.attributes]
    if occupied and counts.on_driver:
        return len(counts.on_driver.groups(by)) <= most_groups
    if math.prod(len(counts.attribute(name).bin_names) for name in by) > most_groups:
        return False
    try:
        counts.marginal(by)
    except LimitError:
        return False
    return True
