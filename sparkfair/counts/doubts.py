"""Stop and ask about a value that may be real, or may be a code. Guessing either way would change a verdict."""

from __future__ import annotations

import re
from collections.abc import Mapping, Sequence

from sparkfair.counts.counts import Counts
from sparkfair.counts.levels import names_an_age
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
_OLDEST = 125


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
        if name in spec.protected and counts.attribute(name).numeric:
            numbers = counts.attribute(name).numbers.tolist()
            doubtful += [name_of(code) for code in likely_codes(numbers, names_an_age(name)) if code not in settled]
        refuse_doubtful(name, doubtful)
    if counts.rows.missing_outcome and counts.cells.favorable.all() and not spec.unfavorable and spec.cutoff is None:
        raise DataError(
            f"{spec.decision!r} is either favorable or blank ({counted(counts.rows.missing_outcome, 'row')}). If a "
            "blank means the unfavorable outcome, set `unfavorable` to ''. Otherwise there is nothing to compare."
        )


def refuse_doubtful(name: str, values: Sequence[Value]) -> None:
    if values:
        raise DataError(
            f"{name!r} holds {listing(values, 5)}, which may be real or may mean that the value is not known. "
            "Say which: list it in `missing` or in `known`."
        )


def _refuse_totals(name: str, values: Mapping[Key, Value], spec: Spec) -> None:
    pattern = _TOTAL_IN_A_SUMMARY if spec.frequency else _TOTAL
    totals = [value for key, value in values.items() if isinstance(key, str) and pattern.fullmatch(key)]
    if totals and name in spec.attributes and len(totals) < len(values):
        raise DataError(
            f"{name!r} holds {listing(totals, 5)}, so some rows look like totals of the others, and people would be "
            "counted twice. Leave those rows out or, if it is a real group, list it in `known`."
        )


def likely_codes(numbers: list[float], is_age: bool = False) -> list[float]:
    """The numbers that no age can be, or that look like a code and lie far from all the others."""
    suspects = [x for x in numbers if _CODE.fullmatch(name_of(x))]
    others = [x for x in numbers if x not in suspects]
    found = {x for x in numbers if is_age and not 0 <= x <= _OLDEST and _whole_years(numbers)}
    if len(others) > 1:
        low, high = others[0], others[-1]
        found |= {x for x in suspects if x < 0 <= low or not 2 * low - high <= x <= 2 * high - low}
    return sorted(found)


def _whole_years(numbers: list[float]) -> bool:
    """Not an age in months or days, such as an account's."""
    return 2 * sum(0 <= x <= _OLDEST for x in numbers) > len(numbers) and sum(x > _OLDEST for x in numbers) <= 5
