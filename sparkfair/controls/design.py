"""From a table and its options to the columns of a regression, with every value given the meaning that counts give."""

from __future__ import annotations

import math
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from sparkfair.counts.attribute import Attribute
from sparkfair.counts.counting import AnyCounts, checked_counts, count_with
from sparkfair.counts.doubts import likely_codes, refuse_doubtful
from sparkfair.counts.outcomes import sides_of_rows
from sparkfair.engines.dataset import Dataset
from sparkfair.engines.kernel.sums import Key
from sparkfair.engines.matrix import PERSON, Layout, Matrix
from sparkfair.engines.opening import matrix_of, rereadable
from sparkfair.engines.recording import RecordingTable
from sparkfair.engines.tally import NUMERIC_SHARE
from sparkfair.errors import DataError, LimitError, is_figure_with_unit, mending, values_seen
from sparkfair.meaning.lookup import ABSENT, FAVORABLE, UNFAVORABLE, Lookup
from sparkfair.meaning.numbers import Numbers
from sparkfair.options.adjusted import Modelled
from sparkfair.options.spec import Spec
from sparkfair.values import NO_VALUE, Value, plain

SAMPLE_ROWS = 100_000
"""A fit starts from a sample of this size. A table no larger is fitted in this process."""
MOST_COLUMNS = 3_000
CONSTANT = "constant"

_NUMBER, _STRAY = FAVORABLE, UNFAVORABLE
_EXTREMES = 6
_MOST_BANDS = 30
_LATER = RecordingTable()
"""Notes how the columns of the regression are read, for whichever reader suits the table."""


@dataclass(frozen=True, eq=False)
class Factor:
    """A column of codes, with the people and the favorable outcomes at each."""

    column: str
    names: tuple[str, ...]
    people: np.ndarray
    selected: np.ndarray

    @classmethod
    def of(cls, column: str, name: str, counts: AnyCounts) -> Factor:
        groups = counts.marginal([name]).groups([name])
        return cls(column, counts.attribute(name).bin_names, groups.n, groups.selected)


@dataclass(frozen=True, eq=False)
class Term:
    """A protected attribute or a control. A number has a factor too if it is not known in every row."""

    name: str
    number: str | None
    factor: Factor | None
    unknown: int
    """The people for whom it is not known."""

    @property
    def columns(self) -> list[str]:
        return [name for name in (self.number, self.factor and self.factor.column) if name]


@dataclass(frozen=True, eq=False)
class Design:
    """`rows` has the terms' columns and `y`. It may have `people`, `weight` and their product `mass`.

    Numbers, amounts and weights are standardized, so that sums keep their digits and tolerances have one scale.
    """

    options: Modelled
    whole: Spec
    """With the controls as strata."""
    counts: AnyCounts
    """Of the protected attributes and the strata. An amount's outcome is whether it is known."""
    protected: tuple[Term, ...]
    controls: tuple[Term, ...]
    rows: Matrix
    sample: Matrix
    """It is `rows` if those are few."""
    share: float
    scales: Mapping[str, tuple[float, float]]
    """The centre and the unit of each standardized column."""

    @property
    def n(self) -> int:
        return self.counts.rows.analyzed

    @property
    def is_decision(self) -> bool:
        return not self.options.amount

    @property
    def sign(self) -> int:
        """1 if more is better."""
        return -1 if self.options.amount and self.options.favorable == ("low",) else 1

    @property
    def terms(self) -> tuple[Term, ...]:
        return (*self.controls, *self.protected)

    @property
    def factors(self) -> dict[str, Factor]:
        return {term.factor.column: term.factor for term in self.terms if term.factor}

    @property
    def absorbed(self) -> str:
        """The control with the most levels, which stands in for the constant."""
        factors = [term.factor for term in self.controls if term.factor and not term.number]
        return max(factors, key=lambda factor: len(factor.names)).column if factors else CONSTANT

    @property
    def layout(self) -> Layout:
        sizes = {self.absorbed: 1} | {column: len(factor.names) for column, factor in self.factors.items()}
        return Layout([term.number for term in self.controls if term.number], sizes)

    def key(self, name: str) -> Key:
        """Each row's group of a protected attribute or a stratum."""
        return self.rows[f"g{self.counts.spec.attributes.index(name)}"], len(self.counts.attribute(name).bin_names)

    def fine_key(self, name: str) -> Key:
        """Each row's level of a protected attribute, where a group may span many."""
        attribute, position = self.counts.attribute(name), self.counts.spec.attributes.index(name)
        return self.rows[f"{'l' if attribute.numeric else 'g'}{position}"], len(attribute.levels)


@contextmanager
def designed(data: Any, options: Modelled, counts: AnyCounts | None = None, **extra: str | None) -> Iterator[Design]:
    """Two scans: a count and a sample. `counts` give the groups, if they exist. `extra` names further numbers."""
    numbers = {role: name for role, name in {"expected": options.expected, **extra}.items() if name}
    with rereadable(data, [*options.whole_spec().columns, options.person, *numbers.values()]) as table:
        yield design_of(table, options, counts, numbers)


