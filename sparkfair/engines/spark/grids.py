"""Put a key column on its grid on the cluster: Spark's side of `tally.coarsen`."""

from __future__ import annotations

import math
from dataclasses import replace

from pyspark.sql import functions as F

from sparkfair.engines.amounts import ABOVE_POINT, ABOVE_POINT_SQUARED, WEIGHT
from sparkfair.engines.spark.arithmetic import SparkArithmetic
from sparkfair.engines.spark.rows import PEOPLE, SparkRows
from sparkfair.meaning import grid
from sparkfair.meaning.numbers import Numbers
from sparkfair.options.spec import Spec


def on_grids(rows: SparkRows, grids: dict[str, int], spec: Spec) -> SparkRows:
    """The rows with each key column in `grids` rounded down to that many digits. Words, NaN and infinity stay."""
    table, sums = SparkArithmetic(rows.frame), dict(rows.sums)
    for name, digits in grids.items():
        column, kind, numbers = rows.keys[name], rows.kinds[name], Numbers.of(spec, name)
        x = table.let(F.expr(replace(numbers, missing=()).sql(column, kind)))
        point = grid.round_down(x, digits, table)
        if numbers.edges:
            point = F.greatest(point, *(F.when(x >= edge, edge) for edge in numbers.edges))
        if numbers.missing:
            point = F.when(~x.isin(list(numbers.missing)), point)
        if name == spec.score:
            point, sums = table.let(point), sums | {ABOVE_POINT: "above", ABOVE_POINT_SQUARED: "above2"}
            step = table.let(F.coalesce(F.when(F.abs(x) < math.inf, x - point), F.lit(0.0)))
            mass = F.expr(rows.sums.get(WEIGHT, PEOPLE if rows.has_people else "1D"))
            table.scratch({"above": mass * step, "above2": mass * step * step})
        if kind == "string":
            point = F.when(x.isNotNull(), point.cast("string")).otherwise(F.col(column))
        table.frame = table.frame.withColumn(column, point)
    return replace(rows, frame=table.frame, sums=sums)
