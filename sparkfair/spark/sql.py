"""Spark SQL text in which users' names and values stay text."""

from __future__ import annotations

import math
import re
from collections.abc import Iterable

from sparkfair.values import Value

# Quotes and backslashes depend on parser settings, and Spark substitutes ${...} even inside quotes.
_UNSAFE = re.compile(r"['\\\x00-\x1f\x7f]|\$\{")


def identifier(name: str) -> str:
    """Quote a column name, whatever it holds."""
    return "`" + name.replace("`", "``") + "`"


def literal(value: Value) -> str:
    """Write a value so that Spark reads it back exactly, under any parser setting."""
    if value is None:
        return "NULL"
    if isinstance(value, bool):
        return "TRUE" if value else "FALSE"
    if isinstance(value, float):
        if math.isinf(value):
            return "CAST('Infinity' AS DOUBLE)" if value > 0 else "CAST('-Infinity' AS DOUBLE)"
        return f"{value!r}D"
    if isinstance(value, int):
        return str(value)
    if _UNSAFE.search(value):
        return f"CAST(X'{value.encode().hex()}' AS STRING)"
    return f"'{value}'"


def as_number(column: str) -> str:
    """Read a quoted column as a double: null where it holds no number, with ANSI mode on or off."""
    return f"try_cast({column} AS DOUBLE)"


def spelled_as(column: str, spellings: Iterable[Value], text: bool) -> str:
    """A predicate for a quoted `column` holding one of the non-null `spellings`, or "" if there are none."""
    values = [value for value in spellings if value is not None]
    if text:
        # trim() keeps the predicate right whether or not the reader strips the spaces.
        column = f"trim({column})"
        values = [(str(v).lower() if isinstance(v, bool) else str(v)).strip(" ") for v in values]
    written = sorted(set(map(literal, values)))
    if len(written) > 1:
        return f"{column} IN ({', '.join(written)})"
    return f"{column} = {written[0]}" if written else ""


def array(items: Iterable[object]) -> str:
    """An array of whole numbers, or of SQL expressions."""
    return f"array({', '.join(map(str, items))})"
