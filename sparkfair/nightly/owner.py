"""Whose state a folder holds, so that a second source cannot take over the first one's history."""

from __future__ import annotations

import json
import os
import re
from dataclasses import asdict, dataclass
from typing import Any
from urllib.parse import unquote

from sparkfair.errors import DataError, OptionError
from sparkfair.io import locations, storage
from sparkfair.io.files import is_table
from sparkfair.io.source import Source, describe
from sparkfair.io.storage import fingerprint
from sparkfair.text import redacted

_FORMAT_VERSION = 1


@dataclass(frozen=True)
class Owner:
    name: str | None
    source: str
    places: list[str]
    """Hashed, as a URL may hold a password."""

    @classmethod
    def of(cls, data: Any, name: str | None) -> Owner:
        paths = paths_of(data)
        in_catalog = isinstance(data, Source) and is_table(data)
        places = [path.lower().replace("`", "") if in_catalog else absolute(path) for path in paths if path]
        source = describe(data) if isinstance(data, Source) or not paths else redacted(paths[0])
        return cls(name, source, sorted(map(fingerprint, places)))

    @classmethod
    def load(cls, location: str) -> Owner:
        try:
            stored = json.loads(storage.read_bytes(location))
            return cls(stored["name"], stored["source"], list(map(str, stored["places"])))
        except (ValueError, KeyError, TypeError) as error:
            if isinstance(error, DataError):
                raise
            raise DataError(f"{location!r} is damaged. Delete it; no counts are lost.") from None

    def save(self, location: str) -> None:
        content = json.dumps({"format_version": _FORMAT_VERSION, **asdict(self)})
        storage.write_bytes(location, content.encode(), private=True)

    def admit(self, other: Owner, shares_a_day: bool, state: str) -> None:
        """Refuse `other` unless it is this audit again. Data that was moved still `shares_a_day` with the state."""
        if self.name and other.name:
            same = self.name == other.name
        else:
            same = shares_a_day or not (self.places and other.places) or not set(self.places).isdisjoint(other.places)
        if not same:
            mine, theirs = (repr(each.name if self.name and other.name else each.source) for each in (self, other))
            raise OptionError(
                f"The state in {state!r} is that of {mine}, and {theirs} would replace its history and results. "
                "Give each audit its own `state`. If this is the same audit, run it once with `recount`; a `name` "
                "then lets its location change."
            )


def paths_of(data: Any) -> list[str]:
    """Where `data` is read from, as far as can be told."""
    if isinstance(data, Source):
        return data.paths
    if hasattr(type(data), "inputFiles"):
        # The folder above the first key=value folder, or above Spark's part files, holds the table.
        return sorted({re.sub(r"/([^/]*=.*|part-[^/]*)$", "", unquote(path)) for path in data.inputFiles()})
    return Source(data).paths if isinstance(data, str | os.PathLike | list | tuple) else []


def absolute(location: str) -> str:
    path = locations.local_path(location)
    return str(path.resolve()) if path else location.rstrip("/")
