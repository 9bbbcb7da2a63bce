"""Tail probabilities that stay accurate for tiny p-values and for counts in the billions.

They are natural logarithms throughout, since a large table's p-value is below the smallest double.
scipy is imported where it is used, as the exact tests do without it and start-up time counts.
"""

from __future__ import annotations

import math
import sys

import numpy as np

LOG_10 = math.log(10)

_NEGLIGIBLE = 38.0  # a term this many e-folds below the first cannot change the sum
_MOST_TERMS = 256
_NODES = 24
_SMALL_REMAINDERS = np.array([math.lgamma(k + 1) - k * math.log(k or 1) + k for k in range(200)])


def p_of(log_p: np.ndarray) -> np.ndarray:
    """A p-value as a float. One too small for a float is the smallest there is, never 0."""
    return np.maximum(np.exp(log_p), sys.float_info.min)


def normal_log_p(z: np.ndarray) -> np.ndarray:
    """The two-sided p-value of a standard normal statistic."""
    from scipy import special

    return np.minimum(math.log(2) + special.log_ndtr(-np.abs(z)), 0.0)


def student_log_p(t: np.ndarray, df: np.ndarray) -> np.ndarray:
    """The two-sided p-value of Student's t."""
    from scipy import special

    p = 2 * special.stdtr(df, -np.abs(t))
    # Far out, the tail is the density times (df + t²) / (t df), to a part in a thousand.
    far = np.maximum(np.abs(t), 1)
    log_far = (
        math.log(2) - (df - 1) / 2 * np.log1p(far**2 / df) - np.log(far * np.sqrt(df)) - special.betaln(df / 2, 0.5)
    )
    return np.where(p < 1e-280, log_far, np.log(np.maximum(p, 1e-280)))


def chi_square_log_p(statistic: np.ndarray | float, df: np.ndarray | int) -> np.ndarray:
    """The upper tail of the chi-square distribution."""
    from scipy import special

    x, a = np.broadcast_arrays(np.atleast_1d(statistic) / 2, np.atleast_1d(df) / 2)
    p = special.gammaincc(a, x)
    log_p = np.log(np.maximum(p, 1e-280))
    far = p < 1e-280
    if far.any():
        # The asymptotic series of the incomplete gamma function, whose terms fall fast this far out.
        x, a = x[far], a[far]
        series = np.cumprod((a[:, None] - np.arange(1, 500)) / x[:, None], axis=1).sum(axis=1)
        log_p[far] = (a - 1) * np.log(x) - x - special.gammaln(a) + np.log1p(series)
    return log_p


def hypergeometric_log_tail(hits: int, drawn: int, marked: int, total: int) -> float:
    """log P(X >= hits), where X counts the `marked` among `drawn` of `total`, without replacement."""
    table = np.array([[hits], [drawn - hits], [marked - hits], [total - marked - drawn + hits]], float)
    if hits <= max(0, marked + drawn - total):
        return 0.0
    if hits > min(drawn, marked):
        return -math.inf
    if hits * total >= drawn * marked:
        return min(0.0, float(_log_upper_tail(table)[0]))
    return math.log1p(-math.exp(_log_upper_tail(_mirrored(_moved(table, -1.0)))[0]))


def fisher_log_p(a: np.ndarray, b: np.ndarray, c: np.ndarray, d: np.ndarray) -> np.ndarray:
    """Fisher's two-sided exact test of each table [[a, b], [c, d]]: the chance of one no likelier."""
    tables = np.array([a, b, c, d], float)
    log_p = np.zeros(tables.shape[1])
    varies = tables[0] * tables[3] != tables[1] * tables[2]
    seen = tables[:, varies]
    seen = np.where(_excess(seen) > 0, seen, _mirrored(seen))
    log_seen = _log_pmf(seen)
    as_rare = log_seen + 1e-13 * (10 - log_seen) + 1e-14 * _excess(seen)  # ties, to rounding error

    # Newton's method finds the first table on the other side of the mean that is as rare as the one seen.
    other = _mirrored(seen)
    last, guess = np.minimum(other[1], other[2]), 2 * _excess(seen)
    low, high = np.maximum(np.ceil(-_excess(other)), 1), last + 1
    while (open_ := np.flatnonzero(low < high)).size:
        step = np.clip(np.ceil(guess[open_]), low[open_], high[open_] - 1)
        tried = _moved(other[:, open_], step)
        above, (a, b, c, d) = _log_pmf(tried) - as_rare[open_], tried + 0.5
        high[open_[above <= 0]], low[open_[above > 0]] = step[above <= 0], step[above > 0] + 1
        guess[open_] = step + above / np.maximum(np.log(a * d / (b * c)), 1e-15)
    reached = high <= last
    total = _log_upper_tail(seen)
    total[reached] = np.logaddexp(total[reached], _log_upper_tail(_moved(other[:, reached], high[reached])))
    log_p[varies] = np.minimum(total, 0.0)
    return log_p


