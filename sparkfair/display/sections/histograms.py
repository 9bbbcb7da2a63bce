"""The ℓ∞ test."""

from __future__ import annotations

from collections.abc import Iterator

from sparkfair.display.blocks import Block, Column, Paragraph, Table, explanation
from sparkfair.display.charts import Bars
from sparkfair.schema import LinfData, ReportData, Row
from sparkfair.text import count, counted, decimal, label, some
from sparkfair.verdicts import ROUNDING

_AGAINST = {"everyone": "everyone", "rest": "everyone else", "B": "sample B"}
_MOST_ROWS, _MOST_CELLS = 6, 6


def distances(data: ReportData) -> Iterator[Block]:
    test = data.get("linf")
    if not test:
        return
    comparisons = test.get("comparisons") or []
    compared = [row for row in comparisons if row["distance"] is not None]
    if not compared:
        yield Paragraph(f"No distance is given. {test['reason'] or ''}".strip())
        yield from _undecided(comparisons)
        return
    compared.sort(key=lambda row: _rank(row, test))
    yield explanation(_method(test, compared))
    yield Paragraph(_summary(test, compared, bool(data.get("suppression"))))
    if test["reason"]:
        yield Paragraph(test["reason"])
    yield from _undecided(comparisons)
    yield from _excess_in_words(test, compared[0])

    against, first = _AGAINST[test["against"]], compared[0]
    cells = [cell for cell in first["cells"] or () if None not in (cell["share"], cell["reference_share"])]
    if pairs := [(label(cell["levels"]), cell["share"], cell["reference_share"]) for cell in cells[:_MOST_CELLS]]:
        if test["against"] == "B":
            side, caption = "sample A", "The cells in which sample A differs most from sample B."
        else:
            side = first["subgroup"]
            caption = (
                f"Among people with the favorable outcome, the cells in which {side} differs most from {against}. "
                "Who applied can cause such differences."
            )
        yield Bars("linf", caption, pairs, (side, against), "share of the histogram")
    columns = [
        Column("Group", "subgroup"),
        Column("In sample A" if test["against"] == "B" else "Favorable", "n", count, minor=True),
        Column("Distance", "distance", decimal),
        Column("Margin", "distance_margin", decimal),
        Column("Excess", "excess", decimal),
        Column("Margin of excess", "excess_margin", decimal, minor=True),
        Column("Result", "result"),
        Column("Worst cell", "worst_levels", minor=_has_excess(compared)),
        Column("Cell of excess", "excess_levels"),
    ]
    rows = [row | _texts(row, test) for row in compared]
    yield Table(f"Distances from {against}", columns, rows[:_MOST_ROWS])
    yield Table("The other distances", columns, rows[_MOST_ROWS:], detail=True)


def _has_excess(rows: list[Row]) -> bool:
    return any(row.get("excess") is not None for row in rows)


def _distance_is_over(row: Row, test: LinfData) -> bool:
    return row["distance"] > test["delta"] if row["passed"] is None else not row["passed"]


def _exceeds(row: Row, test: LinfData) -> bool:
    return bool(row.get("beyond_chance")) and (row.get("excess") or 0) > test["delta"] + ROUNDING


def _method(test: LinfData, compared: list[Row]) -> str:
    distance = "The distance is the largest difference in the share of any one combination of attributes."
    if test["against"] == "B":
        text = f"Do the two samples have the same make-up? {distance}"
        excess = "The excess is the same, over the combinations in which no value is missing."
    else:
        text = (
            "Among people with the favorable outcome, does a group have the same make-up as "
            f"{_AGAINST[test['against']]}? {distance} Groups that differ among applicants have a distance "
            "even under a decision unrelated to these attributes, so a distance alone does not show bias."
        )
        excess = (
            "The excess is how far a combination's difference is from the one among all applicants, which such a "
            "decision would keep. It does not say why the decision departs from that."
        )
    if not _has_excess(compared):
        return f"{text} The margin is how far chance alone can move it."
    return (
        f"{text} {excess} It counts when it is over {test['delta']:g} and beyond chance, which is over its margin. "
        "The margins allow for all the comparisons together."
    )


