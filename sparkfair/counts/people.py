"""One row for each person, for tables that must count people and not decisions."""

from __future__ import annotations

from dataclasses import replace
from typing import Any

import numpy as np

from sparkfair.counts.counting import checked_counts, count_with
from sparkfair.counts.outcomes import sides_of_rows
from sparkfair.engines.dataset import Dataset
from sparkfair.engines.opening import rereadable
from sparkfair.meaning.numbers import Numbers
from sparkfair.options.spec import Spec

_LOWEST = "(lowest code of {})"


def once_each(data: Any, spec: Spec) -> tuple[Dataset, Spec]:
    """The people of `spec.person`, and the definition under which to count them by the protected attributes.

    A person has the favorable outcome if any of their rows does, and has their best score. Their group is the
    one that their rows give, and is not known if none gives one or if they disagree.
    """
    spec = replace(spec.narrowed(spec.protected), label=None, probabilities=None)
    with rereadable(data, spec.columns) as table:
        counts = checked_counts(count_with(table, spec.by_row()))
        columns, names = {}, {}
        for name, attribute in counts.attributes.items():
            known = np.arange(len(attribute.levels)) < attribute.known
            code = table.let(table.seen_code(attribute.lookup(np.where(known, attribute.bin_of, -1), -1)))
            columns[name] = table.where(code >= 0, code, None)
            columns[_LOWEST.format(name)] = table.where(code >= 0, -code, None)
            names[name] = attribute.bin_names[: len(attribute.bin_names) - attribute.has_missing]
        best = -1 if spec.cutoff is not None and spec.favorable == ("low",) else 1
        if spec.score:
            columns[spec.score] = best * table.number(spec.score, Numbers.of(spec, spec.score))
        if spec.outcome:
            columns[spec.outcome] = sides_of_rows(table, spec)
        people = table.greatest_within(table.identities(str(spec.person)), columns)

    raw = people.raw
    kept = {name: people.where(raw(name) + raw(_LOWEST.format(name)) == 0, raw(name), None) for name in names}
    own = replace(counts.spec.with_codes(names), missing=None, known=None, nested=None)
    if spec.score:
        kept[spec.score] = best * raw(spec.score)
    if spec.outcome:
        kept[spec.outcome], own = raw(spec.outcome), own.with_sides(spec.outcome)
    return people.selected(kept).once(list(kept)), own
