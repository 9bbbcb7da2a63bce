"""Make a SQL filter on a file of text compare numbers as numbers."""

from __future__ import annotations

import re
from collections.abc import Sequence

from sparkfair.io.columns import matches
from sparkfair.meaning.numbers import Numbers

_QUOTED = r"""(?:'(?:[^'\\]|\\.)*'|"(?:[^"\\]|\\.)*")"""
_NAME = r"`(?:[^`]|``)+`|[^\W\d]\w*"
_WHOLE = r"-?\d{1,15}(?![\w.])"
_WITH_INTEGER = re.compile(
    rf"({_QUOTED}|`[^`]*`)|(?:[<>=]|\bBETWEEN|\bAND)\s*{_WHOLE}|(?<![\w.]){_WHOLE}(?=\s*[<>=!])", re.IGNORECASE
)
# Arithmetic on either side already makes Spark compare numbers.
_OF_COLUMNS = re.compile(
    rf"{_QUOTED}|[-+*/%.|]\s*(?:{_NAME})|"
    rf"((?:{_NAME})(?:\s*(?:<=>|[<>!=]=|<>|[<>=])\s*|\s+(?:NOT\s+)?BETWEEN\s+(?:{_NAME})\s+AND\s+)(?:{_NAME}))"
    rf"(?![\w`]|\s*[-+*/%.|(])|{_NAME}",
    re.IGNORECASE,
)
_KEYWORDS = ("not", "between", "and")


def columns_named(where: str, columns: Sequence[str]) -> list[str]:
    names = (_unquoted(found[1]) for found in re.finditer(f"{_QUOTED}|({_NAME})", where) if found[1])
    return [column for name in names for column in matches(name, columns)]


def comparing_as_numbers(where: str, columns: Sequence[str]) -> str:
    """Spark compares two text columns as text, and against an integer it cuts "30.5" to 30, or fails."""

    def as_numbers(found: re.Match[str]) -> str:
        names = [name for name in re.findall(_NAME, found[1] or "") if name.lower() not in _KEYWORDS]
        if not names or not all(matches(_unquoted(name), columns) for name in names):
            return found[0]
        numbers = {name: Numbers(form="any").sql(name, "string") for name in names}
        compared = re.sub(_NAME, lambda name: f"({numbers[name[0]]})" if name[0] in numbers else name[0], found[0])
        is_text = f"coalesce({', '.join(numbers.values())}) IS NULL"
        if re.fullmatch(r"\s*(=|==|!=|<>|<=>)\s*", re.sub(_NAME, "", found[0])):  # a word is not equal to a number
            is_text = " OR ".join(f"({number}) IS NULL" for number in numbers.values())
        return f"if({is_text}, {found[0]}, {compared})"

    where = _WITH_INTEGER.sub(lambda found: found[1] or f"{found[0]}D", where)
    return _OF_COLUMNS.sub(as_numbers, where)


def _unquoted(name: str) -> str:
    return name[1:-1].replace("``", "`") if name.startswith("`") else name
