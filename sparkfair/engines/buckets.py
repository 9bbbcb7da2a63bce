"""Histograms of numeric columns, and bins of about equal size, alike on both engines and for any row order.

Spark's own quantiles depend on partitioning, so the cuts come from a histogram with buckets of equal
relative width. A feature that is crowded into a few of them, as years or timestamps are, is measured once
more from the middle of the crowd.
"""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from sparkfair.engines.dataset import Dataset
from sparkfair.meaning.numbers import Numbers
from sparkfair.options.spec import Spec
from sparkfair.stats.arrays import equal_shares

BINS = 32
_STEPS = 128.0  # buckets for each factor of e
_BUCKETS_APART = 2**20  # more than a feature can have
_OFFSET = 100_000.318  # keeps every level positive, and round numbers away from the ends of buckets


def bin_edges(table: Dataset, features: Sequence[str], spec: Spec) -> dict[str, np.ndarray]:
    """For each feature that holds numbers, the least number of every bin but the first. It takes one or two passes."""
    found = histograms(table, dict.fromkeys(features, 0.0), spec)
    centers = {}
    for name, (low, high, people) in found.items():
        crowds = np.where(low < high, people, 0)
        if crowds.max(initial=0) > 2 * people.sum() / BINS:
            centers[name] = float(low[crowds.argmax()])
    found |= histograms(table, centers, spec)
    return {
        name: low[1:][np.diff(equal_shares(people, BINS)) > 0] for name, (low, _, people) in found.items() if len(low)
    }


def histograms(table: Dataset, centers: Mapping[str, float], spec: Spec) -> dict[str, np.ndarray]:
    """Each feature's buckets in order, as rows of their least numbers, greatest numbers and people."""
    if not centers:
        return {}
    parts = ({"x": table.number(name, Numbers.of(spec, name))} for name in centers)
    found = []
    for rows in table.stacked({"n": people_in(table, spec)}, parts, "feature"):
        x, feature = rows.raw("x"), rows.raw("feature") * 1.0
        distance = rows.let(x - rows.take(np.array(list(centers.values())), feature))
        level = rows.floor(rows.log(rows.at_least(rows.abs(distance), 1e-300)) * _STEPS + _OFFSET)
        found.append(rows.extents(feature * _BUCKETS_APART + rows.signum(distance) * level, x, rows.raw("n")))
    buckets = np.hstack(found)
    return {name: buckets[1:, np.rint(buckets[0] / _BUCKETS_APART) == i] for i, name in enumerate(centers)}


def people_in(table: Dataset, spec: Spec) -> Any:
    return table.number(spec.frequency) if spec.frequency else table.constant(1.0)
