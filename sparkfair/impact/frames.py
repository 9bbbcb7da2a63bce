"""Turn columns of figures into DataFrames, and name their groups."""

from __future__ import annotations

import math
from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from sparkfair.schema import RENAMED
from sparkfair.text import label


def frame(names: pd.DataFrame, columns: Mapping[str, Any]) -> pd.DataFrame:
    """Level names, then figures. An attribute named like a figure becomes `n (attribute)`."""
    named: dict[str, Any] = {}
    for name in names:
        header = name
        while header in columns or header in named or (header != name and header in names):
            header += RENAMED
        named[header] = names[name].to_numpy()
    data = named | dict(columns)
    # Object columns keep None as None on every version of pandas.
    return pd.DataFrame({k: pd.Series(v, dtype=object) if v.dtype == object else v for k, v in data.items()})


def levels(names: pd.DataFrame, position: int) -> dict[str, str]:
    return {name: names[name].iat[position] for name in names}


def labels(names: pd.DataFrame, positions: np.ndarray) -> np.ndarray:
    """The group at each position as text, or None at -1."""
    distinct, inverse = np.unique(positions, return_inverse=True)
    written = [None if i < 0 else label(levels(names, i)) for i in distinct.tolist()]
    return np.array(written, object)[inverse]


def first_reason(obstacles: Mapping[str, np.ndarray]) -> np.ndarray:
    """For each row, the first of the reasons whose mask holds there, or None."""
    return np.array([*obstacles, None], object)[np.select(list(obstacles.values()), list(range(len(obstacles))), -1)]


def number(value: Any) -> float | None:
    """A figure for strict JSON."""
    return float(value) if value is not None and math.isfinite(value) else None
