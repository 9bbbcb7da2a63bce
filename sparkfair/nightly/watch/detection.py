"""Tonight's changes: search each span of recent days, test what is found, and follow what was found before."""

from __future__ import annotations

import itertools
import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from sparkfair.nightly.watch.comparison import Comparison, Shift
from sparkfair.nightly.watch.panel import Panel, dot
from sparkfair.nightly.watch.proposals import Proposals
from sparkfair.nightly.watch.series import Fall, Series
from sparkfair.subgroups.search.axes import Choice

LOOKS = 365
SPANS = {1: 0.1, 2: 0.3, 3: 0.3, 5: 0.1, 8: 0.04, 14: 0.04, 28: 0.04, 91: 0.04, 36_600: 0.04}
"""How many of the latest days are tested together, and each span's share of a night's chance of a false alarm."""
MOST_KEPT = 0.95
"""With millions of rows any wobble is significant, so a group that keeps more of its rate than this is left alone."""
_APART = 3.5
"""The standard score from which a group is behind the others, or ahead of them."""
_MOST_ROUNDS = 12
_SAME_PEOPLE = 0.5
_NEARLY = 0.95
_OVERSHOOT = 1 / 3
"""A group that catches up may end ahead of the others by this share of what it was behind."""
_FELL, _ROSE = -1, 1


class Change(NamedTuple):
    """Days are ordinals."""

    choice: Choice
    first: int
    last: int


class _Span(NamedTuple):
    start: int
    log_level: float
    """The log of its share of `alpha`."""
    comparison: Comparison


class _Tested(NamedTuple):
    choice: Choice
    span: _Span
    shift: Shift
    series: Series
    lead: float
    evidence: float
    """The log of how far the p-value is under the rule's share of `alpha`. Significant from 0."""


