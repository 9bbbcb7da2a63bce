"""`sf.funnel`: impact at each stage of a process, and from its start to its end."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import numpy as np

from sparkfair.counts.counting import AnyCounts, on_counts
from sparkfair.counts.counts import Counts
from sparkfair.errors import OptionError
from sparkfair.impact.membership import Membership
from sparkfair.impact.rates import Rates
from sparkfair.impact.ratios import Companion, Impact, disparate_impact
from sparkfair.meaning.lookup import UNFAVORABLE
from sparkfair.options.analyses import ImpactOptions
from sparkfair.result import Stored
from sparkfair.schema import FunnelData
from sparkfair.text import printable
from sparkfair.verdicts import worst


@on_counts(ImpactOptions)
def funnel(counts: AnyCounts, options: ImpactOptions) -> Funnel:
    """Compare pass rates at each of the counted `stages` and at the outcome, among those still in the running."""
    return Funnel.of(counts, disparate_impact(counts, **options.given()))


def still_running(counts: Counts) -> np.ndarray:
    """A mask of the cells whose people were not rejected at an earlier stage."""
    running = np.ones(len(counts.cells.n), bool)
    for earlier in counts.spec.stages:
        running &= counts.cells.sides[earlier] != UNFAVORABLE
    return running


@dataclass(frozen=True)
class Stage(Stored):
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
class Funnel(Companion):
    section, form = "funnel", FunnelData

    stages: tuple[Stage, ...]
    """In order, with the outcome last."""
    selection: Impact

    @property
    def overall(self) -> Impact:
        return self.selection

    @classmethod
    def of(cls, counts: AnyCounts, overall: Impact) -> Funnel:
        spec = counts.spec
        if not spec.steps:
            raise OptionError("These counts have no stages. Count with `stages=`, the earlier decisions in order.")
        tallied = Membership.of(counts, overall.by).counts
        stages = []
        for position, name in enumerate(spec.steps):
            # Each stage is an outcome in its own right, so people who have no final decision yet still count.
            own = tallied.at_stage(position)
            members = Membership.of(own, overall.by)
            cells, running = own.cells, still_running(own)
            rates = Rates.among(members, cells.favorable, running)
            impact = overall.alongside(rates, f"pass rate at {printable(name)}", "stages")
            masks = (running, running & cells.favorable, ~running & cells.favorable)
            entered, passed, readmitted = (int(cells.n[mask].sum()) for mask in masks)
            left_out = (tallied if spec.reached else own).rows
            stages.append(Stage(name, entered, passed, left_out.total - left_out.analyzed, readmitted, impact))
        return cls(tuple(stages), overall)

    @property
    def verdict(self) -> str:
        """The worst of the stages and of the whole: a fair total does not excuse a stage."""
        return worst([self.overall.verdict, *(stage.impact.verdict for stage in self.stages)])
