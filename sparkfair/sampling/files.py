"""Write a sample where it can be scored or reviewed."""

from __future__ import annotations

import io
from typing import TYPE_CHECKING

import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import csv

from sparkfair.errors import DataError, LimitError, listing
from sparkfair.io import storage
from sparkfair.io.listing import literally
from sparkfair.spark.failures import spark_errors
from sparkfair.spark.transfer import fetch
from sparkfair.values import NUMBER_PATTERN

if TYPE_CHECKING:
    from pyspark.sql import DataFrame

MAX_CSV_ROWS = 1_000_000


def write_sample(sample: DataFrame, location: str) -> int:
    """Write one CSV file if `location` ends in .csv, or else a new Parquet folder. Gives the number of rows."""
    if not location.lower().endswith(".csv"):
        with spark_errors(f"Cannot write {location!r}"):
            sample.write.parquet(location, mode="error")
            return sample.sparkSession.read.parquet(literally(location)).count()
    if nested := [name for name, kind in sample.dtypes if kind.startswith(("array", "map", "struct", "binary"))]:
        raise DataError(f"CSV cannot hold {listing(nested)}. Write a Parquet folder instead.")
    table = fetch(sample.limit(MAX_CSV_ROWS + 1))
    if table.num_rows > MAX_CSV_ROWS:
        raise LimitError(f"A CSV sample may have {MAX_CSV_ROWS:,} rows at most. Write a Parquet folder instead.")
    names = _inert(pa.array(table.column_names)).to_pylist()
    text = io.BytesIO()
    csv.write_csv(pa.table(list(map(_inert, table.columns)), names), text)
    storage.write_bytes(location, text.getvalue())
    return table.num_rows


def _inert(values: pa.Array | pa.ChunkedArray) -> pa.Array | pa.ChunkedArray:
    """Put an apostrophe before text that a spreadsheet would run as a formula."""
    if values.type not in (pa.string(), pa.large_string()):
        return values
    harmless = pc.match_substring_regex(values, f"^(-|{NUMBER_PATTERN})$", ignore_case=True)
    return pc.if_else(
        harmless, values, pc.replace_substring_regex(values, r"^([=+\-@\t\r])", r"'\1", max_replacements=1)
    )
