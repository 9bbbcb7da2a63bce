"""Stop and ask about a value that may be real, or may be a code. Guessing either way would change a verdict."""

from __future__ import annotations

import re
from collections.abc import Collection, Mapping, Sequence

import numpy as np

from sparkfair.counts.counts import Counts
from sparkfair.counts.levels import names_an_age
from sparkfair.engines.tally import numbers_of
from sparkfair.errors import DataError, listing
from sparkfair.options.spec import Spec
from sparkfair.text import counted
from sparkfair.values import Key, Value, name_of

_BARE_NA = ("na", "n.a.", "n.a")
_TOTAL = re.compile(r"(grand |sub-?)?totals?:?")
_TOTAL_IN_A_SUMMARY = re.compile(
    r"(grand |sub-?)?totals?\b.*|.* total|all|all (races|sexes|ages|groups|applicants)|overall|both sexes"
)
_CODE = re.compile(r"7{2,}|8{2,}|9+[6-9]|-[1-9]|-(7+|8+|9+[6-9])")
_REPEATED_DIGIT = re.compile(r"([1-9])\1{2,}")
_OLDEST = 125
_END, _STEPS_APART = 6, 10
"""A value stands apart if it is this many times further out than the outermost few others are from each other."""


def refuse_doubts(counts: Counts) -> None:
    spec = counts.spec
    for name in spec.keys:
        if name not in counts.tally.columns or name == spec.design or name == spec.score:
            continue
        settled = spec.missing_keys(name) | spec.real_keys(name)
        values = {
            key: value for value in counts.tally.columns[name].values if (key := spec.key(name, value)) not in settled
        }
        _refuse_totals(name, values, spec)
        doubtful = [values[key] for key in _BARE_NA if key in values and name not in spec.strata]
        if name in spec.attributes and counts.attribute(name).numeric:
            doubtful += _codes_in(name, counts, settled)
        refuse_doubtful(name, doubtful)
    if counts.rows.missing_outcome and counts.cells.favorable.all() and not spec.unfavorable and spec.cutoff is None:
        raise DataError(
            f"{spec.decision!r} is either favorable or blank ({counted(counts.rows.missing_outcome, 'row')}). If a "
            "blank means the unfavorable outcome, set `unfavorable` to ''. Otherwise there is nothing to compare."
        )


def refuse_doubtful(name: str, values: Sequence[Value]) -> None:
    if written := [name_of(value) for value in values]:
        raise DataError(
            f"{name!r} holds {listing(written, 5)}, which may be real or may mean that the value is not known. "
            f"Say which: list it in `missing` or in `known`, as in `missing={ {name: written[:5]} }`."
        )


def _codes_in(name: str, counts: Counts, settled: Collection[Key]) -> list[float]:
    """A code in the analyzed rows stops the count. Those of other rows are named too, to be settled at once."""

    def among(numbers: np.ndarray) -> set[float]:
        is_age = name in counts.spec.protected and names_an_age(name)
        return {code for code in likely_codes(numbers.tolist(), is_age) if code not in settled}

    if found := among(counts.attribute(name).numbers):
        every, _ = numbers_of(counts.tally.columns[name], name, counts.spec)
        found |= among(np.unique(every[np.isfinite(every)]))
    return sorted(found)


def _refuse_totals(name: str, values: Mapping[Key, Value], spec: Spec) -> None:
    pattern = _TOTAL_IN_A_SUMMARY if spec.frequency else _TOTAL
    totals = [value for key, value in values.items() if isinstance(key, str) and pattern.fullmatch(key)]
    if totals and name in spec.attributes and len(totals) < len(values):
        raise DataError(
            f"{name!r} holds {listing(totals, 5)}, so some rows look like totals of the others, and people would be "
            "counted twice. Leave those rows out or, if it is a real group, list it in `known`."
        )


def likely_codes(numbers: list[float], is_age: bool = False) -> list[float]:
    """Of distinct numbers in order, those that no age can be, or that look like a code and lie far from the rest."""
    codes = [x for x in numbers if _CODE.fullmatch(name_of(x))]
    repeated = [x for x in numbers if _REPEATED_DIGIT.fullmatch(name_of(x))]
    suspects = {*codes, *repeated}
    others = [x for x in numbers if x not in suspects]
    found = {x for x in numbers if is_age and not 0 <= x <= _OLDEST and _whole_years(numbers)}
    if len(others) > 1:
        low, high = others[0], others[-1]
        found |= {x for x in suspects if x < 0 <= low or not 2 * low - high <= x <= 2 * high - low}
        # A bounded scale, such as a credit score, ends sharply, so a code can lie well within its width of the end.
        below, above = (_STEPS_APART * np.median(np.diff(end)) for end in (others[:_END], others[-_END:]))
        found |= {x for x in repeated if not low - below <= x <= high + above}
    return sorted(found)


def _whole_years(numbers: list[float]) -> bool:
    """Not an age in months or days, such as an account's."""
    return 2 * sum(0 <= x <= _OLDEST for x in numbers) > len(numbers) and sum(x > _OLDEST for x in numbers) <= 5
