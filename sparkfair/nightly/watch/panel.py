"""Outcomes by day and by cell, and what each day's shift in everyone's rate would do to each cell."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from sparkfair.counts.attribute import Attribute
from sparkfair.counts.counts import Counts
from sparkfair.counts.rules import Condition, Rule
from sparkfair.nightly.splitting import DAY
from sparkfair.stats.arrays import equal_shares
from sparkfair.stats.grouping import Grouping, code_type, group
from sparkfair.subgroups.search.axes import Axis, Choice

_STEPS = 10
_NARROWEST = 1e-6
_FEWEST_REFUSED = 0.02
"""If the others were never refused, no fall in one group would differ from a rise in everyone's refusals."""


class Totals(NamedTuple):
    """Of some days, by cell."""

    people: np.ndarray
    mass: np.ndarray
    selected: np.ndarray
    squares: np.ndarray
    shifted: np.ndarray
    """The part of `selected` that is due to shifts in everyone's rate, under each of `Panel.slopes`."""

    def rates(self, inside: np.ndarray) -> np.ndarray:
        """The rate of the other cells, and that of those `inside`."""
        return share(np.bincount(inside, self.selected, 2), np.bincount(inside, self.mass, 2))

    def of(self, cells: np.ndarray) -> Totals:
        return Totals(*(each.take(cells, axis=-1) for each in self))

    def plus(self, other: Totals) -> Totals:
        return Totals(*map(np.add, self, other))


