import logging

import numpy as np
import pandas as pd
import pytest

from sparkfair.controls import design
from sparkfair.spark.internals import is_connect


@pytest.fixture
def people():
    """Makes applicants whose merit differs by race. `effect` is what race b loses besides, in log odds and in pay."""

    def make(rows=1500, seed=0, effect=0.5, jobs=5):
        random = np.random.default_rng(seed)
        table = pd.DataFrame({"race": random.choice(list("abc"), rows), "sex": random.choice(list("FM"), rows)})
        is_b, job = table["race"] == "b", random.integers(0, jobs, rows)
        table["score"] = np.round(700 + 50 * random.standard_normal(rows) - 30 * is_b)
        table["debt"] = random.gamma(2, 0.2, rows)
        table["job"] = [f"job {i}" for i in job]
        merit = (table["score"] - 700) / 60 - table["debt"] + 0.5 * np.sin(job) + 0.5 - effect * is_b
        table["hired"] = (random.random(rows) < 1 / (1 + np.exp(-merit))).astype(int)
        table["pay"] = np.round(50_000 * np.exp(0.15 * merit + 0.1 * random.standard_normal(rows)), -1)
        return table.assign(w=random.gamma(3, 40, rows), who=random.integers(0, rows // 3, rows), id=np.arange(rows))

    return make


@pytest.fixture
def sampled(monkeypatch):
    """Treats a small table as one too large to fetch, so that the engine does the sums."""
    monkeypatch.setattr(design, "SAMPLE_ROWS", 600)


@pytest.fixture(params=["Spark's reader", "executors", "driver"])
def reader(request, spark, monkeypatch, caplog):
    """Has each of the three read a small file, and checks that Spark's own took no sum in place of the kernel."""
    from sparkfair.engines.spark import executors

    if request.param != "Spark's reader":
        if is_connect(spark):
            pytest.skip("needs classic Spark")
        monkeypatch.setattr(
            executors, *(("FEWEST_BYTES", 0) if request.param == "executors" else ("DRIVER_BYTES", 2**26))
        )
    caplog.set_level(logging.INFO, "sparkfair")
    yield
    declined = [
        r.message for r in caplog.get_records("call") if "reader sums" in r.message and "person" not in r.message
    ]
    assert bool(declined) == (request.param == "Spark's reader"), declined


@pytest.fixture
def on_spark(spark, tmp_path):
    def write(table):
        table.to_parquet(path := tmp_path / f"{len(list(tmp_path.iterdir()))}.parquet")
        return spark.read.parquet(str(path))

    return write
