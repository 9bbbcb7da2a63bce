"""The file format of saved counts: one Parquet file that any engine can read.

Each row is an occupied cell. `key_0`, `key_1`, … hold positions in that column's list of raw values,
`n` the people and `sum_0`, `sum_1`, … the totals. The schema's metadata holds, under `sparkfair`, a
JSON header with the format version, the definition, the lists of values and a checksum.
"""

from __future__ import annotations

import json
import math
import zlib
from dataclasses import replace
from typing import Any

import numpy as np
import pyarrow as pa

from sparkfair.engines.amounts import ABOVE_POINT, ABOVE_POINT_SQUARED, WEIGHT
from sparkfair.engines.tally import Coded, Tally, numbers_of
from sparkfair.errors import DataError
from sparkfair.io.storage import parquet_bytes
from sparkfair.options.spec import Spec
from sparkfair.stats.grouping import code_type

FORMAT_VERSION = 2
_HEADER = b"sparkfair"


def dumps(spec: Spec, tally: Tally) -> bytes:
    arrays = {f"key_{i}": column.codes.astype("<i4") for i, column in enumerate(tally.columns.values())}
    arrays["n"] = tally.n.astype("<i8")
    arrays |= {f"sum_{i}": values.astype("<f8") for i, values in enumerate(tally.sums.values())}
    keys = [
        {"name": name, "values": list(column.values), "text": column.text, "digits": column.digits}
        for name, column in tally.columns.items()
    ]
    content = _tagged({"definition": spec.to_dict(), "keys": keys, "sums": list(tally.sums)})
    header = {"format_version": FORMAT_VERSION, **content, "crc32": _checksum(content, arrays)}
    table = pa.table(arrays, metadata={_HEADER: json.dumps(header, allow_nan=False)})
    return parquet_bytes(table, write_statistics=False)


def loads(data: bytes, location: object) -> tuple[Spec, Tally]:
    """Read what `dumps` wrote. `location` is for messages."""
    import pyarrow.parquet as pq

    try:
        table = pq.ParquetFile(pa.BufferReader(data)).read(use_threads=False)
        header = json.loads((table.schema.metadata or {})[_HEADER])
        version = header["format_version"]
        if version <= FORMAT_VERSION:
            arrays = {name: table[name].to_numpy() for name in table.column_names}
            content = {name: header[name] for name in ("definition", "keys", "sums")}
            if header["crc32"] != _checksum(content, arrays):
                raise ValueError("the checksum does not match")
    except (pa.ArrowException, OSError, KeyError, TypeError, ValueError) as error:
        raise DataError(f"{str(location)!r} is damaged, or was not written by `Counts.save`. Count again.") from error
    if version > FORMAT_VERSION:
        raise DataError(
            f"{str(location)!r} has format version {version}, and this release reads up to version "
            f"{FORMAT_VERSION}. Upgrade sparkfair."
        )
    content = _untagged(content)
    columns = {
        key["name"]: Coded(
            key["values"], arrays[f"key_{i}"].astype(code_type(len(key["values"]))), key["text"], key["digits"]
        )
        for i, key in enumerate(content["keys"])
    }
    sums = {name: arrays[f"sum_{i}"] for i, name in enumerate(content["sums"])}
    spec, tally = Spec.of(**content["definition"]), Tally(columns, arrays["n"], sums)
    return spec, _from_version_1(spec, tally) if version == 1 and spec.score else tally


def _from_version_1(spec: Spec, tally: Tally) -> Tally:
    """It summed a score and its square from 0, and not from each cell's point."""
    sums, column = dict(tally.sums), tally.columns[str(spec.score)]
    total, squares = sums.pop("score"), sums.pop("score^2")
    if column.digits:
        point, mass = numbers_of(column, str(spec.score), spec)[0].take(column.codes), sums.get(WEIGHT, tally.n)
        sums[ABOVE_POINT] = np.nan_to_num(total - mass * point)
        sums[ABOVE_POINT_SQUARED] = np.nan_to_num(squares - 2 * point * total + mass * point**2)
    return replace(tally, sums=sums)


def _checksum(content: dict[str, Any], arrays: dict[str, np.ndarray]) -> int:
    crc = zlib.crc32(json.dumps([content, list(arrays)]).encode())
    for values in arrays.values():
        crc = zlib.crc32(np.ascontiguousarray(values).data, crc)
    return crc


def _tagged(value: Any) -> Any:
    """Strict JSON has no infinity, so it is written as {"": "inf"}. No column has an empty name."""
    if isinstance(value, dict):
        return {name: _tagged(item) for name, item in value.items()}
    if isinstance(value, list | tuple):
        return [_tagged(item) for item in value]
    return {"": repr(value)} if isinstance(value, float) and math.isinf(value) else value


def _untagged(value: Any) -> Any:
    if isinstance(value, dict):
        if value in ({"": "inf"}, {"": "-inf"}):
            return float(value[""])
        return {name: _untagged(item) for name, item in value.items()}
    return [_untagged(item) for item in value] if isinstance(value, list) else value
