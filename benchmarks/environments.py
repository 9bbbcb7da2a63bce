"""Peers whose solvers and pins clash with ours, each in an environment of its own."""

from __future__ import annotations

import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator

from benchmarks.inputs import SCRATCH

PEERS = {
    "sliceline": ["sliceline==0.3.0", "pandas"],
    "pysubgroup": ["pysubgroup==0.9.0"],
    "detect": ["humancompatible-detect==0.1.6"],
    "aif360": ["aif360==0.6.1", "BlackBoxAuditing==0.1.54", "pandas<3", "pyarrow"],
}


class GivenScore(BaseEstimator):
    """Hands Fairlearn the score column as a fitted model's prediction."""

    def fit(self, x, y):
        self.fitted_ = True
        return self

    def predict(self, x):
        return np.asarray(x)[:, 0]


def ask(peer: str, script: str, *arguments: object, patience: float | None = None) -> str:
    """The last line that one of the scripts beside this file prints."""
    home = SCRATCH / peer
    if not (home / "ready").exists():
        subprocess.run([sys.executable, "-m", "venv", home], check=True)
        subprocess.run([home / "bin" / "pip", "install", "-q", *PEERS[peer]], check=True)
        (home / "ready").touch()
    command = [home / "bin" / "python", Path(__file__).with_name(script), *map(str, arguments)]
    done = subprocess.run(command, capture_output=True, text=True, check=False, timeout=patience)
    assert done.returncode == 0, done.stderr
    return done.stdout.strip().rpartition("\n")[2]


def ask_aif360(method: str, rows: pd.DataFrame) -> tuple[np.ndarray, float]:
    """Its answer and its seconds, without the time to build its dataset."""
    source, target = SCRATCH / "aif360-input.parquet", SCRATCH / "aif360-output.npz"
    rows.reset_index(drop=True).to_parquet(source)
    ask("aif360", "mitigation_peers.py", method, source, target)
    with np.load(target) as answer:
        return answer["values"], float(answer["seconds"])
