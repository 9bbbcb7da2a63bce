"""Choose which sets of people may have their totals published together.

The published sets cut people into atoms. Any sum, difference or multiple of published totals is a
vector over the atoms, and a nonzero one touches every basis of the sets-by-atoms matrix. So if `below`
bases exist that use each atom at most once for each of its people, every such combination involves
at least `below` people. The bases are found greedily, which can hide too much and never too little.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import sparse

from sparkfair.report.suppression.packing import ZERO, Packing
from sparkfair.stats.grouping import group

MOST_SETS = 600
"""Sets past this many are hidden unexamined. The last table may have any number."""
_MOST_PASSES = 24


@dataclass(frozen=True)
class Sets:
    """Disjoint sets of cells: cell i is in set `ids[i]`, or in none if that is `size`."""

    ids: np.ndarray
    size: int

    @classmethod
    def single(cls, inside: np.ndarray) -> Sets:
        return cls((~inside).astype(np.int8), 1)

    def sum(self, values: np.ndarray) -> np.ndarray:
        return np.bincount(self.ids, values, self.size + 1)[: self.size]


def choose(families: Sequence[Sets], last: Sets | None, n: np.ndarray, below: int) -> list[np.ndarray]:
    """For each family and then for `last`, which sets to publish beside the total of `n`.

    Earlier families are preferred, and larger sets within one. `last` gets what the others leave.
    """
    everyone = Sets(np.zeros(len(n), np.int8), 1)
    given = [everyone, *families, last or everyone]
    occupied = np.flatnonzero(n)
    atoms = group([sets.ids[occupied] for sets in given], [sets.size + 1 for sets in given], len(occupied))
    people = atoms.sum(n[occupied]).astype(np.int64)  # shares of people are rounded down
    families_of_atoms = [Sets(sets.ids[occupied[atoms.sample]], sets.size) for sets in given]
    sizes = [sets.sum(people) for sets in families_of_atoms]
    if people.min(initial=below) >= below:
        shown = [size > 0 for size in sizes]
    else:
        shown = _choose_among_atoms(families_of_atoms, sizes, people, below)
    return shown[1:] if last else shown[1:-1]


def _choose_among_atoms(
    families: list[Sets], sizes: list[np.ndarray], people: np.ndarray, below: int
) -> list[np.ndarray]:
    shown, table = [np.zeros(sets.size, bool) for sets in families], families[-1]
    candidates = [(f, i) for f, size in enumerate(sizes) for i in np.argsort(-size, kind="stable") if size[i] >= below]
    members = [np.flatnonzero(families[f].ids == i) for f, i in candidates[:MOST_SETS]]
    if not members:
        return shown
    starts = np.cumsum([0, *map(len, members)])
    rows = sparse.csr_matrix((np.ones(starts[-1]), np.concatenate(members), starts), (len(members), len(people)))
    # A large atom never runs out. One in a small set is needed by that set, so the others should spare it.
    tightest = np.full(len(people), np.inf)
    for atoms in members:
        tightest[atoms] = np.minimum(tightest[atoms], people[atoms].sum())
    cost = np.argsort(np.lexsort((-np.minimum(people, below), -tightest, people < below)))

    packing, kept = Packing(rows, people, cost, below), []

    def pack(positions: range) -> None:
        for row in positions:
            if packing.add(row) is None:
                shown[candidates[row][0]][candidates[row][1]] = True
                kept.append(row)

    earlier = sum(f < len(families) - 1 for f, _ in candidates[:MOST_SETS])
    pack(range(earlier))
    smallest_first = np.array(kept)[np.argsort((rows @ people)[kept], kind="stable")]
    if (groups := _choose_groups(rows[smallest_first], people, cost, table, below)) is None:
        pack(range(earlier, len(members)))
        groups = shown[-1] | ((sizes[-1] >= below) & (table.sum(packing.used) == 0))  # no basis depends on these
    return [*shown[:-1], groups]


def _choose_groups(rows: Any, people: np.ndarray, cost: np.ndarray, table: Sets, below: int) -> np.ndarray | None:
    """Start from every large group of `table`, and hide the smallest that stop `rows` from being packed."""
    sizes, atoms = table.sum(people), np.arange(len(people))
    order = np.lexsort((-people, table.ids))
    place = np.empty_like(atoms)
    place[order] = atoms - np.searchsorted(table.ids[order], table.ids[order])
    largest = np.zeros(table.size + 1, int)
    largest[table.ids[place == 0]] = atoms[place == 0]
    shown = sizes >= below
    for _ in range(_MOST_PASSES):
        # A shown total can cancel its group's largest atom, which leaves the other atoms' differences from
        # that one. Such a difference involves either of the two, so a small one backs a single other atom.
        inside = shown[table.ids]
        anchor = largest[table.ids]
        cancel = sparse.csr_matrix((inside.astype(float), (anchor, atoms)), (len(atoms), len(atoms)))
        backed = ~inside | (people[anchor] >= below) | (place == 1)
        packing = Packing(rows - rows @ cancel, people * backed, cost, below)
        hidden, complete = np.zeros(table.size, bool), True
        for row in range(rows.shape[0]):
            if (mix := packing.add(row)) is not None:
                complete = False
                helpful = np.flatnonzero(shown & (table.sum(np.abs(mix @ rows) > ZERO) > 0))
                if len(helpful) and not hidden[helpful].any():
                    hidden[helpful[sizes[helpful].argmin()]] = True
        if not hidden.any():
            return shown if complete else None
        shown &= ~hidden
    return None
