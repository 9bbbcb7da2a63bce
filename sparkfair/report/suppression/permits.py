"""Decide which of a report's groups, subgroups and histogram cells may be shown."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from sparkfair.counts.counts import Counts
from sparkfair.counts.rules import Rule
from sparkfair.errors import LimitError
from sparkfair.histograms.results import Comparison
from sparkfair.impact.stages import still_running
from sparkfair.impact.strata.stratified import StratifiedImpact
from sparkfair.impact.tables import Tables
from sparkfair.judging.finding import Quoted
from sparkfair.judging.judgement import Judgement
from sparkfair.meaning.lookup import ABSENT
from sparkfair.report.suppression.choosing import Sets, choose
from sparkfair.subgroups.results import Found

SEARCHES = ("msd", "disadvantaged", "worst_ratio", "clearest")
_MOST_HISTOGRAMS = 12

Shown = dict[tuple[str, ...], set[tuple[str, ...]]]
"""For each table, the level names of the groups to show."""
RuleKey = tuple[str, tuple[str, ...]]
"""A subgroup's SQL, and the attributes whose unknown rows are left out of its figures."""


@dataclass(frozen=True)
class Publishable:
    groups: dict[str, Shown]
    """By section of the report."""
    strata_sizes: bool
    """Whether the number of a group's people that strata can compare may be shown."""
    rules: set[RuleKey]
    """The subgroups to show."""
    histograms: set[str]
    """The SQL of the ℓ∞ subgroups whose worst cell and cell of excess may be shown."""
    named: set[str]
    """The SQL of the ℓ∞ subgroups that are large enough to be named."""

    @classmethod
    def of(cls, judged: Judgement, below: int, also: Sequence[tuple[str, ...]] = ()) -> Publishable:
        """Single attributes come first, then subgroups, then ℓ∞ cells, then intersections, then strata."""
        counts = judged.counts.on_driver
        if counts is None:
            raise LimitError(
                "Suppression needs every cell on the driver, and there are over `max_cells`. Use fewer or "
                "coarser attributes, or raise `max_cells`."
            )
        tables = [table.by for table in judged.tables.impact] if judged.tables else []
        tables += [by for by in also if by not in tables]
        within = [(*part.strata, *part.by) for part in judged.tables.strata] if judged.tables else []
        grouped = {by: counts.groups(by) for by in (*tables, *within) if set(by) <= set(counts.spec.attributes)}
        families: dict[object, Sets] = {}

        def add_tables(chosen: Sequence[tuple[str, ...]]) -> None:
            for by in sorted(chosen, key=lambda by: len(grouped[by])):
                families[by] = Sets(grouped[by].grouping.ids, len(grouped[by]))

        def add_together(masks: Sequence[np.ndarray]) -> list[object]:
            keys: list[object] = [len(families) + i for i in range(len(masks))]
            families.update(zip(keys, map(Sets.single, masks), strict=True))
            return keys

        add_tables([by for by in grouped if len(by) == 1])
        results = {(found.rule.sql, found.known): found for found in _searched(judged)}
        rules = {key: add_together(found.masks(counts)[: 2 if found.known else 1]) for key, found in results.items()}
        if short := judged.adjusted and judged.adjusted.subgroup:
            inside = short.rule.covers(counts)
            rest = [Rule(known=short.rule.known).covers(counts) & ~inside] if short.known else []
            rules[short.sql, short.known] = rules.get((short.sql, short.known)) or add_together([inside, *rest])
        histograms = {c.subgroup.sql: add_together(_sets_of(c, counts)) for c in _leading_comparisons(judged)}
        add_tables([by for by in grouped if len(by) > 1 and by in tables])
        add_tables([by for by in grouped if by not in tables])
        cells, crossed = counts.cells, any(len(by) > 1 for by in grouped)
        # Two samples are protected one by one, as a large census must not cover for a small group in the other.
        parts: list[Any] = [cells.favorable, ~cells.favorable] if counts.spec.two_sample else [True]
        shown = dict(zip(families, _shown(list(families.values()), crossed, counts, parts, below), strict=True))
        names = {by: set(map(tuple, groups.names().to_numpy()[shown[by]])) for by, groups in grouped.items()}
        sections = {"impact": names, "strata": names}
        if judged.tables:
            sections |= _further_tables(judged.tables, counts, names, below)
        comparisons = judged.histograms.comparisons if judged.histograms else ()
        return cls(
            sections,
            not counts.spec.repeats  # a difference of many rows may be one person's
            and all(_compares_all_or_many(part, below) for part in (judged.tables.strata if judged.tables else ())),
            {rule for rule, keys in rules.items() if all(shown[key][0] for key in keys)},
            {sql for sql, keys in histograms.items() if all(shown[key][0] for key in keys)},
            {c.subgroup.sql for c in comparisons if c.n >= below and _people_in(c, counts) >= below},
        )

    def allows(self, quoted: Quoted) -> bool:
        """Whether a part of the report that a finding draws on is shown."""
        part: Any = quoted.part
        if quoted.section in self.groups and part is not None:
            by, levels = zip(*part, strict=True)
            return levels in self.groups[quoted.section].get(by, ())
        if quoted.section == "strata":
            return self.strata_sizes
        if quoted.section == "subgroups":
            return part in self.rules
        return quoted.section == "linf" and part in self.histograms


