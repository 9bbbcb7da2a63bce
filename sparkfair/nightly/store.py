"""Counts kept by day.

A file's name holds the fingerprint of the rows behind it, so it is right or it is absent. There is no
index to update and nothing to lock: a rerun, a kill or a second run at once can only cost a recount.
"""

from __future__ import annotations

import bisect
import contextlib
import datetime
import json
import os
import re
import uuid
from collections.abc import Sequence
from typing import Any
from urllib.parse import unquote

from sparkfair.counts.counting import checked_counts
from sparkfair.counts.counts import Counts
from sparkfair.dates import Day, day_option, in_order
from sparkfair.engines.refusals import refuse_identifier
from sparkfair.errors import DataError, OptionError
from sparkfair.io import locations, storage
from sparkfair.io.source import Source
from sparkfair.io.storage import fingerprint
from sparkfair.nightly.partitions import partitions_of
from sparkfair.nightly.splitting import DayCounter, too_many_cells
from sparkfair.options.commands import DailyOptions
from sparkfair.options.declared import takes
from sparkfair.options.spec import Spec
from sparkfair.text import counted

_DEFINITION_VERSION = 1
_BLOCKS = (1024, 256, 64, 16, 4)
"""Aligned runs of this many days are stored merged too, so any window is a dozen files or so."""
_FILE = re.compile(r"counts/(undated|\d{4}-\d\d-\d\d)_(\d+)d_\w+\.parquet")
_CELLS_IN_MEMORY = 4_000_000


class DailyCounts:
    """The counts of a source by day, kept under `state`, so that only new or changed days are counted."""

    @takes(DailyOptions)
    def __init__(self, data: Any, options: DailyOptions) -> None:
        self.spec, columns, state, recount = Spec.given_in(options), options.day, options.state, options.recount
        locations.refuse_overwrite([state], paths_of(data))
        self._say = options.say
        self._definition = _definition(data, columns, self.spec)
        self.folder = locations.join(state, fingerprint(self._definition))
        """Where this definition's files are."""
        self.files = self._list(state, recount)
        self._usable = set() if recount else set(self.files)
        for name in filter(_FILE.fullmatch, self.files - self._usable):
            storage.delete(locations.join(self.folder, name))
        self._say("Looking for new and changed days")
        self._partitions = partitions_of(data, columns, self.spec.columns, options.detect == "files")
        self._counter = DayCounter(self._partitions, columns, self.spec, options.max_cells)
        self._fingerprints = dict(self._partitions.fingerprints())
        self.days = sorted(day for day in self._fingerprints if day)
        """The days that the source has now."""
        self.counted: list[Day] = []
        """The days that this object had to count. None stands for the rows without a day."""
        self.known = {_span(match)[0] for name in self.files if (match := _FILE.fullmatch(name)) and match[2] == "1"}
        """The days that earlier runs counted."""
        self._loaded: dict[str, Counts] = {}

    def between(self, first: object = None, last: object = None) -> Counts:
        """The counts of the days from `first` to `last`, both included. With neither, of every row."""
        first, last = day_option("first", first), day_option("last", last)
        counts = self.merged(first, last, undated=first is None and last is None)
        if counts is None or not len(counts.tally):
            span = f" Its days run from {self.days[0]} to {self.days[-1]}." if self.days else ""
            raise DataError(f"The data has no rows from {first or 'its first day'} to {last or 'its last'}.{span}")
        for name in () if self.spec.frequency else self.spec.attributes:
            refuse_identifier(counts.tally.columns[name], counts.rows.total, name, self.spec)
        return checked_counts(counts)

    def merged(self, first: Day, last: Day, *, undated: bool = False) -> Counts | None:
        """Like `between`, but unchecked, and None if there is no such day."""
        days = [day for day in self.days if (first or day) <= day <= (last or day)]
        extra: list[Day] = [None] if undated and None in self._fingerprints else []
        self._count([day for day in [*days, *extra] if self._name(day, 1) not in self._usable])
        parts = self._cover(days[0].toordinal(), days[-1].toordinal() + 1, _BLOCKS) if days else []
        parts += [self._get(day, 1) for day in extra]
        return self._add(parts) if parts else None

    def undated_rows(self) -> int:
        return self._get(None, 1).rows.total if None in self._fingerprints else 0

    def prune(self) -> None:
        """Delete the stored counts of rows that have since changed or gone."""
        for name in self.files:
            if (match := _FILE.fullmatch(name)) and name != self._name(*_span(match)):
                storage.delete(locations.join(self.folder, name))

    def _list(self, state: locations.Location, recount: bool) -> set[str]:
        names, own = [file.below for file in storage.list_files(state)], fingerprint(self._definition)
        definitions = [name for name in names if re.fullmatch(r"[0-9a-f]{16}/definition\.json", name)]
        if definitions and f"{own}/definition.json" not in definitions and not recount:
            others = [json.loads(storage.read_bytes(locations.join(state, name))) for name in definitions]
            differences = min((_differences(other, self._definition) for other in others), key=len)
            raise OptionError(
                f"The counts in {str(state)!r} were made under another definition: {'; '.join(differences)}. "
                "Restore the options, use another `state`, or count afresh with `recount`."
            )
        return {name.partition("/")[2] for name in names if name.startswith(f"{own}/")}

    def _count(self, days: Sequence[Day]) -> None:
        if days:
            self._say(f"Counting {counted(len(days), 'new or changed day')}")
        for tallies in self._counter.batches(sorted(days, key=in_order)):
            if "definition.json" not in self.files:  # only now, so that a mistyped column binds nobody
                storage.write_text(locations.join(self.folder, "definition.json"), json.dumps(self._definition))
                self.files.add("definition.json")
            after = self._partitions.fingerprints(list(tallies))
            for day, tally in tallies.items():
                if after.get(day) != self._fingerprints[day]:
                    # It changed while it was read. The counts serve this run, and match no later one.
                    self._fingerprints[day] = uuid.uuid4().hex
                self._put(self._name(day, 1), Counts(self.spec, tally))
                self.counted.append(day)

    def _cover(self, start: int, end: int, blocks: Sequence[int]) -> list[Counts]:
        """The fewest stored parts that make up the days with ordinals from `start` up to `end`."""
        size, parts = blocks[0] if blocks else 1, []
        for at in range(start - start % size, end, size):
            low, high = max(at, start), min(at + size, end)
            if inside := self._within(low, high):
                if len(inside) == 1:
                    parts.append(self._get(inside[0], 1))
                elif high - low == size:
                    parts.append(self._get(datetime.date.fromordinal(at), size))
                else:
                    parts += self._cover(low, high, blocks[1:])
        return parts

    def _get(self, first: Day, size: int) -> Counts:
        name = self._name(first, size)
        if name in self._loaded:
            return self._loaded[name]
        if name in self._usable:
            with contextlib.suppress(DataError):  # damaged, or pruned by another run: make it again
                return self._remember(name, Counts.load(locations.join(self.folder, name)))
        if first is None or size == 1:
            self._count([first])
            return self._loaded[self._name(first, 1)]
        counts = self._add(self._cover(first.toordinal(), first.toordinal() + size, [b for b in _BLOCKS if b < size]))
        return self._put(self._name(first, size), counts)

    def _put(self, name: str, counts: Counts) -> Counts:
        counts.save(locations.join(self.folder, name))
        self._usable.add(name)
        return self._remember(name, counts)

    def _remember(self, name: str, counts: Counts) -> Counts:
        if sum(len(other.tally) for other in self._loaded.values()) > _CELLS_IN_MEMORY:
            self._loaded.clear()
        self._loaded[name] = counts
        return counts

    def _add(self, parts: list[Counts]) -> Counts:
        # A day that a filter left empty has no say in a column's type.
        counts = Counts.merged([part for part in parts if len(part.tally)] or parts[:1])
        if len(counts.tally) > self._counter.max_cells:
            raise too_many_cells("The window", self._counter.max_cells)
        return counts

    def _within(self, start: int, end: int) -> list[datetime.date]:
        low, high = (bisect.bisect_left(self.days, at, key=datetime.date.toordinal) for at in (start, end))
        return self.days[low:high]

    def _name(self, first: Day, size: int) -> str:
        days: Sequence[Day] = self._within(first.toordinal(), first.toordinal() + size) if first else [None]
        content = fingerprint(" ".join(f"{day}{self._fingerprints.get(day)}" for day in days))
        return f"counts/{first or 'undated'}_{size}d_{content}.parquet"


