"""Tables and local files as runs of batches, one run for a thread to read."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import partial

import numpy as np
import pyarrow as pa

from sparkfair.io.fields import kept_rows
from sparkfair.io.listing import File
from sparkfair.io.local_reader import CsvFiles, Files, ParquetFiles, joined, located
from sparkfair.spark.transfer import with_valid_text
from sparkfair.values import Value

BATCH_ROWS = 2**18
_RUNS_PER_CORE = 2
_MANY_CSV_BYTES = 2**23

Run = Callable[[], Iterator[pa.Table]]
"""Reads a share of the rows, as batches of one schema."""


def worth_streaming(files: Files) -> bool:
    """Whether the files can be read in batches, and are large enough to gain by it."""
    if isinstance(files, ParquetFiles):
        return files.rows > BATCH_ROWS
    return isinstance(files, CsvFiles) and files.text_bytes > _MANY_CSV_BYTES


class Batches:
    """The rows that `read_local` and `kept_rows` would give, with the same names and types."""

    def __init__(self, files: Files, columns: Sequence[str], kept: Mapping[str, Sequence[Value]]) -> None:
        assert isinstance(files, ParquetFiles | CsvFiles)
        self.files, self._kept = files, kept
        self._actual, self._stored, self._by_folder = located(files, columns)
        self._numbers = {file: number for number, file in enumerate(files.names)}
        empty = files.empty(self._stored)
        types = {name: joined([table[name] for table in empty], name).type for name in self._stored}
        types |= {name: values.type for name, values in self._by_folder.items()}
        self.schema = pa.schema([(name, types[own]) for name, own in self._actual.items()])

    def runs(self) -> list[Run]:
        """Readers of about equal shares of the row groups. CSV is one run, which parses on all cores."""
        if isinstance(self.files, CsvFiles):
            return [partial(self._read, partial(self.files.batches, self._stored))]
        share = _rows_per_run(self.files.rows)
        runs: dict[int, dict[File, list[int]]] = defaultdict(lambda: defaultdict(list))
        before = 0
        for file, footer in self.files.footers.items():
            for group in range(footer.num_row_groups):
                runs[before // share][file].append(group)
                before += footer.row_group(group).num_rows
        readers = [partial(self.files.batches, self._stored, groups, BATCH_ROWS) for groups in runs.values()]
        return [partial(self._read, reader) for reader in readers]

    def _read(self, reader: Callable[[], Iterator[tuple[File, pa.Table]]]) -> Iterator[pa.Table]:
        for file, batch in reader():
            named = self._named(batch, file)
            yield kept_rows(with_valid_text(named), self._kept) if self._kept else named

    def _named(self, batch: pa.Table, file: File) -> pa.Table:
        if not self._by_folder and batch.schema == self.schema and list(self._actual) == self._stored:
            return batch
        found = {name: batch[name] for name in self._stored}
        for name, values in self._by_folder.items():
            found[name] = values.take(np.full(len(batch), self._numbers[file], np.int32))
        named = pa.table({name: found[own] for name, own in self._actual.items()})
        if named.schema == self.schema:
            return named
        empty = self.schema.empty_table()
        return pa.table({name: joined([empty[name], named[name]], name) for name in self._actual})


def runs_of(table: pa.Table) -> list[Run]:
    """A table in memory as runs of batches, without a copy."""
    share = _rows_per_run(len(table))

    def read(rows: pa.Table) -> Iterator[pa.Table]:
        return (pa.Table.from_batches([batch]) for batch in rows.to_batches(BATCH_ROWS))

    return [partial(read, table.slice(first, share)) for first in range(0, len(table), share)]


def _rows_per_run(rows: int) -> int:
    return max(BATCH_ROWS, rows // (_RUNS_PER_CORE * pa.cpu_count()) + 1)
