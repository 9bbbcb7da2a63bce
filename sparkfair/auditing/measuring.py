"""The steps that audits share, from counts to what is judged."""

from __future__ import annotations

import itertools
import math
from dataclasses import replace
from typing import Any

from sparkfair.counts.counting import AnyCounts
from sparkfair.errors import OptionError, unknown
from sparkfair.histograms.exact import linf
from sparkfair.impact.families import SEARCHES
from sparkfair.impact.tables import MOST_GROUPS, fits, tables_of
from sparkfair.judging.analysis import Analysis
from sparkfair.judging.judgement import Judgement
from sparkfair.options.analyses import Criteria, SurveyOptions, tables_in
from sparkfair.options.audit import AuditOptions, CompareOptions, ReportOptions
from sparkfair.options.gates import refuse_undecidable
from sparkfair.options.spec import Spec
from sparkfair.report.assembly import assemble, provenance
from sparkfair.report.report import Report
from sparkfair.report.suppression.ranges import with_round_ends
from sparkfair.schema import Row
from sparkfair.subgroups.survey import search_subgroups

_READABLE_GROUPS, _PAIRED_ATTRIBUTES = 100, 4


def compared(counts: AnyCounts, asked: CompareOptions, source: Row, start: float) -> Report:
    judged, results, notes = measured(publishable(counts, asked), asked)
    return assemble(judged, asked, provenance(source, start, counts), results, notes, unrounded(judged, counts, asked))


def measured(counts: AnyCounts, asked: ReportOptions) -> tuple[Judgement, dict[str, Any], list[str]]:
    """The tables and the searches, the latter by their sections' names too, and notes on what they leave out."""
    notes: list[str] = []
    tables, parts, results = None, 1, {}
    searchable = bool(counts.spec.protected) and counts.has_both_outcomes
    if isinstance(asked, AuditOptions):
        asked.say("Comparing rates")
        intersections, notes = _intersections(counts) if asked.by is None else ([], [])
        tables = Analysis(**vars(tables_of(counts, asked.part(Criteria), asked.by, intersections)))
        if searchable:
            share = tables.families.shared(SEARCHES)
            share.reserve()
            parts = share.parts
    if searchable or tables is None:
        results = _searched(counts, asked, parts)
    if not counts.spec.protected:
        notes.append("Probabilities name no rows, so the subgroup search and the ℓ∞ test were not run.")
    return (
        Judgement(counts, asked.part(Criteria), tables, results.get("subgroups"), results.get("linf")),
        results,
        notes,
    )


def publishable(counts: AnyCounts, asked: ReportOptions) -> AnyCounts:
    if asked.suppress_below and counts.on_driver:
        return with_round_ends(counts.on_driver, asked.suppress_below)
    return counts


def unrounded(judged: Judgement, counts: AnyCounts, asked: ReportOptions) -> Judgement:
    """Pooling rare values for publication must not clear a gap, so gates are decided without it."""
    return judged if judged.counts is counts else replace(measured(counts, asked)[0], census=judged.census)


def check_attributes(asked: AuditOptions, spec: Spec) -> None:
    """Refuse a misspelt attribute, or a gate that cannot be decided, before the scan."""
    refuse_undecidable(asked, spec)
    known = [*spec.attributes, *spec.probabilities]
    named = {
        "by": itertools.chain(*tables_in(asked.by or ())[0]),
        "ll144": [column for role, column in (asked.ll144 or {}).items() if role != "method"],
        "pay_transparency": [asked.pay_transparency["sex"]] if asked.pay_transparency else [],
        **{k: v for k, v in asked.given("reference", "linf_subgroup").items() if isinstance(v, dict)},
    }
    for option, names in named.items():
        allowed = spec.protected if option == "pay_transparency" else known
        for name in set(names) - set(allowed):
            raise OptionError(f"In `{option}`: " + unknown("attribute", name, allowed))


def _intersections(counts: AnyCounts) -> tuple[list[tuple[str, ...]], list[str]]:
    """All the attributes together if that table can be read, or else pairs; and what that leaves out."""
    names = counts.spec.protected
    if len(names) < 2:
        return [], []
    if fits(counts, names, MOST_GROUPS if len(names) == 2 else _READABLE_GROUPS):
        return [names], []
    # On the cluster, each pair may cost a scan.
    paired = names[: _PAIRED_ATTRIBUTES if counts.on_driver else 2]
    pairs = [pair for pair in itertools.combinations(paired, 2) if fits(counts, pair, MOST_GROUPS)]
    which = "each pair" if len(paired) == len(names) else f"each pair among the first {len(paired)} attributes"
    if len(pairs) < math.comb(len(paired), 2):
        which += f" that has at most {MOST_GROUPS:,} groups"
    note = "The full intersection is too wide to show" + (f", so there is a table for {which}." if pairs else ".")
    return list(pairs), [f"{note} The subgroup search still covers it, and the 'by' option gives any table."]


def _searched(counts: AnyCounts, asked: ReportOptions, parts: int = 1) -> dict[str, Any]:
    """The searches take one of this many `parts` of `alpha`."""
    asked.say("Testing histograms")
    histograms = linf(counts, **asked.linf)
    asked.say("Searching subgroups")
    subgroups = search_subgroups(counts, **asked.given(SurveyOptions)).sharing(parts)
    return {"msd": subgroups.msd, "subgroups": subgroups, "linf": histograms}
