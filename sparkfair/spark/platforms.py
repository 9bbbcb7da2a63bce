"""Where this program runs. None of these starts Spark."""

from __future__ import annotations

import functools
import importlib.util
import os
from typing import Any

from sparkfair.spark.internals import start_jvm


def submitted() -> bool:
    """Whether spark-submit started this program."""
    return "PYSPARK_GATEWAY_PORT" in os.environ


def on_databricks() -> bool:
    """Whether this program runs on Databricks' own compute."""
    return "DATABRICKS_RUNTIME_VERSION" in os.environ


def databricks_client() -> bool:
    """Whether this program runs elsewhere and reaches Databricks by databricks-connect, which has no other Spark."""
    return not on_databricks() and _installed("databricks") and _installed("databricks.connect")


def in_job() -> bool:
    """Whether the output is a cluster's log, which someone will search for the cause of a failure."""
    return submitted() or on_databricks()


def in_cluster_mode() -> bool:
    """Whether the driver runs in a container of the cluster, whose disk is discarded with it."""
    return submitted() and _submitted_settings().get("spark.submit.deployMode", "client") == "cluster"


def _submitted_settings() -> Any:
    from pyspark import SparkConf

    start_jvm(None)  # spark-submit's is running, so this only connects
    return SparkConf()


@functools.cache
def _installed(module: str) -> bool:
    return importlib.util.find_spec(module) is not None
