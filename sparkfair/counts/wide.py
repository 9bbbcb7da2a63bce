"""Counts with more cells than the driver takes: they stay on the cluster and give marginals."""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np
import pyarrow as pa

from sparkfair.counts.attribute import Attribute
from sparkfair.counts.counts import Classified, Counts, Rows
from sparkfair.engines.amounts import WEIGHT, WEIGHT_SQUARED
from sparkfair.engines.local.counting import encode
from sparkfair.engines.tally import merge
from sparkfair.errors import LimitError, OptionError, listing, require_unchanged, unknown
from sparkfair.meaning.lookup import ABSENT, FAVORABLE, UNFAVORABLE, Lookup
from sparkfair.options.spec import Spec
from sparkfair.spark.transfer import fetch

if TYPE_CHECKING:
    from pyspark.sql import DataFrame

    from sparkfair.engines.spark.rows import SparkRows

_CELLS_PER_SCAN = 60_000  # what Spark's fast hash map holds


class WideCounts:
    """What `sf.count` gives past `max_cells`. Analyses take it like `Counts`, at the cost of more scans."""

    on_driver = None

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

    @property
    def people(self) -> int | None:
        return self.blocks[0].people

    @cached_property
    def attributes(self) -> dict[str, Attribute]:
        found = {name: attribute for block in self.blocks for name, attribute in block.attributes.items()}
        return {name: found[name] for name in self.spec.attributes}

    @cached_property
    def blocks(self) -> list[Counts]:
        """Joint counts of a few attributes at a time. Together they read each column once."""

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

    def narrowed(self, by: Sequence[str]) -> Counts | WideCounts:
        """The counts of only the attributes `by`, on the driver if they fit."""
        try:
            return self.marginal(by)
        except LimitError:
            spec = self.spec.narrowed(by)
            return WideCounts(spec, self._source.narrowed(spec), self.max_cells)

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
        chosen = f"{self._side_sql(self.spec.label)} = {int(qualified)}"
        return WideCounts(self.spec, self._source.filtered(chosen), self.max_cells)

    def by_class(self, classes: Mapping[str, np.ndarray]) -> Classified:
        """As `Counts.by_class`: from a block that holds these attributes, or else in one scan."""
        for block in self.blocks:
            if classes.keys() <= block.attributes.keys():
                return block.by_class(classes)
        keys, sums = [f"a{i}" for i in range(len(classes))], ("n", "mass", "mass_squared")
        totals = fetch(self.classified(classes).groupBy("favorable", *keys).sum(*sums).toDF("favorable", *keys, *sums))
        found = {name: totals[name].to_numpy() for name in totals.column_names}
        self.check_unchanged(int(found["n"].sum()))
        return Classified([found[key] for key in keys], found["favorable"], [found[name] for name in sums])

    def classified(self, classes: Mapping[str, np.ndarray]) -> DataFrame:
        """The analyzed rows on the cluster, ready to be grouped.

        `classes` maps each level of some attributes to a small integer, which the columns `a0`,
        `a1`, … hold. `favorable` is boolean, `n` counts people, and `mass` and `mass_squared` sum
        their weights and the squares of those.
        """
        source, side = self._source, self._side_sql(self.spec.decision)
        if rejected := " OR ".join(f"{self._side_sql(stage)} = {UNFAVORABLE}" for stage in self.spec.stages):
            side = f"if({side} = {ABSENT} AND ({rejected}), {UNFAVORABLE}, {side})"
        people = "CAST(n AS BIGINT)" if source.has_people else "1L"
        totals = {"mass": WEIGHT, "mass_squared": WEIGHT_SQUARED}
        masses = [f"CAST({source.sums.get(total, people)} AS DOUBLE) AS {name}" for name, total in totals.items()]
        lookups = [self.attribute(name).lookup(class_of) for name, class_of in classes.items()]
        codes = [f"{source.coded(lookup)} AS a{i}" for i, lookup in enumerate(lookups)]
        frame = source.frame.where(f"{side} >= 0 AND {people} > 0")
        return frame.selectExpr(*codes, f"{side} = {FAVORABLE} AS favorable", f"{people} AS n", *masses)

    def check_unchanged(self, analyzed: int) -> None:
        """Refuse to go on if a scan analyzed another number of rows than the first did."""
        require_unchanged(analyzed == self._marginals[0].rows.analyzed)

    @cached_property
    def _pilot(self) -> pa.Table:
        from sparkfair.engines.spark.counting import read_pilot

        return read_pilot(self._source)

    def _scan(self, by: Sequence[str]) -> Counts | None:
        from sparkfair.engines.spark.counting import tally_scan

        spec = self.spec.narrowed(by)
        tally = tally_scan(self._source.narrowed(spec), spec, self.max_cells, self._pilot)
        if tally is None:
            return None
        counts = Counts(spec, tally)
        self._marginals.append(counts)
        self.check_unchanged(counts.rows.analyzed)
        return counts

    def _side_sql(self, name: str) -> str:
        return self._source.coded(Lookup.of_sides(self.spec, name, list(self.blocks[0].tally.columns[name].values)))

    def _too_wide(self, verb: str, by: Sequence[str]) -> LimitError:
        return LimitError(
            f"The counts of {listing(by)} have over {self.max_cells:,} cells, so they cannot be {verb}. "
            "Use fewer or coarser attributes, or raise `max_cells` if the driver has the memory."
        )
