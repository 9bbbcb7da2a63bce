"""An attribute as the search sees it: its codes, and the conditions that may be put on them."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Literal

import numpy as np

from sparkfair.counts.attribute import Attribute
from sparkfair.stats.arrays import equal_shares
from sparkfair.stats.grouping import code_type

RANGE_STEPS = 128
_LONGEST_RANGE = 2048
_CONDITIONS_BESIDE_LONG_RANGE = 2**8
_LISTED_SET_LEVELS = 12

Choice = dict[str, np.ndarray]
"""A rule: for each attribute that it restricts, a mask of the levels admitted."""


@dataclass(frozen=True, eq=False)
class Axis:
    name: str
    kind: Literal["level", "range", "set"]
    code_of: np.ndarray
    """The code of each of the attribute's levels."""
    size: int
    regular: int
    """Codes from here on are special: `(missing)` on a range, and folded levels that no rule selects."""

    @classmethod
    def of(cls, attribute: Attribute, value_sets: bool, steps: int) -> Axis:
        size = len(attribute.levels)
        if size <= 2 or not attribute.ordered:
            kind: Literal["level", "set"] = "set" if value_sets and size > 2 else "level"
            return cls(attribute.name, kind, np.arange(size, dtype=code_type(size)), size, size)
        line = equal_shares(attribute.people[: attribute.known], steps)
        regular = int(line[-1]) + 1
        code_of = (np.append(line, regular) if attribute.has_missing else line).astype(code_type(regular + 1))
        return cls(attribute.name, "range", code_of, regular + attribute.has_missing, regular)

    def folded(self, kept: np.ndarray) -> tuple[Axis, np.ndarray]:
        """Join every level but the `kept` into one. Also gives the new code of each old one."""
        regular = int(kept.sum())
        recoded = np.where(kept, np.cumsum(kept) - 1, regular).astype(code_type(regular + 1))
        return replace(self, code_of=recoded[self.code_of], size=regular + 1, regular=regular), recoded

    @property
    def binned(self) -> bool:
        """Whether some of a range's values share a code."""
        return self.kind == "range" and self.size < len(self.code_of)

    @property
    def long(self) -> bool:
        """Whether this is a range with so many conditions that a scan beats a list of them."""
        return self.kind == "range" and self.regular > RANGE_STEPS

    @property
    def listable(self) -> bool:
        """Whether the conditions are few enough to try one by one."""
        return self.kind != "set" or self.size <= _LISTED_SET_LEVELS

    @property
    def log_conditions(self) -> float:
        """The log of the number of conditions, counting "none" as one."""
        if self.kind == "set":
            return self.size * math.log(2)
        on_line = self.regular * (self.regular + 1) // 2 + 2 * (self.size - self.regular)
        return math.log(on_line if self.kind == "range" else self.regular + 1)

    def mask(self, option: int) -> np.ndarray:
        """The codes that a listed condition admits. Number 0 is always "none"."""
        if self.kind == "set":
            return self._sets[option] > 0
        codes = np.arange(self.size)
        return (codes >= self._spans[0][option]) & (codes < self._spans[1][option])

    def prepare(self, sums: np.ndarray) -> np.ndarray:
        """From sums by code, along the last axis but one, what `totals` needs."""
        if self.kind == "set":
            return sums
        running = np.zeros((*sums.shape[:-2], self.size + 1, sums.shape[-1]), sums.dtype)
        np.cumsum(sums, axis=-2, out=running[..., 1:, :])
        return running

    def totals(self, prepared: np.ndarray) -> np.ndarray:
        """The sums under each listed condition, along the last axis but one."""
        if self.kind == "set":
            return self._sets.astype(prepared.dtype) @ prepared
        totals = prepared.take(self._spans[1], axis=-2)
        totals -= prepared.take(self._spans[0], axis=-2)
        return totals

    @cached_property
    def _spans(self) -> tuple[np.ndarray, np.ndarray]:
        if self.kind == "level":
            starts, ends = np.arange(self.regular), np.arange(self.regular) + 1
        else:
            starts, ends = np.triu_indices(self.regular + 1, 1)
            starts = np.append(starts, np.arange(self.regular, self.size))
            ends = np.append(ends, np.arange(self.regular, self.size) + 1)
        proper = ends - starts < self.size
        return np.append(0, starts[proper]), np.append(self.size, ends[proper])

    @cached_property
    def _sets(self) -> np.ndarray:
        members = np.arange(2**self.size - 1, 0, -1)
        return (members[:, None] >> np.arange(self.size) & 1).astype(float)


def axes_of(attributes: Sequence[Attribute], value_sets: bool) -> tuple[Axis, ...]:
    """Ranges of many values go into bins, unless there is only one and it can be scanned at every value.

    It is scanned once for each combination of the other ranges and sets, so those must be few.
    """
    axes = [Axis.of(attribute, value_sets, RANGE_STEPS) for attribute in attributes]
    binned = [index for index, axis in enumerate(axes) if axis.binned]
    log_others = sum(axis.log_conditions for axis in axes if axis.kind != "level" and not axis.binned)
    if len(binned) == 1 and log_others <= math.log(_CONDITIONS_BESIDE_LONG_RANGE):
        attribute = attributes[binned[0]]
        if attribute.known <= _LONGEST_RANGE:
            axes[binned[0]] = Axis.of(attribute, value_sets, attribute.known)
    return tuple(axes)
