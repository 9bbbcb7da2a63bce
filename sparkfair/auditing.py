"""`sf.audit` and `sf.compare`: count once, run every analysis that applies, and give a Report."""

from __future__ import annotations

import itertools
import math
import os
import time
from dataclasses import replace
from typing import Any

from sparkfair.controls.amounts import Amounts
from sparkfair.controls.causes import root_causes
from sparkfair.controls.design import designed
from sparkfair.controls.pay import PayTransparency
from sparkfair.controls.regression import Study
from sparkfair.counts.counting import AnyCounts, checked_counts, count_two_samples, count_with
from sparkfair.counts.counts import Counts
from sparkfair.counts.segments import pooled, segments_of
from sparkfair.engines.opening import open_dataset, rereadable
from sparkfair.errors import DataError, OptionError, listing, unknown
from sparkfair.histograms.exact import linf
from sparkfair.impact.classes import MOST_CLASSES, by_class, classes_of
from sparkfair.impact.families import SEARCHES
from sparkfair.impact.law144.tables import local_law_144
from sparkfair.impact.models.top import Top
from sparkfair.impact.tables import MOST_GROUPS, fits, tables_of
from sparkfair.io.columns import resolve
from sparkfair.io.opening import columns_in
from sparkfair.io.snapshots import pinned
from sparkfair.io.source import Source, describe
from sparkfair.judging.analysis import Analysis
from sparkfair.judging.judgement import Judgement
from sparkfair.options.analyses import Criteria, SurveyOptions, tables_in
from sparkfair.options.audit import AuditOptions, CompareOptions, ReportOptions
from sparkfair.options.counting import CountOptions, TwoSampleOptions
from sparkfair.options.declared import takes
from sparkfair.options.spec import Spec
from sparkfair.report.assembly import assemble, provenance
from sparkfair.report.report import Report
from sparkfair.report.segments import Unaudited, joined_report
from sparkfair.report.suppression.ranges import with_round_ends
from sparkfair.sampling.drawing import draw_for_audit
from sparkfair.subgroups.population import representation
from sparkfair.subgroups.search.branching import compile_in_background
from sparkfair.subgroups.survey import search_subgroups
from sparkfair.text import printable

_READABLE_GROUPS, _PAIRED_ATTRIBUTES = 100, 4


@takes(AuditOptions)
def audit(data: Any, asked: AuditOptions) -> Report:
    """Audit a decision: impact ratios, the subgroup search, the ℓ∞ test, and whatever else the options ask for.

    `data` is anything that `sf.count` takes, or counts. With `amount` it audits a number, such as pay or a price.
    With `controls` it also compares like with like, as `sf.adjusted` does.

    >>> from sparkfair.demo import lending
    >>> report = audit(lending(), protected=["race", "sex", "age"], outcome="approved", favorable=1)
    >>> report.findings[0]["who"]
    'race = Black AND sex = Female AND age 50–69'
    """
    start, counted = time.perf_counter(), isinstance(data, AnyCounts)
    if counted and (
        refused := asked.given(CountOptions, "sample", "features", "select_top", "amount", "controls", "expected")
    ):
        raise OptionError(f"Counts are already defined and hold no rows: drop {listing(refused)}, or audit the data.")
    if asked.select_top is not None:
        return _of_top(data, asked, start)
    if asked.segments:
        return _by_segment(data, asked, start)
    spec = data.spec if counted else asked.spec()
    if spec.two_sample:
        return _compared(data, CompareOptions(**asked.given()), "two counted samples", start)
    _check_attributes(asked, spec)
    if asked.ll144:
        codes = [asked.ll144["sex"], asked.ll144["race"]]
        data, spec = (data.with_codes(codes), spec) if isinstance(data, Counts) else (data, spec.declaring(codes, {}))
    if not counted:
        compile_in_background()
        data = pinned(data)
    if asked.amount:
        return _of_amount(data, asked, start)
    if further := [*asked.features, *asked.model_columns]:
        resolve(further, columns_in(data))
    population = _census(asked.population)
    if counted:
        rows, counts = None, data.validated()
    else:
        rows = data
        if asked.sample is not None:
            asked.say("Drawing the sample")
            rows = draw_for_audit(data, spec, asked)
        asked.say("Counting")
        counts = checked_counts(count_with(rows, spec, max_cells=asked.max_cells))
    if not asked.ll144:  # those tables are due even if everyone was selected
        counts.require_both_outcomes()
    judged, results, notes = _measured(_publishable(counts, asked), asked)
    if asked.ll144:
        law: dict[str, Any] = {**asked.ll144, "exclude_small": asked.ll144_exclude_small}
        results["ll144"] = local_law_144(counts, data=rows, **law)
    if judged.tables and 2 < len(classes_of(counts)) <= MOST_CLASSES:
        results["classes"] = by_class(judged.counts, [table for table in judged.tables.impact if len(table.by) == 1])
    if asked.features:
        asked.say("Ranking features")
        results["root_causes"] = root_causes(
            rows, features=asked.features, counts=judged.counts, reference=asked.reference
        )
    if population is not None:
        results["representation"] = representation(
            judged.counts, population, frequency=asked.population_frequency, **asked.population_search
        )
        judged = replace(judged, census=results["representation"])
    exact = _unrounded(judged, counts, asked)
    if asked.needs_model:
        asked.say("Fitting the controls")
        judged, pooled = _with_controls(judged, rows, asked), exact is not judged
        exact = _with_controls(exact, rows, asked) if pooled else judged
        results["adjusted"] = judged.adjusted
    run = provenance("counts" if counted else describe(data), start, counts)
    return assemble(judged, asked, run, results, notes, exact)


