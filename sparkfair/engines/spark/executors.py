"""Count plain Parquet with the Arrow kernel on Spark's executors. Spark's reader spends most of a scan on strings."""

from __future__ import annotations

import logging
import math
import re
import weakref
from collections.abc import Mapping, Sequence
from dataclasses import replace

import pyarrow as pa
from py4j.protocol import Py4JError
from pyspark import cloudpickle
from pyspark.errors import PySparkException
from pyspark.sql import DataFrame, SparkSession

from sparkfair.engines.kernel import cells, rows, tasks
from sparkfair.engines.kernel.tasks import RESULT, Declined, Job, Piece, parts_in
from sparkfair.engines.recipes import columns_of, recipe_of
from sparkfair.engines.refusals import refuse_identifier
from sparkfair.engines.spark.scans import ListedFile, parquet_scan
from sparkfair.engines.spark.stores import reaching
from sparkfair.engines.tally import ON_EXECUTORS, Tally, tally_of
from sparkfair.meaning import arithmetic, grid
from sparkfair.options.spec import Spec
from sparkfair.spark.internals import arrow_of, is_connect
from sparkfair.stats import grouping
from sparkfair.text import redacted

SETTING = "spark.sparkfair.kernel"
FEWEST_BYTES = 2**24
"""Spark's reader counts less than this before Python has started on the executors."""
MERGED_AT_ONCE = 8
"""How many tasks' cells one task, or the driver, takes in."""
_TASK_BYTES = 2**31
_OPENING_BYTES = 2**16
_NUMBERS = {
    **{"tinyint": pa.int8(), "smallint": pa.int16(), "int": pa.int32(), "bigint": pa.int64()},
    **{"float": pa.float32(), "double": pa.float64()},
}
_TYPES = _NUMBERS | {"string": pa.string(), "boolean": pa.bool_(), "date": pa.date32()}

SENT = (tasks, cells, rows, grid, arithmetic, grouping)
"""The modules that travel with a job, so that executors need no sparkfair."""
for _module in SENT:
    cloudpickle.register_pickle_by_value(_module)

_log = logging.getLogger("sparkfair")
_without_python: weakref.WeakSet[SparkSession] = weakref.WeakSet()


def tally_files(
    frame: DataFrame, spec: Spec, digits: Mapping[str, int], max_cells: int, sample: str | None
) -> Tally | None:
    """The tally, or None if the rows are for Spark's reader. `digits` are the grids that the first rows need."""
    try:
        job = _job(frame, spec, digits, max_cells)
        parts = list(cells.grouped(parts_in(_results(job, frame.sparkSession).to_batches(), job.recipe)))
        if len(parts) != 1:
            raise Declined("there are no rows, or too many cells")
    except Declined as reason:
        _log.info("Spark's reader counts, because %s.", redacted(str(reason)))
        return None
    (part,) = parts
    columns = columns_of(part, job.recipe, spec, sample)
    if not spec.frequency and part.n is not None:
        for name in spec.attributes:
            refuse_identifier(columns[name], int(part.n.sum()), name, spec)
    return replace(tally_of(columns, part.n, part.sums, spec), reader=ON_EXECUTORS)


def _job(frame: DataFrame, spec: Spec, digits: Mapping[str, int], max_cells: int) -> Job:
    spark, kinds, recipe = frame.sparkSession, dict(frame.dtypes), recipe_of(spec, digits)
    if is_connect(spark):
        raise Declined("Spark Connect shows neither its plan nor its credentials")
    if str(spark.conf.get(SETTING, "true")).lower() == "false":
        raise Declined(f"{SETTING} is false")
    if spark in _without_python:
        raise Declined("Python failed on this session's executors before")
    types = {name: _arrow_type(kinds[name]) for name in spec.columns}
    for name in (*digits, *(name for name, _, _ in recipe.summing.limits)):
        if kinds[name] not in _NUMBERS:
            raise Declined(f"{name!r} is read as numbers from {kinds[name]}")
    try:
        scan = parquet_scan(frame, spec.columns)
        if (size := sum(file.size for file in scan.files)) < max(FEWEST_BYTES, 1):
            raise Declined("the files are small")
        paths, s3 = reaching(spark, [file.uri for file in scan.files])
        count = max(spark.sparkContext.defaultParallelism, size // _TASK_BYTES)
    except Py4JError as error:  # a vendor's Spark may have other methods, or forbid these
        raise Declined(f"this Spark does not show its plan ({error})") from None
    return Job(recipe, types, scan.stored, s3, _shares(scan.files, paths, count), max_cells)


def _arrow_type(kind: str) -> pa.DataType:
    if decimal := re.fullmatch(r"decimal\((\d+),(\d+)\)", kind):
        return pa.decimal128(*map(int, decimal.groups()))
    if kind not in _TYPES:
        raise Declined(f"a column is of {kind}")
    return _TYPES[kind]


def _shares(files: Sequence[ListedFile], paths: Sequence[str], count: int) -> list[list[Piece]]:
    """Cut the files, laid end to end, into equal lengths. Every byte falls in exactly one."""
    length = sum(file.size + _OPENING_BYTES for file in files) // count + 1
    shares: list[list[Piece]] = [[] for _ in range(count)]
    before = 0
    for file, path in zip(files, paths, strict=True):
        if file.size:
            for task in range(before // length, (before + file.size - 1) // length + 1):
                start = task * length - before
                shares[task].append(Piece(path, file.size, start, start + length, file.partition))
        before += file.size + _OPENING_BYTES
    return [share for share in shares if share]


def _results(job: Job, spark: SparkSession) -> pa.Table:
    """The cells are merged in a tree, so the driver gets no more from a large cluster than from a small one."""
    count = len(job.shares)
    try:
        results = spark.range(0, count, 1, count).mapInArrow(job.count, RESULT)
        while count > MERGED_AT_ONCE:
            count = math.ceil(count / MERGED_AT_ONCE)
            results = results.repartition(count).mapInArrow(replace(job, shares=()).merge, RESULT)
        return arrow_of(results)
    except (Py4JError, PySparkException) as error:
        if re.search(r"Job \d+ cancelled|SPARK_JOB_CANCELLED", str(error)):
            raise
        _without_python.add(spark)
        raise Declined(f"Python failed on the executors ({error})") from None
