"""Every feature, small and large, in pandas, on Spark and as a command, beside the fastest way to do it by hand."""

from __future__ import annotations

import os
import shutil
import subprocess
import sys
from collections.abc import Iterator
from functools import partial

import pandas as pd
import pyarrow as pa

from benchmarks import features
from benchmarks.applicants import applicants
from benchmarks.by_hand import COMPARED, CONTROLS, PROTECTED, SAMPLED, Ask, indicators
from benchmarks.inputs import ROOT, SCRATCH, SHRINK, named, spark
from benchmarks.timing import Row, compared

SMALL, LARGE, LARGER = 1_000, 2_000_000 // SHRINK, 20_000_000 // SHRINK
OUTPUT = SCRATCH / "output"
_DECISION = ["--outcome", "approved", "--favorable", "1"]
_MODEL = ["--protected", "race", "sex", "--controls", *CONTROLS, "--reference", "race=White", "sex=Male"]
_STATEMENTS = [
    *("--tool", "Screen", "--audit-date", "2026-03-01", "--distribution-date", "2025-01-01"),
    *("--data-kind", "historical", "--data-source", "Made up.", "--data-explanation", "Made up."),
]
_SAMPLE = ["sample", "--strata", "race", "--size", str(SAMPLED), "--output", OUTPUT / "sample"]
COMMANDS = {
    "audit": ["audit", "--protected", *PROTECTED, *_DECISION],
    "audit, HTML": ["audit", "--protected", *PROTECTED, *_DECISION, "--html", OUTPUT / "report.html"],
    "LL144": ["ll144", "--sex", "sex", "--race", "race", "--score", "score", *_STATEMENTS],
    "alternatives": ["alternatives", "--protected", "sex", "--scores", "score", "--label", "qualified", *_DECISION],
    "sample": _SAMPLE,
    "sample (local engine)": [*_SAMPLE, "--engine", "local"],
    "logistic": ["audit", *_MODEL, *_DECISION],
    "linear": ["audit", *_MODEL, "--amount", "apr", "--favorable", "low"],
    "pairs": [
        "pairs",
        *_MODEL,
        *_DECISION,
        "--id",
        "id",
        "--group",
        f"race={COMPARED[1]}",
        "--output",
        OUTPUT / "p.csv",
    ],
}


def in_pandas() -> Iterator[Row]:
    """DuckDB and Polars get the table in their own form beforehand. The floor is pandas coding the columns."""
    import duckdb
    import polars

    for rows in (SMALL, LARGE):
        table = pd.read_parquet(applicants(rows))
        duckdb.register("t", pa.table(table))
        context = polars.SQLContext(t=polars.from_pandas(table), eager=True)
        engines = {
            "DuckDB": lambda query: duckdb.sql(query).df(),
            "Polars": lambda query, context=context: context.execute(query).to_pandas(),
        }
        for name, (ours, theirs, columns) in features.ALL.items():
            if name != "sample":  # which gives a Spark DataFrame
                label = "{}+statsmodels" if name in features.REGRESSIONS else "{}"
                peers = {label.format(engine): partial(theirs, ask) for engine, ask in engines.items()}
                floor = partial(_coded, table[columns])
                yield compared(name, named(rows), partial(ours, table), peers, floor, 5 if rows == SMALL else 3)


def on_spark() -> Iterator[Row]:
    """The floor is one Spark job that reads the columns. `scale` has the large logistic fit."""
    for rows in (SMALL, LARGER):
        frame = spark().read.parquet(str(applicants(rows)))
        for name, (ours, theirs, columns) in features.ALL.items():
            peers = {"SQL": partial(theirs, in_sql(frame))}
            if name in features.REGRESSIONS:
                if rows > SMALL and name != "linear":
                    continue
                peers = {"MLlib": partial(_with_mllib, frame, name)}
            floor = frame.select(*columns).write.format("noop").mode("overwrite").save
            yield compared(name, named(rows), partial(ours, frame), peers, floor, 3 if rows == SMALL else 2)


def as_commands() -> Iterator[Row]:
    """Both sides are new processes, with compiled bytecode as after an install. The floor is importing libraries."""
    for rows in (SMALL, LARGE):
        path = applicants(rows)
        for name, (command, *flags) in COMMANDS.items():
            ours = partial(_python, "-m", "sparkfair", command, path, *flags)
            by_hand = features.ALL[name.partition(" (")[0]].theirs.__name__
            script = partial(_python, "-m", "benchmarks.by_hand", by_hand, path)
            libraries = "pandas, pyarrow.parquet" + ", scipy.special" * (command != "sample")
            floor = partial(_python, "-c", f"import {libraries}" + ", matplotlib.figure" * ("--html" in flags))
            peer = "DuckDB+statsmodels" if name in features.REGRESSIONS else "DuckDB"
            yield compared(name, named(rows), ours, {peer: script}, floor, 3 if rows == SMALL else 2)


def in_sql(frame) -> Ask:
    frame.createOrReplaceTempView("t")
    return lambda query: spark().sql(query).toArrow().to_pandas()


def mllib_fit(frame, outcome: str, groups: bool = True):
    """The rows with their `features`, and a model of the controls, with the `groups` or without."""
    from pyspark.ml.feature import VectorAssembler
    from pyspark.ml.regression import GeneralizedLinearRegression

    numbers = frame.selectExpr(*indicators() * groups, *CONTROLS, outcome)
    rows = VectorAssembler(inputCols=numbers.columns[:-1], outputCol="features").transform(numbers)
    family = "gaussian" if outcome == "apr" else "binomial"
    return rows, GeneralizedLinearRegression(family=family, labelCol=outcome).fit(rows)


def _with_mllib(frame, name: str) -> float | None:
    rows, model = mllib_fit(frame, "apr" if name == "linear" else "approved")
    if name != "pairs":
        return model.coefficients[0]
    scored = model.transform(rows).drop("features").orderBy("prediction", ascending=False)
    lowest = scored.where("g1 = 1 AND approved = 0").limit(25).collect()[-1].prediction
    scored.where(f"g0 + g1 + g2 + g3 = 0 AND approved = 1 AND prediction >= {lowest}").toArrow()
    return None


def _coded(table: pd.DataFrame) -> None:
    for _, column in table.items():
        column.sum() if column.dtype.kind in "if" else pd.factorize(column)


def _python(*arguments: object) -> None:
    shutil.rmtree(OUTPUT, ignore_errors=True)
    OUTPUT.mkdir()
    compiled = os.environ | {"PYTHONDONTWRITEBYTECODE": "", "PYTHONPYCACHEPREFIX": str(SCRATCH / "bytecode")}
    done = subprocess.run(
        [sys.executable, *map(str, arguments)], cwd=ROOT, env=compiled, capture_output=True, text=True
    )
    assert done.returncode == 0, done.stderr
