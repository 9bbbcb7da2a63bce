"""A regression's columns on Spark. Each row is repeated once for each request, so that one scan answers them all."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd
from pyspark.sql import Column, DataFrame, Window
from pyspark.sql import functions as F

from sparkfair.engines.local.matrix import LocalMatrix
from sparkfair.engines.matrix import PERSON, Key, Matrix, Product, Ranked, Summed, Totals, blocks
from sparkfair.engines.spark.arithmetic import SparkArithmetic, constant_array
from sparkfair.spark.sql import array, literal
from sparkfair.spark.transfer import fetch

_ROUNDING = 1e-12


class SparkMatrix(SparkArithmetic, Matrix):
    exp, log1p = staticmethod(F.exp), staticmethod(F.log1p)
    tolerance = 0.05

    def __init__(self, frame: DataFrame) -> None:
        super().__init__(frame)
        self._settle(frame)

    def assign(self, columns: Mapping[str, Any]) -> None:
        self._settle(self.frame.select(*(x.alias(name) for name, x in {**self._columns, **columns}.items())))

    def filled(self, x: Column) -> Column:
        return F.coalesce(x, F.lit(0.0))

    def whole(self, x: Column) -> Column:
        return x.cast("int")

    def size(self) -> int:
        return self._base.count()

    def sample(self, share: float) -> Matrix:
        table = fetch(self._base if share >= 1 else self._base.sample(fraction=share, seed=0))
        columns = {name: table[name].to_numpy() for name in table.column_names}
        if PERSON in columns:
            columns[PERSON] = pd.factorize(columns[PERSON])[0]
        return LocalMatrix(columns)

    def scan(self, requests: Sequence[Totals], by_person: bool = False) -> list[Summed]:
        names = _Names()
        keys = [[names.packed([r.keys[int(i)] for i in word]) for word in _words(r.keys)] for r in requests]
        values = [[names.product(value) for value in (*r.values, *r.overall)] for r in requests]
        key_slots, slots = _slots(keys, "k", "0L"), _slots(values, "s", "NULL")
        person = [names.of(self[PERSON])] if by_person else []
        cells = (
            self._repeated(names, len(requests))
            .groupBy("request", *(F.expr(f"{sql} AS {name}") for name, sql in key_slots.items()), *person)
            .agg(*(F.expr(f"sum({sql}) AS {name}") for name, sql in slots.items()))
        )
        if by_person:
            slots = _slots(
                [[" * ".join(f"s{i}" if i >= 0 else "1D" for i in pair) for pair in r.pairs] for r in requests],
                "p",
                "NULL",
            )
            cells = cells.groupBy("request", *key_slots).agg(*(F.expr(f"sum({x}) AS {n}") for n, x in slots.items()))
        table = fetch(cells)
        found, which = [], table["request"].to_numpy()
        for number, request in enumerate(requests):
            own = table.filter(which == number).sort_by([(name, "ascending") for name in key_slots])
            codes: list[np.ndarray] = []
            for word, slot in zip(_words(request.keys), key_slots, strict=False):
                codes += np.unravel_index(own[slot].to_numpy(), [request.keys[int(i)][1] for i in word] or [1])
            by_cell = len(request.pairs if by_person else request.values)
            sums = np.nan_to_num([own[name].to_numpy() for name in list(slots)[: by_cell + len(request.overall)]])
            found.append(Summed(codes[: len(request.keys)], sums[:by_cell], sums[by_cell:].sum(axis=1)))
        return found

    def quantiles(self, requests: Sequence[Ranked], weight: Any) -> list[np.ndarray]:
        names, width = _Names(), max(request.shares.shape[1] for request in requests)
        starts = np.cumsum([0, *(request.key[1] for request in requests)]).tolist()
        parts = [
            [f"{names.packed([r.key])} + {start}", names.of(r.value)]
            for r, start in zip(requests, starts, strict=False)
        ]
        chosen, mass = _slots(parts, "c", "NULL"), names.product((weight,))
        shares = np.concatenate([np.pad(r.shares, [(0, 0), (0, width - r.shares.shape[1])]) for r in requests])
        ranked = (
            self._repeated(names, len(requests))
            .selectExpr(f"{chosen['c0']} AS g", f"{chosen['c1']} AS x", f"{mass} AS w")
            .where("x IS NOT NULL AND w > 0")
            .groupBy("g", "x")
            .agg(F.expr("sum(w) AS w"))
            .selectExpr("g", "x", "sum(w) OVER (PARTITION BY g ORDER BY x) / sum(w) OVER (PARTITION BY g) AS below")
        )

        def first(column: int, margin: float) -> Column:
            share = self.take(shares[:, column] + margin, F.col("g"))
            return F.coalesce(F.min(F.when(F.col("below") >= share, F.col("x"))), F.max("x"))

        middles = [((first(i, -_ROUNDING) + first(i, _ROUNDING)) / 2).alias(f"q{i}") for i in range(width)]
        table, found = fetch(ranked.groupBy("g").agg(*middles)), np.full(shares.shape, np.nan)
        found[table["g"].to_numpy()] = np.transpose([table[f"q{i}"].to_numpy() for i in range(width)])
        return [part[:, : r.shares.shape[1]] for part, r in zip(np.split(found, starts[1:-1]), requests, strict=True)]

    def highest(self, condition: Any, value: Any, cuts: np.ndarray, count: int, shown: Sequence[str]) -> pd.DataFrame:
        x, order = F.col("value"), [F.desc("value"), F.asc(shown[0])]
        rows = self.frame.where(condition).select(value.alias("value"), *shown).where(x <= float(cuts[-1]))
        between = F.size(F.filter(constant_array(cuts), lambda cut: cut < x))
        place = F.row_number().over(Window.partitionBy(between).orderBy(*order))
        return fetch(
            rows.withColumn("place", place).where(f"place <= {count}").drop("place").orderBy(*order)
        ).to_pandas()

    def _settle(self, frame: DataFrame) -> None:
        self._base, self.frame, self._scratch = frame, frame, []
        self._columns = {name: F.col(name) for name in frame.columns}

    def _repeated(self, names: _Names, times: int) -> DataFrame:
        frame, self.frame, self._scratch = self.frame, self._base, []
        frame = frame.select(*(column.alias(name) for name, column in names.columns.items()))
        return frame.selectExpr("*", f"explode({array(range(times))}) AS request")


class _Names:
    """Gives each column a name, so that the many products are written as text and not built call by call."""

    def __init__(self) -> None:
        self.columns: dict[str, Column] = {}
        self._by_id: dict[int, str] = {}

    def of(self, column: Column) -> str:
        name = self._by_id.setdefault(id(column), f"v{len(self._by_id)}")
        self.columns[name] = column
        return name

    def product(self, product: Product) -> str:
        return " * ".join(self.of(x) for x in product if x is not None) or literal(1.0)

    def packed(self, keys: Sequence[Key]) -> str:
        sql = "0L"
        for codes, size in keys:
            if codes is not None:
                sql = f"({sql}) * {size} + {self.of(codes)}"
        return sql


def _words(keys: Sequence[Key]) -> list[list[str]]:
    """The positions of the keys, in runs that fit one long each."""
    return blocks({str(i): size for i, (_, size) in enumerate(keys)}, 2**62)


def _slots(parts: Sequence[Sequence[str]], prefix: str, absent: str) -> dict[str, str]:
    """Requests share columns, of which Spark compiles at most a hundred: the first of each, then the second, …"""
    slots = {}
    for i in range(max(map(len, parts))):
        cases = " ".join(f"WHEN {number} THEN {own[i]}" for number, own in enumerate(parts) if i < len(own))
        slots[f"{prefix}{i}"] = f"CASE request {cases} ELSE {absent} END"
    return slots
