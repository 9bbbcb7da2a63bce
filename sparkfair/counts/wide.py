"""Counts with more cells than the driver takes: they stay on the cluster and give marginals."""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np

from sparkfair.counts import outcomes
from sparkfair.counts.amounts import WEIGHT, WEIGHT_SQUARED
from sparkfair.counts.attribute import Attribute
from sparkfair.counts.counts import Counts, Rows
from sparkfair.counts.tally import merge
from sparkfair.errors import DataError, LimitError, OptionError, listing, unknown
from sparkfair.spec import Spec
from sparkfair.sql import as_number, identifier, literal, spelled_as

if TYPE_CHECKING:
    import pyarrow as pa
    from pyspark.sql import DataFrame

    from sparkfair.counts.spark_rows import SparkRows

_CELLS_PER_SCAN = 60_000  # what Spark's fast hash map holds
_LOOKUP_SPAN = 1024


class WideCounts:
    """What `sf.count` gives past `max_cells`. Analyses take it like `Counts`, at the cost of more scans."""

    def __init__(self, spec: Spec, source: SparkRows, max_cells: int) -> None:
        self.spec, self.max_cells = spec, max_cells
        self._source = source
        self._marginals: list[Counts] = []

    def __repr__(self) -> str:
        return f"WideCounts(over {self.max_cells:,} cells of {', '.join(self.spec.attributes)}, on the cluster)"

    def __add__(self, other: object) -> Counts:
        raise self._too_wide("merged", self.spec.attributes)

    __radd__ = __add__

    def save(self, path: object) -> None:
        raise self._too_wide("saved", self.spec.attributes)

    @property
    def rows(self) -> Rows:
        return self.blocks[0].rows

    @cached_property
    def attributes(self) -> dict[str, Attribute]:
        found = {name: attribute for block in self.blocks for name, attribute in block.attributes.items()}
        return {name: found[name] for name in self.spec.attributes}

    @cached_property
    def blocks(self) -> list[Counts]:
        """Joint counts of a few attributes at a time. Together they read each column once."""
        from sparkfair.counts.local_engine import encode

        def size(name: str) -> int:
            return len(encode(self._pilot[self._source.keys[name]], name).values)

        budget = min(self.max_cells // 2, _CELLS_PER_SCAN)
        batches: list[list[str]] = [[]]
        for name in self.spec.attributes:
            if batches[-1] and math.prod(map(size, [*batches[-1], name])) > budget:
                batches.append([])
            batches[-1].append(name)
        found = []
        while batches:
            batch = batches.pop()
            if counts := self._scan(batch):
                found.append(counts)
            elif len(batch) > 1:
                batches += [batch[: len(batch) // 2], batch[len(batch) // 2 :]]
            else:
                raise self._too_wide("brought to the driver", batch)
        return found

    def attribute(self, name: str) -> Attribute:
        if name not in self.attributes:
            raise OptionError(unknown("attribute", name, self.attributes))
        return self.attributes[name]

    def marginal(self, by: Sequence[str]) -> Counts:
        """Exact counts of the attributes `by`, from an earlier scan if one covers them."""
        spec = self.spec.narrowed(self.attribute(name).name for name in by)
        for known in self._marginals:
            if set(by) <= set(known.spec.attributes):
                return Counts(spec, merge([known.tally], spec))
        if counts := self._scan(by):
            return counts
        raise self._too_wide("brought to the driver", by)

    def validated(self) -> WideCounts:
        self.blocks[0].validated()
        return self

    @property
    def has_both_outcomes(self) -> bool:
        return self.blocks[0].has_both_outcomes

    def label_obstacle(self) -> str | None:
        return self.blocks[0].label_obstacle()

    def require_both_outcomes(self) -> None:
        self.blocks[0].require_both_outcomes()

    def given_label(self, qualified: bool) -> WideCounts:
        """The counts of only the rows whose label is favorable (or unfavorable)."""
        self.blocks[0].given_label(qualified)
        assert self.spec.label is not None
        chosen = self._side_sql(self.spec.label, int(qualified))
        return WideCounts(self.spec, self._source.filtered(chosen), self.max_cells)

    def classified(self, classes: Mapping[str, np.ndarray]) -> DataFrame:
        """The analyzed rows on the cluster, ready to be grouped.

        `classes` maps each level of some attributes to a small integer, which the columns `a0`,
        `a1`, … hold. `favorable` is boolean, `n` counts people, and `mass` and `mass_squared` sum
        their weights and the squares of those.
        """
        outcome = self.spec.outcome or self.spec.score or ""
        good, bad = (self._side_sql(outcome, side) for side in (outcomes.FAVORABLE, outcomes.UNFAVORABLE))
        if rejected := " OR ".join(self._side_sql(stage, outcomes.UNFAVORABLE) for stage in self.spec.stages):
            bad += f" OR (({rejected}) AND NOT nvl({self._side_sql(outcome, outcomes.NEITHER)}, FALSE))"
        people = "CAST(`(n)` AS BIGINT)" if self._source.has_people else "1L"
        masses = [
            f"`({self._source.sums[total]})` AS {name}" if self.spec.weight else f"CAST({people} AS DOUBLE) AS {name}"
            for name, total in (("mass", WEIGHT), ("mass_squared", WEIGHT_SQUARED))
        ]
        codes = [f"{_class_sql(self.attribute(name), of)} AS a{i}" for i, (name, of) in enumerate(classes.items())]
        frame = self._source.named().where(f"({good} OR {bad}) AND {people} > 0")
        return frame.selectExpr(*codes, f"nvl({good}, FALSE) AS favorable", f"{people} AS n", *masses)

    def check_unchanged(self, analyzed: int) -> None:
        """Refuse to go on if a scan analyzed another number of rows than the first did."""
        if analyzed != self._marginals[0].rows.analyzed:
            raise DataError(
                "The data changed between two scans. Audit a fixed snapshot of it: a table version, "
                "finished partitions or a written copy."
            )

    @cached_property
    def _pilot(self) -> pa.Table:
        from sparkfair.counts.spark_engine import read_pilot

        return read_pilot(self._source)

    def _scan(self, by: Sequence[str]) -> Counts | None:
        from sparkfair.counts.spark_engine import tally_scan

        spec = self.spec.narrowed(by)
        tally = tally_scan(self._source.narrowed(spec), spec, self.max_cells, self._pilot)
        if tally is None:
            return None
        counts = Counts(spec, tally)
        self._marginals.append(counts)
        self.check_unchanged(counts.rows.analyzed)
        return counts

    def _side_sql(self, name: str, side: int) -> str:
        spec, column = self.spec, self.blocks[0].tally.columns[name]
        if name == spec.score and spec.cutoff is not None:
            x = as_number(identifier(name))
            high = (side == outcomes.FAVORABLE) == (spec.favorable == ("high",))
            marks = [f" AND {x} != {literal(mark)}" for mark in spec.missing_numbers(name)]
            return f"({x} {'>=' if high else '<'} {literal(spec.cutoff)} AND NOT isnan({x}){''.join(marks)})"
        values = [v for v, s in zip(column.values, outcomes.sides(name, column, spec), strict=True) if s == side]
        return spelled_as(name, values, column.text) or "FALSE"

    def _too_wide(self, verb: str, by: Sequence[str]) -> LimitError:
        return LimitError(
            f"The counts of {listing(by)} have over {self.max_cells:,} cells, so they cannot be {verb}. "
            "Use fewer or coarser attributes, or raise `max_cells` if the driver has the memory."
        )


def _class_sql(attribute: Attribute, class_of: np.ndarray) -> str:
    """An array lookup for whole numbers, and otherwise a balanced tree of tests."""
    classes = {value: int(c) for level, c in zip(attribute.levels, class_of, strict=True) for value in level.spellings}
    whole = [value for value in classes if type(value) is int]
    if whole and len(whole) == len(classes) - (None in classes) and max(whole) - min(whole) < _LOOKUP_SPAN:
        table = ", ".join(str(classes.get(value, 0)) for value in range(min(whole), max(whole) + 1))
        offset = f"CAST({identifier(attribute.name)} - {min(whole)}L AS INT)"
        return f"nvl(get(array({table}), {offset}), {classes.get(None, 0)})"

    def choose(classes: np.ndarray) -> str:
        if len(classes) == 1:
            return str(classes[0])
        low, high = classes[: len(classes) // 2], classes[len(classes) // 2 :]
        return f"if({attribute.sql(np.isin(class_of, high))}, {choose(high)}, {choose(low)})"

    return choose(np.unique(class_of))
