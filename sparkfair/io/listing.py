"""List files, on this machine or wherever Spark can reach, and tell what their folders say."""

from __future__ import annotations

import glob
import os
import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any
from urllib.parse import unquote

from sparkfair.io.locations import for_spark, is_hidden, join
from sparkfair.spark.internals import Hadoop
from sparkfair.spark.platforms import hadoop_serves
from sparkfair.spark.sessions import session
from sparkfair.text import redacted

STREAM = "stream"
TABLE_LOGS = {
    "_delta_log": "delta",
    "metadata/*.metadata.json": "iceberg",
    ".hoodie/hoodie.properties": "hudi",
    "_spark_metadata/*": STREAM,
}
"""A folder with one of these inside has a log that says which files count. Reading them all would count others."""
COMPRESSED = re.compile(r"\.(gz|bz2|zst)$", re.IGNORECASE)
_JAVA_NUMBER = re.compile(r"\s*[+-]?((\d+\.?\d*|\.\d+)(e[+-]?\d+)?[df]|0x[\da-f.]+p[+-]?\d+[df]?)\s*", re.IGNORECASE)


@dataclass(frozen=True, order=True)
class File:
    path: str
    root: str
    """The folder that was listed. Below it, names of the form key=value are columns."""
    size: int
    modified_ns: int

    @property
    def name(self) -> str:
        """For messages."""
        return redacted(self.path)

    @property
    def below(self) -> str:
        """The path below `root`."""
        return self.path.removeprefix(self.root).replace(os.sep, "/").lstrip("/")

    @property
    def is_local(self) -> bool:
        """False if Spark listed it, and so must read it."""
        return os.path.isabs(self.path)

    @property
    def compressed(self) -> bool:
        return bool(COMPRESSED.search(self.path))

    @property
    def folders(self) -> list[str]:
        return self.below.split("/")[:-1]

    @property
    def partition(self) -> dict[str, str | None]:
        pairs = (map(unquote, folder.split("=", 1)) for folder in self.folders if "=" in folder)
        return {key: None if value == "__HIVE_DEFAULT_PARTITION__" else value for key, value in pairs}


def text_keys(files: Iterable[File]) -> set[str]:
    """The partition columns with a value that Java alone takes for a number. Spark would read 1D and 1F both as 1."""
    folders = {file.path.rpartition("/")[0]: file for file in files}
    pairs = (pair for file in folders.values() for pair in file.partition.items())
    return {key for key, value in pairs if value and _JAVA_NUMBER.fullmatch(value)}


def list_locally(path: str, root: str) -> Iterator[File]:
    """The file at `path`, or those below it in order, but for the ones that Spark hides."""
    try:
        if os.path.isdir(path):
            for name in sorted(os.listdir(path)):
                if not is_hidden(name):
                    yield from list_locally(os.path.join(path, name), root)
        else:
            status = os.stat(path)
            # A copy can bring its old modification time along, but not its status time.
            yield File(path, root, status.st_size, max(status.st_mtime_ns, status.st_ctime_ns))
    except FileNotFoundError:
        if os.path.lexists(path):  # a broken link, and not a file that was removed meanwhile
            raise


def list_with_spark(patterns: Sequence[str], base: str | None = None, *, with_empty: bool = False) -> list[File]:
    """The files at or below some paths or globs, by default those that are not empty. None is opened."""
    scanned = scan(patterns)
    rows = scanned.selectExpr("path", "length", "unix_micros(modificationTime)").collect()
    # Whether an empty file gives a row depends on the store.
    found = dict.fromkeys(map(_plain_uri, scanned.inputFiles() if with_empty else ()), (0, 0))
    found |= {_plain_uri(uri): (size, micros) for uri, size, micros in rows if size}
    roots, files = [_root_pattern(path) for path in ([base] if base else patterns)], []
    for path, (size, micros) in sorted(found.items()):
        root = next((match[0] for root in roots if (match := root.match(path))), path)
        files.append(File(path, root, size, micros * 1000))
    return files


def _plain_uri(uri: str) -> str:
    return re.sub(r"^file:/+", "file:/", unquote(uri))


def scan(patterns: Sequence[str]) -> Any:
    return session().read.format("binaryFile").option("recursiveFileLookup", "true").load(list(patterns))


def exists_for_spark(pattern: str) -> bool:
    from pyspark.errors import AnalysisException

    if hadoop_serves(spark := session()):  # it lists no folder that matches, and logs no warning
        return Hadoop(spark, pattern).matches()
    try:
        # Given one path alone, Spark first looks for a stream's log in it, and logs a stack trace if it is absent.
        scan([pattern, pattern]).isStreaming  # noqa: B018 (Connect analyses a plan only when asked)
    except AnalysisException as error:
        if "PATH_NOT_FOUND" not in str(error):
            raise
        return False
    return True


def table_log(folder: str, *, local: bool) -> str | None:
    """The format of the log that the folder holds, if it holds one."""
    if not local and not any_log_for_spark([folder]):
        return None
    for log, name in TABLE_LOGS.items():
        if _holds(folder, log) if local else exists_for_spark(join(literally(folder), log)):
            return name
    return None


def _holds(folder: str, pattern: str) -> bool:
    """A lake has thousands of folders, and a glob costs several times as much as a look for its first name."""
    first = f"{folder}/{pattern.partition('/')[0]}"
    return os.access(first, os.F_OK) and bool(glob.glob(f"{glob.escape(folder)}/{pattern}"))


def any_log_for_spark(folders: Sequence[str]) -> bool:
    """Whether any of some folders, all in one store, holds a log. It takes one call of Spark."""
    parts = [re.split(r"(?<=[^:/])/|(?<=:)/(?!/)|(?<=://)/", f"{literally(folder)}/", maxsplit=1) for folder in folders]
    logs = (join(below, log).lstrip("/").replace(",", "\\,") for _, below in parts for log in TABLE_LOGS)
    return bool(parts) and exists_for_spark(f"{parts[0][0]}/{{{','.join(logs)}}}")


def literally(path: str) -> str:
    """A path that Spark will not take for a glob, nor look for on another filesystem."""
    return re.sub(r"[\[\]{}*?\\]", r"\\\g<0>", for_spark(path))


def is_glob(path: str) -> bool:
    return bool(re.search(r"[*?\[{]", path))


def _root_pattern(path: str) -> re.Pattern[str]:
    """Matches a listed file's path up to the end of the folder that `path`, perhaps a glob, names."""
    parts = [part for part in re.sub(r"^\w+:(//[^/]*)?", "", path).split("/") if part not in ("", ".", "..")]
    folders = "".join("/[^/]+" if re.search(r"[*?\[{\\]", part) else f"/{re.escape(part)}" for part in parts)
    return re.compile(f"(?:\\w+:(?://[^/]*)?)?.*?{folders}(?=/|$)")
