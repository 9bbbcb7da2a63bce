"""The rows of a pandas or Arrow table."""

from __future__ import annotations

import contextlib
from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
import pyarrow as pa

from sparkfair.engines.dataset import FIRST_ROWS, MOST_TALLIED, Dataset, Strata, copies_and_extras, nobody
from sparkfair.engines.local.counting import distinct_or_all, encode, floats, tally_table
from sparkfair.engines.local.matrix import LocalMatrix
from sparkfair.engines.local.streaming import tally_runs
from sparkfair.engines.matrix import Matrix
from sparkfair.engines.refusals import bad_key
from sparkfair.engines.tally import Tally
from sparkfair.errors import DataError
from sparkfair.io.batches import runs_of
from sparkfair.io.opening import columns_in
from sparkfair.io.text_types import without_views
from sparkfair.meaning.lookup import Lookup
from sparkfair.meaning.numbers import Numbers
from sparkfair.options.spec import Spec
from sparkfair.stats.grouping import group
from sparkfair.values import Value, plain

if TYPE_CHECKING:
    from sparkfair.engines.spark.rows import SparkRows

_MANY_ROWS = 500_000


class LocalDataset(Dataset):
    def __init__(self, table: pd.DataFrame | pa.Table) -> None:
        self.table = table
        self.columns = columns_in(table)

    @cached_property
    def frame(self) -> pd.DataFrame:
        if not isinstance(self.table, pa.Table):
            return self.table
        # An unordered dictionary is only how a reader keeps text, but as a Categorical it would declare codes.
        kinds = [field.type for field in self.table.schema]
        kinds = [kind.value_type if pa.types.is_dictionary(kind) and not kind.ordered else kind for kind in kinds]
        return self.table.cast(pa.schema(zip(self.table.column_names, kinds, strict=True))).to_pandas()

    def tally(self, spec: Spec, max_cells: int, sample: str | None = None) -> Tally | SparkRows:
        if sample is None and len(self.table) > _MANY_ROWS and (rows := _in_arrow(self.table, spec.columns)):
            return tally_runs(runs_of(rows), spec)
        return tally_table(self.table, spec, sample)

    def declared(self, names: Sequence[str]) -> tuple[list[str], dict[str, Sequence[Value]]]:
        codes: list[str] = []
        orders: dict[str, Sequence[Value]] = {}
        for name in names:
            column = self.table[name]
            if isinstance(column, pa.ChunkedArray) and pa.types.is_dictionary(column.type) and column.type.ordered:
                column = column.to_pandas()
            if isinstance(getattr(column, "dtype", None), pd.CategoricalDtype):
                categories = [plain(value) for value in column.cat.categories]
                numbers = Numbers().read(categories)
                if column.cat.ordered:
                    orders[name] = () if (np.diff(numbers) > 0).all() and len(numbers) > 1 else categories
                elif not np.isnan(numbers).all():  # words are categories anyway
                    codes.append(name)
        return codes, orders

    def once(self, columns: Sequence[str]) -> Dataset:
        return self

    def collected(self) -> pd.DataFrame:
        return self.frame

    def replaced(self, outputs: Mapping[str, Any]) -> pd.DataFrame:
        frame = self.frame.copy(deep=False)
        for name, values in outputs.items():
            frame[name] = values
        return frame

    def without(self, names: Sequence[str]) -> pd.DataFrame:
        return self.frame.drop(columns=list(names))

    def selected(self, columns: Mapping[str, Any]) -> Dataset:
        return LocalDataset(pd.DataFrame(columns, copy=False))

    def stacked(self, kept: Mapping[str, Any], parts: Iterable[Mapping[str, Any]], index: str) -> Iterator[Dataset]:
        # Text is encoded here, and not again for each part.
        shared = {name: pd.Categorical(x) if x.dtype.kind == "O" else x for name, x in kept.items()}
        for number, part in enumerate(parts):
            yield self.selected({**shared, **part, index: np.int16(number)})

    def raw(self, name: str) -> Any:
        column = self.frame[self.actual(name)]
        return column.to_numpy() if isinstance(column.dtype, np.dtype) else column.array

    def constant(self, value: float) -> np.ndarray:
        return np.full(len(self.table), value)

    def unless(self, condition: np.ndarray, name: str) -> Any:
        return 0 if np.all(condition) else pd.Series(self.raw(name)).mask(condition).array

    def floats(self, name: str, numbers: Numbers) -> np.ndarray:
        return floats(self.table[self.actual(name)], name, numbers)

    def code(self, lookup: Lookup) -> np.ndarray:
        column = self.table[self.actual(lookup.column)]
        if lookup.bins:
            values, positions = distinct_or_all(column, lookup.column)
            return lookup.codes(values)[positions]
        coded = encode(column, lookup.column)
        return lookup.codes(coded.values)[coded.codes]

    def seen_code(self, lookup: Lookup) -> np.ndarray:
        coded = encode(self.table[self.actual(lookup.column)], lookup.column)
        return lookup.codes(coded.values).astype(np.int32)[coded.codes]

    def first_words(self, names: Sequence[str]) -> dict[str, list[Value]]:
        first = {name: pd.Series(self.raw(name)[:FIRST_ROWS]) for name in names}
        return {name: [plain(x) for x in own.unique()] for name, own in first.items() if own.dtype.kind not in "biuf"}

    def blank(self, name: str) -> np.ndarray:
        return _blank(*pd.factorize(self.raw(name)))

    def identities(self, name: str) -> np.ndarray:
        codes, values = pd.factorize(self.raw(name))
        if _blank(codes, values).any():
            raise DataError(nobody(name))
        return codes

    def totals_within(self, identities: np.ndarray, values: Sequence[np.ndarray]) -> list[np.ndarray]:
        return [np.bincount(identities, x).take(identities) for x in values]

    def greatest_within(self, identities: np.ndarray, columns: Mapping[str, Any]) -> Dataset:
        return LocalDataset(pd.DataFrame(columns, copy=False).groupby(identities, sort=False).max())

    def matrix(self, columns: Mapping[str, Any], kept: np.ndarray) -> Matrix:
        return LocalMatrix(columns if kept.all() else {name: column[kept] for name, column in columns.items()})

    def position(self, keys: np.ndarray, space: int, key: np.ndarray) -> np.ndarray:
        found = pd.Index(keys).get_indexer(key)
        return np.where(found < 0, len(keys), found)

    def search(self, knots: np.ndarray, row: np.ndarray, x: np.ndarray) -> np.ndarray:
        step = knots.shape[1]
        index = row * step
        while step := step // 2:
            index += step * (knots.take(index + step) <= x)
        return index

    def ranked(self, x: np.ndarray, within: Sequence[Any]) -> tuple[np.ndarray, np.ndarray]:
        keys = [pd.factorize(column)[0] for column in within]
        peers = pd.Series(x).groupby(keys, sort=False)
        return peers.rank(method="min").to_numpy() - 1, peers.transform("count").to_numpy()

    def softmax(self, inputs: Sequence[np.ndarray], slopes: np.ndarray, intercepts: np.ndarray) -> list[np.ndarray]:
        from scipy.special import softmax

        return list(softmax(slopes @ np.array(inputs) + intercepts[:, None], axis=0))

    def draws(self, seed: int, id: str | None) -> np.ndarray:
        rows = self.frame[[self.actual(id)]] if id else self.frame
        hashes = pd.util.hash_pandas_object(rows, index=False).reset_index(drop=True)
        repeats = 0 if id else hashes.groupby(hashes).cumcount()  # equal rows still draw apart
        mixed = pd.util.hash_pandas_object(pd.DataFrame({"row": hashes, "repeat": repeats, "seed": seed}), index=False)
        return (pd.util.hash_array(mixed.to_numpy()) >> np.uint64(11)) / 2.0**53

    def resampled(self, cell: np.ndarray, factors: np.ndarray, seed: int, id: str | None) -> pd.DataFrame:
        cell = np.asarray(cell)
        rows = np.bincount(cell, minlength=factors.size)
        copies, extras = copies_and_extras(factors, rows)
        rank = np.empty(len(cell), np.int64)
        rank[np.lexsort((self.draws(seed, id), cell))] = np.arange(len(cell))
        extra = rank < (np.cumsum(rows) - rows + extras)[cell]
        return self.frame.take(np.repeat(np.arange(len(cell)), copies[cell] + extra))

    def strata(self, names: Sequence[str], key: Sequence[str], seed: int) -> Strata:
        table, columns = self.table, [encode(self.table[name], name) for name in names]
        strata = group([c.codes for c in columns], [len(c.values) for c in columns], len(table))
        rows, null = np.bincount(strata.ids), np.zeros(len(strata), bool)
        for column in columns:
            null |= np.array([plain(column.values[code]) is None for code in column.codes[strata.sample]], bool)

        def take(sizes: np.ndarray, added: Mapping[str, list[Any]]) -> pd.DataFrame:
            random, ids = np.random.default_rng(seed), strata.ids.astype(np.int16)
            order = np.lexsort((self._priorities(key, seed), ids)) if key else np.argsort(ids, kind="stable")
            members = zip(np.split(order, np.cumsum(rows)[:-1]), sizes, strict=True)
            drawn = [own[:size] if key else random.choice(own, size, replace=False) for own, size in members]
            taken = np.sort(np.concatenate(drawn))
            values = {name: pd.Series(each).to_numpy()[strata.ids[taken]] for name, each in added.items()}
            return LocalDataset(table.take(taken)).replaced(values)

        return Strata(list(range(len(rows))), rows, null, take)

    def _priorities(self, key: Sequence[str], seed: int) -> np.ndarray:
        keys = self.frame[list(key)]
        if keys.isna().all(axis=1).any() or keys.duplicated().any():
            raise bad_key(key)
        return LocalDataset(keys).draws(seed, None)

    def never(self, condition: np.ndarray, least: int) -> bool:
        return len(condition) >= least and not condition.any()

    def required(self, condition: np.ndarray, value: Any, message: str) -> Any:
        if not condition.all():
            raise DataError(message)
        return value

    def tallied(self, condition: np.ndarray, names: Sequence[str]) -> pd.DataFrame:
        rows = self.frame.loc[condition, [self.actual(name) for name in names]].astype(object)
        sizes = rows.groupby(list(rows.columns), dropna=False, sort=False).size()
        return sizes.nlargest(MOST_TALLIED).rename("rows").reset_index()

    def extents(self, bucket: np.ndarray, x: np.ndarray, people: np.ndarray) -> np.ndarray:
        used = np.isfinite(x) & (people > 0)
        buckets = pd.DataFrame({"x": x[used], "n": people[used]}, copy=False).groupby(bucket[used])
        lows = buckets["x"].min()
        return np.array([lows.index, lows, buckets["x"].max(), buckets["n"].sum()], float)[
            :, np.argsort(lows.to_numpy())
        ]


def _in_arrow(table: pd.DataFrame | pa.Table, names: Sequence[str]) -> pa.Table | None:
    """The columns as an Arrow table, unless one holds Python objects, which are quicker to encode where they are."""
    if isinstance(table, pa.Table):
        return table.select(names)

    def has_one_type(kind: Any) -> bool:
        if isinstance(kind, pd.CategoricalDtype):
            return kind.categories.inferred_type in ("string", "integer", "boolean")
        return getattr(kind, "storage", None) == "pyarrow" or (
            isinstance(kind, np.dtype) and kind.char in "?bhilqBHILQfd"
        )

    if all(has_one_type(table[name].dtype) for name in names):
        with contextlib.suppress(UnicodeError):  # which `encode` reports with the column's name
            return without_views(pa.table({name: pa.array(table[name]) for name in names}))
    return None


def _blank(codes: np.ndarray, values: Any) -> np.ndarray:
    """For what `pd.factorize` gives, in which a null has the code -1."""
    if values.dtype.kind in "iuf":
        return codes < 0
    return np.array([*(not str(value).strip() for value in values), True]).take(codes)
