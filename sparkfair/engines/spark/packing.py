"""Pack several key columns into one integer, so that Spark groups at the speed of its scan.

A pilot of the first rows shows each column's common values. A row that holds only those gets a
mixed-radix number as its key. Any other row carries its values in a second key, which is otherwise
empty. So the counts are exact in one pass whatever the pilot saw; only the speed depends on it.
"""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from sparkfair.engines.tally import Coded
from sparkfair.spark.transfer import with_valid_text
from sparkfair.values import Value

_MOST_HASHED = 64
_WIDEST_SPAN = 1024
_NULL = "-"
_WHOLE = ("tinyint", "smallint", "int", "bigint")
PARSERS: dict[str, Callable[[str], Value]] = {
    **dict.fromkeys(_WHOLE, int),
    "string": str,
    "double": float,
    "boolean": lambda text: text == "true",
}
"""The Spark types that can be packed, and how to read each back from its text."""


@dataclass(frozen=True)
class PackedColumn:
    """One column as a digit of the key. Any value outside `values` has a `code` with `overflow`."""

    column: str
    kind: str
    values: list[Value]
    code: str
    """SQL over the column and its hash, which is named `hash_of(column)`."""

    @property
    def overflow(self) -> str:
        """SQL that is 0 for a common value. Bit operations spare the scan a branch for each column."""
        return f"shiftright({self.column}_code, {(len(self.values) - 1).bit_length()})"

    @property
    def spelled(self) -> str:
        return f"nvl(hex(CAST({self.column} AS STRING)), '{_NULL}')"

    def decode(self, codes: np.ndarray, spelled: pa.ChunkedArray, unpacked: np.ndarray) -> Coded:
        """The column, given its digit in the packed rows and its text in the `unpacked` ones."""
        encoded = pc.dictionary_encode(spelled).combine_chunks()
        position: dict[Value, int] = {}
        common_codes = np.array([position.setdefault(value, len(position)) for value in self.values], np.int32)
        parse = PARSERS[self.kind]
        raw = pa.array([None if t == _NULL else bytes.fromhex(t) for t in encoded.dictionary.to_pylist()], pa.binary())
        texts = with_valid_text(pa.table({"text": raw.view(pa.string())}))["text"].to_pylist()
        rare = [None if text is None else parse(text) for text in texts]
        rare_codes = np.array([position.setdefault(value, len(position)) for value in rare], np.int32)
        codes = common_codes.take(codes, mode="clip")
        codes[unpacked] = rare_codes[encoded.indices.to_numpy()]
        return Coded(list(position), codes, text=self.kind == "string")


def hash_of(column: str) -> str:
    return f"{column}_hash"


def packed_column(column: str, kind: str, pilot: pa.Table) -> PackedColumn | None:
    """How to pack a column, or None if it is better left as a key of its own."""
    if kind not in PARSERS:
        return None
    hashes, first = np.unique(pilot[hash_of(column)].to_numpy(), return_index=True)
    # One value alone suggests data sorted or partitioned by the column, with the rest still to come.
    if not 2 <= len(hashes) <= _WIDEST_SPAN:
        return None
    values = pilot[column].take(first).to_pylist()
    if kind in _WHOLE:
        known = [value for value in values if value is not None]
        low, high = min(known), max(known)
        if high - low < _WIDEST_SPAN and abs(low) < 2**62:
            return _offset(column, kind, low, high, nullable=None in values)
    return _hashed(column, kind, values, hashes) if len(hashes) <= _MOST_HASHED else None


def _offset(column: str, kind: str, low: int, high: int, nullable: bool) -> PackedColumn:
    """Count from `low`. Null takes the code 1, between the even codes of the numbers."""
    span = range(low, low + 2 ** (high - low).bit_length())
    # Clamping keeps the subtraction from overflowing, which is an error in ANSI mode.
    clamped = f"greatest(least({column}, {span.stop}L), {low - 1}L)" if kind == "bigint" else column
    offset = f"({clamped} - {low}L)"
    values: list[Value] = [value for number in span for value in (number, None)] if nullable else list(span)
    code = f"if({column} IS NULL, 1L, {offset} * 2)" if nullable else f"if({column} IS NULL, -1L, {offset})"
    return PackedColumn(column, kind, values, code)


def _hashed(column: str, kind: str, values: list[Value], hashes: np.ndarray) -> PackedColumn | None:
    """Find bits that tell the hashes apart. Their slot holds hash XOR code, so XOR gives the code."""
    for bits in range((len(hashes) - 1).bit_length(), 11):
        for shift in range(16, 64 - bits):
            slots = (hashes >> shift) & (2**bits - 1)
            if len(set(slots.tolist())) == len(hashes):
                table = np.full(2**bits, hashes[0])
                table[slots] = hashes ^ np.arange(len(hashes))
                entries, hashed = ", ".join(f"{entry}L" for entry in table), hash_of(column)
                slot = f"CAST(shiftright({hashed}, {shift}) & {2**bits - 1} AS INT)"
                return PackedColumn(column, kind, values, f"(array({entries})[{slot}] ^ {hashed})")
    return None
