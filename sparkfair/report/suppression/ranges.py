"""Keep the ends of ranges from giving away one person's value."""

from __future__ import annotations

import numpy as np

from sparkfair.counts.attribute import Attribute
from sparkfair.counts.counts import Counts
from sparkfair.engines.tally import Coded, numbers_of
from sparkfair.meaning import grid
from sparkfair.meaning.numbers import Numbers

_MOST_POOLED = 0.2
"""The share of the people who may be at values too rare to start a range, before a coarser grid is taken."""


def with_round_ends(counts: Counts, below: int) -> Counts:
    """The counts with each number on a scale pooled into steps that start at a round number and hold `below` people.

    A step that is rarer joins the one before it, and the lowest has no lower end. Declared edges stay.
    """
    tally = counts.tally
    for name, attribute in counts.attributes.items():
        people = np.bincount(counts.cells.levels[name], counts.cells.people, attribute.known)[: attribute.known]
        if attribute.numeric and (people < below).any():
            starts, digits = _starts(attribute, people, below)
            column = tally.columns[name]
            numbers, _ = numbers_of(column, name, counts.spec)
            steps = np.where(np.isnan(numbers), len(starts), np.searchsorted(starts, numbers, side="right") - 1)
            tally = tally.with_column(name, Coded([*starts.tolist(), None], steps[column.codes], column.text, digits))
    return counts if tally is counts.tally else Counts(counts.spec, tally)


def _starts(attribute: Attribute, people: np.ndarray, below: int) -> tuple[np.ndarray, int]:
    numbers = Numbers(edges=attribute.edges).read(attribute.numbers)
    for digits in range(attribute.digits or grid.MAX_DIGITS, 0, -1):
        points, step = np.unique(grid.snap(numbers, digits, attribute.edges), return_inverse=True)
        sizes = np.bincount(step, people)
        if sizes[sizes < below].sum() <= _MOST_POOLED * people.sum():
            break
    return np.unique([-np.inf, *points[sizes >= below][1:], *attribute.edges]), digits
