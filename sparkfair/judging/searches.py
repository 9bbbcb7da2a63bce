"""Findings from the subgroup searches, the comparison with a census and the ℓ∞ test."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace

from sparkfair.histograms.results import Linf
from sparkfair.judging.finding import Contrast, Finding, Quoted, Sentence
from sparkfair.judging.models import FALSE_NEGATIVES, with_caveat
from sparkfair.judging.rows import topic_of
from sparkfair.judging.sentences import RateGap, Writer
from sparkfair.stats.tails import LOG_10
from sparkfair.subgroups.population import Representation
from sparkfair.subgroups.results import Found, Subgroups
from sparkfair.text import decimal, joined, label, percent, printable
from sparkfair.verdicts import INVESTIGATE, MONITOR, NOTE, SELECTION_RATE


def in_searches(searches: Subgroups, writer: Writer) -> Iterator[Finding]:
    for _, found in searches.findings:
        yield _shares(found, "sample A", "sample B", "subgroups", writer) if found.two_sample else _gap(found, writer)
    if unknown := [_gap(found, writer) for found in searches.unknown if not found.two_sample]:
        yield _without_verdict(max(unknown, key=lambda finding: finding.size))
    elif searches.unknown:
        yield _without_verdict(_shares(searches.unknown[0], "sample A", "sample B", "subgroups", writer))


def in_population(census: Representation, writer: Writer) -> Iterator[Finding]:
    for margin in census.margins:
        if margin.msd.significant:
            finding = _shares(margin.msd, "the data", "the population", "representation", writer)
            yield _without_verdict(finding) if margin.msd.missing else finding


def in_histograms(test: Linf, writer: Writer) -> Iterator[Finding]:
    """The largest excess only, as the others are mostly the same cell seen from another side."""
    for comparison in test.exceeding()[:1]:
        cell, excess, names = comparison.excess_cell, comparison.excess, Quoted("linf", comparison.subgroup.sql)
        assert cell is not None and excess is not None
        if test.against == "B":
            text = (
                f"The cell {label(cell.levels)} is {percent(cell.share)} of sample A and "
                f"{percent(cell.reference_share)} of sample B. The ℓ∞ distance is {decimal(excess)}."
            )
        else:
            whom = "all" if test.against == "everyone" else "the other"
            text = (
                f"Of this group's {writer.sized(comparison.n)} with the favorable outcome, {percent(cell.share)} have "
                f"{label(cell.levels)}, against {percent(cell.reference_share)} of {whom} {writer.spec.unit.many} "
                f"with it. A fair decision would give about {percent(cell.fair_share)} and "
                f"{percent(cell.fair_reference_share)}. The ℓ∞ excess is {decimal(excess)}."
            )
        sentences = Sentence(text, (names,)), Sentence(f"That is over {test.delta:g}, and more than chance explains.")
        who, contrast = printable(str(comparison.subgroup)), Contrast(comparison.subgroup)
        yield Finding("linf", "ℓ∞ test", NOTE, who, "ℓ∞ test", excess, sentences, names, contrast=contrast)


def _gap(found: Found, writer: Writer) -> Finding:
    assert found.rate is not None and found.rest_rate is not None
    qualified, attributes = found.among is not None, found.rule.attributes
    names = Quoted("error_rates") if qualified else Quoted("subgroups", (found.rule.sql, found.known))
    ratio = _lower_over_higher(found.rate, found.rest_rate)
    others = "of the other qualified people" if qualified else "of everyone else"
    gap = RateGap(found.n, found.rate, found.rest_rate, ratio, others, _verdict(ratio, writer), (names,))
    sentences = [*(writer.false_negatives if qualified else writer.selection)(gap), *_searched(found, writer)]
    finding = Finding(
        kind="false_negatives" if qualified else "impact" if len(attributes) == 1 else "subgroup",
        measure=FALSE_NEGATIVES if qualified else SELECTION_RATE,
        verdict=gap.verdict,
        who=printable(str(found.rule)),
        topic=topic_of(attributes),
        size=gap.size,
        sentences=tuple(sentences),
        names=names,
        contrast=Contrast(found.rule, None, found.log10_rules * LOG_10),
    )
    return with_caveat(finding, attributes, writer)


def _shares(found: Found, first: str, second: str, section: str, writer: Writer) -> Finding:
    share, other, names = found.favorable_share, found.unfavorable_share, Quoted(section, (found.rule.sql, found.known))
    text = (
        f"This subgroup is {percent(share)} of {first} ({writer.spec.unit.counted(found.selected)}) and "
        f"{percent(other)} of {second}, a difference of {100 * found.value:.1f} points."
    )
    measure, who = f"share of {first}", printable(str(found.rule))
    verdict, sentences = (
        _verdict(_lower_over_higher(share, other), writer),
        (Sentence(text, (names,)), *_searched(found, writer)),
    )
    contrast = Contrast(found.rule) if section == "subgroups" else None
    return Finding(
        "share", measure, verdict, who, f"{measure}: {who}", found.value, sentences, names, contrast=contrast
    )


def _without_verdict(finding: Finding) -> Finding:
    noted = replace(finding, kind="unknown", verdict=NOTE, topic="unknown values")
    return noted.saying(Sentence("As it rests on values that are not known, it has no verdict."))


def _searched(found: Found, writer: Writer) -> Iterator[Sentence]:
    if found.known:
        yield Sentence(
            f"People whose {printable(joined(found.known, 'or'))} is not known are left out of these figures."
        )
    yield writer.certainty(found.log10_p, "every subgroup searched")
    if not found.optimal:
        yield Sentence("The search stopped early, so a worse subgroup may exist.")


def _lower_over_higher(one: float, other: float) -> float:
    """Rounded, since a ratio of exactly four-fifths passes and can come out as 0.7999… in floats."""
    return round(min(one, other) / max(one, other), 12)


def _verdict(ratio: float, writer: Writer) -> str:
    return INVESTIGATE if ratio < writer.criteria.threshold else MONITOR
