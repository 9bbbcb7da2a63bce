"""The seeded table on which every feature is timed."""

from __future__ import annotations

from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from benchmarks.inputs import SCRATCH, SEED

WORDS = {
    "sex": ["Female", "Male"],
    "race": ["White", "Hispanic or Latino", "Black or African American", "Asian", "Two or More Races"],
    "marital": ["Married", "Never married", "Divorced", "Widowed"],
    "region": ["South", "West", "Midwest", "Northeast", "Pacific", "Mountain"],
    "language": ["English", "Spanish", "Chinese"],
}
_ROWS_A_FILE = 2_500_000


def applicants(rows: int) -> Path:
    """A folder of Parquet files. The seed draws the groups' shares, the effects and the pair of groups held back."""
    path = SCRATCH / f"applicants-{SEED}-{rows}"
    if not (path / "_SUCCESS").exists():
        path.mkdir(parents=True, exist_ok=True)
        for first in range(0, rows, _ROWS_A_FILE):
            pq.write_table(
                _drawn(first, min(_ROWS_A_FILE, rows - first)), path / f"{first}.parquet", store_schema=False
            )
        (path / "_SUCCESS").touch()
    return path


def _drawn(first: int, rows: int) -> pa.Table:
    world, random = np.random.default_rng(SEED), np.random.default_rng([SEED, first, rows])
    shares = {name: np.sort(world.dirichlet([6] * len(words)))[::-1] for name, words in WORDS.items()}
    person = random.integers(rows // 2, size=rows)  # who applies twice, on average
    codes = {name: random.choice(len(own), rows, p=own).astype(np.int32)[person] for name, own in shares.items()}
    traits = random.standard_normal((7, rows)) + world.normal(0, 0.1, (7, len(WORDS["race"])))[:, codes["race"]]
    numbers = {
        "fico": np.clip(700 + 55 * traits[0], 300, 850).astype(np.int32),
        "income": np.exp(11 + 0.5 * traits[1]).round(),
        "debt_ratio": (0.35 * np.exp(-0.3 * traits[2])).round(4),
        "ltv": (80 - 8 * traits[3]).round(2),
        "years_employed": np.exp(1.5 + 0.6 * traits[4]).round(1),
        "savings": np.exp(9 + 0.8 * traits[5]).round(2),
        "amount": np.exp(12 - 0.4 * traits[6]).round(-2),
    }
    merit = world.uniform(0.1, 0.6, 7) @ traits
    held_back = (codes["race"] == world.integers(1, 4)) & (codes["sex"] == world.integers(2))
    odds = merit - 0.8 * held_back + 0.5 * random.standard_normal(rows)
    score = (1 / (1 + np.exp(-odds))).round(6)
    return pa.table(
        {
            "id": np.arange(first, first + rows),
            "person": first + person,
            **{name: pa.DictionaryArray.from_arrays(codes[name], words) for name, words in WORDS.items()},
            "age": random.integers(18, 80, rows, np.int32)[person],
            **numbers,
            "score": score,
            "qualified": (merit + random.logistic(size=rows) > 0).astype(np.int32),
            "approved": (score >= 0.5).astype(np.int32),
            "apr": (7 - 0.5 * odds + 0.3 * random.standard_normal(rows)).round(3),
        }
    )
