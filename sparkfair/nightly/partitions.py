"""See a source as days: tell cheaply which have changed, and read only those."""

from __future__ import annotations

import contextlib
import os
import re
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import replace
from typing import Any, Protocol

import numpy as np
import pandas as pd
import pyarrow as pa

from sparkfair.dates import Day, day_of
from sparkfair.engines.dataset import Dataset
from sparkfair.engines.local.counting import encode
from sparkfair.engines.local.dataset import LocalDataset
from sparkfair.engines.opening import open_dataset
from sparkfair.errors import DataError, OptionError
from sparkfair.io import locations, storage
from sparkfair.io.files import FORMATS, is_table
from sparkfair.io.listing import File, table_log
from sparkfair.io.source import Source
from sparkfair.io.storage import fingerprint
from sparkfair.values import folded

# With such a filter, the same files can give other rows tomorrow.
_UNSTEADY = re.compile(
    r"\b(current_\w+|curdate|localtimestamp|now|getdate|unix_timestamp|randn?|random|select)\b", re.I
)
_FEW_BYTES = 2**25  # Arrow has counted this much before Spark has planned a query
_DATE_ONLY = re.compile(r"[\d-]+")


class Partitions(Protocol):
    def fingerprints(self, days: Sequence[Day] | None = None) -> dict[Day, str]:
        """For each day that has data (of `days`, if given), text that changes when its rows do."""

    def table(self, days: Sequence[Day]) -> Dataset:
        """The rows of `days`, with the day's columns too."""


def partitions_of(data: Any, day: Sequence[str], columns: Sequence[str], trust_files: bool) -> Partitions:
    """Choose the cheapest way to notice every change."""
    if isinstance(data, str | os.PathLike | list | tuple):
        data = Source(data)
    columns = list(dict.fromkeys([*columns, *day]))
    trust_files &= isinstance(data, Source) and not _UNSTEADY.search(data.sql or "")
    if trust_files and (folders := Folders.of(data, day, columns)):
        return folders
    table = _opened(data, columns)
    if isinstance(table, LocalDataset):
        return InMemory(table.table, day, columns)
    from sparkfair.nightly.scanning import Scanned

    return Scanned(data, table, day, columns, trust_files)


def _opened(data: Any, columns: Sequence[str]) -> Dataset:
    table = open_dataset(data, columns)
    if table.design:
        raise DataError("The data is a stratified sample, whose design cannot be kept by day. Use a plain audit.")
    return table


def _fingerprint(files: Iterable[File]) -> str:
    return fingerprint(sorted((file.below, file.size, file.modified_ns) for file in files))


class Folders:
    """Plain files in folders named after the day. A listing shows what changed, and no file is opened."""

    def __init__(self, source: Source, day: Sequence[str], columns: Sequence[str]) -> None:
        self._source, self._day, self._columns = source, [folded(name) for name in day], columns
        self._root = source.paths[0]
        self._folders: dict[Day, list[str]] = {}
        self._listed: dict[Day, str] = {}
        self._bytes: dict[Day, int] = {}

    @classmethod
    def of(cls, source: Source, day: Sequence[str], columns: Sequence[str]) -> Folders | None:
        """None unless every file is in a day's folder, and no table log decides which files count."""
        plain = not source.format or source.format.lower() in FORMATS.values()
        if not plain or is_table(source) or len(source.paths) > 1 or re.search(r"[*?\[{]", source.paths[0]):
            return None
        found = cls(source, day, columns)
        here = locations.local_path(found._root)
        if table_log(str(here or found._root), local=bool(here)):
            return None
        files: dict[Day, list[File]] = defaultdict(list)
        for file in storage.list_files(found._root):
            if not file.size:
                continue
            if not (place := found._place(file)):
                return None
            files[place[0]].append(file)
            if place[1] not in found._folders.setdefault(place[0], []):
                found._folders[place[0]].append(place[1])
        found._listed = {day: _fingerprint(listed) for day, listed in files.items()}
        found._bytes = {day: sum(file.size for file in listed) for day, listed in files.items()}
        return found if files else None

    def fingerprints(self, days: Sequence[Day] | None = None) -> dict[Day, str]:
        def listed(folder: str) -> list[File]:
            files = storage.list_files(locations.join(self._root, folder))
            return [replace(file, root=file.root.removesuffix(folder)) for file in files if file.size]

        if days is None:
            return self._listed
        return {day: _fingerprint(f for folder in self._folders[day] for f in listed(folder)) for day in days}

    def table(self, days: Sequence[Day]) -> Dataset:
        root = str(locations.local_path(self._root) or self._root)
        folders = [locations.join(root, folder) for day in days for folder in self._folders[day]]
        options = {"basepath": root, **self._source.settings}
        source = replace(self._source, location=folders, options=options)
        if source.engine == "auto" and sum(self._bytes[day] for day in days) <= _FEW_BYTES:
            with contextlib.suppress(OptionError):  # only Spark can read or filter it
                return _opened(replace(source, engine="local"), self._columns)
        return _opened(source, self._columns)

    def _place(self, file: File) -> tuple[Day, str] | None:
        """A file's day, and the folder that settles it."""
        keys = [folded(key) for key in file.partition]
        if not set(self._day) <= set(keys):
            return None
        folders = file.folders[: 1 + max(map(keys.index, self._day))]
        if not all("=" in folder for folder in folders):
            return None
        values = dict(zip(keys, file.partition.values(), strict=True))
        parts = [values[column] for column in self._day]
        if None in parts:
            return None, "/".join(folders)
        written = "-".join(map(str, parts))
        return (day_of(written), "/".join(folders)) if _DATE_ONLY.fullmatch(written) else None


