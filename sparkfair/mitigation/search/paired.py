"""What changes for the same people from one decision to another, with intervals that use the pairing."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, replace
from statistics import NormalDist
from typing import Any

import numpy as np
import pandas as pd

from sparkfair.counts.counts import Counts
from sparkfair.engines.dataset import Dataset
from sparkfair.impact.ratios import disparate_impact
from sparkfair.mitigation.membership import NO_OUTCOME, outcome_lookup
from sparkfair.mitigation.scores import counted, unit_of
from sparkfair.options.analyses import SearchOptions
from sparkfair.result import Stored
from sparkfair.stats.arrays import divide
from sparkfair.subgroups.residual import Residuals, Unexplained, unexplained
from sparkfair.text import Unit, count, decimal, joined, percent, some

_AFTER = "(after)"
_BEFORE_OF, _AFTER_OF = np.array([0, 0, 1, 1]), np.array([0, 1, 0, 1])
"""The two decisions of each of the four pairs: refused by both, gains, loses, selected by both."""
_GAINS, _LOSES = 1, 2


@dataclass(frozen=True)
class Change(Stored):
    """One new decision against the old one, among the people who have both."""

    derived = ("summary",)

    name: str
    n: int
    gains: int
    loses: int
    confidence: float
    groups: pd.DataFrame
    """`attribute`, `group`, `reference`, `n`, `gains`, `loses` and `ratio_moved`: "fell", "rose" or None.

    Then for `rate`, `ratio`, `false_negative_rate` and `false_positive_rate`: its `_before`, `_after`, `_change`,
    `_change_low` and `_change_high`.
    """
    loses_most: Unexplained
    """Its `expected` is its rate before, and its `observed` its rate after."""
    gains_most: Unexplained
    unit: Unit
    """What `n` is a number of."""

    def to_dict(self) -> dict[str, Any]:
        return super().to_dict() | {"unit": self.unit.many}

    @property
    def summary(self) -> str:
        sentences = [
            f"Of {self.unit.counted(self.n)} with both decisions, {self.name} gives the favorable one to "
            f"{count(self.gains)} that did not have it, and takes it from {count(self.loses)}."
        ]
        for moved in ("fell", "rose"):
            rows = self.groups[self.groups["ratio_moved"] == moved].sort_values("ratio_change", key=lambda x: -abs(x))
            if named := list(map(_ratio_moved, rows.itertuples())):
                sentences.append(f"The impact ratio {moved} by more than chance explains for {some(named)}.")
        compared = self.groups.dropna(subset="ratio_change")["attribute"].unique().tolist()
        if compared and len(sentences) == 1:
            sentences.append(f"No impact ratio by {joined(compared, 'or')} alone changed by more than chance explains.")
        return " ".join([*sentences, *self._subgroups()])

    def _subgroups(self) -> Iterator[str]:
        best, worst = self.gains_most, self.loses_most
        for found, verb in (
            (best, "gains most" if best.observed > best.expected else "loses least"),
            (worst, "loses most" if worst.observed < worst.expected else "gains least"),
        ):
            if found.significant and found.rest_expected is not None and found.rest_observed is not None:
                yield (
                    f"The subgroup that {verb} is {found.rule} ({self.unit.counted(found.n)}): its rate goes from "
                    f"{percent(found.expected)} to {percent(found.observed)}, and that of the others from "
                    f"{percent(found.rest_expected)} to {percent(found.rest_observed)}."
                )
        if not (best.optimal and worst.optimal):
            yield "The search for subgroups stopped at its time limit, so one that gains or loses more could go unseen."


def _ratio_moved(row: Any) -> str:
    """The reference is that of the old decision, so a ratio that rises past 1 is no good news for it."""
    span = f"from {decimal(row.ratio_before)} to {decimal(row.ratio_after)}"
    if row.ratio_after > 1:
        span += f", which leaves {row.reference} behind, at {decimal(1 / row.ratio_after)}"
    return f"{row.attribute} = {row.group} against {row.reference} ({span})"


@dataclass(frozen=True)
class Paired:
    """Two decisions counted together. The old one is the outcome of `counts`."""

    name: str
    counts: Counts
    after: np.ndarray
    """For each cell, the new decision: 0, 1 or NO_OUTCOME."""

    @classmethod
    def of(cls, rows: Dataset, before: Counts, after: Counts) -> Paired | None:
        """None if nobody has both decisions."""
        spec, decided = before.spec, rows.code(outcome_lookup(after))
        both = rows.selected({name: rows.raw(name) for name in spec.columns} | {_AFTER: decided})
        counts = counted(both, spec.within(_AFTER))
        side = np.array([int(level.name) for level in counts.attribute(_AFTER).levels])[counts.cells.levels[_AFTER]]
        return cls(str(after.spec.outcome), counts, side) if (side != NO_OUTCOME).any() else None

    def label_obstacle(self) -> str | None:
        """Whether the labels followed being selected by either decision."""
        return self.counts.label_obstacle(self.counts.cells.favorable | (self.after == 1))

    def change(self, alpha: float, error_rates: bool) -> Change:
        counts, paired = self.counts, self.after != NO_OUTCOME
        pair = 2 * counts.cells.favorable + np.where(paired, self.after, 0)
        tables = [_by_group(counts, name, pair, paired, alpha, error_rates) for name in counts.spec.protected]
        groups = pd.concat(tables, ignore_index=True)
        z = divide(groups["ratio_change"].to_numpy(), groups.pop("ratio_error").to_numpy())
        limit = NormalDist().inv_cdf(1 - alpha / 2 / max(1, int(np.isfinite(z).sum())))
        groups["ratio_moved"] = pd.Series(
            np.where(z < -limit, "fell", np.where(z > limit, "rose", np.array(None))), dtype=object
        )
        totals = np.bincount(pair, counts.cells.n * paired, 4).astype(int).tolist()
        residuals, each_way = self._residuals(paired), SearchOptions(alpha=alpha / 2)
        return Change(
            name=self.name,
            n=sum(totals),
            gains=totals[_GAINS],
            loses=totals[_LOSES],
            confidence=1 - alpha,
            groups=groups,
            loses_most=unexplained(residuals, each_way),
            gains_most=unexplained(replace(residuals, high_is_good=False), each_way),
            unit=unit_of(counts.spec),
        )

    def _residuals(self, paired: np.ndarray) -> Residuals:
        cells, names = self.counts.cells, self.counts.spec.protected
        mass, before, after = cells.mass[paired].astype(float), cells.favorable[paired], self.after[paired]
        return Residuals(
            attributes={name: self.counts.attribute(name) for name in names},
            levels={name: cells.levels[name][paired] for name in names},
            n=cells.n[paired],
            mass=mass,
            observed=mass * after,
            expected=mass * before,
            squared=cells.mass_squared[paired] * (after != before).astype(float),
        )


class _Pairs:
    """Each group's people by their pair of decisions. With `person`, `mass_squared` bounds what repeats can add."""

    def __init__(self, counts: Counts, group: np.ndarray, pair: np.ndarray, kept: np.ndarray) -> None:
        cells, size = counts.cells, 4 * (int(group.max()) + 1)
        self.n, people, mass, squared = (
            np.bincount(4 * group + pair, amounts * kept, size).reshape(-1, 4)
            for amounts in (cells.n, cells.people, cells.mass, cells.mass_squared)
        )
        whole = mass.sum(axis=1)
        self.before, self.after = divide(mass @ _BEFORE_OF, whole), divide(mass @ _AFTER_OF, whole)
        # Half a person in each pair keeps an interval open where nobody's decision changed.
        half = 0.5 * divide(squared.sum(axis=1), people.sum(axis=1))[:, None]
        self._shares = divide(squared + half, whole[:, None] ** 2)

    def variance(self, of_after: np.ndarray | float, of_before: np.ndarray | float, row: int | slice) -> np.ndarray:
        """The variance of `of_after` × the rate after − `of_before` × the rate before, in the groups at `row`."""
        after, before = (
            np.reshape(factor, (-1, 1)) * (decisions - rates[row].reshape(-1, 1))
            for factor, decisions, rates in ((of_after, _AFTER_OF, self.after), (of_before, _BEFORE_OF, self.before))
        )
        return ((after - before) ** 2 * self._shares[row]).sum(axis=1)


