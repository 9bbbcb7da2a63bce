"""Each group's rate and how precisely it is known: what every comparison starts from."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cache, cached_property, partial
from typing import Any

import numpy as np
import pandas as pd

from sparkfair.counts.attribute import Attribute
from sparkfair.counts.counting import AnyCounts
from sparkfair.design.precision import effective_sizes, tested_sizes
from sparkfair.errors import DataError, OptionError, unknown
from sparkfair.impact.membership import Membership, Totals
from sparkfair.stats import intervals
from sparkfair.stats.arrays import divide
from sparkfair.text import CASES, Unit
from sparkfair.values import key_of, plain

_CHANCE = 3.0  # in standard deviations: how far luck is taken to have moved a rate or a mean weight


@dataclass(frozen=True, eq=False)
class Rates:
    """Parallel arrays with one entry for each group."""

    names: pd.DataFrame
    """One column of level names for each attribute."""
    missing: np.ndarray
    n: np.ndarray
    selected: np.ndarray
    rate: np.ndarray
    """NaN for a group with nobody in it."""
    effective_n: np.ndarray
    """The size of the simple random sample whose rate would vary as much."""
    population: np.ndarray
    """How many people each group stands for."""
    counted: bool = True
    """Whether `rate` is `selected / n` in whole people, and not an estimate."""
    attributes: Mapping[str, Attribute] = field(default_factory=dict)
    sampled: Callable[[float], np.ndarray] | None = None
    """For a stratified sample, the effective sizes for intervals at a confidence. An interval is for the rate
    in all the rows, but a test must also allow for the chance in those rows, so its sizes are smaller."""
    regression: np.ndarray | None = None
    """If membership is a probability, a second estimate of `rate`: see `Membership.regression_rates`."""
    people: np.ndarray | None = None
    """How many people the `n` rows are of, if some have several."""
    unit: Unit = CASES

    @classmethod
    def of(cls, counts: AnyCounts, by: str | Sequence[str] | None = None) -> Rates:
        """The selection rates of the groups of `by`, in the order of `counts.groups(by)`."""
        members = Membership.of(counts, by)
        return cls.among(members, members.cells.favorable)

    @classmethod
    def among(cls, members: Membership, hit: np.ndarray, asked: np.ndarray | bool = True) -> Rates:
        """How often the cells in `hit` occur among those in `asked`."""
        hits, misses = members.hits_and_misses(hit, asked)
        n, mass = hits.n + misses.n, hits.mass + misses.mass
        rate = divide(hits.mass, mass)
        rates = cls(members.names, members.missing, n, hits.n, rate, n.astype(float), mass, True, members.attributes)
        spec = members.counts.spec
        rates = replace(rates, unit=spec.unit, people=members.people(asked) if spec.repeats else None)
        if members.counted:
            return rates
        if members.shares:
            rates = replace(rates, regression=members.regression_rates(hit, asked))
        elif spec.design:
            sizes = cache(partial(effective_sizes, members.counts, members.groups, hit, asked))
            return replace(rates.estimated(rate, tested_sizes(sizes(0.95), mass)), sampled=sizes)
        return rates.estimated(rate, weighted_sizes(hits, misses))

    def estimated(self, rate: np.ndarray, effective_n: np.ndarray, population: np.ndarray | None = None) -> Rates:
        """The same groups with rates from a sample design: `effective_n` is rate (1 - rate) / variance."""
        size = np.minimum(np.nan_to_num(np.asarray(effective_n, float)), 1e15)  # a census has no variance
        people = self.population if population is None else np.asarray(population, float)
        return replace(self, rate=np.asarray(rate, float), effective_n=size, population=people, counted=False)

    def __len__(self) -> int:
        return len(self.n)

    @cached_property
    def known(self) -> np.ndarray:
        """The groups that can be compared: they have a rate, and no attribute is `(missing)`."""
        return ~self.missing & ~np.isnan(self.rate) & (self.effective_n > 0)

    @property
    def weighted(self) -> bool:
        """Whether rates are estimates from weights, repeats or probabilities, and not from a stratified sample."""
        return not self.counted and self.sampled is None

    @cached_property
    def effective_selected(self) -> np.ndarray:
        return self.selected.astype(float) if self.counted else self.rate * self.effective_n

    def for_intervals(self, confidence: float) -> Rates:
        return self.estimated(self.rate, self.sampled(confidence)) if self.sampled else self

    def interval(self, confidence: float) -> intervals.Interval:
        sized = self.for_intervals(confidence)
        size = np.where(sized.effective_n > 0, sized.effective_n, np.nan)
        low, high = intervals.wilson(sized.effective_selected, size, intervals.critical(confidence))
        return np.where(size > 0, low, np.nan), high

    def pairs(self, chosen: np.ndarray, other: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
        """The effective successes and size of the `chosen` groups, then of the group that `other` gives each."""
        x, n = self.effective_selected, self.effective_n
        return x[chosen], n[chosen], x[other[chosen]], n[other[chosen]]

    def matching(self, reference: Any, by: Sequence[str]) -> np.ndarray:
        """The groups at the levels that a user's `reference` names. Other attributes are left open."""
        if not isinstance(reference, Mapping):
            levels = list(reference) if isinstance(reference, tuple | list) else [reference]
            if len(levels) != len(by):
                raise OptionError(f"`reference` takes a level for each attribute, as in {dict.fromkeys(by, '…')}.")
            reference = dict(zip(by, levels, strict=True))
        found = np.ones(len(self), bool)
        for name, level in reference.items():
            if name not in by:
                raise OptionError("In `reference`: " + unknown("attribute", name, by))
            found &= self.names[name].isin(self._names_of(name, level)).to_numpy()
        if not (found & ~self.missing).any():
            raise DataError(f"The reference {dict(reference)!r} is no known group. Name one that has rows.")
        return found

    def _names_of(self, name: str, level: Any) -> list[str]:
        if attribute := self.attributes.get(name):
            return [attribute.bin_names[i] for i in np.unique(attribute.bin_of[attribute.matching(level)])]
        names = list(dict.fromkeys(self.names[name]))
        if found := [known for known in names if key_of(known) == key_of(plain(level))]:
            return found
        raise DataError(unknown(f"value of {name!r}:", level, names))


