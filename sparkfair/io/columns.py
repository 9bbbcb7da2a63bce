"""Match the column names that users type to the ones that a table has."""

from __future__ import annotations

from collections.abc import Iterable, Sequence

from sparkfair.errors import DataError, listing, unknown
from sparkfair.values import folded


def matches(name: str, available: Sequence[str]) -> list[str]:
    """The columns called exactly `name` or, if there is none, so called but for case and outer spaces."""
    return [c for c in available if c == name] or [c for c in available if folded(c) == folded(name)]


def resolve(wanted: Iterable[str], available: Sequence[str]) -> dict[str, str]:
    """The table's own name for each `wanted` column."""
    found = {}
    for name in wanted:
        candidates = matches(name, available)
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
