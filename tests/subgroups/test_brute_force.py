"""Every rule kind, objective and constraint against plain enumeration over the rows."""

import itertools

import numpy as np
import pandas as pd
import pytest

import sparkfair as sf
from sparkfair.subgroups.search import axes, branching, tree
from sparkfair.subgroups.search import exact as search


@pytest.fixture(params=["default", "branch and bound alone", "in tasks", "ranges by scan"])
def route(request, monkeypatch):
    if request.param != "default":
        monkeypatch.setattr(search, "MILP_CELLS", 0)
        monkeypatch.setattr(search, "_STUBBORN_CELLS", 0)
        monkeypatch.setattr(search, "grow", lambda *arguments: None)
        monkeypatch.setattr(search, "polish", lambda *arguments: None)
    if request.param == "in tasks":
        monkeypatch.setattr(branching, "_WORTH_SHARING", 0)
        monkeypatch.setattr(tree, "_KEY_BITS", 3)
    if request.param == "ranges by scan":
        monkeypatch.setattr(axes.Axis, "long", property(lambda axis: axis.kind == "range"))


class Case:
    def __init__(self, seed):
        rng = np.random.default_rng(seed)
        rows = int(rng.integers(12, 160))
        columns = {}
        for name in "abcd"[: rng.integers(1, 5)]:
            levels = int(rng.integers(2, 5))
            values = rng.choice(levels, rows, p=rng.dirichlet(np.full(levels, 2.0))).astype(float)
            columns[name] = np.where(rng.random(rows) < rng.choice([0, 0.15]), np.nan, values)
        self.names = list(columns)
        self.ordered = [name for name in columns if rng.random() < 0.4]
        lean = rng.choice([0, 0.3]) * (np.nan_to_num(columns["a"]) % 2)
        self.y = rng.random(rows) < rng.uniform(0.2, 0.6) + lean
        self.y[:2] = True, False
        self.people = rng.integers(1, 4, rows) if rng.random() < 0.3 else np.ones(rows, int)
        weight = rng.uniform(0.2, 3, rows) if rng.random() < 0.3 else None
        self.mass = self.people * (1 if weight is None else weight)
        self.table = pd.DataFrame({**columns, "y": self.y, "f": self.people, "w": weight})
        self.counts = sf.count(
            self.table,
            protected=self.names,
            outcome="y",
            favorable=True,
            ordered=self.ordered,
            frequency="f",
            weight=None if weight is None else "w",
        )
        self.options = {
            "value_sets": bool(rng.random() < 0.4) and len(columns) < 4,
            "min_size": int(rng.choice([1, 1, 4, rows // 3])),
            "max_conditions": [None, None, 1, 2][rng.integers(4)],
        }
        self.masks = self._every_subgroup()
        good, bad = self.mass * self.y, self.mass * ~self.y
        self.signed = self.masks @ good / good.sum() - self.masks @ bad / bad.sum()
        self.rates = self.masks @ good / (self.masks @ self.mass)
        self.sizes = self.masks @ self.people

    def _conditions(self, name):
        column = self.table[name].fillna(-1).to_numpy()
        levels = sorted(set(column))
        if name in self.ordered:
            spans = itertools.combinations_with_replacement([level for level in levels if level >= 0], 2)
            return [column < 0, *((column >= low) & (column <= high) for low, high in spans)]
        sizes = range(1, len(levels) + 1) if self.options["value_sets"] else [1]
        return [np.isin(column, chosen) for size in sizes for chosen in itertools.combinations(levels, size)]

    def _every_subgroup(self):
        masks, used = np.ones((1, len(self.y)), bool), np.zeros(1, int)
        for name in self.names:
            conditions = self._conditions(name)
            masks = np.concatenate([masks, *(masks & condition for condition in conditions)])
            used = np.concatenate([used, *[used + 1] * len(conditions)])
        return masks[
            (used <= (self.options["max_conditions"] or 9)) & (masks @ self.people >= self.options["min_size"])
        ]

    def rows_of(self, rule):
        mask = np.ones(len(self.y), bool)
        for condition in rule.conditions:
            column = self.table[condition.attribute]
            if condition.interval:
                mask &= ((column >= condition.interval[0]) & (column < condition.interval[1])).to_numpy()
            else:
                mask &= column.map(lambda v: "(missing)" if v != v else str(int(v))).isin(condition.values).to_numpy()
        return mask

    def check(self, found):
        assert found.optimal
        assert found.n == self.people[self.rows_of(found.rule)].sum() >= self.options["min_size"]
        assert len(found.rule) <= (self.options["max_conditions"] or 9)


@pytest.mark.parametrize("seed", range(60))
def test_msd(seed, route):
    case = Case(seed)
    expected = {"any": np.abs(case.signed).max(), "advantaged": case.signed.max(), "disadvantaged": -case.signed.min()}
    for direction, value in expected.items():
        found = sf.msd(case.counts, direction=direction, **case.options)
        case.check(found)
        assert found.value == pytest.approx(value, abs=1e-12)
        assert found.upper_bound == found.value
        assert all(contribution.adds > 0 for contribution in found.contributions)


@pytest.mark.parametrize("seed", range(100, 130))
def test_unreduced_milp(seed):
    case = Case(seed)
    found = sf.msd(case.counts, method="milp", **case.options)
    case.check(found)
    assert found.value == pytest.approx(np.abs(case.signed).max(), abs=1e-12)


@pytest.mark.parametrize("seed", range(200, 260))
def test_worst_ratio(seed, route):
    case = Case(seed)
    found = sf.worst_ratio(case.counts, **case.options)
    case.check(found)
    assert found.rate == pytest.approx(case.rates.min(), abs=1e-12)
    if found.rate == 0:
        assert found.value == pytest.approx(-case.signed[case.rates == 0].min(), abs=1e-12)


@pytest.mark.parametrize("seed", range(300, 340))
def test_clearest_gap(seed):
    case = Case(seed)
    found = sf.clearest_gap(case.counts, **case.options)
    case.check(found)
    score = -found.signed / np.sqrt(case.mass[case.rows_of(found.rule)].sum())
    best = (-case.signed / np.sqrt(case.masks @ case.mass)).max()
    assert score <= best + 1e-12
    assert case.options["value_sets"] or score == pytest.approx(best, abs=1e-12)


@pytest.mark.parametrize("seed", range(400, 430))
def test_top_subgroups(seed, route):
    case = Case(seed)
    allowed = np.ones(len(case.masks), bool)
    found = sf.top_subgroups(case.counts, k=3, overlap=0.25, **case.options)
    for subgroup in found:
        case.check(subgroup)
        assert subgroup.signed == pytest.approx(case.signed[allowed].min(), abs=1e-12)
        shared = (case.masks & case.rows_of(subgroup.rule)) @ case.people
        allowed &= 4 * shared <= np.minimum(case.sizes, subgroup.n)
    assert len(found) == 3 or case.signed[allowed].min(initial=0) > -1e-12
