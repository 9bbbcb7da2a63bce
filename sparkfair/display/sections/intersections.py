"""Selection rates by combinations of attributes."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator

from sparkfair.display import phrases
from sparkfair.display.blocks import DASH, Block, Column, Table, explanation
from sparkfair.display.charts import HeatMap, Tile
from sparkfair.display.sections.impact import importance, lowest_pair, rate_table, severity
from sparkfair.schema import ImpactData, ReportData, Row
from sparkfair.text import count, crossed
from sparkfair.verdicts import FLAGGED

_MOST_TILE_ROWS, _MOST_TILE_COLUMNS = 16, 7


def combinations(data: ReportData) -> Iterator[Block | None]:
    tables = [table for table in data.get("impact") or () if len(table["by"]) > 1]
    if not tables:
        return
    yield explanation(
        "Each attribute can look fair on its own while a combination of them does not. A flagged combination is a "
        "finding of its own only if none of its parts is flagged, or if it fares worse than they predict."
    )
    yield _heat_map(data, max(tables, key=severity))
    columns = [
        Column("Intersection", "group"),
        Column("Groups", "groups", count, minor=True),
        Column("Lowest ratio", "lowest"),
        Column("Impact ratio", "impact_ratio", phrases.ratio_writer(data)),
        Column("Verdict", "verdict"),
    ]
    if len(tables) > 1:
        yield Table("The lowest ratio in each intersection", columns, [_summary(table) for table in tables])
    yield from (rate_table(data, table, detail=len(tables) > 1) for table in tables)


def _summary(table: ImpactData) -> Row:
    lowest = lowest_pair(table) or table.get("reason")
    named = {"group": crossed(table["by"]), "groups": len(table["groups"]), "lowest": lowest}
    return named | {"impact_ratio": table.get("impact_ratio"), "verdict": table.get("verdict")}


def _heat_map(data: ReportData, table: ImpactData) -> HeatMap | None:
    by, groups = table["by"], phrases.named(table["groups"], table["by"])
    if not groups:
        return None
    across = by[-1]
    if len({row["levels"][across] for row in groups}) > _MOST_TILE_COLUMNS:
        across = min(by, key=lambda name: len({row["levels"][name] for row in groups}))
    places = [(tuple(v for k, v in row["levels"].items() if k != across), row["levels"][across]) for row in groups]

    def largest(side: int, most: int) -> list:
        """The largest lines, and the one that holds the worst verdict, in the table's order."""
        sizes: Counter = Counter()
        for place, row in zip(places, groups, strict=True):
            sizes[place[side]] += row["n"]
        worst = min(range(len(groups)), key=lambda i: importance(groups[i])[1:])
        kept = list(dict.fromkeys([places[worst][side], *(line for line, _ in sizes.most_common(most))]))[:most]
        return [line for line in sizes if line in kept]

    rows, columns = largest(0, _MOST_TILE_ROWS), largest(1, _MOST_TILE_COLUMNS)
    # A line may lack some columns, so their order is that of the attribute's own table.
    margins = (phrases.named(t["groups"], t["by"]) for t in data["impact"] if t["by"] == [across])
    order = {row["group"]: position for position, row in enumerate(next(margins, []))}
    columns.sort(key=lambda column: order.get(column, len(order)))
    tiles = {
        (rows.index(down), columns.index(over)): _tile(data, row)
        for (down, over), row in zip(places, groups, strict=True)
        if down in rows and over in columns
    }
    caption = f"Impact ratio and number of {phrases.unit(data).many} by {crossed(by)}."
    caption += " Significant gaps are orange."
    if len(tiles) < len(groups):
        caption += f" It shows {len(tiles):,} of {len(groups):,} groups: the largest, and the worst."
    return HeatMap("intersection", caption, [", ".join(row) for row in rows], columns, across, tiles)


def _tile(data: ReportData, row: Row) -> Tile:
    ratio = row.get("impact_ratio")
    faint = row.get("verdict") not in FLAGGED
    return Tile(ratio, DASH if ratio is None else phrases.ratio_writer(data)(ratio), count(row["n"]), faint)
