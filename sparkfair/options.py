"""The options of an audit, defined once for Python, the command line and YAML."""

# ruff: noqa: RUF009 (the calls below are `dataclasses.field`)
from __future__ import annotations

import dataclasses
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from numbers import Integral
from typing import Any

from sparkfair.checks import check_flag, check_known, check_range
from sparkfair.errors import OptionError, unknown

IMPACT, SEARCH, LINF, FURTHER, RUN = "impact ratios", "subgroup search", "ℓ∞ test", "further analyses", "the run"
_REFINES = {
    "ll144_exclude_small": "ll144",
    "population_frequency": "population",
    "sample_strata": "sample",
    "sample_key": "sample",
}


def _option(topic: str, text: str, metavar: Any = None, **flag: Any) -> Any:
    """A field with the shape of its flag. None leaves the default to the analysis that takes it."""
    shape = {"metavar": metavar, **flag} if metavar else {"action": "store_const", "const": True}
    return dataclasses.field(default=None, metadata={"topic": topic, "flag": {"help": text, **shape}})


def _number(topic: str, text: str, kind: type = float) -> Any:
    return _option(topic, text, "N" if kind is int else "X", type=kind)


def _several(topic: str, text: str, metavar: str) -> Any:
    return _option(topic, text, metavar, nargs="+", action="extend")


def _range(text: str) -> Any:
    return _option(IMPACT, text, ("LOW", "HIGH"), nargs=2, type=float)


