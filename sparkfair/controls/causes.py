"""`sf.root_causes`: which features stand in for a protected attribute, and which account for its gap."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np
import pandas as pd

from sparkfair.controls.feature_counts import FEATURE, KEYS, feature_counts
from sparkfair.counts.counting import AnyCounts, checked_counts, count_with
from sparkfair.engines.buckets import bin_edges
from sparkfair.engines.opening import rereadable
from sparkfair.errors import OptionError, listing, require_unchanged
from sparkfair.impact import frames
from sparkfair.impact.membership import Membership, attributes_of
from sparkfair.impact.models.confusion import error_rates
from sparkfair.impact.ratios import Impact, disparate_impact
from sparkfair.impact.tables import references_of
from sparkfair.options.analyses import Reference
from sparkfair.options.counting import NO_RANKING, Definition
from sparkfair.options.declared import Option, Read, takes
from sparkfair.options.kinds import ANYTHING, COLUMNS, Names
from sparkfair.options.spec import Spec
from sparkfair.result import Result
from sparkfair.schema import ReportData
from sparkfair.stats.arrays import divide

_LEAST_OVERLAP = 0.01


class CauseOptions(Definition, Reference):
    refused: ClassVar = NO_RANKING
    features: Names = Read(COLUMNS, "the model's inputs; numbers are cut into 32 bins, unless `categorical`", ())
    counts: Option[AnyCounts | None] = Option(ANYTHING, "the counts of the data, in place of their definition")


@takes(CauseOptions)
def root_causes(data: Any, options: CauseOptions) -> RootCauses:
    """Rank features as proxies for each protected attribute, and by how much of its gap each accounts for.

    Spark reads the data at most four times, however many features there are. With a `label`, each gap is also
    split into the label's and the model's.
    """
    names, declared, counts = options.features, options.categorical, options.counts
    if counts and (refused := options.given(Definition).keys() - {"categorical"}):
        raise OptionError(f"`counts` already have their definition: drop {listing(sorted(refused))}.")
    spec = counts.spec if counts else Spec.given_in(options, categorical=[c for c in declared if c not in names])
    tables = [attributes_of(spec, name) for name in (*spec.protected, *spec.probabilities)]
    if not names or (both := set(names) & {*spec.protected, spec.outcome}):
        fix = f"drop {listing(sorted(map(str, both)))}" if names else "give at least one"
        raise OptionError(f"`features` takes columns other than the protected attributes and the outcome: {fix}.")
    references = references_of(options.reference, tables, spec)

    with rereadable(data, spec.columns + names) as table:
        counts = counts or checked_counts(count_with(table, spec))
        impacts = [disparate_impact(counts, by, reference=references.get(by[0])) for by in tables]
        edges = bin_edges(table, [name for name in names if name not in (*declared, *spec.categorical)], spec)
        parts = [[_measure(part, impact) for impact in impacts] for part in feature_counts(table, counts, names, edges)]
    measured = [np.concatenate(each, axis=1) for each in zip(*parts, strict=True)]
    return RootCauses(tuple(Causes.of(counts, *pair, names) for pair in zip(impacts, measured, strict=True)))


@dataclass(frozen=True, eq=False, repr=False)
class Causes(Result):
    """One attribute's gap: the rate of its lowest group less the reference's."""

    attribute: str
    reference: str | None
    disadvantaged: str | None
    gap: float | None
    verdict: str
    """The attribute's. Shares of a gap that is not significant are shares of noise."""
    label_gap: float | None
    """The gap between the same groups in the label, among labeled rows."""
    model_gap: float | None
    """What the decisions add to it there."""
    features: pd.DataFrame
    """`proxy` is Cramér's V with the attribute. `explained` is how much of the gap goes when that feature alone
    is held equal, so the shares of related features overlap. The largest share comes first."""
    by_group: pd.DataFrame
    """The same for every group against the reference."""

    @classmethod
    def of(cls, counts: AnyCounts, impact: Impact, measured: np.ndarray, features: Sequence[str]) -> Causes:
        (name,), compared, (proxy, remaining) = impact.by, impact.comparisons, measured
        gaps = np.where(compared.tested, compared.rates.rate - compared.base, np.nan)
        columns = {
            "feature": np.repeat(np.array(features, object)[:, None], len(gaps), axis=1),
            "proxy": proxy,
            "gap": np.broadcast_to(gaps, proxy.shape),
            "explained": gaps - remaining,
            "explained_share": divide(gaps - remaining, gaps),
        }
        obstacles = {
            "there is no gap to account for": np.isnan(columns["gap"]) | (columns["gap"] == 0),
            "the feature separates the group from the reference, so its part cannot be told": np.isnan(remaining),
        }
        columns["reason"] = frames.first_reason(obstacles)
        feature, group = np.nonzero(np.broadcast_to(compared.tested, proxy.shape))
        by_group = frames.frame(compared.rates.names.take(group), {k: v[feature, group] for k, v in columns.items()})

        lowest, label_gap, model_gap = impact.lowest, None, None
        shown = {k: v[:, compared.pairing.reference[0] if lowest is None else lowest] for k, v in columns.items()}
        order = np.lexsort((-shown["proxy"], -np.nan_to_num(shown["explained_share"], nan=np.inf)))
        ranking = frames.frame(pd.DataFrame(), {k: v[order] for k, v in shown.items() if k != "gap"})
        reference = (impact.reference or {}).get(name)
        if lowest is None:
            return cls(name, reference, None, None, impact.verdict, None, None, ranking, by_group)
        if counts.spec.label:
            errors = error_rates(counts, name, reference=reference).groups
            label_gap, model_gap = (frames.number(errors[column].iat[lowest]) for column in ("label_gap", "model_gap"))
        level = compared.rates.names[name].iat[lowest]
        return cls(name, reference, level, float(gaps[lowest]), impact.verdict, label_gap, model_gap, ranking, by_group)

    def as_report(self) -> ReportData:
        return RootCauses((self,)).as_report()

    @property
    def proxies(self) -> pd.DataFrame:
        """`features`, with the closest stand-in for the attribute first."""
        return self.features.sort_values("proxy", ascending=False, kind="stable", ignore_index=True)