def design_of(
    table: Dataset,
    options: Modelled,
    counts: AnyCounts | None = None,
    numbers: Mapping[str, str] | None = None,
    labels: Mapping[str, str] | None = None,
) -> Design:
    """`numbers` and `labels` are further columns by their roles: the former as doubles, the latter as they are."""
    source = _Source(table, options)
    own = source.counted()
    counts = counts or own.narrowed(options.protected + options.strata)
    spec, columns, protected, controls = counts.spec, source.outcome(own), [], []
    for i, name in enumerate(spec.attributes):
        attribute = counts.attribute(name)
        columns[f"g{i}"] = source.codes(attribute, attribute.bin_of)
        if name in spec.protected:
            protected.append(Term(name, None, Factor.of(f"g{i}", name, counts), _unknown(attribute)))
            if attribute.numeric:
                columns[f"l{i}"] = source.codes(attribute, np.arange(len(attribute.levels)))
    for i, name in enumerate(options.controls):
        if name not in source.numbers:
            attribute = own.attribute(name)
            columns[f"c{i}"] = source.codes(attribute, attribute.bin_of)
            controls.append(Term(name, None, Factor.of(f"c{i}", name, own), _unknown(attribute)))
            continue
        x, states = source.number(name, _LATER), Factor.of(f"c{i}", _state(name), own)
        unknown = int(states.people[0]) if states.names[0] == str(ABSENT) else 0
        if unknown == own.rows.analyzed:
            raise DataError(f"The control {name!r} has no number in any analyzed row. Drop it, or correct it.")
        columns |= {f"x{i}": x} | ({f"c{i}": _LATER.where(x > -math.inf, 1, 0)} if unknown else {})
        controls.append(Term(name, f"x{i}", states if unknown else None, unknown))
    columns |= {role: _LATER.number(name) for role, name in (numbers or {}).items()}
    columns |= {role: _LATER.raw(name) for role, name in (labels or {}).items()}
    sizes = {"people": source.spec.frequency, "weight": source.spec.weight}
    columns |= {role: _LATER.number(name) for role, name in sizes.items() if name}
    if options.person:
        columns[PERSON] = _LATER.identities(options.person)
    kept = columns["y"] > -math.inf
    if "people" in columns:
        kept &= columns["people"] > 0
    elif own.rows.analyzed == own.rows.total:
        kept = _LATER.constant(True)
    rows = matrix_of(table, columns, kept)

    # A table of frequencies has fewer rows than people, so its sample is a share of unknown size.
    share = min(SAMPLE_ROWS / (rows.size() if "people" in columns else counts.rows.analyzed), 1.0)
    sample = rows.sample(share)
    rows = sample if share == 1 else rows
    measured = {term.number: term.name for term in controls if term.number}
    for column, name in (measured | ({"amount": options.amount} if options.amount else {})).items():
        source.refuse_codes(name, sample[column])
    scaled = [*measured, *(["y"] if options.amount else [])]
    scales = {"y": (0.0, 1.0), "weight": (0.0, 1.0)} | {name: _scale(sample[name]) for name in scaled}
    if "weight" in columns:
        scaled.append("weight")
        scales["weight"] = 0.0, float(own.blocks[0].cells.mass.sum() / own.rows.analyzed) or 1.0
    for matrix in {rows, sample}:
        matrix.assign({name: matrix.filled((matrix[name] - scales[name][0]) / scales[name][1]) for name in scaled})
        if parts := [matrix[role] for role in sizes if role in matrix]:
            matrix.assign({"mass": parts[0] * parts[1] if len(parts) > 1 else parts[0]})
    return _checked(
        Design(options, source.spec, counts, tuple(protected), tuple(controls), rows, sample, share, scales)
    )


