"""Find the exact score at a place in the order, however many distinct values there are, without sorting the rows."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np

from sparkfair.engines.buckets import people_in
from sparkfair.engines.dataset import Dataset
from sparkfair.errors import DataError, require_unchanged
from sparkfair.meaning.numbers import Numbers
from sparkfair.options.spec import Spec

_MOST_FETCHED = 500_000
_BUCKETS = 50_000


def scores_at(buckets: np.ndarray, table: Any, spec: Spec, places: Callable[[int], list[int]]) -> tuple[float, float]:
    """The scores at two equal or neighbouring places from the lowest, which `places` gives for their number.

    `buckets` are as `histograms` gives them.
    """
    if not (total := int(buckets[2].sum())):
        raise DataError(f"No row has a number in {spec.score!r}.")
    ranks = np.array(places(total))
    while True:
        lows, highs, people = buckets
        first, last = np.searchsorted(np.cumsum(people), ranks, side="right")
        # Neighbours in two buckets are the top of one and the bottom of the next.
        if first != last or lows[first] == highs[first]:
            return float(highs[first]), float(lows[last])
        ranks = ranks - people[:first].sum()
        buckets = _inside(table, spec, *buckets[:, first].tolist())
        require_unchanged(buckets[2].sum() == people[first])


def _inside(table: Dataset, spec: Spec, low: float, high: float, people: float) -> np.ndarray:
    """Finer buckets of the scores from `low` to `high`: one for each, unless they are too many."""
    x = table.let(table.number(str(spec.score), Numbers.of(spec, str(spec.score))))
    bucket = x if people <= _MOST_FETCHED else table.floor((x - low) / (high - low) * _BUCKETS)
    return table.extents(bucket, table.where((x >= low) & (x <= high), x, None), people_in(table, spec))[1:]
