"""Everything that an audit concludes, from everything that it measured."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property

from sparkfair.controls.amounts import Amounts
from sparkfair.controls.regression import Adjusted
from sparkfair.counts.counting import AnyCounts
from sparkfair.histograms.results import Linf
from sparkfair.impact.tables import Tables
from sparkfair.judging import omissions
from sparkfair.judging.controls import in_amounts, omitted, with_controls
from sparkfair.judging.decisions import in_decisions
from sparkfair.judging.finding import Finding, Sentence, ranked
from sparkfair.judging.merging import merged
from sparkfair.judging.models import in_models
from sparkfair.judging.searches import in_histograms, in_population, in_searches
from sparkfair.judging.sentences import Writer
from sparkfair.judging.shortfalls import in_shortfall, unsearched
from sparkfair.options.analyses import Criteria
from sparkfair.subgroups.population import Representation
from sparkfair.subgroups.results import Subgroups


@dataclass(frozen=True, eq=False)
class Judgement:
    """A part is None if it was not run."""

    counts: AnyCounts
    criteria: Criteria
    tables: Tables | None = None
    searches: Subgroups | None = None
    histograms: Linf | None = None
    census: Representation | None = None
    amounts: Amounts | None = None
    adjusted: Adjusted | None = None

    @cached_property
    def findings(self) -> tuple[Finding, ...]:
        writer, found = Writer(self.counts.spec, self.criteria, bool(self.amounts)), []
        if self.tables:
            found += [*in_decisions(self.tables, writer), *in_models(self.tables, writer)]
        if self.searches:
            found += in_searches(self.searches, writer)
        if self.histograms:
            found += in_histograms(self.histograms, writer)
        if self.amounts:
            found += in_amounts(self.amounts, self.counts, writer)
        if self.adjusted:
            found = list(with_controls(found, self.adjusted, writer))
            found += list(in_shortfall(self.adjusted, found, writer))
        findings = merged(found, self.counts, self.criteria)
        return ranked([*findings, *(in_population(self.census, writer) if self.census else ())])

    @cached_property
    def unmeasured(self) -> tuple[Sentence, ...]:
        gaps = list(omissions.in_tables(self.tables)) if self.tables else []
        if self.tables and self.tables.error_rates:
            gaps += omissions.in_labels(self.counts.blocks[0])
        if self.searches:
            gaps += omissions.in_searches(self.searches)
        if self.adjusted:
            gaps += unsearched(self.adjusted)
        return tuple(dict.fromkeys([*gaps, *omitted(self.amounts, self.adjusted)]))
