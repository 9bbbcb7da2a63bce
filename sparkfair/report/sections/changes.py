"""How results changed over time, and how they would change under another practice."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

from sparkfair.report import phrases
from sparkfair.report.blocks import Block, Column, Data, Facts, Paragraph, Table, explanation
from sparkfair.report.charts import Line, Lines
from sparkfair.text import crossed, decimal, discrepancy_text, percent

_RATIO_TREND = "impact ratio by "
_MOST_LINES = 6


def history(data: Data) -> Iterator[Block | None]:
    if not (past := data.get("history")):
        return
    window, days = past["window"], past["days"]
    read = ", ".join(f"{len(days[kind]):,} {kind}" for kind in ("new", "changed", "removed"))
    facts = [("Window", f"{window['first']} to {window['last']}"), ("Days", f"{read}, {days['reused']:,} reused")]
    yield Facts([*facts, ("Compared with", past["previous"] or "nothing: this is the first run")])
    ratios = [trend for trend in past["trends"] if trend["name"].startswith(_RATIO_TREND)]
    ratios.sort(key=lambda trend: min((p["value"] for p in trend["points"] if p["value"] is not None), default=1))
    threshold = phrases.criteria_of(data)["threshold"]
    yield _trend("trends", "The lowest impact ratio in each run.", ratios, "impact ratio", threshold)
    distances = [trend for trend in past["trends"] if trend["name"] in ("MSD", "ℓ∞")]
    yield _trend("distance_trends", "The largest discrepancy and ℓ∞ distance in each run.", distances, "share", None)
    columns = [
        Column("Finding", "key"),
        Column("Status", "status"),
        Column("Since", "since"),
        Column("Severity", "verdict"),
        Column("Note", "note"),
    ]
    yield Table("Findings since the last run", columns, [c | {"verdict": c["severity"]} for c in past["changes"]])


def alternatives(data: Data) -> Iterator[Block]:
    if not (search := data.get("alternatives")):
        return
    yield explanation(
        "Each point is one cut-off, the same for everyone. An alternative has a higher impact ratio than current "
        f"practice and loses at most {search['max_loss']:g} in {search['utility']}. It is confirmed if that also holds "
        "on rows that played no part in choosing it."
    )
    yield Paragraph(search["summary"])
    keys = ("impact_ratio", "utility", "utility_low", "utility_high")
    lines = [Line(c["score"], *([p[key] for p in c["frontier"]] for key in keys)) for c in search["candidates"]]
    marked = [("current", search["current"]), *(("best, held out", a["held_out"]) for a in search["alternatives"][:1])]
    points = [(name, p["impact_ratio"], p["utility"]) for name, p in marked if p["impact_ratio"] is not None]
    caption = f"The best {search['utility']} that each score reaches at each impact ratio."
    caption += f" These are the first {_MOST_LINES} scores." * (len(lines) > _MOST_LINES)
    axis, threshold = f"impact ratio by {crossed(search['by'])}", phrases.criteria_of(data)["threshold"]
    yield Lines("frontier", caption, lines, axis, search["utility"], x_threshold=threshold, points=points)
    columns = [
        Column("Score", "score"),
        Column("Cut-off", "cutoff", str),
        Column("Impact ratio", "impact_ratio", phrases.ratio_writer(data)),
        Column("Gain", "ratio_gain", "{:+.3f}".format),
        Column(search["utility"].capitalize(), "utility", decimal),
        Column("Change", "utility_change", "{:+.4f}".format),
        Column("Note", "remark"),
    ]
    rows = [
        found["held_out"] | found | {"remark": "confirmed" if found["confirmed"] else "not confirmed"}
        for found in search["alternatives"]
    ]
    yield Table("Alternatives, on held-out rows", columns, rows)


def before_and_after(data: Data) -> Iterator[Block]:
    if not (compared := data.get("before_and_after")):
        return
    practices, ratio = compared["practices"], phrases.ratio_writer(data)
    columns = [
        Column("Practice", "name"),
        Column(compared["utility"].capitalize(), "utility", decimal),
        Column("Rate", "selection_rate", percent),
        *(Column(f"Ratio by {name}", f"by {name}", ratio) for name in practices[0]["impact_ratios"]),
        Column("Intersection", "intersection_ratio", ratio),
        Column("MSD", "msd", discrepancy_text),
    ]
    rows = [row | {f"by {name}": value for name, value in row["impact_ratios"].items()} for row in practices]
    yield Table("Each practice", columns, rows)
    yield from (Paragraph(row["finding"]) for row in practices if row["finding"])


def _trend(name: str, caption: str, trends: Sequence[Data], axis: str, threshold: float | None) -> Lines | None:
    days = sorted({point["day"] for trend in trends for point in trend["points"]})
    if len(days) < 2:
        return None
    lines = []
    for trend in trends:
        values = {point["day"]: point["value"] for point in trend["points"]}
        lines.append(Line(trend["name"].removeprefix(_RATIO_TREND), range(len(days)), [*map(values.get, days)]))
    caption += f" These are the {_MOST_LINES} lowest." * (len(lines) > _MOST_LINES)
    return Lines(name, caption, lines, "last day of the run", axis, x_names=days, y_threshold=threshold)
