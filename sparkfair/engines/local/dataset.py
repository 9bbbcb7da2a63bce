"""The rows of a pandas or Arrow table."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from sparkfair.engines.dataset import MOST_TALLIED, Dataset, Strata, copies_and_extras
from sparkfair.engines.local.counting import distinct_or_all, encode, floats, tally_table
from sparkfair.engines.tally import Tally
from sparkfair.errors import DataError
from sparkfair.io.opening import columns_in
from sparkfair.meaning.lookup import Lookup
from sparkfair.meaning.numbers import Numbers
from sparkfair.options.spec import Spec
from sparkfair.stats.grouping import group
from sparkfair.values import plain


class LocalDataset(Dataset):
    def __init__(self, table: pd.DataFrame | pa.Table) -> None:
        self.table = table
        self.columns = columns_in(table)

    @cached_property
    def frame(self) -> pd.DataFrame:
        return self.table.to_pandas() if isinstance(self.table, pa.Table) else self.table

    def tally(self, spec: Spec, max_cells: int, sample: str | None = None) -> Tally:
        return tally_table(self.table, spec, sample)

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

    def position(self, keys: np.ndarray, space: int, key: np.ndarray) -> np.ndarray:
        found = pd.Index(keys).get_indexer(key)
        return np.where(found < 0, len(keys), found)

    def search(self, knots: np.ndarray, row: np.ndarray, x: np.ndarray) -> np.ndarray:
        step = knots.shape[1]
        index = row * step
        while step := step // 2:
            index += step * (knots.take(index + step) <= x)
        return index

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
            random = np.random.default_rng(seed)
            members = np.split(np.argsort(strata.ids.astype(np.int16), kind="stable"), np.cumsum(rows)[:-1])
            drawn = [random.choice(own, size, replace=False) for own, size in zip(members, sizes, strict=True)]
            taken = np.sort(np.concatenate(drawn))
            values = {name: pd.Series(each).to_numpy()[strata.ids[taken]] for name, each in added.items()}
            return LocalDataset(table.take(taken)).replaced(values)

        return Strata(list(range(len(rows))), rows, null, take)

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
