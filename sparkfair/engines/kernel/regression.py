"""What a Spark task does for a regression: sum products over a share of some Parquet files, or sample its rows."""

from __future__ import annotations

import io
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass

import numpy as np
import pyarrow as pa

from sparkfair.engines.kernel.cells import own_codes
from sparkfair.engines.kernel.formulas import Program
from sparkfair.engines.kernel.rows import gathered
from sparkfair.engines.kernel.sums import Summed, Sums, added
from sparkfair.engines.kernel.tasks import Files, answered, answers_in, doubles
from sparkfair.meaning.arithmetic import Arithmetic
from sparkfair.meaning.lookup import Lookup
from sparkfair.meaning.numbers import Numbers

_BLOCK_ROWS = 2**15
"""A fit's columns of this length stay in the processor's cache."""
_UNMERGED_CELLS = 2**16


@dataclass(frozen=True)
class Summation:
    """`program` gives the condition that rows must meet, and then the requests."""

    program: Program
    actual: Mapping[str, str]
    """The table's name for each column that the program reads."""
    sizes: Sequence[Sequence[int]]
    """Of each request's keys."""

    def read(self, files: Files, tasks: Iterable[pa.RecordBatch]) -> Iterator[pa.RecordBatch]:
        blocks = (
            block
            for batch in gathered(files.batches(tasks))
            for block in _Block(batch.combine_chunks(), self.actual).split()
        )
        return answered(self._serialized(map(self._summed, blocks)))

    def merge(self, results: Iterable[pa.RecordBatch]) -> Iterator[pa.RecordBatch]:
        return answered(self._serialized(self._parts(results)))

    def total(self, results: Iterable[pa.RecordBatch]) -> list[Summed]:
        return self._added(self._parts(results))

    def _summed(self, block: _Block) -> list[Summed]:
        with np.errstate(all="ignore"):
            kept, requests = self.program.run(block)
            if not kept.all():
                block = block.part(np.flatnonzero(kept))
                _, requests = self.program.run(block)
            return list(map(Sums(len(block)).of, requests))

    def _added(self, parts: Iterable[Sequence[Summed]]) -> list[Summed]:
        waiting: list[list[Summed]] = [[] for _ in self.sizes]
        unmerged = [0] * len(waiting)
        for part in parts:
            for i, (own, answer) in enumerate(zip(waiting, part, strict=True)):
                own.append(answer)
                unmerged[i] += answer.sums.shape[1]
                # Merging only once the newer sums outweigh the oldest keeps the work linear.
                if unmerged[i] >= max(own[0].sums.shape[1], _UNMERGED_CELLS):
                    own[:], unmerged[i] = [added(own, self.sizes[i])], 0
        return [added(own, sizes) for own, sizes in zip(waiting, self.sizes, strict=True) if own]

    def _serialized(self, parts: Iterable[Sequence[Summed]]) -> Iterator[bytes]:
        if total := self._added(parts):
            yield _saved(np.asarray(array) for answer in total for array in answer)

    def _parts(self, results: Iterable[pa.RecordBatch]) -> Iterator[list[Summed]]:
        for arrays in map(_loaded, answers_in(results)):
            yield [Summed(list(arrays[i]), *arrays[i + 1 : i + 3]) for i in range(0, len(arrays), 3)]


@dataclass(frozen=True)
class Sampling:
    """`program` gives the condition that rows must meet, and then the columns."""

    program: Program
    actual: Mapping[str, str]
    share: float

    def read(self, files: Files, tasks: Iterable[pa.RecordBatch]) -> Iterator[pa.RecordBatch]:
        return answered(self._drawn(files, list(tasks)))

    @staticmethod
    def total(results: Iterable[pa.RecordBatch]) -> list[np.ndarray]:
        return [np.concatenate(parts) for parts in zip(*map(_loaded, answers_in(results)), strict=True)]

    def _drawn(self, files: Files, tasks: Sequence[pa.RecordBatch]) -> Iterator[bytes]:
        random = np.random.default_rng([task for batch in tasks for task in batch.column(0).to_pylist()])
        batches = files.batches(tasks)
        for rows in gathered(batch.take(np.flatnonzero(random.random(len(batch)) < self.share)) for batch in batches):
            with np.errstate(all="ignore"):
                kept, columns = self.program.run(_Block(rows.combine_chunks(), self.actual))
            yield _saved(column[kept] for column in columns)


class _Block(Arithmetic):
    """Some rows of a batch, with the operations by which a `Dataset` reads its columns."""

    def __init__(
        self,
        batch: pa.Table,
        actual: Mapping[str, str],
        rows: slice | np.ndarray = slice(None),
        read: dict[object, np.ndarray] | None = None,
    ) -> None:
        """What is `read` is kept for the whole batch, so that each value is given its meaning once."""
        self._batch, self._actual, self._rows, self._read = batch, actual, rows, {} if read is None else read

    def __len__(self) -> int:
        return len(range(len(self._batch))[self._rows] if isinstance(self._rows, slice) else self._rows)

    def split(self) -> Iterator[_Block]:
        for start in range(0, len(self._batch), _BLOCK_ROWS):
            yield _Block(self._batch, self._actual, slice(start, start + _BLOCK_ROWS), self._read)

    def part(self, positions: np.ndarray) -> _Block:
        assert isinstance(self._rows, slice)
        return _Block(self._batch, self._actual, positions + self._rows.start, self._read)

    def constant(self, value: float) -> np.ndarray:
        return np.full(len(self), value)

    def floats(self, name: str, numbers: Numbers) -> np.ndarray:
        return numbers.read(self._whole(name, lambda: doubles(self._batch[self._actual[name]], name)))

    def code(self, lookup: Lookup) -> np.ndarray:
        def codes() -> np.ndarray:
            column = self._batch[self._actual[lookup.column]].combine_chunks()
            if lookup.bins and pa.types.is_floating(column.type):
                return lookup.codes(doubles(column, lookup.column))
            positions, values = own_codes(column)
            return np.take(lookup.codes(values.to_pylist()).astype(np.int32), positions)

        return self._whole(id(lookup), codes)

    seen_code = code

    def _whole(self, key: object, read: Callable[[], np.ndarray]) -> np.ndarray:
        if key not in self._read:
            self._read[key] = read()
        return self._read[key][self._rows]


def _saved(arrays: Iterable[np.ndarray]) -> bytes:
    np.savez(sink := io.BytesIO(), *arrays)
    return sink.getvalue()


def _loaded(saved: pa.Buffer) -> list[np.ndarray]:
    return list(np.load(io.BytesIO(saved)).values())
