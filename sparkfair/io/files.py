"""Find the files behind a location, and tell their format."""

from __future__ import annotations

import glob
import os
import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace

from sparkfair.errors import DataError, listing
from sparkfair.io.catalogs import parts_of
from sparkfair.io.listing import COMPRESSED, STREAM, File, is_glob, list_locally, list_with_spark, literally, table_log
from sparkfair.io.locations import Location, for_spark, is_hidden, is_url
from sparkfair.io.logs import refuse_parts_of_tables, refuse_uncommitted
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
TABLE_FORMATS = ("delta", "iceberg", "hudi")
_ALSO_TABLE_NAMES = ("data", "dat", "tab")


@dataclass(frozen=True)
class Found:
    format: str
    roots: list[str]
    files: list[File]
    """Empty for a format that knows its own files."""
    streamed: bool = False
    """Whether a streaming job wrote it, with a log of the files that it committed. Spark reads that log."""
    empty: Sequence[File] = ()
    """Files of no length, such as markers. They hold no rows, but Spark would look in them for a schema."""


def is_table(source: Source) -> bool:
    """Whether the location names a catalog table. A file that exists, or a name like loans.csv, does not."""
    if source.format:
        return source.format.lower() == "table"
    name, *others = source.paths
    like_file = os.path.exists(name) or _extension(name) in {*FORMATS, "zip"}.difference(_ALSO_TABLE_NAMES)
    return not others and not like_file and (len(parts_of(name)) > 1 or bool(re.fullmatch(r"\w+|`[^`]+`", name)))


def in_catalog(destination: Location) -> bool:
    """Whether result tables go to a catalog: a dotted name whose last part can take a suffix."""
    dotted = isinstance(destination, str) and len(parts_of(destination)) > 1 and "$" not in destination
    return dotted and not str(destination).endswith("`") and is_table(Source(destination))


def table_at(source: Source) -> Found | None:
    """The table that the location is the folder of, if it has a log. That outranks a format of files."""
    chosen, (path, *others) = (source.format or "").lower(), source.paths
    if others or not path or chosen not in ("", *FORMATS.values(), *TABLE_FORMATS):
        return None
    if is_url(path):
        folders = [] if is_glob(path) or _extension(path) == "csv" or COMPRESSED.search(path) else [path]
    else:
        folders = _matches(path)
    if len(folders) != 1:
        return None
    log = chosen if chosen in TABLE_FORMATS else table_log(folders[0], local=not is_url(path))
    return Found(log, [for_spark(folders[0])], []) if log else None


def find_locally(source: Source) -> Found | None:
    """What the location holds on this machine, or None if some part of it is not here."""
    matched = [_matches(path) for path in source.paths]
    if not all(matched):
        return None
    table = table_at(source)
    if table and table.format != STREAM:
        return table
    roots = list(dict.fromkeys(root for roots in matched for root in roots))
    chosen = source.format and source.format.lower()
    if chosen and chosen not in FORMATS.values():
        return Found(chosen, list(map(for_spark, roots)), [])
    base = source.settings.get("basepath")
    listed: dict[str, File] = {}
    try:
        for root in roots:
            folder = os.path.abspath(base or (root if os.path.isdir(root) else os.path.dirname(root)))
            listed |= {file.path: file for file in list_locally(root, folder)}
    except OSError as error:
        raise DataError(f"{error.filename!r} cannot be opened: {error.strerror}.") from None
    if not (files := [file for file in listed.values() if file.size]):
        raise DataError(f"{describe(source)!r} is empty: it has no header and no rows.")
    _refuse_twins(file.path for file in files)
    if not table:
        refuse_parts_of_tables(files)
        refuse_uncommitted(files, globbed=False)
    return Found(chosen or format_of(files), roots, files, bool(table), [f for f in listed.values() if not f.size])


def find_with_spark(source: Source) -> Found:
    """List a location that only Spark can reach, or whose log only Spark can follow. No file is opened."""
    chosen, table = source.format and source.format.lower(), table_at(source)
    if table and table.format != STREAM:
        return table
    if chosen and chosen not in FORMATS.values():
        return Found(chosen, source.paths, [])
    paths = table.roots if table else list(map(for_spark, source.paths))
    if table and literally(paths[0]) != paths[0]:
        raise DataError(f"Spark ignores a streaming job's log under a name such as {paths[0]!r}. Rename the folder.")
    base = source.settings.get("basepath")
    listed = list_with_spark(paths, base and for_spark(base), with_empty=True)
    files = [file if file.below else replace(file, root=file.path.rpartition("/")[0]) for file in listed if file.size]
    if not files:
        raise DataError(f"There are no data files in {describe(source)!r}, or only empty ones.")
    if not table:
        refuse_parts_of_tables(files)
        refuse_uncommitted(files, globbed=any(is_glob(path.rpartition("/")[2]) for path in paths))
    return Found(chosen or format_of(files), paths, files, bool(table), [f for f in listed if not f.size])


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
    if is_url(path):
        return []
    path = os.path.expanduser(path)
    if os.path.exists(path):
        return [os.path.abspath(path)]
    found = sorted(glob.glob(path))
    return [os.path.abspath(match) for match in found if not is_hidden(os.path.basename(match))]


def _extension(path: str) -> str:
    return os.path.splitext(COMPRESSED.sub("", path))[1][1:].lower()
