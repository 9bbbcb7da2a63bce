"""Fit a table to any width of screen without a script, so that its verdicts never scroll out of view.

Widths are estimated here, for a wide typeface, and the style sheet acts on them in steps. As room runs out, minor
columns give way. Then each row takes two lines: its names and verdict, and under them its figures.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

from sparkfair.display.blocks import Column, Table

STEPS = range(280, 941, 20)
"""In pixels. The last is about the most that a page gives a table."""
COMPACT_UNDER = 560

_PIXELS_PER_LETTER, _PER_TITLE_LETTER, _NARROW_LETTERS = 8.2, 8.3, " .,-:()ijlftrI"
_PADDING, _COMPACT_PADDING, _COMPACT_TYPE, _BADGE = 14, 8, 12 / 13, 16
_LEAST_LINE, _LONGEST_WORD, _SPARE = 96, 130, 5


class Placed(NamedTuple):
    title: str
    kind: str
    width: int
    """The least that its contents need, in pixels."""
    hidden_under: int


class Cell(NamedTuple):
    text: str
    remark: str


class Layout(NamedTuple):
    columns: list[Placed]
    rows: list[list[Cell]]
    notes: list[str]
    two_lines_under: int

    @property
    def hides_under(self) -> int:
        return max((column.hidden_under for column in self.columns), default=0)


def layout_of(table: Table, most_rows: int) -> Layout:
    columns, cells, notes = table.shown(most_rows)
    rows = [[Cell(text, "") for text in row] for row in cells]
    if _ends_in_remarks(columns, cells):
        columns, at = columns[:-1], int(columns[1].kind == "text" and columns[2].kind == "figure")
        for row in rows:
            row[at] = Cell(row[at].text, row.pop().text)
    widths = [_width(column, [row[i] for row in rows]) for i, column in enumerate(columns)]
    giving_way = sorted((i for i, c in enumerate(columns) if c.minor), key=lambda i: len(columns[i].keys))
    kept, hidden_under = dict(enumerate(widths)), {}
    for i in giving_way:  # intervals last
        hidden_under[i] = _step(list(kept.values()))
        del kept[i]
    placed = [Placed(c.title, c.kind, widths[i], hidden_under.get(i, 0)) for i, c in enumerate(columns)]
    has_figures = any(columns[i].kind == "figure" for i in kept)
    return Layout(placed, rows, notes, _step(list(kept.values())) if has_figures else 0)


def _ends_in_remarks(columns: Sequence[Column], cells: Sequence[Sequence[str]]) -> bool:
    """A closing remark, such as "reference", costs no width under the name that it is about."""
    if len(columns) < 3 or columns[-1].title != "Note" or columns[0].kind != "text":
        return False
    short = all(_pixels(row[-1]) <= _LONGEST_WORD for row in cells)
    return short or columns[-1].minor or all(column.kind != "figure" for column in columns)


def _step(widths: Sequence[int]) -> int:
    """The step from which on these columns fit, or 0 if they do on any screen."""

    def fit(room: int) -> bool:
        scale, padding = (_COMPACT_TYPE, _COMPACT_PADDING) if room < COMPACT_UNDER else (1, _PADDING)
        return scale * sum(widths) + padding * len(widths) <= room

    tight = [room for room in STEPS if not fit(room)]
    return min(tight[-1] + STEPS.step, STEPS[-1]) if tight else 0


def _width(column: Column, cells: Sequence[Cell]) -> int:
    """Titles fold at spaces, intervals at "to", and names at spaces or, if very long, anywhere."""
    title = max((_pixels(word, _PER_TITLE_LETTER) for word in column.title.split()), default=0)
    texts = {text for cell in cells for text in cell}
    if column.kind == "text":
        words = max((_pixels(word) for text in texts for word in text.split()), default=0)
        return round(max(min(max(map(_pixels, texts)), _LEAST_LINE), min(max(words, title), _LONGEST_WORD))) + _SPARE
    ends = (end for text in texts for end in text.replace(" to ", " to\n").splitlines())
    return round(max(title, max(map(_pixels, ends), default=0) + _BADGE * (column.kind == "verdict")))


def _pixels(text: str, per_letter: float = _PIXELS_PER_LETTER) -> float:
    return per_letter * sum(0.55 if c in _NARROW_LETTERS else 1.4 if c in "%<+mwMW" else 1 for c in text)
