"""Days without data, and whether a feed has stalled."""

from __future__ import annotations

import itertools
from collections.abc import Sequence
from datetime import date

from sparkfair.schema import Row

_DAYS_OF_HABIT = 365


def absences(days: Sequence[date], first: date, last: date) -> list[Row]:
    """Each run of days from `first` to `last` that is not among the sorted `days`."""
    present = [first.toordinal() - 1, *(day.toordinal() for day in days if first <= day <= last), last.toordinal() + 1]
    return [
        {"first": str(date.fromordinal(one + 1)), "last": str(date.fromordinal(following - 1))}
        for one, following in itertools.pairwise(present)
        if following > one + 1
    ]


def stalled_since(days: Sequence[date], last: date) -> date | None:
    """The newest day up to `last`, if the gap after it is longer than usual.

    A gap is usual, as a weekend may be, if the feed has had two as long. One earlier outage excuses nothing.
    """
    earlier = [day for day in days if day <= last][-_DAYS_OF_HABIT:]
    missing = (last - earlier[-1]).days
    as_long = sum((following - one).days > missing for one, following in itertools.pairwise(earlier))
    return earlier[-1] if missing and as_long < 2 else None
