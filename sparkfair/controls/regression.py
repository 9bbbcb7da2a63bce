"""`sf.adjusted`: gaps before and after the controls are held equal."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, cast

import numpy as np
import pandas as pd

from sparkfair.controls import explaining
from sparkfair.controls.amounts import limits_of
from sparkfair.controls.design import Design, Term, designed
from sparkfair.controls.effects import Effects, Raw
from sparkfair.controls.gaps import Materiality, MeanGaps
from sparkfair.controls.shortfalls import Shortfall, shortfall_of
from sparkfair.controls.summaries import Summaries
from sparkfair.impact import frames
from sparkfair.impact.families import SEARCHES, Families
from sparkfair.impact.rates import Rates
from sparkfair.impact.ratios import Impact
from sparkfair.impact.tables import references_of
from sparkfair.options.adjusted import AdjustedOptions
from sparkfair.options.analyses import Criteria, SearchOptions, Seed
from sparkfair.options.declared import takes
from sparkfair.options.spec import Spec
from sparkfair.result import Result
from sparkfair.schema import AdjustedData, ReportData, Row
from sparkfair.subgroups.residual import Unexplained
from sparkfair.verdicts import worst

_CONTROLS = ("control", "kind", "levels", "unknown", "settled", "redundant")
_PARTS = ("attribute", "group", "control", "part", "share")
_PROXIES = ("attribute", "group", "control", "strength", "near_proxy")


@takes(AdjustedOptions)
def adjusted(data: Any, options: AdjustedOptions) -> Adjusted:
    """Compare each group with its reference before and after holding the `controls` equal.

    One regression holds the controls and every protected attribute: logistic for an `outcome`, linear for an
    `amount`. Spark reads the data four times, and once more with `person`.

    >>> from sparkfair.demo import lending
    >>> found = adjusted(lending(), protected="race", amount="apr", favorable="low", controls=["income", "debt_ratio"])
    >>> found.groups.set_index("group").loc["Hispanic", "verdict"]
    'INVESTIGATE'
    """
    options.say("Counting")
    with designed(data, options) as design:
        options.say("Fitting")
        return Study(design).adjusted


@dataclass(frozen=True, eq=False, repr=False)
class Adjusted(Result):
    """A `coefficient` is against the reference: in log odds of the favorable outcome, or on the amount's scale."""

    section, form = "adjusted", AdjustedData

    design: Design
    criteria: Criteria
    effects: tuple[Effects, ...]
    groups: pd.DataFrame
    controls: pd.DataFrame
    explained: pd.DataFrame
    """The part of each raw gap that goes with each control, and with each other attribute."""
    proxies: pd.DataFrame
    people: int | None
    decided: str | None
    """What tells every decision, if anything does: the "controls", or only the whole "model"."""
    materiality: Materiality
    shortfall: Shortfall | None

    @property
    def subgroup(self) -> Unexplained | None:
        """The subgroup that falls furthest short of what is expected of it. None if there was nothing to search."""
        return self.shortfall.found if self.shortfall else None

    @property
    def subgroup_verdict(self) -> str | None:
        return self.shortfall.verdict if self.shortfall else None

    @property
    def skipped(self) -> bool:
        """Whether there were too many cells to search."""
        return self.design.counts.on_driver is None

    @property
    def baseline(self) -> str:
        """What gives the search its expectations: the column "expected", the "controls", or the "mean" of all."""
        return "expected" if self.design.options.expected else "controls" if self.design.controls else "mean"

    @property
    def kind(self) -> str:
        return "decision" if self.design.is_decision else "log" if self.design.options.log else "amount"

    @property
    def column(self) -> str:
        return self.design.options.amount or self.design.counts.spec.decision

    @property
    def definition(self) -> Spec:
        """As the user gave it, with what the options say of the controls' values."""
        return replace(self.design.whole, strata=self.design.options.strata, repeats=self.design.counts.spec.repeats)

    @property
    def n(self) -> int:
        return self.design.n

    @property
    def limits(self) -> Row:
        return limits_of(self.design)

    @property
    def verdicts(self) -> list[Row]:
        """Each attribute's, before and after the controls."""
        return [
            {"attribute": each.name, "raw": each.raw.standings.verdict, "adjusted": each.standings.verdict}
            for each in self.effects
        ]

    @property
    def verdict(self) -> str:
        return worst([*(each.standings.verdict for each in self.effects), self.subgroup_verdict])

    @property
    def from_sample(self) -> bool:
        return bool(self.design.counts.spec.design)

    def as_report(self) -> ReportData:
        return cast(ReportData, {self.section: self.to_dict(), "criteria": self.criteria.to_dict()})


