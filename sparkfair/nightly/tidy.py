"""A report as tidy tables with a declared schema. They hold only what the report's data shows."""

from __future__ import annotations

import datetime
import json
import uuid
from collections.abc import Iterator, Mapping
from typing import Any

import pyarrow as pa

from sparkfair.io.storage import fingerprint
from sparkfair.nightly.measures import measures
from sparkfair.schema import split_rows
from sparkfair.text import label

FORMAT_VERSION = 1

Data = Mapping[str, Any]

_TYPES = {
    "text": pa.string(),
    "whole": pa.int64(),
    "real": pa.float64(),
    "flag": pa.bool_(),
    "date": pa.date32(),
    "time": pa.timestamp("us", "UTC"),
}


def _schema(**names_by_type: str) -> pa.Schema:
    own = [(name, _TYPES[kind]) for kind, names in names_by_type.items() for name in names.split()]
    return pa.schema([("run_id", _TYPES["text"]), ("day", _TYPES["date"]), *own])


SCHEMAS = {
    "impact": _schema(
        text="attributes verdict reference disadvantaged reason",
        real="impact_ratio impact_ratio_low impact_ratio_high",
        flag="suppressed",
    ),
    "groups": _schema(
        text="attributes name levels role verdict",
        real="n selected rate impact_ratio impact_ratio_low impact_ratio_high p_adjusted shortfall",
    ),
    "subgroups": _schema(
        text="kind rule sql",
        whole="n selected",
        real="value signed upper_bound rate rest_rate impact_ratio p_value",
        flag="significant optimal",
    ),
    "linf": _schema(text="subgroup worst_cell", whole="n", real="distance delta margin", flag="passed beyond_margin"),
    "findings": _schema(text="key who severity status text", date="since"),
    "measures": _schema(text="section part attributes name levels measure verdict", real="value"),
    "gates": _schema(text="gate status reason"),
    "tags": _schema(text="name tag value"),
    # Last, so that a run is listed only when its other tables are there.
    "runs": _schema(
        time="created",
        text="config_fingerprint config source versions drift_rule",
        date="first_day",
        whole="format_version rows_total rows_analyzed rows_missing_outcome rows_other_outcome suppress_below",
        real="msd linf drift",
        flag="gates_passed drift_significant",
    ),
}
"""Every table also has the partition column `run_key`. Later releases may add tables, but change none."""


def tidy(data: Data) -> tuple[str, dict[str, pa.Table]]:
    """The key under which a rerun replaces these results, and the tables."""
    history, provenance = data.get("history") or {}, data["provenance"]
    created = datetime.datetime.fromisoformat(provenance["created"].replace("Z", "+00:00"))
    about = data.get("about") or {}
    config = {"spec": data["spec"], "options": data["options"]} | ({"about": about} if about else {})
    analysis = {name: value for name, value in data["options"].items() if name != "fail_on"}
    settings = history.get("config_fingerprint") or fingerprint([data["spec"], analysis])
    rows = {
        "impact": list(map(_impact, data.get("impact") or ())),
        "groups": [row for table in data.get("impact") or () for row in _groups(table)],
        "subgroups": list(_subgroups(data)),
        "linf": list(_histograms(data.get("linf") or {})),
        "findings": _findings(data, history),
        "measures": list(measures(data)),
        "gates": data.get("gates") or [],
        "tags": _tags(about),
        "runs": [_run(data) | {"created": created, "config_fingerprint": settings, "config": json.dumps(config)}],
    }
    day = _date(history["window"]["last"]) if history else created.date()
    # Nothing but its figures tells one DataFrame from another, and their results must not replace each other.
    named = [about[key] for key in ("name", "tags") if key in about]
    subject = history.get("state_fingerprint") or [provenance["source"], data["rows"], rows["groups"], *named]
    run = {"run_id": history.get("run_id") or uuid.uuid4().hex, "day": day}
    tables = {name: pa.Table.from_pylist([{**row, **run} for row in rows[name]], SCHEMAS[name]) for name in SCHEMAS}
    return f"{day}_{fingerprint([settings, subject])}", tables


def _date(text: str | None) -> datetime.date | None:
    return datetime.date.fromisoformat(text) if text else None


def _impact(table: Data) -> Data:
    low, high = table["interval"] or (None, None)
    named = {role: table[role] and label(table[role]) for role in ("reference", "disadvantaged")}
    own = {"attributes": " × ".join(table["by"]), "suppressed": table.get("suppressed", False)}
    return {**table, **named, **own, "impact_ratio_low": low, "impact_ratio_high": high}


def _groups(table: Data) -> Iterator[Data]:
    by = table["by"]
    for levels, figures in split_rows(table["groups"], by):
        named = {"name": label(levels), "levels": json.dumps(levels, ensure_ascii=False)}
        yield figures | named | {"attributes": " × ".join(by)}


def _subgroups(data: Data) -> Iterator[Data]:
    for kind, found in ((data.get("subgroups") or {}) | {"msd": data.get("msd")}).items():
        if kind not in ("findings", "held_out", "known", "unfinished", "skipped"):
            yield from ({**one, "kind": kind} for one in (found if isinstance(found, list) else [found]) if one)


def _histograms(test: Data) -> Iterator[Data]:
    for comparison in test.get("comparisons", ()):
        cell = comparison["worst_cell"]
        yield {**comparison, "delta": test["delta"], "worst_cell": cell and label(cell["levels"])}


def _findings(data: Data, history: Data) -> list[Data]:
    found = {(finding["key"], True): dict(finding) for finding in data["findings"]}
    for change in history.get("changes", ()):
        row = found.setdefault((change["key"], change["listed"]), {"text": change["note"]})
        row.update(change, since=_date(change["since"]))
    return list(found.values())


def _tags(about: Data) -> list[Data]:
    """A run that has a name and no tags still has a row."""
    name, tags = about.get("name"), about.get("tags") or {}
    return [{"name": name, "tag": tag, "value": value} for tag, value in tags.items()] or [{"name": name}] * bool(name)


def _run(data: Data) -> dict[str, Any]:
    history, gates = data.get("history") or {}, data.get("gates")
    drift = history.get("drift") or {}
    return {
        "format_version": FORMAT_VERSION,
        "source": data["provenance"]["source"],
        "versions": json.dumps(data["provenance"]["versions"]),
        "first_day": _date(history.get("window", {}).get("first")),
        **{f"rows_{kind}": rows for kind, rows in data["rows"].items()},
        "suppress_below": data["options"].get("suppress_below"),
        "msd": (data.get("msd") or {}).get("value"),
        "linf": (data.get("linf") or {}).get("distance"),
        "gates_passed": all(gate["status"] == "passed" for gate in gates) if gates else None,
        "drift": drift.get("value"),
        "drift_rule": drift.get("rule"),
        "drift_significant": drift.get("significant"),
    }
