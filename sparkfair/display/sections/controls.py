"""Amounts, and gaps before and after controls."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator, Sequence
from typing import Any

from sparkfair.display import phrases
from sparkfair.display.blocks import Block, Column, Paragraph, Table, explanation, interval
from sparkfair.display.sections import gaps
from sparkfair.display.sections.impact import hidden_note, severity, size_column, verdict_columns
from sparkfair.schema import AdjustedData, AmountsData, ReportData, Row
from sparkfair.text import amount_writer, count, counted, crossed, decimal, joined, label, p_text, percent, points, some
from sparkfair.verdicts import CAUTION, FLAGGED, INVESTIGATE

_ROLES = {"reference": "reference", "small": "small group", "missing": "not known"}
_KEPT_IN_ORDER = 20
_MOST_EXPLAINED = 12
_FEW = 5


def amounts(data: ReportData) -> Iterator[Block | None]:
    if not (part := data.get("amounts")):
        return
    column, write, signed = part["column"], *_writers(part["groups"])
    yield explanation(
        f"A gap is a group's {column} less that of the reference, and its percentage is of the reference's. "
        f"{'Higher' if part['favorable'] == 'high' else 'Lower'} is better for a person, and a negative z is "
        "always to the group's harm. The verdict is on the mean."
    )
    yield gaps.of_amounts(data, part)
    for name, verdict in part["verdicts"].items():
        rows, group = _rows(part["groups"], name), Column(name, "group")
        hidden = _hidden_from(data, rows)
        yield Table(f"Mean {column} by {name}: {verdict}", [group, *_mean_columns(data, part)], rows, hidden)
        columns = [
            group,
            Column("Median", "median", write),
            Column("Gap", "median_gap", signed),
            interval(phrases.interval_title(data), "median_gap", signed),
            Column("Gap, %", "median_gap_share", _signed_percent),
        ]
        yield Table(f"Median {column} by {name}", columns, rows)
        yield _bands(part, name, write)
        within = [row | {"stratum": ", ".join(row["stratum"].values())} for row in _rows(part["within"], name)]
        columns = [Column(", ".join(part["strata"]), "stratum"), group, *_mean_columns(data, part)]
        title = f"Mean {column} by {name} in each {crossed(part['strata'])}"
        yield Table(title, columns, within, _hidden_from(data, within) if within else [])


def adjusted(data: ReportData) -> Iterator[Block | None]:
    if not (part := data.get("adjusted")) or not part["verdicts"]:
        return
    held = [row["control"] for row in part["controls"]]
    if len(part["verdicts"]) > 1:
        held.append("the other protected attributes")
    model = {"decision": "A logistic", "amount": "A linear", "log": "On the log scale, a linear"}[part["kind"]]
    subject = "the favorable outcome" if part["kind"] == "decision" else part["column"]
    yield Paragraph(f"{model} regression of {subject} holds {joined(held) if held else 'nothing else'} equal.")
    yield explanation(_READING[part["kind"]])
    yield gaps.of_adjusted(data, part)
    for verdicts in part["verdicts"]:
        name = verdicts["attribute"]
        rows, title = _rows(part["groups"], name), f"By {name}: {_both(verdicts)}"
        notes = [f"{row['group']} has no adjusted gap, as {row['reason']}." for row in rows if row["reason"]]
        notes = [*notes[:_MOST_EXPLAINED], *_hidden_from(data, rows)]
        yield Table(title, [Column(name, "group"), *_adjusted_columns(data, part)], rows, notes)
        if part["kind"] == "decision":
            columns = [
                Column(name, "group"),
                Column("Rate", "mean", percent),
                Column("Expected as reference", "expected", percent),
                Column("Ratio", "impact_ratio", phrases.ratio_writer(data)),
                Column("Adverse", "adverse_ratio", "{:,.2f}".format),
                Column("Raw odds ratio", "raw_odds_ratio", decimal, minor=True),
                Column("Adjusted odds ratio", "odds_ratio", decimal),
                interval(phrases.interval_title(data), "odds_ratio", decimal),
            ]
            if estimated := [row for row in rows if row["odds_ratio"]]:
                yield Table(f"Rates and odds of the favorable outcome by {name}", columns, estimated, [_limits(data)])
        yield _explained(part, name, rows)
    yield _controls(part)


def shortfall(data: ReportData) -> Iterator[Block]:
    if not (part := data.get("adjusted")) or not part["subgroup_verdict"]:
        return
    yield explanation(
        f"Each row is set against {_BASELINES[part['baseline']]}. The search covers every combination of the protected "
        "attributes for the subgroup that falls furthest short of that in all, and then for a smaller one that does so "
        "most clearly. Its p-value allows for the search."
    )
    if not (found := part["subgroup"]):
        yield Paragraph(f"The subgroup is hidden. Its verdict is {part['subgroup_verdict']}.")
        return
    if not found["attributes"]:
        yield Paragraph("No subgroup fares worse than expected.")
        return
    rows = [
        {"group": found["rule"], "verdict": part["subgroup_verdict"], **found},
        {"group": "everyone else", "observed": found["rest_observed"], "expected": found["rest_expected"]},
    ]
    scale = math.exp if part["kind"] == "log" else float
    write = percent if part["kind"] == "decision" else amount_writer([scale(found["observed"])])
    columns = [
        Column("Subgroup", "group"),
        size_column(data),
        Column("Observed", "observed", lambda mean: write(scale(mean))),
        Column("Expected", "expected", lambda mean: write(scale(mean))),
        Column("p", "log10_p", p_text),
        Column("Verdict", "verdict"),
    ]
    notes = ["The search stopped early, so a worse subgroup may exist." if not found["optimal"] else _PROVED]
    if part["baseline"] == "controls" and part["verdicts"]:
        notes.append(
            "What is expected here is what people with the same controls get over all groups. The adjusted gaps "
            "compare with the reference group alone, so their figures differ."
        )
    if found["binned"]:
        notes.append(f"It searched {joined(found['binned'])} in bins.")
    if not found["significant"]:
        notes.append("Some subgroup always comes last, and this one does by no more than chance explains.")
    yield Table("The subgroup that fares worst against expectation", columns, rows, notes)


def key_figures(data: ReportData) -> Iterator[tuple[str, str, str]]:
    """The widest gap to a group's harm, before and after controls. Small, unknown and hidden groups would mislead."""
    raw, part = data.get("amounts"), data.get("adjusted")
    harm = 1 if raw and raw["favorable"] == "low" else -1
    if raw and (widest := _widest(raw, harm)):
        in_units = raw["limits"]["units"] is not None or widest["gap_share"] is None
        gap = _writers(raw["groups"])[1](widest["gap"]) if in_units else _signed_percent(widest["gap_share"])
        yield f"Widest gap in mean {raw['column']}", gap, _against(raw, widest)
    if part and (widest := _widest(part, harm)):
        in_percent = part["kind"] == "amount" and part["limits"]["units"] is None and widest["gap_share"] is not None
        gap = _signed_percent(widest["gap_share"]) if in_percent else _gap_writer(part)(widest["gap"])
        yield "Widest gap after controls", gap, _against(part, widest)


