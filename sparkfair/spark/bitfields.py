"""Pack small codes into the bits of a few integers, which keeps a shuffle small and keeps their order."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from sparkfair.stats.grouping import code_type

_WORD_BITS = 63


class Field(NamedTuple):
    word: str
    shift: int
    bits: int

    @property
    def sql(self) -> str:
        return f"int(shiftright({self.word}, {self.shift}) & {2**self.bits - 1})"

    @property
    def mask(self) -> int:
        return (2**self.bits - 1) << self.shift

    def read(self, table: pa.Table) -> np.ndarray:
        """The codes in fetched words."""
        return ((table[self.word].to_numpy() & self.mask) >> self.shift).astype(code_type(2**self.bits))


def pack(codes: Sequence[str], largest: Sequence[int]) -> tuple[list[Field], dict[str, str]]:
    """Where each of the SQL `codes` goes, given its `largest` value, and the SQL of each word by its name."""
    words: list[list[tuple[str, int]]] = [[]]
    for code, top in zip(codes, largest, strict=True):
        bits = max(1, int(top).bit_length())
        if bits + sum(taken for _, taken in words[-1]) > _WORD_BITS:
            words.append([])
        words[-1].append((code, bits))
    fields, packed = [], {}
    for number, word in enumerate(words):
        shift, terms = sum(bits for _, bits in word), []
        for code, bits in word:
            shift -= bits
            fields.append(Field(f"w{number}", shift, bits))
            terms.append(f"shiftleft(CAST({code} AS BIGINT), {shift})")
        packed[f"w{number}"] = " | ".join(terms) or "0L"
    return fields, packed
