"""Divide the rows into the subgroups to test, and size the two histograms of each."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from sparkfair.counts.attribute import Attribute
from sparkfair.counts.counting import AnyCounts
from sparkfair.counts.counts import Counts
from sparkfair.counts.rules import Condition, Rule


@dataclass(frozen=True)
class Size:
    """The rows behind a histogram, their summed weight and their summed squared weight."""

    n: int
    mass: float
    squares: float

    @property
    def noise(self) -> float:
        """One over Kish's effective size."""
        return self.squares / self.mass**2

    def __add__(self, other: Size) -> Size:
        return Size(self.n + other.n, self.mass + other.mass, self.squares + other.squares)


@dataclass(frozen=True)
class Pair:
    """A subgroup and the sizes of its histogram and of the rest's (with two samples, of A's and B's)."""

    side: int
    rule: Rule
    own: Size
    rest: Size
    own_unfavorable: Size
    rest_unfavorable: Size
    """The rows that are in neither histogram. Two samples have none."""
    missing: bool


@dataclass(frozen=True)
class Split:
    """Subgroups that do not overlap. A row's side is the product of its classes in `classes`."""

    classes: dict[str, np.ndarray]
    over: tuple[Attribute, ...]
    pairs: tuple[Pair, ...]

    @classmethod
    def of_subgroup(cls, counts: AnyCounts, rule: Rule, over: tuple[str, ...] | None) -> Split:
        classes = {c.attribute: c.admits(counts.attribute(c.attribute)).astype(np.int8) for c in rule.conditions}
        sizes = _sizes(counts, classes, 2)[1]
        return cls(classes, _others(counts, classes, over), (Pair(1, rule, *sizes, missing=False),))

    @classmethod
    def of_levels(cls, counts: AnyCounts, name: str, over: tuple[str, ...] | None) -> Split:
        attribute = counts.attribute(name)
        classes, bins = {name: attribute.bin_of}, len(attribute.bin_names)
        pairs = (
            Pair(
                i,
                Rule((Condition.of(attribute, attribute.bin_of == i),)),
                *sizes,
                attribute.has_missing and i == bins - 1,
            )
            for i, sizes in enumerate(_sizes(counts, classes, bins))
        )
        return cls(classes, _others(counts, classes, over), tuple(pairs))

    def defined(self, pair: Pair) -> bool:
        return bool(self.over and pair.own.mass and pair.rest.mass)


def sides(counts: Counts, classes: dict[str, np.ndarray], entries: np.ndarray | slice = slice(None)) -> np.ndarray:
    """The side of some entries of `counts.cells`."""
    side = np.ones(len(counts.cells.n[entries]), np.int32)
    for name, class_of in classes.items():
        side *= class_of.take(counts.cells.levels[name][entries])
    return side


def _others(counts: AnyCounts, classes: dict[str, np.ndarray], over: tuple[str, ...] | None) -> tuple[Attribute, ...]:
    return tuple(counts.attribute(name) for name in over or counts.spec.protected if name not in classes)


def _sizes(counts: AnyCounts, classes: dict[str, np.ndarray], count: int) -> list[tuple[Size, Size, Size, Size]]:
    """For each side, the four sizes of its `Pair`."""
    margin = counts.marginal(list(classes) or counts.spec.protected[:1])
    cells = margin.cells
    slot = sides(margin, classes) * 2 + cells.favorable
    amounts = (cells.n, cells.mass, cells.mass_squared) if counts.spec.uneven else (cells.n,)
    totals = np.array([np.bincount(slot, amount, 2 * count) for amount in amounts])
    own, other = totals[:, 1::2], totals[:, ::2]
    if counts.spec.two_sample:
        tables = own, other, np.zeros_like(own), np.zeros_like(own)
    else:
        tables = own, own.sum(axis=1, keepdims=True) - own, other, other.sum(axis=1, keepdims=True) - other

    def sized(table: np.ndarray) -> Iterator[Size]:
        for n, *weights in table.T.tolist():
            yield Size(int(n), *(weights or (int(n), int(n))))

    return list(zip(*map(sized, tables), strict=True))
