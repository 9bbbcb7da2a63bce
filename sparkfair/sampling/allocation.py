"""How many rows each stratum gives."""

from __future__ import annotations

import math
from fractions import Fraction

import numpy as np

from sparkfair.engines.dataset import MAX_STRATA
from sparkfair.errors import DataError, LimitError, OptionError
from sparkfair.options.commands import SampleOptions

SMALL_STRATUM = 30


def allocate(plan: SampleOptions, rows: np.ndarray, null: np.ndarray) -> np.ndarray:
    """The sample size of strata that hold `rows` rows. `null` marks those with a null value."""
    if not len(rows):
        raise DataError("The data has no rows. Check the source and any filter.")
    if len(rows) > MAX_STRATA:
        raise LimitError(f"There are over {MAX_STRATA:,} strata. Use fewer columns in `strata`, or bin them first.")
    drawn, sizes = ~(null & plan.whole_nulls), rows.copy()
    if plan.size is not None:
        sizes[drawn] = np.minimum(rows[drawn], min(plan.size, rows.max()))
    elif plan.error is not None:
        # Solves Serfling's bound 2 exp(−2nε² / (1 − (n − 1)/N)) = 1 − confidence for n.
        unlimited = math.log(2 / (1 - plan.confidence)) / (2 * plan.error**2)
        sizes[drawn] = np.minimum(rows, np.ceil(unlimited * (rows + 1) / (rows + unlimited)))[drawn]
    elif drawn.any():
        sizes[drawn] = _proportional(plan, rows[drawn], kept=int(rows[~drawn].sum()))
    return sizes


def _proportional(plan: SampleOptions, rows: np.ndarray, kept: int) -> np.ndarray:
    everyone = int(rows.sum())
    wanted = round(Fraction(str(plan.fraction)) * everyone) if plan.total is None else plan.total - kept
    least = plan.min_size or max(1, min(SMALL_STRATUM, wanted // (2 * len(rows))))
    floors = np.minimum(rows, least)
    if plan.total is not None and floors.sum() > wanted:
        nulls = f", with the {kept:,} rows of null strata kept whole (see `whole_nulls`)" if kept else ""
        raise OptionError(
            f"A `total` of {plan.total:,} cannot give {least:,} to each of {len(rows):,} strata{nulls}. "
            f"Ask for at least {kept + floors.sum():,}, or use fewer strata."
        )
    return _apportion(rows, floors, min(max(wanted, int(floors.sum())), everyone))


def _apportion(rows: np.ndarray, floors: np.ndarray, total: int) -> np.ndarray:
    """Share out `total` by largest remainders, once the strata that would fall short have their floors."""
    rows, sizes, free = rows.astype(object), floors.copy(), np.arange(len(rows))
    while True:
        shares, pool = rows[free] * total, rows[free].sum()
        short = shares // pool < floors[free]
        if not short.any():
            break
        total, free = total - int(floors[free[short]].sum()), free[~short]
    sizes[free] = shares // pool
    sizes[free[np.argsort(-(shares % pool), kind="stable")[: total - sizes[free].sum()]]] += 1
    return sizes
