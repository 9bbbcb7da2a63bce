"""Put an audit's results into the stored format, decide its gates, and apply suppression."""

from __future__ import annotations

import dataclasses
import datetime
import json
import platform
import sys
import time
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from sparkfair import __version__
from sparkfair.counts.attribute import Attribute
from sparkfair.counts.counting import AnyCounts
from sparkfair.counts.outcomes import on_neither_side
from sparkfair.design.strata import Design
from sparkfair.errors import listing, values_seen
from sparkfair.io.source import Source, describe
from sparkfair.judging.analysis import Analysis
from sparkfair.judging.gates import check_gates
from sparkfair.judging.judgement import Judgement
from sparkfair.judging.method import described
from sparkfair.options.audit import ReportOptions
from sparkfair.report.report import FORMAT_VERSION, Report
from sparkfair.result import Result
from sparkfair.schema import Row
from sparkfair.text import counted
from sparkfair.values import plain


def assemble(
    judged: Judgement,
    asked: ReportOptions,
    run: Row,
    results: Mapping[str, Result],
    notes: Sequence[str],
    exact: Judgement,
) -> Report:
    """`results` are named as their sections. Gates are decided by `exact`, whatever is pooled or hidden in `judged`."""
    counts, options = judged.counts, asked.questions()
    if (census := options.get("population")) is not None:
        options["population"] = "tables" if isinstance(census, Mapping | list) else describe(census)
    data: dict[str, Any] = {
        "format_version": FORMAT_VERSION,
        "kind": "comparison" if counts.spec.two_sample else "audit",
        "spec": _plain((judged.adjusted.definition if judged.adjusted else counts.spec).to_dict()),
        "options": _plain(options),
        "provenance": run,
        "rows": dataclasses.asdict(counts.rows) | ({"people": counts.people} if counts.spec.person else {}),
        "attributes": _plain([_attribute(attribute) for attribute in counts.attributes.values()]),
        **{"impact": [], "msd": None, "subgroups": None, "linf": None},
        **{name: result.to_dict() for name, result in results.items()},
        "notes": [*notes, *_absent(counts, asked)],
    }
    objects: Row = {"counts": counts, "impact": [], **results, "judgement": judged, "unsuppressed": data}
    if isinstance(analysis := judged.tables, Analysis):
        parts = analysis.tables_dict()
        data["notes"] += parts.pop("notes")
        data["analysis"] = {name: parts.pop(name) for name in ("hypotheses", "verdict")}
        data |= {name: part for name, part in parts.items() if part}
        objects |= {"analysis": analysis, "impact": list(analysis.impact)}
    if design := Design.of(counts):
        data["sample"] = design.to_dict()
    data["findings"] = [finding.to_dict() for finding in judged.findings]
    data["unmeasured"] = [sentence.text for sentence in judged.unmeasured]
    data["method"] = described(judged)
    data["gates"] = check_gates(asked.fail_on, exact)
    if about := asked.about():
        data["about"] = about
    if asked.suppress_below is None:
        return Report(data, objects)
    from sparkfair.report.suppression.redaction import suppressed

    return Report(suppressed(data, judged, exact, asked.suppress_below), objects)


def origin(data: Any) -> Row:
    """What a report says of where its rows came from."""
    source = "counts" if isinstance(data, AnyCounts) else describe(data)
    return {"source": source} | ({"filtered": True} if isinstance(data, Source) and data.where else {})


def provenance(source: Row, start: float, counts: AnyCounts) -> Row:
    loaded = (sys.modules.get(name) for name in ("pyspark", "numpy", "pandas", "pyarrow", "scipy", "ortools"))
    versions = {module.__name__: module.__version__ for module in loaded if module and hasattr(module, "__version__")}
    return {
        **source,
        "reader": counts.blocks[0].tally.reader,
        "created": datetime.datetime.now(datetime.timezone.utc).strftime("%Y-%m-%dT%H:%M:%SZ"),
        "seconds": round(time.perf_counter() - start, 3),
        "versions": {"sparkfair": __version__, "python": platform.python_version(), **versions},
    }


def _absent(counts: AnyCounts, asked: ReportOptions) -> Iterator[str]:
    """Values that are no outcome or no group, and groups that are in no table as none of their rows was analyzed."""
    spec = counts.spec
    if counts.rows.other_outcome and not asked.suppress_below:
        values = on_neither_side(spec.decision, counts.blocks[0].tally.columns[spec.decision], spec)
        fix = "give it its place in `reached`" if spec.reached else "list it in `favorable` or `unfavorable`"
        yield (
            f"Left out as neither favorable nor unfavorable: {counted(counts.rows.other_outcome, 'row')} in which "
            f"{spec.decision} holds {values_seen(values)}. To analyze such a value, {fix}."
        )
    for name, attribute in counts.attributes.items():
        if words := attribute.taken_as_unknown:
            which = "some words" if asked.suppress_below else values_seen(words)
            yield f"In {name}, (missing) includes {which}. To analyze such a value as a group, list it in `known`."
        if attribute.left_out:
            which = "some groups" if asked.suppress_below else listing(attribute.left_out, 5)
            yield f"Every row of {which} in {name} was left out for want of a usable outcome, so no figure covers them."


def _attribute(attribute: Attribute) -> Row:
    return {
        "name": attribute.name,
        "levels": len(attribute.levels),
        "ordered": attribute.ordered,
        "missing": int(attribute.people[-1]) if attribute.has_missing else 0,
        "merged": attribute.merged,
        "taken_as_unknown": attribute.taken_as_unknown,
    }


def _plain(value: Any) -> Any:
    """Users' values as strict JSON holds them: tuples as lists, and infinity as text."""
    return json.loads(json.dumps(value, default=plain), parse_constant=str)
