"""Refuse columns that cannot name groups, before the scan."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NoReturn

import numpy as np

from sparkfair.engines.tally import Coded, numbers_of
from sparkfair.errors import DataError, listing
from sparkfair.options.spec import Spec

_FEWEST_ROWS = 50
_DISTINCT_SHARE = 0.95
_GLANCE = 20_000


def refuse_type(name: str, kind: str) -> NoReturn:
    raise DataError(
        f"Column {name!r} holds {kind} values, which cannot name a group or an outcome. Derive a text, "
        "number or true/false column from it (an age from a date of birth, for example)."
    )


def refuse_identifier(column: Coded, rows: int, name: str, spec: Spec) -> None:
    """Refuse an undeclared attribute that has a value of its own for nearly every row."""
    declared = any(name in option for option in (spec.categorical, spec.ordered, spec.bins, spec.recode))
    if declared or spec.partial or rows < _FEWEST_ROWS or len(column.values) < _DISTINCT_SHARE * rows:
        return
    distinct = np.flatnonzero(np.bincount(column.codes))
    if len(distinct) < _DISTINCT_SHARE * rows:
        return
    glance = Coded([column.values[i] for i in distinct[:_GLANCE]], column.codes)
    numbers, words = numbers_of(glance, name, spec)
    numbers = numbers[np.isfinite(numbers)]
    if len(words) < len(numbers):
        # Measurements can all differ too. Whole numbers that never repeat, where chance would have
        # repeated many, were handed out.
        expected_repeats = len(numbers) ** 2 / (2 * (np.ptp(numbers) + 1))
        whole = bool((numbers == np.floor(numbers)).all())
        if not whole or len(distinct) < rows or (expected_repeats < 20 and rows < _GLANCE):
            return
    raise DataError(
        f"{name!r} looks like an ID: it has {len(distinct):,} distinct values in {rows:,} rows, so it forms "
        "no groups. Leave it out, or declare it `ordered` or `categorical` if it is a real attribute."
    )


def bad_key(key: Sequence[str], or_else: str = "") -> DataError:
    return DataError(
        f"The key {listing(key)} is null or repeats in some rows{or_else}. "
        "Give columns that together identify a row, or no `key`."
    )
