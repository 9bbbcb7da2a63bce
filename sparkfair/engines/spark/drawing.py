"""Draw exact sizes on Spark without sorting any stratum.

Each row has a random priority, and a stratum gives its n lowest. The n-th lowest is all but sure to
lie in a band of about 15√n rows around its expected place. So rows below the band are only counted,
and only the band is ranked. The sample is then a filter on the priority.
"""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from sparkfair.engines.dataset import MAX_STRATA, Strata
from sparkfair.engines.refusals import bad_key
from sparkfair.errors import require_unchanged
from sparkfair.spark.plans import frozen, is_plain_scan, is_small_scan
from sparkfair.spark.sql import identifier, literal
from sparkfair.spark.transfer import fetch, literal_table

_STRATUM, _PRIORITY, _LOW, _HIGH, _SIZE, _REPEATS = (
    f"__sparkfair_{name}" for name in ("stratum", "priority", "low", "high", "size", "repeats")
)
_LOWEST, _HIGHEST = -(2**63), 2**63 - 1
_FEW_ROWS, _FEW_STRATA = 200_000, 16
_LOG_MISS = 28  # a stratum's cut-off misses its band with probability under 2·exp(−28), about 1e-12


def strata_of(frame: DataFrame, names: Sequence[str], key: Sequence[str], seed: int) -> Strata:
    if not is_plain_scan(frame):
        frame = frozen(frame)
    stratum = _hash([identifier(name) for name in names], 0)
    null = " OR ".join(f"{identifier(name)} IS NULL" for name in names) or "FALSE"
    marked = frame.selectExpr(f"{stratum} AS {_STRATUM}", f"int({null}) AS nulls")
    counted = (marked.coalesce(1) if is_small_scan(frame) else marked).groupBy(_STRATUM, "nulls").count()
    table = fetch(counted.limit(MAX_STRATA + 1)).sort_by(_STRATUM)
    ids, rows = table[_STRATUM].to_pylist(), table["count"].to_numpy()

    def take(sizes: np.ndarray, added: Mapping[str, list[Any]]) -> DataFrame:
        shares = dict(zip(ids, zip(sizes.tolist(), rows.tolist(), strict=True), strict=True))
        return take_exactly(frame, stratum, shares, key=key, seed=seed, added=added)

    return Strata(ids, rows, table["nulls"].to_numpy() > 0, take)


def take_exactly(
    frame: DataFrame,
    stratum: str,
    shares: Mapping[int, tuple[int, int]],
    *,
    key: Sequence[str] = (),
    seed: int = 0,
    added: Mapping[str, list[Any]] | None = None,
) -> DataFrame:
    """Take n of the N rows of each stratum, where `shares` maps a value of the SQL `stratum` to (n, N), n > 0.

    Other strata are left out. `added` names new columns, with a value for each entry of `shares`.
    """
    names, strata, added = frame.columns, list(shares), added or {}
    sizes, rows = np.array(list(shares.values())).T
    columns = [identifier(name) for name in key]
    # With the stratum in the hash, strata are drawn independently even if they share keys.
    priority = f"xxhash64({_hash(columns or ['monotonically_increasing_id()'], seed)}, {_STRATUM})"
    if key:  # a row with no key comes first, where it cannot go unnoticed
        priority = f"if({' AND '.join(f'{column} IS NULL' for column in columns)}, {_LOWEST}L, {priority})"
    frame = frame.selectExpr("*", f"CAST({stratum} AS BIGINT) AS {_STRATUM}")
    frame = frame.selectExpr("*", f"{priority} AS {_PRIORITY}")
    low, high = _band(sizes, rows)
    candidates = _up_to(frame, strata, high, {_LOW: low, _SIZE: sizes.tolist()})
    if not key:  # row numbers can differ from one scan to the next
        candidates = frozen(candidates)
        frame = candidates.drop(_LOW, _SIZE)
    extras = {f"__sparkfair_{i}": values for i, values in enumerate(added.values())}
    cutoffs = _cutoffs_of_few(candidates, strata, sizes) if sizes.sum() + 200 * len(sizes) <= _FEW_ROWS else None
    sample = _up_to(frame, strata, cutoffs or _cutoffs(candidates, strata, key), extras)
    return sample.drop(_STRATUM, _PRIORITY).toDF(*names, *added)


