"""Tell which findings are new, ongoing or resolved.

Bins and found rules move from night to night, so findings are not matched by name. Last run's rule is
applied to tonight's counts, and two findings are one when they are about mostly the same people.
"""

from __future__ import annotations

import dataclasses
import datetime
import itertools
from collections import defaultdict
from collections.abc import Sequence
from typing import Any

import numpy as np

from sparkfair.counts.attribute import Attribute
from sparkfair.counts.counts import Counts
from sparkfair.counts.rules import Condition, Rule
from sparkfair.impact import frames
from sparkfair.impact.ratios import Impact
from sparkfair.judging.finding import SEVERITIES, Contrast, Finding, graver
from sparkfair.judging.gates import severity_by_attribute
from sparkfair.judging.models import FALSE_NEGATIVES
from sparkfair.judging.people import People
from sparkfair.report.segments import in_segment
from sparkfair.schema import Row
from sparkfair.verdicts import SELECTION_RATE

NEW, ONGOING, RESOLVED = "new", "ongoing", "resolved"

_OVERLAP = 0.5
"""The share of the people in either of two findings that must be in both."""
_RENAMED = {"false negatives": FALSE_NEGATIVES, "true positive rate": FALSE_NEGATIVES}
"""Measures as format version 1 named them."""
_NO_LONGER_FINDINGS = ("false positives", "share labeled qualified", "precision", "accuracy", "ℓ∞ test")
_POOLED = "selection rate pooled over strata"
"""In format version 1, any gap that pooling changed."""


def stored_rule(conditions: Sequence[Row]) -> Rule:
    found = []
    for stored in conditions:
        ends = stored["interval"] and (float(stored["interval"][0]), float(stored["interval"][1]))
        found.append(_Stored(stored["attribute"], "", "", tuple(stored["values"]), ends))
    return Rule(tuple(found))


class _Stored(Condition):
    def admits(self, attribute: Attribute) -> np.ndarray:
        """An edge from a finer grid than tonight's takes its whole fine bin or none of it."""
        return super().admits(dataclasses.replace(attribute, digits=None))


def track_all(report: Any, previous: Sequence[Row], day: str, alpha: float) -> list[Row]:
    """`track` for all rows together and then for each segment, whose findings are followed apart."""
    if "segments" not in report.results:
        return track(report, previous, day, alpha)
    by_segment = defaultdict(list)
    for finding in previous:
        by_segment[finding.get("segment")].append(finding)
    tracked = track(report.together, by_segment.pop(None, []), day, alpha)
    for name, part in report.segments.items():
        tracked += [finding | {"segment": name} for finding in track(part, by_segment.pop(name, []), day, alpha)]
    gone = {"status": RESOLVED, "listed": False, "note": "its segment was not audited in this window"}
    return tracked + [old | gone for old in itertools.chain(*by_segment.values()) if old["status"] != RESOLVED]


def track(report: Any, previous: Sequence[Row], day: str, alpha: float) -> list[Row]:
    """The report's findings and the `previous` ones that were open, each with its status, as data to store."""
    counts, listed = report.counts, {finding["key"] for finding in report.findings}
    current = [[_described(each) for each in finding.evidence] for finding in report.judgement.findings]
    earlier = [finding for finding in map(_upgraded, previous) if finding and finding["status"] != RESOLVED]
    everything = [*earlier, *itertools.chain(*current)]
    rules = {id(f): stored_rule(f["conditions"]) for f in everything if f["conditions"] is not None}
    names = sorted({name for rule in rules.values() for name in rule.attributes})
    people = People(counts, names, alpha)
    groups = {key: people.inside(rule) for key, rule in rules.items()}

    def same(old: Row, new: Row) -> bool:
        if old["measure"] != new["measure"] and not (old["measure"] == _POOLED and SELECTION_RATE in new["measure"]):
            return False
        if old["who"] == new["who"] or not (id(old) in groups and id(new) in groups):
            return old["who"] == new["who"]
        # Two rows of different tables are different findings, however much they overlap.
        comparable = "subgroup" in (old["origin"], new["origin"]) or _attributes(old) == _attributes(new)
        return (
            comparable
            and people.share(groups[id(old)] | groups[id(new)], groups[id(old)] & groups[id(new)]) >= _OVERLAP
        )

    tracked, continued = [], set()
    for finding, evidence in zip(report.judgement.findings, current, strict=True):
        matches = [old for old in earlier if any(same(old, each) for each in evidence)]
        continued |= set(map(id, matches))
        since, shown = min((old["since"] for old in matches), default=day), evidence[0]["key"] in listed
        was = min((old["severity"] for old in matches), key=SEVERITIES.index, default=None)
        status = {"status": ONGOING if matches else NEW, "since": since, "note": rise_from(was, finding.severity)}
        for_gates = {"was": was, "by_attribute": severity_by_attribute(finding)}
        tracked.append(evidence[0] | status | for_gates | {"listed": shown, "named": shown})

    flagged = _flagged_rows(report.impact)
    for old in (old for old in earlier if id(old) not in continued):
        group, fate, note = groups.get(id(old)), RESOLVED, None
        if group is not None and not group.any():
            note = "nobody in this window is in the group"
        elif old["measure"] == SELECTION_RATE and old["origin"] == "table" and old["who"] in flagged:
            if flagged[old["who"]]:
                fate, note = ONGOING, "still significant in its table"
        elif group is not None and _persists(old["measure"], rules[id(old)], counts, alpha):
            fate, note = ONGOING, "its gap persists, though the audit no longer singles it out"
        tracked.append(old | {"status": fate, "note": note, "listed": False, "was": old["severity"]})
    return tracked


