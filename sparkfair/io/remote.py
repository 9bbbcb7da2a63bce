"""The ways to read, replace and delete one small file that is not on this machine."""

from __future__ import annotations

import contextlib
import io
import re
import time
import uuid
from typing import Any

from sparkfair.io.listing import exists_for_spark, list_with_spark, literally, scan
from sparkfair.io.locations import join
from sparkfair.io.s3 import s3_of
from sparkfair.spark.internals import Hadoop
from sparkfair.spark.platforms import databricks_client, hadoop_serves, on_databricks
from sparkfair.spark.sessions import session

VERSION = re.compile(r"/sparkfair-\d+-\w+/part-[^/]+$")
_OBJECT_STORES = ("s3", "s3a", "s3n", "gs")
"""Here an upload replaces a file at once, and a rename is a copy."""


def at(location: str) -> Remote:
    spark = session()
    if hadoop_serves(spark):
        return ThroughHadoop(spark, location)
    if on_databricks():
        return OnDatabricks(spark, location)
    if databricks_client() and location.startswith("dbfs:/Volumes/"):
        return InVolume(spark, location)
    s3 = s3_of(spark, location)
    return InS3(spark, location, s3) if s3 else ThroughSpark(spark, location)


def draft_name() -> str:
    return f".sparkfair-{uuid.uuid4().hex}.tmp"


class ThroughHadoop(Hadoop):
    def read(self) -> bytes:
        if self.fs.getFileStatus(self.path).isDirectory():
            return self._versions.read()
        return self._content(self.path)

    def write(self, data: bytes, private: bool) -> None:
        fs, target = self.fs, self.path
        if fs.exists(target) and fs.getFileStatus(target).isDirectory():
            if len(fs.listStatus(target)) and not self._versions.stored():
                raise OSError("it is a folder")
            fs.delete(target, True)
        if target.toUri().getScheme() in _OBJECT_STORES:
            stream = fs.create(target, True)
            stream.write(bytearray(data))
            stream.close()  # which uploads, so it must not happen after a failure
        else:
            self._write_and_rename(data, private)

    def delete(self) -> None:
        if self.fs.exists(self.path):
            self.fs.delete(self.path, self.fs.getFileStatus(self.path).isDirectory() and bool(self._versions.stored()))

    def markers(self, prefixes: tuple[str, ...]) -> dict[str, bytes]:
        paths = (status.getPath() for status in self.fs.listStatus(self.path))
        return {path.getName(): self._content(path) for path in paths if path.getName().startswith(prefixes)}

    @property
    def _versions(self) -> ThroughSpark:
        """The file as a run under Spark Connect left it."""
        return ThroughSpark(session(), self.qualified)

    def _content(self, path: Any) -> bytes:
        with contextlib.closing(self.fs.open(path)) as stream:
            return bytes(self.jvm.org.apache.commons.io.IOUtils.toByteArray(stream))

    def _write_and_rename(self, data: bytes, private: bool) -> None:
        fs, target = self.fs, self.path
        draft, previous = (self.new_path(target.getParent(), draft_name()) for _ in range(2))
        try:
            with contextlib.closing(fs.create(draft, False)) as stream:
                if private:
                    fs.setPermission(draft, self.jvm.org.apache.hadoop.fs.permission.FsPermission("640"))
                stream.write(bytearray(data))
            if not fs.rename(draft, target):  # HDFS does not rename onto a file
                fs.rename(target, previous)
                if not fs.rename(draft, target):
                    fs.rename(previous, target)
                    raise OSError("the filesystem refused to rename a file")
                fs.delete(previous, False)
        finally:
            fs.delete(draft, False)


