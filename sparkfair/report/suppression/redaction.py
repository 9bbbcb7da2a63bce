"""Rebuild a report's data from allow-lists. Whatever is not named here is withheld."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from typing import Any

from sparkfair.judging.finding import SEVERITIES, Finding, Quoted, ranked
from sparkfair.judging.judgement import Judgement
from sparkfair.judging.sentences import ADJUSTED_P
from sparkfair.report.suppression.controls import ControlsRedaction, tables_needed
from sparkfair.report.suppression.permits import SEARCHES, Publishable
from sparkfair.report.suppression.tables import HIDDEN, TableRedaction, only

Data = Mapping[str, Any]

_UNMEASURED = "Something could not be measured for a group that is hidden."

_WHOLE_SECTIONS = (
    "format_version",
    "kind",
    "spec",
    "options",
    "about",
    "criteria",
    "provenance",
    "rows",
    "notes",
    "gates",
    "method",
)
_SAMPLE = ("rows", "drawn", "population", "strata", "summary")
_RULE = (
    *("kind", "rule", "sql", "attributes", "value", "signed", "favorable_share", "unfavorable_share", "reason"),
    *("n", "selected", "rate", "rest_n", "rest_selected", "rest_rate", "impact_ratio"),
    *("optimal", "upper_bound", "interval", "p_value", "log10_p", "significant", "alpha", "min_size"),
    *("tolerance", "within_tolerance", "sampled", "two_sample", "from_sample", "missing"),
    *("known", "binned", "among", "log10_rules", "solver", "permutations"),
)
_HISTOGRAM = ("subgroup", "sql", "over", "missing", "passed", "beyond_margin", "beyond_chance", "undecided")
_HISTOGRAM_FIGURES = (
    *("n", "reference_n", "distance", "margin", "worst_cell", "reason"),
    *("excess", "excess_margin", "excess_cell", "excess_reason"),
)


def suppressed(data: Data, judged: Judgement, exact: Judgement, below: int) -> dict[str, Any]:
    """`data` without any figure from which a count of 1 to `below` − 1 people follows. Verdicts stay true.

    `judged` is what `data` was made from, and `exact` the same before rare numbers were pooled.
    """
    law_tables = [tuple(table["by"]) for table in data.get("ll144", {}).get("tables", ())]
    publishable = Publishable.of(judged, below, [*law_tables, *tables_needed(data)])
    shown = {name: data[name] for name in _WHOLE_SECTIONS if name in data}
    tables = TableRedaction(data, publishable)
    modelled = ControlsRedaction(data, publishable, below).sections()
    shown |= tables.sections() | modelled
    nothing_hidden = tables.nothing_hidden and not any(part.get("suppressed") for part in modelled.values())
    shown["attributes"] = [_attribute(attribute, shown["impact"]) for attribute in data.get("attributes") or ()]
    shown["msd"] = _rule(data.get("msd"), publishable)
    shown["subgroups"] = data.get("subgroups") and _subgroups(data["subgroups"], publishable)
    shown["linf"] = data.get("linf") and _linf(data["linf"], publishable)
    if data.get("sample"):
        shown["sample"] = only(data["sample"], _SAMPLE)

    def allowed(quoted: Quoted) -> bool:
        return nothing_hidden if quoted == ADJUSTED_P else publishable.allows(quoted)

    findings = ranked(filter(None, (finding.restricted(allowed) for finding in judged.findings)))
    shown["findings"] = [finding.to_dict() for finding in findings]
    unmeasured = (text if all(map(allowed, quotes)) else _UNMEASURED for text, quotes in judged.unmeasured)
    shown["unmeasured"] = list(dict.fromkeys(unmeasured))

    withheld = [name for name in data if data[name] and not shown.get(name) and name not in ("findings", "analysis")]
    hidden_findings = _pieces_of_evidence(findings) < _pieces_of_evidence(judged.findings)
    hidden_findings |= _gravest(exact.findings) < _gravest(findings)
    note = (
        f"Groups of fewer than {below:,} people are hidden, and so are others from which subtraction would give them."
    )
    if withheld:
        note += f" Withheld: {', '.join(_with_verdict(name, data[name]) for name in withheld)}."
    if hidden_findings:
        note += " Some findings concern what is hidden; verdicts and gates still count them."
    shown["suppression"] = {"below": below, "withheld": withheld, "hidden_findings": hidden_findings, "note": note}
    return {name: shown[name] for name in (*data, "suppression") if name in shown}


def _attribute(attribute: Data, tables: list[dict[str, Any]]) -> dict[str, Any]:
    whole = any(table["by"] == [attribute["name"]] and not table["suppressed"] for table in tables)
    # A rare spelling can be one person's.
    return only(attribute, ("name", "ordered", "levels", "missing") if whole else ("name", "ordered")) | {
        "merged": {},
        "taken_as_unknown": [],
    }


def _rule(found: Data | None, publishable: Publishable) -> dict[str, Any] | None:
    return only(found, _RULE) if found and (found["sql"], tuple(found["known"])) in publishable.rules else None


def _subgroups(searches: Data, publishable: Publishable) -> dict[str, Any]:
    def shown(results: list[Data]) -> list[Data]:
        return [rule for found in results if (rule := _rule(found, publishable))]

    return {
        **dict.fromkeys(searches),
        **{name: _rule(searches.get(name), publishable) for name in SEARCHES},
        "others": shown(searches["others"]),
        "unfinished": searches["unfinished"],
        "findings": shown([found for found in searches["findings"] if found["kind"] in (*SEARCHES, "others")]),
    }


def _linf(test: Data, publishable: Publishable) -> dict[str, Any]:
    comparisons = []
    for comparison in test["comparisons"]:
        if comparison["sql"] in publishable.histograms:
            comparisons.append(only(comparison, _HISTOGRAM + _HISTOGRAM_FIGURES) | {"cells": comparison["cells"][:1]})
        elif comparison["sql"] in publishable.named:
            comparisons.append(only(comparison, _HISTOGRAM) | {"reason": f"The figures are {HIDDEN}."})
    worst_shown = any(c["subgroup"] == test["subgroup"] and c["distance"] is not None for c in comparisons)
    figures = ("subgroup", "distance", "margin", "worst_cell") if worst_shown else ()
    result = only(test, ("delta", "against", "confidence", "from_sample", "passed", "undecided", *figures)) | {
        "comparisons": comparisons
    }
    return result | {"reason": None if worst_shown else test["reason"] or f"The largest distance is {HIDDEN}."}


def _pieces_of_evidence(findings: Iterable[Finding]) -> int:
    return sum(len(finding.evidence) for finding in findings)


def _gravest(findings: Iterable[Finding]) -> int:
    return min((SEVERITIES.index(finding.severity) for finding in findings), default=len(SEVERITIES))


def _with_verdict(name: str, section: Any) -> str:
    items = section if isinstance(section, list) else [section]
    verdicts = dict.fromkeys(item["verdict"] for item in items if isinstance(item, Mapping) and item.get("verdict"))
    return ("the maximum discrepancy" if name == "msd" else name.replace("_", " ")) + (
        f" ({', '.join(verdicts)})" if verdicts else ""
    )
