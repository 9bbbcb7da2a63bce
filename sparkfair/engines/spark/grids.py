"""Put a key column on its grid on the cluster: Spark's side of `tally.coarsen`."""

from __future__ import annotations

from dataclasses import replace

from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from sparkfair.engines.spark.arithmetic import SparkArithmetic
from sparkfair.engines.spark.rows import SparkRows
from sparkfair.meaning import grid
from sparkfair.meaning.numbers import Numbers
from sparkfair.options.spec import Spec


def on_grids(rows: SparkRows, grids: dict[str, int], spec: Spec) -> DataFrame:
    """The frame with each key column in `grids` rounded down to that many digits. Words, NaN and infinity stay."""
    table = SparkArithmetic(rows.frame)
    for name, digits in grids.items():
        column, kind, numbers = rows.keys[name], rows.kinds[name], Numbers.of(spec, name)
        x = table.let(F.expr(replace(numbers, missing=()).sql(column, kind)))
        point = grid.round_down(x, digits, table)
        if numbers.edges:
            point = F.greatest(point, *(F.when(x >= edge, edge) for edge in numbers.edges))
        if numbers.missing:
            point = F.when(~x.isin(list(numbers.missing)), point)
        if kind == "string":
            point = F.when(x.isNotNull(), point.cast("string")).otherwise(F.col(column))
        table.frame = table.frame.withColumn(column, point)
    return table.frame
