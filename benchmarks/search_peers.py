"""Run in a peer's own environment: `search_peers.py METHOD TABLE` prints seconds and the discrepancy, as JSON."""

import resource
import sys
import time

import numpy as np
import pandas as pd


def with_pysubgroup(table, algorithm):
    import pysubgroup as ps

    class AbsoluteWRAcc(ps.WRAccQF):
        """Both signs in one search, with the optimistic estimate of each."""

        def evaluate(self, subgroup, target, data, statistics=None):
            return abs(super().evaluate(subgroup, target, data, statistics))

        def optimistic_estimate(self, subgroup, target, data, statistics=None):
            own, whole = self.ensure_statistics(subgroup, target, data, statistics), self.dataset_statistics
            share = whole.positives_count / whole.size_sg
            best = np.maximum(own.positives_count * (1 - share), (own.size_sg - own.positives_count) * share)
            return best / whole.size_sg

    start = time.perf_counter()
    names = list(table.columns.drop("y"))
    selectors = [ps.EqualitySelector(name, value) for name in names for value in table[name].unique()]
    task = ps.SubgroupDiscoveryTask(
        table, ps.BinaryTarget("y", True), selectors, AbsoluteWRAcc(), result_set_size=1, depth=len(names)
    )
    search = ps.Apriori(use_numba=False) if algorithm == "Apriori" else ps.DFS(ps.BitSetRepresentation)
    quality = search.execute(task).results[0][0]
    return time.perf_counter() - start, quality / (table.y.mean() * (1 - table.y.mean()))


def with_detect(table):
    from humancompatible.detect import evaluate_biased_subgroup, most_biased_subgroup

    x, y = table.drop(columns="y"), table[["y"]].astype(int)
    start = time.perf_counter()
    rule = most_biased_subgroup(x, y, seed=0, verbose=0, method_kwargs={"time_limit": 60})
    seconds = time.perf_counter() - start
    return seconds, evaluate_biased_subgroup(x, y, seed=0, verbose=0, method_kwargs={"rule": rule})


if __name__ == "__main__":
    resource.setrlimit(resource.RLIMIT_AS, (10 * 2**30, 10 * 2**30))
    method, table = sys.argv[1], pd.DataFrame(dict(np.load(sys.argv[2])))
    print(list(map(float, with_detect(table) if method == "detect" else with_pysubgroup(table, method))))
