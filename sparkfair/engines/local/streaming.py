"""Count rows a batch at a time, on all cores, in memory that grows with the cells and not with the rows."""

from __future__ import annotations

import threading
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pyarrow as pa

from sparkfair.engines.amounts import amounts
from sparkfair.engines.local.accumulating import Accumulator, Tallies
from sparkfair.engines.local.counting import bad_amounts, tally_table
from sparkfair.engines.tally import Tally
from sparkfair.errors import DataError
from sparkfair.io.batches import Run
from sparkfair.options.spec import Spec
from sparkfair.spark.transfer import with_valid_text

_PILOT_ROWS = 20_000
_ROWS_THAT_SHOW_AN_ID = 2**22


def tally_runs(runs: Sequence[Run], spec: Spec, most_cells: int | None = None) -> Tally:
    """The tally of all `runs`, each read by one thread. Together they give a batch at least, if an empty one."""
    try:
        return _tally(runs, spec, _pilot(runs, spec), most_cells)
    except DataError:
        _refuse_amounts(runs, spec)
        raise


def _tally(runs: Sequence[Run], spec: Spec, digits: dict[str, int], most_cells: int | None) -> Tally:
    stop = threading.Event()

    def count(run: Run) -> list[Tally]:
        tallies = Tallies(spec, most_cells)
        accumulator = Accumulator(spec, digits, tallies)
        for batch in run():
            if stop.is_set():
                return []
            accumulator.add(batch)
        accumulator.finish()
        return tallies.parts

    total = Tallies(spec, most_cells)
    with ThreadPoolExecutor(pa.cpu_count()) as pool:
        try:
            for parts in pool.map(count, runs):  # in order, so that floats are added alike every time
                for part in parts:
                    total.add(part)
        finally:
            stop.set()
    return total.merged()


def _pilot(runs: Sequence[Run], spec: Spec) -> dict[str, int]:
    """Count the first rows alone, to refuse an ID, and to give the grid that each column of numbers already needs."""
    first = _first(runs, _PILOT_ROWS)
    try:
        tally = tally_table(first, spec)
    except DataError:  # in a sorted table, a column of many groups starts as an ID would
        tally = tally_table(_first(runs, _ROWS_THAT_SHOW_AN_ID), spec)
    numeric = {
        field.name for field in first.schema if pa.types.is_floating(field.type) or pa.types.is_integer(field.type)
    }
    return {name: column.digits for name, column in tally.columns.items() if column.digits and name in numeric}


def _first(runs: Sequence[Run], most: int) -> pa.Table:
    batches, rows = [], 0
    for batch in (batch for run in runs for batch in run()):
        batches.append(batch)
        rows += len(batch)
        if rows >= most:
            break
    return with_valid_text(pa.concat_tables(batches)[:most])


def _refuse_amounts(runs: Sequence[Run], spec: Spec) -> None:
    """A batch knows only its own bad rows, so read again to say how many the table has."""
    if checked := amounts(spec):
        bad = np.sum([bad_amounts(batch, spec) for run in runs for batch in run()], axis=0)
        for amount, rows in zip(checked, bad, strict=True):
            amount.refuse(int(rows))
