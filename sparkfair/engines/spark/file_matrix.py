"""A regression's columns as formulas. The kernel computes them from plain Parquet, and Spark from anything else."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd

from sparkfair.engines.dataset import Dataset
from sparkfair.engines.kernel.formulas import Formula, Program
from sparkfair.engines.kernel.regression import Sampling, Summation
from sparkfair.engines.kernel.sums import Summed, Totals
from sparkfair.engines.kernel.tasks import Declined
from sparkfair.engines.local.matrix import LocalMatrix
from sparkfair.engines.matrix import Matrix, Ranked
from sparkfair.engines.recording import Recording
from sparkfair.engines.spark.executors import files_of, left_to_spark, results_of
from sparkfair.engines.spark.matrix import SparkMatrix


class FileMatrix(Recording, Matrix):
    """Spark sums a row's many products one at a time, where numpy takes a block of rows at once."""

    tolerance = SparkMatrix.tolerance

    def __init__(self, table: Dataset, columns: Mapping[str, Formula], kept: Formula) -> None:
        self._frame, self._actual = table.frame, table.actual
        self._columns, self._kept = dict(columns), kept
        self._spark = table.matrix(*Program((self._columns, kept)).run(table))

    def assign(self, columns: Mapping[str, Any]) -> None:
        self._spark.assign(self._on_spark(dict(columns)))
        self._columns |= columns

    def size(self) -> int:
        return self._spark.size()

    def sample(self, share: float) -> Matrix:
        program = Program((self._kept, list(self._columns.values())))
        with left_to_spark("samples"):
            columns = self._by_kernel(Sampling(program, self._read_by(program), share))
            return LocalMatrix(dict(zip(self._columns, columns, strict=True)))
        return self._spark.sample(share)

    def scan(self, requests: Sequence[Totals], by_person: bool = False) -> list[Summed]:
        with left_to_spark("sums"):
            if by_person:
                raise Declined("a person's rows must be brought together")
            program, sizes = Program((self._kept, list(requests))), [[n for _, n in r.keys] for r in requests]
            return self._by_kernel(Summation(program, self._read_by(program), sizes))
        return self._spark.scan(self._on_spark(list(requests)), by_person)

    def quantiles(self, requests: Sequence[Ranked], weight: Any) -> list[np.ndarray]:
        return self._spark.quantiles(*self._on_spark((list(requests), weight)))

    def highest(self, condition: Any, value: Any, cuts: np.ndarray, count: int, shown: Sequence[str]) -> pd.DataFrame:
        condition, value = self._on_spark((condition, value))
        return self._spark.highest(condition, value, cuts, count, shown)

    def _on_spark(self, wanted: Any) -> Any:
        return Program(wanted, self._columns).run(self._spark)

    def _read_by(self, program: Program) -> dict[str, str]:
        if _calls(program, "raw", "identities"):
            raise Declined("the rows carry an ID")
        names = [lookup.column for lookup in _calls(program, "code", "seen_code")] + _calls(program, "floats")
        return {name: self._actual(name) for name in names}

    def _by_kernel(self, job: Sampling | Summation) -> list[Any]:
        numbers = [job.actual[name] for name in _calls(job.program, "floats")]
        files = files_of(self._frame, list(dict.fromkeys(job.actual.values())), numbers)
        merge = job.merge if isinstance(job, Summation) else None
        if not (total := job.total(results_of(self._frame.sparkSession, files, job.read, merge))):
            raise Declined("there are no rows")
        return total


def _calls(program: Program, *steps: str) -> list[Any]:
    """The first argument of each."""
    return [arguments[0] for step, arguments in program.steps.values() if step in steps]
