"""One attribute's gaps with the controls held equal: coefficients, their errors, and what they mean for people."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from scipy import special

from sparkfair.controls.design import Design, Term
from sparkfair.controls.gaps import Materiality, share_of
from sparkfair.impact import frames
from sparkfair.impact.families import Parts
from sparkfair.impact.rates import Rates
from sparkfair.impact.references import Pairing
from sparkfair.impact.standings import Standings, unbeaten
from sparkfair.options.analyses import Criteria
from sparkfair.stats.arrays import divide
from sparkfair.stats.tails import student_log_p

STEPS_PER_LOGIT, MOST_LOGIT = 16, 30
_FEW = 20
"""With less information than this many rows give, a robust error can be low by luck, and the plain one is its floor."""
_WILD = 25.0
"""A standard error of log odds that only separation gives."""
_NORMAL = 1e9


class Raw(NamedTuple):
    """The same groups before any control."""

    rates: Rates
    pairing: Pairing
    standings: Standings
    mean: np.ndarray
    """On the model's scale."""
    size: np.ndarray
    """The number of equally weighted people who would tell as much."""


class Estimates(NamedTuple):
    """One entry for each group. Only differences mean anything."""

    coefficients: np.ndarray
    inverse: np.ndarray
    robust: np.ndarray | None
    """The sandwich covariance. None where the model's own variance is right: for independent, unweighted decisions."""
    dispersion: float
    classes: np.ndarray
    mass: np.ndarray
    squares: np.ndarray
    """Of the weights."""
    df: float


@dataclass(frozen=True, eq=False)
class Chances:
    """Each group's log odds on a fine grid, from which its rate under any shift of them follows."""

    points: np.ndarray
    moments: np.ndarray
    """The weights, and the first two moments of the distance from the point, as [3, group, point]."""

    def rate(self, groups: np.ndarray, shift: np.ndarray) -> np.ndarray:
        p = special.expit(self.points + shift[:, None])
        mass, first, second = self.moments[:, groups]
        return divide((mass * p + p * (1 - p) * (first + second * (0.5 - p))).sum(axis=1), mass.sum(axis=1))

    @property
    def slopes(self) -> np.ndarray:
        """How fast each group's rate moves with its log odds."""
        p = special.expit(self.points)
        return divide(self.moments[0] @ (p * (1 - p)), self.moments[0].sum(axis=1))


class Contrast(NamedTuple):
    coefficient: np.ndarray
    error: np.ndarray
    df: np.ndarray


