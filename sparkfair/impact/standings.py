"""The one rule by which a group gets its verdict, on any measure.

A group is held against every group that is not small, and not against the reference alone: a reference that is
ahead by luck has too few people to make anything significant, and one that the user named may itself be behind.
"""

from __future__ import annotations

import math
from functools import cached_property
from typing import Protocol

import numpy as np

from sparkfair.impact.families import Parts
from sparkfair.impact.references import MANY_GROUPS, Pairing
from sparkfair.stats.tails import LOG_10, p_of
from sparkfair.verdicts import CAUTION, INVESTIGATE, MONITOR, OK, UNDEFINED, worst

# A significant gap outranks one that chance could explain, so that a lucky group cannot turn a finding into none.
_BY_RANK = np.array([OK, CAUTION, MONITOR, INVESTIGATE, None], object)
_PRECISION_STEP = 1.1


class Measure(Protocol):
    """Compares each group at a position in `own` with the group at that position in `other`."""

    def gaps(self, own: np.ndarray, other: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The standard scores (negative if `own` is worse off, NaN with no test), and which are past the threshold."""

    def log_p(self, own: np.ndarray, other: np.ndarray) -> np.ndarray:
        """The two-sided p-values, which may cost more."""


class Standings:
    """Each group's verdict, and the one comparison that it rests on. Arrays have one entry for each group.

    The tests join their family at once. Verdicts are read only when every table has joined.
    """

    def __init__(self, measure: Measure, pairing: Pairing, known: np.ndarray, rivals: np.ndarray, parts: Parts) -> None:
        """`known` masks the groups that can be compared, and `rivals` those worth holding the others against."""
        self.pairing, self.known, self.parts = pairing, known, parts
        positions = np.arange(len(known))
        rivals = known & ((rivals & ~pairing.small) | pairing.is_reference | (pairing.best == positions))
        own, other = _pairs(known, rivals, pairing.table)
        z, material = measure.gaps(own, other)
        kept = _worth_testing(own, other, z, material, pairing)
        self._own, self._other, self._z, self._material = own[kept], other[kept], z[kept], material[kept]
        self._log_p = measure.log_p(self._own, self._other)
        self._small = pairing.small[self._own]
        self._join(parts)

    @cached_property
    def against(self) -> np.ndarray:
        """The position of the group that each verdict rests on a comparison with, or -1."""
        return _take(self._other, self._chosen, -1)

    @property
    def elsewhere(self) -> np.ndarray:
        """`against`, but -1 where that is the reference."""
        return np.where(self.pairing.is_reference[self.against], -1, self.against)

    @cached_property
    def verdicts(self) -> np.ndarray:
        """None for an unknown group, and for a reference that no other group beats."""
        found = _BY_RANK[_take(self._ranks, self._chosen, -1)]
        found[self.known & (self._chosen < 0) & ~self.pairing.is_reference] = UNDEFINED
        return found

    @cached_property
    def z(self) -> np.ndarray:
        return _take(self._z, self._chosen, np.nan)

    @cached_property
    def log_p_adjusted(self) -> np.ndarray:
        return _take(self._adjusted, self._chosen, np.nan)

    @cached_property
    def flagged(self) -> np.ndarray:
        """The groups that are behind another by more than chance explains."""
        return (self.verdicts == INVESTIGATE) | (self.verdicts == MONITOR)

    @cached_property
    def deciding(self) -> np.ndarray:
        """The groups that set the table's verdict: a small one only if it is flagged, or if all are small."""
        compared = self._chosen >= 0
        large = compared & ~self.pairing.small
        return large | self.flagged if (large & ~self.pairing.is_reference).any() else compared

    @property
    def verdict(self) -> str:
        return worst(self.verdicts[self.deciding])

    @cached_property
    def differs_from_reference(self) -> np.ndarray:
        """The groups that are significantly ahead of the reference, or behind it."""
        found = np.zeros(len(self.known), bool)
        found[self._own[self._to_reference & self._significant]] = True
        return found

    def log_tests(self, position: int) -> float:
        """The log of the number of tests that a group's own is one of."""
        part = self.parts.small if self.pairing.small[position] else self.parts.usual
        return math.log(max(part.hypotheses, 1) * part.parts)

    def columns(self) -> dict[str, np.ndarray]:
        """The columns in which every table gives the test behind each verdict."""
        log_p = _take(self._log_p, self._chosen, np.nan)
        return {
            "compared_z": self.z,
            "p_value": p_of(log_p),
            "log10_p": log_p / LOG_10,
            "p_adjusted": p_of(self.log_p_adjusted),
            "log10_p_adjusted": self.log_p_adjusted / LOG_10,
            "significant": _take(self._significant, self._chosen, False),
        }

    def _join(self, parts: Parts) -> None:
        """Any pair could have been the one that was tested, so every pair counts as a hypothesis."""
        if not len(self._own):
            return
        large, small = (
            np.bincount(self.pairing.table, self.known & kind) for kind in (~self.pairing.small, self.pairing.small)
        )
        low, high = np.minimum(self._own, self._other), np.maximum(self._own, self._other)
        _, distinct, twin = np.unique(low * len(self.known) + high, return_index=True, return_inverse=True)
        self._log_p = self._log_p[distinct][twin]  # a pair that is seen from both sides is one test
        is_small = self._small[distinct]
        parts.usual.add(self._log_p[distinct[~is_small]], int((large * (large - 1)).sum()) // 2)
        parts.small.add(self._log_p[distinct[is_small]], int((large * small).sum()))

    @cached_property
    def _adjusted(self) -> np.ndarray:
        return np.where(self._small, self.parts.small.adjusted(self._log_p), self.parts.usual.adjusted(self._log_p))

    @cached_property
    def _significant(self) -> np.ndarray:
        return self._adjusted < math.log(self.parts.usual.criteria.alpha)

    @cached_property
    def _to_reference(self) -> np.ndarray:
        return self.pairing.is_reference[self._other]

    @cached_property
    def _ranks(self) -> np.ndarray:
        """Each comparison's index into `_BY_RANK`, or -1 if it has nothing to say."""
        behind = self._significant & (self._z < 0)
        to_best = self._other == self.pairing.best[self._own]
        return np.select([behind, self._material & to_best, self._to_reference], [2 + self._material, 1, 0], -1)

    @cached_property
    def _chosen(self) -> np.ndarray:
        """Each group's gravest comparison: among equals, that with the reference, and then the clearest."""
        usable = np.flatnonzero(self._ranks >= 0)
        order = np.lexsort((self._log_p[usable], ~self._to_reference[usable], -self._ranks[usable]))
        groups, first = np.unique(self._own[usable[order]], return_index=True)
        chosen = np.full(len(self.known), -1)
        chosen[groups] = usable[order[first]]
        return chosen


def unbeaten(merit: np.ndarray, precision: np.ndarray, among: np.ndarray, table: np.ndarray) -> np.ndarray:
    """The rivals worth trying. Of many, only those that no group with more merit is also about as precise as."""
    positions = np.flatnonzero(among & (precision > 0))
    order = positions[np.lexsort((-merit[positions], table[positions]))]
    steps = np.floor(np.log(np.clip(precision[order], 1e-300, 1e300)) / math.log(_PRECISION_STEP))
    steps += table[order] * 2.0**15  # above any step of an earlier table, so that one running maximum serves all
    rivals = among & (np.bincount(table, among)[table] <= MANY_GROUPS)
    rivals[order[np.diff(np.maximum.accumulate(steps), prepend=-np.inf) > 0]] = True
    return rivals


def _pairs(known: np.ndarray, rivals: np.ndarray, table: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each known group beside each rival in its table."""
    groups, others = np.flatnonzero(known), np.flatnonzero(rivals)
    others = others[np.argsort(table[others], kind="stable")]
    first, after = (np.searchsorted(table[others], table[groups], side) for side in ("left", "right"))
    each = after - first
    own = np.repeat(groups, each)
    other = others[np.arange(len(own)) + np.repeat(first - (np.cumsum(each) - each), each)]
    return own[own != other], other[own != other]


def _worth_testing(
    own: np.ndarray, other: np.ndarray, z: np.ndarray, material: np.ndarray, pairing: Pairing
) -> np.ndarray:
    """The pairs that could decide a verdict. An exact test may rank two of them otherwise than z, so both stay."""
    kept = ~np.isnan(z) & (pairing.is_reference[other] | (other == pairing.best[own]))
    for behind in (z < 0, material & (z < 0)):
        pairs = np.flatnonzero(behind)
        pairs = pairs[np.lexsort((z[pairs], own[pairs]))]
        place = np.arange(len(pairs)) - np.searchsorted(own[pairs], own[pairs])
        kept[pairs[place < 2]] = True
    return kept


def _take(values: np.ndarray, positions: np.ndarray, absent: float) -> np.ndarray:
    return np.append(values, absent)[positions]
