"""Join the reports of some segments and of all of them together into one that leads with the worst."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from operator import itemgetter
from typing import Any, NamedTuple

from sparkfair.judging.finding import SEVERITIES
from sparkfair.judging.gates import PASSED, TRIPPED, UNDECIDED
from sparkfair.options.analyses import Criteria
from sparkfair.report.report import Report
from sparkfair.schema import Row
from sparkfair.text import counted, printable, some
from sparkfair.verdicts import CAUTION, FLAGGED, OK, UNDEFINED, worst

_WORST_FIRST = (*FLAGGED, CAUTION, UNDEFINED, OK)


class Unaudited(NamedTuple):
    rows: int
    reason: str


def joined_report(
    whole: Report, parts: Mapping[str, Report | Unaudited], by: tuple[str, ...], criteria: Criteria
) -> Report:
    """`criteria` are those that each of the audits had. Like a small group, a small segment decides a gate only
    if it has a finding.
    """
    data, unit = whole.to_dict(), whole.counts.spec.unit
    reports = {name: part for name, part in parts.items() if isinstance(part, Report)}
    audited = {name: report.to_dict() for name, report in reports.items()}
    failed = {name: part for name, part in parts.items() if isinstance(part, Unaudited)}
    findings = _ranked(data, audited)
    rows = [_summary(name, part) for name, part in audited.items()]
    rows += [
        {"segment": name, "n": part.rows, "verdict": UNDEFINED, "reason": part.reason, "impact": []}
        for name, part in failed.items()
    ]
    section = with_findings({"by": list(by), "alpha": criteria.alpha, "parts": rows}, findings)
    sized = {name: failed[name].rows if name in failed else audited[name]["rows"]["total"] for name in parts}
    flagged = {row["segment"] for row in section["parts"] if row["findings"]}
    small = [name for name, size in sized.items() if size < criteria.small_size and name not in flagged]
    deciding = {name: part for name, part in audited.items() if name not in small}
    omitted = [name for name in failed if name not in small]
    unmeasured = [f"In {name}: {text}" for name, part in deciding.items() for text in part["unmeasured"]]
    unmeasured += [f"The segment {name} could not be audited on its own. {failed[name].reason}" for name in omitted]
    notes = [
        f"{counted(len(audited), 'segment was', 'segments were')} audited, and all "
        f"{unit.counted(data['rows']['analyzed'])} together. In a finding that names a segment, everyone else means "
        "the others in it. A finding that names none is about all together, and so are the sections after Segments."
    ]
    if small:
        notes.append(f"With under {unit.counted(criteria.small_size)}, these decide no gate but `rows`: {some(small)}.")
    revised = {
        "segments": section,
        "findings": findings,
        "unmeasured": [*data["unmeasured"], *unmeasured],
        "notes": [*notes, *data["notes"]],
        "gates": [_gate(index, gate, deciding, omitted) for index, gate in enumerate(data["gates"])],
    }
    return Report(data | revised, whole.results | {"segments": reports, "together": whole})


def _ranked(together: Row, audited: Mapping[str, Row]) -> list[Row]:
    """Every finding, worst first. One of all together that only restates a single segment's is not told again."""
    own = [(name, found) for name, part in audited.items() for found in part["findings"]]

    def restated(found: Row) -> bool:
        same = [other for _, other in own if other["key"] == found["key"]]
        return len(same) == 1 and _claims(found) <= _claims(same[0])

    ranked = [(_gravity(found, audited[name]), in_segment(found, name)) for name, found in own]
    ranked += [(_gravity(found, together), found) for found in together["findings"] if not restated(found)]
    return [found for _, found in sorted(ranked, key=itemgetter(0))]


def _claims(finding: Row) -> set[tuple[str, str, str]]:
    return {(each["measure"], each["who"], each["severity"]) for each in finding["evidence"]}


def with_findings(section: Row, findings: Sequence[Row]) -> Row:
    """The table of segments with the verdicts and the order that a report's ranked `findings` give, worst first."""
    flagged = [finding for finding in findings if finding["severity"] in FLAGGED]

    def revised(part: Row) -> tuple[tuple[int, int], Row]:
        own = [place for place, finding in enumerate(flagged) if finding.get("segment") == part["segment"]]
        verdict = min((flagged[place]["severity"] for place in own), key=SEVERITIES.index, default=part["verdict"])
        rank = _WORST_FIRST.index(verdict), min(own, default=len(flagged))
        first = next((flagged[place] for place in own if flagged[place]["severity"] == verdict), None)
        named = first and first["key"].removeprefix(f"{part['segment']}: ")
        return rank, part | {"verdict": verdict, "findings": len(own), "worst_finding": named}

    return section | {"parts": [part for _, part in sorted(map(revised, section["parts"]), key=itemgetter(0))]}


def in_segment(finding: Row, segment: str) -> Row:
    """A finding, or a nightly change of one, as the joined report names it."""
    shown = printable(segment)
    named = {"key": f"{segment}: {finding['key']}", "who": f"{finding['who']}, in {shown}", "segment": segment}
    return finding | named | ({"topic": f"{finding['topic']} in {shown}"} if "topic" in finding else {})


def _gravity(finding: Row, data: Row) -> tuple[int, float]:
    """A small segment's finding counts for the share of its own people that it concerns."""
    return SEVERITIES.index(finding["severity"]), -finding["size"] / data["rows"]["analyzed"]


def _summary(name: str, data: Row) -> Row:
    margins = [table for table in data["impact"] if len(table["by"]) == 1]
    lowest: Any = min(
        (t for t in margins if t["impact_ratio"] is not None), key=lambda t: t["impact_ratio"], default={}
    )
    return {
        "segment": name,
        "n": data["rows"]["analyzed"],
        "verdict": worst(table["verdict"] for table in margins),
        "reason": None,
        "impact_ratio": lowest.get("impact_ratio"),
        "extremes": lowest.get("extremes"),
        "impact": margins,
        "error_rates": [{"by": table["by"], "groups": table["groups"]} for table in data.get("error_rates", ())],
    }


def _gate(index: int, together: Row, audited: Mapping[str, Row], omitted: list[str]) -> Row:
    """A gate passes only if it does in every segment."""
    gates = {name: data["gates"][index] for name, data in audited.items()}
    for status in (TRIPPED, UNDECIDED):
        if names := [name for name, gate in gates.items() if gate["status"] == status]:
            reason = f"In {printable(names[0])}. {gates[names[0]]['reason']}"
            others = [*map(printable, names[1:]), *(["all together"] if together["status"] == status else [])]
            return together | {
                "status": status,
                "reason": f"{reason} Also {status}: {some(others)}." if others else reason,
            }
        if together["status"] == status:
            return together
    if omitted:
        return together | {"status": UNDECIDED, "reason": "A segment could not be audited on its own."}
    return together | {"status": PASSED, "reason": f"{together['reason']} That holds in every segment too."}
