"""Prove from Spark's own plan that a classic DataFrame is only a read of plain Parquet files, and find those files."""

from __future__ import annotations

import datetime
import json
import math
import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

from pyspark.sql import DataFrame

from sparkfair.engines.kernel.tasks import Declined
from sparkfair.spark.internals import physical_plan
from sparkfair.spark.sql import identifier

_SQL = "org.apache.spark.sql."
# These choose files or a schema, which the listing and the plan already show. Any other may change how rows are read.
_HARMLESS_OPTIONS = {
    *("path", "paths", "basepath", "mergeschema", "recursivefilelookup", "pathglobfilter"),
    *("modifiedbefore", "modifiedafter", "ignorecorruptfiles", "ignoremissingfiles", "mode"),
}
_STATUS = re.compile(r"\{path=(.*); isDirectory=false; length=(\d+); ", re.DOTALL)
_FOLDER_VALUES: dict[str, Callable[[str], Any]] = {
    **dict.fromkeys(("byte", "short", "integer", "long"), int),
    "string": str,
    "double": float,
    "boolean": lambda text: text == "true",
    "date": lambda days: datetime.date(1970, 1, 1) + datetime.timedelta(int(days)),
}


@dataclass(frozen=True)
class ListedFile:
    uri: str
    size: int
    partition: dict[str, Any]
    """Its value of each column that comes from a folder."""


@dataclass(frozen=True)
class ParquetScan:
    files: list[ListedFile]
    stored: dict[str, str]
    """The files' name for each other column."""


def parquet_scan(frame: DataFrame, columns: Sequence[str], most_bytes: float = math.inf) -> ParquetScan:
    """The files behind some columns, as the DataFrame itself listed them. Raises `Declined` for any other plan.

    Columns may be renamed, and a filter may choose among partitions. Classes must match exactly: Delta, Hudi, a
    streaming sink and a catalog each bring their own index of files or their own subclass of the format.
    """
    node = physical_plan(frame.selectExpr(*map(identifier, columns)))
    sources = {name: column.exprId().id() for name, column in zip(columns, _items(node.output()), strict=True)}
    while _is(node, "execution.ProjectExec"):
        made = {column.exprId().id(): column for column in _items(node.projectList())}
        sources = {name: _renamed(made[source]) for name, source in sources.items()}
        node = node.child()
    _require(_is(node, "execution.FileSourceScanExec"), "the plan is more than a read of files")
    relation = node.relation()
    _require(_is(relation.fileFormat(), "execution.datasources.parquet.ParquetFileFormat"), "it is not plain Parquet")
    _require(_is(relation.location(), "execution.datasources.InMemoryFileIndex"), "a log or a catalog names the files")
    _require(node.tableIdentifier().isEmpty() and node.subqueries().isEmpty(), "it depends on a table or a query")
    _require(most_bytes == math.inf or relation.sizeInBytes() <= most_bytes, "the files are large")
    options = relation.options().keys().mkString("\0").lower().split("\0")
    _require(set(options) <= {"", *_HARMLESS_OPTIONS}, "the read has options")

    names = {column.exprId().id(): column.name() for column in _items(node.output())}
    own = {name: names[source] for name, source in sources.items()}
    folders, in_files = _fields(relation.partitionSchema()), _fields(node.requiredSchema())
    stored = {name: actual for name, actual in own.items() if actual not in folders}
    for (
        actual
    ) in stored.values():  # metadata can hold a default value or a field's ID, and a dot means a struct to Arrow
        plain = actual in in_files and in_files[actual]["metadata"].keys() <= {"comment"} and "." not in actual
        _require(plain, f"{actual!r} is no plain column")
    return ParquetScan(list(_files(node, {name: own[name] for name in own.keys() - stored.keys()})), stored)


def _files(node: Any, by_folder: dict[str, str]) -> Iterator[ListedFile]:
    schema = node.relation().partitionSchema()
    fields, getters = _fields(schema), {}
    for name, actual in by_folder.items():
        position, kind = list(fields).index(actual), str(fields[actual]["type"])
        _require(kind in _FOLDER_VALUES and not fields[actual]["metadata"], f"folders give a column of {kind}")
        getters[name] = position, schema.apply(position).dataType(), _FOLDER_VALUES[kind]
    for folder in _items(node.relation().location().listFiles(node.partitionFilters(), node.dataFilters())):
        partition = {}
        for name, (position, kind, parse) in getters.items():
            value = folder.values().get(position, kind)
            partition[name] = (
                None if value is None else parse(str(value).lower() if type(value) is bool else str(value))
            )
        # One call for a whole folder, as each call to the JVM takes a tenth of a millisecond.
        for status in filter(None, folder.files().mkString("\0").split("\0")):
            found = _STATUS.search(status)
            if not found:
                raise Declined("the listing has an unknown form")
            yield ListedFile(found[1], int(found[2]), partition)


def _renamed(column: Any) -> int:
    """The ID of the column that this one is, under any name."""
    while _is(column, "catalyst.expressions.Alias"):
        column = column.child()
    _require(_is(column, "catalyst.expressions.AttributeReference"), "a column is computed")
    return int(column.exprId().id())


def _fields(schema: Any) -> dict[str, dict[str, Any]]:
    return {field["name"]: field for field in json.loads(schema.json())["fields"]}


def _items(sequence: Any) -> list[Any]:
    indexed = sequence.toIndexedSeq()
    return [indexed.apply(i) for i in range(indexed.size())]


def _is(instance: Any, name: str) -> bool:
    return bool(instance.getClass().getName() == _SQL + name)


def _require(condition: bool, otherwise: str) -> None:
    if not condition:
        raise Declined(otherwise)
