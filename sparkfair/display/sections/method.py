"""How the report was made: gates, method, the account of the rows, and provenance."""

from __future__ import annotations

import json
from collections.abc import Iterator

from sparkfair.display.blocks import Block, Column, Facts, Paragraph, Table, explanation
from sparkfair.display.sections.impact import complement, rate_rows, verdict_columns
from sparkfair.errors import listing
from sparkfair.schema import ImpactData, ReportData
from sparkfair.text import count, crossed, percent
from sparkfair.verdicts import FLAGGED

_ROWS = {
    "analyzed": "Analyzed",
    "missing_outcome": "Left out: no outcome",
    "other_outcome": "Left out: neither favorable nor unfavorable",
    "total": "Total",
}


def gates(data: ReportData) -> Iterator[Block]:
    columns = [Column("Gate", "gate"), Column("Status", "status"), Column("Reason", "reason")]
    yield Table("Conditions that fail the run", columns, data.get("gates") or ())


def method(data: ReportData) -> Iterator[Block]:
    if not (rules := data.get("method")):
        return
    if rules["verdicts"]:
        yield Facts(list(rules["verdicts"].items()), detail=True)
    yield from map(explanation, rules["paragraphs"])
    yield explanation(
        "These are statistical indicators. They show where outcomes differ, not why, and draw no legal conclusion. "
        "With few people, a real gap can go undetected."
    )


def rows(data: ReportData) -> Iterator[Block]:
    if not (counted := data.get("rows")):
        return
    keys = ("analyzed", "total") if data["kind"] == "comparison" else _ROWS
    kinds = [{"group": _ROWS[key], "n": counted[key]} for key in keys]
    if "amounts" in data:
        kinds = [kinds[0], {"group": "Left out: no amount", "n": counted["total"] - counted["analyzed"]}, kinds[-1]]
    title = "Every row of the sample" if data.get("sample") else "Every row accounted for"
    notes = ["A filter chose these rows. Those that it did not choose are not counted here."] if filtered(data) else []
    yield Table(title, [Column("Rows", "group"), Column("Number", "n", count)], kinds, notes)
    yield from (_left_out(data, table) for table in data.get("left_out") or ())
    attributes = data.get("attributes") or ()
    if missing := [f"{a['name']}: {count(a['missing'])}" for a in attributes if a.get("missing")]:
        yield Paragraph(f"Analyzed as (missing), since the value is not known. {'; '.join(missing)}.")
    merged = [
        {"attribute": attribute["name"], "group": level, "spellings": listing(spellings)}
        for attribute in attributes
        for level, spellings in (attribute.get("merged") or {}).items()
    ]
    columns = [Column("Attribute", "attribute"), Column("Group", "group"), Column("Spellings", "spellings")]
    yield Table("Spellings merged into one group", columns, merged)


def filtered(data: ReportData) -> bool:
    return bool((data.get("provenance") or {}).get("filtered"))


def _left_out(data: ReportData, table: ImpactData) -> Table:
    columns = [
        Column(", ".join(table["by"]), "group"),
        Column("Rows", "n", count),
        Column("Left out", "left_out", count),
        Column("Share", "left_out_share", percent),
        *verdict_columns(),
    ]
    rows = [
        row | {"left_out": row["n"] - row["selected"], "left_out_share": complement(row["rate"])}
        for row in rate_rows(data, table["groups"], table["by"])
    ]
    flagged = table["verdict"] in FLAGGED
    return Table(f"Rows left out by {crossed(table['by'])}", columns, rows, detail=not flagged)


def provenance(data: ReportData) -> Iterator[Block]:
    if not (run := data.get("provenance")):
        return
    versions = ", ".join(f"{name} {version}" for name, version in run["versions"].items())
    facts = [("Data", run["source"]), ("Made", f"{run['created']}, in {run['seconds']:.1f} s"), ("Versions", versions)]
    if run.get("reader"):
        facts.append(("Read by", run["reader"]))
    for title, options in (("Counted with", data.get("spec")), ("Options", data.get("options"))):
        if options:
            facts.append((title, "; ".join(f"{k}: {json.dumps(v, ensure_ascii=False)}" for k, v in options.items())))
    yield Facts(facts, detail=True)
