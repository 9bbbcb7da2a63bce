"""Write a report's tidy tables to a folder or a catalog. A rerun replaces its own rows and no others."""

from __future__ import annotations

import uuid

import pyarrow as pa

from sparkfair.errors import DataError
from sparkfair.io import locations, storage
from sparkfair.io.catalogs import quoted
from sparkfair.io.files import in_catalog
from sparkfair.nightly.tidy import tidy
from sparkfair.report.report import Report
from sparkfair.spark.failures import spark_errors
from sparkfair.spark.sessions import session
from sparkfair.spark.transfer import to_spark


def write_tables(report: Report, destination: locations.Location) -> None:
    """Add a run's results to the tables of `tidy.SCHEMAS`.

    A folder gets Parquet under `runs/`, `groups/` and so on. A dotted name such as `main.audit.loans`
    gets the catalog tables `main.audit.loans_runs`, `main.audit.loans_groups` and so on.
    """
    key, tables = tidy(report.to_dict())
    if in_catalog(destination):
        with spark_errors(f"Spark cannot write the tables {destination}_…"):
            _write_to_catalog(str(destination), key, tables)
        return
    for name, table in tables.items():
        folder = locations.join(destination, name, f"run_key={key}")
        if storage.writes_folders(folder):
            with spark_errors(f"Spark cannot write the table {name!r}"):
                to_spark(table, session()).coalesce(1).write.mode("overwrite").parquet(folder)
        else:
            storage.write_bytes(locations.join(folder, "part-0.parquet"), storage.parquet_bytes(table))


def _write_to_catalog(prefix: str, key: str, tables: dict[str, pa.Table]) -> None:
    spark = session()
    frames = {quoted(f"{prefix}_{name}"): to_spark(table, session()).coalesce(1) for name, table in tables.items()}
    present = [name for name in frames if spark.catalog.tableExists(name)]
    for name in present:
        if spark.table(name).dtypes != [*frames[name].dtypes, ("run_key", "string")]:
            raise DataError(f"The table {name!r} exists and is not a table of results. Choose another name.")
    for name, frame in frames.items():
        if name not in present:
            empty = frame.limit(0).selectExpr("*", "'' AS run_key")
            empty.write.mode("ignore").partitionBy("run_key").saveAsTable(name)
        view = f"sparkfair_{uuid.uuid4().hex}"
        frame.createTempView(view)
        try:
            # With the partition named, no setting of the session can widen what is replaced.
            spark.sql(f"INSERT OVERWRITE TABLE {name} PARTITION (run_key = '{key}') SELECT * FROM {view}")
        finally:
            spark.catalog.dropTempView(view)
