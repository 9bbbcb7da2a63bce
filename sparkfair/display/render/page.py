"""The report as HTML that needs no script and no network."""

from __future__ import annotations

import functools
from collections.abc import Sequence
from typing import Any

import jinja2
from markupsafe import Markup

from sparkfair.display.blocks import Section
from sparkfair.display.charts import Chart
from sparkfair.display.document import Document, Heading
from sparkfair.display.render.layout import COMPACT_UNDER, STEPS, layout_of
from sparkfair.text import printable

_MOST_ROWS = 500
_MOST_OPEN_ROWS = 12


def page_of(document: Document) -> str:
    """A whole file."""
    return _template("page.html").render(heading=document.heading, document=document, sections=document.sections)


def sections_page(heading: Heading, sections: Sequence[Section]) -> str:
    """A whole file that has no findings, and in which every row is in view."""
    return _template("page.html").render(heading=heading, document=None, sections=sections, most_open_rows=_MOST_ROWS)


def fragment_of(document: Document | None, sections: Sequence[Section], heading: Heading | None = None) -> str:
    """An element for a notebook, whose styles touch nothing around it."""
    return _template("report.html").render(
        heading=document.heading if document else heading, document=document, sections=sections
    )


def _template(name: str) -> jinja2.Template:
    return _environment().get_template(name)


@functools.cache
def _environment() -> jinja2.Environment:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader(__package__),
        autoescape=True,
        finalize=_printable,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.globals.update(most_rows=_MOST_ROWS, most_open_rows=_MOST_OPEN_ROWS, image=_image)
    environment.globals.update(layout_of=layout_of, steps=STEPS, compact_under=COMPACT_UNDER)
    environment.filters["kind"] = lambda block: type(block).__name__
    return environment


def _printable(value: Any) -> Any:
    return printable(value) if isinstance(value, str) and not isinstance(value, Markup) else value


def _image(chart: Chart) -> Markup:
    from sparkfair.display.render.figures import data_url

    return Markup(data_url(chart))
