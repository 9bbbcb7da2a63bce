"""Draw bootstrap resamples from counts.

Drawing rows with replacement puts a multinomial number of them in each cell, so the rows are not needed.
"""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from sparkfair.counts.counts import Counts
from sparkfair.engines.amounts import WEIGHT, WEIGHT_SQUARED
from sparkfair.impact.membership import Membership, Totals
from sparkfair.impact.models.confusion import labels_of
from sparkfair.stats.arrays import divide
from sparkfair.values import key_of

_CELLS_PER_BATCH = 1_000_000


def totals_by_kind(members: Membership, by_label: bool) -> Totals:
    """Each field as [kind, group], with the kinds of `GroupTotals.cells`."""
    selected = members.cells.favorable
    labels = [np.ones(len(selected), bool)]
    if by_label and members.counts.spec.label:
        qualified, unqualified = labels_of(members)
        labels = [~(qualified | unqualified), qualified, unqualified]
    kinds = [totals for label in labels for totals in members.hits_and_misses(selected, label)]
    return Totals(*np.array(kinds, float).transpose(1, 0, 2))


def resampled_totals(
    totals: Totals, members: Membership, resamples: int, random: np.random.Generator
) -> Iterator[np.ndarray]:
    """Batches of masses, as [kind, resample, group]."""
    occupied = np.nonzero(totals.rows)
    rows, mass, squares = totals.rows[occupied], totals.mass[occupied], totals.squares[occupied]
    batch = max(1, _CELLS_PER_BATCH // totals.mass.size)
    for done in range(0, resamples, batch):
        size = min(batch, resamples - done)
        if members.shares:  # a row is in every group, so there are no cells to deal it to
            drawn = _gamma(np.tile(mass, (size, 1)), squares, random)
        else:
            drawn = random.multinomial(int(rows.sum()), rows / rows.sum(), size)
            if not members.counted:
                drawn = _weighed(drawn, rows, mass, squares, random)
        cells = np.zeros((len(totals.mass), size, totals.mass.shape[1]))
        cells[occupied[0], :, occupied[1]] = drawn.T
        yield cells


def resampled_counts(counts: Counts, resamples: int, random: np.random.Generator) -> Iterator[Counts]:
    """Whole counts, drawn in an order that the order of the rows and the engine cannot change."""
    tally, ranks = counts.tally, []
    for column in tally.columns.values():
        written = np.array([(repr(key_of(value)), repr(value)) for value in column.values], object)
        ranks.append(np.argsort(np.lexsort(written.T[::-1].astype(str)))[column.codes])
    order = np.lexsort(ranks)
    rows, back = tally.n[order], np.argsort(order)
    for _ in range(resamples):
        drawn = random.multinomial(rows.sum(), rows / rows.sum())
        resample = counts.scaled(drawn[back])
        if counts.spec.uneven:
            mass, squares = tally.sums.get(WEIGHT, tally.n)[order], tally.sums[WEIGHT_SQUARED][order]
            luck = np.nan_to_num(divide(_weighed(drawn, rows, mass, squares, random), drawn * mass / rows))
            luck = luck[back][drawn[back] > 0]
            sums = {WEIGHT: resample.tally.n} | resample.tally.sums
            sums = {name: values * luck ** (1 + (name == WEIGHT_SQUARED)) for name, values in sums.items()}
            resample = Counts(counts.spec, replace(resample.tally, sums=sums))
        yield resample


def _weighed(
    drawn: np.ndarray, rows: np.ndarray, mass: np.ndarray, squares: np.ndarray, random: np.random.Generator
) -> np.ndarray:
    """The summed weight of the rows `drawn` from each cell, which varies as their weights do."""
    mean = mass / rows
    return _gamma(drawn * mean, drawn * (squares / rows - mean**2), random)


def _gamma(mean: np.ndarray, variance: np.ndarray, random: np.random.Generator) -> np.ndarray:
    varies = (variance > 1e-12 * mean**2) & (mean > 0)
    scale = np.where(varies, divide(variance, mean), 1.0)
    return np.where(varies, random.gamma(np.where(varies, mean / scale, 1.0), scale), mean)
