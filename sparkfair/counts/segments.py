"""Take counts apart by model, version, product or region."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np

from sparkfair.counts.counts import Counts
from sparkfair.errors import LimitError, listing
from sparkfair.text import label

MOST_SEGMENTS = 200


def pooled(counts: Counts, names: Sequence[str]) -> Counts:
    return counts.narrowed([name for name in counts.spec.attributes if name not in names])


def segments_of(counts: Counts, names: Sequence[str]) -> Iterator[tuple[str, Counts]]:
    """Each segment's name and its counts. A segment whose rows all lack an outcome is among them."""
    groups = counts.of_everyone().groups(names)
    if len(groups) > MOST_SEGMENTS:
        raise LimitError(
            f"{listing(names)} gives {len(groups):,} segments, and the limit is {MOST_SEGMENTS}. Use a coarser column, "
            "or `strata` to compare within many small parts."
        )
    for index, levels in enumerate(groups.names().to_dict("records")):
        own = Counts(counts.spec, counts.tally.take(np.flatnonzero(groups.grouping.ids == index)))
        yield label(levels), _with_labels_of(counts, pooled(own, names))


def _with_labels_of(whole: Counts, own: Counts) -> Counts:
    """The label lists every value of the whole, so a segment whose labels are still to come is no bad input."""
    if (name := whole.spec.label) is None:
        return own
    column = own.tally.columns[name]
    values = list(dict.fromkeys([*column.values, *whole.tally.columns[name].values]))
    return Counts(own.spec, own.tally.with_column(name, replace(column, values=values)))
