"""Add one day to a stored year, beside counting the year again. Also a first run, and the change test."""

from __future__ import annotations

import datetime
import itertools
import os
import shutil
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

import sparkfair as sf
from benchmarks.inputs import PROTECTED, SCRATCH, applications, spark
from benchmarks.timing import Row, race, timed

OPTIONS = {"protected": PROTECTED, "outcome": "approved", "favorable": 1}
DAYS, ROUNDS = 365, 3
START = datetime.date(2024, 1, 1)


def run() -> Iterator[Row]:
    yield from _many_files()
    yield _change_test()
    spark()
    yield from _year(1_000, "local")
    yield from _year(100_000, "spark")


def _lake(days: int, files_a_day: int, rows_a_file: int) -> Path:
    folder, [file] = SCRATCH / "nightly", applications(rows_a_file).glob("*.parquet")
    shutil.rmtree(folder, ignore_errors=True)
    for number in range(days):
        day = folder / "lake" / f"day={START + datetime.timedelta(number)}"
        day.mkdir(parents=True)
        for part in range(files_a_day):
            os.link(file, day / f"part-{part}.parquet")
    return folder


def _many_files() -> Iterator[Row]:
    """A first run, which is linear in the files if its ratio to one count of them holds."""
    for days in (25, 100):
        folder = _lake(days, 100, 200)
        source, state = sf.Source(folder / "lake", engine="local"), folder / "state"
        counting, _ = timed(partial(sf.count, source, **OPTIONS))
        first_run, _ = timed(lambda: sf.DailyCounts(source, state=state, day="day", **OPTIONS).between())  # noqa: B023
        yield Row("store every day", f"{100 * days:,} files of 200 rows", first_run, "sf.count (local)", counting)


def _change_test() -> Row:
    folder = _lake(91 + DAYS, 1, 2_000)
    night = partial(sf.audit_nightly, folder / "lake", state=folder / "state", day="day", window=30, **OPTIONS)
    watching = partial(night, change_since=START + datetime.timedelta(91))
    watching()
    ours, theirs = race(watching, night)
    size = "a year and its baseline, 2,000 rows a day"
    return Row("a night with the change test", size, ours, "the night without it", theirs)


def _year(rows_a_day: int, engine: str) -> Iterator[Row]:
    """Every day is a link to the same file, which neither side can know. `engine` counts the whole year."""
    folder, [day_file] = SCRATCH / "nightly", applications(rows_a_day).glob("*.parquet")
    lake, options = folder / "lake", {"state": folder / "state", "day": "day", **OPTIONS}
    forced, numbers, results = sf.Source(lake, engine=engine), itertools.count(), []
    shutil.rmtree(folder, ignore_errors=True)

    def add_day() -> None:
        day = lake / f"day={START + datetime.timedelta(next(numbers))}"
        day.mkdir(parents=True)
        (day / "part-0.parquet").symlink_to(day_file)

    def nightly(job: Callable[[], object]) -> float:
        times = []
        for _ in range(ROUNDS):
            add_day()
            seconds, result = timed(job)
            times.append(seconds)
        results.append(result)
        return min(times)

    for _ in range(DAYS):
        add_day()
    first_run, _ = timed(lambda: sf.DailyCounts(lake, **options).between())
    auditing = nightly(lambda: sf.audit_nightly(lake, drift=False, **options))
    first_recount, _ = timed(lambda: sf.count(forced, **OPTIONS))  # which also warms the JVM
    on_engine = nightly(lambda: sf.DailyCounts(forced, **options).between())
    counting = nightly(lambda: sf.DailyCounts(lake, **options).between())
    last_recount, whole = timed(lambda: sf.count(forced, **OPTIONS))
    recounting = min(first_recount, last_recount)
    analysis, _ = timed(lambda: sf.audit(whole))
    assert results[-1].to_pandas().equals(whole.to_pandas())
    shutil.rmtree(folder)

    size, job, peer = f"{DAYS} days of {rows_a_day:,} rows", "add a day to a year", f"sf.count of the year ({engine})"
    yield Row(job, size, counting, peer, recounting, "defaults")
    if engine == "spark":
        yield Row(job, size, on_engine, peer, recounting, "engine='spark'")
    yield Row(
        f"{job} and audit it", size, auditing, f"sf.audit of the year ({engine})", recounting + analysis, "no drift"
    )
    yield Row("store every day of a year", size, first_run, peer, recounting, "first run only")
