"""A Delta table's versions and files, through Spark's public readers so that Connect serves too."""

from __future__ import annotations

import json
import re
from collections import defaultdict
from collections.abc import Iterable, Mapping
from typing import TYPE_CHECKING, Any
from urllib.parse import unquote

from sparkfair.io.listing import list_with_spark, literally
from sparkfair.io.locations import join
from sparkfair.io.storage import fingerprint
from sparkfair.io.versions import LiveFile, Versioned, current_at
from sparkfair.spark.sessions import session
from sparkfair.spark.sql import identifier

if TYPE_CHECKING:
    from pyspark.sql import DataFrame

# The parts of Delta's log protocol that decide which rows a version has.
_ACTIONS = """
    add struct<path: string, size: bigint, partitionValues: map<string, string>,
               deletionVector: struct<storageType: string, pathOrInlineDv: string, offset: int>>,
    remove struct<path: string>, metaData struct<id: string, schemaString: string>, sidecar struct<path: string>
"""
_COMMIT = re.compile(r"(\d{20})\.json")
_CHECKPOINT = re.compile(r"(\d{20})\.checkpoint(?:\.\d{10}\.(\d{10})|(\.[\w-]+))?\.(?:parquet|json)")


class Delta(Versioned):
    format = "delta"

    def version(self, as_of: str | None) -> int | None:
        history = f"DESCRIBE HISTORY {self.name or 'delta.' + identifier(self.folder)}"
        if as_of is not None:
            return current_at(as_of, session().sql(history), "timestamp", "version")
        return next((int(row["version"]) for row in session().sql(f"{history} LIMIT 1").collect()), None)

    def read(self, version: int | None, options: Mapping[str, str]) -> DataFrame:
        reader = session().read.options(**{**options, **({} if version is None else {"versionasof": str(version)})})
        return reader.table(self.name) if self.name else reader.format("delta").load(self.folder)

    def files(self, version: int) -> list[LiveFile] | None:
        """Replays the log from its last checkpoint. No data file is opened."""
        log = join(self.folder, "_delta_log")
        names = _segment((file.below for file in list_with_spark([literally(log)])), version)
        if names is None:
            return None
        actions = _actions(log, names)
        if sidecars := [action.sidecar.path.rpartition("/")[2] for _, action in actions if action.sidecar]:
            start = actions[0][0]
            actions = [(start, action) for _, action in _actions(join(log, "_sidecars"), sidecars)] + actions
        live: dict[str, Any] = {}
        # A commit that changes a file's deleted rows removes it and adds it again.
        for _, action in sorted(actions, key=lambda pair: (pair[0], pair[1].add is not None)):
            if action.remove:
                live.pop(action.remove.path, None)
            elif action.add:
                live[action.add.path] = action.add
        metadata = [action.metaData for _, action in actions if action.metaData][-1]
        fields = json.loads(metadata.schemaString)["fields"]
        columns = {f["metadata"].get("delta.columnMapping.physicalName", f["name"]): f["name"] for f in fields}
        schema = fingerprint([metadata.id, columns, [field["type"] for field in fields]])
        return [
            LiveFile(
                unquote(path) if re.match(r"\w+:/|/", path) else join(self.folder, unquote(path)),
                add.size,
                {columns.get(key, key): value or None for key, value in (add.partitionValues or {}).items()},
                fingerprint(add.deletionVector) if add.deletionVector else "",
                schema,
            )
            for path, add in sorted(live.items())
        ]


def _segment(names: Iterable[str], version: int) -> list[str] | None:
    """The last whole checkpoint up to `version` and each commit after it, or None if one of these is absent."""
    commits, checkpoints = {}, defaultdict(list)
    for name in names:
        if found := _COMMIT.fullmatch(name):
            commits[int(found[1])] = name
        elif (found := _CHECKPOINT.fullmatch(name)) and int(found[1]) <= version:
            checkpoints[int(found[1]), int(found[2] or 1), found[3]].append(name)
    whole = {at: parts for (at, size, _), parts in checkpoints.items() if len(parts) == size}
    start = max(whole, default=-1)
    later = range(start + 1, version + 1)
    return whole.get(start, []) + [commits[at] for at in later] if set(later) <= commits.keys() else None


def _actions(folder: str, names: list[str]) -> list[tuple[str, Any]]:
    """The actions in some files of the log, in order, each after the digits of its version."""
    found = []
    for kind in ("parquet", "json"):
        if paths := [literally(join(folder, name)) for name in names if name.endswith(kind)]:
            strict = {"mode": "FAILFAST", "ignoreCorruptFiles": "false", "ignoreMissingFiles": "false"}
            frame = session().read.load(paths, kind, _ACTIONS, **strict)
            found += [(row.file_name[:20], row) for row in frame.select("*", "_metadata.file_name").collect()]
    return sorted(found, key=lambda pair: pair[0])