def paths_of(data: Any) -> list[str]:
    """Where `data` is read from, as far as can be told."""
    if isinstance(data, Source):
        return data.paths
    if hasattr(type(data), "inputFiles"):
        # The folder above the first key=value folder, or above Spark's part files, holds the table.
        return sorted({re.sub(r"/([^/]*=.*|part-[^/]*)$", "", unquote(path)) for path in data.inputFiles()})
    return Source(data).paths if isinstance(data, str | os.PathLike | list | tuple) else []


def _span(match: re.Match[str]) -> tuple[Day, int]:
    return None if match[1] == "undated" else datetime.date.fromisoformat(match[1]), int(match[2])


def _definition(data: Any, day: Sequence[str], spec: Spec) -> dict[str, Any]:
    """All that decides a day's counts, but its rows. Reader options may hold a password, so they are hashed."""
    source = data if isinstance(data, Source) else None
    reading = {
        "where": source and source.where,
        "the reader options' hash": source and source.settings and fingerprint(source.settings),
    }
    given = {**spec.to_dict(), "day": day, **{name: value for name, value in reading.items() if value}}
    return {"format_version": _DEFINITION_VERSION, **{name: _written(value) for name, value in given.items()}}


def _written(value: Any) -> str:
    return json.dumps(value, sort_keys=True, ensure_ascii=False)


def _differences(kept: dict[str, Any], given: dict[str, Any]) -> list[str]:
    names = [name for name in kept | given if kept.get(name) != given.get(name)]
    return [f"{name} was {kept.get(name, 'not set')} and is now {given.get(name, 'not set')}" for name in names]
