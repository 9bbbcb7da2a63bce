"""The report as Markdown and as CSV."""

from __future__ import annotations

import csv
import io
import re
from collections.abc import Iterable, Iterator
from typing import Any

import pandas as pd

from sparkfair.display.blocks import Block, Facts, Paragraph, Section, Table
from sparkfair.display.document import Document, Heading, Told
from sparkfair.text import printable

_MOST_ROWS = 500
# Markup anywhere, what would start a list, and what would turn into a link. An underscore within a word is inert.
_MARKUP = re.compile(r"[\\`*\[\]<>|$&~#@]|(?<![^\W_])_|_(?![^\W_])|^[-+]|:(?=//)|(?<=www)\.")
_FORMULA_STARTS = tuple("=+-@＝＋－＠")


def markdown_of(document: Document) -> str:
    parts = [*_heading(document.heading), "## Findings", f"**{_escaped(document.headline)}**"]
    parts.append(_told(document.leading))
    parts += map(_escaped, document.caveats)
    parts.append(_list((figure.name, f"{figure.value} ({figure.remark})") for figure in document.key_figures))
    if document.further:
        parts += ["### Further findings", _told(document.further)]
    return _with_sections(parts, document.sections)


def sections_markdown(heading: Heading, sections: Iterable[Section]) -> str:
    """A page that has no findings."""
    return _with_sections(_heading(heading), sections)


def _heading(heading: Heading) -> list[str]:
    notices = (f"> {_escaped(notice)}" for notice in heading.notices)
    return [f"# {_escaped(heading.title)}", _list(heading.facts), _escaped(heading.subject), *notices]


def _with_sections(opening: Iterable[str], sections: Iterable[Section]) -> str:
    parts = list(opening)
    for section in sections:
        parts.append(f"## {_escaped(section.title)}")
        parts += [part for block in section.blocks for part in _markdown(block)]
    return "\n\n".join(filter(None, parts)) + "\n"


def blocks_markdown(blocks: Iterable[Block]) -> str:
    return "\n\n".join(part for block in blocks for part in _markdown(block, "##") if part) + "\n"


def csv_of(document: Document) -> str:
    """Every row of every table, unrounded, under the JSON's names. What the user called it and notices come first."""
    heading = document.heading
    opening = [("Title", heading.title)] * (heading.title != heading.kind) + heading.facts
    opening += [("Notice", notice) for notice in heading.notices]
    if document.is_extract:  # the tables that are left do not show the verdict
        opening.append(("Verdict", f"{document.tone}. {document.headline}"))
        opening += [("Finding", f"{told.severity}, {told.who}") for told in (*document.leading, *document.further)]
        opening += [("Caveat", caveat) for caveat in document.caveats]
    rows: list[dict[str, Any]] = [{"section": name, "table": text} for name, text in opening]
    for section in document.sections:
        for table in (block for block in section.blocks if isinstance(block, Table)):
            keys = [key for column in table.columns for key in column.keys]
            place = {"section": section.title, "table": table.title}
            rows += [place | {key: _inert(row.get(key)) for key in keys} for row in table.rows]
    written = io.StringIO()
    writer = csv.DictWriter(written, list(dict.fromkeys(key for row in rows for key in row)), lineterminator="\n")
    writer.writeheader()
    writer.writerows(row | {"table": _inert(row["table"])} for row in rows)
    return written.getvalue()


def frame_csv(table: pd.DataFrame) -> str:
    """Users' own rows, for a spreadsheet."""
    return (
        table.apply(lambda column: column.map(_inert)).rename(columns=_inert).to_csv(index=False, lineterminator="\n")
    )


def _markdown(block: Block, heading: str = "###") -> Iterator[str]:
    if isinstance(block, Paragraph):
        yield _escaped(block.text)
    elif isinstance(block, Facts):
        yield _list(block.items)
    elif isinstance(block, Table):
        columns, cells, notes = block.shown(_MOST_ROWS)
        lines = [[_escaped(column.title) for column in columns], ["--:" if c.write else "---" for c in columns]]
        lines += [[cell if c.write else _escaped(cell) for c, cell in zip(columns, row, strict=True)] for row in cells]
        yield f"{heading} {_escaped(block.title)}"
        yield "\n".join(f"| {' | '.join(line)} |" for line in lines if line)
        yield from map(_escaped, notes)


def _told(findings: Iterable[Told]) -> str:
    return _list((f"{told.severity}, {told.who}", " ".join(told.paragraphs)) for told in findings)


def _list(items: Iterable[tuple[str, str]]) -> str:
    return "\n".join(f"- **{_escaped(name)}:** {_escaped(value)}" for name, value in items)


def _escaped(text: str) -> str:
    return _MARKUP.sub(r"\\\g<0>", printable(text))


def _inert(value: Any) -> Any:
    """A leading apostrophe stops a spreadsheet from running text as a formula."""
    if not isinstance(value, str):
        return value
    return f"'{printable(value)}" if value.lstrip().startswith(_FORMULA_STARTS) else printable(value)
