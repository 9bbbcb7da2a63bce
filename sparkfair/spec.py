"""What to audit, validated before any data is read."""

from __future__ import annotations

import dataclasses
import math
import struct
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from itertools import pairwise
from numbers import Integral, Real
from typing import Any

from sparkfair.checks import column_name, given_fields
from sparkfair.errors import LimitError, OptionError, listing, unknown
from sparkfair.values import Key, Value, key_of, name_of, plain

MAX_ATTRIBUTES = 64
MAX_BINS = 100
SAMPLE = "(sample)"
"""The outcome column of two-sample counts: "A" takes the favorable side and "B" the other."""
DESIGN_SUFFIX = "_sample_design"
"""Added to the name of a stratified sample's weight column, it names the column that describes the strata."""


@dataclass(frozen=True)
class Spec:
    """The definition under which rows are counted. `sf.count` documents each field."""

    protected: tuple[str, ...]
    outcome: str | None = None
    favorable: tuple[Value, ...] = ()
    unfavorable: tuple[Value, ...] = ()
    missing: dict[str, tuple[Value, ...]] = field(default_factory=dict)
    ordered: dict[str, tuple[Value, ...]] = field(default_factory=dict)
    categorical: tuple[str, ...] = ()
    bins: dict[str, int | tuple[float, ...]] = field(default_factory=dict)
    recode: dict[str, tuple[tuple[Value, str | None], ...]] = field(default_factory=dict)
    frequency: str | None = None
    weight: str | None = None
    strata: tuple[str, ...] = ()
    stages: tuple[str, ...] = ()
    label: str | None = None
    label_favorable: tuple[Value, ...] = ()
    score: str | None = None
    cutoff: float | None = None
    probabilities: dict[str, dict[str, str]] = field(default_factory=dict)
    design: str | None = None
    """The design column of a stratified sample. Counting finds it in the data."""

    @classmethod
    def of(cls, **options: Any) -> Spec:
        """Build a spec from options as users write them, or from `to_dict`."""
        given = given_fields(cls, options)
        given.setdefault("protected", ())
        for name, value in given.items():
            if name in _READERS:
                given[name] = _READERS[name](name, value)
            elif name != "missing":
                given[name] = column_name(name, value)
        missing = given.pop("missing", {})
        spec = cls(**given)
        if not isinstance(missing, Mapping):
            missing = dict.fromkeys(spec.keys, missing)
        listed = {column: _values("missing", values) for column, values in missing.items()}
        spec = dataclasses.replace(spec, missing={c: v for c, v in listed.items() if v})
        spec._check_outcome()
        spec._check_columns()
        return spec

    def to_dict(self) -> dict[str, Any]:
        """The options that were set, as plain data that `Spec.of` reads back."""
        return {k: v for k, v in dataclasses.asdict(self).items() if v is not None and v not in ((), {})}

    def differences(self, other: Spec) -> list[str]:
        """One phrase for each option that differs."""
        mine, theirs = dataclasses.asdict(self), dataclasses.asdict(other)
        return [f"{k} is {v!r} in one and {theirs[k]!r} in the other" for k, v in mine.items() if v != theirs[k]]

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

    def missing_keys(self, column: str) -> set[Key]:
        return {None, *map(key_of, self.missing.get(column, ()))}

    def missing_numbers(self, column: str) -> list[float]:
        """The numbers that mean "not known" in a column."""
        return sorted(float(key) for key in self.missing_keys(column) if isinstance(key, int | float))

    def edges(self, column: str) -> tuple[float, ...]:
        """The values at which `column` must be cut exactly, however finely it is kept elsewhere."""
        bins = self.bins.get(column, ())
        cutoff = (self.cutoff,) if column == self.score and self.cutoff is not None else ()
        return tuple(sorted({*(() if isinstance(bins, int) else bins), *cutoff}))

    def float32_cutoff(self, column: str) -> float | None:
        """The float32 that is written as the cut-off and yet lies under it, as 0.7 does. It reaches the cut-off."""
        if column != self.score or self.cutoff is None or abs(self.cutoff) > 1e38:
            return None
        stored = struct.unpack("f", struct.pack("f", self.cutoff))[0]
        return stored if stored < self.cutoff == float(name_of(stored)) else None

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