@dataclass(frozen=True, eq=False, repr=False)
class RootCauses(Result):
    section = "root_causes"

    attributes: tuple[Causes, ...]

    def __getitem__(self, attribute: str) -> Causes:
        return {causes.attribute: causes for causes in self.attributes}[attribute]


def _measure(counts: AnyCounts, impact: Impact) -> np.ndarray:
    """The proxy strength and the gap that remains, as [2, feature, group], for the features in `counts`."""
    members, pooled = Membership.of(counts, impact.by, within=KEYS), impact.comparisons
    hits, misses = (members.totals(side).mass for side in (members.cells.favorable, ~members.cells.favorable))
    group = members.positions_in(pooled.rates.names)
    feature, value = members.numbered([FEATURE]), members.numbered(KEYS)
    shape = (feature.max() + 1, len(pooled.rates))
    mass, rate = np.where(pooled.rates.known[group], hits + misses, 0.0), np.nan_to_num(divide(hits, hits + misses))

    def total(values: np.ndarray) -> np.ndarray:
        return np.bincount(feature * shape[1] + group, values, shape[0] * shape[1]).reshape(shape)

    seen = np.where(pooled.rates.known, pooled.rates.population * pooled.rates.rate, 0)
    require_unchanged(np.allclose(total(mass * rate), seen, rtol=1e-9, atol=0))

    # The difference in rates within each bin, averaged with the weights that least squares would give.
    anchor = mass * pooled.pairing.is_reference[group]
    other, other_hits = np.bincount(value, anchor)[value], np.bincount(value, anchor * rate)[value]
    weight, sizes = np.nan_to_num(divide(mass * other, mass + other)), total(mass)
    remaining = divide(total(weight * (rate - np.nan_to_num(divide(other_hits, other)))), total(weight))
    remaining[total(weight) < _LEAST_OVERLAP * np.minimum(sizes, sizes[:, [pooled.pairing.reference[0]]])] = np.nan

    # Cramér's V with Bergsma's correction, without which a feature with many values looks like a proxy.
    in_bin = np.bincount(value, mass)[value]
    phi2 = total(np.nan_to_num(divide(mass**2, in_bin * sizes[feature, group]))).sum(axis=1) - 1
    columns, rows = np.rint(total(np.nan_to_num(divide(mass, in_bin))).sum(axis=1)) - 1, (sizes > 0).sum(axis=1) - 1
    independent = pooled.rates.n if pooled.rates.people is None else pooled.rates.effective_n
    df = max(independent[pooled.rates.known].sum() - 1, 1)
    room = np.maximum(np.minimum(columns - columns**2 / df, rows - rows**2 / df), 0)
    proxy = np.sqrt(np.clip(np.nan_to_num(divide(phi2 - rows * columns / df, room)), 0, 1))
    proxy[rows < 1] = np.nan
    return np.array([np.broadcast_to(proxy[:, None], shape), remaining])
