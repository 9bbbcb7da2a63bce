"""Every use of a private part of PySpark, each where the public API has nothing that serves."""

from __future__ import annotations

import re
from collections.abc import Callable
from typing import Any, Literal


def is_connect(spark: Any) -> bool:
    return ".connect." in type(spark).__module__


def explained(frame: Any, mode: Literal["formatted", "cost"]) -> str:
    """The public explain() only prints, and capturing stdout would take other threads' output too."""
    if is_connect(frame.sparkSession):
        return str(frame._explain_string(mode=mode))
    return str(frame.sparkSession._jvm.PythonSQLUtils.explainString(frame._jdf.queryExecution(), mode))


def logical_steps(frame: Any) -> set[str]:
    """The kinds of step in a classic session's optimized plan, and of relation that it scans.

    "Nondeterministic", "UDF" and "Subquery" stand for such expressions, wherever they are.
    """
    plan = frame._jdf.queryExecution().optimizedPlan()
    patterns = frame.sparkSession._jvm.org.apache.spark.sql.catalyst.trees.TreePattern
    kinds = {"UDF": [patterns.SCALA_UDF(), patterns.PYTHON_UDF()], "Subquery": [patterns.PLAN_EXPRESSION()]}
    steps = {kind for kind, each in kinds.items() if any(map(plan.containsPattern, each))}
    if not plan.deterministic():
        steps.add("Nondeterministic")
    waiting = [plan]
    while waiting:
        node = waiting.pop()
        steps.add(name := node.nodeName())
        if name in ("LogicalRelation", "DataSourceV2ScanRelation"):
            scanned = node.relation() if name == "LogicalRelation" else node.scan()
            steps.add("JDBC" if re.search(r"jdbc|V1ScanWrapper", scanned.getClass().getName()) else name)
        children = node.children()
        waiting += map(children.apply, range(children.size()))
    return steps


def physical_plan(frame: Any) -> Any:
    """A classic DataFrame's plan in the JVM, before code generation and adaptive execution wrap it."""
    return frame._jdf.queryExecution().sparkPlan()


def arrow_of(frame: Any) -> Any:
    """Spark 3.5 has no toArrow()."""
    if hasattr(type(frame), "toArrow"):
        return frame.toArrow()
    if is_connect(frame.sparkSession):
        client = frame.sparkSession.client
        return client.to_table(frame._plan.to_proto(client))[0]
    import pyarrow as pa
    from pyspark.sql.pandas.types import to_arrow_schema

    batches = frame._collect_as_arrow()
    return pa.Table.from_batches(batches) if batches else to_arrow_schema(frame.schema).empty_table()


def stack_trace(error: BaseException) -> str:
    return str(getattr(error, "_stackTrace", None) or getattr(error, "stackTrace", None) or "")


def start_jvm(launch: Callable[[], Any] | None) -> None:
    """Have a JVM before any session, so that its settings can be read. `launch` gives a gateway, if there is none."""
    from pyspark import SparkContext

    SparkContext._ensure_initialized(gateway=launch() if launch and not SparkContext._gateway else None)


def on_classpath(resource: str) -> bool:
    from pyspark import SparkContext

    jvm: Any = SparkContext._jvm
    return jvm.Thread.currentThread().getContextClassLoader().getResource(resource) is not None


class Hadoop:
    """A path's filesystem, with a classic session's own settings and credentials."""

    def __init__(self, session: Any, location: str) -> None:
        self.jvm = session._jvm
        self.new_path = self.jvm.org.apache.hadoop.fs.Path
        self.path = self.new_path(location)
        self.fs = self.path.getFileSystem(session._jsparkSession.sessionState().newHadoopConf())

    @property
    def qualified(self) -> str:
        return str(self.fs.makeQualified(self.path).toString())

    def matches(self) -> bool:
        """Whether anything is at the path, which may be a glob."""
        return bool(self.fs.globStatus(self.path))
