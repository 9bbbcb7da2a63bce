"""`sf.matched_pairs`: the files to read side by side in a comparative review."""

from __future__ import annotations

from typing import Any

import numpy as np
import pandas as pd
from scipy import special

from sparkfair.controls.design import Design, design_of
from sparkfair.controls.fitting import fit
from sparkfair.engines.opening import rereadable
from sparkfair.errors import OptionError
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
    are the nearest whose chance is no higher. This is the only analysis that gives out rows.

    >>> from sparkfair.demo import lending
    >>> pairs = matched_pairs(lending(5000), id="id", protected="race", group="Black", reference="White",
    ...     outcome="approved", favorable=1, controls=["income", "debt_ratio"], cases=1, matches=2)
    >>> pairs[["case", "role", "race"]]
       case      role   race
    0     1   refused  Black
    1     1  approved  White
    2     1  approved  White
    """
    model = Modelled(**options.given(CountOptions, Controls), person=options.id)
    spec, shown = model.spec(), list(dict.fromkeys([options.id, *options.controls]))
    tables = [(name,) for name in spec.protected]
    references, group = references_of(options.reference, tables, spec), options.group
    if not isinstance(group, dict):
        group = dict.fromkeys(spec.protected, group)
    if len(group) != 1 or not group.keys() <= set(spec.protected):
        raise OptionError(f"`group` names one level of one protected attribute, as in {{{spec.protected[0]!r}: '…'}}.")
    ((name, level),) = group.items()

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

        def best(code: int, outcome: int, count: int, cuts: np.ndarray) -> pd.DataFrame:
            merit = rows.rint(layout.predictor(rows, coefficients) * _GRAIN) / _GRAIN
            return rows.highest(
                (design.key(name)[0] == code) & (rows["y"] == outcome), merit, cuts, count, list(labels)
            )

        refused = best(own, 0, options.cases, np.array([np.inf]))
        approved = best(bases[name], 1, options.matches, np.unique(np.append(refused["value"], -np.inf)))
    files = _paired(refused, approved, options)
    names = files[list(labels)].rename(columns=labels)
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


def _paired(refused: pd.DataFrame, approved: pd.DataFrame, options: PairOptions) -> pd.DataFrame:
    """Both are in order, from the highest chance. An approved file can stand beside several refused ones."""
    files = pd.concat([refused.assign(role="refused"), approved.assign(role="approved")], ignore_index=True)
    merit = files["value"].to_numpy(float)
    chance, taken, cases = special.expit(merit), [], []
    for case in range(len(refused)):
        near = (merit <= merit[case]) & (chance >= chance[case] - options.caliper)
        matches = len(refused) + np.flatnonzero(near[len(refused) :])[: options.matches]
        taken += [case, *matches]
        cases += [case + 1] * (1 + len(matches))
    return files.assign(chance=chance).take(taken).assign(case=np.array(cases, np.int64)).reset_index(drop=True)
