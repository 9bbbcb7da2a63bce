"""An audit beside SynapseML's feature balance, in one session of the Spark 3.5 that SynapseML is built for."""

from __future__ import annotations

import subprocess
import sys

from benchmarks.applicants import applicants
from benchmarks.by_hand import PROTECTED
from benchmarks.inputs import ROOT, SCRATCH, SHRINK, named, spark
from benchmarks.timing import Row, race

HOME = SCRATCH / "synapseml"
JARS = ["com.microsoft.azure:synapseml-core_2.12:1.0.8", "io.spray:spray-json_2.12:1.3.6"]
LIBRARIES = ["pyspark==3.5.*", "numpy<2", "pandas<2.3", "pyarrow<20", "ortools==9.12.*", "setuptools"]
ROWS = 10_000_000 // SHRINK
OPTIONS = {"protected": PROTECTED, "outcome": "approved", "favorable": 1}


def run() -> Row:
    if not (HOME / "ready").exists():
        subprocess.run([sys.executable, "-m", "venv", HOME], check=True)
        subprocess.run([HOME / "bin" / "pip", "install", "-q", *LIBRARIES, ROOT], check=True)
        [jars] = HOME.glob("lib/*/site-packages/pyspark/jars")
        for jar in JARS:
            fetch = ["mvn", "-B", "-q", "dependency:copy", f"-Dartifact={jar}", f"-DoutputDirectory={jars}"]
            subprocess.run(fetch, check=True, stdout=sys.stderr)
        (HOME / "ready").touch()
    command = [HOME / "bin" / "python", "-m", "benchmarks.balance"]
    ours, theirs = subprocess.run(command, cwd=ROOT, check=True, stdout=subprocess.PIPE).stdout.split()[-2:]
    return Row(
        "audit, Spark 3.5", named(ROWS), float(ours), "SynapseML", float(theirs), "it tests and searches nothing"
    )


def measured(frame) -> list:
    """SynapseML's feature balance, called as its Python wrapper does."""
    from pyspark.sql import DataFrame

    session = frame.sparkSession
    names = session.sparkContext._gateway.new_array(session._jvm.String, len(PROTECTED))
    for i, name in enumerate(PROTECTED):
        names[i] = name
    measure = session._jvm.com.microsoft.azure.synapse.ml.exploratory.FeatureBalanceMeasure()
    measure.setSensitiveCols(names)
    measure.setLabelCol("approved")
    return DataFrame(measure.transform(frame._jdf), session).collect()


def compare() -> list[float]:
    import sparkfair as sf

    frame, found = spark().read.parquet(str(applicants(ROWS))), {}
    measured(frame.limit(1000))
    times = race(lambda: found.update(report=sf.audit(frame, **OPTIONS)), lambda: found.update(pairs=measured(frame)))
    groups = found["report"].to_dict()["impact"][0]["groups"]
    rates = {group["sex"]: group["selected"] / group["n"] for group in groups}
    [pair] = [pair for pair in found["pairs"] if pair.FeatureName == "sex"]
    assert abs(pair.FeatureBalanceMeasure.dp - (rates[pair.ClassA] - rates[pair.ClassB])) < 1e-12
    return times


if __name__ == "__main__":
    print(*compare())
