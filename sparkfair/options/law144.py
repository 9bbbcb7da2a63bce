"""The options of Local Law 144's tables, and of the summary that an employer publishes."""

from __future__ import annotations

import datetime
from typing import Any, ClassVar

from sparkfair.dates import Day, day_option, today
from sparkfair.errors import OptionError, listing
from sparkfair.options.analyses import Progress
from sparkfair.options.audit import LAW_144_METHOD
from sparkfair.options.counting import ContextOptions, DecisionOptions, SizeOptions, ValueOptions
from sparkfair.options.declared import Kind, Option, Options, Read
from sparkfair.options.kinds import ANYTHING, COLUMN, FLAG, VALUES, Values, choice
from sparkfair.options.presentation import WORDS, Heading
from sparkfair.values import key_of

_DAY = Kind(day_option, "str | date", "text")
_ALWAYS = ("tool", "audit_date", "distribution_date", "data_kind", "data_source", "data_explanation")
_OF_TEST_DATA = ("test_data_reason", "test_data_origin")


class Categories(DecisionOptions, ValueOptions, SizeOptions, ContextOptions):
    topic = "groups"
    sex: Option[str] = Option(COLUMN, "the column of sex categories", required=True)
    race: Option[str] = Option(COLUMN, "the column of race/ethnicity categories", required=True)
    exclude_small: Option[bool] = Option(FLAG, "give no ratio for categories under 2%, but still their counts", False)


class Law144Options(Categories):
    method: Option[str | None] = Option(
        LAW_144_METHOD,
        "scoring gives the rate of scores above the median; by default selection, if there is a decision",
    )
    data: Option[Any] = Option(
        ANYTHING, "the rows behind counts, if people repeat or there are over 4,096 distinct scores"
    )


class Statements(Options):
    """What the rows cannot tell. It is published word for word."""

    topic = "statements, which are published as you write them"
    tool: Option[str | None] = Option(WORDS, "the name of the tool that was audited")
    employer: Option[str | None] = Option(WORDS, "the employer or employment agency that uses it")
    auditor: Option[str | None] = Option(WORDS, "who conducted the audit")
    audit_date: Read[str | datetime.date, Day] = Read(_DAY, "the date of the bias audit")
    distribution_date: Read[str | datetime.date, Day] = Read(_DAY, "the date on which the tool's use began")
    data_kind: Option[str | None] = Option(
        choice("historical", "test"), "'historical' if the data was collected in real use of the tool, or else 'test'"
    )
    data_source: Option[str | None] = Option(WORDS, "where the data came from, and whose use of the tool it records")
    data_explanation: Option[str | None] = Option(WORDS, "what the data covers: who, when, and what a result means")
    test_data_reason: Option[str | None] = Option(WORDS, "why historical data was not used")
    test_data_origin: Option[str | None] = Option(WORDS, "how the test data was generated and obtained")
    exclusion_reason: Option[str | None] = Option(WORDS, "the auditor's justification for `exclude_small`")


class SummaryOptions(Categories, Statements, Heading, Progress):
    topic = "the decision"
    classes: Values = Read(VALUES, "in place of `favorable`, the groups into which the tool sorts people", ())
    favorable_scores: Option[str | None] = Option(
        choice("high", "low"), "which end of `score` is good, where `favorable` is of the outcome; by default high"
    )

    # These have no bearing on the rule's tables, so they are no options here.
    label = label_favorable = weight = probabilities = strata = stages = None  # type: ignore[assignment]
    passing = reached = ordered = bins = categorical = None  # type: ignore[assignment]
    refused: ClassVar = {
        "weight": "Local Law 144 tables count people: use all the rows, and no `weight`.",
        **dict.fromkeys(
            ("reached", "stages", "passing"),
            "The rule's tables are of one decision, the tool's. Give it as `outcome`, with every value that means "
            "getting past the tool in `favorable` and the others in `unfavorable`.",
        ),
        "method": "Drop `method`: a decision gives selection rates, a `score` gives scoring rates, and both give both.",
    }

    def __post_init__(self) -> None:
        super().__post_init__()
        self._check_results()
        self._check_statements()

    @property
    def selects(self) -> bool:
        return bool(self.outcome or self.selected) or self.cutoff is not None

    def _check_results(self) -> None:
        if not (self.selects or self.score):
            raise OptionError("Give the tool's results: `outcome` if it selects, `score` if it scores, or both.")
        if self.selected and self.score:
            raise OptionError("A summary table with `selected` has no row for each score: drop `score`.")
        if self.favorable_scores and not (self.score and self.outcome):
            raise OptionError("`favorable_scores` needs both `score` and `outcome`. With one, use `favorable`.")
        if not self.selects and self.favorable not in ((), ("high",), ("low",)):
            raise OptionError("With `score` alone, `favorable` is 'high' or 'low'. For selection rates give `outcome`.")
        if self.classes and (given := self.given("favorable", "unfavorable", "cutoff", "selected")):
            raise OptionError(f"Each of the `classes` is taken in turn as the selection: drop {listing(given)}.")
        if self.classes and (not self.outcome or len(set(map(key_of, self.classes))) < max(2, len(self.classes))):
            raise OptionError("`classes` takes two or more distinct values of `outcome`.")

    def _check_statements(self) -> None:
        needed = [*_ALWAYS, *_OF_TEST_DATA * (self.data_kind == "test"), *["exclusion_reason"] * self.exclude_small]
        if absent := [name for name in needed if getattr(self, name) is None]:
            lines = "".join(f"\n  `{name}`: {self.declarations()[name].help}" for name in absent)
            raise OptionError(f"The summary must state what only you can know (6 RCNY 5-301 to 5-303). Give:{lines}")
        if self.data_kind != "test" and (given := self.given(*_OF_TEST_DATA)):
            raise OptionError(f"The data is historical: drop {listing(given)}, or set `data_kind` to 'test'.")
        if self.exclusion_reason and not self.exclude_small:
            raise OptionError("`exclusion_reason` has no effect without `exclude_small`.")
        if self.audit_date and (self.audit_date - today()).days > 1:  # tomorrow has begun in some time zones
            raise OptionError(f"The `audit_date`, {self.audit_date}, is in the future. Give the day of the audit.")
