"""Choose the cheapest way to notice every change in a source."""

from __future__ import annotations

import re
from typing import Any

from sparkfair.engines.local.dataset import LocalDataset
from sparkfair.engines.local.files import StreamedDataset
from sparkfair.io.files import is_table
from sparkfair.io.opening import opened
from sparkfair.io.snapshots import live_files, pinned
from sparkfair.io.source import Source
from sparkfair.nightly.folders import Folders
from sparkfair.nightly.hashing import InMemory, Streamed
from sparkfair.nightly.logged import Logged
from sparkfair.nightly.partitions import Partitions, Reading, whole

# With such a filter, the same files can give other rows tomorrow.
_UNSTEADY = re.compile(
    r"\b(current_\w+|curdate|localtimestamp|now|getdate|unix_timestamp|randn?|random|select)\b", re.I
)


def current(data: Any) -> Any:
    """`data` as it is now. A Delta or Iceberg table stays at this version for all of a night's scans."""
    if isinstance(data, Source) and is_table(data) and data.engine != "local":
        from sparkfair.nightly.scanning import list_again

        list_again(data)
    return pinned(data)


def partitions_of(reading: Reading, trust_files: bool) -> Partitions:
    data = reading.data
    trust_files &= isinstance(data, Source) and not _UNSTEADY.search(data.sql or "")
    if trust_files and (folders := Folders.of(reading)):
        return folders
    table = whole(data, reading.columns, only_to_count=True)
    if isinstance(table, StreamedDataset):
        return Streamed(reading, table, opened(data, reading.columns, streamed=True)[0].runs)
    if isinstance(table, LocalDataset):
        return InMemory(reading, table)
    files = live_files(data) if trust_files and data.as_of is not None else None
    if files and (logged := Logged.of(reading, table, files)):
        return logged
    from sparkfair.nightly.scanning import Scanned

    return Scanned(reading, table, trust_files, files)
