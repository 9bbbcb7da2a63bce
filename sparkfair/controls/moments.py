"""Each group's mean of a column and how sure it is, from sums in which a person's rows count as one."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from sparkfair.engines.kernel.sums import Key, Summed, Totals
from sparkfair.engines.matrix import PERSON, Matrix
from sparkfair.impact.means import Means
from sparkfair.stats.arrays import divide

_ROUNDING = 1e-13
"""The least variance, as a share of the mean square. On a fixed pay scale it is 0, and any gap is certain."""


@dataclass(frozen=True, eq=False)
class Moments:
    codes: list[np.ndarray]
    mass: np.ndarray
    means: Means
    """Its `n` counts rows, and its `effective_n` at most people."""

    @staticmethod
    def request(rows: Matrix, keys: Sequence[Key], column: str) -> Totals:
        x, mass, weight = rows[column], rows.get("mass"), rows.get("weight")
        values = [(rows.get("people"),), (mass,), (mass, x), (mass, x, x)]
        if weight is not None and PERSON not in rows:
            values += [(mass, weight), (mass, weight, x), (mass, weight, x, x)]
        return Totals(keys, values)

    @staticmethod
    def request_by_person(rows: Matrix, keys: Sequence[Key], column: str) -> Totals:
        mass = rows.get("mass")
        return Totals(keys, [(mass,), (mass, rows[column])], pairs=[(0, 0), (0, 1), (1, 1)])

    @classmethod
    def of(cls, summed: Summed, by_person: Summed | None = None) -> Moments:
        n, mass, total, square = summed.sums[:4]
        masses, products, totals = (by_person or summed).sums[-3:]
        mean, size = divide(total, mass), divide(mass**2, masses)
        df = np.where(size > 1 + 1e-9, size - 1, np.nan)
        least = _ROUNDING * (square.sum() / mass.sum() or 1.0)
        variance = np.maximum(divide(square, mass) - mean**2, least)
        error = np.maximum(divide(totals - 2 * mean * products + mean**2 * masses, mass**2), least / size)
        if by_person:  # a person's rows need not be alike, and then tell more than one row does
            variance = error * size
        # One person has no spread of their own, and is tested by the other group's.
        variance, error = (np.nan_to_num(x * size / df) for x in (variance, error))
        return cls(
            summed.codes, mass, Means(np.rint(n).astype(np.int64), mean, variance, error, np.nan_to_num(df), size)
        )
