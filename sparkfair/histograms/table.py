"""The masses of a split by side and cell, and the cells in which a subgroup can differ most."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from sparkfair.counts.attribute import Attribute
from sparkfair.counts.counts import Counts
from sparkfair.histograms.splits import Pair, Split, sides
from sparkfair.options.spec import Spec
from sparkfair.stats.grouping import Grouping, group

TOP_CELLS = 10


@dataclass(frozen=True)
class Grid:
    """The cells of some entries, numbered in order."""

    over: tuple[Attribute, ...]
    bins: Sequence[np.ndarray]
    """For each attribute, each entry's index into `Attribute.bin_names`."""
    cells: Grouping

    @classmethod
    def of(cls, over: tuple[Attribute, ...], bins: Sequence[np.ndarray], entries: int) -> Grid:
        return cls(over, bins, group(bins, [len(attribute.bin_names) for attribute in over], entries))

    @cached_property
    def known(self) -> np.ndarray:
        """Whether each cell is free of `(missing)` levels."""
        known = np.ones(len(self.cells.ids), bool)
        for attribute, bins in zip(self.over, self.bins, strict=True):
            if attribute.has_missing:
                known &= bins != len(attribute.bin_names) - 1
        return known[self.cells.sample]

    def levels(self, cells: np.ndarray) -> list[dict[str, str]]:
        rows, names = self.cells.sample[cells], [attribute.name for attribute in self.over]
        named = [[a.bin_names[i] for i in bins[rows].tolist()] for a, bins in zip(self.over, self.bins, strict=True)]
        return [dict(zip(names, levels, strict=True)) for levels in zip(*named, strict=True)]


@dataclass(frozen=True)
class Masses:
    """Some cells of a grid, with their mass in a subgroup's histogram and in the rest's."""

    grid: Grid
    cells: np.ndarray
    own: np.ndarray
    rest: np.ndarray

    @classmethod
    def of(cls, grid: Grid, own: np.ndarray, rest: np.ndarray) -> Masses:
        """The occupied cells, from the masses of the grid's entries."""
        own, rest = grid.cells.sum(own), grid.cells.sum(rest)
        cells = np.flatnonzero(own + rest)
        return cls(grid, cells, own[cells], rest[cells])


@dataclass(frozen=True)
class SplitCells:
    """The analyzed rows of a split, with one entry for each side and cell, in that order."""

    split: Split
    grid: Grid
    two_sample: bool
    cell: np.ndarray
    starts: np.ndarray
    """Where each side's entries begin."""
    sums: np.ndarray
    """The entries' favorable and unfavorable mass (or A's and B's), then their squared weights if weighted."""

    @classmethod
    def of(cls, spec: Spec, split: Split, grid: Grid, side: np.ndarray, amounts: Sequence[np.ndarray]) -> SplitCells:
        """From the side of each of the grid's entries, and their amounts in the order of `sums`."""
        count = max(split.pairs[-1].side + 1, 2)
        merged = group([side, grid.cells.ids], [count, len(grid.cells)], len(side))
        starts = np.append(0, np.cumsum(np.bincount(side[merged.sample], minlength=count)))
        sums = np.array([merged.sum(amount) for amount in amounts], float if spec.uneven else np.int64)
        return cls(split, grid, spec.two_sample, grid.cells.ids[merged.sample], starts, sums)

    @cached_property
    def totals(self) -> np.ndarray:
        """`sums` for each cell, over all sides."""
        totals = np.array([np.bincount(self.cell, row, len(self.grid.cells)) for row in self.sums])
        return totals.astype(self.sums.dtype, copy=False)

    def span(self, pair: Pair) -> slice:
        """The subgroup's entries."""
        return slice(self.starts[pair.side], self.starts[pair.side + 1])

    def masses(self, pair: Pair) -> Masses:
        """Every cell that either histogram occupies."""
        span, inside = self.span(pair), np.zeros_like(self.totals[:2])
        inside[:, self.cell[span]] = self.sums[:2, span]
        own, rest = inside[0], inside[1] if self.two_sample else self.totals[0] - inside[0]
        cells = np.flatnonzero(own + rest)
        return Masses(self.grid, cells, own[cells], rest[cells])

    def contenders(self) -> Iterator[Masses]:
        """For each pair, cells that include its `TOP_CELLS`, at a cost that follows the subgroup's own size."""
        spans = map(self.span, self.split.pairs)
        if self.two_sample:
            yield from (Masses(self.grid, self.cell[span], *self.sums[:2, span]) for span in spans)
            return
        total = self.totals[0]
        filled, occupied = np.flatnonzero(total > 0), np.zeros(len(total), bool)
        largest = filled[np.argsort(-total[filled], kind="stable")]
        for span in spans:
            entries = span.start + np.flatnonzero(self.sums[0, span] > 0)
            present = self.cell[entries]
            # Where the subgroup is absent the gap is the reference's share, so only the largest matter.
            occupied[present] = True
            head = largest[: len(present) + TOP_CELLS]
            absent = head[~occupied[head]][:TOP_CELLS]
            occupied[present] = False
            cells = np.concatenate([present, absent])
            own = np.concatenate([self.sums[0][entries], np.zeros(len(absent), total.dtype)])
            yield Masses(self.grid, cells, own, total[cells] - own)


def local_tables(counts: Counts, splits: Sequence[Split]) -> Iterator[SplitCells]:
    cells = counts.cells
    entries = np.flatnonzero(cells.mass > 0)
    bins = {}
    for attribute in {a.name: a for split in splits for a in split.over}.values():
        levels = cells.levels[attribute.name][entries]
        bins[attribute.name] = attribute.bin_of.astype(levels.dtype).take(levels) if attribute.numeric else levels
    amounts = (cells.mass, cells.mass_squared) if counts.spec.uneven else (cells.mass,)
    outcomes = cells.favorable, ~cells.favorable
    columns = [(amount * outcome)[entries].astype(float) for amount in amounts for outcome in outcomes]
    for split in splits:
        grid = Grid.of(split.over, [bins[a.name] for a in split.over], len(entries))
        yield SplitCells.of(counts.spec, split, grid, sides(counts, split.classes, entries), columns)
