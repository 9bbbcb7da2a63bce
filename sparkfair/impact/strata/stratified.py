"""`sf.stratified_impact`: compare groups within jobs, branches or products, and see what pooling does."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import pandas as pd

from sparkfair.counts.counting import AnyCounts, on_counts
from sparkfair.errors import OptionError
from sparkfair.impact import frames
from sparkfair.impact.comparisons import Comparisons
from sparkfair.impact.membership import Membership
from sparkfair.impact.rates import Rates
from sparkfair.impact.ratios import Companion, Impact, disparate_impact
from sparkfair.impact.standings import Standings
from sparkfair.impact.strata.adjusting import AdjustedRatios, Stratified
from sparkfair.options.analyses import ImpactOptions
from sparkfair.options.counting import StrataOption
from sparkfair.schema import StrataData
from sparkfair.stats.tails import LOG_10, p_of
from sparkfair.verdicts import UNDEFINED, worst

_MOST_RIVALS = 8


class StratifiedOptions(ImpactOptions, StrataOption):
    pass


@on_counts(StratifiedOptions)
def stratified_impact(counts: AnyCounts, options: StratifiedOptions) -> StratifiedImpact:
    """Impact within each stratum, and over all of them by Mantel and Haenszel's method.

    `strata` defaults to those that were counted.
    """
    pooled = disparate_impact(counts, **options.given(ImpactOptions))
    return StratifiedImpact.of(counts, pooled, options.strata or counts.spec.strata)


@dataclass(frozen=True, eq=False, repr=False)
class StratifiedImpact(Companion):
    section, form = "strata", StrataData

    strata: tuple[str, ...]
    selection: Impact
    """The comparison that ignores the strata. Its reference is that of `groups` and of `tables`."""
    within: Comparisons
    adjusted: AdjustedRatios
    standings: Standings
    """The verdicts with the strata held equal."""

    @property
    def pooled(self) -> Impact:
        return self.selection

    @classmethod
    def of(cls, counts: AnyCounts, pooled: Impact, strata: Sequence[str]) -> StratifiedImpact:
        strata, crude = tuple(name for name in strata if name not in pooled.by), pooled.comparisons
        if not strata:
            raise OptionError("Give `strata`, to `sf.count` or here, other than the attributes in `by`.")
        members = Membership.of(counts, pooled.by, within=strata)
        group, stratum = members.positions_in(crude.rates.names), members.numbered(strata)
        # People whose stratum is missing form a stratum, so only their own group can be unknown.
        rates = replace(Rates.among(members, members.cells.favorable), missing=crude.rates.missing[group])
        parts = pooled.families.of(pooled.by, "single strata")
        within = Comparisons(rates, pooled.criteria, parts, stratum, pooled.reference)

        adjusted, known = AdjustedRatios(Stratified(crude, rates, group, stratum)), crude.standings.known
        largest = np.zeros(len(known), bool)
        largest[np.argsort(-crude.rates.n * known, kind="stable")[:_MOST_RIVALS]] = True
        standings = Standings(adjusted, crude.pairing, known, largest, pooled.families.of(pooled.by, "within strata"))
        return cls(strata, pooled, within, adjusted, standings)

    @cached_property
    def tables(self) -> pd.DataFrame:
        """The strata, then the columns of `Impact.groups`."""
        return frames.frame(self.within.rates.names, self.within.columns())

    @cached_property
    def groups(self) -> pd.DataFrame:
        """Each group against the pooled reference, with the strata held equal."""
        return frames.frame(self.pooled.comparisons.rates.names, self._columns())

    @property
    def verdict(self) -> str:
        """The worst of the combined verdicts, and of the single strata whose gap is significant."""
        return worst([self.standings.verdict, *self.within.verdicts[self.within.standings.flagged]])

    @property
    def reason(self) -> str | None:
        if self.verdict != UNDEFINED:
            return None
        return self.pooled.reason or "no stratum holds the reference, another group and both outcomes"

    def _columns(self) -> dict[str, np.ndarray]:
        crude, standings = self.pooled.comparisons, self.standings
        adjusted = self.adjusted.against(int(crude.pairing.reference[0]))
        stacked, tested, ends = adjusted.stacked, adjusted.tested, ("", "_low", "_high")
        homogeneity, df, log_p_alike = stacked.breslow_day(adjusted.odds_ratio[0])
        differs = crude.standings.differs_from_reference
        verdicts = np.where(standings.known | crude.rates.missing, standings.verdicts, UNDEFINED)
        unpaired = crude.tested & ~tested
        return {
            "strata_used": np.bincount(stacked.owner[stacked.informative], minlength=stacked.size),
            "compared_n": np.where(crude.tested, adjusted.compared_n, np.nan),
            "crude_odds_ratio": crude.odds_ratio,
            **{f"odds_ratio{end}": x for end, x in zip(ends, adjusted.odds_ratio, strict=True)},
            "crude_impact_ratio": crude.ratio,
            **{f"impact_ratio{end}": x for end, x in zip(ends, adjusted.ratio, strict=True)},
            "remaining_share": np.where(differs, adjusted.remaining[0], np.nan),
            "shortfall": np.where(tested & crude.rates.counted, np.maximum(-stacked.excess, 0), np.nan),
            "statistic": adjusted.statistic,
            "compared_with": frames.labels(crude.rates.names, standings.elsewhere),
            "test": frames.first_reason({"exact conditional": adjusted.exact, "Cochran-Mantel-Haenszel": tested}),
            **standings.columns(),
            "breslow_day": homogeneity,
            "breslow_day_df": df,
            "breslow_day_p": p_of(log_p_alike),
            "log10_breslow_day_p": log_p_alike / LOG_10,
            "pooling": adjusted.pooling(differs, standings.differs_from_reference),
            "verdict": verdicts,
            "role": crude.pairing.roles(crude.rates.missing),
            "reason": np.where(unpaired, "no stratum holds the group, the reference and both outcomes", crude.reason),
        }
