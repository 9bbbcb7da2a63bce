"""How results would change under another practice."""

from __future__ import annotations

from collections.abc import Callable, Iterator

import numpy as np

from sparkfair.display import phrases
from sparkfair.display.blocks import Block, Column, Paragraph, Table, explanation, interval
from sparkfair.display.charts import Line, Lines
from sparkfair.schema import ReportData, Row
from sparkfair.text import count, crossed, decimal, discrepancy_text, label, percent, points, some
from sparkfair.values import name_of

_MOST_LINES, _POINTS_SHOWN = 6, 6


def alternatives(data: ReportData) -> Iterator[Block]:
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
    marked = [("current, all rows", search["current"])]
    marked += [("best, held out", found["held_out"]) for found in search["alternatives"][:1]]
    points = [(name, p["impact_ratio"], p["utility"]) for name, p in marked if p["impact_ratio"] is not None]
    caption = f"The best {search['utility']} that each score reaches at each impact ratio, on all rows."
    if len(lines) > _MOST_LINES:
        caption += f" These are the first {_MOST_LINES} scores."
    axis, threshold = f"impact ratio by {crossed(search['by'])}", phrases.criteria_of(data)["threshold"]
    yield Lines("frontier", caption, lines, axis, search["utility"], x_threshold=threshold, points=points)
    yield _held_out(data, search)
    yield _frontier(data, search)


def before_and_after(data: ReportData) -> Iterator[Block]:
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
        Column("Its subgroup", "subgroup", minor=True),
    ]
    rows = [row | {f"by {name}": value for name, value in row["impact_ratios"].items()} for row in practices]
    for row in rows:
        row["subgroup"] = row["rule"] if row["msd_significant"] or row["msd"] is None else "within chance"
    notes = []
    if reason := compared["reason"]:
        notes.append(f"{compared['utility'].capitalize()} and error rates are undefined: {reason}.")
    elif unlabelled := practices[0]["unlabelled"]:
        notes.append(
            f"{compared['utility'].capitalize()} and error rates leave out the rows with no label "
            f"({count(unlabelled)} under {practices[0]['name']}), and hold for all only if those are like the others."
        )
    if len({row["analyzed"] for row in practices} | {change["n"] for change in compared["changes"]}) > 1:
        notes.append("Each line here covers the rows with that decision. What follows covers only those with both.")
    yield Table("Each practice", columns, rows, notes)
    yield from (Paragraph(row["finding"]) for row in practices if row["finding"])
    for change in compared.get("changes", ()):
        yield Paragraph(change["summary"])
        yield from _changes(data, change)


def _changes(data: ReportData, change: Row) -> Iterator[Table]:
    rows = [row | {"who": label({row["attribute"]: row["group"]})} for row in change["groups"]]
    who, confidence = Column("Group", "who"), f"{100 * change['confidence']:g}% interval"

    def columns(measure: str, write: Callable[[float], str], difference: Callable[[float], str]) -> list[Column]:
        ends = [Column(when.capitalize(), f"{measure}_{when}", write) for when in ("before", "after")]
        return [
            *ends,
            Column("Change", f"{measure}_change", difference),
            interval(confidence, f"{measure}_change", difference),
        ]

    name = change["name"]
    moved = [
        Column(change["unit"].capitalize(), "n", count),
        Column("Gain", "gains", count),
        Column("Lose", "loses", count),
    ]
    yield Table(f"Selection rates under {name}", [who, *moved, *columns("rate", percent, points)], rows)
    if ratios := [row for row in rows if row["ratio_before"] is not None or row["ratio_after"] is not None]:
        figures = columns("ratio", phrases.ratio_writer(data), "{:+.3f}".format)
        yield Table(f"Impact ratios under {name}", [who, Column("Against", "reference"), *figures], ratios)
    for measure, title in (
        ("false_negative_rate", "Qualified but refused"),
        ("false_positive_rate", "Unqualified but selected"),
    ):
        if known := [row for row in rows if row.get(f"{measure}_before") is not None]:
            yield Table(f"{title} under {name}", [who, *columns(measure, percent, points)], known)


def _held_out(data: ReportData, search: Row) -> Table:
    columns = [
        Column("Score", "score"),
        Column("Cut-off", "cutoff", name_of),
        Column("Current ratio", "current_ratio", phrases.ratio_writer(data)),
        Column("New ratio", "impact_ratio", phrases.ratio_writer(data)),
        Column("Gain", "ratio_gain", "{:+.3f}".format),
        Column(search["utility"].capitalize(), "utility", decimal),
        Column("Change", "utility_change", "{:+.4f}".format),
        Column("At worst", "utility_change_low", "{:+.4f}".format),
        Column("Note", "remark"),
    ]
    rows = [
        found["held_out"]
        | found
        | {"current_ratio": found["current_held_out"]["impact_ratio"]}
        | {"remark": "confirmed" if found["confirmed"] else "not confirmed"}
        for found in search["alternatives"]
    ]
    notes = [
        "Each score is tested on its own random half of the rows that have it. So the current ratio differs from "
        "line to line, and from that on all rows. At worst is a lower confidence bound on the change."
    ]
    if search["rows"]["unlabelled"]:
        notes.append(
            f"{search['utility'].capitalize()} and its change cover only the rows with a label. The bound takes the "
            "others to be like those whose decision changes in the same way, and at their worst at scores that the "
            "labels do not reach."
        )
    return Table("Alternatives, on held-out rows", columns, rows, notes)


def _frontier(data: ReportData, search: Row) -> Table:
    """Current practice, and a few cut-offs from each score's frontier, evenly spaced in impact ratio."""
    rows = [search["current"] | {"score": "current"}]
    for frontier in (candidate["frontier"] for candidate in search["candidates"] if candidate["frontier"]):
        ratios = [point["impact_ratio"] or 0 for point in frontier]
        steps = np.searchsorted(ratios, np.linspace(ratios[0], ratios[-1], _POINTS_SHOWN))
        rows += [frontier[step] for step in np.unique(steps)]
    columns = [
        Column("Practice", "score"),
        Column("Cut-off", "cutoff", name_of),
        Column("Selects", "selection_rate", percent),
        Column(search["utility"].capitalize(), "utility", "{:.4f}".format),
        Column("Impact ratio", "impact_ratio", phrases.ratio_writer(data)),
        interval(f"{100 * (1 - search['alpha']):g}% interval", "ratio", decimal),
        Column("Lowest group", "lowest"),
    ]
    counted = search["rows"]
    notes = [
        f"{counted['analyzed']:,} of {counted['total']:,} rows have a current decision; "
        f"{counted['unlabelled']:,} of those have no label and are left out of {search['utility']}.",
        *(f"{c['missing_score']:,} rows have no {c['score']}." for c in search["candidates"] if c["missing_score"]),
    ]
    if search["left_out_groups"]:
        notes.append(f"Too small or unknown, so not in the impact ratio: {some(search['left_out_groups'], 5)}.")
    return Table(f"Current practice and the frontier by {crossed(search['by'])}, on all rows", columns, rows, notes)
