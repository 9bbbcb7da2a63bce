"""A report's data as the one document that every renderer shows."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple, cast

from sparkfair.display import phrases
from sparkfair.display.blocks import Section
from sparkfair.display.choice import chosen
from sparkfair.display.sections import controls
from sparkfair.display.sections.method import filtered
from sparkfair.display.sections.order import named_sections
from sparkfair.schema import FindingData, ImpactData, ReportData, Row
from sparkfair.text import count, counted, discrepancy_text, label, some
from sparkfair.values import name_of
from sparkfair.verdicts import (
    CAUTION,
    INVESTIGATE,
    MONITOR,
    OK,
    SELECTION_RATE,
    TWO_DEVIATIONS,
    TWO_ESTIMATES,
    UNDEFINED,
)

_LEADING = 8
"""How many findings are given in full before the rest are folded away."""
_MOST_ALSO_NAMED = 6


class Told(NamedTuple):
    """A finding as the opening tells it. `also` names the others of its topic, and is shown apart from it."""

    severity: str
    who: str
    paragraphs: list[str]
    also: str = ""


class KeyFigure(NamedTuple):
    name: str
    value: str
    remark: str


class Heading(NamedTuple):
    kind: str
    title: str
    """The user's, or else the `kind`."""
    subject: str
    facts: list[tuple[str, str]]
    notices: Sequence[str]
    """What changes the meaning of everything else, so it comes first."""


@dataclass(frozen=True)
class Document:
    heading: Heading
    tone: str
    headline: str
    key_figures: list[KeyFigure]
    leading: list[Told]
    """The worst finding of each topic."""
    unnamed: list[Told]
    """The worst findings of the topics for which there is no room."""
    further: list[Told]
    """Every finding that is not leading."""
    caveats: list[str]
    sections: list[Section]
    is_extract: bool

    @classmethod
    def of(cls, data: ReportData) -> Document:
        about = cast(Row, data.get("about") or {})
        sections, choice = chosen(named_sections(data), about.get("sections"))
        notices = [(data.get("sample") or {}).get("summary"), (data.get("suppression") or {}).get("note"), choice]
        kind = "Comparison of two samples" if data["kind"] == "comparison" else "Bias audit"
        return cls(
            heading_of(kind, about, _subject(data), [notice for notice in notices if notice]),
            *_headline(data),
            _key_figures(data),
            *_findings(data),
            _caveats(data),
            sections,
            "sections" in about,
        )


def heading_of(kind: str, about: Row, subject: str, notices: Sequence[str] = ()) -> Heading:
    tags = ", ".join(f"{tag} = {value}" for tag, value in about.get("tags", {}).items())
    facts = [(key.capitalize(), about.get(key)) for key in ("author", "period", "name")] + [("Tags", tags)]
    return Heading(kind, about.get("title", kind), subject, [(name, text) for name, text in facts if text], notices)


def _subject(data: ReportData) -> str:
    spec = data["spec"]
    by = ", ".join([*spec.get("protected", ()), *spec.get("probabilities", ())])
    if data["kind"] == "comparison":
        return f"{data['provenance']['source']}, by {by}."
    if amounts := data.get("amounts"):
        amount = f"{amounts['column']}, where {'more' if amounts['favorable'] == 'high' else 'less'} is better"
        return f"Data: {data['provenance']['source']}. Amount: {amount}. Groups: {by}."
    if spec.get("selected"):
        favorable = f"counted in {spec['selected']}"
    elif spec.get("cutoff") is None and "select_top" in data["options"]:
        favorable = f"being {spec['outcome']}"
    elif spec.get("cutoff") is None:
        favorable = f"{spec['outcome']} is {' or '.join(map(name_of, spec['favorable']))}"
    else:
        favorable = f"{spec['score']} is {'at least' if spec['favorable'] == ['high'] else 'under'} {spec['cutoff']}"
    return f"Data: {data['provenance']['source']}. Favorable outcome: {favorable}. Groups: {by}."


