"""Find the files behind a location, and tell their format."""

from __future__ import annotations

import glob
import os
import re
from collections.abc import Iterable
from dataclasses import dataclass

from sparkfair.errors import DataError, listing
from sparkfair.io.listing import COMPRESSED, STREAM, File, list_locally, table_log
from sparkfair.io.locations import Location, is_hidden
from sparkfair.io.source import Source, describe

FORMATS = {
    **dict.fromkeys(("csv", "tsv", "tab", "psv", "txt", "dat", "data"), "csv"),
    **dict.fromkeys(("parquet", "parq", "pq"), "parquet"),
    **dict.fromkeys(("json", "jsonl", "ndjson"), "json"),
    **{name: name for name in ("orc", "avro")},
    **dict.fromkeys(("xlsx", "xlsm", "xls", "ods"), "excel"),
    **{"dta": "stata", "sas7bdat": "sas", "xpt": "sas"},
}
NOT_FOR_SPARK = ("excel", "stata", "sas")
_TABLE_NAME = re.compile(r"(\w+|`[^`]+`)(\.(\w+|`[^`]+`))*")
_CATALOG_NAME = re.compile(r"(?:(?:\w+|`[^`$]+`)\.)+\w+")


@dataclass(frozen=True)
class Found:
    format: str
    roots: list[str]
    files: list[File]
    """Empty for a format that knows its own files."""
    streamed: bool = False
    """Whether a streaming job wrote it, with a log of the files that it committed. Spark reads that log."""


def is_table(source: Source) -> bool:
    """Whether the location names a catalog table. A name that could be a file's is taken for one."""
    if source.format:
        return source.format.lower() == "table"
    name, *others = source.paths
    like_file = os.path.exists(name) or _extension(name) in (*FORMATS, "zip")
    return not others and not like_file and bool(_TABLE_NAME.fullmatch(name))


def find_locally(source: Source) -> Found | None:
    """What the location holds on this machine, or None if some part of it is not here."""
    matched = [_matches(path) for path in source.paths]
    if not all(matched):
        return None
    roots = list(dict.fromkeys(root for roots in matched for root in roots))
    logs = [log for root in roots if os.path.isdir(root) and (log := table_log(root, local=True))]
    chosen = source.format.lower() if source.format else next((log for log in logs if log != STREAM), None)
    if chosen and chosen not in FORMATS.values():
        return Found(chosen, roots, [])
    base = source.settings.get("basepath")
    files: dict[str, File] = {}
    try:
        for root in roots:
            folder = os.path.abspath(base or (root if os.path.isdir(root) else os.path.dirname(root)))
            files |= {file.path: file for file in list_locally(root, folder) if file.size}
    except OSError as error:
        raise DataError(f"{error.filename!r} cannot be opened: {error.strerror}.") from None
    if not files:
        raise DataError(f"{describe(source)!r} is empty: it has no header and no rows.")
    _refuse_twins(files)
    return Found(chosen or format_of(list(files.values())), roots, list(files.values()), STREAM in logs)


def _refuse_twins(paths: Iterable[str]) -> None:
    first: dict[str, str] = {}
    for path in paths:
        if (twin := first.setdefault(os.path.realpath(path), path)) != path:
            raise DataError(
                f"{path!r} and {twin!r} are one file, by way of a link, and its rows would be counted twice. "
                "Give a path or a glob that reaches only one of them."
            )


def format_of(files: list[File]) -> str:
    """The one format that the files' names show."""
    examples = {FORMATS.get(_extension(file.path)): file for file in files}
    if len(examples) > 1:
        raise DataError(
            f"The files are of several kinds, such as {listing(file.name for file in examples.values())}. Choose "
            "one kind with a glob (folder/*.csv), or set `format` if they are all alike."
        )
    [(name, file)] = examples.items()
    if name:
        return name
    if _extension(file.path) == "zip":
        raise DataError(f"{file.name!r} is an archive. Unpack it, and give the table in it.")
    raise DataError(f"The name {file.name!r} does not show a format. Set `format`, such as csv or parquet.")


def _matches(path: str) -> list[str]:
    """The path itself if it exists, or else what it matches as a glob."""
    path = os.path.expanduser(path)
    if os.path.exists(path):
        return [os.path.abspath(path)]
    found = [] if "://" in path else sorted(glob.glob(path))
    return [os.path.abspath(match) for match in found if not is_hidden(os.path.basename(match))]


def _extension(path: str) -> str:
    return os.path.splitext(COMPRESSED.sub("", path))[1][1:].lower()


def in_catalog(destination: Location) -> bool:
    return isinstance(destination, str) and bool(_CATALOG_NAME.fullmatch(destination)) and is_table(Source(destination))
