"""Run in a peer's own environment: `adjusted_peers.py PEER TABLE` prints the seconds and the subgroup, as JSON."""

import json
import sys
import time

import numpy as np
import pandas as pd


def with_aif360(attributes, table):
    from aif360.detectors import bias_scan

    start = time.perf_counter()
    rule, _ = bias_scan(attributes, table["income_gt_50k"], table["chance"], favorable_value=1, overpredicted=True)
    return time.perf_counter() - start, rule


def with_sliceline(attributes, table):
    from sliceline.slicefinder import Slicefinder

    start = time.perf_counter()
    found = Slicefinder(alpha=0.95, verbose=False).fit(attributes.to_numpy(), table["error"].to_numpy())
    values = zip(attributes, found.top_slices_[0], strict=True)
    return time.perf_counter() - start, {name: [value] for name, value in values if value is not None}


if __name__ == "__main__":
    table = pd.DataFrame(dict(np.load(sys.argv[2])))
    attributes = table.drop(columns=["income_gt_50k", "chance", "error"], errors="ignore")
    print(json.dumps((with_aif360 if sys.argv[1] == "aif360" else with_sliceline)(attributes, table), default=int))
