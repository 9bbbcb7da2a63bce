"""The analyzed rows, one entry for each occupied cell, and their totals by group."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from sparkfair.counts.attribute import Attribute
from sparkfair.engines.amounts import ABOVE_POINT, ABOVE_POINT_SQUARED, PEOPLE, WEIGHT, WEIGHT_SQUARED
from sparkfair.stats.arrays import divide
from sparkfair.stats.grouping import Grouping, group

_PARTS_OF_A_PERSON = 2.0**24


@dataclass(frozen=True)
class Cells:
    """Parallel arrays. Entries are in no set order, and two may share the same levels."""

    levels: dict[str, np.ndarray]
    """For each attribute, an index into `Attribute.levels`."""
    favorable: np.ndarray
    n: np.ndarray
    sums: dict[str, np.ndarray]
    sides: dict[str, np.ndarray]
    """For the label and each stage: 1 favorable, 0 unfavorable, negative unknown."""
    score: np.ndarray | None
    """The score (its grid point if there were many), NaN where it is missing."""
    design: np.ndarray | None = None
    """In a stratified sample, an index into the values of the design column."""

    @property
    def mass(self) -> np.ndarray:
        """The summed weights, or the row counts if there are none."""
        return self.sums.get(WEIGHT, self.n)

    @property
    def mean_score(self) -> np.ndarray:
        """Exact, even if the score is kept on a grid."""
        return self.score + np.nan_to_num(divide(self.sums.get(ABOVE_POINT, 0.0), self.mass))  # type: ignore[operator]

    @property
    def score_variance(self) -> np.ndarray:
        """Within each cell."""
        mean, square = (divide(self.sums.get(name, 0.0), self.mass) for name in (ABOVE_POINT, ABOVE_POINT_SQUARED))
        return np.maximum(np.nan_to_num(square - mean**2), 0)

    @property
    def mass_squared(self) -> np.ndarray:
        """The summed squares of the weights. They allow for one person's rows being wholly alike."""
        return self.sums.get(WEIGHT_SQUARED, self.n)

    @cached_property
    def people(self) -> np.ndarray:
        """With `person`, somebody whose rows are in several cells is shared among them. Otherwise it is `n`."""
        if PEOPLE not in self.sums:
            return self.n
        # On this grid sums are exact in any order, and three thirds do not fall short of one.
        return np.ceil(self.sums[PEOPLE] * _PARTS_OF_A_PERSON - 0.01) / _PARTS_OF_A_PERSON


@dataclass(frozen=True)
class Groups:
    """The occupied combinations of some attributes' table bins, in order."""

    attributes: tuple[Attribute, ...]
    bins: tuple[np.ndarray, ...]
    """For each attribute, an index into `Attribute.bin_names`."""
    grouping: Grouping
    """The group of each entry of `cells`; `grouping.sum` totals any array of theirs."""
    cells: Cells

    @classmethod
    def of(cls, cells: Cells, attributes: Sequence[Attribute]) -> Groups:
        bins = [a.bin_of[cells.levels[a.name]] if a.numeric else cells.levels[a.name] for a in attributes]
        grouping = group(bins, [len(a.bin_names) for a in attributes], len(cells.n))
        return cls(tuple(attributes), tuple(codes[grouping.sample] for codes in bins), grouping, cells)

    def __len__(self) -> int:
        return len(self.grouping)

    @cached_property
    def n(self) -> np.ndarray:
        return self.grouping.sum(self.cells.n)

    @cached_property
    def selected(self) -> np.ndarray:
        return self.grouping.sum(self.cells.n * self.cells.favorable)

    @cached_property
    def missing(self) -> np.ndarray:
        """Whether any attribute of the group is `(missing)`."""
        found = np.zeros(len(self), bool)
        for attribute, bins in zip(self.attributes, self.bins, strict=True):
            if attribute.has_missing:
                found |= bins == len(attribute.bin_names) - 1
        return found

    def names(self) -> pd.DataFrame:
        """One column of level names for each attribute."""
        named = zip(self.attributes, self.bins, strict=True)
        return pd.DataFrame({a.name: np.array(a.bin_names, object)[bins] for a, bins in named}, index=range(len(self)))
