"""Turn one thread's batches into tallies, by the cheapest means that their cells allow."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import replace
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from sparkfair.engines.local.counting import encode, floats, summands
from sparkfair.engines.local.kernel import DenseCells
from sparkfair.engines.tally import Coded, Tally, merge, rebased, tally_of
from sparkfair.meaning import grid
from sparkfair.meaning.numbers import Numbers
from sparkfair.options.spec import Spec
from sparkfair.spark.transfer import with_valid_text

FEW_ROWS = 20_000
"""Smaller batches wait for others, since each has a fixed cost."""
SORTED_ROWS = 2**20
"""How many rows are grouped at once where the cells are too many for a dense table."""


class TooManyCells(Exception):
    """The cells are more than the caller wants in this process."""


class Tallies:
    """Tallies that are to become one."""

    def __init__(self, spec: Spec, most_cells: int | None) -> None:
        self._spec, self._most_cells = spec, most_cells
        self.parts: list[Tally] = []

    def add(self, tally: Tally) -> None:
        """Merging only once the newer tallies outweigh the oldest keeps the work linear."""
        self.parts.append(tally)
        if sum(map(len, self.parts[1:])) >= max(len(self.parts[0]), 4 * SORTED_ROWS):
            self.merged()

    def merged(self) -> Tally:
        if len(self.parts) > 1:
            self.parts = [merge(self.parts, self._spec)]
        if self._most_cells is not None and len(self.parts[0]) > self._most_cells:
            raise TooManyCells
        return self.parts[0]


class _Rows(NamedTuple):
    keys: pa.Table
    n: np.ndarray | None
    sums: dict[str, np.ndarray]


class Accumulator:
    """Rows go to a dense table while it has room for them, and are then grouped by sorting."""

    def __init__(self, spec: Spec, digits: Mapping[str, int], tallies: Tallies) -> None:
        """`digits` gives, for columns of numbers, a grid that the whole table's is known to be no finer than."""
        self._spec, self._digits, self._tallies = spec, digits, tallies
        self._small: list[pa.Table] = []
        self._small_rows = 0
        self._dense: DenseCells | None = None
        self._full = False
        self._unsorted: list[_Rows] = []

    def add(self, batch: pa.Table) -> None:
        self._small.append(batch)
        self._small_rows += len(batch)
        if self._small_rows >= FEW_ROWS:
            self._count_small()

    def finish(self) -> None:
        if self._small:
            self._count_small()
        if self._unsorted:
            self._sort()
        if self._dense and self._dense.used:
            codes, n, sums = self._dense.occupied()
            columns = {name: self._coded(values, name) for name, values in self._dense.values.items()}
            columns = {name: replace(own, codes=own.codes[codes[name]]) for name, own in columns.items()}
            self._tallies.add(tally_of(columns, n, sums, self._spec))

    def _count_small(self) -> None:
        rows = self._rounded(pa.concat_tables(self._small))
        self._small, self._small_rows = [], 0
        if not self._full:
            self._dense = self._dense or DenseCells(rows.keys.schema)
            self._full = not len(rows.keys) or not self._dense.add(*rows)
        if self._full:
            self._unsorted.append(rows)
            if sum(len(rows.keys) for rows in self._unsorted) >= SORTED_ROWS:
                self._sort()

    def _rounded(self, batch: pa.Table) -> _Rows:
        spec, keys = self._spec, {name: batch[name] for name in self._spec.keys}
        n, sums = summands(batch, spec)
        for name, digits in self._digits.items():
            numbers = floats(batch[name], name, Numbers.of(spec, name))
            points = grid.snap(numbers, digits, spec.edges(name))
            keys[name] = pa.array(points, mask=np.isnan(numbers))
            if name == spec.score:
                sums = rebased(sums, n, numbers, points)
        return _Rows(pa.table(keys), n, sums)

    def _sort(self) -> None:
        parts, self._unsorted = self._unsorted, []
        keys = pa.concat_tables([part.keys for part in parts])
        n = np.concatenate([part.n for part in parts if part.n is not None]) if self._spec.frequency else None
        sums = {name: np.concatenate([part.sums[name] for part in parts]) for name in parts[0].sums}
        columns = {name: self._coded(keys[name], name) for name in keys.column_names}
        self._tallies.add(tally_of(columns, n, sums, self._spec))

    def _coded(self, values: pa.Array | pa.ChunkedArray, name: str) -> Coded:
        checked = with_valid_text(pa.table({name: values}))[name]
        return replace(encode(checked, name), digits=self._digits.get(name))
