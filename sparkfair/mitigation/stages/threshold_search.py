"""The best rung of each group's ladder, or the best mixture of rungs, under a bound between the groups."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

_ROUNDING = 1 - 4 * np.finfo(float).eps  # lets 12/20 pass as four fifths of 15/20


@dataclass(frozen=True)
class Bound:
    """In every group, each rate must lie from `ratio` × top − `gap` to top, for a top that they share."""

    rates: Sequence[np.ndarray]
    """Each is a rising rate by group and rung, NaN for a group in which it is undefined."""
    ratio: float = 1.0
    gap: float = 0.0


def best_rungs(worth: np.ndarray, bound: Bound) -> np.ndarray:
    """The exact optimum over one rung for each group, for a bound on a single rate.

    The top rate is some group's rate at some rung. Given the top, the groups are independent.
    """
    (rates,) = bound.rates
    tops = np.unique(rates[~np.isnan(rates)])
    floors = bound.ratio * tops * _ROUNDING - bound.gap / _ROUNDING

    def span(rate: np.ndarray, which: slice | int) -> tuple[np.ndarray, np.ndarray]:
        return np.searchsorted(rate, floors[which]), np.searchsorted(rate, tops[which], side="right")

    bounded = np.flatnonzero(~np.isnan(rates[:, 0]))
    best = int(np.argmax(sum(_range_maxima(worth[g], *span(rates[g], slice(None))) for g in bounded)))
    rungs = worth.argmax(axis=1)
    for g in bounded:
        first, after = span(rates[g], best)
        rungs[g] = first + worth[g, first:after].argmax()
    return rungs


def best_mixtures(worth: np.ndarray, bound: Bound, hits: np.ndarray, false_hits: np.ndarray) -> np.ndarray:
    """The optimal chance of each rung for each group: a linear program over the corners of the ROC hulls."""
    from scipy import optimize, sparse

    corners = [_upper_hull(x, y) for x, y in zip(false_hits, hits, strict=True)]
    group, rung = np.repeat(np.arange(len(corners)), list(map(len, corners))), np.concatenate(corners)
    size, tops = len(rung), len(bound.rates)

    def by_group(values: np.ndarray) -> sparse.csr_matrix:
        return sparse.csr_matrix((values, (group, np.arange(size))), (len(corners), size))

    rows, limits = [], []
    for i, rates in enumerate(bound.rates):
        defined = np.flatnonzero(~np.isnan(rates[:, 0]))
        rate = by_group(np.nan_to_num(rates[group, rung]))[defined]
        top = sparse.csr_matrix(np.tile(np.eye(tops)[i], (len(defined), 1)))
        rows += [[rate, -top], [-rate, bound.ratio * top]]
        limits += [np.zeros(len(defined)), np.full(len(defined), bound.gap)]
    gain = worth[group, rung] - worth[group, 0]
    # Of equally good mixtures, take the one whose cut-offs are closest, so that the fewest people face the lot.
    spread = 1e-4 * ((hits + false_hits)[group, rung] / (hits + false_hits)[group, -1]) ** 2
    solved = optimize.linprog(
        np.append(spread - gain * 1e4 / max(np.abs(gain).max(), 1e-300), np.zeros(tops)),
        A_ub=sparse.bmat(rows),
        b_ub=np.concatenate(limits),
        A_eq=sparse.hstack([by_group(np.ones(size)), sparse.csr_matrix((len(corners), tops))]),
        b_eq=np.ones(len(corners)),
        method="highs-ds",
    )
    if not solved.success:  # selecting no one is always feasible
        raise RuntimeError(f"The threshold program failed: {solved.message}")
    chances = np.zeros(worth.shape)
    chances[group, rung] = np.where(solved.x[:size] > 1e-12, solved.x[:size], 0)
    return chances / chances.sum(axis=1, keepdims=True)


def _range_maxima(values: np.ndarray, first: np.ndarray, after: np.ndarray) -> np.ndarray:
    """max(values[first:after]) for many ranges, from a sparse table. An empty range gives -inf."""
    table = np.tile(values, (len(values).bit_length(), 1))
    for level in range(1, len(table)):
        half = 1 << (level - 1)
        table[level, :-half] = np.maximum(table[level - 1, :-half], table[level - 1, half:])
    level = np.frexp(np.maximum(after - first, 1))[1] - 1
    found = np.maximum(table[level, np.minimum(first, len(values) - 1)], table[level, after - (1 << level)])
    return np.where(after > first, found, -np.inf)


def _upper_hull(x: np.ndarray, y: np.ndarray) -> np.ndarray:
    """The positions of the corners of a rising curve's concave hull, with both of its ends."""
    hull: list[tuple[int, float, float]] = [(0, x[0], y[0])]
    moved = np.flatnonzero(np.diff(x + y)) + 1
    for i, xi, yi in zip(moved.tolist(), x[moved].tolist(), y[moved].tolist(), strict=True):
        while len(hull) > 1:
            (_, x0, y0), (_, x1, y1) = hull[-2:]
            if (x1 - x0) * (yi - y0) < (y1 - y0) * (xi - x0):
                break
            hull.pop()
        hull.append((i, xi, yi))
    return np.array([i for i, _, _ in hull])
