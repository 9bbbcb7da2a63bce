"""`sf.score_analysis`: how a model's scores differ between groups, before any cut-off."""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from sparkfair.counts.counting import AnyCounts, on_counts
from sparkfair.errors import OptionError
from sparkfair.impact import frames
from sparkfair.impact.means import Means
from sparkfair.impact.membership import Membership
from sparkfair.impact.models.confusion import labels_of, unadjusted
from sparkfair.impact.models.cutoffs import ratios_by_cutoff
from sparkfair.impact.models.score_quality import Auc, Understatement, auc_of, calibration_table
from sparkfair.impact.rates import Rates
from sparkfair.impact.ratios import Companion, Impact, selection_of
from sparkfair.impact.references import Pairing
from sparkfair.impact.standings import Measure, Standings, unbeaten
from sparkfair.options.analyses import ImpactOptions
from sparkfair.schema import ScoresData
from sparkfair.stats.arrays import divide
from sparkfair.stats.intervals import critical
from sparkfair.verdicts import ROUNDING, UNDEFINED, worst


@on_counts(ImpactOptions)
def score_analysis(counts: AnyCounts, options: ImpactOptions) -> ScoreAnalysis:
    """Compare mean scores and, if a `label` was counted, each group's AUC and calibration."""
    members = Membership.of(counts, options.by)
    return ScoreAnalysis(members, selection_of(members, options))


def favorable_end(members: Membership) -> str:
    """Which scores are good for a person: as the cut-off says, or else the end that favorable outcomes lean to."""
    spec, cells = members.counts.spec, members.cells
    if cells.score is None:
        raise OptionError("These counts have no score. Count with `score=`, the column that holds it.")
    if spec.cutoff is not None:
        return str(spec.favorable[0])
    sides = (side & ~np.isnan(cells.score) for side in (cells.favorable, ~cells.favorable))
    good, bad = (divide(cells.mean_score[side] @ cells.mass[side], cells.mass[side].sum()) for side in sides)
    return "low" if good < bad else "high"


