"""A regression's columns as numpy arrays."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd

from sparkfair.engines.kernel.sums import Summed, Sums, Totals
from sparkfair.engines.matrix import PERSON, Matrix, Ranked

_ROUNDING = 1e-12


class LocalMatrix(Matrix):
    tolerance = 1e-5

    def __init__(self, columns: Mapping[str, np.ndarray]) -> None:
        self._columns = dict(columns)
        self._rows = len(next(iter(columns.values())))
        self._sums = Sums(self._rows)

    def assign(self, columns: Mapping[str, Any]) -> None:
        self._columns |= columns

    def size(self) -> int:
        return self._rows

    def sample(self, share: float) -> Matrix:
        if share >= 1:
            return self
        taken = np.flatnonzero(np.random.default_rng(0).random(self._rows, np.float32) < share)
        return LocalMatrix({name: column[taken] for name, column in self._columns.items()})

    def scan(self, requests: Sequence[Totals], by_person: bool = False) -> list[Summed]:
        return [self._sums.by_person(each, self[PERSON]) if by_person else self._sums.of(each) for each in requests]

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
