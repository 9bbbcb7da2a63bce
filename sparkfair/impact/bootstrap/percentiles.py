"""`sf.bootstrap`: a percentile interval for any metric, by resampling counts and not rows."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from sparkfair.counts.counting import AnyCounts, on_counts
from sparkfair.errors import DataError, LimitError, OptionError, SparkfairError
from sparkfair.impact import frames
from sparkfair.impact.bootstrap.metrics import METRICS, OF_RATES, GroupTotals
from sparkfair.impact.bootstrap.resamples import resampled_counts, resampled_totals, totals_by_kind
from sparkfair.impact.membership import Membership
from sparkfair.impact.rates import Rates
from sparkfair.impact.references import Pairing
from sparkfair.options.analyses import Confidence, Criteria, Reference, Seed
from sparkfair.options.declared import Kind, Option, Options
from sparkfair.options.kinds import COLUMNS, choice, whole
from sparkfair.result import Result
from sparkfair.schema import BootstrapData

MOST_SAMPLES = 100_000_000
_DEFAULT_DRAWS = 2_000_000


_METRIC = Kind(
    lambda option, value: value if callable(value) else choice(*METRICS).read(option, value), "str | Callable"
)


class Metric(Options, kw_only=False):
    metric: Option[str | Callable[[Any], Any]] = Option(
        _METRIC,
        "a name from METRICS, or a function that gives a number, a sequence, a dict or a Series. With `by` the "
        "function takes GroupTotals. Without, it takes Counts, so it can run any analysis",
        "impact_ratio",
    )


class BootstrapOptions(Metric, Reference, Confidence, Seed):
    by: Option[str | Sequence[str] | None] = Option(COLUMNS, "an attribute, or several to cross; by default all")
    resamples: Option[int | None] = Option(
        whole(2), "by default 10,000 (1,000 for a function), and down to 200 for a very large table"
    )


@on_counts(BootstrapOptions)
def bootstrap(counts: AnyCounts, options: BootstrapOptions) -> Bootstrap:
    """The interval that resampling the rows with replacement would give."""
    metric, by, resamples, confidence = options.metric, options.by, options.resamples, options.confidence
    random, name = (
        np.random.default_rng(options.seed),
        getattr(metric, "__name__", "metric") if callable(metric) else metric,
    )

    if callable(metric) and by is None:
        if counts.spec.probabilities:
            raise OptionError("Counts with `probabilities` are resampled by group: give `by`.")
        joint = counts.marginal(counts.spec.attributes)
        point = _figures(metric(joint))
        size = _resamples(resamples, 1_000, len(joint.tally), len(point))
        samples = _evaluated(metric, resampled_counts(joint, size, random), point)
        return Bootstrap.of(name, _names(point), point.to_numpy(), samples, confidence)

    if isinstance(metric, str) and metric not in (*OF_RATES, "precision") and (obstacle := counts.label_obstacle()):
        raise DataError(f"The {metric} is undefined, as {obstacle}. Label the others too.")
    members = Membership.of(counts, by)
    totals = totals_by_kind(members, by_label=callable(metric) or metric not in OF_RATES)
    pairing = Pairing.of(Rates.among(members, members.cells.favorable), options.part(Criteria))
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
class Bootstrap(Result):
    section, form = "bootstrap", BootstrapData

    metric: str
    table: pd.DataFrame
    """A row for each figure: its group or name, `estimate`, `low`, `high`, `standard_error`, how many resamples
    left it `undefined` (they are not in its interval), and the `reason` if it has no interval."""
    samples: np.ndarray
    """A row for each resample and a column for each figure."""
    confidence: float
    by: tuple[str, ...]
    """The names in `table` that tell its rows apart."""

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
        return cls(metric, frames.frame(names, columns), samples, level, tuple(names))

    @property
    def resamples(self) -> int:
        return len(self.samples)

    @property
    def estimate(self) -> float | None:
        """The value of a metric that is a single figure."""
        return frames.number(self._only("estimate"))

    @property
    def interval(self) -> tuple[float, float] | None:
        """The interval of a metric that is a single figure."""
        return None if self._only("reason") else (float(self._only("low")), float(self._only("high")))

    def _only(self, column: str) -> Any:
        if len(self.table) != 1:
            raise OptionError(f"This metric has {len(self.table):,} figures: read them from `table`.")
        return self.table[column].iat[0]


def _resamples(asked: int | None, default: int, cells: int, figures: int) -> int:
    size = max(200, min(default, _DEFAULT_DRAWS // max(cells, 1))) if asked is None else asked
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
