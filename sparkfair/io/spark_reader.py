"""Read a path or a catalog table with Spark."""

from __future__ import annotations

import os
from collections.abc import Sequence
from dataclasses import replace
from typing import TYPE_CHECKING

from sparkfair.errors import DataError
from sparkfair.io.columns import matches
from sparkfair.io.csv.dialect import CsvOptions
from sparkfair.io.csv.spark import comparing_as_numbers, read_csv
from sparkfair.io.files import FORMATS, Found, format_of, is_table
from sparkfair.io.listing import STREAM, list_with_spark, literally, table_log
from sparkfair.io.source import Source, describe
from sparkfair.spark.failures import spark_errors
from sparkfair.spark.sessions import session

if TYPE_CHECKING:
    from pyspark.sql import DataFrame, SparkSession

# Options outrank the session's settings, under which Spark may skip what it cannot read.
_STRICT = {"ignorecorruptfiles": "false", "ignoremissingfiles": "false", "mode": "FAILFAST"}


def read_with_spark(source: Source, found: Found | None, required: Sequence[str], whole: bool = True) -> DataFrame:
    """`found` is what the location holds on this machine. Unless `whole`, only `required` columns need be kept."""
    spark, where = session(), source.where
    with spark_errors(f"Spark cannot read {describe(Source(source.location, source.format))}"):
        if is_table(source):
            frame = spark.read.options(**source.settings).table(source.paths[0])
        else:
            found = found or _find_with_spark(source)
            if found.format == "csv":
                frame = read_csv(spark, found.files, CsvOptions.of(source.settings), required, whole or bool(where))
                where = where and comparing_as_numbers(where)
            else:
                frame = _load(spark, source, found, required)
        frame.isStreaming  # noqa: B018 (Connect analyses a plan only when asked)
    if where:
        with spark_errors(f"The filter {source.where!r} is wrong"):
            frame = frame.where(where)
            frame.isStreaming  # noqa: B018
    return frame


def _load(spark: SparkSession, source: Source, found: Found, required: Sequence[str]) -> DataFrame:
    options = source.settings
    if found.format in FORMATS.values():
        options = _STRICT | options
    paths = found.roots
    if found.files and all(file.is_local for file in found.files):
        paths = [literally(root) for root in paths]
    layouts = {tuple(file.partition) for file in found.files}
    if len(layouts) > 1 or any("=" not in folder for file in found.files for folder in file.folders):
        # Without a word, Spark passes over files in plain subfolders, and those beside partitions.
        options = {"recursivefilelookup": "true"} | options
    reader = spark.read.format(found.format).options(**options)
    location = paths if len(paths) > 1 else paths[0] or None
    frame = reader.load(location)
    if found.format in ("parquet", "orc") and not all(matches(name, frame.columns) for name in required):
        return reader.option("mergeSchema", "true").load(location)  # one file's schema may lack a newer column
    return frame


def _find_with_spark(source: Source) -> Found:
    """List a location that only Spark can reach. No file is opened."""
    paths, chosen = source.paths, source.format and source.format.lower()
    if chosen and chosen not in FORMATS.values():
        return Found(chosen, paths, [])
    folder = not chosen and len(paths) == 1 and os.path.splitext(paths[0])[1] not in (".csv", ".gz")
    if folder and (log := table_log(paths[0], local=False)) and log != STREAM:
        return Found(log, paths, [])
    listed = list_with_spark(paths, source.settings.get("basepath"))
    if not listed:
        raise DataError(f"There are no data files in {describe(source)!r}, or only empty ones.")
    files = [file if file.below else replace(file, root=file.path.rpartition("/")[0]) for file in listed]
    return Found(chosen or format_of(files), paths, files)
