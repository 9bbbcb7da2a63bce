"""What the search for alternatives returns."""

from __future__ import annotations

import dataclasses
from dataclasses import dataclass
from typing import Any

import pandas as pd

from sparkfair.mitigation.search.frontier import Point
from sparkfair.options.analyses import Criteria
from sparkfair.result import Result, Stored
from sparkfair.text import ratio_text
from sparkfair.values import name_of

FORMAT_VERSION = 1


@dataclass(frozen=True)
class Candidate(Stored):
    score: str
    missing_score: int
    """Analyzed rows without this score. They are left out of its figures."""
    frontier: tuple[Point, ...]
    """On all rows: the cut-offs that no other beats on both utility and impact ratio, by rising ratio."""


@dataclass(frozen=True)
class Alternative(Stored):
    """A cut-off that was chosen on half of the rows. Its figures are from the other half."""

    derived = ("ratio_gain",)

    score: str
    cutoff: float
    sql: str
    """A Spark SQL predicate for the people whom it selects."""
    confirmed: bool
    """Whether `ratio_gain_low` is above 0 and `utility_change_low` is within the allowed loss."""
    held_out: Point
    current_held_out: Point
    ratio_gain_low: float
    utility_change: float
    """Among the rows with a label."""
    utility_change_low: float
    """It allows for the rows without one too."""

    @property
    def ratio_gain(self) -> float | None:
        new, old = self.held_out.impact_ratio, self.current_held_out.impact_ratio
        return None if new is None or old is None else new - old


@dataclass(frozen=True, repr=False)
class Alternatives(Result):
    section, derived = "alternatives", ("summary",)

    by: tuple[str, ...]
    utility: str
    max_loss: float
    alpha: float
    seed: int
    high: bool
    unit: str
    """What was counted: "rows", or "people" if that is known."""
    rows: dict[str, int]
    left_out_groups: tuple[str, ...]
    """Small and `(missing)` groups. They count towards utility, but not towards the impact ratio."""
    current: Point
    candidates: tuple[Candidate, ...]
    alternatives: tuple[Alternative, ...]
    """At most one for each candidate: the confirmed first, and then by falling impact ratio."""

    @property
    def best(self) -> Alternative | None:
        """The confirmed alternative with the highest impact ratio."""
        return next((found for found in self.alternatives if found.confirmed), None)

    @property
    def frontier(self) -> pd.DataFrame:
        """Every candidate's frontier, one row for each cut-off."""
        points = [vars(point) for candidate in self.candidates for point in candidate.frontier]
        return pd.DataFrame(points, columns=[field.name for field in dataclasses.fields(Point)])

    @property
    def summary(self) -> str:
        if (best := self.best) is None:
            found = "was confirmed on the held-out rows" if self.alternatives else "was found"
            return (
                f"No single cut-off that raises the impact ratio for a loss of at most {self.max_loss:g} in "
                f"{self.utility} {found}. That does not show that no alternative exists."
            )
        old, new = best.current_held_out, best.held_out
        rule = f"{new.score} {'>=' if self.high else '<'} {name_of(new.cutoff)}"
        among = " among those with a label," if self.rows["unlabelled"] else ""
        return (
            f"On a held-out half of the rows, selecting on {rule} raises the impact ratio from "
            f"{shown_ratio(old.impact_ratio)} to {shown_ratio(new.impact_ratio)}. There it changes {self.utility} by "
            f"{best.utility_change:+.4f}{among} and selects {new.selection_rate:.1%} of {self.unit}, against "
            f"{old.selection_rate:.1%} now. On all rows, the current ratio is {shown_ratio(self.current.impact_ratio)}."
        )

    def to_dict(self) -> dict[str, Any]:
        return {"format_version": FORMAT_VERSION, "kind": self.section, **super().to_dict()}


def shown_ratio(ratio: float | None) -> str:
    return "undefined" if ratio is None else ratio_text(ratio, Criteria.threshold)
