"""Count a Spark DataFrame in one pass, with built-in column functions only."""

from __future__ import annotations

import math
from dataclasses import dataclass, field, replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pyspark.sql import functions as F

from sparkfair.engines.local.counting import encode
from sparkfair.engines.local.dataset import LocalDataset
from sparkfair.engines.refusals import refuse_identifier
from sparkfair.engines.spark.executors import small_table, tally_files
from sparkfair.engines.spark.grids import on_grids
from sparkfair.engines.spark.packing import PARSERS, PackedColumn, hash_of, packed_column
from sparkfair.engines.spark.rows import PEOPLE, SparkRows
from sparkfair.engines.tally import IN_PROCESS, Coded, Tally, coarsen, tally_of
from sparkfair.options.spec import Spec
from sparkfair.spark.plans import is_plain_scan, is_small_scan
from sparkfair.spark.transfer import fetch
from sparkfair.stats.grouping import group

PILOT_ROWS = 20_000
_FEW_ATTRIBUTES = 8


@dataclass(frozen=True)
class _Plan:
    """How to group, as learned from a pilot. The empty plan groups by the raw columns."""

    grids: dict[str, int] = field(default_factory=dict)
    digits: dict[str, PackedColumn] = field(default_factory=dict)
    summed: tuple[str, PackedColumn] | None = None
    """A two-valued outcome. Summing its digit halves the keys, which keeps them in Spark's fast map."""
    one_task: bool = False
    """Whether to group in one task, which needs no shuffle."""

    @property
    def packed(self) -> dict[str, PackedColumn]:
        return self.digits | dict([self.summed] if self.summed else [])


def tally_frame(rows: SparkRows, spec: Spec, max_cells: int) -> Tally | SparkRows:
    """The tally or, if it has over `max_cells` cells, rows that are cheap to read again."""
    if rows.source and (table := small_table(rows.source[0], spec.columns)) is not None:
        counted = LocalDataset(table).tally(spec, max_cells, rows.source[1])
        assert isinstance(counted, Tally)
        return replace(counted, reader=IN_PROCESS) if len(counted) <= max_cells else rows
    if not is_plain_scan(rows.frame):
        fractional = any(kind.startswith(("double", "decimal")) for kind in rows.kinds.values())
        if not fractional and len(spec.attributes) <= _FEW_ATTRIBUTES:
            # Nearly sure to fit, so a cache would only cost time.
            tally = _grouped(rows, spec, _Plan(), max_cells)
            if tally is not None:
                return tally
        rows = rows.materialized()
    tally = tally_scan(rows, spec, max_cells, read_pilot(rows))
    return rows if tally is None else tally


def read_pilot(rows: SparkRows) -> pa.Table:
    """The first rows, with the hash of each key that might be packed."""
    hashes = [f"xxhash64({c}) AS {hash_of(c)}" for name, c in rows.keys.items() if rows.kinds[name] in PARSERS]
    return fetch(rows.frame.selectExpr("*", *hashes).limit(PILOT_ROWS))


def tally_scan(rows: SparkRows, spec: Spec, max_cells: int, pilot: pa.Table) -> Tally | None:
    """Count rows that are cheap to read, or give None if they occupy over `max_cells` cells."""
    columns = _decode(pilot, rows, spec, _Plan())
    if pilot.num_rows < PILOT_ROWS:
        tally = _tally(pilot, columns, rows, spec)
        return tally if len(tally) <= max_cells else None
    columns = {name: coarsen(column, name, spec) for name, column in columns.items()}
    pilot_cells = group([c.codes for c in columns.values()], [len(c.values) for c in columns.values()], PILOT_ROWS)
    if len(pilot_cells) > max_cells:
        return None
    plan = _plan(pilot, columns, rows, spec)
    # If hardly any two rows share a cell, a quick estimate may save a shuffle of the whole table.
    if len(pilot_cells) > 0.998 * PILOT_ROWS and not plan.one_task:
        estimate = f"approx_count_distinct(xxhash64({', '.join(rows.keys.values())})) AS cells"
        if fetch(on_grids(rows, plan.grids, spec).frame.selectExpr(estimate))["cells"][0].as_py() > 2 * max_cells:
            return None
    if rows.source:
        frame, sample = rows.source
        if (counted := tally_files(frame, spec, plan.grids, max_cells, sample)) is not None:
            return counted if len(counted) <= max_cells else None
    return _grouped(rows, spec, plan, max_cells)


