"""The families of tests within which the chance of any false alarm is held at `alpha`.

Each attribute's selection rates are one family, since each is a legal question of its own and no other column
may weaken it. Its strata, stages, error rates and scores are a second. Small groups, intersections and searches
share a last one. A family's `alpha` is divided evenly among its parts, so that a part with thousands of tests
cannot drown one with few.
"""

from __future__ import annotations

import math
from collections.abc import Hashable, Sequence
from functools import cached_property
from typing import NamedTuple

import numpy as np

from sparkfair.options.analyses import Criteria

SELECTION, SEARCHES = "selection", "searches"
_SHARED = "shared"


class Part:
    """Tests that are corrected together. Analyses add theirs when they are made, and adjust them when read."""

    def __init__(self, criteria: Criteria, family: list[Part]) -> None:
        self.criteria, self.hypotheses = criteria, 0
        self._family, self._log_p = family, np.empty(0)

    def add(self, log_p: np.ndarray, hypotheses: int) -> None:
        """Add tests, which were picked from this many `hypotheses`."""
        assert not any("_steps" in vars(part) for part in self._family), "a test joined a family that was read"
        self._log_p = np.append(self._log_p, log_p)
        self.hypotheses += max(hypotheses, len(log_p))

    def reserve(self) -> None:
        """Take a share of the family's `alpha` for tests that correct their own p-values, as a search does."""
        self.add(np.empty(0), 1)

    @property
    def parts(self) -> int:
        """How many parts the family's `alpha` is divided among."""
        return 1 if self.criteria.correction == "none" else max(sum(part.hypotheses > 0 for part in self._family), 1)

    def adjusted(self, log_p: np.ndarray) -> np.ndarray:
        """The adjusted logarithms of p-values that were added. NaN stays NaN."""
        ordered, adjusted = self._steps
        return np.append(adjusted, np.nan)[np.searchsorted(ordered, log_p)]

    @cached_property
    def _steps(self) -> tuple[np.ndarray, np.ndarray]:
        """The log p-values in order, and each one adjusted."""
        # Hypotheses that were open but not tested count as p = 1, which can only be cautious.
        ordered, m = np.sort(self._log_p), max(self.hypotheses, 1)
        rank, correction = np.arange(len(ordered)), self.criteria.correction
        if correction == "holm":
            adjusted = np.maximum.accumulate(ordered + np.log(m - rank))
        elif correction == "bh":
            adjusted = np.minimum.accumulate((ordered + np.log(m / (rank + 1)))[::-1])[::-1]
        else:
            adjusted = ordered + math.log(m if correction == "bonferroni" else 1)
        return ordered, np.minimum(adjusted + math.log(self.parts), 0.0)


class Parts(NamedTuple):
    """Where one table's tests go."""

    usual: Part
    small: Part
    """For comparisons of a small group."""


class Families:
    """All the tests of one analysis or report."""

    def __init__(self, criteria: Criteria) -> None:
        self.criteria = criteria
        self._parts: dict[tuple[Hashable, str], Part] = {}
        self._families: dict[Hashable, list[Part]] = {}

    def of(self, by: Sequence[str], section: str = SELECTION) -> Parts:
        """The parts for a table of the attributes `by`."""
        further = "" if section == SELECTION else ", beyond selection"
        if len(by) > 1:
            intersections = self.shared(f"intersections{further}")
            return Parts(intersections, intersections)
        return Parts(self._part((by[0], further), section), self.shared(f"small groups{further}"))

    def shared(self, name: str) -> Part:
        return self._part(_SHARED, name)

    @property
    def hypotheses(self) -> int:
        return sum(part.hypotheses for part in self._parts.values())

    def _part(self, family: Hashable, name: str) -> Part:
        if (family, name) not in self._parts:
            members = self._families.setdefault(family, [])
            members.append(Part(self.criteria, members))
            self._parts[family, name] = members[-1]
        return self._parts[family, name]
