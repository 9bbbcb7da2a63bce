"""Counts: the compact, mergeable state from which every question is answered."""

from __future__ import annotations

import dataclasses
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
import pandas as pd

from sparkfair.counts import outcomes, stored
from sparkfair.counts.attribute import Attribute
from sparkfair.counts.cells import Cells, Groups
from sparkfair.counts.levels import interpret
from sparkfair.engines.amounts import PEOPLE, WEIGHT, WEIGHT_SQUARED
from sparkfair.engines.tally import Coded, Tally, merge
from sparkfair.errors import DataError, OptionError, unknown, values_seen
from sparkfair.io import locations, storage
from sparkfair.meaning.lookup import ABSENT, FAVORABLE, NEITHER, UNFAVORABLE
from sparkfair.options.kinds import column_names
from sparkfair.options.spec import SAMPLE, Spec
from sparkfair.values import name_of

LEAST_LABELLED_RATIO = 0.1
_CLEARLY_BACKWARDS = -3.0  # a standard score
_ANALYZED = "(analyzed)"


@dataclass(frozen=True)
class Rows:
    """Every row accounted for: `total` is the sum of the other three."""

    total: int
    analyzed: int
    missing_outcome: int
    other_outcome: int
    """Rows whose outcome is neither `favorable` nor `unfavorable`."""


class Classified(NamedTuple):
    classes: list[np.ndarray]
    favorable: np.ndarray
    sums: list[np.ndarray]
    """The people, their mass and their squared weights."""


