"""The options that say what to count."""

from __future__ import annotations

import math
from collections.abc import Iterable, Mapping
from itertools import pairwise
from numbers import Integral
from typing import Any, ClassVar

from sparkfair.errors import OptionError
from sparkfair.options.declared import Kind, Option, Options, Read
from sparkfair.options.kinds import COLUMN, COLUMNS, VALUES, Names, Values, column_names, listed, number, refuse, whole
from sparkfair.values import Value, plain

MAX_BINS = 100
CELLS = whole(1, 2**31 - 2)
NO_RANKING = dict.fromkeys(
    ("select_top", "select_within"),
    "Only an audit ranks the rows, by `select_top` and `select_within`. Here, first compute a column that says who "
    "is in the top, and give that as the decision.",
)


def _by_column(option: str, value: Any, example: str) -> Iterable[tuple[str, Any]]:
    return value.items() if isinstance(value, Mapping) else refuse(option, f"a mapping such as {example}", value)


def _marks(option: str, value: Any) -> Any:
    return values_by_column(option, value) if isinstance(value, Mapping) else VALUES.read(option, value)


def values_by_column(option: str, value: Any) -> dict[str, tuple[Value, ...]]:
    pairs = _by_column(option, value, "{'state': ['NY', 'NJ']}")
    return {COLUMN.read(option, column): VALUES.read(option, values) for column, values in pairs}


_MARKS = Kind(_marks, "Sequence | Mapping[str, Sequence]", "marks")


def _ordered(option: str, value: Any) -> dict[str, tuple[Value, ...]]:
    if not isinstance(value, Mapping):
        return dict.fromkeys(column_names(option, value), ())
    return {column: () if order is None else VALUES.read(option, order) for column, order in value.items()}


def _point(option: str, value: Any) -> float:
    number().read(option, value)
    return float(value)


def _bins(option: str, value: Any) -> dict[str, int | tuple[float, ...]]:
    read: dict[str, int | tuple[float, ...]] = {}
    for column, bins in _by_column(option, value, "{'age': [40, 62]} or {'age': 4}"):
        if isinstance(bins, Integral):
            read[column], size = int(bins), int(bins)
        else:
            edges = tuple(edge for edge in (_point(option, e) for e in listed(bins)) if math.isfinite(edge))
            if any(a >= b for a, b in pairwise(edges)):
                raise OptionError(f"The bin edges of {column!r} must increase: {list(edges)}.")
            read[column], size = edges, len(edges) + 1
        if not 2 <= size <= MAX_BINS:
            raise OptionError(f"{column!r} needs from 2 to {MAX_BINS} bins, not {size}.")
    return read


def _recode(option: str, value: Any) -> dict[str, tuple[tuple[Value, str | None], ...]]:
    read = {}
    for column, names in _by_column(option, value, "{'sex': {1: 'Male', 2: 'Female'}}"):
        pairs = list(names.items()) if isinstance(names, Mapping) else listed(names)
        if not all(isinstance(pair, tuple | list) and len(pair) == 2 for pair in pairs):
            raise OptionError(f"`recode` of {column!r} maps each value to its name, such as {{1: 'Male'}}.")
        named = ((plain(raw), None if name is None else str(name)) for raw, name in pairs)
        read[column] = tuple(sorted(named, key=repr))
    return read


def _probabilities(option: str, value: Any) -> dict[str, dict[str, str]]:
    example = "{'race': {'White': 'p_white', 'Black': 'p_black'}}"
    return {
        name: {str(level): COLUMN.read(option, column) for level, column in _by_column(option, columns, example)}
        for name, columns in _by_column(option, value, example)
    }


def _one_or_two(option: str, value: Any) -> tuple[str | None, ...]:
    pair = value if isinstance(value, list | tuple) else (value, value)
    if len(pair) != 2:
        refuse(option, "one column, or one for each of the two samples", value)
    return tuple(None if name is None else COLUMN.read(option, name) for name in pair)


class Protected(Options):
    topic = "groups"
    protected: Names = Read(COLUMNS, "the columns that name groups", ())