@dataclass
class Detector:
    panel: Panel
    proposals: Proposals
    alpha: float
    min_size: int
    open: list[Change] = field(default_factory=list)
    reverted: list[Change] = field(default_factory=list)

    def run(self, were_open: Sequence[Change], were_reverted: Sequence[Change]) -> None:
        for change in were_reverted:
            self._set_aside(change)
        standing = [change for change in map(self._followed, were_open) if change]
        parts = np.zeros(self.panel.size, np.intp)
        for _ in range(_MOST_ROUNDS):
            if (found := self._clearest(parts)) is None:
                break
            inside, fall = self.panel.inside(found.choice), found.series.fall()
            if found.shift.z < 0 and fall and fall.reverted:
                self._set_aside(self._change(found.choice, fall))
                continue
            if found.shift.z < 0 and fall and found.lead <= -_APART and self._is_known(found.choice):
                self.open.append(self._change(self._widened(found.choice, self.since(fall.first, parts)), fall))
                inside = self.panel.inside(self.open[-1].choice)
            # From here on these cells are compared only with each other, so that one cause is one finding.
            parts = np.unique(2 * parts + inside, return_inverse=True)[1]
        self.open += [old for old in standing if not any(self.overlap(old, new) for new in self.open)]

    def since(self, start: int, parts: np.ndarray | None = None) -> Comparison:
        """The days from the index `start` against the baseline."""
        now, before = self.panel.totals(start, len(self.panel.days)), self.panel.totals(*self.panel.baseline)
        return Comparison(self.panel, now, before, np.zeros(self.panel.size, np.intp) if parts is None else parts)

    def overlap(self, one: Change, other: Change) -> bool:
        """Whether most of the smaller group is in the larger."""
        people = np.bincount(self.panel.cell, self.panel.sums[0], self.panel.size)
        first, second = self.panel.inside(one.choice), self.panel.inside(other.choice)
        return bool(dot(people, first & second) > _SAME_PEOPLE * min(dot(people, first), dot(people, second)))

    def _widened(self, choice: Choice, during: Comparison) -> Choice:
        """Part of a group can pass the test first by luck. Name the wider group if its fall is the clearer."""
        kept = (names for size in range(1, len(choice)) for names in itertools.combinations(choice, size))
        wider = ({name: choice[name] for name in names} for names in kept)
        behind = (rule for rule in wider if during.lead(self.panel.inside(rule)) <= -_APART)
        return min([*behind, choice], key=lambda rule: during.shift(self.panel.inside(rule)).z)

    def _followed(self, change: Change) -> Change | None:
        """An earlier night's change, unless it has reverted, or its rows have been corrected."""
        shift = self.since(self.panel.baseline[1]).shift(self.panel.inside(change.choice))
        fall = Series(self.panel, shift).fall()
        if fall and fall.reverted:
            self._set_aside(self._change(change.choice, fall))
        return self._change(change.choice, fall) if fall and not fall.reverted else None

    def _set_aside(self, change: Change) -> None:
        """A fall that is over must not weigh on the long spans that hold it."""
        self.reverted.append(change)
        self.panel = self.panel.without(self.panel.inside(change.choice), change.first, change.last)

    def _clearest(self, parts: np.ndarray) -> _Tested | None:
        """The most significant fall. But if that only mirrors another group's catching up, that group's rise."""
        falls = (tested for span in self._spans(parts) for tested in self._significant(span, _FELL))
        if (fall := max(falls, key=lambda tested: tested.evidence, default=None)) is None:
            return None
        rises = self._significant(fall.span, _ROSE)
        rise = max(rises, key=lambda tested: tested.shift.z, default=None)
        if rise is None or rise.shift.z < -_NEARLY * fall.shift.z:
            return fall
        now, before = fall.span.comparison.gaps(self.panel.inside(rise.choice))
        return rise if rise.lead < _APART or now < -before * _OVERSHOOT else fall

    def _spans(self, parts: np.ndarray) -> Iterator[_Span]:
        panel, end = self.panel, len(self.panel.days)
        shares: dict[int, float] = {}
        for days, share in SPANS.items():
            start = max(end - days, self.panel.baseline[1])
            shares[start] = shares.get(start, 0) + share
        now, before = panel.totals(end, end), panel.totals(*self.panel.baseline)
        for start, share in shares.items():
            now, end = now.plus(panel.totals(start, end)), start
            yield _Span(start, math.log(self.alpha / LOOKS * share), Comparison(panel, now, before, parts))

    def _significant(self, span: _Span, sign: int) -> Iterator[_Tested]:
        """A shift must be beyond both the binomial noise, and the variation that the group shows between days."""
        from scipy.special import log_ndtr, stdtr

        comparison = span.comparison
        for choice in self.proposals.of(comparison, sign, span.log_level):
            inside, log_level = self.panel.inside(choice), span.log_level + self.proposals.log_share(choice)
            shift = comparison.shift(inside)
            people = min(dot(comparison.now.people, inside), dot(comparison.before.people, inside))
            log_p = float(log_ndtr(-sign * shift.z))
            if log_p > log_level or people < self.min_size or (sign == _FELL and shift.kept > MOST_KEPT):
                continue
            series = Series(self.panel, shift)
            inflation, freedom = series.noise(span.start)
            t = shift.uncorrected_z / math.sqrt(inflation + 1e-12)
            if freedom and stdtr(freedom, -sign * t) <= math.exp(log_level):
                lead = comparison.lead(inside) / math.sqrt(max(inflation, 1))
                yield _Tested(choice, span, shift, series, lead, log_level - log_p)

    def _is_known(self, choice: Choice) -> bool:
        """People whose group is not known decide no verdict."""
        return not any(self.panel.attributes[name].has_missing and levels[-1] for name, levels in choice.items())

    def _change(self, choice: Choice, fall: Fall) -> Change:
        return Change(choice, int(self.panel.days[fall.first]), int(self.panel.days[fall.last]))
