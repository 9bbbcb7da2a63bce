"""Findings about amounts, and about what is left of a gap when the controls are held equal."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence

import numpy as np

from sparkfair.controls.amounts import Amounts
from sparkfair.controls.effects import Effects
from sparkfair.controls.gaps import Materiality, MeanGaps, share_of
from sparkfair.controls.regression import Adjusted
from sparkfair.counts.counting import AnyCounts
from sparkfair.impact.standings import Standings
from sparkfair.judging.finding import Finding, Quoted, Sentence, graver
from sparkfair.judging.rows import Rows
from sparkfair.judging.sentences import Writer
from sparkfair.text import amount_writer, label, percent, printable, ratio_text, some, threshold_name
from sparkfair.verdicts import INVESTIGATE, MONITOR, SELECTION_RATE, UNDEFINED

_RAW_KINDS = ("impact", "amount")
_MOST_STRATA = 6


def in_amounts(amounts: Amounts, counts: AnyCounts, writer: Writer) -> Iterator[Finding]:
    column = printable(amounts.column)
    for name, gaps in amounts.overall.items():
        rows = Rows(counts, writer, "impact", [name], gaps.rates.names, gaps.standings)
        overall = {f.group[name]: f for f in _mean_findings(rows, gaps, "amount", f"mean {column}", column)}
        repeated: dict[str, list[Finding]] = {level: [] for level in overall}
        if within := amounts.stratified.get(name):
            rows = Rows(counts, writer, "strata", [name], within.rates.names, within.standings)
            for finding in _mean_findings(rows, within, "amount_stratum", f"mean {column} in one stratum", column):
                whole = overall.get(level := finding.group[name])
                if whole is None or graver(finding.verdict, whole.verdict):
                    yield finding
                else:
                    repeated[level].append(finding)
        yield from (_with_strata(finding, repeated[level]) for level, finding in overall.items())


def _with_strata(whole: Finding, parts: Sequence[Finding]) -> Finding:
    """One cause is one finding, so the strata in which a group's gap shows again are only named."""
    if not parts:
        return whole
    strata = [label({name: level for name, level in part.group.items() if name not in whole.group}) for part in parts]
    quotes = tuple(quoted for part in parts for quoted in part.sentences[0].quotes)
    return whole.saying(Sentence(f"The gap is also beyond chance within {some(strata, _MOST_STRATA)}.", quotes))


def with_controls(raw: Iterable[Finding], found: Adjusted, writer: Writer) -> Iterator[Finding]:
    """The `raw` findings, each saying what the controls do to it, and then those that the controls leave."""
    tellers = {effects.name: _Teller(effects, found, writer) for effects in found.effects}
    for finding in raw:
        teller = tellers.get(next(iter(finding.group), "")) if len(finding.group) == 1 else None
        yield teller.remarked(finding) if teller and finding.kind in _RAW_KINDS else finding
    for teller in tellers.values():
        yield from teller.findings()


def omitted(amounts: Amounts | None, found: Adjusted | None) -> Iterator[Sentence]:
    for name, gaps in amounts.overall.items() if amounts else ():
        if gaps.standings.verdict == UNDEFINED:
            yield Sentence(
                f"Amounts by {printable(name)} could not be compared, as there are too few known groups or people."
            )
    if found is None or found.decided == "controls":  # they leave nothing to explain
        return
    if found.decided and found.effects:
        yield Sentence(
            "The controls and the groups together tell every outcome, though the controls alone do not, so no gap "
            "could be adjusted. The decision may be a rule that uses the groups, or the rows may be too few."
        )
        return
    for effects in found.effects:
        reasons, names = effects.reasons(decided=False), effects.raw.rates.names[effects.name]
        favored = effects.uniform & (effects.raw.mean > 0)
        for i in np.flatnonzero((effects.standings.verdicts == UNDEFINED) & ~effects.raw.pairing.small & ~favored):
            group = {effects.name: names.iat[i]}
            text = f"The gap of {label(group)} could not be adjusted, as {reasons[i]}."
            yield Sentence(text, (Quoted("impact", tuple(group.items())),))