def _findings(data: ReportData) -> tuple[list[Told], list[Told], list[Told]]:
    past = data.get("history")
    changes = {change["key"]: change for change in past["changes"]} if past and past["previous"] else {}
    by_topic: dict[str, list[Told]] = {}
    for finding in data["findings"]:
        by_topic.setdefault(finding["topic"], []).append(_told(finding, changes.get(finding["key"])))
    worst, further = [], []
    for first, *others in by_topic.values():
        named = [f"{other.who} ({other.severity})" for other in others]
        opener = "Separate findings, not part of this one" if others[1:] else "A separate finding, not part of this one"
        worst.append(first._replace(also=f"{opener}: {some(named, _MOST_ALSO_NAMED)}.") if others else first)
        further += others
    return worst[:_LEADING], worst[_LEADING:], [*worst[_LEADING:], *further]


def _told(finding: FindingData, change: Row | None) -> Told:
    paragraphs = [evidence["text"] for evidence in finding["evidence"]]
    if change:
        paragraphs[-1] += (
            " It is new in this run." if change["status"] == "new" else f" It dates from {change['since']}."
        )
    measure = "" if finding["measure"] == SELECTION_RATE else f": {finding['measure']}"
    return Told(finding["severity"], finding["who"] + measure, paragraphs)


def _headline(data: ReportData) -> tuple[str, str]:
    severities = [finding["severity"] for finding in data["findings"]]
    kinds, tables = {finding["kind"] for finding in data["findings"]}, data["impact"]
    if serious := severities.count(INVESTIGATE):
        return INVESTIGATE, f"{counted(serious, 'finding calls', 'findings call')} for investigation."
    if (data.get("suppression") or {}).get("hidden_findings"):
        return CAUTION, "There are findings that cannot be shown without revealing a small group."
    if MONITOR in severities:
        return MONITOR, "Some differences are too clear to be chance, and are worth monitoring."
    if kinds - {"linf"}:
        return CAUTION, "People whose group is not known stand out."
    if tables and all(table["verdict"] == UNDEFINED for table in tables):
        return CAUTION, "No groups could be compared."
    if data["unmeasured"]:
        return CAUTION, "No subgroup stands out so far, but not everything could be measured."
    if any(table["verdict"] == CAUTION for table in tables if len(table["by"]) == 1):
        return CAUTION, f"No subgroup stands out from chance, but some ratios are under {phrases.threshold_name(data)}."
    if any(part and part["verdict"] == CAUTION for part in (data.get("amounts"), data.get("adjusted"))):
        return CAUTION, "No subgroup stands out from chance, but some gaps are past the limit."
    if kinds:
        return CAUTION, "No gap in rates stands out, but the ℓ∞ test finds a difference in make-up."
    return OK, "No subgroup stands out."


def _key_figures(data: ReportData) -> list[KeyFigure]:
    rows, figures, unit = data.get("rows") or {}, [], phrases.unit(data)
    if rows.get("analyzed") is not None:
        left_out = (rows.get("total") or rows["analyzed"]) - rows["analyzed"]
        remark = f"{count(left_out)} left out" if left_out else "none left out"
        if filtered(data):
            remark = f"chosen by a filter, and then {remark}"
        if (distinct := phrases.distinct_people(data)) is not None:
            repeated = f"in {unit.counted(rows['analyzed'])}, " if distinct != rows["analyzed"] else ""
            figures.append(KeyFigure("People", count(distinct), f"{repeated}{remark}"))
        else:
            name = f"{unit.title} sampled" if data.get("sample") else unit.title
            figures.append(KeyFigure(name, count(rows["analyzed"]), remark))
    margins = [t for t in data.get("impact") or () if len(t["by"]) == 1 and t.get("impact_ratio") is not None]
    withheld = any(t.get("suppressed") and t["impact_ratio"] is None for t in data["impact"] if len(t["by"]) == 1)
    if margins and not withheld:
        lowest = min(margins, key=lambda table: table["impact_ratio"] or 0)
        ratio = phrases.ratio_writer(data)(lowest["impact_ratio"] or 0)
        figures.append(KeyFigure("Lowest ratio on one attribute", ratio, _about_lowest(data, lowest)))
    figures += map(KeyFigure._make, controls.key_figures(data))
    if msd := data.get("msd"):
        remarks = [msd["rule"] if msd["significant"] else "within chance"]
        if msd["significant"] and msd["signed"] > 0 and data["kind"] == "audit":
            remarks.append("which is favored")
        if not msd["optimal"]:
            remarks.append("not proved optimal")
        figures.append(KeyFigure("Largest subgroup gap (MSD)", discrepancy_text(msd["value"]), ", ".join(remarks)))
    return figures


