"""Add up Arrow batches by cell, without decoding a row.

Parquet stores a text column as small integers and a dictionary. Those integers are combined into one
mixed-radix key for each row. Keys are counted in a dense table if they span few cells, and else by sorting.
"""

from __future__ import annotations

import math
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from sparkfair.engines.kernel.rows import Rows
from sparkfair.stats.grouping import code_type, group

MOST_CELLS = 2**22
"""Past this many, the cells are handed over and counting starts afresh."""
MOST_LEVELS = 2**17
WIDEST_SPACE = 2**62
WAITING_ROWS = 2**21
"""The most rows that wait to be added up at once, which bounds the memory."""
_ROWS_PER_PLACE = 8
_INTEGER_SPAN = 512


@dataclass(frozen=True)
class _Keyed:
    key: np.ndarray
    n: np.ndarray | None
    sums: dict[str, np.ndarray]


@dataclass
class _Table:
    """Totals with a place for every key."""

    n: np.ndarray
    sums: dict[str, np.ndarray]

    @classmethod
    def of(cls, parts: Sequence[_Keyed], space: int, key: np.ndarray | None = None) -> _Table:
        """`key` may stand in for the keys of all the parts. Either all of those have an `n`, or none has."""
        key = np.concatenate([part.key for part in parts], dtype=np.intp) if key is None else key
        n = None if parts[0].n is None else np.concatenate([part.n for part in parts if part.n is not None])
        sums = {name: np.bincount(key, np.concatenate([p.sums[name] for p in parts]), space) for name in parts[0].sums}
        return cls(np.bincount(key, n, space), sums)

    def plus(self, other: _Table | None) -> _Table:
        if other:
            self.n = np.add(self.n, other.n, out=self.n if self.n.dtype == other.n.dtype else None)
            for name, totals in self.sums.items():
                totals += other.sums[name]
        return self

    def occupied(self, keys: np.ndarray | None = None) -> _Keyed:
        """`keys` gives the key of each place, if that is not its position."""
        held = np.flatnonzero(self.n != 0)
        sums = {name: totals[held] for name, totals in self.sums.items()}
        return _Keyed(held.astype(np.int32) if keys is None else keys[held], self.n[held].astype(float), sums)


def grouped(parts: Iterable[Rows]) -> Iterator[Rows]:
    """The same people in fewer rows: usually as one part, with a row for each cell.

    Parts with more values than a key can hold come out as they went in.
    """
    cells, full = _Cells(), False
    for part in parts:
        if full or not len(part.keys):
            yield part
        elif not cells.add(part):
            full = True
            yield part
        elif len(cells) > MOST_CELLS:
            yield cells.rows()
            cells = _Cells()
    if cells.values:
        yield cells.rows()


