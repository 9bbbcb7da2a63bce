"""Give meaning to the raw values of outcomes, labels, stages and scores."""

from __future__ import annotations

from typing import NoReturn

import numpy as np

from sparkfair.counts.tally import Coded, numbers_of
from sparkfair.errors import DataError, listing
from sparkfair.spec import Spec
from sparkfair.values import Value, key_of, name_of

FAVORABLE, UNFAVORABLE, ABSENT, NEITHER = 1, 0, -1, -2


def sides(name: str, column: Coded, spec: Spec) -> np.ndarray:
    """FAVORABLE, UNFAVORABLE, ABSENT or NEITHER for each raw value of a yes-or-no column."""
    if name == spec.score and spec.cutoff is not None:
        numbers = scores(column, spec)
        favorable = numbers >= spec.cutoff if spec.favorable == ("high",) else numbers < spec.cutoff
        return np.where(np.isnan(numbers), ABSENT, favorable).astype(np.int8)
    good, bad = ({key_of(value) for value in values} for values in _named(name, spec))
    missing = spec.missing_keys(name)

    def side(value: Value) -> int:
        key = key_of(value)
        if key in good:
            return FAVORABLE
        if key in bad:
            return UNFAVORABLE
        return ABSENT if key in missing else NEITHER if bad else UNFAVORABLE

    return np.array([side(value) for value in column.values], np.int8)


def scores(column: Coded, spec: Spec) -> np.ndarray:
    """Each raw value of the score as a number, NaN where it is missing."""
    assert spec.score is not None
    numbers, words = numbers_of(column, spec.score, spec)
    if strays := [*words.values(), *numbers[np.isinf(numbers)].tolist()]:
        refuse_scores(spec.score, strays)
    return numbers


def refuse_scores(name: str, strays: list[Value]) -> NoReturn:
    raise DataError(
        f"The score {name!r} must be a finite number, but it holds {listing(strays, 5)}. "
        "List such values in `missing`, or correct them."
    )


def check_sides(name: str, column: Coded, spec: Spec) -> None:
    """Refuse a yes-or-no column whose favorable value never occurs, or whose other side is a guess."""
    side = sides(name, column, spec)
    if name == spec.score and spec.cutoff is not None:
        return
    good, bad = _named(name, spec)
    option = "label_favorable" if name == spec.label else "favorable"
    seen = sorted({name_of(value) for value in column.values})
    if FAVORABLE not in side:
        nobody = "nobody is qualified" if option == "label_favorable" else "nobody was selected"
        raise DataError(
            f"No row has {listing(good)} in {name!r}, so {nobody} and there is nothing to compare. If that is "
            f"wrong, set `{option}` to one of the values seen: {listing(seen)}."
        )
    others = {key_of(value) for value, s in zip(column.values, side, strict=True) if s == UNFAVORABLE}
    if len(others) > 1 and not bad:
        fix = (
            "List the values that mean 'not known' in `missing`, or reduce the label to two values."
            if name == spec.label
            else "Name the unfavorable ones in `unfavorable`; rows with neither are left out and counted."
        )
        raise DataError(f"{name!r} has more than two values: {listing(seen)}. {fix}")


def _named(name: str, spec: Spec) -> tuple[tuple[Value, ...], tuple[Value, ...]]:
    if name == spec.label and name != spec.outcome and spec.label_favorable:
        return spec.label_favorable, ()
    return spec.favorable, spec.unfavorable
