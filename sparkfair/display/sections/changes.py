"""How results changed over time."""

from __future__ import annotations

import bisect
from collections.abc import Iterator, Sequence

from sparkfair.display import phrases
from sparkfair.display.blocks import Block, Column, Facts, Table
from sparkfair.display.charts import Line, Lines
from sparkfair.schema import ReportData, Row

_MOST_LINES = 6


def history(data: ReportData) -> Iterator[Block | None]:
    if not (past := data.get("history")):
        return
    window, days = past["window"], past["days"]
    read = ", ".join(f"{len(days[kind]):,} {kind}" for kind in ("new", "changed", "removed"))
    facts = [("Window", f"{window['first']} to {window['last']}"), ("Days", f"{read}, {days['reused']:,} reused")]
    yield Facts([*facts, ("Compared with", past["previous"] or "nothing: this is the first run")])
    falls = (past.get("watch") or {}).get("changes", ())
    began = min((fall["first"] for fall in falls), default=None)
    ratios = [trend for trend in past["trends"] if trend["kind"] == "impact_ratio"]
    ratios.sort(key=lambda trend: min((p["value"] for p in trend["points"] if p["value"] is not None), default=1))
    threshold = phrases.criteria_of(data)["threshold"]
    yield _trend("trends", "The lowest impact ratio in each run.", ratios, "impact ratio", threshold, began)
    daily = [{"label": fall["who"], "points": fall["points"]} for fall in falls]
    caption = "The selection rate of each group that has fallen, over everyone else's, day by day."
    yield _trend("falls", caption, daily, "ratio to everyone else", threshold, began, "day")
    distances = [trend for trend in past["trends"] if trend["kind"] == "distance"]
    yield _trend("distance_trends", "The largest discrepancy and ℓ∞ distance in each run.", distances, "share", None)
    columns = [
        Column("Finding", "key"),
        Column("Status", "status"),
        Column("Since", "since"),
        Column("Severity", "verdict"),
        Column("Note", "note"),
    ]
    yield Table("Findings since the last run", columns, [c | {"verdict": c["severity"]} for c in past["changes"]])


def _trend(
    name: str,
    caption: str,
    trends: Sequence[Row],
    axis: str,
    threshold: float | None,
    began: str | None = None,
    x_axis: str = "last day of the run",
) -> Lines | None:
    days = sorted({point["day"] for trend in trends for point in trend["points"]})
    if len(days) < 2:
        return None
    lines = []
    for trend in trends:
        values = {point["day"]: point["value"] for point in trend["points"]}
        lines.append(Line(trend["label"], range(len(days)), [*map(values.get, days)]))
    if len(lines) > _MOST_LINES:
        caption += f" These are the {_MOST_LINES} lowest."
    mark = bisect.bisect_left(days, began) - 0.5 if began and days[0] < began else None
    if began:
        caption += f" A fall began on {began}{'' if mark is None else ', at the upright line'}."
    return Lines(name, caption, lines, x_axis, axis, x_names=days, x_threshold=mark, y_threshold=threshold)
