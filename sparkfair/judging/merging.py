"""One cause is one finding: merge what tables and searches found about the same people."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import replace

import numpy as np

from sparkfair.counts.counting import AnyCounts
from sparkfair.counts.counts import Counts
from sparkfair.errors import LimitError
from sparkfair.judging.finding import KINDS, Contrast, Finding, Sentence, graver, ranked
from sparkfair.judging.people import People
from sparkfair.judging.rows import SUBGROUPS
from sparkfair.meaning.lookup import FAVORABLE
from sparkfair.options.analyses import Criteria
from sparkfair.text import printable

_MOST = 0.5
_NEARLY_ALL = 0.8
_OF_SELECTION = ("impact", "subgroup", "adjusted", "stratum")
_INTERSECTIONS = "intersections"
_PREDICTED = Sentence("The separate effects of its conditions could account for that.")
_WORSE = Sentence("It fares worse than the separate effects of its conditions predict.")


def merged(findings: Iterable[Finding], counts: AnyCounts, criteria: Criteria) -> list[Finding]:
    """Gaps in selection are merged by their people, and so are gaps among the qualified. Then each group's measures."""
    findings = list(findings)
    if any(finding.kind in (*_OF_SELECTION, "share") for finding in findings):
        findings = [finding for finding in findings if finding.kind != "linf"]  # an excess only restates such a gap
    selection = [finding for finding in findings if finding.kind in _OF_SELECTION]
    refused = [finding for finding in findings if finding.kind == "false_negatives"]
    others = [finding for finding in findings if finding not in selection and finding not in refused]

    names = {name for finding in (*selection, *refused) for name in _attributes(finding)}
    joint = _joint(counts, sorted(names)) if len(findings) > 1 else None
    if joint is None:
        return _by_group([*_without_people(selection), *_without_people(refused), *others], None)
    everyone = People(joint, sorted(names), criteria.alpha)
    selection = _Merger(everyone, criteria).causes(selection)
    if refused:
        qualified = joint.cells.sides[str(joint.spec.label)] == FAVORABLE
        refused = _Merger(People(joint, sorted(names), criteria.alpha, qualified), criteria).causes(refused)
    return _by_group([*selection, *refused, *others], everyone)


class _Merger:
    """Merges the findings of one measure. Each attribute is a question of its own, so none absorbs another's."""

    def __init__(self, people: People, criteria: Criteria) -> None:
        self.people, self.threshold = people, criteria.threshold
        self.attributes: list[Finding] = []
        self.subgroups: list[Finding] = []
        self.outpaced: list[Finding] = []
        """Cells of intersections that are flagged only because another cell is far ahead."""

    def causes(self, findings: Sequence[Finding]) -> list[Finding]:
        placed = [finding for finding in findings if finding.contrast]
        single = [finding for finding in placed if len(_contrast(finding).rule) == 1]
        self.attributes = [finding for finding in single if finding.group]
        for searched in sorted((finding for finding in single if not finding.group), key=lambda f: -f.size):
            self._add_range(searched)
        # The set that a cause really acts on has the clearest gap: a wider one dilutes it, a narrower has fewer people.
        # A cell that is only outpaced comes last, to meet whatever else was found about its people.
        combinations = sorted((finding for finding in placed if finding not in single), key=self._clarity)
        for combination in sorted(combinations, key=self._is_outpaced):
            self._add_combination(combination)
        told = [self._with_remarks(finding) for finding in self.attributes]
        told += [*self.subgroups, *self._worst_outpaced()]
        return _without_people([finding for finding in findings if not finding.contrast], told)

    def _add_range(self, found: Finding) -> None:
        """A searched level, range or set of one attribute. It takes the place of the table's rows that it spans."""
        inside = self._inside(found)
        same = [finding for finding in self.attributes if finding.topic == found.topic]
        spanned = [row for row in same if row.group and self.people.share(self._inside(row), inside) >= _MOST]
        if len(spanned) > 1 and not any(graver(row.severity, found.verdict) for row in spanned):
            self.attributes = [found, *(finding for finding in self.attributes if finding not in spanned)]
        elif host := self._explaining(found, same):
            self._absorb(self.attributes, host, found)
        else:
            self.attributes.append(found)

    def _add_combination(self, found: Finding) -> None:
        contrast, inside = _contrast(found), self._inside(found)
        parts = [
            part
            for part in self.attributes
            if _contrast(part).rule.attributes[0] in contrast.rule.attributes
            and self.people.share(inside, self._inside(part)) >= _MOST
        ]
        outpaced = self._is_outpaced(found)
        if (host := self._explaining(found, self.subgroups)) and not self._stands_out(found, host):
            found = _told_outpaced(found) if outpaced else found
            if graver(found.verdict, host.severity) and np.array_equal(inside, self._inside(host)):
                self.subgroups[self.subgroups.index(host)] = found.absorbing(host)
            else:
                self._absorb(self.subgroups, host, found)
        elif parts and (outpaced or not self.people.worse_than_its_parts(contrast)):
            gravest = min(parts, key=lambda part: (graver(found.verdict, part.severity), -part.size))
            self._absorb(self.attributes, gravest, _told_outpaced(found) if outpaced else found.saying(_PREDICTED))
        elif outpaced:
            self.outpaced.append(_told_outpaced(replace(found, topic=_INTERSECTIONS)))
        else:
            self.subgroups.append(found.saying(_WORSE) if parts else found)

    def _is_outpaced(self, finding: Finding) -> bool:
        return self.people.only_outpaced(_contrast(finding), self.threshold)

    def _worst_outpaced(self) -> list[Finding]:
        """A favored cell is one cause, however many cells it leaves behind."""
        if len(self.outpaced) < 2:
            return self.outpaced
        return [ranked(self.outpaced)[0].saying(Sentence("Other combinations are flagged for the same reason."))]

    def _explaining(self, found: Finding, earlier: Sequence[Finding]) -> Finding | None:
        """The main one of the `earlier` findings, if together they hold most of this one's people or of its gap."""
        if not earlier:
            return None
        inside, theirs = self._inside(found), np.any([self._inside(finding) for finding in earlier], axis=0)
        if max(self.people.share(inside, theirs), self.people.shortfall_within(_contrast(found), theirs)) < _MOST:
            return None
        return max(earlier, key=lambda finding: self.people.share(inside, self._inside(finding)))

    def _stands_out(self, found: Finding, host: Finding) -> bool:
        """Whether a small part of a subgroup fares worse than the rest of it, and so has a cause of its own."""
        inside, wider = self._inside(found), self._inside(host)
        z = self.people.z(inside & wider, wider & ~inside)
        return self.people.share(wider, inside) < _MOST and self.people.beyond_chance(z, _contrast(found))

    def _absorb(self, accepted: list[Finding], host: Finding, found: Finding) -> None:
        """A graver finding is told with its host, unless it is only the unluckiest part of the host's people."""
        same_people = _overlap(self.people, host, found) >= _MOST
        if graver(found.verdict, host.severity) and (
            same_people or self.people.clearly_under(_contrast(found), self.threshold)
        ):
            accepted[accepted.index(host)] = host.absorbing(found)

    def _with_remarks(self, finding: Finding) -> Finding:
        """Point from an attribute's gap to the subgroup that it comes from, or to another name for its people."""
        contrast, inside = _contrast(finding), self._inside(finding)
        for subgroup in self.subgroups:
            theirs = self._inside(subgroup)
            if self.people.share(inside, theirs) < 1 and self.people.shortfall_within(contrast, theirs) > _NEARLY_ALL:
                return finding.saying(Sentence(f"Most of this gap lies in {subgroup.who}.", (subgroup.names,)))
        for other in self.attributes:
            if other.topic != finding.topic and _overlap(self.people, finding, other) >= _NEARLY_ALL:
                return finding.saying(Sentence(f"These are mostly the same people as {other.who}.", (other.names,)))
        return finding

    def _clarity(self, finding: Finding) -> tuple[float, bool, str]:
        """Of a table's cell and a searched rule for the same people, the cell's comparison is the more telling."""
        inside, population = self._inside(finding), self.people.inside(replace(_contrast(finding).rule, conditions=()))
        return round(self.people.z(inside, population & ~inside), 6), not finding.group, finding.who

    def _inside(self, finding: Finding) -> np.ndarray:
        return self.people.inside(_contrast(finding).rule)


