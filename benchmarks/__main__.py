"""`python -m benchmarks [NAME ...]` prints the benchmark table as Markdown."""

from __future__ import annotations

import importlib
import subprocess
import sys

from benchmarks.inputs import ROOT, SCRATCH

NAMES = [
    "files",
    "counting",
    "search",
    "release",
    "wide",
    "impact",
    "adjusted",
    "histograms",
    "sampling",
    "report",
    "balance",
    "nightly",
    "mitigation",
    "growth",
]


def main(names: list[str]) -> int:
    SCRATCH.mkdir(exist_ok=True)
    if len(names) == 1:
        for row in importlib.import_module(f"benchmarks.{names[0]}").run():
            print(row, flush=True)
        return 0
    print("| job | input | seconds | against | seconds | ratio | note |\n|---|---|--:|---|--:|--:|---|", flush=True)
    # One process each, so that none inherits another's warm JVM or its memory peak.
    runs = [
        subprocess.run([sys.executable, "-m", "benchmarks", name], cwd=ROOT, check=False) for name in names or NAMES
    ]
    return max(run.returncode for run in runs)


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
