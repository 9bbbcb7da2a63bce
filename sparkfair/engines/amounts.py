"""The numeric columns that are summed and not grouped by, defined once for both engines."""

from __future__ import annotations

import sys
from dataclasses import dataclass
from itertools import combinations_with_replacement

from sparkfair.errors import DataError
from sparkfair.options.spec import OWN_FAVORABLE, OWN_MASS, OWN_SHARE, OWN_UNFAVORABLE, PERSONAL, Spec
from sparkfair.text import counted

WEIGHT, WEIGHT_SQUARED = "weight", "weight^2"
"""With `person`, each weight is multiplied by that of all the person's rows, as if they were one heavy row."""
ROW_SQUARED, PEOPLE = "weight^2 of each row alone", "people"
ABOVE_POINT, ABOVE_POINT_SQUARED = "score above its point", "(score above its point)^2"
"""A score's sums are taken from the cell's own point on the grid, so no offset can swamp their variance."""


@dataclass(frozen=True)
class Amount:
    """A column whose every value must be a number from 0 to `highest`."""

    column: str
    role: str
    expected: str
    highest: float = sys.float_info.max
    whole: bool = False

    def refuse(self, bad_rows: int) -> None:
        if bad_rows:
            raise DataError(
                f"The {self.role} column {self.column!r} is negative, infinite, missing or otherwise not "
                f"{self.expected} in {counted(bad_rows, 'row')}. Correct or filter out those rows."
            )


def amounts(spec: Spec) -> list[Amount]:
    found = [Amount(c, "probability", "a number from 0 to 1", highest=1.0) for c in _shares(spec)]
    if spec.weight:
        found.append(Amount(spec.weight, "weight", "a number of 0 or more"))
    if spec.frequency:
        expected = "a whole number of 0 or more (survey weights go in `weight`)"
        if spec.selected:
            expected = f"a whole number that is at least the count in {spec.selected!r}, itself whole and 0 or more,"
        found.append(Amount(spec.frequency, "frequency", expected, whole=True))
    if spec.personal:
        found += [Amount(column, "weight", "a number of 0 or more") for column in PERSONAL]
    return found


def share_sum(column: str, squared: bool = False) -> str:
    """The name of the total of a probability column."""
    return f"share^2:{column}" if squared else f"share:{column}"


def share_product(a: str, b: str) -> str:
    """The name of the total of the product of two probability columns."""
    return f"share*share:{sorted((a, b))}"


def alongside(spec: Spec) -> tuple[str, str]:
    """The totals of each weight times that of the person's favorable rows, and of their unfavorable ones.

    The names hold the decision, since counts that are read for another outcome must not use them.
    """
    decision = (spec.decision, spec.favorable, spec.unfavorable, spec.cutoff)
    return f"alongside favorable:{decision}", f"alongside unfavorable:{decision}"


def products(spec: Spec) -> dict[str, tuple[str, ...]]:
    """Each total that is kept per cell, as the columns to multiply."""
    weight = (spec.weight,) if spec.weight else ()
    factors: dict[str, tuple[str, ...]] = {}
    squared = (*weight, OWN_MASS) if spec.personal else weight * 2
    if weight:
        factors[WEIGHT] = weight
    if squared:
        factors[WEIGHT_SQUARED] = squared
    if spec.personal:
        favorable, unfavorable = alongside(spec)
        factors |= {PEOPLE: (OWN_SHARE,), favorable: (*weight, OWN_FAVORABLE), unfavorable: (*weight, OWN_UNFAVORABLE)}
        factors |= {ROW_SQUARED: weight * 2} if weight else {}
    for column in _shares(spec):
        factors |= {share_sum(column): (*weight, column), share_sum(column, True): (*squared, column, column)}
    for levels in spec.probabilities.values():
        factors |= {share_product(a, b): (*weight, a, b) for a, b in combinations_with_replacement(levels.values(), 2)}
    frequency = (spec.frequency,) if spec.frequency else ()
    return {name: columns + frequency for name, columns in factors.items()}


def _shares(spec: Spec) -> list[str]:
    return list(dict.fromkeys(c for columns in spec.probabilities.values() for c in columns.values()))