def _hidden_from(data: ReportData, rows: Sequence[Row]) -> list[str]:
    lacks_some = "suppression" in data and sum(row["n"] for row in rows) < data["rows"]["analyzed"]
    return hidden_note({"suppressed": lacks_some})


def _widest(part: AmountsData | AdjustedData, harm: int) -> Row | None:
    rows = [] if part.get("suppressed") else part["groups"]
    behind = [row for row in rows if row["role"] == "compared" and harm * (row["gap"] or 0) > 0]
    return max(behind, key=lambda row: harm * row["gap"], default=None)


def _against(part: AmountsData | AdjustedData, row: Row) -> str:
    name = row["attribute"]
    reference = next(other for other in part["groups"] if (other["attribute"], other["role"]) == (name, "reference"))
    chance = "" if row["significant"] else ", within chance"
    return f"{label({name: row['group']})} against {label({name: reference['group']})}{chance}"


def cautions(data: ReportData) -> Iterator[str]:
    """For the opening: both verdicts, near proxies, and what chance could explain."""
    part, raw = data.get("adjusted"), data.get("amounts")
    if part and part["verdicts"]:
        both = " ".join(f"By {row['attribute']}: {_both(row)}." for row in part["verdicts"])
        yield f"{both} A control does not by itself justify a gap: it must be a legitimate reason, free of bias."
        verdicts = [(row["raw"], row["adjusted"]) for row in part["verdicts"]]
        if part["kind"] == "decision" and any(after == INVESTIGATE != before for before, after in verdicts):
            yield (
                "After controls the limit covers the unfavorable outcome too, so a graver verdict need not mean a "
                "wider gap."
            )
        if part["decided"] == "controls":
            yield "The controls alone tell every outcome, so any gap comes from them and none is left to adjust."
        if near := [
            f"{p['control']}, for {label({p['attribute']: p['group']})}" for p in part["proxies"] if p["near_proxy"]
        ]:
            yield f"A control that is a near proxy of a group can explain a gap away. These are: {some(near, 6)}."
    sizes = [row.get("people") or row["n"] for row in (*raw["groups"], *raw["within"])] if raw else []
    if raw and min(sizes, default=_FEW) < _FEW:
        yield (
            f"Some groups have under {_FEW} people, whose own {raw['column']} a reader may be able to tell. Before "
            "this report is shared, run it with `suppress_below`."
        )
    for section, when in ((raw, ""), (part, " after controls")):
        rows = [row for row in section["groups"] if row["verdict"] == CAUTION] if section else []
        if named := [label({row["attribute"]: row["group"]}) for row in rows]:
            yield f"Past the limit{when}, but chance could explain it: {some(named)}."


