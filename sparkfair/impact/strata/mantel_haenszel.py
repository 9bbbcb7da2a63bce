"""Combine 2×2 tables over strata, for many comparisons at once."""

from __future__ import annotations

import numpy as np

from sparkfair.impact.rate_tests import EXACT_BELOW, fractional_fisher_log_p
from sparkfair.impact.rates import Rates
from sparkfair.stats.arrays import divide
from sparkfair.stats.tails import chi_square_log_p

_SPARSE = 5  # Mantel and Fleiss: the expected total must be this far from both of its bounds
_WINDOW = 48  # a count with a mean under 5 passes this with a chance below 1e-28


def stacked_tables(rates: Rates, own: np.ndarray, other: np.ndarray, owner: np.ndarray, size: int) -> StackedTables:
    """The tables of each known group at `own` and the group of its stratum at `other`, for any kind of rates."""
    pair = np.array([own, other])
    hits, sizes = rates.effective_selected[pair], rates.effective_n[pair]
    effective = StackedTables(np.array([hits[0], sizes[0] - hits[0], hits[1], sizes[1] - hits[1]]), owner, size)
    if not rates.weighted or (np.allclose(sizes, rates.n[pair], rtol=1e-9) and _are_whole(effective.tables)):
        return effective
    mass = rates.population[pair]
    return WeightedTables(effective, mass / mass.sum(axis=0) * rates.n[pair].sum(axis=0))


def _are_whole(tables: np.ndarray) -> bool:
    return bool(np.allclose(tables, np.rint(tables), rtol=1e-9, atol=1e-6))


