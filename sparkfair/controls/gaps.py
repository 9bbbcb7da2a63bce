"""Raw gaps in a mean, and the rule by which a gap is large enough to matter."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from scipy import special

from sparkfair.controls.design import Design
from sparkfair.controls.moments import Moments
from sparkfair.impact.families import Parts
from sparkfair.impact.rates import Rates
from sparkfair.impact.references import Pairing
from sparkfair.impact.standings import Standings, unbeaten
from sparkfair.options.analyses import Criteria
from sparkfair.stats.arrays import divide
from sparkfair.stats.grouping import group
from sparkfair.stats.tails import student_log_p

_ROUNDING = 1e-9


@dataclass(frozen=True)
class Materiality:
    """Whether a mean is too far from another that it is held against. One exactly at the limit passes."""

    sign: int
    share: float
    units: float | None = None
    fallback: float = np.inf
    """The limit in units where the other mean is not over 0, so that a share means nothing."""
    either_outcome: bool = False
    """For a rate: whether the chances of the unfavorable outcome are held to the same share."""

    @classmethod
    def of(cls, design: Design, criteria: Criteria, spread: float) -> Materiality:
        if design.is_decision:
            return cls(1, 1 - criteria.threshold, either_outcome=True)
        return cls(design.sign, design.options.amount_share, design.options.amount_gap, criteria.score_gap * spread)

    def exceeded(self, own: Any, other: Any) -> np.ndarray:
        limit = np.where(other > 0, self.share * other, self.fallback) if self.units is None else self.units
        if self.either_outcome:
            limit = np.minimum(limit, self.share * (1 - own))
        return self.sign * (other - own) > limit * (1 + _ROUNDING)


def share_of(gap: Any, base: Any) -> np.ndarray:
    return divide(gap, np.where(base > 0, base, 0))


class MeanGaps:
    """The means of one attribute's groups, compared overall or within each stratum."""

    def __init__(
        self,
        design: Design,
        by: Sequence[str],
        moments: Moments,
        criteria: Criteria,
        materiality: Materiality,
        parts: Parts,
        inherited: Mapping[str, str] | None = None,
    ) -> None:
        """The attribute is the last of `by`, after any strata."""
        self.means, self.criteria, self.materiality = moments.means, criteria, materiality
        merit = design.sign * self.means.mean
        self.rates = replace(Rates.of(design.counts, by), rate=merit, counted=False)
        strata = moments.codes[:-1]
        table = group(strata, [int(codes.max()) + 1 for codes in strata], len(merit)).ids
        self.pairing = Pairing.of(self.rates, criteria, table, inherited)
        known = self.rates.known
        self.standings = Standings(
            self, self.pairing, known, unbeaten(merit, self.means.effective_n, known, table), parts
        )

    def gaps(self, own: np.ndarray, other: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        mean = self.means.mean
        z = divide(mean[own] - mean[other], self._error(own, other)[0])
        return self.materiality.sign * z, self.materiality.exceeded(mean[own], mean[other])

    def log_p(self, own: np.ndarray, other: np.ndarray) -> np.ndarray:
        error, df = self._error(own, other)
        return student_log_p(divide(self.means.mean[own] - self.means.mean[other], error), df)

    @property
    def compared(self) -> np.ndarray:
        """The groups that have a gap: they have a reference, and are not it."""
        return self.pairing.paired & ~self.pairing.is_reference

    def columns(self) -> dict[str, np.ndarray]:
        means, reference = self.means, self.pairing.reference
        gap = np.where(self.compared, means.mean - means.mean[reference], np.nan)
        error, df = self._error(np.arange(len(gap)), reference)
        half = special.stdtrit(df, (1 + self.criteria.confidence) / 2) * error
        return {
            "role": self.pairing.roles(self.rates.missing),
            "n": means.n,
            **({} if self.rates.people is None else {"people": self.rates.people}),
            "mean": means.mean,
            **with_shares("gap", gap, gap - half, gap + half, means.mean[reference]),
            **self.standings.columns(),
            "verdict": self.standings.verdicts,
        }

    def _error(self, own: np.ndarray, other: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Welch's standard error and degrees of freedom, or Student's if those give the wider interval."""
        means = self.means
        df = [np.where(means.df[x] > 0, means.df[x], np.nan) for x in (own, other)]
        first, second = means.error_variance[own], means.error_variance[other]
        welch = np.sqrt(first + second), divide((first + second) ** 2, first**2 / df[0] + second**2 / df[1])
        both = np.where(means.df[own] + means.df[other] > 0, means.df[own] + means.df[other], np.nan)
        pooled = (means.variance[own] * means.df[own] + means.variance[other] * means.df[other]) / both
        student = np.sqrt(pooled * (1 / means.effective_n[own] + 1 / means.effective_n[other])), both
        reach = [special.stdtrit(d, 1 - self.criteria.alpha / 2) * error for error, d in (welch, student)]
        return tuple(np.where(reach[0] > reach[1], a, b) for a, b in zip(welch, student, strict=True))  # type: ignore[return-value]


def with_shares(name: str, gap: np.ndarray, low: np.ndarray, high: np.ndarray, base: np.ndarray) -> dict[str, Any]:
    """A gap and its interval, in units and as shares of `base`."""
    ends = {"": gap, "_low": low, "_high": high}
    shares = {f"{name}_share{end}": share_of(x, base) for end, x in ends.items()}
    return {f"{name}{end}": x for end, x in ends.items()} | shares
