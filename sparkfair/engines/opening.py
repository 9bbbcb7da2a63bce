"""Any data as a `Dataset`."""

from __future__ import annotations

import contextlib
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from typing import Any

from sparkfair.engines.dataset import Dataset
from sparkfair.engines.local.dataset import LocalDataset
from sparkfair.engines.local.files import StreamedDataset
from sparkfair.io.batches import Batches
from sparkfair.io.opening import is_local, opened, read, recognised
from sparkfair.io.source import Source
from sparkfair.options.spec import DESIGN_SUFFIX
from sparkfair.spark.failures import spark_errors
from sparkfair.spark.sessions import spark_installed


def dataset_of(data: Any) -> Dataset:
    """A table as it is, with all its columns. A path or a catalog table is read by Spark."""
    if isinstance(data, Dataset):
        return data
    data = recognised(data)
    if is_local(data):
        return LocalDataset(data)
    from sparkfair.engines.spark.dataset import SparkDataset

    return SparkDataset(data if hasattr(data, "sparkSession") else read(data))


def open_dataset(data: Any, columns: Sequence[str], only_to_count: bool = False) -> Dataset:
    """At least `columns`, under these names, and a stratified sample's own. Spark scans no rows yet."""
    if isinstance(data, Dataset):
        return data
    table, nested = opened(data, columns, streamed=only_to_count)
    dataset = _streamed(table, recognised(data), columns) if isinstance(table, Batches) else dataset_of(table)
    dataset.design = next((name for name in dataset.columns if name.endswith(DESIGN_SUFFIX)), None)
    dataset.nested = nested
    return dataset


def _streamed(batches: Batches, source: Source, columns: Sequence[str]) -> Dataset:
    """Counts are no larger than the rows, so only files too large to hold may need Spark after all."""
    if source.engine == "local" or batches.files.modest(len(columns)) or not spark_installed():
        return StreamedDataset(batches, None)
    return StreamedDataset(batches, lambda: open_dataset(replace(source, engine="spark"), columns))


@contextlib.contextmanager
def rereadable(data: Any, columns: Iterable[str | None]) -> Iterator[Dataset]:
    """Some columns of `data` for an analysis that reads the rows more than once."""
    names = [name for name in dict.fromkeys(columns) if name]
    table = open_dataset(data, names)
    if table.design:
        names = list(dict.fromkeys([*names, table.design.removesuffix(DESIGN_SUFFIX), table.design]))
    with spark_errors():
        yield table.once(names)
