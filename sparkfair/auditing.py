"""`sf.audit` and `sf.compare`: count once, run every analysis that applies, and give a Report."""

from __future__ import annotations

import itertools
import math
import os
import time
from collections.abc import Callable
from typing import Any

from sparkfair import sources
from sparkfair.counts import AnyCounts, Counts, count, count_two_samples
from sparkfair.errors import LimitError, OptionError, listing, unknown
from sparkfair.histograms import linf
from sparkfair.impact import Criteria, local_law_144, root_causes
from sparkfair.impact.families import SEARCHES
from sparkfair.impact.tables import tables_of
from sparkfair.judging import Analysis, Judgement
from sparkfair.options import FOR_TWO_SAMPLES, AuditOptions, split
from sparkfair.report import Report
from sparkfair.report.assembly import assemble, provenance
from sparkfair.spec import Spec
from sparkfair.subgroups import representation, search_subgroups

Progress = Callable[[str], None]

_READABLE_GROUPS, _MOST_GROUPS, _PAIRED_ATTRIBUTES = 100, 1_000, 4


def audit(data: Any, *, progress: Progress | None = None, **options: Any) -> Report:
    """Audit a decision: impact ratios, the subgroup search, the ℓ∞ test, and whatever else the options ask for.

    Args:
        data: Anything that `sf.count` takes, or counts.
        progress: Is told each step as it starts.
        options: Those of `sf.count`, and the fields of `sparkfair.options.AuditOptions`.

    >>> from sparkfair.demo import lending
    >>> report = audit(lending(), protected=["race", "sex", "age"], outcome="approved", favorable=1)
    >>> report.findings[0]["who"]
    'race = Black AND sex = Female AND age 50–69'
    """
    start, say = time.perf_counter(), progress or _silence
    asked, counting = split(options)
    counted = isinstance(data, AnyCounts)
    if counted and (refused := [*counting, *asked.given("sample", "features")]):
        raise OptionError(f"Counts are already defined and hold no rows: drop {listing(refused)}, or audit the data.")
    spec = data.spec if counted else Spec.of(**{k: v for k, v in counting.items() if k != "max_cells"})
    if spec.two_sample:
        _refuse_for_two_samples(asked)
        return _compared(data, asked, "two counted samples", start, say)
    _check_attributes(asked, spec)
    if asked.features:
        sources.resolve(asked.features, sources.column_names(data))
    population = _census(asked.population)
    if counted:
        rows, counts = None, data.validated()
    else:
        rows = _sampled(data, spec, asked, say)
        say("Counting")
        counts = count(rows, **counting)
    if not asked.ll144:  # those tables are due even if everyone was selected
        counts.require_both_outcomes()

    say("Comparing rates")
    intersections, notes = _intersections(counts) if asked.by is None else ([], [])
    tables = tables_of(counts, Criteria.of(**asked.criteria), asked.by, intersections)
    results: dict[str, Any] = {}
    if spec.protected and counts.has_both_outcomes:
        searches = tables.families.shared(SEARCHES)
        searches.reserve()
        results = _searched(counts, asked, say, searches.parts)
    if not spec.protected:
        notes.append("Probabilities name no rows, so the subgroup search and the ℓ∞ test were not run.")
    if asked.ll144:
        law: dict[str, Any] = {**asked.ll144, "exclude_small": bool(asked.ll144_exclude_small)}
        results["ll144"] = local_law_144(counts, data=rows, **law)
    if asked.features:
        say("Ranking features")
        results["root_causes"] = root_causes(rows, features=asked.features, counts=counts, **asked.given("reference"))
    if population is not None:
        results["representation"] = representation(
            counts, population, frequency=asked.population_frequency, **asked.population_search
        )

    source = "counts" if counted else sources.describe(data)
    judged = _judged(counts, asked, results, Analysis(**vars(tables)))
    return assemble(judged, asked, provenance(source, start), results, notes)


def compare(a: Any, b: Any, *, progress: Progress | None = None, **options: Any) -> Report:
    """Find the subgroups in which two tables differ most, such as training data and this month's applicants.

    Takes the options of `sf.count_two_samples`, and those of `audit` for the search, the ℓ∞ test and the run.
    """
    start, say = time.perf_counter(), progress or _silence
    asked, counting = split(options)
    _refuse_for_two_samples(asked)
    say("Counting")
    source = f"A is {sources.describe(a)} and B is {sources.describe(b)}"
    return _compared(count_two_samples(a, b, **counting), asked, source, start, say)


