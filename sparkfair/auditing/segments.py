"""Audit each model, version or region on its own, and all together."""

from __future__ import annotations

from typing import Any

from sparkfair.auditing.decisions import of_decision
from sparkfair.auditing.measuring import check_attributes
from sparkfair.counts.counting import AnyCounts, checked_counts, count_with
from sparkfair.counts.segments import pooled, segments_of
from sparkfair.errors import DataError, OptionError, listing
from sparkfair.io.snapshots import pinned
from sparkfair.io.source import describe
from sparkfair.options.audit import AuditOptions
from sparkfair.report.assembly import provenance
from sparkfair.report.report import Report
from sparkfair.report.segments import Unaudited, joined_report
from sparkfair.text import printable


def by_segment(data: Any, asked: AuditOptions, start: float) -> Report:
    """One count serves all the audits, which share `alpha` evenly."""
    source, names = "counts", asked.segments
    if not isinstance(data, AnyCounts):
        data, spec = pinned(data), asked.spec().by_segment(names)
        check_attributes(asked, spec)
        asked.say("Counting")
        source, data = describe(data), checked_counts(count_with(data, spec, max_cells=asked.max_cells))
    elif absent := [name for name in names if name not in data.spec.strata]:
        raise OptionError(f"These counts have no segments by {listing(absent)}. Count with that among the `strata`.")
    counts = data.marginal(data.spec.attributes)
    segments = dict(segments_of(counts, names))
    alpha = asked.alpha / (len(segments) + 1)
    options: dict[str, Any] = asked.questions() | {"alpha": alpha}
    del options["segments"]
    whole = of_decision(pooled(counts, names), AuditOptions(progress=asked.progress, **options), start)
    options = {name: value for name, value in options.items() if not name.startswith(("population", "ll144"))}
    parts: dict[str, Report | Unaudited] = {}
    for name, own in segments.items():
        asked.say(f"Auditing {printable(name)}")
        try:
            parts[name] = of_decision(own, AuditOptions(**options), start)
        except DataError as error:  # such as a segment in which everyone has the same outcome
            parts[name] = Unaudited(own.rows.total, str(error))
    return joined_report(whole, parts, names, alpha).with_sections(provenance=provenance(source, start, counts))
