"""An Iceberg table's snapshots and files, from its metadata tables."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

from sparkfair.io.catalogs import parts_of, quoted
from sparkfair.io.storage import fingerprint
from sparkfair.io.versions import LiveFile, Versioned, current_at
from sparkfair.spark.sessions import session
from sparkfair.spark.sql import identifier

if TYPE_CHECKING:
    from pyspark.sql import DataFrame

_DATA = 0


class Iceberg(Versioned):
    format = "iceberg"

    def version(self, as_of: str | None) -> int | None:
        named = {row["name"]: row["snapshot_id"] for row in self._metadata("refs").collect()}
        if as_of is None:  # a session that stages its writes on a branch reads that branch
            return named.get(session().conf.get("spark.wap.branch", "main"), named.get("main"))
        if as_of in named:
            return int(named[as_of])
        return current_at(as_of, self._metadata("history"), "made_current_at", "snapshot_id")

    def read(self, version: int | None, options: Mapping[str, str]) -> DataFrame:
        spark = session()
        # Before Spark 4.1, a table read by name ignores versionAsOf without a word.
        older = tuple(map(int, spark.version.split(".")[:2])) < (4, 1)
        chosen = {} if version is None else {"snapshot-id" if older else "versionasof": str(version)}
        reader = spark.read.options(**{**options, **chosen})
        return reader.table(self.name) if self.name else reader.format("iceberg").load(self.folder)

    def files(self, version: int) -> list[LiveFile]:
        listed, columns = self._metadata("files", version), self.read(version, {}).dtypes
        fields = _fields(listed, "partition")
        values = (f"CAST(partition.{identifier(field)} AS STRING)" for field in fields)
        # A column that is dropped and added again keeps its name and type, but has no bytes in the older files.
        sizes = (f"readable_metrics.{identifier(name)}.column_size" for name in _fields(listed, "readable_metrics"))
        chosen = ["content", "file_path", "file_size_in_bytes", "record_count", f"xxhash64({', '.join(sizes)})"]
        rows = listed.selectExpr(*chosen, *values).collect()
        deletes: dict[tuple[Any, ...], list[tuple[str, int]]] = defaultdict(list)
        for content, path, _, records, _, *partition in rows:
            if content != _DATA:  # one Puffin file holds many deletion vectors, each with a row here
                deletes[tuple(partition)].append((path, records))
        # A delete file applies within its partition or, if it has none, everywhere.
        everywhere = deletes.get((None,) * len(fields), [])
        marks = {partition: fingerprint(sorted(own + everywhere)) for partition, own in deletes.items()}
        otherwise, schema = fingerprint(sorted(everywhere)) if everywhere else "", fingerprint(columns)
        return [
            LiveFile(
                path,
                size,
                {field: value for field, value in zip(fields, partition, strict=True) if value is not None},
                marks.get(tuple(partition), otherwise),
                f"{schema} {stored}",
            )
            for content, path, size, _, stored, *partition in sorted(rows, key=lambda row: row[1])
            if content == _DATA
        ]

    def _metadata(self, table: str, version: int | None = None) -> DataFrame:
        spark = session()
        if not self.name:
            reader = spark.read.format("iceberg")
            return (reader if version is None else reader.option("versionAsOf", version)).load(f"{self.folder}#{table}")
        # Spark would take a lone name, with the metadata table after it, for a schema.
        name = self.name if parts_of(self.name)[1:] else f"{quoted(spark.catalog.currentDatabase())}.{self.name}"
        return spark.sql(f"SELECT * FROM {name}.{table}" + ("" if version is None else f" VERSION AS OF {version}"))


def _fields(frame: Any, struct: str) -> list[str]:
    return frame.schema[struct].dataType.names if struct in frame.columns else []
