"""The searches and the default audit beside release 0.1.0, each in a warm process of its own."""

from __future__ import annotations

import json
import os
import subprocess
import sys
from collections.abc import Iterator
from pathlib import Path

import pandas as pd

from benchmarks.inputs import ROOT, SCRATCH, SHARED
from benchmarks.search import shuffled
from benchmarks.timing import Row

RELEASE = "0c5430f"
RANGES = ["AGEP", "SCHL", "WKHP"]
SHUFFLED = ((130_000, (0.1, 0.5)), (200_000, (0.05, 0.35)), (600_000, (0.02, 0.2)))
_CALL = """
import json, sys, time
import pandas as pd, sparkfair as sf

table, (job, options) = pd.read_parquet(sys.argv[1]), json.loads(sys.argv[2])
options |= {"protected": list(table.columns.drop("y")), "outcome": "y", "favorable": True}
sf.audit(table[:2000], **options, time_limit=0.1)
counts, times = sf.count(table, **options), []
while sum(times) < 1 and len(times) < 5:
    start = time.perf_counter()
    found = sf.msd(counts) if job == "msd" else sf.audit(table, **options).msd
    times.append(time.perf_counter() - start)
print(min(times), found.value, int(found.optimal))
"""


def released_code() -> Path:
    home = SCRATCH / RELEASE
    if not home.exists():
        archive = subprocess.run(["git", "archive", RELEASE, "sparkfair"], cwd=ROOT, check=True, capture_output=True)
        home.mkdir()
        subprocess.run(["tar", "-x", "-C", home], input=archive.stdout, check=True)
    return home


def compared(job: str, name: str, table: pd.DataFrame, ordered=()) -> Row:
    path = SCRATCH / "release-input.parquet"
    table.to_parquet(path)
    options = {"ordered": list(ordered), "categorical": [c for c in table.columns.drop("y") if c not in ordered]}
    answers = []
    for code in (ROOT, released_code()):
        command = [sys.executable, "-c", _CALL, path, json.dumps([job, options])]
        done = subprocess.run(command, cwd=code, env=os.environ | {"PYTHONPATH": str(code)}, capture_output=True)
        assert done.returncode == 0, done.stderr.decode()
        answers.append([float(figure) for figure in done.stdout.split()])
    (ours, value, proved), (theirs, old_value, old_proved) = answers
    assert proved and (not old_proved or abs(value - old_value) < 1e-9)
    note = "" if old_proved else "the release stopped at its time limit"
    return Row({"msd": "MSD, proved", "audit": "default audit, pandas"}[job], name, ours, "0.1.0", theirs, note)


def acs(columns: list[str], outcome: str, favorable: object) -> pd.DataFrame:
    table = pd.read_parquet(SHARED / "acs_income.parquet")
    return table[columns].assign(y=table[outcome] == favorable)


def fair_tables() -> Iterator[Row]:
    for rows, skew in SHUFFLED:
        yield compared("msd", f"30 shuffled attributes, skew {skew[0]}–{skew[1]}", shuffled(rows, 30, skew))
    if SHARED.is_dir():
        yield compared("msd", "ACS, three ranges, fair outcome", acs(RANGES, "split", "test"), RANGES)


def biased_tables() -> Iterator[Row]:
    from sparkfair.demo import lending

    for rows in (1_000, 1_000_000):
        loans = lending(rows)
        table = loans[["race", "sex", "age"]].dropna().assign(y=loans.approved == 1)
        yield compared("audit", f"the demo, {rows:,} rows", table, ["age"])
    if SHARED.is_dir():
        few, many = ["AGEP", "SEX", "RAC1P", "MAR"], [*RANGES, "SEX", "RAC1P", "MAR", "COW", "RELP"]
        yield compared("audit", "ACS income, 4 attributes", acs(few, "income_gt_50k", 1), ["AGEP"])
        yield compared("audit", "ACS income, 5,000 rows of those", acs(few, "income_gt_50k", 1)[::133], ["AGEP"])
        yield compared("audit", "ACS income, 8 attributes", acs(many, "income_gt_50k", 1), RANGES)


def run() -> Iterator[Row]:
    yield from fair_tables()
    yield from biased_tables()