_PROVED = "The search was exact."
_BASELINES = {
    "controls": "what a regression on the controls alone expects of it",
    "expected": "its value in the column of expectations",
    "mean": "the mean of all rows",
}
_READING = {
    "decision": "The adjusted gap is the average marginal effect over the group's own members: their rate, less what "
    "the model expects of the same people in the reference group. The ratio divides those two rates, and the adverse "
    "ratio does the same for the unfavorable outcome.",
    "amount": "The adjusted gap is the group's coefficient, and its percentage is of what the same people would have "
    "in the reference group. Standard errors are robust.",
    "log": "Gaps are between geometric means, so the raw one differs from the gap between plain means. Standard errors "
    "are robust.",
}


def _limits(data: ReportData) -> str:
    threshold = phrases.criteria_of(data)["threshold"]
    return (
        f"After controls, a gap is past the limit if the ratio is under {threshold:g} or the adverse ratio over "
        f"{1 / threshold if threshold else math.inf:.3g}. For the odds of the unfavorable outcome, divide 1 by an "
        "odds ratio."
    )


def _signed_percent(share: float) -> str:
    return f"{round(share, 3) + 0:+.1%}"  # adding 0 drops the sign of a negative zero


def _both(verdicts: Row) -> str:
    return f"{verdicts['raw']} before controls, and {verdicts['adjusted']} after"


def _rows(rows: Sequence[Row], attribute: str) -> list[Row]:
    def remark(row: Row) -> str | None:
        other = row["compared_with"] and f"the verdict is for the gap against {row['compared_with']}"
        return "; ".join(filter(None, [_ROLES.get(row["role"]), other])) or None

    own = [row | {"remark": remark(row)} for row in rows if row["attribute"] == attribute]
    return own if len(own) <= _KEPT_IN_ORDER else sorted(own, key=lambda row: -severity(row))


def _writers(groups: Sequence[Row]) -> tuple[Callable[[float], str], Callable[[float], str]]:
    means = [row["mean"] for row in groups]
    return amount_writer(means), amount_writer(means, signed=True)


def _mean_columns(data: ReportData, part: AmountsData) -> list[Column]:
    write, signed = _writers(part["groups"])
    return [
        Column("People", "people", count),
        size_column(data),
        Column("Mean", "mean", write),
        Column("Gap", "gap", signed),
        interval(phrases.interval_title(data), "gap", signed),
        Column("Gap, %", "gap_share", _signed_percent),
        *verdict_columns(),
    ]


