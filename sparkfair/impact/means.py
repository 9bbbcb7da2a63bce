"""Each group's mean of a quantity that is known for each cell, and t-tests of such means."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
from scipy import special

from sparkfair.impact.membership import Membership
from sparkfair.impact.rates import weighted_sizes
from sparkfair.stats.arrays import divide
from sparkfair.stats.tails import student_log_p


@dataclass(frozen=True, eq=False)
class Means:
    n: np.ndarray
    mean: np.ndarray
    variance: np.ndarray
    """Of the quantity, with Bessel's correction."""
    error_variance: np.ndarray
    """Of the mean."""
    df: np.ndarray
    effective_n: np.ndarray
    """The size of the simple random sample whose mean would vary as much, whichever rows are the heavy ones."""

    @classmethod
    def of(cls, members: Membership, values: np.ndarray, chosen: np.ndarray, within: np.ndarray | float = 0.0) -> Means:
        """Average `values` over the `chosen` cells. `within` is the variance inside each cell."""
        values, totals = np.where(chosen, values, 0.0), members.totals(chosen)
        grouping = members.groups.grouping

        def for_layer(mass: np.ndarray, squares: np.ndarray) -> list[np.ndarray]:
            mean = divide(grouping.sum(mass * values), grouping.sum(mass * chosen))
            deviation = np.where(chosen, (values - mean[grouping.ids]) ** 2 + within, 0)
            return [mean, grouping.sum(mass * deviation), grouping.sum(squares * deviation)]

        means, spreads, errors = members.interleaved([for_layer(*layer) for layer in members.layers])
        mass = totals.mass.astype(float)
        size = divide(mass**2, totals.squares)
        df = np.where(size > 1 + 1e-9, size - 1, np.nan)
        variance, error_variance = divide(spreads, mass) * size / df, divide(errors, mass**2) * size / df
        if not members.counted:  # a group that lacks the rows of a heavy outcome is smaller than it looks
            favorable = members.cells.favorable
            size = np.minimum(size, weighted_sizes(*(members.totals(chosen & x) for x in (favorable, ~favorable))))
        return cls(totals.n, means, variance, error_variance, df, size)

    def tests(self, own: np.ndarray, other: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The t statistic of each mean at `own` less that at `other`, and its two-sided log p-value.

        It is the weaker of Welch's test and Student's. Welch's alone trusts a variance that is low by luck,
        as when a group drew none of the rare values, and that is just when its mean is far off.
        """
        errors, df = self._errors(own, other)
        t = divide(self.mean[own] - self.mean[other], errors)
        log_p = student_log_p(t, df)
        return np.where(log_p[1] > log_p[0], t[1], t[0]), log_p.max(axis=0)

    def against(self, reference: np.ndarray, confidence: float) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Each mean less that of its `reference`, half the width of its interval, and the log p-value."""
        everyone = np.arange(len(self.mean))
        errors, df = self._errors(everyone, reference)
        half = (special.stdtrit(df, (1 + confidence) / 2) * errors).max(axis=0)
        return self.mean - self.mean[reference], half, self.tests(everyone, reference)[1]

    def _errors(self, own: np.ndarray, other: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The standard errors of the differences and their degrees of freedom: Welch's row, then Student's."""
        first, second, df1, df2 = self.error_variance[own], self.error_variance[other], self.df[own], self.df[other]
        welch_df = divide((first + second) ** 2, first**2 / df1 + second**2 / df2)
        pooled = (self.variance[own] * df1 + self.variance[other] * df2) / (df1 + df2)
        student = pooled * (1 / self.effective_n[own] + 1 / self.effective_n[other])
        return np.sqrt([first + second, student]), np.array([welch_df, df1 + df2])
