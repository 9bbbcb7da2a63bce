"""From a batch of raw columns to the keys that are grouped and the amounts that are added up."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass

import numpy as np
import pyarrow as pa

from sparkfair.engines.amounts import ABOVE_POINT, ABOVE_POINT_SQUARED, WEIGHT
from sparkfair.meaning import grid

FEW_ROWS = 100_000
"""Smaller batches wait for others, since each has a fixed cost."""


class BadAmounts(Exception):
    """Some weight, frequency or probability is not valid."""


@dataclass(frozen=True)
class Rows:
    """Rows, or cells, that stand for `n` people each (None: one)."""

    keys: pa.Table
    n: np.ndarray | None
    sums: dict[str, np.ndarray]


@dataclass(frozen=True)
class Summing:
    """What each row adds to its cell."""

    frequency: str | None
    products: Mapping[str, Sequence[str]]
    limits: Sequence[tuple[str, float, bool]]
    """Each column that is checked, its highest value, and whether it must be whole."""
    shares: Sequence[Sequence[str]]
    """Sets of probability columns. A row that lacks a whole set adds nothing to it."""

    def numbers(self, floats: Callable[[str], np.ndarray]) -> dict[str, np.ndarray]:
        needed = {name for name, _, _ in self.limits}.union(*self.products.values())
        numbers = {name: floats(name) for name in needed}
        for names in self.shares:
            lacking = np.all([np.isnan(numbers[name]) for name in names], axis=0)
            numbers |= {name: np.where(lacking, 0.0, numbers[name]) for name in names}
        return numbers

    def bad_rows(self, numbers: Mapping[str, np.ndarray]) -> list[int]:
        """How many rows break each of the `limits`."""
        bad = []
        for name, highest, whole in self.limits:
            valid = (numbers[name] >= 0) & (numbers[name] <= highest)
            if whole:
                valid &= numbers[name] == np.floor(numbers[name])
            bad.append(len(valid) - int(np.count_nonzero(valid)))
        return bad

    def summands(self, numbers: Mapping[str, np.ndarray]) -> tuple[np.ndarray | None, dict[str, np.ndarray]]:
        sums = {name: np.prod([numbers[c] for c in columns], axis=0) for name, columns in self.products.items()}
        return numbers[self.frequency] if self.frequency else None, sums


@dataclass(frozen=True)
class Rounding:
    """The grid of a column of numbers."""

    digits: int
    edges: Sequence[float]
    read_as: Mapping[float, float]
    """The numbers that stand for others, or for NaN."""


@dataclass(frozen=True)
class Recipe:
    """All that the kernel needs of a `Spec`, as plain values."""

    keys: Sequence[str]
    summing: Summing
    grids: Mapping[str, Rounding]
    score: str | None

    def rows(self, batch: pa.Table, floats: Callable[[pa.ChunkedArray, str], np.ndarray]) -> Rows:
        """`floats` reads a named column as numbers."""
        numbers = self.summing.numbers(lambda name: floats(batch[name], name))
        if any(self.summing.bad_rows(numbers)):
            raise BadAmounts
        n, sums = self.summing.summands(numbers)
        keys = {name: batch[name] for name in self.keys}
        for name, rounding in self.grids.items():
            values = written = floats(batch[name], name)
            for old, new in rounding.read_as.items():
                values = np.where(written == old, new, values)
            points, missing = grid.snap(values, rounding.digits, rounding.edges), np.isnan(values)
            keys[name] = pa.array(points, mask=missing if missing.any() else None)
            if name == self.score:
                sums = rebased(sums, n, values, points)
        return Rows(pa.table(keys), n, sums)


def gathered(batches: Iterable[pa.Table]) -> Iterator[pa.Table]:
    """The same rows, with small batches joined."""
    waiting, rows = [], 0
    for batch in batches:
        waiting.append(batch)
        rows += len(batch)
        if rows >= FEW_ROWS:
            yield pa.concat_tables(waiting)
            waiting, rows = [], 0
    if waiting:
        yield pa.concat_tables(waiting)


def rebased(
    sums: dict[str, np.ndarray], n: np.ndarray | None, before: np.ndarray, after: np.ndarray
) -> dict[str, np.ndarray]:
    """The sums once each row's score is kept at a lower point."""
    with np.errstate(invalid="ignore"):
        step = before - after
    step[np.isnan(step)] = 0
    mass = sums.get(WEIGHT, n)
    moved = step if mass is None else step * mass
    if ABOVE_POINT not in sums:
        return sums | {ABOVE_POINT: moved, ABOVE_POINT_SQUARED: step * moved}
    above, squared = sums[ABOVE_POINT], sums[ABOVE_POINT_SQUARED]
    return sums | {ABOVE_POINT: above + moved, ABOVE_POINT_SQUARED: squared + step * (2 * above + moved)}
