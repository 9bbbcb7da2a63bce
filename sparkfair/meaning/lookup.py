"""Which group, or which side of a decision, a value is in: for the driver and for Spark alike."""

from __future__ import annotations

import math
import re
import unicodedata
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

import numpy as np

from sparkfair.meaning.numbers import Numbers, stripped_sql
from sparkfair.spark.sql import array, literal
from sparkfair.values import MISSING, NARROW, NO_VALUE, NOT_A_NUMBER, Key, Value, key_of, plain

if TYPE_CHECKING:
    from sparkfair.options.spec import Spec

FAVORABLE, UNFAVORABLE, ABSENT, NEITHER = 1, 0, -1, -2
_WHOLE_TYPES = ("tinyint", "smallint", "int", "bigint")
_WIDEST_ARRAY = 1024
_WORDS: dict[Key, tuple[str, ...]] = {None: ("", MISSING), 1: ("true",), 0: ("false",)}


@dataclass(frozen=True)
class Lookup:
    """A code for each value of one column: by its key, or else by its bin, or else `other`. Models store these."""

    column: str
    other: int
    keys: Sequence[tuple[Key, int]]
    spellings: Sequence[Value] = ()
    """The values that were counted, which Spark matches before it tries to fold a spelling."""
    edges: Sequence[float] = ()
    bins: Sequence[int] = ()
    """For a finite number: the code below, between and above the `edges`. An edge is in the bin above it."""
    numbers: Numbers = field(default_factory=Numbers)
    unknown: str = ""
    """A pattern for the words that have the code of the missing value, unless they are among `keys`."""

    @classmethod
    def of_sides(cls, spec: Spec, column: str, seen: Sequence[Value] = ()) -> Lookup:
        """FAVORABLE, UNFAVORABLE, ABSENT or NEITHER for an outcome, a stage, a label, or a score at its cut-off."""
        keys = dict.fromkeys(sorted(spec.missing_keys(column), key=repr), ABSENT)
        if column == spec.score and spec.cutoff is not None:
            sides = [UNFAVORABLE, FAVORABLE] if spec.favorable == ("high",) else [FAVORABLE, UNFAVORABLE]
            return cls(
                column, NEITHER, list(keys.items()), (), [spec.cutoff], sides, Numbers(edges=[spec.cutoff]), NO_VALUE
            )
        good, bad = spec.sides(column)
        other = NEITHER if bad else UNFAVORABLE
        keys |= {key_of(value): other for value in spec.known.get(column, ())}
        keys |= dict.fromkeys(map(key_of, bad), UNFAVORABLE) | dict.fromkeys(map(key_of, good), FAVORABLE)
        # With a blank as the unfavorable outcome, a word for "not known" is still no outcome.
        return cls(column, other, list(keys.items()), seen, unknown=NO_VALUE if keys[None] == ABSENT else "")

    @classmethod
    def from_dict(cls, saved: Mapping[str, Any]) -> Lookup:
        return cls(**{**saved, "numbers": Numbers(**saved.get("numbers", {}))})

    def codes(self, values: Sequence[Any] | np.ndarray) -> np.ndarray:
        keys, codes = dict(self.keys), np.full(len(values), self.other)
        keyed = np.ones(len(values), bool)
        if self.bins:
            x = self.numbers.read(values)
            finite = np.isfinite(x)
            codes = np.where(finite, np.take(self.bins, np.searchsorted(self.edges, x, side="right")), codes)
            keyed = ~finite | np.isin(x, list(self._numeric_keys))
            if isinstance(values, np.ndarray) and values.dtype.kind == "f":  # spares a step for each null row
                codes[np.isnan(values)] = keys.get(None, self.other)
                keyed &= ~np.isnan(values)
        for position in np.flatnonzero(keyed).tolist():
            key = key_of(plain(values[position]), self._form)
            if isinstance(key, str) and key not in keys and re.fullmatch(self.unknown, key):
                key = None
            codes[position] = keys.get(key, codes[position])
        return codes

    def sql(self, column: str, kind: str, *, seen_only: bool = False) -> str:
        """`codes` for a quoted `column` of a Spark type. `seen_only` promises no value but the `spellings`."""
        seen = [value for value in self.spellings if value is not None]
        null = int(self.codes([None])[0])
        whole = [value for value in seen if type(value) is int]
        if kind in _WHOLE_TYPES and whole and max(whole) - min(whole) < _WIDEST_ARRAY:
            low, high = min(whole), max(whole)
            table = f"{array(self.codes(range(low, high + 1)))}[CAST({column} - {low}L AS INT)]"
            others = null if seen_only else self._any_sql(column, kind)
            return f"if({column} BETWEEN {low}L AND {high}L, {table}, {others})"
        if self.bins or not seen or kind in ("float", "double"):
            return self._any_sql(column, kind)
        # The spellings may come from a column of another type, so they are compared as text.
        text = column if kind == "string" else f"CAST({column} AS STRING)"
        by_code: dict[int, list[str]] = {}
        for value, code in zip(seen, self.codes(seen).tolist(), strict=True):
            by_code.setdefault(code, []).append(str(value).lower() if isinstance(value, bool) else str(value))

        def among(codes: Sequence[int]) -> str:
            return f"{text} IN ({', '.join(literal(value) for code in codes for value in by_code[code])})"

        codes = list(by_code)
        chosen = _halving(codes, lambda first, after: among(codes[first:after]), 0, len(codes))
        if seen_only and kind in ("string", "boolean"):
            return f"if({column} IS NULL, {null}, {chosen})"
        return f"if({among(codes)}, {chosen}, {self._any_sql(column, kind)})"

    @property
    def _form(self) -> str:
        return "code" if self.numbers.form == "code" else "any"

    @property
    def _numeric_keys(self) -> dict[float, int]:
        return {float(key): code for key, code in self.keys if isinstance(key, int | float) and float(key) == key}

    def _any_sql(self, column: str, kind: str) -> str:
        """The cluster's side of `values.key_of`, and then the bins."""
        missing = dict(self.keys).get(None, self.other)
        cases = [f"WHEN {column} IS NULL THEN {missing}"]
        if kind in ("float", "double"):
            cases.append(f"WHEN isnan({column}) THEN {missing}")
        if self.bins:
            x = self.numbers.sql(column, kind)
            usable = [f"abs({x}) < {literal(math.inf)}"]
            if self._numeric_keys:
                usable.append(f"{x} NOT IN ({', '.join(map(literal, self._numeric_keys))})")
            binned = _halving(
                self.bins, lambda first, _: f"{x} >= {literal(float(self.edges[first - 1]))}", 0, len(self.bins)
            )
            cases.append(f"WHEN {' AND '.join(usable)} THEN {binned}")
        found = [_mapped(self._numeric_keys, f"{Numbers(form=self._form).sql(column, kind)} + 0D")]
        if kind in ("string", "date"):
            text = stripped_sql(f"CAST({column} AS STRING)")
            wide, narrow = ("".join(map(chr, letters)) for letters in (NARROW, NARROW.values()))
            words = {form: code for key, code in self.keys for form in _folded_forms(key)}
            found.append(_mapped(dict.fromkeys(NOT_A_NUMBER, missing), text))
            folded = f"translate(lower({text}), '{wide}', '{narrow}')"
            found.append(_mapped(words, f"upper({folded})"))
            if self.unknown:
                found.append(f"if({folded} RLIKE {literal(f'^({self.unknown})$')}, {missing}, NULL)")
        return f"CASE {' '.join(cases)} ELSE coalesce({', '.join(found)}, {self.other}) END"


def _halving(codes: Sequence[int], among: Callable[[int, int], str], first: int, after: int) -> str:
    """A balanced tree of tests. `among` tells a row whose code is in the upper half from one in the lower."""
    if after - first == 1:
        return str(codes[first])
    middle = (first + after) // 2
    return (
        f"if({among(middle, after)}, {_halving(codes, among, middle, after)}, {_halving(codes, among, first, middle)})"
    )


def _mapped(codes: Mapping[Any, int], key: str) -> str:
    pairs = ", ".join(f"{literal(value)}, {code}" for value, code in codes.items())
    return f"try_element_at(map({pairs}), {key})" if codes else "NULL"


def _folded_forms(key: Key) -> Sequence[str]:
    if not isinstance(key, str):
        return [word.upper() for word in _WORDS.get(key, ())]
    # Spark has neither casefold nor normalize, so both Unicode forms are listed as it will fold them.
    return [unicodedata.normalize(form, key).upper() for form in ("NFC", "NFD")]
