"""Days of a Spark table whose layout does not show them: one light scan tells which have changed."""

from __future__ import annotations

import contextlib
from collections import defaultdict
from collections.abc import Sequence
from typing import Any

from pyspark.errors import AnalysisException
from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as F

from sparkfair.dates import Day, day_of
from sparkfair.engines.dataset import Dataset
from sparkfair.engines.opening import dataset_of
from sparkfair.errors import DataError
from sparkfair.io.opening import open_columns
from sparkfair.io.storage import fingerprint
from sparkfair.spark.failures import spark_errors
from sparkfair.spark.sql import identifier
from sparkfair.spark.transfer import fetch

_MOST_DAYS = 100_000
_FILE_STAMP = "xxhash64(_metadata.file_size, _metadata.file_modification_time)"


def day_key(frame: DataFrame, day: Sequence[str]) -> Column:
    """A value that `day_of` reads, whatever the session's time zone."""
    columns, kind = [identifier(name) for name in day], dict(frame.dtypes)[day[0]]
    if len(day) > 1:
        parts = (f"regexp_replace(nullif(trim(CAST({c} AS STRING)), ''), '[.]0$', '')" for c in columns)
        return F.expr(" || '-' || ".join(parts))
    expressions = {
        "timestamp": "date_from_unix_date(CAST(floor(unix_seconds({}) / 86400) AS INT))",
        "timestamp_ntz": "CAST({} AS DATE)",
        "string": "left(trim({}), 10)",
    }
    return F.expr(expressions.get(kind, "{}").format(columns[0]))


class Scanned:
    """Each day's fingerprint is its row count and a sum of hashes: of the rows' files, or else of the rows."""

    def __init__(self, data: Any, table: Dataset, day: Sequence[str], columns: Sequence[str], by_file: bool) -> None:
        self._data, self._day, self._columns = data, day, columns
        self._keys: dict[Day, list[Any]] = {}
        # xxhash64 skips nulls, so it is also told where they are.
        self._hash = f"xxhash64({', '.join(f'{c}, isnull({c})' for c in map(identifier, columns))})"
        with spark_errors():
            self._table = table.once(columns)
            self._frame, self._kept = self._table.frame, self._table is not table
            if by_file and not self._kept and not table.has("_metadata"):
                with contextlib.suppress(AnalysisException):  # a view, or a source without files
                    self._frame.selectExpr(_FILE_STAMP).columns  # noqa: B018 (Connect analyses a plan only when asked)
                    self._hash = _FILE_STAMP

    def fingerprints(self, days: Sequence[Day] | None = None) -> dict[Day, str]:
        frame = self._frame
        if days is not None:  # opened anew, as a frame remembers the files that it first saw
            frame = self._only(frame if self._kept else open_columns(self._data, self._columns), days)
        with spark_errors():
            hashed = frame.select(day_key(frame, self._day).alias("day"), F.expr(self._hash).alias("h"))
            # Slices of the hash, so that no sum overflows.
            totals = ["count(1)", "sum(h & 16777215)", "sum(shiftright(h, 24) & 16777215)", "bit_xor(h)"]
            named = [F.expr(total).alias(f"t{i}") for i, total in enumerate(totals)]
            table = fetch(hashed.groupBy("day").agg(*named).limit(_MOST_DAYS + 1))
        found = defaultdict(list)
        for key, *sums in zip(*table.to_pydict().values(), strict=True):
            found[day_of(key)].append((key, sums))
        if table.num_rows > _MOST_DAYS:
            raise DataError(f"The `day` column has over {_MOST_DAYS:,} distinct days. Name a column of dates.")
        if days is None:
            self._keys = {day: [key for key, _ in parts] for day, parts in found.items()}
        return {day: fingerprint(sorted(parts, key=repr)) for day, parts in found.items()}

    def table(self, days: Sequence[Day]) -> Dataset:
        return dataset_of(self._only(self._frame, days))

    def _only(self, frame: DataFrame, days: Sequence[Day]) -> DataFrame:
        key, wanted = day_key(frame, self._day), [key for day in days for key in self._keys[day]]
        chosen = key.isin([value for value in wanted if value is not None])
        return frame.where(chosen | key.isNull() if None in wanted else chosen)
