"""A regression's columns on Spark. Each row is repeated once for each grouping, so that one scan does them all."""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd
from pyspark.sql import Column, DataFrame, Window
from pyspark.sql import functions as F

from sparkfair.engines.kernel.sums import Key, Product, Summed, Totals
from sparkfair.engines.local.matrix import LocalMatrix
from sparkfair.engines.matrix import PERSON, Matrix, Ranked, blocks
from sparkfair.engines.spark.arithmetic import SparkArithmetic, constant_array
from sparkfair.spark.sql import array, literal
from sparkfair.spark.transfer import fetch
from sparkfair.stats.grouping import group

_ROUNDING = 1e-12
_MOST_CELLS = 60_000
"""What Spark's fast hash map holds."""
_MOST_SUMS = 96
"""Spark compiles a stage only if it has at most a hundred columns."""


class SparkMatrix(SparkArithmetic, Matrix):
    tolerance = 0.05

    def __init__(self, frame: DataFrame) -> None:
        super().__init__(frame)
        self._settle(frame)

    def assign(self, columns: Mapping[str, Any]) -> None:
        self._settle(self.frame.select(*(x.alias(name) for name, x in {**self._columns, **columns}.items())))

    def size(self) -> int:
        return self._base.count()

    def sample(self, share: float) -> Matrix:
        table = fetch(self._base if share >= 1 else self._base.sample(fraction=share, seed=0))
        columns = {name: table[name].to_numpy() for name in table.column_names}
        if PERSON in columns:
            columns[PERSON] = pd.factorize(columns[PERSON])[0]
        return LocalMatrix(columns)

    def scan(self, requests: Sequence[Totals], by_person: bool = False) -> list[Summed]:
        if by_person:
            return self._scan(requests, by_person)
        shared: list[_Shared] = []
        homes = []
        for request in requests:
            home = next((each for each in shared if each.has_room(request)), None)
            if home is None:
                shared.append(home := _Shared())
            home.add(request)
            homes.append(home)
        answers = dict(zip(shared, self._scan([each.request for each in shared], False), strict=True))
        return [home.part(answers[home], request) for home, request in zip(homes, requests, strict=True)]

    def _scan(self, requests: Sequence[Totals], by_person: bool) -> list[Summed]:
        names = _Names()
        keys = [[names.packed([r.keys[int(i)] for i in word]) for word in _words(r.keys)] for r in requests]
        values = [[names.product(value) for value in r.values] for r in requests]
        key_slots, slots = _slots(keys, "k", "0L"), _slots(values, "s", "0D")
        person = [names.of(self[PERSON])] if by_person else []
        # Nothing here is null, and sums are quicker when Spark knows it.
        names.columns = {name: F.coalesce(x, F.lit(0)) for name, x in names.columns.items()}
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
            sums = np.array([own[name].to_numpy() for name in list(slots)[: len(request.pairs or request.values)]])
            found.append(Summed(codes[: len(request.keys)], sums, np.empty(0)))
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
        return frame.selectExpr("*", f"explode({array(range(times))}) AS request" if times > 1 else "0 AS request")


class _Shared:
    """Requests that one grouping answers together, by all their keys. That is far cheaper than repeating each row."""

    def __init__(self) -> None:
        self._keys: dict[int, Key] = {}
        self._values: dict[tuple[int, ...], Product] = {}

    @property
    def request(self) -> Totals:
        return Totals(list(self._keys.values()), list(self._values.values()))

    def has_room(self, request: Totals) -> bool:
        keys = self._keys | {id(key[0]): key for key in request.keys}
        values = self._values.keys() | set(map(_identity, (*request.values, *request.overall)))
        cells = [math.prod(size for _, size in each) for each in (keys.values(), self._keys.values(), request.keys)]
        return cells[0] <= max(_MOST_CELLS, min(cells[1:])) and len(values) <= max(_MOST_SUMS, len(self._values))

    def add(self, request: Totals) -> None:
        self._keys |= {id(key[0]): key for key in request.keys}
        self._values |= {_identity(value): value for value in (*request.values, *request.overall)}

    def part(self, answer: Summed, request: Totals) -> Summed:
        codes, sums = (
            dict(zip(self._keys, answer.codes, strict=True)),
            dict(zip(self._values, answer.sums, strict=True)),
        )
        own = [codes[id(column)] for column, _ in request.keys]
        cells = group(own, [size for _, size in request.keys], answer.sums.shape[1])
        return Summed(
            [each[cells.sample] for each in own],
            np.array([cells.sum(sums[_identity(value)]) for value in request.values]),
            np.array([sums[_identity(value)].sum() for value in request.overall]),
        )


def _identity(product: Product) -> tuple[int, ...]:
    return tuple(sorted(id(x) for x in product if x is not None))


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
    """The groupings take turns in the same columns: the first value of each, then the second, and so on."""
    slots = {}
    for i in range(max(map(len, parts))):
        cases = " ".join(f"WHEN {number} THEN {own[i]}" for number, own in enumerate(parts) if i < len(own))
        slots[f"{prefix}{i}"] = f"CASE request {cases} ELSE {absent} END"
    return slots
