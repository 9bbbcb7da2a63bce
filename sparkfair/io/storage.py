"""List, read and atomically write small files on any filesystem that Spark can reach.

A path with no scheme, or with `file:`, is this machine's (FUSE mounts such as /Volumes included) and
needs no JVM. Any other goes through the Spark session, by one of the ways in `remote`.
"""

from __future__ import annotations

import contextlib
import hashlib
import io
import json
import os
import stat
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any

from sparkfair.errors import DataError
from sparkfair.io import remote
from sparkfair.io.listing import File, exists_for_spark, list_locally, list_with_spark, literally
from sparkfair.io.locations import Location, for_spark, join, local_path
from sparkfair.spark.failures import outage_in
from sparkfair.text import redacted


def list_files(location: Location) -> list[File]:
    """Every file at or below `location`, in order, but for those that Spark hides (`_x`, `.x`)."""
    with _failures("list", location):
        if path := local_path(location):
            found = list(list_locally(os.path.abspath(path), os.path.abspath(path)))
        else:
            pattern = literally(join(location))
            found = list_with_spark([pattern]) if exists_for_spark(pattern) else []
    # Under Connect a file is a folder of its versions, of which the newest comes last.
    newest = {remote.VERSION.sub("", file.path): file for file in found}
    return sorted(replace(file, path=path) for path, file in newest.items())


def read_bytes(location: Location) -> bytes:
    with _failures("read", location):
        return _filesystem(location).read()


def write_bytes(location: Location, data: bytes, *, private: bool = False) -> None:
    """Create or replace a file, and its folders. No reader ever sees a part of it.

    A `private` one is closed to all but its owner and its group, on a filesystem that has such modes.
    """
    with _failures("write", location):
        _filesystem(location).write(data, private)


def write_text(location: Location, text: str) -> None:
    write_bytes(location, text.encode())


def parquet_bytes(table: Any, **options: Any) -> bytes:
    import pyarrow.parquet as pq  # slow to load

    sink = io.BytesIO()
    pq.write_table(table, sink, **options)
    return sink.getvalue()


def delete(location: Location) -> None:
    """Remove a file if it is there."""
    with _failures("delete", location):
        _filesystem(location).delete()


def writes_folders(location: Location) -> bool:
    """Whether a table here is best written by Spark's own writer, as under Spark Connect."""
    return isinstance(_filesystem(location), remote.ThroughSpark)


def is_folder_of_versions(location: Location) -> bool:
    """Whether a text file that is written here becomes a folder."""
    return type(_filesystem(location)) is remote.ThroughSpark


def markers(folder: str, prefixes: tuple[str, ...]) -> dict[str, bytes] | None:
    """The content of a folder's hidden files whose names begin so. None where only Spark's readers reach it."""
    with _failures("list", folder):
        return _filesystem(folder).markers(prefixes)


@contextlib.contextmanager
def _failures(verb: str, location: Location) -> Iterator[None]:
    try:
        yield
    except Exception as error:
        if not isinstance(error, OSError) and not type(error).__module__.startswith(("py4j", "pyspark", "databricks")):
            raise
        what = f"Cannot {verb} {redacted(os.fspath(location))!r}"
        cause = getattr(error, "strerror", None) or str(getattr(error, "java_exception", error)).split("\n")[0]
        raise outage_in(error, what) or DataError(f"{what}: {redacted(cause)}.") from error


def _filesystem(location: Location) -> _Local | remote.Remote:
    return _Local(path) if (path := local_path(location)) else remote.at(join(for_spark(location)))


class _Local:
    def __init__(self, path: Path) -> None:
        self.path = path

    def read(self) -> bytes:
        return self.path.read_bytes()

    def write(self, data: bytes, private: bool) -> None:
        if self.path.exists() and not self.path.is_file():  # a device or a pipe must not be replaced
            self.path.write_bytes(data)
            return
        target = self.path.resolve()
        target.parent.mkdir(parents=True, exist_ok=True)
        draft = target.with_name(remote.draft_name())
        try:
            with draft.open("xb") as stream:
                mode = (target if target.exists() else draft).stat().st_mode
                with contextlib.suppress(OSError):  # FUSE mounts have no modes
                    draft.chmod(mode & ~stat.S_IRWXO if private else mode)
                stream.write(data)
                stream.flush()
                os.fsync(stream.fileno())
            draft.replace(target)
        finally:
            draft.unlink(missing_ok=True)

    def delete(self) -> None:
        self.path.unlink(missing_ok=True)

    def markers(self, prefixes: tuple[str, ...]) -> dict[str, bytes]:
        return {path.name: path.read_bytes() for path in self.path.iterdir() if path.name.startswith(prefixes)}


def fingerprint(data: Any) -> str:
    """A short name for some plain data, by which a file that was made from it can be found."""
    return hashlib.sha256(json.dumps(data, sort_keys=True, default=str).encode()).hexdigest()[:16]
