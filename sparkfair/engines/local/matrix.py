"""A regression's columns as numpy arrays."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd

from sparkfair.engines.matrix import PERSON, Key, Matrix, Product, Ranked, Summed, Totals
from sparkfair.stats.grouping import Grouping, group

_ROUNDING = 1e-12


class LocalMatrix(Matrix):
    exp, log1p = np.exp, np.log1p
    tolerance = 1e-5

    def __init__(self, columns: Mapping[str, np.ndarray]) -> None:
        self._columns = dict(columns)
        self._rows = len(next(iter(columns.values())))
        self._groupings: dict[tuple[int, ...], tuple[Sequence[Key], Grouping]] = {}

    def assign(self, columns: Mapping[str, Any]) -> None:
        self._columns |= columns

    def filled(self, x: np.ndarray) -> np.ndarray:
        return np.where(np.isnan(x), 0.0, x)

    def whole(self, x: np.ndarray) -> np.ndarray:
        return x.astype(np.int32)

    def size(self) -> int:
        return self._rows

    def sample(self, share: float) -> Matrix:
        if share >= 1:
            return self
        taken = np.flatnonzero(np.random.default_rng(0).random(self._rows, np.float32) < share)
        return LocalMatrix({name: column[taken] for name, column in self._columns.items()})

    def scan(self, requests: Sequence[Totals], by_person: bool = False) -> list[Summed]:
        return [self._by_person(request) if by_person else self._summed(request) for request in requests]

    def quantiles(self, requests: Sequence[Ranked], weight: Any) -> list[np.ndarray]:
        found, orders = [], {}
        for (codes, size), value, shares in requests:
            if id(value) not in orders:
                orders[id(value)] = np.argsort(value)[: np.count_nonzero(~np.isnan(value))]
            order = orders[id(value)]
            if weight is not None:
                order = order[weight[order] > 0]
            ends = [len(order)]
            if codes is not None:
                order = order[np.argsort(codes[order].astype(np.min_scalar_type(size)), kind="stable")]
                ends = np.cumsum(np.bincount(codes[order], minlength=size)).tolist()
            answer = np.full(shares.shape, np.nan)
            for i, own in enumerate(np.split(order, ends[:-1])):
                if len(own):
                    below = np.arange(1, len(own) + 1) if weight is None else np.cumsum(weight[own])
                    at = np.searchsorted(below / below[-1], [shares[i] - _ROUNDING, shares[i] + _ROUNDING])
                    answer[i] = value[own[np.minimum(at, len(own) - 1)]].mean(axis=0)
            found.append(answer)
        return found

    def highest(self, condition: Any, value: Any, cuts: np.ndarray, count: int, shown: Sequence[str]) -> pd.DataFrame:
        kept = np.flatnonzero(condition & (value <= cuts[-1]))
        rows = pd.DataFrame({"value": value[kept], **{name: self[name][kept] for name in shown}})
        rows = rows.sort_values(["value", shown[0]], ascending=[False, True], ignore_index=True)
        return rows.groupby(np.searchsorted(cuts, rows["value"])).head(count).reset_index(drop=True)

    def _summed(self, request: Totals) -> Summed:
        cells, products = self._grouping(request.keys), _Products(self._rows)
        sums = np.array([cells.sum(products.of(value)) for value in request.values])
        overall = np.array([products.of(value[:-1]) @ products.of(value[-1:]) for value in request.overall])
        return Summed(_codes(request.keys, cells), sums, overall)

    def _by_person(self, request: Totals) -> Summed:
        person, products = self[PERSON], _Products(self._rows)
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


class _Products:
    """Remembers the last product of each length, since requests list those that start alike together."""

    def __init__(self, rows: int) -> None:
        self._rows = rows
        self._last: dict[int, tuple[list[int], np.ndarray]] = {}

    def of(self, product: Product) -> np.ndarray:
        columns = [x for x in product if x is not None]
        if len(columns) < 2:
            return columns[0] if columns else np.ones(self._rows)
        ids = list(map(id, columns))
        if self._last.get(len(ids), ([],))[0] != ids:
            self._last[len(ids)] = ids, self.of(tuple(columns[:-1])) * columns[-1]
        return self._last[len(ids)][1]


def _codes(keys: Sequence[Key], cells: Grouping) -> list[np.ndarray]:
    return [np.zeros(len(cells), np.intp) if codes is None else codes[cells.sample] for codes, _ in keys]
