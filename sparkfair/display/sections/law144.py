"""The summary of a bias audit under Local Law 144, for the public."""

from __future__ import annotations

import datetime
import itertools
from collections.abc import Iterator, Sequence

from sparkfair.display.blocks import Block, Column, Facts, Paragraph, Section, Table, explanation
from sparkfair.display.document import Heading
from sparkfair.schema import Row, split_rows
from sparkfair.text import count, counted, joined, percent, ratio_text, some
from sparkfair.values import name_of

EVER_SELECTED = "as selected if they ever were"

_KIND = "Summary of bias audit results"
_HEADING = {
    "tool": "Tool",
    "employer": "Used by",
    "audit_date": "Date of the most recent bias audit",
    "distribution_date": "Distribution date of the tool",
    "auditor": "Auditor",
    "author": "Prepared by",
}
_DATA = {
    "data_kind": "Kind of data",
    "data_source": "Source",
    "period": "Period",
    "data_explanation": "Explanation",
    "test_data_reason": "Why historical data was not used",
    "test_data_origin": "How the test data was generated and obtained",
}
_DATA_KINDS = {"historical": "Historical data, collected while the tool was in use.", "test": "Test data."}


def summary_page(data: Row) -> tuple[Heading, list[Section]]:
    stated = dict(data["statements"])
    stated |= {name: _date(stated[name]) for name in ("audit_date", "distribution_date")}
    stated["data_kind"] = _DATA_KINDS[stated["data_kind"]]
    subject = (
        "These are the results of a bias audit of an automated employment decision tool, for publication under New "
        "York City's Local Law 144 of 2021 (6 RCNY 5-303). The distribution date is the date on which its use began."
    )
    parts = [
        ("Selection rates", data["selection"]),
        *((f"Classified as {part['class']}", part) for part in data["classes"]),
        ("Scoring rates", data["scoring"]),
    ]
    sections = [
        Section("The data", [Facts(_facts(stated, _DATA)), *_empty(data["empty_categories"])]),
        *(Section.of(title, _results(part, stated.get("exclusion_reason"))) for title, part in parts if part),
        Section("About this page", [_about(data["sparkfair"])]),
    ]
    return Heading(_KIND, stated.get("title", _KIND), subject, _facts(stated, _HEADING), ()), sections


def _date(text: str) -> str:
    day = datetime.date.fromisoformat(text)
    return f"{day:%B} {day.day}, {day.year}"


def _facts(stated: Row, titles: dict[str, str]) -> list[tuple[str, str]]:
    return [(title, stated[name]) for name, title in titles.items() if name in stated]


def _empty(categories: Sequence[str]) -> Iterator[Paragraph]:
    if categories:
        yield Paragraph(
            "Nobody who was assessed is recorded in these categories, so they have no rate and no impact ratio: "
            f"{some(categories, len(categories))}."
        )


def _results(part: Row, justification: str | None) -> Iterator[Block]:
    yield Paragraph(
        f"{_rate(part)} Its impact ratio is that rate divided by the highest rate in the table, so 1.000 is the "
        "highest and 0.500 is half of it."
    )
    facts = [
        ("Individuals assessed", count(part["assessed"])),
        ("Of unknown sex or race/ethnicity", count(part["unknown"])),
    ]
    if part["not_assessed"]:
        facts.append(("Left out, having no result to count", count(part["not_assessed"])))
    yield Facts(facts)
    if part["counting"]:
        in_class = "in every class that they were ever given"
        yield Paragraph(part["counting"].replace(EVER_SELECTED, in_class) if "class" in part else part["counting"])
    for table in part["tables"]:
        yield _table(part, table)
    if any(row["excluded"] for table in part["tables"] for _, row in split_rows(table["groups"], table["by"])):
        yield Paragraph(
            "A category marked “excluded” is under 2% of the data. It is left out of the impact ratios, even if its "
            f"rate is the highest (6 RCNY 5-301(d)). The auditor's justification: {justification}"
        )


def _rate(part: Row) -> str:
    if "class" in part:
        return f"A category's selection rate is here the share of its applicants classified as {part['class']}."
    if part["method"] == "selection":
        return "A category's selection rate is the share of its applicants who were selected."
    median = f"{name_of(float(format(part['median'], '.15g')))}, the median of everyone who was scored"
    if part["below"]:
        return (
            f"Low scores are the better ones, so a category's scoring rate is here the share of its applicants who "
            f"scored below {median}."
        )
    return f"A category's scoring rate is the share of its applicants who scored above {median}."


def _table(part: Row, table: Row) -> Table:
    """Every combination has a row, even if nobody is in it."""
    margins = {each["by"][0]: each for each in part["tables"][:2]}
    names = [[levels[by] for levels, _ in split_rows(margins[by]["groups"], [by])] for by in table["by"]]
    found = {tuple(map(levels.get, table["by"])): row for levels, row in split_rows(table["groups"], table["by"])}
    rows, reasons = [], []
    for group in itertools.product(*names):
        row = found.get(group, {"n": 0, "selected": 0, "impact_ratio": None, "excluded": False, "reason": None})
        ratio = None if row["impact_ratio"] is None else ratio_text(row["impact_ratio"], 0.8)
        rows.append(row | {"category": ", ".join(group), "ratio": "excluded" if row["excluded"] else ratio or "none"})
        reasons += [row["reason"]] if row["reason"] and not row["excluded"] else []
    side = "Below median" if part["below"] else "Above median"
    columns = [
        Column("Category", "category"),
        Column("Applicants", "n", count),
        Column(
            side if part["method"] == "scoring" else "Classified" if "class" in part else "Selected", "selected", count
        ),
        Column(f"{part['method'].capitalize()} rate", "rate", percent),
        Column("Impact ratio", "ratio", str),
    ]
    notes = [f"Not in this table, as their category is unknown: {counted(table['unknown'], 'individual')}."]
    if reasons:
        notes.append(f"There is no impact ratio, as {joined(list(dict.fromkeys(reasons)))}.")
    return Table(table["title"], columns, rows, notes)


def _about(version: str) -> Paragraph:
    return explanation(
        f"The figures were computed with sparkfair {version}, for the categories recorded in the data. The names, "
        "dates and statements are those of whoever prepared this page. The software does not check them, and draws "
        "no conclusion about the auditor or about the law."
    )