def _told_outpaced(found: Finding) -> Finding:
    """The other group is named in the first sentence, and may be named again wherever that is shown."""
    text = f"Most of this gap comes from {printable(str(_contrast(found).other))} being ahead of everyone else."
    return found.saying(Sentence(text, found.sentences[0].quotes))


def _without_people(findings: Sequence[Finding], accepted: Sequence[Finding] = ()) -> list[Finding]:
    """With no joint counts to go by, a combination stands unless a group that it names is flagged as gravely."""
    singles = [finding for finding in (*accepted, *findings) if len(_conditions(finding)) == 1]

    def stands(found: Finding) -> bool:
        parts = [part for part in singles if _conditions(part) < _conditions(found)]
        return all(graver(found.verdict, part.severity) for part in parts)

    return [*accepted, *filter(stands, findings)]


def _by_group(findings: Sequence[Finding], people: People | None) -> list[Finding]:
    """One finding for each set of people, which tells its measures in the order of `KINDS`."""
    found: list[Finding] = []

    def same(one: Finding, other: Finding) -> bool:
        topic, others = (SUBGROUPS if each.topic == _INTERSECTIONS else each.topic for each in (one, other))
        if topic != others or _conditions(one) == _conditions(other):
            return topic == others
        if (
            people is None
            or one.kind not in _OF_SELECTION
            or other.kind in _OF_SELECTION
            or not people.knows(one, other)
        ):
            return False
        if topic == SUBGROUPS or not other.group:
            return _overlap(people, one, other) >= _MOST
        row, searched_range = (people.inside(_contrast(finding).rule) for finding in (other, one))
        return not one.group and people.share(row, searched_range) >= _MOST

    for finding in sorted(findings, key=lambda finding: KINDS.index(finding.kind)):
        host = next((earlier for earlier in found if same(earlier, finding)), None)
        if host is None:
            found.append(finding)
        elif all(each.measure != finding.measure for each in host.evidence) or graver(finding.verdict, host.severity):
            found[found.index(host)] = host.absorbing(finding)
    return found


def _overlap(people: People, one: Finding, other: Finding) -> float:
    """The share of the larger of two sets of people that is in both."""
    first, second = (people.inside(_contrast(finding).rule) for finding in (one, other))
    return min(people.share(first, second), people.share(second, first))


def _joint(counts: AnyCounts, names: Sequence[str]) -> Counts | None:
    try:
        return counts.marginal(names) if names else None
    except LimitError:
        return None


def _contrast(finding: Finding) -> Contrast:
    assert finding.contrast is not None
    return finding.contrast


def _attributes(finding: Finding) -> set[str]:
    rule = finding.contrast and finding.contrast.rule
    return {*rule.attributes, *(known.attribute for known in rule.known)} if rule else set()


def _conditions(finding: Finding) -> set[str]:
    """A table writes `age = 40–49` where a search writes `age 40–49`, so rules are told apart by their SQL."""
    if finding.contrast:
        return {condition.sql for condition in finding.contrast.rule.conditions}
    return {f"{name} = {level}" for name, level in finding.group.items()} or {finding.who}
