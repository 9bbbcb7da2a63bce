"""The kinds of value that options take."""

from __future__ import annotations

import math
import os
import sys
from collections.abc import Callable, Iterable, Sequence
from numbers import Integral, Real
from typing import Any, NoReturn

from sparkfair.errors import OptionError, listing, unknown
from sparkfair.options.declared import Kind, Read
from sparkfair.values import Value, name_of, plain

Names = Read[str | Sequence[str], tuple[str, ...]]
Values = Read[Any, tuple[Value, ...]]


def refuse(option: str, expected: str, value: Any) -> NoReturn:
    if hasattr(value, "iloc"):  # its repr would quote rows
        raise OptionError(
            f"`{option}` takes {expected}, not a {type(value).__name__}. Put the values in the table as a column, "
            "and give its name."
        )
    raise OptionError(f"`{option}` takes {expected}, not {value!r}.")


def checked(expected: str, accepts: Callable[[Any], Any], annotation: str, form: str | None = None) -> Kind:
    """A value that is kept as it is given."""
    return Kind(lambda option, value: value if accepts(value) else refuse(option, expected, value), annotation, form)


def number(low: float = -math.inf, high: float = math.inf, *, ends: bool = True) -> Kind:
    """A number from `low` to `high`, or strictly between them without the `ends`."""
    if high < sys.float_info.max:
        expected = f"a number from {low:g} to {high:g}" if ends else f"a number between {low:g} and {high:g}"
    else:
        expected = f"a number of {low:g} or more" if low > -math.inf else "a number"

    def read(option: str, value: Any) -> float:
        if isinstance(value, bool) or not isinstance(value, Real):
            refuse(option, expected, value)
        held = int(value) if isinstance(value, Integral) else float(name_of(float(value)))  # a float32 as it prints
        return held if low < held < high or (ends and held in (low, high)) else refuse(option, expected, value)

    return Kind(read, "float", "number")


def whole(least: int, most: int = 2**63 - 1) -> Kind:
    expected = f"a whole number of {least:,} or more" if most > 2**62 else f"a whole number from {least:,} to {most:,}"

    def read(option: str, value: Any) -> int:
        valid = isinstance(value, Integral) and not isinstance(value, bool) and least <= int(value) <= most
        return int(value) if valid else refuse(option, expected, value)

    return Kind(read, "int", "whole")


def choice(*allowed: str) -> Kind:
    def read(option: str, value: Any) -> str:
        if not isinstance(value, str) or value not in allowed:
            raise OptionError(unknown(f"`{option}`:", value, allowed))
        return value

    return Kind(read, f"Literal{list(allowed)}", "|".join(allowed))


def span(lower: Kind, upper: Kind) -> Kind:
    def read(option: str, value: Any) -> tuple[float, float]:
        if not isinstance(value, tuple | list) or len(value) != 2:
            refuse(option, "two numbers, the least and the most", value)
        low, high = lower.read(option, value[0]), upper.read(option, value[1])
        return (low, high) if low <= high else refuse(option, "two numbers, the least and then the most", value)

    return Kind(read, "tuple[float, float]", "span")


def listed(value: Any) -> list[Any]:
    """One item or several, as a list."""
    if isinstance(value, set | frozenset):
        return sorted(value, key=repr)
    return list(value) if isinstance(value, Iterable) and not isinstance(value, str) else [value]


def column_names(option: str, value: Any) -> tuple[str, ...]:
    if hasattr(value, "iloc"):
        refuse(option, "column names", value)
    names = tuple(COLUMN.read(option, name) for name in listed(value))
    if twice := [name for name in dict.fromkeys(names) if names.count(name) > 1]:
        raise OptionError(f"`{option}` names {listing(twice)} twice.")
    return names


def _is_text(value: Any) -> bool:
    return isinstance(value, str) and bool(value)


ANYTHING = Kind(lambda option, value: value, "Any")
FLAG = checked("true or false", lambda value: isinstance(value, bool), "bool", "flag")
TEXT = checked("text", _is_text, "str", "text")
COLUMN = checked("a column name", _is_text, "str", "column")
COLUMNS = Kind(column_names, "str | Sequence[str]", "columns")
VALUES = Kind(lambda option, value: tuple(map(plain, listed(value))), "Any", "values")
PATH = checked("a path", lambda value: isinstance(value, os.PathLike) or _is_text(value), "str | PathLike", "path")
FUNCTION = checked("a function", callable, "Callable")
AMOUNT = number(0, sys.float_info.max)
SHARE = number(0, 1)
CHANCE = number(0, 1, ends=False)
