"""Group rows of small integer codes: the one group-by behind every driver-side table."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np


@dataclass(frozen=True)
class Grouping:
    """Rows sorted into groups, which are numbered in the lexicographic order of their codes."""

    ids: np.ndarray
    """The group of each row."""
    sample: np.ndarray
    """One row of each group."""

    def __len__(self) -> int:
        return len(self.sample)

    def sum(self, values: np.ndarray) -> np.ndarray:
        """Sum per group. Whole numbers stay exact up to 2**53."""
        sums = np.bincount(self.ids, weights=values, minlength=len(self))
        return sums if values.dtype.kind == "f" else sums.astype(np.int64)


def group(codes: Sequence[np.ndarray], sizes: Sequence[int], rows: int) -> Grouping:
    """Group `rows` rows by columns of codes, where column i holds values below `sizes[i]`."""
    key, space = np.zeros(rows, np.int32), 1
    for column, size in zip(codes, sizes, strict=True):
        if size <= 1:
            continue
        if space * size << rows.bit_length() >= 2**63:
            packed = _group_by_key(key, space)
            key, space = packed.ids, len(packed)
        space *= size
        if space >= 2**31:
            key = key.astype(np.int64, copy=False)
        key *= size
        key += column
    return _group_by_key(key, space)


def code_type(size: int) -> type[np.signedinteger]:
    """The narrowest signed type for codes below `size`."""
    return np.int8 if size < 2**7 else np.int16 if size < 2**15 else np.int32


def _group_by_key(key: np.ndarray, space: int) -> Grouping:
    rows = len(key)
    index = np.arange(rows)
    if space <= 4 * rows:
        key = key.astype(np.intp, copy=False)
        seen = np.full(space, -1)
        seen[key] = index
        occupied = np.flatnonzero(seen >= 0)
        sample = seen[occupied]
        seen[occupied] = np.arange(len(occupied))
        return Grouping(seen[key], sample)
    bits = rows.bit_length()
    if space << bits < 2**63:
        # Sorting keys with the row number in their low bits is several times faster than argsort.
        tagged = key.astype(np.int64) << bits
        tagged |= index
        tagged.sort()
        order, ordered = tagged & ((1 << bits) - 1), tagged >> bits
    else:
        order = np.argsort(key)
        ordered = key[order]
    starts = np.ones(rows, bool)
    starts[1:] = ordered[1:] != ordered[:-1]
    ids = np.empty(rows, np.intp)
    ids[order] = np.cumsum(starts) - 1
    return Grouping(ids, order[starts])
