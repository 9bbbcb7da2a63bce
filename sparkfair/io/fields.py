"""Columns that are fields of a struct, such as user.race, and filters by value, for both engines."""

from __future__ import annotations

import contextlib
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from sparkfair.io.columns import matches
from sparkfair.meaning.lookup import Lookup
from sparkfair.spark.sql import identifier
from sparkfair.values import Value, key_of


def flattened(table: pa.Table) -> pa.Table:
    """With each field of a struct as a column too."""
    flat = table.select([i for i, field in enumerate(table.schema) if pa.types.is_struct(field.type)])
    while any(pa.types.is_struct(field.type) for field in flat.schema):
        flat = flat.flatten()
    for name, column in zip(flat.column_names, flat.columns, strict=True):
        if name not in table.column_names:
            table = table.append_column(name, column)
    return table


def with_fields(table: Any, names: Sequence[str], wanted: Iterable[str]) -> tuple[Any, list[str]]:
    """The table with a column for each `wanted` field of a struct or level of a pandas index, and those fields."""
    absent, nested = [name for name in wanted if not matches(name, names)], []
    if isinstance(table, pd.DataFrame):
        levels = [level for level in table.index.names if isinstance(level, str) and matches(level, absent)]
        table = table.reset_index(levels) if levels else table
    for name in absent:
        parent, *path = name.split(".")
        if (
            path
            and (found := matches(parent, names))
            and (extended := _with_field(table, name, found[0], path)) is not None
        ):
            table = extended
            nested.append(name)
    return table, nested


def _with_field(table: Any, name: str, parent: str, path: Sequence[str]) -> Any:
    """None if there is no such field."""
    if not isinstance(table, pd.DataFrame | pa.Table):
        kind = table.schema[parent].dataType
        for step in path:
            if not (found := matches(step, getattr(kind, "names", ()))):
                return None
            kind = kind[found[0]].dataType
        return table.selectExpr("*", f"{'.'.join(map(identifier, (parent, *path)))} AS {identifier(name)}")
    with contextlib.suppress(pa.ArrowInvalid, pa.ArrowTypeError):
        flat = flattened(pa.table({parent: table[parent]}))
        for field in matches(name, flat.column_names):
            if isinstance(table, pa.Table):
                return table.append_column(name, flat[field])
            return table.assign(**{name: flat[field].to_numpy()})
    return None


def kept_rows(table: Any, kept: Mapping[str, Sequence[Value]]) -> Any:
    """The rows of an Arrow or Spark table that have one of the values in each column, however it is spelled."""
    for name, values in kept.items():
        lookup = Lookup(name, 0, [(key_of(value), 1) for value in values], values)
        if isinstance(table, pa.Table):
            column = table[name]
            column = (column if pa.types.is_dictionary(column.type) else pc.dictionary_encode(column)).combine_chunks()
            codes = lookup.codes([*column.dictionary.to_pylist(), None]).astype(bool)
            table = table.filter(codes[column.indices.cast(pa.int32()).fill_null(-1).to_numpy()])
        else:
            table = table.where(f"{lookup.sql(identifier(name), dict(table.dtypes)[name])} = 1")
    return table