def _hash(columns: Sequence[str], seed: int) -> str:
    # xxhash64 skips nulls, so without the flags (null, a) and (a, null) would be one value.
    terms = [f"isnull({column}), {column}" for column in columns] if len(columns) > 1 else columns
    return f"xxhash64({', '.join([f'{seed}L', *terms])})"


def _band(sizes: np.ndarray, rows: np.ndarray) -> tuple[list[int], list[int]]:
    """The priorities between which each cut-off lies, by Chernoff's bounds on the rows below them."""
    spread = np.sqrt(2 * _LOG_MISS * sizes)
    low, high = (sizes - spread) / rows, (sizes + spread + 2 * _LOG_MISS) / rows

    def priorities(shares: np.ndarray) -> list[int]:
        return [min(_LOWEST + int(share * 2**64), _HIGHEST) for share in np.where(sizes < rows, shares.clip(0), 1)]

    return priorities(low), priorities(high)


def _cutoffs_of_few(candidates: DataFrame, strata: list[int], sizes: np.ndarray) -> list[int] | None:
    """Rank a small sample's priorities here, which spares the shuffles. None if anything is amiss."""
    table = fetch(candidates.select(_STRATUM, _PRIORITY).limit(4 * _FEW_ROWS))
    table = table.sort_by([(_STRATUM, "ascending"), (_PRIORITY, "ascending")])
    stratum, priority = table[_STRATUM].to_numpy(), table[_PRIORITY].to_numpy()
    last = np.searchsorted(stratum, strata) + sizes - 1
    complete = len(table) < 4 * _FEW_ROWS and (last < np.searchsorted(stratum, strata, side="right")).all()
    return priority[last].tolist() if complete and np.diff(priority).all() and _LOWEST not in priority else None


def _cutoffs(candidates: DataFrame, strata: list[int], key: Sequence[str]) -> list[int]:
    """The highest priority that each stratum takes."""
    faulty = "FALSE"
    if key:
        by_key = candidates.groupBy(_STRATUM, _PRIORITY, _LOW, _SIZE, *map(identifier, key))
        candidates = by_key.agg(F.expr(f"count(1) > 1 AS {_REPEATS}"))
        faulty = f"max({_REPEATS} OR {_PRIORITY} = {_LOWEST}L)"
    places = candidates.groupBy(_STRATUM, _SIZE, F.greatest(_PRIORITY, _LOW).alias("place"))
    counted = places.agg(F.expr("count(1) AS people"), F.expr(f"{faulty} AS faulty"))
    ranked = counted.selectExpr("*", f"sum(people) OVER (PARTITION BY {_STRATUM} ORDER BY place) AS taken")
    totals = F.expr(f"max(if(taken = {_SIZE}, place, NULL)) AS cutoff"), F.expr("max(faulty) AS faulty")
    found = fetch(ranked.groupBy(_STRATUM).agg(*totals)).to_pydict()
    cutoff = {s: place for s, place in zip(found[_STRATUM], found["cutoff"], strict=True) if place is not None}
    missed, repeats = len(cutoff) < len(strata), any(found["faulty"])
    if key and (missed or repeats):
        raise bad_key(key, "" if repeats else ", or the data is changing")
    require_unchanged(not missed)
    return [cutoff[stratum] for stratum in strata]


def _up_to(frame: DataFrame, strata: list[int], highest: list[int], added: Mapping[str, list[Any]]) -> DataFrame:
    """The rows up to each stratum's `highest` priority, with the stratum's values of some `added` columns."""
    columns = {_HIGH: highest, **added}
    if len(strata) > _FEW_STRATA:
        frame = frame.join(F.broadcast(literal_table(frame.sparkSession, {_STRATUM: strata, **columns})), _STRATUM)
    else:  # a broadcast is a job of its own
        frame = frame.selectExpr("*", *(f"{_looked_up(strata, own)} AS {name}" for name, own in columns.items()))
    return frame.where(f"{_PRIORITY} <= {_HIGH}").drop(_HIGH)


def _looked_up(strata: list[int], values: list[Any]) -> str:
    pairs = (f"{x}L" if type(x) is int else literal(x) for pair in zip(strata, values, strict=True) for x in pair)
    return f"try_element_at(map({', '.join(pairs)}), {_STRATUM})"
