"""Charts of the gaps in an amount, and of gaps before and after controls."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence

from sparkfair.display import phrases
from sparkfair.display.charts import Estimate, Gap, Gaps
from sparkfair.display.sections.impact import severity
from sparkfair.schema import AdjustedData, AmountsData, ReportData, Row

_MOST_PANELS, _MOST_GAPS, _MOST_IN_PANEL = 8, 32, 12


def of_amounts(data: ReportData, part: AmountsData) -> Gaps | None:
    """In percent if the limit is a share, so that one line marks it for every attribute."""
    units, rows = part["limits"]["units"], [row for row in part["groups"] if row["gap"] is not None]
    in_percent = units is None and all(row["gap_share"] is not None for row in rows)
    key, scale = ("gap_share", _hundredfold) if in_percent else ("gap", float)
    limit = 100 * part["limits"]["share"] if in_percent else units
    caption = f"The gap in mean {part['column']} from the reference, with its {phrases.interval_title(data)}."
    return _chart(
        "amount_gaps",
        caption + (" The shaded side is past the limit." if limit else ""),
        part["groups"],
        lambda row: Gap(row["group"], _estimate(row, key, scale)),
        f"gap in mean {part['column']}{', %' * in_percent}",
        limit and (-limit if part["favorable"] == "high" else limit),
    )


def of_adjusted(data: ReportData, part: AdjustedData) -> Gaps | None:
    """It marks no limit, as that is a share of what is expected, which differs from group to group."""
    axis, scale = {
        "decision": ("gap in the favorable outcome's rate, points", _hundredfold),
        "amount": (f"gap in mean {part['column']}", float),
        "log": (f"gap in {part['column']}, %", lambda gap: 100 * math.expm1(gap)),
    }[part["kind"]]
    raw = _raw_intervals(data, part)

    def gap(row: Row) -> Gap:
        before = row | raw.get((row["attribute"], row["group"]), {})
        return Gap(row["group"], _estimate(row, "gap", scale), _estimate(before, "raw_gap", scale))

    caption = f"Gaps from the reference, before and after controls. A line is a {phrases.interval_title(data)}."
    if any(before and before.low is None for before in (gap(row).raw for row in part["groups"])):
        caption += " Where a raw gap has none, it was not worked out."
    return _chart("adjusted_gaps", caption, part["groups"], gap, axis, None)


def _raw_intervals(data: ReportData, part: AdjustedData) -> dict[tuple[str, str], Row]:
    """Those of the report's own raw tables, which have the same reference. None of them is on the log scale."""
    if part["kind"] == "amount":
        key, rows = "gap", data["amounts"]["groups"] if data.get("amounts") else []
    else:
        margins = [table for table in data.get("impact") or () if len(table["by"]) == 1]
        key = "parity_difference"
        rows = [row | {"attribute": t["by"][0]} for t in margins for row in phrases.named(t["groups"], t["by"])]
    ends = ("_low", "_high")
    return {(row["attribute"], row["group"]): {f"raw_gap{end}": row.get(key + end) for end in ends} for row in rows}


def _hundredfold(share: float) -> float:
    return 100 * share


def _estimate(row: Row, key: str, scale: Callable[[float], float]) -> Estimate | None:
    if row.get(key) is None:
        return None
    ends = [row.get(f"{key}_{end}") for end in ("low", "high")]
    low, high = (None, None) if None in ends else map(scale, ends)  # type: ignore[arg-type]
    return Estimate(row["group"], scale(row[key]), low, high, row["verdict"])


def _chart(
    name: str, caption: str, groups: Sequence[Row], gap_of: Callable[[Row], Gap], axis: str, limit: float | None
) -> Gaps | None:
    """Every group that has a gap, or those with the worst verdicts."""
    references = {row["attribute"]: row["group"] for row in groups if row["role"] == "reference"}
    panels: dict[str, list[tuple[int, Gap]]] = {}
    for row in groups:
        if (gap := gap_of(row)).estimate or gap.raw:
            gravity = max(severity(row), severity({"verdict": row.get("raw_verdict")}))
            panels.setdefault(row["attribute"], []).append((gravity, gap))
    names = list(panels)
    if len(names) > _MOST_PANELS:
        names = sorted(names, key=lambda name: -max(gravity for gravity, _ in panels[name]))[:_MOST_PANELS]
        caption += f" These are the {_MOST_PANELS} attributes with the worst verdicts."
    drawn = []
    for attribute in names:
        heading = f"{attribute}, against {references[attribute]}" if attribute in references else attribute
        own, most = panels[attribute], min(_MOST_GAPS // len(names), _MOST_IN_PANEL)
        if len(own) > most:
            heading, own = f"{heading} ({most} of {len(own):,} groups)", sorted(own, key=lambda each: -each[0])[:most]
        drawn.append((heading, [gap for _, gap in own]))
    return Gaps(name, caption, drawn, axis, limit) if drawn else None
