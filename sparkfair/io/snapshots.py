"""Hold a table that has versions at one of them, for all the scans of an audit."""

from __future__ import annotations

import contextlib
import os
from collections.abc import Iterator
from dataclasses import replace
from typing import TYPE_CHECKING, Any

from sparkfair.errors import DataError, OptionError
from sparkfair.io import catalogs
from sparkfair.io.delta import Delta
from sparkfair.io.files import is_table, table_at
from sparkfair.io.iceberg import Iceberg
from sparkfair.io.source import Source, describe
from sparkfair.io.versions import LiveFile, Versioned
from sparkfair.spark.failures import Outage, spark_errors

if TYPE_CHECKING:
    from pyspark.sql import DataFrame

_FORMATS = {kind.format: kind for kind in (Delta, Iceberg)}
_NAME_A_VERSION = ("versionasof", "snapshot-id")
_CHOOSE_ROWS = {
    *_NAME_A_VERSION,
    *("timestampasof", "as-of-timestamp", "branch", "tag", "readchangefeed", "readchangedata", "start-snapshot-id"),
}
"""With one of these options of Spark's readers, the user has chosen what to read."""


def pinned(data: Any) -> Any:
    """A Delta or Iceberg table as a `Source` whose `as_of` is the number of one version. Other data as it is."""
    source = Source(data) if isinstance(data, str | os.PathLike | list | tuple) else data
    if not isinstance(source, Source) or isinstance(source.as_of, int):
        return data
    if source.as_of is not None:
        with spark_errors(f"Spark cannot read the history of {describe(source)}"):
            return replace(source, as_of=_required(source).version(source.as_of))
    if chosen := _CHOOSE_ROWS & source.settings.keys():
        number = source.settings[min(chosen)]
        return replace(source, as_of=int(number)) if chosen < set(_NAME_A_VERSION) and number.isdigit() else data
    with _if_allowed():
        table = _versioned(source)
        if table is None or (version := table.version(None)) is None:
            return data
        # An Iceberg snapshot may bring the columns that it was written with, and not today's.
        if table.read(version, source.settings).dtypes == table.read(None, source.settings).dtypes:
            return replace(source, as_of=version)
    return data


def live_files(source: Any) -> list[LiveFile] | None:
    """The data files of a table's pinned version, whatever the source's filter. Pin it first, to read the same one.

    None for other data, and for a table whose history this session may not read.
    """
    source = pinned(source)
    if isinstance(source, Source) and isinstance(source.as_of, int):
        with _if_allowed():
            return _required(source).files(source.as_of)
    return None


def read_version(source: Source) -> DataFrame:
    """All the rows of a source that is pinned."""
    assert isinstance(source.as_of, int)
    options = {name: value for name, value in source.settings.items() if name not in _NAME_A_VERSION}
    return _required(source).read(source.as_of, options)


def _required(source: Source) -> Versioned:
    if table := _versioned(source):
        return table
    raise OptionError(f"`as_of` needs a Delta or Iceberg table, and {describe(Source(source.location))} is neither.")


def _versioned(source: Source) -> Versioned | None:
    first, *others = source.paths
    if source.engine == "local" or others:
        return None
    named = (source.format or "").lower() == "iceberg" and catalogs.parts_of(first) and not os.path.exists(first)
    if named or is_table(source):
        details = catalogs.details(first)
        kind = _FORMATS.get(details.get("Provider", "").lower())
        return kind(details.get("Location", ""), catalogs.quoted(first)) if kind else None
    found = table_at(source)
    return _FORMATS[found.format](found.roots[0]) if found and found.format in _FORMATS else None


@contextlib.contextmanager
def _if_allowed() -> Iterator[None]:
    """Shared tables and those with row filters show no history. Reading the rows will report any other trouble."""
    try:
        with spark_errors("Spark cannot read the table's history"):
            yield
    except Outage:
        raise
    except DataError:
        pass
