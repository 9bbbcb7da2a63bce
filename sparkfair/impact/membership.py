"""Which cells make up each group, whether people belong to one for certain or with a probability."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import product
from typing import NamedTuple

import numpy as np
import pandas as pd

from sparkfair.counts.attribute import Attribute
from sparkfair.counts.cells import Cells, Groups
from sparkfair.counts.counting import AnyCounts
from sparkfair.counts.counts import Counts
from sparkfair.counts.repeats import measured_squares
from sparkfair.engines.amounts import share_product, share_sum
from sparkfair.errors import DataError, OptionError, listing, unknown
from sparkfair.options.kinds import column_names
from sparkfair.options.spec import Spec
from sparkfair.stats.arrays import divide
from sparkfair.values import MISSING

_ROUNDING = 0.005  # probabilities are often stored to two or three decimals
_MOST_ERROR = 0.05  # the standard error past which a regression's rate says too little to be given


class Totals(NamedTuple):
    """Sums over some of each group's cells."""

    n: np.ndarray
    """People, or their expected number if membership is a probability."""
    mass: np.ndarray
    squares: np.ndarray
    rows: np.ndarray
    """The rows that may belong to the group."""


@dataclass(frozen=True, eq=False)
class Membership:
    counts: Counts
    groups: Groups
    """By the attributes that are known for certain."""
    names: pd.DataFrame
    missing: np.ndarray
    shares: tuple[tuple[np.ndarray, np.ndarray], ...] = ()
    """For each level of an attribute given as probabilities, each cell's mass in it and summed squares."""
    columns: tuple[str, ...] = ()
    """The columns that hold those probabilities."""

    @classmethod
    def of(cls, counts: AnyCounts, by: str | Sequence[str] | None, within: Sequence[str] = ()) -> Membership:
        """The groups of `by`, apart for each combination of `within`."""
        spec = counts.spec
        names = (*within, *attributes_of(spec, by))
        certain = [name for name in names if name not in spec.probabilities]
        counts = counts.marginal(certain)
        groups = counts.groups(certain)
        if len(certain) == len(names):
            return cls(counts, groups, groups.names(), groups.missing)
        name, *others = (name for name in names if name not in certain)
        if others:
            raise OptionError(f"{listing([name, *others])} are probabilities with no joint distribution: take one.")
        shares = _shares(name, spec.probabilities[name], counts.cells)
        each = np.repeat(np.arange(len(groups)), len(shares))
        levels = np.tile(np.array(list(shares), object), len(groups))
        table = groups.names().take(each).reset_index(drop=True)
        table[name] = levels
        missing, columns = groups.missing[each] | (levels == MISSING), tuple(spec.probabilities[name].values())
        return cls(counts, groups, table[list(names)], missing, tuple(shares.values()), columns)

    @property
    def cells(self) -> Cells:
        return self.groups.cells

    @property
    def attributes(self) -> dict[str, Attribute]:
        return {attribute.name: attribute for attribute in self.groups.attributes}

    @property
    def counted(self) -> bool:
        """Whether totals are of independent rows, with no weights, repeats or probabilities."""
        return not self.shares and not self.counts.spec.uneven

    def totals(self, chosen: np.ndarray, squares: np.ndarray | None = None) -> Totals:
        """Sum the `chosen` cells by group. `squares` may stand in for their `mass_squared`."""
        cells, total = self.cells, self.groups.grouping.sum
        n = total(cells.n * chosen)
        if self.counted:
            return Totals(n, n, n, n)
        if not self.shares:
            squares = cells.mass_squared if squares is None else squares
            return Totals(n, total(cells.mass * chosen), total(squares * chosen), n)
        people = cells.n / np.where(cells.mass > 0, cells.mass, 1)
        sums = [[total(x * chosen) for x in (mass * people, mass, own)] for mass, own in self.shares]
        expected, mass, squares = self.interleaved(sums)
        return Totals(expected, mass, squares, np.repeat(n, len(self.shares)))

    def hits_and_misses(self, hit: np.ndarray, asked: np.ndarray | bool = True) -> tuple[Totals, Totals]:
        """Among the cells `asked`. How alike one person's rows are is known for the outcome alone."""
        squares = None
        if self.counts.spec.repeats and np.array_equal(hit, self.cells.favorable):
            squares = measured_squares(self.cells, self.counts.spec, self.groups.grouping.ids, asked)
        return self.totals(asked & hit, squares), self.totals(asked & ~hit, squares)

    def people(self, asked: np.ndarray | bool = True) -> np.ndarray:
        """Each group's people among the cells `asked`, to the nearest one."""
        cells = self.cells
        each = np.nan_to_num(divide(cells.people, cells.mass)) * asked
        by_layer = [[self.groups.grouping.sum(mass * each)] for mass, _ in self.layers]
        return np.ceil(self.interleaved(by_layer)[0].round(3) - 0.5).astype(np.int64)

    def regression_rates(self, hit: np.ndarray, asked: np.ndarray | bool) -> np.ndarray:
        """The rates that best predict `hit` from the probabilities, by least squares. NaN if they cannot be told apart.

        Weighting by probabilities mixes the groups, which shrinks a gap that is due to true membership. This does not.
        """
        total, sums, given = self.groups.grouping.sum, self.cells.sums, len(self.columns)
        masses, hits = (np.array([total(mass * rows) for mass, _ in self.shares]).T for rows in (asked, asked & hit))
        products = np.zeros((*masses.shape, masses.shape[1]))
        for (i, a), (j, b) in product(enumerate(self.columns), repeat=2):
            products[:, i, j] = total(sums[share_product(a, b)] * asked)
        if given < len(self.shares):  # the remainder is 1 less the others, which fixes its products
            products[:, :given, given] = products[:, given, :given] = (masses - products.sum(axis=2))[:, :given]
            products[:, given, given] = masses[:, given] - products[:, given].sum(axis=1)
        inverse = np.linalg.pinv(products, 1e-10, hermitian=True)
        identified = np.einsum("gij,gji->gi", inverse, products) > 1 - 1e-6
        # Columns that are in proportion but for rounding pass that test, and give rates far outside 0 to 1.
        weight = divide(total(self.cells.mass_squared * asked), total(self.cells.mass * asked))
        error = 0.5 * np.sqrt(np.abs(np.einsum("gii->gi", inverse)) * weight[:, None])  # at most, whatever the rate
        rates = np.einsum("gij,gj->gi", inverse, hits)
        usable = identified & (error <= _MOST_ERROR) & (np.abs(rates - rates.clip(0, 1)) <= 3 * error)
        return np.where(usable, rates.clip(0, 1), np.nan).ravel()

    @property
    def layers(self) -> tuple[tuple[np.ndarray, np.ndarray], ...]:
        """`shares`, or the cells' whole mass as a single layer."""
        return self.shares or ((self.cells.mass.astype(float), self.cells.mass_squared.astype(float)),)

    @staticmethod
    def interleaved(by_layer: Sequence[Sequence[np.ndarray]]) -> np.ndarray:
        """From each layer's figures over `groups`, the same figures over `names`."""
        figures = np.moveaxis(np.array(by_layer), 0, 2)
        return figures.reshape(len(figures), -1, *figures.shape[3:])

    def numbered(self, columns: Sequence[str]) -> np.ndarray:
        """Number the combinations of some of the attributes, for each group."""
        return self.names.groupby(list(columns), sort=False).ngroup().to_numpy()

    def positions_in(self, coarser: pd.DataFrame) -> np.ndarray:
        """Each group's row in the names of a table with fewer attributes."""
        return pd.MultiIndex.from_frame(coarser).get_indexer(pd.MultiIndex.from_frame(self.names[list(coarser)]))