def _further_tables(tables: Tables, counts: Counts, names: Shown, below: int) -> dict[str, Shown]:
    """A table about some of the people, such as the qualified, shows a group only if that part of it is safe too."""
    cells, spec, found = counts.cells, counts.spec, {}
    listed = [by for by in names if any(table.by == by for table in tables.impact)]

    def among(own: Counts, parts: Sequence[Any], results: Sequence[Any], allowed: Shown) -> Shown:
        groups = {result.by: own.groups(result.by) for result in results if result.by in listed}
        families = [Sets(each.grouping.ids, len(each)) for each in groups.values()]
        masks = zip(groups.items(), _shown(families, False, own, parts, below), strict=True)
        return {by: allowed[by] & set(map(tuple, each.names().to_numpy()[mask])) for (by, each), mask in masks}

    labels = np.maximum(cells.sides[spec.label], ABSENT) if spec.label else np.zeros(len(cells.n))
    by_label = [labels == side for side in np.unique(labels)]
    if tables.error_rates:
        found["error_rates"] = among(counts, by_label, tables.error_rates, names)
    if tables.scores and cells.score is not None:
        unscored = np.isnan(cells.score)
        found["scores"] = among(counts, [unscored, *(part & ~unscored for part in by_label)], tables.scores, names)
    for position in range(len(spec.steps)):
        stage = counts.at_stage(position)
        found["funnel"] = among(stage, [still_running(stage)], tables.funnel, found.get("funnel", names))
    if tables.left_out:
        everyone = counts.by_inclusion()
        found["left_out"] = among(everyone, [~everyone.cells.favorable], tables.left_out, names)
    return found


def _compares_all_or_many(part: StratifiedImpact, below: int) -> bool:
    crude = part.pooled.comparisons
    rivals = {crude.pairing.reference[0], *crude.standings.against, *part.standings.against} - {-1}
    for rival in rivals:
        apart = np.delete(crude.rates.n - part.adjusted.against(int(rival)).compared_n, rival)
        if ((apart > 0) & (apart < below) & np.delete(crude.rates.known & (crude.rates.n >= below), rival)).any():
            return False
    return True


def _shown(
    families: list[Sets], ends_with_table: bool, counts: Counts, parts: Sequence[Any], below: int
) -> list[np.ndarray]:
    """The sets that are safe within each of `parts`, which mask the cells."""
    sides = [counts.cells.people * part for part in parts]
    ranked, last = (families[:-1], families[-1]) if ends_with_table else (families, None)
    shown = [np.ones(sets.size, bool) for sets in families]
    for n in sides:
        for mask, sets, chosen in zip(shown, families, choose(ranked, last, n, below), strict=True):
            mask &= chosen | (sets.sum(n) == 0)
    return shown


def _searched(judged: Judgement) -> list[Found]:
    """The results among everyone, with the findings first."""
    if judged.searches is None:
        return []
    results = [*judged.searches.findings, *(pair for pair in judged.searches.searches if not pair[1].known)]
    return [found for _, found in results if found.among is None]


def _leading_comparisons(judged: Judgement) -> list[Comparison]:
    """Each cell that is shown hides more of the tables, so only those that matter most are tried."""
    test = judged.histograms
    if test is None:
        return []
    by_size = sorted(test.comparisons, key=lambda comparison: -comparison.n)
    ranked = {c.subgroup.sql: c for c in (*test.exceeding(), test.worst, *by_size) if c and c.worst_cell}
    return list(ranked.values())[:_MOST_HISTOGRAMS]


def _people_in(comparison: Comparison, counts: Counts) -> float:
    if not counts.spec.repeats:
        return comparison.n
    return float(counts.cells.people @ (comparison.subgroup.covers(counts) & counts.cells.favorable))


def _sets_of(comparison: Comparison, counts: Counts) -> list[np.ndarray]:
    inside = comparison.subgroup.covers(counts)
    named = {str(cell): cell for cell in (comparison.worst_cell, comparison.excess_cell) if cell}
    cells = [Rule.of_group(cell.levels, counts).covers(counts) for cell in named.values()]
    return [inside, *(inside & cell for cell in cells), *cells]
