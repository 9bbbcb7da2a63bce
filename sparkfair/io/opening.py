"""Choose the engine for any data, and give its columns the names that the user typed."""

from __future__ import annotations

import contextlib
import os
import re
from collections.abc import Iterable, Sequence
from functools import partial
from typing import TYPE_CHECKING, Any

import pandas as pd
import pyarrow as pa

from sparkfair.errors import DataError, OptionError
from sparkfair.io.batches import Batches, worth_streaming
from sparkfair.io.catalogs import parts_of
from sparkfair.io.columns import matches, resolve
from sparkfair.io.csv.dialect import CsvOptions
from sparkfair.io.documents import SHEET_SEPARATOR, read_json, read_sas, read_stata
from sparkfair.io.fields import kept_rows, with_fields
from sparkfair.io.files import FORMATS, NOT_FOR_SPARK, TABLE_FORMATS, Found, find_locally, is_table
from sparkfair.io.local_reader import MOST_CSV_BYTES, CsvFiles, Files, ParquetFiles, WholeFiles, read_local
from sparkfair.io.locations import is_url
from sparkfair.io.source import Source, describe
from sparkfair.io.spark_reader import filtered, read_with_spark
from sparkfair.io.text_types import plainly_typed, without_views
from sparkfair.options.spec import DESIGN_SUFFIX
from sparkfair.spark.failures import spark_errors
from sparkfair.spark.platforms import databricks_client
from sparkfair.spark.sessions import session, spark_expected, spark_installed
from sparkfair.spark.transfer import to_spark
from sparkfair.values import folded

if TYPE_CHECKING:
    from pyspark.sql import DataFrame


def is_local(table: Any) -> bool:
    """Whether `table` is a pandas or Arrow table."""
    return isinstance(table, pd.DataFrame | pa.Table)


def open_columns(data: Any, columns: Sequence[str]) -> Any:
    return opened(data, columns)[0]


def opened(data: Any, columns: Sequence[str], streamed: bool = False) -> tuple[Any, list[str]]:
    """A table that has `columns` under exactly these names, and which of them are fields of structs.

    It is a pandas, Arrow or Spark table, and keeps a stratified sample's own columns. Spark scans no rows yet.
    With `streamed`, large local Parquet or CSV comes as `Batches`.
    """
    data = recognised(data)
    if isinstance(data, Source):
        found = _find(data)
        if files := _for_this_process(data, found, len(columns), streamed):
            wanted = _with_design([*columns, *data.kept], files.columns)
            nested = [name for name in columns if matches(name, list(files.nested))]
            if streamed and worth_streaming(files):
                return Batches(files, wanted, data.kept), nested
            return kept_rows(read_local(files, wanted), data.kept), nested
        data = _with_spark(data, found, columns, whole=False)
    data, nested = with_fields(data, columns_in(data), columns)
    data = plainly_typed(data)
    names = columns_in(data)
    positions = {name: names.index(actual) for name, actual in resolve(_with_design(columns, names), names).items()}
    if isinstance(data, pa.Table):
        return data.select(list(positions.values())).rename_columns(list(positions)), nested
    if is_local(data):
        if all(data.columns[i] == name for name, i in positions.items()) and data.columns.is_unique:
            return data, nested
        return data.iloc[:, list(positions.values())].set_axis(list(positions), axis=1), nested
    if set(positions) <= set(names) and len(set(map(folded, names))) == len(names):
        return data, nested
    # By position, as Spark finds names that differ only in case ambiguous.
    numbered = data.toDF(*(f"c{i}" for i in range(len(names))))
    return numbered.select(*(f"c{i}" for i in positions.values())).toDF(*positions), nested


def read(data: Any, columns: Sequence[str] = ()) -> DataFrame:
    """All of `data` as a Spark DataFrame, read just as `sf.count` reads it.

    So `sf.read(path).where(rule.sql)` holds exactly the rows of a reported subgroup.

    Args:
        data: A Spark, pandas or Arrow table, a path, a catalog table's name or a `Source`.
        columns: Columns that must be there. They take the spelling given here.
    """
    data = recognised(data)
    if isinstance(data, Source):
        data = _with_spark(data, _find(data), columns)
    data, _ = with_fields(data, columns_in(data), columns)
    data = plainly_typed(data)
    return _spelled(to_spark(data, session()) if is_local(data) else data, columns)


def columns_in(data: Any) -> list[str]:
    """The names of all columns, from the schema or the header alone."""
    data = recognised(data)
    if isinstance(data, Source):
        found = _find(data)
        if files := _for_this_process(data, found, 0):
            return [name for name in files.columns if name not in files.nested]
        return _with_spark(data, found, ()).columns
    with spark_errors("Spark cannot analyse this DataFrame"):
        return list(map(str, data.column_names if isinstance(data, pa.Table) else data.columns))


