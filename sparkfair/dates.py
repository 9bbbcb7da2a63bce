"""Read days from data and from options."""

from __future__ import annotations

import contextlib
import datetime
import re

from sparkfair.errors import DataError, OptionError, values_seen
from sparkfair.values import key_of, name_of, plain

Day = datetime.date | None
"""None holds the rows that have no day."""

_WRITTEN = re.compile(r"(\d{4})[-/](\d\d?)[-/](\d\d?)(?:[ T].*)?|(\d{4})(\d\d)(\d\d)")
_DAYS_AGO = {"today": 0, "yesterday": 1}


def today() -> datetime.date:
    return datetime.datetime.now(datetime.timezone.utc).date()


def day_of(value: object) -> Day:
    """The day that a value in the data names. Only forms that start with the year are unambiguous."""
    if key_of(value := plain(value)) is None:
        return None
    if match := _WRITTEN.fullmatch(name_of(value)):
        with contextlib.suppress(ValueError):
            return datetime.date(*(int(part) for part in match.groups() if part))
    raise DataError(
        f"The `day` column holds {values_seen([value])}, which is not a date such as 2025-01-31 or 20250131. Correct "
        "it, filter it out, or name another column."
    )


def day_option(option: str, value: object) -> Day:
    if isinstance(value, str) and value in _DAYS_AGO:
        return today() - datetime.timedelta(_DAYS_AGO[value])
    with contextlib.suppress(DataError):
        if (day := day_of(value)) or value is None:
            return day
    raise OptionError(f"`{option}` takes a date such as 2025-01-31, 'today' or 'yesterday', not {value!r}.")


def in_order(day: Day) -> datetime.date:
    return day or datetime.date.min
