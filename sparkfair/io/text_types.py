"""Text comes in several types. The engines take one of each library's."""

from __future__ import annotations

from typing import Any

import pandas as pd
import pyarrow as pa


def plainly_typed(table: Any) -> Any:
    """A pandas, Arrow or Spark table whose text is neither collated nor a view. Itself, if it has no such column."""
    if isinstance(table, pa.Table):
        return without_views(table)
    return _pandas_without_views(table) if isinstance(table, pd.DataFrame) else _without_collations(table)


def without_views(table: pa.Table) -> pa.Table:
    """Few of Arrow's functions take views."""
    schema = pa.schema([field.with_type(_plain(field.type)) for field in table.schema])
    return table if schema == table.schema else table.cast(schema)


def _plain(kind: pa.DataType) -> pa.DataType:
    if pa.types.is_dictionary(kind):
        return pa.dictionary(kind.index_type, _plain(kind.value_type), kind.ordered)
    if pa.types.is_struct(kind):
        return pa.struct([field.with_type(_plain(field.type)) for field in kind])
    return {"string_view": pa.large_string(), "binary_view": pa.large_binary()}.get(str(kind), kind)


def _pandas_without_views(table: pd.DataFrame) -> pd.DataFrame:
    kinds = [getattr(dtype, "pyarrow_dtype", None) for dtype in table.dtypes]
    views = {i: _plain(kind) for i, kind in enumerate(kinds) if kind is not None and _plain(kind) != kind}
    table = table.copy(deep=False) if views else table
    for i, kind in views.items():
        table.isetitem(i, pd.arrays.ArrowExtensionArray(pa.array(table.iloc[:, i].array).cast(kind)))
    return table


def _without_collations(frame: Any) -> Any:
    """Under a collation Spark would decide which spellings are one group, and name it by any of them."""
    collated = [kind.startswith("string collate") for _, kind in frame.dtypes]
    if not any(collated):
        return frame
    names = [f"c{i}" for i in range(len(collated))]  # by position, as names may repeat
    plain = (f"CAST({name} AS STRING)" if own else name for name, own in zip(names, collated, strict=True))
    return frame.toDF(*names).selectExpr(*plain).toDF(*frame.columns)
