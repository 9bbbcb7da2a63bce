"""`sf.bootstrap`: a percentile interval for any metric, by resampling counts and not rows."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from numbers import Integral
from typing import Any

import numpy as np
import pandas as pd

from sparkfair.checks import check_range
from sparkfair.counts import AnyCounts, check_counted
from sparkfair.errors import DataError, LimitError, OptionError, SparkfairError, unknown
from sparkfair.impact import frames
from sparkfair.impact.criteria import Criteria
from sparkfair.impact.membership import Membership
from sparkfair.impact.metrics import METRICS, OF_RATES, GroupTotals
from sparkfair.impact.rates import Rates
from sparkfair.impact.references import Pairing
from sparkfair.impact.resamples import resampled_counts, resampled_totals, totals_by_kind

MOST_SAMPLES = 100_000_000
_DEFAULT_DRAWS = 2_000_000


def bootstrap(
    counts: AnyCounts,
    metric: str | Callable[[Any], Any] = "impact_ratio",
    *,
    by: str | Sequence[str] | None = None,
    resamples: int | None = None,
    confidence: float = 0.95,
    reference: Any = None,
    seed: int = 0,
) -> Bootstrap:
    """The interval that resampling the rows with replacement would give.

    Args:
        counts: From `sf.count`.
        metric: A name from `METRICS`, or a function that gives a number, a sequence, a dict or a Series. With
            `by` the function takes `GroupTotals`. Without, it takes `Counts`, so it can run any analysis.
        by: The groups. For a named metric the default is the intersection of the protected attributes.
        resamples: By default 10,000 (1,000 for a function), and down to 200 for a very large table.
        confidence: The interval's level.
        reference: As in `disparate_impact`.
        seed: The same seed and counts give the same interval.
    """
    check_counted(counts)
    criteria = Criteria.of(confidence=confidence, reference=reference)
    check_range("seed", seed, "a whole number of 0 or more", 0, np.inf, Integral)
    if not callable(metric) and not (isinstance(metric, str) and metric in METRICS):
        raise OptionError(unknown("metric", metric, METRICS))
    random, name = np.random.default_rng(seed), getattr(metric, "__name__", "metric") if callable(metric) else metric

    if callable(metric) and by is None:
        if counts.spec.probabilities:
            raise OptionError("Counts with `probabilities` are resampled by group: give `by`.")
        whole = counts.marginal(counts.spec.attributes)
        point = _figures(metric(whole))
        size = _resamples(resamples, 1_000, len(whole.tally), len(point))
        samples = _evaluated(metric, resampled_counts(whole, size, random), point)
        return Bootstrap.of(name, _names(point), point.to_numpy(), samples, confidence)

    if isinstance(metric, str) and metric not in (*OF_RATES, "precision") and (obstacle := counts.label_obstacle()):
        raise DataError(f"The {metric} is undefined, as {obstacle}. Label the others too.")
    members = Membership.of(counts, by)
    totals = totals_by_kind(members, by_label=callable(metric) or metric not in OF_RATES)
    pairing = Pairing.of(Rates.among(members, members.cells.favorable), criteria)
    position = next(map(int, np.flatnonzero(pairing.is_reference)), None)
    seen = GroupTotals(totals.mass, members.names, position, ~members.missing)
    with np.errstate(divide="ignore", invalid="ignore"):
        given = metric(seen) if callable(metric) else METRICS[metric](seen)
        point = _figures(given)
        size = _resamples(resamples, 1_000 if callable(metric) else 10_000, totals.mass.size, len(point))
        batches = resampled_totals(totals, members, size, random)
        if callable(metric):
            each = (replace(seen, cells=cells) for batch in batches for cells in batch.swapaxes(0, 1))
            samples = _evaluated(metric, each, point)
        else:
            samples = np.concatenate([METRICS[metric](replace(seen, cells=b)) for b in batches]).reshape(size, -1)
    per_group = not isinstance(given, Mapping | pd.Series) and np.shape(given) == (len(members.names),)
    return Bootstrap.of(name, members.names if per_group else _names(point), point.to_numpy(), samples, confidence)


@dataclass(frozen=True, eq=False, repr=False)
class Bootstrap(frames.Printed):
    metric: str
    table: pd.DataFrame
    """A row for each figure: its group or name, `estimate`, `low`, `high`, `standard_error`, how many resamples
    left it `undefined` (they are not in its interval), and the `reason` if it has no interval."""
    samples: np.ndarray
    """A row for each resample and a column for each figure."""
    confidence: float

    @classmethod
    def of(cls, metric: str, names: pd.DataFrame, point: np.ndarray, samples: np.ndarray, level: float) -> Bootstrap:
        ordered, defined = np.sort(samples.T), np.count_nonzero(~np.isnan(samples), axis=0)  # NaN sorts last
        last, figure = np.maximum(defined - 1, 0), np.arange(len(point))
        outer = np.floor(last * (1 - level) / 2).astype(int)
        obstacles = {
            "the metric is undefined for the data": np.isnan(point),
            "most resamples leave it undefined": 2 * defined < len(samples),
            "it is the same in every resample, which says nothing of its error": ordered[:, 0] == ordered[figure, last],
        }
        blank = np.where(np.any(list(obstacles.values()), axis=0), np.nan, 1.0)
        with np.errstate(invalid="ignore", divide="ignore"):
            spread = np.nansum((samples - np.nansum(samples, axis=0) / defined) ** 2, axis=0) / last
        columns = {
            "estimate": point,
            "low": ordered[figure, outer] * blank,
            "high": ordered[figure, last - outer] * blank,
            "standard_error": np.sqrt(np.where(np.isinf(samples).any(axis=0), np.inf, spread)) * blank,
            "undefined": len(samples) - defined,
            "reason": frames.first_reason(obstacles),
        }
        return cls(metric, frames.frame(names, columns), samples, level)

    @property
    def estimate(self) -> float | None:
        """The value of a metric that is a single figure."""
        return frames.number(self._only("estimate"))

    @property
    def interval(self) -> tuple[float, float] | None:
        """The interval of a metric that is a single figure."""
        return None if self._only("reason") else (float(self._only("low")), float(self._only("high")))

    def __str__(self) -> str:
        heading = f"{self.metric}: {100 * self.confidence:g}% intervals from {len(self.samples):,} resamples"
        return f"{heading}\n{frames.text(self.table, len(self.table.columns), [])}"

    def to_dict(self) -> dict[str, Any]:
        facts = {"metric": self.metric, "confidence": self.confidence, "resamples": len(self.samples)}
        return {**facts, "table": frames.records(self.table)}

    def _only(self, column: str) -> Any:
        if len(self.table) != 1:
            raise OptionError(f"This metric has {len(self.table):,} figures: read them from `table`.")
        return self.table[column].iat[0]


def _resamples(asked: int | None, default: int, cells: int, figures: int) -> int:
    size = max(200, min(default, _DEFAULT_DRAWS // max(cells, 1))) if asked is None else asked
    check_range("resamples", size, "a whole number of 2 or more", 2, np.inf, Integral)
    if size * figures > MOST_SAMPLES:
        raise LimitError(f"{size:,} resamples of {figures:,} figures are over {MOST_SAMPLES:,} values. Ask for fewer.")
    return size


def _figures(value: Any) -> pd.Series:
    try:
        return pd.Series(value if isinstance(value, Mapping | pd.Series) else np.atleast_1d(value), dtype=float)
    except (TypeError, ValueError):
        raise OptionError(f"A metric gives a number, or a sequence, dict or Series of them, not {value!r}.") from None


def _names(point: pd.Series) -> pd.DataFrame:
    single = len(point) == 1 and isinstance(point.index, pd.RangeIndex)
    return pd.DataFrame() if single else pd.DataFrame({"figure": list(map(str, point.index))})


def _evaluated(metric: Callable[[Any], Any], resamples: Iterable[Any], point: pd.Series) -> np.ndarray:
    def figures(resample: Any) -> np.ndarray:
        try:
            value = metric(resample)
        except (SparkfairError, LookupError, ArithmeticError):  # it ran on the data, so a group is absent or empty
            value = None
        if isinstance(value, Mapping | pd.Series):
            return _figures(value).reindex(point.index).to_numpy()
        found = np.array(value, float, ndmin=1)
        return found if found.shape == point.shape else np.full(len(point), np.nan)

    return np.array([figures(resample) for resample in resamples])
