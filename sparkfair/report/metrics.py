"""A report's main figures as one flat dictionary, for an experiment tracker or a monitor."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Iterator, Mapping
from typing import Any

from sparkfair.io.storage import fingerprint
from sparkfair.judging.gates import PASSED
from sparkfair.schema import Row, split_rows
from sparkfair.verdicts import FLAGGED

Parts = tuple[str | tuple[str, ...], ...]
Named = tuple[Parts, Any]

_LONGEST = 240  # MLflow takes 250 characters, and its file store makes file names of them
_SIGNS = str.maketrans({"<": " lt ", "≤": " le ", ">": " gt ", "≥": " ge ", "+": " plus ", "–": "-"})
_OF_TABLES = {
    "impact": ("impact_ratio",),
    "error_rates": ("equal_opportunity_difference", "equalized_odds_difference"),
}
_OF_GROUPS = {
    "impact": ("n", "rate", "impact_ratio"),
    "error_rates": ("true_positive_rate", "false_positive_rate"),
    "scores": ("mean", "auc", "calibration_gap"),
}


def metrics_of(data: Mapping[str, Any]) -> dict[str, float]:
    """A figure that is undefined or suppressed is left out."""
    figures = [(parts, "/".join(map(_plain, parts)), value) for parts, value in _figures(data)]
    uses = Counter(name.casefold() for _, name, _ in figures)  # some stores ignore case
    return {
        name if uses[name.casefold()] == 1 and len(name.encode()) <= _LONGEST else _distinct(name, parts): float(value)
        for parts, name, value in figures
        if value is not None
    }


def _plain(part: str | tuple[str, ...]) -> str:
    words = [part] if isinstance(part, str) else part
    return "-".join(re.sub(r"[^\w-]+", "_", word.translate(_SIGNS)).strip("_") or "_" for word in words)


def _distinct(name: str, parts: Parts) -> str:
    """The ending depends on the group's own name alone, so it does not pass to another group in a later run."""
    return f"{name.encode()[:_LONGEST].decode(errors='ignore')}_{fingerprint(parts[-1:])[:8]}"


def _figures(data: Mapping[str, Any]) -> Iterator[Named]:
    yield from ((("rows", name), value) for name, value in data["rows"].items())
    for severity in FLAGGED:
        yield ("findings", severity.lower()), sum(finding["severity"] == severity for finding in data["findings"])
    if data["gates"]:
        yield ("gates", "not_passed"), sum(gate["status"] != PASSED for gate in data["gates"])
    for name in ("value", "upper_bound", "p_value"):
        yield ("msd", name), (data.get("msd") or {}).get(name)
    yield ("linf", "distance"), (data.get("linf") or {}).get("distance")
    if history := data.get("history"):
        yield (
            ("findings", "new"),
            sum(each["status"] == "new" and each["severity"] in FLAGGED for each in history["changes"]),
        )
        yield ("drift", "value"), (history["drift"] or {}).get("value")
    for section in _OF_GROUPS:
        for table in data.get(section) or ():
            yield from _of_table(section, table)
    for section in ("amounts", "adjusted"):
        for row in (data.get(section) or {}).get("groups", ()):
            yield (section, "gap", (row["attribute"], row["group"])), row.get("gap")
    for part in (data.get("segments") or {}).get("parts", ()):
        for name in ("n", "findings", "impact_ratio"):
            yield ("segments", name, tuple(part["segment"].split(" = "))), part.get(name)


def _of_table(section: str, table: Row) -> Iterator[Named]:
    for name in _OF_TABLES.get(section, ()):
        yield (section, name, tuple(table["by"])), table.get(name)
    if len(table["by"]) == 1:
        (by,) = table["by"]
        for levels, row in split_rows(table["groups"], table["by"]):
            yield from (((section, name, (by, levels[by])), row.get(name)) for name in _OF_GROUPS[section])
