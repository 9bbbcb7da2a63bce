"""Findings from a model's errors and scores. A gap in the label itself is none: the decision did not make it."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from sparkfair.impact.models.confusion import unadjusted
from sparkfair.impact.models.scores import ScoreAnalysis
from sparkfair.impact.tables import Tables
from sparkfair.judging.decisions import rows_of
from sparkfair.judging.finding import Finding, Sentence
from sparkfair.judging.rows import Rows
from sparkfair.judging.sentences import Writer
from sparkfair.text import decimal, percent, printable

FALSE_NEGATIVES = "qualified but refused"


def in_models(tables: Tables, writer: Writer) -> Iterator[Finding]:
    for errors in tables.error_rates:
        for impact, kind, measure, write in (
            (errors.true_positive_rate, "false_negatives", FALSE_NEGATIVES, writer.false_negatives),
            (errors.false_positive_rate, "false_positives", "false positive rate", writer.false_positives),
        ):
            rows = rows_of(impact, "error_rates", tables.counts, writer)
            for _, finding in rows.rate_findings(impact.comparisons, kind, measure, write):
                yield with_caveat(finding, errors.by, writer)
    for scores in tables.scores:
        for question, standings in scores.standings.items():
            rows = Rows(tables.counts, writer, "scores", scores.by, scores.members.names, standings)
            for finding in _QUESTIONS[question](scores, rows):
                yield with_caveat(finding, scores.by, writer)


def with_caveat(finding: Finding, by: tuple[str, ...], writer: Writer) -> Finding:
    return replace(finding, sentences=(*finding.sentences, *map(Sentence, unadjusted(writer.spec, by))))


def _means(scores: ScoreAnalysis, rows: Rows) -> Iterator[Finding]:
    means, against = scores.scores.means, rows.standings.against
    gap = np.abs(scores.scores.standardized(np.arange(len(against)), against))
    size = np.nan_to_num(means.n * gap**2)
    for i in rows.flagged(size):
        own, other = _distinguished(means.mean[i], means.mean[against[i]])
        text = (
            f"The mean {printable(str(rows.writer.spec.score))} of {rows.writer.sized(means.n[i])} is {own}, against "
            f"{other} for {rows.name(against[i])}. As {scores.favorable} scores are favorable, that is "
            f"{_distinguished(gap[i], scores.criteria.score_gap, 2)[0]} standard deviations worse."
        )
        yield rows.finding(i, "score", "mean score", size[i], [Sentence(text, rows.both(i))])


def _calibration(scores: ScoreAnalysis, rows: Rows) -> Iterator[Finding]:
    assert scores.understatement is not None
    surplus, qualified, against = scores.understatement.surplus, scores.understatement.qualified, rows.standings.against
    expected = np.clip(qualified - surplus.mean, 0, 1)
    size = np.nan_to_num(surplus.n * (surplus.mean - surplus.mean[against]) ** 2)
    for i in rows.flagged(size):
        other = against[i]
        text = (
            f"The score is miscalibrated: it understates this group beside {rows.name(other)}. Of "
            f"{rows.writer.sized(surplus.n[i])}, {percent(qualified[i])} were qualified "
            f"({printable(rows.writer.spec.qualified)}), where people with their scores average "
            f"{percent(expected[i])}. For {rows.name(other)} those figures are {percent(qualified[other])} and "
            f"{percent(expected[other])}."
        )
        yield rows.finding(i, "calibration", "calibration", size[i], [Sentence(text, rows.both(i))])


def _auc(scores: ScoreAnalysis, rows: Rows) -> Iterator[Finding]:
    assert scores.auc is not None
    auc, against = scores.auc.auc, rows.standings.against
    size = np.nan_to_num(scores.auc.sizes.sum(axis=0) * (auc - auc[against]) ** 2)
    for i in rows.flagged(size):
        text = (
            f"The score tells the qualified from the unqualified less well in this group: its AUC is "
            f"{decimal(auc[i])}, against {decimal(auc[against[i]])} for {rows.name(against[i])}, where 0.5 is a "
            "coin toss."
        )
        yield rows.finding(i, "auc", "AUC", size[i], [Sentence(text, rows.both(i))])


def _distinguished(one: float, other: float, digits: int = 3) -> tuple[str, str]:
    """Both numbers with this many significant digits, or as many more as it takes to tell them apart."""
    for more in range(digits, 16):
        first, second = (np.format_float_positional(x, more, fractional=False, trim="-") for x in (one, other))
        if first != second:
            break
    return first, second


_QUESTIONS = {"mean": _means, "calibration": _calibration, "auc": _auc}
