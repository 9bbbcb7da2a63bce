"""Impact within strata, by stage and in the form of Local Law 144."""

from __future__ import annotations

from collections.abc import Iterator

from sparkfair.display import phrases
from sparkfair.display.blocks import Block, Column, Paragraph, Table, explanation, interval
from sparkfair.display.sections.impact import (
    hidden_note,
    lowest_pair,
    rate_columns,
    rate_rows,
    rate_table,
    ratio_chart,
    ratio_columns,
    verdict_columns,
)
from sparkfair.schema import Law144Data, ReportData, Row, StrataData, split_rows
from sparkfair.text import count, crossed, decimal, p_text, people, percent, ratio_text

_POOLING = {
    "reverses": "the gap turns the other way within strata",
    "hides": "pooling hides the gap",
    "creates": "most of the gap lies between strata",
}


def strata(data: ReportData) -> Iterator[Block | None]:
    if not (analyses := data.get("strata")):
        return
    yield explanation(
        f"People are compared only with others of the same {crossed(analyses[0]['strata'])}, and those comparisons "
        "are combined by the Mantel-Haenszel method. People whose stratum has nobody of the reference group cannot be "
        "compared. The gap left is the share of a significant pooled gap that remains within strata."
    )
    panels = [(crossed(part["by"]), phrases.named(part["groups"], part["by"])) for part in analyses]
    yield ratio_chart(data, "strata", "Impact ratios within strata", panels)
    for part in analyses:
        by, within = part["by"], part["strata"]
        group, rows = (
            Column(", ".join(by), "group"),
            [_with_pooling(row, part) for row in rate_rows(data, part["groups"], by)],
        )
        columns = [
            group,
            Column(f"{phrases.unit(data).title} compared", "compared_n", count),
            Column("Pooled", "crude_impact_ratio", phrases.ratio_writer(data)),
            *ratio_columns(data, "Within strata"),
            Column("Gap left", "remaining_share", lambda share: f"{share:.0%}" if share >= 0.005 else "none"),
            *verdict_columns(),
        ]
        notes = [f"There is no combined ratio, as {part['reason']}."] if part.get("reason") else []
        yield Table(
            f"Impact ratio by {crossed(by)}, within {crossed(within)}", columns, rows, notes + hidden_note(part)
        )
        columns = [
            group,
            Column("Pooled", "crude_odds_ratio", decimal),
            Column("Within strata", "odds_ratio", decimal),
            interval(phrases.interval_title(data), "odds_ratio", decimal),
            Column("Breslow-Day p", "log10_breslow_day_p", p_text),
        ]
        notes = ["A small Breslow-Day p says that the gap differs between strata."]
        yield Table(f"Odds ratio by {crossed(by)}, within {crossed(within)}", columns, rows, notes, detail=True)
        keys = [*within, *by]
        title = f"Selection rate by {crossed(by)} in each {crossed(within)}"
        yield Table(title, rate_columns(data, keys), rate_rows(data, part["tables"], keys), detail=True)


def _with_pooling(row: Row, part: StrataData) -> Row:
    if row["levels"] == part["reference"]:
        return row | {"remark": row["remark"] or "reference"}
    pooling = _POOLING.get(row.get("pooling", ""), row.get("pooling"))
    return row | {"remark": "; ".join(filter(None, [pooling, row["remark"], row.get("reason")])) or None}


def stages(data: ReportData) -> Iterator[Block]:
    for funnel in data.get("funnel") or ():
        columns = [
            Column("Stage", "stage"),
            Column("Entered", "entered", count),
            Column("Passed", "passed", count),
            Column("Lowest ratio", "lowest"),
            Column("Impact ratio", "impact_ratio", phrases.ratio_writer(data)),
            Column("Verdict", "verdict"),
        ]
        rows = [
            {"stage": "(all stages)", **step, "lowest": lowest_pair(step)}
            for step in (*funnel["stages"], funnel["overall"])
        ]
        yield Table(f"Each stage by {crossed(funnel['by'])}", columns, rows)
        yield from (rate_table(data, step, f"Passing {step['stage']}", detail=True) for step in funnel["stages"])


def law_144(data: ReportData) -> Iterator[Block]:
    if not (law := data.get("ll144")):
        return
    yield explanation("These tables have the form that New York City's rule, 6 RCNY 5-301, gives for a bias audit.")
    for table in law["tables"]:
        ratio = Column("Impact ratio", "impact_ratio", phrases.ratio_writer(data))
        columns = [Column(", ".join(table["by"]), "group"), *_law_144_columns(law), ratio, Column("Note", "reason")]
        unknown = [f"Not in this table, as their category is unknown: {people(table['unknown'] or 0)}."]
        rows = phrases.named(table["groups"], table["by"])
        yield Table(table["title"], columns, rows, unknown if table["unknown"] else [])
    yield from map(Paragraph, law["notes"])


def published_law_144(law: Law144Data) -> Iterator[Block]:
    """The same tables under the rule's own headings, with nothing left blank."""
    sex, race = law["tables"][-1]["by"]
    for table in law["tables"]:
        rows = []
        for levels, row in split_rows(table["groups"], table["by"]):
            ratio = f"undefined: {row['reason']}" if row["reason"] else ratio_text(row["impact_ratio"], 0.8)
            rows.append(
                row
                | {"sex": levels.get(sex), "race": levels.get(race), "ratio": "excluded" if row["excluded"] else ratio}
            )
        columns = [
            Column("Sex", "sex"),
            Column("Race/ethnicity", "race"),
            *_law_144_columns(law),
            Column("Impact ratio", "ratio", str),
        ]
        yield Table(
            table["title"], columns, rows, [f"Not included because their category is unknown: {table['unknown']:,}."]
        )
    yield from map(Paragraph, law["notes"])


def _law_144_columns(law: Law144Data) -> list[Column]:
    chosen = f"{'Below' if law.get('below') else 'Above'} the median" if law["method"] == "scoring" else "Selected"
    rate = Column(f"{law['method'].capitalize()} rate", "rate", percent)
    return [Column("Applicants", "n", count), Column(chosen, "selected", count), rate]