def _about_lowest(data: ReportData, table: ImpactData) -> str:
    """Whose ratio it is, and any other ratio that the opening gives for the same group."""
    if not table["extremes"]:
        return f"by {table['by'][0]}"
    text, write = " against ".join(map(label, table["extremes"])), phrases.ratio_writer(data)
    row = next(row for row in phrases.named(table["groups"], table["by"]) if row["levels"] == table["extremes"][0])
    if other := row.get("compared_with"):
        why = "wider" if row["compared_ratio"] < table["impact_ratio"] else "more certain"
        text += f", the reference; its verdict rests on a {why} gap, {write(row['compared_ratio'])} against {other}"
    if row.get("regression_ratio") is not None:
        text += f"; the second estimate against the reference is {write(row['regression_ratio'])}"
    return text


def _caveats(data: ReportData) -> list[str]:
    gates = [f"Gate {g['gate']} {g['status']}: {g['reason']}" for g in data["gates"] if g["status"] != "passed"]
    history = (data.get("history") or {}).get("summary", ())
    doubts = [*_second_estimates(data), *controls.cautions(data), *data["unmeasured"], *_within_chance(data)]
    return [*doubts, *gates, *history, *data["notes"]]


def _second_estimates(data: ReportData) -> Iterator[str]:
    """For groups given by probabilities, what the second estimate shows and no finding has told."""
    threshold, write = phrases.criteria_of(data)["threshold"], phrases.ratio_writer(data)
    differing, lacking = [], []
    for table in data["impact"]:
        for row in phrases.named(table["groups"], table["by"]):
            first, second, who = row.get("impact_ratio"), row.get("regression_ratio"), label(row["levels"])
            if "regression_ratio" not in row or first is None or row["role"] in ("reference", "missing"):
                continue
            if second is None:
                lacking += [who] * (len(table["by"]) == 1)
            elif (first < threshold) != (second < threshold) and not _has_second_estimate(data, who):
                differing.append(f"{who} ({write(first)} by the first, {write(second)} by the second)")
    if differing:
        yield (
            f"Two estimates of the impact ratio disagree on whether it is under {phrases.threshold_name(data)}: "
            f"{some(differing, _MOST_ALSO_NAMED)}. {TWO_ESTIMATES}"
        )
    if lacking:
        yield (
            f"The gap may be wider than is shown for {some(lacking)}, since sharing people among groups by their "
            "probabilities tends to understate it. There is no second estimate to check it by, as these probabilities "
            "cannot tell the groups' own rates apart."
        )


def _has_second_estimate(data: ReportData, who: str) -> bool:
    evidence = (each for finding in data["findings"] for each in finding["evidence"])
    return any(e["who"] == who and e["measure"] == SELECTION_RATE and TWO_ESTIMATES in e["text"] for e in evidence)


def _within_chance(data: ReportData) -> Iterator[str]:
    """What is no finding, but should not be taken for proof of fairness either."""
    msd, threshold = data.get("msd"), phrases.threshold_name(data)
    if msd and not msd["significant"] and all(finding["kind"] == "linf" for finding in data["findings"]):
        yield (
            "The largest gap that the search found is of a size that chance could produce. With this much data, "
            f"a true discrepancy of up to {discrepancy_text(msd['interval'][1], up=True)} cannot be ruled out."
        )
    rows = [row for table in data["impact"] for row in phrases.named(table["groups"], table["by"])]
    rows = sorted((row for row in rows if row["verdict"] == CAUTION), key=lambda row: -row["n"])
    past_two, unsure, size = [], [], phrases.unit(data).counted
    for row in (row for row in rows if len(row["levels"]) == 1):
        if (z := row.get("compared_z") or 0) < -TWO_DEVIATIONS:
            past_two.append(f"{label(row['levels'])} ({size(row['n'])}, z = {z:.2f})")
        else:
            unsure.append(f"{label(row['levels'])} ({size(row['n'])})")
    if past_two:
        yield (
            f"Under {threshold} and past two standard deviations, though not significant by the test and the "
            f"correction used here: {some(past_two)}."
        )
    parts = [some(unsure)] if unsure else []
    if in_intersections := len(rows) - len(past_two) - len(unsure):
        parts.append(f"{counted(in_intersections, 'group')} in intersections")
    if parts:
        yield f"Under {threshold}, but chance could explain it: {', as well as '.join(parts)}."
