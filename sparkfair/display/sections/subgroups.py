"""The subgroup searches."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

from sparkfair.display import phrases
from sparkfair.display.blocks import Block, Column, Facts, Paragraph, Table, explanation
from sparkfair.display.charts import Bars
from sparkfair.display.sections.impact import size_column
from sparkfair.schema import ReportData, Row
from sparkfair.text import count, crossed, decimal, discrepancy_text, joined, p_text, percent

_SEARCHES = {
    "msd": "largest gap",
    "disadvantaged": "largest shortfall",
    "clearest": "clearest gap",
    "worst_ratio": "lowest ratio",
    "others": "next largest",
    "false_negatives": "qualified but refused",
    "false_positives": "unqualified but selected",
}
_MOST_BARS = 6


def searches(data: ReportData) -> Iterator[Block | None]:
    found = data.get("subgroups") or ({"msd": data["msd"]} if data.get("msd") else {})
    rows = _rows(found)
    if not rows:
        return
    two_sample = data.get("kind") == "comparison"
    sides = ("sample A", "sample B") if two_sample else ("the favorable outcomes", "the unfavorable ones")
    yield explanation(
        f"The search covers every combination of the attributes. A subgroup's discrepancy is its share of {sides[0]} "
        f"less its share of {sides[1]}. The largest, without its sign, is the maximum subgroup discrepancy (MSD)."
    )
    if msd := found.get("msd"):
        yield from _maximum(msd, found.get("held_out"))
    if two_sample:
        yield from _shares(rows)
    else:
        yield from _rates(data, rows)
    if msd and msd.get("significant") and len(msd.get("contributions") or ()) > 1:
        columns = [
            Column("Without the condition", "condition"),
            size_column(data, "n_without"),
            Column("Share in A" if two_sample else "Rate", "rate_without", percent),
            Column("Discrepancy lost", "adds", discrepancy_text),
        ]
        yield Table("What each condition of the largest gap contributes", columns, msd["contributions"], detail=True)
    yield Table(
        "SQL that selects each subgroup", [Column("Subgroup", "group"), Column("SQL", "sql")], rows, detail=True
    )


def representation(data: ReportData) -> Iterator[Block]:
    for number, margin in enumerate((data.get("representation") or {}).get("margins") or ()):
        rows = [row | {"group": ", ".join(row["group"].values())} for row in margin["groups"]]
        rows.sort(key=lambda row: -abs(row["share"] - row["population_share"]))
        by, found = crossed(margin["by"]), _described(margin["msd"])
        if not number:
            pairs = [(row["group"], row["share"], row["population_share"]) for row in rows[:_MOST_BARS]]
            caption = f"The groups by {by} whose shares differ most from the population's."
            yield Bars("representation", caption, pairs, ("the data", "the population"), "share")
        columns = [
            Column(", ".join(margin["by"]), "group"),
            size_column(data),
            Column("Share", "share", percent),
            Column("In the population", "population_share", percent),
            Column("Ratio", "ratio", decimal),
            Column("Note", "reason"),
        ]
        note = f"Largest discrepancy: {discrepancy_text(found['value'])} for {found['rule']} ({found['remark']})."
        yield Table(f"The data against the population by {by}", columns, rows, [note])


_SOLVERS = {
    "presolve": "bounds on what each value can add",
    "milp": "a mixed-integer program, solved with OR-Tools",
    "branch and bound": "branch and bound",
}


def _proof(msd: Row) -> str:
    bound = discrepancy_text(msd["upper_bound"], up=True)
    if not msd["optimal"]:
        return f"NOT proved to be the maximum, which is at most {bound}"
    if msd.get("binned"):
        return (
            f"proved to be the maximum over bins of {joined(msd['binned'])}; between their edges it is at most {bound}"
        )
    return "proved to be the maximum"


def _maximum(msd: Row, held_out: Row | None) -> Iterator[Block]:
    if "upper_bound" not in msd:
        return
    facts = [("MSD", f"{discrepancy_text(msd['value'])}, {_proof(msd)}"), ("Subgroup", msd["rule"])]
    if solver := msd.get("solver"):
        facts.append(("Proved by", _SOLVERS[solver]))
    if msd.get("sampled"):
        facts.append(("Found in", "a subsample, and then measured on all rows"))
    if msd.get("interval"):
        confidence = f"{100 * (1 - msd['alpha']):.4g}% confidence"
        low, high = map(discrepancy_text, msd["interval"])
        facts.append(("In the population", f"from {low} to {high} ({confidence})"))
    if held_out and msd["significant"]:
        estimate = "{} ({} to {})".format(*map(_signed, (held_out["signed"], *held_out["interval"])))
        rule = "the same subgroup" if held_out["rule"] == msd["rule"] else held_out["rule"]
        facts.append(("Held out", f"half the rows gave {rule}, which has {estimate} in the other half"))
    if msd.get("tolerance") is not None:
        answers = {True: "no subgroup exceeds it", False: "exceeded", None: "not decided"}
        facts.append(("Tolerance", f"{msd['tolerance']:g}: {answers[msd['within_tolerance']]}"))
    yield Facts(facts)
    if not msd["significant"]:
        yield Paragraph("Some subgroup always comes out highest. A discrepancy of this size is within chance.")


def _shares(rows: Sequence[Row]) -> Iterator[Block]:
    sides = "sample A", "sample B"
    if clear := [row for row in rows if row.get("significant")][:_MOST_BARS]:
        pairs = [(row["rule"], row["favorable_share"], row["unfavorable_share"]) for row in clear]
        yield Bars(
            "subgroups", "The subgroups whose shares differ by more than chance explains.", pairs, sides, "share"
        )
    columns = [
        Column("Subgroup", "group"),
        Column(f"In {sides[0]}", "selected", count),
        Column(f"Share of {sides[0]}", "favorable_share", percent),
        Column(f"Share of {sides[1]}", "unfavorable_share", percent),
    ]
    yield Table("Subgroups found", [*columns, *_evidence()], rows)


def _described(found: Row) -> Row:
    remarks = []
    if "significant" in found:
        remarks = ["beyond chance" if found["significant"] else "within chance"]
        if not found["optimal"]:
            remarks.append("not proved optimal")
    if found.get("known"):
        remarks.append(f"among those with known {joined(found['known'])}")
    return found | {"group": found["rule"], "remark": ", ".join(remarks) or None}


def _rates(data: ReportData, rows: Sequence[Row]) -> Iterator[Block]:
    if clear := [row for row in rows if row.get("significant") and not row["errors"]][:_MOST_BARS]:
        pairs = [
            (f"{row['rule']} ({phrases.unit(data).counted(row['n'])})", row["rate"], row["rest_rate"]) for row in clear
        ]
        caption = "The subgroups whose rates differ from everyone else's by more than chance explains."
        yield Bars("subgroups", caption, pairs, ("the subgroup", "everyone else"), "rate of favorable outcomes")
    columns = [
        Column("Subgroup", "group"),
        Column("Found as", "search", minor=True),
        size_column(data),
        Column("Rate", "rate", percent),
        Column("Others", "rest_rate", percent),
        Column("Ratio", "impact_ratio", phrases.ratio_writer(data), minor=True),
    ]
    yield Table("Subgroups found", [*columns, *_evidence()], rows)


def _signed(discrepancy: float) -> str:
    return f"+{discrepancy_text(discrepancy)}" if discrepancy > 0 else discrepancy_text(discrepancy)


def _evidence() -> list[Column]:
    return [
        Column("Discrepancy", "signed", _signed, minor=True),
        Column("p", "log10_p", p_text, minor=True),
        Column("Note", "remark"),
    ]


def _rows(searched: Row) -> list[Row]:
    """One row for each distinct result, naming every search that arrived at it."""
    rows: dict[tuple[str, ...], Row] = {}
    for kind, title in _SEARCHES.items():
        results = searched.get(kind)
        again = [found for found in searched.get("findings") or () if found["kind"] == kind and found.get("known")]
        for found in filter(None, [*(results if isinstance(results, list) else [results]), *again]):
            errors = kind if kind.startswith("false_") else ""
            key = found["rule"], errors, *(found.get("known") or ())
            row = rows.setdefault(key, _described(found) | {"errors": errors, "searches": []})
            if "optimal" in found and title not in row["searches"]:
                row["searches"].append(title)
            if not found.get("optimal", True):
                row["remark"] = _described(found)["remark"]
            if found.get("impact_ratio") is not None:
                row["impact_ratio"] = round(found["impact_ratio"], 12)
    return [row | {"search": ", ".join(row["searches"]) or None} for row in rows.values()]
