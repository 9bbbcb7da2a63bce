"""How often the searches find a small planted group, and how often they find something in fair data.

`python -m benchmarks.power [RUNS]`. The people are 50,000 rows of ACS, and the outcomes are made up.
"""

import sys

import numpy as np
import pandas as pd

import sparkfair as sf
from benchmarks.inputs import SHARED

ATTRIBUTES = ["AGEP", "SEX", "RAC1P", "MAR"]


def main(runs: int) -> None:
    people = pd.read_parquet(SHARED / "acs_income.parquet", columns=ATTRIBUTES).sample(50_000, random_state=0)
    planted = people.AGEP.between(50, 59) & (people.SEX == 2) & (people.MAR == 3)
    for rate in (0.33, 0.4):
        found = 0
        for seed in range(runs):
            table = people.assign(y=np.random.default_rng(seed).random(len(people)) < np.where(planted, rate, 0.4))
            counts = sf.count(table, protected=ATTRIBUTES, categorical=ATTRIBUTES[1:], outcome="y", favorable=True)
            found += bool(sf.search_subgroups(counts).findings)
        print(f"{planted.sum():,} people at {rate:.0%} against 40%: a finding in {found} of {runs} runs", flush=True)


if __name__ == "__main__":
    main(int(sys.argv[1]) if sys.argv[1:] else 400)
