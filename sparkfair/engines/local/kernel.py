"""Add up Arrow batches in a dense table of cells, without decoding a row.

Parquet stores a text column as small integers and a dictionary. Those integers are combined into one
mixed-radix key for each row, which `bincount` counts.
"""

from __future__ import annotations

import math
from collections.abc import Mapping

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from sparkfair.stats.grouping import code_type

MOST_CELLS = 2**21
MOST_LEVELS = 2**16
_INTEGER_SPAN = 512


class DenseCells:
    """A place for every combination of the values seen so far, for as long as those are few enough."""

    def __init__(self, schema: pa.Schema) -> None:
        self.values = {field.name: pa.array([], getattr(field.type, "value_type", field.type)) for field in schema}
        self._n = np.zeros(0)
        self._sums: dict[str, np.ndarray] = {}

    def add(self, batch: pa.Table, n: np.ndarray | None, sums: Mapping[str, np.ndarray]) -> bool:
        """Count rows that stand for `n` people each (None: one). False, and nothing is added, if they do not fit."""
        key, values, space = np.zeros(len(batch), np.int32), {}, 1
        for name, known in self.values.items():
            codes, values[name] = _coded(batch[name].combine_chunks(), known)
            space *= len(values[name])
            if space > MOST_CELLS or len(values[name]) > MOST_LEVELS:
                return False
            key *= len(values[name])
            key += codes

        self._grow_to(values)
        cells = key.astype(np.intp)
        self._n += np.bincount(cells, n, space)
        for name, amounts in sums.items():
            self._sums[name] = self._sums.get(name, 0.0) + np.bincount(cells, amounts, space)
        return True

    @property
    def used(self) -> bool:
        return bool(self._n.size)

    def occupied(self) -> tuple[dict[str, np.ndarray], np.ndarray, dict[str, np.ndarray]]:
        """The cells that hold somebody: their positions among `values`, their people and their sums."""
        cells = np.flatnonzero(self._n)
        return self._codes(cells), self._n[cells], {name: sums[cells] for name, sums in self._sums.items()}

    def _codes(self, cells: np.ndarray) -> dict[str, np.ndarray]:
        codes = {}
        for name, values in reversed(self.values.items()):
            cells, codes[name] = np.divmod(cells, max(len(values), 1))
        return codes

    def _grow_to(self, values: dict[str, pa.Array]) -> None:
        """Move the cells to their places in a table with more values."""
        space = math.prod(map(len, values.values()))
        if space == len(self._n):
            return
        codes, n, sums = self.occupied()
        places = np.zeros(len(n), np.intp)
        for name in values:
            places = places * len(values[name]) + codes[name]
        self.values = values
        self._n = np.bincount(places, n, space).astype(float)
        self._sums = {name: np.bincount(places, amounts, space) for name, amounts in sums.items()}


def offsets(integers: np.ndarray) -> tuple[np.ndarray, range] | None:
    """Each integer's position in the range that they span, if that is short. This needs no hashing."""
    if not len(integers):
        return None
    low, high = integers.min(), integers.max()
    size = int(high) - int(low) + 1
    if size > _INTEGER_SPAN:
        return None
    # Both sides wrap to the narrow type together, so the difference is right.
    return np.subtract(integers, low, dtype=code_type(size), casting="unsafe"), range(int(low), int(high) + 1)


def _coded(column: pa.Array, known: pa.Array) -> tuple[np.ndarray, pa.Array]:
    """Each row's position among the `known` values, and those values with the column's new ones at the end."""
    codes, own = _own_codes(column)
    positions = pc.index_in(own, value_set=known)
    if positions.null_count:
        known = pa.concat_arrays([known, own.filter(positions.is_null()).unique()])
        positions = pc.index_in(own, value_set=known)
    if np.array_equal(positions, np.arange(len(own))):
        return codes, known
    return pc.take(positions, codes, boundscheck=False).to_numpy(), known


def _own_codes(column: pa.Array) -> tuple[np.ndarray, pa.Array]:
    """Each row's position among some values that include all of the column's, null too."""
    if pa.types.is_integer(column.type) and not column.null_count and (found := offsets(column.to_numpy())):
        codes, span = found
        return codes, pa.array(span, column.type)
    if pa.types.is_null(column.type):
        return np.zeros(len(column), np.int32), pa.nulls(1)
    encoded = column if pa.types.is_dictionary(column.type) else column.dictionary_encode()
    codes, values = encoded.indices.cast(pa.int32()), encoded.dictionary
    if codes.null_count:
        codes, values = codes.fill_null(len(values)), pa.concat_arrays([values, pa.nulls(1, values.type)])
    return codes.to_numpy(), values
