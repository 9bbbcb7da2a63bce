"""`sf.matched_pairs`: the files to read side by side in a comparative review."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd
from scipy import special

from sparkfair.controls.design import Design, design_of
from sparkfair.controls.fitting import fit
from sparkfair.engines.opening import rereadable
from sparkfair.errors import DataError, OptionError
from sparkfair.impact import frames
from sparkfair.impact.rates import Rates
from sparkfair.impact.references import Pairing
from sparkfair.impact.tables import references_of
from sparkfair.options.adjusted import Controls, Modelled, PairOptions
from sparkfair.options.analyses import Criteria
from sparkfair.options.counting import CountOptions
from sparkfair.options.declared import takes

_GRAIN = 2.0**24
"""Log odds are rounded to one part in this, so that equal files tie on every engine."""


@takes(PairOptions)
def matched_pairs(data: Any, options: PairOptions) -> pd.DataFrame:
    """List a group's refused files that were likeliest to be approved, each beside approved files of the reference.

    A file's `chance` is what the regression gives a member of the reference with the same `controls`. Its matches
    are the nearest in its `strata` whose chance is no higher, though they may be better on single controls. This is
    the only analysis that gives out rows.

    >>> from sparkfair.demo import lending
    >>> pairs = matched_pairs(lending(5000), id="id", protected="race", group="Black", reference="White",
    ...     outcome="approved", favorable=1, controls=["income", "debt_ratio"], cases=1, matches=2)
    >>> pairs[["case", "role", "race"]]
       case      role   race
    0     1   refused  Black
    1     1  approved  White
    2     1  approved  White
    """
    model = Modelled(**options.given(CountOptions, Controls))
    spec, shown = model.spec(), list(dict.fromkeys([options.id, *options.controls]))
    tables = [(name,) for name in spec.protected]
    references, group = references_of(options.reference, tables, spec), options.group
    if not isinstance(group, dict):
        group = dict.fromkeys(spec.protected, group)
    if len(group) != 1 or not group.keys() <= set(spec.protected):
        raise OptionError(f"`group` names one level of one protected attribute, as in {{{spec.protected[0]!r}: '…'}}.")
    ((name, level),) = group.items()
    if name in options.strata:
        raise OptionError(f"Matched files differ in {name!r}, so it cannot be among the `strata`.")

    with rereadable(data, [*model.whole_spec().columns, options.id]) as table:
        options.say("Fitting")
        labels = {f"shown{i}": column for i, column in enumerate(shown)}
        design = design_of(table, model, labels=labels)
        bases = {each: _reference(design, each, references.get(each)) for each in spec.protected}
        attribute = design.counts.attribute(name)
        own = int(attribute.bin_of[attribute.matching(level)][0])
        if own == bases[name]:
            raise OptionError(f"{level!r} is the reference. Name another `group`, or another `reference`.")
        coefficients = _as_reference(design, bases)
        options.say("Matching")
        rows, layout = design.rows, design.layout

        merit = rows.rint(layout.predictor(rows, coefficients) * _GRAIN) / _GRAIN
        strata = {f"g{design.counts.spec.attributes.index(each)}": each for each in options.strata}

        def best(code: int, outcome: int, within: Mapping[str, int], count: int, cuts: np.ndarray) -> pd.DataFrame:
            chosen = (design.key(name)[0] == code) & (rows["y"] == outcome)
            for column, level in within.items():
                chosen &= rows[column] == level
            return rows.highest(chosen, merit, cuts, count, [*labels, *strata])

        refused = best(own, 0, {}, options.cases, np.array([np.inf]))
        approved = []
        for _, cases in refused.groupby(list(strata)) if strata else [(None, refused)]:
            within = {column: int(cases[column].iloc[0]) for column in strata}
            cuts = np.unique(np.append(cases["value"], -np.inf))
            approved.append(best(bases[name], 1, within, options.matches, cuts))
    files = _paired(refused, approved, list(strata), options)
    names = files[list(labels)].rename(columns=labels)
    if names[options.id].isna().any():
        raise DataError(f"{options.id!r} is blank in some of the files to review. Give every row an ID.")
    for column, each in strata.items():
        if each not in names:
            names[each] = np.array(design.counts.attribute(each).bin_names, object)[files[column].to_numpy(int)]
    names.insert(1, name, np.where(files["role"] == "refused", *(attribute.bin_names[i] for i in (own, bases[name]))))
    figures = {
        "case": files["case"].to_numpy(),
        "role": files["role"].to_numpy(object),
        "chance": files["chance"].to_numpy(),
    }
    found = frames.frame(names, figures)
    return found[[*figures, *found.columns[: -len(figures)]]]


def _reference(design: Design, name: str, level: Any) -> int:
    criteria = Criteria(reference=None if level is None else {name: level})
    return int(Pairing.of(Rates.of(design.counts, name), criteria).reference[0])


def _as_reference(design: Design, bases: dict[str, int]) -> np.ndarray:
    """The full model's coefficients with every group at its reference's, so that only the controls tell files apart."""
    coefficients = fit(design, lambda *_: {}).full.coefficients
    for term in design.protected:
        columns = design.layout.columns[term.columns[0]]
        coefficients[columns] = coefficients[columns[bases[term.name]]]
    return coefficients


def _paired(
    refused: pd.DataFrame, approved: Sequence[pd.DataFrame], strata: list[str], options: PairOptions
) -> pd.DataFrame:
    """Each table is in order, from the highest chance. An approved file can stand beside several refused ones."""
    files = pd.concat([refused, *approved], ignore_index=True)
    files["role"] = np.where(files.index < len(refused), "refused", "approved")
    merit, stratum = files["value"].to_numpy(float), files[strata].to_numpy()
    chance, taken, cases = special.expit(merit), [], []
    for case in range(len(refused)):
        near = (merit <= merit[case]) & (chance >= chance[case] - options.caliper)
        near &= (stratum == stratum[case]).all(axis=1)
        matches = len(refused) + np.flatnonzero(near[len(refused) :])[: options.matches]
        taken += [case, *matches]
        cases += [case + 1] * (1 + len(matches))
    return files.assign(chance=chance).take(taken).assign(case=np.array(cases, np.int64)).reset_index(drop=True)
