"""What the counts of a sample say about how it was drawn."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from sparkfair.counts.counting import AnyCounts
from sparkfair.counts.counts import Counts
from sparkfair.design.labels import Label
from sparkfair.errors import DataError
from sparkfair.text import crossed
from sparkfair.values import folded


@dataclass(frozen=True, eq=False)
class Design:
    """The strata behind some counts. Arrays have one entry for each stratum."""

    counts: Counts
    labels: tuple[Label, ...]
    present: np.ndarray
    """The rows that were counted, which are fewer than were drawn if the sample was filtered."""

    @classmethod
    def of(cls, counts: AnyCounts) -> Design | None:
        """The design, or None if the counts are not of a sample. Refuses a sample that has gained rows."""
        if counts.spec.design is None:
            return None
        design = cls.unchecked(counts.marginal(counts.spec.attributes[:1]))
        if extra := int(np.maximum(design.present - design.drawn, 0).sum()):
            raise DataError(
                f"The sample has {extra:,} more rows than were drawn, so its weights are wrong. Look for a "
                "join that repeated rows, or a sample that was appended twice."
            )
        return design

    @classmethod
    def unchecked(cls, counts: Counts) -> Design:
        name = counts.spec.design
        assert name is not None
        column = counts.tally.columns[name]
        labels = tuple(Label.parse(text, name) for text in column.values)
        return cls(counts, labels, np.bincount(column.codes, counts.tally.n, len(labels)).astype(np.int64))

    @cached_property
    def drawn(self) -> np.ndarray:
        return np.array([label.drawn for label in self.labels])

    @cached_property
    def population(self) -> np.ndarray:
        return np.array([label.population for label in self.labels])

    @cached_property
    def undrawn(self) -> np.ndarray:
        """The share of each stratum that is not in the sample: the finite-population correction."""
        return 1 - self.drawn / self.population

    @cached_property
    def of_cell(self) -> np.ndarray:
        """The stratum of each entry of `counts.cells`."""
        assert self.counts.cells.design is not None
        return self.counts.cells.design

    @cached_property
    def columns(self) -> tuple[str, ...]:
        """The columns that every stratum was defined by."""
        return tuple(name for name in self.labels[0].columns if all(name in label.columns for label in self.labels))

    def total(self, values: np.ndarray) -> np.ndarray:
        """Sum an array over `counts.cells` by stratum."""
        return np.bincount(self.of_cell, values, len(self.labels))

    def fixed(self, names: Iterable[str | None], values: np.ndarray) -> np.ndarray | None:
        """Each stratum's one value of an array over the cells, if a column of `names` defined the strata.

        The values must bear that out, since a column may have been rewritten after the draw.
        """
        if not {folded(name) for name in names if name} & set(map(folded, self.columns)):
            return None
        found = np.zeros(len(self.labels), values.dtype)
        found[self.of_cell] = values
        return found if (found[self.of_cell] == values).all() else None

    def __str__(self) -> str:
        by = f" in {len(self.labels):,} strata of {crossed(self.columns)}" if self.columns else ""
        absent = self.drawn.sum() - self.present.sum()
        less = f", less {absent:,} drawn rows that are not in the data" if absent else ""
        return (
            f"These are estimates from a sample of {self.drawn.sum():,} of {self.population.sum():,} rows{by}{less}. "
            "Rates are weighted, and their intervals are for what an audit of all the rows would find."
        )

    def to_dict(self) -> dict[str, Any]:
        return {
            "rows": int(self.present.sum()),
            "drawn": int(self.drawn.sum()),
            "population": int(self.population.sum()),
            "strata": list(self.columns),
            "strata_count": len(self.labels),
            "whole_strata": int((self.undrawn == 0).sum()),
            "summary": str(self),
        }
