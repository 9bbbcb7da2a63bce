"""The maximum-discrepancy subgroup, and the next ones that differ from it."""

from __future__ import annotations

import math

from sparkfair.counts.counting import AnyCounts, on_counts
from sparkfair.counts.counts import Counts
from sparkfair.counts.rules import Rule
from sparkfair.design.precision import msd_interval
from sparkfair.options.analyses import SearchOptions, Seed, Tolerance
from sparkfair.options.declared import Option
from sparkfair.options.kinds import choice, number, whole
from sparkfair.subgroups import uncertainty
from sparkfair.subgroups.bins import slack
from sparkfair.subgroups.inputs import SIGNS, SearchInputs, apart_from
from sparkfair.subgroups.permutation import Permutations
from sparkfair.subgroups.results import Discrepancy
from sparkfair.subgroups.search.exact import Best, Method, best_of

OVERLAP = 0.25


DIRECTION = choice(*SIGNS)


class DirectedSearch(SearchOptions, Seed):
    direction: Option[str] = Option(DIRECTION, "any, disadvantaged (μ < ν) or advantaged", "any")


class MsdOptions(DirectedSearch, Tolerance):
    among: Option[str | None] = Option(
        choice("qualified", "unqualified"),
        "search the rows with this label. The disadvantaged among the qualified are the false negatives",
    )
    method: Option[Method] = Option(
        choice("auto", "milp"), "milp solves the unreduced MILP, as a slow cross-check", "auto"
    )


class TopOptions(SearchOptions, Seed):
    k: Option[int] = Option(whole(1), "the most subgroups to give", 3)
    direction: Option[str] = Option(DIRECTION, "any, disadvantaged or advantaged", "disadvantaged")
    overlap: Option[float] = Option(number(0, 0.99), "the most of either of two subgroups that may be in both", OVERLAP)


@on_counts(MsdOptions)
def msd(counts: AnyCounts, options: MsdOptions) -> Discrepancy:
    """Find the conjunction S with the largest |μ(S) − ν(S)|, and prove that none is larger.

    μ and ν are the distributions of the favorable and the unfavorable rows, or of samples A and B
    (Němeček et al., KDD 2025). Ordered attributes are searched by range.
    """
    inputs = SearchInputs(counts, options, options.among)
    found = largest(inputs, options.direction, options.tolerance, options.method)
    return Permutations(inputs, options.seed, options.direction).calibrated(found)


@on_counts(TopOptions)
def top_subgroups(counts: AnyCounts, options: TopOptions) -> list[Discrepancy]:
    """Up to `k` subgroups, each the best of those that differ from the ones before it, in one `time_limit`."""
    inputs = SearchInputs(counts.marginal(counts.spec.protected), options)
    found = distinct(inputs, options.k, options.direction, options.overlap)
    return list(map(Permutations(inputs, options.seed, options.direction).calibrated, found))


def largest(
    inputs: SearchInputs, direction: str, tolerance: float | None = None, method: Method = "branch and bound"
) -> Discrepancy:
    """A report makes dozens of side searches, so by default they skip the MILP's fixed cost."""
    signs = SIGNS[direction]
    binned = [axis for axis in inputs.axes if axis.binned]
    between_edges = slack(inputs, binned, signs)
    # The tolerance must hold between the bins' edges too. One step down keeps the sum from rounding over it.
    enough = tolerance or 0.0
    if between_edges:
        enough = max(0.0, math.nextafter(enough - between_edges, -1))
    if isinstance(inputs.counts, Counts):
        population = inputs.population()
        problems = [population.problem(sign, inputs.options) for sign in signs]
        best = best_of(problems, population.unit, inputs.deadline, enough, method)
    else:
        from sparkfair.subgroups.wide import best_on_cluster

        best = best_on_cluster(inputs.counts, inputs, signs, enough)
        between_edges += slack(inputs, best.coarsened, signs)
    return _result(inputs, best, between_edges, tolerance)


def distinct(inputs: SearchInputs, k: int, direction: str, overlap: float = OVERLAP) -> list[Discrepancy]:
    counts, signs = inputs.counts.on_driver, SIGNS[direction]
    assert counts
    population, searched = inputs.population(), Rule(known=inputs.known).covers(counts)
    problems = [population.problem(sign, inputs.options) for sign in signs]
    between_edges = slack(inputs, [axis for axis in inputs.axes if axis.binned], signs)
    found: list[Discrepancy] = []
    while len(found) < k and (best := best_of(problems, population.unit, inputs.deadline)).choice:
        if found and found[0].binned:
            # A range that moves to an edge may overlap too much, so only the bound on all rules holds.
            between_edges = max(0.0, found[0].upper_bound - max(best.value, best.bound or 0.0))
        found.append(_result(inputs, best, between_edges, None))
        earlier = found[-1].rule.covers(counts)[searched]
        problems = [apart_from(table, goal, population.people, earlier, overlap) for table, goal in problems]
    return found


def _result(inputs: SearchInputs, best: Best, between_edges: float, tolerance: float | None) -> Discrepancy:
    fields = inputs.found(inputs.rule(best.choice), best.proved_by, [axis.name for axis in best.coarsened])
    value, options = abs(fields["signed"]), inputs.options
    upper_bound = min(1.0, max(value, best.bound or 0.0) + between_edges)
    family = uncertainty.log_rules(inputs.axes, options.max_conditions)
    margin = uncertainty.margin(inputs.everyone.effective, family, options.alpha)
    interval = (max(0.0, value - margin), min(1.0, upper_bound + margin))
    if inputs.counts.spec.design and not inputs.known:
        interval = msd_interval(inputs.counts, fields["rule"], upper_bound, family, options.alpha)
    return Discrepancy(**fields, upper_bound=upper_bound, interval=interval, tolerance=tolerance, sampled=best.sampled)
