"""Count rows by each feature's bin, beside the attributes and the outcome."""

from __future__ import annotations

import math
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import numpy as np

from sparkfair.counts.counting import AnyCounts, count_with
from sparkfair.engines.buckets import BINS
from sparkfair.engines.dataset import Dataset
from sparkfair.meaning.lookup import Lookup
from sparkfair.meaning.numbers import Numbers

FEATURE, BIN, WORD = KEYS = ("(feature)", "(feature bin)", "(feature value)")
"""A row's value of a feature is a bin if it is a number that was cut, and otherwise a word."""

_SIDE = "(side of the cut-off)"
_MOST_CELLS = 5_000_000


def feature_counts(
    table: Dataset, counts: AnyCounts, features: Sequence[str], edges: Mapping[str, np.ndarray]
) -> Iterator[AnyCounts]:
    """Counts with `KEYS` as further attributes. Spark makes one for all the features, in one pass."""
    spec = counts.spec.narrowed(counts.spec.protected).without_model().by_row()
    # Every cell is repeated for each bin of each feature, so the other keys are made as coarse as they can be.
    binned = [attribute for attribute in map(counts.attribute, spec.protected) if attribute.numeric]
    coarse = {attribute.name: table.code(attribute.lookup(attribute.bin_of)) for attribute in binned}
    keyed = spec.with_codes({attribute.name: attribute.bin_names for attribute in binned})
    if spec.cutoff is not None:
        coarse[_SIDE] = table.code(Lookup.of_sides(spec, spec.decision))
        keyed = keyed.with_sides(_SIDE).without_model()
    kept = {name: coarse[name] if name in coarse else table.raw(name) for name in keyed.columns}

    def values(name: str) -> dict[str, Any]:
        x = table.number(name, Numbers.of(spec, name)) if name in edges else table.constant(-math.inf)
        return {BIN: x, WORD: table.unless(x > -math.inf, name)}

    knots = np.array([np.append(edges.get(name, []), [np.inf] * BINS)[:BINS] for name in features])
    for rows in table.stacked(kept, map(values, features), FEATURE):
        yield count_with(rows.replaced({BIN: _bins(rows, knots)}), keyed.within(*KEYS).of_part(), max_cells=_MOST_CELLS)


def _bins(rows: Dataset, knots: np.ndarray) -> Any:
    """A binary search in one array of all the edges keeps Spark's generated code short for any number of features."""
    x, first = rows.raw(BIN), rows.let(rows.take(np.arange(0, knots.size, BINS), rows.raw(FEATURE)))
    at = first
    for step in (BINS >> k for k in range(1, BINS.bit_length())):
        at = rows.let(at + rows.where(x >= rows.take(knots, at + (step - 1)), step, 0))
    return rows.where(x > -math.inf, at - first, -1)
