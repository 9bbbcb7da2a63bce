"""Plain files in folders named after the day. A listing shows what changed, and no file is opened for that."""

from __future__ import annotations

import contextlib
import itertools
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from functools import cached_property

from sparkfair.dates import Day
from sparkfair.engines.dataset import Dataset
from sparkfair.engines.local.dataset import LocalDataset
from sparkfair.engines.opening import open_dataset
from sparkfair.errors import DataError, OptionError
from sparkfair.io import locations, storage
from sparkfair.io.columns import matches
from sparkfair.io.files import FORMATS, is_table, table_at
from sparkfair.io.listing import File, is_glob
from sparkfair.io.opening import columns_in
from sparkfair.io.source import Source
from sparkfair.io.storage import fingerprint
from sparkfair.nightly.days import partition_key, shows_day
from sparkfair.nightly.partitions import Partitions, Piece, Reading, whole
from sparkfair.options.spec import Spec
from sparkfair.spark.sessions import spark_expected
from sparkfair.values import folded

_FEW_BYTES = 2**25  # Arrow has counted this much before Spark has planned a query


class Folders(Partitions):
    def __init__(self, reading: Reading, files: dict[Day, dict[str, list[File]]]) -> None:
        """`files` are those of each day, by the folder that settles the day."""
        super().__init__(reading)
        self._source: Source = reading.data
        self._root, self._files = self._source.paths[0], files

    @classmethod
    def of(cls, reading: Reading) -> Folders | None:
        """None unless every file is in a day's folder, and no table log decides which files count."""
        source = reading.data
        plain = not source.format or source.format.lower() in FORMATS.values()
        root, *others = source.paths
        if not plain or is_table(source) or others or is_glob(root) or source.as_of is not None or table_at(source):
            return None
        placed = defaultdict(list)
        for file in storage.list_files(root):
            if file.size:
                placed[_place(file, reading.day)].append(file)
        if not placed or None in placed:
            return None
        reading.calendar.settle(key for key, _ in filter(None, placed))
        files: dict[Day, dict[str, list[File]]] = defaultdict(dict)
        for key, folder in filter(None, placed):
            files[reading.calendar.day(key)][folder] = placed[key, folder]
        return cls(reading, files)

    def fingerprints(self, days: Sequence[Day] | None = None) -> dict[Day, str]:
        def listed(folder: str) -> list[File]:
            files = storage.list_files(locations.join(self._root, folder))
            return [replace(file, root=file.root.removesuffix(folder)) for file in files if file.size]

        if days is None:
            return {day: _fingerprint(self._listed(day)) for day in self._files}
        return {day: _fingerprint(file for folder in self._files[day] for file in listed(folder)) for day in days}

    def defined(self, day: Day) -> Spec:
        spec = self.reading.spec
        return self._opened([day], self._is_small([day]), spec.attributes or spec.columns[:1]).defining(spec)

    def refuse_lacking(self, days: Sequence[Day], column: str) -> None:
        for day in days:
            self._alone(day, self._is_small([day]))

    def pieces(self, days: Sequence[Day]) -> Iterator[Piece] | None:
        """Each day is read on its own, so memory does not grow with the days."""
        small = self._is_small(days)
        on_spark = self._source.engine == "spark" or self._source.sql or not locations.local_path(self._root)
        if len(days) > 1 and (on_spark or (self._source.engine == "auto" and spark_expected() and not small)):
            return None
        first = self._alone(days[0], small)
        if len(days) > 1 and not isinstance(first, LocalDataset):
            return None
        return itertools.chain([(days[0], first)], ((day, self._alone(day, small)) for day in days[1:]))

    def table(self, days: Sequence[Day]) -> Dataset:
        return self._labelled(replace(self._of(days), engine="spark"), self.reading.columns)

    def _alone(self, day: Day, small: bool) -> Dataset:
        try:
            return self._opened([day], small, self.reading.spec.columns)
        except DataError as error:
            raise DataError(f"In {next(iter(self._files[day]))}: {error}") from error

    def _opened(self, days: Sequence[Day], small: bool, columns: Sequence[str]) -> Dataset:
        source = self._of(days)
        if source.engine == "auto" and small:
            with contextlib.suppress(OptionError):  # only Spark can read or filter it
                return self._labelled(replace(source, engine="local"), columns)
        return self._labelled(source, columns)

    def _labelled(self, source: Source, columns: Sequence[str]) -> Dataset:
        """Labels come late, so some days may lack their column, as long as another has it."""
        spec = self.reading.spec
        try:
            return whole(source, columns, only_to_count=not spec.selected)
        except DataError:
            late = spec.label in columns and spec.label != spec.outcome
            if not late or matches(str(spec.label), columns_in(source)) or not self._has_labels:
                raise
        return whole(source, [name for name in columns if name != spec.label], only_to_count=not spec.selected)

    @cached_property
    def _has_labels(self) -> bool:
        with contextlib.suppress(DataError):
            return bool(open_dataset(self._source, [str(self.reading.spec.label)], only_to_count=True))
        return False

    def _of(self, days: Sequence[Day]) -> Source:
        root = str(locations.local_path(self._root) or self._root)
        folders = [locations.join(root, folder) for day in days for folder in self._files[day]]
        return replace(self._source, location=folders, options={"basepath": root, **self._source.settings})

    def _listed(self, day: Day) -> Iterator[File]:
        return itertools.chain(*self._files[day].values())

    def _is_small(self, days: Sequence[Day]) -> bool:
        return sum(file.size for day in days for file in self._listed(day)) <= _FEW_BYTES


def _place(file: File, day: Sequence[str]) -> tuple[str | None, str] | None:
    """The key of a file's day, and the folder that settles it."""
    partition = {folded(key): value for key, value in file.partition.items()}
    columns = [folded(name) for name in day]
    if not set(columns) <= set(partition):
        return None
    folders = file.folders[: 1 + max(map(list(partition).index, columns))]
    parts = [partition[column] for column in columns]
    usable = all("=" in folder for folder in folders) and shows_day(parts)
    return (partition_key(parts), "/".join(folders)) if usable else None


def _fingerprint(files: Iterable[File]) -> str:
    return fingerprint(sorted((file.below, file.size, file.modified_ns) for file in files))
