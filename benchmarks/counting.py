"""`sf.count` beside the group-by that a user would write."""

from __future__ import annotations

import tracemalloc
from collections.abc import Iterator

import pandas as pd
from pyspark.sql import functions as F

import sparkfair as sf
from benchmarks.inputs import LEVELS, PROTECTED, SCRATCH, SHRINK, applications, spark
from benchmarks.timing import Row, race
from sparkfair.engines.spark.executors import SETTING

LARGE = 50_000_000 // SHRINK


def count(table, protected=PROTECTED):
    return sf.count(table, protected=protected, outcome="approved", favorable=1)


def by_hand(frame, protected=PROTECTED):
    return frame.groupBy(*protected).agg(F.count("*"), F.sum("approved")).toArrow()


def beside_group_by(job: str, size: str, frame, protected=PROTECTED, rounds: int = 3) -> Row:
    results = {}
    ours, theirs = race(
        lambda: results.update(ours=count(frame, protected)),
        lambda: results.update(theirs=by_hand(frame, protected)),
        rounds=rounds,
    )
    counts = results["ours"]
    levels = {name: [level.key for level in counts.attribute(name).levels] for name in protected}
    cells = pd.DataFrame({name: pd.Series(levels[name]).take(counts.cells.levels[name]).array for name in protected})
    cells = cells.assign(n=counts.cells.n, selected=counts.cells.n * counts.cells.favorable)
    expected = results["theirs"].to_pandas().sort_values(protected)
    assert cells.groupby(protected).sum().reset_index().values.tolist() == expected.values.tolist()
    return Row(job, size, ours, "groupBy.agg", theirs, counts.tally.reader)


def run() -> Iterator[Row]:
    session = spark()
    for rows in (1_000, 1_000_000):
        table = pd.read_parquet(applications(rows), columns=[*PROTECTED, "approved"])
        ours, theirs = race(
            lambda t=table: count(t), lambda t=table: t.groupby(PROTECTED).approved.agg(["size", "sum"])
        )
        yield Row("count, pandas", f"{rows:,} rows", ours, "groupby.agg", theirs)
        yield beside_group_by("count, Spark", f"{rows:,} rows", session.read.parquet(str(applications(rows))), rounds=5)

    frame, size = session.read.parquet(str(applications(LARGE))), f"{LARGE:,} rows"
    counted = beside_group_by("count, Spark", size, frame, rounds=4)
    yield counted
    session.conf.set(SETTING, "false")
    (by_reader,) = race(lambda: count(frame), rounds=2)
    session.conf.unset(SETTING)
    yield Row("count, Spark, kernel off", size, by_reader, "groupBy.agg", counted.theirs, "Spark's reader")

    rare = SCRATCH / "rare-level"
    frame.limit(1).withColumn("race", F.lit("in one row only")).write.mode("overwrite").parquet(str(rare))
    yield beside_group_by("count, one rare level", size, session.read.parquet(str(applications(LARGE)), str(rare)))

    coded = SCRATCH / f"coded-{LARGE}"
    if not (coded / "_SUCCESS").exists():
        codes = [f"int(right({name}, 1)) AS {name}" for name in LEVELS]
        frame.selectExpr(*codes, "age", "approved").write.mode("overwrite").parquet(str(coded))
    yield beside_group_by("count, integer attributes", size, session.read.parquet(str(coded)))

    people = session.read.parquet(str(applications(LARGE // 10)))
    joined = people.select("id", *PROTECTED).join(people.select("id", "approved").hint("merge"), "id")
    yield beside_group_by("count, behind a join", f"{LARGE // 10:,} rows", joined)

    peaks = []
    for table in (people, frame):
        tracemalloc.start()
        count(table)
        peaks.append(tracemalloc.get_traced_memory()[1] / 2**20)
        tracemalloc.stop()
    (tenth,) = race(lambda: count(people))
    memory = f"driver Python peak {peaks[1]:.0f} MB against {peaks[0]:.0f} MB"
    yield Row("count, ten times the rows", size, counted.ours, "a tenth of the rows", tenth, memory)