def subject_of(found: Adjusted) -> str:
    mean = "geometric mean" if found.kind == "log" else "mean"
    return SELECTION_RATE if found.kind == "decision" else f"{mean} {printable(found.column)}"


def _mean_findings(rows: Rows, gaps: MeanGaps, kind: str, measure: str, column: str) -> Iterator[Finding]:
    mean, n, other = gaps.means.mean, gaps.means.n, gaps.standings.against
    gap, write = mean - mean[other], amount_writer(mean)
    size = n * np.abs(np.nan_to_num(share_of(gap, mean[other]), nan=1.0))
    for i in rows.flagged(size):
        weighted = "weighted " if rows.writer.spec.weight else ""
        texts = [
            f"For {rows.writer.sized(int(n[i]))}, the {weighted}mean {column} is "
            f"{write(mean[i])}, against {write(mean[other[i]])} for {rows.name(other[i])} "
            f"({rows.writer.sized(int(n[other[i]]))}).",
            f"That is {difference(gap[i], mean[other[i]], write, gaps.materiality, gaps.standings.verdicts[i])}.",
        ]
        yield rows.finding(i, kind, measure, size[i], [Sentence(text, rows.both(i)) for text in texts])


def difference(gap: float, base: float, write: object, limit: Materiality, verdict: str | None = None) -> str:
    """Such as "1,200 lower, or 6.0%, which is over the limit of 5%". With no `write`, in percent alone."""
    share, side = float(share_of(abs(gap), base)), "higher" if gap > 0 else "lower"
    in_percent = "" if np.isnan(share) else _beside_limit(share, limit.share)
    text = (
        f"{write(abs(gap))} {side}{in_percent and ', or '}{in_percent}" if callable(write) else f"{in_percent} {side}"
    )
    if verdict is None:
        return text
    if limit.units is not None:
        bound = f"{limit.units:,g}"
    else:
        bound = (
            f"{100 * limit.share:g}%" if in_percent else f"{limit.fallback:,.3g}, which is set by the amount's spread"
        )
    return f"{text}, which is {'over' if verdict == INVESTIGATE else 'within'} the limit of {bound}"


def outcome_ratios(rate: float, expected: float, threshold: float) -> str:
    """How a rate stands against what is expected, on both outcomes, and which of them fails."""
    favorable, adverse = rate / expected, (1 - expected) / (1 - rate)
    limit = threshold_name(threshold)
    text = (
        f"That is a ratio of {ratio_text(favorable, threshold)}, {'' if favorable < threshold else 'not '}under {limit}"
    )
    if adverse <= 0:
        return f"{text}."
    beyond, most = "over" if adverse < threshold else "not over", 1 / threshold if threshold else np.inf
    decimals = next((d for d in range(2, 9) if round(1 / adverse, d) != round(most, d)), 2)
    return (
        f"{text}. They had the unfavorable outcome {1 / adverse:,.{decimals}f} times as often as expected, {beyond} "
        f"the limit of {most:.{decimals + 1}g}."
    )


def _beside_limit(share: float, limit: float) -> str:
    """With as many decimals as it takes not to round a share to its limit."""
    if share < 0.01:
        return percent(share)
    return next(
        (s for d in (1, 2, 3) if float((s := f"{100 * share:.{d}f}%")[:-1]) != round(100 * limit, d)), percent(share)
    )


