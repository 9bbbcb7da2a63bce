"""Gates: conditions on a report that stop a pipeline. One that cannot be decided does not pass."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from typing import Any

from sparkfair.counts.counting import AnyCounts
from sparkfair.errors import GateError
from sparkfair.impact.ratios import Impact
from sparkfair.impact.tables import SECTIONS
from sparkfair.judging.finding import SEVERITIES, Finding
from sparkfair.judging.judgement import Judgement
from sparkfair.judging.rows import topic_of
from sparkfair.options.gates import ERROR_GAPS, Gate, gates_of
from sparkfair.schema import GateData
from sparkfair.subgroups.results import Discrepancy
from sparkfair.text import counted, crossed, joined, printable
from sparkfair.verdicts import CAUTION, INVESTIGATE, MONITOR, ROUNDING

PASSED, TRIPPED, UNDECIDED = "passed", "tripped", "undecided"
UNMEASURED = "Something could not be measured, as the opening of the report says."

Decision = tuple[str, str]


def check_gates(fail_on: Any, judged: Judgement) -> list[GateData]:
    """Decide each gate on a report's true figures. Reasons name no group and give no figure."""
    return [result_of(gate, _DECIDERS.get(gate.name, _of_days)(judged, gate)) for gate in gates_of(fail_on)]


def result_of(gate: Gate, decision: Decision) -> GateData:
    return {"gate": str(gate), "status": decision[0], "reason": decision[1]}


def raise_for(gates: Iterable[GateData]) -> None:
    """Raise `GateError` unless every result of `check_gates` passed."""
    gates = list(gates)
    if stopped := [gate for gate in gates if gate["status"] != PASSED]:
        lines = (printable(f"Gate {gate['gate']} {gate['status']}: {gate['reason']}") for gate in stopped)
        raise GateError("\n".join(lines), gates)


def severities_of(gate: Gate) -> tuple[str, ...]:
    """Those that trip it."""
    return (INVESTIGATE, MONITOR) if gate.limit == MONITOR else (INVESTIGATE,)


def severity_by_attribute(finding: Finding) -> dict[str, str]:
    """The gravest verdict in a finding on a group that each attribute defines, alone or with others."""
    gravest_last = sorted(finding.evidence, key=lambda each: -SEVERITIES.index(each.verdict))
    return {
        name: each.verdict
        for each in gravest_last
        for name in (*each.group, *(each.contrast.rule.attributes if each.contrast else ()))
    }


def involving(gate: Gate) -> str:
    return "" if gate.attribute is None else f" that involves {printable(gate.attribute)}"


def is_measured(judged: Judgement, attribute: str | None) -> bool:
    """Whether the audit measured all that it set out to, or all that bears on one attribute."""
    if attribute is None:
        return bool(judged.tables or judged.searches) and not judged.unmeasured
    own = _narrowed(judged, attribute)
    return bool((own.tables and own.tables.impact) or (own.amounts and own.amounts.overall)) and not own.unmeasured


def _narrowed(judged: Judgement, attribute: str | None) -> Judgement:
    """With only one attribute's tables. The searches stay, as they cover every attribute."""
    if attribute is None:
        return judged
    tables, amounts, adjusted = judged.tables, judged.amounts, judged.adjusted
    if tables:
        own: Any = {name: tuple(t for t in getattr(tables, name) if t.by == (attribute,)) for name in SECTIONS}
        tables = replace(tables, **own)
    if amounts:
        amounts = replace(amounts, overall={name: gaps for name, gaps in amounts.overall.items() if name == attribute})
    if adjusted:
        adjusted = replace(adjusted, effects=tuple(each for each in adjusted.effects if each.name == attribute))
    return replace(judged, tables=tables, amounts=amounts, adjusted=adjusted)


def _verdict(judged: Judgement, gate: Gate) -> Decision:
    severities, threshold = severities_of(gate), judged.criteria.threshold
    named = " or ".join(severities)
    if topics := [finding.topic for finding in judged.findings if _severity(finding, gate.attribute) in severities]:
        where = involving(gate) or f" {_where(topics)}"
        return TRIPPED, f"There is a finding of {named}{where}."
    if gate.limit == CAUTION and (own := _narrowed(judged, gate.attribute).tables):
        stages = [stage.impact for funnel in own.funnel for stage in funnel.stages]
        if failing := [topic_of(t.by) for t in (*own.impact, *stages) if len(t.by) == 1 and _under(t, threshold)]:
            return TRIPPED, f"An impact ratio {_where(failing)} is under {threshold:g}."
        ratio = "no attribute's impact ratio" if gate.attribute is None else "no impact ratio by it"
        named += f", and {ratio} is under the threshold"
    if not is_measured(judged, gate.attribute):
        return UNDECIDED, UNMEASURED
    return PASSED, f"No finding{involving(gate)} is {named}."


def _severity(finding: Finding, attribute: str | None) -> str | None:
    return finding.severity if attribute is None else severity_by_attribute(finding).get(attribute)


def _impact_ratio(judged: Judgement, gate: Gate) -> Decision:
    """An attribute's own ratio trips as it stands, as in the four-fifths rule. Any other must be beyond chance."""
    own, limit = _narrowed(judged, gate.attribute).tables, gate.limit
    if own is None or not (tables := own.impact):
        return UNDECIDED, "The report has no such impact table."
    if under := [t for t in tables if (len(t.by) == 1 and _under(t, limit)) or _significantly_under(t, limit)]:
        return TRIPPED, f"The impact ratio is under {limit} for {_names(under)}."
    if undefined := [table for table in tables if table.impact_ratio is None]:
        return UNDECIDED, f"Nothing could be compared for {_names(undefined)}."
    if gate.attribute is not None:
        return PASSED, f"The impact ratio for {_names(tables)} is not under {limit}."
    return PASSED, f"No attribute's impact ratio is under {limit}, and no intersection's with a significant gap."


