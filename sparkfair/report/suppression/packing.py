"""Keep many bases of a growing sparse matrix, which share each column no more often than it has people."""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np

ZERO = 1e-7


class _Basis(NamedTuple):
    copies: int
    atoms: tuple[int, ...]
    inverse: np.ndarray
    """Times the matrix, this gives the identity on the columns `atoms`."""


class Packing:
    """`below` bases of the rows added so far, made of the atoms (columns) of least `cost`."""

    def __init__(self, rows: Any, people: np.ndarray, cost: np.ndarray, below: int) -> None:
        self._rows, self._columns = rows.tocsr(), rows.tocsc()
        self._people, self._left, self._cost = people, people.copy(), cost
        self._bases = [_Basis(below, (), np.zeros((0, rows.shape[0])))]

    @property
    def used(self) -> np.ndarray:
        return self._left < self._people

    def add(self, row: int) -> np.ndarray | None:
        """Extend every basis to cover `row`. If one cannot be, change nothing and give the mix of rows at fault."""
        entries = self._rows[row].toarray()[0]
        left, extended = self._left.copy(), []
        for basis in self._bases:
            mix = -entries[list(basis.atoms)] @ basis.inverse
            mix[row] += 1
            involved = np.flatnonzero(np.abs(mix) > ZERO)
            residual = mix[involved] @ self._rows[involved]
            touched = np.flatnonzero(np.abs(residual) > ZERO)
            if not len(touched):  # it follows from the rows before it
                return None
            needed = basis.copies
            while needed:
                usable = touched[left[touched] > 0]
                if not len(usable):
                    return mix
                atom = int(usable[self._cost[usable].argmin()])
                copies = min(needed, int(left[atom]))
                left[atom] -= copies
                needed -= copies
                extended.append(_Basis(copies, (*basis.atoms, atom), self._pivot(basis, mix / residual[atom], atom)))
        self._bases, self._left = extended, left
        return None

    def _pivot(self, basis: _Basis, mix: np.ndarray, atom: int) -> np.ndarray:
        """One step of Gauss-Jordan elimination."""
        within = slice(*self._columns.indptr[atom : atom + 2])
        column = basis.inverse[:, self._columns.indices[within]] @ self._columns.data[within]
        return np.vstack([basis.inverse - np.outer(column, mix), mix])
