"""Each row's day, in a local table or in Spark. Times are first cut down to a few keys that a `Calendar` reads."""

from __future__ import annotations

import re
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from sparkfair.dates import DATED, EPOCH, NAMED_ZONE, OFFSET, Calendar, Day
from sparkfair.engines.local.counting import encode
from sparkfair.engines.tally import Coded
from sparkfair.spark.sql import identifier, literal
from sparkfair.stats.grouping import code_type
from sparkfair.values import Value, plain

_FEW_VALUES = 2000
_SHORTENED = {
    DATED + r"+[\d:.,]+ *(?:[AP]M)? *(?:Z|UTC|\+00:?(?:00)?)?$": r"\1",
    r"(\d:\d\d):\d\d(?:[.,]\d+)?": r"\1",
    r"^(1\d{7}|[6-9]\d{6})\d\d(?:\d{3}){0,3}(?:\.\d*)?$": r"\100",
}
"""What has no bearing on the day: a time without an offset, any time's seconds, and the last digits of a Unix time."""


def keys_in(table: Any, day: Sequence[str]) -> Coded:
    """The day's key for each row of a pandas or Arrow table."""
    columns = [_shortened(encode(_as_dates(table[name]), name)) for name in day]
    if len(day) == 1:
        return columns[0]
    sizes = [max(len(column.values), 1) for column in columns]
    codes, used = pd.factorize(np.ravel_multi_index([column.codes for column in columns], sizes))
    parts = zip(*np.unravel_index(used, sizes), strict=True)
    return Coded([written([c.values[code] for c, code in zip(columns, own, strict=True)]) for own in parts], codes)


def written(parts: Sequence[Any]) -> str | None:
    """The year, month and day as one key."""
    return None if any(map(pd.isna, parts)) else "-".join(str(part).strip().removesuffix(".0") for part in parts)


def partition_key(values: Sequence[str | None]) -> str | None:
    """The key of a partition, from its values of the day's columns."""
    return written(values) if len(values) > 1 else values[0]


def shows_day(values: Sequence[str | None]) -> bool:
    """Whether a partition's values are a date. Spark would read a time among them in the session's zone."""
    return bool(re.fullmatch(r"[\d/.-]*", partition_key(values) or ""))


def rows_by_day(keys: Coded, calendar: Calendar) -> dict[Day, np.ndarray]:
    """The positions of each day's rows."""
    days: dict[Day, int] = {}
    position = np.zeros(len(keys.values), np.int32)
    for code, key in held(keys).items():
        position[code] = days.setdefault(calendar.day(key), len(days))
    day_of_row = position.astype(code_type(len(days)))[keys.codes]
    ends = np.cumsum(np.bincount(day_of_row, minlength=len(days)))
    return dict(zip(days, np.split(np.argsort(day_of_row, kind="stable"), ends)[:-1], strict=True))


def held(keys: Coded) -> dict[int, Value]:
    """The keys that some row has, by their codes. A dictionary may list others."""
    return {code: plain(keys.values[code]) for code in np.flatnonzero(np.bincount(keys.codes)).tolist()}


def _shortened(keys: Coded) -> Coded:
    """Nearly every row has a time of its own, and Python would be slow to read them all."""
    if len(keys.values) <= _FEW_VALUES:
        return keys
    try:
        values = pa.array(keys.values, from_pandas=True)
        values = pc.floor(values).cast(pa.int64()) if pa.types.is_floating(values.type) else values
    except (pa.ArrowInvalid, pa.ArrowTypeError):  # objects of several types, or numbers that are no dates
        return keys
    text = values.cast(pa.string())
    for pattern, replacement in _SHORTENED.items():
        text = pc.replace_substring_regex(text, pattern, replacement)
    short = encode(pa.chunked_array([text]), "day")
    return Coded(short.values, short.codes[keys.codes])


def _as_dates(column: Any) -> Any:
    """A time with a zone belongs to its day in UTC, and one without to the day written."""
    if isinstance(column, pd.Series):
        if column.dtype.kind != "M":
            return column
        column = pa.chunked_array([pa.array(column)])
    if pa.types.is_timestamp(column.type):
        return column.cast(pa.timestamp(column.type.unit)).cast(pa.date32())
    return column


def key_sql(kinds: Mapping[str, str], day: Sequence[str]) -> str:
    """The day's key in Spark SQL, whatever the session's time zone. `kinds` are the types of a frame's columns."""
    column, kind = identifier(day[0]), kinds[day[0]]
    if len(day) > 1:
        parts = (f"regexp_replace(nullif(trim(CAST({identifier(name)} AS STRING)), ''), '[.]0$', '')" for name in day)
        return " || '-' || ".join(parts)
    if kind == "timestamp":
        return f"date_from_unix_date(CAST(floor(unix_seconds({column}) / 86400) AS INT))"
    if kind == "timestamp_ntz":
        return f"CAST({column} AS DATE)"
    if kind.startswith("string"):
        return _text_key(f"trim({column})")
    if kind.startswith(("int", "bigint", "double", "decimal")):
        digits = f"CAST(CAST(floor({column}) AS BIGINT) AS STRING)"
        is_epoch = f"{column} >= 600000000 AND {column} < 2E18 AND {digits} RLIKE {literal(EPOCH)}"
        return f"CASE WHEN {is_epoch} THEN {_midnight(digits)} ELSE {column} END"
    return column


def _midnight(text: str) -> str:
    return f"CAST(regexp_extract({text}, {literal(EPOCH)}, 1) AS BIGINT) DIV 86400 * 86400"


def _text_key(text: str) -> str:
    """Spark parses no date, which could fail: a time with an offset becomes one of three that fall on its UTC day."""
    date, hour, minute, half, sign, hours, minutes = (
        f"regexp_extract({text}, {literal(OFFSET)}, {group})" for group in range(1, 8)
    )
    hour, minute, hours, minutes = (f"CAST('0' || {part} AS INT)" for part in (hour, minute, hours, minutes))
    hour = f"CASE upper({half}) WHEN 'AM' THEN {hour} % 12 WHEN 'PM' THEN {hour} % 12 + 12 ELSE {hour} END"
    utc = f"60 * {hour} + {minute} - CAST({sign} || '1' AS INT) * (60 * {hours} + {minutes})"
    time = f"CASE sign(floor(({utc}) / 1440)) WHEN -1 THEN 'T00:00+12:00' WHEN 1 THEN 'T23:00-12:00' ELSE '' END"
    return (
        f"CASE WHEN length({text}) = 10 AND substr({text}, 5, 1) = '-' THEN {text} "
        f"WHEN {text} RLIKE {literal(EPOCH)} THEN CAST({_midnight(text)} AS STRING) "
        f"WHEN {text} RLIKE {literal(OFFSET)} THEN {date} || {time} "
        f"WHEN {text} RLIKE {literal(NAMED_ZONE)} THEN regexp_replace({text}, {literal(NAMED_ZONE)}, '$1 00:00 $5') "
        f"ELSE regexp_replace({text}, {literal(DATED + '.*')}, '$1') END"
    )