class Study:
    """Fits a design and tests its gaps. Every test joins its family before any verdict is read."""

    def __init__(
        self,
        design: Design,
        impacts: Iterable[Impact] = (),
        strata: Sequence[str] = (),
        compare: bool = True,
    ) -> None:
        """An audit gives its `impacts`, so that it has one raw verdict, or the `strata` within which to compare means.

        Unless it asks to `compare` the groups in the model, that serves only the search.
        """
        criteria = design.options.part(Criteria)
        self.design, self.criteria = design, criteria
        # The adjusted gaps are a question of their own, which takes nothing from the raw tests' `alpha`.
        self.families, self._after = Families(criteria), Families(criteria)
        names = [(term.name,) for term in design.protected]
        self._references = references_of(criteria.reference, names, design.counts.spec)
        self._impacts = {impact.by: impact for impact in impacts}
        tables = [*names, *((*strata, *by) for by in names if strata)] if not design.is_decision else []
        self.sums = Summaries(design, tables, searched=design.counts.on_driver is not None)
        spread = 0.0 if design.is_decision else float(np.std(design.sample["amount"]))
        self.materiality = Materiality.of(design, criteria, spread)
        self.overall = {by[0]: self._mean_gaps(by) for by in tables if len(by) == 1}
        self.stratified = {by[-1]: self._mean_gaps(by) for by in tables if len(by) > 1}
        self.adjusted = self._adjusted(
            [self._effects(term) for term in design.protected if compare and self.sums.fitted]
        )

    def _own(self, name: str) -> Criteria:
        return replace(self.criteria, reference={name: self._references[name]} if name in self._references else None)

    def _mean_gaps(self, by: tuple[str, ...]) -> MeanGaps:
        name, materiality = by[-1], replace(self.materiality, either_outcome=False)
        parts, inherited = self.families.of([name], "strata") if len(by) > 1 else self.families.of(by), None
        if len(by) > 1:
            overall = self.overall[name]
            inherited = frames.levels(overall.rates.names, overall.pairing.reference[0])
        return MeanGaps(self.design, by, self.sums.moments(by), self._own(name), materiality, parts, inherited)

    def _raw(self, term: Term) -> Raw:
        if gaps := self.overall.get(term.name):
            return Raw(gaps.rates, gaps.pairing, gaps.standings, self.sums.means(term), gaps.means.effective_n)
        impact = self._impacts.get((term.name,))
        impact = impact or Impact.of(Rates.of(self.design.counts, term.name), self.families, self._own(term.name))
        compared = impact.comparisons
        return Raw(
            compared.rates, compared.pairing, compared.standings, compared.rates.rate, compared.rates.effective_n
        )

    def _effects(self, term: Term) -> Effects:
        parts, fitted = self._after.of([term.name]), (self.sums.estimates(term), self.sums.chances(term))
        return Effects(self.design, term, self._raw(term), *fitted, self.criteria, self.materiality, parts)

    def _adjusted(self, effects: Sequence[Effects]) -> Adjusted:
        design, sums, shortfall = self.design, self.sums, None
        if design.counts.on_driver:
            share = self._after.shared(SEARCHES)
            share.reserve()
            search, seed = design.options.part(SearchOptions), design.options.part(Seed).seed
            shortfall = shortfall_of(sums, self.materiality, search, seed, share.parts)
        tables = [frames.frame(pd.DataFrame(), each.columns(sums.full.decides)) for each in effects]
        return Adjusted(
            design,
            self.criteria,
            tuple(effects),
            pd.concat(tables, ignore_index=True) if tables else pd.DataFrame(),
            _frame(explaining.described(design, sums.controls), _CONTROLS),
            _frame((row for each in effects for row in explaining.explained(each, sums.parts(each.term))), _PARTS),
            _frame((row for each in effects for row in explaining.proxies(each, sums.controls)), _PROXIES),
            sums.people,
            "controls" if sums.controls.decides else "model" if sums.full.decides else None,
            self.materiality,
            shortfall,
        )


def _frame(rows: Iterable[Mapping[str, Any]], columns: Sequence[str]) -> pd.DataFrame:
    return pd.DataFrame(list(rows), columns=list(columns))
