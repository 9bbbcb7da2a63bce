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
    pay,
    practices,
    segments,
    subgroups,
)
from sparkfair.schema import ReportData

_BUILDERS = {
    "segments": ("Segments", segments.segments),
    "impact": ("Impact ratios", impact.attributes),
    "amounts": ("Amounts", controls.amounts),
    "controls": ("With controls", controls.adjusted),
    "intersections": ("Intersections", intersections.combinations),
    "subgroups": ("Subgroups", subgroups.searches),
    "expected": ("Worse than expected", controls.shortfall),
    "linf": ("ℓ∞ test", histograms.distances),
    "classes": ("Each outcome", classes.shares),
    "strata": ("Within strata", context.strata),
    "stages": ("Stages", context.stages),
    "error_rates": ("Error rates", model.error_rates),
    "scores": ("Scores", model.scores),
    "root_causes": ("Root causes", model.root_causes),
    "representation": ("Representation", subgroups.representation),
    "ll144": ("Local Law 144", context.law_144),
    "pay_transparency": ("Pay transparency", pay.pay_transparency),
    "changes": ("Change over time", changes.history),
    "alternatives": ("Alternatives", practices.alternatives),
    "before_and_after": ("Before and after", practices.before_and_after),
    "bootstrap": ("Bootstrap", impact.bootstrap),
    "gates": ("Gates", method.gates),
    "method": ("Method", method.method),
    "rows": ("Rows", method.rows),
    "provenance": ("Provenance", method.provenance),
}


def named_sections(data: ReportData) -> dict[str, Section]:
    """Every section, even an empty one, under the name by which the `sections` option chooses it."""
    return {name: Section.of(title, build(data)) for name, (title, build) in _BUILDERS.items()}


def sections_of(data: ReportData) -> list[Section]:
    return [section for section in named_sections(data).values() if section.blocks]
