"""The ℓ∞ test from a subsample of the rows, or of the histogram's bins. docs/methods.md derives both."""

from __future__ import annotations

import math
from dataclasses import asdict, dataclass, replace
from typing import Any

import numpy as np

from sparkfair.counts.counting import AnyCounts, on_counts
from sparkfair.counts.counts import Counts
from sparkfair.counts.rules import Rule
from sparkfair.errors import DataError, LimitError, OptionError
from sparkfair.histograms.distance import LinfOptions, LinfTerms, margin_factor
from sparkfair.histograms.exact import splits_of
from sparkfair.histograms.results import Cell
from sparkfair.histograms.splits import Size, Split
from sparkfair.histograms.table import Masses, local_tables
from sparkfair.options.analyses import Seed
from sparkfair.options.declared import Option
from sparkfair.options.kinds import CHANCE
from sparkfair.result import Result

MAX_DRAWS = 1_000_000


@dataclass(frozen=True, repr=False)
class SampledLinf(Result):
    """The answer of an ℓ∞ test from a subsample, and what it guarantees."""

    subgroup: Rule
    sampled: str
    """What was sampled: "rows" or "bins"."""
    size: int
    verdict: str
    """"pass", "fail" or, from rows, "inconclusive"."""
    distance: float
    """From rows, an estimate. From bins, the largest difference seen."""
    interval: tuple[float, float]
    worst_cell: Cell
    delta: float
    against: str
    confidence: float
    guarantee: str

    @property
    def passed(self) -> bool | None:
        return {"pass": True, "fail": False}.get(self.verdict)

    def __repr__(self) -> str:
        return (
            f"ℓ∞ test of {self.subgroup} from a sample of {self.size:,} {self.sampled}, delta {self.delta:g}: "
            f"{self.verdict}. {self.guarantee}"
        )

    def to_dict(self) -> dict[str, Any]:
        return super().to_dict() | {"sql": self.subgroup.sql, "passed": self.passed}


class RowsOptions(LinfOptions, Seed):
    error: Option[float] = Option(CHANCE, "how far the distance may be off", 0.02)


class BinsOptions(LinfOptions, Seed):
    fraction: Option[float] = Option(CHANCE, "the share of the bins that may differ unseen", 0.01)


@on_counts(RowsOptions)
def linf_rows(counts: AnyCounts, options: RowsOptions) -> SampledLinf:
    """The ℓ∞ test from just enough rows to fix the distance to ± `error`, however many cells there are.

    It passes or fails when the whole interval is on one side of `delta`, and is inconclusive
    otherwise.
    """
    error, confidence = options.error, f"{100 * options.confidence:g}% confidence"
    terms, split = _question(counts, options)
    pair, random = split.pairs[0], np.random.default_rng(options.seed)
    draws = math.ceil(2 * (margin_factor(terms.confidence) * terms.scale(pair) / error) ** 2)
    if draws > MAX_DRAWS and max(pair.own.n, pair.rest.n) > MAX_DRAWS:
        raise LimitError(
            f"An `error` of {error:g} takes {draws:,} rows from each side, and the limit is {MAX_DRAWS:,}. "
            "Allow a larger error, or run the exact test, `sf.linf`."
        )
    wanted = [draws if size.n > draws else None for size in (pair.own, pair.rest)]  # None takes a side whole
    if isinstance(counts, Counts):
        masses = next(local_tables(counts, [split])).masses(pair)
        own, rest = (
            mass if n is None else random.multinomial(n, mass / mass.sum())
            for mass, n in zip((masses.own, masses.rest), wanted, strict=True)
        )
        masses = replace(masses, own=own, rest=rest)
    else:
        from sparkfair.histograms.cluster.draws import drawn_rows

        masses = drawn_rows(counts, split, wanted, random)

    def scaled(mass: np.ndarray, size: Size, n: int | None) -> tuple[np.ndarray, Size]:
        if n is None:
            return mass.astype(float) if any(wanted) else mass, replace(size, squares=0)
        return mass * (size.mass / n), Size(n, size.mass, size.mass**2 / n)

    (own, own_size), (rest, rest_size) = map(scaled, (masses.own, masses.rest), (pair.own, pair.rest), wanted)
    found = terms.compare(split, replace(pair, own=own_size, rest=rest_size), replace(masses, own=own, rest=rest))
    assert found.distance is not None and found.margin is not None
    low, high = max(0.0, found.distance - found.margin), min(1.0, found.distance + found.margin)
    passes = high <= terms.delta if any(wanted) else found.passed
    verdict = "pass" if passes else "fail" if found.beyond_margin or not any(wanted) else "inconclusive"
    guarantee = f"The distance over all rows is from {low:.4g} to {high:.4g}, with {confidence}."
    if not any(wanted):
        guarantee = f"Every row was needed, so the distance {found.distance:.4g} is exact."
    figures = own_size.n + rest_size.n, verdict, found.distance, (low, high), found.cells[0]
    return SampledLinf(pair.rule, "rows", *figures, **asdict(terms), guarantee=guarantee)