class _Cells:
    def __init__(self) -> None:
        self.values: dict[str, pa.Array] = {}
        self._radixes: dict[str, int] = {}
        self._waiting: list[_Keyed] = []
        self._summed: list[_Keyed] = []
        self._dense: _Table | None = None

    def __len__(self) -> int:
        """At least this many cells are occupied."""
        return len(self._summed[0].key) if self._summed else 0

    def add(self, part: Rows) -> bool:
        """False, and nothing is added, if the rows bring too many values."""
        codes, values, radixes = {}, {}, {}
        for name in part.keys.column_names:
            codes[name], values[name] = _coded(_whole(part.keys[name]), self.values.get(name))
            radix, size = self._radixes.get(name, 0), len(values[name])
            # Room to spare keeps a column that goes on growing, as a sorted one does, from moving the cells each time.
            radixes[name] = radix if size <= radix else max(size, radix * 3 // 2)
        if math.prod(radixes.values()) > WIDEST_SPACE or max(map(len, values.values())) > MOST_LEVELS:
            return False
        if self.values and radixes != self._radixes:
            cells = self._all()
            self._summed = [_Keyed(_packed(_unpacked(cells.key, self._radixes), radixes), cells.n, cells.sums)]
        self.values, self._radixes = values, radixes

        if self._waiting and (part.n is None) != (self._waiting[0].n is None):
            self._sum_waiting()
        self._waiting.append(_Keyed(_packed(codes, radixes), part.n, part.sums))
        if _rows(self._waiting) >= min(_ROWS_PER_PLACE * self._space, WAITING_ROWS // (1 + len(part.sums) // 2)):
            self._sum_waiting()
            # Merging only once the newer sums outweigh the oldest keeps the work linear.
            if _rows(self._summed[1:]) >= max(len(self), WAITING_ROWS // 4):
                self._all()
        return True

    def rows(self) -> Rows:
        cells = self._all()
        codes = _unpacked(cells.key, self._radixes)
        keys = {name: pa.DictionaryArray.from_arrays(codes[name], own, safe=False) for name, own in self.values.items()}
        return Rows(pa.table(keys), cells.n, cells.sums)

    @property
    def _space(self) -> int:
        return math.prod(self._radixes.values())

    def _sum_waiting(self) -> None:
        if _is_dense(self._waiting, self._space):  # such a table is added to in place, and thinned only at the end
            self._dense = _Table.of(self._waiting, self._space).plus(self._dense)
        else:
            self._summed.append(_sum(self._waiting, self._space))
        self._waiting = []

    def _all(self) -> _Keyed:
        if self._waiting:
            self._sum_waiting()
        if self._dense:
            self._summed.append(self._dense.occupied())
            self._dense = None
        if len(self._summed) > 1:
            self._summed = [_sum(self._summed, self._space)]
        return self._summed[0]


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


def _rows(parts: Sequence[_Keyed]) -> int:
    return sum(len(part.key) for part in parts)


def _is_dense(parts: Sequence[_Keyed], space: int) -> bool:
    return space <= 2 * _rows(parts)


def _sum(parts: Sequence[_Keyed], space: int) -> _Keyed:
    """One row for each key that holds somebody."""
    if _is_dense(parts, space):
        return _Table.of(parts, space).occupied()
    key = np.concatenate([part.key for part in parts])
    if parts[0].n is None and not parts[0].sums:
        keys, people = np.unique(key, return_counts=True)
        return _Keyed(keys, people.astype(float), {})
    cells = group([key], [space], len(key))
    return _Table.of(parts, len(cells), cells.ids).occupied(key[cells.sample])


def _packed(codes: Mapping[str, np.ndarray], radixes: Mapping[str, int]) -> np.ndarray:
    first, *others = radixes
    key: np.ndarray = codes[first].astype(np.int32 if math.prod(radixes.values()) < 2**31 else np.int64)
    for name in others:
        key *= radixes[name]
        key += codes[name]
    return key


def _unpacked(key: np.ndarray, radixes: Mapping[str, int]) -> dict[str, np.ndarray]:
    codes = {}
    for name in reversed(list(radixes)):
        rest = key // radixes[name]  # several times faster than divmod
        codes[name], key = (key - rest * radixes[name]).astype(code_type(radixes[name])), rest
    return codes


def _whole(column: pa.ChunkedArray) -> pa.Array:
    return column.chunk(0) if column.num_chunks == 1 else column.combine_chunks()


def _coded(column: pa.Array, known: pa.Array | None) -> tuple[np.ndarray, pa.Array]:
    """Each row's position among the `known` values, and those values with the column's new ones at the end."""
    codes, own = own_codes(column)
    known = own.unique() if known is None else known
    if not pa.types.is_floating(own.type) and own.equals(known):
        return codes, known
    positions = pc.index_in(own, value_set=known)
    if positions.null_count:
        known = pa.concat_arrays([known, own.filter(positions.is_null()).unique()])
        positions = pc.index_in(own, value_set=known)
    return pc.take(positions, codes, boundscheck=False).to_numpy(), known


def own_codes(column: pa.Array) -> tuple[np.ndarray, pa.Array]:
    """Each row's position among some values that include all of the column's, null too."""
    if pa.types.is_integer(column.type) and not column.null_count and (found := offsets(column.to_numpy())):
        codes, span = found
        return codes, pa.array(span, column.type)
    if pa.types.is_null(column.type):
        return np.zeros(len(column), np.int8), pa.nulls(1)
    encoded = column if pa.types.is_dictionary(column.type) else column.dictionary_encode()
    codes, values = encoded.indices, encoded.dictionary
    if codes.null_count:
        codes = codes.cast(pa.int32()).fill_null(len(values))
        values = pa.concat_arrays([values, pa.nulls(1, values.type)])
    return (codes if pa.types.is_signed_integer(codes.type) else codes.cast(pa.int32())).to_numpy(), values
