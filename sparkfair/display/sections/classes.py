"""An outcome of several classes."""

from __future__ import annotations

from collections.abc import Iterator

from sparkfair.display import phrases
from sparkfair.display.blocks import Block, Column, Paragraph, Table, interval
from sparkfair.display.sections.impact import size_column
from sparkfair.schema import ReportData
from sparkfair.text import count, crossed, decimal, percent


def shares(data: ReportData) -> Iterator[Block]:
    if not (found := data.get("classes")):
        return
    yield Paragraph(
        "Each group's share with each outcome, among all who had any, and its ratio to the reference's share. "
        "These tables have no verdicts, since a larger share of an outcome may be better or worse."
    )
    for table in found["tables"]:
        rows = phrases.named(table["groups"], table["by"])
        rows = [row | {"note": None if row["role"] == "compared" else row["role"]} for row in rows]
        columns = [
            Column(", ".join(table["by"]), "group"),
            size_column(data),
            Column("With it", "selected", count, minor=True),
            Column("Share", "rate", percent),
            Column("Ratio", "impact_ratio", decimal),
            interval(f"{100 * found['confidence']:g}% interval", "impact_ratio", decimal),
            Column("Note", "note"),
        ]
        yield Table(f"Outcome {table['class']} by {crossed(table['by'])}", columns, rows)
