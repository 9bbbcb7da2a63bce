"""Every way of writing a day gives the same day, in this process and on Spark."""

import datetime

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest

import sparkfair as sf
from sparkfair.dates import DAY_FIRST, MONTH_FIRST, Calendar
from sparkfair.nightly.days import held, key_sql, keys_in, rows_by_day

OPTIONS = {"state": "state", "day": "day", "protected": "sex", "outcome": "ok", "favorable": 1}


def spellings(rows):
    """Random times, and columns that write them."""
    seconds = pd.Series(np.random.default_rng(0).integers(1_735_000_000, 1_738_000_000, rows))
    seconds[:2] = 1_735_689_599, 1_735_689_600  # either side of a midnight
    utc = pd.to_datetime(seconds, unit="s", utc=True)
    west, east = utc.dt.tz_convert("America/St_Johns"), utc.dt.tz_convert("Pacific/Auckland")
    columns = {
        "iso": west.map(pd.Timestamp.isoformat),
        "spaced": east.astype(str),
        "fractions": east.dt.strftime("%Y-%m-%dT%H:%M:%S.%f%z"),
        "hours only": east.dt.strftime("%Y-%m-%d %H:%M+13"),
        "compact": west.dt.strftime("%Y%m%dT%H%M%S%z"),
        "java": west.map(pd.Timestamp.isoformat) + "[America/St_Johns]",
        "go": east.dt.strftime("%Y-%m-%d %H:%M:%S %z NZDT"),
        "zulu": utc.dt.strftime("%Y-%m-%dT%H:%M:%SZ"),
        "utc": utc.dt.strftime("%Y-%m-%d %H:%M:%S UTC"),
        "no zone": utc.dt.strftime("%Y/%m/%d %H-%M-%S"),
        "us": utc.dt.strftime("%m/%d/%Y"),
        "us with a time": utc.dt.strftime("%m/%d/%Y %I:%M:%S %p").str.lstrip("0"),
        "us with an offset": west.dt.strftime("%m/%d/%Y %I:%M %p %z"),
        "european": utc.dt.strftime("%d.%m.%Y %H:%M"),
        "seconds": seconds,
        "fractional seconds": seconds + 0.75,
        "milliseconds": seconds * 1000 + 999,
        "nanoseconds": seconds * 10**9,
        "seconds as text": seconds.astype(str),
        "digits": utc.dt.strftime("%Y%m%d").astype(int),
    }
    return utc.dt.date.tolist(), pd.DataFrame(columns)


def local_days(table, name):
    keys, calendar, days = keys_in(table, [name]), Calendar(), np.empty(len(table), object)
    calendar.settle(held(keys).values())
    for day, rows in rows_by_day(keys, calendar).items():
        days[rows] = day
    return days.tolist()


@pytest.mark.parametrize("rows", [200, 2500])
def test_every_spelling_has_its_day_in_utc(rows):
    expected, table = spellings(rows)
    for name in table:
        assert local_days(table, name) == expected, name
        assert local_days(pa.table({name: table[name]}), name) == expected, name


def test_spark_reads_them_alike_from_few_keys(spark):
    expected, table = spellings(1000)
    frame = sf.read(table.assign(row=table.index))
    keys = frame.orderBy("row").selectExpr(*(key_sql(dict(frame.dtypes), [name]) for name in table)).collect()
    for name, own in zip(table, zip(*keys, strict=True), strict=True):
        calendar = Calendar()
        calendar.settle(own)
        assert list(map(calendar.day, own)) == expected, name
        assert len(set(own)) <= 2 * len(set(expected)) + 2, name


@pytest.mark.parametrize(
    ("values", "message"),
    [
        (["01/02/2025", "02/02/2025"], "Set `day_format`"),
        (["13/02/2025", "02/13/2025"], "Set `day_format`"),
        (["2025-01-01 21:00:00 EST"] * 2, "zone 'EST'"),
        (["2025-01-01T21:00[America/New_York]"] * 2, "zone 'America/New_York'"),
        ([2025013112] * 2, "not a date such as"),
        ([45658] * 2, "not a date such as"),
        (["2025-02-30"] * 2, "not a date such as"),
    ],
)
def test_a_day_in_doubt_is_refused(tmp_path, monkeypatch, values, message):
    monkeypatch.chdir(tmp_path)
    with pytest.raises(sf.DataError, match=message):
        sf.DailyCounts(pd.DataFrame({"day": values, "sex": ["F", "M"], "ok": [0, 1]}), **OPTIONS)


@pytest.mark.parametrize(("order", "day"), [(MONTH_FIRST, (1, 2)), (DAY_FIRST, (2, 1))])
def test_the_user_settles_the_order_of_month_and_day(tmp_path, monkeypatch, order, day):
    monkeypatch.chdir(tmp_path)
    table = pd.DataFrame({"day": "01/02/2025", "sex": ["F", "M"], "ok": [0, 1]})
    table.to_parquet("lake", partition_cols=["day"])
    for data in (table, "lake"):
        assert sf.DailyCounts(data, day_format=order, **OPTIONS).days == [datetime.date(2025, *day)]
