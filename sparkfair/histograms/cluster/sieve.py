"""Drop the light cells of many splits on the cluster, without a shuffle of all cells for each split."""

from __future__ import annotations

import math
from collections.abc import Sequence

import numpy as np
from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as F

from sparkfair.errors import require_unchanged
from sparkfair.histograms.cluster.packed import Packed
from sparkfair.histograms.splits import Split
from sparkfair.spark.bitfields import Field
from sparkfair.spark.plans import Kept
from sparkfair.spark.sql import array, literal
from sparkfair.spark.transfer import fetch

_MOST_BROADCAST = 1_000_000

Parts = list[list[int]]
"""Sets of splits. Rows that share a cell in one split of a part also share the part's key."""


class Sieve:
    """Sums the cells for blocks of splits, and then what is left for each split. It holds what it caches."""

    def __init__(self, packed: Packed, splits: list[Split], two_sample: bool) -> None:
        self.packed, self.splits, self.two_sample = packed, splits, two_sample
        self.blocks, singles = _blocks(splits), [[i] for i in range(len(splits))]
        self.stages = [self.blocks, singles] if self.blocks != singles else [singles]
        self.kept: list[Kept] = []

    @property
    def sums(self) -> list[Column]:
        return [F.expr(f"sum({name}) AS {name}") for name in self.packed.amounts]

    @property
    def side(self) -> Column:
        """A row's side in its split, once it is spread over single splits."""
        cases = " ".join(f"WHEN {i} THEN {self.packed.side(split).sql}" for i, split in enumerate(self.splits))
        return F.expr(f"CASE part {cases} END").alias("side")

    def cells(self) -> DataFrame:
        """The rows, grouped once by all the attributes."""
        cells = self._keep(self.packed.rows.groupBy(*self.packed.words).agg(*self.sums))
        self._check_unchanged(cells)
        return cells

    def sift(self, rows: DataFrame, shares: Sequence[list[str]]) -> DataFrame:
        """For each split, every row of the cells in which the rows' largest `shares` add up to over 1."""
        for parts in self.stages:
            rows = self._promising(self.spread(rows, parts), parts, shares)
        return rows

    def _check_unchanged(self, cells: DataFrame) -> None:
        """The histograms' sizes come from an earlier scan."""
        pairs = self.splits[0].pairs
        expected = sum(pair.own.mass for pair in pairs) if self.two_sample else pairs[0].own.mass + pairs[0].rest.mass
        counted = f"{self.packed.side(self.splits[0]).sql} >= {pairs[0].side}" if self.two_sample else "TRUE"
        found = fetch(cells.where(counted).selectExpr("nvl(sum(a), 0D)"))[0][0].as_py()
        require_unchanged(math.isclose(found, expected, rel_tol=1e-9))

    def _keep(self, frame: DataFrame) -> DataFrame:
        self.kept.append(Kept(frame))
        return frame

    def spread(self, rows: DataFrame, parts: Parts) -> DataFrame:
        """Repeat each row for each part of its block, with its cell (k0, k1, …) and the cell's hash, `key`."""
        words = self.packed.words
        inner = [[i for i, part in enumerate(parts) if part[0] in block] for block in self.blocks]
        numbers = f"{array(map(array, inner))}[part]" if "part" in rows.columns else array(range(len(parts)))
        own = [name for name in rows.columns if name in (*words, *self.packed.amounts)]
        masks = zip(*(self.packed.masks(self.splits[i] for i in part) for part in parts), strict=True)
        cell = [f"w{i} & {array(f'{m}L' for m in mask)}[part] AS k{i}" for i, mask in enumerate(masks)]
        rows = rows.selectExpr(*own, f"explode({numbers}) AS next").toDF(*own, "part").selectExpr("*", *cell)
        return rows.selectExpr("*", f"xxhash64(part, {', '.join(self.keys)}) AS key")

    @property
    def keys(self) -> list[str]:
        return [f"k{i}" for i in range(len(self.packed.words))]

    def _promising(self, rows: DataFrame, parts: Parts, shares: Sequence[list[str]]) -> DataFrame:
        """The rows whose key holds enough mass for some split. Keys that collide only keep more rows."""
        cases = []
        for number, part in enumerate(parts):
            terms = [term for i in part for term in shares[i]]
            cases.append(f"WHEN {number} THEN greatest(0D, {', '.join(terms)})")
        totals = rows.groupBy("key").agg(F.expr(f"sum(CASE part {' '.join(cases)} END) AS share"))
        keys = self._keep(totals.where("share > 1").select("key"))
        return rows.join(F.broadcast(keys) if keys.count() <= _MOST_BROADCAST else keys, "key", "semi")


def shares_of(side: Field, needed: np.ndarray) -> list[str]:
    """SQL for a row's `a`, and its `b` if `needed` has a second row, over the mass needed on its side."""
    tables = (array(map(literal, masses.tolist())) for masses in needed)
    return [f"{mass} / {table}[{side.sql}]" for mass, table in zip("ab", tables, strict=False)]


def _blocks(splits: list[Split]) -> Parts:
    """Two blocks if rows seldom agree on all the attributes outside one, and otherwise three."""
    rows = splits[0].pairs[0].own.n + splits[0].pairs[0].rest.n
    agree = [sum((pair.own.n / rows) ** 2 for pair in split.pairs) for split in splits]
    half = len(splits) // 2
    count = 2 if rows * max(math.prod(agree[:half]), math.prod(agree[half:])) < 0.1 else 3
    return [block.tolist() for block in np.array_split(range(len(splits)), count) if len(block)]
