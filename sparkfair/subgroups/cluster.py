"""The cell table of wide counts, kept on the cluster, with the few operations that the search needs."""

from __future__ import annotations

from collections.abc import Mapping, Sequence

import numpy as np
import pyarrow as pa
from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from sparkfair.counts import WideCounts
from sparkfair.counts.spark_plans import Kept
from sparkfair.grouping import code_type
from sparkfair.rules import Known
from sparkfair.sources import fetch, spark_errors
from sparkfair.sql import literal
from sparkfair.subgroups.axes import Axis

_SUMS = ("good", "bad", "people")


class ClusterCells:
    """One row for each occupied cell. Codes are packed into words, which keeps the shuffle small."""

    def __init__(self, frame: DataFrame, axes: Sequence[Axis], codes: Sequence[str]) -> None:
        """Group `frame`, in which the SQL expressions `codes` give each row's code on `axes`."""
        self.axes = tuple(axes)
        self._fields: list[tuple[str, int, int]] = []
        words: list[list[str]] = [["0L"]]
        shift = 0
        for axis, code in zip(axes, codes, strict=True):
            bits = (axis.size - 1).bit_length()
            if shift + bits > 63:
                words, shift = [*words, []], 0
            words[-1].append(f"shiftleft(CAST({code} AS BIGINT), {shift})")
            self._fields.append((f"w{len(words) - 1}", shift, 2**bits - 1))
            shift += bits
        self._words = [f"w{i}" for i in range(len(words))]
        packed = [f"{' | '.join(parts)} AS {word}" for word, parts in zip(self._words, words, strict=True)]
        sums = [F.sum(name).alias(name) for name in _SUMS]
        self._kept = Kept(frame.selectExpr(*packed, *_SUMS).groupBy(*self._words).agg(*sums))
        with spark_errors():
            self.size = self._kept.frame.count()

    @classmethod
    def of(cls, counts: WideCounts, axes: Sequence[Axis], known: Sequence[Known]) -> ClusterCells:
        classes = {axis.name: axis.code_of for axis in axes}
        for name in (each.attribute for each in known):
            classes[name] = np.where(Known.admits(counts.attribute(name)), classes.get(name, 0), -1)
        rows = counts.classified(classes)
        if known:
            rows = rows.where(" AND ".join(f"a{i} >= 0" for i in range(len(classes))))
        rows = rows.selectExpr("*", "if(favorable, mass, 0D) AS good", "if(favorable, 0D, mass) AS bad", "n AS people")
        return cls(rows, axes, [f"a{i}" for i in range(len(axes))])

    def regrouped(self, axes: Sequence[Axis]) -> ClusterCells:
        """The cells on coarser `axes`, or on fewer."""
        codes, position = [], {axis.name: i for i, axis in enumerate(self.axes)}
        for axis in axes:
            old = self.axes[position[axis.name]]
            recoded = np.zeros(old.size, int)
            recoded[old.code_of] = axis.code_of
            codes.append(f"array({', '.join(map(str, recoded))})[{self._code(position[axis.name])}]")
        return ClusterCells(self._kept.frame, axes, codes)

    def level_sums(self, good: float, bad: float) -> list[np.ndarray]:
        """For each axis, by code: the summed negative weights (row 0, as magnitudes) and positive ones."""
        offsets = np.cumsum([0, *(axis.size for axis in self.axes)])
        slots = ", ".join(f"{self._code(i)} + {offset}" for i, offset in enumerate(offsets[:-1]))
        weight = f"good / {literal(good)} - bad / {literal(bad)} AS w"
        levels = self._kept.frame.selectExpr(weight, f"explode(array({slots})) AS slot").groupBy("slot")
        table = fetch(levels.agg(F.expr("sum(greatest(-w, 0D)) AS down"), F.expr("sum(greatest(w, 0D)) AS up")))
        sums = np.zeros((2, offsets[-1]))
        sums[:, table["slot"].to_numpy()] = [table["down"].to_numpy(), table["up"].to_numpy()]
        return np.split(sums, offsets[1:-1], axis=1)

    def collected(self) -> tuple[tuple[np.ndarray, ...], list[np.ndarray]]:
        """The codes, and the favorable mass, unfavorable mass and people of every cell."""
        return self._unpacked(fetch(self._kept.frame))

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

    def _code(self, index: int) -> str:
        word, shift, mask = self._fields[index]
        return f"CAST(shiftright({word}, {shift}) & {mask} AS INT)"

    def _unpacked(self, table: pa.Table) -> tuple[tuple[np.ndarray, ...], list[np.ndarray]]:
        table = table.sort_by([(word, "ascending") for word in self._words])
        words = {word: table[word].to_numpy() for word in self._words}
        codes = tuple((words[word] >> shift & mask).astype(code_type(mask + 1)) for word, shift, mask in self._fields)
        return codes, [table[name].to_numpy() for name in _SUMS]


def classified_on_cluster(
    counts: WideCounts, classes: Mapping[str, np.ndarray]
) -> tuple[list[np.ndarray], np.ndarray, list[np.ndarray]]:
    """Rows grouped by their outcome and by the class of each attribute's level, in one scan."""
    keys, sums = [f"a{i}" for i in range(len(classes))], ("n", "mass", "mass_squared")
    rows = counts.classified(classes)
    table = fetch(rows.groupBy("favorable", *keys).agg(*(F.sum(name).alias(name) for name in sums)))
    counts.check_unchanged(int(table["n"].to_numpy().sum()))
    return (
        [table[key].to_numpy() for key in keys],
        table["favorable"].to_numpy(),
        [table[s].to_numpy() for s in sums],
    )
