"""Move tables between Spark and Arrow, on Spark 3.5 and 4, classic and Connect."""

from __future__ import annotations

import json
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any

import pyarrow as pa

from sparkfair.errors import DataError
from sparkfair.spark.failures import spark_errors
from sparkfair.spark.internals import arrow_of

if TYPE_CHECKING:
    from pyspark.sql import DataFrame, SparkSession

_TYPES = {int: "bigint", float: "double", str: "string"}


def fetch(frame: Any) -> pa.Table:
    """Collect a small Spark DataFrame as Arrow, whatever the session's Arrow settings."""
    with spark_errors():
        return with_valid_text(arrow_of(frame))


def with_valid_text(table: pa.Table) -> pa.Table:
    """Spark and Parquet keep any bytes in a text column, which would fail far from their cause."""
    try:
        table.validate(full=True)
    except pa.ArrowInvalid:
        raise DataError("A text column holds bytes that are not UTF-8. Decode it from its real encoding.") from None
    return table


def to_spark(table: Any, spark: SparkSession) -> DataFrame:
    """A pandas or Arrow table as a Spark DataFrame, by way of Arrow so that NaN in text becomes null."""
    import pyspark
    from pyspark.sql.pandas.types import from_arrow_schema

    try:
        if not isinstance(table, pa.Table):
            table = pa.table([pa.array(column) for _, column in table.items()], list(map(str, table.columns)))
        table = decoded(table)
    except (pa.ArrowInvalid, pa.ArrowTypeError, UnicodeError):
        raise DataError("Spark cannot take this table. Give each column one type, and its text in UTF-8.") from None
    if len(table) and not pyspark.__version__.startswith("3."):  # the client decides, whatever the server is
        return spark.createDataFrame(table)
    rows = list(zip(*(column.to_pylist() for column in table.columns), strict=True))
    return spark.createDataFrame(rows, from_arrow_schema(table.schema))


def decoded(table: pa.Table) -> pa.Table:
    """With the plain types that Spark and CSV take."""
    return table.cast(pa.schema([(field.name, _spark_type(field.type)) for field in table.schema]))


def _spark_type(kind: pa.DataType) -> pa.DataType:
    if pa.types.is_dictionary(kind):
        return _spark_type(kind.value_type)
    if pa.types.is_unsigned_integer(kind):
        return pa.int64()
    return pa.string() if pa.types.is_large_string(kind) or pa.types.is_null(kind) else kind


def literal_table(session: SparkSession, columns: Mapping[str, Sequence[Any]]) -> DataFrame:
    """A frame of plainly named, non-empty columns. Unlike `createDataFrame`, it needs no Python on executors."""
    from pyspark.sql import functions as F

    schema = ", ".join(f"{name}: array<{_TYPES[type(values[0])]}>" for name, values in columns.items())
    arrays = F.from_json(F.lit(json.dumps(columns)), f"struct<{schema}>").alias("arrays")
    frame = session.range(0, 1, 1, 1).select(arrays).select("arrays.*")
    return frame.selectExpr(f"inline(arrays_zip({', '.join(columns)}))")
