"""Rows of one person are not independent. docs/methods.md derives the allowance that is made for that."""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from sparkfair.counts.cells import Cells
from sparkfair.counts.counts import Counts
from sparkfair.counts.outcomes import sides_of_rows
from sparkfair.engines.amounts import PEOPLE, ROW_SQUARED, WEIGHT_SQUARED, alongside
from sparkfair.engines.dataset import Dataset
from sparkfair.engines.tally import Tally
from sparkfair.meaning.lookup import FAVORABLE, UNFAVORABLE
from sparkfair.options.spec import OWN_FAVORABLE, OWN_MASS, OWN_SHARE, OWN_UNFAVORABLE, Spec
from sparkfair.stats.arrays import divide


def with_personal_columns(table: Dataset, spec: Spec) -> Dataset:
    """Each row beside the totals of its person's rows. Their sums by cell are all that tests need of `person`."""
    side = table.let(sides_of_rows(table, spec))
    one = table.constant(1.0)
    weight = table.number(spec.weight) if spec.weight else one
    parts = [table.where(side == own, weight, 0.0) for own in (FAVORABLE, UNFAVORABLE)]
    rows, analyzed, mass, favorable, unfavorable = table.totals_within(
        table.identities(str(spec.person)), [one, table.where(side >= 0, 1.0, 0.0), weight, *parts]
    )
    # Somebody counts once among the analyzed rows, and once among those that were left out.
    share = 1 / table.where(side >= 0, analyzed, rows - analyzed)
    personal = {OWN_SHARE: share, OWN_MASS: mass, OWN_FAVORABLE: favorable, OWN_UNFAVORABLE: unfavorable}
    return table.selected({name: table.raw(name) for name in spec.by_row().columns} | personal)


def has_repeats(tally: Tally) -> bool:
    """Whether anybody has several analyzed rows, or several that were left out."""
    return bool(tally.n.sum() - tally.sums[PEOPLE].sum() > 0.5)


def counts_by_person(spec: Spec, tally: Tally) -> Counts:
    """Without repeats, the rows count as they would without `person`."""
    if has_repeats(tally):
        return Counts(spec.with_repeats(), tally)
    sums = {name: values for name, values in tally.sums.items() if name not in (WEIGHT_SQUARED, *alongside(spec))}
    if spec.weight:
        sums[WEIGHT_SQUARED] = sums.pop(ROW_SQUARED)
    return Counts(spec, replace(tally, sums=sums))


def measured_squares(cells: Cells, spec: Spec, ids: np.ndarray, asked: np.ndarray | bool = True) -> np.ndarray:
    """`cells.mass_squared` for the rates of the groups `ids` among the cells `asked`, with only as much of the
    allowance for repeats as the likeness of one person's outcomes calls for.

    The likeness is the greatest of three estimates. That of a group about its own rate gives the cluster-robust
    variance, which is too low if the group has few people. Those about everyone's rate, of the group and of
    everyone, are not.
    """
    if not spec.repeats or any(name not in cells.sums for name in alongside(spec)):
        return cells.mass_squared
    alone = cells.sums.get(ROW_SQUARED, cells.n)
    pairs = np.maximum(cells.mass_squared - alone, 0)
    favorable, unfavorable = (cells.sums[name] for name in alongside(spec))

    def total(values: np.ndarray, groups: np.ndarray) -> np.ndarray:
        return np.bincount(groups, values * asked).take(groups)

    def likeness(groups: np.ndarray, centred_within: np.ndarray) -> np.ndarray:
        rate = divide(total(cells.mass * cells.favorable, centred_within), total(cells.mass, centred_within))
        residual = cells.favorable - np.nan_to_num(rate)
        with_others = residual * (favorable * (1 - rate) - unfavorable * rate) - residual**2 * alone
        return divide(total(np.nan_to_num(with_others), groups), total(residual**2 * pairs, groups))

    everyone = np.zeros_like(ids)
    found = np.fmax.reduce([likeness(ids, ids), likeness(ids, everyone), likeness(everyone, everyone)])
    return alone + np.clip(np.nan_to_num(found, nan=1.0), 0, 1) * pairs
