"""An attribute's levels: which raw values each holds, how to name them and how to select them."""

from __future__ import annotations

import math
import re
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from sparkfair.errors import DataError, unknown, values_seen
from sparkfair.meaning.grid import snap
from sparkfair.meaning.lookup import Lookup
from sparkfair.meaning.numbers import Numbers
from sparkfair.spark.sql import as_number, literal, spelled_as
from sparkfair.values import MISSING, NUMBER_PATTERN, Key, Value, key_of, name_of, plain

_PLAIN_TEXT = re.compile(rf" *{NUMBER_PATTERN} *|(?!.*(?:inf|true|false))[^0-9]*", re.IGNORECASE | re.DOTALL)


@dataclass(frozen=True)
class Level:
    name: str
    key: Key
    spellings: tuple[Value, ...]


@dataclass(frozen=True, eq=False)
class Attribute:
    """A protected attribute or a stratum. Levels are in order, with `(missing)` last if it occurs."""

    name: str
    levels: tuple[Level, ...]
    left_out: tuple[str, ...]
    """The groups that occur, but in no analyzed row. Single numbers on a scale are not groups."""
    people: np.ndarray
    """Analyzed rows at each level."""
    ordered: bool
    numeric: bool
    """Whether the levels are numbers on a line. Such an attribute is ordered."""
    text: bool
    digits: int | None
    """The grid that a number with many distinct values is kept on."""
    edges: tuple[float, ...]
    """Where the user asked for the number to be cut."""
    missing_keys: tuple[Key, ...]
    unknown_words: str
    form: str
    """Which of `NUMBER_FORMS` is a number."""
    column: str
    """The attribute in SQL."""
    bin_of: np.ndarray
    """The row of a table in which each level is shown."""
    bin_names: tuple[str, ...]

    @property
    def rounded(self) -> bool:
        """Whether each level stands for every number from its own up to the next level's."""
        return self.digits is not None

    @property
    def has_missing(self) -> bool:
        return bool(self.levels) and self.levels[-1].key is None

    @property
    def known(self) -> int:
        """How many levels are not `(missing)`."""
        return len(self.levels) - self.has_missing

    @cached_property
    def numbers(self) -> np.ndarray:
        """The known levels of a numeric attribute."""
        return np.array([level.key for level in self.levels[: self.known]], float)

    @property
    def merged(self) -> dict[str, list[Value]]:
        """The levels that join several spellings. Outer spaces alone are not worth a mention."""
        written = {level.name: list(dict.fromkeys(map(name_of, level.spellings))) for level in self.levels}
        return {name: list(spellings) for name, spellings in written.items() if len(spellings) > 1}

    @property
    def taken_as_unknown(self) -> list[str]:
        """The words that count as `(missing)` without the user having said so."""
        spellings = self.levels[-1].spellings if self.has_missing else ()
        return list(dict.fromkeys(name_of(value) for value in spellings if self.key(value) not in self.missing_keys))

    def key(self, value: Value) -> Key:
        return key_of(value, self.form)

    def cuts_at(self, number: float) -> bool:
        """Whether no level holds numbers on both sides of `number`."""
        if self.digits is None or number <= self.numbers[0] or number == math.inf or number in self.numbers:
            return True
        return bool(snap(np.array([number]), self.digits, self.edges)[0] == number)

    def matching(self, value: object) -> np.ndarray:
        """The levels that a user's `value` names: a level, a raw value or the name of a bin."""
        key = self.key(plain(value))
        if self.numeric and key is not None and not isinstance(key, str) and self.rounded:
            raise DataError(f"{self.name!r} is kept in fine bins, so select a range of it and not {value!r}.")
        found = np.array([level.key == key for level in self.levels], bool)
        if not found.any() and not self.numeric:
            found = np.array([key in map(self.key, level.spellings) for level in self.levels], bool)
        if not found.any():
            bins = [self.key(name.replace("–", "-")) for name in self.bin_names]
            found = np.array(bins, object)[self.bin_of] == self.key(str(value).replace("–", "-"))
        if not found.any():
            raise DataError(unknown(f"value of {self.name!r}:", value, self.bin_names, show=values_seen))
        return found

    def lookup(self, code_of: np.ndarray, other: int = 0) -> Lookup:
        """Gives each value its level's entry of `code_of`, and a value that is at no level `other`."""
        codes = code_of.tolist()
        missing = dict.fromkeys(self.missing_keys, codes[-1] if self.has_missing else other)
        spellings = [value for level in self.levels for value in level.spellings]
        if self.numeric and self.known:
            numbers = Numbers(edges=self.edges, form="any")
            starts = np.flatnonzero(np.diff(code_of[: self.known])) + 1
            edges, bins = numbers.read(self.numbers[starts]).tolist(), [codes[i] for i in (0, *starts)]
            return Lookup(
                self.name,
                other,
                list(missing.items()),
                () if self.rounded else spellings,
                edges,
                bins,
                numbers,
                self.unknown_words,
            )
        keys = {
            self.key(value): code for level, code in zip(self.levels, codes, strict=True) for value in level.spellings
        }
        return Lookup(
            self.name,
            other,
            list((missing | keys).items()),
            spellings,
            numbers=Numbers(form=self.form),
            unknown=self.unknown_words,
        )

    def sql(self, chosen: np.ndarray) -> str:
        """A Spark SQL predicate that is true of exactly the source rows at the `chosen` levels."""
        column = self.column
        known = np.flatnonzero(chosen[: self.known])
        if self.numeric:
            runs = np.split(known, np.flatnonzero(np.diff(known) > 1) + 1)
            parts = [self._range_sql(int(run[0]), int(run[-1])) for run in runs if len(run)]
        else:
            parts = self._spelled([value for i in known for value in self.levels[i].spellings])
        if self.has_missing and chosen[-1]:
            parts += self._missing_sql(column)
        return f"({' OR '.join(parts)})" if len(parts) > 1 else parts[0] if parts else "FALSE"

    def _missing_sql(self, column: str) -> list[str]:
        if self.rounded:
            number = self._number_sql
            marks = [f"{number} = {literal(mark)}" for mark in self._numeric_marks()]
            return [f"{number} IS NULL", f"isnan({number})", *marks]
        truth = any(isinstance(value, bool) for level in self.levels for value in level.spellings)
        not_a_number = [] if self.text or truth else [f"isnan({column})"]
        return [f"{column} IS NULL", *not_a_number, *self._spelled(self.levels[-1].spellings)]

    def _spelled(self, spellings: Iterable[Value]) -> list[str]:
        return [predicate] if (predicate := spelled_as(self.column, spellings, self.text)) else []

    def _range_sql(self, first: int, last: int) -> str:
        column = self._number_sql if self.text else self.column
        low, high = self.levels[first].key, self.levels[last].key
        if not self.rounded:
            terms, ceiling = [f"{column} BETWEEN {literal(low)} AND {literal(high)}"], self.numbers[last]
        elif last + 1 < self.known:
            ceiling = self.numbers[last + 1]
            terms = [f"{column} >= {literal(low)}", f"{column} < {literal(float(ceiling))}"]
        else:
            terms, ceiling = [f"{column} >= {literal(low)}", f"NOT isnan({column})"], math.inf
        terms += [f"{column} != {literal(m)}" for m in self._numeric_marks() if self.numbers[first] <= m <= ceiling]
        return f"({' AND '.join(terms)})" if len(terms) > 1 else terms[0]

    def _numeric_marks(self) -> list[float]:
        return [key for key in self.missing_keys if isinstance(key, int | float)]

    @cached_property
    def _number_sql(self) -> str:
        """People read this SQL, so it is a bare cast wherever that is known to read each value as counting did."""
        texts = [value for level in self.levels for value in level.spellings if isinstance(value, str)]
        if self.text and (self.rounded or not all(map(_PLAIN_TEXT.fullmatch, texts))):
            return Numbers(form="any").sql(self.column, "string")
        return as_number(self.column)


def span_name(levels: tuple[Level, ...], rounded: bool, first: int, last: int) -> str:
    """Name the run of levels from `first` to `last`."""
    low, high = levels[first].name, levels[last].name
    if rounded:
        following = levels[last + 1].name if last + 1 < len(levels) else MISSING
        if levels[first].key == -math.inf:
            return "of any value" if following == MISSING else f"under {following}"
        return f"{low} and over" if following == MISSING else f"{low} to under {following}"
    if first == last:
        return low
    return f"{low}–{high}" if low[0].isdigit() and low[-1].isdigit() and "-" not in low else f"{low} to {high}"
