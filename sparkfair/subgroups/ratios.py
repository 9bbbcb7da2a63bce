"""Searches that do not favour large groups: the lowest selection rate, and the clearest shortfall."""

from __future__ import annotations

import time
from typing import Any

from sparkfair.counts import AnyCounts, check_counted
from sparkfair.subgroups.axes import Axis
from sparkfair.subgroups.greedy import polish, score_of, tidy
from sparkfair.subgroups.options import SearchOptions
from sparkfair.subgroups.problem import Incumbent
from sparkfair.subgroups.question import DISADVANTAGED, Question
from sparkfair.subgroups.results import Found
from sparkfair.subgroups.search import best_of

MIN_SIZE = 30
_COARSE_STEPS = 10


def worst_ratio(counts: AnyCounts, *, min_size: int = MIN_SIZE, **options: Any) -> Found:
    """The subgroup of at least `min_size` people with the lowest selection rate, exactly.

    It has the worst impact ratio against any one reference, and against everyone. If several have
    nobody selected, it is the largest of them. Takes the search options of `msd`.
    """
    check_counted(counts)
    settings = SearchOptions.of(min_size=min_size, **options)
    return lowest_rate(Question(counts.marginal(counts.spec.protected), settings))


def clearest_gap(counts: AnyCounts, *, min_size: int = MIN_SIZE, **options: Any) -> Found:
    """The subgroup whose shortfall in favorable outcomes is largest for the square root of its size.

    It finds a group too small for `msd` and too mild for `worst_ratio`, where chance gives lower rates.
    The search is exact over single levels and over ranges of tenths, and then refines the conditions.
    """
    check_counted(counts)
    settings = SearchOptions.of(min_size=min_size, **options)
    return clearest(Question(counts.marginal(counts.spec.protected), settings))


def lowest_rate(question: Question) -> Found:
    problem = question.population().problem(DISADVANTAGED, question.options, power=1)
    best = best_of([problem], 1.0, question.deadline)
    return Found(**question.found(question.rule(best.choice), best.bound is None))


def clearest(question: Question) -> Found:
    rough = [Axis.of(question.counts.attribute(axis.name), False, _COARSE_STEPS) for axis in question.axes]
    coarse = question.population(rough).problem(DISADVANTAGED, question.options, power=0.5)
    best = best_of([coarse], 1.0, question.deadline)

    table, goal = question.population().problem(DISADVANTAGED, question.options, power=0.5)
    incumbent = Incumbent(time.monotonic() + question.options.time_limit)
    incumbent.offer(score_of(table, goal, best.choice), best.choice)
    polish(table, goal, incumbent)
    rule = question.rule(tidy(table, goal, incumbent.choice))
    return Found(**question.found(rule, best.bound is None, [axis.name for axis in rough if axis.binned]))
