"""A report's main figures as one flat dictionary, for an experiment tracker or a monitor."""

from __future__ import annotations

import re
from collections.abc import Iterator, Mapping
from typing import Any

from sparkfair.judging.gates import PASSED
from sparkfair.schema import Row, split_rows
from sparkfair.verdicts import FLAGGED

Named = tuple[tuple[str, ...], Any]

_LONGEST = 240  # MLflow takes 250 characters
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
    found: dict[str, float] = {}
    for parts, value in _figures(data):
        if value is not None:
            name = plain = "/".join(re.sub(r"[^\w-]+", "_", part) or "_" for part in parts)[:_LONGEST]
            repeat = 1
            while name in found:
                repeat += 1
                name = f"{plain}_{repeat}"
            found[name] = float(value)
    return found


def _figures(data: Mapping[str, Any]) -> Iterator[Named]:
    yield from ((("rows", name), value) for name, value in data["rows"].items())
    for severity in FLAGGED:
        yield ("findings", severity.lower()), sum(finding["severity"] == severity for finding in data["findings"])
    if data["gates"]:
        yield ("gates", "not_passed"), sum(gate["status"] != PASSED for gate in data["gates"])
    for name in ("value", "upper_bound", "p_value"):
        yield ("msd", name), (data.get("msd") or {}).get(name)
    yield ("linf", "distance"), (data.get("linf") or {}).get("distance")
    for section in _OF_GROUPS:
        for table in data.get(section) or ():
            yield from _of_table(section, table)
    for section in ("amounts", "adjusted"):
        for row in (data.get(section) or {}).get("groups", ()):
            yield (section, "gap", f"{row['attribute']}-{row['group']}"), row.get("gap")
    for part in (data.get("segments") or {}).get("parts", ()):
        for name in ("n", "findings", "impact_ratio"):
            yield ("segments", name, part["segment"].replace(" = ", "-")), part.get(name)


def _of_table(section: str, table: Row) -> Iterator[Named]:
    for name in _OF_TABLES.get(section, ()):
        yield (section, name, "-".join(table["by"])), table.get(name)
    if len(table["by"]) == 1:
        (by,) = table["by"]
        for levels, row in split_rows(table["groups"], table["by"]):
            yield from (((section, name, f"{by}-{levels[by]}"), row.get(name)) for name in _OF_GROUPS[section])
