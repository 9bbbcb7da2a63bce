"""The audit of a number, such as pay or a price."""

from __future__ import annotations

from dataclasses import replace
from typing import Any

from sparkfair.auditing.measuring import check_attributes, publishable
from sparkfair.controls.amounts import Amounts
from sparkfair.controls.design import designed
from sparkfair.controls.pay import PayTransparency
from sparkfair.controls.regression import Study
from sparkfair.counts.counting import AnyCounts
from sparkfair.impact.tables import tables_of
from sparkfair.io.snapshots import pinned
from sparkfair.judging.analysis import Analysis
from sparkfair.judging.judgement import Judgement
from sparkfair.options.analyses import Criteria
from sparkfair.options.audit import AuditOptions
from sparkfair.report.assembly import assemble, origin, provenance
from sparkfair.report.report import Report
from sparkfair.subgroups.search.branching import compile_in_background


def of_amount(data: Any, asked: AuditOptions, start: float) -> Report:
    check_attributes(asked, asked.spec())
    compile_in_background()
    data = pinned(data)
    exact, results = _amount_measured(data, asked, None)
    judged, counts = exact, publishable(exact.counts, asked)
    if counts is not exact.counts:
        judged, results = _amount_measured(data, asked, counts)
    return assemble(judged, asked, provenance(origin(data), start, exact.counts), results, [], exact)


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
    # Of the tables of rates, only that of who has an amount at all means anything.
    tables = tables_of(design.counts.narrowed(asked.protected), replace(criteria, reference=None), intersections=[])
    analysis = Analysis(**vars(replace(tables, impact=())))
    return Judgement(design.counts, criteria, analysis, amounts=amounts, adjusted=study.adjusted), results
