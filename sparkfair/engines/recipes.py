"""Between the driver and the kernel: a `Spec` as plain values, and the kernel's cells as a `Tally`."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import replace

import numpy as np
import pyarrow as pa

from sparkfair.engines.kernel.rows import Recipe, Rounding, Rows
from sparkfair.engines.local.counting import encode, floats, is_text, side_of, summing_of
from sparkfair.engines.tally import Coded, Tally, numbers_of, tally_of
from sparkfair.meaning.numbers import Numbers
from sparkfair.options.spec import SAMPLE, Spec
from sparkfair.spark.transfer import with_valid_text
from sparkfair.values import float32_twin

_WORDS = "\0words"


def recipe_of(spec: Spec, digits: Mapping[str, int]) -> Recipe:
    """`digits` gives, for columns of numbers, a grid that the whole table's is known to be no finer than."""

    def rounding(name: str) -> Rounding:
        reading = Numbers.of(spec, name)
        special = np.array([*reading.missing, *filter(None, map(float32_twin, reading.edges))], float)
        read_as = dict(zip(special.tolist(), reading.read(special).tolist(), strict=True))
        return Rounding(digits[name], tuple(map(float, reading.edges)), read_as)

    keys = [name for name in spec.keys if name != SAMPLE]
    return Recipe(keys, summing_of(spec), {name: rounding(name) for name in digits}, spec.score)


def rows_of(batch: pa.Table, recipe: Recipe, spec: Spec) -> Rows:
    """In this process, numbers may also come as text. The words among those on a grid become a key of their own."""
    words = {}
    for name in recipe.grids:
        if is_text((column := batch[name]).type):
            numbers = floats(column, name, Numbers(form=spec.form(name)))
            words[name + _WORDS] = _only_where(np.isnan(numbers), column)
            batch = batch.set_column(batch.column_names.index(name), name, pa.array(numbers))
    rows = recipe.rows(batch, floats)
    return replace(rows, keys=pa.table(dict(zip(recipe.keys, rows.keys.columns, strict=True)) | words))


def _only_where(kept: np.ndarray, text: pa.ChunkedArray) -> pa.DictionaryArray:
    """Null elsewhere, and with no trace of those values in its dictionary."""
    words = text.filter(pa.array(kept)).cast(pa.string()).combine_chunks().dictionary_encode()
    return words.take(pa.array(np.cumsum(kept) - 1, mask=~kept))


def columns_of(rows: Rows, recipe: Recipe, spec: Spec, sample: str | None) -> dict[str, Coded]:
    """`sample` is the side that the rows take in a comparison."""

    def encoded(name: str) -> Coded:
        return encode(with_valid_text(pa.table({name: rows.keys[name]}))[name], name.removesuffix(_WORDS))

    def coded(name: str) -> Coded:
        column = encoded(name)
        if name + _WORDS in rows.keys.column_names:
            words = encoded(name + _WORDS)
            is_word = np.isin(words.codes, list(numbers_of(words, name, spec)[1]))  # the others mean missing
            codes = np.where(is_word, words.codes.astype(np.int32) + len(column.values), column.codes)
            column = Coded([*column.values, *words.values], codes, text=True)
        return replace(column, digits=recipe.grids[name].digits) if name in recipe.grids else column

    return {name: side_of(sample, len(rows.keys)) if name == SAMPLE else coded(name) for name in spec.keys}


def tally_rows(rows: Rows, recipe: Recipe, spec: Spec, sample: str | None) -> Tally:
    return tally_of(columns_of(rows, recipe, spec, sample), rows.n, rows.sums, spec)
