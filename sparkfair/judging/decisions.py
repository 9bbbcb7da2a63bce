"""Findings from the tables of the decision itself: selection rates, strata, stages and rows left out."""

from __future__ import annotations

from collections.abc import Iterator
from functools import partial

import numpy as np

from sparkfair.counts.counting import AnyCounts
from sparkfair.impact.ratios import Impact
from sparkfair.impact.strata.stratified import StratifiedImpact
from sparkfair.impact.tables import Tables
from sparkfair.judging.finding import Finding, Quoted, Sentence, graver
from sparkfair.judging.rows import Rows
from sparkfair.judging.sentences import Writer
from sparkfair.text import Unit, count, decimal, joined, printable, ratio_text
from sparkfair.verdicts import SELECTION_RATE

_STRATA: tuple[Quoted, ...] = (Quoted("strata"),)


def in_decisions(tables: Tables, writer: Writer) -> Iterator[Finding]:
    counts, stratified = tables.counts, {part.by: part for part in tables.strata}
    for impact in tables.impact:
        rows, strata = rows_of(impact, "impact", counts, writer), stratified.get(impact.by)
        kind = "impact" if len(impact.by) == 1 else "subgroup"
        found = dict(rows.rate_findings(impact.comparisons, kind, SELECTION_RATE, writer.selection))
        if strata is None:
            yield from found.values()
            continue
        yield from (finding.saying(_held_equal(strata, i, rows)) for i, finding in found.items())
        yield from _adjusted(strata, found, counts, writer)
        within = strata.within
        rows = Rows(counts, writer, "strata", strata.by, within.rates.names, within.standings)
        for _, finding in rows.rate_findings(within, "stratum", "selection rate in one stratum", writer.selection):
            yield finding

    for funnel in tables.funnel:
        for stage in funnel.stages:
            rows, write = rows_of(stage.impact, "funnel", counts, writer), partial(writer.stage, name=stage.name)
            yield from dict(rows.rate_findings(stage.impact.comparisons, "stage", stage.impact.measure, write)).values()
    for shares in tables.left_out:
        rows = rows_of(shares, "left_out", counts, writer)
        yield from dict(rows.rate_findings(shares.comparisons, "left_out", "rows left out", writer.left_out)).values()


def rows_of(impact: Impact, section: str, counts: AnyCounts, writer: Writer) -> Rows:
    return Rows(counts, writer, section, impact.by, impact.comparisons.rates.names, impact.comparisons.standings)


def _held_equal(part: StratifiedImpact, group: int, rows: Rows) -> Sentence:
    """What is left of a flagged group's gap when only people of the same stratum are compared."""
    crude, strata = part.pooled.comparisons, printable(joined(part.strata))
    adjusted = part.adjusted.against(int(crude.standings.against[group]))
    if not adjusted.tested[group]:
        return Sentence(
            f"The gap cannot be adjusted for {strata}: no stratum has both groups and both outcomes.", _STRATA
        )
    ratio, low, high = adjusted.ratio[:, group]
    remaining, flagged = adjusted.remaining[0, group], crude.standings.flagged
    pooling = adjusted.pooling(flagged, np.zeros_like(flagged))[group]
    if pooling == "reverses":
        left = "the gap turns the other way (Simpson's paradox)"
    elif remaining < 0.005:
        left = "none of the gap remains"
    else:
        left = "the gap is wider" if remaining >= 1.005 else f"{remaining:.0%} of the gap remains"
    if (pooling == "reverses" or remaining >= 0.005) and not (high < 1 or low > 1):
        left += ", though chance could explain that"
    interval = f" ({decimal(low)} to {decimal(high)})" if np.isfinite([low, high]).all() else ""
    whose, quotes = "the ratio", _STRATA
    if (other := int(crude.standings.elsewhere[group])) >= 0:
        whose, quotes = f"the ratio against {rows.name(other)}", (*_STRATA, rows.quoted(other))
    text = (
        f"Among people of the same {strata}, {whose} is {ratio_text(ratio, crude.criteria.threshold)}{interval}: "
        f"{left}. {_compared(adjusted.compared_n[group], crude.rates.n[group], crude.rates.unit)}"
    )
    if pooling:
        text = f"Differences in {strata} account for {'this' if remaining < 0.005 else 'most of this'} gap. {text}"
    return Sentence(text, quotes)


def _adjusted(
    part: StratifiedImpact, pooled: dict[int, Finding], counts: AnyCounts, writer: Writer
) -> Iterator[Finding]:
    """The gaps within strata that the pooled table does not show, or shows as less grave."""
    crude, standings = part.pooled.comparisons, part.standings
    rows = Rows(counts, writer, "strata", part.by, crude.rates.names, standings)
    size = np.zeros(len(crude.rates))
    for i in np.flatnonzero(standings.flagged).tolist():
        adjusted = part.adjusted.against(int(standings.against[i]))
        size[i] = adjusted.compared_n[i] * crude.rates.rate[adjusted.other] * (1 - adjusted.ratio[0, i]) ** 2
    for i in rows.flagged(size):
        if i in pooled and not graver(standings.verdicts[i], pooled[i].verdict):
            continue
        adjusted = part.adjusted.against(int(standings.against[i]))
        text = (
            f"Among people of the same {printable(joined(part.strata))}, this group's impact ratio against "
            f"{rows.name(adjusted.other)} is {writer.ratio(adjusted.ratio[0, i], standings.verdicts[i])}. "
            f"{_compared(adjusted.compared_n[i], crude.rates.n[i], crude.rates.unit)}"
        )
        if not np.isnan(pooled_ratio := adjusted.crude_ratio[i]):
            text += f" With the strata pooled, the ratio is {ratio_text(pooled_ratio, crude.criteria.threshold)}."
        yield rows.finding(
            i, "adjusted", "selection rate within strata", size[i], [Sentence(text, (*_STRATA, *rows.both(i)))]
        )


def _compared(n: float, of: float, unit: Unit) -> str:
    return f"That compares {'all' if round(n) == round(of) else count(n)} of the group's {unit.counted(of)}."
