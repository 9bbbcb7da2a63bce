"""A Delta or Iceberg table that is partitioned by day. Its own history shows what changed, and no row is read."""

from __future__ import annotations

import datetime
import itertools
from collections import defaultdict
from collections.abc import Iterable, Sequence

from sparkfair.dates import Day
from sparkfair.engines.dataset import Dataset
from sparkfair.engines.opening import dataset_of
from sparkfair.io.columns import matches
from sparkfair.io.opening import columns_in
from sparkfair.io.storage import fingerprint
from sparkfair.io.versions import LiveFile
from sparkfair.nightly.days import partition_key, shows_day
from sparkfair.nightly.partitions import Partitions, Reading
from sparkfair.options.spec import Spec
from sparkfair.spark.sql import identifier, literal

_ONE_DAY = datetime.timedelta(1)

Values = tuple[str | None, ...]


class Logged(Partitions):
    def __init__(self, reading: Reading, table: Dataset, files: dict[Values, list[LiveFile]], derived: bool) -> None:
        """`files` are by their values of the day's columns or, if it is `derived` from a time, of that day."""
        super().__init__(reading)
        self._spec, self._frame, self._derived = table.defining(reading.spec), table.frame, derived
        keys = {values: partition_key(values) for values in files}
        reading.calendar.settle(keys.values())
        self._values: dict[Day, list[Values]] = defaultdict(list)
        for values, key in keys.items():
            self._values[reading.calendar.day(key)].append(values)
        self._fingerprints = {
            day: stamp(file for values in own for file in files[values]) for day, own in self._values.items()
        }

    @classmethod
    def of(cls, reading: Reading, table: Dataset, files: Sequence[LiveFile]) -> Logged | None:
        """None unless every file's partition tells its day."""
        if (by_values := _by_partition(files, reading.day)) is not None:
            return cls(reading, table, by_values, derived=False)
        # Iceberg's name for days(column), which is in UTC. A column of that name could be in any zone.
        field, kind = f"{reading.day[0]}_day", dict(table.frame.dtypes)[reading.day[0]]
        if len(reading.day) > 1 or not kind.startswith(("timestamp", "date")):
            return None
        by_values = _by_partition(files, [field])
        if by_values is None or (None,) in by_values or matches(field, columns_in(reading.data)):
            return None
        return cls(reading, table, by_values, derived=True)

    def fingerprints(self, days: Sequence[Day] | None = None) -> dict[Day, str]:
        return self._fingerprints

    def defined(self, day: Day) -> Spec:
        return self._spec

    def table(self, days: Sequence[Day]) -> Dataset:
        """The filter compares bare columns with constants, which is what lets a table skip its other files."""
        kinds = dict(self._frame.dtypes)
        columns = [(identifier(name), kinds[name]) for name in self.reading.day]
        if self._derived:
            [(column, kind)] = columns
            runs = ((_midnight(first, kind), _midnight(last + _ONE_DAY, kind)) for first, last in _runs(days))
            terms = [f"{column} >= {start} AND {column} < {end}" for start, end in runs]
        else:
            chosen = (zip(columns, values, strict=True) for day in days for values in self._values[day])
            terms = [" AND ".join(_equals(*column, value) for column, value in pairs) for pairs in chosen]
        return dataset_of(self._frame.where(_any(terms)))


def stamp(files: Iterable[LiveFile]) -> str:
    """Changes whenever the rows of these files may have."""
    return fingerprint([vars(file) for file in sorted(files, key=lambda file: file.path)])


def _by_partition(files: Sequence[LiveFile], fields: Sequence[str]) -> dict[Values, list[LiveFile]] | None:
    found = defaultdict(list)
    for file in files:
        own = [matches(field, list(file.partition)) for field in fields]
        if not all(own):
            return None
        found[tuple(file.partition[name] for name, *_ in own)].append(file)
    return found if all(map(shows_day, found)) else None


def _runs(days: Sequence[Day]) -> list[tuple[datetime.date, datetime.date]]:
    """The first and the last of each run of consecutive days."""
    numbered = enumerate(sorted(filter(None, days)))
    runs = ([day for _, day in run] for _, run in itertools.groupby(numbered, lambda at: at[1].toordinal() - at[0]))
    return [(run[0], run[-1]) for run in runs]


def _midnight(day: datetime.date, kind: str) -> str:
    return f"CAST('{day}{' 00:00:00Z' * (kind == 'timestamp')}' AS {kind})"


def _equals(column: str, kind: str, value: str | None) -> str:
    return f"{column} IS NULL" if value is None else f"{column} = CAST({literal(value)} AS {kind})"


def _any(terms: Sequence[str]) -> str:
    """In halves, as a chain of a thousand terms overflows Spark's stack."""
    half = len(terms) // 2
    return f"({_any(terms[:half])}) OR ({_any(terms[half:])})" if half else terms[0]
