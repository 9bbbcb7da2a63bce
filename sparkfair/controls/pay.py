"""The figures that article 9(1) of Directive (EU) 2023/970 asks an employer to report."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from sparkfair.controls.amounts import BANDS, Amounts
from sparkfair.controls.design import Design
from sparkfair.controls.gaps import share_of
from sparkfair.engines.kernel.sums import Summed, Totals
from sparkfair.engines.matrix import Ranked
from sparkfair.errors import DataError
from sparkfair.impact import frames
from sparkfair.result import Result
from sparkfair.schema import Row
from sparkfair.stats.arrays import divide
from sparkfair.text import counted

_PAY, _BASIC, _VARIABLE = "pay", "basic pay", "variable pay"


@dataclass(frozen=True, eq=False, repr=False)
class PayTransparency(Result):
    """A `gap` is the directive's: men's figure less the group's, as a share of men's. Over 0, men get more."""

    section = "pay_transparency"

    sex: str
    men: str
    variable: str | None
    strata: list[str]
    figures: pd.DataFrame

    @classmethod
    def of(cls, design: Design, amounts: Amounts, asked: Mapping[str, Any]) -> PayTransparency:
        sex, variable = asked["sex"], asked.get("variable")
        if design.counts.spec.repeats:
            raise DataError(
                f"The directive's figures are of workers, and some have several rows by {design.options.person!r}. "
                "Give one row for each worker, with their pay for the year or for an hour."
            )
        table = _Table(design, sex, asked["men"])
        found = [*table.gaps(amounts.strata, variable), *table.medians(amounts, variable), *table.bands(amounts)]
        figures = pd.DataFrame(sorted(found, key=lambda row: row["item"]), dtype=object)
        numbers = dict.fromkeys(("value", "men", "gap"), float)
        return cls(sex, table.names[table.men], variable, amounts.strata, figures.astype(numbers))


class _Table:
    def __init__(self, design: Design, sex: str, men: Any) -> None:
        attribute = design.counts.attribute(sex)
        self.design, self.sex, self.names = design, sex, attribute.bin_names
        self.men = int(attribute.bin_of[attribute.matching(men)][0])
        self.others = [i for i in range(len(self.names) - attribute.has_missing) if i != self.men]

    def gaps(self, strata: Sequence[str], variable: str | None) -> Iterator[Row]:
        """Items (a), (b), (e) and (g)."""
        design, rows = self.design, self.design.rows
        mass, columns, checks = rows.get("mass"), {_PAY: rows["amount"]}, []
        if variable:
            extra = rows.filled(rows["variable"])
            columns |= {_BASIC: rows["amount"] - extra, _VARIABLE: extra, "receiving": rows.where(extra > 0, 1.0, 0.0)}
            checks = [(rows.where((rows["variable"] >= 0) & (rows["variable"] <= rows["amount"]), 0.0, 1.0), None)]
        values = [(mass,), *((mass, x) for x in columns.values())]
        tables = [[self.sex], *([[*strata, self.sex]] if strata else [])]
        overall, *within = rows.scan([Totals(list(map(design.key, by)), values, checks) for by in tables])
        if variable and overall.overall[0]:
            raise DataError(
                f"{variable!r} must be the part of {design.options.amount!r} that is variable or complementary, from 0 "
                f"up to all of it, but is blank or out of that range in {counted(overall.overall[0], 'row')}. Correct "
                "the data, and write 0 where there is none."
            )

        def means(answer: Summed, cells: np.ndarray, column: str) -> np.ndarray:
            found = np.full(len(self.names), np.nan)
            found[answer.codes[-1][cells]] = divide(answer.sums[1 + list(columns).index(column)], answer.sums[0])[cells]
            return found

        everyone = np.ones(overall.sums.shape[1], bool)
        yield from self._rows("a", f"mean {_PAY}", means(overall, everyone, _PAY))
        if variable:
            extras, receiving = (means(overall, everyone, column) for column in (_VARIABLE, "receiving"))
            yield from self._rows("b", f"mean {_VARIABLE}", extras)
            yield from self._rows("b", f"mean {_VARIABLE} of those who get any", divide(extras, receiving))
            yield from self._rows("e", f"share who get {_VARIABLE}", receiving, shares=True)
        for answer in within:
            categories, category = np.unique(answer.codes[:-1], axis=1, return_inverse=True)
            for i, codes in enumerate(categories.T):
                stratum = {s: design.counts.attribute(s).bin_names[code] for s, code in zip(strata, codes, strict=True)}
                for column in list(columns)[:3]:
                    yield from self._rows("g", f"mean {column}", means(answer, category.ravel() == i, column), stratum)

    def medians(self, amounts: Amounts, variable: str | None) -> Iterator[Row]:
        """Items (c) and (d)."""
        rows, own = self.design.rows, amounts.groups[amounts.groups["attribute"] == self.sex]
        yield from self._rows("c", f"median {_PAY}", own["median"].to_numpy())
        if variable:
            x, halves = rows["variable"], np.full((len(self.names), 1), 0.5)
            requests = [Ranked(self.design.key(self.sex), value, halves) for value in (x, rows.where(x > 0, x, None))]
            everyone, receiving = rows.quantiles(requests, rows.get("mass"))
            yield from self._rows("d", f"median {_VARIABLE}", everyone[:, 0])
            yield from self._rows("d", f"median {_VARIABLE} of those who get any", receiving[:, 0])

    def bands(self, amounts: Amounts) -> Iterator[Row]:
        """Item (f)."""
        own = amounts.bands[amounts.bands["attribute"] == self.sex]
        for band in BANDS:
            shares = own.loc[own["band"] == band, "share"].to_numpy()
            yield from self._rows("f", f"share of the {band} quartile band", shares, shares=True)

    def _rows(
        self, item: str, measure: str, values: np.ndarray, stratum: Row | None = None, *, shares: bool = False
    ) -> Iterator[Row]:
        men = values[self.men]
        for i in self.others:
            gap = None if shares else frames.number(share_of(men - values[i], men))
            named = {"item": item, "measure": measure, "stratum": stratum, "group": self.names[i]}
            yield named | {"value": values[i], "men": men, "gap": gap}
