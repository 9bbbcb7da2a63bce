"""`sf.count` and `sf.count_two_samples`: from any source to Counts."""

from __future__ import annotations

from typing import Any

from sparkfair.counts.counts import Counts
from sparkfair.counts.wide import WideCounts
from sparkfair.engines.dataset import Dataset
from sparkfair.engines.local.dataset import LocalDataset
from sparkfair.engines.opening import open_dataset
from sparkfair.engines.tally import Tally
from sparkfair.errors import DataError, LimitError, OptionError
from sparkfair.options.counting import CountOptions, TwoSampleOptions
from sparkfair.options.declared import Declared, Keywords, takes
from sparkfair.options.spec import SAMPLE, Spec

AnyCounts = Counts | WideCounts


class on_counts(takes[Keywords, Declared]):
    """`takes`, for an analysis of counts."""

    def check(self, first: object) -> None:
        check_counted(first)


def check_counted(counts: object) -> None:
    if not isinstance(counts, AnyCounts):
        raise OptionError(
            f"This takes counts, not a {type(counts).__name__}. Count first: "
            "sf.count(data, protected=[...], outcome=..., favorable=...)."
        )


@takes(CountOptions)
def count(data: Any, options: CountOptions) -> AnyCounts:
    """Count rows by their protected attributes and outcome, in one pass.

    `data` is a Spark, pandas or Arrow table, a path, a catalog table's name or a `Source`.

    >>> import pandas as pd
    >>> table = pd.DataFrame({"sex": ["F", "f ", "M"], "hired": [1, 0, 1]})
    >>> count(table, protected=["sex"], outcome="hired", favorable=1).to_pandas()
      sex  n  selected
    0   F  2         1
    1   M  1         1
    """
    return count_with(data, Spec.given_in(options), max_cells=options.max_cells).validated()


def count_with(data: Any, spec: Spec, *, max_cells: int = CountOptions.max_cells) -> AnyCounts:
    """Count without judging the result, as one part of a table may be empty or have one outcome."""
    table = open_dataset(data, spec.columns)
    spec = spec.sampled(table.design)
    counted = table.tally(spec, max_cells)
    return Counts(spec, counted) if isinstance(counted, Tally) else WideCounts(spec, counted, max_cells)


@takes(TwoSampleOptions)
def count_two_samples(a: Any, b: Any, options: TwoSampleOptions) -> AnyCounts:
    """Count two tables for comparison. Sample A takes the place of the favorable rows.

    `frequency=(None, "people")` compares rows with a census.
    """
    either = {name: next(filter(None, getattr(options, name)), None) for name in ("frequency", "weight")}
    spec = Spec.given_in(options, **either, outcome=SAMPLE, favorable="A", unfavorable="B")
    sides = []
    for data, frequency, weight, sample in zip((a, b), options.frequency, options.weight, "AB", strict=True):
        own = spec.sized_by(frequency, weight)
        table = open_dataset(data, own.columns)
        # A stratified sample keeps its weights here, but not its strata, which the other side lacks.
        sides.append((table, own.sized_by(frequency, own.sampled(table.design).weight), sample))
    spec = spec.sized_by(spec.frequency, sides[0][1].weight or sides[1][1].weight)
    tallies = []
    for table, own, sample in sides:
        counted = table.tally(own, options.max_cells, sample)
        if not isinstance(counted, Tally):
            return WideCounts(spec, _union(sides), options.max_cells).validated()
        if not len(counted):
            raise DataError(f"Sample {sample} has no rows. Check the source and any filter.")
        tallies.append(counted)
    return Counts.of_samples(spec, *tallies).validated()


def _union(sides: list[tuple[Dataset, Spec, str]]) -> Any:
    from sparkfair.engines.spark.rows import SparkRows

    if any(isinstance(table, LocalDataset) for table, _, _ in sides):
        raise LimitError(
            "One sample has too many cells for the driver and the other is not in Spark. Give both as "
            "Spark DataFrames, or use fewer attributes."
        )
    first, second = (SparkRows.of(table.frame, spec, sample) for table, spec, sample in sides)
    return first.union(second).materialized()
