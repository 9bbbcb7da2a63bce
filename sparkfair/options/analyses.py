"""The options that several analyses share."""

from __future__ import annotations

import sys
from collections.abc import Callable, Mapping, Sequence
from typing import Any, ClassVar

from sparkfair.errors import OptionError
from sparkfair.options.declared import Kind, Option, Options
from sparkfair.options.kinds import (
    AMOUNT,
    ANYTHING,
    CHANCE,
    COLUMNS,
    FLAG,
    FUNCTION,
    SHARE,
    checked,
    choice,
    column_names,
    listed,
    number,
    refuse,
    span,
    whole,
)

DECISIONS = ("true_positive", "false_positive", "false_negative", "true_negative")
TableNames = Sequence[str | Sequence[str]]


def _tables(option: str, value: Any) -> Any:
    for table in listed(value):
        column_names(option, table)
    return listed(value)


def tables_in(by: TableNames) -> tuple[list[tuple[str, ...]], list[tuple[str, ...]]]:
    """The tables that `by` names, and the intersection that a plain list of several attributes means."""
    tables = [column_names("by", table) for table in by]
    is_plain = len(tables) > 1 and all(isinstance(table, str) for table in by)
    return tables, [column_names("by", by)] if is_plain else []


TABLES = Kind(_tables, "str | Sequence[str] | Sequence[Sequence[str]]", "tables")
SUBGROUP = checked(
    "a Rule, or a mapping such as {'sex': 'F'}",
    lambda value: isinstance(value, Mapping) or hasattr(value, "conditions"),
    "Rule | Mapping[str, Any]",
    "levels",
)
AGAINST = choice("everyone", "rest")


class Alpha(Options):
    topic = "tests"
    alpha: Option[float] = Option(CHANCE, "the chance of a false alarm in each family of tests", 0.05)


class Confidence(Options):
    topic = "tests"
    confidence: Option[float] = Option(CHANCE, "the level of intervals and margins", 0.95)


class Seed(Options):
    topic = "the run"
    seed: Option[int] = Option(whole(0), "for whatever is drawn at random", 0)


class Progress(Options):
    progress: Option[Callable[[str], None] | None] = Option(FUNCTION, "is told each step as it starts")

    def say(self, step: str) -> None:
        if self.progress:
            self.progress(step)


class Reference(Options):
    topic = "impact ratios"
    reference: Option[Any] = Option(
        ANYTHING._replace(form="levels"),
        "the group to compare with: a level, or one by attribute; by default the highest rate that is not small",
    )


class Criteria(Reference, Alpha, Confidence):
    """How a gap is judged. A figure exactly at a threshold passes."""

    threshold: Option[float] = Option(SHARE, "the lowest impact ratio that passes", 0.8)
    parity: Option[float] = Option(SHARE, "the largest difference in rates that is not flagged", 0.1)
    odds_range: Option[Sequence[float]] = Option(
        span(SHARE, number(1, sys.float_info.max)), "the odds ratios that are not flagged", (0.5, 2.0)
    )
    risk_range: Option[Sequence[float]] = Option(
        span(SHARE, number(1, sys.float_info.max)), "the risk ratios that are not flagged", (0.8, 1.25)
    )
    score_gap: Option[float] = Option(AMOUNT, "the largest standardized gap in scores that passes", 0.2)
    correction: Option[str] = Option(
        choice("holm", "bonferroni", "bh", "none"), "the correction for many tests", "holm"
    )
    small_size: Option[int] = Option(whole(0), "a group is small under this many people", 30)
    small_share: Option[float] = Option(SHARE, "a group is also small under this share of the known rows", 0.02)

    refused: ClassVar = {
        "min_size": "`min_size` limits the subgroups of a search. Give `small_size` for the size of a small group.",
        "min_share": "Give `small_share` for the share of the rows under which a group is small.",
    }

    def to_dict(self) -> dict[str, Any]:
        """The thresholds under their stored names. Each result names its own reference."""
        names = {"small_size": "min_size", "small_share": "min_share"}
        values = {names.get(name, name): getattr(self, name) for name in Criteria.declarations() if name != "reference"}
        return {name: list(value) if isinstance(value, tuple) else value for name, value in values.items()}


class OneTable(Options, kw_only=False):
    by: Option[str | Sequence[str] | None] = Option(
        COLUMNS, "an attribute, or several to cross; by default all the protected ones"
    )


class ImpactOptions(OneTable, Criteria):
    pass


class ManyTables(Options):
    topic = "impact ratios"
    by: Option[TableNames | None] = Option(
        TABLES,
        "the attributes to cross, each with a table of its own too; or a list of such lists, for exactly those tables",
    )


class SearchOptions(Alpha):
    topic = "subgroup search"
    value_sets: Option[bool] = Option(FLAG, "let a condition admit any set of an attribute's values", False)
    min_size: Option[int] = Option(whole(0), "the fewest people in a subgroup", 1)
    max_conditions: Option[int | None] = Option(whole(1), "the most conditions in a rule")
    time_limit: Option[float] = Option(number(0), "the seconds after which the best rule so far is given", 60)


class Tolerance(Options):
    topic = "subgroup search"
    tolerance: Option[float | None] = Option(CHANCE, "stop on proving that no discrepancy exceeds this")


class SurveyOptions(SearchOptions, Tolerance, Seed):
    top: Option[int] = Option(whole(1), "how many distinct subgroups to list", 1)


class Delta(Options):
    topic = "ℓ∞ test"
    delta: Option[float] = Option(SHARE, "the largest distance, and the largest excess, that passes", 0.1)


def _costs(option: str, value: Any) -> dict[str, float]:
    if not isinstance(value, Mapping):
        refuse(option, "a mapping such as {'false_positive': 5, 'false_negative': 1}", value)
    kinds, finite = choice(*DECISIONS), number(ends=False)
    costs = {kinds.read(option, kind): float(finite.read(option, cost)) for kind, cost in value.items()}
    for error, right in (("false_negative", "true_positive"), ("false_positive", "true_negative")):
        if costs.get(error, 0) <= costs.get(right, 0):
            raise OptionError(
                "In `costs`, each error must cost more than the right decision, or the best practice is to treat "
                "everyone alike. Give both `false_positive` and `false_negative`."
            )
    return costs


class Costs(Options):
    topic = "the search"

    costs: Option[Mapping[str, float] | None] = Option(
        Kind(_costs, "Mapping[str, float]", "costs"),
        "the cost of a false_positive and of a false_negative; by default, utility is accuracy",
    )