@on_counts(BinsOptions)
def linf_bins(counts: AnyCounts, options: BinsOptions) -> SampledLinf:
    """The ℓ∞ test on a random few of the occupied bins, after Matilla and Mareček (2025).

    A fail is certain. A pass says only that, at `confidence`, less than `fraction` of the bins differ
    by more than `delta`: one bad bin can be missed.
    """
    fraction, confidence = options.fraction, f"{100 * options.confidence:g}% confidence"
    terms, split = _question(counts, options)
    pair, bins = split.pairs[0], math.ceil(math.log1p(-terms.confidence) / math.log1p(-fraction))
    if bins > MAX_DRAWS:
        raise LimitError(
            f"A `fraction` of {fraction:g} takes {bins:,} bins, and the limit is {MAX_DRAWS:,}. "
            "Allow a larger fraction, or run the exact test, `sf.linf`."
        )
    if isinstance(counts, Counts):
        every = next(local_tables(counts, [split])).masses(pair)
        at = np.random.default_rng(options.seed).choice(len(every.cells), min(bins, len(every.cells)), replace=False)
        masses = Masses(every.grid, every.cells[at], every.own[at], every.rest[at])
    else:
        from sparkfair.histograms.cluster.draws import drawn_bins

        masses = drawn_bins(counts, split, bins, options.seed)
    found, complete = terms.compare(split, pair, masses), len(masses.cells) < bins
    assert found.distance is not None
    if not found.passed:
        guarantee = f"This is certain: the bin {found.cells[0]} differs by {found.distance:.4g}."
    elif complete:
        guarantee = f"Every bin was checked, so the distance {found.distance:.4g} is exact."
    else:
        guarantee = (
            f"With {confidence}, less than {fraction * 100:g}% of the occupied bins differ by "
            "more than delta. One bad bin can be missed, so the exact test may still fail."
        )
    interval = found.distance, found.distance if complete else float(terms.scale(pair))
    figures = len(masses.cells), "pass" if found.passed else "fail", found.distance, interval, found.cells[0]
    return SampledLinf(pair.rule, "bins", *figures, **asdict(terms), guarantee=guarantee)


def _question(counts: AnyCounts, options: LinfOptions) -> tuple[LinfTerms, Split]:
    terms = LinfTerms.of(options, counts.spec.two_sample)
    if options.subgroup is None and not counts.spec.two_sample:
        raise OptionError("Give the `subgroup` to test, such as {'sex': 'F'}.")
    if counts.spec.design:
        raise OptionError("These counts are of a sample already. Use `sf.linf`, whose margin allows for its size.")
    (split,) = splits_of(counts, options)
    if reason := terms.blank(split, split.pairs[0]).reason:
        raise DataError(f"The ℓ∞ test of {split.pairs[0].rule} is undefined. {reason}")
    return terms, split
