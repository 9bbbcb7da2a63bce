"""The totals that a bootstrapped metric is given, and the metrics that can be asked for by name."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import pandas as pd

from sparkfair.errors import OptionError
from sparkfair.stats.arrays import divide


@dataclass(frozen=True, eq=False)
class GroupTotals:
    """People (or summed weights) by group. Each property is an array whose last axis is the groups."""

    cells: np.ndarray
    """Indexed by [kind, ..., group]. The kinds are selected and not, of the unlabeled, qualified and unqualified."""
    names: pd.DataFrame
    reference: int | None
    """The position of the reference in the data itself. It is held fixed in every resample."""
    known: np.ndarray
    """False for groups with a `(missing)` level."""

    @property
    def n(self) -> np.ndarray:
        return self.cells.sum(axis=0)

    @property
    def selected(self) -> np.ndarray:
        return self.cells[::2].sum(axis=0)

    @property
    def rate(self) -> np.ndarray:
        """NaN for a group that the resample lacks."""
        return divide(self.selected, self.n)

    @property
    def true_positives(self) -> np.ndarray:
        return self._labeled(2)

    @property
    def false_negatives(self) -> np.ndarray:
        return self._labeled(3)

    @property
    def false_positives(self) -> np.ndarray:
        return self._labeled(4)

    @property
    def true_negatives(self) -> np.ndarray:
        return self._labeled(5)

    def of_reference(self, values: np.ndarray) -> np.ndarray:
        """The reference's entry of `values`, shaped to combine with them."""
        return values * np.nan if self.reference is None else values[..., [self.reference]]

    def _labeled(self, kind: int) -> np.ndarray:
        if len(self.cells) == 2:
            raise OptionError("This metric needs a label. Count with `label=`.")
        return self.cells[kind]


def _share(part: np.ndarray, rest: np.ndarray) -> np.ndarray:
    return divide(part, part + rest)


def _ratio(totals: GroupTotals, values: np.ndarray) -> np.ndarray:
    return values / totals.of_reference(values)


def _range(totals: GroupTotals, metric: str) -> np.ndarray:
    values = np.where(totals.known, METRICS[metric](totals), np.nan)
    spread = np.fmax.reduce(values, axis=-1) - np.fmin.reduce(values, axis=-1)
    return np.where((~np.isnan(values)).sum(axis=-1) > 1, spread, np.nan)


OF_RATES: dict[str, Callable[[GroupTotals], np.ndarray]] = {
    "rate": lambda t: t.rate,
    "impact_ratio": lambda t: _ratio(t, t.rate),
    "risk_ratio": lambda t: _ratio(t, t.rate),
    "parity_difference": lambda t: t.rate - t.of_reference(t.rate),
    "odds_ratio": lambda t: _ratio(t, t.rate / (1 - t.rate)),
    "demographic_parity_difference": lambda t: _range(t, "rate"),
}
METRICS: dict[str, Callable[[GroupTotals], np.ndarray]] = {
    **OF_RATES,
    "true_positive_rate": lambda t: _share(t.true_positives, t.false_negatives),
    "false_positive_rate": lambda t: _share(t.false_positives, t.true_negatives),
    "precision": lambda t: _share(t.true_positives, t.false_positives),
    "accuracy": lambda t: _share(t.true_positives + t.true_negatives, t.false_positives + t.false_negatives),
    "equal_opportunity_difference": lambda t: _range(t, "true_positive_rate"),
    "equalized_odds_difference": lambda t: np.maximum(
        _range(t, "true_positive_rate"), _range(t, "false_positive_rate")
    ),
}