def _sequence(value: Any) -> list[Any]:
    if isinstance(value, set | frozenset):
        return sorted(value, key=repr)
    return list(value) if isinstance(value, Iterable) and not isinstance(value, str) else [value]


def column_names(option: str, value: Any) -> tuple[str, ...]:
    """Read an option that takes one column name or several."""
    names = tuple(column_name(option, name) for name in _sequence(value))
    if twice := [name for name in dict.fromkeys(names) if names.count(name) > 1]:
        raise OptionError(f"`{option}` names {listing(twice)} twice.")
    return names


def _values(option: str, value: Any) -> tuple[Value, ...]:
    return tuple(plain(item) for item in _sequence(value))


def _number(option: str, value: Any) -> float:
    if isinstance(value, bool) or not isinstance(value, Real) or math.isnan(value):
        raise OptionError(f"`{option}` takes a number, not {value!r}.")
    return float(value)


def _by_column(option: str, value: Any, example: str) -> Iterable[tuple[str, Any]]:
    if not isinstance(value, Mapping):
        raise OptionError(f"`{option}` takes a mapping such as {example}, not {value!r}.")
    return value.items()


def _ordered(option: str, value: Any) -> dict[str, tuple[Value, ...]]:
    if not isinstance(value, Mapping):
        return dict.fromkeys(column_names(option, value), ())
    return {column: () if order is None else _values(option, order) for column, order in value.items()}


def _bins(option: str, value: Any) -> dict[str, int | tuple[float, ...]]:
    read: dict[str, int | tuple[float, ...]] = {}
    for column, bins in _by_column(option, value, "{'age': [40, 62]} or {'age': 4}"):
        if isinstance(bins, Integral):
            read[column], size = int(bins), int(bins)
        else:
            edges = tuple(edge for edge in (_number(option, e) for e in _sequence(bins)) if math.isfinite(edge))
            if any(a >= b for a, b in pairwise(edges)):
                raise OptionError(f"The bin edges of {column!r} must increase: {list(edges)}.")
            read[column], size = edges, len(edges) + 1
        if not 2 <= size <= MAX_BINS:
            raise OptionError(f"{column!r} needs from 2 to {MAX_BINS} bins, not {size}.")
    return read


def _recode(option: str, value: Any) -> dict[str, tuple[tuple[Value, str | None], ...]]:
    read = {}
    for column, names in _by_column(option, value, "{'sex': {1: 'Male', 2: 'Female'}}"):
        pairs = list(names.items()) if isinstance(names, Mapping) else _sequence(names)
        if not all(isinstance(pair, tuple | list) and len(pair) == 2 for pair in pairs):
            raise OptionError(f"`recode` of {column!r} maps each value to its name, such as {{1: 'Male'}}.")
        named = ((plain(raw), None if name is None else str(name)) for raw, name in pairs)
        read[column] = tuple(sorted(named, key=repr))
    return read


def _probabilities(option: str, value: Any) -> dict[str, dict[str, str]]:
    example = "{'race': {'White': 'p_white', 'Black': 'p_black'}}"
    return {
        name: {str(level): column_name(option, column) for level, column in _by_column(option, columns, example)}
        for name, columns in _by_column(option, value, example)
    }


_READERS = {
    **dict.fromkeys(("protected", "categorical", "strata", "stages"), column_names),
    **dict.fromkeys(("favorable", "unfavorable", "label_favorable"), _values),
    "ordered": _ordered,
    "bins": _bins,
    "recode": _recode,
    "cutoff": _number,
    "probabilities": _probabilities,
}
