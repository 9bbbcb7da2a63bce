"""Turn columns of figures into DataFrames, JSON records and text."""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd

from sparkfair.result import Result
from sparkfair.text import label, p_text, printable

_MOST_ROWS = 40


class Printed(Result):
    """A result whose text is also what the prompt shows."""

    def __repr__(self) -> str:
        return str(self)


def frame(names: pd.DataFrame, columns: Mapping[str, Any]) -> pd.DataFrame:
    """Level names, then figures. An attribute named like a figure becomes `n (attribute)`."""
    named: dict[str, Any] = {}
    for name in names:
        header = name
        while header in columns or header in named or (header != name and header in names):
            header += " (attribute)"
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


def title(subject: str, by: Sequence[str]) -> str:
    return printable(f"{subject[0].upper()}{subject[1:]} by {' × '.join(by)}")


def number(value: Any) -> float | None:
    """A figure for strict JSON."""
    return float(value) if value is not None and math.isfinite(value) else None


def records(table: pd.DataFrame) -> list[dict[str, Any]]:
    """Rows for strict JSON: an undefined or unbounded figure is None."""
    arrays = [column.to_numpy() for _, column in table.items()]
    plain = [(np.where(np.isfinite(x), x, np.array(None)) if x.dtype.kind == "f" else x).tolist() for x in arrays]
    titles = list(table)
    return [dict(zip(titles, row, strict=True)) for row in zip(*plain, strict=True)]


def text(table: pd.DataFrame, named: int, figures: Sequence[str]) -> str:
    """The first `named` columns and the `figures`, aligned. A p-value is written from its logarithm."""
    head, shown = table.head(_MOST_ROWS), {}
    for name in (*table.columns[:named], *figures):
        logs = name in figures and f"log10_{name}" in head
        cells = head[f"log10_{name}" if logs else name].tolist()
        shown[printable(name)] = ["" if pd.isna(x) else p_text(x) if logs else _cell(x) for x in cells]
    rest = f"\n… and {len(table) - _MOST_ROWS:,} more rows" if len(table) > _MOST_ROWS else ""
    return pd.DataFrame(shown).to_string(index=False) + rest


def _cell(value: Any) -> str:
    if isinstance(value, float):
        return f"{value:,.0f}" if abs(value) >= 1000 else f"{value:.3f}"
    return f"{value:,}" if type(value) is int else printable(str(value))
