"""The excess: how far a cell's gap is from the one that a fair decision would give the same applicants."""

from __future__ import annotations

import math
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from sparkfair.histograms.chance import Pool, bernstein, log_chance_of_none
from sparkfair.histograms.distance import margin_factor
from sparkfair.histograms.results import Comparison, ExcessCell
from sparkfair.histograms.splits import Pair
from sparkfair.histograms.table import TOP_CELLS, Masses, SplitCells

TOO_WIDE = "Too many cells would have to leave the cluster. Use fewer or coarser attributes."
_ALL_MISSING = "Every cell has a (missing) level."
_TOP_MISSING = "The cells that differ most all have a (missing) level, and the others stayed on the cluster."
_SHUT_OUT = "The subgroup has no favorable rows, and chance does not explain that."

_BLEND_ALPHA = 0.1  # the part of a comparison's alpha that is spent on the subgroup's share of everyone
_LARGEST_EXCESS = 2.0  # each of the two gaps is between -1 and 1


def unmeasured(found: Comparison, reason: str) -> Comparison:
    """A comparison whose excess exists, but could not be computed."""
    return replace(found, excess_reason=reason, undecided=not found.missing)


def without_histogram(found: Comparison, pair: Pair, alpha: float) -> Comparison:
    """A comparison with no distance. That matters if the decision, and not chance, left the subgroup empty."""
    if not (pair.own.mass or pair.missing):
        unfavorable = pair.own_unfavorable + pair.rest_unfavorable
        if log_chance_of_none(pair.own_unfavorable, pair.rest, unfavorable) < math.log(alpha):
            return unmeasured(found, _SHUT_OUT)
    return replace(found, excess_reason=found.reason)


def between_samples(found: Comparison, pair: Pair, masses: Masses, alpha: float, *, every_cell: bool) -> Comparison:
    """Two samples have a fair gap of 0. Without `every_cell`, `masses` is sure to hold only the `TOP_CELLS`."""
    gaps = np.abs(masses.own / pair.own.mass - masses.rest / pair.rest.mass)
    known = masses.grid.known[masses.cells]
    if not known.any():
        return unmeasured(found, _ALL_MISSING if every_cell else _TOP_MISSING)
    at = np.flatnonzero(known)[gaps[known].argmax()]
    if not every_cell and np.count_nonzero(gaps > gaps[at]) >= TOP_CELLS:
        return unmeasured(found, _TOP_MISSING)
    a, b = float(masses.own[at]), float(masses.rest[at])
    pooled = (a + b) / (pair.own.mass + pair.rest.mass)
    (levels,) = masses.grid.levels(masses.cells[[at]])
    margin = min(margin_factor(1 - alpha) * math.sqrt(pair.own.noise + pair.rest.noise), 1.0)
    cell = ExcessCell(levels, a / pair.own.mass, b / pair.rest.mass, pooled, pooled)
    return _with_excess(found, float(gaps[at]), margin, cell)


@dataclass(frozen=True)
class Decision:
    """Measures the excess of each subgroup of a split. `alpha` is one comparison's chance of a false alarm."""

    table: SplitCells
    against: str
    alpha: float
    every_cell: bool
    """Whether the table is whole. If not, it lacks only cells that are too light to have an excess of note."""

    def measured(self, found: Comparison, pair: Pair) -> Comparison:
        own, rest = Pool(pair.own, pair.own_unfavorable), Pool(pair.rest, pair.rest_unfavorable)
        contrast = _Contrast(own, rest, self.against == "everyone", self.alpha)
        cells, inside, totals = self._contenders(pair, contrast)
        if not len(cells):
            if self.every_cell or not all(attribute.known for attribute in self.table.split.over):
                return unmeasured(found, _ALL_MISSING)
            return _with_excess(found, 0.0, contrast.least_margin, None)
        excess, margin = contrast.excess(inside, totals), contrast.margin(inside, totals)
        clear = excess > margin
        # A large excess that chance explains must not hide a smaller one that it does not.
        at = int(np.argmax(np.where(clear, excess, -1) if clear.any() else excess))
        (levels,) = self.table.grid.levels(cells[[at]])
        cell = ExcessCell(levels, *map(float, contrast.shares(inside[:, at], totals[:, at])))
        return _with_excess(found, float(excess[at]), float(margin[at]), cell)

    def _contenders(self, pair: Pair, contrast: _Contrast) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """The known cells that may be the largest or beyond chance, with the subgroup's sums and everyone's."""
        table, span = self.table, self.table.span(pair)
        present, inside = table.cell[span], table.sums[:, span]
        excess = contrast.excess(inside, table.totals[:2].take(present, axis=1))
        excess[~table.grid.known[present]] = -1
        largest = excess.max(initial=0)
        kept = np.flatnonzero(excess > contrast.least_margin)
        if not len(kept):
            kept = np.flatnonzero(excess == largest)[:1]

        # Where the subgroup has no applicants, the excess is at most the larger of the reference's two shares.
        heavy = self._heft >= min(largest, contrast.least_margin) * contrast.reference_part
        heavy[present] = False
        absent = np.flatnonzero(heavy)
        cells = np.concatenate([present[kept], absent])
        inside = np.hstack([inside[:, kept], np.zeros((len(inside), len(absent)))])
        return cells, inside, table.totals[:, cells]

    @cached_property
    def _heft(self) -> np.ndarray:
        """The larger of each known cell's shares of the favorable rows and of all rows."""
        favorable, everyone = self.table.totals[0], self.table.totals[0] + self.table.totals[1]
        pair = self.table.split.pairs[0]
        selected, others = pair.own.mass + pair.rest.mass, pair.own_unfavorable.mass + pair.rest_unfavorable.mass
        return np.where(self.table.grid.known, np.maximum(favorable / selected, everyone / (selected + others)), -1)


