"""Give meaning to an attribute's raw values: merge spellings, recode, order and bin them."""

from __future__ import annotations

import math
import re
from collections import Counter
from functools import partial
from itertools import pairwise

import numpy as np

from sparkfair.counts.attribute import Attribute, Level, span_name
from sparkfair.engines.tally import NUMERIC_SHARE, Coded
from sparkfair.errors import DataError, values_seen
from sparkfair.meaning.numbers import Numbers
from sparkfair.options.spec import Spec
from sparkfair.spark.sql import identifier
from sparkfair.stats.arrays import equal_shares
from sparkfair.stats.grouping import code_type
from sparkfair.values import MISSING, Key, folded, name_of

MOST_CATEGORIES = 32
DEFAULT_BINS = 5

_AGE_WORDS = {"age", "ages", "âge", "alder", "ålder", "alter", "edad", "età", "idade", "leeftijd", "wiek"}
_YOUNGEST, _OLDEST = 14, 110  # lists of codes start lower: at 0, 1, 10 or 11
_AGE_STEPS = (1, 5, 10)
_FEWEST_STEPPED_AGES, _FEWEST_SCATTERED_AGES = 5, 15
_MOST_AGE_ROWS = 10


def interpret(name: str, column: Coded, people: np.ndarray, spec: Spec) -> tuple[Attribute, np.ndarray]:
    """The attribute, and the level of each raw value. `people` counts analyzed rows by raw value."""
    key_in = partial(spec.key, name)
    recode, is_missing = {key_in(raw): new for raw, new in spec.recode.get(name, ())}, spec.missing_test(name)
    members: dict[Key, list[int]] = {}
    for position, value in enumerate(column.values):
        key = key_in(value)
        on_grid = column.digits and isinstance(key, int | float)  # the marks are gone, and a point may equal one
        key = None if is_missing(key) and not on_grid else key_in(recode[key]) if key in recode else key
        members.setdefault(key, []).append(position)
    known: list[Key] = [key for key in members if key is not None]
    numeric, bins = _is_numeric(name, known, column, spec), spec.bins.get(name)
    if not numeric and (ages := _few_ages(name, known, spec)):
        numeric, bins = True, _rows_for_ages(ages, name in spec.strata)
    counted = people.tolist()
    sizes = {key: sum(counted[i] for i in positions) for key, positions in members.items()}
    keys = _in_order(name, [key for key in members if key is not None and sizes[key]], members, column, spec)
    if sizes.get(None):
        keys.append(None)

    new_names = {key_in(new): new for new in recode.values()}
    levels, level_of = [], np.zeros(len(column.values), code_type(len(keys)))
    for index, key in enumerate(keys):
        positions = sorted(members[key], key=lambda i: (-counted[i], repr(column.values[i])))
        spellings = tuple(column.values[i] for i in positions)
        written = key if numeric or key is None else new_names.get(key, spellings[0])
        levels.append(Level(name_of(written), key, spellings))
        level_of[positions] = index

    def left_out_name(key: Key) -> str | None:
        spellings = sorted(name_of(column.values[i]) for i in members[key])
        return None if key is None or sizes[key] else new_names.get(key, spellings[0])

    sized = np.array([sizes[key] for key in keys], np.int64)
    bin_of, bin_names = _bins(tuple(levels), sized, numeric, bool(column.digits), bins)
    attribute = Attribute(
        name=name,
        levels=tuple(levels),
        left_out=() if numeric else tuple(sorted(filter(None, map(left_out_name, members)))),
        people=sized,
        ordered=numeric or name in spec.ordered,
        numeric=numeric,
        text=column.text,
        digits=column.digits,
        edges=spec.edges(name),
        missing_keys=tuple(sorted(spec.missing_keys(name), key=repr)),
        unknown_words=spec.unknown_words(name),
        form=spec.form(name),
        column=".".join(map(identifier, name.split("."))) if name in spec.nested else identifier(name),
        bin_of=bin_of,
        bin_names=bin_names,
    )
    return attribute, level_of


def _is_numeric(name: str, keys: list[Key], column: Coded, spec: Spec) -> bool:
    if name in spec.categorical or name in spec.recode or spec.ordered.get(name):
        return False
    numbers = [
        key for key in keys if isinstance(key, int | float) and (math.isfinite(key) or (column.digits and key < 0))
    ]
    declared = name in spec.ordered or name in spec.bins or column.digits is not None
    many, fractions = len(numbers) > MOST_CATEGORIES, any(number % 1 for number in numbers)
    measured = many or fractions if name in spec.protected else many and fractions  # job codes are strata, not sizes
    if not declared and not (measured and len(numbers) >= NUMERIC_SHARE * len(keys)):
        return False
    if len(numbers) < len(keys):
        words = sorted(set(keys) - set(numbers), key=str)
        raise DataError(
            f"{name!r} is read as a number on a scale, but it also holds {values_seen(words, 5)}. List such values "
            "in `missing`, declare the column `categorical`, or give the order of its values in `ordered`."
        )
    return True