def _plan(pilot: pa.Table, columns: dict[str, Coded], rows: SparkRows, spec: Spec) -> _Plan:
    # More rows can only need a coarser grid than the pilot's, and the driver finishes that.
    grids = {name: column.digits for name, column in columns.items() if column.digits}
    digits: dict[str, PackedColumn] = {}
    summed, space = None, 1
    # The JVM does not compile a method of over 8,000 bytes. A key takes about 100, and a digit 400 more.
    most_digits = (7000 - 100 * len(rows.keys)) // 400
    for name, column in rows.keys.items():
        digit = None if name in grids else packed_column(column, rows.kinds[name], pilot)
        if digit and name == spec.outcome and len(digit.values) == 2 and not rows.measures and spec.score not in grids:
            summed = name, digit
        elif digit and len(digits) < most_digits and space * _radix(digit) < 2**62:
            digits[name] = digit
            space *= _radix(digit)
    return _Plan(grids, digits, summed, is_small_scan(rows.frame))


def _radix(digit: PackedColumn) -> int:
    # Spark's fast map takes its slot from the key's low bits, which large even factors would waste.
    return len(digit.values) | (len(digit.values) % 4 == 0)


def _places(plan: _Plan) -> list[int]:
    radixes = [_radix(digit) for digit in plan.digits.values()]
    return [math.prod(radixes[:i]) for i in range(len(radixes))]


def _grouped(rows: SparkRows, spec: Spec, plan: _Plan, max_cells: int) -> Tally | None:
    rows = on_grids(rows, plan.grids, spec)
    frame, totals = rows.frame, rows.totals()
    keys = [column for name, column in rows.keys.items() if name not in plan.packed]
    if packed := plan.packed.values():
        frame = frame.selectExpr("*", *(f"xxhash64({d.column}) AS {hash_of(d.column)}" for d in packed))
        frame = frame.selectExpr("*", *(f"{d.code} AS {d.column}_code" for d in packed))
        common = f"({' | '.join(d.overflow for d in packed)}) = 0"
        terms = [f"{d.column}_code * {at}L" for d, at in zip(plan.digits.values(), _places(plan), strict=True)]
        frame = frame.selectExpr("*", f"if({common}, {' + '.join(terms) or '0L'}, -1L) AS packed")
        spelled = ", ',', ".join(d.spelled for d in packed)
        frame = frame.selectExpr("*", f"if(packed < 0, concat({spelled}), '') AS spelled")
        keys += ["spelled", "packed"]  # Spark's fast map adds the last key unmixed, so packed keys never collide
    if plan.summed:
        totals.append(F.expr(f"sum({plan.summed[1].column}_code & 1) AS second"))
    if plan.one_task:
        frame = frame.coalesce(1)
    table = fetch(frame.groupBy(*keys).agg(*totals).limit(max_cells + 1))
    truncated = table.num_rows > max_cells
    if plan.summed:
        table = _split_outcome(table)
    columns = _decode(table, rows, spec, plan)
    tally = None if truncated else _tally(table, columns, rows, spec)
    return tally if tally is not None and len(tally) <= max_cells else None


def _split_outcome(table: pa.Table) -> pa.Table:
    """One row for each value of the summed outcome, whose digit then stands in `second`."""
    people, second = table[PEOPLE].to_numpy(), table["second"].to_numpy()
    both = pa.concat_tables([table.drop_columns([PEOPLE, "second"])] * 2)
    both = both.append_column(PEOPLE, pa.array(np.concatenate([people - second, second])))
    both = both.append_column("second", pa.array(np.repeat([0, 1], len(people))))
    return both.filter(pc.greater(both[PEOPLE], 0))


def _decode(table: pa.Table, rows: SparkRows, spec: Spec, plan: _Plan) -> dict[str, Coded]:
    """The key columns of a fetched table, once its amounts and attributes have passed their checks."""
    for amount, column in rows.checks.items():
        amount.refuse(pc.sum(table[column]).as_py() or 0)
    columns = {
        name: replace(encode(table[column], name), digits=plan.grids.get(name))
        for name, column in rows.keys.items()
        if name not in plan.packed
    }
    if plan.packed:
        key = table["packed"].to_numpy()
        unpacked = np.flatnonzero(key < 0)
        spelled = pc.split_pattern(table["spelled"].take(unpacked), ",")
        codes = [key // at % _radix(d) for d, at in zip(plan.digits.values(), _places(plan), strict=True)]
        codes += [table["second"].to_numpy()] if plan.summed else []
        for i, (name, digit) in enumerate(plan.packed.items()):
            columns[name] = digit.decode(codes[i], pc.list_element(spelled, i), unpacked)
    if not spec.frequency:
        people = int(pc.sum(table[PEOPLE]).as_py() or 0) if PEOPLE in table.column_names else table.num_rows
        for name in spec.attributes:
            refuse_identifier(columns[name], people, name, spec)
    return {name: columns[name] for name in spec.keys}


def _tally(table: pa.Table, columns: dict[str, Coded], rows: SparkRows, spec: Spec) -> Tally:
    n = table[PEOPLE].to_numpy() if PEOPLE in table.column_names else None
    return tally_of(columns, n, {name: table[column].to_numpy() for name, column in rows.sums.items()}, spec)
