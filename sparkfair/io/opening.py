"""Choose the engine for any data, and give its columns the names that the user typed."""

from __future__ import annotations

import os
import re
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import pandas as pd
import pyarrow as pa

from sparkfair.errors import DataError, OptionError
from sparkfair.io.columns import resolve
from sparkfair.io.csv.dialect import CsvOptions
from sparkfair.io.files import Found, find_locally, is_table
from sparkfair.io.local_reader import CsvFiles, ParquetFiles, names_of, read_local
from sparkfair.io.source import Source, describe
from sparkfair.io.spark_reader import read_with_spark
from sparkfair.spark.failures import spark_errors
from sparkfair.spark.sessions import session, spark_expected, spark_installed
from sparkfair.spark.transfer import to_spark
from sparkfair.values import folded

if TYPE_CHECKING:
    from pyspark.sql import DataFrame


def is_local(table: Any) -> bool:
    """Whether `table` is a pandas or Arrow table."""
    return isinstance(table, pd.DataFrame | pa.Table)


def open_columns(data: Any, columns: Sequence[str]) -> Any:
    """A pandas, Arrow or Spark table that has `columns` under exactly these names. Spark scans no rows yet."""
    data = _recognised(data)
    if isinstance(data, Source):
        found = _find(data)
        if files := _for_this_process(data, found, len(columns)):
            return read_local(files, columns)
        data = read_with_spark(data, found, columns, whole=False)
    names = columns_in(data)
    positions = {name: names.index(actual) for name, actual in resolve(columns, names).items()}
    if isinstance(data, pa.Table):
        return data.select(list(positions.values())).rename_columns(list(positions))
    if is_local(data):
        if all(data.columns[i] == name for name, i in positions.items()) and data.columns.is_unique:
            return data
        return data.iloc[:, list(positions.values())].set_axis(list(positions), axis=1)
    if set(positions) <= set(names) and len(set(map(folded, names))) == len(names):
        return data
    # By position, as Spark finds names that differ only in case ambiguous.
    numbered = data.toDF(*(f"c{i}" for i in range(len(names))))
    return numbered.select(*(f"c{i}" for i in positions.values())).toDF(*positions)


def read(data: Any, columns: Sequence[str] = ()) -> DataFrame:
    """All of `data` as a Spark DataFrame, read just as `sf.count` reads it.

    So `sf.read(path).where(rule.sql)` holds exactly the rows of a reported subgroup.

    Args:
        data: A Spark, pandas or Arrow table, a path, a catalog table's name or a `Source`.
        columns: Columns that must be there. They take the spelling given here.
    """
    data = _recognised(data)
    if isinstance(data, Source):
        data = read_with_spark(data, _find(data), columns)
    elif is_local(data):
        data = to_spark(data, session())
    names = columns_in(data)
    typed = {actual: name for name, actual in resolve(columns, names).items() if name != actual}
    return data.toDF(*(typed.get(name, name) for name in names)) if typed else data


def columns_in(data: Any) -> list[str]:
    """The names of all columns, from the schema or the header alone."""
    data = _recognised(data)
    if isinstance(data, Source):
        found = _find(data)
        files = _for_this_process(data, found, 0)
        return names_of(files) if files else read_with_spark(data, found, ()).columns
    with spark_errors("Spark cannot analyse this DataFrame"):
        return list(map(str, data.column_names if isinstance(data, pa.Table) else data.columns))


def _recognised(data: Any) -> Any:
    """A Source, or a Spark, pandas or Arrow table."""
    if isinstance(data, Source | pa.Table):
        return data
    if hasattr(type(data), "to_spark"):  # pandas on Spark
        data = data.to_spark()
    if hasattr(type(data), "selectExpr"):
        with spark_errors("Spark cannot analyse this DataFrame"):
            if data.isStreaming:
                raise DataError("A stream has no end to count to. Audit each batch (foreachBatch), or its table.")
        return data
    if is_local(data):
        return data
    return pa.table(data) if hasattr(type(data), "__arrow_c_stream__") and hasattr(data, "schema") else Source(data)


def _find(source: Source) -> Found | None:
    """What the location holds on this machine. A plain path that no Spark could find fails without a JVM."""
    if is_table(source) or not all(source.paths):
        return None
    found = find_locally(source)
    elsewhere = source.engine != "local" and (spark_expected() or "HADOOP_CONF_DIR" in os.environ)
    if found is None and not elsewhere:
        for path in source.paths:
            by_name = (
                source.format and not re.search(r"[/\\]", path) and source.format.lower() not in ("csv", "parquet")
            )
            if not by_name and not re.search(r"^\w\w+:|\{", path) and not find_locally(Source(path, "any")):
                raise DataError(f"There is no file or folder at {path!r}. Check the path.")
    return found


def _for_this_process(source: Source, found: Found | None, columns: int) -> CsvFiles | ParquetFiles | None:
    """The files, if they are to be read without Spark."""
    forced = source.engine == "local"
    if source.engine == "spark" or (not forced and (source.where or spark_expected())):
        return None
    files: CsvFiles | ParquetFiles | None = None
    if found and not found.streamed:
        if found.format == "csv" and not (options := CsvOptions.of(source.settings)).escape:
            files = CsvFiles(found.files, options)
        elif found.format == "parquet" and source.settings.keys() <= {"basepath", "mergeschema"}:
            files = ParquetFiles(found.files)
    if files is None and forced:
        raise OptionError(
            f"Only Spark can read {describe(source)!r}: engine='local' takes CSV (without `escape`) and Parquet "
            "(without options) on this machine. Drop `engine`."
        )
    if files and not files.names:
        raise DataError(f"{describe(source)!r} is empty: it has no header and no rows.")
    return files if files and (forced or files.modest(columns) or not spark_installed()) else None
