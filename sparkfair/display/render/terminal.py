"""The report as text, in colour on a terminal."""

from __future__ import annotations

import dataclasses
import io
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any

import rich.table
from rich import box
from rich.console import Console, RenderableType
from rich.padding import Padding
from rich.text import Text

from sparkfair.display.blocks import IN_FULL, Block, Facts, Paragraph, Section, Table
from sparkfair.display.charts import Chart
from sparkfair.display.document import Document, Heading
from sparkfair.text import printable

_WIDTH = 120
_NAME_WIDTH, _TITLE_WIDTH = 26, 8  # longer ones fold
_MOST_ROWS = 20
_COLOURS = {"INVESTIGATE": "bold red", "CAUTION": "yellow", "MONITOR": "blue", "OK": "green", "NOTE": "dim"}


def text_of(document: Document) -> str:
    return _captured(lambda console: _write(document, console))


def blocks_text(blocks: Iterable[Block]) -> str:
    """A single result, with even the tables that a report keeps for look-up."""
    shown = [b for b in blocks if isinstance(b, Table) or (not isinstance(b, Chart) and not b.detail)]
    return _captured(lambda console: _write_blocks(shown, console, "`to_dict()` holds them all.")).strip("\n")


def sections_text(heading: Heading, sections: Iterable[Section]) -> str:
    """A page that has no findings."""

    def write(console: Console) -> None:
        for part in _heading(heading):
            console.print(part)
        _write_sections(sections, console)

    return _captured(write)


def _captured(write: Callable[[Console], None]) -> str:
    written = io.StringIO()
    write(Console(file=written, width=_WIDTH, color_system=None, force_jupyter=False))
    return "\n".join(line.rstrip() for line in written.getvalue().splitlines())


def show(document: Document) -> None:
    console = Console(force_jupyter=False)
    if console.is_terminal:
        console.width = min(console.width, _WIDTH)
        _write(document, console)
    else:
        print(text_of(document))


def _write(document: Document, console: Console) -> None:
    for part in _opening(document):
        console.print(part)
    _write_sections(document.sections, console)


def _write_sections(sections: Iterable[Section], console: Console) -> None:
    for section in sections:
        if blocks := [block for block in section.blocks if not isinstance(block, Chart) and not block.detail]:
            console.print()
            console.rule(_text(section.title, "bold"), align="left", style="dim")
            _write_blocks(blocks, console, IN_FULL)


def _write_blocks(blocks: Iterable[Block], console: Console, in_full: str) -> None:
    for block in blocks:
        console.print()
        for part in _block(block, console.width, in_full):
            console.print(part, crop=False)


def _heading(heading: Heading) -> Iterator[RenderableType]:
    if heading.title != heading.kind:
        yield _text(heading.title, "bold")
    yield Text.assemble(_text(f"{heading.kind}. ", "bold"), _text(heading.subject))
    if heading.facts:
        yield _grid([(_text(name, "dim"), _text(value)) for name, value in heading.facts])
    yield from (_text(notice, "yellow") for notice in heading.notices)


def _opening(document: Document) -> Iterator[RenderableType]:
    yield from _heading(document.heading)
    yield ""
    yield _text(document.headline, f"bold {_COLOURS[document.tone]}")
    for told in document.leading:
        yield ""
        yield Text.assemble(_text(told.severity, _COLOURS[told.severity]), "  ", _text(told.who, "bold"))
        yield from (Padding.indent(_text(paragraph), 2) for paragraph in told.paragraphs)
        if told.also:
            yield ""
            yield _text(told.also)
    if document.unnamed:
        yield ""
        yield _text("These are given in full in the HTML and the JSON:")
        rows = document.unnamed[:_MOST_ROWS]
        yield _grid(
            [(_text(told.severity, _COLOURS[told.severity]), _text(f"{told.who}. {told.also}")) for told in rows]
        )
    for caveat in document.caveats:
        yield ""
        yield _text(caveat)
    yield ""
    yield _grid([(_text(f.name, "dim"), _text(f"{f.value} ({f.remark})")) for f in document.key_figures])


def _block(block: Block, width: int, in_full: str) -> Iterator[RenderableType]:
    if isinstance(block, Paragraph):
        yield _text(block.text)
    elif isinstance(block, Facts):
        yield _grid([(_text(name, "dim"), _text(value)) for name, value in block.items])
    elif isinstance(block, Table):
        columns, cells, notes = _fitted(block, width).shown(_MOST_ROWS, in_full)
        table = rich.table.Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False, collapse_padding=True)
        tight = sum(max(len(c.title), *(len(row[i]) for row in cells)) + 2 for i, c in enumerate(columns)) - 2 > width
        for i, column in enumerate(columns):
            # Names fold and figures stay whole: either would mislead with its end cut off.
            whole = max(len(row[i]) for row in cells) if column.kind != "text" else None
            justify: Any = "right" if column.write else "left"
            most = max(whole, _TITLE_WIDTH, *map(len, column.title.split())) if tight and whole else None
            table.add_column(_text(column.title), justify=justify, overflow="fold", min_width=whole, max_width=most)
        for row in cells:
            styles = [
                _COLOURS.get(cell, "") if c.kind == "verdict" else "" for c, cell in zip(columns, row, strict=True)
            ]
            table.add_row(*map(_text, row, styles))
        yield _text(block.title, "bold")
        yield table
        yield from (_text(note, "dim") for note in notes)


def _fitted(table: Table, width: int) -> Table:
    """Leave out minor columns, from the left, until the table fits."""
    columns, cells, _ = table.shown(_MOST_ROWS)
    widths = {}
    for i, column in enumerate(columns):
        widest = max(len(row[i]) for row in cells)
        needed = min(widest, _NAME_WIDTH) if column.kind == "text" else widest
        widths[column] = max(needed, min(len(column.title), _TITLE_WIDTH)) + 2
    for column in columns:
        if column.minor and sum(widths.values()) - 2 > width:
            del widths[column]
    return dataclasses.replace(table, columns=list(widths))


def _grid(rows: Sequence[tuple[Text, Text]]) -> RenderableType:
    grid = rich.table.Table.grid(rich.table.Column(), rich.table.Column(overflow="fold"), padding=(0, 2))
    for row in rows:
        grid.add_row(*row)
    return grid


def _text(text: str, style: str = "") -> Text:
    return Text(printable(text), style)
