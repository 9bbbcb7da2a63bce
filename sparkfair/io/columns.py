"""Match the column names that users type to the ones that a table has."""

from __future__ import annotations

import re
from collections.abc import Iterable, Sequence

from sparkfair.errors import DataError, listing, unknown
from sparkfair.values import folded

_NUMBERED = re.compile(r" \(column \d+\)$")


def matches(name: str, available: Sequence[str]) -> list[str]:
    """The columns called exactly `name` or, if there is none, so called but for case and outer spaces."""
    return [c for c in available if c == name] or [c for c in available if folded(c) == folded(name)]


def resolve(wanted: Iterable[str], available: Sequence[str], headless: bool = False) -> dict[str, str]:
    """The table's own name for each `wanted` column. `headless` says that the names look like a row of data."""
    found = {}
    for name in wanted:
        candidates = matches(name, available)
        if repeats := [c for c in available if not candidates and folded(_NUMBERED.sub("", c)) == folded(name)]:
            raise DataError(f"The header has {name!r} more than once. Choose one of {listing(repeats)}.")
        if not candidates and headless:
            raise DataError(
                f"There is no column {name!r}, and the first row looks like data and not like a header. If the file "
                "has none, set the option header=false and name the columns '(column 1)', '(column 2)' and so on."
            )
        if not candidates:
            raise DataError(unknown("column", name, available))
        if len(candidates) > 1:
            fix = "Spell it exactly" if len(set(candidates)) > 1 else "Rename or drop all but one"
            raise DataError(f"{name!r} matches {len(candidates)} columns: {listing(candidates)}. {fix}.")
        found[name] = candidates[0]
    return found


def united(tables: Iterable[Sequence[str]]) -> list[str]:
    """Every column of several files, spelled as in the first file that has it."""
    names: list[str] = []
    for own in dict.fromkeys(map(tuple, tables)):
        names += [name for name in own if not matches(name, names)]
    return names
