"""`sf.linf`: the exact test."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

from sparkfair.counts import AnyCounts, Counts, WideCounts, check_counted
from sparkfair.errors import OptionError
from sparkfair.histograms import excess
from sparkfair.histograms.distance import Judge
from sparkfair.histograms.results import Comparison, Linf
from sparkfair.histograms.splits import Split
from sparkfair.histograms.table import local_tables
from sparkfair.rules import Rule, Subgroup, as_rule
from sparkfair.spec import column_names

DELTA = 0.1


def linf(
    counts: AnyCounts,
    *,
    subgroup: Subgroup | None = None,
    by: str | Sequence[str] | None = None,
    delta: float = DELTA,
    against: str = "everyone",
    over: str | Sequence[str] | None = None,
    confidence: float = 0.95,
) -> Linf:
    """Compare a subgroup's favorable rows with everyone's, cell by cell over the other attributes.

    The distance is the largest difference between the two normalised histograms, and the test
    passes when it is at most `delta`. With two samples, A is compared with B: as a whole by
    default, or within each subgroup.

    A distance can be due to who applied. Each comparison's `excess` is what the decision adds to
    that or takes from it, and `Linf.exceeding` lists those that chance does not explain.

    Args:
        subgroup: A Rule, or a mapping such as `{"sex": "F"}`.
        by: Instead, test every level of each of these attributes. The default is all protected ones.
        against: "everyone", or "rest" for everyone outside the subgroup.
        over: The attributes of the histogram, if not all the other protected ones.
        confidence: That of each comparison's `margin`, and of all the `excess_margin`s together.

    >>> import pandas as pd, sparkfair as sf
    >>> table = pd.DataFrame({"sex": [*"FFMM"], "race": [*"AAAB"], "hired": 1})
    >>> counts = sf.count(table, protected=["sex", "race"], outcome="hired", favorable=1)
    >>> linf(counts, subgroup={"sex": "F"}, delta=0.125).distance
    0.25
    """
    check_counted(counts)
    judge = Judge.of(delta, against, confidence, counts.spec.two_sample)
    splits = splits_of(counts, subgroup, by, over)
    # Every comparison gets an equal share of the chance of a false alarm.
    alpha = (1 - judge.confidence) / max(sum(len(split.pairs) for split in splits), 1)
    if isinstance(counts, Counts):
        comparisons = _on_driver(counts, splits, judge, alpha)
    else:
        comparisons = _on_cluster(counts, splits, judge, alpha)
    return Linf(tuple(comparisons), judge.delta, judge.against, judge.confidence, bool(counts.spec.design))


def _on_driver(counts: Counts, splits: list[Split], judge: Judge, alpha: float) -> Iterator[Comparison]:
    for table in local_tables(counts, splits):
        decision = excess.Decision(table, judge.against, alpha, every_cell=True)
        for pair, masses in zip(table.split.pairs, table.contenders(), strict=True):
            found = judge.compare(table.split, pair, masses)
            if found.reason:
                yield excess.without_histogram(found, pair, alpha)
            elif table.two_sample:
                yield excess.between_samples(found, pair, masses, alpha, every_cell=True)
            else:
                yield decision.measured(found, pair)


def _on_cluster(counts: WideCounts, splits: list[Split], judge: Judge, alpha: float) -> Iterator[Comparison]:
    from sparkfair.histograms.cluster import contenders
    from sparkfair.histograms.heavy import heavy_tables

    searched = contenders(counts, splits)
    tables = [None] * len(splits) if counts.spec.two_sample else heavy_tables(counts, splits)
    for split, contending, table in zip(splits, searched, tables, strict=True):
        decision = excess.Decision(table, judge.against, alpha, every_cell=False) if table else None
        for pair, masses in zip(split.pairs, contending, strict=True):
            found = judge.compare(split, pair, masses)
            if found.reason:
                yield excess.without_histogram(found, pair, alpha)
            elif counts.spec.two_sample:
                yield excess.between_samples(found, pair, masses, alpha, every_cell=False)
            elif decision:
                yield decision.measured(found, pair)
            else:
                yield excess.unmeasured(found, excess.TOO_WIDE)


def splits_of(
    counts: AnyCounts, subgroup: Subgroup | None, by: str | Sequence[str] | None, over: str | Sequence[str] | None
) -> list[Split]:
    if subgroup is not None and by is not None:
        raise OptionError("Give `subgroup` to test one subgroup or `by` to test every level, and not both.")
    others = None if over is None else column_names("over", over)
    if subgroup is not None or (by is None and counts.spec.two_sample):
        return [Split.of_subgroup(counts, Rule() if subgroup is None else as_rule(subgroup, counts), others)]
    names = counts.spec.protected if by is None else column_names("by", by)
    if not names:
        raise OptionError("The ℓ∞ test needs at least one protected attribute in `by`.")
    return [Split.of_levels(counts, name, others) for name in names]
