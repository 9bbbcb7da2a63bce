"""Read files in this process, with the result that Spark would give."""

from __future__ import annotations

import contextlib
import re
from collections import defaultdict
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from typing import Any

import numpy as np
import pyarrow as pa

from sparkfair.errors import DataError
from sparkfair.io.columns import matches, resolve, united
from sparkfair.io.csv.blocks import Block, blocks
from sparkfair.io.csv.decimals import DOUBT, in_doubt, in_plain_form, mark_of, signs_in
from sparkfair.io.csv.dialect import CsvOptions
from sparkfair.io.csv.local import local_dialect, read_block, side_by_side, with_values
from sparkfair.io.fields import flattened
from sparkfair.io.listing import File
from sparkfair.spark.transfer import with_valid_text

MOST_CSV_BYTES = 2**29
MOST_PARQUET_VALUES = 200_000_000
_COMPRESSION_RATIO = 10
_PARTITION_TYPES = {int: r"[+-]?\d{1,18}", float: r"[+-]?(\d+\.?\d*|\.\d+)([eE][+-]?\d+)?"}


class ReadAgain(Exception):
    """Later rows showed that the batches so far were misread. The next reading is right."""


class Files:
    """Files of one format that this process can read."""

    names: dict[File, list[str]]
    nested: Collection[str] = ()
    """The names that are fields of structs."""
    headless = False

    @property
    def text_bytes(self) -> int:
        """A guess, where files are compressed."""
        return sum(file.size * (_COMPRESSION_RATIO if file.compressed else 1) for file in self.names)

    def modest(self, columns: int) -> bool:
        return self.text_bytes <= MOST_CSV_BYTES

    def read(self, columns: Sequence[str]) -> list[pa.Table]:
        """One table for each file."""
        raise NotImplementedError

    @property
    def columns(self) -> list[str]:
        return united([*self.names.values(), *(list(file.partition) for file in self.names)])

    def _own(self, table: pa.Table, columns: Sequence[str]) -> pa.Table:
        """A column that was added to the table after a file was written is null in it."""
        if table.column_names == list(columns):
            return table
        found = [matches(name, table.column_names) for name in columns]
        arrays = [table[own[0]] if own else pa.nulls(len(table)) for own in found]
        return pa.table(arrays, list(columns)) if columns else table.select([])


class CsvFiles(Files):
    def __init__(self, files: list[File], options: CsvOptions) -> None:
        self.dialects = {file: dialect for file in files if (dialect := local_dialect(file, options))}
        self.names = {file: dialect.names for file, dialect in self.dialects.items()}
        self.headless = any(dialect.headless for dialect in self.dialects.values())
        self._decimal = options.decimal
        self._signs: dict[tuple[str, str], set[str]] = defaultdict(set)
        """What each column has shown of its decimal mark, in the files of each separator."""

    def empty(self, columns: Sequence[str]) -> list[pa.Table]:
        return [pa.schema([(name, pa.dictionary(pa.int32(), pa.string())) for name in columns]).empty_table()]

    def read(self, columns: Sequence[str]) -> list[pa.Table]:
        texts = list(self._texts(columns))
        marks, tables = self._decided_marks(columns), defaultdict(list)
        for file, text in texts:
            tables[file].append(self._with_numbers(text, file, marks))
        if not columns:
            return [pa.table({"any": pa.nulls(sum(map(len, own)))}).select([]) for own in tables.values()]
        return [pa.concat_tables(own) for own in tables.values()]

    def batches(self, columns: Sequence[str]) -> Iterator[tuple[File, pa.Table]]:
        """Numbers are read by the decimal marks that the rows have shown so far, at first those of the heads."""
        for dialect in self.dialects.values():
            for name in columns:
                if (position := dialect.position(name)) is not None:
                    self._signs[name, dialect.sep] |= dialect.signs[position]
        marks, right = self._marks(columns), True
        for file, text in self._texts(columns):
            right = right and DOUBT not in marks.values() and self._marks(columns) == marks
            if right:
                yield file, self._with_numbers(text, file, marks)
        if not right:
            self._decided_marks(columns)
            raise ReadAgain

    def _texts(self, columns: Sequence[str]) -> Iterator[tuple[File, pa.Table]]:
        """Each block as it is written, with note taken of what it shows of the decimal marks."""
        positions = {file: [own.require(name, file.name) for name in columns] for file, own in self.dialects.items()}

        def parse(block: Block) -> tuple[Block, list[pa.DictionaryArray], list[set[str]]]:
            found = read_block(block, positions[block.file] or [0])
            return block, found, [signs_in(column.dictionary, block.dialect.sep) for column in found]

        every = (block for file, dialect in self.dialects.items() for block in blocks(file, dialect))
        for block, found, signs in side_by_side(parse, every):
            for name, own in zip(columns, signs, strict=False):
                self._signs[name, block.dialect.sep] |= own
            yield block.file, pa.table(found, list(columns)) if columns else pa.table(found, ["any"]).select([])

    def _marks(self, columns: Sequence[str]) -> dict[tuple[str, str], str | None]:
        return {key: mark_of(found, self._decimal) for key, found in self._signs.items() if key[0] in columns}

    def _decided_marks(self, columns: Sequence[str]) -> dict[tuple[str, str], str | None]:
        marks = self._marks(columns)
        for file, dialect in self.dialects.items():
            for name in columns:
                if marks[name, dialect.sep] == DOUBT:
                    raise DataError(in_doubt(name, repr(file.name)))
        return marks

    def _with_numbers(self, text: pa.Table, file: File, marks: Mapping[tuple[str, str], str | None]) -> pa.Table:
        for i, name in enumerate(text.column_names):
            column, mark = text[name].chunk(0), marks[name, self.dialects[file].sep]
            text = text.set_column(i, name, with_values(column, in_plain_form(column.dictionary, mark)))
        return text


