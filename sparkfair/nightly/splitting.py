"""Count many days in few passes, and give each day the tally that it would have had alone."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np

from sparkfair.counts.counting import count_with
from sparkfair.counts.counts import Counts
from sparkfair.dates import Day
from sparkfair.engines.dataset import Dataset
from sparkfair.engines.local.dataset import LocalDataset
from sparkfair.engines.opening import dataset_of
from sparkfair.engines.tally import Tally, merge, tally_of
from sparkfair.errors import DataError, LimitError, require_unchanged
from sparkfair.nightly.days import keys_in, rows_by_day
from sparkfair.nightly.hashing import in_one_piece
from sparkfair.nightly.partitions import Partitions, Piece
from sparkfair.options.spec import Spec
from sparkfair.spark.sql import identifier
from sparkfair.spark.transfer import fetch

DAY = "(day)"
_FIRST_BATCH = 8


@dataclass(frozen=True)
class DayCounter:
    partitions: Partitions
    spec: Spec
    max_cells: int

    def batches(self, days: Sequence[Day]) -> Iterator[dict[Day, Tally]]:
        """The tallies of `days`, a batch at a time. Each batch is sized from the cells of the one before."""
        waiting, size = list(days), _FIRST_BATCH
        while waiting:
            batch = waiting[:size]
            if tallies := self._count(batch):
                self._refuse_lost_columns(tallies)
                yield tallies
                waiting = waiting[size:]
                size = max(1, int(0.75 * self.max_cells / max(1, *map(len, tallies.values()))))
            else:
                size = max(1, len(batch) // 4)

    def _count(self, days: Sequence[Day]) -> dict[Day, Tally] | None:
        """None if the days have too many cells together."""
        if (pieces := self.partitions.pieces(days)) is not None:
            return self._added(pieces, days)
        table = self.partitions.table(days)
        if len(days) == 1:
            return {days[0]: self._tally(table)}
        together = self._counted(self._dated(table), self.spec.within(DAY))
        if together is None:
            return None
        tallies = self._split_cells(together, days)
        if any(column.digits for column in together.columns.values()):
            return self._on_own_grids({day: int(tally.n.sum()) for day, tally in tallies.items()})
        return tallies

    def _refuse_lost_columns(self, tallies: dict[Day, Tally]) -> None:
        """Read beside other days, a column that a day lacks is null, and its people would drop out in silence."""
        for name in self.spec.keys:
            empty = [day for day, tally in tallies.items() if list(tally.columns[name].values) == [None]]
            if empty and name != self.spec.label:
                self.partitions.refuse_lacking(empty, name)

    def _added(self, pieces: Iterable[Piece], days: Sequence[Day]) -> dict[Day, Tally]:
        found: dict[Day, Tally] = {}
        for day, rows in pieces:
            tally = self._tally(rows)
            found[day] = merge([found[day], tally], self.spec) if day in found else tally
        require_unchanged(len(found) == len(days))
        return found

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
                continue
            rows = in_one_piece(fetch(self._dated(table).frame))
            positions = _expected(rows_by_day(keys_in(rows, [DAY]), self.partitions.reading.calendar), days)
            found |= {day: self._tally(LocalDataset(rows.take(own))) for day, own in positions.items()}
        return found

    def _dated(self, table: Dataset) -> Dataset:
        """The counted columns of a Spark table, and each row's day."""
        from sparkfair.nightly.scanning import day_key

        counted = [identifier(name) for name in self.spec.columns if table.has(name)]
        return dataset_of(table.frame.select(*counted, day_key(table.frame, self.partitions.reading.day).alias(DAY)))

    def _split_cells(self, tally: Tally, days: Sequence[Day]) -> dict[Day, Tally]:
        def part(cells: np.ndarray) -> Tally:
            own = tally.take(cells)
            return tally_of({name: own.columns[name] for name in self.spec.keys}, own.n, own.sums, self.spec)

        by_day = rows_by_day(tally.columns[DAY], self.partitions.reading.calendar)
        return {day: part(cells) for day, cells in _expected(by_day, days).items()}

    def _tally(self, table: Dataset) -> Tally:
        if (tally := self._counted(table, self.spec)) is None:
            raise too_many_cells("One day", self.max_cells)
        return tally

    def _counted(self, table: Dataset, spec: Spec) -> Tally | None:
        """None if there are too many cells. A table that has no column of labels yet has missing ones."""
        unlabelled = spec.label is not None and not table.has(spec.label)
        present = replace(spec, label=None) if unlabelled else spec
        # On a quiet day a group could be taken for an ID, so the window is checked instead.
        counts = count_with(table, present.of_part(), max_cells=self.max_cells)
        if not isinstance(counts, Counts):
            return None
        return merge([counts.tally.with_constant(str(spec.label), None)], spec) if unlabelled else counts.tally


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
