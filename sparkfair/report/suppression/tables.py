"""Hide the rows of a report's tables that may not be shown, and the figures that would give them away."""

from __future__ import annotations

from collections.abc import Callable, Collection, Mapping, Sequence
from functools import partial
from typing import Any

from sparkfair.judging.finding import Quoted
from sparkfair.report.suppression.permits import Publishable
from sparkfair.schema import Levels, Row, split_rows
from sparkfair.text import label

HIDDEN = "withheld to protect a small group"


def _with_ends(*names: str) -> tuple[str, ...]:
    return tuple(name + end for name in names for end in ("", "_low", "_high"))


_TABLE = ("by", "measure", "verdict", "reason", "from_sample")
_STAGE = ("stage", "entered", "passed", "undecided", "readmitted")
_OWN_FIGURES = (
    *("n", "people", "selected", "population", "effective_n", "positives", "negatives", "mean", "sd", "strata_used"),
    *_with_ends(
        "rate", "label_rate", "selection_rate", "true_positive_rate", "false_positive_rate", "precision", "accuracy"
    ),
    *_with_ends("auc", "calibration_gap"),
    *("false_negative_rate", "auc_error", "calibration_error", "understatement"),
)
_JUDGEMENTS = (
    "verdict",
    "role",
    "significant",
    "fails_four_fifths",
    "reason",
    "auc_verdict",
    "calibration_verdict",
    "excluded",
)
_AGAINST_REFERENCE = (
    *_with_ends("impact_ratio", "parity_difference", "odds_ratio", "risk_ratio", "adverse_ratio"),
    *_with_ends("model_gap", "standardized_difference"),
    *(
        "parity_flag",
        "odds_flag",
        "risk_flag",
        "one_person_reverses",
        "shortfall",
        "z",
        "z_p",
        "fisher_p",
        "log10_fisher_p",
    ),
    *("false_negative_ratio", "decision_gap", "label_gap", "crude_odds_ratio", "crude_impact_ratio", "remaining_share"),
    *("pooling", "statistic", "breslow_day", "breslow_day_df", "breslow_day_p", "log10_breslow_day_p"),
)
_BEHIND_VERDICT = ("compared_with", "compared_ratio", "compared_z", "test", "p_value", "log10_p")
_AGAINST_ALL = ("p_adjusted", "log10_p_adjusted")  # a step-down correction can copy a hidden group's p-value
_LISTS = ("notes", "cells", "contributions", "calibration", "tables")
_RATES = ("label", "true_positive_rate", "false_positive_rate", "precision", "accuracy")
_PRACTICE = ("score", "cutoff", "selection_rate", *_with_ends("utility"), "impact_ratio", "ratio_low", "ratio_high")


def only(data: Mapping[str, Any], allowed: Collection[str]) -> dict[str, Any]:
    """The same keys, with a value only where it is allowed."""
    return {name: value if name in allowed else [] if name in _LISTS else None for name, value in data.items()}