def _silence(step: str) -> None:
    pass


def _refuse_for_two_samples(asked: AuditOptions) -> None:
    if refused := [name for name in asked.given() if name not in FOR_TWO_SAMPLES]:
        raise OptionError(f"Two samples have no selection rates and are compared whole: drop {listing(refused)}.")


def _compared(counts: AnyCounts, asked: AuditOptions, source: str, start: float, say: Progress) -> Report:
    results = _searched(counts, asked, say)
    return assemble(_judged(counts, asked, results), asked, provenance(source, start), results)


def _judged(
    counts: AnyCounts, asked: AuditOptions, results: dict[str, Any], tables: Analysis | None = None
) -> Judgement:
    parts = (results.get(name) for name in ("subgroups", "linf", "representation"))
    return Judgement(counts, Criteria.of(**asked.criteria), tables, *parts)


def _check_attributes(asked: AuditOptions, spec: Spec) -> None:
    """Refuse a misspelt attribute before the scan."""
    known = [*spec.attributes, *spec.probabilities]
    named = {
        "by": itertools.chain(*asked.by or ()),
        "ll144": [column for role, column in (asked.ll144 or {}).items() if role != "method"],
        **{k: v for k, v in asked.given("reference", "linf_subgroup").items() if isinstance(v, dict)},
    }
    for option, names in named.items():
        for name in set(names) - set(known):
            raise OptionError(f"In `{option}`: " + unknown("attribute", name, known))


def _census(population: Any) -> Any:
    """A census as `representation` takes it. One that is not in memory is small enough to fetch."""
    if not isinstance(population, str | os.PathLike | sources.Source) and not hasattr(type(population), "selectExpr"):
        return population
    table = sources.open_columns(population, sources.column_names(population))
    return table if sources.is_local(table) else sources.fetch(table)


def _sampled(data: Any, spec: Spec, asked: AuditOptions, say: Progress) -> Any:
    if asked.sample is None:
        return data
    from sparkfair.sampling import draw_for_audit

    say("Drawing the sample")
    plan = asked.given(size="sample", strata="sample_strata", key="sample_key")
    return draw_for_audit(data, spec, plan, **asked.given("seed"))


def _intersections(counts: AnyCounts) -> tuple[list[tuple[str, ...]], list[str]]:
    """All the attributes together if that table can be read, or else pairs; and what that leaves out."""
    names = counts.spec.protected
    if len(names) < 2:
        return [], []
    if _fits(counts, names, _MOST_GROUPS if len(names) == 2 else _READABLE_GROUPS):
        return [names], []
    # On the cluster, each pair may cost a scan.
    paired = names[: _PAIRED_ATTRIBUTES if isinstance(counts, Counts) else 2]
    pairs = [pair for pair in itertools.combinations(paired, 2) if _fits(counts, pair, _MOST_GROUPS)]
    which = "each pair" if len(paired) == len(names) else f"each pair among the first {len(paired)} attributes"
    which += f" that has at most {_MOST_GROUPS:,} groups" * (len(pairs) < math.comb(len(paired), 2))
    note = f"The full intersection is too wide to show{f', so there is a table for {which}' * bool(pairs)}."
    return list(pairs), [f"{note} The subgroup search still covers it, and the 'by' option gives any table."]


def _fits(counts: AnyCounts, by: tuple[str, ...], most_groups: int) -> bool:
    if math.prod(len(counts.attribute(name).bin_names) for name in by) > most_groups:
        return False
    try:
        counts.marginal(by)
    except LimitError:
        return False
    return True


def _searched(counts: AnyCounts, asked: AuditOptions, say: Progress, parts: int = 1) -> dict[str, Any]:
    """The searches take one of this many `parts` of `alpha`."""
    say("Testing histograms")
    histograms = linf(counts, **asked.linf)
    say("Searching subgroups")
    subgroups = search_subgroups(counts, **asked.search, **asked.given("top", "tolerance", "seed")).sharing(parts)
    return {"msd": subgroups.msd, "subgroups": subgroups, "linf": histograms}
