"""Reweighing (Kamiran and Calders): weights under which the outcome is independent of the group."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import numpy as np

from sparkfair.counts.cells import Groups
from sparkfair.engines.dataset import Dataset
from sparkfair.engines.opening import dataset_of
from sparkfair.errors import DataError, listing
from sparkfair.meaning.lookup import Lookup
from sparkfair.mitigation.membership import NO_OUTCOME, FittedGroups, group_labels, outcome_lookup
from sparkfair.mitigation.stages.stage import GroupModel, Stage, Unseen
from sparkfair.options.declared import Option
from sparkfair.options.kinds import COLUMN, choice


class Balancing(Stage, Unseen):
    one_sided: Option[str] = Option(
        choice("error", "keep"), "for a group with only one outcome: raise, or leave it and balance the others", "error"
    )


class Reweighing(Balancing):
    """Weigh each row by P(group) P(outcome) / P(group, outcome).

    Every group's weighted rate is then the overall rate, and every group keeps its total weight.
    Rows that lack the outcome or an attribute as a column, as new cases do, pass through unchanged.

    >>> import pandas as pd
    >>> rows = pd.DataFrame({"sex": list("FFFFMMMM"), "hired": [1, 0, 0, 0, 1, 1, 1, 0]})
    >>> model = Reweighing(protected=["sex"], outcome="hired", favorable=1).fit(rows)
    >>> model.transform(rows)["weight"].round(2).tolist()
    [2.0, 0.67, 0.67, 0.67, 0.67, 0.67, 0.67, 2.0]
    """

    output: Option[str] = Option(COLUMN, "the column to add; with `weight`, that weight times the factor", "weight")

    def _fit(self, dataset: Any) -> ReweighingModel:
        counts, by = self._counts(dataset)
        counts.require_both_outcomes()
        groups = counts.groups(by)
        mass, balanced = mass_by_outcome(groups, self.one_sided)
        figures = factor_figures(groups, mass, independent(mass, balanced))
        membership, outcome = FittedGroups.of(groups, counts.spec), outcome_lookup(counts)
        return ReweighingModel(membership, self.unseen, figures, outcome, counts.spec.weight, self.output)


@dataclass(eq=False, repr=False)
class FactorModel(GroupModel):
    """A factor for each group and outcome. It is 1 for a row with no outcome or of an unseen group."""

    outcome: Lookup

    def _factors(self) -> np.ndarray:
        factors = np.ones((len(self.membership) + 1, NO_OUTCOME + 1))
        factors[:-1, 0], factors[:-1, 1] = self.figures["unfavorable_factor"], self.figures["favorable_factor"]
        return factors

    def _cell(self, table: Dataset) -> Any:
        """Each row's flat index into the factors."""
        return self._group(table) * (NO_OUTCOME + 1) + table.code(self.outcome)


@dataclass(eq=False, repr=False)
class ReweighingModel(FactorModel):
    weight: str | None
    output: str

    _neutral = "has the factor 1"

    def _transform(self, dataset: Any) -> Any:
        table = dataset_of(dataset)
        if not all(map(table.has, self._inputs)):
            return dataset
        weight = table.take(self._factors(), self._cell(table))
        if not self.weight:
            return table.added({self.output: weight})
        if self.weight == self.output:
            return table.replaced({table.actual(self.weight): weight * table.number(self.weight)})
        return table.added({self.output: weight * table.number(self.weight)})

    @property
    def _inputs(self) -> list[str]:
        return [*self.membership.columns, self.outcome.column, *filter(None, [self.weight])]


def mass_by_outcome(groups: Groups, one_sided: str) -> tuple[np.ndarray, np.ndarray]:
    """Each group's unfavorable and favorable mass, and whether it has both."""
    cells = groups.cells
    mass = np.stack([groups.grouping.sum(cells.mass * (cells.favorable == side)) for side in (False, True)], axis=1)
    balanced = mass.min(axis=1) > 0
    lopsided = mass.any(axis=1) & ~balanced
    if not balanced.any() or (lopsided.any() and one_sided == "error"):
        names = np.array(group_labels(groups), object)[lopsided]
        keep = ", or set one_sided='keep' to leave them as they are and balance the rest" if balanced.any() else ""
        raise DataError(
            f"Everyone has the same outcome in {len(names):,} of {len(groups):,} groups, so nothing can bring their "
            f"rates to the others': {listing(names, 5)}. Join small groups with `recode` or `bins`{keep}."
        )
    return mass.astype(float), balanced


def independent(mass: np.ndarray, balanced: np.ndarray) -> np.ndarray:
    """The masses at which every `balanced` group has their overall rate and keeps its own total."""
    shares = mass[balanced].sum(axis=0) / mass[balanced].sum()
    return np.where(balanced[:, None], mass.sum(axis=1, keepdims=True) * shares, mass)


def factor_figures(groups: Groups, mass: np.ndarray, wanted: np.ndarray) -> dict[str, list[Any]]:
    factors = np.divide(wanted, mass, out=np.ones_like(mass), where=mass > 0)

    def rates(masses: np.ndarray) -> list[float | None]:
        return [good / (good + bad) if good + bad else None for bad, good in masses.tolist()]

    return {
        "n": groups.n.tolist(),
        "rate": rates(mass),
        "new_rate": rates(wanted),
        "favorable_factor": factors[:, 1].tolist(),
        "unfavorable_factor": factors[:, 0].tolist(),
    }
