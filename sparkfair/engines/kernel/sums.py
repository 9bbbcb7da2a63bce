"""Sums of products of numpy columns, by cell: all that a regression needs of its rows."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from sparkfair.stats.grouping import Grouping, group

Product = tuple[Any, ...]
"""Columns to multiply. None among them stands for 1."""
Key = tuple[Any, int]
"""A column of codes, and how many there are."""


class Totals(NamedTuple):
    """A request for the sums of `values` in each occupied cell of `keys`, and of `overall` in all the rows."""

    keys: Sequence[Key]
    values: Sequence[Product]
    overall: Sequence[Product] = ()
    pairs: Sequence[tuple[int, int]] = ()
    """For a scan by person: which two of a person's sums of `values` to multiply. Those products are summed.
    The position -1 stands for 1, so (-1, -1) counts the people."""


class Summed(NamedTuple):
    """The cells are in the order of their codes."""

    codes: list[np.ndarray]
    sums: np.ndarray
    """As [value or pair, cell]."""
    overall: np.ndarray


class Sums:
    """Answers requests about the same rows."""

    def __init__(self, rows: int) -> None:
        self._rows = rows
        self._groupings: dict[tuple[int, ...], tuple[Sequence[Key], Grouping]] = {}

    def of(self, request: Totals) -> Summed:
        cells, products = self._grouping(request.keys), _Products(self._rows)
        sums = np.array([cells.sum(products.of(value)) for value in request.values])
        overall = np.array([products.of(value[:-1]) @ products.of(value[-1:]) for value in request.overall])
        return Summed(_codes(request.keys, cells), sums, overall)

    def by_person(self, request: Totals, person: np.ndarray) -> Summed:
        products = _Products(self._rows)
        cells, people = self._grouping(request.keys), self._grouping([*request.keys, (person, int(person.max()) + 1)])
        own = [*(people.sum(products.of(value)) for value in request.values), np.ones(len(people))]
        cell = cells.ids[people.sample]
        sums = np.array([np.bincount(cell, own[i] * own[j], len(cells)) for i, j in request.pairs])
        return Summed(_codes(request.keys, cells), sums, np.empty(0))

    def _grouping(self, keys: Sequence[Key]) -> Grouping:
        """A fit groups by the same columns in every pass. Holding on to the keys keeps their ids theirs."""
        known = tuple(id(codes) for codes, _ in keys)
        if known not in self._groupings:
            self._groupings[known] = keys, group([codes for codes, _ in keys], [size for _, size in keys], self._rows)
        return self._groupings[known][1]


def added(parts: Sequence[Summed], sizes: Sequence[int]) -> Summed:
    """The answer for all the rows, from those for some. `sizes` are those of the keys."""
    codes = [np.concatenate(own) for own in zip(*(part.codes for part in parts), strict=True)]
    sums = np.concatenate([part.sums for part in parts], axis=1)
    cells, overall = group(codes, sizes, sums.shape[1]), np.sum([part.overall for part in parts], axis=0)
    return Summed([own[cells.sample] for own in codes], np.array([cells.sum(own) for own in sums]), overall)


class _Products:
    """Remembers the last product of each length, since requests list those that start alike together."""

    def __init__(self, rows: int) -> None:
        self._rows = rows
        self._last: dict[int, tuple[list[int], np.ndarray]] = {}

    def of(self, product: Product) -> np.ndarray:
        columns = [x for x in product if x is not None]
        if len(columns) == 1:
            return columns[0]
        ids = list(map(id, columns))
        if self._last.get(len(ids), (None,))[0] != ids:
            self._last[len(ids)] = ids, self.of(tuple(columns[:-1])) * columns[-1] if ids else np.ones(self._rows)
        return self._last[len(ids)][1]


def _codes(keys: Sequence[Key], cells: Grouping) -> list[np.ndarray]:
    return [np.zeros(len(cells), np.intp) if codes is None else codes[cells.sample] for codes, _ in keys]
