"""Turn the flagged rows of a table into findings. Each kind of table adds its own sentences."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from sparkfair.counts.counting import AnyCounts
from sparkfair.counts.rules import Rule
from sparkfair.impact import frames
from sparkfair.impact.comparisons import Comparisons
from sparkfair.impact.standings import Standings
from sparkfair.judging.finding import Contrast, Finding, Quoted, Sentence
from sparkfair.judging.sentences import RateGap, Writer
from sparkfair.stats.arrays import divide
from sparkfair.stats.tails import LOG_10
from sparkfair.text import label, ratio_text
from sparkfair.verdicts import INVESTIGATE

MOST_PER_TABLE = 20
SUBGROUPS = "subgroups"


@dataclass(frozen=True, eq=False)
class Rows:
    """A judged table. `section` is the report's name for it, and `by` leaves out any strata among `names`."""

    counts: AnyCounts
    writer: Writer
    section: str
    by: Sequence[str]
    names: pd.DataFrame
    standings: Standings

    def flagged(self, size: np.ndarray) -> list[int]:
        """The positions of the most important ones."""
        found = np.flatnonzero(self.standings.flagged)
        order = np.lexsort((-size[found], self.standings.verdicts[found] != INVESTIGATE))
        return found[order][:MOST_PER_TABLE].tolist()

    def name(self, position: int) -> str:
        return label(frames.levels(self.names, position))

    def quoted(self, position: int) -> Quoted:
        return Quoted(self.section, tuple(frames.levels(self.names, position).items()))

    def both(self, position: int) -> tuple[Quoted, Quoted]:
        """The group, and the one that its verdict rests on."""
        return self.quoted(position), self.quoted(self.standings.against[position])

    def finding(
        self,
        position: int,
        kind: str,
        measure: str,
        size: float,
        sentences: Sequence[Sentence],
        to_reference: float = math.nan,
    ) -> Finding:
        """`to_reference` is the ratio that the table prints for the group, if it has one."""
        standings, group = self.standings, frames.levels(self.names, position)
        rule, other = (
            _rule_of(frames.levels(self.names, i), self.counts) for i in (position, standings.against[position])
        )
        certainty = self.writer.certainty(standings.log_p_adjusted[position] / LOG_10)
        return Finding(
            kind=kind,
            measure=measure,
            verdict=standings.verdicts[position],
            who=label(group),
            topic=topic_of(self.by),
            size=float(size),
            sentences=(*sentences, certainty, *self._why_elsewhere(position, to_reference)),
            names=self.quoted(position),
            group=group,
            contrast=None if rule is None else Contrast(rule, other, standings.log_tests(position)),
        )

    def rate_findings(
        self, compared: Comparisons, kind: str, measure: str, write: Callable[[RateGap], Sequence[Sentence]]
    ) -> Iterator[tuple[int, Finding]]:
        """The findings of a table of rates, each with its position."""
        rates, against = compared.rates, self.standings.against
        size = np.nan_to_num(rates.n * (rates.rate[against] - rates.rate) * (1 - compared.compared_ratio))
        for i in self.flagged(size):
            figures = rates.n[i], rates.rate[i], rates.rate[against[i]], compared.compared_ratio[i]
            gap = RateGap(*figures, f"for {self.name(against[i])}", self.standings.verdicts[i], self.both(i))
            sentences = list(write(gap))
            if rates.regression is not None and kind != "left_out":  # whose sentence gives no ratio
                second = float(divide(rates.regression[i], rates.regression[against[i]]))
                sentences += self.writer.second_estimate(gap, second)
            yield i, self.finding(i, kind, measure, gap.size, sentences, compared.ratio[i])

    def _why_elsewhere(self, position: int, to_reference: float) -> Iterator[Sentence]:
        """An aside for a verdict that does not rest on the reference, and so not on the table's own figure."""
        standings, pairing = self.standings, self.standings.pairing
        if standings.elsewhere[position] < 0:
            return
        quotes, reference = list(self.both(position)), int(pairing.reference[position])
        if pairing.is_reference[position]:
            there = "This group is itself the reference."
        elif not pairing.paired[position]:
            there = "The reference has no rows here."
        else:
            quotes.append(self.quoted(reference))
            ratio = ratio_text(to_reference, self.writer.criteria.threshold) if math.isfinite(to_reference) else ""
            figure = f"the ratio is {ratio}" if ratio else "the result is milder"
            if not standings.differs_from_reference[position]:
                figure += ", and chance could explain the difference"
            there = f"Against the reference, {self.name(reference)}, {figure}."
        yield Sentence(
            "(This comparison is not with the table's reference: a group is tested against every group that is not "
            f"small, and its most serious result counts. {there})",
            tuple(quotes),
        )


def topic_of(attributes: Sequence[str]) -> str:
    return f"by {attributes[0]}" if len(attributes) == 1 else SUBGROUPS


def _rule_of(levels: Mapping[str, str], counts: AnyCounts) -> Rule | None:
    """None for a group that is no set of analyzed rows, such as one given by probabilities."""
    known = all(
        name in counts.attributes and level in counts.attribute(name).bin_names for name, level in levels.items()
    )
    return Rule.of_group(levels, counts) if known else None
