"""Any data as a `Dataset`."""

from __future__ import annotations

import contextlib
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

from sparkfair.engines.dataset import Dataset
from sparkfair.engines.local.dataset import LocalDataset
from sparkfair.io.opening import is_local, opened, read, recognised
from sparkfair.options.spec import DESIGN_SUFFIX
from sparkfair.spark.failures import spark_errors


def dataset_of(data: Any) -> Dataset:
    """A table as it is, with all its columns. A path or a catalog table is read by Spark."""
    if isinstance(data, Dataset):
        return data
    data = recognised(data)
    if is_local(data):
        return LocalDataset(data)
    from sparkfair.engines.spark.dataset import SparkDataset

    return SparkDataset(data if hasattr(data, "sparkSession") else read(data))


def open_dataset(data: Any, columns: Sequence[str]) -> Dataset:
    """At least `columns`, under these names, and a stratified sample's own. Spark scans no rows yet."""
    if isinstance(data, Dataset):
        return data
    table, nested = opened(data, columns)
    dataset = dataset_of(table)
    dataset.design = next((name for name in dataset.columns if name.endswith(DESIGN_SUFFIX)), None)
    dataset.nested = nested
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
