"""Which number a value is, for the driver and for Spark alike."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from sparkfair.spark.sql import as_number, literal
from sparkfair.values import NUMBER_FORMS, NUMBERS, TRUTH, float32_twin, plain

if TYPE_CHECKING:
    from sparkfair.options.spec import Spec

_SPACES = r"[\s\p{Z}\x1c-\x1f\x85]"  # in Java, what str.strip removes
_PLAIN_DECIMAL = r"^-?(0|[1-9][0-9]{0,15})([.][0-9]+)?$"
_MANY_VALUES = 500
_NUMERIC_TYPES = ("tinyint", "smallint", "int", "bigint", "float", "double", "decimal", "boolean")


@dataclass(frozen=True)
class Numbers:
    """How a column is read as numbers. A word, a date and a missing value are NaN here, and NULL in Spark."""

    missing: Sequence[float] = ()
    """The numbers that mean "not known"."""
    edges: Sequence[float] = ()
    """The cut-offs that the user wrote. A float32 that prints as one of them is read as it."""
    form: str = "measure"
    """Which of `NUMBER_FORMS` is a number."""

    @classmethod
    def of(cls, spec: Spec, column: str) -> Numbers:
        return cls(spec.missing_numbers(column), spec.edges(column), spec.form(column))

    def read(self, values: Sequence[Any] | np.ndarray) -> np.ndarray:
        if isinstance(values, np.ndarray) and values.dtype.kind in "biuf":
            numbers = values.astype(float, copy=False)
        elif len(values) > _MANY_VALUES and set(map(type, values)) <= {str, type(None)}:
            numbers = self.written(pa.array(values, pa.string()))
        else:
            numbers = np.array([self._number(value) for value in values], float)
        if len(self.missing):
            numbers = np.where(np.isin(numbers, self.missing), np.nan, numbers)
        for twin, edge in self._twins.items():
            numbers = np.where(numbers == twin, edge, numbers)
        return numbers

    def written(self, text: pa.Array) -> np.ndarray:
        """The numbers as they are written, before any is taken for missing. Arrow reads the plain decimals."""
        simple = pc.match_substring_regex(text, _PLAIN_DECIMAL).fill_null(False).to_numpy(zero_copy_only=False)
        simple = simple & (self.form != "code")
        numbers = np.empty(len(text))
        numbers[simple] = text.filter(pa.array(simple)).cast(pa.float64()).to_numpy()
        numbers[~simple] = [self._number(value) for value in text.filter(pa.array(~simple)).to_pylist()]
        return numbers

    def sql(self, column: str, kind: str) -> str:
        """The same for a quoted `column` of a Spark type. A NaN stays one."""
        if kind == "string":
            number = self._text_sql(column)
        else:
            number = as_number(column) if kind.partition("(")[0] in _NUMERIC_TYPES else "CAST(NULL AS DOUBLE)"
        replaced = {**self._twins, **dict.fromkeys(self.missing)}
        cases = " ".join(f"WHEN {literal(float(old))} THEN {literal(new)}" for old, new in replaced.items())
        return f"CASE {number} {cases} ELSE {number} END" if cases else number

    @property
    def _twins(self) -> dict[float, float]:
        return {twin: float(edge) for edge in self.edges if (twin := float32_twin(edge)) is not None}

    def _number(self, value: Any) -> float:
        if type(value) is float:  # as are the thousands of points of a grid
            return value
        if isinstance(value, str):
            text = value.strip().lower()
            return float(text) if NUMBERS[self.form].fullmatch(text) else TRUTH.get(text, math.nan)
        value = plain(value)
        return math.nan if isinstance(value, str | None) else float(value)

    def _text_sql(self, column: str) -> str:
        """A bare cast would take 1d and 007 for numbers, and miss one beside a no-break space."""

        def holds(pattern: str) -> str:
            return f"{column} RLIKE {literal(f'(?i)^{_SPACES}*({pattern}){_SPACES}*$')}"

        number = f"coalesce({as_number(column)}, {as_number(stripped_sql(column))})"
        words = " ".join(f"WHEN {holds(word)} THEN {value}D" for word, value in TRUTH.items())
        return f"CASE WHEN {holds(NUMBER_FORMS[self.form])} THEN {number} {words} END"


def stripped_sql(text: str) -> str:
    return f"regexp_replace({text}, {literal(f'^{_SPACES}+|{_SPACES}+$')}, '')"
