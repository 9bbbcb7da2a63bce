"""Rebuild a report's data from allow-lists. Whatever is not named here is withheld."""

from __future__ import annotations

import itertools
from collections.abc import Collection, Iterable, Mapping
from typing import Any

from sparkfair.judging import Finding, Judgement, Quoted, ranked
from sparkfair.judging.sentences import ADJUSTED_P
from sparkfair.suppression.permits import SEARCHES, Permits
from sparkfair.text import label

Data = Mapping[str, Any]

HIDDEN = "withheld to protect a small group"
_UNMEASURED = "Something could not be measured for a group that is hidden."

_WHOLE_SECTIONS = (
    "format_version",
    "kind",
    "spec",
    "options",
    "criteria",
    "provenance",
    "rows",
    "notes",
    "gates",
    "method",
)
_SAMPLE = ("rows", "drawn", "population", "strata", "summary")
_TABLE = ("by", "measure", "verdict", "reason", "from_sample")
_OWN_FIGURES = ("n", "selected", "rate", "rate_low", "rate_high", "population", "effective_n")
_JUDGEMENTS = ("verdict", "role", "significant", "fails_four_fifths", "reason")
_AGAINST_REFERENCE = (
    *(
        name + end
        for name in ("impact_ratio", "parity_difference", "odds_ratio", "risk_ratio", "adverse_ratio")
        for end in ("", "_low", "_high")
    ),
    *("parity_flag", "odds_flag", "risk_flag", "one_person_reverses", "shortfall"),
    *("z", "z_p", "fisher_p", "log10_fisher_p"),
)
_BEHIND_VERDICT = ("compared_with", "compared_ratio", "compared_z", "test", "p_value", "log10_p")
_AGAINST_ALL = ("p_adjusted", "log10_p_adjusted")  # a step-down correction can copy a hidden group's p-value
_RULE = (
    *("kind", "rule", "sql", "attributes", "value", "signed", "favorable_share", "unfavorable_share", "reason"),
    *("n", "selected", "rate", "rest_n", "rest_selected", "rest_rate", "impact_ratio"),
    *("optimal", "upper_bound", "interval", "p_value", "log10_p", "significant", "alpha", "min_size"),
    *("tolerance", "within_tolerance", "sampled", "two_sample", "from_sample", "missing"),
    *("known", "binned", "among", "log10_rules"),
)
_HISTOGRAM = ("subgroup", "sql", "over", "missing", "passed", "beyond_margin", "beyond_chance", "undecided")
_HISTOGRAM_FIGURES = (
    *("n", "reference_n", "distance", "margin", "worst_cell", "reason"),
    *("excess", "excess_margin", "excess_cell", "excess_reason"),
)


def suppressed(data: Data, judged: Judgement, below: int) -> dict[str, Any]:
    """`data` without any figure from which a count of 1 to `below` − 1 people follows. Verdicts stay true.

    `judged` is what `data` was made from.
    """
    permits = Permits.of(judged, below)
    shown = {name: data[name] for name in _WHOLE_SECTIONS if name in data}
    shown["impact"] = _tables(data.get("impact") or [], permits)
    shown["attributes"] = [_attribute(attribute, shown["impact"]) for attribute in data.get("attributes") or ()]
    shown["msd"] = _rule(data.get("msd"), permits)
    shown["subgroups"] = data.get("subgroups") and _subgroups(data["subgroups"], permits)
    shown["linf"] = data.get("linf") and _linf(data["linf"], permits)
    if data.get("sample"):
        shown["sample"] = _only(data["sample"], _SAMPLE)

    nothing_hidden = not any(table["suppressed"] for table in shown["impact"])

    def allowed(quoted: Quoted) -> bool:
        return nothing_hidden if quoted == ADJUSTED_P else permits.allows(quoted)

    findings = ranked(filter(None, (finding.restricted(allowed) for finding in judged.findings)))
    shown["findings"] = [finding.to_dict() for finding in findings]
    unmeasured = (text if all(map(allowed, quotes)) else _UNMEASURED for text, quotes in judged.unmeasured)
    shown["unmeasured"] = list(dict.fromkeys(unmeasured))

    withheld = [name for name in data if data[name] and not shown.get(name) and name not in ("findings", "analysis")]
    hidden_findings = _pieces_of_evidence(findings) < _pieces_of_evidence(judged.findings)
    note = (
        f"Groups of fewer than {below:,} people are hidden, and so are others from which subtraction would give them."
    )
    note += f" Withheld: {', '.join(_with_verdict(name, data[name]) for name in withheld)}." * bool(withheld)
    note += " Some findings concern what is hidden; verdicts and gates still count them." * hidden_findings
    shown["suppression"] = {"below": below, "withheld": withheld, "hidden_findings": hidden_findings, "note": note}
    return {name: shown[name] for name in (*data, "suppression") if name in shown}


