"""See a source as days: tell cheaply which have changed, and read only those."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

from sparkfair.dates import Calendar, Day
from sparkfair.engines.dataset import Dataset
from sparkfair.engines.opening import open_dataset
from sparkfair.errors import DataError
from sparkfair.io.columns import matches
from sparkfair.io.files import find_locally, is_table
from sparkfair.io.opening import columns_in
from sparkfair.io.source import Source
from sparkfair.options.spec import Spec

Piece = tuple[Day, Dataset]
"""Some or all of the rows of one day."""


@dataclass(frozen=True)
class Reading:
    """What is read from a source."""

    data: Any
    spec: Spec
    day: Sequence[str]
    calendar: Calendar

    @property
    def columns(self) -> list[str]:
        return list(dict.fromkeys([*self.spec.columns, *self.day]))


class Partitions(ABC):
    def __init__(self, reading: Reading) -> None:
        self.reading = reading

    @abstractmethod
    def fingerprints(self, days: Sequence[Day] | None = None) -> dict[Day, str]:
        """For each day that has data, text that changes when its rows do. With `days`, once those have been read."""

    @abstractmethod
    def defined(self, day: Day) -> Spec:
        """The definition with what the source's types declare, as of `day`."""

    def refuse_lacking(self, days: Sequence[Day], column: str) -> None:
        """Raise if `column`, which is null all through `days`, is so because files lack it."""
        source = self.reading.data
        found = isinstance(source, Source) and not is_table(source) and all(source.paths) and find_locally(source)
        if column != self.reading.spec.decision or not found or found.format not in ("parquet", "orc"):
            return
        for file in found.files:
            alone = Source(file.path, found.format, engine="local" if found.format == "parquet" else "spark")
            names = [*columns_in(alone), *file.partition]
            if not matches(column, names) and not matches(column.partition(".")[0], names):
                raise DataError(
                    f"No row of {days[0]} has an outcome, and {file.name!r} has no column {column!r}. Rewrite it with "
                    "that column, or take it out of the source."
                )

    def pieces(self, days: Sequence[Day]) -> Iterator[Piece] | None:
        """The rows of `days`, a little at a time. None if Spark is to count the days together."""
        return None

    def table(self, days: Sequence[Day]) -> Dataset:
        """Where there are no `pieces`: the rows of `days`, with the day's columns too."""
        raise NotImplementedError


def whole(data: Any, columns: Sequence[str], only_to_count: bool = False) -> Dataset:
    """`open_dataset`, for anything but a sample."""
    table = open_dataset(data, columns, only_to_count)
    if table.design:
        raise DataError("The data is a stratified sample, whose design cannot be kept by day. Use a plain audit.")
    return table
