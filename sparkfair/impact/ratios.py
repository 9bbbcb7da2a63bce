"""`sf.disparate_impact`: one table of groups, its impact ratio and its verdict."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from sparkfair.counts import AnyCounts, check_counted
from sparkfair.impact import frames, intervals
from sparkfair.impact.comparisons import Comparisons
from sparkfair.impact.criteria import Criteria, worst
from sparkfair.impact.findings import Finding, rate_findings
from sparkfair.impact.rate_tests import ChiSquare
from sparkfair.impact.rates import Rates
from sparkfair.impact.significance import Family
from sparkfair.result import SAMPLE_NOTE

SHOWN = ("n", "selected", "rate", "impact_ratio", "impact_ratio_low", "impact_ratio_high", "p_adjusted", "verdict")


def disparate_impact(counts: AnyCounts, by: str | Sequence[str] | None = None, **options: Any) -> Impact:
    """Compare each group's selection rate with the reference's.

    Args:
        counts: From `sf.count`.
        by: An attribute, or several for their intersection. By default, all the protected ones.
        options: The reference and the thresholds: see `Criteria`.

    >>> import pandas as pd, sparkfair as sf
    >>> table = pd.DataFrame({"sex": list("MMFF"), "hired": [1, 0, 1, 0], "people": [48, 32, 12, 28]})
    >>> counts = sf.count(table, protected="sex", outcome="hired", favorable=1, frequency="people")
    >>> impact = disparate_impact(counts, by="sex")
    >>> impact.impact_ratio, impact.verdict, impact.disadvantaged
    (0.5, 'INVESTIGATE', {'sex': 'F'})
    """
    check_counted(counts)
    return compare_rates(Rates.of(counts, by), **options)


def compare_rates(rates: Rates, **options: Any) -> Impact:
    """The same table for rates from elsewhere, such as `Rates.of(counts, by).estimated(...)`."""
    return Impact.of(rates, Family(Criteria.of(**options)))


@dataclass(frozen=True, eq=False, repr=False)
class Impact(frames.Printed):
    """Groups compared with one reference.

    A small group has its row and its own verdict, but sets the table's ratio and verdict only if its gap is
    significant or there is nobody else to compare.
    """

    by: tuple[str, ...]
    comparisons: Comparisons
    measure: str = "selection rate"
    kind: str = "impact"

    @classmethod
    def of(cls, rates: Rates, family: Family, measure: str = "selection rate", kind: str = "impact") -> Impact:
        by = tuple(rates.names)
        return cls(by, Comparisons(rates, by, family), measure, kind)

    @cached_property
    def groups(self) -> pd.DataFrame:
        """The `by` columns, then every figure for each group."""
        return frames.frame(self.comparisons.rates.names, self.comparisons.columns())

    @property
    def criteria(self) -> Criteria:
        return self.comparisons.criteria

    @property
    def impact_ratio(self) -> float | None:
        """The lowest ratio of a group to the reference, or None with a `reason`."""
        return None if self.lowest is None else float(self.comparisons.ratio[self.lowest])

    @cached_property
    def interval(self) -> tuple[float, float] | None:
        """The confidence interval of `impact_ratio`. It allows for its two groups being picked as the extremes."""
        if self.lowest is None:
            return None
        pairing, deciding = self.comparisons.pairing, np.flatnonzero(self.deciding)
        confidence = 1 - (1 - self.criteria.confidence) / pairing.hypotheses
        rates = self.comparisons.rates.for_intervals(confidence)
        # Any of the groups may truly be the lowest and, unless the reference was named, the highest.
        rivals = deciding[(deciding != self.lowest) & (self.criteria.reference is None)]
        own = np.concatenate([deciding, np.full(len(rivals), self.lowest)])
        other = np.concatenate([pairing.reference[deciding], rivals])
        x, n = rates.effective_selected, rates.effective_n
        low, high = intervals.ratio(x[own], n[own], x[other], n[other], intervals.critical(confidence))
        return float(low.min()), float(high.min())

    @property
    def verdict(self) -> str:
        """INVESTIGATE, CAUTION, MONITOR, OK, or UNDEFINED with a `reason`."""
        return worst(self.comparisons.verdicts[self.deciding])

    @property
    def reason(self) -> str | None:
        """Why there is no impact ratio, or None."""
        if self.lowest is not None:
            return None
        known = self.comparisons.reason[self.comparisons.rates.known]
        return str(known[0]) if len(known) else "there are not two known groups to compare"

    @property
    def reference(self) -> dict[str, str] | None:
        return self._highest(self.comparisons.pairing.is_reference, 1)

    @property
    def advantaged(self) -> dict[str, str] | None:
        """The group with the highest rate, of those that decide the verdict. None if all are level."""
        return self._extreme(1)

    @property
    def disadvantaged(self) -> dict[str, str] | None:
        return self._extreme(-1)

    @cached_property
    def chi_square(self) -> ChiSquare | None:
        return ChiSquare.of(self.comparisons.rates)

    @cached_property
    def findings(self) -> tuple[Finding, ...]:
        return rate_findings(self.comparisons, self.deciding, self.kind, self.measure)

    @property
    def notes(self) -> tuple[str, ...]:
        """What a reader of the verdict alone would miss."""
        compared, notes = self.comparisons, [SAMPLE_NOTE] * self.is_from_sample()
        rates, threshold = compared.rates, compared.criteria.threshold
        aside = compared.tested & compared.fails & ~self.deciding
        above = self.deciding & compared.significant & (compared.base < threshold * rates.rate)
        blurred = self.deciding & ~compared.fails & (compared.regression_ratio < threshold)
        for chosen, remark in (
            (blurred, f"Weighting by probabilities shrinks gaps, and `regression_ratio` is under {threshold:g}"),
            (aside, f"Under {threshold:g} but too small to decide the verdict"),
            (rates.missing & compared.fails, f"Under {threshold:g} but not a known group, so without a verdict"),
            (above, f"So far above the reference that its own ratio to them is under {threshold:g}"),
        ):
            if len(found := np.flatnonzero(chosen)):
                named = [f"{frames.label(frames.levels(rates.names, i))} (n = {rates.n[i]:,.0f})" for i in found[:3]]
                notes.append(f"{remark}: {'; '.join(named)}{f' and {len(found) - 3:,} more' * (len(found) > 3)}.")
        return tuple(notes)

    @property
    def headline(self) -> str:
        title = frames.title(self.measure, self.by)
        if self.lowest is None:
            return f"{title}: no impact ratio, as {self.reason}."
        compared = self.comparisons
        ratio = frames.ratio_text(compared.ratio[self.lowest], compared.criteria.threshold)
        group = frames.label(frames.levels(compared.rates.names, self.lowest))
        return f"{title}: impact ratio {ratio} ({group} against {frames.label(self.reference or {})}), {self.verdict}."

    def is_from_sample(self) -> bool:
        return bool(self.comparisons.rates.sampled)

    def __str__(self) -> str:
        table = frames.text(self.groups, len(self.by), [*SHOWN, "role"])
        return "\n".join([self.headline, table, *([str(self.chi_square)] if self.chi_square else []), *self.notes])

    def to_dict(self) -> dict[str, Any]:
        return {
            "by": list(self.by),
            "measure": self.measure,
            "impact_ratio": self.impact_ratio,
            "interval": self.interval and [frames.number(end) for end in self.interval],
            "verdict": self.verdict,
            "reason": self.reason,
            "reference": self.reference,
            "advantaged": self.advantaged,
            "disadvantaged": self.disadvantaged,
            "chi_square": self.chi_square and self.chi_square.to_dict(),
            "from_sample": self.is_from_sample(),
            "notes": list(self.notes),
            "groups": frames.records(self.groups),
        }

    @cached_property
    def deciding(self) -> np.ndarray:
        """A mask of the groups that set the table's ratio and verdict."""
        compared = self.comparisons
        return compared.pairing.deciding(compared.tested & ~np.isnan(compared.ratio), compared.significant)

    @cached_property
    def lowest(self) -> int | None:
        """The position in `groups` of the group whose ratio is `impact_ratio`."""
        deciding = np.flatnonzero(self.deciding)
        return int(deciding[np.argmin(self.comparisons.ratio[deciding])]) if len(deciding) else None

    def _extreme(self, sign: int) -> dict[str, str] | None:
        among = self.deciding | self.comparisons.pairing.is_reference
        return self._highest(among, sign) if len(set(self.comparisons.rates.rate[among])) > 1 else None

    def _highest(self, among: np.ndarray, sign: int) -> dict[str, str] | None:
        rates, positions = self.comparisons.rates, np.flatnonzero(among)
        if not len(positions):
            return None
        return frames.levels(rates.names, positions[np.argmax(sign * rates.rate[positions])])
