"""The figures of the pay-transparency directive."""

from __future__ import annotations

from collections.abc import Callable, Iterator

from sparkfair.display.blocks import Block, Column, Paragraph, Table
from sparkfair.schema import ReportData
from sparkfair.text import amount_writer, percent


def pay_transparency(data: ReportData) -> Iterator[Block]:
    if not (part := data.get("pay_transparency")):
        return
    others = list(dict.fromkeys(row["group"] for row in part["figures"]))
    pay = amount_writer([row["men"] for row in part["figures"] if row["item"] == "a"])

    def table(items: str, named: str, write: Callable[[float], str], *notes: str) -> Table:
        columns = [
            Column("Item", "item"),
            Column(", ".join(part["strata"]), "stratum"),
            Column("Measure", "measure"),
            *[Column(part["sex"], "group")] * (len(others) != 1),
            Column(others[0] if len(others) == 1 else "Theirs", "value", write),
            Column(part["men"], "men", write),
            Column("Pay gap", "gap", "{:.1%}".format),
        ]
        rows = [
            row | {"item": f"({row['item']})", "stratum": row["stratum"] and ", ".join(row["stratum"].values())}
            for row in part["figures"]
            if row["item"] in items
        ]
        return Table(f"Directive (EU) 2023/970, article 9(1), {named}", columns, rows, notes)

    if part.get("suppressed"):
        yield Paragraph("Some figures are hidden to protect small groups, so this is not all that must be reported.")
    notes = [
        f"A pay gap is the figure of {part['men']} less the group's, as a share of the former. So it is positive "
        f"where {part['men']} is paid more."
    ]
    if not part["variable"]:
        notes.append("Items (b), (d) and (e), and the split of pay in (g), need the column of variable pay.")
    if not part["strata"]:
        notes.append("Item (g) needs the category of workers, in `strata`.")
    yield table("abcd", "(a) to (d)", pay, *notes)
    yield table("ef", "(e) and (f)", percent)
    yield table("g", "(g)", pay)
