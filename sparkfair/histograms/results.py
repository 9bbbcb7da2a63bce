"""What the ℓ∞ test returns."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property

import pandas as pd

from sparkfair.counts.rules import Rule
from sparkfair.result import Result, Stored
from sparkfair.schema import LinfData
from sparkfair.text import label
from sparkfair.verdicts import ROUNDING


@dataclass(frozen=True)
class Cell(Stored):
    """One cell, and its share of each of the two histograms."""

    levels: dict[str, str]
    share: float
    reference_share: float

    def __str__(self) -> str:
        return label(self.levels)


@dataclass(frozen=True)
class ExcessCell(Cell):
    """A cell with its two shares among all analyzed rows too, which a fair decision would keep.

    With two samples, both fair shares are the cell's share of A and B together.
    """

    fair_share: float
    fair_reference_share: float


@dataclass(frozen=True)
class Comparison(Stored):
    """One subgroup's histogram against the reference. With a `reason`, the figures are undefined."""

    derived = ("sql", "worst_cell")

    subgroup: Rule
    over: tuple[str, ...]
    n: int
    """The subgroup's favorable rows (with two samples, its rows in A)."""
    reference_n: int
    missing: bool
    """Whether this is the `(missing)` level, which is shown and decides no verdict."""
    distance: float | None = None
    passed: bool | None = None
    margin: float | None = None
    """The most by which chance moves the distance, at the test's confidence."""
    beyond_margin: bool | None = None
    """Whether the distance exceeds `delta` by more than the margin. Who applied may still explain it."""
    cells: tuple[Cell, ...] = ()
    """The cells that differ most, worst first."""
    reason: str | None = None
    excess: float | None = None
    """How far the gap in `excess_cell` is from the gap that a fair decision would give the same applicants."""
    excess_margin: float | None = None
    """The most excess that chance gives that cell, allowing for every cell and comparison of the test."""
    beyond_chance: bool | None = None
    """Whether the excess is over its margin."""
    excess_cell: ExcessCell | None = None
    """The cell with the largest excess beyond chance, or else with the largest. It has no `(missing)` level."""
    excess_reason: str | None = None
    """Why there is no excess."""
    undecided: bool = False
    """Whether the lack of an excess matters: it could not be computed, or a known level has no favorable
    rows and chance does not explain that."""

    @property
    def sql(self) -> str:
        return self.subgroup.sql

    @property
    def worst_cell(self) -> Cell | None:
        return self.cells[0] if self.cells else None


@dataclass(frozen=True, repr=False)
class Linf(Result):
    """One comparison for each subgroup tested. `distance`, `passed` and the like are the worst one's."""

    section, form = "linf", LinfData

    comparisons: tuple[Comparison, ...]
    delta: float
    against: str
    """"everyone", "rest", or "B" for two samples."""
    confidence: float
    from_sample: bool

    @cached_property
    def worst(self) -> Comparison | None:
        """The comparison with the largest distance, of those that decide the verdict."""
        deciding = [c for c in self.comparisons if c.distance is not None and not c.missing]
        return max(deciding, key=lambda c: (not c.passed, c.distance), default=None)

    @property
    def subgroup(self) -> Rule | None:
        return self.worst.subgroup if self.worst else None

    @property
    def distance(self) -> float | None:
        return self.worst.distance if self.worst else None

    @property
    def passed(self) -> bool | None:
        return self.worst.passed if self.worst else None

    @property
    def margin(self) -> float | None:
        return self.worst.margin if self.worst else None

    @property
    def worst_cell(self) -> Cell | None:
        return self.worst.worst_cell if self.worst else None

    @property
    def reason(self) -> str | None:
        """Why the test is undefined, if it is."""
        reasons = (c.reason for c in self.comparisons if c.reason)
        return None if self.worst else next(reasons, "Only the (missing) level can be compared.")

    @property
    def clear_failures(self) -> tuple[Comparison, ...]:
        """The distances over `delta` by more than their margin, largest first. Who applied may explain them."""
        found = (c for c in self.comparisons if c.beyond_margin and not c.missing)
        return tuple(sorted(found, key=lambda c: -(c.distance or 0)))

    def exceeding(self, limit: float | None = None, *, by_margin: bool = False) -> tuple[Comparison, ...]:
        """The known levels whose excess is beyond chance and over `limit` (`delta` by default), largest first.

        With `by_margin`, the excess less its margin must be over the limit, and gives the order.
        """

        def size(comparison: Comparison) -> float:
            assert comparison.excess is not None and comparison.excess_margin is not None
            return comparison.excess - comparison.excess_margin if by_margin else comparison.excess

        bar = (self.delta if limit is None else limit) + ROUNDING
        found = (c for c in self.comparisons if c.beyond_chance and not c.missing and size(c) > bar)
        return tuple(sorted(found, key=size, reverse=True))

    @property
    def undecided(self) -> bool:
        """Whether a known level is undecided, or none has an excess."""
        known = [c for c in self.comparisons if not c.missing]
        return any(c.undecided for c in known) or all(c.excess is None for c in known)

    def to_pandas(self) -> pd.DataFrame:
        """One row for each subgroup."""
        columns = ["subgroup", "n", "distance", "margin", "passed", "beyond_margin", "worst_cell", "reason"]
        columns += ["excess", "excess_margin", "beyond_chance", "excess_cell", "excess_reason", "undecided"]
        rows = [
            vars(c)
            | {"subgroup": str(c.subgroup), "worst_cell": c.worst_cell and str(c.worst_cell)}
            | {"excess_cell": c.excess_cell and str(c.excess_cell)}
            for c in self.comparisons
        ]
        return pd.DataFrame(rows, columns=columns)
