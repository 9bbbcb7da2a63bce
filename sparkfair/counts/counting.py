"""`sf.count` and `sf.count_two_samples`: from any source to Counts."""

from __future__ import annotations

from dataclasses import replace
from typing import Any, TypeVar

from sparkfair.counts.counts import Counts
from sparkfair.counts.doubts import refuse_doubts
from sparkfair.counts.repeats import counts_by_person, has_repeats, with_personal_columns
from sparkfair.counts.wide import WideCounts
from sparkfair.engines.dataset import Dataset
from sparkfair.engines.local.dataset import LocalDataset
from sparkfair.engines.local.files import StreamedDataset
from sparkfair.engines.local.streaming import TooManyCells
from sparkfair.engines.opening import open_dataset
from sparkfair.engines.tally import IN_PROCESS, SPARK_READER, Tally, merge
from sparkfair.errors import DataError, LimitError, OptionError
from sparkfair.options.counting import CountOptions, TwoSampleOptions
from sparkfair.options.declared import Declared, Keywords, takes
from sparkfair.options.spec import SAMPLE, Spec

AnyCounts = Counts | WideCounts
Counted = TypeVar("Counted", bound=AnyCounts)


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
    return checked_counts(count_with(data, Spec.given_in(options), max_cells=options.max_cells))


def count_with(data: Any, spec: Spec, *, max_cells: int = CountOptions.max_cells) -> AnyCounts:
    """Count without judging the result, as one part of a table may be empty or have one outcome."""
    table = open_dataset(data, spec.columns, only_to_count=not spec.person)
    spec = table.defining(spec)
    if spec.person:
        counted = _tally(with_personal_columns(table, spec), spec.by_row(personal=True), max_cells)
        if isinstance(counted, Tally):
            return counts_by_person(spec, counted)
        wide = WideCounts(spec.with_repeats(), counted, max_cells)
        return wide if has_repeats(wide.blocks[0].tally) else WideCounts(spec, counted, max_cells)
    counted = _tally(table, spec, max_cells)
    return Counts(spec, counted) if isinstance(counted, Tally) else WideCounts(spec, counted, max_cells)


def checked_counts(counts: Counted) -> Counted:
    """Refuse fresh counts whose options do not fit the values seen, or leave their meaning in doubt."""
    counts.validated()
    for block in counts.blocks:
        refuse_doubts(block)
    return counts


def _tally(table: Dataset, spec: Spec, max_cells: int, sample: str | None = None) -> Any:
    """A tally that names its reader or, past `max_cells`, Spark's rows."""
    try:
        stacked = spec.selected and not isinstance(table, StreamedDataset)
        counted = _summary_tally(table, spec, max_cells) if stacked else table.tally(spec, max_cells, sample)
    except TooManyCells:
        return _tally(_for_many_cells(table), spec, max_cells, sample)
    if isinstance(counted, Tally) and not counted.reader:
        return replace(counted, reader=IN_PROCESS if isinstance(table, LocalDataset) else SPARK_READER)
    return counted


def _for_many_cells(table: Dataset) -> Dataset:
    return table.on_spark() if isinstance(table, StreamedDataset) and table.on_spark else table


def _summary_tally(table: Dataset, spec: Spec, max_cells: int) -> Any:
    """Each row of a summary table is two: its selected people, and the others."""
    frequency, selected = str(spec.frequency), table.number(spec.decision)
    kept = {name: table.raw(name) for name in spec.columns if name not in (frequency, spec.decision)}
    parts = [{frequency: table.number(frequency) - selected}, {frequency: selected}]
    first, *others = (rows.tally(spec, max_cells) for rows in table.stacked(kept, parts, spec.decision))
    return merge([first, *others], spec) if others else first  # type: ignore[list-item]


@takes(TwoSampleOptions)
def count_two_samples(a: Any, b: Any, options: TwoSampleOptions) -> AnyCounts:
    """Count two tables for comparison. Sample A takes the place of the favorable rows.

    `frequency=(None, "people")` compares rows with a census.
    """
    either = {name: next(filter(None, getattr(options, name)), None) for name in ("frequency", "weight")}
    spec = Spec.given_in(options, **either, outcome=SAMPLE, favorable="A", unfavorable="B")
    sides = []
    for data, frequency, weight, sample in zip((a, b), options.frequency, options.weight, "AB", strict=True):
        table = open_dataset(data, spec.sized_by(frequency, weight).columns, only_to_count=True)
        spec = spec.declaring(*table.declared(spec.attributes))
        own = spec.sized_by(frequency, weight)
        # A stratified sample keeps its weights here, but not its strata, which the other side lacks.
        sides.append((table, own.sized_by(frequency, own.sampled(table.design).weight), sample))
    spec = spec.sized_by(spec.frequency, sides[0][1].weight or sides[1][1].weight)
    tallies = []
    for table, own, sample in sides:
        counted = _tally(table, own, options.max_cells, sample)
        if not isinstance(counted, Tally):
            return checked_counts(WideCounts(spec, _union(sides), options.max_cells))
        if not len(counted):
            raise DataError(f"Sample {sample} has no rows. Check the source and any filter.")
        tallies.append(counted)
    reader = " and ".join(dict.fromkeys(str(tally.reader) for tally in tallies))
    return checked_counts(Counts(spec, replace(Counts.of_samples(spec, *tallies).tally, reader=reader)))


def _union(sides: list[tuple[Dataset, Spec, str]]) -> Any:
    from sparkfair.engines.spark.rows import SparkRows

    sides = [(_for_many_cells(table), spec, sample) for table, spec, sample in sides]
    if any(isinstance(table, LocalDataset) for table, _, _ in sides):
        raise LimitError(
            "One sample has too many cells for the driver and the other is not in Spark. Give both as "
            "Spark DataFrames, or use fewer attributes."
        )
    first, second = (SparkRows.of(table.frame, spec, sample) for table, spec, sample in sides)
    return first.union(second).materialized()