@dataclass(frozen=True, eq=False)
class MeanScores:
    """Mean scores compared in standard deviations. `sign` is 1 if high scores are favorable, and -1 if low ones."""

    means: Means
    sign: int
    threshold: float

    def deviation(self, own: np.ndarray, other: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The pooled standard deviation of each pair, and its degrees of freedom."""
        means, own_df = self.means, np.nan_to_num(self.means.df[own])
        df = own_df + means.df[other]
        sd = np.sqrt((np.nan_to_num(means.variance[own]) * own_df + (means.variance * means.df)[other]) / df)
        # Rounding leaves equal scores a deviation of about 1e-16 of their size, which is no yardstick.
        return np.where(sd <= 1e-13 * np.abs(means.mean[own]), np.nan, sd), df

    def standardized(self, own: np.ndarray, other: np.ndarray) -> np.ndarray:
        return (self.means.mean[own] - self.means.mean[other]) / self.deviation(own, other)[0]

    def gaps(self, own: np.ndarray, other: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        gap = self.sign * self.standardized(own, other)
        t = np.where(np.isnan(gap), np.nan, self.sign * self.means.tests(own, other)[0])
        return t, gap < -self.threshold - ROUNDING

    def log_p(self, own: np.ndarray, other: np.ndarray) -> np.ndarray:
        return self.means.tests(own, other)[1]


class ScoreAnalysis(Companion):
    """Three questions of each group: are its scores worse, do they understate it, and do they rank it less well?"""

    section, form = "scores", ScoresData

    def __init__(self, members: Membership, selection: Impact) -> None:
        self.members, self.selection = members, selection
        self.favorable = favorable_end(members)
        """"high" or "low"."""
        self.exact = members.counts.tally.columns[str(members.counts.spec.score)].digits is None
        """False if the score was kept on a grid. Means and deviations are exact even then."""
        cells, sign = members.cells, 1 if self.favorable == "high" else -1
        assert cells.score is not None
        scored = ~np.isnan(cells.score) & (cells.mass > 0)
        values = cells.mean_score
        self._cell_means = np.where(scored, values, np.nan)
        self._scored = Rates.among(members, cells.favorable, scored)

        means = Means.of(members, values, scored, cells.score_variance)
        self.scores = MeanScores(means, sign, self.criteria.score_gap)
        merit = sign * means.mean / (np.abs(values[scored]).max(initial=0) or 1)
        self.standings = {"mean": self._ranked(self.scores, merit, means.df)}
        """The verdicts on each question that the counts can answer."""
        self.understatement: Understatement | None = None
        self.auc: Auc | None = None
        if members.counts.spec.label:
            self.understatement = bias = Understatement.of(members, scored, self.criteria.parity)
            self.auc = auc = auc_of(members, sign * cells.score, self.exact, self.criteria.threshold)
            understated = np.where(bias.testable, -bias.surplus.mean, np.nan)
            self.standings["calibration"] = self._ranked(bias, understated, bias.surplus.df)
            # Among the selected alone, a group's AUC follows how widely its scores are spread.
            if members.counts.label_obstacle() is None:
                self.standings["auc"] = self._ranked(
                    auc, np.where(auc.testable, auc.auc, np.nan), auc.sizes.min(axis=0)
                )

    @property
    def unscored(self) -> int:
        """The analyzed rows that have no score, or no weight."""
        return int(self.members.cells.n[np.isnan(self._cell_means)].sum())

    @cached_property
    def groups(self) -> pd.DataFrame:
        return frames.frame(self.members.names, self._columns() | self._quality[0])

    @property
    def calibration(self) -> pd.DataFrame | None:
        """The share qualified in each band of scores, by group. None without a label."""
        return self._quality[1]

    @cached_property
    def cutoffs(self) -> pd.DataFrame:
        """Each group's ratio to the reference at cut-offs that select from a fortieth of everyone to nearly all."""
        return ratios_by_cutoff(self.members, self.standings["mean"].pairing, self.favorable == "high")

    @property
    def verdict(self) -> str:
        """That of the mean scores, unless calibration or AUC flags a group more gravely."""
        flagged = [verdict for each in self.standings.values() for verdict in each.verdicts[each.flagged]]
        return worst([self.standings["mean"].verdict, *flagged])

    @property
    def notes(self) -> tuple[str, ...]:
        notes = list(unadjusted(self.members.counts.spec, self.by))
        if self.auc and (obstacle := self.members.counts.label_obstacle()):
            notes.append(f"AUC and calibration cover part of the scale, as {obstacle}. AUC has no verdict.")
        return tuple(notes)

    def to_dict(self) -> dict[str, Any]:
        data = super().to_dict()
        return data | {"calibration": data["calibration"] or []}

    def _ranked(self, measure: Measure, merit: np.ndarray, precision: np.ndarray) -> Standings:
        """A group whose `merit` is NaN is not compared."""
        rates = replace(self._scored, rate=merit, counted=False)
        pairing = Pairing.of(rates, self.criteria, inherited=self.reference)
        rivals = unbeaten(merit, precision, rates.known & ~pairing.small, pairing.table)
        return Standings(measure, pairing, rates.known, rivals, self.selection.families.of(self.by, "scores"))

    def _columns(self) -> dict[str, np.ndarray]:
        means, standings, confidence = self.scores.means, self.standings["mean"], self.criteria.confidence
        pairing = standings.pairing
        difference, half, _ = means.against(pairing.reference, confidence)
        sd, df = self.scores.deviation(np.arange(len(half)), pairing.reference)
        gap = np.where(pairing.paired, difference / sd, np.nan)
        margin = np.hypot(half / sd, critical(confidence) * gap / np.sqrt(2 * df))
        margin[pairing.is_reference] = np.nan
        verdicts = np.where(standings.known | self.members.missing, standings.verdicts, UNDEFINED)
        return {
            "n": means.n,
            "mean": means.mean,
            "sd": np.sqrt(means.variance),
            "standardized_difference": gap,
            "standardized_difference_low": gap - margin,
            "standardized_difference_high": gap + margin,
            "compared_with": frames.labels(self.members.names, standings.elsewhere),
            "test": frames.first_reason({"t-test": standings.against >= 0}),
            **standings.columns(),
            "verdict": verdicts,
            "role": pairing.roles(self.members.missing),
            "reason": frames.first_reason(
                {"the group or the reference has too few distinct scores": verdicts == UNDEFINED}
            ),
        }

    @cached_property
    def _quality(self) -> tuple[dict[str, np.ndarray], pd.DataFrame | None]:
        members, score, confidence = self.members, self._cell_means, self.criteria.confidence
        if self.auc is None or self.understatement is None:
            return {}, None
        high, (qualified, unqualified) = self.favorable == "high", labels_of(members)
        chance = None if ((score < 0) | (score > 1 + ROUNDING)).any() else np.nan_to_num(score if high else 1 - score)
        table, error = calibration_table(members, np.nan_to_num(score), chance, confidence)
        used = (qualified | unqualified) & ~np.isnan(score) & (chance is not None)
        residual = Means.of(members, qualified - (0.0 if chance is None else chance), used)
        half = critical(confidence) * np.sqrt(residual.error_variance)
        flagged = {name: np.where(each.flagged, each.verdicts, np.array(None)) for name, each in self.standings.items()}
        return {
            **self.auc.columns(confidence),
            "calibration_gap": residual.mean,
            "calibration_gap_low": residual.mean - half,
            "calibration_gap_high": residual.mean + half,
            "calibration_error": error,
            "understatement": self.understatement.surplus.mean,
            **{f"{name}_verdict": verdicts for name, verdicts in flagged.items() if name != "mean"},
        }, table
