"""`sf.stratified_impact`: compare groups within jobs, branches or products, and see what pooling does."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from sparkfair.counts import AnyCounts, check_counted
from sparkfair.errors import OptionError
from sparkfair.impact import frames
from sparkfair.impact.comparisons import Comparisons
from sparkfair.impact.criteria import ROUNDING, UNDEFINED, Criteria, verdicts, worst
from sparkfair.impact.findings import Finding, evidence, leading, ranked, rate_findings
from sparkfair.impact.intervals import critical
from sparkfair.impact.mantel_haenszel import StackedTables
from sparkfair.impact.membership import Membership
from sparkfair.impact.rates import Rates
from sparkfair.impact.ratios import SHOWN, Impact, disparate_impact
from sparkfair.result import SAMPLE_NOTE
from sparkfair.spec import column_names
from sparkfair.tails import LOG_10, p_of

_NOTABLE_CHANGE = 1.1  # in the odds ratio. Less than this is no reversal, even across 1.
_POOLING = {
    "reverses": "Pooling reverses the gap (Simpson's paradox). ",
    "hides": "Pooling hides a gap. ",
    "creates": "Most of the pooled gap lies between strata, not within them. ",
    None: "",
}


def stratified_impact(
    counts: AnyCounts,
    by: str | Sequence[str] | None = None,
    *,
    strata: str | Sequence[str] | None = None,
    **options: Any,
) -> StratifiedImpact:
    """Impact within each stratum, and over all of them by Mantel and Haenszel's method.

    `strata` defaults to those that were counted. The other arguments are those of `disparate_impact`.
    """
    check_counted(counts)
    names = counts.spec.strata if strata is None else column_names("strata", strata)
    return StratifiedImpact.of(counts, disparate_impact(counts, by, **options), names)


@dataclass(frozen=True, eq=False, repr=False)
class StratifiedImpact(frames.Printed):
    strata: tuple[str, ...]
    pooled: Impact
    """The comparison that ignores the strata. Its reference is that of `groups`."""
    within: Comparisons
    stacked: StackedTables
    test: tuple[np.ndarray, np.ndarray, np.ndarray]

    @classmethod
    def of(cls, counts: AnyCounts, pooled: Impact, strata: Sequence[str]) -> StratifiedImpact:
        strata, crude = tuple(name for name in strata if name not in pooled.by), pooled.comparisons
        if not strata:
            raise OptionError("Give `strata`, to `sf.count` or here, other than the attributes in `by`.")
        members = Membership.of(counts, pooled.by, within=strata)
        group, stratum = members.positions_in(crude.rates.names), members.numbered(strata)
        # People whose stratum is missing form a stratum, so only their own group can be unknown.
        rates = replace(Rates.among(members, members.cells.favorable), missing=crude.rates.missing[group])
        within = Comparisons(rates, pooled.by, crude.family, stratum)
        if crude.pairing.slight.any() and pooled.reference:
            largest = frames.levels(crude.rates.names, crude.pairing.largest[0])
            if largest != pooled.reference:  # a slight reference is in few strata, and would waste the others
                pooled = Impact.of(crude.rates, crude.family.under(replace(crude.criteria, reference=largest)))
                crude = pooled.comparisons

        reference = np.full(len(rates), -1)
        anchors = np.flatnonzero(crude.pairing.is_reference[group] & rates.known)
        reference[stratum[anchors]] = anchors
        paired = crude.tested[group] & rates.known & (reference[stratum] >= 0)
        x1, n1, x2, n2 = rates.pairs(paired, reference[stratum])
        stacked = StackedTables(np.array([x1, n1 - x1, x2, n2 - x2]), group[paired], len(crude.rates))
        test = stacked.test()
        crude.family.add(test[1], crude.pairing.hypotheses)
        return cls(strata, pooled, within, stacked, test)

    @property
    def criteria(self) -> Criteria:
        return self.pooled.criteria

    @property
    def by(self) -> tuple[str, ...]:
        return self.pooled.by

    @cached_property
    def tables(self) -> pd.DataFrame:
        """The strata, then the columns of `Impact.groups`. Each stratum has its own reference."""
        return frames.frame(self.within.rates.names, self.within.columns())

    @cached_property
    def groups(self) -> pd.DataFrame:
        """Each group against the pooled reference, with the strata held equal."""
        return frames.frame(self.pooled.comparisons.rates.names, self._columns)

    @property
    def verdict(self) -> str:
        """The worst of the combined verdicts, and of the single strata whose gap is significant."""
        return worst([*self._columns["verdict"][self._deciding], *self.within.verdicts[self.within.significant]])

    @property
    def reason(self) -> str | None:
        if self.verdict != UNDEFINED:
            return None
        return self.pooled.reason or "no stratum holds the reference, another group and both outcomes"

    @cached_property
    def findings(self) -> tuple[Finding, ...]:
        columns, crude = self._columns, self.pooled.comparisons
        ratio, low, high = (columns[f"impact_ratio{end}"] for end in ("", "_low", "_high"))
        with np.errstate(divide="ignore"):
            size = np.nan_to_num(1 - np.where(ratio < 1, high, 1 / low), neginf=-1e9)
        misleads = np.where(crude.significant, "MONITOR", "CAUTION")
        judged = np.where(pd.notna(columns["pooling"]) & (columns["verdict"] == "OK"), misleads, columns["verdict"])

        def finding(i: int) -> Finding:
            group, pooling = frames.levels(crude.rates.names, i), columns["pooling"][i]
            log10_p = float(columns["log10_p_adjusted"][i])
            varies = columns["breslow_day_p"][i] < crude.criteria.alpha
            sentence = (
                f"{_POOLING[pooling]}With {frames.printable(' and '.join(self.strata))} held equal, the ratio of "
                f"{frames.label(group)} to {frames.label(self.pooled.reference or {})} is "
                f"{frames.ratio_text(ratio[i], crude.criteria.threshold)}, which is "
                f"{evidence(columns['significant'][i], log10_p)}; pooled, it is {crude.ratio[i]:.3f}."
                f"{' The gap differs between strata, so read their own tables.' * bool(varies)}"
            )
            kind = "pooling" if pooling else "adjusted"
            return Finding(kind, self.pooled.measure, group, judged[i], float(size[i]), log10_p, sentence)

        single = rate_findings(self.within, self.within.significant, "stratum", self.pooled.measure, self.strata)
        return ranked([*map(finding, leading(judged, size, self._deciding)), *single])

    def is_from_sample(self) -> bool:
        return self.pooled.is_from_sample()

    def __str__(self) -> str:
        combined = ("crude_impact_ratio", "impact_ratio", "crude_odds_ratio", "odds_ratio", "p_adjusted")
        lines = [
            f"{frames.title('impact', self.by)} within {frames.printable(' × '.join(self.strata))}: {self.verdict}",
            frames.text(self.groups, len(self.by), [*combined, "breslow_day_p", "pooling", "verdict"]),
            frames.text(self.tables, len(self.strata + self.by), SHOWN),
        ]
        return "\n".join([*lines, *map(str, self.findings[:5]), *[SAMPLE_NOTE] * self.is_from_sample()])

    def to_dict(self) -> dict[str, Any]:
        return {
            "by": list(self.by),
            "from_sample": self.is_from_sample(),
            "strata": list(self.strata),
            "verdict": self.verdict,
            "reference": self.pooled.reference,
            "reason": self.reason,
            "groups": frames.records(self.groups),
            "tables": frames.records(self.tables),
        }

    @property
    def _deciding(self) -> np.ndarray:
        return (self.pooled.deciding | self._columns["significant"]) & ~np.isnan(self.test[1])

    @cached_property
    def _columns(self) -> dict[str, np.ndarray]:
        crude, stacked, (statistic, log_p, exact) = self.pooled.comparisons, self.stacked, self.test
        z, threshold, tested = (
            critical(crude.criteria.confidence),
            crude.criteria.threshold - ROUNDING,
            ~np.isnan(log_p),
        )
        odds, (common, *limits) = stacked.odds_ratio(z), stacked.rate_ratio(z)
        ratio = crude.criteria.snapped(common), *limits
        homogeneity, df, log_p_alike = stacked.breslow_day(odds[0])
        significant = crude.family.significant(log_p)
        with np.errstate(divide="ignore", invalid="ignore"):
            # Within strata it may be the pooled reference that is behind, so a gap counts in either direction.
            material, crude_material = (np.minimum(r, 1 / r) < threshold for r in (ratio[0], crude.ratio))
            changed = np.abs(np.log(odds[0] / crude.odds_ratio)) > np.log(_NOTABLE_CHANGE)
        opposite = ((odds[0] > 1 + 1e-9) & (crude.ratio < 1)) | ((odds[0] < 1 - 1e-9) & (crude.ratio > 1))
        pooling = {
            "hides": significant & material & ~crude_material & ~(opposite & crude.significant),
            "reverses": opposite,
            "creates": crude.significant & crude_material & ~material,
        }
        ends, unpaired = ("", "_low", "_high"), crude.tested & ~tested
        return {
            "strata_used": np.bincount(stacked.owner[stacked.informative], minlength=stacked.size),
            "crude_odds_ratio": crude.odds_ratio,
            **{f"odds_ratio{end}": np.where(tested, x, np.nan) for end, x in zip(ends, odds, strict=True)},
            "crude_impact_ratio": crude.ratio,
            **{f"impact_ratio{end}": np.where(tested, x, np.nan) for end, x in zip(ends, ratio, strict=True)},
            "shortfall": np.where(tested & crude.rates.counted, np.maximum(-stacked.excess, 0), np.nan),
            "statistic": statistic,
            "test": frames.first_reason({"exact conditional": exact, "Cochran-Mantel-Haenszel": tested}),
            **crude.family.columns(log_p),
            "breslow_day": homogeneity,
            "breslow_day_df": df,
            "breslow_day_p": p_of(log_p_alike),
            "log10_breslow_day_p": log_p_alike / LOG_10,
            "pooling": frames.first_reason({name: found & tested & changed for name, found in pooling.items()}),
            "verdict": np.where(unpaired, UNDEFINED, verdicts(material, significant, tested)),
            "reason": np.where(unpaired, "no stratum holds the group, the reference and both outcomes", crude.reason),
        }