def _few_ages(name: str, keys: list[Key], spec: Spec) -> list[int]:
    """The values of an undeclared column of few whole numbers, in order, if they are ages and not codes."""
    if name not in spec.protected or name in spec.categorical or name in spec.recode or name in spec.ordered:
        return []
    ages = sorted(int(key) for key in keys if isinstance(key, int | float) and math.isfinite(key) and not key % 1)
    if len(ages) < len(keys) or set(ages) <= {0, 1}:  # words, or a flag such as `age_over_40`
        return []
    return ages if names_an_age(name) or _run_like_ages(ages) else []


def names_an_age(name: str) -> bool:
    spaced = re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name)
    return not _AGE_WORDS.isdisjoint(re.split(r"[\W_]+", folded(spaced)))


def _run_like_ages(numbers: list[int]) -> bool:
    """Whether the numbers lie within an adult's life, and are many or mostly one usual step apart."""
    if len(numbers) < _FEWEST_STEPPED_AGES or numbers[0] < _YOUNGEST or numbers[-1] > _OLDEST:
        return False
    steps = Counter(high - low for low, high in pairwise(numbers))
    evenly = max(steps[step] for step in _AGE_STEPS) >= 2 / 3 * steps.total()
    return evenly or len(numbers) >= _FEWEST_SCATTERED_AGES


def _rows_for_ages(ages: list[int], stratum: bool) -> int:
    """Ages that stand for bands keep a row each, since "20–30" would misname the twenties and thirties."""
    banded = math.gcd(*(high - low for low, high in pairwise(ages))) > 1
    return len(ages) if stratum or banded or len(ages) <= _MOST_AGE_ROWS else DEFAULT_BINS


def _in_order(name: str, keys: list[Key], members: dict[Key, list[int]], column: Coded, spec: Spec) -> list[Key]:
    def raw_keys(key: Key) -> list[Key]:
        return [spec.key(name, column.values[i]) for i in members[key]]

    if order := spec.ordered.get(name):
        rank = {spec.key(name, value): position for position, value in enumerate(order)}
        ranks = {key: [rank[k] for k in (key, *raw_keys(key)) if k in rank] for key in keys}
        if unranked := [column.values[members[key][0]] for key in keys if not ranks[key]]:
            raise DataError(f"The order of {name!r} lacks {values_seen(unranked)}. Add them to it, or to `missing`.")
        return sorted(keys, key=lambda key: min(ranks[key]))
    if name in spec.recode:  # named codes keep the order of the codes
        return sorted(keys, key=lambda key: min(map(_numbers_first, raw_keys(key))))
    return sorted(keys, key=_numbers_first)


def _numbers_first(key: Key) -> tuple[bool, Key]:
    return isinstance(key, str), key


def _bins(
    levels: tuple[Level, ...],
    people: np.ndarray,
    numeric: bool,
    rounded: bool,
    bins: int | tuple[float, ...] | None,
) -> tuple[np.ndarray, tuple[str, ...]]:
    known = [level.key for level in levels if level.key is not None]
    if not numeric or not known:
        return np.arange(len(levels)), tuple(level.name for level in levels)
    if isinstance(bins, tuple):
        # Named after the edges alone, so that the names are the same on every day's data.
        whole = not rounded and all(float(number).is_integer() for number in (*known, *bins))  # type: ignore[arg-type]
        inner = [
            f"{name_of(low)}–{name_of(high - 1)}"
            if whole and 0 <= low < high - 1
            else f"{name_of(low)} to under {name_of(high)}"
            for low, high in pairwise(bins)
        ]
        every = [f"under {name_of(bins[0])}", *inner, f"{name_of(bins[-1])} and over"]
        meant = Numbers(edges=bins).read(known)
        used, bin_of = np.unique(np.searchsorted(bins, meant, side="right"), return_inverse=True)
        names = [every[i] for i in used]
    else:
        bin_of = equal_shares(people[: len(known)], bins or DEFAULT_BINS)
        starts = np.flatnonzero(np.diff(bin_of, prepend=-1, append=-1))
        names = [span_name(levels, rounded, first, after - 1) for first, after in pairwise(starts.tolist())]
    if len(known) < len(levels):
        return np.append(bin_of, len(names)), (*names, MISSING)
    return bin_of, tuple(names)
