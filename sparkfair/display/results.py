"""Show one result as its section of a report."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace

from sparkfair.display.blocks import Paragraph
from sparkfair.display.render import terminal
from sparkfair.display.sections.order import sections_of
from sparkfair.schema import ReportData
from sparkfair.text import SAMPLE_NOTE


def text_of(data: ReportData, from_sample: bool) -> str:
    blocks = (block for section in sections_of(data) for block in section.blocks)
    return terminal.blocks_text([*_opening(data, from_sample), *blocks])


def html_of(data: ReportData, from_sample: bool) -> str | None:
    """None for a result that has no section, being a figure or two. A notebook then prints it."""
    from sparkfair.display.render.page import fragment_of

    if not (sections := sections_of(data)):
        return None
    sections[0] = replace(sections[0], blocks=[*_opening(data, from_sample), *sections[0].blocks])
    return fragment_of(None, sections)


def _opening(data: ReportData, from_sample: bool) -> Iterator[Paragraph]:
    if from_sample:
        yield Paragraph(SAMPLE_NOTE)
    for finding in data.get("findings", ()):
        yield Paragraph(f"{finding['severity']} {finding['who']}: {finding['text']}")
    yield from map(Paragraph, data.get("notes", ()))