@dataclass(frozen=True)
class AuditOptions:
    """What to ask of the counts. The options of `sf.count` say what to count."""

    by: Sequence[Sequence[str]] | None = _option(
        IMPACT, "one table; repeat for more (default: each attribute, and intersections)", "COLUMN",
        nargs="+", action="append",
    )  # fmt: skip
    reference: Any = _several(IMPACT, "the group to compare with (default: the highest rate)", "COLUMN=VALUE")
    threshold: float | None = _number(IMPACT, "the lowest impact ratio that passes (default: 0.8)")
    parity: float | None = _number(IMPACT, "the difference in rates to flag (default: 0.1)")
    odds_range: Sequence[float] | None = _range("the odds ratios not to flag (default: 0.5 2)")
    risk_range: Sequence[float] | None = _range("the risk ratios not to flag (default: 0.8 1.25)")
    score_gap: float | None = _number(IMPACT, "the standardized score difference to flag (default: 0.2)")
    alpha: float | None = _number(IMPACT, "the significance level, of the search too (default: 0.05)")
    confidence: float | None = _number(IMPACT, "that of intervals and ℓ∞ margins (default: 0.95)")
    correction: str | None = _option(IMPACT, "for many tests: holm (default), bonferroni, bh or none", "METHOD")
    small_size: int | None = _number(IMPACT, "a group is small under this many people (default: 30)", int)
    small_share: float | None = _number(IMPACT, "or under this share of the known rows (default: 0.02)")

    value_sets: bool | None = _option(SEARCH, "let a condition admit any set of an attribute's values")
    min_size: int | None = _number(SEARCH, "the fewest people in a subgroup", int)
    max_conditions: int | None = _number(SEARCH, "the most conditions in a rule", int)
    top: int | None = _number(SEARCH, "how many distinct subgroups to list (default: 1)", int)
    time_limit: float | None = _number(SEARCH, "seconds, after which the best so far is given (default: 60)")
    tolerance: float | None = _number(SEARCH, "stop on proving that no discrepancy exceeds this")

    delta: float | None = _number(LINF, "the largest distance that passes (default: 0.1)")
    linf_subgroup: Any = _several(LINF, "the subgroup to test (default: every level)", "COLUMN=VALUE")
    linf_against: str | None = _option(LINF, "everyone (default) or rest", "WHOM")

    ll144: Mapping[str, str] | None = _several(
        FURTHER, "NYC Local Law 144 tables: sex=COLUMN race=COLUMN [method=scoring]", "KEY=VALUE"
    )
    ll144_exclude_small: bool | None = _option(FURTHER, "give no ratio for their categories under 2%%")
    features: Sequence[str] | None = _several(FURTHER, "model features to rank as proxies and causes", "COLUMN")
    population: Any = _option(FURTHER, "a census to compare the rows with", "DATA")
    population_frequency: str | None = _option(FURTHER, "the census column that counts people", "COLUMN")

    sample: int | None = _number(RUN, "audit a stratified sample of this many rows per stratum", int)
    sample_strata: Sequence[str] | None = _several(RUN, "the sample's strata (default: the outcome)", "COLUMN")
    sample_key: str | None = _option(RUN, "a unique column, which makes the sample repeatable", "COLUMN")
    seed: int | None = _number(RUN, "for the sample and the held-out estimate (default: 0)", int)
    suppress_below: int | None = _number(RUN, "hide groups of fewer people than this in every output", int)
    fail_on: Any = _several(RUN, "gates for exit code 3, such as verdict 'impact_ratio<0.8'", "GATE")

    @classmethod
    def of(cls, **options: Any) -> AuditOptions:
        """Check the options as far as is possible without data."""
        from sparkfair.spec import column_names

        check_known("option", options, NAMES)
        if (by := options.get("by")) is not None:
            tables = by if isinstance(by, list | tuple) else [by]
            options["by"] = tuple(dict.fromkeys(column_names("by", table) for table in tables))
        if options.get("features") is not None:
            options["features"] = column_names("features", options["features"])
        built = cls(**options)
        built._check()
        return built

    def given(self, *names: str, **renamed: str) -> dict[str, Any]:
        """Those of `names` (by default, all) that were set. `renamed` maps another keyword to a field."""
        fields = {name: name for name in names or (() if renamed else NAMES)} | renamed
        return {keyword: getattr(self, name) for keyword, name in fields.items() if getattr(self, name) is not None}

    @property
    def criteria(self) -> dict[str, Any]:
        limits = ("threshold", "parity", "odds_range", "risk_range", "score_gap")
        tests = ("alpha", "confidence", "correction")
        return self.given("reference", *limits, *tests, min_size="small_size", min_share="small_share")

    @property
    def search(self) -> dict[str, Any]:
        return self.given("value_sets", "min_size", "max_conditions", "time_limit", "alpha")

    @property
    def population_search(self) -> dict[str, Any]:
        """For comparing two populations, to which `min_size` does not apply."""
        return {name: value for name, value in self.search.items() if name != "min_size"}

    @property
    def linf(self) -> dict[str, Any]:
        return self.given("delta", "confidence", subgroup="linf_subgroup", against="linf_against")

    def _check(self) -> None:
        from sparkfair.impact.criteria import Criteria
        from sparkfair.judging import Gates
        from sparkfair.subgroups.options import SearchOptions

        Criteria.of(**self.criteria)
        SearchOptions.of(**self.search)
        Gates.of(self.fail_on or ())
        for name, value in self.given("delta", "tolerance").items():
            check_range(name, value, "a number from 0 to 1", 0, 1)
        for name, value in self.given("top", "sample", "suppress_below", "seed").items():
            least = int(name != "seed")
            check_range(name, value, f"a whole number of {least} or more", least, 2**63, Integral)
        for name, value in self.given("value_sets", "ll144_exclude_small").items():
            check_flag(name, value)
        if self.linf_against not in (None, "everyone", "rest"):
            raise OptionError(unknown("`linf_against`", self.linf_against, ["everyone", "rest"]))
        if self.ll144 is not None and not (
            isinstance(self.ll144, Mapping) and set(self.ll144) - {"method"} == {"sex", "race"}
        ):
            raise OptionError(f"`ll144` names two columns, as sex=COLUMN and race=COLUMN, not {self.ll144!r}.")
        for name, needed in _REFINES.items():
            if getattr(self, name) and getattr(self, needed) is None:
                raise OptionError(f"`{name}` has no effect without `{needed}`.")
        if self.ll144 and self.sample is not None:
            raise OptionError("Local Law 144 tables count every person: drop `sample` or `ll144`.")


NAMES = tuple(field.name for field in dataclasses.fields(AuditOptions))
FOR_TWO_SAMPLES = (
    *("alpha", "confidence", "value_sets", "min_size", "max_conditions", "top", "time_limit", "tolerance"),
    *("delta", "linf_subgroup", "seed", "suppress_below", "fail_on"),
)


def split(options: Mapping[str, Any]) -> tuple[AuditOptions, dict[str, Any]]:
    """Part the keywords of `sf.audit` into the audit's own and those of `sf.count`."""
    from sparkfair.spec import Spec

    counted = ["max_cells", *(field.name for field in dataclasses.fields(Spec))]
    check_known("option", options, [*counted, *NAMES])
    own = AuditOptions.of(**{name: value for name, value in options.items() if name in NAMES})
    return own, {name: value for name, value in options.items() if name in counted and value is not None}