def recognised(data: Any) -> Any:
    """A Source, or a Spark, pandas or Arrow table."""
    kind = type(data)
    if isinstance(data, Source | pd.DataFrame):
        return data
    if hasattr(kind, "to_spark"):  # pandas on Spark
        data = data.to_spark()
    if hasattr(type(data), "selectExpr"):
        with spark_errors("Spark cannot analyse this DataFrame"):
            if data.isStreaming:
                raise DataError("A stream has no end to count to. Audit each batch (foreachBatch), or its table.")
        return data
    if hasattr(kind, "collect_schema") and hasattr(kind, "collect"):  # a Polars LazyFrame
        data = data.collect()
    if hasattr(data, "to_arrow") and hasattr(data, "columns"):  # Polars' stream has types that older pyarrow lacks
        data = data.to_arrow()
    if isinstance(data, pa.Table) or (hasattr(data, "__arrow_c_stream__") and not hasattr(data, "dtype")):
        return without_views(data if isinstance(data, pa.Table) else pa.table(data))
    return Source(data)


def _with_design(columns: Sequence[str], available: Sequence[str]) -> list[str]:
    designs = [name for name in available if name.endswith(DESIGN_SUFFIX)]
    return list(dict.fromkeys([*columns, *designs, *(name.removesuffix(DESIGN_SUFFIX) for name in designs)]))


def _spelled(frame: DataFrame, columns: Iterable[str]) -> DataFrame:
    names = columns_in(frame)
    typed = {actual: name for name, actual in resolve(columns, names).items() if name != actual}
    return frame.toDF(*(typed.get(name, name) for name in names)) if typed else frame


def _with_spark(source: Source, found: Found | None, required: Sequence[str], whole: bool = True) -> DataFrame:
    if found and found.format in NOT_FOR_SPARK:
        files = _local_files(source, found)
        assert files is not None
        frame = filtered(to_spark(read_local(files, files.columns), session()), source, as_text=found.format == "excel")
    else:
        frame = read_with_spark(source, found, [*required, *source.kept], whole)
    if not source.kept:
        return frame
    frame, added = with_fields(frame, frame.columns, source.kept)
    frame = plainly_typed(frame)
    actual = resolve(source.kept, frame.columns)
    return kept_rows(frame, {actual[name]: values for name, values in source.kept.items()}).drop(*added)


def _find(source: Source) -> Found | None:
    """What the location holds on this machine. A plain path that is not here fails without a JVM."""
    if is_table(source) or not all(source.paths):
        return None
    found, chosen = find_locally(source), (source.format or "").lower()
    if found is None and chosen in ("", *FORMATS.values(), *TABLE_FORMATS):
        for path in source.paths:
            by_name = chosen == "iceberg" and parts_of(path)
            if not (by_name or is_url(path) or re.search(r"^\w\w+:|\{", path) or find_locally(Source(path, "any"))):
                elsewhere = spark_expected() or "HADOOP_CONF_DIR" in os.environ
                hint = " A path with no scheme is the driver's: for the cluster's, write hdfs:///… or dbfs:/…"
                raise DataError(f"There is no file or folder at {path!r}. Check the path.{hint * elsewhere}")
    return found


def _for_this_process(source: Source, found: Found | None, columns: int, streamed: bool = False) -> Files | None:
    """The files, if they are to be read without Spark."""
    forced = source.engine == "local" or bool(found and found.format in NOT_FOR_SPARK and not source.sql)
    remote = databricks_client()  # whose cluster cannot see this machine's files
    if source.as_of is not None or (
        not forced and (source.engine == "spark" or source.sql or (spark_expected() and not remote))
    ):
        return None
    files = _local_files(source, found) if found and not found.streamed else None
    if files is None and forced and found and found.format in TABLE_FORMATS:
        raise OptionError(
            f"{describe(source)!r} is a table in the {found.format.title()} format, whose files also hold deleted "
            "rows. Only Spark can read it: drop `engine`."
        )
    if files is None and forced:
        raise OptionError(
            f"Only Spark can read {describe(source)!r}: engine='local' takes files on this machine, as CSV (without "
            "`escape`), workbooks, Stata, SAS, or Parquet and regular JSON Lines (without options). Drop `engine`."
        )
    if streamed and files and worth_streaming(files):
        return files
    return files if files and (forced or remote or files.modest(columns) or not spark_installed()) else None


def _local_files(source: Source, found: Found) -> Files | None:
    files: Files | None = None
    settings, plain = source.settings, source.settings.keys() <= {"basepath", "mergeschema"}
    if found.format == "csv" and "sheet" in settings:
        raise OptionError("The option sheet is for workbooks, and this is a CSV file. Drop it.")
    if found.format == "csv" and not (options := CsvOptions.of(settings)).escape:
        files = CsvFiles(found.files, options)
    elif found.format == "excel":
        files = CsvFiles(
            found.files, CsvOptions.of({"sheet": "", **settings, "sep": SHEET_SEPARATOR, "encoding": "utf-8"})
        )
    elif found.format == "parquet" and plain:
        files = ParquetFiles(found.files)
    elif found.format in ("stata", "sas"):
        sas = partial(read_sas, encoding=settings.get("encoding", "utf-8"))
        files = WholeFiles(found.files, sas if found.format == "sas" else read_stata)
    elif found.format == "json" and plain and sum(file.size for file in found.files) <= MOST_CSV_BYTES:
        with contextlib.suppress(pa.ArrowInvalid, OSError):
            files = WholeFiles(found.files, read_json)
    if files and not files.names:
        raise DataError(f"{describe(source)!r} is empty: it has no header and no rows.")
    return files
