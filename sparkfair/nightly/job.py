"""`sf.audit_nightly`: count what changed, audit a window of days, and compare with the run before."""

from __future__ import annotations

import datetime
import uuid
from collections.abc import Sequence
from typing import Any

from sparkfair.auditing import audit
from sparkfair.counts.counts import Counts
from sparkfair.dates import Day, today
from sparkfair.errors import DataError
from sparkfair.io.storage import fingerprint
from sparkfair.judging.finding import graver
from sparkfair.nightly import changes, history
from sparkfair.nightly.absences import absences, stalled_since
from sparkfair.nightly.drift import described, drift
from sparkfair.nightly.gates import Night, for_window
from sparkfair.nightly.labels import unlabelled, without_pending_labels
from sparkfair.nightly.owner import absolute
from sparkfair.nightly.store import DailyCounts
from sparkfair.nightly.watch.telling import Watch, watch
from sparkfair.options.analyses import tables_in
from sparkfair.options.commands import DailyOptions, NightlyOptions
from sparkfair.options.declared import takes
from sparkfair.options.gates import refuse_undecidable
from sparkfair.options.presentation import Presentation
from sparkfair.options.spec import Spec
from sparkfair.report.assembly import origin
from sparkfair.report.report import Report
from sparkfair.report.segments import with_findings
from sparkfair.schema import Row
from sparkfair.subgroups.results import Discrepancy
from sparkfair.subgroups.search.branching import compile_in_background

_ONE_DAY = datetime.timedelta(1)
_NO_BEARING_ON_FINDINGS = ("fail_on", "time_limit", "population")
"""A series of runs continues when these change."""


@takes(NightlyOptions)
def audit_nightly(data: Any, run: NightlyOptions) -> Report:
    """Audit a window of days from stored counts. The report's `history` tells what has changed."""
    spec = Spec.given_in(run).by_segment(run.segments)
    refuse_undecidable(run, spec)
    compile_in_background()
    apart = {"strata": spec.strata, "categorical": spec.categorical} if run.segments else {}
    store = DailyCounts(data, **run.given(DailyOptions, **apart))
    last = run.until or _newest(store.days)
    first = _days_before(last, run.window - 1) if run.window else min([*store.days[:1], last])
    bounded = bool(run.window or run.until)
    counts = store.window(first, last) if bounded else store.window(None, None)
    pending = _days_before(last, run.label_lag - 1) if run.label_lag else None
    if pending:
        counts = _with_lag(store, first, pending, last if bounded else None)
    labelled = without_pending_labels(counts)
    questions: dict[str, Any] = run.questions() | (
        {"fail_on": for_window(run.fail_on, labelled)} if run.fail_on else {}
    )
    report = audit(labelled, progress=run.progress, **questions, **run.given(Presentation))
    analysis = {name: value for name, value in run.questions().items() if name not in _NO_BEARING_ON_FINDINGS}
    if run.by is not None:
        analysis["by"] = tables_in(run.by)[0]
    analysis |= run.given("label_lag")
    series = fingerprint([run.window, analysis])
    past = history.History(store.folder, store.files, series, str(last))
    previous = past.earlier[-1] if past.earlier else {"day": None, "findings": []}
    tracked = changes.track_all(report, previous["findings"], str(last), run.alpha)
    watched = None
    if run.change_since:
        run.say("Testing for a change")
        watched = watch(store, run, (first, last), previous.get("watch"))
    drifted, drift_section = _drift(store, first if run.window else last, last, run)
    stalled = stalled_since(store.days, last)
    omitted = _omitted(watched, stalled, has_labels=labelled is counts)
    shown = _completed(report.to_dict(), watched, omitted)
    shown["gates"] = Night(report, tracked, watched, drifted, bool(omitted), bool(stalled)).gates(run.fail_on)
    shown["options"] |= {"fail_on": [gate["gate"] for gate in shown["gates"]]} if run.fail_on else {}
    record = past.record(shown, tracked) | {"watch": watched and watched.record}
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
            "days_behind": 0 if run.until else max((today() - last).days, 0),
            "days_without_data": span - len(days),
            "undated_rows": store.undated_rows() if bounded else 0,
        },
        "days": {
            "new": [str(day) for day in sorted(filter(None, store.counted)) if day not in store.known],
            "changed": [str(day) for day in sorted(filter(None, store.counted)) if day in store.known],
            "removed": sorted(str(day) for day in store.known.difference(store.days) if day),
            "reused": len(set(days).difference(store.counted)),
        },
        "without_data": absences(days, first, last),
        "without_outcomes": _days_without_outcomes(store, first, last) if counts.rows.missing_outcome else [],
        "pending_labels": pending and {"lag": run.label_lag, "first": str(max(pending, first)), "last": str(last)},
        "previous": previous["day"],
        "changes": [*(watched.statuses if watched else ()), *changes.published(tracked)],
        "watch": watched and watched.section,
        "trends": past.trends(shown, record),
        "drift": drift_section,
    }
    past.save(record)
    store.prune()
    shown["provenance"] |= origin(store.source)
    return Report(shown | {"history": section | {"summary": history.summary(section)}}, report.results)


