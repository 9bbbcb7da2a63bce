"""A decision that is given as the top few by a score, of everyone or within each query or requisition."""

from __future__ import annotations

import math
from fractions import Fraction
from typing import Any, NamedTuple

from sparkfair.counts.counting import count_with
from sparkfair.engines.buckets import histograms
from sparkfair.engines.dataset import Dataset
from sparkfair.engines.selection import scores_at
from sparkfair.meaning.numbers import Numbers
from sparkfair.options.spec import Spec
from sparkfair.text import count, joined, printable


class Top(NamedTuple):
    """So many people, or under 1 that share of them rounded up. All who tie with the last of them are selected."""

    size: float
    within: tuple[str, ...]
    """The columns that name a query. A row that is blank in one is in no ranking."""
    segments: tuple[str, ...] = ()
    """Each is ranked apart, `(missing)` too."""

    @property
    def apart(self) -> list[str]:
        return list(dict.fromkeys([*self.segments, *self.within]))

    def name(self, score: str) -> str:
        size = f"{100 * self.size:g}%" if self.size < 1 else count(self.size)
        return f"in the top {size} by {score}" + (f" within each {joined(self.apart)}" if self.apart else "")

    def sentence(self, score: str) -> str:
        sentences = [f"The decision is being {self.name(score)}. All who tie with the last of those count too."]
        if self.segments:
            sentences.append("No segment is ranked against another, even where all are audited together.")
        if self.within:
            sentences.append(
                f"A row with no {joined([score, *self.within], 'or no')} is left out, as having no outcome."
            )
        return printable(" ".join(sentences))

    def cutoff(self, table: Dataset, spec: Spec) -> float:
        """The cut-off that selects the top of everyone. `spec` says which end that is."""
        high = spec.favorable == ("high",)

        def last_selected(people: int) -> list[int]:
            taken = min(people, math.ceil(Fraction(str(self.size)) * people) if self.size < 1 else int(self.size))
            return [people - taken if high else taken - 1] * 2

        name = str(spec.score)
        score, _ = scores_at(histograms(table, {name: 0.0}, spec)[name], table, spec, last_selected)
        return score if high else math.nextafter(score, math.inf)

    def decisions(self, table: Dataset, spec: Spec) -> Any:
        """1 or 0 for each row that has a score and a query."""
        peers = [*self._segment_codes(table, spec), *(table.raw(c) for c in self.within if c not in self.segments)]
        x = table.number(str(spec.score), Numbers.of(spec, str(spec.score)))
        for name in self.within:
            x = table.where(table.blank(name), None, x)
        x = table.let(x)
        ahead, scored = table.ranked(-x if spec.favorable == ("high",) else x, peers)
        share = Fraction(str(self.size))
        return table.decision(ahead * share.denominator < share.numerator * (scored if self.size < 1 else 1), x)

    def _segment_codes(self, table: Dataset, spec: Spec) -> list[Any]:
        """The segments as counting will find them, with the spellings of each merged."""
        if not self.segments:
            return []
        counts = count_with(table, spec.by_row().by_segment(self.segments).narrowed(self.segments))
        return [table.let(table.seen_code(found.lookup(found.bin_of, -1))) for found in counts.attributes.values()]