class ValueOptions(Options):
    topic = "groups"
    missing: Option[Any] = Option(_MARKS, "more values that mean 'not known', in every column or by column", {})
    known: Option[Any] = Option(_MARKS, "values that are real, though they look like a mark for 'not known'", {})
    ordered: Read[Any, dict[str, tuple[Value, ...]]] = Read(
        Kind(_ordered, "Sequence[str] | Mapping[str, Sequence]", "ordered"),
        "columns to search by range, or by column the order of its text values",
        {},
    )
    categorical: Names = Read(COLUMNS, "numeric columns that are codes and not measurements", ())
    bins: Read[Mapping[str, Any], dict[str, int | tuple[float, ...]]] = Read(
        Kind(_bins, "Mapping[str, int | Sequence[float]]", "bins"),
        "how tables show a number: by column, the edges at which to cut it or a number of quantiles",
        {},
    )
    recode: Read[Mapping[str, Any], dict[str, tuple[tuple[Value, str | None], ...]]] = Read(
        Kind(_recode, "Mapping[str, Mapping]", "recode"),
        "by column, a name for each value: to name codes, or to join values under one name",
        {},
    )


class SizeOptions(Options):
    topic = "groups"
    frequency: Option[str | None] = Option(COLUMN, "the column that says how many people each row stands for")
    weight: Option[str | None] = Option(COLUMN, "the column of survey weights")


class DecisionOptions(Options):
    topic = "the decision"
    outcome: Option[str | None] = Option(COLUMN, "the column that holds the decision")
    favorable: Values = Read(VALUES, "the outcomes that are good for a person, or 'high' or 'low' with a cutoff", ())
    unfavorable: Values = Read(
        VALUES, "needed if the outcome has over two values; '' is a blank; the rest are left out", ()
    )
    label: Option[str | None] = Option(COLUMN, "the column that says who was truly qualified, for error rates")
    label_favorable: Values = Read(VALUES, "the label's value for qualified, if it is not the favorable outcome's", ())
    score: Option[str | None] = Option(COLUMN, "the column of a model's numeric score")
    cutoff: Option[float | None] = Option(Kind(_point, "float", "number"), "makes `score >= cutoff` the outcome")


class StrataOption(Options):
    topic = "the decision"
    strata: Names = Read(COLUMNS, "columns within which people are comparable, such as the job applied for", ())


class PersonOption(Options):
    topic = "the decision"
    person: Option[str | None] = Option(COLUMN, "the column that identifies a person, if one can have several rows")


class ContextOptions(StrataOption, PersonOption):
    stages: Names = Read(COLUMNS, "the earlier decisions of a funnel, in order", ())
    passing: Read[Mapping[str, Any], dict[str, tuple[Value, ...]]] = Read(
        Kind(values_by_column, "Mapping[str, Any]", "by column"),
        "by stage, the values that pass it, if they are not the favorable outcome's",
        {},
    )
    reached: Values = Read(
        VALUES, "a funnel in one column: the values of `outcome`, from the first step to the last", ()
    )
    selected: Option[str | None] = Option(
        COLUMN, "for a summary table: the column that says how many of a row's `frequency` had the favorable outcome"
    )
    probabilities: Read[Mapping[str, Mapping[str, str]], dict[str, dict[str, str]]] = Read(
        Kind(_probabilities, "Mapping[str, Mapping[str, str]]", "probabilities"),
        "membership given as probabilities: by attribute, the column of each level",
        {},
    )


class CellLimit(Options):
    topic = "groups"
    max_cells: Option[int] = Option(
        CELLS, "the most cells that Spark may send to the driver; more stay on the cluster", 1_000_000
    )


class DecisionByGroup(Protected, DecisionOptions, ValueOptions, SizeOptions):
    """What a call takes that has no use for strata, stages, people with several rows or probabilities."""

    refused: ClassVar = {
        **{name: f"This does not take `{name}`." for name in ContextOptions.declarations()},
        **NO_RANKING,
        "person": "This takes each row for a different person, so it cannot allow for a `person` who has several. "
        "Keep one row for each person, such as their latest, and drop `person`.",
    }


class Definition(Protected, DecisionOptions, ValueOptions, SizeOptions, ContextOptions):
    """All that decides the counts, but the rows."""


class CountOptions(Definition, CellLimit):
    pass


class TwoSampleOptions(Protected, ValueOptions, CellLimit):
    topic = "groups"
    frequency: Read[Any, tuple[str | None, ...]] = Read(
        Kind(_one_or_two, "str | tuple[str | None, str | None]", "sides"),
        "the column that says how many people each row stands for, or one for each table",
        (None, None),
    )
    weight: Read[Any, tuple[str | None, ...]] = Read(
        Kind(_one_or_two, "str | tuple[str | None, str | None]", "sides"),
        "the column of survey weights, or one for each table",
        (None, None),
    )

    refused: ClassVar = {
        name: f"Two samples are compared by their attributes alone: drop `{name}`."
        for name in Definition.declarations()
    }