def _error_gap(judged: Judgement, gate: Gate) -> Decision:
    """As with impact ratios, a small group or an intersection trips it only with a gap beyond chance."""
    own = _narrowed(judged, gate.attribute).tables
    if own is None or not own.error_rates:
        return UNDECIDED, "The report has no such error rates."
    pairs = [(getattr(errors, gate.name.removesuffix("_gap")), errors.selection) for errors in own.error_rates]
    tables = [table for table, _ in pairs]
    subject = f"gap in {tables[0].measure}"
    if over := [table for table in tables if _widest_gap(table) > gate.limit + ROUNDING]:
        return TRIPPED, f"The {subject} is over {gate.limit} for {_names(over)}."
    if undefined := [table for table, selection in pairs if _lacks_a_group(table, selection)]:
        return UNDECIDED, f"The {subject} could not be measured for {_names(undefined)}."
    return PASSED, f"No {subject} is over {gate.limit} for {_names(tables)}."


def _widest_gap(table: Impact) -> float:
    """From the highest rate that is not small, whichever group is the reference."""
    compared = table.comparisons
    rates, standings = compared.rates.rate, compared.standings
    usual = standings.known & ~compared.pairing.small
    deciding = usual | standings.deciding if len(table.by) == 1 else standings.flagged
    return float(rates[usual].max(initial=0) - rates[deciding].min(initial=1))


def _lacks_a_group(table: Impact, selection: Impact) -> bool:
    """Whether there are not two rates to compare, or none for a group of an attribute that is not small."""
    known, everyone = table.comparisons.rates.known, selection.comparisons
    lacking = ~known & everyone.standings.known & ~everyone.pairing.small
    return bool(known.sum() < 2 or (len(table.by) == 1 and lacking.any()))


def least_rows(counts: AnyCounts, gate: Gate) -> Decision:
    """Of the rows that were analyzed: all, or each known group's."""
    least = counted(gate.limit, "analyzed row")
    if (name := gate.attribute) is None:
        few = counts.rows.analyzed < gate.limit
        return (TRIPPED, f"The audit has under {least}.") if few else (PASSED, f"The audit has at least {least}.")
    if name not in counts.spec.attributes:
        return UNDECIDED, f"The rows were not counted by {printable(name)}."
    groups = counts.marginal([name]).groups(name)
    sizes = groups.n[~groups.missing]
    if not len(sizes) or sizes.min() < gate.limit or counts.attribute(name).left_out:
        return TRIPPED, f"A group by {printable(name)} has under {least}."
    return PASSED, f"Every known group by {printable(name)} has at least {least}."


def _of_days(judged: Judgement, gate: Gate) -> Decision:
    return UNDECIDED, "Only a nightly run can tell."


def _names(tables: Iterable[Impact]) -> str:
    return printable("; ".join(crossed(table.by) for table in tables))


def _under(table: Impact, limit: float) -> bool:
    return table.impact_ratio is not None and table.impact_ratio < limit - ROUNDING


def _significantly_under(table: Impact, limit: float) -> bool:
    compared = table.comparisons
    return bool((compared.standings.flagged & (compared.compared_ratio < limit - ROUNDING)).any())


def _where(topics: Iterable[str]) -> str:
    """Topics of searches can name a subgroup, and a reason must not."""
    return joined(list(dict.fromkeys(topic if topic.startswith("by ") else "for a subgroup" for topic in topics)))


def _msd(judged: Judgement, gate: Gate) -> Decision:
    if judged.searches is None:
        return UNDECIDED, "The subgroup search did not run."
    return largest_discrepancy(judged.searches.largest_known, gate.limit, "discrepancy")


def largest_discrepancy(maxima: Sequence[Discrepancy], limit: float | None, measure: str) -> Decision:
    over = 0.0 if limit is None else limit + ROUNDING
    claim = "more than chance explains" if limit is None else f"over {limit} and more than chance explains"
    if any(found.significant and found.value > over for found in maxima):
        return TRIPPED, f"A subgroup's {measure} is {claim}."
    if not maxima or any(not found.optimal and found.upper_bound > over for found in maxima):
        return UNDECIDED, "The search stopped before it could tell. Raise `time_limit`, or drop `tolerance`."
    if limit is not None and any(found.significant and found.upper_bound > over for found in maxima):
        return UNDECIDED, f"The search was in bins, between which a {measure} over {limit} could lie."
    if limit is not None and any(found.from_sample and found.interval[1] > limit for found in maxima):
        return UNDECIDED, f"The sample is too small to rule out a {measure} over {limit}."
    return PASSED, f"No subgroup's {measure} is {claim}."


def _linf(judged: Judgement, gate: Gate) -> Decision:
    test, limit, by_margin = judged.histograms, gate.limit, gate.name == "linf_beyond_margin"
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


_DECIDERS: dict[str, Callable[[Judgement, Gate], Decision]] = {
    "verdict": _verdict,
    "impact_ratio": _impact_ratio,
    **dict.fromkeys(ERROR_GAPS, _error_gap),
    "msd": _msd,
    "linf": _linf,
    "linf_beyond_margin": _linf,
    "rows": lambda judged, gate: least_rows(judged.counts, gate),
}
