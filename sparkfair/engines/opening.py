"""Any data as a `Dataset`."""

from __future__ import annotations

import contextlib
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

from sparkfair.engines.dataset import Dataset
from sparkfair.engines.local.dataset import LocalDataset
from sparkfair.io.opening import columns_in, is_local, open_columns, read
from sparkfair.options.spec import DESIGN_SUFFIX
from sparkfair.spark.failures import spark_errors


def dataset_of(data: Any) -> Dataset:
    """A table as it is, with all its columns. A path or a catalog table is read by Spark."""
    if isinstance(data, Dataset):
        return data
    if is_local(data):
        return LocalDataset(data)
    from sparkfair.engines.spark.dataset import SparkDataset

    return SparkDataset(data if hasattr(data, "sparkSession") else read(data))


def open_dataset(data: Any, columns: Sequence[str]) -> Dataset:
    """At least `columns`, under these names, and a stratified sample's own. Spark scans no rows yet."""
    if isinstance(data, Dataset):
        return data
    table = open_columns(data, columns)
    names = columns_in(table)
    if len(names) == len(columns):  # other columns may have been left unread
        names = columns_in(data)
    design = next((name for name in names if name.endswith(DESIGN_SUFFIX)), None)
    if design:
        table = open_columns(data, list(dict.fromkeys([*columns, design.removesuffix(DESIGN_SUFFIX), design])))
    dataset = dataset_of(table)
    dataset.design = design
    return dataset


@contextlib.contextmanager
def rereadable(data: Any, columns: Iterable[str | None]) -> Iterator[Dataset]:
    """Some columns of `data` for an analysis that reads the rows more than once."""
    names = [name for name in dict.fromkeys(columns) if name]
    table = open_dataset(data, names)
    if table.design:
        names = list(dict.fromkeys([*names, table.design.removesuffix(DESIGN_SUFFIX), table.design]))
    with spark_errors():
        yield table.once(names)
