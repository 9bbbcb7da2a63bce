"""The reduction's game between a learner and an auditor, played on selection rates per cell.

A cell is a group and an outcome (2 × group + outcome). A rule is known by its selection rate in each cell,
in which both its cost and its constraints are linear.
"""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from sparkfair.errors import LimitError

MAX_GROUPS = 500
_BUDGET = 100.0  # the auditor's multipliers sum to no more than this
_STEP = 2 / _BUDGET
_FEWEST_ROUNDS = 5


@dataclass(frozen=True)
class Mixture:
    members: list[Any]
    weights: np.ndarray
    rates: np.ndarray
    converged: bool


@dataclass(frozen=True)
class Moments:
    """The rates that are constrained."""

    matrix: np.ndarray
    """Each row takes rates per cell to a group's rate less everyone's."""
    kind: np.ndarray
    """For each row, which rate it is. Groups are compared within a kind."""

    def widest_gap(self, rates: np.ndarray) -> float:
        return max(float(np.ptp((self.matrix @ rates)[self.kind == kind])) for kind in set(self.kind))


def moments(mass: np.ndarray, n: np.ndarray, by_outcome: bool, min_size: int) -> Moments:
    if len(mass) > 2 * MAX_GROUPS:
        raise LimitError(
            f"The reduction takes up to {MAX_GROUPS} groups, not {len(mass) // 2:,}. Use fewer attributes."
        )
    group, outcome = np.divmod(np.arange(len(mass)), 2)
    rows, kinds = [], []
    for kind, event in enumerate((outcome == 0, outcome == 1) if by_outcome else (outcome >= 0,)):
        everyone = mass * event
        for inside in (event & (group == g) for g in range(len(mass) // 2)):
            if n @ inside >= min_size and mass @ inside:
                rows.append(mass * inside / (mass @ inside) - everyone / everyone.sum())
                kinds.append(kind)
    return Moments(np.array(rows), np.array(kinds))


def solve(
    cost: np.ndarray,
    moments: Moments,
    tolerance: float,
    learn: Callable[[np.ndarray], tuple[Any, np.ndarray]],
    max_rounds: int,
    precision: float,
) -> Mixture:
    """Minimise `cost @ rates` over mixtures of what `learn` gives, with no gap between groups over `tolerance`.

    That holds if all groups are within half of it from some centre. The auditor's multipliers follow the
    exponentiated gradient, with everyone's rate as the centre. After each step a linear program finds the best centre
    and mixture so far, and the learner answers its dual too: if that gains under `precision`, the game is over.
    """
    signed, reach = np.concatenate([moments.matrix, -moments.matrix]), tolerance / 2
    of_kind = np.eye(2)[moments.kind]
    centres = np.concatenate([-of_kind, of_kind])
    # With the two constant rules in the pool, some mixture always meets the constraints.
    members: list[Any] = [0, 1]
    rates = [np.zeros(len(cost)), np.ones(len(cost))]
    asked: set[bytes] = set()

    def respond(multipliers: np.ndarray) -> np.ndarray:
        costs = cost + multipliers @ signed
        question = costs.round(10).tobytes()
        if question not in asked and costs.min() < 0 < costs.max():
            asked.add(question)
            member, rate = learn(costs)
            members.append(member)
            rates.append(rate)
        return min(rates, key=lambda rate: costs @ rate)  # the learner is inexact, so an older rule may be better

    logs, converged = np.zeros(len(signed)), False
    for played in range(1, max_rounds + 1):
        logs += _STEP * (signed @ respond(_BUDGET * np.exp(logs) / (1 + np.exp(logs).sum())) - reach)
        _, value, duals = _best_mixture(np.array(rates), cost, signed, centres, reach)
        answer = respond(duals)
        gap = value - (cost @ answer + duals @ (signed @ answer - reach))
        if converged := bool(gap < precision and (played >= _FEWEST_ROUNDS or not duals.any())):
            break
    weights, _, _ = _best_mixture(np.array(rates), cost, signed, centres, reach)
    return Mixture(members, weights, weights @ np.array(rates), converged)


def _best_mixture(
    rates: np.ndarray, cost: np.ndarray, signed: np.ndarray, centres: np.ndarray, reach: float
) -> tuple[np.ndarray, float, np.ndarray]:
    from scipy.optimize import linprog

    count = len(rates)
    solved = linprog(
        np.append(rates @ cost, [0, 0]),
        A_ub=np.hstack([signed @ rates.T, centres]),
        b_ub=np.full(len(signed), reach),
        A_eq=np.append(np.ones(count), [0, 0])[None],
        b_eq=[1],
        bounds=[(0, None)] * count + [(None, None)] * 2,
        method="highs-ds",
    )
    weights = np.where(solved.x[:count] > 1e-9, solved.x[:count], 0)
    return weights / weights.sum(), solved.fun, -solved.ineqlin.marginals
