"""The options of amounts, controls and matched pairs."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any, ClassVar

from sparkfair.errors import OptionError, listing
from sparkfair.options.analyses import Criteria, Progress, Reference, SearchOptions, Seed
from sparkfair.options.counting import CellLimit, CountOptions, DecisionByGroup
from sparkfair.options.declared import Kind, Option, Options, Read
from sparkfair.options.kinds import AMOUNT, COLUMN, COLUMNS, FLAG, SHARE, Names, number, whole
from sparkfair.options.spec import Spec

_OF_DECISIONS = ("outcome", "unfavorable", "label", "score", "cutoff", "stages", "passing", "reached", "selected")
_OF_AMOUNTS = ("log", "amount_share", "amount_gap", "pay_transparency")


def _pay_columns(option: str, value: Any) -> Any:
    if not isinstance(value, Mapping) or set(value) - {"variable"} != {"sex", "men"}:
        raise OptionError(f"`{option}` takes sex=COLUMN and men=VALUE, and may take variable=COLUMN, not {value!r}.")
    for role in value.keys() - {"men"}:
        COLUMN.read(f"{option} {role}", value[role])
    return value


class Controls(Options):
    topic = "amounts and controls"
    controls: Names = Read(COLUMNS, "legitimate factors to hold equal: numbers, or categories if they are text", ())


class ModelOptions(Controls):
    amount: Option[str | None] = Option(
        COLUMN, "a number to audit in place of an outcome, such as pay or a price; `favorable` is 'high' or 'low'"
    )
    log: Option[bool] = Option(
        FLAG, "model the amount's logarithm, so that gaps are in percent, as is usual for pay", False
    )
    amount_share: Option[float] = Option(SHARE, "the largest gap in an amount that passes, as a share", 0.05)
    amount_gap: Option[float | None] = Option(AMOUNT, "the same in the amount's own units, in place of a share")
    expected: Option[str | None] = Option(
        COLUMN, "the column of what your own model expects of each row, for the search to compare with"
    )


class PayOptions(Options):
    topic = "amounts and controls"
    pay_transparency: Option[Mapping[str, Any] | None] = Option(
        Kind(_pay_columns, "Mapping[str, Any]", "pairs"),
        "the table of EU Directive 2023/970, article 9: sex=COLUMN men=VALUE [variable=COLUMN]",
    )


class Modelled(CountOptions, ModelOptions):
    """A definition of counts, with what a regression needs besides."""

    @property
    def needs_model(self) -> bool:
        return bool(self.amount or self.controls or self.expected)

    @property
    def model_columns(self) -> list[str]:
        """What a regression reads and a count does not."""
        return [name for name in (*self.controls, self.expected) if name]

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.amount and (given := self.given(*_OF_DECISIONS)):
            raise OptionError(f"An `amount` takes the place of a decision: drop {listing(given)}.")
        if not self.amount and (
            set_ := [name for name, value in self.given(*_OF_AMOUNTS).items() if value is not False]
        ):
            raise OptionError(f"{listing(set_)} has no effect without `amount`.")
        if self.needs_model and (given := self.given("probabilities", "selected")):
            raise OptionError(
                f"A regression needs each row's own group and outcome, so it cannot take {listing(given)}."
            )
        if self.log and (given := self.given("amount_gap", "expected")):
            raise OptionError(f"With `log`, gaps are in percent and not in the amount's units: drop {listing(given)}.")
        if self.amount_gap is not None and self.given("amount_share"):
            raise OptionError("Give `amount_share` or `amount_gap`, and not both.")
        taken = {*self.protected, self.amount, self.outcome, self.person, self.weight, self.frequency}
        if both := [name for name in self.controls if name in taken]:
            raise OptionError(
                f"{listing(both)} cannot be among the `controls`, being a protected attribute, the outcome, a weight "
                "or the person. Every protected attribute is in the model already."
            )

    def whole_spec(self) -> Spec:
        """The definition with the controls as strata and any amount as the outcome, so that value options apply."""
        if self.amount and self.favorable not in (("high",), ("low",)):
            raise OptionError(
                f"Say which end of {self.amount!r} is good for a person: favorable='high', as for pay, or "
                "favorable='low', as for a price."
            )
        strata = tuple(dict.fromkeys(self.strata + self.controls))
        return Spec.given_in(self, strata=strata, **({"outcome": self.amount} if self.amount else {}))

    def spec(self) -> Spec:
        """The definition without the controls."""
        whole = self.whole_spec()
        if not self.controls:
            return whole
        spec = whole.narrowed(self.protected + self.strata)
        spec.strata = self.strata
        return spec


class AdjustedOptions(Modelled, Criteria, SearchOptions, Seed, Progress):
    refused: ClassVar = {"features": "Give `controls`: the factors to hold equal."}


class PairOptions(DecisionByGroup, CellLimit, Controls, Reference, Progress):
    topic = "the pairs"
    strata: Names = Read(COLUMNS, "columns in which matched files must agree, such as the product", ())
    id: Option[str] = Option(COLUMN, "the column by which you find a file", required=True)
    group: Option[Any] = Option(
        Kind(lambda option, value: value, "Any", "levels"),
        "whose refusals to review: a level, or one by attribute",
        required=True,
    )
    cases: Option[int] = Option(whole(1, 1_000), "how many refused files to list", 25)
    matches: Option[int] = Option(whole(1, 100), "how many approved files to put beside each", 3)
    caliper: Option[float] = Option(
        number(0, 1), "how far under the refused file's chance of approval a match's may be", 0.1
    )

    def __post_init__(self) -> None:
        super().__post_init__()
        if not self.controls:
            raise OptionError("Give `controls`: the factors by which files are compared.")
        if self.frequency:
            raise OptionError("A row that stands for several people is no one's file: drop `frequency`.")