class _Source:
    """The user's columns, read as the options say."""

    def __init__(self, table: Dataset, options: Modelled) -> None:
        self.table, self.options = table, options
        self.spec = spec = table.defining(options.whole_spec())
        declared = {
            *spec.categorical,
            *spec.bins,
            *spec.recode,
            *(name for name, order in spec.ordered.items() if order),
        }
        self._open = [name for name in options.controls if name not in declared]
        self._text = table.first_words([*self._open, *filter(None, [options.amount])])
        self.numbers = [
            name for name in self._open if name not in self._text or self._are_numbers(name, self._text[name])
        ]

    def counted(self) -> AnyCounts:
        """By the groups, the categories, and whether each number is known."""
        table, amount = self.table, self.options.amount
        spec = self.spec.narrowed(n for n in self.spec.attributes if n not in self.numbers or n in self.options.strata)
        states = {_state(name): self._states(name) for name in self.numbers}
        spec = spec.within(*states)
        if amount:
            states[amount] = self._states(amount)
            spec = replace(spec.with_sides(amount), known={k: v for k, v in spec.known.items() if k != amount})
        rows = table.selected({name: states[name] if name in states else table.raw(name) for name in spec.columns})
        rows.nested = table.nested
        counts = count_with(rows, spec, max_cells=self.options.max_cells)
        if amount:
            seen = counts.blocks[0].tally.columns[amount].values
            if _STRAY in seen:
                self._refuse_strays(amount)
            if seen and _NUMBER not in seen:
                raise DataError(f"No row has a number in {amount!r}.")
        checked_counts(counts)
        if not amount:
            counts.require_both_outcomes()
        for name in self.numbers:
            if any(level.key == _STRAY for level in counts.attribute(_state(name)).levels):
                self._refuse_strays(name)
        # The first rows can mislead, as when they are all blank.
        names = [name for name in self._open if name not in self.numbers]
        words = {name: [level.spellings[0] for level in counts.attribute(name).levels] for name in names}
        if late := [name for name in names if self._are_numbers(name, words[name])]:
            self.numbers += late
            return self.counted()
        for name in names:
            _refuse_figures_with_units(name, words[name])
        return counts

    def outcome(self, counts: AnyCounts) -> dict[str, Any]:
        """`y`, which is missing in the rows that are not analyzed."""
        table, spec = _LATER, self.spec
        if amount := self.options.amount:
            x = self.number(amount, table)
            return {"y": table.log(x) if self.options.log else x, "amount": x}

        side = sides_of_rows(table, spec, counts.blocks[0].tally.columns)
        return {"y": table.where(side >= 0, side * 1.0, None)}

    def codes(self, attribute: Attribute, code_of: np.ndarray) -> Any:
        return _LATER.seen_code(attribute.lookup(code_of))

    def number(self, name: str, table: Dataset | RecordingTable) -> Any:
        return table.number(name, Numbers(self.spec.missing_numbers(name)))

    def refuse_codes(self, name: str, values: np.ndarray) -> None:
        """A code such as 9999 for "not known" would bend the whole fit."""
        seen = np.unique(values[~np.isnan(values)])
        ends = seen if len(seen) <= 2 * _EXTREMES else np.delete(seen, np.s_[_EXTREMES:-_EXTREMES])
        real = {self.spec.key(name, value) for value in self.spec.known.get(name, ())}
        refuse_doubtful(name, [plain(code) for code in likely_codes(ends.tolist()) if code not in real])

    def _are_numbers(self, name: str, values: Sequence[Value]) -> bool:
        lookup = self._lookup(name)
        states = lookup.codes(values)
        return bool((states == _NUMBER).sum() >= max(NUMERIC_SHARE * (states != ABSENT).sum(), 1))

    def _lookup(self, name: str) -> Lookup:
        keys = [(key, ABSENT) for key in (*sorted(self.spec.missing_keys(name), key=repr), "na", "nan")]
        return Lookup(name, _STRAY, keys, bins=[_NUMBER], unknown=NO_VALUE)

    def _states(self, name: str) -> Any:
        """Whether each value is a number, is not known, or can be neither."""
        table, x = self.table, self.number(name, self.table)
        states = table.code(self._lookup(name)) if name in self._text else table.where(x > -math.inf, _NUMBER, ABSENT)
        return table.where(x <= 0, _STRAY, states) if self.options.log and name == self.options.amount else states

    def _refuse_strays(self, name: str) -> None:
        strays = [*map(plain, self.table.tallied(self._states(name) == _STRAY, [name]).iloc[:, 0])]
        seen = values_seen(strays, 5)
        if name != self.options.amount:
            advice = mending(strays, "List such values in `missing`, or declare the column `categorical`.")
            raise DataError(f"The control {name!r} is read as a number, but it also holds {seen}. {advice}")
        kind, fix = ("a number over 0", ", drop `log`") if self.options.log else ("a number", "")
        advice = mending(strays, f"List such values in `missing`{fix} or correct them.")
        raise DataError(f"The amount {name!r} must be {kind}, but it holds {seen}. {advice}")


def _refuse_figures_with_units(name: str, values: Sequence[Value]) -> None:
    """As categories, figures such as "$52,300" would each get a coefficient, and so explain any gap away."""
    figures = [value for value in values if is_figure_with_unit(value)]
    if len(figures) > max(_MOST_BANDS, NUMERIC_SHARE * len(values)):
        raise DataError(
            f"The control {name!r} looks like a number, but cannot be read as one. {mending(figures, '')} If its "
            "values are codes, declare it `categorical`."
        )


def _state(name: str) -> str:
    return f"(whether {name} is known)"


def _unknown(attribute: Attribute) -> int:
    return int(attribute.people[-1]) if attribute.has_missing else 0


def _scale(values: np.ndarray) -> tuple[float, float]:
    known = values[~np.isnan(values)]
    if not len(known):
        return 0.0, 1.0
    constant = known.min() == known.max()  # whose mean may still differ from it by rounding
    return (float(known[0]), abs(float(known[0])) or 1.0) if constant else (float(known.mean()), float(known.std()))


def _checked(design: Design) -> Design:
    layout = design.layout
    if (width := layout.width - layout.factors[design.absorbed]) > MOST_COLUMNS:
        raise LimitError(
            f"Besides the control with the most levels, the controls and the protected attributes have {width:,} "
            f"levels, and the limit is {MOST_COLUMNS:,}. Join rare levels with `recode`, or drop a control."
        )
    return design
