"""The sections of a report. Each builder takes the report's data and gives no blocks if its part is absent."""

from __future__ import annotations

from sparkfair.display.blocks import Section
from sparkfair.display.sections import (
    changes,
    classes,
    context,
    controls,
    histograms,
    impact,
    intersections,
    method,
    model,
    practices,
    segments,
    subgroups,
)
from sparkfair.schema import ReportData

_BUILDERS = {
    "Segments": segments.segments,
    "Impact ratios": impact.attributes,
    "Amounts": controls.amounts,
    "With controls": controls.adjusted,
    "Intersections": intersections.combinations,
    "Subgroups": subgroups.searches,
    "Worse than expected": controls.shortfall,
    "ℓ∞ test": histograms.distances,
    "Each outcome": classes.shares,
    "Within strata": context.strata,
    "Stages": context.stages,
    "Error rates": model.error_rates,
    "Scores": model.scores,
    "Root causes": model.root_causes,
    "Representation": subgroups.representation,
    "Local Law 144": context.law_144,
    "Pay transparency": controls.pay_transparency,
    "Change over time": changes.history,
    "Alternatives": practices.alternatives,
    "Before and after": practices.before_and_after,
    "Bootstrap": impact.bootstrap,
    "Gates": method.gates,
    "Method": method.method,
    "Rows": method.rows,
    "Provenance": method.provenance,
}


def sections_of(data: ReportData) -> list[Section]:
    sections = (Section.of(title, build(data)) for title, build in _BUILDERS.items())
    return [section for section in sections if section.blocks]
