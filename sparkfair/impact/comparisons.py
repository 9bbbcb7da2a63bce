"""Compare every group's rate with its reference's, all at once."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from fractions import Fraction
from functools import cached_property

import numpy as np

from sparkfair.impact import frames
from sparkfair.impact.families import Parts
from sparkfair.impact.rate_tests import RateTests
from sparkfair.impact.rates import Rates
from sparkfair.impact.references import Pairing
from sparkfair.impact.standings import Standings, unbeaten
from sparkfair.options.analyses import Criteria
from sparkfair.stats import intervals
from sparkfair.stats.arrays import divide, spread
from sparkfair.stats.tails import LOG_10, normal_log_p, p_of
from sparkfair.verdicts import ROUNDING, UNDEFINED

Positions = np.ndarray | slice


@dataclass(frozen=True, eq=False)
class RateMeasure:
    """Ratios of rates: exact for counts, and right to within rounding error for estimates."""

    rates: Rates
    criteria: Criteria

    def gaps(self, own: np.ndarray, other: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        return RateTests(self.rates, own, other).z, self.fails(own, other)

    def log_p(self, own: np.ndarray, other: np.ndarray) -> np.ndarray:
        return RateTests(self.rates, own, other).log_p

    def ratios(self, own: np.ndarray, other: np.ndarray) -> np.ndarray:
        """NaN where the other rate is 0."""
        defined = self.rates.rate[other] > 0
        (x1, n1), (x2, n2) = self.fraction(own[defined]), self.fraction(other[defined])
        # One division of whole numbers, so that 12/20 over 15/20 is 0.8 and not 0.7999….
        ratios = spread((x1 * n2) / (x2 * n1), defined)
        return ratios if self.rates.counted else snapped(ratios, self.criteria.threshold)

    def fails(self, own: np.ndarray, other: np.ndarray) -> np.ndarray:
        """Whether each ratio is under the threshold."""
        margin = self.rates.rate[own] - self.criteria.threshold * self.rates.rate[other]
        failing, close = margin < 0, np.abs(margin) < 1e-9
        (x1, n1), (x2, n2) = self.fraction(own[close]), self.fraction(other[close])
        failing[close] = self.below(x1 * n2, x2 * n1, self.criteria.threshold)
        return failing

    def fraction(self, groups: Positions) -> tuple[np.ndarray, np.ndarray]:
        """Rates as a top and a bottom. Counts become Python integers, whose products cannot overflow."""
        if self.rates.counted:
            return self.rates.selected[groups].astype(object), self.rates.n[groups].astype(object)
        return self.rates.rate[groups], np.ones(len(self.rates))[groups]

    def below(self, top: np.ndarray, bottom: np.ndarray, limit: float) -> np.ndarray:
        """Whether top / bottom < limit."""
        if not self.rates.counted:
            return top < (limit - ROUNDING) * bottom
        exact = Fraction(str(limit))
        return top * exact.denominator < bottom * exact.numerator


class Comparisons:
    """Tests are made at once and join their family. All else is worked out when it is first read."""

    def __init__(
        self,
        rates: Rates,
        criteria: Criteria,
        parts: Parts,
        table: np.ndarray | None = None,
        inherited: Mapping[str, str] | None = None,
    ) -> None:
        self.rates, self.criteria, self.measure = rates, criteria, RateMeasure(rates, criteria)
        self.pairing = pairing = Pairing.of(rates, criteria, table, inherited)
        self.base = np.where(pairing.paired, rates.rate[pairing.reference], np.nan)
        """The rate of each group's reference."""

        def known_groups(chosen: np.ndarray | bool) -> np.ndarray:
            return np.bincount(pairing.table, rates.known & chosen, minlength=1)[pairing.table]

        obstacles = {
            "the group has nobody to take a rate of": np.isnan(rates.rate) | (rates.effective_n <= 0),
            "there are not two known groups to compare": known_groups(True) < 2,
            "every group's rate is 0": known_groups(rates.rate > 0) == 0,
            "every group's rate is 100%": known_groups(rates.rate < 1) == 0,
        }
        comparable = ~np.any(list(obstacles.values()), axis=0)
        obstacles |= {"the reference has no rows here": ~pairing.paired, "the reference's rate is 0": self.base == 0}
        self.reason = frames.first_reason(obstacles)
        """Why a group has no impact ratio, or None."""
        paired = comparable & pairing.paired
        self.ratio = spread(self.measure.ratios(np.flatnonzero(paired), pairing.reference[paired]), paired)
        self.contrasted = paired & ~pairing.is_reference
        self.tested = self.contrasted & rates.known
        known = comparable & rates.known
        rivals = unbeaten(rates.rate, rates.effective_n, known & ~pairing.small, pairing.table)
        self.standings = Standings(self.measure, pairing, known, rivals, parts)

    @cached_property
    def fails(self) -> np.ndarray:
        """Whether each ratio to the reference is under the threshold."""
        return self.contrasted & self.measure.fails(np.arange(len(self.rates)), self.pairing.reference)

    @cached_property
    def verdicts(self) -> np.ndarray:
        standings = self.standings
        return np.where(standings.known | self.rates.missing, standings.verdicts, UNDEFINED)

    @cached_property
    def compared_ratio(self) -> np.ndarray:
        """Each group's ratio to the group that its verdict rests on."""
        compared = self.standings.against >= 0
        return spread(self.measure.ratios(np.flatnonzero(compared), self.standings.against[compared]), compared)

    @cached_property
    def ratio_interval(self) -> intervals.Interval:
        low, high = intervals.ratio(*self._sizes, intervals.critical(self.criteria.confidence))
        return spread(low, self.contrasted), spread(high, self.contrasted)

    @cached_property
    def odds_ratio(self) -> np.ndarray:
        rate, base = self.rates.rate, self.base
        with np.errstate(divide="ignore", invalid="ignore"):
            odds = np.where(self.pairing.is_reference, 1.0, rate * (1 - base) / (base * (1 - rate)))
        return np.where(np.isnan(self.ratio), np.nan, odds)

    @cached_property
    def regression_ratio(self) -> np.ndarray:
        rate = self.rates.rate * np.nan if self.rates.regression is None else self.rates.regression
        return np.where(self.pairing.paired, divide(rate, rate[self.pairing.reference]), np.nan)

    @cached_property
    def shortfall(self) -> np.ndarray:
        """How many more of the group would be selected if it and the reference shared their pooled rate."""
        own = self.rates.population.astype(float)
        other = own[self.pairing.reference]
        return np.maximum(self.base - self.rates.rate, 0) * divide(own * other, own + other)

    def columns(self) -> dict[str, np.ndarray]:
        """Every figure for every group."""
        rates, z = self.rates, intervals.critical(self.criteria.confidence)
        rate, base, (x1, n1, x2, n2) = rates.rate, self.base, self._sizes

        def limits(name: str, interval: intervals.Interval) -> dict[str, np.ndarray]:
            low, high = (spread(end, self.contrasted) for end in interval)
            return {f"{name}_low": low, f"{name}_high": high}

        rate_low, rate_high = rates.interval(self.criteria.confidence)
        estimated = {} if rates.counted else {"population": rates.population, "effective_n": rates.effective_n}
        if rates.people is not None:
            estimated["people"] = rates.people
        if rates.regression is not None:
            estimated |= {"regression_rate": rates.regression, "regression_ratio": self.regression_ratio}
        ratio_low, ratio_high = (np.where(np.isnan(self.ratio), np.nan, end) for end in self.ratio_interval)
        return {
            "n": rates.n,
            "selected": rates.selected,
            "rate": rate,
            "impact_ratio": self.ratio,
            "verdict": self.verdicts,
            "role": self.pairing.roles(rates.missing),
            **estimated,
            "rate_low": rate_low,
            "rate_high": rate_high,
            "impact_ratio_low": ratio_low,
            "impact_ratio_high": ratio_high,
            "adverse_ratio": divide(1 - rate, 1 - base),
            **limits("adverse_ratio", intervals.ratio(n1 - x1, n1, n2 - x2, n2, z)),
            "parity_difference": rate - base,
            **limits("parity_difference", intervals.difference(x1, n1, x2, n2, z)),
            "odds_ratio": self.odds_ratio,
            **limits("odds_ratio", intervals.odds_ratio(x1, n1, x2, n2, z)),
            "risk_ratio": self.ratio,
            "risk_ratio_low": ratio_low,
            "risk_ratio_high": ratio_high,
            **self._flags(),
            "shortfall": self.shortfall,
            **self._tests(),
            "reason": self.reason,
        }

    def _tests(self) -> dict[str, np.ndarray]:
        """Both tests against the reference, and then the one behind the verdict."""
        tests = RateTests(self.rates, np.flatnonzero(self.tested), self.pairing.reference[self.tested])
        z, fisher = spread(tests.z, self.tested), spread(tests.fisher_log_p, self.tested)
        against = self.standings.against
        names = np.full(len(against), None, object)
        names[against >= 0] = RateTests(self.rates, np.flatnonzero(against >= 0), against[against >= 0]).names
        return {
            "z": z,
            "z_p": p_of(normal_log_p(z)),
            "fisher_p": p_of(fisher),
            "log10_fisher_p": fisher / LOG_10,
            "compared_with": frames.labels(self.rates.names, self.standings.elsewhere),
            "compared_ratio": self.compared_ratio,
            "test": names,
            **self.standings.columns(),
        }

    def _flags(self) -> dict[str, np.ndarray]:
        both = slice(None), self.pairing.reference
        (x1, n1), (x2, n2) = (self.measure.fraction(groups) for groups in both)
        criteria, own, other = self.criteria, x1 * n2, x2 * n1

        def outside(top: np.ndarray, bottom: np.ndarray, ends: Sequence[float]) -> np.ndarray:
            return self.measure.below(top, bottom, ends[0]) | self.measure.below(-top, bottom, -ends[1])

        # Moving one selection between the groups moves the gap in rates by 1/n1 + 1/n2.
        step = n1 + n2 if self.rates.counted else sum(divide(1, self.rates.n[groups]) for groups in both)
        flags = {
            "fails_four_fifths": self.fails,
            "parity_flag": outside(own - other, n1 * n2, (-criteria.parity, criteria.parity)),
            "odds_flag": outside(x1 * (n2 - x2), x2 * (n1 - x1), criteria.odds_range),
            "risk_flag": outside(own, other, criteria.risk_range),
            "one_person_reverses": (own != other) & (abs(own - other) < step),
        }
        return {name: flag & self.contrasted for name, flag in flags.items()}

    @cached_property
    def _sizes(self) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
        return self.rates.for_intervals(self.criteria.confidence).pairs(self.contrasted, self.pairing.reference)


def snapped(ratios: np.ndarray, threshold: float) -> np.ndarray:
    """Make a ratio of float sums that is within rounding error of the threshold equal to it."""
    return np.where(np.abs(ratios - threshold) <= ROUNDING, threshold, ratios)
