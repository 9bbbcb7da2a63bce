"""Each case runs in a process of its own, since a session outlives its test."""

import os
import subprocess
import sys
from pathlib import Path

import pytest

AUDIT = ["audit", "t.csv", "--protected", "sex", "--outcome", "hired", "--favorable", "1"]


@pytest.fixture
def python(tmp_path):
    (tmp_path / "t.csv").write_text("sex,hired\nF,1\nF,0\nM,1\nM,0\n")

    def run(code, **variables):
        ours = {k: v for k, v in os.environ.items() if not k.startswith(("SPARK_", "PYSPARK_"))}
        command = [sys.executable, "-c", code]
        return subprocess.run(command, cwd=tmp_path, env=ours | variables, capture_output=True, text=True, timeout=300)

    return run


def command(*arguments, before=""):
    return f"import sys; {before}from sparkfair.cli import main; sys.exit(main({list(arguments)!r}))"


def test_a_small_file_needs_no_spark(python):
    code = (
        "import sys, sparkfair as sf; sf.count('t.csv', protected=['sex'], outcome='hired', favorable=1); "
        "print('pyspark' in sys.modules)"
    )
    assert python(code).stdout == "False\n"


def test_without_pyspark(python):
    run = python(command(*AUDIT, "--engine", "spark", before="sys.modules['pyspark'] = None; "))
    assert run.returncode == 2
    assert "pip install" in run.stderr


def test_without_java(python, tmp_path):
    run = python(command(*AUDIT, "--engine", "spark"), JAVA_HOME=str(tmp_path))
    assert run.returncode == 2
    assert "Spark needs Java 17" in run.stderr


def test_a_java_that_fails_is_quoted(python, tmp_path):
    java = tmp_path / "bin" / "java"
    java.parent.mkdir()
    java.write_text("#!/bin/sh\necho UnsupportedClassVersionError >&2\nexit 1\n")
    java.chmod(0o755)
    run = python(command(*AUDIT, "--engine", "spark"), JAVA_HOME=str(tmp_path))
    assert run.returncode == 2
    assert "UnsupportedClassVersionError" in run.stderr


@pytest.mark.slow
def test_a_failure_in_the_jvm_is_one_line(python, tmp_path):
    (tmp_path / "t.csv").write_text("sex,hired\nF,1\nM,0,extra\n")
    run = python(command(*AUDIT, "--engine", "spark"))
    *progress, message = run.stderr.splitlines()
    assert (run.returncode, run.stdout) == (2, "")
    assert "A row of t.csv does not have the header's 2 fields" in message
    assert len(progress) <= 2
    assert os.listdir(tmp_path) == ["t.csv"]


@pytest.mark.slow
def test_our_settings_give_way_to_the_users(python):
    code = """
from sparkfair.spark.sessions import active_session, own_spark, session
with own_spark():
    print(*map(session().conf.get, ["spark.master", "spark.sql.shuffle.partitions", "spark.driver.bindAddress"]))
print(active_session())
"""
    run = python(code, PYSPARK_SUBMIT_ARGS="--master local[1] --conf spark.sql.shuffle.partitions=7 pyspark-shell")
    assert (run.stdout, run.stderr) == ("local[1] 7 127.0.0.1\nNone\n", "")


@pytest.mark.slow
def test_a_submitted_job_keeps_sparks_log_and_the_cause(tmp_path):
    import pyspark

    (tmp_path / "t.parquet").write_text("not Parquet at all")
    home, job = Path(pyspark.__file__).parent, Path(__file__).resolve().parents[2] / "jobs" / "audit.py"
    submit = [home / "bin" / "spark-submit", job, "t.parquet", *AUDIT[2:]]
    run = subprocess.run(submit, cwd=tmp_path, env=os.environ | {"SPARK_HOME": str(home)}, capture_output=True)
    log, ours = run.stderr.decode(), run.stdout.decode().splitlines()  # spark-submit joins Python's two streams
    assert run.returncode == 2
    assert " ERROR " in log
    assert "is damaged, cut short" in ours[-1]
    assert any("is not a Parquet file" in line for line in ours[:-1])


@pytest.mark.slow
def test_a_driver_in_a_container_keeps_no_output_there(tmp_path):
    import pyspark

    home, job = Path(pyspark.__file__).parent, Path(__file__).resolve().parents[2] / "jobs" / "audit.py"
    submit = [
        home / "bin" / "spark-submit",
        "--conf=spark.kubernetes.submitInDriver=true",
        job,
        *AUDIT,
        "--html=a.html",
    ]
    run = subprocess.run(submit, cwd=tmp_path, env=os.environ | {"SPARK_HOME": str(home)}, capture_output=True)
    assert run.returncode == 2
    assert b"cluster mode discards" in run.stdout


def test_databricks_connect_gives_the_session(python, tmp_path):
    package = tmp_path / "databricks" / "connect"
    package.mkdir(parents=True)
    (package / "__init__.py").write_text(
        "class DatabricksSession:\n    class builder:\n        getOrCreate = lambda: 'a remote session'\n"
    )
    assert python("from sparkfair.spark.sessions import session; print(session())").stdout == "a remote session\n"
    assert python(command(*AUDIT)).returncode == 0  # a file on this machine is counted here