class _Teller:
    """Every figure in a sentence belongs to one comparison: that with the group which the verdict rests on."""

    def __init__(self, effects: Effects, found: Adjusted, writer: Writer) -> None:
        self.effects, self.found, self.writer = effects, found, writer
        self.rows = Rows(
            found.design.counts, writer, "impact", [effects.name], effects.raw.rates.names, effects.standings
        )

    def findings(self) -> Iterator[Finding]:
        effects, standings = self.effects, self.effects.standings
        figures = effects.against(standings.against)
        relative = figures["gap_share"] if "gap_share" in figures else figures["gap"] * (1 - figures["impact_ratio"])
        size = effects.raw.rates.n * np.abs(np.nan_to_num(relative))
        subject = subject_of(self.found)
        for i in self.rows.flagged(size):
            own = {name: float(column[i]) for name, column in figures.items()}
            texts = [*self._gap(own, i, standings.against[i]), *self._explained(own, i)]
            sentences = [Sentence(text, self.rows.both(i)) for text in texts]
            yield self.rows.finding(i, "controlled", f"{subject} after controls", size[i], sentences)

    def remarked(self, raw: Finding) -> Finding:
        """A group that is flagged after the controls has a finding of its own, which joins the raw one."""
        effects, name = self.effects, self.effects.name
        i = effects.raw.rates.names[name].tolist().index(raw.group[name])
        if effects.standings.flagged[i]:
            return raw
        against = effects.raw.standings.against
        own = {key: float(column[i]) for key, column in effects.against(against).items()}
        quotes = self.rows.quoted(i), self.rows.quoted(against[i])
        if np.isnan(own["coefficient"]):
            return raw
        if self.found.kind == "decision":
            left = f"{100 * own['gap']:+.1f} points ({100 * own['gap_low']:+.1f} to {100 * own['gap_high']:+.1f})"
        elif self.found.kind == "log":
            left = f"{own['gap_share']:+.1%} ({own['gap_share_low']:+.1%} to {own['gap_share_high']:+.1%})"
        else:
            write = amount_writer(effects.raw.mean, signed=True)
            left = f"{write(own['gap'])} ({write(own['gap_low'])} to {write(own['gap_high'])})"
        ahead = self.found.design.sign * own["coefficient"] > 0
        how = "is in this group's favor" if ahead else "is not significant by the test used here"
        return raw.saying(Sentence(f"With the controls held equal, the gap is {left}, which {how}.", quotes))

    def _gap(self, own: dict[str, float], i: int, other: int) -> Iterator[str]:
        effects, rival = self.effects, self.rows.name(other)
        mean, verdict = effects.raw.mean[i], effects.standings.verdicts[i]
        who = self.writer.sized(int(effects.raw.rates.n[i]))
        if self.found.kind == "decision":
            odds, high, low = (1 / own[f"odds_ratio{end}"] for end in ("", "_low", "_high"))
            yield (
                f"With the controls held equal, this group's odds of the unfavorable outcome are {odds:,.2f} times "
                f"those of {rival} ({low:,.2f} to {high:,.2f})."
            )
            yield (
                f"Of {who}, {self.writer.share(mean)} had the favorable outcome, where {percent(own['expected'])} "
                f"would be expected of people like them with {rival}."
            )
            yield outcome_ratios(mean, own["expected"], self.writer.criteria.threshold)
            return
        if self.found.kind == "log":
            gap = difference(own["gap_share"], 1.0, None, effects.materiality, verdict)
        else:
            gap = difference(own["gap"], own["expected"], amount_writer(effects.raw.mean), effects.materiality, verdict)
        yield f"Against {rival} with the controls held equal, the {printable(self.found.column)} ({who}) is {gap}."

    def _explained(self, own: dict[str, float], i: int) -> Iterator[str]:
        raw: Standings = self.effects.raw.standings
        held = "The controls" + (" and the other attributes" if len(self.found.effects) > 1 else "")
        left = own["gap"] / own["raw_gap"] if own["raw_gap"] else -1.0
        if left < 0 or not raw.flagged[i]:
            yield "The raw figures do not flag this gap."
        elif left >= 0.995:
            yield f"{held} account for none of the raw gap."
        else:
            yield f"{held} account for {1 - left:.0%} of the raw gap."
        only_adverse = own.get("impact_ratio", 0) >= self.writer.criteria.threshold
        if only_adverse and raw.verdicts[i] == MONITOR and self.effects.standings.verdicts[i] == INVESTIGATE:
            yield "The raw verdict is milder only because it sets no limit on the unfavorable outcome."
