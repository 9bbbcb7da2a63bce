"""The thresholds by which a difference is judged, and the verdicts."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import numpy as np

from sparkfair.checks import check_range, given_fields
from sparkfair.errors import OptionError, unknown

OK, MONITOR, CAUTION, INVESTIGATE = VERDICTS = ("OK", "MONITOR", "CAUTION", "INVESTIGATE")
"""From least to most severe."""
UNDEFINED = "UNDEFINED"
CORRECTIONS = ("holm", "bonferroni", "bh", "none")
ROUNDING = 1e-12


@dataclass(frozen=True)
class Criteria:
    """The options that every impact analysis takes. A figure exactly at a threshold passes."""

    reference: Any = None
    """A level, or `{attribute: level}`. By default, the group with the highest rate that is not small."""
    threshold: float = 0.8
    parity: float = 0.1
    odds_range: tuple[float, float] = (0.5, 2.0)
    risk_range: tuple[float, float] = (0.8, 1.25)
    score_gap: float = 0.2
    """The standardized mean difference beyond which scores differ materially."""
    alpha: float = 0.05
    confidence: float = 0.95
    correction: str = "holm"
    min_size: int = 30
    min_share: float = 0.02
    """A group is small if it has under `min_size` people, or under this share of the known rows."""

    @classmethod
    def of(cls, **options: Any) -> Criteria:
        return cls(**given_fields(cls, options))

    def __post_init__(self) -> None:
        for name in ("alpha", "confidence"):
            check_range(name, getattr(self, name), "a number between 0 and 1", 1e-300, 1 - 1e-15)
        for name in ("threshold", "parity", "min_share"):
            check_range(name, getattr(self, name), "a number from 0 to 1", 0, 1)
        for name in ("min_size", "score_gap"):
            check_range(name, getattr(self, name), "a number of 0 or more", 0, 1e300)
        for name in ("odds_range", "risk_range"):
            ends = getattr(self, name)
            if not isinstance(ends, tuple | list) or len(ends) != 2:
                raise OptionError(f"`{name}` takes two numbers such as (0.8, 1.25), not {ends!r}.")
            check_range(name, ends[0], "a lower end from 0 to 1", 0, 1)
            check_range(name, ends[1], "a finite upper end of 1 or more", 1, 1e300)
        if self.correction not in CORRECTIONS:
            raise OptionError(unknown("correction", self.correction, CORRECTIONS))

    def snapped(self, ratio: np.ndarray) -> np.ndarray:
        """Make a ratio of float sums that is within rounding error of the threshold equal to it."""
        return np.where(np.abs(ratio - self.threshold) <= ROUNDING, self.threshold, ratio)

    def to_dict(self) -> dict[str, Any]:
        """The thresholds. Each result names its own reference."""
        values = {k: v for k, v in vars(self).items() if k != "reference"}
        return {k: np.asarray(v).tolist() for k, v in values.items()}


def worst(found: Any) -> str:
    """The most severe of some verdicts, or UNDEFINED if there is none."""
    seen = set(found)
    return next((verdict for verdict in reversed(VERDICTS) if verdict in seen), UNDEFINED)
