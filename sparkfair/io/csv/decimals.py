"""Decimal commas and thousands separators in CSV columns. A number that could be either is never guessed."""

from __future__ import annotations

import re
from dataclasses import dataclass

from sparkfair.errors import DataError

# These patterns mean the same to Python, to Arrow (RE2) and to Spark (Java).
GROUPING = {".": "[, \u00a0\u202f]", ",": "[. \u00a0\u202f]"}
NUMBER = {
    mark: f"^[+-]?([0-9]+|[1-9][0-9]{{0,2}}({between}[0-9]{{3}})+)([{mark}][0-9]+)?$"
    for mark, between in GROUPING.items()
}
_WITH_POINT, _WITH_COMMA = re.compile(NUMBER["."]), re.compile(NUMBER[","])


@dataclass(frozen=True)
class Decimals:
    """How one column writes numbers."""

    mark: str | None = None
    """Values that match `NUMBER[mark]` are rewritten in plain form. None leaves the column as it is."""
    doubtful: str | None = None
    """A value that could be read in two ways."""

    def refuse_doubt(self, name: str, file: str) -> None:
        if self.doubtful:
            raise DataError(
                f"Column {name!r} of {file!r} holds {self.doubtful!r}, and the file does not show whether its "
                "decimal mark is a point or a comma. Set the option decimal to '.' or ','."
            )


def decimals_of(columns: list[set[str]], sep: str, chosen: str | None) -> tuple[Decimals, ...]:
    """Judge each column from the values in the file's head. Every column of numbers is evidence for the rest."""
    numbers = [_numbers(values) for values in columns]
    marked = {value for values in numbers for value in values if "," in value or "." in value}
    point = any(not _WITH_COMMA.match(value) for value in marked)
    # Between commas, a quoted "1,2" is as likely to be a list of codes.
    comma = any(not _WITH_POINT.match(value) and (sep != "," or "." in value) for value in marked)
    mark = chosen or (None if point == comma else "." if point else ",")
    return tuple(_judged(values, mark, points_are_decimal=sep != ";" and not comma) for values in numbers)


def _numbers(values: set[str]) -> list[str]:
    """The column's numbers, if it has more of them than words."""
    numbers = sorted(value for value in values if _WITH_POINT.match(value) or _WITH_COMMA.match(value))
    return numbers if 2 * len(numbers) >= len(values - {""}) else []


def _judged(numbers: list[str], mark: str | None, points_are_decimal: bool) -> Decimals:
    if mark == ",":
        return Decimals("," if numbers else None)
    if mark is None:
        for value in numbers:
            if "," in value or ("." in value and not points_are_decimal and _WITH_COMMA.match(value)):
                return Decimals(doubtful=value)
    return Decimals("." if any(re.search(GROUPING["."], value) for value in numbers) else None)
