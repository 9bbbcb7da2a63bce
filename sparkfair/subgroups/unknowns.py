"""Keep unknown values from hiding a subgroup, and from making one.

Unknown rows shift the rate that every rule is scored against, so a rule is only judged among the
people whose values of its attributes are known. The searches are run again in such populations.
"""

from __future__ import annotations

import contextlib
from collections.abc import Callable, Iterator
from dataclasses import replace
from itertools import combinations

from sparkfair.counts.rules import Known
from sparkfair.errors import DataError
from sparkfair.subgroups import uncertainty
from sparkfair.subgroups.inputs import SearchInputs
from sparkfair.subgroups.results import Found

_MOST_IN_EVERY_COMBINATION = 3

Results = list[tuple[str, Found]]


def rerun(inputs: SearchInputs, first: Results, search: Callable[[SearchInputs], Results]) -> Results:
    """The results of `search` without unknown values, given its results with them.

    Which populations are searched depends on who is unknown, and never on a p-value.
    """
    incomplete = set(inputs.incomplete)
    if not incomplete:
        return []
    populations = _populations(inputs)
    # A rule in any population but its own is one more test. Those share what the other rules leave of α.
    parts = uncertainty.parts_of_spare_share(inputs.family) * len(populations)
    results: Results = []
    for known in populations:
        narrowed = inputs.within(known)
        if narrowed.everyone.mass.all() and narrowed.everyone.n.sum() >= inputs.options.min_size:
            for kind, found in search(narrowed):
                own = set(known) <= set(found.rule.attributes)
                results.append((kind, found if own else found.sharing(parts)))
    if any(incomplete.intersection(found.rule.attributes) for _, found in first):
        complete = inputs.within(())
        if complete.axes or not results:
            results = [*search(complete), *results]
    return [*results, *_in_own_populations(inputs, [*first, *results])]


def _populations(inputs: SearchInputs) -> list[tuple[str, ...]]:
    """The sets of attributes that must be known: all, or if those are many, each alone and the best known together."""
    names = sorted(inputs.incomplete, key=lambda name: inputs.counts.attribute(name).people[-1])
    if len(names) <= _MOST_IN_EVERY_COMBINATION:
        return [known for size in range(1, len(names) + 1) for known in combinations(names, size)]
    return [*((name,) for name in names), *(tuple(names[:size]) for size in range(2, len(names) + 1))]


def _in_own_populations(inputs: SearchInputs, results: Results) -> Iterator[tuple[str, Found]]:
    """Each rule among everyone whose values of just its attributes are known, unless it was found there."""
    seen = {found.rule for _, found in results}
    for kind, found in results:
        named = [inputs.counts.attribute(name) for name in found.rule.attributes]
        rule = replace(found.rule, known=tuple(Known.of(attribute) for attribute in named if attribute.has_missing))
        if found.missing or not len(rule) or rule in seen:
            continue
        seen.add(rule)
        with contextlib.suppress(DataError):  # those people all have the same outcome
            yield kind, replace(Found(**inputs.found(rule, found.solver, found.binned)), min_size=found.min_size)
