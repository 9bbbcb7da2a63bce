"""The gates of a nightly run: those that compare days, and what the night adds to the window's own."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

from sparkfair.counts.counts import Counts
from sparkfair.judging.gates import (
    PASSED,
    TRIPPED,
    UNDECIDED,
    UNMEASURED,
    Decision,
    involving,
    is_measured,
    largest_discrepancy,
    result_of,
    severities_of,
)
from sparkfair.nightly.changes import RESOLVED
from sparkfair.nightly.watch.telling import Watch
from sparkfair.options.gates import ERROR_GAPS, NIGHTLY, Gate, gates_of
from sparkfair.report.report import Report
from sparkfair.schema import GateData, Row
from sparkfair.subgroups.results import Discrepancy
from sparkfair.text import printable, some

_STALLED = UNDECIDED, "The window's latest days have no data."


def for_window(fail_on: Any, counts: Counts) -> list[str]:
    """The gates to give the audit of the window."""
    skipped = (*NIGHTLY, *(() if counts.spec.label else ERROR_GAPS))
    return [str(gate) for gate in map(_stand_in, gates_of(fail_on)) if gate.name not in skipped]


def _stand_in(gate: Gate) -> Gate:
    return replace(gate, name="verdict") if gate.name == "new" else gate


@dataclass(frozen=True)
class Night:
    report: Report
    """Of the window, with the gates of `for_window`."""
    tracked: Sequence[Row]
    watched: Watch | None
    drift: Discrepancy | None
    incomplete: bool
    """Whether the night left something unmeasured that the window's report does not know of."""
    stalled: bool
    """Whether the window's latest days have no data, so that no gate can pass."""

    def gates(self, fail_on: Any) -> list[GateData]:
        shown = self.report.to_dict()
        deciders = {"verdict": self._verdict, "new": self._new, "change": self._change, "drift": self._drift}
        of_window = {gate["gate"]: (gate["status"], gate["reason"]) for gate in shown["gates"]}
        results = []
        for gate in gates_of(fail_on):
            own = of_window.get(str(_stand_in(gate)), (UNDECIDED, UNMEASURED))
            decision = deciders[gate.name](gate, own) if gate.name in deciders else own
            results.append(result_of(gate, _STALLED if self.stalled and decision[0] != TRIPPED else decision))
        return results

    @property
    def _falls(self) -> Sequence[Row]:
        return self.watched.standing if self.watched else ()

    def _verdict(self, gate: Gate, of_window: Decision) -> Decision:
        if of_window[0] == TRIPPED:
            return of_window
        if found := _grave(self._falls, gate):
            named = " or ".join(severities_of(gate))
            return TRIPPED, f"There is a finding of {named} for a change{involving(gate)}{_segments(found)}."
        return (UNDECIDED, UNMEASURED) if self.incomplete else of_window

    def _new(self, gate: Gate, of_window: Decision) -> Decision:
        """A finding that has grown grave enough is new too, or a gap that widens slowly would never trip."""
        severities, own = severities_of(gate), _grave(self.tracked, gate)
        subject = f"finding of {' or '.join(severities)}{involving(gate)}"
        if found := [each for each in (*own, *_grave(self._falls, gate)) if each["was"] not in severities]:
            return TRIPPED, f"A {subject} is new, or was less grave in the run before{_segments(found)}."
        if of_window[0] == TRIPPED and not own:
            return UNDECIDED, f"A {subject} rests on values that suppression pools, so it cannot be followed."
        if self.incomplete or of_window[0] == UNDECIDED or not self._measured(gate):
            return UNDECIDED, UNMEASURED
        return PASSED, f"No {subject} is new."

    def _measured(self, gate: Gate) -> bool:
        if "segments" in self.report.results:
            return not self.report.to_dict()["unmeasured"]
        return is_measured(self.report.judgement, gate.attribute)

    def _change(self, gate: Gate, of_window: Decision) -> Decision:
        group = "group" if gate.attribute is None else f"group or subgroup by {printable(gate.attribute)}"
        if found := [fall for fall in self._falls if _severity(fall, gate)]:
            return TRIPPED, f"A {group} has fared worse than in the baseline{_segments(found)}."
        if not self.watched or self.watched.section["undecided"]:
            return UNDECIDED, "The change test could not be completed, as the opening of the report says."
        return PASSED, f"No {group} has fared worse than in the baseline by more than chance explains."

    def _drift(self, gate: Gate, of_window: Decision) -> Decision:
        if self.drift is None:
            return UNDECIDED, "There are no earlier days to compare with, or no `protected` column."
        return largest_discrepancy([self.drift], gate.limit, "shift in its share of the rows")


def _severity(finding: Row, gate: Gate) -> str | None:
    return finding["severity"] if gate.attribute is None else finding.get("by_attribute", {}).get(gate.attribute)


def _grave(findings: Sequence[Row], gate: Gate) -> list[Row]:
    return [each for each in findings if each["status"] != RESOLVED and _severity(each, gate) in severities_of(gate)]


def _segments(findings: Sequence[Row]) -> str:
    names = dict.fromkeys(printable(finding["segment"]) for finding in findings if finding.get("segment"))
    return f", in {some(list(names))}" if names else ""
