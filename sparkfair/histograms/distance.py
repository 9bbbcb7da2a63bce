"""The distance between two histograms, its margin and its verdict."""

from __future__ import annotations

import math
from dataclasses import dataclass, replace
from fractions import Fraction
from typing import Any

import numpy as np

from sparkfair.histograms.results import Cell, Comparison
from sparkfair.histograms.splits import Pair, Split
from sparkfair.histograms.table import TOP_CELLS, Masses
from sparkfair.options.analyses import AGAINST, SUBGROUP, Confidence, Delta
from sparkfair.options.declared import Option, Read
from sparkfair.options.kinds import COLUMNS, Names

_ROUNDING = Fraction(1, 10**12)  # of summed weights, whose last digits depend on the order of the rows


class LinfOptions(Delta, Confidence):
    subgroup: Option[Any] = Option(SUBGROUP, "the subgroup to test: a Rule, or a mapping such as {'sex': 'F'}")
    against: Option[str] = Option(AGAINST, "everyone, or rest for everyone outside the subgroup", "everyone")
    over: Names = Read(COLUMNS, "the attributes of the histogram, if not all the other protected ones", ())


def margin_factor(confidence: float) -> float:
    """Times sqrt(1/n + 1/m), a bound on the error in every cell at once. docs/methods.md derives it."""
    return 1 + math.sqrt(-math.log1p(-confidence) / 2)


@dataclass(frozen=True)
class LinfTerms:
    """The terms of a test."""

    delta: float
    against: str
    confidence: float

    @classmethod
    def of(cls, options: LinfOptions, two_sample: bool) -> LinfTerms:
        return cls(float(options.delta), "B" if two_sample else options.against, options.confidence)

    def scale(self, pair: Pair) -> Fraction:
        """Everyone is a blend of the subgroup and the rest, so each gap to the rest shrinks by this factor."""
        rest = Fraction(pair.rest.mass)
        return rest / (rest + Fraction(pair.own.mass)) if self.against == "everyone" else Fraction(1)

    def blank(self, split: Split, pair: Pair) -> Comparison:
        """The comparison without its figures, and with the reason if it can have none."""
        reason = None
        if not split.over:
            reason = "There is no other protected attribute to draw a histogram over."
        elif self.against == "B" and not (pair.own.mass and pair.rest.mass):
            reason = f"Sample {'B' if pair.own.mass else 'A'} has no rows in the subgroup."
        elif not pair.own.mass:
            reason = "The subgroup has no favorable rows."
        elif not pair.rest.mass:
            reason = "No favorable row is outside the subgroup."
        reference_n = pair.rest.n + pair.own.n * (self.against == "everyone")
        over = tuple(attribute.name for attribute in split.over)
        return Comparison(pair.rule, over, pair.own.n, reference_n, pair.missing, reason=reason)

    def compare(self, split: Split, pair: Pair, masses: Masses) -> Comparison:
        blank = self.blank(split, pair)
        if blank.reason:
            return blank
        own, rest, scale = pair.own.mass, pair.rest.mass, self.scale(pair)
        whole = masses.own.dtype.kind == "i"
        kind = object if whole and own * rest >= 2**63 else masses.own.dtype
        gaps = np.abs(masses.own.astype(kind, copy=False) * rest - masses.rest.astype(kind, copy=False) * own)
        top = _largest(gaps, masses.cells)
        distance = Fraction(gaps[top].tolist()[0]) / Fraction(own * rest) * scale
        passed = distance <= Fraction(repr(self.delta)) + _ROUNDING * (not whole)
        margin = margin_factor(self.confidence) * math.sqrt(pair.own.noise + pair.rest.noise) * scale
        blend = self.against == "everyone"
        references = (masses.rest[top] + masses.own[top] * blend) / (rest + own * blend)
        cells = map(Cell, masses.grid.levels(masses.cells[top]), (masses.own[top] / own).tolist(), references.tolist())
        return replace(
            blank,
            distance=float(distance),
            passed=passed,
            margin=min(margin, 1.0),
            beyond_margin=distance - margin > self.delta,
            cells=tuple(cells),
        )


def _largest(gaps: np.ndarray, cells: np.ndarray) -> np.ndarray:
    """Where the largest gaps are, in order. A tie goes to the earlier cell."""
    place = max(len(gaps) - TOP_CELLS, 0)
    top = np.flatnonzero(gaps >= np.partition(gaps, place)[place])
    top = top[np.argsort(cells[top], kind="stable")]
    return top[np.argsort(-gaps[top], kind="stable")[:TOP_CELLS]]
