"""How time grows with cells, groups and attributes, and shrinks with cores."""

from __future__ import annotations

import subprocess
import sys
from collections.abc import Iterator

import numpy as np
import pandas as pd

import sparkfair as sf
from benchmarks.counting import LARGE, beside_group_by, count
from benchmarks.inputs import PROTECTED, SCRATCH, applications, spark
from benchmarks.timing import Row, race, timed

CLUSTER_ROWS, CLUSTER_CORES = 10**10, 256


def run() -> Iterator[Row]:
    yield from _on_the_driver()
    path, size = str(applications(LARGE)), f"{LARGE:,} rows"

    flags = ["--protected", *PROTECTED, "--outcome", "approved", "--favorable", "1"]
    command = [sys.executable, "-m", "sparkfair", "audit", path, *flags]
    seconds, _ = timed(lambda: subprocess.run(command, check=True, capture_output=True))
    yield Row("default audit, CLI", size, seconds, note="with the start of Python, and no JVM")

    many, names = SCRATCH / f"many-{LARGE // 5}", [f"a{i}" for i in range(14)]
    if not (many / "_SUCCESS").exists():
        columns = [f"if(rand({100 * i}) < 0.8, 'the usual answer', 'another answer') AS a{i}" for i in range(14)]
        rows = spark().range(0, LARGE // 5, 1, 2).selectExpr(*columns, "int(rand(1) < 0.4) AS approved")
        rows.write.mode("overwrite").parquet(str(many))
    yield beside_group_by("count, 14 string attributes", f"{LARGE // 5:,} rows", spark().read.parquet(str(many)), names)

    cores = spark().sparkContext.defaultParallelism
    (every,) = race(lambda: count(spark().read.parquet(path)), rounds=2)
    spark().stop()
    (one,) = race(lambda: count(spark(1).read.parquet(path)), rounds=2)
    yield Row(f"count, {cores} cores", size, every, "one core", one)
    estimate = every * cores / CLUSTER_CORES * CLUSTER_ROWS / LARGE
    note = "an estimate, scaled from the row above: no cluster was run, and storage may be slower"
    yield Row(f"count, {CLUSTER_CORES} cores", f"{CLUSTER_ROWS:,} rows", estimate, note=note)


def _on_the_driver() -> Iterator[Row]:
    """A fair outcome, and every cell occupied."""

    def counts(*levels: int) -> sf.Counts:
        names = [f"a{i}" for i in range(len(levels))]
        table = pd.DataFrame(np.indices((*levels, 2)).reshape(len(levels) + 1, -1).T, columns=[*names, "y"])
        table["n"] = 1 + np.random.default_rng(0).poisson(40, len(table))
        return sf.count(table, protected=names, categorical=names, outcome="y", favorable=1, frequency="n")

    small, large = counts(2, 5, 10, 10, 10), counts(2, 5, 10, 10, 10, 10)
    more, fewer = race(lambda: sf.audit(large), lambda: sf.audit(small))
    yield Row("default audit of counts", "100,000 cells", more, "a tenth of the cells", fewer)
    small, large = counts(10, 100), counts(100, 100)
    more, fewer = race(lambda: sf.disparate_impact(large).groups, lambda: sf.disparate_impact(small).groups)
    yield Row("impact table", "10,000 groups", more, "a tenth of the groups", fewer)
