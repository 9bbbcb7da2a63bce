"""The columns that Spark groups and sums, under plain names, checked against the schema."""

from __future__ import annotations

from dataclasses import dataclass, replace

from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as F

from sparkfair.engines.amounts import Amount, amounts, products
from sparkfair.engines.refusals import refuse_type
from sparkfair.meaning.lookup import Lookup
from sparkfair.meaning.numbers import Numbers
from sparkfair.options.spec import SAMPLE, Spec
from sparkfair.spark.plans import Kept
from sparkfair.spark.sql import identifier, literal

PEOPLE = "n"
_REFUSED = ("array", "map", "struct", "timestamp", "interval", "variant", "vector")


@dataclass(frozen=True)
class SparkRows:
    """A frame of key columns and additive measures. A row is one person unless it has `PEOPLE`."""

    frame: DataFrame
    keys: dict[str, str]
    """The frame's name for each key column of the spec."""
    kinds: dict[str, str]
    """The Spark type of each key column."""
    sums: dict[str, str]
    checks: dict[Amount, str]
    """Columns that count the rows in which an amount is invalid."""
    has_people: bool
    kept: tuple[Kept, ...] = ()
    source: tuple[DataFrame, str | None] | None = None
    """The user's frame and its side in a comparison, for as long as these are all of its rows."""

    @classmethod
    def of(cls, frame: DataFrame, spec: Spec, sample: str | None = None) -> SparkRows:
        """Select what `spec` needs. `sample` is the side that the frame takes in a comparison."""
        types, source = dict(frame.dtypes), (frame, sample)
        alias = {name: f"c{i}" for i, name in enumerate(dict.fromkeys(spec.keys + spec.columns))}
        frame = frame.select(*(F.col(identifier(name)).alias(alias[name]) for name in spec.columns))
        kinds, selected = {}, []
        for name in spec.keys:
            kind, column = ("string", literal(sample)) if name == SAMPLE else (types[name], alias[name])
            if kind.startswith(_REFUSED):
                refuse_type(name, kind)
            if kind == "binary":
                kind, column = "string", f"CAST({column} AS STRING)"
            if kind in ("float", "void"):
                kind, column = "double", f"CAST({column} AS DOUBLE)"
            kinds[name] = kind
            selected.append(f"{column} AS {alias[name]}")

        number = {name: Numbers().sql(alias[name], types[name]) for name in spec.columns}
        for levels in spec.probabilities.values():
            lacking = " AND ".join(f"nanvl({number[column]}, NULL) IS NULL" for column in levels.values())
            number |= {column: f"if({lacking}, 0D, {number[column]})" for column in levels.values()}
        checks = {amount: f"bad{i}" for i, amount in enumerate(amounts(spec))}
        for amount, column in checks.items():
            x = number[amount.column]
            valid = f"{x} BETWEEN 0 AND {literal(amount.highest)}"
            if amount.whole:
                valid += f" AND {x} = rint({x})"
            selected.append(f"if({valid}, 0L, 1L) AS {column}")
        sums = {name: f"sum{i}" for i, name in enumerate(products(spec))}
        selected += [f"{' * '.join(number[c] for c in cs)} AS {sums[name]}" for name, cs in products(spec).items()]
        if spec.frequency:
            selected.append(f"{number[spec.frequency]} AS {PEOPLE}")
        keys = {name: alias[name] for name in spec.keys}
        return cls(frame.selectExpr(*selected), keys, kinds, sums, checks, bool(spec.frequency), source=source)

    @property
    def measures(self) -> list[str]:
        return [*self.sums.values(), *self.checks.values(), *([PEOPLE] if self.has_people else [])]

    def totals(self) -> list[Column]:
        """The aggregates that add the measures up, and always give `PEOPLE`."""
        totals = [F.expr(f"sum({column}) AS {column}") for column in self.measures]
        return totals if self.has_people else [*totals, F.expr(f"count(1) AS {PEOPLE}")]

    def narrowed(self, spec: Spec) -> SparkRows:
        """Only the key columns of `spec`."""
        keys = {name: self.keys[name] for name in spec.keys}
        return replace(self, frame=self.frame.selectExpr(*keys.values(), *self.measures), keys=keys)

    def coded(self, lookup: Lookup) -> str:
        """SQL for each row's code, from a lookup that knows every value of the column."""
        return lookup.sql(self.keys[lookup.column], self.kinds[lookup.column], seen_only=True)

    def filtered(self, predicate: str) -> SparkRows:
        return replace(self, frame=self.frame.where(predicate), source=None)

    def union(self, other: SparkRows) -> SparkRows:
        """The rows of both. A key whose types differ becomes text, and a missing weight is 1."""
        kinds = {name: kind if kind == other.kinds[name] else "string" for name, kind in self.kinds.items()}
        sums = self.sums or other.sums
        checks = {amount: f"bad{i}" for i, amount in enumerate(self.checks | other.checks)}

        def aligned(rows: SparkRows) -> DataFrame:
            people = PEOPLE if rows.has_people else "1D"
            return rows.frame.selectExpr(
                *(f"CAST({rows.keys[name]} AS {kinds[name]}) AS {column}" for name, column in self.keys.items()),
                *(f"{rows.sums.get(name, people)} AS {column}" for name, column in sums.items()),
                *(f"{rows.checks.get(amount, '0L')} AS {column}" for amount, column in checks.items()),
                f"{people} AS {PEOPLE}",
            )

        return SparkRows(aligned(self).union(aligned(other)), self.keys, kinds, sums, checks, has_people=True)

    def materialized(self) -> SparkRows:
        """Group once and keep the result on the cluster, so that the plan behind it never runs again."""
        kept = Kept(self.frame.groupBy(*self.keys.values()).agg(*self.totals()))
        return replace(self, frame=kept.frame, has_people=True, kept=(kept,), source=None)
