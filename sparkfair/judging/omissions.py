"""What an audit set out to measure and could not. Not measured is not OK, so a gate cannot pass over it."""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np

from sparkfair.counts.counts import Counts
from sparkfair.impact import frames
from sparkfair.impact.ratios import Impact
from sparkfair.impact.tables import Tables
from sparkfair.judging.finding import Quoted, Sentence
from sparkfair.subgroups.results import Subgroups
from sparkfair.text import crossed, joined, label, percent, printable, some
from sparkfair.verdicts import UNDEFINED

_UNEVEN = 0.5


def in_tables(tables: Tables) -> Iterator[Sentence]:
    for impact in tables.impact:
        if impact.verdict == UNDEFINED:
            yield Sentence(f"Selection rates by {_by(impact)} could not be compared, as {impact.reason}.")
    for part in tables.strata:
        subject = f"Selection rates by {_by(part.pooled)} within {printable(joined(part.strata))}"
        unpaired = part.standings.verdicts == UNDEFINED
        yield from _lacking(subject, part.pooled, unpaired, "no stratum holds them, the reference and both outcomes")
    for errors in tables.error_rates:
        if errors.label.obstacle:
            yield Sentence(f"Error rates are undefined, as {errors.label.obstacle}.")
            continue
        for impact, label_ in ((errors.true_positive_rate, "qualified"), (errors.false_positive_rate, "unqualified")):
            subject, empty = f"The {impact.measure} by {_by(impact)}", ~impact.comparisons.rates.known
            yield from _lacking(subject, errors.selection, empty, f"none of them is labeled {label_}")
    for scores in tables.scores:
        unscored = scores.scores.means.n < 2
        yield from _lacking(
            f"Scores by {_by(scores.selection)}", scores.selection, unscored, "they have too few scores"
        )


def in_labels(counts: Counts) -> Iterator[Sentence]:
    """Labels that mostly follow one outcome pull every group's error rates towards it, and so hide their gaps."""
    shares = counts.labelled_shares()
    if shares and not counts.label_obstacle() and min(shares.values()) < _UNEVEN * max(shares.values()):
        yield Sentence(
            f"A label is known for {percent(shares['favorable'])} of the favorable outcomes and "
            f"{percent(shares['unfavorable'])} of the unfavorable ones. Error rates are of the labelled rows alone, "
            "so they and their gaps may be far from everyone's."
        )


def in_searches(searches: Subgroups) -> Iterator[Sentence]:
    if searches.unfinished:
        yield Sentence(
            "A subgroup search stopped at its limit of time or of cells, so a subgroup with a gap could go unseen. "
            "Raise `time_limit`, or set `max_conditions`."
        )


def _lacking(subject: str, selection: Impact, lacking: np.ndarray, reason: str) -> Iterator[Sentence]:
    """Only groups that are not small count: a handful of people often lack a rate by chance."""
    compared = selection.comparisons
    groups = [
        frames.levels(compared.rates.names, i)
        for i in np.flatnonzero(lacking & compared.standings.known & ~compared.pairing.small).tolist()
    ]
    if groups and len(selection.by) == 1:
        quotes = tuple(Quoted("impact", tuple(group.items())) for group in groups)
        yield Sentence(f"{subject} could not be measured for {some([*map(label, groups)])}, as {reason}.", quotes)


def _by(impact: Impact) -> str:
    return printable(crossed(impact.by))
