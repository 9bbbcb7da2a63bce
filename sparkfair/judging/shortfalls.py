"""The finding of the search for a subgroup that fares worse than expected."""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence

from sparkfair.controls.regression import Adjusted
from sparkfair.judging.controls import difference, outcome_ratios, subject_of
from sparkfair.judging.finding import Contrast, Finding, Quoted, Sentence, graver
from sparkfair.judging.rows import topic_of
from sparkfair.judging.sentences import Writer
from sparkfair.text import amount_writer, joined, percent, printable

_MEASURES = {"controls": "{} after controls", "expected": "{} against its expectation", "mean": "{}"}


def in_shortfall(adjusted: Adjusted, others: Sequence[Finding], writer: Writer) -> Iterator[Finding]:
    """One cause is one finding, so a subgroup that only restates a flagged group's gap is none."""
    if not (shortfall := adjusted.shortfall) or not (found := shortfall.found).significant:
        return
    topics, kind = (
        {topic_of([name]) for name in found.attributes},
        "amount" if adjusted.baseline == "mean" else "controlled",
    )
    parts = [other for other in others if other.kind == kind and other.topic in topics]
    restates = bool(parts) and shortfall.additive
    if restates and not all(graver(shortfall.verdict, part.verdict) for part in parts):
        return
    names = Quoted("subgroups", (found.sql, found.known))
    sentences = [Sentence(text, (names,)) for text in _figures(adjusted, writer)]
    if found.known:
        unknown = printable(joined(found.known, "or"))
        sentences.append(Sentence(f"People whose {unknown} is not known are left out of these figures."))
    sentences.append(writer.certainty(found.log10_p, "every subgroup searched"))
    if restates:
        sentences.append(Sentence("The separate effects of its conditions could account for that."))
    gap = abs(found.observed - shortfall.par)
    yield Finding(
        kind="unexplained",
        measure=_MEASURES[adjusted.baseline].format(subject_of(adjusted)),
        verdict=shortfall.verdict,
        who=printable(str(found.rule)),
        topic=topic_of(found.attributes),
        size=found.n * (gap if adjusted.kind == "log" else gap / (abs(shortfall.par) or gap)),
        sentences=tuple(sentences),
        names=names,
        contrast=Contrast(found.rule),
    )


def unsearched(adjusted: Adjusted) -> Iterator[Sentence]:
    if adjusted.skipped:
        yield Sentence(
            "The attributes have too many cells for the driver, so no search was made for a subgroup that fares worse "
            "than expected. Audit fewer attributes, or raise `max_cells`."
        )
    elif adjusted.subgroup and not adjusted.subgroup.optimal:
        yield Sentence(
            "The search for a subgroup that fares worse than expected stopped at its time limit, so one could go "
            "unseen. Raise `time_limit`, or set `max_conditions`."
        )


def _figures(adjusted: Adjusted, writer: Writer) -> Iterator[str]:
    assert adjusted.shortfall is not None
    found, par, verdict = adjusted.shortfall.found, adjusted.shortfall.par, adjusted.shortfall.verdict
    who, observed = writer.sized(int(found.n)), found.observed
    if adjusted.kind == "log":
        observed, par = math.exp(observed), math.exp(par)
    write = percent if adjusted.kind == "decision" else amount_writer([observed, par])
    basis = "the controls" if adjusted.baseline == "controls" else printable(str(adjusted.design.options.expected))
    against = f"where {write(par)} would be expected from {basis} if they fared as everyone else does"
    if adjusted.baseline == "mean":
        against = f"against {write(par)} for everyone else"
    if adjusted.kind == "decision":
        yield f"Of {who}, {writer.share(observed)} had the favorable outcome, {against}."
        yield outcome_ratios(observed, par, writer.criteria.threshold)
    else:
        yield f"For {who}, the {subject_of(adjusted)} is {write(observed)}, {against}."
        yield f"That is {difference(observed - par, par, write, adjusted.materiality, verdict)}."
