"""The audit of being among the best by a score."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from sparkfair.engines.opening import rereadable
from sparkfair.errors import OptionError
from sparkfair.impact.models.top import Top
from sparkfair.io.snapshots import pinned
from sparkfair.io.source import describe
from sparkfair.options.audit import AuditOptions
from sparkfair.report.assembly import provenance
from sparkfair.report.report import Report


def of_top(data: Any, asked: AuditOptions, start: float, audit: Callable[..., Report]) -> Report:
    data, top = pinned(data), Top(asked.select_top or 0, asked.select_within)
    options = {name: value for name, value in asked.given().items() if name not in ("select_top", "select_within")}
    spec, score = AuditOptions(**options, cutoff=0).spec(), str(asked.score)
    further = [*asked.features, *asked.model_columns, *asked.segments, *asked.sample_strata, *asked.sample_key]
    asked.say("Ranking")
    with rereadable(data, [*spec.columns, *top.within, *further]) as table:
        if table.design:
            raise OptionError("The top of a stratified sample is not that of its source. Audit the source.")
        if top.within:
            options |= {"outcome": top.name(score), "favorable": 1}
            report = audit(table.added({top.name(score): top.decisions(table, spec)}), **options)
        else:
            report = audit(table.frame, **options, cutoff=top.cutoff(table, spec))
    shown = report.to_dict()
    shown["options"] |= asked.given("select_top") | ({"select_within": list(top.within)} if top.within else {})
    revised = {
        "notes": [top.sentence(score), *shown["notes"]],
        "provenance": provenance(describe(data), start, report.counts),
    }
    return Report(shown | revised, report.results)
