"""`python -m benchmarks [TABLE ...]` times every table of docs/benchmarks.md, or those named, and writes them there."""

from __future__ import annotations

import importlib
import re
import subprocess
import sys

from benchmarks.inputs import ROOT, SCRATCH, SHRINK
from benchmarks.timing import table

PAGE = ROOT / "docs" / "benchmarks.md"
TABLES = {
    "libraries": ("libraries", "run"),
    "scale": ("scale", "run"),
    "pandas": ("grid", "in_pandas"),
    "spark": ("grid", "on_spark"),
    "command": ("grid", "as_commands"),
    "files": ("files", "run"),
    "nightly": ("nightly", "run"),
}


def write(name: str) -> None:
    module, function = TABLES[name]
    rows = []
    for row in getattr(importlib.import_module(f"benchmarks.{module}"), function)():
        print(row, flush=True)
        rows.append(row)
    if SHRINK == 1:
        before, after = re.split(rf"(?<=<!--{name}-->\n\n)(?:\|.*\n)*", PAGE.read_text("utf-8"))
        PAGE.write_text(before + table(rows) + after, "utf-8")


def main(names: list[str]) -> int:
    if set(names) - TABLES.keys():
        sys.exit(f"The tables are: {', '.join(TABLES)}.")
    SCRATCH.mkdir(exist_ok=True)
    if len(names) == 1:
        write(names[0])
        return 0
    # One process each, so that none inherits another's warm JVM or its memory peak.
    commands = ([sys.executable, "-m", "benchmarks", name] for name in names or TABLES)
    return max(abs(subprocess.run(command, cwd=ROOT, check=False).returncode) for command in commands)


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
