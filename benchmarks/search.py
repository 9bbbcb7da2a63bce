"""Count plus search beside pysubgroup and humancompatible.detect, and the search's hard cases."""

from __future__ import annotations

import json
import statistics
import subprocess
import sys
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pandas as pd
from scipy.special import ndtri

import sparkfair as sf
from benchmarks.inputs import SCRATCH, SHARED
from benchmarks.timing import Row, race, timed

PEERS = {
    "sliceline": ["sliceline==0.3.0", "pandas"],
    "pysubgroup": ["pysubgroup==0.9.0"],
    "detect": ["humancompatible-detect==0.1.6"],
    "aif360": ["aif360==0.6.1", "BlackBoxAuditing==0.1.54", "pandas<3", "pyarrow"],
}
PATIENCE = 75
PYSUBGROUP_CASES = ["income4", "income9", "coverage14", "mobility12", "nh_vs_fl", "fair14"]
DETECT_CASES = ["adult", "income4", "coverage14", "mobility12"]


def peer_python(peer: str) -> Path:
    """Each peer gets its own environment, as their solvers and pins clash with ours."""
    home = SCRATCH / peer
    if not (home / "ready").exists():
        subprocess.run([sys.executable, "-m", "venv", home], check=True)
        subprocess.run([home / "bin" / "pip", "install", "-q", *PEERS[peer]], check=True)
        (home / "ready").touch()
    return home / "bin" / "python"


def ask_peer(peer: str, method: str, table: pd.DataFrame, patience: float) -> tuple[float, float | None]:
    """Seconds and the discrepancy found. A peer that runs out of time or of 10 GB is given `patience`."""
    path = SCRATCH / "peer-input.npz"
    np.savez(path, **{name: table[name].to_numpy() if name == "y" else pd.factorize(table[name])[0] for name in table})
    command = [peer_python(peer), Path(__file__).with_name("search_peers.py"), method, path]
    try:
        done = subprocess.run(command, capture_output=True, text=True, timeout=patience + 5, check=False)
    except subprocess.TimeoutExpired:
        return patience, None
    if "MemoryError" in done.stderr:
        return patience, None
    assert done.returncode == 0, done.stderr
    seconds, value = map(float, done.stdout.split()[-2:])
    return seconds, value


def case_table(case: dict) -> pd.DataFrame:
    path = SHARED / case["file"]
    table = pd.read_parquet(path) if path.suffix == ".parquet" else pd.read_csv(path, skipinitialspace=True)
    for column, values in case.get("where", {}).items():
        table = table[table[column].isin(values)]
    return table[case["protected"]].assign(y=table[case["outcome"]] == case["favorable"])


def count(table: pd.DataFrame, ordered=()) -> sf.Counts:
    names = list(table.columns.drop("y"))
    categorical = [name for name in names if name not in ordered]
    return sf.count(table, protected=names, outcome="y", favorable=True, ordered=ordered, categorical=categorical)


def shuffled(rows: int, attributes: int, skew: tuple[float, float], seed: int = 7) -> pd.DataFrame:
    """Attributes of 2 to 6 levels, correlated through four hidden traits, and an outcome that ignores them.

    Each level is a fixed fraction, drawn from `skew`, as common as the one before it.
    """
    rng = np.random.default_rng(seed)
    traits, columns = rng.normal(size=(4, rows)), {}
    for i in range(attributes):
        shares = rng.uniform(*skew) ** np.arange(rng.integers(2, 7))
        latent = 0.6**0.5 * traits[i % 4] + 0.4**0.5 * rng.normal(size=rows)
        columns[f"a{i}"] = np.searchsorted(ndtri(np.cumsum(shares)[:-1] / shares.sum()), latent)
    return pd.DataFrame(columns).assign(y=rng.random(rows) < 0.4)


def searched(job: str, counts: sf.Counts, **options) -> Row:
    seconds, found = timed(lambda: sf.msd(counts, **options))
    note = "proved" if found.optimal else "not proved in the time"
    return Row(job, cells_of(counts), seconds, note=note)


def cells_of(counts: sf.Counts) -> str:
    cells = len(pd.DataFrame(counts.cells.levels).drop_duplicates())
    return f"{len(counts.attributes)} attributes, {cells:,} cells"


def against_peers(cases: dict) -> Iterator[Row]:
    ratios = []
    for name in dict.fromkeys(PYSUBGROUP_CASES + DETECT_CASES):
        table, expected = case_table(cases[name]), cases[name]["msd"]
        (ours,) = race(lambda table=table: sf.msd(count(table)), rounds=5)
        if name in PYSUBGROUP_CASES:
            first = ask_peer("pysubgroup", "DFS", table, PATIENCE)
            seconds, value = min(first, ask_peer("pysubgroup", "Apriori", table, first[0]), key=lambda r: r[0])
            assert value is None or abs(value - expected) < 1e-9
            ratios.append(seconds / ours)
            yield Row("count + MSD, pandas", name, ours, "pysubgroup", seconds, "" if value else "peer gave no answer")
        if name in DETECT_CASES:
            seconds, value = ask_peer("detect", "detect", table, PATIENCE)
            note = "peer gave no answer" if value is None else f"peer found {value:.3f}" * (value < expected - 1e-6)
            yield Row("count + MSD, pandas", name, ours, "humancompatible.detect", seconds, note)
    yield Row("count + MSD, pandas", "geometric mean, relative", 1, "pysubgroup", statistics.geometric_mean(ratios))


def hard_cases(cases: dict) -> Iterator[Row]:
    slowest = (0.0, "")
    for name, case in cases.items():
        counts = count(case_table(case), case.get("ordered", ()))
        seconds, found = timed(lambda counts=counts, case=case: sf.msd(counts, value_sets=case.get("sets", False)))
        assert found.optimal and abs(found.value - case["msd"]) < 1e-9
        slowest = max(slowest, (seconds, name))
    yield Row(f"MSD, slowest of {len(cases)} known cases", slowest[1], slowest[0], note="proved")

    ranges = ["AGEP", "SCHL", "WKHP"]
    income = {"file": "acs_income.parquet", "protected": [*ranges, "SEX", "RAC1P", "MAR", "COW", "RELP"]}
    biased = case_table({**income, "outcome": "income_gt_50k", "favorable": 1})
    yield searched("MSD, three ranges, ACS income", count(biased, ranges))
    fair = case_table({**income, "outcome": "split", "favorable": "test"})
    yield searched("MSD, three ranges, fair outcome", count(fair, ranges))


def run() -> Iterator[Row]:
    if SHARED.is_dir():
        cases = {case["name"]: case for case in json.loads((SHARED / "msd_cases.json").read_text())}
        yield from against_peers(cases)
        yield from hard_cases(cases)
