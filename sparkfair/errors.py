"""The errors that a user can cause, and the wording that they share."""

from __future__ import annotations

import contextlib
import difflib
import re
import unicodedata
from collections.abc import Callable, Iterable, Iterator, Mapping
from typing import Any

_MOST_HARMLESS = 40
_LIKE_AN_ID = re.compile(r"(?<![\d.])\d{7}|\d{3}[-/ ]\d+[-/ ]\d|[A-Za-z]-?\d{4}|\S@\S|.{120}", re.DOTALL)
_DRESSED_FIGURE = re.compile(r"[+-]?([^\d.,+<>=-]{1,4})?[+-]?\d[\d.,\s']*([^\d.,+<>=-]{1,4})?")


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


@contextlib.contextmanager
def explained_by(arguments: Iterable[Any]) -> Iterator[None]:
    """Let a call's data add to an error what only it knows, as a `Source` does its filter."""
    try:
        yield
    except (DataError, OptionError) as error:
        for argument in arguments:
            if hasattr(type(argument), "explaining"):
                error.args = (argument.explaining(str(error)),)
        raise


def listing(values: Iterable[object], most: int = 12) -> str:
    """Quote the first few values for a message. `repr` keeps control characters inert."""
    shown = [repr(value) for value in values]
    rest = f" and {len(shown) - most:,} more" if len(shown) > most else ""
    return ", ".join(shown[:most]) + rest


def values_seen(values: Iterable[object], most: int = 12) -> str:
    """Quote values from the data, unless they could identify people: errors end up in shared logs."""
    found = list(values)
    if len(found) > _MOST_HARMLESS or any(_LIKE_AN_ID.search(str(value)) for value in found):
        return f"{len(found):,} distinct values, not quoted as they could identify people" if found[1:] else "a value"
    return listing(found, most)


def is_figure_with_unit(value: object) -> bool:
    """With a currency or a percent sign. Letters are as likely to be part of a code, such as a branch's."""
    found = _DRESSED_FIGURE.fullmatch(str(value).strip())
    return bool(found) and any(sign == "%" or unicodedata.category(sign) == "Sc" for sign in str(value))


def mending(strays: Iterable[object], otherwise: str) -> str:
    """What to do about text among numbers. To call a figure missing for the way it is written would lose its row."""
    figures = [found for value in strays if (found := _DRESSED_FIGURE.fullmatch(str(value).strip()))]
    marks = sorted({mark.strip() for found in figures for mark in found.groups("")} - {""})
    if not marks:
        return otherwise
    return (
        f"Figures there are written with {values_seen(marks, 3)}, and a currency sign or a unit is not read. Remove it "
        "in the file, so that the column holds plain numbers in one unit."
    )


def unknown(kind: str, name: object, known: Iterable[str], show: Callable[..., str] = listing) -> str:
    """Say that `name` is no known `kind`, with the near match and the choices."""
    choices = list(known)
    by_folded = {choice.strip().casefold(): choice for choice in choices}
    near = difflib.get_close_matches(str(name).strip().casefold(), by_folded, n=1)
    hint = f" Did you mean {by_folded[near[0]]!r}?" if near else ""
    return f"Unknown {kind} {name!r}.{hint} Choose from: {show(choices, 30)}."


def require_unchanged(same: Any) -> None:
    """Stop unless a later scan of the data agreed with an earlier one."""
    if not same:
        raise DataError(
            "The data changed between two scans. Use the rows that were counted, and a fixed snapshot of them: "
            "a table version, finished partitions or a written copy."
        )
