"""Selection rates by attribute, and the tables and charts of ratios that other sections share."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from sparkfair.display import phrases
from sparkfair.display.blocks import Block, Column, Table, explanation, interval
from sparkfair.display.charts import Estimate, Intervals
from sparkfair.schema import ImpactData, ReportData, Row, Suppressible
from sparkfair.text import count, crossed, decimal, p_text, percent
from sparkfair.verdicts import VERDICTS

ADVERSE = Column("Adverse", "adverse_ratio", "{:,.2f}".format)

_KEPT_IN_ORDER = 20
_MOST_PANELS, _MOST_ESTIMATES = 10, 40
_ROLES = {"reference": "reference", "small": "small group", "missing": "not known"}


def attributes(data: ReportData) -> Iterator[Block | None]:
    tables = [table for table in data.get("impact") or () if len(table["by"]) == 1]
    if not tables:
        return
    yield explanation(
        "A group's impact ratio is its rate of favorable outcomes divided by that of the reference group. "
        f"1 means the same rate, and a ratio under {phrases.threshold_name(data)} is flagged. The adverse ratio is the "
        "same for unfavorable outcomes: 2 means that the group has them twice as often."
    )
    panels = [(crossed(table["by"]), phrases.named(table["groups"], table["by"])) for table in tables]
    yield ratio_chart(data, "impact_ratios", "Impact ratios", panels)
    yield from (rate_table(data, table) for table in tables)


def bootstrap(data: ReportData) -> Iterator[Block]:
    if found := data.get("bootstrap"):
        columns = [
            Column(", ".join(found["by"]) or "Figure", "group"),
            Column("Estimate", "estimate", decimal),
            Column(f"{100 * found['confidence']:g}% interval", ("low", "high"), decimal),
            Column("Standard error", "standard_error", decimal),
            Column("Undefined in", "undefined", count),
            Column("Note", "reason"),
        ]
        title = f"{found['metric']}, from {found['resamples']:,} resamples"
        yield Table(title, columns, phrases.named(found["table"], found["by"]))


def rate_table(data: ReportData, table: ImpactData, title: str = "", *, detail: bool = False) -> Table:
    """The table of one `Impact`."""
    measure, ratio = table.get("measure", "selection rate"), table.get("impact_ratio")
    title = f"{title or measure.capitalize()} by {crossed(table['by'])}"
    title += ": " + ("" if ratio is None else f"impact ratio {phrases.ratio_writer(data)(ratio)}, ") + table["verdict"]
    notes = [f"No impact ratio is given, as {table['reason']}."] if table.get("reason") else []
    notes += hidden_note(table)
    rows = rate_rows(data, table["groups"], table["by"])
    return Table(title, rate_columns(data, table["by"]), rows, [*notes, *(table.get("notes") or ())], detail)


def hidden_note(table: Suppressible) -> list[str]:
    return ["Some groups are hidden. The verdict still counts them."] if table.get("suppressed") else []


def rate_columns(data: ReportData, by: Sequence[str]) -> list[Column]:
    return [
        Column(", ".join(by), "group"),
        Column("People", "people", count),
        size_column(data),
        Column("Favorable", "selected", count, minor=True),
        Column("Weighted rate" if (data.get("spec") or {}).get("weight") else "Rate", "rate", percent),
        *ratio_columns(data),
        ADVERSE,
        *verdict_columns(),
    ]


def size_column(data: ReportData, key: str = "n") -> Column:
    return Column("In sample" if data.get("sample") else phrases.unit(data).title, key, count)


def ratio_columns(data: ReportData, title: str = "Ratio") -> list[Column]:
    ratio = Column(title, "impact_ratio", phrases.ratio_writer(data))
    second = Column("Second estimate", "regression_ratio", phrases.ratio_writer(data))
    return [ratio, interval(phrases.interval_title(data), "impact_ratio", decimal), second]


def verdict_columns() -> list[Column]:
    return [
        Column("z", "compared_z", _standard_score, minor=True),
        Column("p", "log10_p", p_text, minor=True),
        Column("Adj. p", "log10_p_adjusted", p_text, minor=True),
        Column("Verdict", "verdict"),
        Column("Note", "remark", minor=True),
    ]


def rate_rows(data: ReportData, groups: Sequence[Row], by: Sequence[str]) -> list[Row]:
    """Named rows in their own order, or the worst first if there are too many to take in."""
    rows = [row | {"remark": _remark(data, row)} for row in phrases.named(groups, by)]
    return rows if len(rows) <= _KEPT_IN_ORDER else sorted(rows, key=importance)


def lowest_pair(table: ImpactData) -> str | None:
    """The two groups whose rates give a table's ratio."""
    pair = table.get("extremes")
    return " against ".join(", ".join(group.values()) for group in pair) if pair else None


def complement(rate: float | None) -> float | None:
    return None if rate is None else 1 - rate


def _standard_score(z: float) -> str:
    return f"{z:.2f}".replace("-0.00", "0.00") if abs(z) < 10 else f"{z:,.1f}"


def _remark(data: ReportData, row: Row) -> str | None:
    remarks = [_ROLES.get(row.get("role", ""))]
    if other := row.get("compared_with"):
        ratio = row.get("compared_ratio")
        figure = "" if ratio is None else f"a ratio of {phrases.ratio_writer(data)(ratio)} "
        instead = "" if row.get("role") == "reference" else ", not against the reference"
        remarks.append(f"the verdict is for {figure or 'the gap '}against {other}{instead}")
    return "; ".join(filter(None, remarks)) or None


def ratio_chart(
    data: ReportData, name: str, title: str, panels: Sequence[tuple[str, Sequence[Row]]]
) -> Intervals | None:
    """The ratios of each panel's rows, or of those that matter most."""
    drawable = [(heading, [r for r in rows if r.get("impact_ratio") is not None]) for heading, rows in panels]
    drawable = [(heading, rows) for heading, rows in drawable if rows]
    if not drawable:
        return None
    whole = len(drawable) <= _MOST_PANELS
    if not whole:
        drawable.sort(key=lambda panel: sorted(map(importance, panel[1]))[:2])
    most = min(_MOST_ESTIMATES // len(drawable[:_MOST_PANELS]), 12)
    drawn = []
    for heading, rows in drawable[:_MOST_PANELS]:
        if len(rows) > most:
            heading, rows = f"{heading} ({most} of {len(rows):,} groups)", sorted(rows, key=importance)[:most]
        drawn.append((heading, [_estimate(row) for row in rows]))
    caption = f"{title}, each with its {phrases.interval_title(data)}. The shaded side is under the threshold."
    caption += "" if whole else f" These are the {_MOST_PANELS} tables with the worst verdicts."
    return Intervals(name, caption, drawn, phrases.criteria_of(data)["threshold"], "impact ratio")


def _estimate(row: Row) -> Estimate:
    verdict = "reference" if row.get("role") == "reference" else row.get("verdict")
    ends = row.get("impact_ratio_low"), row.get("impact_ratio_high")
    return Estimate(row["group"], row["impact_ratio"], *ends, verdict)


def severity(judged: Mapping[str, Any]) -> int:
    return VERDICTS.index(judged["verdict"]) if judged.get("verdict") in VERDICTS else -1


def importance(row: Row) -> tuple[bool, int, float]:
    high = row.get("impact_ratio_high")
    return row.get("role") != "reference", -severity(row), float("inf") if high is None else high
