"""Count the current decisions, the label and every candidate score in one pass."""

from __future__ import annotations

import dataclasses
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from sparkfair.counts.counting import AnyCounts, checked_counts, count_with
from sparkfair.counts.counts import Counts, Rows
from sparkfair.engines.opening import open_dataset
from sparkfair.errors import OptionError
from sparkfair.meaning.numbers import Numbers
from sparkfair.mitigation.scores import selects, spec_with_score
from sparkfair.options.commands import AlternativesOptions
from sparkfair.options.counting import Definition
from sparkfair.options.spec import Spec

_CANDIDATE, _SCORE = "(candidate)", "(score)"


@dataclass(frozen=True)
class Candidates:
    """Counts that hold every row once for each candidate, with the current decision as their outcome."""

    spec: Spec
    """As the user gave it. Its score is the first candidate."""
    counts: Counts
    scores: dict[str, Numbers]
    """Each candidate, and how it is read."""

    @classmethod
    def of(cls, data: Any, options: AlternativesOptions) -> Candidates:
        counting = options.given(Definition)
        if isinstance(data, AnyCounts):
            if options.scores or counting:
                raise OptionError("Counts bring their own score and options. Give the rows to compare several scores.")
            spec = _checked(data.spec)
            return cls(spec, data.marginal(spec.protected), {str(spec.score): Numbers.of(spec, str(spec.score))})
        names = [*filter(None, [options.score]), *options.scores]
        specs = {name: spec_with_score(counting, name, names) for name in names}
        spec = _checked(next(iter(specs.values())) if specs else Spec.of(**counting))
        scores = {name: replace(Numbers.of(own, name), edges=()) for name, own in specs.items()}
        scores[names[0]] = Numbers.of(spec, names[0])
        others, alone = spec.scored_by(None).columns, len(scores) == 1
        table = open_dataset(data, list(dict.fromkeys([*others, *specs])), only_to_count=alone)
        if table.design:
            raise OptionError("The search for alternatives takes whole rows, not a weighted sample. Give its source.")
        spec = table.defining(spec)
        if alone:  # with no column to compute, the fastest readers can count
            counts = checked_counts(count_with(table, spec, max_cells=options.max_cells))
            return cls(spec, counts.marginal(spec.protected), scores)
        kept, stacked = {name: table.raw(name) for name in others}, spec.scored_by(_SCORE).within(_CANDIDATE).of_part()
        if spec.cutoff is not None:
            current = f"(selected at the cut-off {spec.cutoff:g})"
            score = table.number(names[0], scores[names[0]])
            kept[current] = table.decision(selects(score, spec.cutoff, spec.favorable == ("high",)), score)
            stacked = stacked.decided_by(current)
        parts = table.stacked(kept, ({_SCORE: table.number(*item)} for item in scores.items()), _CANDIDATE)
        tallies = [
            count_with(rows, stacked, max_cells=options.max_cells).marginal(stacked.attributes) for rows in parts
        ]
        return cls(spec, checked_counts(Counts.merged(tallies)), scores)

    @property
    def rows(self) -> Rows:
        return Rows(*(n // len(self.scores) for n in dataclasses.astuple(self.counts.rows)))

    def cells_of(self, candidate: int) -> np.ndarray:
        cells = self.counts.cells
        return cells.levels.get(_CANDIDATE, np.zeros(len(cells.n))) == candidate


def _checked(spec: Spec) -> Spec:
    if not (spec.score and spec.label):
        raise OptionError(
            "The search needs `scores` (the candidates) and `label` (who was truly qualified), beside the current "
            "practice: `outcome`, or a `cutoff` on the first score."
        )
    for name in ("weight", "strata", "stages", "probabilities"):
        if getattr(spec, name):
            raise OptionError(f"The search for alternatives does not take `{name}`.")
    if spec.repeats:
        raise OptionError(AlternativesOptions.refused["person"])
    return spec
