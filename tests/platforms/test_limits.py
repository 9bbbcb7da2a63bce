"""Input past a stated limit is refused, by a process that may not grow past 2 GB."""

import subprocess
import sys

import numpy as np
import pandas as pd
import pytest

pytestmark = [pytest.mark.slow, pytest.mark.skipif(sys.platform != "linux", reason="the cap is Linux's")]

CAPPED = """
import resource, sys
import sparkfair as sf
from sparkfair.spark.sessions import own_spark, session

engine, path, *protected = sys.argv[1:]
with own_spark():
    if engine == "spark":
        session()  # first, as the JVM reserves more than it uses and has a cap of its own
    resource.setrlimit(resource.RLIMIT_DATA, (2**31, 2**31))
    try:
        sf.count(sf.Source(path, engine=engine), protected=protected, outcome="hired", favorable=1).marginal(protected)
    except sf.LimitError as error:
        print(error)
"""
CELLS = [f"a{i}" for i in range(6)]


@pytest.fixture(scope="module")
def table(tmp_path_factory):
    rng, rows = np.random.default_rng(0), 1_500_000
    columns = {name: rng.integers(0, 30, rows) for name in CELLS}
    columns |= {
        "street": np.char.add("s", rng.integers(0, 120_000, rows).astype(str)),
        "hired": rng.integers(0, 2, rows),
    }
    path = tmp_path_factory.mktemp("limits") / "t.parquet"
    pd.DataFrame(columns).to_parquet(path)
    return path


@pytest.mark.parametrize(
    ("engine", "protected", "refusal"),
    [
        ("local", [f"a{i}" for i in range(65)], "65 attributes were given; the limit is 64"),
        ("local", ["street"], "over 100,000 distinct values"),
        ("spark", ["street"], "over 100,000 distinct values"),
        ("spark", CELLS, "over 1,000,000 cells"),
    ],
)
def test_limits(table, engine, protected, refusal, monkeypatch):
    monkeypatch.setenv("SPARK_DRIVER_MEMORY", "1g")
    run = subprocess.run([sys.executable, "-c", CAPPED, engine, table, *protected], capture_output=True, text=True)
    assert refusal in run.stdout, run.stderr
