"""The options of the other calls that are also commands."""

from __future__ import annotations

import datetime
import os
from collections.abc import Sequence
from typing import Any, ClassVar

from sparkfair.dates import DAY_FIRST, MONTH_FIRST, Day, day_option
from sparkfair.errors import OptionError
from sparkfair.options.analyses import Alpha, Confidence, Costs, Progress, Seed
from sparkfair.options.audit import FromCounts, FromRows
from sparkfair.options.counting import CELLS, CountOptions, DecisionByGroup
from sparkfair.options.declared import Kind, Option, Options, Read
from sparkfair.options.kinds import (
    AMOUNT,
    CHANCE,
    COLUMN,
    COLUMNS,
    FLAG,
    PATH,
    SHARE,
    Names,
    choice,
    column_names,
    refuse,
    span,
    whole,
)
from sparkfair.options.presentation import Name


def _day_columns(option: str, value: Any) -> tuple[str, ...]:
    names = column_names(option, value)
    return (
        names
        if len(names) in (1, 3)
        else refuse(option, "one column, or those of the year, the month and the day", value)
    )


_DAY = Kind(day_option, "str | date", "text")
_BASELINE_DAYS = 91


class Pages(Options):
    topic = "outputs (a PATH of - prints that form in place of the summary)"
    json: Option[str | None] = Option(PATH, "every figure, for programs")
    html: Option[str | None] = Option(PATH, "one self-contained page, for people")
    markdown: Option[str | None] = Option(PATH, "the page without its charts")


class Outputs(Pages):
    csv: Option[str | None] = Option(PATH, "every row of every table, for spreadsheets")
    tables: Option[str | None] = Option(PATH, "a folder or a catalog name for tidy tables of results")


class Days(Options):
    topic = "days"
    state: Option[str | os.PathLike[str]] = Option(
        PATH, "a folder for this audit's counts and history, to be guarded like the data", required=True
    )
    day: Names = Read(
        Kind(_day_columns, "str | Sequence[str]", "columns"),
        "the column or folder with each row's date, or those of its year, month and day",
        required=True,
    )
    day_format: Option[str | None] = Option(
        choice(MONTH_FIRST, DAY_FIRST), "how to read 01/02/2025, if no other date in the column shows it"
    )
    detect: Option[str] = Option(
        choice("files", "content"),
        "notice changes by files' sizes and times where possible, or by hashing rows",
        "files",
    )
    recount: Option[bool] = Option(FLAG, "ignore the stored counts, and accept another definition", False)


class Window(Days):
    window: Option[int | None] = Option(whole(1, 36_600), "how many days to audit; by default all")
    until: Read[str | datetime.date, Day] = Read(
        _DAY, "the last day: a date, today or yesterday (UTC); by default the newest"
    )
    drift: Option[bool] = Option(FLAG, "compare the window's people with those of the window before it", True)
    change_since: Read[str | datetime.date, Day] = Read(
        _DAY, "test whether any group has fared worse from this day on than before it, whatever the window"
    )
    baseline_from: Read[str | datetime.date, Day] = Read(
        _DAY, f"the first day of that test's baseline; by default {_BASELINE_DAYS} days before"
    )
    label_lag: Option[int] = Option(whole(0, 36_600), "leave the labels of this many latest days out, as pending", 0)

    @property
    def watched_from(self) -> Day:
        """The first day that the change test reads. Days before a short baseline still show how days differ."""
        if self.change_since is None:
            return None
        usual = datetime.date.fromordinal(max(1, self.change_since.toordinal() - _BASELINE_DAYS))
        return min(usual, self.baseline_from or usual)


class DailyOptions(Days, Name, CountOptions, Progress):
    pass


class NightlyOptions(Window, CountOptions, FromCounts):
    refused: ClassVar = {
        name: f"`{name}` needs the rows, and a nightly run keeps only counts. Use it in a plain audit."
        for name in FromRows.declarations()
    }

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.change_since is None and self.baseline_from:
            raise OptionError("Give `change_since`: the first day to watch. The days before it are the baseline.")
        if self.change_since and self.baseline_from and self.baseline_from >= self.change_since:
            raise OptionError("The baseline ends on the day before `change_since`. Give an earlier `baseline_from`.")
        if self.label_lag and self.label is None:
            raise OptionError("`label_lag` has no effect without `label`.")
        if self.window and self.label_lag >= self.window:
            raise OptionError("With this `label_lag`, no day of the window would have labels. Widen `window`.")


class SampleOptions(Confidence, Seed):
    topic = "the sample"
    strata: Names = Read(COLUMNS, "the columns whose combinations of values are the strata", ())
    size: Option[int | None] = Option(whole(1), "the rows to take from each stratum; a smaller one is kept whole")
    total: Option[int | None] = Option(whole(1), "the rows to take in all, shared in proportion to the strata")
    fraction: Option[float | None] = Option(SHARE, "the same, as a share of the rows")
    error: Option[float | None] = Option(CHANCE, "take enough to estimate a share in each stratum to ± this")
    min_size: Option[int | None] = Option(
        whole(1), "the fewest rows that a stratum gets of a total or a fraction: 30, or less if that is over half"
    )
    whole_nulls: Option[bool] = Option(FLAG, "keep whole the strata that have a null value", False, flag="sample-nulls")
    key: Names = Read(COLUMNS, "columns that identify a row, for the same sample under any partitioning", ())
    weight_column: Option[str] = Option(COLUMN, "the name of the added column of weights", "weight")

    def __post_init__(self) -> None:
        if len(self.given("size", "total", "fraction", "error")) != 1 or self.fraction == 0:
            raise OptionError(
                "Give exactly one of `size` (rows in each stratum), `total` or a `fraction` over 0 (shared in "
                "proportion), and `error` (the margin wanted in each stratum)."
            )
        if self.min_size is not None and self.total is None and self.fraction is None:
            raise OptionError("`min_size` is the least share of a `total` or a `fraction`. Give one, or drop it.")


class FavorableScores(Options):
    topic = "the search"
    favorable_scores: Option[str] = Option(
        choice("high", "low"), "high selects `score >= cutoff`, and low selects `score < cutoff`", "high"
    )


class AlternativesOptions(DecisionByGroup, Costs, FavorableScores, Alpha, Seed):
    topic = "the search"
    scores: Names = Read(COLUMNS, "the candidate scores", ())
    max_loss: Option[float] = Option(AMOUNT, "the most utility to give up: 0.01 is a point of accuracy", 0.01)
    selection_rate: Option[Sequence[float]] = Option(
        span(SHARE, SHARE), "the least and the most of all people that a cut-off may select", (0.0, 1.0)
    )
    min_size: Option[int] = Option(whole(0), "the fewest people in a group that the impact ratio covers", 30)
    max_cells: Option[int] = Option(CELLS, "the most cells that Spark may send to the driver", 4_000_000)
