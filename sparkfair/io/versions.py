"""What the formats that keep versions of a table have in common."""

from __future__ import annotations

import datetime
from collections.abc import Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING, ClassVar

from sparkfair.errors import DataError

if TYPE_CHECKING:
    from pyspark.sql import DataFrame

_EPOCH = datetime.datetime(1970, 1, 1, tzinfo=datetime.timezone.utc)


@dataclass(frozen=True)
class LiveFile:
    """A data file of one version of a table. Where two are equal, they give the same rows."""

    path: str
    size: int
    partition: Mapping[str, str | None]
    """Text by column, or None for null. Iceberg names its own fields, such as decided_day for days(decided), and
    leaves out a null, which there may also mean that the file was written under another partitioning."""
    deletes: str
    """Changes whenever the rows that are marked as deleted in the file do. Empty if there are none."""
    schema: str
    """Changes with the table's columns, which can be renamed or dropped without touching a file."""


@dataclass(frozen=True)
class Versioned:
    """A table with a history, by its quoted name in a catalog or else by its folder."""

    format: ClassVar[str]
    folder: str
    name: str = ""

    def version(self, as_of: str | None) -> int | None:
        """The version that is current, or that a time or a name stands for. None if nothing was ever written."""
        raise NotImplementedError

    def read(self, version: int | None, options: Mapping[str, str]) -> DataFrame:
        raise NotImplementedError

    def files(self, version: int) -> list[LiveFile] | None:
        """None if the table's history does not tell."""
        raise NotImplementedError


def micros_of(as_of: str) -> int | None:
    """A time as microseconds since 1970, in UTC unless it has a zone. None if this is no time."""
    try:
        moment = datetime.datetime.fromisoformat(as_of.replace("Z", "+00:00"))
    except ValueError:
        return None
    since = moment.replace(tzinfo=moment.tzinfo or datetime.timezone.utc) - _EPOCH
    return since // datetime.timedelta(microseconds=1)


def current_at(as_of: str, history: DataFrame, time: str, version: str) -> int:
    """The last version in `history` that was made at or before a time."""
    if (micros := micros_of(as_of)) is None:
        raise DataError(
            f"`as_of` is {as_of!r}, which is no version of this table. Give its number, a time such as "
            "2025-01-31T18:00Z, or an Iceberg tag or branch."
        )
    made = sorted(history.selectExpr(f"unix_micros({time})", version).collect())
    if not (earlier := [row[1] for row in made if row[0] <= micros]):
        first = [f" Its history begins at {_EPOCH + datetime.timedelta(microseconds=row[0])}." for row in made[:1]]
        raise DataError(f"The table has no version as old as {as_of}.{''.join(first)}")
    return int(earlier[-1])
