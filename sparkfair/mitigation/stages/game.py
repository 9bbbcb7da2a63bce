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


def moments(mass: np.ndarray, n: np.ndarray, by_outcome: bool, min_size: int) -> np.ndarray:
    """A row for each constraint, which takes rates per cell to a group's rate less everyone's."""
    if len(mass) > 2 * MAX_GROUPS:
        raise LimitError(
            f"The reduction takes up to {MAX_GROUPS} groups, not {len(mass) // 2:,}. Use fewer attributes."
        )
    group, outcome = np.divmod(np.arange(len(mass)), 2)
    rows = []
    for event in (outcome == 0, outcome == 1) if by_outcome else (outcome >= 0,):
        everyone = mass * event
        for inside in (event & (group == g) for g in range(len(mass) // 2)):
            if n @ inside >= min_size and mass @ inside:
                rows.append(mass * inside / (mass @ inside) - everyone / everyone.sum())
    return np.array(rows)


def solve(
    cost: np.ndarray,
    moments: np.ndarray,
    tolerance: float,
    learn: Callable[[np.ndarray], tuple[Any, np.ndarray]],
    max_rounds: int,
    precision: float,
) -> Mixture:
    """Minimise `cost @ rates` subject to |`moments @ rates`| <= `tolerance`, over mixtures of what `learn` gives.

    The auditor's multipliers follow the exponentiated gradient. After each step a linear program finds the best
    mixture so far, and the learner answers its dual too: if that gains under `precision`, the game is over.
    """
    signed = np.concatenate([moments, -moments])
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
        logs += _STEP * (signed @ respond(_BUDGET * np.exp(logs) / (1 + np.exp(logs).sum())) - tolerance)
        _, value, duals = _best_mixture(np.array(rates), cost, signed, tolerance)
        answer = respond(duals)
        gap = value - (cost @ answer + duals @ (signed @ answer - tolerance))
        if converged := bool(gap < precision and (played >= _FEWEST_ROUNDS or not duals.any())):
            break
    weights, _, _ = _best_mixture(np.array(rates), cost, signed, tolerance)
    return Mixture(members, weights, weights @ np.array(rates), converged)


def _best_mixture(
    rates: np.ndarray, cost: np.ndarray, signed: np.ndarray, tolerance: float
) -> tuple[np.ndarray, float, np.ndarray]:
    from scipy.optimize import linprog

    limits = np.full(len(signed), tolerance)
    solved = linprog(rates @ cost, signed @ rates.T, limits, np.ones((1, len(rates))), [1], method="highs-ds")
    weights = np.where(solved.x > 1e-9, solved.x, 0)
    return weights / weights.sum(), solved.fun, -solved.ineqlin.marginals
