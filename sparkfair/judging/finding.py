"""A finding: harm that chance does not explain, in sentences. And the order in which findings deserve attention."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Iterable, Mapping
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

from sparkfair.counts.rules import Rule
from sparkfair.schema import FindingData
from sparkfair.verdicts import INVESTIGATE, MONITOR, NOTE

SEVERITIES = (INVESTIGATE, MONITOR, NOTE)
"""From the gravest. A note is no verdict on the decision."""

KINDS = (
    *("impact", "amount", "subgroup", "controlled", "unexplained", "adjusted", "stratum", "amount_stratum"),
    *("stage", "false_negatives", "false_positives"),
    *("calibration", "auc", "score", "left_out", "share", "linf", "unknown"),
)
"""In the order in which they are told: the decision itself, then the qualified who were refused, then the rest."""

_WITHHELD = "Its figures are withheld to protect a small group."
_OF_AMOUNTS = ("amount", "amount_stratum")


class Quoted(NamedTuple):
    """A part of the report that a sentence draws on, and so may be shown only with."""

    section: str
    part: Hashable = None


class Sentence(NamedTuple):
    text: str
    quotes: tuple[Quoted, ...] = ()


@dataclass(frozen=True)
class Contrast:
    """Who was compared with whom, which is what tells whether two findings have one cause."""

    rule: Rule
    other: Rule | None = None
    """None for everyone else."""
    log_tests: float = 0.0
    """The log of the number of comparisons that this one was picked from."""


@dataclass(frozen=True, eq=False)
class Finding:
    kind: str
    measure: str
    verdict: str
    """That of this finding's own comparison."""
    who: str
    topic: str
    """Findings with one topic are told together: an attribute's, the subgroups', and so on."""
    size: float
    """The people who would have fared better without the gap, times the gap as a share. So neither a large group
    with a slight gap nor a handful of people with a wide one heads the list."""
    sentences: tuple[Sentence, ...]
    names: Quoted
    """What `who` gives away."""
    group: Mapping[str, str] = field(default_factory=dict)
    """The levels, if it is a row of a table."""
    contrast: Contrast | None = None
    merged: tuple[Finding, ...] = ()
    """Other measures of the same people, and graver parts of them."""

    @property
    def severity(self) -> str:
        return min((each.verdict for each in self.evidence), key=SEVERITIES.index)

    @property
    def evidence(self) -> tuple[Finding, ...]:
        return self, *self.merged

    @property
    def key(self) -> str:
        return f"{self.measure}: {self.who}"

    @property
    def paragraphs(self) -> list[str]:
        """One for each piece of evidence. Any that the heading does not describe has a heading of its own."""
        written = []
        for each in self.evidence:
            text = " ".join(sentence.text for sentence in each.sentences) or _WITHHELD
            subject = each.measure[0].upper() + each.measure[1:]
            if each.who != self.who:
                subject += f", {each.who}"
            plain = each is self and each.verdict == self.severity
            written.append(text if plain else f"{subject} ({each.verdict}). {text}")
        return written

    @property
    def text(self) -> str:
        return " ".join(self.paragraphs)

    def __str__(self) -> str:
        return f"{self.severity} {self.who}: {self.text}"

    __repr__ = __str__

    def saying(self, sentence: Sentence) -> Finding:
        return replace(self, sentences=(*self.sentences, sentence))

    def absorbing(self, other: Finding) -> Finding:
        return replace(self, merged=(*self.merged, replace(other, merged=()), *other.merged))

    def restricted(self, allowed: Callable[[Quoted], bool]) -> Finding | None:
        """What can be told when only some parts of the report may be shown."""
        shown = []
        for each in self.evidence:
            if allowed(each.names):
                sentences = tuple(s for s in each.sentences if all(map(allowed, s.quotes)))
                whole = sentences[:1] == each.sentences[:1]  # the size comes from the figures of the first
                if not whole and each.kind in _OF_AMOUNTS:  # its verdict would bound the hidden group's amount
                    continue
                shown.append(replace(each, sentences=sentences if whole else (), size=each.size * whole, merged=()))
        return replace(shown[0], merged=tuple(shown[1:])) if shown else None

    def to_dict(self) -> dict[str, Any]:
        return {
            **{name: getattr(self, name) for name in FindingData.__annotations__},
            "evidence": [
                {"kind": each.kind, "measure": each.measure, "severity": each.verdict, "who": each.who, "text": text}
                for each, text in zip(self.evidence, self.paragraphs, strict=True)
            ],
        }


def graver(one: str, other: str) -> bool:
    return SEVERITIES.index(one) < SEVERITIES.index(other)


def ranked(findings: Iterable[Finding]) -> tuple[Finding, ...]:
    """Each topic's worst finding comes before any second one. Within that, by severity, kind and practical size.

    At scale a p-value mostly measures the number of rows, so it has no say.
    """
    by_gravity = sorted(findings, key=lambda f: (SEVERITIES.index(f.severity), KINDS.index(f.kind), -f.size))
    leaders: dict[str, Finding] = {}
    for finding in by_gravity:
        leaders.setdefault(finding.topic, finding)
    return tuple(sorted(by_gravity, key=lambda f: (f.severity == NOTE, leaders[f.topic] is not f)))
