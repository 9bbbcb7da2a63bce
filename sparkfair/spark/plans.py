"""Tell a plain scan, which can be read twice, from a plan that must run only once."""

from __future__ import annotations

import contextlib
import re
import weakref

from pyspark.errors import PySparkException
from pyspark.sql import DataFrame

from sparkfair.errors import DataError
from sparkfair.spark.internals import explained, is_connect, logical_steps

_PLAIN_STEPS = {
    *("Project", "Filter", "Union", "Generate", "LocalRelation", "Range", "InMemoryRelation"),
    *("LogicalRelation", "DataSourceV2ScanRelation", "HiveTableRelation"),
}
_OPERATOR = re.compile(r"([\s:+\-]*)(?:\* )?(?:Photon)?(\w.*?) +\((\d+)\)")
_PLAIN_OPERATOR = re.compile(
    r"(AdaptiveSparkPlan|Project|Filter|Union|Generate|ColumnarToRow|RowToColumnar|ResultStage|TableCacheQueryStage"
    r"|BatchScan|LocalTableScan|Range|Scan(?! (ExistingRDD|JDBC|OneRow|\S*V1ScanWrapper)))\b"
)
_CACHE = re.compile(r"InMemoryTableScan|Scan In-memory")
_COSTLY_CALL = re.compile(
    r"\b(randn?|random|randstr|uniform|uuid|shuffle|monotonically_increasing_id|spark_partition_id|input_file_\w+"
    r"|reflect|java_method|udf(:\w+)?)\(|\bsubquery( |#)|\d more fields",
    re.IGNORECASE,
)
_UNITS = {"B": 1, "KiB": 2**10, "MiB": 2**20}
_SMALL_BYTES, _FEW_FILES = 16 * 2**20, 4


def is_plain_scan(frame: DataFrame) -> bool:
    """Whether the plan only scans, projects and filters. Any other plan counts as costly."""
    if is_connect(frame.sparkSession):
        return is_plain_text(explained(frame, "formatted"))
    return logical_steps(frame) <= _PLAIN_STEPS


def is_plain_text(plan: str) -> bool:
    """Connect shows a plan only as text. Its formatted kind has a tree, and then each operator's whole details."""
    tree, _, rest = plan.strip().partition("\n\n")
    details = dict(re.findall(r"^\((\d+)\) .*\n((?:.+\n)*)", f"{rest}\n", re.MULTILINE))
    lines = [line for line in tree.splitlines() if not line.endswith("==")]
    operators = [found for line in lines if (found := _OPERATOR.match(line))]
    cached_below = None
    for indent, name, number in (found.groups() for found in operators):
        if cached_below is not None and len(indent) > cached_below:  # what is below a cache does not run
            continue
        cached_below = len(indent) if _CACHE.match(name) else None
        computed = re.findall(r"^(?:Output|Condition|Arguments)\b.*", details.get(number, ""), re.MULTILINE)
        if name.startswith(("Project", "Filter", "Generate")) and _COSTLY_CALL.search("\n".join(computed)):
            return False
        if cached_below is None and not _PLAIN_OPERATOR.match(name):
            return False
    return len(operators) == len(lines) > 0


def is_small_scan(frame: DataFrame) -> bool:
    """Whether a plain scan is so short that a shuffle would take longer than one task does."""
    size = re.search(r"sizeInBytes=([0-9.]+) (B|KiB|MiB|)", explained(frame, "cost"))
    if not size or not size[2] or float(size[1]) * _UNITS[size[2]] > _SMALL_BYTES:
        return False
    return len(frame.inputFiles()) <= _FEW_FILES


class Kept:
    """Holds a DataFrame in the cluster's cache, where there is one, for as long as this object lives."""

    def __init__(self, frame: DataFrame) -> None:
        self.frame = frame
        with contextlib.suppress(PySparkException):  # Databricks serverless has no cache
            frame.persist()
            weakref.finalize(self, _release, frame).atexit = False


def _release(frame: DataFrame) -> None:
    with contextlib.suppress(Exception):  # the session may be gone, and its cache with it
        frame.unpersist()


def frozen(frame: DataFrame) -> DataFrame:
    """Run the plan once and keep its rows. Unlike a cache, a lost checkpoint fails and is not recomputed."""
    try:
        return frame.localCheckpoint()
    except (NotImplementedError, PySparkException) as error:
        if not isinstance(error, NotImplementedError) and "NOT_SUPPORTED" not in str(error):
            raise
    try:
        return frame.persist()  # Spark Connect 3.5 has no checkpoints
    except PySparkException as error:
        raise DataError(
            "This Spark can neither checkpoint nor cache, so the rows could change while they are sampled. "
            "Write them to a table, and sample that with a `key`."
        ) from error
