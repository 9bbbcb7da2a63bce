"""Every search of the default report, in one call."""

from __future__ import annotations

import contextlib
import time
from collections.abc import Callable
from typing import Any

from sparkfair.counts.counting import AnyCounts, on_counts
from sparkfair.errors import DataError
from sparkfair.options.analyses import SearchOptions, Seed, SurveyOptions
from sparkfair.subgroups.inputs import SearchInputs
from sparkfair.subgroups.maximum import distinct, largest
from sparkfair.subgroups.permutation import Permutations
from sparkfair.subgroups.ratios import MIN_SIZE, clearest, lowest_rate
from sparkfair.subgroups.results import Subgroups
from sparkfair.subgroups.search.exact import Method
from sparkfair.subgroups.unknowns import Results, rerun
from sparkfair.subgroups.validation import held_out

_SIDE_SEARCH_SHARE = 1 / 6

Clock = Callable[[], float]
"""Gives the seconds that the next search may take."""


@on_counts(SurveyOptions)
def search_subgroups(counts: AnyCounts, options: SurveyOptions) -> Subgroups:
    """The overall maximum, and the other searches that these counts allow. They share one `alpha`.

    The maximum has the whole `time_limit`, and each of the others
    a sixth of it. If some values are unknown, the searches are run again without them, in one more
    `time_limit` together.
    """
    settings = options.part(SearchOptions)
    small = options.given().get("min_size") or MIN_SIZE
    side = settings.time_limit * _SIDE_SEARCH_SHARE

    def by_outcome(inputs: SearchInputs, main: Clock, other: Clock, method: Method = "branch and bound") -> Results:
        return [*_maxima(inputs, options.tolerance, main, other, method), *_lesser(inputs, options.top, small, other)]

    everyone = SearchInputs(counts, settings)
    shuffles = Permutations(everyone, options.seed)
    first = _calibrated(by_outcome(everyone, lambda: settings.time_limit, lambda: side, "auto"), shuffles)
    found: dict[str, Any] = dict(first) | {"others": tuple(result for kind, result in first if kind == "others")}
    qualified = None
    if counts.on_driver:
        with contextlib.suppress(DataError):  # too few rows to halve
            found["held_out"] = held_out(counts, **options.given(SearchOptions, Seed, time_limit=side))
        if unqualified := _among(counts, settings, "unqualified"):
            favored = largest(unqualified.asking(time_limit=side), "advantaged")
            found["false_positives"] = Permutations(unqualified, options.seed, "advantaged").calibrated(favored)
        qualified = _among(counts, settings, "qualified")

    clock = _halves_of(settings.time_limit)
    known = _calibrated(rerun(everyone, first, lambda inputs: by_outcome(inputs, clock, clock)), shuffles)
    if qualified:
        shuffles = Permutations(qualified, options.seed)
        errors = _calibrated(_false_negatives(qualified, side), shuffles)
        found.update(errors)
        known += _calibrated(rerun(qualified, errors, lambda inputs: _false_negatives(inputs, clock())), shuffles)
    subgroups = Subgroups(
        **found,
        known=tuple(known),
        incomplete=everyone.incomplete,
        incomplete_among_qualified=qualified.incomplete if qualified else (),
    )
    return subgroups.sharing(2) if qualified else subgroups


def _calibrated(results: Results, shuffles: Permutations) -> Results:
    return [(kind, shuffles.calibrated(found)) for kind, found in results]


def _maxima(inputs: SearchInputs, tolerance: float | None, main: Clock, other: Clock, method: Method) -> Results:
    overall = largest(inputs.asking(time_limit=main()), "any", tolerance, method)
    if inputs.counts.spec.two_sample:
        return [("msd", overall)]
    harmed = overall if overall.signed < 0 else largest(inputs.asking(time_limit=other()), "disadvantaged", tolerance)
    return [("msd", overall), ("disadvantaged", harmed)]


def _lesser(inputs: SearchInputs, top: int, min_size: int, clock: Clock) -> Results:
    """The searches for what the maximum overshadows."""
    two_sample = inputs.counts.spec.two_sample
    results: Results = []
    if not two_sample and min_size <= inputs.people:
        for kind, search in (("clearest", clearest), ("worst_ratio", lowest_rate)):
            results.append((kind, search(inputs.asking(min_size=min_size, time_limit=clock()))))
    if top > 1 and inputs.counts.on_driver:
        leading = distinct(inputs.asking(time_limit=clock()), top, "any" if two_sample else "disadvantaged")
        results += [("others", other) for other in leading[1:]]
    return results


def _false_negatives(qualified: SearchInputs, seconds: float) -> Results:
    return [("false_negatives", largest(qualified.asking(time_limit=seconds), "disadvantaged"))]


def _among(counts: AnyCounts, settings: SearchOptions, label: str) -> SearchInputs | None:
    if counts.spec.label:
        with contextlib.suppress(DataError):  # one-sided labels, no errors of this kind, or too few such people
            return SearchInputs(counts, settings, label)
    return None


def _halves_of(seconds: float) -> Clock:
    """Let each search take half of the time that is left, so that a hard one does not starve the rest."""
    started = time.monotonic()
    return lambda: max(0.0, seconds - (time.monotonic() - started)) / 2
