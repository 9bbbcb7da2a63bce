"""Which group a row is in, as `sf.count` decided at fit time, for rows that it never saw."""

from __future__ import annotations

import math
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from sparkfair.counts.attribute import Attribute
from sparkfair.counts.cells import Groups
from sparkfair.counts.counts import Counts
from sparkfair.engines.dataset import Dataset
from sparkfair.errors import LimitError
from sparkfair.meaning.lookup import Lookup
from sparkfair.options.spec import Spec
from sparkfair.values import key_of

NO_OUTCOME = 2
"""The side of a row whose outcome is neither unfavorable (0) nor favorable (1)."""


def group_lookup(attribute: Attribute, spec: Spec) -> Lookup:
    """Each value's row in the attribute's table, or one past the last row."""
    other = len(attribute.bin_names)
    lookup = attribute.lookup(attribute.bin_of, other)
    if attribute.numeric and attribute.edges:  # the user's bins, of which some may hold nobody yet
        bins = np.full(len(attribute.edges) + 1, other)
        places = np.searchsorted(attribute.edges, lookup.numbers.read(attribute.numbers), side="right")
        bins[places] = attribute.bin_of[: attribute.known]
        return replace(lookup, edges=list(attribute.edges), bins=bins.tolist())
    if attribute.numeric:
        return lookup
    levels = {level.key: code for code, level in enumerate(attribute.levels)}
    recoded = {
        attribute.key(raw): levels.get(attribute.key(new), other) for raw, new in spec.recode.get(attribute.name, ())
    }
    return replace(lookup, keys=list((levels | recoded | dict(lookup.keys)).items()))


def outcome_lookup(counts: Counts) -> Lookup:
    """0, 1 or NO_OUTCOME. A value that was neither named nor counted has none."""
    seen = [] if counts.spec.outcome is None else list(counts.tally.columns[counts.spec.outcome].values)
    lookup = Lookup.of_sides(counts.spec, counts.spec.decision, seen)
    keys = dict(zip(map(key_of, seen), lookup.codes(seen).tolist(), strict=True)) | dict(lookup.keys)
    return replace(
        lookup, other=NO_OUTCOME, keys=[(key, side if side >= 0 else NO_OUTCOME) for key, side in keys.items()]
    )


@dataclass(frozen=True)
class FittedGroups:
    """Numbers the groups that were seen at fit time. Every other group has the number `len(self)`."""

    lookups: list[Lookup]
    names: list[list[str]]
    """For each attribute, the name of each code."""
    codes: list[list[int]]
    """For each attribute, the code of each group."""

    @classmethod
    def of(cls, groups: Groups, spec: Spec) -> FittedGroups:
        lookups = [group_lookup(attribute, spec) for attribute in groups.attributes]
        if math.prod(lookup.other + 1 for lookup in lookups) >= 2**63:
            raise LimitError("These attributes have over 9e18 combinations of levels. Use fewer of them.")
        return cls(lookups, [list(a.bin_names) for a in groups.attributes], [bins.tolist() for bins in groups.bins])

    @classmethod
    def from_dict(cls, saved: dict[str, Any]) -> FittedGroups:
        return cls(list(map(Lookup.from_dict, saved["lookups"])), saved["names"], saved["codes"])

    def __len__(self) -> int:
        return len(self.codes[0])

    @property
    def columns(self) -> list[str]:
        return [lookup.column for lookup in self.lookups]

    def to_pandas(self) -> pd.DataFrame:
        named = zip(self.columns, self.names, self.codes, strict=True)
        return pd.DataFrame({column: np.array(names, object)[codes] for column, names, codes in named})

    def assign(self, table: Dataset) -> Any:
        """The number of each row's group."""
        rows: Any = 0
        groups, space = np.zeros(len(self), np.int64), 1
        for lookup, codes in zip(self.lookups, self.codes, strict=True):
            rows = table.code(lookup) * space + rows
            groups += np.array(codes, np.int64) * space
            space *= lookup.other + 1
        return table.let(table.position(groups, space, rows))


def group_labels(groups: Groups) -> list[str]:
    return [" / ".join(names) for names in groups.names().itertuples(index=False)]
