"""Refuse files that a log, or Databricks' markers, may have taken out of their table."""

from __future__ import annotations

import json
import os
import posixpath
import re
from collections import defaultdict
from collections.abc import Sequence

from sparkfair.errors import DataError
from sparkfair.io import storage
from sparkfair.io.listing import STREAM, File, any_log_for_spark, exists_for_spark, literally, table_log
from sparkfair.io.locations import join
from sparkfair.spark.failures import Outage, spark_errors
from sparkfair.spark.platforms import databricks_client, on_databricks
from sparkfair.text import redacted

_KINDS = {
    "delta": "a Delta table",
    "iceberg": "an Iceberg table",
    "hudi": "a Hudi table",
    STREAM: "the output of a streaming job",
}
_TRANSACTION = re.compile(r"-tid-(\d+)-")
_TEXT_FILES = re.compile(r"\.(csv|tsv|txt|xlsx?|jsonl)(\.\w+)?$", re.IGNORECASE)


def refuse_parts_of_tables(files: Sequence[File]) -> None:
    """Refuse files that lie anywhere inside a folder with a log."""
    local = files[0].is_local
    folders = _folders_above(files, local)
    if not local and _surely_none(folders):
        return
    for folder in folders:
        kind = table_log(folder, local=True) if local else _log_if_allowed(folder)
        inside = [file for file in files if file.path.startswith(folder)] or files if kind else ()
        # Table formats hold no text, so an export that was put beside one is not a part of it.
        if kind and (kind == STREAM or not all(_TEXT_FILES.search(file.path) for file in inside)):
            raise DataError(
                f"{redacted(folder)!r} is {_KINDS[kind]}, so its files may hold rows that were deleted or never "
                "committed. Give that folder alone as the data, and choose its rows with `where`."
            )


def _folders_above(files: Sequence[File], local: bool) -> list[str]:
    """Every folder that holds one of the files at any depth, outermost first.

    In a remote store each costs some requests, so there the first and the last stand for all partition folders.
    """
    parents = sorted({os.path.dirname(file.path) if local else file.path.rpartition("/")[0] for file in files})
    if local:
        parents += {os.path.realpath(parent) for parent in parents}
    else:
        parents = [parents[0], parents[-1], *(re.sub(r"(/[^/]*=[^/]*)+$", "", parent) for parent in parents)]
    found = set()
    for folder in parents:
        while folder not in found and not re.fullmatch(r"(\w+:)?/*", folder):
            found.add(folder)
            folder = os.path.dirname(folder) if local else folder.rpartition("/")[0]
    return sorted(found)


def _surely_none(folders: Sequence[str]) -> bool:
    stores = defaultdict(list)
    for folder in folders:
        stores[folder.partition("//")[2].partition("/")[0]].append(folder)
    try:
        with spark_errors("Spark cannot list"):
            return not any(map(any_log_for_spark, stores.values()))
    except Outage:
        raise
    except DataError:
        return False


def _log_if_allowed(folder: str) -> str | None:
    """Access is often granted to one folder of a bucket, and not to those above it."""
    try:
        with spark_errors("Spark cannot list"):
            return table_log(folder, local=False)
    except Outage:
        raise
    except DataError:
        return None


def refuse_uncommitted(files: Sequence[File], globbed: bool) -> None:
    """Databricks leaves the files of failed and overwritten jobs in place, and only its own Spark skips them."""
    folders: dict[str, list[File]] = defaultdict(list)
    for file in files:
        folders[file.path.replace(os.sep, "/").rpartition("/")[0]].append(file)
    # Its listing follows the markers, unless a glob names the files themselves.
    if not files[0].is_local and (on_databricks() or databricks_client()) and not globbed:
        return
    for folder, held in folders.items():
        names = [posixpath.basename(file.path.replace(os.sep, "/")) for file in held]
        if any(map(_TRANSACTION.search, names)) and (stale := _stale(folder, names)):
            raise DataError(
                f"By Databricks' _started_ and _committed_ markers, {redacted(join(folder, stale[0]))!r} may be left "
                "over from a job that failed, is running or was overwritten. Run VACUUM on the folder, or read it "
                "on Databricks with Spark and pass the DataFrame."
            )


def _stale(folder: str, names: Sequence[str]) -> list[str]:
    jobs = {name: found[1] if (found := _TRANSACTION.search(name)) else None for name in names}
    markers = storage.markers(folder, ("_started_", "_committed_"))
    if markers is None:  # they cannot be read, so only the work of a single finished job is beyond doubt
        [job, *others] = set(jobs.values())
        marked = exists_for_spark(join(literally(folder), "_{started,committed}_*"))
        finished = not others and exists_for_spark(join(literally(folder), f"_committed_{job}"))
        return list(names) if marked and not finished else []
    commits = {}
    for marker, text in markers.items():
        if marker.startswith("_committed_"):
            try:
                commits[marker.removeprefix("_committed_")] = json.loads(text)
            except ValueError:  # it is still being written
                continue
    removed = {name for commit in commits.values() for name in commit.get("removed", ())}

    def uncommitted(name: str, job: str | None) -> bool:
        return name not in commits[job].get("added", ()) if job in commits else f"_started_{job}" in markers

    return [name for name, job in jobs.items() if name in removed or uncommitted(name, job)]
