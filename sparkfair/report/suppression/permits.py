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
from sparkfair.judging.finding import Quoted
from sparkfair.judging.judgement import Judgement
from sparkfair.report.suppression.choosing import Sets, choose
from sparkfair.subgroups.results import Found

SEARCHES = ("msd", "disadvantaged", "worst_ratio", "clearest")
_MOST_HISTOGRAMS = 12

RuleKey = tuple[str, tuple[str, ...]]
"""A subgroup's SQL, and the attributes whose unknown rows are left out of its figures."""


@dataclass(frozen=True)
class Publishable:
    groups: dict[tuple[str, ...], set[tuple[str, ...]]]
    """For each table, the level names of the groups to show."""
    rules: set[RuleKey]
    """The subgroups to show."""
    histograms: set[str]
    """The SQL of the ℓ∞ subgroups whose worst cell and cell of excess may be shown."""
    named: set[str]
    """The SQL of the ℓ∞ subgroups that are large enough to be named."""

    @classmethod
    def of(cls, judged: Judgement, below: int) -> Publishable:
        """Single attributes come first, then subgroups, then ℓ∞ cells, then intersections."""
        counts = judged.counts.on_driver
        if counts is None:
            raise LimitError(
                "Suppression needs every cell on the driver, and there are over `max_cells`. Use fewer or "
                "coarser attributes, or raise `max_cells`."
            )
        tables = [table.by for table in judged.tables.impact] if judged.tables else []
        grouped = {by: counts.groups(by) for by in tables if set(by) <= set(counts.spec.attributes)}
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
        histograms = {c.subgroup.sql: add_together(_sets_of(c, counts)) for c in _leading_comparisons(judged)}
        add_tables(crossed := [by for by in grouped if len(by) > 1])

        shown = dict(zip(families, _shown(list(families.values()), bool(crossed), counts, below), strict=True))
        comparisons = judged.histograms.comparisons if judged.histograms else ()
        return cls(
            {by: set(map(tuple, groups.names().to_numpy()[shown[by]])) for by, groups in grouped.items()},
            {rule for rule, keys in rules.items() if all(shown[key][0] for key in keys)},
            {sql for sql, keys in histograms.items() if all(shown[key][0] for key in keys)},
            {c.subgroup.sql for c in comparisons if c.n >= below},
        )

    def allows(self, quoted: Quoted) -> bool:
        """Whether a part of the report that a finding draws on is shown."""
        part: Any = quoted.part
        if quoted.section == "impact":
            by, levels = zip(*part, strict=True)
            return levels in self.groups.get(by, ())
        if quoted.section == "subgroups":
            return part in self.rules
        return quoted.section == "linf" and part in self.histograms


def _shown(families: list[Sets], ends_with_table: bool, counts: Counts, below: int) -> list[np.ndarray]:
    """Two samples are protected one by one, as a large census must not cover for a small group in the other."""
    cells = counts.cells
    sides = [cells.n * cells.favorable, cells.n * ~cells.favorable] if counts.spec.two_sample else [cells.n]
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


def _sets_of(comparison: Comparison, counts: Counts) -> list[np.ndarray]:
    inside = comparison.subgroup.covers(counts)
    named = {str(cell): cell for cell in (comparison.worst_cell, comparison.excess_cell) if cell}
    cells = [Rule.of_group(cell.levels, counts).covers(counts) for cell in named.values()]
    return [inside, *(inside & cell for cell in cells), *cells]
