"""Compare decisions before and after a fix: on the margins, at the intersections and in utility."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import pandas as pd

from sparkfair.checks import column_name
from sparkfair.counts import Counts
from sparkfair.errors import DataError, OptionError
from sparkfair.impact import Impact, disparate_impact
from sparkfair.impact.criteria import Criteria
from sparkfair.impact.frames import Printed, number
from sparkfair.impact.rereading import rereadable
from sparkfair.mitigation.options import Utility
from sparkfair.mitigation.results import FORMAT_VERSION, shown_ratio
from sparkfair.mitigation.scores import columns_of, counted, truth
from sparkfair.spec import Spec, column_names
from sparkfair.subgroups import discrepancy, msd
from sparkfair.text import label, printable


@dataclass(frozen=True)
class IntersectionalGap:
    """An intersection whose ratio is under four fifths, and whose gap is significant."""

    kind: str
    """After a fix, "left" if the ratio was under four fifths before too, or else "created". Before it, "found"."""
    subgroup: str
    ratio: float
    ratio_before: float | None


@dataclass(frozen=True)
class Practice:
    """The figures of one column of decisions."""

    name: str
    analyzed: int
    selection_rate: float
    utility: float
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
        lines = [f"{self.name} is under four fifths by {', '.join(failing) or 'no attribute alone'}."]
        for kind, verb in (("found", "has"), ("left", "leaves"), ("created", "creates")):
            if gaps := [gap for gap in self.gaps if gap.kind == kind]:
                worst, count = (
                    gaps[0],
                    f"{len(gaps)} intersectional gaps. The worst" if gaps[1:] else "an intersectional gap",
                )
                before = f", against {shown_ratio(worst.ratio_before)} before" * (kind != "found")
                lines.append(f"It {verb} {count}: {worst.subgroup} has a ratio of {shown_ratio(worst.ratio)}{before}.")
        return " ".join(lines)


@dataclass(frozen=True, repr=False)
class BeforeAndAfter(Printed):
    utility: str
    practices: tuple[Practice, ...]
    """The practice before, then each one after."""

    def to_dict(self) -> dict[str, Any]:
        practices = [
            vars(p) | {"gaps": [dict(vars(gap)) for gap in p.gaps], "finding": p.finding} for p in self.practices
        ]
        return {"format_version": FORMAT_VERSION, "kind": "before_and_after", **vars(self), "practices": practices}

    def __str__(self) -> str:
        table = pd.DataFrame(
            {
                "decision": printable(p.name),
                "rows": f"{p.analyzed:,}",
                "selects": f"{p.selection_rate:.1%}",
                self.utility: f"{p.utility:.4f}",
                **{printable(f"ratio by {name}"): shown_ratio(ratio) for name, ratio in p.impact_ratios.items()},
                "at intersections": shown_ratio(p.intersection_ratio),
                "MSD": "undefined" if p.msd is None else f"{p.msd:.4f}" + " (chance)" * (not p.msd_significant),
                "its subgroup": printable(p.rule or ""),
            }
            for p in self.practices
        )
        return "\n".join([table.to_string(index=False), "", *(printable(p.finding) for p in self.practices)])


def before_and_after(
    data: Any, *, before: str, after: str | Sequence[str], costs: Mapping[str, float] | None = None, **counting: Any
) -> BeforeAndAfter:
    """Set decisions side by side, on rows that no fix was fitted on.

    Args:
        data: Anything that `sf.count` takes.
        before: The column of the old decisions.
        after: The column of the new ones, or several.
        costs: `{"false_positive": …, "false_negative": …}`. By default, utility is accuracy.
        **counting: `protected`, `label`, `favorable` and the other options of `sf.count`. Name every
            attribute that matters, not only those that were fixed. `favorable` may list a value for each column.
    """
    names, utility = (column_name("before", before), *column_names("after", after)), Utility.of(costs)
    if not counting.get("label") or counting.keys() & {"outcome", "cutoff"}:
        raise OptionError("Give `label` (who was truly qualified), and the decisions as `before` and `after` only.")
    specs = [Spec.of(**counting, outcome=name) for name in names]
    with rereadable(data, columns_of(specs)) as rows:
        first, *later = (counted(rows, spec) for spec in specs)
    practices = [_practice(first, None, utility), *(_practice(counts, first, utility) for counts in later)]
    return BeforeAndAfter(utility.name, tuple(practices))


def _practice(counts: Counts, earlier: Counts | None, utility: Utility) -> Practice:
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
        selection_rate=rate,
        utility=float(utility.total(hits, false_hits, good, bad) / (good + bad)),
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
