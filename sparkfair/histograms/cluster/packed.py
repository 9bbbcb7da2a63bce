"""The rows of wide counts on the cluster, with each row's cell packed into the bits of a few integers."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np
import pyarrow as pa

from sparkfair.counts.wide import WideCounts
from sparkfair.histograms.splits import Split
from sparkfair.histograms.table import Grid
from sparkfair.spark.bitfields import Field, pack

if TYPE_CHECKING:
    from pyspark.sql import DataFrame


@dataclass(frozen=True)
class Packed:
    """`rows` has the columns `words` and `amounts`."""

    rows: DataFrame
    words: list[str]
    amounts: list[str]
    """`a` (the mass of a favorable row, or one of A), `b` (of any other), and perhaps their squared weights."""
    fields: dict[tuple[str, ...], Field]
    """Where each attribute's bin is, and each split's side."""
    kind: type
    """That of a mass on the driver: whole unless the counts are weighted."""

    @classmethod
    def of(cls, counts: WideCounts, splits: Sequence[Split], *, every_row: bool = False) -> Packed:
        """The rows of the histograms or, with `every_row`, all the analyzed rows and their squared weights."""
        classes = {a.name: a.bin_of for split in splits for a in split.over}
        classes |= {name: class_of for split in splits for name, class_of in split.classes.items()}
        position = {name: i for i, name in enumerate(classes)}
        wanted = [(a.name,) for split in splits for a in split.over] + [tuple(split.classes) for split in splits]
        parts = list(dict.fromkeys(wanted))
        codes = [" * ".join(f"a{position[name]}" for name in names) or "1" for names in parts]
        fields, words = pack(codes, [max((classes[name].max() for name in names), default=1) for names in parts])
        rows = counts.classified(classes).where("mass > 0")
        if not (every_row or counts.spec.two_sample):
            rows = rows.where("favorable")
        amounts = {"a": "if(favorable, mass, 0D)", "b": "if(favorable, 0D, mass)"}
        if every_row and counts.spec.uneven:
            amounts |= {"a2": "if(favorable, mass_squared, 0D)", "b2": "if(favorable, 0D, mass_squared)"}
        rows = rows.selectExpr(*(f"{sql} AS {name}" for name, sql in (words | amounts).items()))
        kind = float if counts.spec.uneven else np.int64
        return cls(rows, list(words), list(amounts), dict(zip(parts, fields, strict=True)), kind)

    def side(self, split: Split) -> Field:
        return self.fields[tuple(split.classes)]

    def masks(self, splits: Iterable[Split]) -> list[int]:
        """For each word, the bits of the attributes that are in the histograms of all the `splits`."""
        shared = set.intersection(*({attribute.name for attribute in split.over} for split in splits))
        fields = [self.fields[(name,)] for name in shared]
        return [sum(field.mask for field in fields if field.word == word) for word in self.words]

    def grid(self, split: Split, table: pa.Table) -> Grid:
        """The cells of fetched rows."""
        bins = [self.fields[(attribute.name,)].read(table) for attribute in split.over]
        return Grid.of(split.over, bins, table.num_rows)
