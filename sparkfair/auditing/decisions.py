"""The audit of a yes-or-no decision."""

from __future__ import annotations

import os
from dataclasses import replace
from typing import Any

from sparkfair.auditing.measuring import check_attributes, measured, publishable, unrounded
from sparkfair.controls.causes import root_causes
from sparkfair.controls.design import designed
from sparkfair.controls.regression import Study
from sparkfair.counts.counting import AnyCounts, checked_counts, count_with
from sparkfair.counts.counts import Counts
from sparkfair.engines.opening import open_dataset
from sparkfair.impact.classes import MOST_CLASSES, by_class, classes_of
from sparkfair.impact.law144.tables import local_law_144
from sparkfair.io.columns import resolve
from sparkfair.io.opening import columns_in
from sparkfair.io.snapshots import pinned
from sparkfair.io.source import Source
from sparkfair.judging.judgement import Judgement
from sparkfair.options.audit import AuditOptions
from sparkfair.report.assembly import assemble, origin, provenance
from sparkfair.report.report import Report
from sparkfair.sampling.drawing import draw_for_audit
from sparkfair.subgroups.population import representation
from sparkfair.subgroups.search.branching import compile_in_background


def of_decision(data: Any, asked: AuditOptions, start: float) -> Report:
    counted = isinstance(data, AnyCounts)
    spec = data.spec if counted else asked.spec()
    check_attributes(asked, spec)
    if asked.ll144:
        codes = [asked.ll144["sex"], asked.ll144["race"]]
        data, spec = (data.with_codes(codes), spec) if isinstance(data, Counts) else (data, spec.declaring(codes, {}))
    if not counted:
        compile_in_background()
        data = pinned(data)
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
    judged, results, notes = measured(publishable(counts, asked), asked)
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
    exact = unrounded(judged, counts, asked)
    if asked.needs_model:
        asked.say("Fitting the controls")
        judged, pooled = _with_controls(judged, rows, asked), exact is not judged
        exact = _with_controls(exact, rows, asked) if pooled else judged
        results["adjusted"] = judged.adjusted
    run = provenance(origin(data), start, counts)
    return assemble(judged, asked, run, results, notes, exact)


def _with_controls(judged: Judgement, rows: Any, asked: AuditOptions) -> Judgement:
    impacts = judged.tables.impact if judged.tables else ()
    with designed(rows, asked, judged.counts) as design:
        study = Study(design, impacts, compare=bool(asked.controls))
    return replace(judged, adjusted=study.adjusted)


def _census(population: Any) -> Any:
    """A census as `representation` takes it. One that is not in memory is small enough to fetch."""
    if not isinstance(population, str | os.PathLike | Source) and not hasattr(type(population), "selectExpr"):
        return population
    return open_dataset(population, columns_in(population)).collected()
