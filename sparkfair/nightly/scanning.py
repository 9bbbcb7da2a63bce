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
from sparkfair.io.catalogs import quoted
from sparkfair.io.columns import matches
from sparkfair.io.files import is_table
from sparkfair.io.locations import local_path
from sparkfair.io.opening import open_columns
from sparkfair.io.source import Source
from sparkfair.io.storage import fingerprint
from sparkfair.io.versions import LiveFile
from sparkfair.nightly.days import key_sql
from sparkfair.nightly.logged import stamp
from sparkfair.nightly.partitions import Partitions, Reading
from sparkfair.options.spec import Spec
from sparkfair.spark.failures import spark_errors
from sparkfair.spark.sessions import session
from sparkfair.spark.sql import identifier
from sparkfair.spark.transfer import fetch

_MOST_DAYS = 100_000
_FILE = ("_metadata.file_path", "_metadata.file_size", "_metadata.file_modification_time")
_ICEBERG_FILE = ("_file",)
# Slices of the hash, so that no sum overflows.
_TOTALS = ("count(1)", "sum(h & 16777215)", "sum(shiftright(h, 24) & 16777215)", "bit_xor(h)")


def day_key(frame: DataFrame, day: Sequence[str]) -> Column:
    return F.expr(key_sql(dict(frame.dtypes), day))


def list_again(data: Any) -> None:
    """A session remembers a table's files, and would not see those that another has written since."""
    if isinstance(data, Source) and is_table(data):
        # Serverless Databricks refuses the call. A table that is not there is reported when it is read.
        with contextlib.suppress(PySparkException):
            session().catalog.refreshTable(quoted(data.paths[0]))


class Scanned(Partitions):
    """Each day's fingerprint is its row count and a sum of hashes: of the rows' files, or else of the rows."""

    def __init__(self, reading: Reading, table: Dataset, trust_files: bool, live: Sequence[LiveFile] | None) -> None:
        """`live` are the files of a table that keeps a log of them."""
        super().__init__(reading)
        self._spec = table.defining(reading.spec)
        self._keys: dict[Day, list[Any]] = {}
        self._first: dict[Day, str] = {}
        self._live: dict[str, list[LiveFile]] = defaultdict(list)
        for file in live or ():
            self._live[file.path.rpartition("/")[2]].append(file)
        with spark_errors():
            self._table = table.once(reading.columns)
            self._frame, self._kept = self._table.frame, self._table is not table
            kinds = (_FILE[:1], _ICEBERG_FILE) if live else (_FILE,)
            self._file = next((own for own in kinds if trust_files and not self._kept and _shows(table, own)), ())
            hashed = reading.columns if not self._file else [] if live else _partition_columns(reading)
        # xxhash64 skips nulls, so it is also told where they are.
        values = [f"{column}, isnull({column})" for column in map(identifier, hashed)]
        self._hash = f"xxhash64({', '.join([*values, *self._file])})"

    def fingerprints(self, days: Sequence[Day] | None = None) -> dict[Day, str]:
        reading = self.reading
        if days is None:
            found = self._scan(self._frame)
            self._keys = {day: [key for key, _ in parts] for day, parts in found.items()}
            self._first = _fingerprints(found)
        if days is None or self._kept or (self._live and self._file):  # these rows cannot change
            return self._first
        list_again(reading.data)  # and it is opened anew, as a frame remembers the files that it first saw
        return _fingerprints(self._scan(self._only(open_columns(reading.data, reading.columns), days)))

    def _scan(self, frame: DataFrame) -> dict[Day, list[tuple[Any, list[Any]]]]:
        """Each day's keys, and the totals of their rows."""
        with spark_errors():
            columns, totals = [day_key(frame, self.reading.day).alias("day"), F.expr(self._hash).alias("h")], [*_TOTALS]
            if self._file:
                columns.append(F.col(self._file[0]).alias("file"))
                followed = "file" if self._live else "CASE WHEN startswith(file, 'file:') THEN file END"
                totals.append(f"sort_array(collect_set({followed}))")
            named = [F.expr(total).alias(f"t{i}") for i, total in enumerate(totals)]
            table = fetch(frame.select(*columns).groupBy("day").agg(*named).limit(_MOST_DAYS + 1))
        self.reading.calendar.settle(table["day"].to_pylist())
        found, stamped = defaultdict(list), functools.cache(self._logged if self._live else _touched)
        for key, *sums in zip(*table.to_pydict().values(), strict=True):
            if self._file:
                sums[-1] = list(map(stamped, sums[-1]))
            found[self.reading.calendar.day(key)].append((key, sums))
        if table.num_rows > _MOST_DAYS:
            raise DataError(f"The `day` column has over {_MOST_DAYS:,} distinct days. Name a column of dates.")
        return found

    def _logged(self, uri: str) -> object:
        """The log and Spark spell a folder differently, so a file is found by its name."""
        name = uri.rpartition("/")[2]
        files = self._live.get(name) or self._live.get(unquote(name))
        return stamp(files) if files else self.reading.data.as_of

    def defined(self, day: Day) -> Spec:
        return self._spec

    def table(self, days: Sequence[Day]) -> Dataset:
        return dataset_of(self._only(self._frame, days))

    def _only(self, frame: DataFrame, days: Sequence[Day]) -> DataFrame:
        key, wanted = day_key(frame, self.reading.day), [key for day in days for key in self._keys[day]]
        chosen = key.isin([value for value in wanted if value is not None])
        return frame.where(chosen | key.isNull() if None in wanted else chosen)


def _fingerprints(found: dict[Day, list[Any]]) -> dict[Day, str]:
    return {day: fingerprint(sorted(parts, key=repr)) for day, parts in found.items()}


def _shows(table: Dataset, hidden: Sequence[str]) -> bool:
    """Whether Spark gives these columns about each row's file. A view does not, nor a source without files."""
    with contextlib.suppress(AnalysisException):
        return not table.has(hidden[0].partition(".")[0]) and bool(table.frame.selectExpr(*hidden).columns)
    return False


def _partition_columns(reading: Reading) -> list[str]:
    """A catalog can give a partition another value, and leave its files where they are."""
    if not is_table(reading.data):
        return []
    columns = session().catalog.listColumns(quoted(reading.data.paths[0]))
    return [name for name in reading.columns if matches(name, [each.name for each in columns if each.isPartition])]


def _touched(uri: str) -> int | None:
    """A copy can bring its old modification time along, but not its status time, which Spark does not show."""
    with contextlib.suppress(OSError):  # it is on a Connect server's disk
        return os.stat(str(local_path(unquote(uri)))).st_ctime_ns
    return None
