"""How far chance moves a share when the decision is fair. docs/methods.md derives the bounds."""

from __future__ import annotations

import math
from dataclasses import dataclass

import numpy as np

from sparkfair.histograms.splits import Size
from sparkfair.stats.tails import hypergeometric_log_tail


@dataclass(frozen=True)
class Pool:
    """Some applicants, of whom at least one is favorable. A fair decision draws those at random."""

    favorable: Size
    unfavorable: Size

    @property
    def everyone(self) -> Size:
        return self.favorable + self.unfavorable

    @property
    def rate(self) -> float:
        return self.favorable.mass / self.everyone.mass

    @property
    def step(self) -> float:
        """How far one decision moves a share: 1 / favorable rows, or the like for a typical weight."""
        weights = [(size if size.mass > 0 else self.favorable) for size in (self.favorable, self.unfavorable)]
        favorable, unfavorable = (size.squares / size.mass for size in weights)
        return ((1 - self.rate) * favorable + self.rate * unfavorable) / self.favorable.mass

    def variance(self, sums: np.ndarray) -> np.ndarray:
        """That of each part's share of the favorable rows. `sums` has the rows of `SplitCells.sums`."""
        everyone, share = self.everyone, (sums[0] + sums[1]) / self.everyone.mass

        def spread(favorable: np.ndarray | float, unfavorable: np.ndarray | float) -> np.ndarray | float:
            return (1 - self.rate) ** 2 * favorable + self.rate**2 * unfavorable

        whole = spread(self.favorable.squares, self.unfavorable.squares)
        variance = whole * share * (1 - share)
        if len(sums) > 2:
            # A part may hold the heavy rows, and weights may depend on the outcome, as a stratified sample's do.
            for inside in (whole * (sums[2] + sums[3]) / everyone.squares, spread(sums[2], sums[3])):
                variance = np.maximum(variance, inside * (1 - share) ** 2 + (whole - inside) * share**2)
        return np.maximum(variance, 0) * (everyone.n / max(everyone.n - 1, 1) / self.favorable.mass**2)


def bernstein(variance: np.ndarray | float, step: float, alpha: np.ndarray | float) -> np.ndarray:
    """What a centered sum of independent terms, each within `step`, exceeds in size with chance at most `alpha`."""
    log = np.log(2 / alpha)
    return step * log / 3 + np.sqrt((step * log / 3) ** 2 + 2 * variance * log)


def log_chance_of_none(own: Size, favorable: Size, unfavorable: Size) -> float:
    """That a fair decision gives the rows `own` no favorable outcome. The other sizes include them."""
    everyone = favorable + unfavorable
    if not (own.mass > 0 and favorable.mass > 0):
        return 0.0
    by_rows = hypergeometric_log_tail(own.n, own.n, unfavorable.n, everyone.n)
    if everyone.n == everyone.mass == everyone.squares:
        return by_rows
    # A sample may hold more favorable rows than its share, so the weighted rate must agree.
    return max(by_rows, math.log(unfavorable.mass / everyone.mass) / own.noise)
