"""Counts kept by day.

A file's name holds the fingerprint of the rows behind it, so it is right or it is absent. There is no
index to update and nothing to lock: a rerun, a kill or a second run at once can only cost a recount.
"""

from __future__ import annotations

import bisect
import contextlib
import datetime
import itertools
import json
import os
import re
import uuid
from collections.abc import Sequence
from typing import Any

from sparkfair.counts.counting import checked_counts
from sparkfair.counts.counts import Counts, Rows
from sparkfair.dates import Calendar, Day, day_option, in_order
from sparkfair.engines.refusals import refuse_identifier
from sparkfair.engines.tally import merge, most_points
from sparkfair.errors import DataError, OptionError
from sparkfair.io import locations, storage
from sparkfair.io.source import Source
from sparkfair.io.storage import fingerprint
from sparkfair.nightly.labels import without_pending_labels
from sparkfair.nightly.owner import Owner, paths_of
from sparkfair.nightly.partitions import Reading
from sparkfair.nightly.sources import current, partitions_of
from sparkfair.nightly.splitting import DAY, DayCounter, too_many_cells
from sparkfair.options.commands import DailyOptions
from sparkfair.options.declared import takes
from sparkfair.options.spec import Spec
from sparkfair.text import counted

_DEFINITION_VERSION = 1
_BLOCKS = (1024, 256, 64, 16, 4)
"""Aligned runs of this many days are stored merged too, so any window is a dozen files or so."""
_STACK = 32
"""Aligned runs of this many days are stored with the days kept apart, for those who ask for each day of a year."""
_FILE = re.compile(r"counts/(undated|\d{4}-\d\d-\d\d)_(\d{1,4})d_\w+\.parquet")
_OWNER = "source.json"
_WINDOWS_BY_DAY = 4
"""Counts by day may have this many times `max_cells`."""
_CELLS_IN_MEMORY = 4_000_000


