"""Searches that do not favour large groups: the lowest selection rate, and the clearest shortfall."""

from __future__ import annotations

from collections.abc import Sequence

from sparkfair.counts.counting import AnyCounts, on_counts
from sparkfair.options.analyses import SearchOptions, Seed
from sparkfair.options.declared import Option
from sparkfair.options.kinds import whole
from sparkfair.subgroups.inputs import DISADVANTAGED, SearchInputs
from sparkfair.subgroups.permutation import Permutations
from sparkfair.subgroups.results import Found
from sparkfair.subgroups.search.axes import Axis
from sparkfair.subgroups.search.exact import Best, best_of
from sparkfair.subgroups.search.greedy import refined

MIN_SIZE = 30
COARSE_STEPS = 10


class SmallSearch(SearchOptions, Seed):
    min_size: Option[int] = Option(whole(0), "the fewest people in a subgroup", MIN_SIZE)


@on_counts(SmallSearch)
def worst_ratio(counts: AnyCounts, options: SmallSearch) -> Found:
    """The subgroup of at least `min_size` people with the lowest selection rate, exactly.

    It has the worst impact ratio against any one reference, and against everyone. If several have
    nobody selected, it is the largest of them.
    """
    inputs = SearchInputs(counts, options)
    return Permutations(inputs, options.seed).calibrated(lowest_rate(inputs))


@on_counts(SmallSearch)
def clearest_gap(counts: AnyCounts, options: SmallSearch) -> Found:
    """The subgroup whose shortfall in favorable outcomes is largest for the square root of its size.

    It finds a group too small for `msd` and too mild for `worst_ratio`, where chance gives lower rates.
    The search is exact over single levels and over ranges of tenths, and then refines the conditions.
    """
    inputs = SearchInputs(counts, options)
    return Permutations(inputs, options.seed).calibrated(clearest(inputs))


def lowest_rate(inputs: SearchInputs) -> Found:
    best = _best(inputs, inputs.axes, power=1)
    return Found(**inputs.found(inputs.rule(best.choice), best.proved_by))


def clearest(inputs: SearchInputs) -> Found:
    rough = [Axis.of(inputs.counts.attribute(axis.name), False, COARSE_STEPS) for axis in inputs.axes]
    best = _best(inputs, rough, power=0.5)
    choice = best.choice
    if inputs.counts.on_driver:
        table, goal = inputs.population().problem(DISADVANTAGED, inputs.options, power=0.5)
        choice = refined(table, goal, choice, inputs.options.time_limit)
    return Found(**inputs.found(inputs.rule(choice), best.proved_by, [axis.name for axis in rough if axis.binned]))


def _best(inputs: SearchInputs, axes: Sequence[Axis], power: float) -> Best:
    if inputs.counts.on_driver:
        return best_of([inputs.population(axes).problem(DISADVANTAGED, inputs.options, power)], 1.0, inputs.deadline)
    from sparkfair.subgroups.slices import best_in_slices

    return best_in_slices(inputs, axes, [DISADVANTAGED], power)