class WholeFiles(Files):
    def __init__(self, files: list[File], reader: Callable[[File], pa.Table]) -> None:
        tables = {file: reader(file) for file in files}
        self.tables = {file: flattened(table) for file, table in tables.items()}
        self.names = {file: table.column_names for file, table in self.tables.items()}
        self.nested = {name for file, table in tables.items() for name in self.names[file][table.num_columns :]}

    def modest(self, columns: int) -> bool:
        return True

    def read(self, columns: Sequence[str]) -> list[pa.Table]:
        return [with_valid_text(self._own(table, columns)) for table in self.tables.values()]


class ParquetFiles(Files):
    def __init__(self, files: list[File]) -> None:
        import pyarrow.parquet as pq

        self.footers, self.names, self.nested = {}, {}, set()
        for file in files:
            with _parquet_errors(file), pq.ParquetFile(file.path) as opened:
                schema = opened.schema_arrow
                self.footers[file], self.names[file] = opened.metadata, schema.names
            if any(map(pa.types.is_struct, schema.types)):
                self.names[file] = flattened(schema.empty_table()).column_names
                self.nested |= set(self.names[file][len(schema) :])

    @property
    def rows(self) -> int:
        return sum(footer.num_rows for footer in self.footers.values())

    def modest(self, columns: int) -> bool:
        return self.rows * columns <= MOST_PARQUET_VALUES

    def read(self, columns: Sequence[str]) -> list[pa.Table]:
        tables = []
        for file in self.footers:
            with self._opened(file, columns) as (opened, own):
                tables.append(with_valid_text(self._own(flattened(opened.read(own)), columns)))
        return tables

    def batches(
        self, columns: Sequence[str], groups: Mapping[File, Sequence[int]], rows: int
    ) -> Iterator[tuple[File, pa.Table]]:
        """Some row groups of some files, at most `rows` at a time. Their text is not yet checked."""
        for file, own_groups in groups.items():
            with self._opened(file, columns) as (opened, own):
                for batch in opened.iter_batches(rows, own_groups, own, use_threads=False):
                    table = pa.Table.from_batches([batch])
                    yield file, self._own(flattened(table) if self.nested else table, columns)

    def empty(self, columns: Sequence[str]) -> list[pa.Table]:
        """A table with no rows for each schema among the files."""
        schemas: list[pa.Schema] = []
        tables = []
        for file, footer in self.footers.items():
            schema = footer.schema.to_arrow_schema()
            if schema not in schemas:
                schemas.append(schema)
                with self._opened(file, columns) as (opened, _):
                    tables.append(self._own(flattened(opened.schema_arrow.empty_table()), columns))
        return tables

    @contextlib.contextmanager
    def _opened(self, file: File, columns: Sequence[str]) -> Iterator[tuple[Any, list[str]]]:
        """The file, set to leave its text encoded, and its own names for those of `columns` that it has."""
        import pyarrow.parquet as pq

        footer = self.footers[file]
        own = [found[0] for name in columns if (found := matches(name, self.names[file]))]
        text = [column.path for column in footer.schema if column.physical_type == "BYTE_ARRAY" and column.path in own]
        with _parquet_errors(file), pq.ParquetFile(file.path, metadata=footer, read_dictionary=text) as opened:
            yield opened, own


def read_local(files: Files, columns: Sequence[str]) -> pa.Table:
    """The `columns` of all the files, which may come from folders named key=value."""
    actual, stored, by_folder = located(files, columns)
    tables = files.read(stored)
    found = {name: joined([table[name] for table in tables], name) for name in stored}
    for name, values in by_folder.items():
        found[name] = values.take(np.repeat(np.arange(len(tables), dtype=np.int32), [len(table) for table in tables]))
    return pa.table({name: found[own] for name, own in actual.items()})


def located(files: Files, columns: Sequence[str]) -> tuple[dict[str, str], list[str], dict[str, pa.DictionaryArray]]:
    """The files' own name for each column, those that are stored in them, and each file's value of the others."""
    actual = resolve(columns, files.columns, files.headless)
    keys = united(list(file.partition) for file in files.names)
    folders = {name: found[0] for name in actual.values() if (found := matches(name, keys))}
    stored = [name for name in dict.fromkeys(actual.values()) if name not in folders]
    return actual, stored, {name: _partition_values(list(files.names), key) for name, key in folders.items()}


def joined(parts: list[pa.ChunkedArray], name: str) -> pa.ChunkedArray:
    try:
        return pa.concat_tables([pa.table({name: part}) for part in parts], promote_options="permissive")[name]
    except (pa.ArrowInvalid, pa.ArrowTypeError):
        raise DataError(f"The type of column {name!r} differs between files. Rewrite them with one schema.") from None


def _partition_values(files: list[File], key: str) -> pa.DictionaryArray:
    if lacking := [file for file in files if key not in file.partition]:
        raise DataError(f"{lacking[0].name!r} is in no folder named {key}=…, though other files are. Move it into one.")
    values: list = [file.partition[key] for file in files]
    for kind, pattern in _PARTITION_TYPES.items():  # as Spark infers them, so month=01 is 1
        if all(value is None or re.fullmatch(pattern, value) for value in values):
            values = [None if value is None else kind(value) for value in values]
            break
    return pa.array(values).dictionary_encode()


@contextlib.contextmanager
def _parquet_errors(file: File) -> Iterator[None]:
    try:
        yield
    except (pa.ArrowInvalid, pa.ArrowNotImplementedError, OSError) as error:
        cause = str(error).partition("\n")[0]
        raise DataError(f"{file.name!r} is damaged, cut short or not Parquet ({cause!r}). Replace it.") from None