def _by_group(
    counts: Counts, name: str, pair: np.ndarray, paired: np.ndarray, alpha: float, error_rates: bool
) -> pd.DataFrame:
    groups, everyone = counts.groups([name]), slice(None)
    names, pairs = groups.names()[name], _Pairs(counts, groups.grouping.ids, pair, paired)
    reference = (disparate_impact(counts, by=[name]).reference or {}).get(name)
    table = {"attribute": name, "group": names, "reference": reference, "n": pairs.n.sum(axis=1).astype(int)}
    table |= {"gains": pairs.n[:, _GAINS].astype(int), "loses": pairs.n[:, _LOSES].astype(int)}

    def add(measure: str, before: np.ndarray, after: np.ndarray, variance: np.ndarray) -> None:
        change, reach = after - before, NormalDist().inv_cdf(1 - alpha / 2) * np.sqrt(variance)
        figures = before, after, change, change - reach, change + reach
        parts = "before", "after", "change", "change_low", "change_high"
        table.update({f"{measure}_{part}": figure for part, figure in zip(parts, figures, strict=True)})

    add("rate", pairs.before, pairs.after, pairs.variance(1, 1, everyone))
    top = int((names == reference).to_numpy().argmax())
    compared = np.where(groups.missing | (names == reference) | (reference is None), np.nan, 1.0)
    per_before, per_after = divide(compared, pairs.before[top]), divide(compared, pairs.after[top])
    before, after = pairs.before * per_before, pairs.after * per_after
    variance = pairs.variance(per_after, per_before, everyone)
    variance += pairs.variance(after * per_after, before * per_before, top)
    add("ratio", before, after, variance)
    table["ratio_error"] = np.sqrt(variance)
    if error_rates and (label := counts.spec.label):
        good, bad = (
            _Pairs(counts, groups.grouping.ids, pair, paired & (counts.cells.sides[label] == s)) for s in (1, 0)
        )
        add("false_negative_rate", 1 - good.before, 1 - good.after, good.variance(1, 1, everyone))
        add("false_positive_rate", bad.before, bad.after, bad.variance(1, 1, everyone))
    return pd.DataFrame(table)[pairs.n.any(axis=1)]
