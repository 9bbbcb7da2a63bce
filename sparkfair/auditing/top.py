"""The audit of being among the best by a score."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from sparkfair.engines.opening import rereadable
from sparkfair.errors import OptionError
from sparkfair.impact.models.top import Top
from sparkfair.io.snapshots import pinned
from sparkfair.options.audit import AuditOptions
from sparkfair.report.assembly import origin, provenance
from sparkfair.report.report import Report
from sparkfair.schema import Row


def of_top(data: Any, asked: AuditOptions, start: float, audit: Callable[..., Report]) -> Report:
    data, top = pinned(data), Top(asked.select_top or 0, asked.select_within, asked.segments)
    options = {name: value for name, value in asked.given().items() if name not in ("select_top", "select_within")}
    spec, score = AuditOptions(**options, cutoff=0).spec(), str(asked.score)
    further = [*asked.features, *asked.model_columns, *asked.segments, *asked.sample_strata, *asked.sample_key]
    asked.say("Ranking")
    with rereadable(data, [*spec.columns, *top.within, *further]) as table:
        if table.design:
            raise OptionError("The top of a stratified sample is not that of its source. Audit the source.")
        if top.apart:
            options |= {"outcome": top.name(score), "favorable": 1}
            report = audit(table.added({top.name(score): top.decisions(table, spec)}), **options)
        else:
            report = audit(table.frame, **options, cutoff=top.cutoff(table, spec))
    return _told(report, top, score, provenance(origin(data), start, report.counts))


def _told(report: Report, top: Top, score: str, run: Row) -> Report:
    """The report, and those of its segments, saying how the outcome was made."""
    shown, results = report.to_dict(), dict(report.results)
    shown["options"] |= {"select_top": top.size} | ({"select_within": list(top.within)} if top.within else {})
    if "together" in results:
        results["together"] = _told(results["together"], top, score, run)
        results["segments"] = {name: _told(part, top, score, run) for name, part in results["segments"].items()}
    return Report(shown | {"notes": [top.sentence(score), *shown["notes"]], "provenance": run}, results)
