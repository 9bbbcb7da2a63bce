"""Solve a regression's normal equations, and tell which of its contrasts the data cannot give."""

from __future__ import annotations

from functools import cached_property
from typing import Any

import numpy as np
from scipy.linalg import cho_solve

_NEGLIGIBLE = 1e-10
"""A column adds nothing if the earlier ones leave it less than this share of its information."""
_BLOCK = 64


class Equations:
    """X'WX, with the levels of one factor `absorbed`, so that those cost no more than a diagonal.

    The `others` are taken in order, and one that adds nothing is dropped. That covers collinearity, and also
    separation, under which the weights along some direction fall to nothing. Columns in neither list stay at 0.
    """

    def __init__(
        self, matrix: Any, absorbed: np.ndarray, others: np.ndarray, scale: np.ndarray, ridge: float = 0.0
    ) -> None:
        """`scale` is about what each column's diagonal would be with weights of 1."""
        diagonal = matrix.diagonal()
        self.matrix, self.others = matrix, others
        self.absorbed = absorbed[diagonal[absorbed] + ridge > _NEGLIGIBLE * scale[absorbed]]
        self._diagonal = diagonal[self.absorbed, None] + ridge
        self._cross = matrix[self.absorbed][:, others]
        inner = matrix[others][:, others].toarray() + ridge * np.eye(len(others))
        self._inner = inner - (self._cross.T @ self._cross.multiply(1 / self._diagonal)).toarray()
        self._kept, self._lower = _cholesky(self._inner, _NEGLIGIBLE * np.maximum(scale, diagonal)[others])

    @property
    def kept(self) -> np.ndarray:
        return self.others[self._kept]

    @property
    def rank(self) -> int:
        return len(self.absorbed) + len(self.kept)

    def solve(self, right: np.ndarray) -> np.ndarray:
        """A solution for a vector, or for each column of a matrix."""
        columns = right.reshape(len(right), -1)
        own = columns[self.absorbed] / self._diagonal
        rest, found = columns[self.others] - self._cross.T @ own, np.zeros(columns.shape)
        found[self.kept] = self._solved(rest[self._kept])
        found[self.absorbed] = own - self._cross @ found[self.others] / self._diagonal
        return found.reshape(right.shape)

    def inverse(self, columns: np.ndarray) -> np.ndarray:
        """These columns of a generalized inverse."""
        units = np.zeros((self.matrix.shape[0], len(columns)))
        units[columns, np.arange(len(columns))] = 1
        return self.solve(units)

    def classes(self, columns: np.ndarray) -> np.ndarray:
        """A number for each of some `others`. Two coefficients' difference can be estimated if theirs are equal."""
        free = self._free[columns]
        found = np.arange(len(columns))
        for i in range(len(columns)):
            if found[i] == i:
                found[(found >= i) & (np.abs(free - free[i]).max(axis=1, initial=0) < 1e-5)] = i
        return found

    @cached_property
    def _free(self) -> np.ndarray:
        """The directions in which the `others` can move without changing the fit."""
        dropped = ~self._kept
        free = np.zeros((self.matrix.shape[0], dropped.sum()))
        free[self.kept] = -self._solved(self._inner[self._kept][:, dropped])
        free[self.others[dropped], np.arange(dropped.sum())] = 1
        return free

    def _solved(self, right: np.ndarray) -> np.ndarray:
        return cho_solve((self._lower, True), right, check_finite=False) if right.size else right


def _cholesky(matrix: np.ndarray, least: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The columns whose pivot is over `least`, and their factor. LAPACK would pick among equals by rounding."""
    lower, kept = np.zeros(matrix.shape), np.zeros(len(matrix), bool)
    for start in range(0, len(matrix), _BLOCK):
        block = matrix[start:, start : start + _BLOCK] - lower[start:, :start] @ lower[start : start + _BLOCK, :start].T
        for j in range(start, start + block.shape[1]):
            column = block[j - start :, j - start] - lower[j:, start:j] @ lower[j, start:j]
            if column[0] > least[j]:
                kept[j], lower[j:, j] = True, column / np.sqrt(column[0])
    return kept, lower[kept][:, kept]
