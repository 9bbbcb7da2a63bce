"""Read gates such as "verdict>=CAUTION", "impact_ratio<0.8", "msd>0.1" and "linf"."""

from __future__ import annotations

import re
from typing import Any, NamedTuple

from sparkfair.errors import OptionError, unknown
from sparkfair.options.kinds import checked, listed
from sparkfair.verdicts import VERDICTS

_GRAMMAR = re.compile(r"(\w+)(?:(>=|>|<)(.+))?")
_OPERATORS = {"verdict": ">=", "impact_ratio": "<", "msd": ">", "linf": ">", "linf_beyond_margin": "", "change": ""}
_FORMS = (
    *("verdict", "verdict>=CAUTION", "impact_ratio<0.8", "msd", "msd>0.1"),
    *("linf", "linf>0.1", "linf_beyond_margin", "change"),
)


class Gate(NamedTuple):
    name: str
    limit: Any

    def __str__(self) -> str:
        return self.name if self.limit is None else f"{self.name}{_OPERATORS[self.name]}{self.limit}"


def gates_of(fail_on: Any) -> list[Gate]:
    texts = [] if fail_on is None else listed(fail_on)
    return list(dict.fromkeys(Gate(*_parse(part)) for text in texts for part in str(text).split(",")))


GATES = checked("gates", lambda value: gates_of(value) is not None, "str | Sequence[str]", "gates")


def _parse(text: str) -> tuple[str, Any]:
    compact = "".join(text.split())
    match = _GRAMMAR.fullmatch(f"verdict>={compact}" if compact.upper() in VERDICTS else compact)
    name, operator, limit = match.groups() if match else (text, None, None)
    name = name.lower()
    if name not in _OPERATORS:
        raise OptionError(unknown("gate", text, _FORMS))
    if operator is None and name != "impact_ratio":
        return name, "INVESTIGATE" if name == "verdict" else None
    if operator != _OPERATORS[name] or limit is None:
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
