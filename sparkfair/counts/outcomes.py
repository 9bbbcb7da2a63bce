"""Give meaning to the raw values of outcomes, labels, stages and scores."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import replace
from typing import Any, NoReturn

import numpy as np

from sparkfair.engines.dataset import Dataset
from sparkfair.engines.recording import RecordingTable
from sparkfair.engines.tally import Coded, numbers_of
from sparkfair.errors import DataError, listing, mending, values_seen
from sparkfair.meaning.lookup import ABSENT, FAVORABLE, NEITHER, UNFAVORABLE, Lookup
from sparkfair.options.spec import Spec
from sparkfair.values import Value, key_of, name_of


def sides(name: str, column: Coded, spec: Spec) -> np.ndarray:
    """FAVORABLE, UNFAVORABLE, ABSENT or NEITHER for each raw value of a yes-or-no column."""
    lookup = Lookup.of_sides(spec, name)
    if lookup.bins:  # a score's marks are gone by now, and a point of its grid may equal one
        lookup = replace(lookup, keys=[(None, ABSENT)])
    return lookup.codes(scores(column, spec) if lookup.bins else column.values).astype(np.int8)


def scores(column: Coded, spec: Spec) -> np.ndarray:
    """Each raw value of the score as a number, NaN where it is missing."""
    assert spec.score is not None
    numbers, words = numbers_of(column, spec.score, spec)
    if strays := [*words.values(), *numbers[np.isinf(numbers)].tolist()]:
        refuse_scores(spec.score, strays)
    return numbers


def refuse_scores(name: str, strays: list[Value]) -> NoReturn:
    fix = mending(strays, "List such values in `missing`, or correct them.")
    raise DataError(f"The score {name!r} must be a finite number, but it holds {values_seen(strays, 5)}. {fix}")


def check_sides(name: str, column: Coded, spec: Spec) -> None:
    """Refuse a yes-or-no column whose favorable value never occurs, or whose other side is a guess."""
    side = sides(name, column, spec)
    if name == spec.score and spec.cutoff is not None:
        return
    good, bad = spec.sides(name)
    option = "label_favorable" if name == spec.label else "passing" if name in spec.stages else "favorable"
    seen = sorted({name_of(value) for value in column.values})
    if FAVORABLE not in side and name == spec.selected:
        raise DataError(
            f"{name!r} is 0 in every row, so nobody was selected and there is nothing to compare. If that is wrong, "
            "set `selected` to the column that says how many of a row's people had the favorable outcome."
        )
    if FAVORABLE not in side:
        fix = "end `reached` with" if spec.reached and name == spec.outcome else f"set `{option}` to"
        nobody = "nobody is qualified" if option == "label_favorable" else "nobody was selected"
        raise DataError(
            f"No row has {listing(good)} in {name!r}, so {nobody} and there is nothing to compare. If that is "
            f"wrong, {fix} one of the values seen: {values_seen(seen)}."
        )
    others = {key_of(value) for value, s in zip(column.values, side, strict=True) if s == UNFAVORABLE}
    if len(others) > 1 and not bad:
        fix = (
            "List the values that mean 'not known' in `missing`, or reduce the column to two values."
            if name == spec.label or name in spec.passing
            else "Name the unfavorable ones in `unfavorable`; rows with neither are left out and counted."
        )
        raise DataError(f"{name!r} has more than two values: {values_seen(seen)}. {fix}")


def on_neither_side(name: str, column: Coded, spec: Spec) -> list[str]:
    """The values in some row that are neither favorable nor unfavorable, the first spelling of each."""
    held = np.bincount(column.codes, minlength=len(column.values)) > 0
    values = [column.values[i] for i in np.flatnonzero(held & (sides(name, column, spec) == NEITHER)).tolist()]
    return sorted({key_of(written): written for written in sorted(map(name_of, values), reverse=True)}.values())


def sides_of_rows(table: Dataset | RecordingTable, spec: Spec, seen: Mapping[str, Coded] | None = None) -> Any:
    """Each row's side of the decision, as `Counts` takes it. The columns that were `seen` in a count speed Spark up."""

    def side_in(name: str) -> Any:
        return table.let(table.code(Lookup.of_sides(spec, name, list(seen[name].values) if seen else ())))

    side = side_in(spec.decision)
    for stage in spec.stages:
        side = table.where((side == ABSENT) & (side_in(stage) == UNFAVORABLE), UNFAVORABLE, side)
    return side
