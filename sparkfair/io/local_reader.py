"""Read CSV and Parquet files in this process, with the result that Spark would give."""

from __future__ import annotations

import contextlib
import re
from collections.abc import Iterator, Sequence

import numpy as np
import pyarrow as pa

from sparkfair.errors import DataError
from sparkfair.io.columns import matches, resolve, united
from sparkfair.io.csv.dialect import CsvOptions
from sparkfair.io.csv.local import local_dialect, read_csv
from sparkfair.io.listing import File
from sparkfair.spark.transfer import with_valid_text

MOST_CSV_BYTES = 2**29
MOST_PARQUET_VALUES = 200_000_000
_COMPRESSION_RATIO = 10
_PARTITION_TYPES = {int: r"[+-]?\d{1,18}", float: r"[+-]?(\d+\.?\d*|\.\d+)([eE][+-]?\d+)?"}


class CsvFiles:
    def __init__(self, files: list[File], options: CsvOptions) -> None:
        self.dialects = {file: dialect for file in files if (dialect := local_dialect(file, options))}
        self.names = {file: dialect.names for file, dialect in self.dialects.items()}

    def modest(self, columns: int) -> bool:
        return sum(f.size * (_COMPRESSION_RATIO if f.compressed else 1) for f in self.names) <= MOST_CSV_BYTES

    def read(self, file: File, columns: Sequence[str]) -> pa.Table:
        dialect = self.dialects[file]
        positions = [dialect.require(name, file.name) for name in columns]
        return pa.table(read_csv(file, dialect, positions or [0]), list(columns) or ["any"]).select(columns)


class ParquetFiles:
    def __init__(self, files: list[File]) -> None:
        import pyarrow.parquet as pq

        self.footers, self.names = {}, {}
        for file in files:
            with _parquet_errors(file), pq.ParquetFile(file.path) as opened:
                self.footers[file], self.names[file] = opened.metadata, opened.schema_arrow.names

    def modest(self, columns: int) -> bool:
        return sum(footer.num_rows for footer in self.footers.values()) * columns <= MOST_PARQUET_VALUES

    def read(self, file: File, columns: Sequence[str]) -> pa.Table:
        """A column that was added to the table after this file was written is null in it."""
        import pyarrow.parquet as pq

        footer = self.footers[file]
        own = {name: found[0] for name in columns if (found := matches(name, self.names[file]))}
        text = [column.path for column in footer.schema if column.physical_type == "BYTE_ARRAY"]
        with _parquet_errors(file), pq.ParquetFile(file.path, metadata=footer, read_dictionary=text) as opened:
            table = opened.read(list(own.values()))
        arrays = [table[own[name]] if name in own else pa.nulls(footer.num_rows) for name in columns]
        return with_valid_text(pa.table(arrays, list(columns))) if columns else table


def names_of(files: CsvFiles | ParquetFiles) -> list[str]:
    return united([*files.names.values(), *(list(file.partition) for file in files.names)])


def read_local(files: CsvFiles | ParquetFiles, columns: Sequence[str]) -> pa.Table:
    """The `columns` of all the files, which may come from folders named key=value."""
    actual = resolve(columns, names_of(files))
    keys = united(list(file.partition) for file in files.names)
    stored = [name for name in dict.fromkeys(actual.values()) if not matches(name, keys)]
    tables = [files.read(file, stored) for file in files.names]
    sizes = [table.num_rows for table in tables]
    found = {name: _joined([table[name] for table in tables], name) for name in stored}
    for name in set(actual.values()) - set(stored):
        found[name] = _partition_column(list(files.names), matches(name, keys)[0], sizes)
    return pa.table({name: found[own] for name, own in actual.items()})


def _joined(parts: list[pa.ChunkedArray], name: str) -> pa.ChunkedArray:
    try:
        return pa.concat_tables([pa.table({name: part}) for part in parts], promote_options="permissive")[name]
    except (pa.ArrowInvalid, pa.ArrowTypeError):
        raise DataError(f"The type of column {name!r} differs between files. Rewrite them with one schema.") from None


def _partition_column(files: list[File], key: str, sizes: list[int]) -> pa.DictionaryArray:
    if lacking := [file for file in files if key not in file.partition]:
        raise DataError(f"{lacking[0].name!r} is in no folder named {key}=…, though other files are. Move it into one.")
    values: list = [file.partition[key] for file in files]
    for kind, pattern in _PARTITION_TYPES.items():  # as Spark infers them, so month=01 is 1
        if all(value is None or re.fullmatch(pattern, value) for value in values):
            values = [None if value is None else kind(value) for value in values]
            break
    return pa.array(values).dictionary_encode().take(np.repeat(np.arange(len(files), dtype=np.int32), sizes))


@contextlib.contextmanager
def _parquet_errors(file: File) -> Iterator[None]:
    try:
        yield
    except (pa.ArrowInvalid, pa.ArrowNotImplementedError, OSError) as error:
        cause = str(error).partition("\n")[0]
        raise DataError(f"{file.name!r} is damaged, cut short or not Parquet ({cause!r}). Replace it.") from None
