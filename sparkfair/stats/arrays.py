"""Small operations on arrays of figures."""

from __future__ import annotations

from typing import Any

import numpy as np


def divide(top: Any, bottom: Any) -> np.ndarray:
    """`top / bottom`, and NaN where `bottom` is 0."""
    return top / np.where(bottom == 0, np.nan, bottom)


def spread(values: np.ndarray, where: np.ndarray) -> np.ndarray:
    """Put `values` at the true entries of `where`, and NaN at the others."""
    full = np.full(len(where), np.nan)
    full[where] = values
    return full


def equal_shares(people: np.ndarray, most: int) -> np.ndarray:
    """Number consecutive levels into `most` bins or fewer, of nearly equal population."""
    if len(people) <= most:
        return np.arange(len(people))
    middles = np.cumsum(people, dtype=float) - people / 2
    return np.unique(np.floor(middles * most / people.sum()), return_inverse=True)[1]


def effective_size(rate: Any, mass: Any, hit_squares: Any, miss_squares: Any, rows: Any) -> np.ndarray:
    """The least of Kish's size, the linearised size and `rows`."""
    variance = divide(hit_squares * (1 - rate) ** 2 + miss_squares * rate**2, mass**2)
    kish = divide(mass**2, hit_squares + miss_squares)
    return np.minimum(np.fmin(divide(rate * (1 - rate), variance), kish), rows)