def _mirrored(tables: np.ndarray) -> np.ndarray:
    return tables[[1, 0, 3, 2]]


def _moved(tables: np.ndarray, by: np.ndarray | float) -> np.ndarray:
    """The tables with the same margins and `by` more in the first cell."""
    return np.array([tables[0] + by, tables[1] - by, tables[2] - by, tables[3] + by])


def _excess(tables: np.ndarray) -> np.ndarray:
    """The first cell less its mean."""
    return (tables[0] * tables[3] - tables[1] * tables[2]) / tables.sum(axis=0)


def _log_pmf(tables: np.ndarray) -> np.ndarray:
    """Written as a deviance plus Stirling remainders: nine log-factorials would cancel to noise."""
    a, b, c, d = tables
    margins, total, excess = np.array([a + b, c + d, a + c, b + d]), tables.sum(axis=0), _excess(tables)
    expected = margins[[0, 0, 1, 1]] * margins[[2, 3, 2, 3]] / total
    relative = np.maximum(np.array([excess, -excess, -excess, excess]) / expected, 2.0**-53 - 1)
    return (_remainder(margins) - _remainder(tables) - tables * np.log1p(relative)).sum(axis=0) - _remainder(total)


def _remainder(x: np.ndarray) -> np.ndarray:
    """log(x!) - x log(x) + x."""
    small, large = x < len(_SMALL_REMAINDERS), np.maximum(x, 1.0)
    remainder = np.log(2 * math.pi * large) / 2 + (1 / 12 - 1 / (360 * large * large)) / large
    remainder[small] = _SMALL_REMAINDERS[x[small].astype(np.intp)]
    return remainder


def _log_upper_tail(tables: np.ndarray) -> np.ndarray:
    """The chance of a first cell at least this large, for tables in which it is not below its mean."""
    a, b, c, d = tables + 1
    slope, curvature = np.log(a * d / (b * c)), 1 / a + 1 / b + 1 / c + 1 / d
    # Where the parabola that follows the log terms has fallen far enough, with room for skew.
    reach = 2.5 * _NEGLIGIBLE / (slope + np.sqrt(slope**2 + 2.5 * _NEGLIGIBLE * curvature))
    terms = np.minimum(reach + 24, np.minimum(b, c))
    first, tail = _log_pmf(tables), np.empty(len(a))
    smooth = reach > _MOST_TERMS
    for part in (~smooth & (terms <= 48), ~smooth & (terms > 48)):
        if part.any():
            tail[part] = _summed(tables[:, part], int(terms[part].max()))
    if smooth.any():
        tail[smooth] = _integrated(tables[:, smooth], reach[smooth])
    return first + np.log(tail)


def _summed(tables: np.ndarray, terms: int) -> np.ndarray:
    """The tail over its first term, term by term."""
    a, b, c, d = _moved(tables[:, :, None], np.arange(terms, dtype=float))
    return 1 + np.cumprod(b * c / ((a + 1) * (d + 1)), axis=1).sum(axis=1)


def _integrated(tables: np.ndarray, reach: np.ndarray) -> np.ndarray:
    """The same for thousands of slowly falling terms: their integral, with Euler-Maclaurin corrections."""
    nodes, weights = np.polynomial.legendre.leggauss(_NODES)
    steps = np.hstack([np.outer(reach, (nodes + 1) / 2) - 0.5, np.tile(np.arange(-3.0, 3), (len(reach), 1))])
    log_terms = -steps * np.log(tables[0] * tables[3] / (tables[1] * tables[2]))[:, None]
    for cell, step in zip(tables[:, :, None], (steps, -steps, -steps, steps), strict=True):  # Stirling's series
        moved = cell + step
        log_terms += step / (12 * cell * moved) - (moved + 0.5) * np.log1p(step / cell)
    terms = np.exp(log_terms)
    first, third, fifth = (np.diff(terms[:, _NODES:], order)[:, (5 - order) // 2] for order in (1, 3, 5))
    return terms[:, :_NODES] @ weights * reach / 2 + first / 24 - 17 * third / 5760 + 367 * fifth / 967680
