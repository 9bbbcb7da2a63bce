"""Tell which findings are new, ongoing or resolved.

Bins and found rules move from night to night, so findings are not matched by name. Last run's rule is
applied to tonight's counts, and two findings are one when they are about mostly the same people.
"""

from __future__ import annotations

import dataclasses
import itertools
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from statistics import NormalDist
from typing import Any

import numpy as np

from sparkfair.counts import Counts
from sparkfair.impact import Impact, frames
from sparkfair.impact.ratios import SELECTION_RATE
from sparkfair.judging import Finding
from sparkfair.judging.models import FALSE_NEGATIVES
from sparkfair.rules import Condition

NEW, ONGOING, RESOLVED = "new", "ongoing", "resolved"

_OVERLAP = 0.5
"""The share of the people in either of two findings that must be in both."""
_RENAMED = {"false negatives": FALSE_NEGATIVES, "true positive rate": FALSE_NEGATIVES}
"""Measures as format version 1 named them."""
_NO_LONGER_FINDINGS = ("false positives", "share labeled qualified", "precision", "accuracy", "ℓ∞ test")
_POOLED = "selection rate pooled over strata"
"""In format version 1, any gap that pooling changed."""

Data = dict[str, Any]


@dataclass(frozen=True, eq=False)
class _Group:
    """The people whom stored `conditions` select in `counts`."""

    conditions: Sequence[Data]
    counts: Counts

    @cached_property
    def levels(self) -> dict[str, np.ndarray]:
        """The levels that each condition admits."""
        found = {}
        for stored in self.conditions:
            ends = stored["interval"] and (float(stored["interval"][0]), float(stored["interval"][1]))
            condition = Condition(stored["attribute"], "", "", tuple(stored["values"]), ends)
            # An edge from a finer grid than tonight's takes its whole fine bin or none of it.
            attribute = dataclasses.replace(self.counts.attribute(condition.attribute), digits=None)
            found[attribute.name] = condition.admits(attribute)
        return found

    @cached_property
    def inside(self) -> np.ndarray:
        inside = np.ones(len(self.counts.cells.n), bool)
        for name, mask in self.levels.items():
            inside &= mask.take(self.counts.cells.levels[name])
        return inside

    @cached_property
    def people(self) -> int:
        return int(self.counts.cells.n[self.inside].sum())

    def overlap(self, other: _Group) -> float:
        if any(not (mask & other.levels.get(name, mask)).any() for name, mask in self.levels.items()):
            return 0.0
        both = int(self.counts.cells.n[self.inside & other.inside].sum())
        return both / max(self.people + other.people - both, 1)

    @cached_property
    def z(self) -> float:
        """The standard score of the group's selection rate against everyone else's. 0 if there is none."""
        cells = self.counts.cells
        sides = [self.inside, ~self.inside]
        masses = [cells.mass @ side for side in sides]
        if not all(masses) or not 0 < (pooled := cells.mass @ cells.favorable / sum(masses)) < 1:
            return 0.0
        rates = [cells.mass @ (side & cells.favorable) / mass for side, mass in zip(sides, masses, strict=True)]
        spread = sum(cells.mass_squared @ side / float(mass) ** 2 for side, mass in zip(sides, masses, strict=True))
        return float((rates[0] - rates[1]) / np.sqrt(pooled * (1 - pooled) * spread))


def track(report: Any, previous: Sequence[Data], day: str, alpha: float) -> list[Data]:
    """The report's findings and the `previous` ones that were open, each with its status, as data to store."""
    counts, listed = report.counts, {finding["key"] for finding in report.findings}
    current = [[_described(each) for each in finding.evidence] for finding in report.judgement.findings]
    earlier = [finding for finding in map(_upgraded, previous) if finding and finding["status"] != RESOLVED]
    everything = [*earlier, *itertools.chain(*current)]
    groups = {id(f): _Group(f["conditions"], counts) for f in everything if f["conditions"] is not None}

    def same(old: Data, new: Data) -> bool:
        if old["measure"] != new["measure"] and not (old["measure"] == _POOLED and SELECTION_RATE in new["measure"]):
            return False
        if old["who"] == new["who"] or not (id(old) in groups and id(new) in groups):
            return old["who"] == new["who"]
        # Two rows of different tables are different findings, however much they overlap.
        comparable = "subgroup" in (old["origin"], new["origin"]) or _attributes(old) == _attributes(new)
        return comparable and groups[id(old)].overlap(groups[id(new)]) >= _OVERLAP

    tracked, continued = [], set()
    for evidence in current:
        matches = [old for old in earlier if any(same(old, each) for each in evidence)]
        continued |= set(map(id, matches))
        since, shown = min((old["since"] for old in matches), default=day), evidence[0]["key"] in listed
        tracked.append(
            evidence[0] | {"status": ONGOING if matches else NEW, "since": since, "listed": shown, "named": shown}
        )

    flagged = _flagged_rows(report.impact)
    for old in (old for old in earlier if id(old) not in continued):
        group, status, note = groups.get(id(old)), RESOLVED, None
        if group and not group.people:
            note = "nobody in this window is in the group"
        elif old["measure"] == SELECTION_RATE and old["origin"] == "table" and old["who"] in flagged:
            if flagged[old["who"]]:
                status, note = ONGOING, "still significant in its table"
        elif group and _persists(old, group, alpha):
            status, note = ONGOING, "its gap persists, though the audit no longer singles it out"
        tracked.append(old | {"status": status, "note": note, "listed": False})
    return tracked


def published(tracked: Sequence[Data]) -> list[Data]:
    """The changes for a report: no figures, and only findings that some report has named."""
    fields = ("key", "who", "severity", "status", "since", "listed", "note")
    return [{name: finding[name] for name in fields} for finding in tracked if finding["named"]]


def _upgraded(finding: Data) -> Data | None:
    """A stored finding in today's terms. None if it would be no finding today, so that it is not called resolved."""
    if "lower" not in finding:
        return finding
    if finding["lower"] is False or finding["measure"] in _NO_LONGER_FINDINGS:
        return None
    kept = {name: value for name, value in finding.items() if name != "lower"}
    return kept | {"measure": _RENAMED.get(finding["measure"], finding["measure"])}


def _persists(finding: Data, group: _Group, alpha: float) -> bool:
    """Whether the group is still behind everyone else. The group is given, so one test will do."""
    if finding["measure"] == FALSE_NEGATIVES:
        group = _Group(group.conditions, group.counts.given_label(True))
    elif finding["measure"] != SELECTION_RATE:
        return False
    return group.z < NormalDist().inv_cdf(alpha / 2)


def _described(finding: Finding) -> Data:
    conditions = finding.contrast and [_stored(condition) for condition in finding.contrast.rule.conditions]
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


def _stored(condition: Condition) -> Data:
    ends = condition.interval and [repr(end) for end in condition.interval]  # as text, since JSON has no infinity
    return {"attribute": condition.attribute, "values": list(condition.values), "interval": ends}


def _attributes(finding: Data) -> set[str]:
    return {condition["attribute"] for condition in finding["conditions"]}