class DailyCounts:
    """The counts of a source by day, kept under `state`, so that only new or changed days are counted."""

    @takes(DailyOptions)
    def __init__(self, data: Any, options: DailyOptions) -> None:
        if options.person:
            raise OptionError(
                "One person's rows can span days, so counts by day cannot allow for `person`. Drop it, or audit the "
                "period with `sf.audit`."
            )
        data = Source(data) if isinstance(data, str | os.PathLike | list | tuple) else data
        self.spec, self._options = Spec.given_in(options), options
        locations.refuse_overwrite([options.state], paths_of(data))
        self._definition = _definition(data, options.day, self.spec)
        self.folder = locations.join(options.state, fingerprint(self._definition))
        """Where this definition's files are."""
        self.files, self._discarded = self._list()
        self._stored = {name: span for name in self.files if (span := _span(name))}
        self._usable = set() if options.recount else set(self._stored)
        options.say("Looking for new and changed days")
        self.source = current(data)
        """The data, with the version that is read if it has versions."""
        reading = Reading(self.source, self.spec, options.day, Calendar(options.day_format))
        self._partitions = partitions_of(reading, options.detect == "files")
        self._fingerprints = dict(self._partitions.fingerprints())
        self.days = sorted(day for day in self._fingerprints if day)
        """The days that the source has now."""
        self.counted: list[Day] = []
        """The days that this object had to count. None stands for the rows without a day."""
        self.known = {day for day, size in self._stored.values() if size == 1}
        """The days that earlier runs counted."""
        self._loaded: dict[str, Counts] = {}
        self._cells_loaded = 0
        self._counter: DayCounter | None = None
        self._claim = self._claimed(Owner.of(data, options.name))

    def between(self, first: object = None, last: object = None) -> Counts:
        """The counts of the days from `first` to `last`, both included. With neither, of every row."""
        counts = self.window(day_option("first", first), day_option("last", last))
        self.prune()
        return counts

    def window(self, first: Day, last: Day) -> Counts:
        """Like `between`, but nothing is deleted."""
        counts = self.merged(first, last, undated=first is None and last is None)
        if counts is None or not len(counts.tally):
            span = f" Its days run from {self.days[0]} to {self.days[-1]}." if self.days else ""
            raise DataError(f"The data has no rows from {first or 'its first day'} to {last or 'its last'}.{span}")
        for name in () if self.spec.frequency else self.spec.attributes:
            refuse_identifier(counts.tally.columns[name], counts.rows.total, name, counts.spec)
        checked_counts(without_pending_labels(counts))
        if self._claim:  # only now, so that a mistyped run binds nobody
            self._claim.save(locations.join(self.folder, _OWNER))
            self._claim = None
        return counts

    def merged(self, first: Day, last: Day, *, undated: bool = False) -> Counts | None:
        """Like `window`, but unchecked, and None if there is no such day."""
        extra: list[Day] = [None] if undated and None in self._fingerprints else []
        days = self._ready(first, last, extra)
        parts = self._cover(days[0].toordinal(), days[-1].toordinal() + 1, _BLOCKS) if days else []
        parts += [self._get(day, 1) for day in extra]
        return self._add(parts) if parts else None

    def by_day(self, first: datetime.date, last: datetime.date) -> Counts | None:
        """The groups and outcomes of those days, with each day's ordinal as one more attribute, `DAY`.

        None if there is no such day.
        """
        days, parts = self._ready(first, last), []
        for start, group in itertools.groupby(days, lambda day: day.toordinal() // _STACK * _STACK):
            own = list(group)
            whole = first.toordinal() <= start and start + _STACK <= last.toordinal() + 1
            parts.append(self._stack(datetime.date.fromordinal(start), own) if whole else self._stacked(own))
            if sum(len(part.tally) for part in parts) > _WINDOWS_BY_DAY * self._options.max_cells:
                raise too_many_cells("The table by day", _WINDOWS_BY_DAY * self._options.max_cells)
        return _added(parts, _dated(self._defined(days[-1]).spec)) if parts else None

    def rows_by_day(self, first: datetime.date, last: datetime.date) -> dict[datetime.date, Rows]:
        return {day: self._get(day, 1).rows for day in self._ready(first, last)}

    def undated_rows(self) -> int:
        return self._get(None, 1).rows.total if None in self._fingerprints else 0

    def prune(self) -> None:
        """Delete the stored counts of rows that have since changed or gone, and those that `recount` discards."""
        for name, span in list(self._stored.items()):
            if name not in self._usable or name != self._name(*span):
                storage.delete(locations.join(self.folder, name))
                self._usable.discard(name)
                del self._stored[name]
        while self._discarded:
            storage.delete(locations.join(self._options.state, self._discarded.pop()))

    def _list(self) -> tuple[set[str], list[str]]:
        """This definition's files, and the counts of others that a recount discards."""
        state, own = self._options.state, f"{fingerprint(self._definition)}/"
        names = [file.below for file in storage.list_files(state)]
        definitions = [name for name in names if re.fullmatch(r"[0-9a-f]{16}/definition\.json", name)]
        if definitions and f"{own}definition.json" not in definitions and not self._options.recount:
            others = [_read_definition(locations.join(state, name)) for name in definitions]
            differences = min((_differences(other, self._definition) for other in others), key=len)
            raise OptionError(
                f"The counts in {str(state)!r} were made under another definition: {'; '.join(differences)}. "
                "Restore the options, use another `state`, or count afresh with `recount`."
            )
        folders = tuple({name.removesuffix("definition.json") for name in definitions} - {own})
        theirs = [name for name in names if name.startswith(folders) and _span(name.partition("/")[2])]
        return {name.removeprefix(own) for name in names if name.startswith(own)}, theirs * self._options.recount

    def _claimed(self, owner: Owner) -> Owner | None:
        """The owner to record, unless it is recorded already."""
        if _OWNER not in self.files or self._options.recount:
            return owner
        recorded = Owner.load(locations.join(self.folder, _OWNER))
        if recorded == owner:
            return None
        recorded.admit(owner, any(self._name(day, 1) in self._stored for day in self.days), str(self._options.state))
        return owner

    def _ready(self, first: Day, last: Day, extra: Sequence[Day] = ()) -> list[datetime.date]:
        """The days from `first` to `last`. They are counted now, together with any `extra` ones."""
        days = [day for day in self.days if (first or day) <= day <= (last or day)]
        if wanted := [*extra, *days]:
            self._defined(wanted[-1])
            self._count([day for day in wanted if self._name(day, 1) not in self._usable])
        return days

    def _defined(self, day: Day) -> DayCounter:
        """Types, such as a Categorical's order, are taken from the first day that is asked for."""
        if self._counter is None:
            self._counter = DayCounter(self._partitions, self._partitions.defined(day), self._options.max_cells)
        return self._counter

    def _count(self, days: Sequence[Day]) -> None:
        if not days:
            return
        self._options.say(f"Counting {counted(len(days), 'new or changed day')}")
        for tallies in self._defined(days[-1]).batches(sorted(days, key=in_order)):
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
        if counts := self._load(self._name(first, size), self.spec, first):
            return counts
        if first is None or size == 1:
            self._count([first])
            return self._loaded[self._name(first, 1)]
        counts = self._add(self._cover(first.toordinal(), first.toordinal() + size, [b for b in _BLOCKS if b < size]))
        return self._put(self._name(first, size), Counts(self.spec, counts.tally))

    def _stack(self, first: datetime.date, days: Sequence[datetime.date]) -> Counts:
        name = self._name(first, _STACK)
        return self._load(name, _dated(self.spec), first) or self._put(name, self._stacked(days))

    def _stacked(self, days: Sequence[datetime.date]) -> Counts:
        tallies = [self._get(day, 1).tally.with_constant(DAY, day.toordinal()) for day in days]
        return Counts(_dated(self.spec), merge(tallies, _dated(self._defined(days[-1]).spec)))

    def _load(self, name: str, spec: Spec, day: Day) -> Counts | None:
        if name in self._loaded:
            return self._loaded[name]
        if name in self._usable:
            with contextlib.suppress(DataError):  # damaged, or pruned by another run: make it again
                counts = Counts.load(locations.join(self.folder, name))
                if counts.spec == spec and self._is_fine_enough(counts, day):
                    return self._remember(name, counts)
        return None

    def _is_fine_enough(self, counts: Counts, day: Day) -> bool:
        """Numbers that were rounded cannot become codes, as they must once their column is a Categorical."""
        spec, columns = self._defined(day).spec, counts.tally.columns
        return all(most_points(name, spec) for name in columns if columns[name].digits)

    def _put(self, name: str, counts: Counts) -> Counts:
        counts.save(locations.join(self.folder, name))
        self._usable.add(name)
        return self._remember(name, counts)

    def _remember(self, name: str, counts: Counts) -> Counts:
        if self._cells_loaded > _CELLS_IN_MEMORY:
            self._loaded, self._cells_loaded = {}, 0
        self._cells_loaded += len(counts.tally)
        self._loaded[name] = counts
        return counts

    def _add(self, parts: list[Counts]) -> Counts:
        counts = _added(parts, self._defined(None).spec)
        if len(counts.tally) > self._options.max_cells:
            raise too_many_cells("The window", self._options.max_cells)
        return counts

    def _within(self, start: int, end: int) -> list[datetime.date]:
        low, high = (bisect.bisect_left(self.days, at, key=datetime.date.toordinal) for at in (start, end))
        return self.days[low:high]

    def _name(self, first: Day, size: int) -> str:
        days: Sequence[Day] = self._within(first.toordinal(), first.toordinal() + size) if first else [None]
        content = fingerprint(" ".join(f"{day}{self._fingerprints.get(day)}" for day in days))
        return f"counts/{first or 'undated'}_{size}d_{content}.parquet"


def _span(name: str) -> tuple[Day, int] | None:
    """The first day of a file of counts, and its number of days."""
    with contextlib.suppress(ValueError):
        if match := _FILE.fullmatch(name):
            return None if match[1] == "undated" else datetime.date.fromisoformat(match[1]), int(match[2])
    return None


def _added(parts: Sequence[Counts], spec: Spec) -> Counts:
    """A day that a filter left empty has no say in a column's type."""
    return Counts(spec, merge([part.tally for part in parts if len(part.tally)] or [parts[0].tally], spec))


def _dated(spec: Spec) -> Spec:
    return spec.without_model().within(DAY)


def _read_definition(location: str) -> dict[str, Any]:
    content = storage.read_bytes(location)
    with contextlib.suppress(ValueError):
        if isinstance(definition := json.loads(content), dict):
            return definition
    raise DataError(f"{location!r} is damaged. Restore the options that made it, or count afresh with `recount`.")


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
