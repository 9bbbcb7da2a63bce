"""Some recent days against the baseline, cell by cell, so that a shift in who applies is no change."""

from __future__ import annotations

import math
from typing import NamedTuple

import numpy as np

from sparkfair.nightly.watch.panel import Panel, Totals, dot, share


class Shift(NamedTuple):
    """How the rate of some cells has moved against that of the others."""

    z: float
    """If every person were an independent draw. Negative for a fall."""
    uncorrected_z: float
    """Without the half a person that a binomial test allows for counts being whole."""
    kept: float
    """Their rate, as a share of what the baseline predicts."""
    contrast: np.ndarray
    """Each cell's coefficient: positive for these cells, and negative for those that they are compared with."""
    scale: int
    """The one of `Panel.slopes` under which the shift is least."""


class Comparison:
    """A Mantel-Haenszel comparison of two periods. Cells are compared only with others of the same part."""

    def __init__(self, panel: Panel, now: Totals, before: Totals, parts: np.ndarray) -> None:
        self.now, self.before, self._all_parts = now, before, parts
        self.cells = np.flatnonzero((now.mass > 0) & (before.mass > 0))
        """Those that both periods have. `variance` and `surplus` are of these alone."""
        now, before = self._now, self._before = now.of(self.cells), before.of(self.cells)
        self._parts, self._number_of_parts = parts[self.cells], int(parts.max()) + 1
        mass, people = now.mass + before.mass, now.people + before.people
        self._weight = share(now.mass * before.mass, mass)
        self._slopes = self._weight * panel.slopes.take(self.cells, axis=1)
        common = share(now.shifted, now.mass) - share(before.shifted, before.mass)
        self._excess = self._weight * (share(now.selected, now.mass) - share(before.selected, before.mass) - common)
        pooled = share(now.selected + before.selected, mass)
        # The two rates if nothing has changed but everyone's.
        self._rates = [np.clip(pooled + common * share(side, mass), 0, 1) for side in (before.mass, -now.mass)]
        spreads = (
            (rates * (1 - rates)).max(axis=0) * share(side.squares, side.mass**2)
            for rates, side in zip(self._rates, (now, before), strict=True)
        )
        self.variance = self._weight**2 * sum(spreads) * share(people, people - 1)

    def surplus(self, sign: int) -> np.ndarray:
        """Each cell's gain (1) or loss (-1) of favorable outcomes against its part, on the scale where it is least."""
        scales = zip(self._excess, self._slopes, strict=True)
        return np.min([sign * (own - slope * self._part_of(own, slope)[self._parts]) for own, slope in scales], axis=0)

    def shift(self, covered: np.ndarray) -> Shift:
        inside = covered[self.cells]
        offsets = [self._part_of(slope * inside, slope) for slope in self._slopes]
        contrasts = [inside - offset[self._parts] for offset in offsets]
        sums = np.array([dot(contrast, excess) for contrast, excess in zip(contrasts, self._excess, strict=True)])
        errors = np.sqrt([dot(contrast**2, self.variance) for contrast in contrasts])
        scale = int(np.argmin(np.abs(share(sums, errors))))
        contrast, total = covered - offsets[scale][self._all_parts], sums[scale]
        weight, now = self._weight * inside, self._now
        size = dot(contrasts[scale], weight)
        if size <= 1e-9 * weight.sum() or not errors[scale] or sums.min() * sums.max() <= 0:
            return Shift(0.0, 0.0, 1.0, contrast, scale)
        rate, moved = dot(weight, share(now.selected, now.mass)) / weight.sum(), total / size
        half_a_person = dot(now.mass, inside) / dot(now.people, inside) / 2
        z = total / errors[scale] * self._skew(inside, moved, scale)
        kept = rate / (rate - moved) if rate > moved else math.inf
        return Shift(z * max(1 - half_a_person / abs(total), 0), z, kept, contrast, scale)

    def lead(self, inside: np.ndarray) -> float:
        """The standard score of these cells' rate against everyone else's, in the recent days alone."""
        now = self.now
        mass, selected, squares = (np.bincount(inside, each, 2) for each in (now.mass, now.selected, now.squares))
        rates, rate = share(selected, mass), selected.sum() / mass.sum()
        variance = rate * (1 - rate) * share(squares, mass**2).sum()
        return float((rates[1] - rates[0]) / math.sqrt(variance)) if variance and mass.all() else 0.0

    def gaps(self, inside: np.ndarray) -> list[float]:
        """These cells' rate less everyone else's, in the recent days and in the baseline."""
        return [float(np.diff(side.rates(inside))[0]) for side in (self.now, self.before)]

    def _part_of(self, part: np.ndarray, whole: np.ndarray) -> np.ndarray:
        return share(*(np.bincount(self._parts, each, self._number_of_parts) for each in (part, whole)))

    def _skew(self, inside: np.ndarray, moved: float, scale: int) -> float:
        """The likelihood ratio's root over the standard score. The normal tail is far off at a rate near 0 or 1."""
        from scipy.special import rel_entr

        weight = self._weight * inside
        now, before = (dot(side.mass, inside) for side in (self._now, self._before))
        recent = now / (now + before)
        rate = dot(weight, (1 - recent) * self._rates[0][scale] + recent * self._rates[1][scale]) / weight.sum()
        lowest, highest = max(-rate / (1 - recent), (rate - 1) / recent), min((1 - rate) / (1 - recent), rate / recent)
        moved = float(np.clip(moved, lowest, highest))
        if abs(moved) < 1e-5:
            return 1.0
        rates = np.clip(rate + moved * np.array([1 - recent, -recent]), 0, 1)
        deviance = 2 * (rel_entr(rates, rate) + rel_entr(1 - rates, 1 - rate)) @ [recent, 1 - recent]
        root = math.sqrt(deviance * rate * (1 - rate) / (recent * (1 - recent))) / abs(moved)
        # The others' noise counts too, and leans the other way.
        return root ** (1 - 2 * weight.sum() / self._weight.sum())
