"""Read a path or a catalog table with Spark."""

from __future__ import annotations

import os
from collections.abc import Sequence
from pathlib import PurePath
from typing import TYPE_CHECKING

from sparkfair.errors import DataError
from sparkfair.io.catalogs import quoted
from sparkfair.io.columns import matches
from sparkfair.io.csv.dialect import CsvOptions
from sparkfair.io.csv.filters import comparing_as_numbers
from sparkfair.io.csv.spark import read_csv
from sparkfair.io.files import FORMATS, NOT_FOR_SPARK, Found, find_with_spark, is_table
from sparkfair.io.listing import literally, text_keys
from sparkfair.io.locations import for_spark
from sparkfair.io.snapshots import pinned, read_version
from sparkfair.io.source import Source, describe
from sparkfair.spark.failures import spark_errors
from sparkfair.spark.sessions import session
from sparkfair.spark.sql import literal

if TYPE_CHECKING:
    from pyspark.sql import DataFrame, SparkSession

_ADJOINING = r"[}\]][\s,]*[{\[]"
# Options outrank the session's settings, under which Spark may skip what it cannot read.
_STRICT = {"ignorecorruptfiles": "false", "ignoremissingfiles": "false", "mode": "FAILFAST"}


def read_with_spark(source: Source, found: Found | None, required: Sequence[str], whole: bool = True) -> DataFrame:
    """`found` is what the location holds on this machine. Unless `whole`, only `required` columns need be kept."""
    spark, as_text = session(), False
    with spark_errors(f"Spark cannot read {describe(Source(source.location, source.format))}"):
        source = pinned(source)
        if source.as_of is not None:
            frame = read_version(source)
        elif is_table(source):
            frame = spark.read.options(**source.settings).table(quoted(source.paths[0]))
        else:
            found = find_with_spark(source) if found is None or found.streamed else found
            if found.format in NOT_FOR_SPARK:
                raise DataError(
                    f"Spark has no reader for {describe(source)!r}. Give its path on this machine or a mount."
                )
            if as_text := found.format == "csv":
                frame = read_csv(spark, found.files, CsvOptions.of(source.settings), required, whole, source.sql or "")
            else:
                frame = _load(spark, source, found, required)
        frame.isStreaming  # noqa: B018 (Connect analyses a plan only when asked)
    return filtered(frame, source, as_text)


def filtered(frame: DataFrame, source: Source, as_text: bool) -> DataFrame:
    """The rows that meet the source's SQL. In a file of text, numbers are still compared as numbers."""
    if not source.sql:
        return frame
    with spark_errors(f"The filter {source.sql!r} is wrong"):
        frame = frame.where(comparing_as_numbers(source.sql, frame.columns) if as_text else source.sql)
        frame.isStreaming  # noqa: B018
    return frame


def _load(spark: SparkSession, source: Source, found: Found, required: Sequence[str]) -> DataFrame:
    options = source.settings
    if found.format in FORMATS.values():
        options = _STRICT | options
    if "basepath" in options:
        options["basepath"] = for_spark(options["basepath"])
    paths = found.roots
    if found.files and all(file.is_local for file in found.files):
        paths = [literally(root) for root in paths]
    layouts = {tuple(file.partition) for file in found.files}
    if len(layouts) > 1 or any("=" not in folder for file in found.files for folder in file.folders):
        # Without a word, Spark passes over files in plain subfolders, and those beside partitions.
        options = {"recursivefilelookup": "true"} | options
    if found.empty and not found.streamed:
        paths = _around_empty_files(found, whole_folders="recursivefilelookup" not in options)
        if len(roots := {file.root for file in found.files}) == 1:
            options = {"basepath": for_spark(*roots)} | options
    reader = spark.read.format(found.format).options(**options)
    location = paths if len(paths) > 1 else paths[0] or None
    frame = reader.load(location)
    if found.format == "json":
        _refuse_joined_records(spark, paths, options)
    if found.format in ("parquet", "orc") and not all(
        matches(name, frame.columns) or matches(name.partition(".")[0], frame.columns) for name in required
    ):
        frame = reader.option("mergeSchema", "true").load(location)  # one file's schema may lack a newer column
    if codes := [name for name in text_keys(found.files) if dict(frame.dtypes).get(name) == "double"]:
        from pyspark.sql.types import StringType, StructField, StructType

        fields = [StructField(field.name, StringType()) if field.name in codes else field for field in frame.schema]
        return reader.schema(StructType(fields)).load(location)
    return frame


def _around_empty_files(found: Found, whole_folders: bool) -> list[str]:
    """Paths that reach every file with data and no empty one. Spark lists a folder faster than its files one by one."""
    marked = {str(folder) for file in found.empty for folder in PurePath(file.path).parents}
    chosen = (
        os.path.dirname(file.path)
        if whole_folders and file.partition and str(PurePath(file.path).parent) not in marked
        else file.path
        for file in found.files
    )
    return [literally(path) for path in dict.fromkeys(chosen)]


def _refuse_joined_records(spark: SparkSession, paths: list[str], options: dict[str, str]) -> None:
    """Spark reads the first record of a line, or with multiLine of a file, and drops the others in silence."""
    whole = options.get("multiline", "").lower() == "true"
    texts = spark.read.text(paths, wholetext=whole, lineSep=options.get("linesep"), recursiveFileLookup=True)
    records = "nvl(json_array_length(concat('[', replace(value, '\ufeff'), ']')), 2)"
    joined_up = f"value RLIKE {literal(_ADJOINING)} AND {records} > 1"
    for (name,) in texts.where(joined_up).select("_metadata.file_name").limit(1).collect():
        fix = "Drop the option multiLine, and put" if whole else "Put"
        raise DataError(f"{name!r} has JSON records that run together. {fix} each record on a line of its own.")
