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
        listed = self._metadata("files", version)
        fields = listed.schema["partition"].dataType.names if "partition" in listed.columns else []  # type: ignore[attr-defined]
        values = (f"CAST(partition.{identifier(field)} AS STRING)" for field in fields)
        # One Puffin file holds the deletion vectors of many data files, and some of them may be superseded.
        rows = listed.selectExpr("content", "file_path", "file_size_in_bytes", "record_count", *values).collect()
        deletes: dict[tuple[Any, ...], list[tuple[str, int]]] = defaultdict(list)
        for content, path, _, records, *partition in rows:
            if content != _DATA:
                deletes[tuple(partition)].append((path, records))
        # A delete file applies within its partition or, if it has none, everywhere.
        everywhere = deletes.get((None,) * len(fields), [])
        marks = {partition: fingerprint(sorted(own + everywhere)) for partition, own in deletes.items()}
        otherwise = fingerprint(sorted(everywhere)) if everywhere else ""
        schema = fingerprint(self.read(version, {}).dtypes)
        return [
            LiveFile(
                path,
                size,
                {field: value for field, value in zip(fields, partition, strict=True) if value is not None},
                marks.get(tuple(partition), otherwise),
                schema,
            )
            for content, path, size, _, *partition in sorted(rows, key=lambda row: row[1])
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
