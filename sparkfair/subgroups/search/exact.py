"""The one exact search: a greedy start, reductions, then the MILP or branch and bound."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Literal, get_args

from sparkfair.subgroups.search import milp
from sparkfair.subgroups.search.axes import Axis, Choice
from sparkfair.subgroups.search.branching import branch
from sparkfair.subgroups.search.greedy import grow, polish, tidy
from sparkfair.subgroups.search.problem import TIE, Goal, Incumbent, WeightedCells
from sparkfair.subgroups.search.reduction import reduce

MILP_CELLS = 500
"""The largest reduced table that the MILP takes. Past it, the MILP seldom finishes on fair data."""
_STUBBORN_CELLS = 2000

Method = Literal["auto", "milp", "branch and bound"]
Solver = Literal["presolve", "milp", "branch and bound"]


@dataclass(frozen=True)
class Best:
    choice: Choice
    value: float
    bound: float | None
    """What a better rule might reach, or None if it was proved that there is none."""
    solver: Solver = "presolve"
    """The last step that the search needed."""
    sampled: bool = False
    coarsened: tuple[Axis, ...] = ()
    """The ranges that the search had to put into bins on its way."""

    @property
    def proved_by(self) -> Solver | None:
        return self.solver if self.bound is None else None


def best_of(
    problems: Sequence[tuple[WeightedCells, Goal]],
    unit: float,
    deadline: float,
    at_least: float = 0.0,
    method: Method = "branch and bound",
) -> Best:
    """The best rule of any of `problems`; in a tie, of the first. They differ in sign. Values are scores over `unit`.

    Rules worth `at_least` or less need not be found. The `method` "auto" gives the MILP what presolve leaves,
    if that is small, and "milp" uses nothing but the MILP.
    """
    tables, goals = [table for table, _ in problems], [goal for _, goal in problems]
    incumbents = [Incumbent(deadline) for _ in problems]

    def in_turn() -> Iterator[int]:
        """Each problem, told what it has to beat."""
        for index, incumbent in enumerate(incumbents):
            rivals = [other.score * (1 + TIE if i < index else 1 - TIE) for i, other in enumerate(incumbents)]
            incumbent.at_least = max(at_least * unit, *rivals)
            yield index

    steps: set[Solver] = set()
    if method == "milp":
        steps.add("milp")
        for i in in_turn():
            milp.solve(tables[i].merged(), goals[i], incumbents[i])
    else:
        levels_only = all(axis.kind == "level" for axis in tables[0].axes)
        for i in in_turn():
            grow(tables[i], goals[i], incumbents[i])
            if not levels_only:
                tables[i] = tables[i].merged()
                polish(tables[i], goals[i], incumbents[i])
        reduced = [reduce(tables[i], goals[i], incumbents[i]) for i in in_turn()]
        sizes = [len(table) for table in reduced]
        if levels_only and len(sizes) == 2 and min(sizes) > max(_STUBBORN_CELLS, max(sizes) // 2):
            # Fair data leaves both signs nearly the same tree to search, so one walk serves both.
            leader = max(in_turn(), key=lambda i: incumbents[i].score)
            goals[leader] = replace(goals[leader], either_sign=True)
            branch(tables[leader], goals[leader], incumbents[leader])
            steps.add("branch and bound")
        else:
            for i in in_turn():
                by_milp = method == "auto" and "branch and bound" not in steps  # it would give up again
                steps.add(_prove(reduced[i], goals[i], incumbents[i], by_milp))

    top = max(incumbent.score for incumbent in incumbents)
    index = next(i for i, incumbent in enumerate(incumbents) if incumbent.score >= top * (1 - TIE))
    open_ends = [incumbent.unexplored / unit for incumbent in incumbents if incumbent.unexplored is not None]
    if not goals[0].power:
        open_ends = [bound for bound in (*open_ends, at_least) if bound > top / unit * (1 + TIE)]
    choice = tidy(tables[index], goals[index], incumbents[index].choice)
    return Best(choice, top / unit, max(open_ends, default=None), max(steps, key=get_args(Solver).index))


def _prove(table: WeightedCells, goal: Goal, incumbent: Incumbent, by_milp: bool) -> Solver:
    """Improve the incumbent until it is optimal, or the time is up."""
    gain, needed = goal.demand(table.values, incumbent.bar)
    if not table.axes or gain[gain > 0].sum() <= needed:
        return "presolve"
    if by_milp and len(table) <= MILP_CELLS and milp.settles(table, goal, incumbent):
        return "milp"
    branch(table, goal, incumbent)
    return "branch and bound"
