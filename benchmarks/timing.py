"""Time sparkfair beside another way to do the same job. Only ratios from one run mean anything."""

from __future__ import annotations

import time
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

Job = Callable[[], Any]
SLOW = 8
"""A job that takes this many seconds is not run again."""
_HEADINGS = ("job", "input", "seconds", "against", "seconds", "ratio", "floor", "note")


@dataclass(frozen=True)
class Row:
    """One line of a table."""

    job: str
    input: str
    ours: float
    against: str = ""
    theirs: float | None = None
    note: str = ""
    floor: float | None = None

    @property
    def cells(self) -> list[str]:
        # Rounded down, so that no row reads as 2x ahead unless it is.
        ratio = "" if self.theirs is None else _figure(_rounded_down(self.theirs / self.ours)) + "x"
        seconds, theirs, floor = map(_figure, (self.ours, self.theirs, self.floor))
        return [self.job, self.input, seconds, self.against, theirs, ratio, floor, self.note]

    def __str__(self) -> str:
        return f"|{'|'.join(self.cells)}|"


def table(rows: Sequence[Row]) -> str:
    """Markdown, without the columns that no row fills."""
    rule = ["--:" if heading in ("seconds", "ratio", "floor") else "---" for heading in _HEADINGS]
    used = [i for i in range(len(rule)) if any(row.cells[i] for row in rows)]
    lines = [_HEADINGS, rule, *(row.cells for row in rows)]
    return "".join(f"|{'|'.join(line[i] for i in used)}|\n" for line in lines)


def timed(job: Job) -> tuple[float, Any]:
    start = time.perf_counter()
    result = job()
    return time.perf_counter() - start, result


def race(*jobs: Job, rounds: int = 3) -> list[float]:
    """Each job's best time. The jobs take turns, so that a busy spell slows them alike."""
    return [seconds for seconds, _ in _raced(jobs, rounds)]


def compared(
    job: str, size: str, ours: Job, peers: Mapping[str, Job], floor: Job | None = None, rounds: int = 3
) -> Row:
    """Ours beside the fastest of `peers`. Each gives some figures of its answer, or None, and those must agree."""
    (seconds, found), *others = _raced([ours, *peers.values(), *filter(None, [floor])], rounds)
    theirs = dict(zip(peers, others, strict=False))
    for name, (_, expected) in theirs.items():
        if expected is not None:
            np.testing.assert_allclose(found, expected, rtol=1e-6, atol=1e-6, err_msg=f"{job}, beside {name}")
    best = min(theirs, key=lambda name: theirs[name][0])
    return Row(job, size, seconds, best, theirs[best][0], floor=others[-1][0] if floor else None)


def _raced(jobs: Sequence[Job], rounds: int) -> list[tuple[float, Any]]:
    best = list(map(timed, jobs))
    for _ in range(rounds - 1):
        for i, job in enumerate(jobs):
            if best[i][0] < SLOW:
                best[i] = min(best[i], timed(job), key=lambda run: run[0])
    return best


def _rounded_down(ratio: float) -> float:
    step = 10.0 ** (np.floor(np.log10(ratio)) - 1)
    return float(ratio // step * step)


def _figure(number: float | None) -> str:
    return "" if number is None else np.format_float_positional(number, 2, unique=False, fractional=False, trim="-")
