"""Write a sample where it can be scored or reviewed."""

from __future__ import annotations

import io
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import csv

from sparkfair.engines.opening import open_dataset
from sparkfair.errors import DataError, LimitError, listing
from sparkfair.io import locations, storage
from sparkfair.io.columns import resolve
from sparkfair.io.listing import literally
from sparkfair.io.opening import columns_in
from sparkfair.io.source import Source
from sparkfair.io.storage import parquet_bytes
from sparkfair.options.commands import SampleOptions
from sparkfair.sampling.drawing import draw, stratified_sample
from sparkfair.spark.failures import spark_errors
from sparkfair.spark.transfer import decoded, fetch
from sparkfair.values import NUMBER_PATTERN

MAX_CSV_ROWS = 1_000_000


def sample_of(source: Source, plan: SampleOptions) -> Any:
    """An Arrow table if the user asked for the local engine, and otherwise a Spark DataFrame."""
    if source.engine != "local":
        return stratified_sample(source, **plan.given())
    names = columns_in(source)
    typed = {actual: name for name, actual in resolve(plan.strata + plan.key, names).items()}
    drawn = draw(open_dataset(source, [typed.get(name, name) for name in names]), plan)
    return decoded(pa.Table.from_pandas(drawn, preserve_index=False))


def write_sample(sample: Any, location: str) -> int:
    """Write one CSV file if `location` ends in .csv, or else a new Parquet folder. Gives the number of rows."""
    if not location.lower().endswith(".csv"):
        return _write_parquet(sample, location)
    table = sample if isinstance(sample, pa.Table) else fetch(sample.limit(MAX_CSV_ROWS + 1))
    if nested := [field.name for field in table.schema if pa.types.is_nested(field.type) or field.type == pa.binary()]:
        raise DataError(f"CSV cannot hold {listing(nested)}. Write a Parquet folder instead.")
    if table.num_rows > MAX_CSV_ROWS:
        raise LimitError(f"A CSV sample may have {MAX_CSV_ROWS:,} rows at most. Write a Parquet folder instead.")
    names = _inert(pa.array(table.column_names)).to_pylist()
    text = io.BytesIO()
    csv.write_csv(pa.table(list(map(_inert, table.columns)), names), text)
    storage.write_bytes(location, text.getvalue(), private=True)
    return table.num_rows


def _write_parquet(sample: Any, location: str) -> int:
    if isinstance(sample, pa.Table):
        storage.write_bytes(locations.join(location, "part-0.parquet"), parquet_bytes(sample), private=True)
        return len(sample)
    with spark_errors(f"Cannot write {location!r}"):
        sample.write.parquet(locations.for_spark(location), mode="error")
        return sample.sparkSession.read.parquet(literally(location)).count()


def _inert(values: pa.Array | pa.ChunkedArray) -> pa.Array | pa.ChunkedArray:
    """Put an apostrophe before text that a spreadsheet would run as a formula."""
    if values.type not in (pa.string(), pa.large_string()):
        return values
    harmless = pc.match_substring_regex(values, f"^(-|{NUMBER_PATTERN})$", ignore_case=True)
    return pc.if_else(
        harmless, values, pc.replace_substring_regex(values, r"^([=+\-@\t\r])", r"'\1", max_replacements=1)
    )