class ThroughSpark:
    """Spark's writers can only make folders. So a file is a folder of whole versions, and the newest counts."""

    def __init__(self, spark: Any, location: str) -> None:
        self.spark, self.location = spark, location

    def read(self) -> bytes:
        rows = scan([literally(self.location)]).select("path", "content").collect()
        if not rows:
            raise OSError("it is empty")
        # A plain file is written before the versions that it supersedes are removed.
        path, content = max(rows, key=lambda row: (not VERSION.search(row[0]), row[0]))
        if len(rows) > 1 and not any(VERSION.search(row[0]) for row in rows):
            raise OSError("it is a folder")
        return bytes(content[:-1] if VERSION.search(path) else content)  # the text writer ends with "\n"

    def write(self, data: bytes, private: bool) -> None:
        listed = self._listed()
        if any(listed) and not all(map(VERSION.fullmatch, listed)):
            raise OSError("it is a folder")
        if listed == [""]:  # a plain file, below which nothing can be written
            self._remove(self.location)
        frame = self.spark.createDataFrame([(bytearray(data),)], "content binary")
        version = join(self.location, f"sparkfair-{time.time_ns()}-{uuid.uuid4().hex[:8]}")
        frame.selectExpr("CAST(content AS STRING)").coalesce(1).write.text(version, compression="none", lineSep="\n")
        for older in filter(None, listed):
            self._remove(self.location + older.rpartition("/")[0])

    def delete(self) -> None:
        listed = self._listed()
        if listed and all(not name or VERSION.fullmatch(name) for name in listed):
            self._remove(self.location)

    def markers(self, prefixes: tuple[str, ...]) -> dict[str, bytes] | None:
        return None

    def stored(self) -> bool:
        """Whether there is a folder that holds versions, and nothing else."""
        listed = self._listed()
        return bool(listed) and all(map(VERSION.fullmatch, listed))

    def _listed(self) -> list[str]:
        """Each file's path after the location, which is empty for the location itself."""
        pattern = literally(self.location)
        files = list_with_spark([pattern]) if exists_for_spark(pattern) else []
        return [file.below and f"/{file.below}" for file in files]

    def _remove(self, path: str) -> None:
        """Overwriting with no rows leaves only an empty folder, which is the nearest that Spark has to deleting."""
        nothing = self.spark.range(0).selectExpr("id", "id AS part").write.partitionBy("part").mode("overwrite")
        settings = {"partitionOverwriteMode": "static", "mapreduce.fileoutputcommitter.marksuccessfuljobs": "false"}
        nothing.options(**settings).json(path)


class InS3(ThroughSpark):
    """Under Spark Connect, where this client has the keys."""

    def __init__(self, spark: Any, location: str, s3: Any) -> None:
        super().__init__(spark, location)
        self.s3, self.key = s3, location.partition("://")[2]

    def read(self) -> bytes:
        if self.s3.get_file_info(self.key).size is None:
            return super().read()
        with self.s3.open_input_stream(self.key, compression=None) as stream:
            return bytes(stream.read())

    def write(self, data: bytes, private: bool) -> None:
        below = self._below()
        if not all(map(VERSION.fullmatch, below)):
            raise OSError("it is a folder")
        with self.s3.open_output_stream(self.key, compression=None) as stream:
            stream.write(data)
        if below:
            self.s3.delete_dir_contents(self.key)

    def delete(self) -> None:
        if self.s3.get_file_info(self.key).is_file:
            self.s3.delete_file(self.key)
        elif (below := self._below()) and all(map(VERSION.fullmatch, below)):
            self.s3.delete_dir(self.key)

    def _below(self) -> list[str]:
        from pyarrow.fs import FileSelector

        found = self.s3.get_file_info(FileSelector(self.key, allow_not_found=True, recursive=True))
        return [file.path.removeprefix(self.key) for file in found if file.is_file and file.size]


class InVolume(ThroughSpark):
    """A Unity Catalog volume, from databricks-connect."""

    def write(self, data: bytes, private: bool) -> None:
        if self.stored():
            self._remove(self.location)
        self._files.upload(self.location, io.BytesIO(data), overwrite=True)

    def _remove(self, path: str) -> None:
        self._files.delete(path, recursive=True)

    @property
    def _files(self) -> Any:
        from databricks.sdk import WorkspaceClient

        return WorkspaceClient().dbfs


class OnDatabricks(ThroughSpark):
    """An external location or DBFS, from Databricks' own compute. dbutils writes text, and Spark the rest."""

    def write(self, data: bytes, private: bool) -> None:
        try:
            text = data.decode()
        except UnicodeDecodeError:
            super().write(data, private)
            return
        if self.stored():
            self._remove(self.location)
        self._files.put(self.location, text, True)

    def _remove(self, path: str) -> None:
        self._files.rm(path, True)

    @property
    def _files(self) -> Any:
        from databricks.sdk.runtime import dbutils

        return dbutils.fs


Remote = ThroughHadoop | ThroughSpark
