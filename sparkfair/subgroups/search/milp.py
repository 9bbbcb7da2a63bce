"""The search as a mixed-integer program, solved in integers by OR-Tools' CP-SAT."""

from __future__ import annotations

import math
import time
from typing import Any

import numpy as np

from sparkfair.subgroups.search.axes import Axis, Choice
from sparkfair.subgroups.search.greedy import score_of
from sparkfair.subgroups.search.problem import Goal, Incumbent, WeightedCells

# Gains are scaled to add up to this and rounded, so billions of rows cannot overflow the solver.
_SCALE = 2.0**50
# For a few hundred cells, learning clauses alone finishes long before simplifying the model and relaxing it pay off.
_BRIEFLY = {
    "max_deterministic_time": 0.1,  # CP-SAT's own count of work, so that every machine gives up at the same point
    "cp_model_presolve": False,
    "cp_model_probing_level": 0,
    "symmetry_level": 0,
    "use_sat_inprocessing": False,
    "linearization_level": 0,
}
_THOROUGHLY = {"linearization_level": 2}


def settles(table: WeightedCells, goal: Goal, incumbent: Incumbent) -> bool:
    """Solve for the largest weight, with limited effort. Says whether the incumbent is now proved best."""
    gain = table.values[0]
    choice, bound = _maximise(table, np.maximum(gain, -gain[gain > 0].sum()), goal, incumbent.deadline, incumbent.bar)
    if bound is None and choice is not None:
        incumbent.offer(score_of(table, goal, choice), choice)
    return bound is None


def solve(table: WeightedCells, goal: Goal, incumbent: Incumbent) -> None:
    """Offer the best rule on `table`."""
    while True:
        gain, needed = goal.demand(table.values, incumbent.bar, sized=True)
        reachable = gain[gain > 0].sum()
        if reachable <= needed:
            return
        if incumbent.out_of_time:
            return incumbent.leave(reachable)
        # A loss that outweighs every gain rules its cell out just as well at that size.
        choice, bound = _maximise(table, np.maximum(gain, -reachable), goal, incumbent.deadline)
        score = 0.0 if choice is None else score_of(table, goal, choice)
        improved = incumbent.improved_by(score)
        incumbent.offer(score, choice or {})
        if bound is not None:
            return incumbent.leave(min(bound, reachable))
        if goal.power == 0 or not improved:  # a ratio is solved again at its new value (Dinkelbach)
            return


def _maximise(
    table: WeightedCells, gain: np.ndarray, goal: Goal, deadline: float, bar: float | None = None
) -> tuple[Choice | None, float | None]:
    """The best choice found, and a bound on its gain unless it was proved best. With a `bar` to beat, it is brief."""
    from ortools.sat.python import cp_model

    model: Any = cp_model.CpModel()
    conditions = [_condition(model, axis) for axis in table.axes]
    model.Add(sum(used for used, _ in conditions) <= goal.max_conditions)
    inside = []
    for cell, codes in enumerate(zip(*(column.tolist() for column in table.codes), strict=True)):
        if cell % 1024 == 1023 and time.monotonic() >= deadline:
            return None, math.inf
        admitting = [admits[code] for (_, admits), code in zip(conditions, codes, strict=True)]
        counted = model.NewBoolVar("")
        if gain[cell] > 0 or goal.floors:
            model.AddBoolAnd(admitting).OnlyEnforceIf(counted)
        if gain[cell] < 0 or goal.floors:
            model.AddBoolOr([counted, *(admit.Not() for admit in admitting)])
        inside.append(counted)

    def total(values: np.ndarray) -> Any:
        return cp_model.LinearExpr.WeightedSum(inside, np.rint(values).astype(np.int64).tolist())

    for channel, floor in goal.floors.items():
        model.Add(total(table.values[channel]) >= math.ceil(floor))
    scale = _SCALE / np.abs(gain).sum()
    model.Maximize(total(gain * scale))
    if bar is not None:
        model.Add(total(gain * scale) >= math.floor(bar * scale) - len(gain))  # each gain is rounded

    solver: Any = cp_model.CpSolver()
    solver.parameters.num_workers = 1  # the same counts must give the same rule
    solver.parameters.catch_sigint_signal = False
    solver.parameters.max_time_in_seconds = max(deadline - time.monotonic(), 0.0)
    for name, value in (_THOROUGHLY if bar is None else _BRIEFLY).items():
        setattr(solver.parameters, name, value)
    status = solver.Solve(model)
    if status == cp_model.INFEASIBLE:
        return None, None
    if status not in (cp_model.OPTIMAL, cp_model.FEASIBLE):
        return None, math.inf
    choice = {
        axis.name: np.array([solver.BooleanValue(admit) for admit in admits])[axis.code_of]
        for axis, (used, admits) in zip(table.axes, conditions, strict=True)
        if solver.BooleanValue(used)
    }
    return choice, None if status == cp_model.OPTIMAL else (solver.BestObjectiveBound() + len(gain)) / scale


def _condition(model: Any, axis: Axis) -> tuple[Any, list[Any]]:
    """A binary for "the rule restricts this axis", and one for each code that it admits."""
    used = model.NewBoolVar("")
    admits = [model.NewBoolVar("") for _ in range(axis.size)]
    picks = [admit + used - 1 for admit in admits]  # 1 for a code that a condition names
    for pick in picks:
        model.Add(pick >= 0)
    regular, special = picks[: axis.regular], picks[axis.regular :]
    if axis.kind == "level":
        model.Add(sum(regular) == used)
        for pick in special:
            model.Add(pick == 0)
    elif axis.kind == "range":
        starts = [model.NewBoolVar("") for _ in regular]
        for start, pick, before in zip(starts, regular, [0, *regular], strict=False):
            model.Add(start >= pick - before)
        model.Add(sum(starts) + sum(special) <= used)
    return used, admits
