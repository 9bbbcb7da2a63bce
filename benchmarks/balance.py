"""An audit beside SynapseML's balance measures, in one session of the Spark 3.5 that SynapseML is built for."""

from __future__ import annotations

import subprocess
import sys
from collections.abc import Iterator

from benchmarks.inputs import PROTECTED, ROOT, SCRATCH, SHRINK, applications, spark
from benchmarks.timing import Row, race

HOME = SCRATCH / "synapseml"
JARS = ["com.microsoft.azure:synapseml-core_2.12:1.0.8", "io.spray:spray-json_2.12:1.3.6"]
LIBRARIES = ["pyspark==3.5.*", "numpy<2", "pandas<2.3", "pyarrow<20", "ortools==9.12.*", "setuptools"]
ROWS = 10_000_000 // SHRINK
OPTIONS = {"protected": PROTECTED, "outcome": "approved", "favorable": 1}


def run() -> Iterator[str]:
    if not (HOME / "ready").exists():
        subprocess.run([sys.executable, "-m", "venv", HOME], check=True)
        subprocess.run([HOME / "bin" / "pip", "install", "-q", *LIBRARIES, ROOT], check=True)
        [jars] = HOME.glob("lib/*/site-packages/pyspark/jars")
        for jar in JARS:
            fetch = ["mvn", "-B", "-q", "dependency:copy", f"-Dartifact={jar}", f"-DoutputDirectory={jars}"]
            subprocess.run(fetch, check=True, stdout=sys.stderr)
        (HOME / "ready").touch()
    command = [HOME / "bin" / "python", "-m", "benchmarks.balance"]
    yield from subprocess.run(command, cwd=ROOT, check=True, stdout=subprocess.PIPE, text=True).stdout.splitlines()


def measured(frame, kind: str) -> list:
    """One of SynapseML's transformers, called as its Python wrapper does."""
    from pyspark.sql import DataFrame

    session = frame.sparkSession
    names = session.sparkContext._gateway.new_array(session._jvm.String, len(PROTECTED))
    for i, name in enumerate(PROTECTED):
        names[i] = name
    measure = getattr(session._jvm.com.microsoft.azure.synapse.ml.exploratory, f"{kind}BalanceMeasure")()
    measure.setSensitiveCols(names)
    if kind == "Feature":
        measure.setLabelCol("approved")
    return DataFrame(measure.transform(frame._jdf), session).collect()


def compare() -> Iterator[Row]:
    import sparkfair as sf

    frame, found = spark().read.parquet(str(applications(ROWS))), {}
    ours, feature, others = race(
        lambda: found.update(report=sf.audit(frame, **OPTIONS)),
        lambda: found.update(pairs=measured(frame, "Feature")),
        lambda: [measured(frame, kind) for kind in ("Distribution", "Aggregate")],
        rounds=2,
    )
    groups = found["report"].to_dict()["impact"][0]["groups"]
    rates = {group["sex"]: group["selected"] / group["n"] for group in groups}
    [pair] = [pair for pair in found["pairs"] if pair.FeatureName == "sex"]
    assert abs(pair.FeatureBalanceMeasure.dp - (rates[pair.ClassA] - rates[pair.ClassB])) < 1e-12
    size = f"{ROWS:,} rows, 6 attributes"
    yield Row("audit, Spark 3.5", size, ours, "SynapseML, feature balance", feature, "it tests and searches nothing")
    yield Row("audit, Spark 3.5", size, ours, "SynapseML, all three measures", feature + others)


if __name__ == "__main__":
    print(*compare(), sep="\n")
