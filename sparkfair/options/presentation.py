"""What a report is called and which of its sections are shown. None of it bears on a figure, a verdict or a gate."""

from __future__ import annotations

import datetime
from collections.abc import Mapping, Sequence
from typing import Any

from sparkfair.errors import OptionError, unknown
from sparkfair.options.declared import Kind, Option, Options, Read
from sparkfair.options.kinds import listed, refuse

SECTIONS = (
    *("segments", "impact", "amounts", "controls", "intersections", "subgroups", "expected", "linf", "classes"),
    *("strata", "stages", "error_rates", "scores", "root_causes", "representation", "ll144", "pay_transparency"),
    *("changes", "alternatives", "before_and_after", "bootstrap", "gates", "method", "rows", "provenance"),
)


def _words(option: str, value: Any) -> str:
    """A year or a version may come from YAML as a number, and a long text in several lines."""
    if isinstance(value, bool) or not isinstance(value, str | int | datetime.date) or not str(value).strip():
        refuse(option, "text (in quotes, if it looks like a number)", value)
    return " ".join(str(value).split())


def _tags(option: str, value: Any) -> dict[str, str]:
    if not isinstance(value, Mapping) or not all(isinstance(each, str | int | float) for each in value.values()):
        refuse(option, "a mapping of text, such as {'model': 'v2'}", value)
    return {_words(option, key): str(each) for key, each in value.items()}


def _sections(option: str, value: Any) -> tuple[str, ...]:
    names = listed(value)
    for name in names:
        if name not in SECTIONS:
            raise OptionError(f"In `{option}`: " + unknown("section", name, SECTIONS))
    return tuple(name for name in SECTIONS if name in names)


WORDS = Kind(_words, "str", "text")
_TOPIC = "the report"


class Name(Options):
    topic = _TOPIC
    name: Option[str | None] = Option(WORDS, "what to call this audit in its report and result tables")


class Heading(Options):
    topic = _TOPIC
    title: Option[str | None] = Option(WORDS, "the report's title")
    author: Option[str | None] = Option(WORDS, "who prepared it")
    period: Option[str | None] = Option(WORDS, "the period that the data covers, in words; it filters no rows")


class Presentation(Heading, Name):
    topic = _TOPIC
    tags: Option[Mapping[str, str]] = Option(
        Kind(_tags, "Mapping[str, str]", "pairs"), "words to find this run by in the result tables: KEY=VALUE", {}
    )
    sections: Read[str | Sequence[str], tuple[str, ...] | None] = Read(
        Kind(_sections, "str | Sequence[str]", "names"),
        "the sections to show after the findings, which always stay; the JSON and the result tables keep them all. "
        f"Any of: {', '.join(SECTIONS)}",
    )

    def about(self) -> dict[str, Any]:
        """As a report stores it."""
        given = self.given(Presentation)
        return {name: list(value) if isinstance(value, tuple) else value for name, value in given.items()}