def _of_top(data: Any, asked: AuditOptions, start: float) -> Report:
    data, top = pinned(data), Top(asked.select_top or 0, asked.select_within)
    options = {name: value for name, value in asked.given().items() if name not in ("select_top", "select_within")}
    spec, score = AuditOptions(**options, cutoff=0).spec(), str(asked.score)
    further = [*asked.features, *asked.model_columns, *asked.segments, *asked.sample_strata, *asked.sample_key]
    asked.say("Ranking")
    with rereadable(data, [*spec.columns, *top.within, *further]) as table:
        if table.design:
            raise OptionError("The top of a stratified sample is not that of its source. Audit the source.")
        if top.within:
            options |= {"outcome": top.name(score), "favorable": 1}
            report = audit(table.added({top.name(score): top.decisions(table, spec)}), **options)
        else:
            report = audit(table.frame, **options, cutoff=top.cutoff(table, spec))
    shown = report.to_dict()
    shown["options"] |= asked.given("select_top") | ({"select_within": list(top.within)} if top.within else {})
    revised = {
        "notes": [top.sentence(score), *shown["notes"]],
        "provenance": provenance(describe(data), start, report.counts),
    }
    return Report(shown | revised, report.results)


def _by_segment(data: Any, asked: AuditOptions, start: float) -> Report:
    """One count serves all the audits, which share `alpha` evenly."""
    source, names = "counts", asked.segments
    if not isinstance(data, AnyCounts):
        data, spec = pinned(data), asked.spec().by_segment(names)
        _check_attributes(asked, spec)
        asked.say("Counting")
        source, data = describe(data), checked_counts(count_with(data, spec, max_cells=asked.max_cells))
    elif absent := [name for name in names if name not in data.spec.strata]:
        raise OptionError(f"These counts have no segments by {listing(absent)}. Count with that among the `strata`.")
    counts = data.marginal(data.spec.attributes)
    segments = dict(segments_of(counts, names))
    alpha = asked.alpha / (len(segments) + 1)
    options: dict[str, Any] = asked.questions() | {"alpha": alpha}
    del options["segments"]
    whole = audit(pooled(counts, names), progress=asked.progress, **options)
    options = {name: value for name, value in options.items() if not name.startswith(("population", "ll144"))}
    parts: dict[str, Report | Unaudited] = {}
    for name, own in segments.items():
        asked.say(f"Auditing {printable(name)}")
        try:
            parts[name] = audit(own, **options)
        except DataError as error:  # such as a segment in which everyone has the same outcome
            parts[name] = Unaudited(own.rows.total, str(error))
    return joined_report(whole, parts, names, alpha).with_sections(provenance=provenance(source, start, counts))


def _with_controls(judged: Judgement, rows: Any, asked: AuditOptions) -> Judgement:
    impacts = judged.tables.impact if judged.tables else ()
    with designed(rows, asked, judged.counts) as design:
        study = Study(design, impacts, compare=bool(asked.controls))
    return replace(judged, adjusted=study.adjusted)


def _of_amount(data: Any, asked: AuditOptions, start: float) -> Report:
    exact, results = _amount_measured(data, asked, None)
    judged, counts = exact, _publishable(exact.counts, asked)
    if counts is not exact.counts:
        judged, results = _amount_measured(data, asked, counts)
    return assemble(judged, asked, provenance(describe(data), start, exact.counts), results, [], exact)


def _amount_measured(data: Any, asked: AuditOptions, counts: AnyCounts | None) -> tuple[Judgement, dict[str, Any]]:
    criteria, law = asked.part(Criteria), asked.pay_transparency
    strata = [name for name in asked.strata if name not in asked.protected]
    asked.say("Counting")
    with designed(data, asked, counts, variable=(law or {}).get("variable")) as design:
        asked.say("Comparing amounts")
        study = Study(design, strata=strata, compare=bool(asked.controls))
        amounts = Amounts.of(design, study.overall, study.stratified)
        results: dict[str, Any] = {"amounts": amounts, "adjusted": study.adjusted}
        if law:
            results["pay_transparency"] = PayTransparency.of(design, amounts, law)
    # Of the tables of rates, only that of who has an amount at all means anything. It takes each row for a person.
    tables = tables_of(design.counts.narrowed(asked.protected), replace(criteria, reference=None), intersections=[])
    analysis = Analysis(**vars(replace(tables, impact=(), left_out=() if asked.person else tables.left_out)))
    return Judgement(design.counts, criteria, analysis, amounts=amounts, adjusted=study.adjusted), results


