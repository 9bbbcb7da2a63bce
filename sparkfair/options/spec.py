"""What to count, validated before any data is read, and the definitions that follow from one."""

from __future__ import annotations

import dataclasses
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from sparkfair.errors import LimitError, OptionError, listing, unknown
from sparkfair.options.counting import Definition, ValueOptions
from sparkfair.options.declared import Option, Options
from sparkfair.options.kinds import COLUMN, FLAG
from sparkfair.values import Key, Value, float32_twin, key_of, name_of

MAX_ATTRIBUTES = 64
SAMPLE = "(sample)"
"""The outcome column of two-sample counts: "A" takes the favorable side and "B" the other."""
DESIGN_SUFFIX = "_sample_design"
"""Added to the name of a stratified sample's weight column, it names the column that describes the strata."""


class Spec(Definition):
    """The definition under which rows are counted."""

    design: Option[str | None] = Option(COLUMN, "the design column of a stratified sample, which counting finds")
    partial: Option[bool] = Option(
        FLAG, "whether the rows are so few of a table that a group may look like an ID", False
    )

    @classmethod
    def of(cls, **options: Any) -> Spec:
        """Build a spec from options as users write them, or from `to_dict`."""
        spec = cls(**options)
        marks = spec.missing if isinstance(spec.missing, Mapping) else dict.fromkeys(spec.keys, spec.missing)
        spec.missing = {column: values for column, values in marks.items() if values}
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
    def two_sample(self) -> bool:
        return self.outcome == SAMPLE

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
        amounts = (c for c in (self.frequency, self.weight, *shares) if c is not None)
        return tuple(dict.fromkeys(c for c in (*self.keys, *amounts) if c != SAMPLE))

    def narrowed(self, by: Iterable[str]) -> Spec:
        """The same definition with only the attributes `by`."""
        kept = set(by)
        dropped = set(self.attributes) - kept
        per_column: dict[str, Any] = {
            option: {c: v for c, v in getattr(self, option).items() if c not in dropped}
            for option in ("missing", "ordered", "bins", "recode")
        }
        for option in ("protected", "strata", "categorical"):
            per_column[option] = tuple(c for c in getattr(self, option) if c in kept)
        return dataclasses.replace(self, **per_column)

    def within(self, *columns: str) -> Spec:
        """The same definition, counted apart for each value of some more columns."""
        return dataclasses.replace(self, strata=(*self.strata, *columns), categorical=(*self.categorical, *columns))

    def decided_by(self, column: str, favorable: Value = 1, unfavorable: Value = 0) -> Spec:
        """The same groups, label and score, with the outcome in another column."""
        decision: dict[str, Any] = {"favorable": favorable, "unfavorable": unfavorable, "stages": (), "cutoff": None}
        return dataclasses.replace(self, outcome=column, **decision)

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
        steps = (*self.stages, self.decision)
        return dataclasses.replace(self, outcome=steps[position], stages=steps[:position])

    def without_model(self) -> Spec:
        return dataclasses.replace(self, label=None, score=None if self.cutoff is None else self.score)

    def cut_at(self, cutoff: float, favorable: str) -> Spec:
        """The same groups, with nothing but the score to decide."""
        others: dict[str, Any] = dict.fromkeys(("outcome", "unfavorable", "label", "stages", "probabilities"))
        return dataclasses.replace(self, cutoff=cutoff, favorable=favorable, **others)

    def sized_by(self, frequency: str | None, weight: str | None) -> Spec:
        return dataclasses.replace(self, frequency=frequency, weight=weight, design=None)

    def of_part(self) -> Spec:
        return dataclasses.replace(self, partial=True)

    def of_two_samples(self, by: Sequence[str]) -> Spec:
        """The attributes `by` alone, with the sample as the outcome."""
        own = self.narrowed(by)
        values = {name: getattr(own, name) for name in ValueOptions.declarations()}
        values["missing"] = {name: marks for name, marks in own.missing.items() if name in by}
        return Spec(protected=by, weight=own.weight, **values).decided_by(SAMPLE, "A", "B")

    def sampled(self, design: str | None) -> Spec:
        """With the weights and the `design` of a stratified sample, if the data is one."""
        if design is None:
            return self
        weight = design.removesuffix(DESIGN_SUFFIX)
        if self.frequency or self.weight not in (None, weight):
            raise OptionError(
                f"The data is a stratified sample, whose weights are in {weight!r}. Multiply "
                f"{self.frequency or self.weight!r} into that column, and give neither `weight` nor `frequency`."
            )
        return dataclasses.replace(self, weight=weight, design=design)

    def missing_keys(self, column: str) -> set[Key]:
        keys = {None, *map(key_of, self.missing.get(column, ()))}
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
        if column == self.label and column != self.outcome and self.label_favorable:
            return self.label_favorable, ()
        return self.favorable, self.unfavorable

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
        for column in (self.outcome, self.label, self.score, self.frequency, self.weight):
            if column in self.attributes:
                raise OptionError(f"{column!r} cannot be an attribute as well: drop it from `protected` or `strata`.")
        for option in ("ordered", "categorical", "bins", "recode", "missing"):
            allowed = self.keys if option == "missing" else self.attributes
            for column in getattr(self, option):
                if column not in allowed:
                    raise OptionError(f"In `{option}`: " + unknown("attribute", column, allowed))
        for column in self.categorical:
            if column in self.ordered or column in self.bins:
                raise OptionError(f"{column!r} cannot be `categorical` and also have an order or bins.")
        for column in self.bins:
            if column in self.recode or self.ordered.get(column):
                raise OptionError(f"{column!r} has `bins`, which cut numbers: drop its `recode` or its order.")
