"""`sf.funnel`: impact at each stage of a process, and from its start to its end."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from sparkfair.counts import AnyCounts, Counts, check_counted
from sparkfair.counts.outcomes import UNFAVORABLE
from sparkfair.errors import OptionError
from sparkfair.impact import frames
from sparkfair.impact.criteria import Criteria, worst
from sparkfair.impact.membership import Membership
from sparkfair.impact.rates import Rates
from sparkfair.impact.ratios import Impact, disparate_impact
from sparkfair.text import printable


def funnel(counts: AnyCounts, by: str | Sequence[str] | None = None, **options: Any) -> Funnel:
    """Compare pass rates at each of the counted `stages` and at the outcome, among those still in the running.

    The arguments are those of `disparate_impact`.
    """
    check_counted(counts)
    return Funnel.of(counts, disparate_impact(counts, by, **options))


@dataclass(frozen=True)
class Stage:
    name: str
    entered: int
    """Rows with a decision here and no rejection before."""
    passed: int
    undecided: int
    """Rows that are still open, or whose value here is neither favorable nor unfavorable."""
    readmitted: int
    """Rows that passed here after an earlier rejection. They are not in this stage's table."""
    impact: Impact

    def to_dict(self) -> dict[str, Any]:
        tallies = {name: getattr(self, name) for name in ("entered", "passed", "undecided", "readmitted")}
        return {"stage": self.name, **tallies, **self.impact.to_dict()}


@dataclass(frozen=True, eq=False, repr=False)
class Funnel(frames.Printed):
    stages: tuple[Stage, ...]
    """In order, with the outcome last."""
    overall: Impact

    @classmethod
    def of(cls, counts: AnyCounts, overall: Impact) -> Funnel:
        spec = counts.spec
        if not spec.stages:
            raise OptionError("These counts have no stages. Count with `stages=`, the earlier decisions in order.")
        tallied = Membership.of(counts, overall.by).counts
        stages = []
        for position, name in enumerate((*spec.stages, str(spec.outcome))):
            # Each stage is an outcome in its own right, so people who have no final decision yet still count.
            own = Counts(replace(tallied.spec, outcome=name, stages=spec.stages[:position]), tallied.tally)
            members = Membership.of(own, overall.by)
            cells, running = own.cells, np.ones(len(own.cells.n), bool)
            for earlier in own.spec.stages:
                running &= cells.sides[earlier] != UNFAVORABLE
            rates = Rates.among(members, cells.favorable, running)
            impact = overall.alongside(rates, f"pass rate at {printable(name)}", "stages")
            masks = (running, running & cells.favorable, ~running & cells.favorable)
            entered, passed, readmitted = (int(cells.n[mask].sum()) for mask in masks)
            stages.append(Stage(name, entered, passed, own.rows.total - own.rows.analyzed, readmitted, impact))
        return cls(tuple(stages), overall)

    @property
    def criteria(self) -> Criteria:
        return self.overall.criteria

    @property
    def by(self) -> tuple[str, ...]:
        return self.overall.by

    @property
    def verdict(self) -> str:
        """The worst of the stages and of the whole: a fair total does not excuse a stage."""
        return worst([self.overall.verdict, *(stage.impact.verdict for stage in self.stages)])

    def is_from_sample(self) -> bool:
        return self.overall.is_from_sample()

    def __str__(self) -> str:
        return "\n\n".join([*(str(stage.impact) for stage in self.stages), f"Overall. {self.overall}"])

    def to_dict(self) -> dict[str, Any]:
        stages = [stage.to_dict() for stage in self.stages]
        return {"by": list(self.by), "verdict": self.verdict, "stages": stages, "overall": self.overall.to_dict()}
