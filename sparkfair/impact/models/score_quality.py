"""How well a score ranks and predicts the label within each group: AUC and calibration."""

from __future__ import annotations

import math
from dataclasses import dataclass

import numpy as np
import pandas as pd

from sparkfair.impact import frames
from sparkfair.impact.means import Means
from sparkfair.impact.membership import Membership
from sparkfair.impact.models.confusion import labels_of
from sparkfair.stats import intervals
from sparkfair.stats.arrays import divide, effective_size, equal_shares
from sparkfair.stats.grouping import group
from sparkfair.stats.tails import normal_log_p
from sparkfair.verdicts import ROUNDING

BANDS = 10
_FEWEST_FOR_AUC = 10
"""With fewer of either label, the normal curve does not fit an AUC."""


@dataclass(frozen=True, eq=False)
class Auc:
    """Each group's chance that a qualified person outranks an unqualified one, ties counting half."""

    auc: np.ndarray
    variance: np.ndarray
    """DeLong's."""
    error: np.ndarray
    """The most that the score's grid can have changed."""
    sizes: np.ndarray
    """The effective numbers of the qualified and of the unqualified, as two rows."""
    threshold: float

    @property
    def testable(self) -> np.ndarray:
        return self.sizes.min(axis=0) >= _FEWEST_FOR_AUC

    def gaps(self, own: np.ndarray, other: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """A gap is material if the lead over a coin toss is under the threshold times the other's."""
        # A high AUC has a low variance, so the lucky group's own would flatter its lead. Both take the larger.
        noise = (1 / np.maximum(self.sizes, 1)).sum(axis=0)
        spread = np.maximum((self.variance / noise)[own], (self.variance / noise)[other])
        gap = self.auc[own] - self.auc[other]
        beyond_grid = np.sign(gap) * np.maximum(np.abs(gap) - self.error[own] - self.error[other], 0)
        z = np.where(gap == 0, 0.0, divide(beyond_grid, np.sqrt(spread * (noise[own] + noise[other]))))
        return z, (gap < 0) & (self.auc[own] - 0.5 < self.threshold * (self.auc[other] - 0.5))

    def log_p(self, own: np.ndarray, other: np.ndarray) -> np.ndarray:
        return normal_log_p(self.gaps(own, other)[0])

    def columns(self, confidence: float) -> dict[str, np.ndarray]:
        """With an interval on the logit scale."""
        inside = np.where((self.auc > 1e-9) & (self.auc < 1 - 1e-9), self.auc, np.nan)
        with np.errstate(invalid="ignore", over="ignore"):
            factor = np.exp(intervals.critical(confidence) * np.sqrt(self.variance) / (inside * (1 - inside)))
        low, high = (inside / (inside + (1 - inside) * f) for f in (factor, 1 / factor))
        return {"auc": self.auc, "auc_low": low, "auc_high": high, "auc_error": self.error}


@dataclass(frozen=True, eq=False)
class Understatement:
    """How much more often each group is qualified than everyone is at the same scores.

    Everyone's own curve is the yardstick, so it serves a score on any scale, and a score that is equally
    miscalibrated for all singles nobody out.
    """

    surplus: Means
    qualified: np.ndarray
    """Each group's share qualified."""
    threshold: float

    @classmethod
    def of(cls, members: Membership, scored: np.ndarray, threshold: float) -> Understatement:
        cells, (qualified, unqualified) = members.cells, labels_of(members)
        assert cells.score is not None
        used = scored & (qualified | unqualified)
        # Bands narrow as rows grow, so that what they blur stays under what chance does.
        _, rank = np.unique(cells.score[used], return_inverse=True)
        band = equal_shares(np.bincount(rank, cells.n[used]), max(math.isqrt(int(cells.n[used].sum())), 1))[rank]
        curve = divide(np.bincount(band, (cells.mass * qualified)[used]), np.bincount(band, cells.mass[used]))
        expected = np.zeros(len(used))
        expected[used] = curve[band]
        share = divide(members.totals(used & qualified).mass, members.totals(used).mass)
        return cls(Means.of(members, qualified - expected, used), share, threshold)

    @property
    def testable(self) -> np.ndarray:
        return self.surplus.df > 0

    def gaps(self, own: np.ndarray, other: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        gap = self.surplus.mean[own] - self.surplus.mean[other]
        t = np.where(np.abs(gap) < ROUNDING, 0.0, self.surplus.tests(own, other)[0])
        return -t, gap > self.threshold + ROUNDING

    def log_p(self, own: np.ndarray, other: np.ndarray) -> np.ndarray:
        return np.where(self.gaps(own, other)[0] == 0, 0.0, self.surplus.tests(own, other)[1])


def auc_of(members: Membership, merit: np.ndarray, exact: bool, threshold: float) -> Auc:
    """`merit` is each cell's score, turned so that more is better."""
    scored, size = ~np.isnan(merit), len(members.groups)
    points, rank = np.unique(np.nan_to_num(merit), return_inverse=True)
    steps = group([members.groups.grouping.ids, rank], [size, len(points)], len(rank))
    owner = members.groups.grouping.ids[steps.sample]

    def total(values: np.ndarray) -> np.ndarray:
        return np.bincount(owner, values, size)

    def for_layer(mass: np.ndarray, squares: np.ndarray) -> list[np.ndarray]:
        sides = [side & scored for side in labels_of(members)]
        sums = [steps.sum(mass * side) for side in sides]
        shares = [np.nan_to_num(divide(x, total(x)[owner])) for x in sums]
        # Each group's shares add up to 1 or to 0, so the earlier groups are a whole number to take off.
        below = [np.cumsum(x) - x / 2 - np.rint(np.cumsum(total(x)) - total(x))[owner] for x in shares]
        defined = (total(sums[0]) > 0) & (total(sums[1]) > 0)
        auc = np.where(defined, np.clip(total(shares[0] * below[1]), 0, 1), np.nan)
        variance, sizes = np.zeros(size), []
        for side, x, placement in zip(sides, sums, (below[1], 1 - below[0]), strict=True):
            squared = steps.sum(squares * side)
            variance += divide(total(squared * (placement - auc[owner]) ** 2), total(x) ** 2 - total(squared))
            sizes.append(np.nan_to_num(divide(total(x) ** 2, total(squared))))
        return [auc, variance, np.where(defined, total(shares[0] * shares[1]) / 2 * (not exact), np.nan), *sizes]

    auc, variance, error, *sizes = members.interleaved([for_layer(*layer) for layer in members.layers])
    return Auc(auc, variance, error, np.array(sizes), threshold)


def calibration_table(
    members: Membership, mean_score: np.ndarray, chance: np.ndarray | None, confidence: float
) -> tuple[pd.DataFrame, np.ndarray]:
    """The share qualified in each band of scores, and each group's expected calibration error.

    `chance` is each cell's predicted chance of being qualified, or None if the score is no probability.
    Probabilities are banded in tenths, and other scores in the deciles of everyone.
    """
    cells, (qualified, unqualified) = members.cells, labels_of(members)
    assert cells.score is not None
    used = ~np.isnan(cells.score) & (qualified | unqualified)
    edges = np.arange(BANDS + 1) / BANDS
    if chance is None and used.any():
        points, rank = np.unique(cells.score[used], return_inverse=True)
        starts = np.flatnonzero(np.diff(equal_shares(np.bincount(rank, cells.n[used]), BANDS), prepend=-1))
        edges = np.append(points[starts], np.inf)
    band = np.clip(np.searchsorted(edges, cells.score, side="right") - 1, 0, len(edges) - 2)
    slot = (members.groups.grouping.ids * BANDS + band)[used]

    def for_layer(mass: np.ndarray, squares: np.ndarray) -> list[np.ndarray]:
        people = mass * np.nan_to_num(divide(cells.n, cells.mass))
        parts = [cells.n, people, mass * qualified, mass * unqualified, squares * qualified, squares * unqualified]
        parts += [mass * mean_score, mass * (np.nan if chance is None else chance)]
        return [np.bincount(slot, x[used], len(members.groups) * BANDS).reshape(-1, BANDS) for x in parts]

    sums = members.interleaved([for_layer(*layer) for layer in members.layers])
    whole = sums[2] + sums[3]
    error = divide(np.abs(sums[2] - sums[7]).sum(axis=1), whole.sum(axis=1))
    row, band = np.nonzero(whole > 0)
    rows, n, hits, misses, hit_squares, miss_squares, scores, _ = sums[:, row, band]
    rate = hits / (hits + misses)
    size = rows if members.counted else effective_size(rate, hits + misses, hit_squares, miss_squares, rows)
    low, high = intervals.wilson(rate * size, size, intervals.critical(confidence))
    columns = {
        "score_low": edges[band],
        "score_high": edges[band + 1],
        "n": n if members.shares else rows.astype(np.int64),
        "mean_score": scores / (hits + misses),
        "label_rate": rate,
        "label_rate_low": low,
        "label_rate_high": high,
    }
    return frames.frame(members.names.take(row), columns), error
