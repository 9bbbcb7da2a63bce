"""List, read and atomically write small files on any filesystem that Spark can reach.

A path with no scheme, or with `file:`, is this machine's (FUSE mounts such as /Volumes included) and
needs no JVM. Any other goes through the Spark session, with the session's own credentials.
"""

from __future__ import annotations

import contextlib
import hashlib
import io
import json
import os
import re
import stat
import time
import uuid
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any

from sparkfair.errors import DataError
from sparkfair.io.listing import File, exists_for_spark, list_locally, list_with_spark, literally, scan
from sparkfair.io.locations import Location, join, local_path
from sparkfair.spark.internals import Hadoop, is_connect
from sparkfair.spark.sessions import session

_VERSION = re.compile(r"/sparkfair-\d+-\w+/part-[^/]+$")


def list_files(location: Location) -> list[File]:
    """Every file at or below `location`, in order, but for those that Spark hides (`_x`, `.x`)."""
    with _failures("list", location):
        if path := local_path(location):
            found = list(list_locally(os.path.abspath(path), os.path.abspath(path)))
        else:
            pattern = literally(join(location))
            found = list_with_spark([pattern]) if exists_for_spark(pattern) else []
    # Under Connect a file is a folder of its versions, of which the newest comes last.
    newest = {_VERSION.sub("", file.path): file for file in found}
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
    """Remove a file if it is there. Spark Connect cannot, and leaves it."""
    with _failures("delete", location):
        _filesystem(location).delete()


def writes_folders(location: Location) -> bool:
    """Whether a file written here becomes a folder of its versions, as under Spark Connect."""
    return isinstance(_filesystem(location), _Connect)


@contextlib.contextmanager
def _failures(verb: str, location: Location) -> Iterator[None]:
    try:
        yield
    except Exception as error:
        if not isinstance(error, OSError) and not type(error).__module__.startswith(("py4j", "pyspark")):
            raise
        cause = getattr(error, "strerror", None) or str(getattr(error, "java_exception", error)).split("\n")[0]
        raise DataError(f"Cannot {verb} {os.fspath(location)!r}: {cause}.") from error


def _filesystem(location: Location) -> _Local | _Hadoop | _Connect:
    if path := local_path(location):
        return _Local(path)
    spark = session()
    return (_Connect if is_connect(spark) else _Hadoop)(spark, join(location))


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
        draft = target.with_name(_draft_name())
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


class _Hadoop(Hadoop):
    def read(self) -> bytes:
        with contextlib.closing(self.fs.open(self.path)) as stream:
            return bytes(self.jvm.org.apache.commons.io.IOUtils.toByteArray(stream))

    def write(self, data: bytes, private: bool) -> None:
        fs, target = self.fs, self.path
        if fs.exists(target) and fs.getFileStatus(target).isDirectory():
            raise OSError("it is a folder")
        draft, previous = (self.new_path(target.getParent(), _draft_name()) for _ in range(2))
        try:
            with contextlib.closing(fs.create(draft, False)) as stream:
                if private:
                    fs.setPermission(draft, self.jvm.org.apache.hadoop.fs.permission.FsPermission("640"))
                stream.write(bytearray(data))
            if not fs.rename(draft, target):  # HDFS and object stores do not rename onto a file
                fs.rename(target, previous)
                if not fs.rename(draft, target) and fs.rename(previous, target):
                    raise OSError("the filesystem refused to rename a file")
                fs.delete(previous, False)
        finally:
            fs.delete(draft, False)

    def delete(self) -> None:
        self.fs.delete(self.path, False)


class _Connect:
    """Connect can only write folders. So a file is a folder of whole versions, and the newest counts."""

    def __init__(self, session: Any, location: str) -> None:
        self.session, self.location = session, location

    def read(self) -> bytes:
        rows = scan([literally(self.location)]).orderBy("path").select("path", "content").tail(1)
        if not rows:
            raise OSError("it is empty")
        path, content = rows[0]
        return bytes(content[:-1] if _VERSION.search(path) else content)  # the text writer ends with "\n"

    def write(self, data: bytes, private: bool) -> None:
        frame = self.session.createDataFrame([(bytearray(data),)], "content binary")
        version = join(self.location, f"sparkfair-{time.time_ns()}-{uuid.uuid4().hex[:8]}")
        frame.selectExpr("CAST(content AS STRING)").coalesce(1).write.text(version, compression="none", lineSep="\n")

    def delete(self) -> None:
        pass


def _draft_name() -> str:
    return f".sparkfair-{uuid.uuid4().hex}.tmp"


def fingerprint(data: Any) -> str:
    """A short name for some plain data, by which a file that was made from it can be found."""
    return hashlib.sha256(json.dumps(data, sort_keys=True, default=str).encode()).hexdigest()[:16]
