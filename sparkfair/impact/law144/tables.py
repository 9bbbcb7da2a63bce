"""`sf.local_law_144`: the tables that New York City's rule on bias audits (6 RCNY 5-301) asks for."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from sparkfair.counts.counting import AnyCounts, checked_counts, count_with
from sparkfair.counts.counts import Counts
from sparkfair.counts.doubts import refuse_doubts
from sparkfair.counts.people import once_each
from sparkfair.display.render.exports import blocks_markdown
from sparkfair.display.sections.context import published_law_144
from sparkfair.display.sections.law144 import EVER_SELECTED
from sparkfair.engines.dataset import Dataset
from sparkfair.errors import OptionError, listing
from sparkfair.impact import frames
from sparkfair.impact.comparisons import RateMeasure
from sparkfair.impact.law144.median import split_at_median
from sparkfair.impact.rates import Rates
from sparkfair.options.analyses import Criteria
from sparkfair.options.counting import Definition
from sparkfair.options.declared import takes
from sparkfair.options.law144 import Law144Options
from sparkfair.options.spec import Spec
from sparkfair.result import Result, Stored
from sparkfair.schema import Law144Data
from sparkfair.values import name_of

_EXCLUDED = "under 2% of the data, so left out of the impact ratios"


@takes(Law144Options)
def local_law_144(source: Any, options: Law144Options) -> Law144:
    """Selection or scoring rates and impact ratios by sex, by race/ethnicity and by their intersection.

    `source` is anything that `sf.count` takes, or counts. With `person`, each person is counted once.
    """
    sex, race, method, data, counts = options.sex, options.race, options.method, options.data, None
    counting = options.given(Definition)
    if isinstance(source, AnyCounts):
        if counting:
            raise OptionError(f"Counts already have their definition: drop {listing(counting)}.")
        counts = source.marginal([sex, race]).with_codes([sex, race])
        spec = counts.spec
    else:
        if options.score and options.outcome is None and options.cutoff is None:
            if method == "selection":
                raise OptionError("Selection rates need `outcome` and `favorable`, or a `cutoff` for the score.")
            method, counting = "scoring", {"cutoff": 0, "favorable": "high"} | counting
        data, spec = source, Spec.of(**counting, protected=[sex, race]).declaring([sex, race], {})
    median, below = None, method == "scoring" and spec.cutoff is not None and spec.favorable == ("low",)
    _refuse_weights(spec)
    rule, spec = _counting_rule(spec, method), spec.narrowed([sex, race])
    if spec.person and (counts is None or spec.repeats):
        counts, (data, spec) = None, _people(data, spec, method, below)
    if method == "scoring":
        counts, median = split_at_median(counts, data, spec.by_row(), below)
        if not isinstance(source, AnyCounts):
            refuse_doubts(counts)
    elif counts is None:
        counts = checked_counts(count_with(data, spec)).marginal([sex, race])
    _refuse_weights(counts.spec)  # counting finds those of a stratified sample
    titles = {"Sex": (sex,), "Race/ethnicity": (race,), "Sex and race/ethnicity": (sex, race)}
    tables = tuple(Law144Table.of(counts, title, by, options.exclude_small) for title, by in titles.items())
    rows = counts.rows
    left_out = rows.total - rows.analyzed, rows.other_outcome
    return Law144(method or "selection", median, below, rows.analyzed, *left_out, rule, tables)


def _people(data: Any, spec: Spec, method: str | None, below: bool) -> tuple[Dataset, Spec]:
    if data is None:
        raise OptionError("Some people in these counts have several rows. To count each once, give the rows as `data`.")
    scored = method == "scoring" and spec.score
    people, spec = once_each(data, spec.cut_at(0, "low" if below else "high") if scored else spec.without_model())
    _refuse_weights(spec)
    return people, spec


def _counting_rule(spec: Spec, method: str | None) -> str | None:
    if not spec.person:
        return None if spec.frequency else "Each row of the data is counted as one person."
    result = "with their best score" if method == "scoring" else EVER_SELECTED
    return (
        f"Someone who was assessed more than once is counted once, {result}. Their category is unknown if their "
        "records give none, or disagree."
    )


def _refuse_weights(spec: Spec) -> None:
    if spec.weight:
        raise OptionError("Local Law 144 tables count people: use all the rows, not a sample, and no `weight`.")


@dataclass(frozen=True, eq=False)
class Law144Table(Stored):
    title: str
    by: tuple[str, ...]
    unknown: int
    """The people assessed who are not in this table because a category of theirs is unknown."""
    groups: pd.DataFrame

    @classmethod
    def of(cls, counts: Counts, title: str, by: tuple[str, ...], exclude_small: bool) -> Law144Table:
        rates = Rates.of(counts, by)
        known = ~rates.missing
        # Of the table's own people: a category under 2% of them is also under 2% of all who were assessed.
        excluded = known & (50 * rates.n < rates.n[known].sum()) & exclude_small
        included = np.flatnonzero(known & ~excluded)
        # The rule compares with the highest rate, however small that category is.
        highest = included[rates.rate[included].argmax()] if len(included) else 0
        everyone = np.arange(len(rates))
        ratios = RateMeasure(rates, Criteria()).ratios(everyone, np.full(len(rates), highest))
        obstacles = {
            _EXCLUDED: excluded,
            "there are not two known groups to compare": np.full(len(rates), len(included) < 2),
            "every category's rate is 0": np.isnan(ratios),
        }
        reason = frames.first_reason(obstacles)
        columns = {
            "n": rates.n,
            "selected": rates.selected,
            "rate": rates.rate,
            "impact_ratio": np.where(pd.isna(reason), ratios, np.nan),
            "excluded": excluded,
            "reason": reason,
        }
        groups = frames.frame(rates.names[known], {name: values[known] for name, values in columns.items()})
        return cls(title, by, int(rates.n[~known].sum()), groups)


@dataclass(frozen=True, eq=False, repr=False)
class Law144(Result):
    section, form = "ll144", Law144Data

    method: str
    median: float | None
    below: bool
    """Whether low scores are favorable, so that the scoring rate counts those below the median."""
    assessed: int
    not_assessed: int
    """Rows with no score, or with no outcome that is favorable or unfavorable."""
    other_outcome: int
    """Those of them that have some other outcome."""
    counting: str | None
    """How rows were taken for people, unless the data said how many each stands for."""
    tables: tuple[Law144Table, ...]
    """Sex, race/ethnicity, and their intersection."""

    @property
    def unknown(self) -> int:
        """The people assessed whose sex or race/ethnicity is unknown."""
        return self.tables[-1].unknown

    @property
    def notes(self) -> tuple[str, ...]:
        side = "below" if self.below else "above"
        notes = {
            f"The tool assessed {self.assessed:,} people. Sex or race/ethnicity is unknown for {self.unknown:,}.": True,
            str(self.counting): self.counting,
            f"{self.not_assessed:,} more have no result to count, and are left out.": self.not_assessed,
            f"The scoring rate is the share with a score {side} {name_of(self.median)}, the median of the whole "
            "sample.": self.median is not None,
            "Categories under 2% of the data have no impact ratio. The published summary must give the "
            "auditor's justification for leaving them out.": any(t.groups["excluded"].any() for t in self.tables),
        }
        return tuple(note for note, applies in notes.items() if applies)

    def to_markdown(self) -> str:
        """The tables and their notes, ready to publish."""
        return blocks_markdown(published_law_144(self.as_report()["ll144"]))
