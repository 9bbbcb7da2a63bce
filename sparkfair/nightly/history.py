"""One small record for each audited day, from which changes and trends are told."""

from __future__ import annotations

import json
from collections import Counter
from collections.abc import Iterable, Sequence
from typing import Any

from sparkfair import locations, storage
from sparkfair.errors import DataError
from sparkfair.nightly.changes import NEW, ONGOING, RESOLVED

FORMAT_VERSION = 2
TREND_RUNS = 30

Data = dict[str, Any]


class History:
    """The records of one series of runs. A rerun replaces its day's record, and looks only at earlier days."""

    def __init__(self, folder: str, files: Iterable[str], series: str, day: str) -> None:
        prefix = f"runs/{series}/"
        self._day, self._path = day, locations.join(folder, f"{prefix}{day}.json")
        names = sorted(name for name in files if name.startswith(prefix) and name < f"{prefix}{day}")
        self.earlier = [read_record(locations.join(folder, name)) for name in names[1 - TREND_RUNS :]]

    def record(self, data: Data, tracked: Sequence[Data]) -> Data:
        """What to keep of a report's data: only the figures that it shows."""
        figures = {f"impact ratio by {' × '.join(t['by'])}": t["impact_ratio"] for t in data.get("impact") or ()}
        figures |= {"MSD": (data.get("msd") or {}).get("value"), "ℓ∞": (data.get("linf") or {}).get("distance")}
        figures |= {"rows": data["rows"]["total"]}
        return {"format_version": FORMAT_VERSION, "day": self._day, "figures": figures, "findings": list(tracked)}

    def trends(self, record: Data) -> list[Data]:
        runs = [*self.earlier, record]
        return [
            {"name": name, "points": [{"day": run["day"], "value": run["figures"].get(name)} for run in runs]}
            for name in record["figures"]
        ]

    def save(self, record: Data) -> None:
        storage.write_text(self._path, json.dumps(record, allow_nan=False))


def read_record(path: locations.Location) -> Data:
    try:
        record = json.loads(storage.read_bytes(path).decode())
        newer = record["format_version"] > FORMAT_VERSION
    except (json.JSONDecodeError, UnicodeDecodeError, KeyError, TypeError):
        raise DataError(f"The run record {str(path)!r} is damaged. Delete it; no counts are lost.") from None
    if newer:
        raise DataError(f"The run record {str(path)!r} was written by a later release. Upgrade sparkfair.")
    return dict(record)


def summary(history: Data) -> list[str]:
    """The history in sentences."""
    window, days, drift = history["window"], history["days"], history["drift"]
    counted = f"{len(days['new']):,} new, {len(days['changed']):,} changed, {days['reused']:,} reused"
    lines = [f"Audited {_span(window)}. Days: {counted}."]
    if days["removed"]:
        lines.append(f"Days that have left the source, and so the audit: {_some(days['removed'])}.")
    if window["days_without_data"]:
        lines.append(f"{window['days_without_data']:,} of the window's {window['days']:,} days have no data.")
    if window["undated_rows"]:
        lines.append(f"{window['undated_rows']:,} rows have no day, so they are in no window.")
    if history["previous"]:
        statuses = Counter(change["status"] for change in history["changes"])
        totals = ", ".join(f"{statuses[status]:,} {status}" for status in (NEW, ONGOING, RESOLVED))
        lines.append(f"Findings since the run for {history['previous']}: {totals}.")
    else:
        lines.append("No earlier day was audited with these options, so every finding is new.")
    if drift:
        since = f"since {_span(drift['baseline'])}"
        if not drift["significant"]:
            stopped = ", but the search stopped early" * (not drift["optimal"])
            lines.append(f"No drift in the population {since} is beyond chance{stopped}.")
        elif drift["rule"]:
            shares = f"{drift['baseline_share']:.1%} of the rows to {drift['share']:.1%}"
            lines.append(f"The population has drifted {since}: {drift['rule']} went from {shares}.")
        else:
            lines.append(f"The population has drifted {since}: a subgroup's share moved by about {drift['value']:.0%}.")
    return lines


def _span(days: Data) -> str:
    return " to ".join(dict.fromkeys((days["first"], days["last"])))


def _some(days: Sequence[str]) -> str:
    return ", ".join(days[:5]) + f" and {len(days) - 5:,} more" * (len(days) > 5)
