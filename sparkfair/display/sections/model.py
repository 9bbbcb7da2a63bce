"""A model's errors, scores and features."""

from __future__ import annotations

import dataclasses
import itertools
from collections.abc import Iterator, Sequence

from sparkfair.display import phrases
from sparkfair.display.blocks import Block, Column, Paragraph, Table, explanation, interval
from sparkfair.display.charts import Line, Lines
from sparkfair.display.sections.impact import (
    ADVERSE,
    complement,
    hidden_note,
    rate_rows,
    rate_table,
    ratio_chart,
    ratio_columns,
    size_column,
    verdict_columns,
)
from sparkfair.schema import ErrorRatesData, ImpactData, ReportData, ScoresData
from sparkfair.text import count, crossed, decimal, joined, label, percent, points
from sparkfair.verdicts import FLAGGED

_MOST_CURVES = 5


def error_rates(data: ReportData) -> Iterator[Block | None]:
    if not (analyses := data.get("error_rates")):
        return
    yield explanation(
        "The label says who was qualified. The true positive rate is the share of the qualified who had the favorable "
        "outcome, and the false positive rate that of the unqualified. Only those two decide a verdict. The added gap "
        "is the group's gap in outcomes less its gap in the label."
    )
    if notes := dict.fromkeys(note for part in analyses for note in part.get("notes") or ()):
        yield Paragraph(" ".join(notes))
    panels = [(crossed(a["by"]), phrases.named(a["true_positive_rate"]["groups"], a["by"])) for a in analyses]
    yield ratio_chart(data, "error_rates", "Ratios of true positive rates", panels)
    for part in analyses:
        hits, false_alarms = part["true_positive_rate"], part["false_positive_rate"]
        if any(row["rate"] is not None for row in hits["groups"]):
            yield _refused(data, hits)
        if any(row["rate"] is not None for row in false_alarms["groups"]):
            flagged = false_alarms["verdict"] in FLAGGED
            table = rate_table(data, false_alarms, "Unqualified people with the favorable outcome,", detail=not flagged)
            yield dataclasses.replace(table, columns=[column for column in table.columns if column is not ADVERSE])
        yield _side_by_side(data, part)


def _refused(data: ReportData, hits: ImpactData) -> Table:
    columns = [
        Column(", ".join(hits["by"]), "group"),
        Column("Qualified", "n", count),
        Column("Refused", "false_negative_rate", percent),
        ADVERSE,
        *ratio_columns(data, "Impact ratio"),
        *verdict_columns(),
    ]
    rows = [
        row | {"false_negative_rate": complement(row["rate"])} for row in rate_rows(data, hits["groups"], hits["by"])
    ]
    title = f"Qualified people who were refused, by {crossed(hits['by'])}: {hits['verdict']}"
    return Table(title, columns, rows, [*hidden_note(hits), *(hits.get("notes") or ())])


def _side_by_side(data: ReportData, part: ErrorRatesData) -> Table:
    columns = [
        Column(", ".join(part["by"]), "group"),
        size_column(data),
        Column("Qualified", "label_rate", percent),
        Column("True pos.", "true_positive_rate", percent),
        Column("False pos.", "false_positive_rate", percent),
        Column("Precision", "precision", percent),
        Column("Accuracy", "accuracy", percent),
        Column("Added gap", "model_gap", points),
        Column("Note", "reason"),
    ]
    gaps = {
        "Equal opportunity": part["equal_opportunity_difference"],
        "Equalized odds": part["equalized_odds_difference"],
    }
    notes = [f"{name} difference: {decimal(gap)}." for name, gap in gaps.items() if gap is not None]
    if part["unlabeled"]:
        notes.append(f"Left out, with no label: {phrases.unit(data).counted(part['unlabeled'])}.")
    title = f"Error rates by {crossed(part['by'])}: {part['verdict']}"
    return Table(title, columns, phrases.named(part["groups"], part["by"]), [" ".join(notes)] if notes else [])


