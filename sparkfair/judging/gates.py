"""Gates: conditions on a report that stop a pipeline. One that cannot be decided does not pass."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from functools import partial
from typing import Any

from sparkfair.errors import GateError
from sparkfair.impact.ratios import Impact
from sparkfair.judging.judgement import Judgement
from sparkfair.judging.rows import topic_of
from sparkfair.options.gates import gates_of
from sparkfair.schema import GateData
from sparkfair.text import crossed, joined
from sparkfair.verdicts import CAUTION, INVESTIGATE, MONITOR, ROUNDING

PASSED, TRIPPED, UNDECIDED = "passed", "tripped", "undecided"
_UNMEASURED = "Something could not be measured, as the opening of the report says."

Decision = tuple[str, str]


def check_gates(fail_on: Any, judged: Judgement) -> list[GateData]:
    """Decide each gate on a report's true figures. Reasons name no group and give no figure."""
    results: list[GateData] = []
    for gate in gates_of(fail_on):
        status, reason = _DECIDERS[gate.name](judged, gate.limit)
        results.append({"gate": str(gate), "status": status, "reason": reason})
    return results


def revised(gates: Iterable[GateData], changes: Sequence[str], untested: bool, unmeasured: bool) -> list[GateData]:
    """A report's gates once a nightly run has added to it: the severities of its `changes`, and what it left open."""
    results: list[GateData] = []
    for gate in gates:
        [(name, limit)], (status, reason) = gates_of(gate["gate"]), (gate["status"], gate["reason"])
        if name == "change":
            status, reason = _change(changes, untested)
        elif name == "verdict" and status != TRIPPED:
            if any(severity in _severities(limit) for severity in changes):
                status, reason = TRIPPED, f"There is a finding of {' or '.join(_severities(limit))} for a change."
            elif unmeasured:
                status, reason = UNDECIDED, _UNMEASURED
        results.append({"gate": gate["gate"], "status": status, "reason": reason})
    return results


def _change(changes: Sequence[str], untested: bool) -> Decision:
    if changes:
        return TRIPPED, "A group has fared worse than in the baseline."
    if untested:
        return UNDECIDED, "The change test could not be completed, as the opening of the report says."
    return PASSED, "No group has fared worse than in the baseline by more than chance explains."


def _severities(limit: str) -> tuple[str, ...]:
    return (INVESTIGATE, MONITOR) if limit == MONITOR else (INVESTIGATE,)


def raise_for(gates: Iterable[GateData]) -> None:
    """Raise `GateError` unless every result of `check_gates` passed."""
    gates = list(gates)
    if stopped := [gate for gate in gates if gate["status"] != PASSED]:
        raise GateError("\n".join(f"Gate {g['gate']} {g['status']}: {g['reason']}" for g in stopped), gates)


def _verdict(judged: Judgement, limit: str) -> Decision:
    severities = _severities(limit)
    named = " or ".join(severities)
    if topics := [finding.topic for finding in judged.findings if finding.severity in severities]:
        return TRIPPED, f"There is a finding of {named} {_where(topics)}."
    if limit == CAUTION and judged.tables:
        stages = [stage.impact for funnel in judged.tables.funnel for stage in funnel.stages]
        tables = [table for table in (*judged.tables.impact, *stages) if len(table.by) == 1]
        if failing := [topic_of(table.by) for table in tables if _under(table, judged.criteria.threshold)]:
            return TRIPPED, f"An impact ratio {_where(failing)} is under {judged.criteria.threshold:g}."
        named += ", and no attribute's impact ratio is under the threshold"
    if judged.unmeasured or not (judged.tables or judged.searches):
        return UNDECIDED, _UNMEASURED
    return PASSED, f"No finding is {named}."


def _impact_ratio(judged: Judgement, limit: float) -> Decision:
    """An attribute's own ratio trips as it stands, as in the four-fifths rule. Any other must be beyond chance."""
    if judged.tables is None:
        return UNDECIDED, "The report has no impact table."
    tables = judged.tables.impact
    under = [t.by for t in tables if (len(t.by) == 1 and _under(t, limit)) or _significantly_under(t, limit)]
    if under:
        return TRIPPED, f"The impact ratio is under {limit} for {'; '.join(map(crossed, under))}."
    if undefined := [table.by for table in tables if table.impact_ratio is None]:
        return UNDECIDED, f"Nothing could be compared for {'; '.join(map(crossed, undefined))}."
    return PASSED, f"No attribute's impact ratio is under {limit}, and no intersection's with a significant gap."


def _under(table: Impact, limit: float) -> bool:
    return table.impact_ratio is not None and table.impact_ratio < limit - ROUNDING


def _significantly_under(table: Impact, limit: float) -> bool:
    compared = table.comparisons
    return bool((compared.standings.flagged & (compared.compared_ratio < limit - ROUNDING)).any())


def _where(topics: Iterable[str]) -> str:
    """Topics of searches can name a subgroup, and a reason must not."""
    return joined(list(dict.fromkeys(topic if topic.startswith("by ") else "for a subgroup" for topic in topics)))


def _msd(judged: Judgement, limit: float | None) -> Decision:
    if judged.searches is None:
        return UNDECIDED, "The subgroup search did not run."
    maxima, over = judged.searches.largest_known, 0.0 if limit is None else limit + ROUNDING
    claim = "more than chance explains" if limit is None else f"over {limit} and more than chance explains"
    if any(found.significant and found.value > over for found in maxima):
        return TRIPPED, f"A subgroup's discrepancy is {claim}."
    if not maxima or any(not found.optimal and found.upper_bound > over for found in maxima):
        return UNDECIDED, "The search stopped before it could tell. Raise `time_limit`, or drop `tolerance`."
    if limit is not None and any(found.significant and found.upper_bound > over for found in maxima):
        return UNDECIDED, f"The search was in bins, between which a discrepancy over {limit} could lie."
    if limit is not None and any(found.from_sample and found.interval[1] > limit for found in maxima):
        return UNDECIDED, f"The sample is too small to rule out a discrepancy over {limit}."
    return PASSED, f"No subgroup's discrepancy is {claim}."


def _linf(judged: Judgement, limit: float | None, by_margin: bool = False) -> Decision:
    test = judged.histograms
    if test is None:
        return UNDECIDED, "The ℓ∞ test did not run."
    claim = f"exceeds what a fair decision would give by over {test.delta if limit is None else limit:g}"
    if test.against == "B":
        claim = f"is over {test.delta if limit is None else limit:g}"
    claim += " plus its margin" if by_margin else " and by more than chance"
    if test.exceeding(limit, by_margin=by_margin):
        return TRIPPED, f"An ℓ∞ distance {claim}."
    if test.undecided:
        return UNDECIDED, "The ℓ∞ test could not measure every group."
    return PASSED, f"No ℓ∞ distance {claim}."


_DECIDERS: dict[str, Callable[[Judgement, Any], Decision]] = {
    "verdict": _verdict,
    "impact_ratio": _impact_ratio,
    "msd": _msd,
    "linf": _linf,
    "linf_beyond_margin": partial(_linf, by_margin=True),
    "change": lambda judged, limit: (UNDECIDED, "Only a nightly run with `change_since` can tell a change."),
}
