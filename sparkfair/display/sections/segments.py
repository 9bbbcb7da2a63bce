"""Each model, version, product or region on its own."""

from __future__ import annotations

from collections.abc import Iterator

from sparkfair.display import phrases
from sparkfair.display.blocks import Block, Column, Table, explanation, interval
from sparkfair.display.sections.impact import size_column
from sparkfair.schema import ReportData
from sparkfair.text import count, crossed, decimal, label, percent


def segments(data: ReportData) -> Iterator[Block]:
    if not (found := data.get("segments")):
        return
    yield explanation(
        f"Each segment has the whole audit, with its own references. The audits share the error rate, so a gap is "
        f"significant in one of them at p ≤ {found['alpha']:.2g}."
    )
    ratio, segment = phrases.ratio_writer(data), Column("Segment", "segment")
    rows = [part | {"who": " against ".join(map(label, part.get("extremes") or ())) or None} for part in found["parts"]]
    columns = [
        segment,
        size_column(data),
        Column("Verdict", "verdict"),
        Column("Worst finding", "worst_finding"),
        Column("Findings", "findings", count, minor=True),
        Column("Lowest ratio on one attribute", "impact_ratio", ratio, minor=True),
        Column("Of", "who", minor=True),
        Column("Note", "reason"),
    ]
    yield Table(f"Segments by {crossed(found['by'])}, worst first", columns, rows)
    groups = [
        row | {"segment": part["segment"], "group": label(row["levels"])}
        for part in found["parts"]
        for table in part["impact"]
        for row in phrases.named(table["groups"], table["by"])
    ]
    columns = [
        segment,
        Column("Group", "group"),
        size_column(data),
        Column("Rate", "rate", percent),
        Column("Ratio", "impact_ratio", ratio),
        interval(phrases.interval_title(data), "impact_ratio", decimal),
        Column("Verdict", "verdict"),
    ]
    yield Table("Selection rates in each segment", columns, groups, detail=True)
