"""The cells of wide counts that can have an excess, brought to the driver with all their rows' sums.

A cell that is under `LIGHT` of each side's favorable rows, and of its unfavorable ones, is under `LIGHT` of any
union of those. So all four of its shares are, and its excess is under twice that.
"""

from __future__ import annotations

import math
from collections.abc import Sequence

import numpy as np
import pyarrow.compute as pc

from sparkfair.counts.wide import WideCounts
from sparkfair.histograms.cluster.packed import Packed
from sparkfair.histograms.cluster.sieve import Sieve, shares_of
from sparkfair.histograms.splits import Split
from sparkfair.histograms.table import SplitCells
from sparkfair.spark.bitfields import Field
from sparkfair.spark.failures import spark_errors
from sparkfair.spark.transfer import fetch

LIGHT = 0.0005
_MOST_ENTRIES = 2_000_000


def heavy_tables(counts: WideCounts, splits: Sequence[Split]) -> list[SplitCells | None]:
    """For each split, a table of its heavy cells. None if it has no distance, or they are too many to fetch."""
    tested = {i: split for i, split in enumerate(splits) if any(map(split.defined, split.pairs))}
    tables: list[SplitCells | None] = [None] * len(splits)
    if not tested:
        return tables
    packed = Packed.of(counts, list(tested.values()), every_row=True)
    sieve = Sieve(packed, list(tested.values()), two_sample=False)
    with spark_errors():
        rows = sieve.sift(sieve.cells(), [_shares(split, packed.side(split)) for split in sieve.splits])
        entries = rows.groupBy("part", sieve.side, *sieve.keys).agg(*sieve.sums)
        found = fetch(entries.toDF("part", "side", *packed.words, *packed.amounts).limit(_MOST_ENTRIES + 1))
    if found.num_rows > _MOST_ENTRIES:
        return tables
    for part, (i, split) in enumerate(tested.items()):
        own = found.filter(pc.equal(found["part"], part))
        amounts = [own[name].to_numpy() for name in packed.amounts]
        tables[i] = SplitCells.of(counts.spec, split, packed.grid(split, own), own["side"].to_numpy(), amounts)
    return tables


def _shares(split: Split, side: Field) -> list[str]:
    sizes, first = np.zeros((2, 2**side.bits)), split.pairs[0]
    sizes[:, 0] = first.rest.mass, first.rest_unfavorable.mass  # the rows outside a lone subgroup
    for pair in split.pairs:
        sizes[:, pair.side] = pair.own.mass, pair.own_unfavorable.mass
    return shares_of(side, np.where(sizes > 0, LIGHT * sizes, math.inf))
