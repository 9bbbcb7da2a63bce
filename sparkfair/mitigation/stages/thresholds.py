"""A cut-off for each group, optimal under a bound on the impact ratio or on error rates."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import numpy as np

from sparkfair.engines.opening import dataset_of
from sparkfair.errors import DataError, OptionError
from sparkfair.meaning.numbers import Numbers
from sparkfair.mitigation.membership import FittedGroups
from sparkfair.mitigation.scores import (
    BEYOND,
    Scores,
    ladder,
    require_direction,
    require_labels,
    require_labels_at_all_scores,
    selects,
    truth,
)
from sparkfair.mitigation.stages.stage import Lots, ScoreModel, ScoreStage
from sparkfair.mitigation.stages.threshold_search import Bound, best_mixtures, best_rungs
from sparkfair.mitigation.utility import Utility
from sparkfair.options.analyses import Costs
from sparkfair.options.declared import Option
from sparkfair.options.kinds import COLUMN, FLAG, SHARE, choice, whole
from sparkfair.values import name_of


class GroupThresholds(ScoreStage, Costs, Lots):
    """Choose the cut-offs with the highest utility that meet a constraint on the rows they are fitted on.

    It uses a protected attribute at decision time, which is unlawful in some settings, US employment
    among them. Try `sparkfair.alternatives` first.
    """

    constraint: Option[str] = Option(
        choice("impact_ratio", "equal_opportunity", "equalized_odds"),
        "what must be alike in all groups",
        "impact_ratio",
    )
    target: Option[float] = Option(SHARE, "for impact_ratio: the least ratio of the lowest rate to the highest", 0.8)
    tolerance: Option[float] = Option(SHARE, "for the others: the most by which two groups' rates may differ", 0)
    randomize: Option[bool | None] = Option(
        FLAG, "whether people between two cut-offs may be selected by lot; by default only if the constraint needs it"
    )
    min_size: Option[int] = Option(whole(1), "a smaller group is unconstrained, and gets the common cut-off", 30)
    output: Option[str] = Option(COLUMN, "the column to add: 1 for selected, 0 for not", "decision")

    def __post_init__(self) -> None:
        super().__post_init__()
        taken, other = ("target", "tolerance") if self.constraint == "impact_ratio" else ("tolerance", "target")
        if self.given(other):
            raise OptionError(f"The constraint {self.constraint!r} takes `{taken}` only.")
        if self._needs_lot() and self.randomize is False:
            raise OptionError(
                "Fixed cut-offs can rarely give exactly equal rates, or match two rates at once. Allow `randomize`, "
                "or ask for a `target` under 1, or for equal opportunity with a `tolerance`."
            )

    def _least_ratio(self) -> float:
        return self.target if self.constraint == "impact_ratio" else 1.0

    def _needs_lot(self) -> bool:
        return self.constraint == "equalized_odds" or (self._least_ratio() == 1 and not self.tolerance)

    def _fit(self, dataset: Any) -> GroupThresholdsModel:
        counts, by = self._counts(dataset)
        groups, cells, label, name = counts.groups(by), counts.cells, truth(counts), str(counts.spec.score)
        scores, high = Scores.of(counts), self._high()
        require_labels(counts)
        require_labels_at_all_scores(counts)
        n, selected, hits, false_hits = (
            ladder(scores.histogram(groups.grouping.ids, len(groups), amounts), high)
            for amounts in (cells.n, cells.mass, cells.mass * (label == 1), cells.mass * (label == 0))
        )
        require_direction(hits.sum(axis=0), false_hits.sum(axis=0), name, high)
        worth = Utility.of(self.costs).total(hits, false_hits, hits[:, -1:], false_hits[:, -1:])
        with np.errstate(invalid="ignore"):
            rate, tpr, fpr = (reached / reached[:, -1:] for reached in (selected, hits, false_hits))
        own = (n[:, -1] >= self.min_size) & (hits[:, -1] + false_hits[:, -1] > 0)
        bounded = {"impact_ratio": [rate], "equal_opportunity": [tpr], "equalized_odds": [tpr, fpr]}[self.constraint]
        if min((own & ~np.isnan(rates[:, 0])).sum() for rates in bounded) < 2:
            raise DataError(
                f"Fewer than two groups have {self.min_size:,} scored, labelled rows. Check `protected` and `min_size`."
            )
        bound = Bound([rates[own] for rates in bounded], self._least_ratio(), self.tolerance)

        common = int(worth.sum(axis=0).argmax())
        chances = np.zeros(worth.shape)
        chances[~own, common] = 1
        if self.randomize or self._needs_lot():
            chances[own] = best_mixtures(worth[own], bound, hits[own], false_hits[own])
        else:
            chances[own, best_rungs(worth[own], bound)] = 1
        if not (chances * selected)[own].any():
            raise DataError(
                "Under this constraint, the highest utility comes from selecting no one. Give `costs` that say what "
                "a missed qualified person costs, loosen the constraint, or raise `min_size`."
            )
        cutoffs = scores.cutoffs(high)
        steps = [
            [[cutoffs[_centred(n[g], rung) if own[g] else rung].item(), row[rung].item()] for rung in row.nonzero()[0]]
            for g, row in enumerate(chances)
        ]
        expected = {"selection_rate": rate, "true_positive_rate": tpr, "false_positive_rate": fpr}
        figures: dict[str, list[Any]] = {
            "n": n[:, -1].astype(int).tolist(),
            "cutoff": [s[0][0] if len(s) == 1 and abs(s[0][0]) < BEYOND else None for s in steps],
            "rule": [_rule(s, high) for s in steps],
            **{
                k: [None if np.isnan(x) else x for x in (chances * v).sum(axis=1).tolist()] for k, v in expected.items()
            },
            "constrained": own.tolist(),
        }
        return GroupThresholdsModel(
            FittedGroups.of(groups, counts.spec),
            self.unseen,
            figures,
            name,
            counts.spec.missing_numbers(name),
            self.output,
            steps=[*steps, [[cutoffs[common].item(), 1.0]]],
            high=high,
            utility=float((chances * worth).sum() / (hits + false_hits)[:, -1].sum()),
            id=self.id,
            seed=self.seed,
        )


@dataclass(eq=False, repr=False)
class GroupThresholdsModel(ScoreModel):
    steps: list[list[list[float]]]
    """For each group and then for any other: each cut-off, with the chance that it is the one applied."""
    high: bool
    utility: float
    """The expected utility on the rows it was fitted on."""
    id: str | None
    seed: int

    _neutral = "gets the common cut-off"

    def _transform(self, dataset: Any) -> Any:
        table = dataset_of(dataset)
        group, score = self._group(table), table.let(table.number(self.score, Numbers(self.missing_scores)))
        most = max(map(len, self.steps))
        padded = np.array([steps + [[0.0, 0.0]] * (most - len(steps)) for steps in self.steps])
        chance: Any = 0.0
        for cutoffs, chances in padded.transpose(1, 2, 0):
            cutoff = table.take(cutoffs, group)
            chance += table.where(selects(score, cutoff, self.high), table.take(chances, group), 0.0)
        lot = table.draws(self.seed, self.id) if most > 1 else 0.0
        return table.added({self.output: table.decision(chance > lot, score)})

    def _describe(self) -> str:
        return f"utility {self.utility:.4f}, {super()._describe()}"


def _centred(reached: np.ndarray, rung: int) -> int:
    """Of the rungs that select the same people of a group, the middle one, or the end that is among them."""
    first, last = np.searchsorted(reached, reached[rung]), np.searchsorted(reached, reached[rung], side="right") - 1
    return int(0 if first == 0 else last if last == len(reached) - 1 else (first + last) // 2)


def _rule(steps: list[list[float]], high: bool) -> str:
    def admitted(cutoff: float) -> str:
        if abs(cutoff) == BEYOND:
            return "everyone" if (cutoff < 0) == high else "no one"
        return f"{'>=' if high else '<'} {name_of(cutoff)}"

    if len(steps) == 1:
        return admitted(steps[0][0])
    return ", ".join(f"{admitted(cutoff)} ({chance:.1%})" for cutoff, chance in steps)
