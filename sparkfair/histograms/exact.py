"""`sf.linf`: the exact test."""

from __future__ import annotations

from collections.abc import Iterator

from sparkfair.counts.counting import AnyCounts, on_counts
from sparkfair.counts.counts import Counts
from sparkfair.counts.rules import Rule, as_rule
from sparkfair.counts.wide import WideCounts
from sparkfair.errors import OptionError
from sparkfair.histograms import excess
from sparkfair.histograms.distance import LinfOptions, LinfTerms
from sparkfair.histograms.results import Comparison, Linf
from sparkfair.histograms.splits import Split
from sparkfair.histograms.table import local_tables
from sparkfair.options.analyses import TABLES, TableNames, tables_in
from sparkfair.options.declared import Option


class ExactOptions(LinfOptions):
    by: Option[TableNames | None] = Option(
        TABLES, "test every level of an attribute, or of several as [[one], [other]]; by default of each protected one"
    )


@on_counts(ExactOptions)
def linf(counts: AnyCounts, options: ExactOptions) -> Linf:
    """Compare a subgroup's favorable rows with everyone's, cell by cell over the other attributes.

    The distance is the largest difference between the two normalised histograms, and the test
    passes when it is at most `delta`. With two samples, A is compared with B: as a whole by
    default, or within each subgroup.

    A distance can be due to who applied. Each comparison's `excess` is what the decision adds to
    that or takes from it, and `Linf.exceeding` lists those that chance does not explain.

    >>> import pandas as pd, sparkfair as sf
    >>> table = pd.DataFrame({"sex": [*"FFMM"], "race": [*"AAAB"], "hired": 1})
    >>> counts = sf.count(table, protected=["sex", "race"], outcome="hired", favorable=1)
    >>> linf(counts, subgroup={"sex": "F"}, delta=0.125).distance
    0.25
    """
    terms = LinfTerms.of(options, counts.spec.two_sample)
    splits = splits_of(counts, options, options.by)
    # Every comparison gets an equal share of the chance of a false alarm.
    alpha = (1 - terms.confidence) / max(sum(len(split.pairs) for split in splits), 1)
    if isinstance(counts, Counts):
        comparisons = _on_driver(counts, splits, terms, alpha)
    else:
        comparisons = _on_cluster(counts, splits, terms, alpha)
    return Linf(tuple(comparisons), terms.delta, terms.against, terms.confidence, bool(counts.spec.design))


def _on_driver(counts: Counts, splits: list[Split], terms: LinfTerms, alpha: float) -> Iterator[Comparison]:
    for table in local_tables(counts, splits):
        decision = excess.Decision(table, terms.against, alpha, every_cell=True)
        for pair, masses in zip(table.split.pairs, table.contenders(), strict=True):
            found = terms.compare(table.split, pair, masses)
            if found.reason:
                yield excess.without_histogram(found, pair, alpha)
            elif table.two_sample:
                yield excess.between_samples(found, pair, masses, alpha, every_cell=True)
            else:
                yield decision.measured(found, pair)


def _on_cluster(counts: WideCounts, splits: list[Split], terms: LinfTerms, alpha: float) -> Iterator[Comparison]:
    from sparkfair.histograms.cluster.contenders import contenders
    from sparkfair.histograms.cluster.heavy import heavy_tables

    searched = contenders(counts, splits)
    tables = [None] * len(splits) if counts.spec.two_sample else heavy_tables(counts, splits)
    for split, contending, table in zip(splits, searched, tables, strict=True):
        decision = excess.Decision(table, terms.against, alpha, every_cell=False) if table else None
        for pair, masses in zip(split.pairs, contending, strict=True):
            found = terms.compare(split, pair, masses)
            if found.reason:
                yield excess.without_histogram(found, pair, alpha)
            elif counts.spec.two_sample:
                yield excess.between_samples(found, pair, masses, alpha, every_cell=False)
            elif decision:
                yield decision.measured(found, pair)
            else:
                yield excess.unmeasured(found, excess.TOO_WIDE)


def splits_of(counts: AnyCounts, options: LinfOptions, by: TableNames | None = None) -> list[Split]:
    subgroup, others = options.subgroup, options.over or None
    if subgroup is not None and by is not None:
        raise OptionError("Give `subgroup` to test one subgroup or `by` to test every level, and not both.")
    if subgroup is not None or (by is None and counts.spec.two_sample):
        return [Split.of_subgroup(counts, Rule() if subgroup is None else as_rule(subgroup, counts), others)]
    tables, crossed = ([(name,) for name in counts.spec.protected], []) if by is None else tables_in(by)
    if not tables or crossed or any(len(table) != 1 for table in tables):
        raise OptionError(
            "The ℓ∞ test takes the levels of one protected attribute at a time. For several, write "
            "by=[['race'], ['sex']], and for a combination of levels give `subgroup`."
        )
    return [Split.of_levels(counts, name, others) for (name,) in tables]
