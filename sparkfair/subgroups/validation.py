"""Check a search on rows that it did not see, and plan how many rows it needs."""

from __future__ import annotations

import math
from dataclasses import replace
from statistics import NormalDist
from typing import Any

import numpy as np

from sparkfair.counts.counting import AnyCounts, on_counts
from sparkfair.counts.counts import Counts
from sparkfair.errors import DataError
from sparkfair.options.analyses import SearchOptions
from sparkfair.options.declared import Option
from sparkfair.options.kinds import CHANCE
from sparkfair.stats.grouping import group
from sparkfair.subgroups import uncertainty
from sparkfair.subgroups.gaps import measure
from sparkfair.subgroups.inputs import SearchInputs
from sparkfair.subgroups.maximum import DirectedSearch, largest
from sparkfair.subgroups.results import HeldOut
from sparkfair.values import key_of


class PlanningOptions(SearchOptions):
    error: Option[float] = Option(CHANCE, "how far the interval may reach", required=True)


@on_counts(DirectedSearch)
def held_out(counts: AnyCounts, options: DirectedSearch) -> HeldOut:
    """Search a random half of the rows, and measure the rule on the other half.

    The halves are drawn from the counts, with no new scan.
    """
    if counts.spec.design:
        raise DataError("Halves of a stratified sample lose its design. Use the interval of `sf.msd`.")
    if counts.spec.repeats:
        raise DataError("Halves of the counts would part a person's rows. Use the interval of `sf.msd`.")
    first, second = halves(counts.marginal(counts.spec.protected), options.seed)
    try:
        first.require_both_outcomes()
        second.require_both_outcomes()
    except DataError:
        raise DataError("There are too few rows of one outcome to give both halves some.") from None
    min_size = min(options.min_size // 2, first.rows.analyzed)
    found = largest(SearchInputs(first, replace(options, min_size=min_size)), options.direction)
    measured = measure(second, found.rule)
    # Agresti and Caffo's interval for a difference of two shares.
    sizes = measured.everyone.effective + 2
    shares = (measured.inside.mass / measured.everyone.mass * (sizes - 2) + 1) / sizes
    reach = NormalDist().inv_cdf(1 - options.alpha / 2) * math.sqrt((shares * (1 - shares) / sizes).sum())
    centre = float(shares[1] - shares[0])
    return HeldOut(found.rule, found.signed, measured.gap.signed, (max(-1.0, centre - reach), min(1.0, centre + reach)))


def halves(counts: Counts, seed: int) -> tuple[Counts, Counts]:
    """Toss a coin for every row. Given the halves' sizes, that is a hypergeometric split of each cell."""
    columns = counts.tally.columns.values()
    # The draws follow the values' own order, so the split does not depend on the engine or the row order.
    ranks = [np.argsort(np.argsort([_sort_key(value) for value in column.values])) for column in columns]
    codes = [rank.take(column.codes) for rank, column in zip(ranks, columns, strict=True)]
    order = group(codes, [len(rank) for rank in ranks], len(counts.tally)).sample
    first = np.zeros_like(counts.tally.n)
    first[order] = np.random.default_rng(seed).binomial(counts.tally.n[order], 0.5)
    return counts.scaled(first), counts.scaled(counts.tally.n - first)


@on_counts(PlanningOptions)
def rows_needed(counts: AnyCounts, options: PlanningOptions) -> int:
    """How many rows like those in `counts` make `msd(...).interval` reach no further than `error`."""
    inputs = SearchInputs(counts, options)
    family = uncertainty.log_rules(inputs.axes, inputs.options.max_conditions)
    margin = uncertainty.margin(inputs.everyone.effective, family, inputs.options.alpha)
    return math.ceil(counts.rows.analyzed * (margin / options.error) ** 2)


def _sort_key(value: Any) -> str:
    key = key_of(value)
    return f"{float(key) if isinstance(key, int) else key!r} {value!r}"