def _with_lag(store: DailyCounts, first: datetime.date, pending: datetime.date, last: Day) -> Counts:
    """The labels that come first, such as early defaults, are no fair sample, so pending days get none."""
    settled = store.merged(first, _days_before(pending, 1), undated=last is None)
    recent = store.merged(max(first, pending), last)
    return Counts.merged(filter(None, [settled, recent and unlabelled(recent)]))


def _omitted(watched: Watch | None, stalled: Day, has_labels: bool) -> list[str]:
    omitted = [] if has_labels else ["Error rates are undefined, as nobody in the window is labeled qualified yet."]
    if stalled:
        omitted.append(
            f"The feed may have stalled: the window has no data after {stalled}, and such a gap is not usual for it. "
            "The latest days are not audited."
        )
    if watched and (untested := watched.section["undecided"]):
        omitted.append(f"The test for a change since {watched.section['since']} is undecided, as {untested}.")
    return omitted


def _completed(data: Row, watched: Watch | None, omitted: Sequence[str]) -> Row:
    """A report's data with the findings and omissions that only a nightly run knows of."""
    findings = list(data["findings"])
    for finding in reversed(watched.findings if watched else []):  # what is new leads those of its severity
        at = (i for i, other in enumerate(findings) if not graver(other["severity"], finding["severity"]))
        findings.insert(next(at, len(findings)), finding)
    segments = {"segments": with_findings(data["segments"], findings)} if "segments" in data else {}
    return data | segments | {"findings": findings, "unmeasured": [*data["unmeasured"], *omitted]}


def _newest(days: Sequence[datetime.date]) -> datetime.date:
    """A placeholder such as 9999-12-31 must not carry the window away. Tomorrow has begun in some time zones."""
    if not days:
        raise DataError("No row has a day. Check `day`, the source and any filter.")
    return max((day for day in days if day <= today() + _ONE_DAY), default=days[-1])


def _days_before(day: datetime.date, days: int) -> datetime.date:
    return datetime.date.fromordinal(max(1, day.toordinal() - days))


def _drift(
    store: DailyCounts, first: datetime.date, last: datetime.date, run: NightlyOptions
) -> tuple[Discrepancy, Row] | tuple[None, None]:
    """The days from `first` against the window before them or, with no window, against all days before."""
    if not (run.drift and store.spec.protected):
        return None, None
    start, end = _days_before(first, run.window) if run.window else store.days[0], _days_before(first, 1)
    now, before = store.merged(first, last), store.merged(start, end)
    if not (now and before and len(now.tally) and len(before.tally)):
        return None, None
    found, baseline = (
        drift(now, before, **run.population_search),
        {"first": str(max(start, store.days[0])), "last": str(end)},
    )
    return found, {"baseline": baseline, **described(found, figures=not run.suppress_below)}


def _days_without_outcomes(store: DailyCounts, first: datetime.date, last: datetime.date) -> list[str]:
    return [str(day) for day, rows in store.rows_by_day(first, last).items() if rows.total and not rows.analyzed]