def weighted_sizes(hits: Totals, misses: Totals) -> np.ndarray:
    """Effective sizes that hold at any rate that a test may suppose, and not only at the rate that was seen.

    A weighted rate p has the variance p (1 - p) (a (1 - p) + b p) / Σw, where a is Σw² / Σw over the hits and
    b is the same over the misses. A rate is far off just when one outcome missed the heavy rows, so that its
    own a or b is too low. Each is therefore raised to what it may be but for luck.
    """
    mass = hits.mass + misses.mass
    rate = divide(hits.mass, mass)
    a, b = _typical_weight(hits, misses), _typical_weight(misses, hits)
    size = divide(mass, a * (1 - rate) + b * rate)
    low, high = intervals.wilson(rate * size, size, _CHANCE)
    worst = np.where(a > b, low, high)
    return divide(mass, a * (1 - worst) + b * worst)


def _typical_weight(own: Totals, other: Totals) -> np.ndarray:
    """Σw² / Σw over the rows of one outcome: as seen, or as the rows of the `other` suggest if that is more."""
    rows = own.rows + other.rows
    # One plus the squared coefficient of variation of the weights, within an outcome.
    unevenness = divide(sum(np.nan_to_num(x.squares * divide(x.rows, x.mass) ** 2) for x in (own, other)), rows)
    noise = np.fmax(unevenness - 1, 0)

    heavier = _times_heavier(own, other, noise)
    suggested = divide(own.squares + other.squares * heavier**2, own.mass + other.mass * heavier)

    # An outcome is light by design, as in a case-control study, only as far as luck cannot explain its mean weight.
    # A few rows cannot show how uneven weights are, so 1 / rows is added to the noise.
    luck = _CHANCE * np.sqrt(divide(noise + divide(1, own.rows), own.rows))
    at_most = divide(divide(own.mass, own.rows) * unevenness, np.maximum(1 - luck, 0))
    return np.fmax(divide(own.squares, own.mass), np.fmin(suggested, np.where(own.mass > 0, at_most, np.nan)))


def _times_heavier(own: Totals, other: Totals, noise: np.ndarray) -> np.ndarray:
    """How much more a row of one outcome weighs than one of the other, less a standard error, and at least 1.

    All groups tell it together, as one of them may have no row of an outcome that is sampled thinly.
    """
    mass = own.mass + other.mass
    parts = divide(own.mass * other.n, mass), divide(other.mass * own.n, mass), noise * own.rows, own.rows
    top, bottom, variance, rows = (np.nansum(part, axis=-1, keepdims=True) for part in parts)
    return np.fmax(divide(top, bottom) / (1 + divide(np.sqrt(variance), rows)), 1)
