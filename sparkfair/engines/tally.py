"""The engines' product: raw values, grouped and summed, with no meaning given yet."""

from __future__ import annotations

import re
from collections.abc import Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from sparkfair.engines.kernel.rows import rebased
from sparkfair.errors import LimitError
from sparkfair.meaning import grid
from sparkfair.meaning.numbers import Numbers
from sparkfair.options.spec import Spec
from sparkfair.stats.grouping import code_type, group
from sparkfair.values import Value, key_of, plain

MAX_LEVELS = 100_000
MAX_ROWS = 2**53
NUMERIC_SHARE = 0.9
"""A text column is meant as numbers when this share of its distinct values are numbers."""
IN_PROCESS, SPARK_READER, ON_EXECUTORS = "Arrow in one process", "Spark's reader", "Arrow on Spark's executors"
"""What may have read the rows."""
_MAYBE_NUMBER = re.compile(r"\s*([-+.0-9]|true|false|inf)", re.IGNORECASE).match


@dataclass(frozen=True)
class Coded:
    """A dictionary-encoded column: row i holds `values[codes[i]]`."""

    values: Sequence[Value] | np.ndarray
    codes: np.ndarray
    text: bool = False
    """Whether the source column holds text, which decides how SQL refers to it."""
    digits: int | None = None
    """The grid that the numbers were rounded down to, after missing values became None."""


@dataclass(frozen=True)
class Tally:
    """One row for each occupied combination of raw values."""

    columns: dict[str, Coded]
    n: np.ndarray
    sums: dict[str, np.ndarray] = field(default_factory=dict)
    """The totals that `amounts.products` names and, for a score on a grid, those above its point."""
    reader: str | None = field(default=None, compare=False)
    """What read the rows, in words for a report. Stored counts and sums of counts have none."""

    def __len__(self) -> int:
        return len(self.n)

    def take(self, cells: np.ndarray) -> Tally:
        """Some of the cells. Values that no longer occur stay listed, so each column keeps its kind and spellings."""
        columns = {name: replace(column, codes=column.codes[cells]) for name, column in self.columns.items()}
        return Tally(columns, self.n[cells], {name: values[cells] for name, values in self.sums.items()}, self.reader)

    def with_column(self, name: str, column: Coded) -> Tally:
        return replace(self, columns=self.columns | {name: column})

    def with_constant(self, name: str, value: Value) -> Tally:
        return self.with_column(name, Coded([value], np.zeros(len(self), np.int8), isinstance(value, str)))


def tally_of(columns: dict[str, Coded], n: np.ndarray | None, sums: dict[str, np.ndarray], spec: Spec) -> Tally:
    """Group rows that stand for `n` people each (None: one), keeping long-tailed numbers on a grid."""
    if n is not None and not n.all():
        kept = np.flatnonzero(n)
        columns = {name: _used(replace(c, codes=c.codes[kept])) for name, c in columns.items()}
        n, sums = n[kept], {name: values[kept] for name, values in sums.items()}
    if n is not None and n.sum(dtype=float) >= MAX_ROWS:
        raise LimitError(f"The frequencies add up to over {MAX_ROWS:.0e} rows, past which sums are inexact.")
    fine, columns = columns, {name: coarsen(column, name, spec) for name, column in columns.items()}
    if spec.score and columns[spec.score].digits:
        sums = rebased(sums, n, _points(fine[spec.score], spec), _points(columns[spec.score], spec))
    rows = len(next(iter(columns.values())).codes)
    cells = group([c.codes for c in columns.values()], [len(c.values) for c in columns.values()], rows)
    grouped = {name: _used(replace(c, codes=c.codes.take(cells.sample))) for name, c in columns.items()}
    for name, column in grouped.items():
        check_levels(name, len(column.values))
    return Tally(
        {name: replace(c, values=[v if type(v) is str else plain(v) for v in c.values]) for name, c in grouped.items()},
        np.bincount(cells.ids, minlength=len(cells)) if n is None else cells.sum(n).astype(np.int64),
        {name: cells.sum(values) for name, values in sums.items()},
    )


def merge(tallies: Sequence[Tally], spec: Spec) -> Tally:
    """The tally of the union of the rows behind `tallies`, over the key columns of `spec`."""
    columns = {name: _concatenate([t.columns[name] for t in tallies], name, spec) for name in spec.keys}
    names, n = dict.fromkeys(name for t in tallies for name in t.sums), np.concatenate([t.n for t in tallies])
    sums = {name: np.concatenate([t.sums.get(name, np.zeros(len(t))) for t in tallies]) for name in names}
    if spec.score and columns[spec.score].digits:
        before = np.concatenate([_points(t.columns[spec.score], spec) for t in tallies])
        sums = rebased(sums, n, before, _points(columns[spec.score], spec))
    return tally_of(columns, n, sums, spec)


