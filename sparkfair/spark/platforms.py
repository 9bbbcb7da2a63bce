"""Where this program runs. None of these starts Spark."""

from __future__ import annotations

import functools
import importlib.util
import os
from typing import Any

from sparkfair.spark.internals import is_connect, start_jvm


def submitted() -> bool:
    """Whether spark-submit started this program."""
    return "PYSPARK_GATEWAY_PORT" in os.environ


def on_databricks() -> bool:
    """Whether this program runs on Databricks' own compute."""
    return "DATABRICKS_RUNTIME_VERSION" in os.environ


def databricks_client() -> bool:
    """Whether this program runs elsewhere and reaches Databricks by databricks-connect, which has no other Spark."""
    return not on_databricks() and _installed("databricks") and _installed("databricks.connect")


def hadoop_serves(spark: Any) -> bool:
    """Connect has no FileSystem to offer, and Unity Catalog lends its credentials to Spark and dbutils alone."""
    return not is_connect(spark) and not on_databricks()


def in_job() -> bool:
    """Whether the output is a cluster's log, which someone will search for the cause of a failure."""
    return submitted() or on_databricks()


def in_cluster_mode() -> bool:
    """Whether the driver runs in a container of the cluster, whose disk is discarded with it."""
    if not submitted():
        return False
    from pyspark import SparkConf

    start_jvm(None)  # spark-submit's is running, so this only connects
    setting = SparkConf().get
    # On Kubernetes the driver's pod submits the job again, in client mode.
    return setting("spark.submit.deployMode") == "cluster" or setting("spark.kubernetes.submitInDriver") == "true"


@functools.cache
def _installed(module: str) -> bool:
    return importlib.util.find_spec(module) is not None
