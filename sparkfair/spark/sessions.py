"""Use the caller's Spark session untouched, or start a quiet one that is tuned for counting."""

from __future__ import annotations

import contextlib
import importlib.util
import logging
import os
import re
import shutil
import sys
import tempfile
import warnings
from collections.abc import Iterable, Iterator
from typing import TYPE_CHECKING, Any

from sparkfair.errors import SparkfairError
from sparkfair.spark.internals import on_classpath, start_jvm
from sparkfair.spark.platforms import databricks_client, in_job, on_databricks, submitted

if TYPE_CHECKING:
    from pyspark.sql import SparkSession

# Each is a default only: spark-submit's flags and spark-defaults.conf win.
_EVERYWHERE = {
    "spark.app.name": "sparkfair",
    "spark.master": "local[*]",
    "spark.ui.showConsoleProgress": "false",
    "spark.sql.legacy.javaCharsets": "true",
}
_ON_ONE_MACHINE = {
    "spark.ui.enabled": "false",
    "spark.driver.host": "127.0.0.1",
    "spark.driver.bindAddress": "127.0.0.1",
    "spark.sql.shuffle.partitions": str(os.cpu_count() or 1),
    # Nothing crosses a network, and loading the codec costs more than it saves.
    "spark.broadcast.compress": "false",
    "spark.sql.artifact.isolation.enabled": "false",
}
_OWN_JVM = {"spark.driver.memory": "4g", "spark.driver.extraJavaOptions": "-XX:+UseParallelGC"}
_NAMES_A_METASTORE = re.compile(r"spark\.(hadoop\.|sql\.)?(hive\.metastore\.|javax\.jdo\.)")

_started: list[SparkSession] = []


def active_session() -> SparkSession | None:
    """The session that is already running, on any thread, if there is one."""
    if "pyspark.sql" not in sys.modules:
        return None
    from pyspark.errors import PySparkException
    from pyspark.sql import SparkSession

    kinds = [SparkSession]
    if connect := sys.modules.get("pyspark.sql.connect.session"):
        kinds.insert(0, connect.SparkSession)
    for kind in kinds:
        with contextlib.suppress(PySparkException):
            return kind.active()
    return None


def spark_expected() -> bool:
    """Whether the user has chosen Spark: by a session, by spark-submit or by the platform."""
    return active_session() is not None or submitted() or _provided()


def _provided() -> bool:
    """Whether the session is someone else's to configure and to stop."""
    return "SPARK_REMOTE" in os.environ or on_databricks()


def spark_installed() -> bool:
    return importlib.util.find_spec("pyspark") is not None


def session() -> SparkSession:
    """The active session, untouched, or else a new one."""
    if running := active_session():
        return running
    if not spark_installed():
        raise SparkfairError("This needs Spark, which is not installed. Install it with: pip install 'pyspark>=3.5'")
    if databricks_client():
        return _databricks_session()
    from pyspark.sql import SparkSession

    if _provided():
        return SparkSession.builder.getOrCreate()
    _started.append(SparkSession.builder.config(map=_defaults()).getOrCreate())
    return _started[-1]


def started_here(spark: SparkSession) -> bool:
    """Whether sparkfair started the session, which then ends with this program."""
    return spark in _started


def _databricks_session() -> SparkSession:
    from databricks.connect import DatabricksSession

    try:
        return DatabricksSession.builder.getOrCreate()
    except Exception as error:  # it raises a bare Exception for a missing cluster
        raise SparkfairError(
            f"databricks-connect has no session: {error} Set DATABRICKS_CONFIG_PROFILE, or start a session first."
        ) from error


@contextlib.contextmanager
def own_spark() -> Iterator[None]:
    """Run a command: keep PySpark's logs off a terminal, and stop a session that starts within."""
    earlier, level = len(_started), logging.root.manager.disable
    if not in_job():
        logging.disable(logging.ERROR)  # PySpark logs a JVM stack trace for each error that it also raises
    try:
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", module=r"pyspark\.")
            yield
    finally:
        while len(_started) > earlier:
            with contextlib.suppress(Exception):  # a dead JVM must not hide the error that killed it
                _started.pop().stop()
        logging.disable(level)


def _defaults() -> dict[str, Any]:
    """Our settings, less those that the user has made. Only the JVM knows which these are."""
    from pyspark import SparkConf

    start_jvm(None if submitted() else _quiet_jvm)
    theirs = SparkConf()
    local = theirs.get("spark.master", "local").startswith("local")
    ours = _EVERYWHERE | (_ON_ONE_MACHINE if local else {}) | ({} if submitted() else {"spark.log.level": "OFF"})
    if _has_metastore(name for name, _ in theirs.getAll()):
        ours["spark.sql.catalogImplementation"] = "hive"
    # The launcher turns the progress bar on for every Python program that it takes for a shell.
    unwanted = {} if submitted() else {"spark.ui.showConsoleProgress": "false", "spark.app.name": "sparkfair"}
    return {name: value for name, value in ours.items() if not theirs.contains(name)} | unwanted


def _has_metastore(settings: Iterable[str]) -> bool:
    """Spark's shells use a Hive metastore unasked, and programs must ask. Asking for none would make one here."""
    named = any(map(_NAMES_A_METASTORE.match, settings)) or on_classpath("hive-site.xml")
    return (named or os.path.isdir("metastore_db")) and on_classpath("org/apache/hadoop/hive/conf/HiveConf.class")


def _quiet_jvm() -> Any:
    """Launch the JVM with its output in a nameless file, from which a failure to start is explained."""
    from pyspark import SparkConf
    from pyspark.java_gateway import launch_gateway

    home = os.environ.get("JAVA_HOME")
    if not shutil.which("java", path=os.path.join(home, "bin") if home else None):
        where = f"JAVA_HOME ({home}) holds none" if home else "there is none on the PATH"
        raise SparkfairError(
            f"Spark needs Java 17, and {where}. Install it (apt-get install openjdk-17-jre-headless, or "
            "brew install openjdk@17), or set JAVA_HOME."
        )
    configured = any(name in os.environ for name in ("SPARK_HOME", "SPARK_CONF_DIR", "SPARK_DRIVER_MEMORY"))
    conf = SparkConf(loadDefaults=False).setAll([] if configured else list(_OWN_JVM.items()))
    with tempfile.TemporaryFile() as log:
        try:
            return launch_gateway(conf, popen_kwargs={"stdout": log, "stderr": log})
        except (RuntimeError, OSError) as error:
            log.seek(0)
            lines = [line for line in log.read().decode(errors="replace").splitlines() if not line.startswith("\tat ")]
            cause = " ".join(" ".join(lines[-2:]).split()) or str(error)
            raise SparkfairError(f"Spark did not start (it needs Java 17 or later): {cause}") from None
