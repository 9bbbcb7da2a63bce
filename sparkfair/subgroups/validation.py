"""Check a search on rows that it did not see, and plan how many rows it needs."""

from __future__ import annotations

import math
from statistics import NormalDist
from typing import Any

import numpy as np

from sparkfair.checks import check_share
from sparkfair.counts import AnyCounts, Counts, check_counted
from sparkfair.errors import DataError
from sparkfair.grouping import group
from sparkfair.subgroups import uncertainty
from sparkfair.subgroups.gaps import measure
from sparkfair.subgroups.maximum import msd
from sparkfair.subgroups.options import SearchOptions
from sparkfair.subgroups.question import Question
from sparkfair.subgroups.results import HeldOut
from sparkfair.values import key_of


def held_out(counts: AnyCounts, *, seed: int = 0, direction: str = "any", **options: Any) -> HeldOut:
    """Search a random half of the rows, and measure the rule on the other half.

    The halves are drawn from the counts, with no new scan. Takes the search options of `msd`.
    """
    check_counted(counts)
    settings = SearchOptions.of(**options)
    if counts.spec.design:
        raise DataError("Halves of a stratified sample lose its design. Use the interval of `sf.msd`.")
    first, second = halves(counts.marginal(counts.spec.protected), seed)
    try:
        first.require_both_outcomes()
        second.require_both_outcomes()
    except DataError:
        raise DataError("There are too few rows of one outcome to give both halves some.") from None
    min_size = min(settings.min_size // 2, first.rows.analyzed)
    found = msd(first, direction=direction, **{**options, "min_size": min_size})
    measured = measure(second, found.rule)
    # Agresti and Caffo's interval for a difference of two shares.
    sizes = measured.everyone.effective + 2
    shares = (measured.inside.mass / measured.everyone.mass * (sizes - 2) + 1) / sizes
    reach = NormalDist().inv_cdf(1 - settings.alpha / 2) * math.sqrt((shares * (1 - shares) / sizes).sum())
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


def rows_needed(counts: AnyCounts, *, error: float, **options: Any) -> int:
    """How many rows like those in `counts` make `msd(...).interval` reach no further than `error`."""
    check_counted(counts)
    check_share("error", error)
    question = Question(counts, SearchOptions.of(**options))
    family = uncertainty.log_rules(question.axes, question.options.max_conditions)
    margin = uncertainty.margin(question.everyone.effective, family, question.options.alpha)
    return math.ceil(counts.rows.analyzed * (margin / error) ** 2)


def _sort_key(value: Any) -> str:
    key = key_of(value)
    return f"{float(key) if isinstance(key, int) else key!r} {value!r}"