def _summary(test: LinfData, compared: list[Row], suppressed: bool) -> str:
    known, delta = [row for row in compared if not row["missing"]], f"{test['delta']:g}"
    over = sum(_distance_is_over(row, test) for row in known)
    text = f"The distance is over {delta} in {over or 'none'} of {counted(len(known), 'comparison')}"
    text += " shown." if suppressed else "."
    measured = [row for row in known if None not in (row.get("excess"), row.get("beyond_chance"))]
    if not measured:
        cause = "" if test["against"] == "B" else " Who applied may explain a distance."
        return f"{text} No excess is given.{cause}"
    exceeding = sum(_exceeds(row, test) for row in measured)
    which = "them" if len(measured) == len(known) else f"the {len(measured):,} for which it is given"
    return f"{text} The excess is over {delta} and beyond chance in {exceeding or 'none'} of {which}."


def _undecided(comparisons: list[Row]) -> Iterator[Paragraph]:
    by_reason: dict[str, list[str]] = {}
    for row in comparisons:
        if row.get("undecided") and not row["missing"]:
            by_reason.setdefault(row.get("excess_reason") or "", []).append(row["subgroup"])
    for reason, subgroups in by_reason.items():
        yield Paragraph(f"Undecided, with no excess measured: {some(subgroups)}. {reason}".strip())


def _excess_in_words(test: LinfData, row: Row) -> Iterator[Paragraph]:
    """The four shares behind the leading excess, from which a reader can work it out."""
    cell = row.get("excess_cell")
    if test["against"] == "B" or row["missing"] or not _exceeds(row, test) or not cell or None in cell.values():
        return
    narrower = abs(cell["share"] - cell["reference_share"]) < abs(cell["fair_share"] - cell["fair_reference_share"])
    note = " The gap is narrower after the decision than before it." if narrower else ""
    yield Paragraph(
        f"Among people with the favorable outcome, {label(cell['levels'])} is {cell['share']:.1%} of "
        f"{row['subgroup']} and {cell['reference_share']:.1%} of {_AGAINST[test['against']]}. Among all applicants "
        f"it is {cell['fair_share']:.1%} and {cell['fair_reference_share']:.1%}. The two gaps differ by "
        f"{decimal(row['excess'])}, which is the excess.{note}"
    )


def _rank(row: Row, test: LinfData) -> tuple[bool, bool, bool, float]:
    """Clear excesses first. A tiny group's large figure says little, so the rest are set against their margins."""
    clear = bool(row.get("beyond_chance"))
    size, margin = row["distance"], row["margin"]
    if row.get("excess") is not None:
        size, margin = row["excess"], row.get("excess_margin")
    return row["missing"], not _exceeds(row, test), not clear, -size if clear else -size / (margin or 1)


def _texts(row: Row, test: LinfData) -> Row:
    def levels(cell: Row | None) -> str | None:
        return ", ".join(cell["levels"].values()) if cell else None

    result = _result(row, test)
    return {
        "result": f"{result} (not a known group)" if row["missing"] else result,
        "distance_margin": row["margin"] if row.get("excess") is None else None,
        "worst_levels": levels(row["worst_cell"]),
        "excess_levels": levels(row.get("excess_cell")),
    }


def _result(row: Row, test: LinfData) -> str:
    delta = f"{test['delta']:g}"
    if row.get("undecided"):
        return "undecided"
    if row.get("excess") is None or row.get("beyond_chance") is None:
        return f"distance {'over' if _distance_is_over(row, test) else 'within'} {delta}"
    if not row["beyond_chance"]:
        return "excess within chance"
    return f"excess {'over' if _exceeds(row, test) else 'within'} {delta}, beyond chance"
