"""Regressions beside Spark ML and statsmodels, and the search on residuals beside AIF360 and sliceline."""

from __future__ import annotations

from collections.abc import Iterator
from pathlib import Path

import sparkfair as sf
from benchmarks.inputs import SCRATCH, SHRINK, spark
from benchmarks.timing import Row, race, timed

NUMBERS = [f"x{i}" for i in range(7)]
ASKED = {"protected": ["race", "sex"], "controls": NUMBERS, "reference": {"race": "r0", "sex": "s0"}}
DECISION = {"outcome": "approved", "favorable": 1}


def loans(rows: int) -> Path:
    """Seven numbers, four races and two sexes make eleven columns. One race is held back, in approval and in price."""
    path = SCRATCH / f"loans-{rows}"
    if not (path / "_SUCCESS").exists():
        frame = spark().range(0, rows, 1, 2 + rows // 7_000_000)
        frame = frame.selectExpr(
            "int(4 * rand(100)) AS r", "int(2 * rand(200)) AS s", "int(3000 * rand(300)) AS branch"
        )
        numbers = [f"round(randn({1000 * (i + 1)}) - 0.1 * r, 3) AS {name}" for i, name in enumerate(NUMBERS)]
        merit = " + ".join(f"{0.1 * (i + 1):.1f}D * {name}" for i, name in enumerate(NUMBERS)) + " - 0.3 * int(r = 1)"
        outcomes = [
            f"int(rand(400) < 1 / (1 + exp(-({merit})))) AS approved",
            f"round(9 - ({merit}) + randn(500), 2) AS apr",
        ]
        frame = frame.selectExpr("concat('r', r) AS race", "concat('s', s) AS sex", "r", "branch", *numbers)
        frame.selectExpr("*", *outcomes).drop("r").write.mode("overwrite").parquet(str(path))
    return path


def run() -> Iterator[Row]:
    yield from in_process(1_000_000 // SHRINK)
    yield from on_spark(10_000_000 // SHRINK)


def in_process(rows: int) -> Iterator[Row]:
    import pandas as pd
    import statsmodels.formula.api as smf

    table, terms = pd.read_parquet(loans(rows)), " + ".join(["race", "sex", *NUMBERS])
    jobs = {
        "logistic": (DECISION, lambda: smf.logit(f"approved ~ {terms}", table).fit(disp=0)),
        "linear": ({"amount": "apr", "favorable": "low"}, lambda: smf.ols(f"apr ~ {terms}", table).fit(cov_type="HC1")),
    }
    for name, (outcome, theirs) in jobs.items():

        def ours(outcome: dict = outcome) -> float:
            return _coefficient(sf.adjusted(table, **ASKED, **outcome))

        note = f"they agree to {abs(ours() - theirs().params['race[T.r1]']):.0e}"
        yield Row(
            f"{name} fit in process", f"{rows:,} rows", *_beside("statsmodels", *race(ours, theirs, rounds=2)), note
        )


def on_spark(rows: int) -> Iterator[Row]:
    from pyspark.ml.feature import VectorAssembler
    from pyspark.ml.regression import GeneralizedLinearRegression

    frame, size = spark().read.parquet(str(loans(rows))), f"{rows:,} rows"

    def theirs(frame: object) -> float:
        flags = [*(f"double(race = 'r{i}') AS r{i}" for i in (1, 2, 3)), "double(sex = 's1') AS s1"]
        numbers = frame.selectExpr(*flags, *NUMBERS, "approved")
        vectors = VectorAssembler(inputCols=numbers.columns[:-1], outputCol="features").transform(numbers)
        return GeneralizedLinearRegression(family="binomial", labelCol="approved").fit(vectors).coefficients[0]

    warm = spark().read.parquet(str(loans(rows // 10)))
    theirs(warm), sf.adjusted(warm, **ASKED, **DECISION)
    ours, found = timed(lambda: sf.adjusted(frame, **ASKED, **DECISION))
    seconds, coefficient = timed(lambda: theirs(frame))
    note = f"they agree to {abs(_coefficient(found) - coefficient):.0e}"
    yield Row("logistic fit on Spark", size, ours, "Spark ML's GeneralizedLinearRegression", seconds, note)


def _beside(peer: str, ours: float, theirs: float) -> tuple[float, str, float]:
    return ours, peer, theirs


def _coefficient(found: object) -> float:
    return found.groups.set_index("group").loc["r1", "coefficient"]