@dataclass(frozen=True, eq=False, repr=False)
class Counts:
    """Rows counted by their raw values, with the definition that gives those values meaning.

    Levels and bins are derived from the raw values on demand, so `a + b` equals the counts of the
    union of their rows in every respect.
    """

    spec: Spec
    tally: Tally

    @classmethod
    def merged(cls, parts: Iterable[Counts]) -> Counts:
        """Add many counts in one step."""
        first, *others = parts
        for other in others:
            if first.spec.person or other.spec.person:
                raise OptionError(
                    "Counts with `person` cannot be added, since somebody may have rows in both. Count all the rows "
                    "together."
                )
            if differences := first.spec.differences(other.spec):
                raise OptionError(
                    f"These counts were made under different definitions: {'; '.join(differences)}. "
                    "Count both with the same options."
                )
        return cls(first.spec, merge([first.tally, *(other.tally for other in others)], first.spec))

    @classmethod
    def of_samples(cls, spec: Spec, a: Tally, b: Tally) -> Counts:
        """Two tallies to compare, under a spec of two samples. If that has a weight, a side without one weighs 1."""

        def side(tally: Tally, name: str) -> Tally:
            totals = (WEIGHT, WEIGHT_SQUARED) if spec.uneven else ()
            sums = {total: tally.sums.get(total, tally.n.astype(float)) for total in totals}
            return dataclasses.replace(tally, sums=sums).with_constant(SAMPLE, name)

        return cls(spec, merge([side(a, "A"), side(b, "B")], spec))

    @classmethod
    def load(cls, path: locations.Location) -> Counts:
        """Read what `save` wrote, in this or any earlier release."""
        return cls(*stored.loads(storage.read_bytes(path), path))

    def save(self, path: locations.Location) -> None:
        """Write one Parquet file, atomically, on any filesystem that Spark can reach."""
        storage.write_bytes(path, stored.dumps(self.spec, self.tally), private=True)

    def __add__(self, other: Counts) -> Counts:
        return Counts.merged([self, other]) if isinstance(other, Counts) else NotImplemented

    def __radd__(self, other: int) -> Counts:
        return self if other == 0 else NotImplemented  # for sum()

    def __repr__(self) -> str:
        return f"Counts({self.rows.total:,} rows in {len(self.tally):,} cells of {', '.join(self.spec.attributes)})"

    @cached_property
    def rows(self) -> Rows:
        by_side = np.bincount(self._side - NEITHER, weights=self.tally.n, minlength=4)
        neither, absent, unfavorable, favorable = map(int, by_side)
        return Rows(neither + absent + unfavorable + favorable, unfavorable + favorable, absent, neither)

    @property
    def people(self) -> int | None:
        """How many people the analyzed rows are of, if `person` tells."""
        return round(float(self.tally.sums[PEOPLE][self._analyzed].sum())) if self.spec.person else None

    @cached_property
    def attributes(self) -> dict[str, Attribute]:
        """The protected attributes and the strata."""
        return {name: attribute for name, (attribute, _) in self._interpreted.items()}

    @cached_property
    def cells(self) -> Cells:
        spec, columns, analyzed = self.spec, self.tally.columns, self._analyzed

        def per_cell(name: str, per_value: np.ndarray) -> np.ndarray:
            return per_value.take(columns[name].codes[analyzed])

        yes_or_no = [name for name in (*spec.stages, spec.label) if name]
        return Cells(
            levels={name: per_cell(name, level_of) for name, (_, level_of) in self._interpreted.items()},
            favorable=self._side[analyzed] == FAVORABLE,
            n=self.tally.n[analyzed],
            sums={name: values[analyzed] for name, values in self.tally.sums.items()},
            sides={name: per_cell(name, outcomes.sides(name, columns[name], spec)) for name in yes_or_no},
            score=per_cell(spec.score, outcomes.scores(columns[spec.score], spec)) if spec.score else None,
            design=columns[spec.design].codes[analyzed] if spec.design else None,
        )

    def attribute(self, name: str) -> Attribute:
        if name not in self.attributes:
            raise OptionError(unknown("attribute", name, self.attributes))
        return self.attributes[name]

    def groups(self, by: str | Sequence[str]) -> Groups:
        """Totals for each occupied combination of the attributes `by`, ordered ones in their bins."""
        return Groups.of(self.cells, [self.attribute(name) for name in column_names("by", by)])

    def marginal(self, by: Sequence[str]) -> Counts:
        """Counts that hold at least the attributes `by`. Wide counts go to the cluster for them."""
        for name in by:
            self.attribute(name)
        return self

    def narrowed(self, by: Sequence[str]) -> Counts:
        """The counts of only the attributes `by`."""
        spec = self.spec.narrowed(by)
        return self if spec.attributes == self.spec.attributes else Counts(spec, merge([self.tally], spec))

    @property
    def on_driver(self) -> Counts:
        """Every cell at once. It is None for wide counts."""
        return self

    @property
    def blocks(self) -> list[Counts]:
        """Joint counts that together hold every attribute."""
        return [self]

    def by_class(self, classes: Mapping[str, np.ndarray]) -> Classified:
        """The cells, with each level of some attributes replaced by its entry in `classes`."""
        cells = self.cells
        found = [class_of.take(cells.levels[name]) for name, class_of in classes.items()]
        return Classified(found, cells.favorable, [cells.n, cells.mass, cells.mass_squared])

    def to_pandas(self) -> pd.DataFrame:
        """One row for each group of all the attributes, with `n` and `selected`."""
        groups = self.groups(self.spec.attributes)
        return pd.concat([groups.names(), pd.DataFrame({"n": groups.n, "selected": groups.selected})], axis=1)

    def given_label(self, qualified: bool) -> Counts:
        """The counts of only the rows whose label is favorable (or unfavorable)."""
        label = self.spec.label
        if label is None:
            raise OptionError("These counts have no label. Count with `label=` to study a model's errors.")
        column = self.tally.columns[label]
        return self.scaled(self.tally.n * (outcomes.sides(label, column, self.spec)[column.codes] == qualified))

    def label_obstacle(self, favorable: np.ndarray | None = None) -> str | None:
        """Why the labels cannot give error rates, if one outcome has them and the other hardly does.

        `favorable` puts another decision, given for each cell, in the outcome's place.
        """
        if not (shares := self.labelled_shares(favorable)):
            return None
        fewer, more = sorted(shares, key=lambda outcome: shares[outcome])
        if shares[fewer] >= LEAST_LABELLED_RATIO * shares[more]:
            return None
        only = "almost only" if shares[fewer] else "only"
        return f"{only} people who had the {more} outcome have a label"

    def labelled_shares(self, favorable: np.ndarray | None = None) -> dict[str, float]:
        """How much of each outcome has a label. Empty without a label, or without both outcomes."""
        cells = self.cells
        favorable = cells.favorable if favorable is None else favorable
        if self.spec.label is None or favorable.all() or not favorable.any():
            return {}
        labelled = cells.n * (cells.sides[self.spec.label] >= 0)
        sides = {"favorable": favorable, "unfavorable": ~favorable}
        return {outcome: labelled[side].sum() / cells.n[side].sum() for outcome, side in sides.items()}

    def by_inclusion(self) -> Counts:
        """Every row, with being analyzed at all as its favorable outcome."""
        analyzed = Coded([0, 1], (self._side >= 0).astype(np.int8))
        return Counts(self.spec.decided_by(_ANALYZED).without_model(), self.tally.with_column(_ANALYZED, analyzed))

    def of_everyone(self) -> Counts:
        """Every row with one outcome, so that none is left out for lack of one."""
        return Counts(self.spec.decided_by(_ANALYZED), self.tally.with_constant(_ANALYZED, 1))

    def at_stage(self, position: int) -> Counts:
        return Counts(self.spec.at_stage(position), self.tally)

    def with_codes(self, names: Sequence[str]) -> Counts:
        """With these attributes as codes, each value a group of its own, unless the user gave them a meaning."""
        exact = [name for name in names if not self.tally.columns[name].digits]
        return Counts(self.spec.declaring(exact, {}), self.tally)

    def scaled(self, n: np.ndarray) -> Counts:
        """The same cells holding `n` rows each, of their average weight: a subset or a resample."""
        sums = {name: values * (n / self.tally.n) for name, values in self.tally.sums.items()}
        return Counts(self.spec, Tally(self.tally.columns, n, sums).take(np.flatnonzero(n)))

    def validated(self) -> Counts:
        """Refuse counts with no rows, or whose options do not fit the values seen."""
        if not len(self.tally):
            raise DataError("The data has no rows. Check the source and any filter.")
        for name in (self.spec.decision, *self.spec.stages, self.spec.label):
            if name:
                outcomes.check_sides(name, self.tally.columns[name], self.spec)
        if not len(self.cells.n):
            raise DataError(f"No row has a value in {self.spec.decision!r}.")
        if self.spec.label and not self.spec.label_favorable:
            self._refuse_backwards_label(self.spec.label)
        return self

    def require_both_outcomes(self) -> None:
        """Refuse counts in which everyone has the same outcome, as there is nothing to compare."""
        cells = self.cells
        if not self.has_both_outcomes:
            seen = sorted({name_of(value) for value in self.tally.columns[self.spec.decision].values})
            who = "Everyone" if cells.mass[cells.favorable].any() else "Nobody"
            raise DataError(
                f"{who} was selected: all {self.rows.analyzed:,} analyzed rows have the same outcome, so there is "
                f"nothing to compare. Values of {self.spec.decision!r}: {values_seen(seen)}. Check the outcome "
                "options and any filter."
            )

    @property
    def has_both_outcomes(self) -> bool:
        cells = self.cells
        return bool(cells.mass[cells.favorable].any() and cells.mass[~cells.favorable].any())

    def _refuse_backwards_label(self, label: str) -> None:
        """A label such as `defaulted` shares the outcome's 1 and means the opposite."""
        cells = self.cells
        labelled = cells.sides[label] >= 0
        slots = 2 * cells.sides[label][labelled] + cells.favorable[labelled]
        table = np.bincount(slots, cells.n[labelled], 4).reshape(2, 2)
        margins = table.sum(axis=0).prod() * table.sum(axis=1).prod()
        if margins and np.linalg.det(table) * np.sqrt(table.sum() / margins) < _CLEARLY_BACKWARDS:
            raise DataError(
                f"People whose {self.spec.qualified} were selected less often than the others, so that value may "
                f"not mean qualified. Set `label_favorable` to the value of {label!r} that does."
            )

    @cached_property
    def _side(self) -> np.ndarray:
        columns = ((name, self.tally.columns[name]) for name in (self.spec.decision, *self.spec.stages))
        side, *stages = (outcomes.sides(name, column, self.spec).take(column.codes) for name, column in columns)
        for stage in stages:  # someone who was rejected early has no final decision, and was not selected
            side[(side == ABSENT) & (stage == UNFAVORABLE)] = UNFAVORABLE
        return side

    @cached_property
    def _analyzed(self) -> np.ndarray | slice:
        return slice(None) if (self._side >= 0).all() else np.flatnonzero(self._side >= 0)

    @cached_property
    def _interpreted(self) -> dict[str, tuple[Attribute, np.ndarray]]:
        n, found = self.tally.n[self._analyzed].astype(float), {}
        for name in self.spec.attributes:
            column = self.tally.columns[name]
            people = np.bincount(column.codes[self._analyzed], n, len(column.values)).astype(np.int64)
            found[name] = interpret(name, column, people, self.spec)
        return found
