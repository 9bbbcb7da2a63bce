"""The `spark` and `shared` fixtures.

SPARKFAIR_TEST_SPARK chooses the session: "classic" (the default), "ansi", "no-ansi" or "connect". The Connect
server is this environment's Spark, or the one at SPARKFAIR_TEST_SERVER_HOME.
"""

import contextlib
import os
import socket
import subprocess
import sys
import time
from pathlib import Path

import pytest

SHARED = Path(__file__).resolve().parents[2] / "shared" / "data"
MODE = os.environ.get("SPARKFAIR_TEST_SPARK", "classic")
MODES = {
    "classic": {},
    "ansi": {"spark.sql.ansi.enabled": "true"},
    "no-ansi": {"spark.sql.ansi.enabled": "false"},
    "connect": {"spark.connect.grpc.binding.address": "127.0.0.1"},
}
SETTINGS = {
    "spark.master": "local[2]",
    "spark.log.level": "OFF",
    "spark.ui.enabled": "false",
    "spark.ui.showConsoleProgress": "false",
    "spark.sql.shuffle.partitions": "4",
    "spark.sql.execution.arrow.pyspark.enabled": "true",
    "spark.driver.memory": "2g",
    # Tests run short queries, for which the optimising compiler never pays off.
    "spark.driver.extraJavaOptions": "-XX:TieredStopAtLevel=1 -XX:ReservedCodeCacheSize=256m -XX:+UseSerialGC",
}
# Those tests need the connectors' jars and servers, which `.ci/lakes` installs.
collect_ignore = [] if "SPARKFAIR_TEST_LAKES" in os.environ else ["lakes"]


def pytest_configure(config):
    if MODE not in MODES:
        raise pytest.UsageError(f"SPARKFAIR_TEST_SPARK takes one of {', '.join(MODES)}, not {MODE!r}.")
    os.environ["SPARK_LOCAL_IP"] = "127.0.0.1"
    os.environ["PYSPARK_PYTHON"] = sys.executable
    config.addinivalue_line("markers", "spark: uses the spark fixture (set automatically)")
    config.addinivalue_line("markers", "classic: needs classic Spark, and is skipped on Connect")
    config.addinivalue_line("markers", "slow: starts a JVM of its own or installs something; `make test` leaves it out")


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    for item in items:
        if "spark" in item.fixturenames:
            item.add_marker("spark")
        if MODE == "connect" and item.get_closest_marker("classic"):
            item.add_marker(pytest.mark.skip(reason="needs classic Spark"))


@pytest.fixture(scope="session")
def spark(tmp_path_factory, free_port, serving):
    from pyspark.sql import SparkSession

    folder = tmp_path_factory.mktemp("spark")
    settings = SETTINGS | MODES[MODE] | {"spark.sql.warehouse.dir": str(folder / "warehouse")}
    with contextlib.ExitStack() as servers:
        # Or the driver would read every test's small files itself, and Spark's side would go untested.
        servers.enter_context(pytest.MonkeyPatch.context()).setattr("sparkfair.engines.spark.executors.DRIVER_BYTES", 0)
        if MODE == "connect":
            port = free_port()
            servers.enter_context(serving(_connect_server(settings, port), port, folder))
            session = SparkSession.builder.remote(f"sc://127.0.0.1:{port}").getOrCreate()
        else:
            session = SparkSession.builder.config(map=settings).getOrCreate()
        yield session
        session.stop()


@pytest.fixture(scope="session")
def assert_rows(spark):
    """Compare a Spark DataFrame with a pandas one, on the columns of the latter and in any order."""
    from chispa import assert_approx_df_equality

    def compare(found, expected, precision=1e-12):
        found = found.select(*expected.columns)
        rows = expected.astype(object).where(expected.notna(), None).to_numpy().tolist()
        nullable = type(found.schema)([type(field)(field.name, field.dataType) for field in found.schema])
        wanted = spark.createDataFrame(rows, nullable)
        assert_approx_df_equality(found, wanted, precision, ignore_nullable=True, ignore_row_order=True)

    return compare


def _connect_server(settings, port):
    import pyspark

    home = Path(os.environ.get("SPARKFAIR_TEST_SERVER_HOME") or Path(pyspark.__file__).parent)
    settings = settings | {"spark.connect.grpc.binding.port": port}
    flags = [part for name, value in settings.items() for part in ("--conf", f"{name}={value}")]
    server = "org.apache.spark.sql.connect.service.SparkConnectServer"
    return ["env", f"SPARK_HOME={home}", home / "bin" / "spark-submit", "--class", server, *flags]


@pytest.fixture(scope="session")
def free_port():
    def find():
        with socket.create_server(("127.0.0.1", 0)) as probe:
            return probe.getsockname()[1]

    return find


@pytest.fixture(scope="session")
def serving():
    """A context that runs a command in `folder`, from the moment that it listens on a loopback `port`."""

    @contextlib.contextmanager
    def serve(command, port, folder):
        log = folder / f"{port}.log"
        with (
            log.open("w") as output,
            subprocess.Popen(command, cwd=folder, stdout=output, stderr=output, start_new_session=True) as server,
        ):
            try:
                deadline = time.monotonic() + 180
                while not _listening(port):
                    assert server.poll() is None and time.monotonic() < deadline, log.read_text()
                    time.sleep(0.2)
                yield server
            finally:
                server.terminate()

    return serve


def _listening(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


@pytest.fixture(scope="session")
def shared():
    """The folder of real data sets, which is not part of the project."""
    if not SHARED.is_dir():
        pytest.skip("the real data sets (../shared/data) are absent")
    return SHARED
