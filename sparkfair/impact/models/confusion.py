"""`sf.error_rates`: how often the decision is right for each group, given a label."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import pandas as pd

from sparkfair.counts.counting import AnyCounts, on_counts
from sparkfair.errors import OptionError
from sparkfair.impact import frames
from sparkfair.impact.means import Means
from sparkfair.impact.membership import Membership
from sparkfair.impact.rates import Rates
from sparkfair.impact.ratios import Companion, Impact, selection_of
from sparkfair.meaning.lookup import FAVORABLE, UNFAVORABLE
from sparkfair.options.analyses import ImpactOptions
from sparkfair.options.spec import Spec
from sparkfair.schema import ErrorRatesData
from sparkfair.stats.arrays import divide
from sparkfair.text import joined, printable
from sparkfair.verdicts import worst

MEASURES = ("true_positive_rate", "false_positive_rate", "precision", "accuracy")
_SECTION = "error rates"


@on_counts(ImpactOptions)
def error_rates(counts: AnyCounts, options: ImpactOptions) -> ErrorRates:
    """Compare error rates among the rows that have a `label`. "Positive" is favorable, and qualified."""
    members = Membership.of(counts, options.by)
    return ErrorRates.of(members, selection_of(members, options))


def labels_of(members: Membership) -> tuple[np.ndarray, np.ndarray]:
    """Masks of the cells whose people are qualified, and are not. The others have no label."""
    label = members.counts.spec.label
    if label is None:
        raise OptionError("These counts have no label. Count with `label=`, the column that says who was qualified.")
    return members.cells.sides[label] == FAVORABLE, members.cells.sides[label] == UNFAVORABLE


@dataclass(frozen=True, eq=False, repr=False)
class ErrorRates(Companion):
    """Each rate is a full `Impact`, with intervals and tests, against the reference of the selection rates."""

    section, form = "error_rates", ErrorRatesData

    members: Membership
    selection: Impact
    label: Impact
    """The share of each group that is qualified: the gap that the data had before any decision."""
    true_positive_rate: Impact
    false_positive_rate: Impact
    precision: Impact
    accuracy: Impact

    @classmethod
    def of(cls, members: Membership, selection: Impact) -> ErrorRates:
        (qualified, unqualified), selected = labels_of(members), members.cells.favorable
        labeled, obstacle = qualified | unqualified, members.counts.label_obstacle()

        def compared(measure: str, hit: np.ndarray, asked: np.ndarray, section: str | None = None) -> Impact:
            rates = Rates.among(members, hit, asked & (obstacle is None))
            return replace(selection.alongside(rates, measure, section), obstacle=obstacle)

        return cls(
            members,
            selection,
            compared("share labeled qualified", qualified, labeled),
            compared("true positive rate", selected, qualified, _SECTION),
            compared("false positive rate", selected, unqualified, _SECTION),
            selection.alongside(Rates.among(members, qualified, selected & labeled), "precision", None),
            compared("accuracy", selected == qualified, labeled),
        )

    @property
    def unlabeled(self) -> int:
        """The analyzed rows that have no label, and so are in no figure here."""
        return int(self.members.cells.n[~self._labeled].sum())

    @property
    def equal_opportunity_difference(self) -> float | None:
        """The highest true positive rate less the lowest, over the known groups that have one."""
        return _range(self.true_positive_rate)

    @property
    def equalized_odds_difference(self) -> float | None:
        """The larger of that and the same for false positive rates. None unless both are defined."""
        hits, false_alarms = _range(self.true_positive_rate), _range(self.false_positive_rate)
        return None if hits is None or false_alarms is None else max(hits, false_alarms)

    @property
    def verdict(self) -> str:
        """The worse of the true and the false positive rate, which compare people who are alike in their label.

        The label, precision and accuracy differ between groups under a fair decision too, so they do not count.
        """
        return worst([self.true_positive_rate.verdict, self.false_positive_rate.verdict])

    @property
    def reason(self) -> str | None:
        """Why there is no equalized odds difference, or None."""
        if self.equalized_odds_difference is not None:
            return None
        return self.label.obstacle or "under two known groups have qualified people, or unqualified ones"

    @cached_property
    def groups(self) -> pd.DataFrame:
        """The rates side by side, and the gap in decisions split into the label's and the model's."""
        members, criteria, (qualified, _) = self.members, self.criteria, labels_of(self.members)
        usable = self._labeled & (self.label.obstacle is None)
        selection = Rates.among(members, members.cells.favorable, usable)
        rates = {"label_rate": self.label.comparisons.rates, "selection_rate": selection}
        rates |= {name: getattr(self, name).comparisons.rates for name in MEASURES}
        positives, negatives = rates["true_positive_rate"], rates["false_positive_rate"]
        columns = {"n": members.totals(self._labeled).n, "positives": positives.n, "negatives": negatives.n}
        for name, each in rates.items():
            low, high = each.interval(criteria.confidence)
            columns |= {name: each.rate, f"{name}_low": low, f"{name}_high": high}

        pairing, refused = self.selection.comparisons.pairing, 1 - positives.rate
        columns["false_negative_rate"] = refused
        columns["false_negative_ratio"] = np.where(pairing.paired, divide(refused, refused[pairing.reference]), np.nan)
        added = Means.of(members, members.cells.favorable * 1.0 - qualified, usable)
        gap, half, _ = added.against(pairing.reference, criteria.confidence)
        half[pairing.is_reference] = np.nan
        gaps = {
            "decision_gap": selection.rate - selection.rate[pairing.reference],
            "label_gap": columns["label_rate"] - columns["label_rate"][pairing.reference],
            "model_gap": gap,
            "model_gap_low": gap - half,
            "model_gap_high": gap + half,
        }
        columns |= {name: np.where(pairing.paired, values, np.nan) for name, values in gaps.items()}
        obstacles = {
            self.label.obstacle or "nobody in the group has a label": np.isnan(selection.rate),
            "nobody in the group is qualified": np.isnan(positives.rate),
            "everybody in the group is qualified": np.isnan(negatives.rate),
            "nobody in the group was selected": np.isnan(columns["precision"]),
        }
        columns |= {"role": pairing.roles(members.missing), "reason": frames.first_reason(obstacles)}
        return frames.frame(members.names, columns)

    @property
    def notes(self) -> tuple[str, ...]:
        """What the rates take as qualified, and what they do not allow for."""
        spec = self.members.counts.spec
        return (printable(f"Qualified means that {spec.qualified}."), *unadjusted(spec, self.by))

    @property
    def _labeled(self) -> np.ndarray:
        return np.logical_or(*labels_of(self.members))


def unadjusted(spec: Spec, by: Sequence[str]) -> tuple[str, ...]:
    """The sentence, if there are strata, that says that a table takes no account of them."""
    strata = [name for name in spec.strata if name not in by]
    return (printable(f"These figures are not adjusted for {joined(strata)}."),) if strata else ()


def _range(impact: Impact) -> float | None:
    rates = impact.comparisons.rates
    return float(np.ptp(rates.rate[rates.known])) if rates.known.sum() > 1 else None
