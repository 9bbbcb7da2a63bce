"""Count many days in few passes, and give each day the tally that it would have had alone."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from sparkfair.counts.counting import count_with
from sparkfair.counts.counts import Counts
from sparkfair.dates import Day, day_of
from sparkfair.engines.dataset import Dataset
from sparkfair.engines.local.dataset import LocalDataset
from sparkfair.engines.tally import Tally, tally_of
from sparkfair.errors import DataError, LimitError
from sparkfair.nightly.partitions import Partitions, in_one_piece, rows_by_day
from sparkfair.options.spec import Spec
from sparkfair.spark.sql import identifier
from sparkfair.spark.transfer import fetch

_DAY = "(day)"
_FIRST_BATCH = 8


@dataclass(frozen=True)
class DayCounter:
    partitions: Partitions
    day: Sequence[str]
    spec: Spec
    max_cells: int

    def batches(self, days: Sequence[Day]) -> Iterator[dict[Day, Tally]]:
        """The tallies of `days`, a batch at a time. Each batch is sized from the cells of the one before."""
        waiting, size = list(days), _FIRST_BATCH
        while waiting:
            batch = waiting[:size]
            if tallies := self._count(batch):
                yield tallies
                waiting = waiting[size:]
                size = max(1, int(0.75 * self.max_cells / max(1, *map(len, tallies.values()))))
            else:
                size = max(1, len(batch) // 4)

    def _count(self, days: Sequence[Day]) -> dict[Day, Tally] | None:
        """None if the days have too many cells together."""
        table = self.partitions.table(days)
        if len(days) == 1:
            return {days[0]: self._tally(table)}
        if isinstance(table, LocalDataset):
            return self._split_rows(table, days)
        counts = count_with(self._dated(table), self.spec.of_part().within(_DAY), max_cells=self.max_cells)
        if not isinstance(counts, Counts):
            return None
        tallies = self._split_cells(counts.tally, days)
        if any(column.digits for column in counts.tally.columns.values()):
            return self._on_own_grids({day: int(tally.n.sum()) for day, tally in tallies.items()})
        return tallies

    def _on_own_grids(self, sizes: dict[Day, int]) -> dict[Day, Tally]:
        """A batch's grid can be coarser than a window needs. So small days come to the driver, and large go alone."""
        groups: list[list[Day]] = [[]]
        for day, size in sizes.items():
            if groups[-1] and size + sum(sizes[other] for other in groups[-1]) > self.max_cells:
                groups.append([])
            groups[-1].append(day)
        found = {}
        for days in groups:
            table = self.partitions.table(days)
            if len(days) == 1:
                found[days[0]] = self._tally(table)
            elif isinstance(table, LocalDataset):
                found |= self._split_rows(table, days)
            else:
                found |= replace(self, day=[_DAY])._split_rows(LocalDataset(fetch(self._dated(table))), days)
        return found

    def _dated(self, table: Dataset) -> Any:
        """The counted columns of a Spark table, and each row's day."""
        from sparkfair.nightly.scanning import day_key

        return table.frame.select(*map(identifier, self.spec.columns), day_key(table.frame, self.day).alias(_DAY))

    def _split_rows(self, rows: LocalDataset, days: Sequence[Day]) -> dict[Day, Tally]:
        table = in_one_piece(rows.table)
        positions = _expected(rows_by_day(table, self.day), days)
        return {day: self._tally(table.take(own)) for day, own in positions.items()}

    def _split_cells(self, tally: Tally, days: Sequence[Day]) -> dict[Day, Tally]:
        key, parts = tally.columns[_DAY], defaultdict(list)
        ends = np.cumsum(np.bincount(key.codes, minlength=len(key.values)))
        for value, cells in zip(key.values, np.split(np.argsort(key.codes, kind="stable"), ends), strict=False):
            if len(cells):
                parts[day_of(value)].append(cells)

        def part(cells: np.ndarray) -> Tally:
            own = tally.take(cells)
            return tally_of({name: own.columns[name] for name in self.spec.keys}, own.n, own.sums, self.spec)

        joined = {day: np.concatenate(cells) for day, cells in parts.items()}
        return {day: part(cells) for day, cells in _expected(joined, days).items()}

    def _tally(self, table: Any) -> Tally:
        # On a quiet day a group could be taken for an ID, so the window is checked instead.
        counts = count_with(table, self.spec.of_part(), max_cells=self.max_cells)
        if not isinstance(counts, Counts):
            raise too_many_cells("One day", self.max_cells)
        return counts.tally


def too_many_cells(what: str, max_cells: int) -> LimitError:
    return LimitError(
        f"{what} has over {max_cells:,} cells, so its counts cannot be stored. Use fewer or coarser attributes, "
        "or raise `max_cells` if the driver has the memory."
    )


def _expected(found: dict[Day, np.ndarray], days: Sequence[Day]) -> dict[Day, np.ndarray]:
    """An entry for each of `days`, as a filter may have left one empty."""
    if found.keys() - set(days):
        raise DataError("Some rows are in the folder of another day than their own. Run with detect='content'.")
    return {day: found.get(day, np.zeros(0, np.intp)) for day in days}
