"""The maximum-discrepancy subgroup, and the next ones that differ from it."""

from __future__ import annotations

import math
from typing import Any

from sparkfair.checks import check_share, check_whole
from sparkfair.counts import AnyCounts, Counts, check_counted
from sparkfair.rules import Rule
from sparkfair.subgroups import uncertainty
from sparkfair.subgroups.bins import slack
from sparkfair.subgroups.options import SearchOptions, pick
from sparkfair.subgroups.question import ADVANTAGED, DISADVANTAGED, Question, apart_from
from sparkfair.subgroups.results import Discrepancy
from sparkfair.subgroups.search import Best, best_of

OVERLAP = 0.25
_SIGNS = {"any": (DISADVANTAGED, ADVANTAGED), "disadvantaged": (DISADVANTAGED,), "advantaged": (ADVANTAGED,)}


def msd(
    counts: AnyCounts,
    *,
    direction: str = "any",
    among: str | None = None,
    tolerance: float | None = None,
    method: str = "auto",
    **options: Any,
) -> Discrepancy:
    """Find the conjunction S with the largest |μ(S) − ν(S)|, and prove that none is larger.

    μ and ν are the distributions of the favorable and the unfavorable rows, or of samples A and B
    (Němeček et al., KDD 2025). Ordered attributes are searched by range.

    Args:
        direction: "any", "disadvantaged" (μ < ν) or "advantaged".
        among: "qualified" or "unqualified" searches the rows with that label. The disadvantaged
            among the qualified are the false negatives; the advantaged among the rest, the false positives.
        value_sets: Let a condition be any set of a categorical attribute's levels.
        min_size: The fewest people in a subgroup.
        max_conditions: The most conditions in a rule.
        time_limit: Seconds, 60 by default. Then the best rule so far comes with `optimal=False`.
        tolerance: Stop once it is proved that no subgroup exceeds this.
        alpha: The error rate of `interval` and `significant`.
        method: "milp" solves the unreduced MILP, as a slow cross-check.
    """
    check_counted(counts)
    unreduced = pick("method", method, {"auto": False, "milp": True})
    return largest(Question(counts, SearchOptions.of(**options), among), direction, tolerance, unreduced)


def top_subgroups(
    counts: AnyCounts, *, k: int = 3, direction: str = "disadvantaged", overlap: float = OVERLAP, **options: Any
) -> list[Discrepancy]:
    """Up to `k` subgroups, each the best of those that really differ from the ones before it.

    Two subgroups differ if the people in both are at most `overlap` of either. Takes the search
    options of `msd`; `time_limit` is for the whole list.
    """
    check_counted(counts)
    check_whole("k", k)
    if overlap != 0:
        check_share("overlap", overlap)
    question = Question(counts.marginal(counts.spec.protected), SearchOptions.of(**options))
    return distinct(question, k, direction, overlap)


def largest(question: Question, direction: str, tolerance: float | None = None, unreduced: bool = False) -> Discrepancy:
    if tolerance is not None:
        check_share("tolerance", tolerance)
    signs = pick("direction", direction, _SIGNS)
    binned = [axis for axis in question.axes if axis.binned]
    between_edges = slack(question, binned, signs)
    # The tolerance must hold between the bins' edges too. One step down keeps the sum from rounding over it.
    enough = tolerance or 0.0
    if between_edges:
        enough = max(0.0, math.nextafter(enough - between_edges, -1))
    if isinstance(question.counts, Counts):
        population = question.population()
        problems = [population.problem(sign, question.options) for sign in signs]
        best = best_of(problems, population.unit, question.deadline, enough, unreduced)
    else:
        from sparkfair.subgroups.wide import best_on_cluster

        best = best_on_cluster(question.counts, question, signs, enough)
        between_edges += slack(question, best.coarsened, signs)
    return _result(question, best, between_edges, tolerance)


def distinct(question: Question, k: int, direction: str, overlap: float = OVERLAP) -> list[Discrepancy]:
    counts, signs = question.counts, pick("direction", direction, _SIGNS)
    assert isinstance(counts, Counts)
    population, searched = question.population(), Rule(known=question.known).covers(counts)
    problems = [population.problem(sign, question.options) for sign in signs]
    between_edges = slack(question, [axis for axis in question.axes if axis.binned], signs)
    found: list[Discrepancy] = []
    while len(found) < k and (best := best_of(problems, population.unit, question.deadline)).choice:
        if found and found[0].binned:
            # A range that moves to an edge may overlap too much, so only the bound on all rules holds.
            between_edges = max(0.0, found[0].upper_bound - max(best.value, best.bound or 0.0))
        found.append(_result(question, best, between_edges, None))
        earlier = found[-1].rule.covers(counts)[searched]
        problems = [apart_from(table, goal, population.people, earlier, overlap) for table, goal in problems]
    return found


def _result(question: Question, best: Best, between_edges: float, tolerance: float | None) -> Discrepancy:
    fields = question.found(question.rule(best.choice), best.bound is None, [axis.name for axis in best.coarsened])
    value, options = abs(fields["signed"]), question.options
    upper_bound = min(1.0, max(value, best.bound or 0.0) + between_edges)
    family = uncertainty.log_rules(question.axes, options.max_conditions)
    margin = uncertainty.margin(question.everyone.effective, family, options.alpha)
    interval = (max(0.0, value - margin), min(1.0, upper_bound + margin))
    if question.counts.spec.design and not question.known:
        from sparkfair.design import msd_interval

        interval = msd_interval(question.counts, fields["rule"], upper_bound, family, options.alpha)
    return Discrepancy(**fields, upper_bound=upper_bound, interval=interval, tolerance=tolerance, sampled=best.sampled)
