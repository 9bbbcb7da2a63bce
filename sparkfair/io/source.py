"""A path or a catalog table with its reading options, and how to name any data in a report."""

from __future__ import annotations

import dataclasses
import os
from collections.abc import Mapping, Sequence
from typing import Any

from sparkfair.errors import OptionError
from sparkfair.io.locations import Location
from sparkfair.options.declared import Option, Options
from sparkfair.options.kinds import ANYTHING, TEXT, checked, choice
from sparkfair.text import redacted

_SETTINGS = checked("a mapping such as {'sep': ';'}", lambda value: isinstance(value, Mapping), "Mapping", "settings")


class Source(Options, kw_only=False):
    """Where data is, and how to read it."""

    topic = "reading the data"
    location: Option[Location | Sequence[Location]] = Option(
        ANYTHING, "a file, a folder, a glob, a list of these, or a catalog table's name", ""
    )
    format: Option[str | None] = Option(TEXT, "csv, parquet, table or any Spark format; by default the names decide")
    options: Option[Mapping[str, Any]] = Option(
        _SETTINGS, "reader options, such as sep=';' or encoding=cp1252", {}, flag="option"
    )
    where: Option[str | None] = Option(TEXT, "keep only the rows that meet a Spark SQL condition")
    engine: Option[str] = Option(
        choice("auto", "spark", "local"), "where to count; auto reads modest local files in process", "auto"
    )

    def __post_init__(self) -> None:
        if self.engine == "local" and self.where:
            raise OptionError("`where` is Spark SQL, so it cannot run with engine='local'. Drop one of the two.")
        if not self.paths or not (self.format or all(self.paths)):
            raise OptionError("The location of the data is empty. Give a path or a table's name.")

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Source) and dataclasses.astuple(self) == dataclasses.astuple(other)

    def __repr__(self) -> str:
        return f"Source({describe(self)!r})"  # options may hold a password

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
    where = f" where {data.where}" if data.where else ""
    return f"{redacted(first) or data.format}{more}{where}"
