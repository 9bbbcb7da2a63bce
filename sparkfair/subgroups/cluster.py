"""The cell table of wide counts, kept on the cluster, with the few operations that the search needs."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np
import pyarrow as pa
from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from sparkfair.counts.rules import Known
from sparkfair.counts.wide import WideCounts
from sparkfair.spark.bitfields import pack
from sparkfair.spark.failures import spark_errors
from sparkfair.spark.plans import Kept
from sparkfair.spark.sql import array, literal
from sparkfair.spark.transfer import fetch
from sparkfair.subgroups.gaps import without_unknown
from sparkfair.subgroups.search.axes import Axis

_SUMS = ("good", "bad", "people")


class ClusterCells:
    """One row for each occupied cell. Codes are packed into words, which keeps the shuffle small."""

    def __init__(self, frame: DataFrame, axes: Sequence[Axis], codes: Sequence[str]) -> None:
        """Group `frame`, in which the SQL expressions `codes` give each row's code on `axes`."""
        self.axes = tuple(axes)
        self._fields, words = pack(codes, [axis.size - 1 for axis in axes])
        self._words, packed = list(words), [f"{sql} AS {word}" for word, sql in words.items()]
        sums = [F.sum(name).alias(name) for name in _SUMS]
        self._kept = Kept(frame.selectExpr(*packed, *_SUMS).groupBy(*self._words).agg(*sums))
        with spark_errors():
            self.size = self._kept.frame.count()

    @classmethod
    def of(cls, counts: WideCounts, axes: Sequence[Axis], known: Sequence[Known]) -> ClusterCells:
        classes = without_unknown({axis.name: axis.code_of for axis in axes}, known, counts)
        rows = counts.classified(classes)
        if known:
            rows = rows.where(" AND ".join(f"a{i} >= 0" for i in range(len(classes))))
        rows = rows.selectExpr("*", "if(favorable, mass, 0D) AS good", "if(favorable, 0D, mass) AS bad", "n AS people")
        return cls(rows, axes, [f"a{i}" for i in range(len(axes))])

    def regrouped(self, axes: Sequence[Axis], where: str = "TRUE") -> ClusterCells:
        """The cells on coarser `axes`, or on fewer."""
        codes, position = [], {axis.name: i for i, axis in enumerate(self.axes)}
        for axis in axes:
            old = self.axes[position[axis.name]]
            recoded = np.zeros(old.size, int)
            recoded[old.code_of] = axis.code_of
            codes.append(f"{array(recoded)}[{self._fields[position[axis.name]].sql}]")
        return ClusterCells(self._kept.frame.where(where), axes, codes)

    def having(self, axis: Axis, first: int, last: int) -> str:
        """The SQL condition that a cell's code on `axis` is from `first` to `last`."""
        return f"{self._fields[self.axes.index(axis)].sql} BETWEEN {first} AND {last}"

    def sizes_by_code(self, axis: Axis) -> np.ndarray:
        codes = self._kept.frame.selectExpr(f"{self._fields[self.axes.index(axis)].sql} AS code")
        table = fetch(codes.groupBy("code").count())
        return np.bincount(table["code"].to_numpy(), table["count"].to_numpy(), axis.size).astype(np.int64)

    def level_sums(self, good: float, bad: float) -> list[np.ndarray]:
        """For each axis, by code: the summed negative weights (row 0, as magnitudes) and positive ones."""
        offsets = np.cumsum([0, *(axis.size for axis in self.axes)])
        slots = ", ".join(f"{self._fields[i].sql} + {offset}" for i, offset in enumerate(offsets[:-1]))
        weight = f"good / {literal(good)} - bad / {literal(bad)} AS w"
        levels = self._kept.frame.selectExpr(weight, f"explode(array({slots})) AS slot").groupBy("slot")
        table = fetch(levels.agg(F.expr("sum(greatest(-w, 0D)) AS down"), F.expr("sum(greatest(w, 0D)) AS up")))
        sums = np.zeros((2, offsets[-1]))
        sums[:, table["slot"].to_numpy()] = [table["down"].to_numpy(), table["up"].to_numpy()]
        return np.split(sums, offsets[1:-1], axis=1)

    def collected(self, where: str = "TRUE") -> tuple[tuple[np.ndarray, ...], list[np.ndarray]]:
        """The codes, and the favorable mass, unfavorable mass and people of every cell."""
        return self._unpacked(fetch(self._kept.frame.where(where)))

    def sampled(self, size: int, good: float, bad: float) -> tuple[tuple[np.ndarray, ...], list[np.ndarray]]:
        """Like `collected`, for at most `size` cells, scaled up to stand for all.

        Each outcome gets half of the sample. A hash of the cell decides, so partitioning does not.
        """
        each = 0.4 * size  # leaves room for chance under `size`
        chance = f"least(1D, good * {literal(each / good)} + bad * {literal(each / bad)})"
        draw = f"shiftrightunsigned(xxhash64({', '.join(self._words)}), 11) / {literal(2.0**53)}"
        kept = self._kept.frame.selectExpr("*", f"{chance} AS chance").where(f"{draw} < chance")
        scaled = kept.selectExpr(*self._words, *(f"{name} / chance AS {name}" for name in _SUMS))
        return self._unpacked(fetch(scaled.limit(size)))

    def _unpacked(self, table: pa.Table) -> tuple[tuple[np.ndarray, ...], list[np.ndarray]]:
        table = table.sort_by([(word, "ascending") for word in self._words])
        return tuple(field.read(table) for field in self._fields), [table[name].to_numpy() for name in _SUMS]
