"""Join the reports of some segments and of all of them together into one that leads with the worst."""

from __future__ import annotations

from collections.abc import Mapping
from operator import itemgetter
from typing import Any, NamedTuple

from sparkfair.judging.finding import SEVERITIES
from sparkfair.judging.gates import PASSED, TRIPPED, UNDECIDED
from sparkfair.report.report import Report
from sparkfair.schema import Row
from sparkfair.text import counted, people, printable, some
from sparkfair.verdicts import FLAGGED, UNDEFINED, VERDICTS, worst

_FEWEST_PEOPLE = 30


class Unaudited(NamedTuple):
    rows: int
    reason: str


def joined_report(whole: Report, parts: Mapping[str, Report | Unaudited], by: tuple[str, ...], alpha: float) -> Report:
    """`alpha` is what each of the audits had."""
    data = whole.to_dict()
    audited = {name: part.to_dict() for name, part in parts.items() if isinstance(part, Report)}
    own = [
        (_gravity(found, part), in_segment(found, name)) for name, part in audited.items() for found in part["findings"]
    ]
    findings = [
        found for _, found in sorted([*own, *((_gravity(f, data), f) for f in data["findings"])], key=itemgetter(0))
    ]
    order = list(dict.fromkeys([*(found.get("segment") for found in findings), *audited]))
    rows = [_summary(name, audited[name]) for name in order if name]
    rows.sort(key=lambda row: -(UNDEFINED, *VERDICTS).index(row["verdict"]))
    failed = {name: part for name, part in parts.items() if isinstance(part, Unaudited)}
    rows += [
        {"segment": name, "n": part.rows, "verdict": UNDEFINED, "reason": part.reason, "findings": 0, "impact": []}
        for name, part in failed.items()
    ]
    omitted = [printable(name) for name, part in failed.items() if part.rows >= _FEWEST_PEOPLE]
    unmeasured = [f"In {printable(name)}: {text}" for name, part in audited.items() for text in part["unmeasured"]]
    if omitted:
        unmeasured.append(f"These segments could not be audited on their own: {some(omitted)}.")
    note = (
        f"{counted(len(audited), 'segment was', 'segments were')} audited, and all {people(data['rows']['analyzed'])} "
        "together. A finding that names no segment is about all together, and so are the sections after Segments."
    )
    revised = {
        "segments": {"by": list(by), "alpha": alpha, "parts": rows},
        "findings": findings,
        "unmeasured": [*data["unmeasured"], *unmeasured],
        "notes": [note, *data["notes"]],
        "gates": [_gate(index, gate, audited, omitted) for index, gate in enumerate(data["gates"])],
    }
    reports = {name: part for name, part in parts.items() if isinstance(part, Report)}
    return Report(data | revised, whole.results | {"segments": reports, "together": whole})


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
    flagged = [finding["severity"] for finding in data["findings"] if finding["severity"] in FLAGGED]
    return {
        "segment": name,
        "n": data["rows"]["analyzed"],
        "verdict": next(iter(flagged), None) or worst(table["verdict"] for table in margins),
        "reason": None,
        "findings": len(flagged),
        "impact_ratio": lowest.get("impact_ratio"),
        "extremes": lowest.get("extremes"),
        "impact": margins,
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
