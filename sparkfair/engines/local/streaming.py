"""Count rows a batch at a time, on all cores, in memory that grows with the cells and not with the rows."""

from __future__ import annotations

import itertools
import threading
from collections.abc import Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pyarrow as pa

from sparkfair.engines.amounts import amounts
from sparkfair.engines.kernel.cells import grouped
from sparkfair.engines.kernel.rows import BadAmounts, Recipe, Rows, gathered
from sparkfair.engines.local.counting import bad_amounts, is_text, tally_table
from sparkfair.engines.recipes import recipe_of, rows_of, tally_rows
from sparkfair.engines.tally import Tally, merge
from sparkfair.errors import DataError
from sparkfair.io.batches import Run
from sparkfair.options.spec import Spec
from sparkfair.spark.transfer import with_valid_text

_PILOT_ROWS = 20_000
_ROWS_THAT_SHOW_AN_ID = 2**22
_UNMERGED_CELLS = 2**22


class TooManyCells(Exception):
    """The cells are more than the caller wants in this process."""


def tally_runs(runs: Sequence[Run], spec: Spec, most_cells: int | None = None, sample: str | None = None) -> Tally:
    """The tally of all `runs`, each read by one thread. Together they give a batch at least, if an empty one."""
    try:
        streams = [_Stream(run()) for run in runs]
        return _tally(streams, _Tallies(recipe_of(spec, _pilot(streams, spec)), spec, most_cells, sample))
    except (BadAmounts, DataError):
        _refuse_amounts(runs, spec)
        raise


class _Stream:
    """Batches of which the first can be looked at without being read twice."""

    def __init__(self, batches: Iterator[pa.Table]) -> None:
        self._batches = batches
        self._seen: list[pa.Table] = []

    def ahead(self) -> Iterator[pa.Table]:
        yield from self._seen
        for batch in self._batches:
            self._seen.append(batch)
            yield batch

    def __iter__(self) -> Iterator[pa.Table]:
        while self._seen:
            yield self._seen.pop(0)
        yield from self._batches


class _Tallies:
    """Parts that are to become one tally."""

    def __init__(self, recipe: Recipe, spec: Spec, most_cells: int | None, sample: str | None) -> None:
        self.recipe, self.spec, self._most_cells, self._sample = recipe, spec, most_cells, sample
        self.parts: list[Tally] = []

    def fresh(self) -> _Tallies:
        return _Tallies(self.recipe, self.spec, self._most_cells, self._sample)

    def add(self, part: Rows | Tally) -> None:
        """Merging only once the newer tallies outweigh the oldest keeps the work linear."""
        self.parts.append(part if isinstance(part, Tally) else tally_rows(part, self.recipe, self.spec, self._sample))
        if sum(map(len, self.parts[1:])) >= max(len(self.parts[0]), _UNMERGED_CELLS):
            self.merged()

    def merged(self) -> Tally:
        if len(self.parts) > 1:
            self.parts = [merge(self.parts, self.spec)]
        if self._most_cells is not None and len(self.parts[0]) > self._most_cells:
            raise TooManyCells
        return self.parts[0]


def _tally(streams: Sequence[_Stream], total: _Tallies) -> Tally:
    stop = threading.Event()

    def count(stream: _Stream) -> tuple[list[Tally], Rows | None]:
        """The last part, which is nearly always the only one, is left for the kernel to merge with the others."""
        own, last = total.fresh(), None
        batches = gathered(itertools.takewhile(lambda _: not stop.is_set(), stream))
        for part in grouped(rows_of(batch, total.recipe, total.spec) for batch in batches):
            if last:
                own.add(last)
            last = part
        return own.parts, last

    def last_parts(results: Iterable[tuple[list[Tally], Rows | None]]) -> Iterator[Rows]:
        for earlier, last in results:
            for tally in earlier:
                total.add(tally)
            if last:
                yield last

    with ThreadPoolExecutor(pa.cpu_count()) as pool:
        try:
            for part in grouped(last_parts(pool.map(count, streams))):  # in order, so floats add alike every time
                total.add(part)
        finally:
            stop.set()
    return total.merged()


def _pilot(streams: Sequence[_Stream], spec: Spec) -> dict[str, int]:
    """Count the first rows alone, to refuse an ID, and to give the grid that each column of numbers already needs."""
    first = _first(streams, _PILOT_ROWS)
    try:
        tally = tally_table(first, spec)
    except DataError:  # in a sorted table, a column of many groups starts as an ID would
        tally = tally_table(_first(streams, _ROWS_THAT_SHOW_AN_ID), spec)
    kinds = (pa.types.is_floating, pa.types.is_integer, is_text)
    numeric = {field.name for field in first.schema if any(is_kind(field.type) for is_kind in kinds)}
    return {name: column.digits for name, column in tally.columns.items() if column.digits and name in numeric}


def _first(streams: Sequence[_Stream], most: int) -> pa.Table:
    batches, rows = [], 0
    for batch in (batch for stream in streams for batch in stream.ahead()):
        batches.append(batch)
        rows += len(batch)
        if rows >= most:
            break
    return with_valid_text(pa.concat_tables(batches)[:most])


def _refuse_amounts(runs: Sequence[Run], spec: Spec) -> None:
    """A batch knows only its own bad rows, so read again to say how many the table has."""
    if checked := amounts(spec):
        bad = np.sum([bad_amounts(batch, spec) for run in runs for batch in run()], axis=0)
        for amount, rows in zip(checked, bad, strict=True):
            amount.refuse(int(rows))