def rise_from(was: str | None, severity: str) -> str | None:
    """The note on a finding that has grown graver."""
    return f"it was {was} in the run before" if was and graver(severity, was) else None


def published(tracked: Sequence[Row]) -> list[Row]:
    """The changes for a report: no figures, and only findings that some report has named."""
    fields = ("key", "who", "severity", "status", "since", "listed", "note")
    named = (in_segment(each, each["segment"]) if "segment" in each else each for each in tracked if each["named"])
    return [{name: finding[name] for name in fields} for finding in named]


def check_stored(finding: Row) -> None:
    """Raise a built-in error unless a stored finding has all that `track` reads."""
    datetime.date.fromisoformat(finding["since"])
    SEVERITIES.index(finding["severity"])
    texts = [finding[name] for name in ("key", "who", "severity", "measure", "origin", "status")]
    if finding["conditions"] is not None:
        conditions = stored_rule(finding["conditions"]).conditions
        texts += [text for each in conditions for text in (each.attribute, *each.values)]
    if not all(isinstance(text, str) for text in texts) or not {"listed", "named", "note"} <= finding.keys():
        raise TypeError


def _upgraded(finding: Row) -> Row | None:
    """A stored finding in today's terms. None if it would be no finding today, so that it is not called resolved."""
    if "lower" not in finding:
        return finding
    if finding["lower"] is False or finding["measure"] in _NO_LONGER_FINDINGS:
        return None
    kept = {name: value for name, value in finding.items() if name != "lower"}
    return kept | {"measure": _RENAMED.get(finding["measure"], finding["measure"])}


def _persists(measure: str, rule: Rule, counts: Counts, alpha: float) -> bool:
    """Whether the group is still behind everyone else. The group is given, so one test will do."""
    if measure not in (SELECTION_RATE, FALSE_NEGATIVES):
        return False
    people = People(counts.given_label(True) if measure == FALSE_NEGATIVES else counts, rule.attributes, alpha)
    inside = people.inside(rule)
    return people.beyond_chance(people.z(inside, ~inside), Contrast(rule))


def _described(finding: Finding) -> Row:
    conditions = finding.contrast and [stored_condition(condition) for condition in finding.contrast.rule.conditions]
    return {
        "key": finding.key,
        "who": finding.who,
        "severity": finding.severity,
        "measure": finding.measure,
        "origin": "table" if finding.group else "subgroup",
        "conditions": conditions,
        "note": None,
    }


def _flagged_rows(tables: Sequence[Impact]) -> dict[str, bool]:
    """Whether each group of the selection rates is significantly behind another."""
    flagged: dict[str, bool] = {}
    for table in tables:
        names, standings = table.comparisons.rates.names, table.comparisons.standings
        flagged |= dict(zip(frames.labels(names, np.arange(len(names))), standings.flagged.tolist(), strict=True))
    return flagged


def stored_condition(condition: Condition) -> Row:
    ends = condition.interval and [repr(end) for end in condition.interval]  # as text, since JSON has no infinity
    return {"attribute": condition.attribute, "values": list(condition.values), "interval": ends}


def _attributes(finding: Row) -> set[str]:
    return {condition["attribute"] for condition in finding["conditions"]}
