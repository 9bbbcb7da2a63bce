"""The sentences in which one rate is set against another. Every figure in them belongs to that one comparison."""

from __future__ import annotations

import math
from dataclasses import dataclass

from sparkfair.judging.finding import Quoted, Sentence
from sparkfair.options.analyses import Criteria
from sparkfair.options.spec import Spec
from sparkfair.text import PEOPLE, Unit, count, counted, p_phrase, percent, printable, ratio_text, threshold_name, times
from sparkfair.verdicts import INVESTIGATE, TWO_ESTIMATES

ADJUSTED_P = Quoted("adjusted p-values")


@dataclass(frozen=True)
class RateGap:
    """A group's rate, which is lower than another's."""

    n: float
    rate: float
    other_rate: float
    ratio: float
    others: str
    """Such as "for sex = Male" or "of everyone else"."""
    verdict: str
    quotes: tuple[Quoted, ...]

    @property
    def shortfall(self) -> float:
        return self.n * (self.other_rate - self.rate)

    @property
    def size(self) -> float:
        return float(self.shortfall * (1 - self.ratio))


@dataclass(frozen=True)
class Writer:
    spec: Spec
    criteria: Criteria
    of_amount: bool = False

    def selection(self, gap: RateGap) -> list[Sentence]:
        texts = [
            f"Of {self.sized(gap.n)}, {self.share(gap.rate)} had the favorable outcome, {_against(gap)}.",
            f"That is an impact ratio of {self.ratio(gap.ratio, gap.verdict)}.",
            f"They had the unfavorable outcome {_adverse(gap)}.",
        ]
        if gap.shortfall >= 1 and not self.spec.weight:
            texts.append(f"At the higher rate, about {count(gap.shortfall)} more would have had the favorable one.")
        return [Sentence(text, gap.quotes) for text in texts]

    def stage(self, gap: RateGap, name: str) -> list[Sentence]:
        stage, share = printable(name), self.share(gap.rate)
        step = (
            f"that got to the step before, {share} reached {stage}"
            if self.spec.reached
            else f"that reached {stage}, {share} passed"
        )
        texts = [
            f"Of {self.sized(gap.n)} {step}, {_against(gap)}.",
            f"That is a ratio of {self.ratio(gap.ratio, gap.verdict)}.",
            f"They {'went no further' if self.spec.reached else 'were turned down there'} {_adverse(gap)}.",
        ]
        return [Sentence(text, gap.quotes) for text in texts]

    def false_negatives(self, gap: RateGap) -> list[Sentence]:
        who = f"{self.sized(gap.n, 'qualified')} ({printable(self.spec.qualified)})"
        refused = f"{self.share(1 - gap.rate)} were refused, against {percent(1 - gap.other_rate)} {gap.others}"
        if gap.other_rate < 1:
            refused += f": {times((1 - gap.rate) / (1 - gap.other_rate))} times as often"
        texts = [
            f"Of {who}, {refused}.",
            f"The ratio of their chances of the favorable outcome is {self.ratio(gap.ratio, gap.verdict)}.",
        ]
        return [Sentence(text, gap.quotes) for text in texts]

    def false_positives(self, gap: RateGap) -> list[Sentence]:
        text = (
            f"Of {self.sized(gap.n, 'unqualified')}, {self.share(gap.rate)} had the favorable outcome all the same, "
            f"{_against(gap)}: a ratio of {self.ratio(gap.ratio, gap.verdict)}."
        )
        return [Sentence(text, gap.quotes)]

    def left_out(self, gap: RateGap) -> list[Sentence]:
        text = (
            f"Of {self.sized(gap.n)}, {self.share(1 - gap.rate)} were left out for want of a usable outcome, against "
            f"{percent(1 - gap.other_rate)} {gap.others}. No other figure covers them, so those may misstate the gap."
        )
        return [Sentence(text, gap.quotes)]

    def second_estimate(self, gap: RateGap, second: float) -> list[Sentence]:
        """For a group given by probabilities, if its two estimates lie on different sides of the threshold."""
        threshold = self.criteria.threshold
        if math.isnan(second) or (second < threshold) == (gap.ratio < threshold):
            return []
        side = f"{'under' if second < threshold else 'not under'} {threshold_name(threshold)}"
        texts = [
            f"A second estimate of that ratio is {ratio_text(second, threshold)}, which is {side}.",
            TWO_ESTIMATES,
        ]
        return [Sentence(text, gap.quotes) for text in texts]

    def sized(self, n: float, kind: str = "") -> str:
        """So many people, rows or decisions, whichever is known to be true."""
        unit = Unit.of(self.spec.to_dict(), self.of_amount)
        written = unit.counted(n)
        if kind and unit == PEOPLE:
            written = counted(n, f"{kind} person", f"{kind} people")
        elif kind:
            written += f" for {kind} people"
        if isinstance(n, float):
            written = f"an estimated {written}"
        return f"{written} in the sample" if self.spec.design else written

    def ratio(self, ratio: float, verdict: str) -> str:
        side = "under" if verdict == INVESTIGATE else "not under"
        return f"{ratio_text(ratio, self.criteria.threshold)}, {side} {threshold_name(self.criteria.threshold)}"

    def certainty(self, log10_p: float, allowing_for: str | None = None) -> Sentence:
        """By default the p-value is that of a table, adjusted within its family."""
        written = p_phrase(log10_p)
        # A step-down correction can copy a hidden group's p-value, which a mere bound does not give away.
        quotes = (ADJUSTED_P,) if allowing_for is None and "=" in written else ()
        if allowing_for is None and self.criteria.correction == "none":
            return Sentence(f"Taken alone, the gap is statistically significant ({written}, unadjusted).", quotes)
        allowance = allowing_for or "the other comparisons"
        return Sentence(f"Chance is an unlikely explanation ({written}, allowing for {allowance}).", quotes)

    def share(self, rate: float) -> str:
        return f"a weighted {percent(rate)}" if self.spec.weight else percent(rate)


def _against(gap: RateGap) -> str:
    return f"against {percent(gap.other_rate)} {gap.others}"


def _adverse(gap: RateGap) -> str:
    own, other = 1 - gap.rate, 1 - gap.other_rate
    if other <= 0:
        return f"in {percent(own)} of cases, and the others in none"
    return f"{times(own / other)} times as often ({percent(own)} against {percent(other)})"
