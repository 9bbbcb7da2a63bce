"""Tell which groups are small, and pair each group with the reference that its ratio is taken against."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from fractions import Fraction

import numpy as np

from sparkfair.impact.rates import Rates
from sparkfair.options.analyses import Criteria

MANY_GROUPS = 25
"""Past this many groups, the share under which one is small falls as their number rises."""


@dataclass(frozen=True, eq=False)
class Pairing:
    """Arrays with one entry for each group."""

    table: np.ndarray
    """Numbers the tables, such as strata, within which groups are compared."""
    reference: np.ndarray
    """The position of the group's reference. It is meaningless where `paired` is false."""
    best: np.ndarray
    """The position of the group that the table's own ratio is taken against: the user's reference, or else the
    highest that is not small. It differs from `reference` only where that comes from the selection rates."""
    paired: np.ndarray
    is_reference: np.ndarray
    small: np.ndarray

    @classmethod
    def of(
        cls,
        rates: Rates,
        criteria: Criteria,
        table: np.ndarray | None = None,
        inherited: Mapping[str, str] | None = None,
    ) -> Pairing:
        """`inherited` is the reference of the selection rates, which every other measure keeps."""
        table = np.zeros(len(rates), np.intp) if table is None else table
        people = rates.population if rates.sampled else rates.n  # as an audit of all the rows would see it
        people = people if rates.people is None else rates.people
        small = small_groups(people, rates.known, criteria, table)
        rate = rates.rate if rates.counted else rates.rate.round(12)  # float sums depend on the row order

        def highest(allowed: np.ndarray) -> np.ndarray:
            order = np.lexsort((-people, -rate, small, ~allowed, table))
            return order[np.searchsorted(table[order], table)]

        allowed = rates.known
        if inherited:
            allowed = allowed & np.all([rates.names[name] == level for name, level in inherited.items()], axis=0)
        elif criteria.reference is not None:
            allowed = allowed & rates.matching(criteria.reference, list(rates.names))
        reference = highest(allowed)
        paired = allowed[reference]
        is_reference = paired & (reference == np.arange(len(rates)))
        best = np.where(paired & (criteria.reference is not None), reference, highest(rates.known))
        chosen = is_reference | (rates.known & (best == np.arange(len(rates))))
        return cls(table, reference, best, paired, is_reference, small & ~chosen)

    def roles(self, missing: np.ndarray) -> np.ndarray:
        kinds = np.array(["missing", "reference", "small", "compared"], object)
        return kinds[np.select([missing, self.is_reference, self.small], [0, 1, 2], 3)]


def small_groups(
    people: np.ndarray, known: np.ndarray, criteria: Criteria, table: np.ndarray | None = None
) -> np.ndarray:
    """A mask of the groups with too few people, or too little of the known rows, to set a standard for others."""
    numbers = np.zeros(len(people), np.intp) if table is None else table

    def in_table(values: np.ndarray) -> np.ndarray:
        return np.bincount(numbers, values * known, minlength=1)[numbers]

    # At the default of 2%, this scaling gives half an equal share.
    share, groups = Fraction(str(criteria.small_share)), np.maximum(in_table(np.ones(len(people))), MANY_GROUPS)
    slight = people * groups * float(share.denominator) < in_table(people) * float(MANY_GROUPS * share.numerator)
    small = slight | (people < criteria.small_size)
    return np.where(in_table(~small) < 2, slight, small)