class InMemory:
    """A pandas or Arrow table, whose rows are hashed."""

    def __init__(self, table: Any, day: Sequence[str], columns: Sequence[str]) -> None:
        self._table, self._columns = in_one_piece(table), columns
        self._rows = rows_by_day(table, day)

    def fingerprints(self, days: Sequence[Day] | None = None) -> dict[Day, str]:
        frame = (LocalDataset(self._table) if days is None else self.table(days)).frame
        try:
            hashes = pd.util.hash_pandas_object(frame[list(self._columns)], index=False).to_numpy()
        except TypeError:
            raise DataError("A column holds lists or dicts, which cannot name a group or an outcome.") from None
        rows = self._rows
        if days is not None:
            ends = np.cumsum([len(rows[day]) for day in days])
            rows = dict(zip(days, np.split(np.arange(ends[-1]), ends[:-1]), strict=True))
        return {day: fingerprint([len(own), int(hashes[own].sum())]) for day, own in rows.items()}

    def table(self, days: Sequence[Day]) -> Dataset:
        return LocalDataset(self._table.take(np.concatenate([self._rows[day] for day in days])))


def in_one_piece(table: Any) -> Any:
    """Arrow joins all of a table's chunks for every `take`, which would make a take for each day quadratic."""
    return table.combine_chunks() if isinstance(table, pa.Table) else table


def rows_by_day(table: Any, day: Sequence[str]) -> dict[Day, np.ndarray]:
    """The positions of each day's rows in a local table."""
    columns = [encode(_as_dates(table[name]), name) for name in day]
    key = np.ravel_multi_index([c.codes for c in columns], [max(len(c.values), 1) for c in columns])
    codes, keys = pd.factorize(key)
    days: dict[Day, int] = {}
    positions = []
    for own in zip(*np.unravel_index(keys, [max(len(c.values), 1) for c in columns]), strict=True):
        values = [column.values[code] for column, code in zip(columns, own, strict=True)]
        written = values[0] if len(day) == 1 else None if pd.isna(values).any() else "-".join(map(_whole, values))
        positions.append(days.setdefault(day_of(written), len(days)))
    day_of_row = np.array(positions, np.int32)[codes]
    ends = np.cumsum(np.bincount(day_of_row, minlength=len(days)))
    return dict(zip(days, np.split(np.argsort(day_of_row, kind="stable"), ends)[:-1], strict=True))


def _whole(value: object) -> str:
    return str(value).strip().removesuffix(".0")


def _as_dates(column: Any) -> Any:
    """A time with a zone belongs to its day in UTC, and one without to the day written."""
    if isinstance(column, pd.Series):
        if column.dtype.kind != "M":
            return column
        column = pa.chunked_array([pa.array(column)])
    if pa.types.is_timestamp(column.type):
        return column.cast(pa.timestamp(column.type.unit)).cast(pa.date32())
    return column
