"""Large local Parquet and CSV files, which are counted without being held in memory."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from functools import partial
from typing import TYPE_CHECKING

import numpy as np
import pyarrow as pa

from sparkfair.engines.dataset import Dataset
from sparkfair.engines.local.counting import floats
from sparkfair.engines.local.dataset import LocalDataset
from sparkfair.engines.local.streaming import tally_runs
from sparkfair.engines.tally import Tally, merge
from sparkfair.io.batches import Batches, Run
from sparkfair.io.local_reader import ReadAgain
from sparkfair.options.spec import Spec

if TYPE_CHECKING:
    from sparkfair.engines.spark.rows import SparkRows


class StreamedDataset(LocalDataset):
    """Can be defined and tallied, and nothing else: its `table` has the schema and no rows."""

    def __init__(self, batches: Batches, on_spark: Callable[[], Dataset] | None) -> None:
        """`on_spark` opens the same rows for counts that outgrow this process."""
        super().__init__(batches.schema.empty_table())
        self._batches, self.on_spark = batches, on_spark

    def tally(self, spec: Spec, max_cells: int, sample: str | None = None) -> Tally | SparkRows:
        """Raises `TooManyCells` past `max_cells` if Spark can take over. Unlike others, it takes a summary table."""
        try:
            return self._tally(spec, max_cells if self.on_spark else None, sample)
        except ReadAgain:
            return self._tally(spec, max_cells if self.on_spark else None, sample)

    def _tally(self, spec: Spec, most_cells: int | None, sample: str | None) -> Tally:
        runs = self._batches.runs()
        if not spec.selected:
            return tally_runs(runs, spec, most_cells, sample)
        sides = [[partial(_one_side, run, spec, selected) for run in runs] for selected in (False, True)]
        return merge([tally_runs(side, spec, most_cells) for side in sides], spec)


def _one_side(run: Run, spec: Spec, selected: bool) -> Iterator[pa.Table]:
    """The selected people of a summary table, or the others."""
    frequency = str(spec.frequency)
    for batch in run():
        people = floats(batch[spec.decision], spec.decision)
        if not selected:
            with np.errstate(invalid="ignore"):
                people = floats(batch[frequency], frequency) - people
        side = {frequency: people, spec.decision: np.full(len(batch), selected, np.int8)}
        yield pa.table({name: batch[name] for name in batch.column_names} | side)
