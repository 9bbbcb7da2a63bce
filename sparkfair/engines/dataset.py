"""The one interface to rows, so that whatever reads them is written once for Spark and for this process."""

from __future__ import annotations

import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
import pandas as pd

from sparkfair.engines.matrix import Matrix
from sparkfair.engines.tally import Tally
from sparkfair.errors import OptionError
from sparkfair.io.columns import matches, resolve
from sparkfair.meaning.arithmetic import Arithmetic
from sparkfair.meaning.lookup import Lookup
from sparkfair.meaning.numbers import Numbers
from sparkfair.options.spec import Spec
from sparkfair.values import Value

if TYPE_CHECKING:
    from sparkfair.engines.spark.rows import SparkRows

MOST_TALLIED = 10_000
MAX_STRATA = 20_000
FIRST_ROWS = 2_000


class Strata(NamedTuple):
    """The rows by their values of some columns."""

    ids: list[int]
    rows: np.ndarray
    null: np.ndarray
    """Whether each stratum has a null value."""
    take: Callable[[np.ndarray, Mapping[str, list[Any]]], Any]
    """Draws so many rows from each, and adds columns that have a value for each."""


class Dataset(Arithmetic, ABC):
    """Rows, and expressions over them: numpy arrays or Spark columns.

    A missing number is NaN or null. It passes through arithmetic, and a comparison with it is not true.
    """

    frame: Any
    """A pandas or Spark DataFrame."""
    columns: list[str]
    design: str | None = None
    """The design column, if the source is a stratified sample."""
    nested: Sequence[str] = ()
    """The columns that are fields of a struct in the source."""

    def defining(self, spec: Spec) -> Spec:
        """`spec` with what the source itself declares. A part of a table has its whole's definition already."""
        spec = spec.sampled(self.design)
        return spec if spec.partial else spec.declaring(*self.declared(spec.attributes)).with_nested(self.nested)

    def declared(self, names: Sequence[str]) -> tuple[list[str], dict[str, Sequence[Value]]]:
        """The columns whose type says that they are codes, and those whose type gives an order, with that order."""
        return [], {}

    def actual(self, name: str) -> str:
        """The column that `name` refers to."""
        return resolve([name], self.columns)[name]

    def has(self, name: str) -> bool:
        return bool(matches(name, self.columns))

    def added(self, outputs: Mapping[str, Any]) -> Any:
        """A frame with new columns."""
        for name in filter(self.has, outputs):
            raise OptionError(f"The data already has a column {name!r}. Drop it, or give another name in `output`.")
        return self.replaced(outputs)

    def only(self, names: Iterable[str]) -> Dataset:
        return self.selected({name: self.raw(name) for name in names})

    def number(self, name: str, numbers: Numbers | None = None) -> Any:
        """A column as finite doubles."""
        x = self.floats(name, numbers or Numbers())
        return self.where(self.abs(x) < math.inf, x, None)

    def decision(self, selected: Any, known: Any = None) -> Any:
        """1 or 0, and missing where the number `known` is."""
        decided = self.where(selected, 1.0, 0.0)
        return decided if known is None else self.where(known > -math.inf, decided, None)

    @abstractmethod
    def tally(self, spec: Spec, max_cells: int, sample: str | None = None) -> Tally | SparkRows:
        """Count, as the side `sample` of a comparison if there is one. Past `max_cells`, Spark keeps the rows."""

    @abstractmethod
    def once(self, columns: Sequence[str]) -> Dataset:
        """At least these columns, to be read several times: a costly or random plan then runs only once."""

    @abstractmethod
    def collected(self) -> pd.DataFrame:
        """All the rows, which must be few."""

    @abstractmethod
    def replaced(self, outputs: Mapping[str, Any]) -> Any:
        """A frame with columns set, whether or not they exist."""

    @abstractmethod
    def without(self, names: Sequence[str]) -> Any:
        """A frame that lacks these columns."""

    @abstractmethod
    def selected(self, columns: Mapping[str, Any]) -> Dataset:
        """Only these expressions."""

    @abstractmethod
    def stacked(self, kept: Mapping[str, Any], parts: Iterable[Mapping[str, Any]], index: str) -> Iterator[Dataset]:
        """The `kept` columns beside each of `parts` and its number: all in one pass on Spark, and else one by one."""

    @abstractmethod
    def raw(self, name: str) -> Any: ...

    @abstractmethod
    def constant(self, value: float) -> Any: ...

    @abstractmethod
    def unless(self, condition: Any, name: str) -> Any:
        """A column's values, in a type that any other column's can be stacked with, or missing under `condition`."""

    @abstractmethod
    def floats(self, name: str, numbers: Numbers) -> Any: ...

    @abstractmethod
    def code(self, lookup: Lookup) -> Any: ...

    @abstractmethod
    def seen_code(self, lookup: Lookup) -> Any:
        """`code` for a column whose every value was counted, of which there may be thousands."""

    @abstractmethod
    def first_words(self, names: Sequence[str]) -> dict[str, list[Value]]:
        """For each of these columns whose type is not a number's, the values in its first rows."""

    @abstractmethod
    def blank(self, name: str) -> Any:
        """Whether a column is null, NaN or nothing but spaces."""

    @abstractmethod
    def identities(self, name: str) -> Any:
        """A whole number for each value of a column that says who a person is. No row may lack one."""

    @abstractmethod
    def totals_within(self, identities: Any, values: Sequence[Any]) -> list[Any]:
        """For each row, the sums of `values` over the rows with the same one of `identities`."""

    @abstractmethod
    def greatest_within(self, identities: Any, columns: Mapping[str, Any]) -> Dataset:
        """One row for each of `identities`, with the greatest number that its rows have in each column, if any."""

    @abstractmethod
    def matrix(self, columns: Mapping[str, Any], kept: Any) -> Matrix:
        """These expressions in the rows that meet the condition `kept`, for a regression."""

    @abstractmethod
    def position(self, keys: np.ndarray, space: int, key: Any) -> Any:
        """Where each `key` (below `space`) stands in `keys`, or `len(keys)`."""

    @abstractmethod
    def search(self, knots: np.ndarray, row: Any, x: Any) -> Any:
        """The flat index of the last knot at or below `x` in a sorted `row`, or of its first. Width is 2**k."""

    @abstractmethod
    def ranked(self, x: Any, within: Sequence[Any]) -> tuple[Any, Any]:
        """Among the rows that are equal in all of `within`: how many have a lower number `x`, and how many have any."""

    @abstractmethod
    def softmax(self, inputs: Sequence[Any], slopes: np.ndarray, intercepts: np.ndarray) -> list[Any]:
        """The softmax of `slopes @ inputs + intercepts`."""

    @abstractmethod
    def draws(self, seed: int, id: str | None) -> Any:
        """A uniform number in [0, 1) for each row, whatever the order and the partitioning of the rows."""

    @abstractmethod
    def resampled(self, cell: Any, factors: np.ndarray, seed: int, id: str | None) -> Any:
        """A frame with each cell grown or shrunk by its factor, to the nearest row. Copies are spread evenly."""

    @abstractmethod
    def strata(self, names: Sequence[str], key: Sequence[str], seed: int) -> Strata:
        """Spark gives no more than one past `MAX_STRATA`. With a `key`, its draws are the same in any partitioning."""

    @abstractmethod
    def required(self, condition: Any, value: Any, message: str) -> Any:
        """`value`, or an error once a row that fails `condition` is computed."""

    @abstractmethod
    def never(self, condition: Any, least: int) -> bool:
        """Whether there are `least` rows or more, and none meets `condition`. False if it is costly to tell."""

    @abstractmethod
    def tallied(self, condition: Any, names: Sequence[str]) -> pd.DataFrame:
        """The commonest combinations of `names` among the rows that meet `condition`, with their `rows`."""

    @abstractmethod
    def extents(self, bucket: Any, x: Any, people: Any) -> np.ndarray:
        """Of the rows with a number `x` and `people`: each bucket, its least x, its greatest and its people, by x."""


def nobody(name: str) -> str:
    return f"{name!r} says whose a row is, but is blank in some. Give each such row an ID of its own, or filter it out."


def copies_and_extras(factors: np.ndarray, rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """For each cell, how often every row is repeated, and how many rows appear once more."""
    return np.divmod(np.rint(factors.ravel() * rows).astype(np.int64), np.maximum(rows, 1))
