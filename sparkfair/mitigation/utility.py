"""What a set of decisions is worth."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from sparkfair.options.analyses import DECISIONS
from sparkfair.text import PEOPLE, Unit


@dataclass(frozen=True)
class Utility:
    """What each kind of decision is worth. Utility is the mean over people."""

    name: str = "accuracy"
    true_positive: float = 1.0
    false_positive: float = 0.0
    false_negative: float = 0.0
    true_negative: float = 1.0

    @classmethod
    def of(cls, costs: Mapping[str, float] | None, unit: Unit = PEOPLE) -> Utility:
        """Accuracy, or the negative of the user's costs."""
        if costs is None:
            return cls()
        return cls(f"negative cost per {unit.one}", *(0.0 - costs.get(kind, 0.0) for kind in DECISIONS))

    def total(self, hits: Any, false_hits: Any, qualified: Any, unqualified: Any, power: int = 1) -> Any:
        """The summed worth (or its `power`) of selecting `hits` of the qualified and `false_hits` of the others."""
        return (
            self.true_positive**power * hits
            + self.false_negative**power * (qualified - hits)
            + self.false_positive**power * false_hits
            + self.true_negative**power * (unqualified - false_hits)
        )
