"""Seeded inputs, written once under .bench/, and the Spark session that reads them."""

from __future__ import annotations

import functools
import os
import sys
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
SCRATCH = ROOT / ".bench"
SHARED = ROOT.parent / "shared" / "data"

SHRINK = int(os.environ.get("BENCH_SHRINK", "1"))
"""The row counts of the large inputs are divided by this."""

SEED = int(os.environ.get("BENCH_SEED", "101"))
"""Another gives other tables, with other shares and effects."""

LEVELS = {"sex": 2, "race": 6, "marital": 4, "region": 5, "language": 3}
PROTECTED = [*LEVELS, "age"]


def named(rows: int) -> str:
    return f"{rows / 10**6:g}M" if rows >= 10**6 else f"{rows / 1000:g}k"


@functools.cache
def spark(cores: int | str = "*"):
    """Local mode, with Spark's own defaults for everything that a query can feel."""
    from pyspark.sql import SparkSession

    os.environ.setdefault("SPARK_LOCAL_IP", "127.0.0.1")
    os.environ["PYSPARK_PYTHON"] = sys.executable
    builder = SparkSession.builder.master(f"local[{cores}]").config("spark.driver.memory", "5g")
    session = builder.config("spark.ui.enabled", "false").config("spark.ui.showConsoleProgress", "false").getOrCreate()
    session.sparkContext.setLogLevel("OFF")
    return session


def applications(rows: int) -> Path:
    """Parquet with an `id`, five skewed 15-character attributes, `age`, `score`, `qualified` and two outcomes.

    `approved` (score >= 0.5) is biased against one intersection; `lottery` is fair.
    """
    path = SCRATCH / f"applications-{rows}"
    if not (path / "_SUCCESS").exists():
        names = [
            f"concat('{name:_<14}', int(pow(rand({seed}), 1.5) * {levels})) AS {name}"
            for seed, (name, levels) in enumerate(LEVELS.items(), start=100)
        ]
        frame = spark().range(0, rows, 1, 1 + rows // 7_000_000)
        frame = frame.selectExpr("id", *names, "int(18 + 60 * rand(200)) AS age", "rand(300) AS merit")
        penalty = "if(sex LIKE '%1' AND race LIKE '%1' AND age >= 50, 0.7, 1)"
        frame = frame.selectExpr("*", f"round((0.8 * merit + 0.2 * rand(400)) * {penalty}, 6) AS score")
        outcomes = [
            "int(merit >= 0.5) AS qualified",
            "int(score >= 0.5) AS approved",
            "int(rand(500) < 0.4) AS lottery",
        ]
        frame.selectExpr("*", *outcomes).drop("merit").write.mode("overwrite").parquet(str(path))
    return path
