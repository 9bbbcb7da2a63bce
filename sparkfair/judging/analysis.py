"""`sf.impact_analysis`: every table that the counts allow, and its findings."""

from __future__ import annotations

from collections.abc import Sequence
from functools import cached_property
from typing import Any

from sparkfair.counts import AnyCounts, check_counted
from sparkfair.impact import frames
from sparkfair.impact.criteria import Criteria, worst
from sparkfair.impact.tables import SECTIONS, Tables, tables_of
from sparkfair.judging.finding import Finding
from sparkfair.judging.judgement import Judgement

_FINDINGS_SHOWN = 10


def impact_analysis(
    counts: AnyCounts,
    *,
    by: Sequence[str | Sequence[str]] | None = None,
    intersections: Sequence[Sequence[str]] | None = None,
    **options: Any,
) -> Analysis:
    """Run each analysis that the counts allow, control false alarms within each family, and rank the findings.

    Args:
        counts: From `sf.count`. Its strata, stages, label and score each add a section.
        by: The tables that get every section, each an attribute or a list of them. By default, each attribute.
        intersections: Further tables, of selection rates only. Without this or `by`, there is the intersection
            of all the protected attributes, if it has at most 1,000 groups.
        options: Those of `disparate_impact`. `reference` is `{attribute: level}`.
    """
    check_counted(counts)
    return Analysis(**vars(tables_of(counts, Criteria.of(**options), by, intersections)))


class Analysis(Tables, frames.Printed):
    """The tables, with what they show."""

    @cached_property
    def findings(self) -> tuple[Finding, ...]:
        """Those of a report, but for the searches' and the ℓ∞ test's."""
        return Judgement(self.counts, self.families.criteria, self).findings

    @property
    def verdict(self) -> str:
        """The worst of any table."""
        return worst(result.verdict for result in self._results)

    def __str__(self) -> str:
        summary = [f"Verdict: {self.verdict}", *map(str, self.findings[:_FINDINGS_SHOWN]), *self.notes]
        return "\n\n".join(["\n".join(summary), *map(str, self._results)])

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

    @property
    def _results(self) -> list[Any]:
        return [result for section in SECTIONS for result in getattr(self, section)]
