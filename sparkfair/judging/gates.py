"""Gates: conditions on a report that stop a pipeline. One that cannot be decided does not pass."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from functools import partial
from typing import Any

from sparkfair.errors import OptionError, SparkfairError, unknown
from sparkfair.impact import Impact
from sparkfair.impact.criteria import CAUTION, INVESTIGATE, MONITOR, ROUNDING, VERDICTS
from sparkfair.judging.judgement import Judgement
from sparkfair.judging.rows import topic_of
from sparkfair.text import crossed, joined

PASSED, TRIPPED, UNDECIDED = "passed", "tripped", "undecided"

_GRAMMAR = re.compile(r"(\w+)(?:(>=|>|<)(.+))?")

Data = Mapping[str, Any]
Decision = tuple[str, str]


class GateError(SparkfairError):
    """The audit ran, and a gate did not pass. `gates` holds every gate's result."""

    def __init__(self, message: str, gates: Iterable[Data] = ()) -> None:
        super().__init__(message)
        self.gates = list(gates)


@dataclass(frozen=True)
class Gates:
    """Gates as (name, limit) pairs."""

    gates: tuple[tuple[str, Any], ...] = ()

    @classmethod
    def of(cls, fail_on: str | Iterable[str] | None) -> Gates:
        """Read gates such as "verdict>=CAUTION", "impact_ratio<0.8", "msd>0.1" and "linf"."""
        if fail_on is None:
            return cls()
        texts = fail_on if isinstance(fail_on, list | tuple) else [fail_on]
        return cls(tuple(dict.fromkeys(_parse(part) for text in texts for part in str(text).split(","))))

    def check(self, judged: Judgement) -> list[dict[str, str]]:
        """Decide each gate on a report's true figures. Reasons name no group and give no figure."""
        results = []
        for name, limit in self.gates:
            operator, decide = _GATES[name]
            status, reason = decide(judged, limit)
            text = name if limit is None else f"{name}{operator}{limit}"
            results.append({"gate": text, "status": status, "reason": reason})
        return results


def raise_for(gates: Iterable[Data]) -> None:
    """Raise `GateError` unless every result of `Gates.check` passed."""
    gates = list(gates)
    if stopped := [gate for gate in gates if gate["status"] != PASSED]:
        raise GateError("\n".join(f"Gate {g['gate']} {g['status']}: {g['reason']}" for g in stopped), gates)


def _parse(text: str) -> tuple[str, Any]:
    compact = "".join(text.split())
    match = _GRAMMAR.fullmatch(f"verdict>={compact}" if compact.upper() in VERDICTS else compact)
    name, operator, limit = match.groups() if match else (text, None, None)
    name = name.lower()
    if name not in _GATES:
        raise OptionError(unknown("gate", text, _FORMS))
    if operator is None and name != "impact_ratio":
        return name, "INVESTIGATE" if name == "verdict" else None
    if operator != _GATES[name][0] or limit is None:
        raise OptionError(unknown("gate", text, _FORMS))
    if name == "verdict":
        if limit.upper() not in VERDICTS[1:]:
            raise OptionError(unknown("verdict to fail on", limit, VERDICTS[1:]))
        return name, limit.upper()
    if not re.fullmatch(r"\d*\.?\d+(e-\d+)?", limit) or not (
        0 < float(limit) <= 1 if operator == "<" else float(limit) < 1
    ):
        raise OptionError(f"The gate {text!r} needs a limit between 0 and 1, such as {name}{operator}0.5.")
    return name, float(limit)


def _verdict(judged: Judgement, limit: str) -> Decision:
    severities = (INVESTIGATE, MONITOR) if limit == MONITOR else (INVESTIGATE,)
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
        return UNDECIDED, "Something could not be measured, as the opening of the report says."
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


_GATES: dict[str, tuple[str, Callable[[Judgement, Any], Decision]]] = {
    "verdict": (">=", _verdict),
    "impact_ratio": ("<", _impact_ratio),
    "msd": (">", _msd),
    "linf": (">", _linf),
    "linf_beyond_margin": ("", partial(_linf, by_margin=True)),
}
_FORMS = ("verdict", "verdict>=CAUTION", "impact_ratio<0.8", "msd", "msd>0.1", "linf", "linf>0.1", "linf_beyond_margin")
