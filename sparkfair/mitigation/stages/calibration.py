"""Recalibrate a score within each group, by isotonic regression on its counts."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import numpy as np

from sparkfair.engines.opening import dataset_of
from sparkfair.meaning.numbers import Numbers
from sparkfair.mitigation.membership import FittedGroups
from sparkfair.mitigation.scores import Scores, ladder, require_direction, truth
from sparkfair.mitigation.stages import curves
from sparkfair.mitigation.stages.stage import ScoreModel, ScoreStage
from sparkfair.options.declared import Option
from sparkfair.options.kinds import COLUMN, whole


class GroupCalibration(ScoreStage):
    """Turn a score into the chance of a favorable label among people of the same group with that score.

    The score then means the same in every group. That need not narrow a gap in selection rates.
    It uses a protected attribute at decision time, which is unlawful in some settings.
    """

    output: Option[str] = Option(COLUMN, "the column to add", "calibrated")
    min_size: Option[int] = Option(whole(1), "a group with fewer labelled rows gets the calibration of everyone", 200)

    def _fit(self, dataset: Any) -> GroupCalibrationModel:
        counts, by = self._counts(dataset)
        groups, cells, label, name = counts.groups(by), counts.cells, truth(counts), str(counts.spec.score)
        scores, high = Scores.of(counts, label >= 0), self._high()
        n, mass, good = (
            scores.histogram(groups.grouping.ids, len(groups), amounts)
            for amounts in (cells.n, cells.mass, cells.mass * (label == 1))
        )
        all_mass, all_good = mass.sum(axis=0), good.sum(axis=0)
        require_direction(ladder(all_good, high), ladder(all_mass - all_good, high), name, high)
        everyone = _isotonic(scores.points, all_mass, all_good, high)
        own = (n.sum(axis=1) >= self.min_size) & mass.any(axis=1)
        fits = [_isotonic(scores.points, mass[g], good[g], high) if own[g] else everyone for g in range(len(own))]
        figures = {"n": n.sum(axis=1).astype(int).tolist(), "own_curve": own.tolist()}
        membership, marks = FittedGroups.of(groups, counts.spec), counts.spec.missing_numbers(name)
        return GroupCalibrationModel(
            membership, self.unseen, figures, name, marks, self.output, [*fits, everyone], high
        )


@dataclass(eq=False, repr=False)
class GroupCalibrationModel(ScoreModel):
    fits: list[curves.Curve]
    high: bool
    """If not, the curves are over the negated score, so that they still rise."""

    _neutral = "gets the calibration of everyone"

    def _transform(self, dataset: Any) -> Any:
        table = dataset_of(dataset)
        x = table.let(table.number(self.score, Numbers(self.missing_scores)))
        return table.added({self.output: curves.evaluate(table, self.fits, self._group(table), x if self.high else -x)})


def _isotonic(points: np.ndarray, mass: np.ndarray, good: np.ndarray, high: bool) -> curves.Curve:
    """Pool adjacent violators. Each block is level from its first score to its last."""
    held = np.flatnonzero(mass)[:: 1 if high else -1]
    blocks: list[tuple[float, float, float, float]] = []
    for last, size, hits in zip(*(a[held].tolist() for a in (points if high else -points, mass, good)), strict=True):
        first = last
        while blocks and blocks[-1][3] * size >= hits * blocks[-1][2]:
            first, _, earlier_size, earlier_hits = blocks.pop()
            size, hits = size + earlier_size, hits + earlier_hits
        blocks.append((first, last, size, hits))
    knots = {x: hits / size for first, last, size, hits in blocks for x in (first, last)}
    return [list(knots), list(knots.values())]
