"""The disparate impact remover (Feldman et al.): give every group the same distribution of each feature."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from sparkfair.counts.counting import AnyCounts
from sparkfair.counts.counts import Counts
from sparkfair.engines.opening import dataset_of, rereadable
from sparkfair.errors import DataError, OptionError
from sparkfair.meaning.numbers import Numbers
from sparkfair.mitigation.membership import FittedGroups
from sparkfair.mitigation.scores import Scores, counted, spec_with_score
from sparkfair.mitigation.stages import curves
from sparkfair.mitigation.stages.stage import DECISION_TIME_WARNING, GroupModel, Stage, Unseen
from sparkfair.options.counting import Protected, SizeOptions, ValueOptions
from sparkfair.options.declared import Option, Read
from sparkfair.options.kinds import COLUMNS, SHARE, Names, checked, choice, whole
from sparkfair.options.spec import Spec


class DisparateImpactRemover(Stage, Unseen):
    """Move each value towards the median, over groups, of the values at its rank.

    x becomes (1 − level) x + level Q(F(x)), where F is the mid-rank of x in its own group and Q(u) is
    the median of the groups' u-quantiles. The order within each group is kept. No outcome is needed.
    """

    features: Names = Read(COLUMNS, "the numeric columns to repair", required=True)
    level: Option[float] = Option(SHARE, "from 0, which changes nothing, to 1", 1.0)
    match: Option[str] = Option(
        choice("distribution", "mean"),
        "mean only shifts each group to the overall mean, which also suits indicator columns",
        "distribution",
    )
    suffix: Option[str] = Option(
        checked("text", lambda value: isinstance(value, str), "str"),
        "ends the names of the repaired columns; by default they replace the originals",
        "",
    )
    min_size: Option[int] = Option(whole(1), "a smaller group has no say in the median, and is ranked among all", 30)

    def _spec(self, feature: str | None = None) -> Spec:
        counting = self.given(Protected, ValueOptions, SizeOptions, cutoff=0, favorable="high")
        return spec_with_score(counting, feature or self.features[0], [*self.features, str(self.outcome)])

    def _fit(self, dataset: Any) -> DisparateImpactRemoverModel:
        if isinstance(dataset, AnyCounts):
            if self.features != (dataset.spec.score,):
                raise OptionError("Counts hold one feature, as their `score`. Name that one, or fit on the rows.")
            by = self.protected or dataset.spec.protected
            tallies = [dataset.marginal(by)]
        else:
            specs = list(map(self._spec, self.features))
            with rereadable(dataset, (name for spec in specs for name in spec.columns)) as rows:
                by, tallies = self.protected, [counted(rows, spec) for spec in specs]
        # Rows that lack a feature still count towards the groups, which are then the same for every feature.
        tallies = [counts.of_everyone() for counts in tallies]
        groups = tallies[0].groups(by)
        repairs = {feature: self._repair(counts, by) for feature, counts in zip(self.features, tallies, strict=True)}
        marks = {name: c.spec.missing_numbers(name) for name, c in zip(self.features, tallies, strict=True)}
        figures = {"n": groups.n.tolist(), "own_repair": (groups.n >= self.min_size).tolist()}
        membership = FittedGroups.of(groups, tallies[0].spec)
        return DisparateImpactRemoverModel(
            membership, self.unseen, figures, repairs, marks, self.match, self.level, self.suffix
        )

    def _repair(self, counts: Counts, by: Sequence[str]) -> list[Any]:
        """For each group and then for everyone, the full repair: a curve, or a shift."""
        groups, cells, scores = counts.groups(by), counts.cells, Scores.of(counts)
        n, mass, totals = (
            scores.histogram(groups.grouping.ids, len(groups), amounts)
            for amounts in (cells.n, cells.mass, cells.mass * cells.mean_score)
        )
        large = (n.sum(axis=1) >= self.min_size) & mass.any(axis=1)
        if large.sum() < 2:
            raise DataError(
                f"Fewer than two groups have {self.min_size:,} values of {counts.spec.score!r}. "
                "Check `protected` and `min_size`."
            )
        if self.match == "mean":
            shifts = np.zeros(len(groups) + 1)
            shifts[:-1][large] = totals.sum() / mass.sum() - totals[large].sum(axis=1) / mass[large].sum(axis=1)
            return shifts.tolist()
        rounded = bool(counts.tally.columns[str(counts.spec.score)].digits)
        most = curves.most_knots(len(groups))
        ranks = [_ranks(scores.points, mass[g], totals[g], rounded, most) for g in np.flatnonzero(large)]
        everyone = _ranks(scores.points, mass.sum(axis=0), totals.sum(axis=0), rounded, most)
        wanted = np.unique(np.concatenate([u for _, u, _ in (*ranks, everyone)]))
        medians = np.concatenate(
            [
                np.median([_quantiles(x, upto, part) for x, _, upto in ranks], axis=0)
                for part in np.array_split(wanted, 1 + len(wanted) * len(ranks) // 2**22)
            ]
        )
        found = [[x.tolist(), medians[np.searchsorted(wanted, u)].tolist()] for x, u, _ in (*ranks, everyone)]
        return [found[i] for i in np.append(np.where(large, np.cumsum(large) - 1, -1), -1)]


@dataclass(eq=False, repr=False)
class DisparateImpactRemoverModel(GroupModel):
    repairs: dict[str, list[Any]]
    missing_numbers: dict[str, list[float]]
    match: str
    level: float
    suffix: str

    warning = DECISION_TIME_WARNING
    _neutral = "is treated as typical of everyone"

    def _transform(self, dataset: Any) -> Any:
        table = dataset_of(dataset)
        group, outputs = self._group(table), {}
        for feature, repair in self.repairs.items():
            x = table.let(table.number(feature, Numbers(self.missing_numbers[feature])))
            if self.match == "mean":
                full = x + table.take(np.array(repair, float), group)
            else:
                full = curves.evaluate(table, repair, group, x)
            repaired = (1 - self.level) * x + self.level * full
            outputs[table.actual(feature) + self.suffix] = table.where(
                x > -np.inf, repaired, table.floats(feature, Numbers())
            )
        return table.added(outputs) if self.suffix else table.replaced(outputs)

    def _describe(self) -> str:
        return f"level {self.level:g} for {list(self.repairs)}, {super()._describe()}"


def _ranks(points: np.ndarray, mass: np.ndarray, totals: np.ndarray, rounded: bool, most: int) -> tuple[Any, Any, Any]:
    """A group's values, their mid-ranks, and the share of the group at or below each."""
    held = np.flatnonzero(mass)
    x, upto = points[held], np.cumsum(mass[held]) / mass.sum()
    ranks = upto - mass[held] / mass.sum() / 2
    if rounded:
        # A cell's mean stands for it, which also finds a value that many people share. Float32 drops
        # the last bits of the sums, which depend on the order of the rows.
        width = np.diff(points, append=np.inf)[held]
        offset = (totals[held] / mass[held] - x).astype(np.float32)
        x = x + np.where(offset > 1e-9 * np.abs(x), np.minimum(offset, width * 0.999), 0.0)
    if len(held) <= most:
        return x, ranks, upto
    kept = np.unique(np.searchsorted(upto, np.linspace(0, 1, most)).clip(max=len(held) - 1))
    return x[kept], ranks[kept], upto[kept]


def _quantiles(x: np.ndarray, upto: np.ndarray, wanted: np.ndarray) -> np.ndarray:
    return x[np.searchsorted(upto, wanted - 1e-12).clip(max=len(x) - 1)]
