"""Audit each model, version or region on its own, and all together."""

from __future__ import annotations

from typing import Any

from sparkfair.auditing.decisions import of_decision
from sparkfair.auditing.measuring import check_attributes
from sparkfair.counts.counting import AnyCounts, checked_counts, count_with
from sparkfair.counts.counts import Counts
from sparkfair.counts.segments import pooled, segments_of
from sparkfair.errors import DataError, OptionError, listing
from sparkfair.io.snapshots import pinned
from sparkfair.judging.gates import TRIPPED, Decision, least_rows, result_of
from sparkfair.options.analyses import Criteria
from sparkfair.options.audit import AuditOptions
from sparkfair.options.gates import Gate, gates_of
from sparkfair.options.presentation import Presentation
from sparkfair.report.assembly import origin, provenance
from sparkfair.report.report import Report
from sparkfair.report.segments import Unaudited, joined_report
from sparkfair.subgroups.search.branching import compile_in_background
from sparkfair.text import some

_OF_ALL_TOGETHER = ("population", "ll144")
_TIMES_THE_CELLS = 10
"""Each segment has cells of its own, and all must come to the driver, so the default of `max_cells` is raised."""


def by_segment(data: Any, asked: AuditOptions, start: float) -> Report:
    """One count serves all the audits, which share `alpha` evenly."""
    source, names = origin(data), asked.segments
    if not isinstance(data, AnyCounts):
        spec = asked.spec().by_segment(names)
        check_attributes(asked, spec)
        compile_in_background()
        data = pinned(data)
        asked.say("Counting")
        most = asked.given().get("max_cells", _TIMES_THE_CELLS * asked.max_cells)
        source, data = origin(data), checked_counts(count_with(data, spec, max_cells=most))
    elif absent := [name for name in names if name not in data.spec.strata]:
        raise OptionError(f"These counts have no segments by {listing(absent)}. Count with that among the `strata`.")
    else:
        check_attributes(asked, data.spec)
    counts, gates = data.marginal(data.spec.attributes), gates_of(asked.fail_on)
    segments = dict(segments_of(counts, names))
    own_gates = [str(gate) for gate in gates if gate.name != "rows"]
    options: dict[str, Any] = asked.questions() | {"alpha": asked.alpha / (len(segments) + 1), "fail_on": own_gates}
    del options["segments"]
    whole = of_decision(pooled(counts, names), AuditOptions(**options, **asked.given(Presentation, "progress")), start)
    each = AuditOptions(**{name: value for name, value in options.items() if not name.startswith(_OF_ALL_TOGETHER)})
    parts: dict[str, Report | Unaudited] = {}
    for name, own in segments.items():
        asked.say(f"Auditing {name}")
        try:
            parts[name] = of_decision(own, each, start)
        except DataError as error:
            parts[name] = Unaudited(own.rows.total, _obstacle(own) or str(error))
    report = joined_report(whole, parts, names, each.part(Criteria))
    shown = report.to_dict()
    decided = iter(shown["gates"])
    shown["gates"] = [
        result_of(gate, _least_rows(gate, counts, segments)) if gate.name == "rows" else next(decided) for gate in gates
    ]
    shown["options"] |= {"alpha": asked.alpha, "segments": list(names), "fail_on": list(map(str, gates))}
    if not gates:
        del shown["options"]["fail_on"]
    return Report(shown | {"provenance": provenance(source, start, counts)}, report.results)


def _obstacle(own: Counts) -> str | None:
    """The options fit the other segments, so these are facts about this one, and no mistakes to correct."""
    if not own.rows.analyzed:
        return "No row has a usable outcome."
    if own.has_both_outcomes:
        return None
    who = "Everyone" if own.cells.favorable.any() else "Nobody"
    return (
        f"{who} had the favorable outcome ({own.spec.unit.counted(own.rows.analyzed)}), so no groups can be compared."
    )


def _least_rows(gate: Gate, counts: Counts, segments: dict[str, Counts]) -> Decision:
    """In every segment, however small."""
    status, reason = least_rows(counts, gate)
    if status == TRIPPED:
        return status, reason
    decisions = {name: least_rows(own, gate) for name, own in segments.items()}
    if short := [name for name, decision in decisions.items() if decision[0] == TRIPPED]:
        return TRIPPED, f"In {some(short)}. {decisions[short[0]][1]}"
    return status, f"{reason} That holds in every segment too."
