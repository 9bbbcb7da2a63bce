"""The rows of wide counts on the cluster, with each row's cell packed into the bits of a few integers."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, NamedTuple

import numpy as np
import pyarrow as pa

from sparkfair.counts import WideCounts
from sparkfair.histograms.splits import Split
from sparkfair.histograms.table import Grid

if TYPE_CHECKING:
    from pyspark.sql import DataFrame

_WORD_BITS = 63


class Field(NamedTuple):
    word: int
    shift: int
    bits: int

    @property
    def sql(self) -> str:
        return f"int(shiftright(w{self.word}, {self.shift}) & {2**self.bits - 1})"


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
        fields, terms, shift = {}, [[]], _WORD_BITS  # type: ignore[var-annotated]
        for names in dict.fromkeys(wanted):
            bits = max([1, *(int(classes[name].max()).bit_length() for name in names)])
            if bits > shift:
                terms, shift = [*terms, []], _WORD_BITS
            shift -= bits
            fields[names] = Field(len(terms) - 1, shift, bits)
            terms[-1].append(" * ".join([f"{2**shift}L", *(f"a{position[name]}" for name in names)]))
        words = [f"w{i}" for i in range(len(terms))]
        rows = counts.classified(classes).where("mass > 0")
        if not (every_row or counts.spec.two_sample):
            rows = rows.where("favorable")
        packed = [f"{' + '.join(parts)} AS {word}" for word, parts in zip(words, terms, strict=True)]
        amounts = {"a": "if(favorable, mass, 0D)", "b": "if(favorable, 0D, mass)"}
        if every_row and counts.spec.weight:
            amounts |= {"a2": "if(favorable, mass_squared, 0D)", "b2": "if(favorable, 0D, mass_squared)"}
        rows = rows.selectExpr(*packed, *(f"{sql} AS {name}" for name, sql in amounts.items()))
        return cls(rows, words, list(amounts), fields, float if counts.spec.weight else np.int64)

    def side(self, split: Split) -> Field:
        return self.fields[tuple(split.classes)]

    def masks(self, splits: Iterable[Split]) -> list[int]:
        """For each word, the bits of the attributes that are in the histograms of all the `splits`."""
        masks = [0] * len(self.words)
        for name in set.intersection(*({a.name for a in split.over} for split in splits)):
            word, shift, bits = self.fields[(name,)]
            masks[word] |= (2**bits - 1) << shift
        return masks

    def grid(self, split: Split, table: pa.Table) -> Grid:
        """The cells of fetched rows."""
        words = [table[word].to_numpy() for word in self.words]
        fields = (self.fields[(attribute.name,)] for attribute in split.over)
        bins = [(words[word] >> shift & 2**bits - 1).astype(np.int32) for word, shift, bits in fields]
        return Grid.of(split.over, bins, table.num_rows)
