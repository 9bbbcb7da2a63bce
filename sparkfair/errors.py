"""The errors that a user can cause, and the wording that they share."""

from __future__ import annotations

import difflib
from collections.abc import Iterable, Mapping
from typing import Any


class SparkfairError(Exception):
    """Root of every error that input or options can cause. The message names the cause and the fix."""


class OptionError(SparkfairError, ValueError):
    """An option or a configuration is wrong, whatever the data."""


class DataError(SparkfairError, ValueError):
    """The data cannot be read, or cannot answer the question asked."""


class LimitError(SparkfairError):
    """The input is past a documented limit."""


class GateError(SparkfairError):
    """The audit ran, and a gate did not pass. `gates` holds every gate's result."""

    def __init__(self, message: str, gates: Iterable[Mapping[str, Any]] = ()) -> None:
        super().__init__(message)
        self.gates = list(gates)


def listing(values: Iterable[object], most: int = 12) -> str:
    """Quote the first few values for a message. `repr` keeps control characters inert."""
    shown = [repr(value) for value in values]
    rest = f" and {len(shown) - most:,} more" if len(shown) > most else ""
    return ", ".join(shown[:most]) + rest


def unknown(kind: str, name: object, known: Iterable[str]) -> str:
    """Say that `name` is no known `kind`, with the near match and the choices."""
    choices = list(known)
    by_folded = {choice.strip().casefold(): choice for choice in choices}
    near = difflib.get_close_matches(str(name).strip().casefold(), by_folded, n=1)
    hint = f" Did you mean {by_folded[near[0]]!r}?" if near else ""
    return f"Unknown {kind} {name!r}.{hint} Choose from: {listing(choices, 30)}."


def require_unchanged(same: Any) -> None:
    """Stop unless a later scan of the data agreed with an earlier one."""
    if not same:
        raise DataError(
            "The data changed between two scans. Use the rows that were counted, and a fixed snapshot of them: "
            "a table version, finished partitions or a written copy."
        )