class StackedTables:
    """Tables [[a, b], [c, d]] of a group's and its reference's selected and other people.

    `owner` says which of `size` comparisons each table belongs to. Results have one entry for each.
    """

    def __init__(self, tables: np.ndarray, owner: np.ndarray, size: int) -> None:
        self.tables, self.owner, self.size = tables, owner, size
        a, b, c, d = tables
        self.n1, self.n2, self.hits, self.misses, self.n = a + b, c + d, a + c, b + d, a + b + c + d
        self.informative = (self.hits > 0) & (self.misses > 0)
        self.excess = self._sum((a * d - b * c) / self.n)
        """The group's selections less those expected if it made no difference within any stratum."""

    def odds_ratio(self, z: float) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """The common odds ratio and its limits, by the variance of Robins, Breslow and Greenland."""
        a, b, c, d = self.tables / self.n
        r, s = a * d * self.n, b * c * self.n
        top, bottom = self._sum(r), self._sum(s)
        variance = divide(self._sum((a + d) * r), top**2) + divide(self._sum((b + c) * s), bottom**2)
        variance += divide(self._sum((a + d) * s + (b + c) * r), top * bottom)
        return _with_limits(top, bottom, variance / 2, z)

    def rate_ratio(self, z: float) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """The common ratio of rates and its limits, by the variance of Greenland and Robins."""
        a, b, c, d = self.tables
        top, bottom = self._sum(a * self.n2 / self.n), self._sum(c * self.n1 / self.n)
        variance = divide(self._sum((a * d * self.n1 + b * c * self.n2) / self.n**2), top * bottom)
        return _with_limits(top, bottom, variance, z)

    def test(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """The continuity-corrected statistic, the log p-value, and where that is from the exact test."""
        spread = self.n1 * self.n2 * self.hits * self.misses / (self.n**2 * np.maximum(self.n - 1, 1))
        statistic = divide(np.maximum(np.abs(self.excess) - 0.5, 0) ** 2, self._sum(spread))
        log_p, exact = chi_square_log_p(statistic, 1), np.zeros(self.size, bool)
        for a, b, c, d in (np.rint(self.tables), np.rint(self.tables[[1, 0, 3, 2]])):
            seen = self._sum(np.minimum(a, d))  # how far the total is above its lower bound
            mean = seen - self._sum((a * d - b * c) / np.maximum(a + b + c + d, 1))
            sparse = (mean < _SPARSE) & (seen < _WINDOW - 8) & ~np.isnan(statistic) & ~exact
            if sparse.any():
                rows = sparse[self.owner]
                chances = _convolved(_chances(a[rows], b[rows], c[rows], d[rows]), self.owner[rows])
                as_rare = chances[seen[sparse].astype(int), np.arange(sparse.sum())] * (1 + 1e-9)
                log_p[sparse] = np.log(np.clip((chances * (chances <= as_rare)).sum(axis=0), 1e-300, 1))
                exact |= sparse
        return statistic, log_p, exact

    def breslow_day(self, odds_ratio: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """The statistic, degrees of freedom and log p-value of the test that all strata share `odds_ratio`."""
        df = self._sum(self.informative).astype(int) - 1
        testable = (df > 0) & (odds_ratio > 0) & np.isfinite(odds_ratio)
        used = self.informative & testable[self.owner]
        (a, b, c, d), odds = self.tables[:, used], odds_ratio[self.owner[used]]
        # Moving `shift` out of the first cell gives the table with the same margins and the common odds ratio.
        linear, constant = a + d + odds * (b + c), a * d - odds * b * c
        root = np.sqrt((a - d) ** 2 + odds * (odds * (b - c) ** 2 + 2 * (a + d) * (b + c) + 4 * (a * d + b * c)))
        shift = 2 * constant / (linear + root)
        terms = shift**2 * (1 / (a - shift) + 1 / (b + shift) + 1 / (c + shift) + 1 / (d - shift))
        statistic = np.where(testable, np.bincount(self.owner[used], terms, self.size), np.nan)
        return statistic, np.maximum(df, 0), chi_square_log_p(statistic, np.maximum(df, 1))

    def _sum(self, values: np.ndarray) -> np.ndarray:
        return np.bincount(self.owner, values, self.size).astype(float)


class WeightedTables(StackedTables):
    """Strata of weighted rows. `people` shares out each table's people between its two groups by their weight.

    Effective sizes depend on the outcomes, so adding up `effective` tables would add up a bias from every
    stratum. The tables are of weighted people instead, and the effective sizes give only their variance.
    """

    def __init__(self, effective: StackedTables, people: np.ndarray) -> None:
        self._effective, owner = effective, effective.owner
        sizes = np.array([effective.n1, effective.n2])
        rates, total = effective.tables[[0, 2]] / sizes, people.sum(axis=0)
        shares = people / total
        weight = shares.prod(axis=0) * total * effective.informative
        # A stratum's rate is taken both by weight and by effective size: the first overlooks a light row's outcome.
        by_weight, by_size = (
            np.array([effective._sum(weight**2 * _row_variance(rates, mix, sizes) / n) for n in sizes])
            for mix in (shares, sizes / effective.n)
        )
        variances = np.maximum(by_weight, by_size)

        # One table with the same gap, the same variance and about the same skew stands for all the strata.
        weights = effective._sum(weight)
        overall = np.array([divide(effective._sum(weight * rate), weights) for rate in rates])
        precision = divide(weights**2, variances)
        centre = (overall * precision).sum(axis=0) / precision.sum(axis=0)
        n = precision * centre * (1 - centre)
        self._collapsed = np.stack([n * overall, n * (1 - overall)], axis=1).reshape(4, -1)
        self._variance = divide(variances.sum(axis=0), weights**2)
        self._gap = overall[0] - overall[1]

        # Scaled so that the formulas for counts give the intervals their true width.
        as_counted = effective._sum(weight**2 * _row_variance(rates, shares, people) * (1 / people).sum(axis=0))
        scaled = people * np.nan_to_num(divide(as_counted, variances.sum(axis=0)), nan=1.0)[owner]
        tables = np.stack([scaled * rates, scaled * (1 - rates)], axis=1).reshape(4, -1)
        super().__init__(tables, owner, effective.size)

    def test(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        a, b, c, d = self._collapsed
        correction = (1 / (a + b) + 1 / (c + d)) / 2
        statistic = np.maximum(np.abs(self._gap) - correction, 0) ** 2 / self._variance
        log_p = chi_square_log_p(statistic, 1)
        sparse = _least_expected(self._collapsed) < EXACT_BELOW
        log_p[sparse] = fractional_fisher_log_p(self._collapsed[:, sparse])
        return statistic, log_p, np.zeros(self.size, bool)  # neither p-value is exact

    def breslow_day(self, odds_ratio: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """On the effective tables and their own odds ratio, without those that expect under one person in a cell."""
        every = self._effective
        dense = _least_expected(every.tables) >= 1
        used = StackedTables(every.tables[:, dense], self.owner[dense], self.size)
        return used.breslow_day(used.odds_ratio(0)[0])


def _least_expected(tables: np.ndarray) -> np.ndarray:
    a, b, c, d = tables
    return np.minimum(a + b, c + d) * np.minimum(a + c, b + d) / (a + b + c + d)


def _row_variance(rates: np.ndarray, shares: np.ndarray, sizes: np.ndarray) -> np.ndarray:
    """p (1 - p) for two groups' rates mixed in these `shares`, with Bessel's correction: n / (n - 1) for counts."""
    hits, misses = (rates * shares).sum(axis=0), ((1 - rates) * shares).sum(axis=0)
    return hits * misses / (2 * shares.prod(axis=0) + (shares**2 * (1 - 1 / np.maximum(sizes, 1))).sum(axis=0))


def _with_limits(
    top: np.ndarray, bottom: np.ndarray, log_variance: np.ndarray, z: float
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    with np.errstate(divide="ignore", invalid="ignore", over="ignore"):
        ratio, factor = top / bottom, np.exp(z * np.sqrt(log_variance))
        return ratio, ratio / factor, ratio * factor


def _chances(a: np.ndarray, b: np.ndarray, c: np.ndarray, d: np.ndarray) -> np.ndarray:
    """A column for each table: the chance that its first cell is 0, 1, 2, … above its lowest value."""
    k = np.arange(_WINDOW - 1)[:, None] - np.minimum(a, d)
    terms = np.vstack([np.ones(len(a)), np.cumprod((b - k) * (c - k) / ((a + k + 1) * (d + k + 1)), axis=0)])
    return terms / terms.sum(axis=0)


def _convolved(chances: np.ndarray, owner: np.ndarray) -> np.ndarray:
    """The distribution of each owner's total, by joining its columns two at a time."""
    order = np.argsort(owner, kind="stable")
    chances, owner = chances[:, order], owner[order]
    while (odd := (np.arange(len(owner)) - np.searchsorted(owner, owner)) % 2 == 1).any():
        partner = np.flatnonzero(odd) - 1
        left, right = chances[:, partner], chances[:, odd]
        joined = np.zeros_like(left)
        for k in np.flatnonzero(left.any(axis=1)):
            joined[k:] += left[k] * right[: _WINDOW - k]
        chances[:, partner] = joined
        chances, owner = chances[:, ~odd], owner[~odd]
    return chances
