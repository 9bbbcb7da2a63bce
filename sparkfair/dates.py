"""Read days from data and from options."""

from __future__ import annotations

import contextlib
import datetime
import re
from collections.abc import Iterable

from sparkfair.errors import DataError, OptionError, values_seen
from sparkfair.values import key_of, name_of, plain

Day = datetime.date | None
"""None holds the rows that have no day."""

MONTH_FIRST, DAY_FIRST = "month/day/year", "day/month/year"

# Python, Arrow and Spark all read these patterns.
DATED = "^([0-9/.-]+)[ T]"
EPOCH = "^(1[0-9]{9}|[6-9][0-9]{8})(?:[0-9]{3}){0,3}(?:[.][0-9]*)?$"
"""The seconds of a Unix time from 1989 to 2033, in any unit. A larger number may be a date and hour: 2025013112."""
_CLOCK = DATED + "+([0-9]{1,2}):?([0-9]{2})(?::?[0-9]{2}(?:[.,][0-9]+)?)? *([AaPp][Mm])? *"
OFFSET = _CLOCK + "(?:UTC|GMT)? *([+-])([0-9]{1,2}):?([0-9]{2})?(?:[^0-9A-Za-z]+[A-Za-z].*)?$"
"""The date, hour, minute, half of the day, and the offset's sign, hours and minutes."""
NAMED_ZONE = _CLOCK + "[^0-9A-Za-z]?([A-Za-z]{3}[A-Za-z/_]*|[A-Z]T|US/[A-Za-z]+)[^0-9A-Za-z]?$"

_YEAR_FIRST = re.compile(r"(\d{4})[-/](\d\d?)[-/](\d\d?)|(\d{4})(\d\d)(\d\d)")
_YEAR_LAST = re.compile(r"(\d\d?)[-/.](\d\d?)[-/.](\d{4})(?:[ T].*)?")
_DAYS_AGO = {"today": 0, "yesterday": 1}


def today() -> datetime.date:
    return datetime.datetime.now(datetime.timezone.utc).date()


class Calendar:
    """Reads the values of one `day` column."""

    def __init__(self, order: str | None = None) -> None:
        self._order = order
        self._days: dict[object, Day] = {}

    def settle(self, values: Iterable[object]) -> None:
        """Tell from all of the column's values whether the month or the day comes first, as a 13th shows."""
        dates = [match for value in values if (match := _YEAR_LAST.fullmatch(name_of(plain(value))))]
        shown = {order for order, at in ((DAY_FIRST, 1), (MONTH_FIRST, 2)) if any(int(date[at]) > 12 for date in dates)}
        if len(shown) == 1:
            self._order = self._order or shown.pop()

    def day(self, value: object) -> Day:
        if value not in self._days:
            self._days[value] = day_of(value, self._order)
        return self._days[value]


def day_of(value: object, order: str | None = None) -> Day:
    """The day that a value in the data names. A time with an offset, or a Unix time, has its day in UTC."""
    if key_of(value := plain(value)) is None:
        return None
    text = f"{value:f}" if isinstance(value, float) and not 0 < value < 1e8 else name_of(value)
    if epoch := re.match(EPOCH, text):
        return datetime.date(1970, 1, 1) + datetime.timedelta(int(epoch[1]) // 86_400)
    if (zone := re.match(NAMED_ZONE, text)) and zone[5].upper() not in ("UTC", "GMT", "ETC/UTC"):
        raise DataError(
            f"The `day` column holds times in the zone {zone[5]!r}, from which the day in UTC cannot be told. Give "
            "times an offset such as -05:00, or name a column of dates."
        )
    date = dated[1] if (dated := re.match(DATED, text)) else text
    with contextlib.suppress(OverflowError):
        if day := _date(date, order):
            return day + datetime.timedelta(_days_to_utc(text))
    raise DataError(
        f"The `day` column holds {values_seen([value])}, which is not a date such as 2025-01-31, 20250131, "
        f"{'31/01' if order == DAY_FIRST else '01/31'}/2025 or a Unix time. Correct it, filter it out, or name "
        "another column."
    )


def _date(text: str, order: str | None) -> Day:
    if match := _YEAR_FIRST.fullmatch(text):
        year, month, day = (int(part) for part in match.groups() if part)
    elif match := _YEAR_LAST.fullmatch(text):
        month, day, year = map(int, match.groups())
        if order is None and month != day:
            raise DataError(
                "The `day` column has dates that end in the year, and does not show whether the month or the day "
                f"comes first. Set `day_format` to {MONTH_FIRST} or {DAY_FIRST}."
            )
        if order == DAY_FIRST:
            month, day = day, month
    else:
        return None
    with contextlib.suppress(ValueError):
        return datetime.date(year, month, day)
    return None


def _days_to_utc(text: str) -> int:
    if not (match := re.match(OFFSET, text)):
        return 0
    _, hour, minute, half, sign, hours, minutes = match.groups()
    hour = int(hour) % 12 + 12 * (half.upper() == "PM") if half else int(hour)
    return (60 * hour + int(minute) - int(f"{sign}1") * (60 * int(hours) + int(minutes or 0))) // 1440


def day_option(option: str, value: object) -> Day:
    if isinstance(value, str) and value in _DAYS_AGO:
        return today() - datetime.timedelta(_DAYS_AGO[value])
    with contextlib.suppress(DataError):
        if (day := day_of(value)) or value is None:
            return day
    raise OptionError(f"`{option}` takes a date such as 2025-01-31, 'today' or 'yesterday', not {value!r}.")


def in_order(day: Day) -> datetime.date:
    return day or datetime.date.min
