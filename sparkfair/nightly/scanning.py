"""Days of a Spark table whose layout does not show them: one light scan tells which have changed."""

from __future__ import annotations

import contextlib
import functools
import os
from collections import defaultdict
from collections.abc import Sequence
from typing import Any
from urllib.parse import unquote

from pyspark.errors import AnalysisException, PySparkException
from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as F

from sparkfair.dates import Day
from sparkfair.engines.dataset import Dataset
from sparkfair.engines.opening import dataset_of
from sparkfair.errors import DataError
from sparkfair.io.columns import matches
from sparkfair.io.files import is_table
from sparkfair.io.locations import local_path
from sparkfair.io.opening import open_columns
from sparkfair.io.source import Source
from sparkfair.io.storage import fingerprint
from sparkfair.nightly.days import key_sql
from sparkfair.nightly.partitions import Partitions, Reading
from sparkfair.options.spec import Spec
from sparkfair.spark.failures import spark_errors
from sparkfair.spark.sessions import session
from sparkfair.spark.sql import identifier
from sparkfair.spark.transfer import fetch

_MOST_DAYS = 100_000
_FILE = ("_metadata.file_path", "_metadata.file_size", "_metadata.file_modification_time")
# Slices of the hash, so that no sum overflows.
_TOTALS = ("count(1)", "sum(h & 16777215)", "sum(shiftright(h, 24) & 16777215)", "bit_xor(h)")


def day_key(frame: DataFrame, day: Sequence[str]) -> Column:
    return F.expr(key_sql(dict(frame.dtypes), day))


def list_again(data: Any) -> None:
    """A session remembers a table's files, and would not see those that another has written since."""
    if isinstance(data, Source) and is_table(data):
        # Serverless Databricks refuses the call. A table that is not there is reported when it is read.
        with contextlib.suppress(PySparkException):
            session().catalog.refreshTable(data.paths[0])


class Scanned(Partitions):
    """Each day's fingerprint is its row count and a sum of hashes: of the rows' files, or else of the rows."""

    def __init__(self, reading: Reading, table: Dataset, trust_files: bool) -> None:
        super().__init__(reading)
        self._spec = table.defining(reading.spec)
        self._keys: dict[Day, list[Any]] = {}
        with spark_errors():
            self._table = table.once(reading.columns)
            self._frame, self._kept = self._table.frame, self._table is not table
            self._by_file = trust_files and not self._kept and _shows_files(table)
            hashed = _partition_columns(reading) if self._by_file else reading.columns
        # xxhash64 skips nulls, so it is also told where they are.
        values = [f"{column}, isnull({column})" for column in map(identifier, hashed)]
        self._hash = f"xxhash64({', '.join([*values, *(_FILE if self._by_file else ())])})"

    def fingerprints(self, days: Sequence[Day] | None = None) -> dict[Day, str]:
        frame, reading = self._frame, self.reading
        if days is not None:  # opened anew, as a frame remembers the files that it first saw
            list_again(reading.data)
            frame = self._only(frame if self._kept else open_columns(reading.data, reading.columns), days)
        with spark_errors():
            columns, totals = [day_key(frame, reading.day).alias("day"), F.expr(self._hash).alias("h")], [*_TOTALS]
            if self._by_file:
                columns.append(F.col(_FILE[0]).alias("file"))
                totals.append("sort_array(collect_set(CASE WHEN startswith(file, 'file:') THEN file END))")
            named = [F.expr(total).alias(f"t{i}") for i, total in enumerate(totals)]
            table = fetch(frame.select(*columns).groupBy("day").agg(*named).limit(_MOST_DAYS + 1))
        keys = table["day"].to_pylist()
        reading.calendar.settle(keys)
        found, touched = defaultdict(list), functools.cache(_touched)
        for key, *sums in zip(*table.to_pydict().values(), strict=True):
            if self._by_file:
                sums[-1] = list(map(touched, sums[-1]))
            found[reading.calendar.day(key)].append((key, sums))
        if len(keys) > _MOST_DAYS:
            raise DataError(f"The `day` column has over {_MOST_DAYS:,} distinct days. Name a column of dates.")
        if days is None:
            self._keys = {day: [key for key, _ in parts] for day, parts in found.items()}
        return {day: fingerprint(sorted(parts, key=repr)) for day, parts in found.items()}

    def defined(self, day: Day) -> Spec:
        return self._spec

    def table(self, days: Sequence[Day]) -> Dataset:
        return dataset_of(self._only(self._frame, days))

    def _only(self, frame: DataFrame, days: Sequence[Day]) -> DataFrame:
        key, wanted = day_key(frame, self.reading.day), [key for day in days for key in self._keys[day]]
        chosen = key.isin([value for value in wanted if value is not None])
        return frame.where(chosen | key.isNull() if None in wanted else chosen)


def _shows_files(table: Dataset) -> bool:
    with contextlib.suppress(AnalysisException):  # a view, or a source without files
        return not table.has("_metadata") and bool(table.frame.selectExpr(*_FILE).columns)
    return False


def _partition_columns(reading: Reading) -> list[str]:
    """A catalog can give a partition another value, and leave its files where they are."""
    if not is_table(reading.data):
        return []
    listed = [column.name for column in session().catalog.listColumns(reading.data.paths[0]) if column.isPartition]
    return [name for name in reading.columns if matches(name, listed)]


def _touched(uri: str) -> int | None:
    """A copy can bring its old modification time along, but not its status time, which Spark does not show."""
    with contextlib.suppress(OSError):  # it is on a Connect server's disk
        return os.stat(str(local_path(unquote(uri)))).st_ctime_ns
    return None
