"""`sf.count` on local files, in this process, beside DuckDB, Polars and pandas."""

from __future__ import annotations

import subprocess
import sys
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

import duckdb
import pandas as pd
import polars as pl
import pyarrow.csv

import sparkfair as sf
from benchmarks.inputs import LEVELS, PROTECTED, SCRATCH, SHRINK
from benchmarks.timing import Row, race

LARGE = 50_000_000 // SHRINK
SMALLER = LARGE // 5
FLAGS = [f"flag{i}" for i in range(8)]
SCORE_STEPS = 1000
"""The grid on which sparkfair keeps these scores. The peers are given it."""


def written(name: str, rows: int, columns: dict[str, str] | None = None, options: str = "FORMAT parquet") -> Path:
    """Five skewed text attributes, an age and an outcome. Other `columns` are SQL over `i` and the draw `{u}`."""
    path = SCRATCH / f"files-{rows}-{name}"
    if not path.exists():
        usual = {key: f"'{key:_<14}' || floor(pow({{u}}, 1.5) * {levels})::INT" for key, levels in LEVELS.items()}
        usual |= {"age": "18 + floor({u} * 60)::INT", "approved": "({u} < 0.4)::INT", **(columns or {})}
        draw = "(hash(hash(i) // 7 + hash('{}') // 7) % 1000003 / 1000003)"
        selected = ", ".join(f"{sql.format(u=draw.format(key))} AS {key}" for key, sql in usual.items())
        SCRATCH.mkdir(exist_ok=True)
        duckdb.sql(f"COPY (SELECT {selected} FROM range({rows}) AS rows(i)) TO '{path}' ({options})")
    return path


def _format(path: Path) -> str:
    return "csv" if path.suffix == ".csv" else "parquet"


def ours(path: Path, protected: list[str], **options):
    source = sf.Source(path, format=_format(path), engine="local")
    return sf.count(source, protected=protected, outcome="approved", favorable=1, **options)


def beside_peers(
    job: str, size: str, path: Path, protected: list[str] = PROTECTED, score: bool = False
) -> Iterator[Row]:
    files, found = f"{path}/**/*.parquet" if path.is_dir() else str(path), {}
    keys = [*protected, "approved"]
    sql_keys = [*keys, f"floor(score * {SCORE_STEPS})", "sum(score)", "sum(score * score)"] if score else keys
    polars_keys = [*keys, (pl.col("score") * SCORE_STEPS).floor().alias("point")] if score else keys
    sums = [pl.col("score").sum(), (pl.col("score") ** 2).sum().alias("squares")] if score else []
    query = f"SELECT count(*) AS n, {', '.join(sql_keys)} FROM read_parquet('{files}') GROUP BY ALL"
    plan = pl.scan_parquet(files).group_by(polars_keys).agg(pl.len().alias("n"), *sums)
    times = race(
        lambda: found.update(ours=ours(path, protected, **({"score": "score"} if score else {})).tally.n),
        lambda: found.update(DuckDB=duckdb.sql(query).fetch_arrow_table()["n"]),
        lambda: found.update(Polars=plan.collect(engine="streaming")["n"]),
        rounds=2,
    )
    for peer, theirs in zip(("DuckDB", "Polars"), times[1:], strict=True):
        if not score:  # a score at a step's edge may round either way
            assert (pd.Series(found[peer].to_numpy()).sort_values().to_numpy() == sorted(found["ours"])).all()
        yield Row(job, size, times[0], peer, theirs)


def peak_megabytes(path: Path) -> int:
    program = (
        f"import sparkfair as sf; sf.count(sf.Source({str(path)!r}, format={_format(path)!r}), protected={PROTECTED}, "
        "outcome='approved', favorable=1); print(open('/proc/self/status').read().split('VmHWM:')[1].split()[0])"
    )
    return int(subprocess.check_output([sys.executable, "-c", program])) // 1024


def run() -> Iterator[Row]:
    duckdb.sql("SET enable_progress_bar = false")
    large, size = written("plain", LARGE), f"{SMALLER:,} rows"
    for row in beside_peers("count, Parquet", f"{LARGE:,} rows", large):
        yield replace(row, note=f"{peak_megabytes(large)} MB at most" if row.against == "DuckDB" else "")

    nulls = {
        "race": "CASE WHEN {u} > 0.1 THEN 'race ' || floor({u} * 6)::INT END",
        "age": "nullif(18 + floor({u} * 60)::INT, 40)",
    }
    yield from beside_peers("count, nulls", size, written("nulls", SMALLER, nulls))
    flags = dict.fromkeys(FLAGS, "CASE WHEN {u} < 0.1 THEN 'yes' ELSE 'no' END")
    yield from beside_peers("count, 14 attributes", size, written("flags", SMALLER, flags), [*PROTECTED, *FLAGS])
    yield from beside_peers("count, a score", size, written("score", SMALLER, {"score": "{u}"}), list(LEVELS)[:3], True)
    counties = written("county", SMALLER, {"county": "'county ' || floor({u} * 20000)::INT"})
    yield from beside_peers("count, 20,000 levels", size, counties, ["sex", "race", "county"])
    parts = written("parts", SMALLER, {"part": "i * 1000 // " + str(SMALLER)}, "FORMAT parquet, PARTITION_BY part")
    yield from beside_peers("count, 1,000 files", size, parts)

    yield from _csv()


def _csv() -> Iterator[Row]:
    text, size = written("text.csv", SMALLER, options="FORMAT csv"), f"{SMALLER:,} rows"
    query = f"SELECT count(*), {', '.join(PROTECTED)}, approved FROM '{text}' GROUP BY ALL"
    counted, by_pandas, by_duckdb, parsed = race(
        lambda: ours(text, PROTECTED),
        lambda: pd.read_csv(text).groupby(PROTECTED).approved.agg(["size", "sum"]),
        lambda: duckdb.sql(query).fetch_arrow_table(),
        lambda: pyarrow.csv.read_csv(text),
    )
    note = f"{peak_megabytes(text)} MB at most, for a file of {text.stat().st_size // 2**20} MB"
    yield Row("count, CSV", size, counted, "read_csv and groupby", by_pandas, note)
    yield Row("count, CSV", size, counted, "DuckDB", by_duckdb)
    yield Row("count, CSV", size, counted, "Arrow's parser alone", parsed, "the floor")

    columns, keys = {"score": "round({u}, 6)"}, list(LEVELS)[:3]
    scores = written("scored.csv", LARGE // 25, columns, "FORMAT csv")

    def with_pandas() -> pd.DataFrame:
        rows = pd.read_csv(scores)
        rows = rows.assign(point=(rows.score * SCORE_STEPS).astype(int), square=rows.score**2)
        return rows.groupby([*keys, "approved", "point"]).agg({"score": ["size", "sum"], "square": "sum"})

    counted, theirs = race(lambda: ours(scores, keys, score="score"), with_pandas)
    yield Row("count, CSV with a score", f"{LARGE // 25:,} rows", counted, "read_csv and groupby", theirs)
