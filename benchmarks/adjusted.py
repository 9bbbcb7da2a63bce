"""Regressions beside Spark ML and statsmodels, and the search on residuals beside AIF360 and sliceline."""

from __future__ import annotations

import json
import subprocess
import sys
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pandas as pd

import sparkfair as sf
from benchmarks.inputs import ROOT, SCRATCH, SHARED, SHRINK, spark
from benchmarks.search import peer_python
from benchmarks.timing import Row, race, timed

NUMBERS = [f"x{i}" for i in range(7)]
ASKED = {"protected": ["race", "sex"], "controls": NUMBERS, "reference": {"race": "r0", "sex": "s0"}}
DECISION = {"outcome": "approved", "favorable": 1}
SCANNED = ["AGE10", "SEX", "RAC1P", "MAR"]


def loans(rows: int) -> Path:
    """Seven numbers, four races and two sexes make eleven columns. One race is held back, in approval and in price."""
    path = SCRATCH / f"loans-{rows}"
    if not (path / "_SUCCESS").exists():
        frame = spark().range(0, rows, 1, 4 * (1 + rows // 20_000_000))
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
    if SHARED.is_dir():
        yield from beside_scans()
    yield from on_spark(10_000_000 // SHRINK)
    yield from growth(10_000_000 // SHRINK, 50_000_000 // SHRINK)


def in_process(rows: int) -> Iterator[Row]:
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


def growth(*sizes: int) -> Iterator[Row]:
    """Each in a process of its own, for its peak memory."""
    for rows in sizes:
        program = (
            "import sparkfair as sf, benchmarks.adjusted as b; "
            f"frame = b.spark().read.parquet({str(loans(rows))!r}); "
            "print(b.timed(lambda: sf.adjusted(frame, **b.ASKED, **b.DECISION))[0], "
            "open('/proc/self/status').read().split('VmHWM:')[1].split()[0])"
        )
        done = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True, check=True, cwd=ROOT)
        seconds, peak = map(float, done.stdout.split()[-2:])
        yield Row(
            "logistic fit on a cold Spark", f"{rows:,} rows", seconds, note=f"Python's peak: {peak / 2**10:.0f} MB"
        )


def beside_scans() -> Iterator[Row]:
    """Both are scored by the subgroup's total shortfall, which is what sparkfair maximizes and they do not."""
    acs = pd.read_parquet(SHARED / "acs_income.parquet")
    acs["chance"] = acs.groupby("SCHL")["income_gt_50k"].transform("mean")
    tested = acs.dropna(subset="lgbm_pred").assign(error=lambda t: (t["lgbm_pred"] != t["income_gt_50k"]).astype(float))
    jobs = {
        "aif360": (acs, {"outcome": "income_gt_50k", "favorable": 1, "expected": "chance", "value_sets": True}),
        "sliceline": (tested, {"amount": "error", "favorable": "low"}),
    }
    for peer, (table, asked) in jobs.items():

        def ours(table: pd.DataFrame = table, asked: dict = asked) -> object:
            return sf.adjusted(table, protected=SCANNED, categorical=SCANNED, **asked).subgroup

        found, path = ours(), SCRATCH / "peer-residuals.npz"
        columns = [*SCANNED, "income_gt_50k", "chance", *(["error"] if peer == "sliceline" else [])]
        np.savez(path, **{name: table[name].to_numpy() for name in columns})
        command = [peer_python(peer), Path(__file__).with_name("adjusted_peers.py"), peer, path]
        seconds, rule = json.loads(subprocess.run(command, capture_output=True, check=True).stdout.splitlines()[-1])
        harm = table["error"] if peer == "sliceline" else table["chance"] - table["income_gt_50k"]
        theirs = (harm - harm.mean())[np.all([table[name].isin(values) for name, values in rule.items()], axis=0)].sum()
        assert found.optimal and found.shortfall >= theirs - 1e-6
        name, note = (
            "AIF360's bias_scan" if peer == "aif360" else peer,
            f"shortfall {found.shortfall:,.0f} against {theirs:,.0f}",
        )
        yield Row("search on residuals", f"ACS, {len(table):,} rows", *race(ours), name, seconds, note)


def _beside(peer: str, ours: float, theirs: float) -> tuple[float, str, float]:
    return ours, peer, theirs


def _coefficient(found: object) -> float:
    return found.groups.set_index("group").loc["r1", "coefficient"]
