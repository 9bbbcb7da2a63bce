"""Read gates, which are written NAME[:ATTRIBUTE][LIMIT]: "verdict", "verdict:sex>=MONITOR", "rows<1000"."""

from __future__ import annotations

import math
import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple

from sparkfair.errors import OptionError, listing, unknown
from sparkfair.options.analyses import tables_in
from sparkfair.options.declared import Options
from sparkfair.options.kinds import checked, listed
from sparkfair.options.spec import Spec
from sparkfair.verdicts import CAUTION, INVESTIGATE, MONITOR, VERDICTS

ERROR_GAPS = ("true_positive_rate_gap", "false_positive_rate_gap")
NIGHTLY = ("new", "drift", "change")


@dataclass(frozen=True)
class Gate:
    name: str
    limit: Any = None
    attribute: str | None = None

    def __str__(self) -> str:
        named = self.name if self.attribute is None else f"{self.name}:{self.attribute}"
        return named if self.limit is None else f"{named}{_FORMS[self.name].limit.operator}{self.limit}"


class _Limit(NamedTuple):
    operator: str
    example: str
    expected: str
    read: Callable[[str], Any]
    """Gives None for what is not expected."""


def _number(text: str) -> float:
    return float(text) if re.fullmatch(r"\d*\.?\d+(e-\d+)?", text) else math.nan


def _whole(text: str) -> int | None:
    return int(re.sub("[,_]", "", text)) if re.fullmatch(r"[1-9](\d{0,17}|\d{0,2}([,_]\d{3}){1,5})", text) else None


def _level(*levels: str) -> _Limit:
    return _Limit(">=", MONITOR, f"one of {listing(levels)}", lambda t: t.upper() if t.upper() in levels else None)


_RATIO = _Limit("<", "0.8", "a number between 0 and 1", lambda text: x if 0 < (x := _number(text)) <= 1 else None)
_GAP = _Limit(">", "0.1", "a number between 0 and 1", lambda text: x if (x := _number(text)) < 1 else None)
_NO_LIMIT = _Limit("", "", "", lambda text: None)


class _Form(NamedTuple):
    limit: _Limit
    needs_limit: bool = False
    takes_attribute: bool = False
    default: Any = None


_FORMS = {
    "verdict": _Form(_level(*VERDICTS[1:]), takes_attribute=True, default=INVESTIGATE),
    "impact_ratio": _Form(_RATIO, needs_limit=True, takes_attribute=True),
    **dict.fromkeys(ERROR_GAPS, _Form(_GAP, needs_limit=True, takes_attribute=True)),
    "msd": _Form(_GAP),
    "linf": _Form(_GAP),
    "linf_beyond_margin": _Form(_NO_LIMIT),
    "rows": _Form(_Limit("<", "1000", "a whole number", _whole), needs_limit=True, takes_attribute=True),
    "new": _Form(_level(MONITOR, INVESTIGATE), takes_attribute=True, default=INVESTIGATE),
    "drift": _Form(_GAP),
    "change": _Form(_NO_LIMIT, takes_attribute=True),
}
_GRAMMAR = re.compile(r"\s*(\w+)\s*(?::\s*(.+?))?\s*(?:([<>=]=?)\s*([^<>=]*?))?\s*", re.DOTALL)
# A name or a number may hold a comma, so only one before another gate divides two.
_COMMA = re.compile(rf",(?=\s*(?:{'|'.join([*_FORMS, *VERDICTS])})\s*(?:[:<>=,]|$))", re.IGNORECASE)


def gates_of(fail_on: Any) -> list[Gate]:
    texts = [] if fail_on is None else listed(fail_on)
    if isinstance(fail_on, Mapping) or any(isinstance(text, Mapping) for text in texts):
        raise OptionError("A gate is text, such as verdict:sex. In YAML, write no space after its colon.")
    return list(dict.fromkeys(_parse(part) for text in texts for part in _COMMA.split(str(text))))


GATES = checked("gates", lambda value: gates_of(value) is not None, "str | Sequence[str]", "gates")


def _parse(text: str) -> Gate:
    match = _GRAMMAR.fullmatch(f"verdict>={text}" if text.strip().upper() in VERDICTS else text)
    name, attribute, operator, written = match.groups() if match else (text, None, None, None)
    if (form := _FORMS.get(name.lower())) is None:
        raise OptionError(unknown("gate", name, _FORMS))
    name, limit = name.lower(), form.limit
    if attribute is not None and not form.takes_attribute:
        others = listing(other for other in _FORMS if _FORMS[other].takes_attribute)
        raise OptionError(f"The gate {name!r} is about all attributes at once. Those that can name one are {others}.")
    if operator is None and not form.needs_limit:
        return Gate(name, form.default, attribute)
    if limit is _NO_LIMIT:
        raise OptionError(f"The gate {name!r} takes no limit.")
    if operator != limit.operator or (value := limit.read(written or "")) is None:
        quoting = " In a shell, put it in quotes." if operator is None else ""
        raise OptionError(
            f"The gate {text!r} needs {limit.operator} and {limit.expected}, to say when the run fails: "
            f"{str(Gate(name, limit.example, attribute))!r}, for example.{quoting}"
        )
    return Gate(name, value, attribute)


def refuse_undecidable(asked: Options, spec: Spec) -> None:
    """Refuse, before the scan, any gate that these options could never decide."""
    given = asked.given()
    for gate in gates_of(given.get("fail_on")):
        if obstacle := _missing_option(gate, given, spec) or _unfit_attribute(gate, given, spec):
            raise OptionError(f"The gate {str(gate)!r} {obstacle}")


def _missing_option(gate: Gate, given: Mapping[str, Any], spec: Spec) -> str | None:
    if gate.name in NIGHTLY and "state" not in given:
        return "compares days. Use `sparkfair nightly` or `sf.audit_nightly`, or give other gates."
    if gate.name == "change" and not given.get("change_since"):
        return "needs a baseline. Give `change_since`: the first day to watch."
    if gate.name == "drift" and given.get("drift") is False:
        return "needs the test for drift, and `drift` is off."
    if given.get("amount") and (gate.name not in ("verdict", "rows") or gate.limit == CAUTION):
        return (
            "is about selection rates, and an `amount` has none. Use 'verdict' or 'verdict>=MONITOR', and set the "
            "limit with `amount_share` or `amount_gap`."
        )
    if gate.name in ERROR_GAPS and spec.label is None:
        return "needs `label`, the column that says who was qualified."
    return None


def _unfit_attribute(gate: Gate, given: Mapping[str, Any], spec: Spec) -> str | None:
    if gate.attribute is None:
        return None
    tabled = [*spec.protected, *spec.probabilities]
    if given.get("by") is not None:
        tabled = [table[0] for table in tables_in(given["by"])[0] if len(table) == 1]
    known = {"rows": spec.attributes, "change": spec.protected}.get(gate.name, tabled)
    if gate.attribute not in known:
        if known is tabled and gate.attribute in spec.protected:
            return f"needs the table of {gate.attribute!r} alone. Add that to `by`."
        return f"names no attribute that it can test. {unknown('attribute', gate.attribute, known)}"
    if gate.name == "rows" and gate.limit < (given.get("suppress_below") or 0):
        return "would tell the size of a hidden group. Give a limit of at least `suppress_below`."
    return None