def _points(score: Coded, spec: Spec) -> np.ndarray:
    """Each row's score, or its point on the grid."""
    return numbers_of(score, str(spec.score), spec)[0].take(score.codes)


def check_levels(name: str, levels: int) -> None:
    if levels > MAX_LEVELS:
        raise LimitError(
            f"{name!r} has over {MAX_LEVELS:,} distinct values, so it looks like an ID and not like a "
            "set of groups. Leave it out, or group its values first."
        )


def most_points(name: str, spec: Spec) -> int | None:
    """How many distinct numbers column `name` may keep, or None if it is never rounded."""
    if name == spec.score:
        return grid.SCORE_POINTS
    exact = name in spec.categorical or name in spec.recode or spec.ordered.get(name)
    measurable = name in spec.protected or name in spec.ordered or name in spec.bins
    return grid.ATTRIBUTE_POINTS if measurable and not exact else None


def numbers_of(column: Coded, name: str, spec: Spec) -> tuple[np.ndarray, dict[int, Value]]:
    """Each value as a float (NaN if it is missing or a word), and the words by position."""
    reading = Numbers.of(spec, name)
    if column.digits:  # the marks are gone, and a point of the grid may equal one
        reading = replace(reading, missing=())
    numbers, is_missing = reading.read(column.values), spec.missing_test(name)
    others = {i: plain(column.values[i]) for i in np.flatnonzero(np.isnan(numbers)).tolist()}
    keys = {i: key_of(value) for i, value in others.items()}
    return numbers, {i: others[i] for i, key in keys.items() if isinstance(key, str) and not is_missing(key)}


def coarsen(column: Coded, name: str, spec: Spec, digits: int | None = None) -> Coded:
    """Put a numeric column on the finest grid that fits, and no finer than `digits`."""
    most = most_points(name, spec)
    if most is None or (digits is None and len(column.values) <= most):
        return column
    column = _used(column)  # a dictionary may list values that no row holds, and those need no room
    if digits is None and column.text and len(list(filter(_MAYBE_NUMBER, map(str, column.values)))) <= most:
        return column  # before its words are parsed, which is far slower
    numbers, words = numbers_of(column, name, spec)
    present = ~np.isnan(numbers)
    if digits is None:
        mostly_words = present.sum() < NUMERIC_SHARE * (present.sum() + len(words))
        if mostly_words or not _more_distinct_than(numbers[present], most):
            return column
    edges = spec.edges(name)
    finest = min(d for d in (digits, column.digits, grid.MAX_DIGITS) if d)
    digits = grid.finest_digits(numbers[present], most, edges, finest)
    snapped = grid.snap(numbers[present], digits, edges)
    points = np.unique(snapped)
    recoded = np.full(len(numbers), len(points), code_type(len(points) + 1 + len(words)))
    recoded[present] = np.searchsorted(points, snapped)
    recoded[list(words)] = len(points) + 1 + np.arange(len(words))
    return Coded([*points.tolist(), None, *words.values()], recoded[column.codes], column.text, digits)


def _more_distinct_than(numbers: np.ndarray, most: int) -> bool:
    return len(np.unique(numbers[: 4 * most])) > most or len(np.unique(numbers)) > most


def _used(column: Coded) -> Coded:
    """Drop the values that no row holds."""
    used = np.zeros(len(column.values), bool)
    used[column.codes] = True
    kept = np.flatnonzero(used)
    narrow = code_type(len(kept))
    if len(kept) == len(used):
        return replace(column, codes=column.codes.astype(narrow, copy=False))
    values = column.values[kept] if isinstance(column.values, np.ndarray) else [column.values[i] for i in kept.tolist()]
    return replace(column, values=values, codes=(np.cumsum(used) - 1).astype(narrow).take(column.codes))


def _concatenate(parts: Sequence[Coded], name: str, spec: Spec) -> Coded:
    digits = min((part.digits for part in parts if part.digits), default=None)
    if digits:
        parts = [coarsen(part, name, spec, digits) for part in parts]
    position: dict[Value, int] = {}
    codes = [
        np.array([position.setdefault(value, len(position)) for value in part.values], np.int32).take(part.codes)
        for part in parts
    ]
    digits = min((part.digits for part in parts if part.digits), default=None)
    joined = Coded(list(position), np.concatenate(codes), any(part.text for part in parts), digits)
    return coarsen(joined, name, spec, digits) if digits else joined
