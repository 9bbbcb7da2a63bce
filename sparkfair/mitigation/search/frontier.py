"""One candidate score's single cut-offs: their utility, their impact ratio, and how they compare with today's."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from sparkfair.mitigation.scores import beyond_labels, ladder
from sparkfair.mitigation.utility import Utility
from sparkfair.result import Stored
from sparkfair.stats import intervals

UNLABELLED = 2


@dataclass(frozen=True)
class Point(Stored):
    """A practice, with its figures and their intervals. `cutoff` is None for a column of decisions."""

    derived = ("reason",)

    score: str | None
    cutoff: float | None
    selection_rate: float
    utility: float
    utility_low: float
    utility_high: float
    impact_ratio: float | None
    """The rate of the group `lowest` over that of `highest`. None if no one in the groups is selected."""
    ratio_low: float | None
    ratio_high: float | None
    lowest: str
    highest: str

    @property
    def reason(self) -> str | None:
        return "no one in the compared groups is selected" if self.impact_ratio is None else None


@dataclass(frozen=True)
class CutoffTable:
    """People by group, label (0, 1, unlabelled), current decision and score.

    Its practices are the rungs from no one to everyone, and last the current decisions.
    """

    people: np.ndarray
    high: bool
    judged: np.ndarray
    """The groups that the impact ratio is over."""
    utility: Utility

    @cached_property
    def selected(self) -> np.ndarray:
        """By group, label, current decision and practice."""
        return self._by_practice(self.people)

    @cached_property
    def sizes(self) -> np.ndarray:
        return self.people.sum(axis=(1, 2, 3))[self.judged]

    @cached_property
    def by_group(self) -> np.ndarray:
        return self.selected.sum(axis=(1, 2))[self.judged]

    @cached_property
    def selection_rates(self) -> np.ndarray:
        return self.selected.sum(axis=(0, 1, 2)) / self.people.sum()

    @cached_property
    def extremes(self) -> tuple[np.ndarray, np.ndarray]:
        """For each practice, the judged groups with the lowest and the highest rate."""
        rates = self.by_group / self.sizes[:, None]
        return rates.argmin(axis=0), len(rates) - 1 - rates[::-1].argmax(axis=0)

    @cached_property
    def ratios(self) -> np.ndarray:
        x1, n1, x2, n2 = self._pairs(np.arange(self.by_group.shape[1]))
        with np.errstate(invalid="ignore"):
            return x1 * n2 / (x2 * n1)  # one rounding, so that exactly four fifths is 0.8

    @cached_property
    def utilities(self) -> tuple[np.ndarray, np.ndarray]:
        """Each practice's utility and its standard error."""
        (false_hits, hits), (bad, good) = self._labelled.sum(axis=1), self._labelled[..., -2].sum(axis=1)
        total, squares = (self.utility.total(hits, false_hits, good, bad, power) for power in (1, 2))
        return _mean(total, squares, good + bad)

    @cached_property
    def changes(self) -> tuple[np.ndarray, np.ndarray]:
        """Each practice's utility less the current one's, and the standard error of that paired difference."""
        gains, (added, dropped) = self._gains, _moved(self._labelled)
        return _mean(gains @ (added - dropped), gains**2 @ (added + dropped), self._labelled[..., -2].sum())

    def least_changes(self, z: float) -> np.ndarray:
        """A lower confidence bound on each change in utility, both among the labelled rows and among all."""
        (labelled, error), (everyone, spread) = self.changes, self._changes_for_everyone
        return np.minimum(labelled - z * error, everyone - z * spread)

    def frontier(self, allowed: np.ndarray) -> np.ndarray:
        """The `allowed` rungs that no other beats on both utility and impact ratio, by rising ratio."""
        rungs = np.flatnonzero(allowed & ~np.isnan(self.ratios))
        rungs = rungs[np.lexsort((-self.ratios[rungs], -self.utilities[0][rungs]))]
        best = np.maximum.accumulate(self.ratios[rungs])
        return rungs[np.diff(best, prepend=-1) > 0]

    def points(
        self,
        practices: Sequence[int],
        score: str | None,
        cutoffs: Sequence[float | None],
        names: Sequence[str],
        z: float,
    ) -> list[Point]:
        at = np.asarray(practices, int)
        utility, error = (values[at] for values in self.utilities)
        figures = [self.selection_rates[at], utility, utility - z * error, utility + z * error]
        low, high = intervals.ratio(*self._pairs(at), z)
        ratios = [
            np.where(np.isnan(self.ratios[at]), np.array(None), x) for x in (self.ratios[at], low, high.clip(max=1))
        ]
        groups = [np.array(names, object)[self.judged][side[at]] for side in self.extremes]
        columns = (column.tolist() for column in (*figures, *ratios, *groups))
        return [Point(score, *row) for row in zip(cutoffs, *columns, strict=True)]

    def least_gain(self, rung: int, worst: int, best: int, z: float) -> float:
        """A lower confidence bound on how much the rung raises the impact ratio.

        The current ratio is at most that of any two groups: `worst` and `best`, which other rows chose. The new
        one is the least over all pairs. Taking the least of the pairs' bounds needs no correction for their number,
        and is not fooled by noise in the lowest of many equal rates.
        """
        n = self.sizes + 1  # a quarter of a person in each cell keeps the logarithms finite
        new, old = self.by_group[:, rung] + 0.5, self.by_group[:, -1] + 0.5
        both = self.selected[self.judged, :, 1, rung].sum(axis=1) + 0.25
        shared, role = both / (new * old) - 1 / n, np.zeros(len(n))
        role[worst], role[best] = 1, -1
        current = old[worst] * n[best] / (old[best] * n[worst])
        above, below = (1 / new - 1 / n + sign * 2 * role * shared for sign in (-1, 1))
        variance = above[:, None] + below + role**2 @ (1 / old - 1 / n)
        bounds = np.log(new / n)[:, None] - np.log(new / n) - z * np.sqrt(variance.clip(0))
        np.fill_diagonal(bounds, np.inf)
        return float(np.exp(bounds.min()) - current)

    @cached_property
    def _labelled(self) -> np.ndarray:
        return self.selected[:, :UNLABELLED].sum(axis=0)

    @cached_property
    def _gains(self) -> np.ndarray:
        """What selecting somebody adds to utility, by their label."""
        worth = self.utility
        return np.array([worth.false_positive - worth.true_negative, worth.true_positive - worth.false_negative])

    @cached_property
    def _changes_for_everyone(self) -> tuple[np.ndarray, np.ndarray]:
        """`changes`, with the unlabelled taken to be like the labelled whose decision changes in the same way.

        Where there are none of those, or at scores that the labels do not reach, they are taken at their worst.
        """
        people = self.people.sum(axis=0)
        blind = people[UNLABELLED] * beyond_labels(people.sum(axis=0), people[:UNLABELLED].sum(axis=0))
        ways = zip(_moved(self._by_practice(people)), _moved(self._by_practice(blind)), (1, -1), strict=True)
        total = squares = np.zeros(self.selected.shape[-1])
        for moved, beyond, sign in ways:
            labelled, gains = moved[:UNLABELLED], sign * self._gains
            unknown = np.where(labelled.any(axis=0), beyond, moved[UNLABELLED])
            weight = (moved.sum(axis=0) - unknown) / labelled.sum(axis=0).clip(1)
            total = total + weight * (gains @ labelled) + gains.min() * unknown
            squares = squares + weight**2 * (gains**2 @ labelled) + gains.min() ** 2 * unknown
        return _mean(total, squares, people.sum())

    def _by_practice(self, people: np.ndarray) -> np.ndarray:
        """From people by current decision and score, on the last two axes, to the selected."""
        reached = ladder(people, self.high)
        return np.concatenate([reached, reached[..., -1:] * [[0], [1]]], axis=-1)

    def _pairs(self, at: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
        low, high = (side[at] for side in self.extremes)
        return self.by_group[low, at], self.sizes[low], self.by_group[high, at], self.sizes[high]


def _moved(selected: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Whom each practice adds, and whom it drops."""
    return selected[..., 0, :], selected[..., 1, -1:] - selected[..., 1, :]


def _mean(total: np.ndarray, squares: np.ndarray, n: float) -> tuple[np.ndarray, np.ndarray]:
    return total / n, np.sqrt((squares / n - (total / n) ** 2).clip(0) / n)