class TableRedaction:
    def __init__(self, data: Mapping[str, Any], publishable: Publishable) -> None:
        self._data, self._publishable = data, publishable
        self.nothing_hidden = True
        self.sections()  # which finds out whether anything is hidden

    def sections(self) -> dict[str, Any]:
        data = self._data
        builders: dict[str, Callable[[Row], Row]] = {
            "impact": partial(self._impact, "impact"),
            "left_out": partial(self._impact, "left_out"),
            "strata": self._strata,
            "funnel": self._funnel,
            "error_rates": self._error_rates,
            "scores": self._scores,
        }
        shown: dict[str, Any] = {name: list(map(build, data[name])) for name, build in builders.items() if name in data}
        # A scoring rate may be of other people than those analyzed, and the difference could be small.
        # So could that between people and their decisions.
        rows, law = data["rows"], None if data["spec"].get("repeats") else data.get("ll144")
        if law and (law["method"] == "selection" or law["assessed"] == rows["analyzed"] == rows["total"]):
            shown["ll144"] = self._law_144(law, "impact")
        if causes := data.get("root_causes"):
            shown["root_causes"] = {"attributes": [part for part in map(self._causes, causes["attributes"]) if part]}
        return shown

    def _is_shown(self, section: str, group: Levels | None) -> bool:
        return bool(group) and self._publishable.allows(Quoted(section, tuple((group or {}).items())))

    def _rows(
        self, section: str, rows: list[Row], by: Sequence[str], reference: Levels | None, *more: str
    ) -> list[Row]:
        """`reference` may leave out attributes, as it does strata, which each row then supplies."""
        split = split_rows(rows, by)
        kept = [(row, *parts) for row, parts in zip(rows, split, strict=True) if self._is_shown(section, parts[0])]
        labels = {label(levels) for _, levels, _ in kept}
        self.nothing_hidden &= len(kept) == len(rows)
        found = []
        for row, levels, figures in kept:
            allowed, other = [*_OWN_FIGURES, *_JUDGEMENTS, *more], figures.get("compared_with")
            compared = reference is not None and self._is_shown(section, levels | reference)
            if compared:
                allowed += _AGAINST_REFERENCE
            if other in labels or (compared and other is None):
                allowed += _BEHIND_VERDICT + (_AGAINST_ALL if self.nothing_hidden else ())
            found.append(row | only(figures, allowed))
        return found

    def _table(self, section: str, table: Row, reference: Levels | None, allowed: Sequence[str], *more: str) -> Row:
        groups = self._rows(section, table["groups"], table["by"], reference, *more)
        named = [
            role for role in ("reference", "advantaged", "disadvantaged") if self._is_shown(section, table.get(role))
        ]
        return only(table, (*_TABLE, *allowed, *named)) | {
            "groups": groups,
            "suppressed": len(groups) < len(table["groups"]),
        }

    def _impact(self, section: str, table: Row) -> Row:
        shown = self._table(section, table, table["reference"], _STAGE)
        if table["extremes"] and all(self._is_shown(section, group) for group in table["extremes"]):
            shown |= {name: table[name] for name in ("impact_ratio", "interval", "extremes")}
        elif table["impact_ratio"] is not None:
            shown["reason"] = f"it is {HIDDEN}"
        return shown if shown["suppressed"] else shown | {name: table[name] for name in ("chi_square", "notes")}

    def _strata(self, part: Row) -> Row:
        sizes = ["compared_n"] if self._publishable.strata_sizes else []
        tables = self._rows("strata", part["tables"], [*part["strata"], *part["by"]], part["reference"])
        shown = self._table("strata", part, part["reference"], ["strata"], *sizes)
        return shown | {"tables": tables, "suppressed": shown["suppressed"] or len(tables) < len(part["tables"])}

    def _funnel(self, funnel: Row) -> Row:
        stages = [self._impact("funnel", stage) for stage in funnel["stages"]]
        return only(funnel, _TABLE) | {"stages": stages, "overall": self._impact("impact", funnel["overall"])}

    def _error_rates(self, part: Row) -> Row:
        shown = self._table("error_rates", part, part["label"]["reference"], ("unlabeled", "notes"))
        if not shown["suppressed"]:
            shown |= {name: part[name] for name in ("equal_opportunity_difference", "equalized_odds_difference")}
        return shown | {name: self._impact("error_rates", part[name]) for name in _RATES}

    def _scores(self, part: Row) -> Row:
        """Without the calibration curves, whose bands of scores would be groups of their own."""
        return self._table("scores", part, part["reference"], ("favorable", "unscored", "exact", "notes"))

    def _law_144(self, law: Row, section: str) -> Row:
        tables = []
        for table in law["tables"]:
            by, split = table["by"], split_rows(table["groups"], table["by"])
            highest = next((levels for levels, figures in split if figures["impact_ratio"] == 1), None)
            groups = self._rows(section, table["groups"], by, highest)
            if highest and not self._is_shown(section, highest):
                groups = [row | {"reason": row["reason"] or f"the highest rate is {HIDDEN}"} for row in groups]
            hidden = len(groups) < len(table["groups"])
            unknown = (
                None if hidden and table["unknown"] else table["unknown"]
            )  # otherwise it is what is left of the total
            tables.append(only(table, ("title", "by")) | {"groups": groups, "unknown": unknown, "suppressed": hidden})
        shown = only(law, ("method", "median", "below", "assessed", "not_assessed")) | {"tables": tables}
        notes = list(law["notes"])
        if (unknown := tables[-1]["unknown"]) is None:
            notes[0] = f"The tool assessed {law['assessed']:,} people. How many have an unknown category is {HIDDEN}."
        if any(table["suppressed"] for table in tables):
            notes.append(
                "Some categories are hidden to protect small groups, so these are not the whole tables that the rule "
                "asks for."
            )
        return shown | {"unknown": unknown, "notes": notes}

    def _causes(self, causes: Row) -> Row | None:
        name = causes["attribute"]
        if not all(self._is_shown("impact", {name: causes[role]}) for role in ("reference", "disadvantaged")):
            return None
        by_group = [
            row
            for row, (levels, _) in zip(causes["by_group"], split_rows(causes["by_group"], [name]), strict=True)
            if self._is_shown("impact", levels)
        ]
        labelled = all(self._is_shown("error_rates", {name: causes[role]}) for role in ("reference", "disadvantaged"))
        allowed = ("attribute", "reference", "disadvantaged", "gap", "verdict", "features")
        return only(causes, (*allowed, "label_gap", "model_gap") if labelled else allowed) | {"by_group": by_group}


def without_groups(search: Row) -> Row:
    """A search for alternatives that names no group. Its frontier goes too, as two steps of it differ by few people."""
    tested = [
        found | {name: only(found[name], _PRACTICE) for name in ("held_out", "current_held_out")}
        for found in search["alternatives"]
    ]
    allowed = ("format_version", "kind", "by", "utility", "max_loss", "alpha", "seed", "high", "rows", "summary")
    hidden = {"left_out_groups": [], "candidates": [], "current": only(search["current"], _PRACTICE)}
    return only(search, allowed) | hidden | {"alternatives": tested}
