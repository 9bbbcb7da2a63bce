"""The cells that differ most, found on the cluster for every subgroup at once.

Regrouping all cells for each attribute would cost a shuffle apiece. So the heaviest cells first set a
bar for each subgroup, and only cells with enough mass to clear a bar are regrouped. The result is exact.
"""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from sparkfair.counts.wide import WideCounts
from sparkfair.histograms.cluster.packed import Packed
from sparkfair.histograms.cluster.sieve import Sieve, shares_of
from sparkfair.histograms.splits import Split
from sparkfair.histograms.table import TOP_CELLS, Masses
from sparkfair.spark.failures import spark_errors
from sparkfair.spark.transfer import fetch, literal_table

_SEEDS, _SEEDS_PER_LEVEL, _MOST_SEEDS = 500, 3 * TOP_CELLS, 5_000
_TINY = 1e-100  # stands for a bar of 0, which any row clears


def contenders(counts: WideCounts, splits: Sequence[Split]) -> Iterator[Iterator[Masses]]:
    """For each pair of each split, cells that include its `TOP_CELLS`."""
    packed, tested = Packed.of(counts, splits), [split for split in splits if any(map(split.defined, split.pairs))]
    found = pa.table({name: pa.array([], pa.int64()) for name in ("split", "side", *packed.words, "own", "rest")})
    if tested:
        with spark_errors():
            found = _Search(packed, tested, counts.spec.two_sample).run()

    def of_split(split: Split) -> Iterator[Masses]:
        number = next((i for i, other in enumerate(tested) if other is split), -1)
        rows = found.filter(pc.equal(found["split"], number))
        grid, side = packed.grid(split, rows), rows["side"].to_numpy()
        own, rest = (rows[name].to_numpy().astype(packed.kind) for name in ("own", "rest"))
        for pair in split.pairs:
            at = np.flatnonzero(side == pair.side)
            at = at[np.unique(grid.cells.ids[at], return_index=True)[1]]  # both rounds may find a cell
            yield Masses(grid, grid.cells.ids[at], own[at], rest[at])

    return map(of_split, splits)


Bars = dict[tuple[int, int], float]
"""By (split, side), the gap |own × rest's size − rest × own size| that a cell must exceed to matter."""


class _Search:
    def __init__(self, packed: Packed, splits: list[Split], two_sample: bool) -> None:
        self.packed, self.splits, self.two_sample = packed, splits, two_sample
        self.pairs = [list(filter(split.defined, split.pairs)) for split in splits]
        self.sieve = Sieve(packed, splits, two_sample)

    def run(self) -> pa.Table:
        words, cells = self.packed.words, self.sieve.cells()
        wanted = min(_SEEDS_PER_LEVEL * max(map(len, self.pairs)) + _SEEDS, _MOST_SEEDS)
        heaviest = fetch(cells.orderBy(F.expr("-a - b"), F.xxhash64(*words)).limit(wanted).select(*words))
        rows, seeds = cells, literal_table(cells.sparkSession, heaviest.to_pydict())
        for parts in self.sieve.stages:
            rows, seeds = self.sieve.spread(rows, parts), self.sieve.spread(seeds, parts)
            rows = rows.join(F.broadcast(seeds.select("key")), "key", "semi")
        first = self._top(rows, {})

        last = first.filter(pc.equal(first["rank"], TOP_CELLS)).to_pydict()
        bars = dict(zip(zip(last["split"], last["side"], strict=True), last["gap"], strict=True))
        rows = self.sieve.sift(cells, [self._shares(i, bars) for i in range(len(self.splits))])
        return pa.concat_tables([first, self._top(rows, bars)])

    def _shares(self, number: int, bars: Bars) -> list[str]:
        """SQL for a row's share of the least mass with which a cell can clear one of a split's bars."""
        field, pairs = self.packed.side(self.splits[number]), self.pairs[number]
        needed = np.full((2, 2**field.bits), math.inf)  # in the subgroup, and outside it
        for pair in pairs:
            bar = max(bars.get((number, pair.side), 0), _TINY)
            needed[:, pair.side] = bar / pair.rest.mass, bar / pair.own.mass
        if not self.two_sample:  # any row is outside some subgroup
            needed = np.minimum(needed[:1], needed[1].min())
        return shares_of(field, needed)

    def _top(self, rows: DataFrame, bars: Bars) -> pa.Table:
        """For each pair, the `TOP_CELLS` cells of `rows` with the largest gaps above its bar."""
        pairs = [(i, pair) for i, defined in enumerate(self.pairs) for pair in defined]
        terms: dict[str, list] = {
            "part": [i for i, _ in pairs],
            "side": [pair.side for _, pair in pairs],
            "own_size": [float(pair.own.mass) for _, pair in pairs],
            "rest_size": [float(pair.rest.mass) for _, pair in pairs],
            "bar": [bars.get((i, pair.side), -1.0) for i, pair in pairs],
        }
        cell = ["key", "part", *self.sieve.keys]
        by_side = rows.repartition("key").groupBy(*cell, self.sieve.side)
        totals = F.expr("collect_list(struct(side, a, b)) AS entries"), F.expr("sum(a) AS total")
        cells = by_side.agg(F.expr("sum(a) AS a"), F.expr("sum(b) AS b")).groupBy(*cell).agg(*totals)
        own, other = (f"nvl(get(entries.{m}, int(array_position(entries.side, int(side))) - 1), 0D)" for m in "ab")
        scored = cells.join(F.broadcast(literal_table(rows.sparkSession, terms)), "part")
        scored = scored.selectExpr("*", f"{own} AS own", f"{other if self.two_sample else f'total - {own}'} AS rest")
        scored = scored.selectExpr("*", "abs(own * rest_size - rest * own_size) AS gap")
        rank = f"row_number() OVER (PARTITION BY part, side ORDER BY gap DESC, {', '.join(self.sieve.keys)}) AS rank"
        named = [f"{key} AS {word}" for key, word in zip(self.sieve.keys, self.packed.words, strict=True)]
        scored = scored.where("gap > bar AND own + rest > 0")
        ranked = scored.selectExpr("part AS split", "side", *named, "own", "rest", "gap", rank)
        return fetch(ranked.where(f"rank <= {TOP_CELLS}"))
