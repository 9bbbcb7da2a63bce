"""`sf.disparate_impact`: one table of groups, its impact ratio and its verdict."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from sparkfair.counts.counting import AnyCounts, on_counts
from sparkfair.impact import frames
from sparkfair.impact.comparisons import Comparisons
from sparkfair.impact.families import SELECTION, Families
from sparkfair.impact.membership import Membership
from sparkfair.impact.rate_tests import ChiSquare
from sparkfair.impact.rates import Rates
from sparkfair.options.analyses import Criteria, ImpactOptions
from sparkfair.options.declared import takes
from sparkfair.result import TableResult
from sparkfair.schema import ImpactData
from sparkfair.stats import intervals
from sparkfair.stats.arrays import spread
from sparkfair.text import SAMPLE_NOTE, label, ratio_text, some
from sparkfair.verdicts import CAUTION, SELECTION_RATE, TWO_DEVIATIONS, TWO_ESTIMATES


@on_counts(ImpactOptions)
def disparate_impact(counts: AnyCounts, options: ImpactOptions) -> Impact:
    """Compare each group's selection rate with the reference's.

    >>> import pandas as pd, sparkfair as sf
    >>> table = pd.DataFrame({"sex": list("MMFF"), "hired": [1, 0, 1, 0], "people": [48, 32, 12, 28]})
    >>> counts = sf.count(table, protected="sex", outcome="hired", favorable=1, frequency="people")
    >>> impact = disparate_impact(counts, by="sex")
    >>> impact.impact_ratio, impact.verdict, impact.disadvantaged
    (0.5, 'INVESTIGATE', {'sex': 'F'})
    """
    return selection_of(Membership.of(counts, options.by), options)


@takes(Criteria)
def compare_rates(rates: Rates, criteria: Criteria) -> Impact:
    """The same table for rates from elsewhere, such as `Rates.of(counts, by).estimated(...)`."""
    return Impact.of(rates, Families(criteria))


@dataclass(frozen=True, eq=False, repr=False)
class Impact(TableResult):
    """Groups compared with one reference.

    A small group has its row and its own verdict, but sets the table's ratio and verdict only if its gap is
    significant or there is nobody else to compare.
    """

    section, form = "impact", ImpactData

    by: tuple[str, ...]
    comparisons: Comparisons
    families: Families
    measure: str = SELECTION_RATE
    obstacle: str | None = None
    """Why the data cannot give this rate for any group."""

    @classmethod
    def of(cls, rates: Rates, families: Families, criteria: Criteria | None = None) -> Impact:
        """The selection rates. `criteria` holds this table's own reference, if the families serve several."""
        by = tuple(rates.names)
        return cls(by, Comparisons(rates, criteria or families.criteria, families.of(by, SELECTION)), families)

    def alongside(self, rates: Rates, measure: str, section: str | None) -> Impact:
        """Another rate of the same groups, against the same reference. With no `section` it is context, whose
        tests decide nothing and so take no part of the families' `alpha`.
        """
        families = self.families if section else Families(self.criteria)
        parts = families.of(self.by, section or SELECTION)
        return Impact(self.by, Comparisons(rates, self.criteria, parts, inherited=self.reference), families, measure)

    @cached_property
    def groups(self) -> pd.DataFrame:
        """The `by` columns, then every figure for each group."""
        return frames.frame(self.comparisons.rates.names, self.comparisons.columns())

    @property
    def criteria(self) -> Criteria:
        return self.comparisons.criteria

    @property
    def impact_ratio(self) -> float | None:
        """The lowest ratio of a group to the reference, or None with a `reason`.

        For a measure that keeps the reference of the selection rates, it is the ratio to the highest rate.
        """
        return None if self.lowest is None else float(self._ratios_to_best[self.lowest])

    @cached_property
    def interval(self) -> tuple[float, float] | None:
        """The confidence interval of `impact_ratio`. It allows for its two groups being picked as the extremes."""
        if self.lowest is None:
            return None
        best, deciding = self.comparisons.pairing.best, np.flatnonzero(self._ranked)
        # Any of the groups may truly be the lowest and, unless it is small or the reference was named, the highest.
        named = self.criteria.reference is not None
        rivals = deciding[(deciding != self.lowest) & ~self.comparisons.pairing.small[deciding] & (not named)]
        pairs = len(deciding) if named else len(deciding) * (len(deciding) + 1) // 2
        confidence = 1 - (1 - self.criteria.confidence) / pairs
        rates = self.comparisons.rates.for_intervals(confidence)
        own = np.concatenate([deciding, np.full(len(rivals), self.lowest)])
        other = np.concatenate([best[deciding], rivals])
        x, n = rates.effective_selected, rates.effective_n
        low, high = intervals.ratio(x[own], n[own], x[other], n[other], intervals.critical(confidence))
        return float(low.min()), float(high.min())

    @property
    def verdict(self) -> str:
        """INVESTIGATE, CAUTION, MONITOR, OK, or UNDEFINED with a `reason`."""
        return self.comparisons.standings.verdict

    @property
    def reason(self) -> str | None:
        """Why there is no impact ratio, or None."""
        if self.lowest is not None:
            return None
        reasons = filter(None, self.comparisons.reason[self.comparisons.rates.known])
        return self.obstacle or next(reasons, "there are not two known groups to compare")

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

    @property
    def extremes(self) -> tuple[dict[str, str], dict[str, str]] | None:
        """The two groups whose rates give `impact_ratio`: the one on top of the fraction, and the one below."""
        if self.lowest is None:
            return None
        names = self.comparisons.rates.names
        return frames.levels(names, self.lowest), frames.levels(names, self.comparisons.pairing.best[self.lowest])

    @property
    def notes(self) -> tuple[str, ...]:
        """What a reader of the verdict alone would miss."""
        compared, standings = self.comparisons, self.comparisons.standings
        rates, threshold = compared.rates, compared.criteria.threshold
        remarks = {
            f"Under {threshold:g} by the second estimate, though not by the first": (
                standings.deciding & ~compared.fails & (compared.regression_ratio < threshold)
            ),
            "Past two standard deviations, though not significant by the test and the correction used here": (
                (compared.verdicts == CAUTION) & (standings.z < -TWO_DEVIATIONS)
            ),
            f"Under {threshold:g} but too small to decide the verdict": (
                compared.tested & compared.fails & ~standings.deciding
            ),
            f"Under {threshold:g} but not a known group, so without a verdict": rates.missing & compared.fails,
            f"Too small to be the reference, whose ratio to them is under {threshold:g}": (
                compared.pairing.small & standings.differs_from_reference & (compared.base < threshold * rates.rate)
            ),
        }
        notes = [SAMPLE_NOTE] if self.from_sample else []
        if elsewhere := [self._comparison(i) for i in np.flatnonzero(standings.elsewhere >= 0).tolist()]:
            notes.append(
                f"The test and the verdict are against a group other than the reference for {some(elsewhere)}."
            )
        for remark, chosen in remarks.items():
            if named := [
                f"{self._name(i)} ({rates.unit.counted(rates.n[i])})" for i in np.flatnonzero(chosen).tolist()
            ]:
                notes.append(f"{remark}: {some(named)}.")
        if np.isfinite(compared.regression_ratio).any():
            notes.append(TWO_ESTIMATES)
        return tuple(notes)

    @property
    def from_sample(self) -> bool:
        return bool(self.comparisons.rates.sampled)

    @cached_property
    def lowest(self) -> int | None:
        """The position in `groups` of the group whose ratio is `impact_ratio`."""
        ranked = np.flatnonzero(self._ranked)
        return int(ranked[np.argmin(self._ratios_to_best[ranked])]) if len(ranked) else None

    @cached_property
    def _ratios_to_best(self) -> np.ndarray:
        known = self.comparisons.standings.known
        return spread(
            self.comparisons.measure.ratios(np.flatnonzero(known), self.comparisons.pairing.best[known]), known
        )

    @cached_property
    def _ranked(self) -> np.ndarray:
        """The groups that can set the table's ratio: a small one only if it decides the verdict."""
        pairing = self.comparisons.pairing
        others = (pairing.best != np.arange(len(pairing.best))) & ~np.isnan(self._ratios_to_best)
        return others & (self.comparisons.standings.deciding | ~pairing.small)

    def _name(self, position: int) -> str:
        return label(frames.levels(self.comparisons.rates.names, position))

    def _comparison(self, position: int) -> str:
        ratio = ratio_text(self.comparisons.compared_ratio[position], self.criteria.threshold)
        return f"{self._name(position)} ({ratio} of {self._name(self.comparisons.standings.against[position])})"

    def _extreme(self, sign: int) -> dict[str, str] | None:
        among = self.comparisons.standings.deciding | (
            self.comparisons.standings.known & ~self.comparisons.pairing.small
        )
        return self._highest(among, sign) if len(set(self.comparisons.rates.rate[among])) > 1 else None

    def _highest(self, among: np.ndarray, sign: int) -> dict[str, str] | None:
        rates, positions = self.comparisons.rates, np.flatnonzero(among)
        if not len(positions):
            return None
        return frames.levels(rates.names, positions[np.argmax(sign * rates.rate[positions])])


class Companion(TableResult):
    """A further table of the same groups as the `selection` rates, whose reference it keeps."""

    selection: Impact

    @property
    def criteria(self) -> Criteria:
        return self.selection.criteria

    @property
    def by(self) -> tuple[str, ...]:
        return self.selection.by

    @property
    def reference(self) -> dict[str, str] | None:
        return self.selection.reference

    @property
    def from_sample(self) -> bool:
        return self.selection.from_sample


def selection_of(members: Membership, options: Criteria) -> Impact:
    return Impact.of(Rates.among(members, members.cells.favorable), Families(options.part(Criteria)))
