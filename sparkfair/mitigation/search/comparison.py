"""Compare decisions before and after a fix: on the margins, at the intersections and in utility."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

from sparkfair.counts.counts import Counts
from sparkfair.engines.opening import rereadable
from sparkfair.errors import DataError, OptionError
from sparkfair.impact.frames import number
from sparkfair.impact.ratios import Impact, disparate_impact
from sparkfair.mitigation.scores import counted, truth, unit_of
from sparkfair.mitigation.search.paired import Change, Paired
from sparkfair.mitigation.search.results import FORMAT_VERSION, shown_ratio
from sparkfair.mitigation.utility import Utility
from sparkfair.options.analyses import Criteria
from sparkfair.options.decisions import ComparisonOptions
from sparkfair.options.declared import takes
from sparkfair.options.spec import Spec
from sparkfair.result import Result, Stored
from sparkfair.subgroups.gaps import discrepancy
from sparkfair.subgroups.maximum import msd
from sparkfair.text import label, printable


@dataclass(frozen=True)
class IntersectionalGap(Stored):
    """An intersection whose ratio is under four fifths, and whose gap is significant."""

    kind: str
    """After a fix, "left" if the ratio was under four fifths before too, or else "created". Before it, "found"."""
    subgroup: str
    ratio: float
    ratio_before: float | None


@dataclass(frozen=True)
class Practice(Stored):
    """The figures of one column of decisions."""

    derived = ("finding",)

    name: str
    analyzed: int
    unlabelled: int
    """Those of them that lack the label, if there is one."""
    selection_rate: float
    utility: float | None
    """None without a label, or if the labels followed a decision."""
    impact_ratios: dict[str, float | None]
    """For each protected attribute alone."""
    intersection_ratio: float | None
    msd: float | None
    """None, like its rule, if everyone has the same decision."""
    rule: str | None
    msd_significant: bool
    gaps: tuple[IntersectionalGap, ...]

    @property
    def finding(self) -> str:
        failing = [by for by, ratio in self.impact_ratios.items() if ratio is not None and ratio < Criteria.threshold]
        below = (
            f"under four fifths by {', '.join(failing)}" if failing else "not under four fifths by any attribute alone"
        )
        lines = [f"{self.name} is {below}."]
        for kind, verb in (("found", "has"), ("left", "leaves"), ("created", "creates")):
            if gaps := [gap for gap in self.gaps if gap.kind == kind]:
                worst, count = (
                    gaps[0],
                    f"{len(gaps)} intersectional gaps. The worst" if gaps[1:] else "an intersectional gap",
                )
                before = f", against {shown_ratio(worst.ratio_before)} before" if kind != "found" else ""
                lines.append(f"It {verb} {count}: {worst.subgroup} has a ratio of {shown_ratio(worst.ratio)}{before}.")
        return " ".join(lines)


@dataclass(frozen=True, repr=False)
class BeforeAndAfter(Result):
    section = "before_and_after"

    utility: str
    practices: tuple[Practice, ...]
    """The practice before, then each one after."""
    changes: tuple[Change, ...]
    """Each practice after against the one before, if anybody has both decisions."""
    reason: str | None = None
    """Why there is no utility and are no error rates, though there is a label."""

    def to_dict(self) -> dict[str, Any]:
        return {"format_version": FORMAT_VERSION, "kind": self.section, **super().to_dict()}


@takes(ComparisonOptions)
def before_and_after(data: Any, options: ComparisonOptions) -> BeforeAndAfter:
    """Set decisions on the same rows side by side: a champion and its challengers, or before and after a fix.

    Use rows that no fix was fitted on. Name every attribute that matters, not only those that were fixed.
    `favorable` may list a value for each column.
    """
    if options.given("costs") and not options.label:
        raise OptionError("`costs` need a `label`, which says who was truly qualified.")
    specs = [Spec.given_in(options, outcome=name) for name in (options.before, *options.after)]
    with rereadable(data, (name for spec in specs for name in spec.columns)) as rows:
        first, *later = (counted(rows, spec) for spec in specs)
        pairs = [pair for counts in later if (pair := Paired.of(rows, first, counts))]
    utility, reason = Utility.of(options.costs, unit_of(first.spec)), _label_obstacle([first, *later], pairs)
    labelled = bool(options.label) and not reason
    worth = utility if labelled else None
    practices = [_practice(first, None, worth), *(_practice(counts, first, worth) for counts in later)]
    changes = [pair.change(options.alpha, labelled) for pair in pairs]
    return BeforeAndAfter(utility.name, tuple(practices), tuple(changes), reason)


def _label_obstacle(practices: list[Counts], pairs: list[Paired]) -> str | None:
    """Labels that followed any one decision, or either of two, misstate the errors of all."""
    found = [(counts.label_obstacle(), counts.spec.outcome) for counts in practices]
    found += [(pair.label_obstacle(), f"{pair.counts.spec.outcome} or {pair.name}") for pair in pairs]
    return next((printable(f"in {name}, {obstacle}") for obstacle, name in found if obstacle), None)


def _practice(counts: Counts, earlier: Counts | None, utility: Utility | None) -> Practice:
    name, cells, known = str(counts.spec.outcome), counts.cells, truth(counts)
    (bad, good), (false_hits, hits) = (
        [mass[known == side].sum() for side in (0, 1)] for mass in (cells.mass, cells.mass * cells.favorable)
    )
    if not good + bad:
        raise DataError(f"No row has both a decision in {name!r} and a label.")
    margins = {by: disparate_impact(counts, by=[by]).impact_ratio for by in counts.spec.protected}
    crossed = disparate_impact(counts, by=counts.spec.protected)
    rate = float(cells.mass[cells.favorable].sum() / cells.mass.sum())
    widest = msd(counts) if 0 < rate < 1 else None

    gaps = _gaps(counts, crossed, earlier) if widest and len(margins) > 1 else []
    return Practice(
        name=name,
        analyzed=counts.rows.analyzed,
        unlabelled=int(cells.n[known < 0].sum()),
        selection_rate=rate,
        utility=float(utility.total(hits, false_hits, good, bad) / (good + bad)) if utility else None,
        impact_ratios=margins,
        intersection_ratio=crossed.impact_ratio,
        msd=widest.value if widest else None,
        rule=str(widest.rule) if widest else None,
        msd_significant=bool(widest and widest.significant),
        gaps=tuple(gaps),
    )


def _gaps(counts: Counts, crossed: Impact, earlier: Counts | None) -> list[IntersectionalGap]:
    """The significant intersections under four fifths, worst first."""

    def by_group(impact: Impact) -> dict[str, tuple[Any, str]]:
        """Each group's verdict, with the ratio that it rests on."""
        table = impact.groups
        names = (label(dict(zip(impact.by, row, strict=False))) for row in table.itertuples(index=False))
        ratios = table["compared_ratio"].fillna(table["impact_ratio"])
        return dict(zip(names, zip(map(number, ratios), table["verdict"], strict=True), strict=True))

    then = by_group(disparate_impact(earlier, by=crossed.by)) if earlier else {}
    now = [(group, ratio) for group, (ratio, verdict) in by_group(crossed).items() if verdict == "INVESTIGATE"]
    found = [(group, ratio, then[group][0] if group in then else None) for group, ratio in now]
    if not found:  # cells too small to be judged alone may add up to a subgroup that is not
        worst = msd(counts, direction="disadvantaged")
        if len(worst.rule) > 1 and worst.significant and (ratio := worst.impact_ratio or 0) < Criteria.threshold:
            was = discrepancy(earlier, worst.rule).impact_ratio if earlier else None
            found = [(f"{worst.rule} (against everyone else)", ratio, was)]

    def kind(was: float | None) -> str:
        return "found" if not earlier else "left" if was is not None and was < Criteria.threshold else "created"

    return sorted((IntersectionalGap(kind(was), name, x, was) for name, x, was in found), key=lambda gap: gap.ratio)