def _bands(part: AmountsData, name: str, write: Callable[[float], str]) -> Table:
    rows: dict[str, Row] = {}
    for row in part["bands"]:
        if row["attribute"] == name:
            rows.setdefault(row["group"], {"group": row["group"]})[row["band"]] = row["share"]
    bands = dict.fromkeys(row["band"] for row in part["bands"])
    columns = [Column(name, "group"), *(Column(band.capitalize(), band, percent) for band in bands)]
    notes = ["Each column divides one band among the groups."] if rows else []
    if rows and part["quartiles"]:
        notes[0] += f" The bands meet at {joined([write(cut) for cut in part['quartiles']])}."
    return Table(f"Share of each quartile band of {part['column']}, by {name}", columns, list(rows.values()), notes)


def _gap_writer(part: AdjustedData) -> Callable[[Any], str]:
    if part["kind"] == "log":
        return lambda gap: _signed_percent(math.expm1(gap))
    return points if part["kind"] == "decision" else _writers(part["groups"])[1]


def _adjusted_columns(data: ReportData, part: AdjustedData) -> list[Column]:
    write = _gap_writer(part)
    return [
        size_column(data),
        Column("Raw gap", "raw_gap", write),
        Column("Raw verdict", "raw_verdict", minor=True),
        Column("Adjusted gap", "gap", write),
        interval(phrases.interval_title(data), "gap", write),
        *([Column("Gap, %", "gap_share", _signed_percent)] if part["kind"] == "amount" else []),
        *verdict_columns(),
    ]


def _explained(part: AdjustedData, name: str, groups: Sequence[Row]) -> Table:
    """The groups with a raw gap beyond chance are told first, and only they have shares."""
    write = _gap_writer(part) if part["kind"] != "log" else "{:+.3f}".format
    rows, flagged = [], False
    for group in sorted(groups, key=lambda row: -severity({"verdict": row["raw_verdict"]}))[:_MOST_EXPLAINED]:
        own = [row for row in part["explained"] if (row["attribute"], row["group"]) == (name, group["group"])]
        is_flagged = group["raw_verdict"] in FLAGGED
        if own and (is_flagged or not flagged):
            left = {"group": group["group"], "control": "(not explained)", "part": group["gap"]}
            own = [*sorted(own, key=lambda row: -abs(row["part"])), left]
            rows += [row | {"share": row["part"] / group["raw_gap"] if is_flagged else None} for row in own]
            flagged |= is_flagged
    columns = [
        Column(name, "group"),
        Column("Goes with", "control"),
        Column("Log points" if part["kind"] == "log" else "Part of the raw gap", "part", write),
        Column("Share", "share", lambda share: f"{share:.0%}".replace("-0%", "0%")),
    ]
    notes = ["A negative share works against the gap."] if any((row["share"] or 0) <= -0.005 for row in rows) else []
    return Table(f"What accounts for the raw gaps by {name}", columns, rows, notes, detail=not flagged)


def _controls(part: AdjustedData) -> Table:
    rows = []
    for control in part["controls"]:
        own = [row for row in part["proxies"] if row["control"] == control["control"]]
        closest = max(own, key=lambda row: row["strength"], default=None)
        remarks: list[Any] = [
            control["redundant"] and "adds nothing, being constant or following from other controls",
            control["unknown"] and f"not known in {counted(control['unknown'], 'row')}, taken as a level of their own",
            control["settled"] and f"its level alone tells the outcome of {counted(control['settled'], 'row')}",
            closest and closest["near_proxy"] and f"a near proxy of {label({closest['attribute']: closest['group']})}",
        ]
        kind = control["kind"] + (f", {counted(control['levels'], 'level')}" if control["levels"] else "")
        remark = "; ".join(filter(None, remarks)) or None
        rows.append(control | {"kind": kind, "strength": closest and closest["strength"], "remark": remark})
    columns = [
        Column("Control", "control"),
        Column("Read as", "kind"),
        Column("Proxy", "strength", "{:.2f}".format),
        Column("Note", "remark"),
    ]
    notes = (
        ["Proxy runs from 0 to 1: how well the control alone tells a group from its reference."]
        if part["proxies"]
        else []
    )
    return Table("The controls", columns, rows, notes)
