"""`sf.count` on local files that DuckDB wrote, beside DuckDB, Polars and pandas."""

from __future__ import annotations

import subprocess
import sys
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path

import duckdb
import pandas as pd
import polars as pl
import pyarrow.csv
import pyarrow.parquet as pq

import sparkfair as sf
from benchmarks.inputs import LEVELS, PROTECTED, SCRATCH, SEED, SHRINK, named
from benchmarks.timing import Row, compared

LARGE = 50_000_000 // SHRINK
SMALLER = LARGE // 5
FLAGS = [f"flag{i}" for i in range(8)]
SCORE_STEPS = 1000
"""The grid on which sparkfair keeps these scores. The peers are given it."""


def run() -> Iterator[Row]:
    duckdb.sql("SET enable_progress_bar = false")
    yield replace(_counted("Parquet", LARGE), note=f"peak: {_peak_megabytes(_written('Parquet', LARGE, {}))} MB")
    nulls = {
        "race": "CASE WHEN {u} > 0.1 THEN 'race ' || floor({u} * 6)::INT END",
        "age": "nullif(18 + floor({u} * 60)::INT, 40)",
    }
    yield _counted("nulls", SMALLER, nulls)
    flags = dict.fromkeys(FLAGS, "CASE WHEN {u} < 0.1 THEN 'yes' ELSE 'no' END")
    yield _counted("14 attributes", SMALLER, flags, [*PROTECTED, *FLAGS])
    yield _counted("a score", SMALLER, {"score": "{u}"}, PROTECTED[:3])
    county = {"county": "'county ' || floor({u} * 20000)::INT"}
    yield _counted("20,000 levels", SMALLER, county, ["sex", "race", "county"])
    yield _counted("1,000 files", SMALLER, {"part": f"i * 1000 // {SMALLER}"})
    yield _counted("CSV", SMALLER)
    yield _counted("CSV, a score", SMALLER // 5, {"score": "round({u}, 6)"}, PROTECTED[:3])


def _written(name: str, rows: int, columns: dict[str, str]) -> Path:
    """Five skewed text attributes, an age and an outcome. Other `columns` are SQL over `i` and the draw `{u}`."""
    kind = "csv" if name.startswith("CSV") else "parquet"
    path = SCRATCH / f"files-{SEED}-{rows}-{''.join(filter(str.isalnum, name))}.{kind}"
    if not path.exists():
        usual = {key: f"'{key:_<14}' || floor(pow({{u}}, 1.5) * {levels})::INT" for key, levels in LEVELS.items()}
        usual |= {"age": "18 + floor({u} * 60)::INT", "approved": "({u} < 0.4)::INT", **columns}
        draw = "(hash(hash(i) // 7 + hash('{}') // 7) % 1000003 / 1000003)"
        selected = ", ".join(f"{sql.format(u=draw.format(f'{key}{SEED}'))} AS {key}" for key, sql in usual.items())
        options = f"FORMAT {kind}" + ", PARTITION_BY part" * ("part" in columns)
        duckdb.sql(f"COPY (SELECT {selected} FROM range({rows}) AS rows(i)) TO '{path}' ({options})")
    return path


def _counted(name: str, rows: int, columns: dict[str, str] | None = None, protected: Sequence[str] = PROTECTED) -> Row:
    """Each side gives the sum of its cells' squared sizes. The floor is Arrow reading the columns."""
    path, score = _written(name, rows, columns or {}), "score" if "score" in (columns or {}) else None
    files, is_csv = f"{path}/**/*.parquet" if path.is_dir() else str(path), path.suffix == ".csv"
    keys = [*protected, "approved"]
    read = [*keys, *filter(None, [score])]

    def checked(n) -> float:
        # A score at a step's edge may round either way.
        return float(n.sum() if score else (n.astype(float) ** 2).sum())

    def ours() -> float:
        source = sf.Source(path, format=path.suffix[1:], engine="local")
        return checked(sf.count(source, protected=protected, outcome="approved", favorable=1, score=score).tally.n)

    def with_duckdb() -> float:
        scored = [f"floor(score * {SCORE_STEPS})", "sum(score)", "sum(score * score)"] if score else []
        query = f"SELECT count(*) AS n, {', '.join([*keys, *scored])} FROM '{files}' GROUP BY ALL"
        return checked(duckdb.sql(query).to_arrow_table()["n"].to_numpy())

    def with_polars() -> float:
        x = pl.col("score")
        point, sums = (
            ([(x * SCORE_STEPS).floor().alias("point")], [x.sum(), (x**2).sum().alias("s")]) if score else ([], [])
        )
        plan = (pl.scan_csv if is_csv else pl.scan_parquet)(files).group_by(*keys, *point).agg(pl.len(), *sums)
        return checked(plan.collect(engine="streaming")["len"].to_numpy())

    def with_pandas() -> float:
        table = pd.read_csv(path, usecols=read)
        if not score:
            return checked(table.groupby(keys).size())
        table = table.assign(point=(table.score * SCORE_STEPS).astype(int), square=table.score**2)
        return checked(table.groupby([*keys, "point"]).agg({"score": ["size", "sum"], "square": "sum"}).iloc[:, 0])

    def floor() -> None:
        if is_csv:
            pyarrow.csv.read_csv(path, convert_options=pyarrow.csv.ConvertOptions(include_columns=read))
        else:
            pq.read_table(path, columns=read, read_dictionary=[key for key in protected if key != "age"])

    peers = {"DuckDB": with_duckdb, "Polars": with_polars} | ({"pandas": with_pandas} if is_csv else {})
    return compared(name, named(rows), ours, peers, floor)


def _peak_megabytes(path: Path) -> int:
    program = (
        f"import sparkfair as sf; sf.count({str(path)!r}, protected={PROTECTED}, outcome='approved', favorable=1); "
        "print(open('/proc/self/status').read().split('VmHWM:')[1].split()[0])"
    )
    return int(subprocess.check_output([sys.executable, "-c", program])) // 1024
