"""Read a DataFrame's plain Parquet with the Arrow kernel: on Spark's executors or, if there is little, on the driver.

Spark's reader spends most of a long scan on strings, and most of a short one on starting its job.
"""

from __future__ import annotations

import contextlib
import logging
import math
import re
import weakref
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from functools import partial
from typing import Any

import pyarrow as pa
from py4j.protocol import Py4JError
from pyspark import cloudpickle
from pyspark.errors import PySparkException
from pyspark.sql import DataFrame, SparkSession

from sparkfair import values
from sparkfair.engines.kernel import cells, formulas, regression, rows, sums, tasks
from sparkfair.engines.kernel.tasks import RESULT, Counting, Declined, Files, Piece
from sparkfair.engines.recipes import columns_of, recipe_of
from sparkfair.engines.refusals import refuse_identifier
from sparkfair.engines.spark.scans import ListedFile, parquet_scan
from sparkfair.engines.spark.stores import reaching
from sparkfair.engines.tally import ON_EXECUTORS, Tally, tally_of
from sparkfair.meaning import arithmetic, grid, lookup, numbers
from sparkfair.options.spec import Spec
from sparkfair.spark import sql
from sparkfair.spark.internals import arrow_of, is_connect
from sparkfair.spark.transfer import with_valid_text
from sparkfair.stats import grouping
from sparkfair.text import redacted

SETTING = "spark.sparkfair.kernel"
FEWEST_BYTES = 2**24
"""Spark's reader counts less than this before Python has started on the executors."""
DRIVER_BYTES = 2**26
"""The driver reads this much sooner than Spark plans and runs a job. Each file counts as `_FILE_BYTES` more."""
MERGED_AT_ONCE = 8
"""How many tasks' cells one task, or the driver, takes in."""
_FILE_BYTES = 2**20
_DRIVER_VALUES = 2**25
_TASK_BYTES = 2**31
_OPENING_BYTES = 2**16
_NUMBERS = {
    **{"tinyint": pa.int8(), "smallint": pa.int16(), "int": pa.int32(), "bigint": pa.int64()},
    **{"float": pa.float32(), "double": pa.float64()},
}
_TYPES = _NUMBERS | {"string": pa.string(), "boolean": pa.bool_(), "date": pa.date32()}

SENT = (tasks, cells, rows, regression, formulas, sums, grid, arithmetic, lookup, numbers, values, sql, grouping)
"""The modules that travel with a job, so that executors need no sparkfair."""
for _module in SENT:
    cloudpickle.register_pickle_by_value(_module)

_log = logging.getLogger("sparkfair")
_without_python: weakref.WeakSet[SparkSession] = weakref.WeakSet()


def tally_files(
    frame: DataFrame, spec: Spec, digits: Mapping[str, int], max_cells: int, sample: str | None
) -> Tally | None:
    """The tally, or None if the rows are for Spark's reader. `digits` are the grids that the first rows need."""
    job = Counting(recipe_of(spec, digits), max_cells)
    with left_to_spark("counts"):
        files = files_of(frame, spec.columns, [*digits, *(name for name, _, _ in job.recipe.summing.limits)])
        parts = list(cells.grouped(job.parts(results_of(frame.sparkSession, files, job.read, job.merge))))
        if len(parts) != 1:
            raise Declined("there are no rows, or too many cells")
        (part,) = parts
        columns = columns_of(part, job.recipe, spec, sample)
        if not spec.frequency and part.n is not None:
            for name in spec.attributes:
                refuse_identifier(columns[name], int(part.n.sum()), name, spec)
        return replace(tally_of(columns, part.n, part.sums, spec), reader=ON_EXECUTORS)
    return None


def small_table(frame: DataFrame, columns: Sequence[str]) -> pa.Table | None:
    """The columns, with their text still encoded, if they come from a few small files. No Spark job runs."""
    with contextlib.suppress(Declined, pa.ArrowException, OSError):  # Spark's reader then gives the usual error
        files = _files(frame, columns, (), DRIVER_BYTES)
        sizes = {piece.path: piece.size + _FILE_BYTES for share in files.shares for piece in share}
        if sum(sizes.values()) > DRIVER_BYTES:
            return None

        def read(share: int) -> list[pa.Table]:
            batches, rows = [], 0
            for batch in files.batches([pa.record_batch([[share]], ["share"])]):
                if (rows := rows + len(batch)) * len(columns) > _DRIVER_VALUES / len(files.shares):
                    raise Declined("the files pack many rows")
                batches.append(batch)
            return batches

        with ThreadPoolExecutor(pa.cpu_count()) as pool:
            if batches := [batch for share in pool.map(read, range(len(files.shares))) for batch in share]:
                return with_valid_text(pa.concat_tables(batches))
    return None


@contextlib.contextmanager
def left_to_spark(work: str) -> Iterator[None]:
    """Ends its block, and logs why, if the kernel declines."""
    try:
        yield
    except Declined as reason:
        _log.info("Spark's reader %s, because %s.", work, redacted(str(reason)))


def files_of(frame: DataFrame, columns: Sequence[str], as_numbers: Iterable[str]) -> Files:
    """What the executors are to read. Raises `Declined` if it is for Spark's reader."""
    if frame.sparkSession in _without_python:
        raise Declined("Python failed on this session's executors before")
    return _files(frame, columns, as_numbers)


def _files(frame: DataFrame, columns: Sequence[str], as_numbers: Iterable[str], most_bytes: float = math.inf) -> Files:
    spark, kinds = frame.sparkSession, dict(frame.dtypes)
    if is_connect(spark):
        raise Declined("Spark Connect shows neither its plan nor its credentials")
    if str(spark.conf.get(SETTING, "true")).lower() == "false":
        raise Declined(f"{SETTING} is false")
    types = {name: _arrow_type(kinds[name]) for name in columns}
    for name in as_numbers:
        if kinds[name] not in _NUMBERS:
            raise Declined(f"{name!r} is read as numbers from {kinds[name]}")
    try:
        scan, here = parquet_scan(frame, columns, most_bytes), most_bytes < math.inf
        if (size := sum(file.size for file in scan.files)) < max(0 if here else FEWEST_BYTES, 1):
            raise Declined("the files are small")
        paths, s3 = reaching(spark, [file.uri for file in scan.files])
        count = pa.cpu_count() if here else max(spark.sparkContext.defaultParallelism, size // _TASK_BYTES)
    except Py4JError as error:  # a vendor's Spark may have other methods, or forbid these
        raise Declined(f"this Spark does not show its plan ({error})") from None
    return Files(types, scan.stored, s3, _shares(scan.files, paths, count))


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


def results_of(
    spark: SparkSession, files: Files, read: Callable[..., Any], merge: Callable[..., Any] | None
) -> list[pa.RecordBatch]:
    """They are merged in a tree, so the driver gets no more from a large cluster than from a small one."""
    count = len(files.shares)
    try:
        results = spark.range(0, count, 1, count).mapInArrow(partial(read, files), RESULT)
        while merge and count > MERGED_AT_ONCE:
            count = math.ceil(count / MERGED_AT_ONCE)
            results = results.repartition(count).mapInArrow(merge, RESULT)
        return list(arrow_of(results).to_batches())
    except (Py4JError, PySparkException) as error:
        if re.search(r"Job \d+ cancelled|SPARK_JOB_CANCELLED", str(error)):
            raise
        _without_python.add(spark)
        raise Declined(f"Python failed on the executors ({error})") from None
