"""One small record for each audited day, from which changes and trends are told."""

from __future__ import annotations

import datetime
import json
import math
import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence

from sparkfair.errors import DataError
from sparkfair.io import locations, storage
from sparkfair.nightly.changes import NEW, ONGOING, RESOLVED, check_stored
from sparkfair.nightly.watch.subjects import LEAST_DAYS
from sparkfair.nightly.watch.telling import check_record
from sparkfair.schema import Row
from sparkfair.text import counted, crossed, printable

FORMAT_VERSION = 2
TREND_RUNS = 30
_STALE_DAYS = 3


class History:
    """The records of one series of runs. A rerun replaces its day's record, and looks only at earlier days."""

    def __init__(self, folder: str, files: Iterable[str], series: str, day: str) -> None:
        prefix = f"runs/{series}/"
        self._day, self._path = day, locations.join(folder, f"{prefix}{day}.json")
        own = re.compile(prefix + r"\d{4}-\d\d-\d\d\.json")
        names = sorted(name for name in files if own.fullmatch(name) and name < f"{prefix}{day}")
        self.earlier = [read_record(locations.join(folder, name)) for name in names[1 - TREND_RUNS :]]

    def record(self, data: Row, tracked: Sequence[Row]) -> Row:
        """What to keep of a report's data: only the figures that it shows."""
        figures = {trend["name"]: value for trend, value in _figures(data)}
        return {"format_version": FORMAT_VERSION, "day": self._day, "figures": figures, "findings": list(tracked)}

    def trends(self, data: Row, record: Row) -> list[Row]:
        runs = [*self.earlier, record]
        return [
            trend | {"points": [{"day": run["day"], "value": run["figures"].get(trend["name"])} for run in runs]}
            for trend, _ in _figures(data)
        ]

    def save(self, record: Row) -> None:
        storage.write_bytes(self._path, json.dumps(record, allow_nan=False).encode(), private=True)


def _figures(data: Row) -> Iterator[tuple[Row, float | None]]:
    for table in data.get("impact") or ():
        by = crossed(table["by"])
        yield {"name": f"impact ratio by {by}", "kind": "impact_ratio", "label": by}, table["impact_ratio"]
    yield {"name": "MSD", "kind": "distance", "label": "MSD"}, (data.get("msd") or {}).get("value")
    yield {"name": "ℓ∞", "kind": "distance", "label": "ℓ∞"}, (data.get("linf") or {}).get("distance")
    yield {"name": "rows", "kind": "rows", "label": "rows"}, data["rows"]["total"]


def read_record(path: locations.Location) -> Row:
    content = storage.read_bytes(path)
    try:
        record = json.loads(content)
        if not (newer := record["format_version"] > FORMAT_VERSION):
            _check(record)
    except (ValueError, LookupError, TypeError, AttributeError):
        raise DataError(f"The run record {str(path)!r} is damaged. Delete it; no counts are lost.") from None
    if newer:
        raise DataError(f"The run record {str(path)!r} was written by a later release. Upgrade sparkfair.")
    return dict(record)


def _check(record: Row) -> None:
    """Use every part that a later run will, so that damage shows here."""
    datetime.date.fromisoformat(record["day"])
    if not all(math.isfinite(value) for value in record["figures"].values() if value is not None):
        raise ValueError
    for finding in record["findings"]:
        check_stored(finding)
    if record.get("watch") is not None:
        check_record(record["watch"])


def summary(history: Row) -> list[str]:
    """The history in sentences."""
    window, days, drift = history["window"], history["days"], history["drift"]
    read = f"{len(days['new']):,} new, {len(days['changed']):,} changed, {days['reused']:,} reused"
    subject = f"{printable(history['name'])}, " if history["name"] else ""
    lines = [f"Audited {subject}{_span(window)}. Days: {read}."]
    if window["days_behind"] > _STALE_DAYS:
        lines.append(
            f"The newest day in the data is {window['days_behind']:,} days old. If the feed should be current, set "
            "`until` to yesterday, so that the run notices when it stalls."
        )
    if days["removed"]:
        lines.append(f"Days that have left the source, and so the audit: {_some(days['removed'])}.")
    if window["days_without_data"]:
        absent = _some([*map(_span, history["without_data"])])
        lines.append(f"{window['days_without_data']:,} of the window's {window['days']:,} days have no data: {absent}.")
    if history["without_outcomes"]:
        empty = _some(history["without_outcomes"])
        lines.append(f"Days on which no row has a usable outcome, so that all are left out: {empty}.")
    if window["undated_rows"]:
        lines.append(f"{window['undated_rows']:,} rows have no day, so they are in no window.")
    if pending := history["pending_labels"]:
        lines.append(
            f"Labels are given {counted(pending['lag'], 'day')} to arrive, so those of {_span(pending)} are pending. "
            "Error rates and calibration leave them out."
        )
    if history["watch"]:
        lines += _of_changes(history["watch"])
    if history["previous"]:
        statuses = Counter(change["status"] for change in history["changes"])
        totals = ", ".join(f"{statuses[status]:,} {status}" for status in (NEW, ONGOING, RESOLVED))
        lines.append(f"Findings since the run for {history['previous']}: {totals}.")
    else:
        lines.append("No earlier day was audited with these options, so every finding is new.")
    if drift:
        since = f"from that of {_span(drift['baseline'])}"
        if not drift["significant"]:
            stopped = "" if drift["optimal"] else ", but the search stopped early"
            lines.append(f"The population has not drifted {since} by more than chance{stopped}.")
        elif drift["rule"]:
            shares = f"{drift['baseline_share']:.1%} of the rows to {drift['share']:.1%}"
            lines.append(f"The population has drifted {since}: {drift['rule']} went from {shares}.")
        else:
            lines.append(f"The population has drifted {since}: a subgroup's share moved by about {drift['value']:.0%}.")
    return lines


def _of_changes(watch: Row) -> Iterator[str]:
    if changes := watch["changes"]:
        first, last = (max(change[end] for change in changes) for end in ("first", "last"))
        enough = all(change["days"] > LEAST_DAYS for change in changes)
        later = last if enough else f"a later day, once that leaves the baseline {LEAST_DAYS} days with outcomes"
        dates = f"`baseline_from` to {first} and `change_since` to {later}"
        yield f"A fall in selection rate is reported until it reverts. To accept it as the baseline, set {dates}."
    elif not watch["undecided"]:
        where = ", in any segment or in all together" if watch["segments"] else ""
        yield (
            f"No group has fared worse since {watch['since']} than in the baseline ({_span(watch['baseline'])}) "
            f"by more than chance and the usual variation between days explain{where}."
        )


def _span(days: Row) -> str:
    return " to ".join(dict.fromkeys((days["first"], days["last"])))


def _some(days: Sequence[str]) -> str:
    return ", ".join(days[:5]) + (f" and {len(days) - 5:,} more" if len(days) > 5 else "")
