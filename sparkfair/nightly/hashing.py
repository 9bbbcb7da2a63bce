"""Days of the rows that this process reads, where no folder shows them. Each day's rows are hashed."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from sparkfair.dates import Day
from sparkfair.engines.dataset import Dataset
from sparkfair.engines.local.dataset import LocalDataset
from sparkfair.errors import DataError
from sparkfair.io.batches import Run
from sparkfair.io.local_reader import ReadAgain
from sparkfair.io.storage import fingerprint
from sparkfair.nightly.days import held, keys_in, rows_by_day
from sparkfair.nightly.partitions import Partitions, Piece, Reading
from sparkfair.options.spec import Spec
from sparkfair.spark.transfer import with_valid_text

ROWS_AT_ONCE = 2**21


class InMemory(Partitions):
    """A pandas or Arrow table."""

    def __init__(self, reading: Reading, table: LocalDataset) -> None:
        super().__init__(reading)
        self._spec, self._table = table.defining(reading.spec), in_one_piece(table.table)
        keys = keys_in(self._table, reading.day)
        reading.calendar.settle(held(keys).values())
        self._rows = rows_by_day(keys, reading.calendar)
        hashes = _hashes(self._table, reading.columns)
        self._fingerprints = {day: fingerprint([len(own), int(hashes[own].sum())]) for day, own in self._rows.items()}

    def fingerprints(self, days: Sequence[Day] | None = None) -> dict[Day, str]:
        return self._fingerprints

    def defined(self, day: Day) -> Spec:
        return self._spec

    def pieces(self, days: Sequence[Day]) -> Iterator[Piece]:
        return ((day, LocalDataset(self._table.take(self._rows[day]))) for day in days)


class Streamed(Partitions):
    """Files that are too large to hold, read a batch at a time. Their fingerprints are those of `InMemory`."""

    def __init__(self, reading: Reading, table: Dataset, runs: Callable[[], Sequence[Run]]) -> None:
        super().__init__(reading)
        self._spec, self._runs = table.defining(reading.spec), runs
        self._read = _Sums()

    def fingerprints(self, days: Sequence[Day] | None = None) -> dict[Day, str]:
        if days is not None:
            return self._read.fingerprints(self.reading)
        try:
            total = self._total()
        except ReadAgain:
            total = self._total()
        self.reading.calendar.settle(total.rows)
        return total.fingerprints(self.reading)

    def defined(self, day: Day) -> Spec:
        return self._spec

    def pieces(self, days: Sequence[Day]) -> Iterator[Piece]:
        self._read, wanted = _Sums(), set(days)
        waiting: dict[Day, list[pa.Table]] = defaultdict(list)
        rows = 0
        for batch in (batch for run in self._runs() for batch in run()):
            batch = in_one_piece(with_valid_text(batch))
            by_day = rows_by_day(keys_in(batch, self.reading.day), self.reading.calendar)
            if not (own := {day: positions for day, positions in by_day.items() if day in wanted}):
                continue
            batch = batch.take(np.concatenate(list(own.values())))
            self._read.add(batch, self.reading)
            start = 0
            for day, positions in own.items():
                waiting[day].append(batch.slice(start, len(positions)))
                start += len(positions)
            if (rows := rows + len(batch)) >= ROWS_AT_ONCE:
                yield from _emptied(waiting)
                rows = 0
        yield from _emptied(waiting)

    def _total(self) -> _Sums:
        total = _Sums()
        with ThreadPoolExecutor(pa.cpu_count()) as pool:
            for part in pool.map(self._summed, self._runs()):
                total.update(part)
        return total

    def _summed(self, run: Run) -> _Sums:
        sums = _Sums()
        for batch in run():
            sums.add(with_valid_text(batch), self.reading)
        return sums


class _Sums:
    """The rows and the sum of their hashes for each key, as no day is certain until every key has been seen."""

    def __init__(self) -> None:
        self.rows: Counter[Any] = Counter()
        self.hashes: Counter[Any] = Counter()

    def add(self, batch: pa.Table, reading: Reading) -> None:
        keys = keys_in(batch, reading.day)
        rows, hashes = np.bincount(keys.codes), np.zeros(len(keys.values), np.uint64)
        np.add.at(hashes, keys.codes, _hashes(batch, reading.columns))
        for code, key in held(keys).items():
            self.rows[key] += int(rows[code])
            self.hashes[key] += int(hashes[code])

    def update(self, other: _Sums) -> None:
        self.rows.update(other.rows)
        self.hashes.update(other.hashes)

    def fingerprints(self, reading: Reading) -> dict[Day, str]:
        days = _Sums()
        for key, rows in self.rows.items():
            days.rows[reading.calendar.day(key)] += rows
            days.hashes[reading.calendar.day(key)] += self.hashes[key]
        return {day: fingerprint([rows, days.hashes[day] % 2**64]) for day, rows in days.rows.items()}


def _emptied(waiting: dict[Day, list[pa.Table]]) -> Iterator[Piece]:
    while waiting:
        day, parts = waiting.popitem()
        yield day, LocalDataset(pa.concat_tables(parts))


def _hashes(table: Any, columns: Sequence[str]) -> np.ndarray:
    try:
        return pd.util.hash_pandas_object(LocalDataset(table).frame[list(columns)], index=False).to_numpy()
    except TypeError:
        raise DataError("A column holds lists or dicts, which cannot name a group or an outcome.") from None


def in_one_piece(table: Any) -> Any:
    """Arrow joins all of a table's chunks for every `take`, which would make a take for each day quadratic."""
    return table.combine_chunks() if isinstance(table, pa.Table) else table
