"""The people behind findings: how far two findings are about the same ones, and what explains a subgroup's gap."""

from __future__ import annotations

import math
from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from sparkfair.counts.counts import Counts
from sparkfair.counts.repeats import measured_squares
from sparkfair.counts.rules import Condition, Known, Rule
from sparkfair.judging.finding import Contrast, Finding
from sparkfair.stats.grouping import group
from sparkfair.stats.tails import normal_log_p

_LEAST_EXCESS = 0.2
"""The share of a subgroup's gap that must be its own, since at scale any misfit of a model is significant."""


class Rate(NamedTuple):
    value: float
    size: float
    """Kish's effective size, which is the number of people if there are no weights."""

    @property
    def smoothed(self) -> float:
        """Never 0 or 1, so that it has a variance and a logarithm."""
        return (self.value * self.size + 0.5) / (self.size + 1)

    @property
    def variance(self) -> float:
        return self.smoothed * (1 - self.smoothed) / self.size


class People:
    """Counts summed over the attributes that findings name. A set of people is a mask of those sums."""

    def __init__(self, counts: Counts, names: Iterable[str], alpha: float, among: np.ndarray | bool = True) -> None:
        """`among` masks the entries of `counts.cells` to keep."""
        cells, self._alpha = counts.cells, alpha
        self._attributes = {name: counts.attribute(name) for name in names}
        levels = [cells.levels[name] for name in self._attributes]
        merged = group(levels, [len(a.levels) for a in self._attributes.values()], len(cells.n))
        self._levels = {name: codes[merged.sample] for name, codes in zip(self._attributes, levels, strict=True)}
        squares = measured_squares(cells, counts.spec, np.zeros(len(cells.n), np.intp), among)
        sums = (cells.mass, cells.mass * cells.favorable, squares)
        self._mass, self._hits, self._squares = (merged.sum((x * among).astype(float)) for x in sums)
        self._masks: dict[Condition | Known, np.ndarray] = {}

    def knows(self, *findings: Finding) -> bool:
        """Whether the people of each finding can be told from these counts."""
        rules = [finding.contrast and finding.contrast.rule for finding in findings]
        return all(rule and all(part.attribute in self._attributes for part in rule.parts) for rule in rules)

    def inside(self, rule: Rule) -> np.ndarray:
        inside = np.ones(len(self._mass), bool)
        for part in rule.parts:
            inside &= self._admitted(part)
        return inside

    def others(self, contrast: Contrast) -> np.ndarray:
        """Those whom the subgroup was compared with."""
        if contrast.other is not None:
            return self.inside(contrast.other)
        return self.inside(Rule(known=contrast.rule.known)) & ~self.inside(contrast.rule)

    def rate(self, mask: np.ndarray) -> Rate | None:
        mass, hits, squares = _totals(mask, self._mass, self._hits, self._squares)
        return Rate(hits / mass, mass**2 / squares) if mass > 0 else None

    def share(self, mask: np.ndarray, within: np.ndarray) -> float:
        """The share of the people of `mask` who are `within` another set."""
        (shared,) = _totals(mask & within, self._mass)
        return shared / _totals(mask, self._mass)[0] if shared else 0.0

    def shortfall_within(self, contrast: Contrast, within: np.ndarray) -> float:
        """The share of a group's missing favorable outcomes that falls on the people `within` another set."""
        inside, others = self.inside(contrast.rule), self.others(contrast)
        base = self.rate(others & ~within) or self.rate(others)
        if base is None:
            return 0.0
        sums = (_totals(mask, self._mass, self._hits) for mask in (inside, inside & within))
        whole, part = (base.value * mass - hits for mass, hits in sums)
        return part / whole if whole > 0 else 0.0

    def z(self, mask: np.ndarray, others: np.ndarray) -> float:
        """The standard score of one set's rate against another's. 0 if either is empty."""
        own, other = self.rate(mask), self.rate(others)
        if own is None or other is None:
            return 0.0
        size = own.size + other.size
        pooled = Rate((own.value * own.size + other.value * other.size) / size, size).smoothed
        return (own.value - other.value) / math.sqrt(pooled * (1 - pooled) * (1 / own.size + 1 / other.size))

    def only_outpaced(self, contrast: Contrast, threshold: float) -> bool:
        """Whether a group is about level with everyone else, and most of its gap is the other group's lead."""
        if contrast.other is None:
            return False
        inside, ahead = self.inside(contrast.rule), self.inside(contrast.other)
        own, other, rest = self.rate(inside), self.rate(ahead), self.rate(~inside & ~ahead & self.known(contrast.rule))
        if own is None or other is None or rest is None:
            return False
        return own.value >= threshold * rest.value and other.value - rest.value > rest.value - own.value

    def known(self, rule: Rule) -> np.ndarray:
        """Those whose values of the rule's attributes are known."""
        return self.inside(Rule(known=tuple(Known.of(self._attributes[name]) for name in rule.attributes)))

    def clearly_under(self, contrast: Contrast, threshold: float) -> bool:
        """Whether the ratio is under the threshold by more than chance, allowing for how the group was picked."""
        own, other = self.rate(self.inside(contrast.rule)), self.rate(self.others(contrast))
        if own is None or other is None:
            return False
        error = math.sqrt(own.variance + threshold**2 * other.variance)
        return self.beyond_chance((own.value - threshold * other.value) / error, contrast)

    def beyond_chance(self, z: float, contrast: Contrast) -> bool:
        """Whether a standard score is so far under 0 that picking the group for its low rate does not explain it."""
        return z < 0 and float(normal_log_p(np.array(z))) + contrast.log_tests < math.log(self._alpha)

    def worse_than_its_parts(self, contrast: Contrast) -> bool:
        """Whether a rule's people fare worse than its conditions, each with an effect of its own, predict.

        Effects may add up in rates, in their logarithms or in log odds. An excess on one scale alone is a matter
        of arithmetic, so it must show on all three.
        """
        rule = contrast.rule
        population = self.inside(Rule(known=rule.known))
        meets = [self._admitted(condition)[population] for condition in rule.conditions]
        patterns = group(meets, [2] * len(meets), int(population.sum()))
        mass, hits, squares = (patterns.sum(x[population]) for x in (self._mass, self._hits, self._squares))
        design = np.array([np.ones(len(patterns)), *(x[patterns.sample] for x in meets)], float).T[mass > 0]
        size = mass[mass > 0] ** 2 / squares[mass > 0]
        rate = (hits[mass > 0] / mass[mass > 0] * size + 0.5) / (size + 1)
        whole = design.all(axis=1)
        other = self.rate(population & ~self.inside(rule))
        if other is None or not whole.any() or np.linalg.matrix_rank(design[~whole]) < np.linalg.matrix_rank(design):
            return False  # without the subgroup itself its conditions cannot be told apart, so they predict anything

        own = float(rate[whole][0])
        needed = own + _LEAST_EXCESS * max(other.value - own, 0)
        for scale, slope in _SCALES:
            y, variance = scale(rate), slope(rate) ** 2 * rate * (1 - rate) / size
            weighted = design[~whole].T / variance[~whole]
            covariance = np.linalg.pinv(weighted @ design[~whole], 1e-13, hermitian=True)
            predicted = (covariance @ weighted @ y[~whole]).sum()
            z = (y[whole][0] - predicted) / math.sqrt(variance[whole][0] + max(covariance.sum(), 0))
            if predicted < scale(np.array(needed)) or not self.beyond_chance(z, contrast):
                return False
        return True

    def _admitted(self, part: Condition | Known) -> np.ndarray:
        if part not in self._masks:
            self._masks[part] = part.admits(self._attributes[part.attribute]).take(self._levels[part.attribute])
        return self._masks[part]


# Each scale, and its slope.
_SCALES = (
    (lambda p: p, np.ones_like),
    (np.log, lambda p: 1 / p),
    (lambda p: np.log(p / (1 - p)), lambda p: 1 / (p * (1 - p))),
)


def _totals(mask: np.ndarray, *values: np.ndarray) -> list[float]:
    """Not by `@`, which wakes BLAS's threads for each of thousands of masks, and crawls if the cores are busy."""
    cells = np.flatnonzero(mask)
    return [float(each.take(cells).sum()) for each in values]
