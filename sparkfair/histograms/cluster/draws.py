"""The draws of the subsampled ℓ∞ tests, for counts that stay on the cluster."""

from __future__ import annotations

import math
from collections.abc import Sequence

import numpy as np
from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from sparkfair.counts.wide import WideCounts
from sparkfair.errors import require_unchanged
from sparkfair.histograms.cluster.packed import Packed
from sparkfair.histograms.splits import Split
from sparkfair.histograms.table import Masses
from sparkfair.spark.sql import literal
from sparkfair.spark.transfer import fetch


def drawn_rows(counts: WideCounts, split: Split, wanted: Sequence[int | None], random: np.random.Generator) -> Masses:
    """How often each cell comes up in `wanted` independent draws from each side. None takes a side's masses.

    Each row is a Poisson process at a rate in proportion to its mass. One scan, with no shuffle, finds
    the rows whose first event comes in time; their later events are drawn here.
    """
    packed, rows = _rows(counts, split)
    sizes = split.pairs[0].own, split.pairs[0].rest
    # The surplus makes a shortfall less likely than 1e-12.
    rates = [(n + 8 * math.sqrt(n) + 60) / size.mass if n else math.inf for n, size in zip(wanted, sizes, strict=True)]
    expected = f"if(own > 0, own * {literal(rates[0])}, rest * {literal(rates[1])})"
    rows = rows.selectExpr("*", f"{expected} + ln(1 - rand({random.integers(2**62)}L)) AS time_left")
    table = fetch(rows.where("time_left > 0"))
    time_left, found = table["time_left"].to_numpy(), []
    for name, n in zip(("own", "rest"), wanted, strict=True):
        mass = table[name].to_numpy()
        if n is None:
            found.append(mass.astype(packed.kind))
            continue
        events = (mass > 0) + random.poisson(np.where(mass > 0, time_left, 0))
        require_unchanged(events.sum() >= n)
        found.append(random.multivariate_hypergeometric(events, n))
    return Masses.of(packed.grid(split, table), *found)


def drawn_bins(counts: WideCounts, split: Split, bins: int, seed: int) -> Masses:
    """The exact masses of `bins` occupied cells, picked at random."""
    packed, rows = _rows(counts, split)
    cells = rows.groupBy(*packed.words).agg(F.expr("sum(own) AS own"), F.expr("sum(rest) AS rest"))
    table = fetch(cells.orderBy(F.expr(f"xxhash64({seed}L, {', '.join(packed.words)})")).limit(bins))
    own, rest = (table[name].to_numpy().astype(packed.kind) for name in ("own", "rest"))
    return Masses.of(packed.grid(split, table), own, rest)


def _rows(counts: WideCounts, split: Split) -> tuple[Packed, DataFrame]:
    """Each row's cell, and its mass in the subgroup's histogram and in the rest's."""
    packed = Packed.of(counts, [split])
    inside = f"{packed.side(split).sql} = 1"
    cell = [f"{word} & {mask}L AS {word}" for word, mask in zip(packed.words, packed.masks([split]), strict=True)]
    rest = f"if({inside}, b, 0D)" if counts.spec.two_sample else f"if({inside}, 0D, a)"
    rows = packed.rows.selectExpr(*cell, f"if({inside}, a, 0D) AS own", f"{rest} AS rest")
    return packed, rows.where("own + rest > 0")
