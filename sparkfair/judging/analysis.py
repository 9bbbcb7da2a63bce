"""`sf.impact_analysis`: every table that the counts allow, and its findings."""

from __future__ import annotations

import dataclasses
from collections.abc import Sequence
from functools import cached_property
from typing import Any, cast

from sparkfair.counts.counting import AnyCounts, on_counts
from sparkfair.impact.tables import SECTIONS, Tables, tables_of
from sparkfair.judging.finding import Finding
from sparkfair.judging.judgement import Judgement
from sparkfair.options.analyses import TABLES, Criteria, ManyTables
from sparkfair.options.declared import Option
from sparkfair.result import Result
from sparkfair.schema import ReportData
from sparkfair.verdicts import worst


class AnalysisOptions(ManyTables, Criteria):
    intersections: Option[Sequence[Sequence[str]] | None] = Option(
        TABLES, "further tables, of selection rates only; by default that of all the protected attributes"
    )


@on_counts(AnalysisOptions)
def impact_analysis(counts: AnyCounts, options: AnalysisOptions) -> Analysis:
    """Run each analysis that the counts allow, control false alarms within each family, and rank the findings.

    The strata, stages, label and score that were counted each add a section.
    """
    return Analysis(**vars(tables_of(counts, options.part(Criteria), options.by, options.intersections)))


class Analysis(Tables, Result):
    """The tables, with what they show."""

    @cached_property
    def findings(self) -> tuple[Finding, ...]:
        """Those of a report, but for the searches' and the ℓ∞ test's."""
        return Judgement(self.counts, self.families.criteria, self).findings

    @property
    def verdict(self) -> str:
        """The worst of any table."""
        return worst(result.verdict for section in SECTIONS for result in getattr(self, section))

    @property
    def from_sample(self) -> bool:
        return bool(self.counts.spec.design)

    def as_report(self) -> ReportData:
        return cast(ReportData, self.to_dict() | {"rows": dataclasses.asdict(self.counts.rows), "kind": "audit"})

    def to_dict(self) -> dict[str, Any]:
        return self.tables_dict() | {"findings": [finding.to_dict() for finding in self.findings]}

    def tables_dict(self) -> dict[str, Any]:
        """All but the findings, which a report draws from its searches too."""
        return {
            "criteria": self.families.criteria.to_dict(),
            "hypotheses": self.families.hypotheses,
            "verdict": self.verdict,
            "notes": list(self.notes),
            **{section: [result.to_dict() for result in getattr(self, section)] for section in SECTIONS},
        }
