"""What the change test looks at: all the rows together, and each segment on its own."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from sparkfair.nightly.watch.panel import Panel
from sparkfair.text import label

LEAST_DAYS = 7
"""With outcomes, in any baseline."""


class Subject(NamedTuple):
    segment: str | None
    """None for all together."""
    panel: Panel
    borrowed: bool = False
    """Whether its baseline is that of all together."""


def in_segments(panel: Panel, names: Sequence[str], recent: int) -> Iterator[Subject]:
    """The segments that have outcomes from the ordinal `recent` on.

    One that is too new for a baseline of its own, such as a canary, is held against that of all together.
    """
    segments, (start, end) = panel.grouped(names), panel.baseline
    if len(segments) < 2:
        return
    of_entry, pooled = segments.ids[panel.cell], panel.pooled(names)
    for index, cell in enumerate(segments.sample):
        own = of_entry == index
        days = np.flatnonzero(np.bincount(panel.day[own]))
        if days[-1] >= end and panel.days[days[-1]] >= recent:
            borrowed = bool(((days >= start) & (days < end)).sum() < LEAST_DAYS)
            levels = {name: panel.attributes[name].levels[panel.strata[name][cell]].name for name in names}
            yield Subject(label(levels), pooled.taken(own | (borrowed & (panel.day < end))), borrowed)


def shares_of(subjects: Sequence[Subject]) -> list[float]:
    """Of `alpha`. All together keep half, so that many segments hardly delay a change that they share."""
    segments = len(subjects) - 1
    return [0.5, *[0.5 / segments] * segments] if segments else [1.0]
