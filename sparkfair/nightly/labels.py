"""Labels that have not come in yet."""

from __future__ import annotations

import dataclasses

from sparkfair.counts.counts import Counts
from sparkfair.counts.outcomes import sides
from sparkfair.engines.tally import merge
from sparkfair.meaning.lookup import ABSENT, FAVORABLE


def unlabelled(counts: Counts) -> Counts:
    """The same rows with every label missing."""
    return Counts(counts.spec, counts.tally.with_constant(str(counts.spec.label), None))


def without_pending_labels(counts: Counts) -> Counts:
    """Without the label, if all are missing but for some of one unfavorable value, as early defaults are."""
    spec = counts.spec
    if spec.label is None:
        return counts
    side = sides(spec.label, counts.tally.columns[spec.label], spec)
    if FAVORABLE in side or ABSENT not in side or (side != ABSENT).sum() > 1:
        return counts
    missing, known = ({c: v for c, v in marks.items() if c != spec.label} for marks in (spec.missing, spec.known))
    spec = dataclasses.replace(spec, label=None, label_favorable=None, missing=missing, known=known)
    return Counts(spec, merge([counts.tally], spec))
