"""What the search for alternatives returns."""

from __future__ import annotations

import dataclasses
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from sparkfair.impact.criteria import Criteria
from sparkfair.impact.frames import Printed
from sparkfair.mitigation.frontier import Point
from sparkfair.text import printable, ratio_text
from sparkfair.values import name_of

FORMAT_VERSION = 1
_POINTS_SHOWN = 6


@dataclass(frozen=True)
class Candidate:
    score: str
    missing_score: int
    """Analyzed rows without this score. They are left out of its figures."""
    frontier: tuple[Point, ...]
    """On all rows: the cut-offs that no other beats on both utility and impact ratio, by rising ratio."""


@dataclass(frozen=True)
class Alternative:
    """A cut-off that was chosen on half of the rows. Its figures are from the other half."""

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
    utility_change_low: float

    @property
    def ratio_gain(self) -> float | None:
        new, old = self.held_out.impact_ratio, self.current_held_out.impact_ratio
        return None if new is None or old is None else new - old


@dataclass(frozen=True, repr=False)
class Alternatives(Printed):
    by: tuple[str, ...]
    utility: str
    max_loss: float
    alpha: float
    seed: int
    high: bool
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
        return (
            f"Selecting on {self._rule(new)} raises the impact ratio from {shown_ratio(old.impact_ratio)} to "
            f"{shown_ratio(new.impact_ratio)} on held-out rows. It changes {self.utility} by "
            f"{best.utility_change:+.4f} and selects {new.selection_rate:.1%} of people, "
            f"against {old.selection_rate:.1%} now."
        )

    def to_dict(self) -> dict[str, Any]:
        return {
            "format_version": FORMAT_VERSION,
            "kind": "alternatives",
            **vars(self),
            "by": list(self.by),
            "left_out_groups": list(self.left_out_groups),
            "summary": self.summary,
            "current": _point(self.current),
            "candidates": [vars(c) | {"frontier": list(map(_point, c.frontier))} for c in self.candidates],
            "alternatives": [
                vars(a)
                | {"held_out": _point(a.held_out), "current_held_out": _point(a.current_held_out)}
                | {"ratio_gain": a.ratio_gain}
                for a in self.alternatives
            ],
        }

    def __str__(self) -> str:
        shown = [self.current]
        for frontier in (candidate.frontier for candidate in self.candidates if candidate.frontier):
            ratios = [point.impact_ratio or 0 for point in frontier]
            steps = np.searchsorted(ratios, np.linspace(ratios[0], ratios[-1], _POINTS_SHOWN))
            shown += [frontier[i] for i in np.unique(steps)]
        rows = self.rows
        notes = [
            f"{rows['analyzed']:,} of {rows['total']:,} rows have a current decision; "
            f"{rows['unlabelled']:,} of those have no label and count only towards the impact ratio.",
            *(f"{c.missing_score:,} rows have no {c.score}." for c in self.candidates if c.missing_score),
        ]
        if names := self.left_out_groups:
            more = f" and {len(names) - 5:,} more" * (len(names) > 5)
            notes.append(f"Too small or unknown, so not in the impact ratio: {'; '.join(names[:5])}{more}.")
        parts = [printable(f"Alternatives by {' × '.join(self.by)}"), printable(self.summary)]
        if self.alternatives:
            tested = self._table([found.held_out for found in self.alternatives])
            tested["ratio gain"] = [f"≥ {found.ratio_gain_low:+.3f}" for found in self.alternatives]
            tested["utility change"] = [f"≥ {found.utility_change_low:+.4f}" for found in self.alternatives]
            tested["confirmed"] = ["yes" if found.confirmed else "no" for found in self.alternatives]
            parts.append(f"Best cut-off of each score, on held-out rows\n{tested.to_string(index=False)}")
        title = f"Current practice and the frontier, on all rows, with {1 - self.alpha:.4g} confidence intervals"
        parts += [f"{title}\n{self._table(shown).to_string(index=False)}", "\n".join(map(printable, notes))]
        return "\n\n".join(parts)

    def _rule(self, point: Point) -> str:
        if point is self.current:
            return "current"
        return f"{point.score} {'>=' if self.high else '<'} {name_of(point.cutoff)}"

    def _table(self, points: list[Point]) -> pd.DataFrame:
        return pd.DataFrame(
            {
                "practice": printable(self._rule(p)),
                "selects": f"{p.selection_rate:.1%}",
                self.utility: f"{p.utility:.4f} ± {p.utility_high - p.utility:.4f}",
                "impact ratio": "{} ({}–{})".format(*map(shown_ratio, (p.impact_ratio, p.ratio_low, p.ratio_high))),
                "lowest group": printable(p.lowest),
            }
            for p in points
        )


def shown_ratio(ratio: float | None) -> str:
    return "undefined" if ratio is None else ratio_text(ratio, Criteria.threshold)


def _point(point: Point) -> dict[str, Any]:
    return vars(point) | {"reason": "no one in the compared groups is selected" if point.impact_ratio is None else None}