def _only(data: Data, allowed: Collection[str]) -> dict[str, Any]:
    """The same keys, with a value only where it is allowed."""
    return {name: value if name in allowed else [] if name in ("notes", "cells", "contributions") else None
            for name, value in data.items()}  # fmt: skip


def _levels(row: Data, by: Collection[str]) -> tuple[str, ...]:
    return tuple(itertools.islice(row.values(), len(by)))


def _tables(tables: list[Data], permits: Permits) -> list[dict[str, Any]]:
    def visible(table: Data) -> list[Data]:
        allowed = permits.groups.get(tuple(table["by"]), ())
        return [row for row in table["groups"] if _levels(row, table["by"]) in allowed]

    nothing_hidden = all(len(visible(table)) == len(table["groups"]) for table in tables)
    return [_table(table, visible(table), _AGAINST_ALL * nothing_hidden) for table in tables]


def _table(table: Data, rows: list[Data], extra: tuple[str, ...]) -> dict[str, Any]:
    by, whole = table["by"], len(rows) == len(table["groups"])
    names = {_levels(row, by) for row in rows}
    named = [
        role
        for role in ("reference", "advantaged", "disadvantaged")
        if table[role] and _levels(table[role], by) in names
    ]
    compared = "reference" in named
    lowest_shown = bool(table["extremes"]) and all(_levels(group, by) in names for group in table["extremes"])
    labels = {label(dict(zip(by, levels, strict=True))) for levels in names}

    def columns(row: Data) -> list[str]:
        allowed = [*itertools.islice(row, len(by)), *_OWN_FIGURES, *_JUDGEMENTS]
        if compared:
            allowed += _AGAINST_REFERENCE
        if row["compared_with"] in labels or (compared and row["compared_with"] is None):
            allowed += _BEHIND_VERDICT + extra
        return allowed

    result = _only(
        table,
        (*_TABLE, *named, *("impact_ratio", "interval", "extremes") * lowest_shown, *("chi_square", "notes") * whole),
    )
    result["groups"] = [_only(row, columns(row)) for row in rows]
    if result["impact_ratio"] is None and table["impact_ratio"] is not None:
        result["reason"] = f"it is {HIDDEN}"
    return result | {"suppressed": not whole}


def _attribute(attribute: Data, tables: list[dict[str, Any]]) -> dict[str, Any]:
    whole = any(table["by"] == [attribute["name"]] and not table["suppressed"] for table in tables)
    # A rare spelling can be one person's.
    return _only(attribute, ("name", "ordered", *("levels", "missing") * whole)) | {"merged": {}}


def _rule(found: Data | None, permits: Permits) -> dict[str, Any] | None:
    return _only(found, _RULE) if found and (found["sql"], tuple(found["known"])) in permits.rules else None


def _subgroups(searches: Data, permits: Permits) -> dict[str, Any]:
    def shown(results: list[Data]) -> list[Data]:
        return [rule for found in results if (rule := _rule(found, permits))]

    return {
        **dict.fromkeys(searches),
        **{name: _rule(searches.get(name), permits) for name in SEARCHES},
        "others": shown(searches["others"]),
        "unfinished": searches["unfinished"],
        "skipped": searches["skipped"],
        "findings": shown([found for found in searches["findings"] if found["kind"] in (*SEARCHES, "others")]),
    }


def _linf(test: Data, permits: Permits) -> dict[str, Any]:
    comparisons = []
    for comparison in test["comparisons"]:
        if comparison["sql"] in permits.histograms:
            comparisons.append(_only(comparison, _HISTOGRAM + _HISTOGRAM_FIGURES) | {"cells": comparison["cells"][:1]})
        elif comparison["sql"] in permits.named:
            comparisons.append(_only(comparison, _HISTOGRAM) | {"reason": f"The figures are {HIDDEN}."})
    worst_shown = any(c["subgroup"] == test["subgroup"] and c["distance"] is not None for c in comparisons)
    figures = ("subgroup", "distance", "margin", "worst_cell") * worst_shown
    result = _only(test, ("delta", "against", "confidence", "from_sample", "passed", "undecided", *figures)) | {
        "comparisons": comparisons
    }
    return result | {"reason": None if worst_shown else test["reason"] or f"The largest distance is {HIDDEN}."}


def _pieces_of_evidence(findings: Iterable[Finding]) -> int:
    return sum(len(finding.evidence) for finding in findings)


def _with_verdict(name: str, section: Any) -> str:
    items = section if isinstance(section, list) else [section]
    verdicts = dict.fromkeys(item["verdict"] for item in items if isinstance(item, Mapping) and item.get("verdict"))
    return ("the maximum discrepancy" if name == "msd" else name.replace("_", " ")) + (
        f" ({', '.join(verdicts)})" if verdicts else ""
    )
