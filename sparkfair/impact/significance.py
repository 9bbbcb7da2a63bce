"""Tests of whether rates differ, and the control of false alarms over many tests."""

from __future__ import annotations

import math
from functools import cached_property

import numpy as np

from sparkfair.impact import rate_tests
from sparkfair.impact.criteria import Criteria
from sparkfair.impact.rates import Rates, spread
from sparkfair.tails import LOG_10, normal_log_p, p_of


class Family:
    """The tests whose chance of any false alarm is controlled together.

    Analyses add their tests when they are made and ask for adjusted p-values only when they are read.
    """

    def __init__(self, criteria: Criteria, ledger: _Ledger | None = None) -> None:
        self.criteria, self._ledger = criteria, ledger or _Ledger(criteria.correction)

    def under(self, criteria: Criteria) -> Family:
        """The same family, for a table with a reference of its own."""
        return Family(criteria, self._ledger)

    @property
    def hypotheses(self) -> int:
        return self._ledger.hypotheses

    def add(self, log_p: np.ndarray, hypotheses: int = 0) -> None:
        """Add tests (NaN: none was made). They may have been picked from more `hypotheses`."""
        assert "steps" not in vars(self._ledger), "a test joined a family that was already read"
        if len(made := log_p[~np.isnan(log_p)]):
            self._ledger.log_p = np.append(self._ledger.log_p, made)
            self._ledger.hypotheses += max(hypotheses, len(made))

    def adjusted(self, log_p: np.ndarray) -> np.ndarray:
        ordered, adjusted = self._ledger.steps
        return np.append(adjusted, np.nan)[np.searchsorted(ordered, log_p)]

    def significant(self, log_p: np.ndarray) -> np.ndarray:
        return self.adjusted(log_p) < math.log(self.criteria.alpha)

    def columns(self, log_p: np.ndarray) -> dict[str, np.ndarray]:
        """The columns in which every table gives its tests."""
        adjusted = self.adjusted(log_p)
        return {
            "p_value": p_of(log_p),
            "log10_p": log_p / LOG_10,
            "p_adjusted": p_of(adjusted),
            "log10_p_adjusted": adjusted / LOG_10,
            "significant": self.significant(log_p),
        }


class _Ledger:
    def __init__(self, correction: str) -> None:
        self.correction, self.log_p, self.hypotheses = correction, np.empty(0), 0

    @cached_property
    def steps(self) -> tuple[np.ndarray, np.ndarray]:
        """The log p-values in order, and each one adjusted."""
        # Hypotheses that were open but not tested count as p = 1, which can only be cautious.
        ordered, m = np.sort(self.log_p), max(self.hypotheses, 1)
        rank, correction = np.arange(len(ordered)), self.correction
        if correction == "holm":
            adjusted = np.maximum.accumulate(ordered + np.log(m - rank))
        elif correction == "bh":
            adjusted = np.minimum.accumulate((ordered + np.log(m / (rank + 1)))[::-1])[::-1]
        else:
            adjusted = ordered + math.log(m if correction == "bonferroni" else 1)
        return ordered, np.minimum(adjusted, 0.0)


class RateTests:
    """Each group in `tested` against the group at its position in `other`. NaN stands for no test."""

    def __init__(self, rates: Rates, other: np.ndarray, tested: np.ndarray) -> None:
        self._tested, self._pairs = tested, rate_tests.RateTests(rates, np.flatnonzero(tested), other[tested])
        self.log_p = spread(self._pairs.log_p, tested)

    def names(self, suffix: str = "") -> np.ndarray:
        names = np.full(len(self._tested), None, object)
        names[self._tested] = self._pairs.names + suffix
        return names

    def columns(self) -> dict[str, np.ndarray]:
        z, fisher = spread(self._pairs.z, self._tested), spread(self._pairs.fisher_log_p, self._tested)
        return {"z": z, "z_p": p_of(normal_log_p(z)), "fisher_p": p_of(fisher), "log10_fisher_p": fisher / LOG_10}
