"""Tell a plain scan, which can be read twice, from a plan that must run only once."""

from __future__ import annotations

import contextlib
import re
import weakref

from pyspark.errors import PySparkException
from pyspark.sql import DataFrame

from sparkfair.errors import DataError
from sparkfair.spark.internals import explained

_NODE = re.compile(r"^[\s:+\-]*(?:\*\(\d+\) )?(?:Photon)?(\w+)")
_PLAIN_NODES = {
    *("AdaptiveSparkPlan", "Project", "Filter", "Union", "Generate", "ColumnarToRow", "ResultStage"),
    *("FileScan", "BatchScan", "Scan", "LocalTableScan", "Range"),
}
_COSTLY_TEXT = re.compile(r"udf|ExistingRDD|JDBCRelation|subquery|\b(randn?|uuid|shuffle)\(", re.IGNORECASE)
_UNITS = {"B": 1, "KiB": 2**10, "MiB": 2**20}
_SMALL_BYTES, _FEW_FILES = 16 * 2**20, 4


def is_plain_scan(frame: DataFrame) -> bool:
    """Whether the plan only scans, projects and filters. Any other plan counts as costly."""
    plan = explained(frame, "simple").split("InMemoryTableScan")[0]  # what is below a cache does not run
    nodes = [match[1] for line in plan.splitlines() if (match := _NODE.match(line))]
    return set(nodes) <= _PLAIN_NODES and not _COSTLY_TEXT.search(plan)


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