@dataclass(frozen=True)
class _Contrast:
    """A subgroup against its reference. `inside` and `totals` are some cells' sums in it and in all rows."""

    own: Pool
    rest: Pool
    against_everyone: bool
    alpha: float

    @cached_property
    def everyone(self) -> Pool:
        return Pool(self.own.favorable + self.rest.favorable, self.own.unfavorable + self.rest.unfavorable)

    @property
    def reference(self) -> Pool:
        return self.everyone if self.against_everyone else self.rest

    @property
    def reference_part(self) -> float:
        """The smaller of the reference's shares of the favorable rows and of all rows."""
        part, whole = self.reference, self.everyone
        return min(part.favorable.mass / whole.favorable.mass, part.everyone.mass / whole.everyone.mass)

    @cached_property
    def least_margin(self) -> float:
        return min(self._scale * float(bernstein(0.0, self._step, self.alpha)), _LARGEST_EXCESS)

    def shares(self, inside: np.ndarray, totals: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
        """The four shares of an `ExcessCell`."""
        others = totals if self.against_everyone else totals[:2] - inside[:2]
        return (
            inside[0] / self.own.favorable.mass,
            others[0] / self.reference.favorable.mass,
            (inside[0] + inside[1]) / self.own.everyone.mass,
            (others[0] + others[1]) / self.reference.everyone.mass,
        )

    def excess(self, inside: np.ndarray, totals: np.ndarray) -> np.ndarray:
        share, reference_share, fair_share, fair_reference_share = self.shares(inside, totals)
        return np.abs((share - fair_share) - (reference_share - fair_reference_share))

    def margin(self, inside: np.ndarray, totals: np.ndarray) -> np.ndarray:
        outside = totals - inside
        own, rest = (
            (inside[0] + inside[1]) / self.own.everyone.mass,
            (outside[0] + outside[1]) / self.rest.everyone.mass,
        )
        # Alpha is shared among cells by their applicants, so a million tiny cells cost a large one nothing.
        alpha = self.alpha * (1 - _BLEND_ALPHA) * np.maximum((own + rest) / 2, 1e-100)
        variance = self.own.variance(inside) + self.rest.variance(outside)
        margin = self._scale * bernstein(variance, self._step, alpha) + self._blend_noise * np.abs(own - rest)
        return np.minimum(margin, _LARGEST_EXCESS)

    @property
    def _scale(self) -> float:
        return self.rest.favorable.mass / self.reference.favorable.mass

    @property
    def _step(self) -> float:
        return max(self.own.step, self.rest.step)

    @property
    def _blend_noise(self) -> float:
        """How much of the change in the subgroup's share of everyone, from applicants to favorable, may be chance."""
        if not self.against_everyone:
            return 0.0
        favorable, unfavorable, everyone = self.own.favorable, self.own.unfavorable, self.everyone
        change = favorable.mass / everyone.favorable.mass - self.own.everyone.mass / everyone.everyone.mass
        sums = np.array([favorable.mass, unfavorable.mass, favorable.squares, unfavorable.squares], float)
        return min(abs(change), float(bernstein(everyone.variance(sums), everyone.step, self.alpha * _BLEND_ALPHA)))


def _with_excess(found: Comparison, excess: float, margin: float, cell: ExcessCell | None) -> Comparison:
    return replace(found, excess=excess, excess_margin=margin, beyond_chance=excess > margin, excess_cell=cell)
