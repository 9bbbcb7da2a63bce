"""Searches that do not favour large groups: the lowest selection rate, and the clearest shortfall."""

from __future__ import annotations

import time

from sparkfair.counts.counting import AnyCounts, on_counts
from sparkfair.options.analyses import SearchOptions
from sparkfair.options.declared import Option
from sparkfair.options.kinds import whole
from sparkfair.subgroups.inputs import DISADVANTAGED, SearchInputs
from sparkfair.subgroups.results import Found
from sparkfair.subgroups.search.axes import Axis
from sparkfair.subgroups.search.exact import best_of
from sparkfair.subgroups.search.greedy import polish, score_of, tidy
from sparkfair.subgroups.search.problem import Incumbent

MIN_SIZE = 30
_COARSE_STEPS = 10


class SmallSearch(SearchOptions):
    min_size: Option[int] = Option(whole(0), "the fewest people in a subgroup", MIN_SIZE)


@on_counts(SmallSearch)
def worst_ratio(counts: AnyCounts, options: SmallSearch) -> Found:
    """The subgroup of at least `min_size` people with the lowest selection rate, exactly.

    It has the worst impact ratio against any one reference, and against everyone. If several have
    nobody selected, it is the largest of them.
    """
    return lowest_rate(SearchInputs(counts.marginal(counts.spec.protected), options))


@on_counts(SmallSearch)
def clearest_gap(counts: AnyCounts, options: SmallSearch) -> Found:
    """The subgroup whose shortfall in favorable outcomes is largest for the square root of its size.

    It finds a group too small for `msd` and too mild for `worst_ratio`, where chance gives lower rates.
    The search is exact over single levels and over ranges of tenths, and then refines the conditions.
    """
    return clearest(SearchInputs(counts.marginal(counts.spec.protected), options))


def lowest_rate(inputs: SearchInputs) -> Found:
    problem = inputs.population().problem(DISADVANTAGED, inputs.options, power=1)
    best = best_of([problem], 1.0, inputs.deadline)
    return Found(**inputs.found(inputs.rule(best.choice), best.proved_by))


def clearest(inputs: SearchInputs) -> Found:
    rough = [Axis.of(inputs.counts.attribute(axis.name), False, _COARSE_STEPS) for axis in inputs.axes]
    coarse = inputs.population(rough).problem(DISADVANTAGED, inputs.options, power=0.5)
    best = best_of([coarse], 1.0, inputs.deadline)

    table, goal = inputs.population().problem(DISADVANTAGED, inputs.options, power=0.5)
    incumbent = Incumbent(time.monotonic() + inputs.options.time_limit)
    incumbent.offer(score_of(table, goal, best.choice), best.choice)
    polish(table, goal, incumbent)
    rule = inputs.rule(tidy(table, goal, incumbent.choice))
    return Found(**inputs.found(rule, best.proved_by, [axis.name for axis in rough if axis.binned]))
