"""Conditions on attributes, and the conjunctions of them that describe subgroups."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from sparkfair.counts.attribute import Attribute, span_name
from sparkfair.counts.counting import AnyCounts
from sparkfair.counts.counts import Counts
from sparkfair.errors import DataError, OptionError
from sparkfair.values import name_of


@dataclass(frozen=True)
class Between:
    """Select an ordered attribute from `low` to `high`, both included. None leaves that end open."""

    low: Any = None
    high: Any = None


@dataclass(frozen=True)
class Condition:
    """One attribute restricted to some of its levels."""

    attribute: str
    text: str
    sql: str
    values: tuple[str, ...] = ()
    """The names of the levels, unless `interval` gives them."""
    interval: tuple[float, float] | None = None
    """The numbers from the first up to, but without, the second."""

    @classmethod
    def of(cls, attribute: Attribute, chosen: np.ndarray) -> Condition:
        """The condition that admits the `chosen` levels (a mask)."""
        name, indexes, sql = attribute.name, np.flatnonzero(chosen), attribute.sql(chosen)
        first, last = int(indexes[0]), int(indexes[-1])
        names = tuple(attribute.levels[i].name for i in indexes)
        listed = f"{name} = {names[0]}" if len(names) == 1 else f"{name} in [{', '.join(names)}]"
        if not (attribute.ordered and last - first + 1 == len(indexes) and last < attribute.known):
            return cls(name, listed, sql, names)
        single = first == last and not attribute.rounded
        text = listed if single else f"{name} {span_name(attribute.levels, attribute.rounded, first, last)}"
        if not attribute.numeric:
            return cls(name, text, sql, names)
        numbers = np.append(attribute.numbers, np.inf)
        end = numbers[last + 1] if attribute.rounded else np.nextafter(numbers[last], np.inf)
        return cls(name, text, sql, interval=(float(numbers[first]), float(end)))

    def admits(self, attribute: Attribute) -> np.ndarray:
        """A mask of the levels that meet the condition, in these or any other counts of the attribute."""
        if self.interval is None:
            keys = set(map(attribute.key, self.values))
            return np.array([level.key in keys or level.name in self.values for level in attribute.levels], bool)
        low, end = self.interval
        numbers = np.array([np.nan if isinstance(v.key, str | None) else v.key for v in attribute.levels], float)
        for edge in (low, end):
            if not attribute.cuts_at(edge):
                raise DataError(
                    f"{attribute.name!r} is kept in fine bins, and {name_of(edge)} falls inside one. "
                    "Count with that number among the attribute's `bins` edges."
                )
        return (numbers >= low) & (numbers < end)


@dataclass(frozen=True)
class Known:
    """Leaves out the people whose value of one attribute is `(missing)`."""

    attribute: str
    sql: str

    @classmethod
    def of(cls, attribute: Attribute) -> Known:
        return cls(attribute.name, f"NOT ({attribute.sql(~cls.admits(attribute))})")

    @staticmethod
    def admits(attribute: Attribute) -> np.ndarray:
        return np.arange(len(attribute.levels)) < attribute.known


@dataclass(frozen=True)
class Rule:
    """A conjunction of conditions, at most one for each attribute. With none, it is everyone."""

    conditions: tuple[Condition, ...] = ()
    known: tuple[Known, ...] = ()
    """Who is left out of both the subgroup and the rest. The rule's text does not say it, and its SQL does."""

    @classmethod
    def of_group(cls, levels: Mapping[str, str], counts: AnyCounts) -> Rule:
        """A row of a table, from its attributes' bin names."""
        named = [(counts.attribute(name), level) for name, level in levels.items()]
        return cls(tuple(Condition.of(a, a.bin_of == a.bin_names.index(level)) for a, level in named))

    def __str__(self) -> str:
        return " AND ".join(condition.text for condition in self.conditions) or "everyone"

    def __repr__(self) -> str:
        return f"Rule({str(self)!r})"

    def __len__(self) -> int:
        return len(self.conditions)

    @property
    def sql(self) -> str:
        """A Spark SQL predicate that selects exactly the subgroup's rows from the original data."""
        unnamed = [known for known in self.known if known.attribute not in self.attributes]
        return " AND ".join([*(c.sql for c in self.conditions), *(known.sql for known in unnamed)]) or "TRUE"

    @property
    def attributes(self) -> tuple[str, ...]:
        return tuple(condition.attribute for condition in self.conditions)

    @property
    def parts(self) -> tuple[Condition | Known, ...]:
        return (*self.conditions, *self.known)

    def covers(self, counts: Counts) -> np.ndarray:
        """A mask of the entries of `counts.cells` that are in the subgroup."""
        return self.covers_cells(counts.attribute, counts.cells.levels, len(counts.cells.n))

    def covers_cells(
        self, attribute_of: Callable[[str], Attribute], levels: Mapping[str, np.ndarray], cells: int
    ) -> np.ndarray:
        """The same for any cells, given by their `levels`."""
        inside = np.ones(cells, bool)
        for condition in self.parts:
            attribute = attribute_of(condition.attribute)
            inside &= condition.admits(attribute).take(levels[attribute.name])
        return inside


Subgroup = Rule | Mapping[str, Any]


def as_rule(subgroup: Subgroup, counts: AnyCounts) -> Rule:
    """Read `{"sex": "F", "race": ["A", "B"], "age": Between(40, 64)}` against the levels of `counts`."""
    if isinstance(subgroup, Rule):
        return subgroup
    if not isinstance(subgroup, Mapping):
        raise OptionError(f"A subgroup is a Rule or a mapping such as {{'sex': 'F'}}, not {subgroup!r}.")
    attributes = [(counts.attribute(name), wanted) for name, wanted in subgroup.items()]
    return Rule(tuple(Condition.of(attribute, _chosen(attribute, wanted)) for attribute, wanted in attributes))


def _chosen(attribute: Attribute, wanted: Any) -> np.ndarray:
    if isinstance(wanted, Between):
        chosen = _between(attribute, wanted)
    else:
        values = wanted if isinstance(wanted, list | tuple | set | frozenset | range) else [wanted]
        chosen = np.zeros(len(attribute.levels), bool)
        for value in values:
            chosen |= attribute.matching(value)
    if not chosen.any():
        raise DataError(f"No analyzed row has {attribute.name!r} in {wanted!r}.")
    return chosen


def _between(attribute: Attribute, span: Between) -> np.ndarray:
    if not attribute.ordered:
        raise OptionError(f"{attribute.name!r} has no order, so it has no ranges. Count with it in `ordered`.")
    if not attribute.numeric:
        position = np.arange(len(attribute.levels))
        first = 0 if span.low is None else position[attribute.matching(span.low)][0]
        last = attribute.known - 1 if span.high is None else position[attribute.matching(span.high)][-1]
        return (position >= first) & (position <= last)
    if attribute.rounded and span.high is not None:
        raise DataError(
            f"{attribute.name!r} is kept in fine bins, which cannot end at exactly {span.high}. Count with "
            "`bins` edges where the range starts and stops, and name the bin."
        )
    low = -np.inf if span.low is None else span.low
    end = np.inf if span.high is None else np.nextafter(span.high, np.inf)
    return Condition(attribute.name, "", "", interval=(float(low), float(end))).admits(attribute)
