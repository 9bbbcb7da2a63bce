"""The options of an audit and of a comparison, for Python, the command line and YAML alike."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any, ClassVar

from sparkfair.errors import OptionError, listing
from sparkfair.options.adjusted import Modelled, ModelOptions, PayOptions
from sparkfair.options.analyses import (
    AGAINST,
    SUBGROUP,
    Confidence,
    Criteria,
    Delta,
    ManyTables,
    Progress,
    SearchOptions,
    SurveyOptions,
)
from sparkfair.options.counting import CountOptions, TwoSampleOptions
from sparkfair.options.declared import Kind, Option, Read
from sparkfair.options.gates import GATES, NIGHTLY, gates_of
from sparkfair.options.kinds import ANYTHING, COLUMN, COLUMNS, FLAG, Names, choice, number, refuse, whole
from sparkfair.options.presentation import Presentation

LAW_144_METHOD = choice("selection", "scoring")
_REFINES = {
    "ll144_exclude_small": "ll144",
    "population_frequency": "population",
    "sample_strata": "sample",
    "sample_key": "sample",
    "select_within": "select_top",
}
_OF_RATES = (
    *("by", "threshold", "parity", "odds_range", "risk_range", "top", "tolerance", "delta", "linf_subgroup"),
    *("linf_against", "ll144", "population", "features", "sample", "select_top"),
)


def _law_144(option: str, value: Any) -> Any:
    if not isinstance(value, Mapping) or set(value) - {"method"} != {"sex", "race"}:
        raise OptionError(f"`{option}` names two columns, as sex=COLUMN and race=COLUMN, not {value!r}.")
    for role, given in value.items():
        (LAW_144_METHOD if role == "method" else COLUMN).read(f"{option} {role}", given)
    return value


def _top(option: str, value: Any) -> Any:
    number(0, ends=False).read(option, value)
    return value if value < 1 or value == int(value) else refuse(option, "a whole number, or a share under 1", value)


_TOP = Kind(_top, "float", "number")


class ReportOptions(SurveyOptions, Delta, Confidence, Presentation, Progress):
    """What every report can be asked."""

    topic = "the run"
    linf_subgroup: Option[Any] = Option(SUBGROUP, "the subgroup for the ℓ∞ test; by default every level")
    suppress_below: Option[int | None] = Option(whole(1), "hide groups of fewer people than this in every output")
    fail_on: Option[str | Sequence[str] | None] = Option(
        GATES,
        "gates for exit code 3, as NAME[:ATTRIBUTE][LIMIT]: verdict, verdict:sex, 'impact_ratio<0.8', "
        "'true_positive_rate_gap>0.1' or 'rows<1000', and in a nightly run also new, change or drift",
    )

    def questions(self) -> dict[str, Any]:
        """The options that were given and that bear on the report's figures, but not on the counts."""
        others = {"progress", *CountOptions.declarations(), *Presentation.declarations()}
        return self.given(*(AuditOptions.declarations().keys() - others))

    @property
    def linf(self) -> dict[str, Any]:
        """The options of `sf.linf`."""
        own = self.given("delta", "confidence", "linf_subgroup", "linf_against")
        return {name.removeprefix("linf_"): value for name, value in own.items()}

    @property
    def population_search(self) -> dict[str, Any]:
        """For comparing two populations, to which `min_size` does not apply."""
        return {name: value for name, value in self.given(SearchOptions).items() if name != "min_size"}


class FromCounts(ManyTables, Criteria, ReportOptions):
    """What an audit can be asked that needs no rows."""

    topic = "further analyses"
    linf_against: Option[str] = Option(AGAINST, "whom the ℓ∞ test compares a subgroup with", "everyone")
    ll144: Option[Mapping[str, str] | None] = Option(
        Kind(_law_144, "Mapping[str, str]", "pairs"),
        "NYC Local Law 144 tables: sex=COLUMN race=COLUMN [method=scoring]",
    )
    ll144_exclude_small: Option[bool] = Option(FLAG, "give no ratio for their categories under 2%", False)
    population: Option[Any] = Option(ANYTHING._replace(form="path"), "a census to compare the rows with")
    population_frequency: Option[str | None] = Option(COLUMN, "the census column that counts people")
    segments: Names = Read(COLUMNS, "audit each model, version or region in these columns on its own too", ())

    def __post_init__(self) -> None:
        super().__post_init__()
        for name, needed in _REFINES.items():
            if getattr(self, name, None) and getattr(self, needed) is None:
                raise OptionError(f"`{name}` has no effect without `{needed}`.")
        if self.segments and self.suppress_below:
            raise OptionError(
                "What is hidden in one of the `segments` would follow from the others and the whole. Drop "
                "`suppress_below`, or publish one audit alone."
            )


class FromRows(ModelOptions, PayOptions):
    topic = "analyses of the rows"
    features: Names = Read(COLUMNS, "model features to rank as proxies and causes", ())
    select_top: Option[float | None] = Option(
        _TOP, "make the outcome being among so many of the best by `score` or, if under 1, that share of them"
    )
    select_within: Names = Read(COLUMNS, "the query or requisition within which `select_top` ranks", ())
    sample: Option[int | None] = Option(whole(1), "audit a stratified sample of this many rows from each stratum")
    sample_strata: Names = Read(COLUMNS, "the sample's strata; by default the outcome", ())
    sample_key: Names = Read(COLUMNS, "columns that identify a row, which make the sample repeatable", ())


class AuditOptions(Modelled, FromCounts, FromRows):
    def __post_init__(self) -> None:
        super().__post_init__()
        if self.person and self.sample is not None:
            raise OptionError("A sample is drawn row by row, so it cannot allow for `person`: drop `sample`.")
        if self.ll144 and self.sample is not None:
            raise OptionError("Local Law 144 tables count every person: drop `sample` or `ll144`.")
        if self.ll144 and self.person and self.segments:
            raise OptionError("To count each `person` once, `ll144` needs the rows: drop `segments`, or run it apart.")
        if self.amount:
            self._check_amount()
        if self.segments and (given := self.given("features", "sample", "amount", "controls", "expected")):
            raise OptionError(f"`segments` are audited from one count, and {listing(given)} needs the rows: drop one.")
        if self.select_top is not None:
            self._check_top()

    def _check_top(self) -> None:
        if not self.score or self.favorable not in (("high",), ("low",)):
            raise OptionError("`select_top` needs `score`, and favorable='high' or 'low' to say which end is the best.")
        sizes = ("weight", "frequency") if self.select_within or self.segments else ("weight",)
        if given := self.given("outcome", "cutoff", "unfavorable", "selected", *sizes):
            raise OptionError(f"`select_top` makes the outcome by ranking the rows: drop {listing(given)}.")

    def _check_amount(self) -> None:
        if given := self.given(*_OF_RATES):
            raise OptionError(f"An audit of an `amount` has no selection rates: drop {listing(given)}.")


class CompareOptions(TwoSampleOptions, ReportOptions):
    refused: ClassVar = {
        name: f"Two samples have no selection rates and are compared whole: drop {name!r}."
        for name in AuditOptions.declarations()
    }

    def __post_init__(self) -> None:
        super().__post_init__()
        if nightly := [str(gate) for gate in gates_of(self.fail_on) if gate.name in NIGHTLY]:
            raise OptionError(f"Only a nightly run can decide {listing(nightly)}. Use 'msd' or 'linf' here.")