def scores(data: ReportData) -> Iterator[Block | None]:
    if not (analyses := data.get("scores")):
        return
    yield explanation(
        "The standardized difference is a group's mean score less the reference's, in standard deviations. AUC is the "
        "chance that a qualified member of the group is ranked ahead of an unqualified one. The calibration gap is "
        "the share qualified less the predicted chance. A group is understated if it is qualified more often than "
        "everyone is at the same scores."
    )
    if notes := dict.fromkeys(note for part in analyses for note in part.get("notes") or ()):
        yield Paragraph(" ".join(notes))
    yield _calibration(analyses[0])
    yield _cutoffs(data, analyses)
    for part in analyses:
        group, rows = Column(", ".join(part["by"]), "group"), rate_rows(data, part["groups"], part["by"])
        columns = [
            group,
            size_column(data),
            Column("Mean", "mean", lambda mean: f"{mean:,.4f}" if abs(mean) < 10 else f"{mean:,.2f}"),
            Column("Std. difference", "standardized_difference", decimal),
            interval(phrases.interval_title(data), "standardized_difference", decimal),
            *verdict_columns(),
        ]
        remarks = [f"{part['favorable'].capitalize()} scores are favorable."]
        if part["unscored"]:
            remarks.append(f"Left out, with no score: {phrases.unit(data).counted(part['unscored'])}.")
        yield Table(f"Scores by {crossed(part['by'])}", columns, rows, [" ".join(remarks), *hidden_note(part)])
        if any(row.get("understatement") is not None for row in rows):
            columns = [
                group,
                Column("AUC", "auc", decimal),
                interval(phrases.interval_title(data), "auc", decimal),
                Column("Flag on AUC", "auc_verdict"),
                Column("Calibration gap", "calibration_gap", points),
                Column("Understated by", "understatement", points),
                Column("Flag on calibration", "calibration_verdict"),
            ]
            remarks = [] if part["exact"] else ["Scores were rounded to a fine grid."]
            yield Table(f"How well the score works, by {crossed(part['by'])}", columns, rows, remarks)


def root_causes(data: ReportData) -> Iterator[Block]:
    if not (causes := data.get("root_causes")):
        return
    yield explanation(
        "Proxy strength runs from 0, where a feature says nothing about the attribute, to 1, where it gives it away. "
        "A feature accounts for the part of a gap that goes when people are compared at equal values of it. Related "
        "features overlap, so the parts need not add up, and none of this proves a cause."
    )
    columns = [
        Column("Feature", "feature"),
        Column("Proxy strength", "proxy", decimal),
        Column("Accounts for", "explained", points),
        Column("Share of the gap", "explained_share", "{:.0%}".format),
        Column("Note", "reason"),
    ]
    for part in causes["attributes"]:
        title, notes = f"Features and {part['attribute']}", []
        if part["gap"] is not None:
            title += f": {part['disadvantaged']} against {part['reference']}, {points(part['gap'])}"
        if part["model_gap"] is not None:
            notes = [
                f"The label's own gap is {points(part['label_gap'])}. The decisions add {points(part['model_gap'])}."
            ]
        yield Table(title, columns, part["features"], notes)


def _cutoffs(data: ReportData, analyses: Sequence[ScoresData]) -> Lines | None:
    lines: list[Line] = []
    references: dict[str, None] = {}
    for part in (part for part in analyses if len(part["by"]) == 1):
        for _, group in itertools.groupby(
            phrases.named(part.get("cutoffs") or (), part["by"]), lambda row: row["group"]
        ):
            rows = list(group)
            references[label(part["reference"] or {})] = None
            lines.append(
                Line(label(rows[0]["levels"]), [100 * row["share"] for row in rows], [row["ratio"] for row in rows])
            )
    if not lines:
        return None
    lines.sort(key=lambda line: sum(1.0 if ratio is None else ratio for ratio in line.y) / len(line.y))
    caption = (
        f"The impact ratio that each cut-off on the score would give, against {joined(list(references), 'or')}. "
        "It is least certain where few are selected."
    )
    if len(lines) > _MOST_CURVES:
        caption += f" These are the {_MOST_CURVES} lowest groups."
    threshold, axes = phrases.criteria_of(data)["threshold"], ("percent of everyone selected", "impact ratio")
    return Lines("cutoffs", caption, lines[:_MOST_CURVES], *axes, y_threshold=threshold)


def _calibration(part: ScoresData) -> Lines | None:
    bins = phrases.named(part.get("calibration") or (), part["by"])
    curves = [list(rows) for _, rows in itertools.groupby(bins, key=lambda row: row["group"])]
    curves.sort(key=lambda rows: -sum(row["n"] for row in rows))
    keys = ("mean_score", "label_rate", "label_rate_low", "label_rate_high")
    lines = [Line(rows[0]["group"], *([row[key] for row in rows] for key in keys)) for rows in curves[:_MOST_CURVES]]
    caption = f"Calibration by {crossed(part['by'])}. Where the lines agree, a score means the same for each group."
    if len(curves) > _MOST_CURVES:
        caption += f" These are the {_MOST_CURVES} largest groups."
    return Lines("calibration", caption, lines, "score", "share qualified") if lines else None