@takes(CompareOptions)
def compare(a: Any, b: Any, asked: CompareOptions) -> Report:
    """Find the subgroups in which two tables differ most, such as training data and this month's applicants."""
    start = time.perf_counter()
    compile_in_background()
    a, b = pinned(a), pinned(b)
    asked.say("Counting")
    counts = count_two_samples(a, b, **asked.given(TwoSampleOptions))
    return _compared(counts, asked, f"A is {describe(a)} and B is {describe(b)}", start)


def _compared(counts: AnyCounts, asked: CompareOptions, source: str, start: float) -> Report:
    judged, results, notes = _measured(_publishable(counts, asked), asked)
    return assemble(judged, asked, provenance(source, start, counts), results, notes, _unrounded(judged, counts, asked))


def _measured(counts: AnyCounts, asked: ReportOptions) -> tuple[Judgement, dict[str, Any], list[str]]:
    """The tables and the searches, the latter by their sections' names too, and notes on what they leave out."""
    notes: list[str] = []
    tables, parts, results = None, 1, {}
    searchable = bool(counts.spec.protected) and counts.has_both_outcomes
    if isinstance(asked, AuditOptions):
        asked.say("Comparing rates")
        intersections, notes = _intersections(counts) if asked.by is None else ([], [])
        tables = Analysis(**vars(tables_of(counts, asked.part(Criteria), asked.by, intersections)))
        if searchable:
            share = tables.families.shared(SEARCHES)
            share.reserve()
            parts = share.parts
    if searchable or tables is None:
        results = _searched(counts, asked, parts)
    if not counts.spec.protected:
        notes.append("Probabilities name no rows, so the subgroup search and the ℓ∞ test were not run.")
    return (
        Judgement(counts, asked.part(Criteria), tables, results.get("subgroups"), results.get("linf")),
        results,
        notes,
    )


def _publishable(counts: AnyCounts, asked: ReportOptions) -> AnyCounts:
    if asked.suppress_below and counts.on_driver:
        return with_round_ends(counts.on_driver, asked.suppress_below)
    return counts


def _unrounded(judged: Judgement, counts: AnyCounts, asked: ReportOptions) -> Judgement:
    """Pooling rare values for publication must not clear a gap, so gates are decided without it."""
    return judged if judged.counts is counts else replace(_measured(counts, asked)[0], census=judged.census)


def _check_attributes(asked: AuditOptions, spec: Spec) -> None:
    """Refuse a misspelt attribute before the scan."""
    known = [*spec.attributes, *spec.probabilities]
    named = {
        "by": itertools.chain(*tables_in(asked.by or ())[0]),
        "ll144": [column for role, column in (asked.ll144 or {}).items() if role != "method"],
        "pay_transparency": [asked.pay_transparency["sex"]] if asked.pay_transparency else [],
        **{k: v for k, v in asked.given("reference", "linf_subgroup").items() if isinstance(v, dict)},
    }
    for option, names in named.items():
        allowed = spec.protected if option == "pay_transparency" else known
        for name in set(names) - set(allowed):
            raise OptionError(f"In `{option}`: " + unknown("attribute", name, allowed))


def _census(population: Any) -> Any:
    """A census as `representation` takes it. One that is not in memory is small enough to fetch."""
    if not isinstance(population, str | os.PathLike | Source) and not hasattr(type(population), "selectExpr"):
        return population
    return open_dataset(population, columns_in(population)).collected()


def _intersections(counts: AnyCounts) -> tuple[list[tuple[str, ...]], list[str]]:
    """All the attributes together if that table can be read, or else pairs; and what that leaves out."""
    names = counts.spec.protected
    if len(names) < 2:
        return [], []
    if fits(counts, names, MOST_GROUPS if len(names) == 2 else _READABLE_GROUPS):
        return [names], []
    # On the cluster, each pair may cost a scan.
    paired = names[: _PAIRED_ATTRIBUTES if counts.on_driver else 2]
    pairs = [pair for pair in itertools.combinations(paired, 2) if fits(counts, pair, MOST_GROUPS)]
    which = "each pair" if len(paired) == len(names) else f"each pair among the first {len(paired)} attributes"
    if len(pairs) < math.comb(len(paired), 2):
        which += f" that has at most {MOST_GROUPS:,} groups"
    note = "The full intersection is too wide to show" + (f", so there is a table for {which}." if pairs else ".")
    return list(pairs), [f"{note} The subgroup search still covers it, and the 'by' option gives any table."]


def _searched(counts: AnyCounts, asked: ReportOptions, parts: int = 1) -> dict[str, Any]:
    """The searches take one of this many `parts` of `alpha`."""
    asked.say("Testing histograms")
    histograms = linf(counts, **asked.linf)
    asked.say("Searching subgroups")
    subgroups = search_subgroups(counts, **asked.given(SurveyOptions)).sharing(parts)
    return {"msd": subgroups.msd, "subgroups": subgroups, "linf": histograms}
