"""Add one day to a stored year, beside counting the year again. Also a first run, the change test and segments."""

from __future__ import annotations

import datetime
import itertools
import os
import shutil
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

import sparkfair as sf
from benchmarks.inputs import PROTECTED, SCRATCH, SHRINK, applications, spark
from benchmarks.timing import Row, race, timed
from sparkfair.nightly.watch.telling import watch
from sparkfair.options.commands import NightlyOptions

OPTIONS = {"protected": PROTECTED, "outcome": "approved", "favorable": 1}
DAYS, ROUNDS, SEGMENTS = 365, 3, 20
FEW = ["race", "sex", "age"]
START = datetime.date(2024, 1, 1)


def run() -> Iterator[Row]:
    yield from _many_files()
    yield from change_test()
    yield from segments()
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


def change_test() -> Iterator[Row]:
    """The test alone, as a night calls it once its window is audited. Every day has other people."""
    folder, rng, rows, days = SCRATCH / "watched", np.random.default_rng(0), 2_000, 91 + DAYS
    sizes = {"race": 5, "sex": 2, "model": SEGMENTS, "age": 60, "tenure": 40, "height": 50, "income": 10**5, "ok": 2}
    for number in () if folder.exists() else range(days):
        day = folder / "lake" / f"day={START + datetime.timedelta(number)}"
        day.mkdir(parents=True)
        table = pd.DataFrame({name: rng.integers(size, size=rows) for name, size in sizes.items()})
        table.astype({"race": str, "sex": str}).to_parquet(day / "part-0.parquet")
    last = START + datetime.timedelta(days - 1)
    window = last - datetime.timedelta(29), last
    cases: dict[str, dict[str, Any]] = {
        "three attributes": {"protected": FEW},
        "six attributes, four of them numbers": {"protected": [*FEW, "tenure", "height", "income"]},
        f"three attributes in {SEGMENTS} segments": {"protected": FEW, "segments": "model"},
    }
    for index, (case, options) in enumerate(cases.items()):
        counting = {"state": folder / f"state-{index}", "day": "day", "outcome": "ok", "favorable": 1}
        counting |= {"categorical": ["race", "sex"], "protected": options["protected"]}
        night = NightlyOptions(**counting | options, change_since=START + datetime.timedelta(91))
        if night.segments:
            counting |= {"strata": "model", "categorical": ["race", "sex", "model"]}
        times = []
        for _ in range(1 + ROUNDS):
            store = sf.DailyCounts(folder / "lake", **counting)
            store.window(*window)
            times.append(timed(partial(watch, store, night, window, None))[0])
        yield Row("the change test", "a year and its baseline, 2,000 rows a day", min(times), note=case)


def segments(rows: int = 10_000_000 // SHRINK) -> Iterator[Row]:
    """The count that segments need beside that of one audit, and then the whole audits."""
    path = SCRATCH / f"segments-{rows}"
    if not (path / "_SUCCESS").exists():
        frame = spark().read.parquet(str(applications(rows)))
        frame.selectExpr(*PROTECTED, "approved", f"concat('v', int(rand(600) * {SEGMENTS})) AS model").write.parquet(
            str(path)
        )
    many = SCRATCH / f"segments-{10 * rows}"  # links to the same files, which no reader can know
    if not many.exists():
        many.mkdir()
        for number, file in enumerate([*path.glob("*.parquet")] * 10):
            os.link(file, many / f"part-{number}.parquet")
    yield from _counts(pd.read_parquet(path), f"{rows:,} rows in pandas")
    for folder, size in ((path, rows), (many, 10 * rows)):
        yield from _counts(sf.Source(folder, engine="local"), f"{size:,} rows of Parquet")
        yield from _counts(spark().read.parquet(str(folder)), f"{size:,} rows on Spark")
    auditing = partial(sf.audit, sf.Source(many, engine="local"), **OPTIONS | {"protected": FEW})
    ours, theirs = race(partial(auditing, segments="model"), auditing, rounds=2)
    yield Row(f"audit {SEGMENTS} segments", f"{10 * rows:,} rows of Parquet", ours, "one audit", theirs, "3 attributes")


def _counts(data: Any, size: str) -> Iterator[Row]:
    for protected in (FEW, PROTECTED):
        counting = partial(sf.count, data, **OPTIONS | {"protected": protected}, max_cells=10**7)
        ours, theirs = race(partial(counting, strata="model", categorical="model"), counting)
        yield Row(f"count {SEGMENTS} segments", size, ours, "one audit's count", theirs, f"{len(protected)} attributes")


def _year(rows_a_day: int, engine: str) -> Iterator[Row]:
    """Every day is a copy of the same file, which neither side can know. `engine` counts the whole year."""
    folder, [day_file] = SCRATCH / "nightly", applications(rows_a_day).glob("*.parquet")
    lake, options = folder / "lake", {"state": folder / "state", "day": "day", **OPTIONS}
    forced, numbers, results = sf.Source(lake, engine=engine), itertools.count(), []
    shutil.rmtree(folder, ignore_errors=True)

    def add_day() -> None:
        day = lake / f"day={START + datetime.timedelta(next(numbers))}"
        day.mkdir(parents=True)
        shutil.copy(day_file, day / "part-0.parquet")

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
