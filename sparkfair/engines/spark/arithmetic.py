"""`Arithmetic` on the columns of a Spark DataFrame."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as F

from sparkfair.meaning.arithmetic import Arithmetic


class SparkArithmetic(Arithmetic):
    log, log10, abs = staticmethod(F.log), staticmethod(F.log10), staticmethod(F.abs)
    exp, log1p = staticmethod(F.exp), staticmethod(F.log1p)
    signum, floor, rint = staticmethod(F.signum), staticmethod(F.floor), staticmethod(F.rint)

    def __init__(self, frame: DataFrame) -> None:
        self.frame = frame
        self._scratch: list[str] = []

    def at_least(self, x: Column, least: float) -> Column:
        return F.greatest(x, F.lit(least))

    def at_most(self, x: Column, most: float) -> Column:
        return F.least(x, F.lit(most))

    def filled(self, x: Column) -> Column:
        return F.coalesce(x, F.lit(0.0))

    def whole(self, x: Column) -> Column:
        return x.cast("int")

    def let(self, expression: Column) -> Column:
        return F.col(self._named([expression])[0])

    def take(self, values: np.ndarray, index: Column) -> Column:
        return F.get(constant_array(values), index.cast("int"))

    def one_if(self, condition: Column) -> Column:
        return self.where(condition, 1, 0)

    def where(self, condition: Column, then: Any, otherwise: Any) -> Column:
        return F.when(condition, then).otherwise(otherwise)

    def scratch(self, columns: Mapping[str, Column]) -> None:
        """Add columns that no result will have."""
        self.frame = self.frame.withColumns(dict(columns))
        self._scratch += columns

    def _named(self, expressions: Sequence[Column]) -> list[str]:
        columns = {f"_sparkfair_{i}": x for i, x in enumerate(expressions, start=len(self._scratch))}
        self.scratch(columns)
        return list(columns)


def constant_array(values: np.ndarray) -> Column:
    """One string crosses to the JVM at once, and the optimizer parses it."""
    kind = "double" if values.dtype.kind == "f" else "bigint"
    return F.split(F.lit(",".join(map(repr, values.ravel().tolist()))), ",").cast(f"array<{kind}>")
