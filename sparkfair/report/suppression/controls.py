"""What may be shown of amounts and of adjusted gaps. A group's mean is as private as its count."""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from typing import Any

from sparkfair.judging.finding import Quoted
from sparkfair.report.suppression.permits import Publishable
from sparkfair.report.suppression.tables import only
from sparkfair.schema import Row
from sparkfair.text import label

_OWN = ("stratum", "attribute", "group", "role", "n", "people", "mean", "median")
_JUDGEMENTS = ("raw_verdict", "verdict", "significant")
_ENDS = ("", "_low", "_high")
_AGAINST_REFERENCE = (
    *(name + end for name in ("gap", "gap_share", "median_gap", "median_gap_share") for end in _ENDS),
    *(name + end for name in ("coefficient", "odds_ratio") for end in _ENDS),
    *("raw_gap", "raw_gap_share", "raw_odds_ratio", "std_error", "expected", "impact_ratio", "adverse_ratio", "reason"),
)
_SUBGROUP = (
    *("rule", "sql", "attributes", "known", "kind", "n", "observed", "expected", "rest_observed", "rest_expected"),
    *("shortfall", "z", "optimal", "solver", "binned", "log10_p", "p_value", "alpha", "significant", "permutations"),
)
_BEHIND_VERDICT = ("compared_with", "compared_z", "p_value", "log10_p")
_AGAINST_ALL = ("p_adjusted", "log10_p_adjusted")


def tables_needed(data: Mapping[str, Any]) -> list[tuple[str, ...]]:
    """The attributes of each table whose groups must be decided."""
    amounts, adjusted = data.get("amounts") or {}, data.get("adjusted") or {}
    rows = [*amounts.get("groups", ()), *amounts.get("within", ()), *adjusted.get("groups", ())]
    return list(dict.fromkeys(tuple(_levels(row)) for row in rows))


class ControlsRedaction:
    def __init__(self, data: Mapping[str, Any], publishable: Publishable, below: int) -> None:
        self._data, self._publishable, self._below = data, publishable, below

    def sections(self) -> dict[str, Any]:
        builders = {"amounts": self._amounts, "adjusted": self._adjusted}
        shown = {name: build(self._data[name]) for name, build in builders.items() if name in self._data}
        if law := self._data.get("pay_transparency"):
            shown["pay_transparency"] = self._directive(law, shown["amounts"])
        return shown

    def _is_shown(self, row: Row) -> bool:
        return self._publishable.allows(Quoted("impact", tuple(_levels(row).items())))

    def _rows(self, rows: Sequence[Row], *, of_amount: bool = True) -> list[Row]:
        """A verdict on an amount bounds the other group's, so it goes if that is hidden."""
        kept = list(filter(self._is_shown, rows))
        labels = {label(_levels(row)) for row in kept}
        with_reference = {_table(row) for row in kept if row["role"] == "reference"}
        found = []
        for row in kept:
            compared = _table(row) in with_reference
            allowed = [*_OWN, *(_AGAINST_REFERENCE if compared else ())]
            if row["compared_with"] in labels or (compared and row["compared_with"] is None):
                allowed += _JUDGEMENTS + _BEHIND_VERDICT + (_AGAINST_ALL if len(kept) == len(rows) else ())
            elif not of_amount:
                allowed += _JUDGEMENTS
            found.append(only(row, allowed))
        return found

    def _amounts(self, part: Row) -> Row:
        groups, within = self._rows(part["groups"]), self._rows(part["within"])
        # A band counts rows, and with repeats any number of them may be one person's.
        least = math.inf if self._data["spec"].get("repeats") else self._below
        rare = {row["attribute"] for row in part["bands"] if 0 < row["n"] < least or not self._is_shown(row)}
        return only(part, ("column", "favorable", "limits", "verdict", "verdicts", "strata")) | {
            "groups": groups,
            "within": within,
            "bands": [row for row in part["bands"] if row["attribute"] not in rare],
            "quartiles": [] if rare else part["quartiles"],
            "suppressed": len(groups) + len(within) < len(part["groups"]) + len(part["within"]),
        }

    def _directive(self, law: Row, amounts: Row) -> Row:
        """The figures that `amounts` shows too, and those on all workers' variable pay if enough get it and lack it."""
        own = [row for row in (*amounts["groups"], *amounts["within"]) if row["attribute"] == law["sex"]]
        sizes = {(str(row.get("stratum")), row["group"]): row["n"] for row in own}

        def many_on_both_sides(row: Row) -> bool:
            shares = {row["group"]: row["value"], law["men"]: row["men"]}
            people = (round(sizes.get(("None", name), 0) * p) for name, x in shares.items() for p in (x, 1 - x))
            return not self._data["spec"].get("weight") and not any(0 < n < self._below for n in people)

        variable = all(many_on_both_sides(row) for row in law["figures"] if row["item"] == "e")

        def is_shown(row: Row) -> bool:
            if any((str(row["stratum"]), name) not in sizes for name in (row["group"], law["men"])):
                return False
            if row["item"] == "f":
                return any(band["attribute"] == law["sex"] for band in amounts["bands"])
            return row["measure"] in ("mean pay", "median pay") or (variable and not row["stratum"])

        figures = list(filter(is_shown, law["figures"]))
        return law | {"figures": figures, "suppressed": len(figures) < len(law["figures"])}

    def _adjusted(self, part: Row) -> Row:
        groups = self._rows(part["groups"], of_amount=part["kind"] != "decision")
        compared = {(row["attribute"], row["group"]) for row in groups if row["raw_gap"] is not None}
        # An attribute's part of another's gap tells how the two are crossed, which may be in few people.
        controls = {row["control"] for row in part["controls"]}
        allowed = ("kind", "column", "n", "people", "limits", "verdict", "verdicts", "decided", "baseline")
        found = part["subgroup"]
        shown = found and (found["sql"], tuple(found["known"])) in self._publishable.rules
        return only(part, allowed) | {
            "groups": groups,
            "subgroup": only(found, _SUBGROUP) if shown else None,
            "subgroup_verdict": part["subgroup_verdict"],
            "controls": [only(row, ("control", "kind", "levels", "redundant")) for row in part["controls"]],
            "explained": [
                row
                for row in part["explained"]
                if (row["attribute"], row["group"]) in compared and row["control"] in controls
            ],
            "proxies": [row for row in part["proxies"] if (row["attribute"], row["group"]) in compared],
            "suppressed": len(groups) < len(part["groups"]),
        }


def _levels(row: Row) -> dict[str, str]:
    return {**(row.get("stratum") or {}), row["attribute"]: row["group"]}


def _table(row: Row) -> tuple[str, ...]:
    return row["attribute"], *(row.get("stratum") or {}).values()
