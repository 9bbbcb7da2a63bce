"""The rows of a Spark DataFrame, with built-in column functions only."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd
from pyspark.sql import Column, DataFrame, Window
from pyspark.sql import functions as F

from sparkfair.engines.dataset import FIRST_ROWS, MOST_TALLIED, Dataset, Strata, copies_and_extras, nobody
from sparkfair.engines.matrix import Matrix
from sparkfair.engines.spark.arithmetic import SparkArithmetic, constant_array
from sparkfair.engines.spark.counting import tally_frame
from sparkfair.engines.spark.drawing import strata_of, take_exactly
from sparkfair.engines.spark.matrix import SparkMatrix
from sparkfair.engines.spark.rows import SparkRows
from sparkfair.engines.tally import Tally
from sparkfair.meaning.lookup import Lookup
from sparkfair.meaning.numbers import Numbers
from sparkfair.options.spec import Spec
from sparkfair.spark.failures import failing, spark_errors
from sparkfair.spark.plans import Kept, frozen, is_plain_scan
from sparkfair.spark.sql import identifier, literal
from sparkfair.spark.transfer import fetch, literal_table
from sparkfair.values import Value, plain

_DENSE_KEYS = 2**17
_MOST_SPELLED_OUT = 64
_NOT_A_SPACE = r"(?U)\S"


class SparkDataset(SparkArithmetic, Dataset):
    def __init__(self, frame: DataFrame) -> None:
        super().__init__(frame)
        self.columns, self._kinds = frame.columns, dict(frame.dtypes)
        self._kept: Kept | None = None

    def tally(self, spec: Spec, max_cells: int, sample: str | None = None) -> Tally | SparkRows:
        frame = self.frame
        if spec.score and self._kinds[spec.score] == "vector":
            frame = self.replaced({spec.score: self.number(spec.score)})
        with spark_errors():
            return tally_frame(SparkRows.of(frame, spec, sample), spec, max_cells)

    def once(self, columns: Sequence[str]) -> Dataset:
        if self._kept or is_plain_scan(self.frame):
            return self
        # The extra column makes the plan our own, so releasing it cannot drop a cache of the user's.
        kept = Kept(self.frame.selectExpr(*map(identifier, columns), "TRUE AS `(kept)`"))
        table = SparkDataset(kept.frame)
        table.design, table.nested, table._kept = self.design, self.nested, kept
        return table

    def collected(self) -> pd.DataFrame:
        return fetch(self.frame).to_pandas()

    def replaced(self, outputs: Mapping[str, Any]) -> DataFrame:
        return self.frame.withColumns(dict(outputs)).drop(*self._scratch)

    def without(self, names: Sequence[str]) -> DataFrame:
        return self.frame.drop(*names, *self._scratch)

    def selected(self, columns: Mapping[str, Any]) -> Dataset:
        return SparkDataset(self.frame.select(*(column.alias(name) for name, column in columns.items())))

    def stacked(self, kept: Mapping[str, Any], parts: Iterable[Mapping[str, Any]], index: str) -> Iterator[Dataset]:
        numbered = [{**part, index: F.lit(number)} for number, part in enumerate(parts)]
        if len(numbered) == 1:
            yield self.selected({**kept, **numbered[0]})
            return
        rows = F.array(*(F.struct(*(x.alias(name) for name, x in part.items())) for part in numbered))
        yield SparkDataset(self.frame.select(*(x.alias(name) for name, x in kept.items()), F.inline(rows)))

    def raw(self, name: str) -> Column:
        return F.col(identifier(self.actual(name)))

    def constant(self, value: float) -> Column:
        return F.lit(value)

    def unless(self, condition: Column, name: str) -> Column:
        return self.where(condition, None, self.raw(name).cast("string"))

    def floats(self, name: str, numbers: Numbers) -> Column:
        return F.expr(numbers.sql(*self._typed(name)))

    def code(self, lookup: Lookup) -> Column:
        return F.expr(lookup.sql(*self._typed(lookup.column))).cast("long")

    def seen_code(self, lookup: Lookup) -> Column:
        column, kind = self._typed(lookup.column)
        seen = [value for value in lookup.spellings if value is not None]
        if lookup.bins or len(seen) <= _MOST_SPELLED_OUT:
            return F.expr(lookup.sql(column, kind, seen_only=True)).cast("int")
        # Spark searches a literal map from one end, and would not compile thousands of cases.
        key, code = (f"_sparkfair_{role}_{len(self._scratch)}" for role in ("key", "code"))
        fractional = kind.startswith(("float", "double", "decimal"))
        spelled = [repr(float(value)) if fractional else str(value) for value in seen]
        codes = literal_table(self.frame.sparkSession, {key: spelled, code: lookup.codes(seen).tolist()})
        common = "DOUBLE" if fractional else "STRING"
        same = F.expr(f"CAST({column} AS {common}) = CAST({key} AS {common})")
        self.frame = self.frame.join(F.broadcast(codes), same, "left")
        self._scratch += [key, code]
        return F.coalesce(F.col(code), F.lit(int(lookup.codes([None])[0]))).cast("int")

    def first_words(self, names: Sequence[str]) -> dict[str, list[Value]]:
        words = [name for name in names if self._kinds[self.actual(name)] in ("string", "binary", "date")]
        if not words:
            return {}
        first = fetch(self.frame.select(*(self.raw(name).cast("string") for name in words)).limit(FIRST_ROWS))
        return {
            name: list(map(plain, own.unique().to_pylist())) for name, own in zip(words, first.columns, strict=True)
        }

    def blank(self, name: str) -> Column:
        return F.expr(_blank_sql(*self._typed(name)))

    def identities(self, name: str) -> Column:
        column, kind = self._typed(name)
        return F.expr(f"if({_blank_sql(column, kind)}, {failing(nobody(name))}, xxhash64({column}))")

    def totals_within(self, identities: Column, values: Sequence[Column]) -> list[Column]:
        key, *names = self._named([identities, *values])
        return [F.sum(name).over(Window.partitionBy(key)) for name in names]

    def greatest_within(self, identities: Column, columns: Mapping[str, Any]) -> Dataset:
        (key,) = self._named([identities])
        return SparkDataset(self.frame.groupBy(key).agg(*(F.max(x).alias(n) for n, x in columns.items())).drop(key))

    def matrix(self, columns: Mapping[str, Any], kept: Column) -> Matrix:
        return SparkMatrix(self.frame.where(kept).select(*(x.alias(name) for name, x in columns.items())))

    def position(self, keys: np.ndarray, space: int, key: Column) -> Column:
        if space > _DENSE_KEYS:
            positions = F.map_from_arrays(constant_array(keys), constant_array(np.arange(len(keys))))
            return F.coalesce(F.try_element_at(positions, key), F.lit(len(keys)))
        dense = np.full(space, len(keys))
        dense[keys] = np.arange(len(keys))
        return self.take(dense, key)

    def search(self, knots: np.ndarray, row: Column, x: Column) -> Column:
        width, flat = knots.shape[1], constant_array(knots)
        steps = width >> np.arange(1, width.bit_length())
        if not len(steps):
            return row
        # A loop, since Spark would expand unrolled steps exponentially under a filter.
        return F.aggregate(
            constant_array(steps).cast("array<int>"),
            (row * width).cast("int"),
            lambda index, step: F.when(F.get(flat, index + step) <= x, index + step).otherwise(index),
        )

    def ranked(self, x: Column, within: Sequence[Column]) -> tuple[Column, Column]:
        peers = Window.partitionBy(*within)
        return F.rank().over(peers.orderBy(x.asc_nulls_last())).cast("long") - 1, F.count(x).over(peers)

    def softmax(self, inputs: Sequence[Column], slopes: np.ndarray, intercepts: np.ndarray) -> list[Column]:
        names = self._named(inputs)
        sums = [
            _sum_sql([literal(intercept), *(f"{literal(w)} * {name}" for w, name in zip(row, names, strict=True))])
            for row, intercept in zip(slopes.tolist(), intercepts.tolist(), strict=True)
        ]
        logits = self._named([F.expr(text) for text in sums])
        top = self.let(F.greatest(*logits))
        powers = self._named([F.exp(F.col(logit) - top) for logit in logits])
        total = self.let(F.expr(_sum_sql(powers)))
        return [F.col(power) / total for power in powers]

    def draws(self, seed: int, id: str | None) -> Column:
        hashed = F.xxhash64(F.lit(seed), *map(identifier, self._identity(id)))
        return self.let(F.shiftrightunsigned(hashed, 11) / 2.0**53)

    def resampled(self, cell: Column, factors: np.ndarray, seed: int, id: str | None) -> DataFrame:
        key, (name,) = self._identity(id), self._named([cell])
        frame = self.frame if is_plain_scan(self.frame) else frozen(self.frame)
        sizes = fetch(frame.groupBy(name).count())
        rows = np.bincount(sizes[name].to_numpy(), sizes["count"].to_numpy(), factors.size).astype(np.int64)
        copies, extras = copies_and_extras(factors, rows)
        repeats = F.explode(F.array_repeat(F.lit(0), self.take(copies, F.col(name)).cast("int")))
        found = frame.withColumn(name, repeats)
        if shares := {int(i): (int(extras[i]), int(rows[i])) for i in np.flatnonzero(extras)}:
            found = found.union(
                take_exactly(frame, name, shares, key=key, seed=seed).select(*map(identifier, frame.columns))
            )
        return found.drop(*self._scratch)

    def strata(self, names: Sequence[str], key: Sequence[str], seed: int) -> Strata:
        return strata_of(self.frame, names, key, seed)

    def required(self, condition: Column, value: Column, message: str) -> Column:
        return F.when(condition, value).otherwise(F.raise_error(F.lit(message)))

    def never(self, condition: Column, least: int) -> bool:
        if self.frame.isStreaming or not is_plain_scan(self.frame):
            return False
        return self.frame.where(condition).isEmpty() and self.frame.limit(least).count() == least

    def tallied(self, condition: Column, names: Sequence[str]) -> pd.DataFrame:
        sizes = self.frame.where(condition).groupBy(*map(self.raw, names)).agg(F.count("*").alias("rows"))
        return fetch(sizes.orderBy(F.desc("rows")).limit(MOST_TALLIED)).to_pandas()

    def extents(self, bucket: Column, x: Column, people: Column) -> np.ndarray:
        rows = self.selected({"bucket": bucket, "x": x, "n": people}).frame.where("x IS NOT NULL AND n > 0")
        found = fetch(rows.groupBy("bucket").agg(F.min("x").alias("low"), F.max("x"), F.sum("n"))).sort_by("low")
        return np.array([column.to_numpy() for column in found.columns], float)

    def predicted(self, model: Any, output: str) -> Column:
        """One output column of a Spark model. Its others are dropped, so that models cannot clash."""
        kept, self.frame = self.frame.columns, model.transform(self.frame)
        (name,) = self._named([F.col(identifier(output))])
        self.frame = self.frame.select(*map(identifier, kept), name)
        return F.col(name)

    def _typed(self, name: str) -> tuple[str, str]:
        """A column, quoted, and its type. A classifier's `probability` vector stands for its second element."""
        column, kind = identifier(self.actual(name)), self._kinds[self.actual(name)]
        if kind != "vector":
            return (f"CAST({column} AS STRING)", "string") if kind == "binary" else (column, kind)
        from pyspark.ml.functions import vector_to_array

        (chances,) = self._named([vector_to_array(self.raw(name))])
        wrong = failing(f"{name!r} is a vector of other than two classes. Give one class's probability as a column.")
        return f"if(size({chances}) = 2 OR {column} IS NULL, {chances}[1], {wrong})", "double"

    def _identity(self, id: str | None) -> list[str]:
        """Columns that tell rows apart: the `id`, or a hash of the row and its number among equal rows."""
        if id:
            return [self.actual(id)]
        hashable = [identifier(name) for name, kind in self._kinds.items() if "map<" not in kind]
        (row,) = self._named([F.xxhash64(*hashable)])
        return [row, *self._named([F.row_number().over(Window.partitionBy(row).orderBy(row))])]


def halves(frame: DataFrame, seed: int) -> tuple[DataFrame, DataFrame]:
    """Two random halves of the rows, which no partitioning changes."""
    table = SparkDataset(frame)
    first, name = table.draws(seed, None) < 0.5, "_sparkfair_half"
    marked = frozen(table.added({name: first}))
    return marked.where(name).drop(name), marked.where(f"NOT {name}").drop(name)


def _sum_sql(terms: Sequence[str]) -> str:
    """A balanced sum, as a long chain overflows the parser's stack."""
    half = len(terms) // 2
    return f"({_sum_sql(terms[:half])} + {_sum_sql(terms[half:])})" if half else terms[0]


def _blank_sql(column: str, kind: str) -> str:
    if kind == "string":
        return f"{column} IS NULL OR NOT {column} RLIKE {literal(_NOT_A_SPACE)}"
    return f"{column} IS NULL OR isnan({column})" if kind in ("float", "double") else f"{column} IS NULL"
