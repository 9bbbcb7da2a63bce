"""The search problem: a table of weighted cells, a goal, and the best rule found so far."""

from __future__ import annotations

import time
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from sparkfair.stats.grouping import group
from sparkfair.subgroups.search.axes import Axis, Choice

TIE = 1e-12
"""Scores this close, relatively, are equal. The rule that was found first stays."""


@dataclass(frozen=True)
class WeightedCells:
    """Cells, each with a code on every axis and a value in every channel. Channel 0 is the weight."""

    axes: tuple[Axis, ...]
    codes: tuple[np.ndarray, ...]
    values: np.ndarray

    def __len__(self) -> int:
        return self.values.shape[1]

    def take(self, cells: np.ndarray) -> WeightedCells:
        return WeightedCells(
            self.axes, tuple(codes.take(cells) for codes in self.codes), self.values.take(cells, axis=1)
        )

    def merged(self) -> WeightedCells:
        """Add up equal cells, and sort them by their codes."""
        cells = group(self.codes, [axis.size for axis in self.axes], len(self))
        codes = tuple(codes.take(cells.sample) for codes in self.codes)
        return WeightedCells(self.axes, codes, np.array([cells.sum(channel) for channel in self.values]))

    def admitted(self, index: int, levels: np.ndarray) -> np.ndarray:
        """A mask of the cells whose code on axis `index` is among the attribute's `levels`."""
        axis = self.axes[index]
        by_code = np.zeros(axis.size, bool)
        by_code[axis.code_of[levels]] = True
        return by_code.take(self.codes[index])


def sums_by(keys: np.ndarray, values: np.ndarray, size: int) -> np.ndarray:
    """Each channel's sums by key."""
    keys = keys.astype(np.intp, copy=False)
    return np.array([np.bincount(keys, channel, size) for channel in values])


def score_totals(
    totals: np.ndarray, power: float, least_mass: float, steepest: float, either_sign: bool, floors: np.ndarray
) -> np.ndarray:
    """`Goal.score`. The kernel compiles this too, for one rule at a time."""
    score = abs(totals[0]) if either_sign else totals[0]
    if power:
        mass = np.maximum(totals[1], least_mass)
        score = score / (mass if power == 1 else mass**0.5)
    if power == 1:  # among groups with nobody selected, the largest is the worst
        refused = score >= steepest * (1 - TIE)
        score = refused * (steepest + totals[0]) + (1 - refused) * score
    for channel in range(len(floors)):
        score = score * (totals[channel] >= floors[channel])
    return score


@dataclass(frozen=True)
class Goal:
    """Maximise weight / mass ** `power`, where mass is channel 1, keeping each channel at its floor.

    With weights that measure the shortfall in favorable outcomes, power 0 is the discrepancy, power 1
    the selection rate and power 1/2 the standard score. One search serves all three, since each says
    how much of some additive quantity a better rule must have (`demand`).
    """

    power: float = 0
    floors: dict[int, float] = field(default_factory=dict)
    people: int | None = None
    """The channel whose floor is `min_size`."""
    least_mass: float = 0
    steepest: float = 0
    """The weight per unit of mass of a group in which nobody is selected."""
    max_conditions: int = 2**15
    either_sign: bool = False
    """Score the weight's absolute value. Only the branch and bound allows for it, and only over single levels."""

    @cached_property
    def floor_array(self) -> np.ndarray:
        """The floors by channel, up to the last that has one."""
        return np.array([self.floors.get(c, -np.inf) for c in range(max(self.floors, default=-1) + 1)], float)

    def score(self, totals: np.ndarray) -> np.ndarray:
        """Score rules by their totals, channel first. A rule that breaks a floor scores 0."""
        return score_totals(totals, self.power, self.least_mass, self.steepest, self.either_sign, self.floor_array)

    def demand(self, values: np.ndarray, bar: float, sized: bool = False) -> tuple[np.ndarray, float]:
        """A gain for each cell, and an amount that the gains of any rule scoring over `bar` exceed.

        `sized` gives the form that is tightest for a caller that enforces `min_size` itself.
        """
        weight = values[0]
        if self.power == 0:
            return weight, bar
        if self.power < 1:
            return weight, max(bar * self.least_mass**0.5, bar * bar / self.steepest)
        if bar > self.steepest:
            refused = weight >= self.steepest * (1 - TIE) * values[1]
            return np.where(refused, weight, -weight[refused].sum() - 1), bar - self.steepest
        slope = bar if sized else bar / 2
        return weight - slope * values[1], (bar - slope) * self.least_mass

    def growth(self, bar: float) -> float:
        """How much more of the gains of `demand` a rule needs for each unit that the bar rises."""
        return 1.0 if self.power == 1 and bar > self.steepest else self.least_mass**self.power


class Incumbent:
    """The best rule so far, and what the search has had to leave unexplored."""

    def __init__(self, deadline: float, at_least: float = 0.0) -> None:
        self.deadline = deadline
        self.at_least = at_least
        """Rules that score no more than this need not be found."""
        self.score = 0.0
        self.choice: Choice = {}
        self.unexplored: float | None = None
        """The largest bound among the parts left out. It bounds the score if the goal's power is 0."""

    @property
    def bar(self) -> float:
        return max(self.score * (1 + TIE), self.at_least)

    @property
    def out_of_time(self) -> bool:
        return time.monotonic() >= self.deadline

    def improved_by(self, score: float) -> bool:
        return score > self.score * (1 + TIE)

    def offer(self, score: float, choice: Choice) -> None:
        if self.improved_by(score):
            self.score, self.choice = float(score), choice

    def leave(self, bound: float) -> None:
        self.unexplored = max(self.unexplored or 0.0, float(bound))
