"""Hand a fit's residuals to the subgroup search, and weigh what it finds."""

from __future__ import annotations

import math
from dataclasses import dataclass, replace

import numpy as np

from sparkfair.controls.gaps import Materiality
from sparkfair.controls.summaries import Summaries
from sparkfair.counts.rules import Rule
from sparkfair.options.analyses import SearchOptions
from sparkfair.subgroups.residual import Residuals, ResidualSearch, Unexplained, unexplained
from sparkfair.verdicts import INVESTIGATE, MONITOR, OK

_ROUNDING = 1e-9
_CHANCE = 3.0  # in standard deviations


@dataclass(frozen=True)
class Shortfall:
    found: Unexplained
    par: float
    """The subgroup's mean if it stood to its expectation as everyone else stands to theirs."""
    verdict: str
    additive: bool
    """Whether the separate effects of its groups could account for it."""


def shortfall_of(
    sums: Summaries, materiality: Materiality, options: SearchOptions, seed: int, parts: int
) -> Shortfall | None:
    """None if the expectations leave nothing to search. The search takes one of this many `parts` of `alpha`."""
    design, (levels, cells) = sums.design, sums.cells()
    modelled, names = cells.pop("modelled"), [term.name for term in design.protected]
    rounding = (_ROUNDING * design.scales["y"][1] * design.scales["weight"][1]) ** 2 * design.n
    if (sums.controls.decides and not design.options.expected) or cells["squared"].sum() <= rounding:
        return None
    attributes = {name: design.counts.attribute(name) for name in names}
    residuals = Residuals(attributes, dict(zip(names, levels, strict=True)), **cells, high_is_good=design.sign > 0)  # type: ignore[arg-type]

    def weighed(found: Unexplained) -> Shortfall:
        par = found.expected + ((found.rest_observed or 0.0) - (found.rest_expected or 0.0))
        if design.is_decision:
            par = min(par, 1.0)
        means = (math.exp(found.observed), math.exp(par)) if design.options.log else (found.observed, par)
        verdict = OK if not found.significant else INVESTIGATE if materiality.exceeded(*means) else MONITOR
        additive = not design.options.expected and _z(found, replace(residuals, expected=modelled)) < _CHANCE
        return Shortfall(found, par, verdict, additive)

    largest = weighed(unexplained(residuals, options, seed).sharing(parts))
    if largest.verdict != MONITOR or largest.found.kind != "largest":
        return largest
    # The largest total takes in every cell that is behind by luck, which can dilute a gap to under the limit.
    clearest = weighed(ResidualSearch(residuals, options, seed).leader("clearest").sharing(parts))
    return clearest if clearest.verdict == INVESTIGATE else largest


def _z(found: Unexplained, residuals: Residuals) -> float:
    """The subgroup's standard score against other expectations."""
    inside, among = residuals.cells_of(found.rule), residuals.cells_of(Rule(known=found.rule.known))
    share = residuals.mass[inside].sum() / residuals.mass[among].sum()
    shortfall = share * residuals.surplus[among].sum() - residuals.surplus[inside].sum()
    return float(shortfall * found.z / found.shortfall) if found.shortfall else -np.inf
