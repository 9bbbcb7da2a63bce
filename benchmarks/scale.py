"""Spark at tens of millions of rows: the logistic fit, the driver's memory, and sources that the kernel cannot read."""

from __future__ import annotations

import subprocess
import sys
from collections.abc import Iterator
from dataclasses import replace
from functools import partial

from benchmarks import by_hand, features
from benchmarks.applicants import applicants
from benchmarks.grid import in_sql, mllib_fit
from benchmarks.inputs import ROOT, SHRINK, named, spark
from benchmarks.timing import Row, compared, race, timed
from sparkfair.engines.spark.executors import SETTING

ROWS, MORE_ROWS = 10_000_000 // SHRINK, 50_000_000 // SHRINK
_COLD = """
from benchmarks import features, scale
frame = scale.spark().read.parquet({!r})
print(scale.timed(lambda: features.logistic(frame))[0], open('/proc/self/status').read().split('VmHWM:')[1].split()[0])
"""


def run() -> Iterator[Row]:
    yield from map(_cold, (ROWS, MORE_ROWS))
    yield from _logistic()
    frame = spark().read.parquet(str(applicants(MORE_ROWS)))
    yield _counted(frame, "count", MORE_ROWS)
    spark().conf.set(SETTING, "false")
    yield _counted(frame, "count, Spark's reader", MORE_ROWS)
    people = spark().read.parquet(str(applicants(ROWS)))
    joined = people.drop("approved").join(people.select("id", "approved").hint("merge"), "id")
    yield _counted(joined, "count, behind a join", ROWS)


def _cold(rows: int) -> Row:
    command = [sys.executable, "-c", _COLD.format(str(applicants(rows)))]
    done = subprocess.run(command, capture_output=True, text=True, check=True, cwd=ROOT)
    seconds, peak = map(float, done.stdout.split()[-2:])
    return Row("logistic, first call", named(rows), seconds, note=f"Python's peak: {peak / 2**10:.0f} MB")


def _logistic() -> Iterator[Row]:
    frame, warm = (spark().read.parquet(str(applicants(rows))) for rows in (ROWS, ROWS // 10))
    for groups in (True, False):
        mllib_fit(warm, "approved", groups)
    ours, peers = partial(features.logistic, frame), {"MLlib": lambda: mllib_fit(frame, "approved")[1].coefficients[0]}
    ours()
    row = compared("logistic", named(ROWS), ours, peers)
    yield replace(row, note="it fits one model")
    second, _ = timed(lambda: mllib_fit(frame, "approved", groups=False))
    yield replace(row, theirs=row.theirs + second, note="it fits both")
    spark().conf.set(SETTING, "false")
    (seconds,) = race(ours, rounds=2)
    spark().conf.unset(SETTING)
    yield replace(row, job="logistic, Spark's reader", ours=seconds, note="it fits one model")


def _counted(frame, job: str, rows: int) -> Row:
    floor = frame.select(*features.ALL["count"].columns).write.format("noop").mode("overwrite").save
    peers = {"SQL": partial(by_hand.count, in_sql(frame))}
    return compared(job, named(rows), partial(features.count, frame), peers, floor, rounds=2)
