"""Large local Parquet files, which are counted without being held in memory."""

from __future__ import annotations

from collections.abc import Callable
from typing import TYPE_CHECKING

from sparkfair.engines.dataset import Dataset
from sparkfair.engines.local.accumulating import TooManyCells
from sparkfair.engines.local.dataset import LocalDataset
from sparkfair.engines.local.streaming import tally_runs
from sparkfair.engines.tally import Tally
from sparkfair.io.batches import Batches
from sparkfair.options.spec import Spec

if TYPE_CHECKING:
    from sparkfair.engines.spark.rows import SparkRows


class StreamedDataset(LocalDataset):
    """Can be defined and tallied, and nothing else: its `table` has the schema and no rows."""

    def __init__(self, batches: Batches, on_spark: Callable[[], Dataset] | None) -> None:
        """`on_spark` opens the same rows for counts that outgrow this process."""
        super().__init__(batches.schema.empty_table())
        self._batches, self._on_spark = batches, on_spark

    def tally(self, spec: Spec, max_cells: int, sample: str | None = None) -> Tally | SparkRows:
        try:
            return tally_runs(self._batches.runs(), spec, max_cells if self._on_spark else None)
        except TooManyCells:
            assert self._on_spark
            return self._on_spark().tally(spec, max_cells)
