"""An outcome of several classes, such as approve, refer and decline: a table for each."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import Any

from sparkfair.counts import outcomes
from sparkfair.counts.counting import AnyCounts, on_counts
from sparkfair.counts.counts import Counts
from sparkfair.errors import LimitError, OptionError
from sparkfair.impact.membership import Membership
from sparkfair.impact.rates import Rates
from sparkfair.impact.ratios import Impact, disparate_impact
from sparkfair.meaning.lookup import ABSENT
from sparkfair.options.analyses import ImpactOptions
from sparkfair.result import Result
from sparkfair.schema import split_rows
from sparkfair.values import Value, key_of, name_of

MOST_CLASSES = 12
_FIGURES = (
    "n",
    "selected",
    "rate",
    "rate_low",
    "rate_high",
    "impact_ratio",
    "impact_ratio_low",
    "impact_ratio_high",
    "role",
)


@dataclass(frozen=True, eq=False, repr=False)
class OutcomeClasses(Result):
    """The classes need not be ordered, so a ratio far from 1 either way is of interest, and there are no verdicts."""

    section = "classes"

    tables: tuple[tuple[str, Impact], ...]
    """Each class's name, and its rates against the reference of the selection rates."""

    def to_dict(self) -> dict[str, Any]:
        tables = []
        for name, table in self.tables:
            rows = table.to_dict()["groups"]
            dropped = {key for _, figures in split_rows(rows[:1], table.by) for key in figures} - set(_FIGURES)
            groups = [{key: value for key, value in row.items() if key not in dropped} for row in rows]
            tables.append({"class": name, "by": list(table.by), "groups": groups})
        return {"confidence": self.tables[0][1].criteria.confidence, "tables": tables}


@on_counts(ImpactOptions)
def outcome_classes(counts: AnyCounts, options: ImpactOptions) -> OutcomeClasses:
    """How often each group had each value of the outcome, among all who had any."""
    if not (values := classes_of(counts)):
        raise OptionError("These counts have no column of outcomes with two values or more.")
    if len(values) > MOST_CLASSES:
        raise LimitError(f"The outcome has {len(values):,} values, and the limit is {MOST_CLASSES}. Join some of them.")
    return by_class(counts, [disparate_impact(counts, **options.given())])


def classes_of(counts: AnyCounts) -> list[Value]:
    """One spelling of each value of the outcome that is not blank."""
    spec = counts.spec
    if spec.outcome is None or spec.selected or spec.steps:
        return []
    column = counts.blocks[0].tally.columns[spec.outcome]
    present = outcomes.sides(spec.outcome, column, spec) != ABSENT
    values = sorted(
        (v for v, known in zip(column.values, present, strict=True) if known and key_of(v) is not None), key=name_of
    )
    distinct = list({key_of(value): value for value in values[::-1]}.values())[::-1]
    return distinct if len(distinct) > 1 else []


def by_class(counts: AnyCounts, selections: list[Impact]) -> OutcomeClasses:
    values, tables = classes_of(counts), []
    for selection in selections:
        own = counts.marginal([name for name in selection.by if name in counts.spec.attributes])
        for value in values:
            others = tuple(other for other in values if other is not value)
            members = Membership.of(
                Counts(replace(own.spec, favorable=(value,), unfavorable=others), own.tally), selection.by
            )
            rates = Rates.among(members, members.cells.favorable)
            tables.append((name_of(value), selection.alongside(rates, f"share {name_of(value)}", None)))
    return OutcomeClasses(tuple(tables))
