"""Any data as a `Dataset`."""

from __future__ import annotations

import contextlib
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any

from sparkfair.engines.dataset import Dataset
from sparkfair.engines.kernel.formulas import Formula, Program
from sparkfair.engines.local.dataset import LocalDataset
from sparkfair.engines.local.files import StreamedDataset
from sparkfair.engines.matrix import Matrix
from sparkfair.io.batches import Batches
from sparkfair.io.opening import is_local, opened, read, recognised
from sparkfair.io.source import Source
from sparkfair.options.spec import DESIGN_SUFFIX
from sparkfair.spark.failures import spark_errors
from sparkfair.spark.sessions import spark_installed
from sparkfair.spark.transfer import decoded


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


def matrix_of(table: Dataset, columns: Mapping[str, Formula], kept: Formula) -> Matrix:
    """The formulas of a `RecordingTable`, in the rows that meet the condition `kept`."""
    if isinstance(table, LocalDataset):
        return table.matrix(*Program((dict(columns), kept)).run(table))
    from sparkfair.engines.spark.file_matrix import FileMatrix

    return FileMatrix(table, columns, kept)


@contextlib.contextmanager
def rereadable(data: Any, columns: Iterable[str | None]) -> Iterator[Dataset]:
    """Some columns of `data` for an analysis that reads the rows more than once."""
    names = [name for name in dict.fromkeys(columns) if name]
    table = open_dataset(data, names)
    if table.design:
        names = list(dict.fromkeys([*names, table.design.removesuffix(DESIGN_SUFFIX), table.design]))
    with spark_errors():
        yield (table is not data and in_process(table, names)) or table.once(names)


def in_process(table: Dataset, names: Sequence[str]) -> Dataset | None:
    """A few small files are read once, here, where Spark would start a job for each pass."""
    if isinstance(table, LocalDataset):
        return table
    from sparkfair.engines.spark.executors import small_table

    if (rows := small_table(table.frame, names)) is None:
        return None
    local = LocalDataset(decoded(rows))
    local.design, local.nested = table.design, table.nested
    return local