@dataclass(frozen=True, eq=False)
class Panel:
    attributes: dict[str, Attribute]
    axes: tuple[Axis, ...]
    """Those of the protected attributes. Cells are also kept apart by the strata."""
    codes: tuple[np.ndarray, ...]
    strata: dict[str, np.ndarray]
    """Each cell's code for the other attributes."""
    size: int
    """The number of cells."""
    days: np.ndarray
    """The ordinals of the days that have outcomes."""
    baseline: tuple[int, int]
    """The start and the end of the baseline among `days`. Those after it are watched."""
    day: np.ndarray
    """For each entry, in order, an index into `days`."""
    cell: np.ndarray
    sums: np.ndarray
    """Each entry's people, mass, selected mass and squared weights."""

    @classmethod
    def of(cls, counts: Counts, first: int, since: int) -> Panel:
        """`counts` have the attribute `DAY`. The baseline runs from the ordinal `first` up to `since`."""
        cells = counts.cells
        ordinals = np.array([int(level.name) for level in counts.attribute(DAY).levels])
        days = np.sort(ordinals)
        day = np.searchsorted(days, ordinals)[cells.levels[DAY]]
        start, end = map(int, np.searchsorted(days, [first, since]))
        before = cells.n * (day >= start) * (day < end)  # ranges are cut by these people, so that they stay put
        attributes = {name: each for name, each in counts.attributes.items() if name != DAY}
        axes = [_axis(a, np.bincount(cells.levels[name], before, len(a.levels))) for name, a in attributes.items()]
        codes = [axis.code_of[cells.levels[axis.name]] for axis in axes]
        by_cell = group(codes, [axis.size for axis in axes], len(day))
        entries = group([day, by_cell.ids], [len(days), len(by_cell)], len(day))
        sums = [entries.sum(each) for each in (cells.n, cells.mass, cells.mass * cells.favorable, cells.mass_squared)]
        searched = [i for i, axis in enumerate(axes) if axis.name in counts.spec.protected and axis.size > 1]
        return cls(
            attributes,
            tuple(axes[i] for i in searched),
            tuple(codes[i][by_cell.sample] for i in searched),
            {axis.name: codes[i][by_cell.sample] for i, axis in enumerate(axes) if i not in searched},
            len(by_cell),
            days,
            (start, end),
            day[entries.sample].astype(np.intp),
            by_cell.ids[entries.sample].astype(np.intp),
            np.array(sums, float),
        )

    @cached_property
    def rates(self) -> np.ndarray:
        """Each cell's rate over all the days."""
        return share(*(np.bincount(self.cell, self.sums[row], self.size) for row in (2, 1)))

    @cached_property
    def slopes(self) -> np.ndarray:
        """How far each cell moves when everyone's rate shifts, if that keeps the ratios of odds, of selection rates
        or of refusal rates. Where groups differ, these three disagree, and a change must show under all of them.
        """
        people, mass, selected, _ = self._by_cell(self._entries(*self.baseline))
        # The baseline's rates, as later ones would let a group's own fall pass for everyone's.
        rates = (people * share(selected, mass) + self.rates) / (people + 1)
        chosen, refused = rates + _NARROWEST, 1 - rates + _FEWEST_REFUSED
        return np.array([chosen * refused, chosen, refused])

    @cached_property
    def shifts(self) -> np.ndarray:
        """Each day's shift, under each of `slopes`."""
        _, mass, selected, _ = self.sums
        excess = self.by_day(selected - mass * self.rates[self.cell])
        return np.array([share(excess, self.by_day(mass * slope[self.cell])) for slope in self.slopes])

    def by_day(self, values: np.ndarray) -> np.ndarray:
        return np.bincount(self.day, values, len(self.days))

    def totals(self, start: int, end: int) -> Totals:
        """Of `days[start:end]`."""
        entries = self._entries(start, end)
        cell, day, own = self.cell[entries], self.day[entries], self.sums[1, entries]
        people, mass, selected, squares = self._by_cell(entries)
        shifted = [np.bincount(cell, own * shift[day], self.size) for shift in self.shifts]
        return Totals(people, mass, selected, squares, np.array(shifted) * self.slopes)

    def without(self, inside: np.ndarray, first: int, last: int) -> Panel:
        """With nobody in the cells `inside` from one ordinal to another."""
        kept = ~(inside[self.cell] & ((self.days >= first) & (self.days <= last))[self.day])
        return replace(self, day=self.day[kept], cell=self.cell[kept], sums=self.sums[:, kept])

    def grouped(self, strata: Sequence[str]) -> Grouping:
        """The cells by some of the `strata`."""
        return self._grouped([self.strata[name] for name in strata])

    def pooled(self, strata: Sequence[str]) -> Panel:
        """With the cells that differ only in some of the `strata` joined. The entries stay as they are."""
        others = {name: codes for name, codes in self.strata.items() if name not in strata}
        cells = self._grouped([*self.codes, *others.values()])
        return replace(self, strata=others)._with_cells(cells.sample, cells.ids[self.cell])

    def taken(self, entries: np.ndarray) -> Panel:
        """Only a mask of the entries, and the days and cells that they have."""
        kept = np.flatnonzero(entries)
        days, cells = (
            group([self.day[kept]], [len(self.days)], len(kept)),
            group([self.cell[kept]], [self.size], len(kept)),
        )
        present = self.day[kept[days.sample]]
        start, end = map(int, np.searchsorted(present, self.baseline))
        own = replace(self, days=self.days[present], baseline=(start, end), day=days.ids, sums=self.sums[:, kept])
        return own._with_cells(self.cell[kept[cells.sample]], cells.ids)

    def inside(self, choice: Choice) -> np.ndarray:
        """A mask of the cells that a rule covers."""
        inside = np.ones(self.size, bool)
        for axis, codes in zip(self.axes, self.codes, strict=True):
            if axis.name in choice:
                people = self.attributes[axis.name].people
                admitted = np.bincount(axis.code_of, people * choice[axis.name], axis.size)
                # An earlier night's range may end inside a step, which then goes where most of its people do.
                inside &= (2 * admitted > np.bincount(axis.code_of, people, axis.size))[codes]
        return inside

    def rule(self, choice: Choice) -> Rule:
        return Rule(tuple(Condition.of(each, choice[name]) for name, each in self.attributes.items() if name in choice))

    def choice(self, conditions: Sequence[Condition]) -> Choice:
        return {each.attribute: each.admits(self.attributes[each.attribute]) for each in conditions}

    def _grouped(self, codes: Sequence[np.ndarray]) -> Grouping:
        return group(codes, [int(each.max()) + 1 for each in codes], self.size)

    def _with_cells(self, kept: np.ndarray, cell: np.ndarray) -> Panel:
        strata = {name: codes[kept] for name, codes in self.strata.items()}
        return replace(self, codes=tuple(codes[kept] for codes in self.codes), strata=strata, size=len(kept), cell=cell)

    def _entries(self, start: int, end: int) -> slice:
        return slice(*np.searchsorted(self.day, [start, end]))

    def _by_cell(self, entries: slice) -> list[np.ndarray]:
        return [np.bincount(self.cell[entries], each, self.size) for each in self.sums[:, entries]]


def share(part: np.ndarray, whole: np.ndarray) -> np.ndarray:
    """`part / whole`, and 0 where there is no whole."""
    return part / np.where(whole == 0, np.inf, whole)


def dot(first: np.ndarray, second: np.ndarray) -> float:
    """Without BLAS, whose threads go on spinning on the cores that the search needs."""
    return np.einsum("i,i", first, second)


def _axis(attribute: Attribute, people: np.ndarray) -> Axis:
    """A range goes in tenths of the `people`, cut at the user's edges too."""
    axis = Axis.of(attribute, False, max(attribute.known, 1))
    if axis.kind != "range":
        return axis
    steps = equal_shares(people[: attribute.known] + _NARROWEST, _STEPS)
    if attribute.numeric:
        steps = np.unique(steps + np.searchsorted(attribute.edges, attribute.numbers, "right"), return_inverse=True)[1]
    regular = int(steps[-1]) + 1
    code_of = np.append(steps, [regular] * attribute.has_missing).astype(code_type(regular + 1))
    return Axis(attribute.name, "range", code_of, regular + attribute.has_missing, regular)