class Effects:
    def __init__(
        self,
        design: Design,
        term: Term,
        raw: Raw,
        estimates: Estimates,
        chances: Chances | None,
        criteria: Criteria,
        materiality: Materiality,
        parts: Parts,
    ) -> None:
        self.design, self.term, self.name, self.raw = design, term, term.name, raw
        self.criteria, self.materiality = criteria, materiality
        self._estimates, self.chances = estimates, chances
        known, merit = raw.rates.known, design.sign * estimates.coefficients
        rivals = unbeaten(merit, raw.size, known & ~self.uniform, raw.pairing.table)
        self.standings = Standings(self, raw.pairing, known, rivals, parts)

    @cached_property
    def uniform(self) -> np.ndarray:
        """The groups in which everyone had the same decision."""
        return self.design.is_decision & ((self.raw.mean <= 0) | (self.raw.mean >= 1))

    def contrast(self, own: np.ndarray, other: np.ndarray) -> Contrast:
        """NaN where the data cannot give it."""
        found, size = self._estimates, self.raw.size

        def variance(covariance: np.ndarray) -> np.ndarray:
            return np.maximum(covariance[own, own] + covariance[other, other] - 2 * covariance[own, other], 0)

        plain, df = variance(found.inverse), np.full(len(own), _NORMAL)
        error = np.sqrt(plain)
        if found.robust is not None:
            # Few people cannot show how alike their own rows are, so those are taken to be copies.
            uneven = np.where(size < _FEW, divide(found.mass, size), divide(found.squares, found.mass))
            plain *= np.maximum(uneven[own], uneven[other])
            error = np.sqrt(np.fmax(variance(found.robust), (plain > 1 / _FEW) * plain * found.dispersion))
            error = np.fmax(error, 1e-7 * self.design.scales["y"][1])  # an exact fit leaves only rounding
            # Welch's degrees of freedom, if the variances are equal.
            spread = divide(1, size**2 * np.maximum(size - 1, 0))
            df = np.fmin(
                divide((divide(1, size[own]) + divide(1, size[other])) ** 2, spread[own] + spread[other]), found.df
            )
        usable = (found.classes[own] == found.classes[other]) & (own != other) & (found.df > 0)
        if self.design.is_decision:
            usable &= (np.sqrt(plain) < _WILD) & ~self.uniform[own] & ~self.uniform[other]
        difference = found.coefficients[own] - found.coefficients[other]
        return Contrast(*(np.where(usable, x, np.nan) for x in (difference, error, df)))

    def expected(self, own: np.ndarray, coefficient: np.ndarray) -> np.ndarray:
        """The mean that each group would have had without this much effect, on the model's scale."""
        if self.chances is None:
            return self.raw.mean[own] - coefficient
        return self.raw.mean[own] + self.chances.rate(own, -coefficient) - self.chances.rate(own, 0 * coefficient)

    def gaps(self, own: np.ndarray, other: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        coefficient, error, _ = self.contrast(own, other)
        means = self.raw.mean[own], self.expected(own, coefficient)
        material = self.materiality.exceeded(*(map(np.exp, means) if self.design.options.log else means))
        return self.design.sign * coefficient / error, material

    def log_p(self, own: np.ndarray, other: np.ndarray) -> np.ndarray:
        coefficient, error, df = self.contrast(own, other)
        return student_log_p(coefficient / error, df)

    def against(self, other: np.ndarray) -> dict[str, np.ndarray]:
        """Every group's figures against the group at its entry of `other`."""
        own, mean = np.arange(len(other)), self.raw.mean
        coefficient, error, df = self.contrast(own, other)
        half = special.stdtrit(df, (1 + self.criteria.confidence) / 2) * error
        ends = {"": coefficient, "_low": coefficient - half, "_high": coefficient + half}
        raw_gap, expected = np.where(own != other, mean - mean[other], np.nan), self.expected(own, coefficient)
        found = {"raw_gap": raw_gap, "std_error": error, "expected": expected}
        for end, effect in ends.items():
            found |= {f"coefficient{end}": effect, f"gap{end}": mean - self.expected(own, effect)}
            if self.design.is_decision:
                found[f"odds_ratio{end}"] = np.exp(effect)
            else:
                found[f"gap_share{end}"] = (
                    special.expm1(effect) if self.design.options.log else share_of(effect, expected)
                )
        if not self.design.is_decision:
            share = special.expm1(raw_gap) if self.design.options.log else share_of(raw_gap, mean[other])
            return found | {"raw_gap_share": share}
        odds = divide(mean, 1 - mean)
        return found | {
            "raw_odds_ratio": np.where(own != other, divide(odds, odds[other]), np.nan),
            "impact_ratio": divide(mean, expected),
            "adverse_ratio": divide(1 - mean, 1 - expected),
        }

    @cached_property
    def figures(self) -> dict[str, np.ndarray]:
        """Against the reference."""
        return self.against(self.raw.pairing.reference)

    def columns(self, decided: bool) -> dict[str, Any]:
        """`decided` says that the model tells every outcome."""
        raw, standings = self.raw, self.standings
        return {
            "attribute": np.full(len(raw.mean), self.name, object),
            "group": raw.rates.names[self.name].to_numpy(object),
            "role": raw.pairing.roles(raw.rates.missing),
            "n": raw.rates.n,
            "mean": raw.mean,
            "raw_verdict": raw.standings.verdicts,
            **self.figures,
            "compared_with": frames.labels(raw.rates.names, standings.elsewhere),
            **standings.columns(),
            "verdict": standings.verdicts,
            "reason": self.reasons(decided),
        }

    def reasons(self, decided: bool) -> np.ndarray:
        pairing, mean = self.raw.pairing, self.raw.mean
        lacking = np.isnan(self.figures["coefficient"]) & ~pairing.is_reference
        apart = "the controls and the other attributes set this group apart from the reference"
        if self.design.is_decision:
            apart += ", or settle the outcome of all who are comparable"
        obstacles = {
            "everyone in this group had the unfavorable outcome": self.uniform & (mean <= 0),
            "everyone in this group had the favorable outcome": self.uniform,
            "everyone in the reference group had the same outcome": self.uniform[pairing.reference],
            "the model tells every outcome, which leaves no odds to estimate": np.array(decided),
            "there are no more rows than things to estimate": np.array(self._estimates.df <= 0),
            apart: np.array(True),
        }
        return frames.first_reason({reason: lacking & holds for reason, holds in obstacles.items()})
