"""What to count, validated before any data is read, and the definitions that follow from one."""

from __future__ import annotations

import dataclasses
import itertools
import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any

from sparkfair.errors import LimitError, OptionError, listing, unknown
from sparkfair.options.counting import Definition, ValueOptions
from sparkfair.options.declared import Option, Options, Read
from sparkfair.options.kinds import COLUMN, COLUMNS, FLAG, Names
from sparkfair.text import Unit
from sparkfair.values import NO_ANSWER, NO_VALUE, Key, Value, float32_twin, key_of, name_of

MAX_ATTRIBUTES = 64
SAMPLE = "(sample)"
"""The outcome column of two-sample counts: "A" takes the favorable side and "B" the other."""
DESIGN_SUFFIX = "_sample_design"
"""Added to the name of a stratified sample's weight column, it names the column that describes the strata."""
PERSONAL = OWN_SHARE, OWN_MASS, OWN_FAVORABLE, OWN_UNFAVORABLE = (
    "(share of the person)",
    "(weight of the person's rows)",
    "(weight of the person's favorable rows)",
    "(weight of the person's unfavorable rows)",
)
"""The columns that take the place of `person` before rows are counted."""

_NO_FUNNEL: dict[str, Any] = dict.fromkeys(("stages", "passing", "reached"))