def attributes_of(spec: Spec, by: str | Sequence[str] | None) -> tuple[str, ...]:
    """Read the option `by`. By default it is the intersection of the protected attributes."""
    if spec.two_sample:
        raise OptionError("Two samples have no outcome, so no selection rates. Compare them with `sf.msd`.")
    names = (spec.protected or tuple(spec.probabilities)) if by is None else column_names("by", by)
    if not names:
        raise OptionError("`by` takes at least one attribute.")
    for name in names:
        if name not in spec.attributes and name not in spec.probabilities:
            raise OptionError(unknown("attribute", name, [*spec.attributes, *spec.probabilities]))
    return names


def _shares(name: str, columns: dict[str, str], cells: Cells) -> dict[str, tuple[np.ndarray, np.ndarray]]:
    shares = {level: (cells.sums[share_sum(c)], cells.sums[share_sum(c, True)]) for level, c in columns.items()}
    rest, total = cells.mass - sum(mass for mass, _ in shares.values()), cells.mass.sum()
    if rest.sum() < -_ROUNDING * total:
        raise DataError(
            f"The probabilities of {name!r} add up to {1 - rest.sum() / total:.3f} on average. "
            "They must add up to at most 1 in each row."
        )
    if rest.sum() > _ROUNDING * total:
        rest = np.maximum(rest, 0)
        # Σw(1 - Σp)² follows from the products. Its second factor of w is not kept, so a typical one stands in.
        products = sum(cells.sums[share_product(a, b)] for a, b in product(columns.values(), repeat=2))
        squares = (2 * rest - cells.mass + products) * cells.mass_squared / np.where(cells.mass > 0, cells.mass, 1)
        shares[MISSING] = rest, np.clip(squares, rest**2 / cells.n, rest**2)
    return shares
