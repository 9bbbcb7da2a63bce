"""The operations with which a formula is written once, for numpy arrays and for Spark columns."""

from __future__ import annotations

from typing import Any

import numpy as np


class Arithmetic:
    """On numpy arrays. `SparkDataset` overrides each operation. Operators such as + and < are common to both."""

    log: Any = np.log
    log10: Any = np.log10
    log1p: Any = np.log1p
    exp: Any = np.exp
    abs: Any = np.abs
    signum: Any = np.sign
    floor: Any = np.floor
    rint: Any = np.rint

    def at_least(self, x: Any, least: float) -> Any:
        return np.maximum(x, least)

    def at_most(self, x: Any, most: float) -> Any:
        return np.minimum(x, most)

    def filled(self, x: Any) -> Any:
        """With 0 for a missing number."""
        return np.where(missing, 0.0, x) if (missing := np.isnan(x)).any() else x

    def whole(self, x: Any) -> Any:
        """Doubles that are whole, as codes."""
        return x.astype(np.int32)

    def let(self, expression: Any) -> Any:
        """An expression that is computed once, however often it is used."""
        return expression

    def take(self, values: np.ndarray, index: Any) -> Any:
        return values.ravel().take(np.asarray(index, np.intp))

    def one_if(self, condition: Any) -> Any:
        """1 or 0, to calculate with."""
        return condition

    def where(self, condition: Any, then: Any, otherwise: Any) -> Any:
        """None stands for a missing number."""
        return np.where(condition, *(np.nan if branch is None else branch for branch in (then, otherwise)))
