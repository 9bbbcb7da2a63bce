"""What a report is made of, apart from any output format. Text in a block is raw: renderers escape it."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from sparkfair.display.charts import Chart

IN_FULL = "The JSON and the CSV hold them all."
DASH = "–"


@dataclass(frozen=True)
class Column:
    """One key of each row, or the two keys of an interval. With a `write` function it holds figures."""

    title: str
    key: str | tuple[str, str]
    write: Callable[[Any], str] | None = None
    minor: bool = False
    """Whether it gives way on a phone or a narrow terminal, so that the ratio and the verdict are in view."""

    @property
    def keys(self) -> tuple[str, ...]:
        return (self.key,) if isinstance(self.key, str) else self.key

    @property
    def kind(self) -> str:
        return "figure" if self.write else "verdict" if self.keys[0].endswith("verdict") else "text"

    def cell(self, row: Mapping[str, Any]) -> str:
        values = [row.get(key) for key in self.keys]
        if values[0] is None:
            return DASH if self.write else ""
        return " to ".join("∞" if value is None else (self.write or str)(value) for value in values)


@dataclass(frozen=True)
class Table:
    """Rows, with the ones that matter most first if there are many, as a renderer may cut the rest."""

    title: str
    columns: Sequence[Column]
    rows: Sequence[Mapping[str, Any]]
    notes: Sequence[str] = ()
    detail: bool = False
    """Whether it is for look-up only: folded in HTML and left out of the terminal."""

    def shown(self, most: int, in_full: str = IN_FULL) -> tuple[list[Column], list[list[str]], list[str]]:
        """The columns that hold anything, the cells of up to `most` rows, and the notes."""
        rows = self.rows[:most]
        columns = [column for column in self.columns if any(row.get(column.keys[0]) is not None for row in rows)]
        notes = list(self.notes)
        if len(self.rows) > most:
            notes.insert(0, f"The first {most:,} of {len(self.rows):,} rows are shown. {in_full}")
        return columns, [[column.cell(row) for column in columns] for row in rows], notes


@dataclass(frozen=True)
class Paragraph:
    text: str
    detail: bool = False
    """Whether it explains the method, which the terminal leaves out."""


@dataclass(frozen=True)
class Facts:
    """Names and their values."""

    items: Sequence[tuple[str, str]]
    detail: bool = False


Block = Paragraph | Table | Facts | Chart


@dataclass(frozen=True)
class Section:
    title: str
    blocks: Sequence[Block]

    @classmethod
    def of(cls, title: str, blocks: Iterable[Block | None]) -> Section:
        """Leave out the blocks that have nothing to show."""
        return cls(title, [b for b in blocks if b is not None and (not isinstance(b, Table) or b.rows or b.notes)])


def explanation(text: str) -> Paragraph:
    return Paragraph(text, detail=True)


def interval(title: str, key: str, write: Callable[[Any], str]) -> Column:
    return Column(title, (f"{key}_low", f"{key}_high"), write, minor=True)
