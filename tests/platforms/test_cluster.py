"""A standalone cluster on loopback: a master and two workers, with no Python or with only pyarrow and numpy."""

import contextlib
import json
import os
import re
import signal
import subprocess
import sys
import time
import venv
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow
import pyspark
import pytest

from sparkfair.engines.tally import ON_EXECUTORS, SPARK_READER

pytestmark = pytest.mark.slow

HOME = Path(pyspark.__file__).parent
JOB = Path(__file__).resolve().parents[2] / "jobs" / "audit.py"
FILES, ROWS = 60, 100_000
BOTH_READERS = """
import json
import sparkfair as sf

frame, found = sf.read("data"), {}
for rows in (frame, frame.where("hired >= 0")):
    counts = sf.count(rows, protected=["race"], outcome="hired", favorable=1)
    found[counts.tally.reader] = {race: [n, selected] for race, n, selected in counts.to_pandas().values.tolist()}
json.dump(found, open("counts.json", "w"))
"""


@pytest.fixture
def cluster(tmp_path, free_port, serving, monkeypatch):
    """The master's address, and each worker's process and folder."""
    monkeypatch.setenv("SPARK_HOME", str(HOME))
    monkeypatch.setenv("SPARK_MASTER_OPTS", "-Dspark.master.rest.enabled=false")
    with contextlib.ExitStack() as running:

        def start(daemon, *arguments):
            port = free_port()
            listen = ["--host", "127.0.0.1", "--port", str(port), "--webui-port", "0"]
            command = [
                "env",
                "-u",
                "PYTHONPATH",
                HOME / "bin" / "spark-class",
                f"org.apache.spark.deploy.{daemon}",
                *listen,
                *arguments,
            ]
            return running.enter_context(serving(command, port, tmp_path)), port

        master = f"spark://127.0.0.1:{start('master.Master')[1]}"
        folders = [tmp_path / "worker1", tmp_path / "worker2"]
        yield master, [(start("worker.Worker", "-c", "1", "-m", "1g", "-d", f, master)[0], f) for f in folders]


@pytest.fixture
def expected(tmp_path):
    """Write the data, large enough for the Arrow kernel to be tried, and give each group's people and hires."""
    rng, totals = np.random.default_rng(0), 0
    (tmp_path / "data").mkdir()
    for i in range(FILES):
        part = pd.DataFrame({"race": rng.choice(["a", "b", "c"], ROWS), "hired": rng.integers(0, 2, ROWS)})
        part.loc[0, "race"] = f"only in file {i}"
        part.assign(noise=rng.random(ROWS, np.float32)).to_parquet(tmp_path / "data" / f"{i}.parquet")
        totals = part.groupby("race").hired.agg(["size", "sum"]).add(totals, fill_value=0 if i else None)
    return {race: [n, selected] for race, n, selected in totals.itertuples()}


def log_of(worker_folder):
    return "".join(path.read_text() for path in worker_folder.glob("*/*/stderr"))


def scan_tasks(worker_folder):
    """The tasks that a worker has begun in stages that have more than a few."""
    begun = re.findall(r"Running task (\d+)\.\d+ in stage (\d+)", log_of(worker_folder))
    return {(stage, index) for index, stage in begun if int(index) > 8}


def submit_and_kill_a_worker(cluster, folder, settings, *program):
    """The job's output. One worker dies in the first long stage, and the other must take over its tasks."""
    master, [(victim, victim_folder), (_, survivor_folder)] = cluster
    settings = settings | {
        "spark.pyspark.driver.python": sys.executable,
        "spark.ui.enabled": "false",
        "spark.driver.host": "127.0.0.1",
        "spark.scheduler.minRegisteredResourcesRatio": "1",
        "spark.cores.max": "2",
    }
    submit = [HOME / "bin" / "spark-submit", "--master", master, *(f"--conf={k}={v}" for k, v in settings.items())]
    with subprocess.Popen([*submit, *program], cwd=folder, stdout=subprocess.PIPE, stderr=subprocess.STDOUT) as job:
        try:
            deadline = time.monotonic() + 300
            while len(scan_tasks(victim_folder)) < 3:
                assert job.poll() is None, job.stdout.read().decode()
                assert time.monotonic() < deadline
                time.sleep(0.02)
            os.killpg(victim.pid, signal.SIGKILL)  # the worker and its executor
            output = job.communicate(timeout=300)[0].decode()
        finally:
            job.terminate()
    assert job.returncode == 0, output
    assert scan_tasks(victim_folder) & scan_tasks(survivor_folder), "no task had to run again"
    return output


def test_with_no_python_a_worker_killed_mid_scan_loses_and_doubles_nothing(cluster, expected, tmp_path):
    settings = {
        "spark.pyspark.python": "/no/python/on/executors",
        "spark.sql.files.openCostInBytes": "128m",  # a task for each file
    }
    audit = ["data", "--protected", "race", "--outcome", "hired", "--favorable", "1", "--json", "report.json"]
    output = submit_and_kill_a_worker(cluster, tmp_path, settings, JOB, *audit)

    assert "Traceback" not in output
    assert any("/no/python/on/executors" in log_of(folder) for _, folder in cluster[1]), "the kernel was not tried"
    groups = json.loads((tmp_path / "report.json").read_text())["impact"][0]["groups"]
    assert {g["race"]: [g["n"], g["selected"]] for g in groups} == expected


def test_the_kernel_needs_only_pyarrow_and_numpy_and_survives_a_killed_worker(cluster, expected, tmp_path):
    venv.create(tmp_path / "bare", symlinks=True)
    (packages,) = (tmp_path / "bare").glob("lib/*/site-packages")
    for module in (np, pyarrow):
        for folder in Path(module.__file__).parents[1].glob(f"{module.__name__}*"):
            (packages / folder.name).symlink_to(folder)
    (tmp_path / "count.py").write_text(BOTH_READERS)
    settings = {"spark.pyspark.python": tmp_path / "bare" / "bin" / "python", "spark.default.parallelism": 30}
    submit_and_kill_a_worker(cluster, tmp_path, settings, "count.py")

    assert json.loads((tmp_path / "counts.json").read_text()) == {ON_EXECUTORS: expected, SPARK_READER: expected}
