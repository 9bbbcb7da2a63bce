"""What a Spark task does: count a share of some Parquet files, or merge other tasks' cells.

A task that meets anything which Spark's reader might treat differently declines, and Spark then reads the files itself.
"""

from __future__ import annotations

import datetime
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from sparkfair.engines.kernel.cells import grouped
from sparkfair.engines.kernel.rows import Recipe, Rows, gathered

BATCH_ROWS = 2**18
RESULT = "answer binary, declined string"
_FIRST_GREGORIAN_DAY = datetime.date(1582, 10, 15)


class Declined(Exception):
    """The files are for Spark's own reader."""


@dataclass(frozen=True)
class Piece:
    """The row groups whose middles fall from `start` to under `stop`, were the rows spread evenly over the bytes."""

    path: str
    size: int
    start: int
    stop: int
    partition: Mapping[str, Any]


@dataclass(frozen=True)
class Files:
    """Some columns of some files, in shares of about equal size."""

    types: Mapping[str, pa.DataType]
    stored: Mapping[str, str]
    """The files' name for each column that does not come from a folder."""
    s3: Mapping[str, Any] | None
    """How to reach the store, or None for files on a mount."""
    shares: Sequence[Sequence[Piece]]

    def batches(self, tasks: Iterable[pa.RecordBatch]) -> Iterator[pa.Table]:
        """Each row of `tasks` is the number of a share."""
        from pyarrow import fs

        pieces = [piece for batch in tasks for task in batch.column(0).to_pylist() for piece in self.shares[task]]
        store = fs.LocalFileSystem() if self.s3 is None else fs.S3FileSystem(**self.s3)
        for piece in pieces:
            with store.open_input_file(piece.path) as file:
                if file.size() != piece.size:
                    raise Declined(f"{piece.path} is not of the size that Spark listed")
                yield from self._read(file, piece)

    def _read(self, file: pa.NativeFile, piece: Piece) -> Iterator[pa.Table]:
        import pyarrow.parquet as pq

        footer = pq.read_metadata(file)
        own = self._own_names(footer.schema.to_arrow_schema())
        text = [actual for name, actual in own.items() if self.types[name] == pa.string()]
        checked = {"page_checksum_verification": True} if int(pa.__version__.partition(".")[0]) >= 15 else {}
        opened = pq.ParquetFile(file, metadata=footer, read_dictionary=text, pre_buffer=self.s3 is not None, **checked)
        for group in _row_groups(footer, piece):  # one at a time, as all that is asked for may be fetched at once
            for batch in opened.iter_batches(BATCH_ROWS, [group], list(set(own.values())), use_threads=False):
                yield pa.table(
                    {
                        name: _as_spark_reads(batch[own[name]], kind)
                        if name in own
                        else _repeated(piece.partition.get(name), kind, len(batch))
                        for name, kind in self.types.items()
                    }
                )

    def _own_names(self, schema: pa.Schema) -> dict[str, str]:
        """A column that a file lacks is null in it. Names that differ in case depend on the session's settings."""
        own = {}
        for name, stored in self.stored.items():
            found = [actual for actual in schema.names if actual.casefold() == stored.casefold()]
            if found and found != [stored]:
                raise Declined(f"a file spells {stored!r} otherwise")
            if found:
                own[name] = stored
        if not own:
            raise Declined("a file has none of the columns")
        return own


@dataclass(frozen=True)
class Counting:
    recipe: Recipe
    most_cells: int

    def read(self, files: Files, tasks: Iterable[pa.RecordBatch]) -> Iterator[pa.RecordBatch]:
        return answered(self._cells(self.recipe.rows(batch, doubles) for batch in gathered(files.batches(tasks))))

    def merge(self, results: Iterable[pa.RecordBatch]) -> Iterator[pa.RecordBatch]:
        return answered(self._cells(self.parts(results)))

    def parts(self, results: Iterable[pa.RecordBatch]) -> Iterator[Rows]:
        """The cells that tasks gave."""
        for cells in answers_in(results):
            table, keys = pa.ipc.open_stream(cells).read_all(), len(self.recipe.keys)
            n, *sums = (column.to_numpy() for column in table.columns[keys:])
            yield Rows(table.select(range(keys)), n, dict(zip(table.column_names[keys + 1 :], sums, strict=True)))

    def _cells(self, parts: Iterable[Rows]) -> Iterator[bytes]:
        cells = 0
        for part in grouped(parts):
            if (cells := cells + len(part.keys)) > self.most_cells:
                raise Declined("there are too many cells")
            yield _serialized(part)


def answered(answers: Iterator[bytes]) -> Iterator[pa.RecordBatch]:
    """A task's results, which end with its reason if it declines."""
    schema = pa.schema([("answer", pa.binary()), ("declined", pa.string())])
    try:
        for answer in answers:
            yield pa.record_batch([[answer], [None]], schema=schema)
    except Exception as error:  # Spark's reader either does better or gives the usual error
        yield pa.record_batch([[None], [f"{type(error).__name__}: {error}"]], schema=schema)


def answers_in(results: Iterable[pa.RecordBatch]) -> Iterator[pa.Buffer]:
    for batch in results:
        for answer, declined in zip(batch["answer"], batch["declined"], strict=True):
            if declined.is_valid:
                raise Declined(declined.as_py())
            yield answer.as_buffer()


def _serialized(part: Rows) -> bytes:
    n = np.ones(len(part.keys)) if part.n is None else part.n
    table = pa.table([*part.keys.columns, n, *part.sums.values()], [*part.keys.column_names, "n", *part.sums])
    sink = pa.BufferOutputStream()
    with pa.ipc.new_stream(sink, table.schema) as writer:
        writer.write_table(table)
    return bytes(sink.getvalue())


def _row_groups(footer: Any, piece: Piece) -> Iterator[int]:
    sizes = [footer.row_group(group).num_rows for group in range(footer.num_row_groups)]
    before, total = 0, sum(sizes)
    for group, rows in enumerate(sizes):
        if rows and piece.start <= (2 * before + rows) * piece.size // (2 * total) < piece.stop:
            yield group
        before += rows


def _as_spark_reads(column: pa.Array, kind: pa.DataType) -> pa.Array:
    """Text stays encoded. Only a column that is stored in the session's own type is taken."""
    stored = getattr(column.type, "value_type", None) if pa.types.is_dictionary(column.type) else column.type
    if kind == pa.string() and stored in (pa.string(), pa.large_string()):
        return column.cast(pa.dictionary(pa.int32(), kind))
    if column.type != kind:
        raise Declined(f"a file has {column.type} where the table has {kind}")
    if kind == pa.date32() and pc.any(pc.less(column, _FIRST_GREGORIAN_DAY)).as_py():
        raise Declined("a date may be in the Julian calendar")
    return column


def _repeated(value: Any, kind: pa.DataType, rows: int) -> pa.Array:
    if kind != pa.string():
        return pa.repeat(pa.scalar(value, kind), rows)
    codes = pa.nulls(rows, pa.int32()) if value is None else pa.array(np.zeros(rows, np.int32))
    return pa.DictionaryArray.from_arrays(codes, pa.array([value or ""], kind))


def doubles(column: pa.Array | pa.ChunkedArray, name: str) -> np.ndarray:
    return np.asarray(column.cast(pa.float64(), safe=False).to_numpy(zero_copy_only=False))
