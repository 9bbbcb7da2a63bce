"""Rows as the columns of a regression. An engine only groups them and sums products, many requests to a scan."""

from __future__ import annotations

import itertools
import math
from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from sparkfair.engines.kernel.sums import Key, Product, Summed, Totals
from sparkfair.meaning.arithmetic import Arithmetic

PERSON = "person"
_CELLS_PER_BLOCK = 20_000


class Ranked(NamedTuple):
    """A request for quantiles of `value` in each group of `key`, at the `shares` [group, quantile]."""

    key: Key
    value: Any
    shares: np.ndarray


class Matrix(Arithmetic, ABC):
    """Named columns: doubles, and codes from 0. An expression over them lasts until the next scan."""

    _columns: dict[str, Any]
    tolerance: float
    """How close a fit must come, in standard errors, before its last step. It is wider where a scan costs more."""

    def __getitem__(self, name: str) -> Any:
        return self._columns[name]

    def __contains__(self, name: str) -> bool:
        return name in self._columns

    def get(self, name: str) -> Any:
        return self._columns.get(name)

    @abstractmethod
    def assign(self, columns: Mapping[str, Any]) -> None:
        """Set columns for good."""

    @abstractmethod
    def size(self) -> int: ...

    @abstractmethod
    def sample(self, share: float) -> Matrix:
        """About this share of the rows, in this process."""

    @abstractmethod
    def scan(self, requests: Sequence[Totals], by_person: bool = False) -> list[Summed]:
        """Answer every request in one pass."""

    @abstractmethod
    def quantiles(self, requests: Sequence[Ranked], weight: Any) -> list[np.ndarray]:
        """Exact quantiles in one pass: midway between two values where a share falls between them, NaN with no rows."""

    @abstractmethod
    def highest(self, condition: Any, value: Any, cuts: np.ndarray, count: int, shown: Sequence[str]) -> pd.DataFrame:
        """Of the rows that meet `condition`, the `count` with the highest `value` between each cut and the one before.

        They come from the highest, with that `value` and the columns `shown`. The first of those breaks ties.
        """

    def logistic(self, x: Any) -> Any:
        return self.let(1 / (1 + self.exp(self.at_most(-x, 700.0))))

    def softplus(self, x: Any) -> Any:
        return self.at_least(x, 0.0) + self.log1p(self.exp(-self.abs(x)))


class Layout:
    """The columns of a model: its numbers, and then an indicator for every level of each factor."""

    def __init__(self, numbers: Sequence[str], factors: Mapping[str, int]) -> None:
        self.numbers, self.factors = list(numbers), dict(factors)
        sizes = dict.fromkeys(numbers, 1) | self.factors
        ends = np.cumsum(list(sizes.values()))
        self.columns = {name: np.arange(end - size, end) for (name, size), end in zip(sizes.items(), ends, strict=True)}
        self.width = int(ends[-1])

    def keys(self, rows: Matrix, names: Sequence[str]) -> list[Key]:
        return [(rows[name] if self.factors[name] > 1 else None, self.factors[name]) for name in names]

    def part(self, rows: Matrix, name: str, coefficients: np.ndarray) -> Any:
        """One term of the linear predictor."""
        own = coefficients[self.columns[name]]
        if name in self.numbers:
            return rows[name] * float(own[0])
        return rows.take(own, rows[name]) if len(own) > 1 else rows["y"] * 0 + float(own[0])

    def predictor(self, rows: Matrix, coefficients: np.ndarray) -> Any:
        used = [name for name, columns in self.columns.items() if coefficients[columns].any()] or list(self.columns)[:1]
        total = self.part(rows, used[0], coefficients)
        for name in used[1:]:
            total += self.part(rows, name, coefficients)
        return rows.let(total)


class Cross:
    """The requests that give X'r and, with a `weight`, X'WX. No row is ever expanded into its indicators."""

    def __init__(self, layout: Layout, rows: Matrix, weight: Product | None, residual: Product) -> None:
        self._layout, self._weighted = layout, weight is not None
        numbers = [rows[name] for name in layout.numbers]
        self._blocks = blocks(layout.factors, _CELLS_PER_BLOCK)
        values, overall = [residual], [(*residual, x) for x in numbers]
        self._pairs: list[tuple[str, str]] = []
        if weight is not None:
            values += [weight, *((*weight, x) for x in numbers)]
            overall += [(*weight, *pair) for pair in itertools.combinations_with_replacement(numbers, 2)]
            self._pairs = [pair for two in itertools.combinations(self._blocks, 2) for pair in itertools.product(*two)]
        self.requests = [
            *(Totals(layout.keys(rows, block), values, () if i else overall) for i, block in enumerate(self._blocks)),
            *(Totals(layout.keys(rows, pair), [weight or ()]) for pair in self._pairs),
        ]

    def read(self, answers: Sequence[Summed]) -> tuple[Any, np.ndarray]:
        """The sparse matrix, or None, and the vector."""
        from scipy import sparse

        layout, k = self._layout, len(self._layout.numbers)
        vector, upper = np.zeros(layout.width), []
        vector[:k] = answers[0].overall[:k]
        for block, answer in zip(self._blocks, answers, strict=False):
            at = [layout.columns[name][codes] for name, codes in zip(block, answer.codes, strict=True)]
            for columns in at:
                vector += np.bincount(columns, answer.sums[0], layout.width)
            if self._weighted:
                upper += [(*pair, answer.sums[1]) for pair in itertools.combinations_with_replacement(at, 2)]
                upper += [(np.full(len(x), j), x, answer.sums[2 + j]) for j in range(k) for x in at]
        if not self._weighted:
            return None, vector
        upper.append((*np.triu_indices(k), answers[0].overall[k : k + k * (k + 1) // 2]))
        for pair, answer in zip(self._pairs, answers[len(self._blocks) :], strict=True):
            first, second = (layout.columns[name][codes] for name, codes in zip(pair, answer.codes, strict=True))
            upper.append((first, second, answer.sums[0]))
        i, j, values = map(np.concatenate, zip(*upper, strict=True))
        half = sparse.csr_matrix((np.where(i == j, values / 2, values), (i, j)), shape=(layout.width,) * 2)
        return half + half.T, vector


def blocks(sizes: Mapping[str, int], most: int) -> list[list[str]]:
    """The names in runs whose combinations number at most `most`, or else one to a run."""
    found: list[list[str]] = [[]]
    for name, size in sizes.items():
        if found[-1] and size * math.prod(sizes[each] for each in found[-1]) > most:
            found.append([])
        found[-1].append(name)
    return found


def in_one_scan(rows: Matrix, batches: Mapping[Any, Sequence[Totals]], by_person: bool = False) -> dict[Any, list]:
    """The answers to several batches of requests, under the batches' names."""
    answers = iter(rows.scan([request for batch in batches.values() for request in batch], by_person))
    return {name: list(itertools.islice(answers, len(batch))) for name, batch in batches.items()}
