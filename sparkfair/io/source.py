"""A path or a catalog table with its reading options, and how to name any data in a report."""

from __future__ import annotations

import dataclasses
import datetime
import os
from collections.abc import Mapping, Sequence
from numbers import Integral
from typing import Any

from sparkfair.errors import OptionError
from sparkfair.io.locations import Location
from sparkfair.options.counting import values_by_column
from sparkfair.options.declared import Kind, Option, Options
from sparkfair.options.kinds import ANYTHING, TEXT, checked, choice, refuse
from sparkfair.text import joined, redacted
from sparkfair.values import Value, name_of

_ANY_FILTER = "any filter."
_RAW_VALUES = "A filter applies to the values as they are in the file, and not to the names that `recode` gives them."
_SETTINGS = checked("a mapping such as {'sep': ';'}", lambda value: isinstance(value, Mapping), "Mapping", "settings")


def _filter(option: str, value: Any) -> Any:
    if not isinstance(value, Mapping):
        return TEXT.read(option, value)
    kept = values_by_column(option, value)
    return kept if all(kept.values()) else refuse(option, "at least one value for each column", value)


def _version(option: str, value: Any) -> int | str:
    if isinstance(value, datetime.date):
        return value.isoformat()
    if isinstance(value, bool) or not isinstance(value, Integral | str) or str(value)[:1] in ("", "-"):
        refuse(option, "a version's number, a time, or an Iceberg tag or branch", value)
    return int(str(value)) if str(value).isascii() and str(value).isdigit() else str(value)


class Source(Options, kw_only=False):
    """Where data is, and how to read it."""

    topic = "reading the data"
    location: Option[Location | Sequence[Location]] = Option(
        ANYTHING, "a file, a folder, a glob, a list of these, or a catalog table's name", ""
    )
    format: Option[str | None] = Option(
        TEXT, "csv, parquet, excel, stata, sas, table or any Spark format; by default by name"
    )
    options: Option[Mapping[str, Any]] = Option(
        _SETTINGS, "reader options, such as sep=';' or encoding=cp1252", {}, flag="option"
    )
    where: Option[str | Mapping[str, Any] | None] = Option(
        Kind(_filter, "str | Mapping[str, Any]", "filter"),
        "keep only the rows that meet a Spark SQL condition, or that have these values by column",
    )
    engine: Option[str] = Option(
        choice("auto", "spark", "local"), "where to count; auto reads local files in process if it can", "auto"
    )
    as_of: Option[int | str | None] = Option(
        Kind(_version, "int | str | datetime", "text"),
        "read a Delta or Iceberg table as it was: a version's number, a time in UTC, or an Iceberg tag or branch",
    )

    def __post_init__(self) -> None:
        if self.engine == "local" and self.sql:
            raise OptionError(
                "`where` is Spark SQL here, so it cannot run with engine='local'. Give it as {column: values} "
                "(--keep COLUMN VALUE), or drop `engine`."
            )
        if self.engine == "local" and self.as_of is not None:
            raise OptionError("`as_of` is for Delta and Iceberg tables, which only Spark reads. Drop `engine`.")
        if not self.paths or not (self.format or all(self.paths)):
            raise OptionError("The location of the data is empty. Give a path or a table's name.")

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Source) and dataclasses.astuple(self) == dataclasses.astuple(other)

    def __repr__(self) -> str:
        return f"Source({describe(self)!r})"  # options may hold a password

    @property
    def sql(self) -> str | None:
        return self.where if isinstance(self.where, str) else None

    @property
    def kept(self) -> Mapping[str, Sequence[Value]]:
        return self.where if isinstance(self.where, Mapping) else {}

    @property
    def condition(self) -> str:
        """The filter in words, or "" if there is none."""
        kept = (f"{name} is {joined([name_of(value) for value in values], 'or')}" for name, values in self.kept.items())
        return self.sql or " and ".join(kept)

    def explaining(self, message: str) -> str:
        """An error's message, with this filter named if it may be the cause."""
        if self.where and _ANY_FILTER in message:
            return f"{message.replace(_ANY_FILTER, f'the filter ({self.condition}).')} {_RAW_VALUES}"
        if any(f"`recode`: Unknown attribute {name!r}" in message for name in self.kept) and _RAW_VALUES not in message:
            return f"{message} {_RAW_VALUES}"
        return message

    @property
    def paths(self) -> list[str]:
        many = self.location if isinstance(self.location, list | tuple) else [self.location]
        if not all(isinstance(path, str | os.PathLike) for path in many):
            raise OptionError(
                "Give the data as a Spark, pandas or Arrow table, a path or a catalog table's name, "
                f"not as {type(self.location).__name__}."
            )
        return [str(path) for path in many]

    @property
    def settings(self) -> dict[str, str]:
        """The options as Spark takes them: text, under names whose case does not matter."""
        given = {name.lower(): value for name, value in (self.options or {}).items() if value is not None}
        return {name: str(value).lower() if isinstance(value, bool) else str(value) for name, value in given.items()}


def describe(data: Any) -> str:
    """Say in a few words where `data` came from. Credentials are left out, and so are all options."""
    if isinstance(data, str | os.PathLike | list | tuple):
        data = Source(data)
    if not isinstance(data, Source):
        library = type(data).__module__.partition(".")[0]
        kinds = {"pyspark": "Spark DataFrame", "pyarrow": "Arrow table"}
        return kinds.get(library, f"{library} {type(data).__name__}")
    first, *others = data.paths
    more = f" and {len(others):,} more" if others else ""
    where = f" where {data.condition}" if data.where else ""
    version = "" if data.as_of is None else f" {'at version' if isinstance(data.as_of, int) else 'as of'} {data.as_of}"
    return f"{redacted(first) or data.format}{more}{version}{where}"
