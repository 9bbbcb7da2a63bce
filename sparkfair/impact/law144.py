"""`sf.local_law_144`: the tables that New York City's rule on bias audits (6 RCNY 5-301) asks for."""

from __future__ import annotations

import re
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from sparkfair.counts import AnyCounts, Counts, count_with
from sparkfair.errors import OptionError, listing, unknown
from sparkfair.impact import frames
from sparkfair.impact.comparisons import RateMeasure
from sparkfair.impact.criteria import Criteria
from sparkfair.impact.median import split_at_median
from sparkfair.impact.rates import Rates
from sparkfair.spec import Spec
from sparkfair.text import percent, printable, ratio_text
from sparkfair.values import name_of

_METHODS = ("selection", "scoring")
_EXCLUDED = "under 2% of the data, so left out of the impact ratios"
_MARKUP = re.compile(r"[\\`*_\[\]<>|&~$]")


def local_law_144(
    source: Any,
    *,
    sex: str,
    race: str,
    method: str | None = None,
    exclude_small: bool = False,
    data: Any = None,
    **options: Any,
) -> Law144:
    """Selection or scoring rates and impact ratios by sex, by race/ethnicity and by their intersection.

    Args:
        source: Anything that `sf.count` takes, or counts.
        sex: The column of sex categories.
        race: The column of race/ethnicity categories.
        method: "selection", or "scoring" for the rate of scores above the median of the whole sample. The
            default is "selection" if there is an outcome or a cut-off.
        exclude_small: Give no ratio for categories under 2%. Their counts and rates are still shown.
        data: The rows behind counts, needed for an exact median of over 4,096 distinct scores.
        options: Those of `sf.count`, such as `outcome` and `favorable`, or `score`.
    """
    if method not in (None, *_METHODS):
        raise OptionError(unknown("method", method, _METHODS))
    counts = None
    if isinstance(source, AnyCounts):
        if options:
            raise OptionError(f"Counts already have their definition: drop {listing(options)}.")
        counts = source.marginal([sex, race])
        spec = counts.spec
    else:
        if options.get("score") and options.get("outcome") is None and options.get("cutoff") is None:
            method, options = (
                method or "scoring",
                options | {"cutoff": 0, "favorable": options.get("favorable", "high")},
            )
            if method != "scoring":
                raise OptionError("Selection rates need `outcome` and `favorable`, or a `cutoff` for the score.")
        data, spec = source, Spec.of(**options | {"protected": [sex, race]})

    median, below = None, method == "scoring" and spec.cutoff is not None and spec.favorable == ("low",)
    if method == "scoring":
        counts, median = split_at_median(counts, data, spec.narrowed([sex, race]), below)
    elif counts is None:
        counts = count_with(data, spec).validated().marginal([sex, race])
    if counts.spec.weight:
        raise OptionError("Local Law 144 tables count people: use all the rows, not a sample, and no `weight`.")
    titles = {"Sex": (sex,), "Race/ethnicity": (race,), "Sex and race/ethnicity": (sex, race)}
    tables = tuple(Law144Table.of(counts, title, by, exclude_small) for title, by in titles.items())
    rows = counts.rows
    return Law144(method or "selection", median, below, rows.analyzed, rows.total - rows.analyzed, tables)


@dataclass(frozen=True, eq=False)
class Law144Table:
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
            "nobody in any category was selected": np.isnan(ratios),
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

    def to_dict(self) -> dict[str, Any]:
        return {
            "title": self.title,
            "by": list(self.by),
            "unknown": self.unknown,
            "groups": frames.records(self.groups),
        }


@dataclass(frozen=True, eq=False, repr=False)
class Law144(frames.Printed):
    method: str
    median: float | None
    below: bool
    """Whether low scores are favorable, so that the scoring rate counts those below the median."""
    assessed: int
    not_assessed: int
    """Rows with no outcome or score."""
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
            f"{self.not_assessed:,} more rows have no result from the tool and are left out.": self.not_assessed,
            f"The scoring rate is the share with a score {side} {name_of(self.median)}, the median of the whole "
            "sample.": self.median is not None,
            "Categories under 2% of the data have no impact ratio. The published summary must give the "
            "auditor's justification for leaving them out.": any(t.groups["excluded"].any() for t in self.tables),
        }
        return tuple(note for note, applies in notes.items() if applies)

    def __str__(self) -> str:
        shown = [f"{t.title} ({t.unknown:,} unknown)\n{self._shown(t).to_string(index=False)}" for t in self.tables]
        return "\n\n".join([*shown, "\n".join(self.notes)])

    def to_markdown(self) -> str:
        """The tables and their notes, ready to publish."""
        parts = []
        for table in self.tables:
            shown = self._shown(table)
            header, *body = ([_MARKUP.sub(r"\\\g<0>", cell) for cell in row] for row in [shown, *shown.to_numpy()])
            rows = [header, ["---"] * len(table.by) + ["---:"] * 4, *body]
            parts += [f"## {table.title}", "\n".join(f"| {' | '.join(row)} |" for row in rows)]
            parts.append(f"Not included because their category is unknown: {table.unknown:,}.")
        return "\n\n".join([*parts, *self.notes]) + "\n"

    def to_dict(self) -> dict[str, Any]:
        return {
            "method": self.method,
            "median": self.median,
            "below": self.below,
            "assessed": self.assessed,
            "unknown": self.unknown,
            "not_assessed": self.not_assessed,
            "tables": [table.to_dict() for table in self.tables],
            "notes": list(self.notes),
        }

    def _shown(self, table: Law144Table) -> pd.DataFrame:
        chosen = "Selected" if self.median is None else f"{'Below' if self.below else 'Above'} the median"
        headers = [*table.title.replace("and r", "and R").split(" and "), "Applicants", chosen]
        rows = []
        for *names, n, selected, rate, ratio, excluded, reason in table.groups.itertuples(index=False):
            written = "excluded" if excluded else f"undefined: {reason}" if reason else ratio_text(ratio, 0.8)
            rows.append([*map(printable, names), f"{n:,}", f"{selected:,}", percent(rate), written])
        return pd.DataFrame(rows, columns=[*headers, f"{self.method.capitalize()} rate", "Impact ratio"])
