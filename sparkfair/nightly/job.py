"""`sf.audit_nightly`: count what changed, audit a window of days, and compare with the run before."""

from __future__ import annotations

import datetime
import uuid
from collections.abc import Sequence
from typing import Any

from sparkfair.auditing import audit
from sparkfair.dates import today
from sparkfair.errors import DataError
from sparkfair.io.source import describe
from sparkfair.io.storage import fingerprint
from sparkfair.judging.gates import with_omissions
from sparkfair.nightly import changes, history
from sparkfair.nightly.drift import drift
from sparkfair.nightly.labels import without_pending_labels
from sparkfair.nightly.owner import absolute
from sparkfair.nightly.splitting import DAY
from sparkfair.nightly.store import DailyCounts
from sparkfair.options.analyses import tables_in
from sparkfair.options.commands import DailyOptions, NightlyOptions
from sparkfair.options.declared import takes
from sparkfair.report.report import Report

_ONE_DAY = datetime.timedelta(1)
_NO_BEARING_ON_FINDINGS = ("fail_on", "time_limit", "population")
"""A series of runs continues when these change."""


@takes(NightlyOptions)
def audit_nightly(data: Any, run: NightlyOptions) -> Report:
    """Audit a window of days from stored counts. The report's `history` tells what has changed."""
    store = DailyCounts(data, **run.given(DailyOptions))
    last = run.until or _newest(store.days)
    first = _days_before(last, run.window - 1) if run.window else min([*store.days[:1], last])
    counts = store.window(first, last) if run.window or run.until else store.window(None, None)
    labelled = without_pending_labels(counts)
    report = audit(labelled, progress=run.progress, **run.questions())
    if labelled is not counts:
        report = _with_omission(report, "Error rates are undefined, as nobody in the window is labeled qualified yet.")
    analysis = {name: value for name, value in run.questions().items() if name not in _NO_BEARING_ON_FINDINGS}
    if run.by is not None:
        analysis["by"] = tables_in(run.by)[0]
    series = fingerprint([run.window, analysis])
    past = history.History(store.folder, store.files, series, str(last))
    previous = past.earlier[-1] if past.earlier else {"day": None, "findings": []}
    tracked = changes.track(report, previous["findings"], str(last), run.alpha)
    shown = report.to_dict()
    record = past.record(shown, tracked)
    drifted = _drift(store, first if run.window else last, last, run) if run.drift else None
    days = [day for day in store.days if first <= day <= last]
    span = (last - first).days + 1
    section = {
        "run_id": uuid.uuid4().hex,
        "name": run.name,
        "config_fingerprint": fingerprint([store.spec.to_dict(), run.day, run.window, analysis]),
        "state_fingerprint": fingerprint(absolute(store.folder)),
        "window": {
            "first": str(first),
            "last": str(last),
            "days": span,
            "days_without_data": span - len(days),
            "undated_rows": store.undated_rows() if run.window or run.until else 0,
        },
        "days": {
            "new": [str(day) for day in store.counted if day and day not in store.known],
            "changed": [str(day) for day in store.counted if day and day in store.known],
            "removed": sorted(str(day) for day in store.known.difference(store.days) if day),
            "reused": len(set(days).difference(store.counted)),
        },
        "without_outcomes": _days_without_outcomes(store, first, last) if counts.rows.missing_outcome else [],
        "previous": previous["day"],
        "changes": changes.published(tracked),
        "trends": past.trends(shown, record),
        "drift": drifted,
    }
    past.save(record)
    store.prune()
    provenance = shown["provenance"] | {"source": describe(data)}
    return report.with_sections(history=section | {"summary": history.summary(section)}, provenance=provenance)


def _newest(days: Sequence[datetime.date]) -> datetime.date:
    """A placeholder such as 9999-12-31 must not carry the window away. Tomorrow has begun in some time zones."""
    if not days:
        raise DataError("No row has a day. Check `day`, the source and any filter.")
    return max((day for day in days if day <= today() + _ONE_DAY), default=days[-1])


def _days_before(day: datetime.date, days: int) -> datetime.date:
    return datetime.date.fromordinal(max(1, day.toordinal() - days))


def _drift(store: DailyCounts, first: datetime.date, last: datetime.date, run: NightlyOptions) -> dict[str, Any] | None:
    """The days from `first` against the window before them or, with no window, against all days before."""
    start, end = _days_before(first, run.window) if run.window else store.days[0], _days_before(first, 1)
    now, before = store.merged(first, last), store.merged(start, end)
    if not (now and before and len(now.tally) and len(before.tally) and store.spec.protected):
        return None
    found = drift(now, before, figures=not run.suppress_below, **run.population_search)
    return {"baseline": {"first": str(max(start, store.days[0])), "last": str(end)}, **found}


def _days_without_outcomes(store: DailyCounts, first: datetime.date, last: datetime.date) -> list[str]:
    if (counts := store.by_day(first, last)) is None:
        return []
    analyzed = {level.key for level in counts.attribute(DAY).levels}
    return [str(datetime.date.fromordinal(int(day))) for day in sorted({*counts.tally.columns[DAY].values} - analyzed)]


def _with_omission(report: Report, sentence: str) -> Report:
    data = report.to_dict()
    revised = {"unmeasured": [*data["unmeasured"], sentence], "gates": with_omissions(data["gates"])}
    return Report(data | revised, report.results)
