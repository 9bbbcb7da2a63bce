"""The change test as a part of a nightly run: its inputs, its findings, and what the next night needs to know."""

from __future__ import annotations

import time
from dataclasses import dataclass, field
from datetime import date
from typing import Any

import numpy as np

from sparkfair.errors import LimitError
from sparkfair.judging.finding import SEVERITIES
from sparkfair.nightly.changes import NEW, ONGOING, RESOLVED, rise_from, stored_condition, stored_rule
from sparkfair.nightly.store import DailyCounts
from sparkfair.nightly.watch.detection import Change, Detector
from sparkfair.nightly.watch.panel import Panel, share
from sparkfair.nightly.watch.proposals import Proposals
from sparkfair.nightly.watch.subjects import LEAST_DAYS, Subject, in_segments, shares_of
from sparkfair.options.commands import NightlyOptions
from sparkfair.options.spec import Spec
from sparkfair.report.segments import in_segment
from sparkfair.schema import FindingData, Row
from sparkfair.subgroups.ratios import MIN_SIZE
from sparkfair.text import percent, printable
from sparkfair.verdicts import INVESTIGATE, MONITOR

MEASURE = "fall in selection rate"
_DAYS_SHOWN = 60
_TRACKED = ("key", "who", "severity", "since")


@dataclass
class Watch:
    """What the change test found on one night."""

    section: Row
    """For the report's history."""
    record: Row
    """For the next night."""
    findings: list[FindingData] = field(default_factory=list)
    statuses: list[Row] = field(default_factory=list)
    """In the form of `changes.published`."""
    standing: list[Row] = field(default_factory=list)
    """The findings in the form of `changes.track`, for the gates."""


def watch(store: DailyCounts, run: NightlyOptions, window: tuple[date, date], before: Row | None) -> Watch:
    """Test the days up to the window's last. `before` is an earlier night's record."""
    since, first = run.change_since, run.baseline_from or run.watched_from
    assert since and first
    settings = [str(first), str(since)]
    blank: Row = {"settings": settings, "open": [], "reverted": []}
    earlier = before if before and before["settings"] == settings else blank
    result = Watch({"since": str(since), "baseline": None, "undecided": None, "changes": []}, earlier)
    if before and before is not earlier:
        result.statuses = [_status(old, RESOLVED, "the baseline was moved") for old in before["open"]]
    if isinstance(subjects := _subjects(store, run, first, since, window), str):
        result.section["undecided"] = subjects
        result.statuses += [_status(old, ONGOING, "it could not be tested in this run") for old in earlier["open"]]
        return result
    segments = [subject.segment for subject in subjects]
    result.section |= {"baseline": _baseline(subjects[0].panel), "segments": segments[1:]}
    result.record = {"settings": settings, "open": [], "reverted": []}
    deadline = time.monotonic() + run.time_limit
    least = max(run.given().get("min_size", MIN_SIZE), run.suppress_below or 0)
    for subject, share_of_alpha in zip(subjects, shares_of(subjects), strict=True):
        proposals = Proposals(subject.panel, run.max_conditions, deadline)
        _test(subject, Detector(subject.panel, proposals, run.alpha * share_of_alpha, least), run, earlier, result)
    gone = (old for old in earlier["open"] if old.get("segment") not in segments)
    result.statuses += [_status(old, RESOLVED, "its segment has no outcomes in this window") for old in gone]
    result.findings.sort(key=lambda finding: -finding["size"])
    return result


def _test(subject: Subject, detector: Detector, run: NightlyOptions, earlier: Row, result: Watch) -> None:
    """Add what has become of one subject to the `result`."""
    panel, named = subject.panel, {"segment": subject.segment} if subject.segment else {}
    were_open, were_reverted = (
        [(old, _loaded(old, panel)) for old in earlier[kind] if old.get("segment") == subject.segment]
        for kind in ("open", "reverted")
    )
    detector.run(*([own for _, own in olds if panel.inside(own.choice).any()] for olds in (were_open, were_reverted)))
    if detector.proposals.unfinished:
        result.section["undecided"] = "its search stopped at the time limit"
    result.record["reverted"] += [_stored(each, panel) | named for each in detector.reverted]
    for change in detector.open:
        shown = _measured(change, detector, run)
        finding: Any = _finding(shown, subject, run)
        if subject.segment:
            finding = in_segment(finding, subject.segment)
            shown |= {"who": finding["who"], **named, "borrowed_baseline": subject.borrowed}
        severities = [old["severity"] for old, own in were_open if detector.overlap(own, change)]
        was, severity = min(severities, key=SEVERITIES.index, default=None), finding["severity"]
        tracked = {**finding, "since": shown["first"]}
        status = _status(tracked, ONGOING if was else NEW, rise_from(was, severity)) | {"listed": True}
        result.findings.append(finding)
        result.section["changes"].append(_without_figures(shown) if run.suppress_below else shown)
        result.statuses.append(status)
        result.standing.append(status | named | {"was": was, "by_attribute": dict.fromkeys(change.choice, severity)})
        result.record["open"].append(_stored(change, panel) | named | {name: tracked[name] for name in _TRACKED})
    gone = (old for old, own in were_open if not any(detector.overlap(own, change) for change in detector.open))
    result.statuses += [_status(old, RESOLVED, "the group is back at its baseline") for old in gone]


def check_record(record: Row) -> None:
    """Raise a built-in error unless a stored record has all that `watch` reads."""
    date.fromisoformat(record["settings"][1])
    for change in (*record["open"], *record["reverted"]):
        stored_rule(change["conditions"])
        "".join([change.get("segment", "")])
        date.fromordinal(min(change["first"], change["last"]))
    "".join(change[name] for change in record["open"] for name in _TRACKED)
    for change in record["open"]:
        SEVERITIES.index(change["severity"])


