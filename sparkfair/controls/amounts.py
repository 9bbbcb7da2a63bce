"""The raw figures of an amount: means, medians, quartile bands, and gaps within strata."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from sparkfair.controls.design import Design
from sparkfair.controls.gaps import MeanGaps, with_shares
from sparkfair.engines.kernel.sums import Totals
from sparkfair.engines.matrix import Ranked
from sparkfair.impact import frames
from sparkfair.result import Result
from sparkfair.schema import AmountsData, Row
from sparkfair.stats.arrays import divide
from sparkfair.stats.intervals import critical
from sparkfair.verdicts import worst

BANDS = ("lowest", "second", "third", "highest")


@dataclass(frozen=True, eq=False, repr=False)
class Amounts(Result):
    """Gaps are the group's figure less the reference's, in the column's units and as a share of the latter."""

    section, form = "amounts", AmountsData

    column: str
    favorable: str
    limits: Row
    groups: pd.DataFrame
    bands: pd.DataFrame
    """Each group's share of the people in each quarter of the amounts."""
    quartiles: list[float]
    strata: list[str]
    within: pd.DataFrame
    overall: Mapping[str, MeanGaps]
    stratified: Mapping[str, MeanGaps]

    @classmethod
    def of(cls, design: Design, overall: Mapping[str, MeanGaps], stratified: Mapping[str, MeanGaps]) -> Amounts:
        """Two more scans: one for the quantiles, and one for the bands."""
        rows, options = design.rows, design.options
        ranks = [Ranked(design.key(name), rows["amount"], _median_shares(gaps)) for name, gaps in overall.items()]
        everyone = Ranked((None, 1), rows["amount"], np.array([[0.25, 0.5, 0.75]]))
        *medians, (quartiles,) = rows.quantiles([*ranks, everyone], rows.get("mass"))
        groups = [
            _table(name, gaps, _median_columns(gaps, own))
            for (name, gaps), own in zip(overall.items(), medians, strict=True)
        ]
        within = [_table(name, gaps, {}) for name, gaps in stratified.items()]
        return cls(
            str(options.amount),
            str(options.favorable[0]),
            limits_of(design),
            pd.concat(groups, ignore_index=True),
            _bands(design, quartiles),
            quartiles.tolist(),
            [name for name in options.strata if name not in options.protected],
            pd.concat(within, ignore_index=True) if within else pd.DataFrame(),
            overall,
            stratified,
        )

    @property
    def verdicts(self) -> dict[str, str]:
        return {name: gaps.standings.verdict for name, gaps in self.overall.items()}

    @property
    def verdict(self) -> str:
        return worst(self.verdicts.values())


def limits_of(design: Design) -> Row:
    gap = design.options.amount_gap
    return {"share": design.options.amount_share if gap is None else None, "units": gap}


def _table(name: str, gaps: MeanGaps, more: Mapping[str, Any]) -> pd.DataFrame:
    names, strata = gaps.rates.names, gaps.rates.names.drop(columns=name)
    columns = {"attribute": np.full(len(names), name, object), "group": names[name].to_numpy(object)}
    if len(strata.columns):
        columns = {"stratum": np.array(strata.to_dict("records"), object), **columns}
    others = {"compared_with": frames.labels(names, gaps.standings.elsewhere)}
    return frames.frame(pd.DataFrame(), columns | gaps.columns() | others | dict(more))


def _median_shares(gaps: MeanGaps) -> np.ndarray:
    """The median, and the ranks between which it lies but for chance."""
    half = critical(gaps.criteria.confidence) / 2 / np.sqrt(np.fmax(gaps.means.effective_n, 1))
    return np.clip(0.5 + np.outer(half, [0, -1, 1]), 0, 1)


def _median_columns(gaps: MeanGaps, quantiles: np.ndarray) -> dict[str, np.ndarray]:
    """The interval of a difference is recovered from those of its two medians (Zou and Donner's method)."""
    (median, low, high), reference = quantiles.T, gaps.pairing.reference
    # Too few people have no ranks that far apart.
    bounded = gaps.means.effective_n > 1 - np.log2(1 - gaps.criteria.confidence)
    down, up = np.where(bounded, median - low, np.nan), np.where(bounded, high - median, np.nan)
    gap = np.where(gaps.compared, median - median[reference], np.nan)
    ends = gap - np.hypot(down, up[reference]), gap + np.hypot(up, down[reference])
    return {"median": median, **with_shares("median_gap", gap, *ends, median[reference])}


def _bands(design: Design, quartiles: np.ndarray) -> pd.DataFrame:
    """People who tie at a quartile are shared between its two bands, each group in the same proportion."""
    rows, pieces = design.rows, 2 * len(quartiles) + 1
    x = rows["amount"]
    piece = sum(rows.where(x >= cut, 1, 0) + rows.where(x > cut, 1, 0) for cut in quartiles.tolist())
    values = [(rows.get("mass"),), (rows.get("people"),)]
    answers = rows.scan([Totals([design.key(term.name), (piece, pieces)], values) for term in design.protected])
    found = []
    for term, answer in zip(design.protected, answers, strict=True):
        names = design.counts.attribute(term.name).bin_names
        sums = np.zeros((2, len(names), pieces))
        sums[:, answer.codes[0], answer.codes[1]] = answer.sums
        sizes = sums[0].sum(axis=0)
        ends, quarters = np.append(0, np.cumsum(sizes)) / sizes.sum(), np.linspace(0, 1, len(BANDS) + 1)
        overlap = np.minimum.outer(ends[1:], quarters[1:]) - np.maximum.outer(ends[:-1], quarters[:-1])
        mass, people = sums @ np.nan_to_num(divide(np.maximum(overlap, 0), np.diff(ends)[:, None]))
        shares = mass / mass.sum(axis=0)
        found += [
            {"attribute": term.name, "group": group, "band": band, "n": people[i, j], "share": shares[i, j]}
            for i, group in enumerate(names)
            for j, band in enumerate(BANDS)
        ]
    return pd.DataFrame(found)