class Spec(Definition):
    """The definition under which rows are counted."""

    design: Option[str | None] = Option(COLUMN, "the design column of a stratified sample, which counting finds")
    nested: Names = Read(COLUMNS, "the attributes that are fields of a struct, which counting finds", ())
    partial: Option[bool] = Option(
        FLAG, "whether the rows are so few of a table that a group may look like an ID", False
    )
    repeats: Option[bool] = Option(FLAG, "whether some `person` has several rows, which counting finds", False)
    personal: Option[bool] = Option(FLAG, "whether the rows have the `PERSONAL` columns, to be summed", False)

    @classmethod
    def of(cls, **options: Any) -> Spec:
        """Build a spec from options as users write them, or from `to_dict`."""
        spec = cls(**options)
        spec._imply_outcome()
        for option in ("missing", "known"):
            given = getattr(spec, option)
            marks = given if isinstance(given, Mapping) else dict.fromkeys(spec.keys, given)
            setattr(spec, option, {column: values for column, values in marks.items() if values})
        spec._check_outcome()
        spec._check_columns()
        return spec

    @classmethod
    def given_in(cls, options: Options, **others: Any) -> Spec:
        """The definition among the options of a call."""
        return cls.of(**options.given(Definition, **others))

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Spec) and not self.differences(other)

    def to_dict(self) -> dict[str, Any]:
        """The options that were set, as plain data that `Spec.of` reads back."""
        values = {name: getattr(self, name) for name in self.declarations()}
        return {name: value for name, value in values.items() if value is not False and value not in (None, (), {})}

    def differences(self, other: Spec) -> list[str]:
        """One phrase for each option that differs."""
        pairs = {name: (getattr(self, name), getattr(other, name)) for name in self.declarations()}
        return [f"{name} is {a!r} in one and {b!r} in the other" for name, (a, b) in pairs.items() if a != b]

    @property
    def decision(self) -> str:
        """The column that the outcome is read from."""
        return str(self.outcome or self.score)

    @property
    def steps(self) -> tuple[str, ...]:
        """What a funnel's people must pass, in order and with the outcome last. Empty if there is no funnel."""
        if self.reached:
            return tuple(map(name_of, self.reached[1:]))
        return (*self.stages, self.decision) if self.stages else ()

    @property
    def two_sample(self) -> bool:
        return self.outcome == SAMPLE

    @property
    def uneven(self) -> bool:
        """Whether some rows tell less than others, through their weights or by being one person's."""
        return bool(self.weight or self.repeats)

    @property
    def unit(self) -> Unit:
        return Unit.of(self.to_dict())

    @property
    def qualified(self) -> str:
        """What makes a person qualified, in words."""
        return f"{self.label} is {' or '.join(map(name_of, self.label_favorable or self.favorable))}"

    @property
    def attributes(self) -> tuple[str, ...]:
        """The columns whose values name groups."""
        return tuple(dict.fromkeys(self.protected + self.strata))

    @property
    def keys(self) -> tuple[str, ...]:
        """The columns that rows are grouped by."""
        others = (self.outcome, *self.stages, self.label, self.score, self.design)
        return tuple(dict.fromkeys(self.attributes + tuple(c for c in others if c is not None)))

    @property
    def columns(self) -> tuple[str, ...]:
        """Every column that is read."""
        shares = (c for columns in self.probabilities.values() for c in columns.values())
        others = (self.frequency, self.weight, *shares, self.person, *(PERSONAL if self.personal else ()))
        return tuple(dict.fromkeys(c for c in (*self.keys, *others) if c not in (None, SAMPLE)))  # type: ignore[misc]

    def narrowed(self, by: Iterable[str]) -> Spec:
        """The same definition with only the attributes `by`."""
        kept = set(by)
        dropped = set(self.attributes) - kept
        per_column: dict[str, Any] = {
            option: {c: v for c, v in getattr(self, option).items() if c not in dropped}
            for option in ("missing", "known", "ordered", "bins", "recode")
        }
        for option in ("protected", "strata", "categorical", "nested"):
            per_column[option] = tuple(c for c in getattr(self, option) if c in kept)
        return dataclasses.replace(self, **per_column)

    def within(self, *columns: str) -> Spec:
        """The same definition, counted apart for each value of some more columns."""
        return dataclasses.replace(self, strata=(*self.strata, *columns), categorical=(*self.categorical, *columns))

    def by_segment(self, columns: Sequence[str]) -> Spec:
        if taken := [name for name in columns if name in self.columns]:
            raise OptionError(f"{listing(taken)} cannot be among the `segments` and have another role too.")
        return self.within(*columns)

    def decided_by(self, column: str, favorable: Value = 1, unfavorable: Value = 0) -> Spec:
        """The same groups, label and score, with the outcome in another column."""
        decision: dict[str, Any] = {"favorable": favorable, "unfavorable": unfavorable, "cutoff": None}
        return dataclasses.replace(self, outcome=column, **decision, **_NO_FUNNEL, selected=None)

    def with_sides(self, column: str) -> Spec:
        """With the outcome in a column of `Lookup.of_sides` codes, in which -1 is absent."""
        return dataclasses.replace(self.decided_by(column), missing=self.missing | {column: (-1,)})

    def with_codes(self, names: Mapping[str, Sequence[str]]) -> Spec:
        """With some attributes given as positions in a list of their groups' names."""
        plain = self.narrowed(name for name in self.attributes if name not in names)
        recode = plain.recode | {name: list(enumerate(groups)) for name, groups in names.items()}
        return dataclasses.replace(plain, protected=self.protected, strata=self.strata, recode=recode)

    def scored_by(self, column: str | None) -> Spec:
        return dataclasses.replace(self, score=column)

    def at_stage(self, position: int) -> Spec:
        """With one step of the funnel as the outcome. The last is the outcome itself."""
        if self.reached:
            return dataclasses.replace(self, favorable=self.reached[position + 1 :], unfavorable=self.reached[position])
        return dataclasses.replace(self, outcome=self.steps[position], stages=self.stages[:position])

    def without_model(self) -> Spec:
        return dataclasses.replace(self, label=None, score=None if self.cutoff is None else self.score)

    def cut_at(self, cutoff: float, favorable: str) -> Spec:
        """The same groups, with nothing but the score to decide."""
        others: dict[str, Any] = dict.fromkeys(("outcome", "unfavorable", "label", "probabilities", "selected"))
        return dataclasses.replace(self, cutoff=cutoff, favorable=favorable, **others, **_NO_FUNNEL)

    def sized_by(self, frequency: str | None, weight: str | None) -> Spec:
        return dataclasses.replace(self, frequency=frequency, weight=weight, design=None)

    def by_row(self, *, personal: bool = False) -> Spec:
        """With no regard to whose the rows are, or with the `PERSONAL` columns in place of `person`."""
        return dataclasses.replace(self, person=None, repeats=False, personal=personal)

    def with_repeats(self) -> Spec:
        return dataclasses.replace(self, repeats=True)

    def of_part(self) -> Spec:
        return dataclasses.replace(self, partial=True)

    def of_two_samples(self, by: Sequence[str]) -> Spec:
        """The attributes `by` alone, with the sample as the outcome."""
        own = self.narrowed(by)
        values = {name: getattr(own, name) for name in ValueOptions.declarations()}
        for option in ("missing", "known"):
            values[option] = {name: marks for name, marks in values[option].items() if name in by}
        return Spec(protected=by, weight=own.weight, repeats=own.repeats, **values).decided_by(SAMPLE, "A", "B")

    def sampled(self, design: str | None) -> Spec:
        """With the weights and the `design` of a stratified sample, if the data is one."""
        if design is None:
            return self
        if self.person:
            raise OptionError(
                "A stratified sample is drawn row by row, so it does not show which people have several. Audit all "
                "the rows with `person`."
            )
        weight = design.removesuffix(DESIGN_SUFFIX)
        if self.frequency or self.weight not in (None, weight):
            raise OptionError(
                f"The data is a stratified sample, whose weights are in {weight!r}. Multiply "
                f"{self.frequency or self.weight!r} into that column, and give neither `weight` nor `frequency`."
            )
        return dataclasses.replace(self, weight=weight, design=design)

    def declaring(self, codes: Iterable[str], orders: Mapping[str, Sequence[Value]]) -> Spec:
        """With more attributes `categorical` or `ordered`. What the user said of a column stands."""
        open_ = set(self.attributes).difference(self.categorical, self.ordered, self.bins, self.recode)
        ordered = self.ordered | {name: order for name, order in orders.items() if name in open_}
        categorical = (*self.categorical, *(name for name in codes if name in open_))
        return dataclasses.replace(self, ordered=ordered, categorical=categorical)

    def with_nested(self, names: Iterable[str]) -> Spec:
        return dataclasses.replace(self, nested=[name for name in names if name in self.attributes])

    def form(self, column: str) -> str:
        """Which of `NUMBER_FORMS` is a number in a column."""
        if column in self.categorical:
            return "code"
        return "measure" if column in self.columns and column not in self.attributes else "any"

    def key(self, column: str, value: Value) -> Key:
        return key_of(value, "code" if column in self.categorical else "any")

    def real_keys(self, column: str) -> set[Key]:
        """The values that the user has said are real: in `known`, or by giving them a name or a side."""
        named = [raw for raw, _ in self.recode.get(column, ())]
        sides = () if column in self.attributes else itertools.chain(*self.sides(column))
        return {self.key(column, value) for value in (*self.known.get(column, ()), *named, *sides)}

    def unknown_words(self, column: str) -> str:
        return NO_ANSWER if column in self.protected else NO_VALUE

    def missing_test(self, column: str) -> Callable[[Key], bool]:
        """Whether a key means "not known": it is blank, listed in `missing`, or a clear word for that."""
        listed, real, words = self.missing_keys(column), self.real_keys(column), re.compile(self.unknown_words(column))
        return lambda key: key in listed or (isinstance(key, str) and key not in real and bool(words.fullmatch(key)))

    def missing_keys(self, column: str) -> set[Key]:
        keys = {None, *(self.key(column, value) for value in self.missing.get(column, ()))}
        return keys | {float32_twin(key) for key in keys if isinstance(key, float)}

    def missing_numbers(self, column: str) -> list[float]:
        """The numbers that mean "not known" in a column."""
        return sorted(float(key) for key in self.missing_keys(column) if isinstance(key, int | float))

    def edges(self, column: str) -> tuple[float, ...]:
        """The values at which `column` must be cut exactly, however finely it is kept elsewhere."""
        bins = self.bins.get(column, ())
        cutoff = (self.cutoff,) if column == self.score and self.cutoff is not None else ()
        return tuple(sorted({*(() if isinstance(bins, int) else bins), *cutoff}))

    def sides(self, column: str) -> tuple[tuple[Value, ...], tuple[Value, ...]]:
        """The favorable and the unfavorable values that are named for a yes-or-no column."""
        if column in self.passing:
            return self.passing[column], ()
        if column == self.label and column != self.outcome and self.label_favorable:
            return self.label_favorable, ()
        return self.favorable, self.unfavorable

    def _imply_outcome(self) -> None:
        if self.selected:
            if (
                not self.frequency
                or self.outcome not in (None, self.selected)
                or self.cutoff is not None
                or self.stages
            ):
                raise OptionError(
                    "`selected` is for a summary table. Give `frequency`, the column with each row's total, and no "
                    "`outcome`, `cutoff` or `stages`."
                )
            self.outcome, self.favorable, self.unfavorable = self.selected, 1, 0
        if self.reached:
            if len(set(map(key_of, self.reached))) < max(3, len(self.reached)) or self.stages or not self.outcome:
                raise OptionError("`reached` takes three or more distinct values of `outcome`, in place of `stages`.")
            self.favorable = self.favorable or self.reached[-1]
            if list(map(key_of, self.favorable)) != [key_of(self.reached[-1])]:
                raise OptionError("With `reached`, the last step is the favorable outcome. Drop `favorable`.")
            self.unfavorable = self.reached[:-1]

    def _check_outcome(self) -> None:
        if self.cutoff is not None:
            if self.score is None or self.outcome is not None:
                raise OptionError("`cutoff` turns a score into the outcome: give `score`, and no `outcome`.")
            if self.favorable not in (("high",), ("low",)):
                raise OptionError(
                    "With `cutoff`, say which scores are good for a person: favorable='high' (at or "
                    "above the cut-off) or favorable='low' (below it)."
                )
            if self.label is not None and not self.label_favorable:
                raise OptionError(f"Give `label_favorable`: the value of {self.label!r} that means qualified.")
        elif self.outcome is None:
            raise OptionError("Give `outcome`, the column that holds the decision (or `score` and `cutoff`).")
        elif not self.favorable:
            raise OptionError(f"Give `favorable`: the value of {self.outcome!r} that is good for a person.")
        favorable = {key_of(value) for value in self.favorable}
        if both := [value for value in self.unfavorable if key_of(value) in favorable]:
            raise OptionError(f"{listing(both)} cannot be both favorable and unfavorable.")

    def _check_columns(self) -> None:
        if not self.protected and not self.probabilities:
            raise OptionError("Give at least one `protected` column.")
        if len(self.attributes) > MAX_ATTRIBUTES:
            raise LimitError(f"{len(self.attributes)} attributes were given; the limit is {MAX_ATTRIBUTES}.")
        if self.person and self.frequency:
            raise OptionError("A row that stands for several people has no one `person`: drop that or `frequency`.")
        if self.person in self.by_row().columns:
            raise OptionError(f"{self.person!r} cannot be the `person` and have another role too. Name an ID column.")
        for column in (self.outcome, self.label, self.score, self.frequency, self.weight):
            if column in self.attributes:
                raise OptionError(f"{column!r} cannot be an attribute as well: drop it from `protected` or `strata`.")
        for option in ("ordered", "categorical", "bins", "recode", "missing", "known", "passing"):
            allowed = {"missing": self.keys, "known": self.keys, "passing": self.stages}.get(option, self.attributes)
            for column in getattr(self, option):
                if column not in allowed:
                    raise OptionError(f"In `{option}`: " + unknown("attribute", column, allowed))
        for column in self.categorical:
            if column in self.ordered or column in self.bins:
                raise OptionError(f"{column!r} cannot be `categorical` and also have an order or bins.")
        for column in self.bins:
            if column in self.recode or self.ordered.get(column):
                raise OptionError(f"{column!r} has `bins`, which cut numbers: drop its `recode` or its order.")