def _subjects(
    store: DailyCounts, run: NightlyOptions, first: date, since: date, window: tuple[date, date]
) -> list[Subject] | str:
    """All together and then the segments, or else why there can be no test."""
    try:
        counts = store.by_day(run.watched_from or first, window[1])
    except LimitError:
        return "its days have too many cells for `max_cells`"
    if counts is None or not len(counts.cells.n):
        return "no day from then on has outcomes"
    panel = Panel.of(counts, first.toordinal(), since.toordinal())
    start, end = panel.baseline
    if not panel.axes:
        return "no `protected` column has two groups"
    if end == len(panel.days):
        return "no day from then on has outcomes"
    if end - start < LEAST_DAYS:
        return f"it needs {LEAST_DAYS} days with outcomes in its baseline, and has {end - start}"
    return [Subject(None, panel), *in_segments(panel, run.segments, window[0].toordinal())]


def _baseline(panel: Panel) -> Row:
    days = panel.days[slice(*panel.baseline)]
    return {"first": _written(days[0]), "last": _written(days[-1])}


def _measured(change: Change, detector: Detector, run: NightlyOptions) -> Row:
    panel, rule = detector.panel, detector.panel.rule(change.choice)
    inside, comparison = panel.inside(change.choice), detector.since(int(np.searchsorted(panel.days, change.first)))
    rest_rate, rate = comparison.now.rates(inside).tolist()
    rest_before, before = comparison.before.rates(inside).tolist()
    # A range may end at one person's value.
    vague = [name for name in rule.attributes if run.suppress_below and panel.attributes[name].ordered]
    names = [f"a range of {each.attribute}" if each.attribute in vague else each.text for each in rule.conditions]
    return {
        "who": printable(" AND ".join(names)),
        "first": _written(change.first),
        "last": _written(change.last),
        "days": int((panel.days >= change.first).sum()),
        "sql": rule.sql,
        "n": int(comparison.now.people @ inside),
        "rate": rate,
        "rest_rate": rest_rate,
        "baseline_rate": before,
        "baseline_rest_rate": rest_before,
        "kept": min(float(comparison.shift(inside).kept), 1.0),
        "points": _ratios(panel, inside),
    }


def _without_figures(shown: Row) -> Row:
    """Periods overlap the window and each other, so any count or rate could be subtracted from another."""
    return dict.fromkeys(shown) | {name: shown[name] for name in ("who", "first", "last", "days")} | {"points": []}


def _ratios(panel: Panel, inside: np.ndarray) -> list[Row]:
    """The group's rate over everyone else's on each of the latest days."""
    _, mass, selected, _ = panel.sums
    own, rest = ([panel.by_day(each * side[panel.cell]) for each in (selected, mass)] for side in (inside, ~inside))
    ratios, defined = share(share(*own), share(*rest)), (own[1] > 0) & (rest[0] > 0)
    days = zip(panel.days, ratios.tolist(), defined, strict=True)
    return [{"day": _written(day), "value": ratio if known else None} for day, ratio, known in days][-_DAYS_SHOWN:]


def _finding(shown: Row, subject: Subject, run: NightlyOptions) -> FindingData:
    days = f"On {shown['last']}" if shown["first"] == shown["last"] else f"From {shown['first']} to {shown['last']}"
    then = " to ".join(dict.fromkeys(_baseline(subject.panel).values()))
    if subject.borrowed:
        then += ", of all segments together, as this one is too new for its own"
    beyond = "more than chance and the usual variation between days explain"
    if run.suppress_below:
        text = f"{days}, this group fared worse than in the baseline ({then}), by {beyond}. The figures are withheld."
    else:
        counted = Spec.given_in(run).unit.counted(shown["n"])
        text = (
            f"{days}, {percent(shown['rate'])} of this group's {counted} had the favorable outcome, "
            f"against {percent(shown['rest_rate'])} of everyone else. In the baseline ({then}) it was "
            f"{percent(shown['baseline_rate'])} against {percent(shown['baseline_rest_rate'])}. Allowing for shifts "
            f"in the mix of groups and in everyone's rate, that is {shown['kept']:.2f} times the rate that the "
            f"baseline predicts. The fall was {beyond}."
        )
    severity = INVESTIGATE if shown["rate"] < run.threshold * shown["rest_rate"] else MONITOR
    common = {"kind": "change", "measure": MEASURE, "severity": severity, "who": shown["who"], "text": text}
    size = 0.0 if run.suppress_below else shown["n"] * max(shown["rest_rate"] - shown["rate"], 0) * (1 - shown["kept"])
    key = f"{MEASURE}: {shown['who']}"
    return {**common, "key": key, "topic": "change", "size": size, "evidence": [common]}  # type: ignore[typeddict-item]


def _status(tracked: Row, status: str, note: str | None) -> Row:
    return {name: tracked[name] for name in _TRACKED} | {"status": status, "listed": False, "note": note}


def _stored(change: Change, panel: Panel) -> Row:
    conditions = [stored_condition(each) for each in panel.rule(change.choice).conditions]
    return {"conditions": conditions, "first": change.first, "last": change.last}


def _loaded(stored: Row, panel: Panel) -> Change:
    return Change(panel.choice(stored_rule(stored["conditions"]).conditions), stored["first"], stored["last"])


def _written(ordinal: int) -> str:
    return str(date.fromordinal(int(ordinal)))
