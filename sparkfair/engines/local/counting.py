"""Count a pandas or Arrow table in this process."""

from __future__ import annotations

import datetime
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from sparkfair.engines.amounts import amounts, products
from sparkfair.engines.kernel.cells import offsets
from sparkfair.engines.kernel.rows import Summing
from sparkfair.engines.refusals import refuse_identifier, refuse_type
from sparkfair.engines.tally import Coded, Tally, tally_of
from sparkfair.errors import DataError
from sparkfair.meaning.numbers import Numbers
from sparkfair.options.spec import SAMPLE, Spec
from sparkfair.spark.transfer import with_valid_text

_THREADED_ROWS = 100_000


def tally_table(table: pd.DataFrame | pa.Table, spec: Spec, sample: str | None = None) -> Tally:
    """`sample` is the side that the table takes in a comparison."""
    side = side_of(sample, len(table))
    raw = {name: table[name] for name in spec.keys if name != SAMPLE}
    # Arrow and numpy let go of the interpreter while they encode, so columns can go side by side.
    with ThreadPoolExecutor(pa.cpu_count()) as pool:
        encoded = dict(
            zip(raw, (pool.map if len(table) > _THREADED_ROWS else map)(encode, raw.values(), raw), strict=True)
        )
    columns = {name: encoded.get(name, side) for name in spec.keys}
    if not spec.frequency:
        for name in spec.attributes:
            refuse_identifier(columns[name], len(table), name, spec)
    summing = summing_of(spec)
    numbers = summing.numbers(lambda name: floats(table[name], name))
    for amount, bad_rows in zip(amounts(spec), summing.bad_rows(numbers), strict=True):
        amount.refuse(bad_rows)
    return tally_of(columns, *summing.summands(numbers), spec)


def side_of(sample: str | None, rows: int) -> Coded:
    return Coded([sample], np.zeros(rows, np.int8), text=True)


def summing_of(spec: Spec) -> Summing:
    limits = [(amount.column, amount.highest, amount.whole) for amount in amounts(spec)]
    return Summing(spec.frequency, products(spec), limits, [list(own.values()) for own in spec.probabilities.values()])


def bad_amounts(table: pa.Table, spec: Spec) -> list[int]:
    """For each of `amounts(spec)`, how many rows it refuses."""
    summing = summing_of(spec)
    return summing.bad_rows(summing.numbers(lambda name: floats(table[name], name)))


def encode(column: pd.Series | pa.ChunkedArray, name: str) -> Coded:
    """Dictionary-encode a column. Numbers stay an array, as there may be millions of them."""
    if getattr(getattr(column, "dtype", None), "storage", None) == "pyarrow":
        column = column.array.__arrow_array__()
    if isinstance(column, pa.ChunkedArray):
        if pa.types.is_integer(column.type) and not column.null_count:
            return _encode_integers(column.to_numpy())
        return _encode_arrow(column, name)
    if isinstance(column.dtype, np.dtype) and column.dtype.kind in "iu":
        return _encode_integers(column.to_numpy())
    if column.dtype.kind in "mM":
        refuse_type(name, str(column.dtype))
    try:
        codes, distinct = pd.factorize(column)
    except TypeError:
        refuse_type(name, "list or dict")
    return _with_null(np.asarray(distinct), codes, name)


def _encode_arrow(column: pa.ChunkedArray, name: str) -> Coded:
    kind = column.type
    if pa.types.is_nested(kind) or pa.types.is_timestamp(kind):
        refuse_type(name, str(kind))
    if pa.types.is_null(kind) or not len(column):
        return Coded([None], np.zeros(len(column), np.int8))
    encoded = column.unify_dictionaries() if pa.types.is_dictionary(kind) else pc.dictionary_encode(column)
    array = encoded.chunk(0) if encoded.num_chunks == 1 else encoded.combine_chunks()
    codes, values = array.indices, array.dictionary
    if values.null_count:  # beside which numpy would turn whole numbers into floats
        codes = pc.index_in(values, value_set=values.drop_null()).take(codes)
        values = values.drop_null()
    if codes.null_count or not pa.types.is_signed_integer(codes.type):
        codes = codes.cast(pa.int32()).fill_null(-1)
    return _with_null(values.to_numpy(zero_copy_only=False), codes.to_numpy(), name)


def _encode_integers(values: np.ndarray) -> Coded:
    if found := offsets(values):
        codes, span = found
        return Coded(list(span), codes)
    codes, distinct = pd.factorize(values)
    return Coded(distinct, codes)


def _as_text(distinct: np.ndarray, name: str) -> np.ndarray:
    """Decode bytes, and refuse text that cannot be written."""
    try:
        if any(isinstance(value, bytes) for value in distinct):
            return np.array([value.decode() if isinstance(value, bytes) else value for value in distinct], object)
        "".join(value for value in distinct if isinstance(value, str)).encode()
    except UnicodeError:
        raise DataError(f"Column {name!r} holds text that is not UTF-8. Decode it from its real encoding.") from None
    return distinct


def _with_null(distinct: np.ndarray, codes: np.ndarray, name: str) -> Coded:
    """Give the code -1 a value of its own."""
    if distinct.dtype.kind == "M":
        distinct = distinct.astype("datetime64[D]").astype(object)
    text = distinct.dtype.kind == "O" and any(isinstance(value, str | bytes | datetime.date) for value in distinct)
    values: Any = distinct
    if distinct.dtype.kind == "O":
        values = _as_text(distinct, name)
    if len(codes) and codes.min() < 0:
        values = np.append(distinct, np.nan) if distinct.dtype.kind == "f" else [*values, None]
        codes = np.where(codes < 0, len(distinct), codes)
    return Coded(values, codes, text)


def distinct_or_all(column: pd.Series | pa.ChunkedArray, name: str) -> tuple[Any, Any]:
    """Values to give a meaning to, and each row's position among them. Floats are not worth encoding."""
    if isinstance(column, pa.ChunkedArray):
        if pa.types.is_floating(column.type):
            return column.to_numpy(), slice(None)
    elif isinstance(column.dtype, np.dtype) and column.dtype.kind == "f":
        return column.to_numpy(), slice(None)
    coded = encode(column, name)
    return coded.values, coded.codes


def floats(column: pd.Series | pa.ChunkedArray, name: str, numbers: Numbers | None = None) -> np.ndarray:
    numbers = numbers or Numbers()
    if isinstance(column, pa.ChunkedArray) and is_text(column.type) and column.num_chunks:
        return numbers.read(np.concatenate([_text_as_floats(chunk, name, numbers.form) for chunk in column.chunks]))
    values, positions = distinct_or_all(column, name)
    return numbers.read(values)[positions]


def is_text(kind: pa.DataType) -> bool:
    return (kind.value_type if pa.types.is_dictionary(kind) else kind) in (pa.string(), pa.large_string())


def _text_as_floats(text: pa.Array, name: str, form: str) -> np.ndarray:
    """Each distinct value is read once."""
    encoded = text if pa.types.is_dictionary(text.type) else text.dictionary_encode()
    values = with_valid_text(pa.table({name: encoded.dictionary}))[name].chunk(0)
    numbers = np.append(Numbers(form=form).written(values), np.nan)
    return numbers[encoded.indices.cast(pa.int32()).fill_null(-1).to_numpy()]
