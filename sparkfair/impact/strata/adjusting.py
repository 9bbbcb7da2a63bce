"""Each group against another with the strata held equal, and what that does to their pooled gap."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from sparkfair.impact import frames
from sparkfair.impact.comparisons import Comparisons, snapped
from sparkfair.impact.rates import Rates
from sparkfair.impact.strata.mantel_haenszel import stacked_tables
from sparkfair.stats.arrays import divide, spread
from sparkfair.stats.intervals import critical
from sparkfair.verdicts import ROUNDING

_NOTABLE_CHANGE = 1.1  # in the odds ratio
_NOTABLE_REVERSAL = 0.1  # as a share of the pooled gap


@dataclass(frozen=True, eq=False)
class Stratified:
    """The rates of each group in each stratum, beside the pooled ones."""

    crude: Comparisons
    rates: Rates
    group: np.ndarray
    """Each rate's position in the pooled table."""
    stratum: np.ndarray


class Adjusted:
    """Every group against the one at position `other`. Arrays have an entry for each group of the pooled table."""

    def __init__(self, strata: Stratified, other: int) -> None:
        self.crude, self.other = strata.crude, other
        rates, group, size = strata.rates, strata.group, len(strata.crude.rates)
        anchor = np.full(len(rates), -1)
        anchors = np.flatnonzero((group == other) & rates.known)
        anchor[strata.stratum[anchors]] = anchors
        own = np.flatnonzero((group != other) & rates.known & (anchor[strata.stratum] >= 0))
        self.stacked = stacked_tables(rates, own, anchor[strata.stratum[own]], group[own], size)
        self.statistic, self.log_p, self.exact = self.stacked.test()
        self.tested = ~np.isnan(self.log_p)
        self.compared_n = np.bincount(group[own], rates.n[own], size).astype(rates.n.dtype)
        """The group's people in the strata that also hold the other group."""

    @cached_property
    def ratio(self) -> np.ndarray:
        """The ratio of rates, its lower limit and its upper limit, as three rows."""
        common, *limits = self.stacked.rate_ratio(critical(self.crude.criteria.confidence))
        return np.where(self.tested, [snapped(common, self.crude.criteria.threshold), *limits], np.nan)

    @cached_property
    def odds_ratio(self) -> np.ndarray:
        return np.where(self.tested, self.stacked.odds_ratio(critical(self.crude.criteria.confidence)), np.nan)

    @cached_property
    def z(self) -> np.ndarray:
        return np.sign(np.nan_to_num(self.ratio[0], nan=1.0) - 1) * np.sqrt(self.statistic)

    @cached_property
    def crude_ratio(self) -> np.ndarray:
        known = self.crude.standings.known
        return spread(self.crude.measure.ratios(np.flatnonzero(known), np.full(known.sum(), self.other)), known)

    @cached_property
    def remaining(self) -> np.ndarray:
        """The share of the pooled gap that is left, and the most that its interval allows, as two rows.

        A gap is one less the ratio of the lower pooled rate to the higher, so the share is the same from either side.
        """
        behind, (ratio, low, high) = self.crude_ratio <= 1, self.ratio
        with np.errstate(divide="ignore"):
            crude, *adjusted = np.where(
                behind, [self.crude_ratio, ratio, low], 1 / np.array([self.crude_ratio, ratio, high])
            )
        return divide(1 - np.array(adjusted), 1 - crude)

    def pooling(self, crude_significant: np.ndarray, significant: np.ndarray) -> np.ndarray:
        """What pooling does to each gap, where the data show it: "reverses", "creates", "hides" or None."""
        rate, threshold = self.crude.rates.rate, self.crude.criteria.threshold - ROUNDING
        with np.errstate(divide="ignore", invalid="ignore"):
            material, crude_material = (np.minimum(r, 1 / r) < threshold for r in (self.ratio[0], self.crude_ratio))
            odds = rate / (1 - rate)
            changed = np.abs(np.log(self.odds_ratio[0] * odds[self.other] / odds)) > np.log(_NOTABLE_CHANGE)
        # Strata that compare few of the group, or leave a wide interval, show nothing about the pooled gap.
        explained = crude_significant & (self.remaining[1] < 0.5) & (2 * self.compared_n >= self.crude.rates.n)
        return frames.first_reason(
            {
                "reverses": explained & changed & (self.remaining[0] < -_NOTABLE_REVERSAL),
                "creates": explained,
                "hides": significant & material & ~crude_material & changed,
            }
        )


class AdjustedRatios:
    """The measure by which groups are ranked within strata. Each rival costs a pass over the strata."""

    def __init__(self, strata: Stratified) -> None:
        self._strata = strata
        self._adjusted: dict[int, Adjusted] = {}

    def against(self, other: int) -> Adjusted:
        if other not in self._adjusted:
            self._adjusted[other] = Adjusted(self._strata, other)
        return self._adjusted[other]

    def gaps(self, own: np.ndarray, other: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        z, ratio, _ = self._figures(own, other)
        return z, ratio < self._strata.crude.criteria.threshold - ROUNDING

    def log_p(self, own: np.ndarray, other: np.ndarray) -> np.ndarray:
        return self._figures(own, other)[2]

    def _figures(self, own: np.ndarray, other: np.ndarray) -> np.ndarray:
        figures = np.empty((3, len(own)))
        for rival in np.unique(other).tolist():
            adjusted, pairs = self.against(rival), other == rival
            figures[:, pairs] = np.array([adjusted.z, adjusted.ratio[0], adjusted.log_p])[:, own[pairs]]
        return figures
