"""What the controls do to a gap: how much each explains, which stand in for an attribute, and which add nothing."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np

from sparkfair.controls.design import Design, Term
from sparkfair.controls.effects import Effects
from sparkfair.controls.fitting import Model
from sparkfair.stats.arrays import divide
from sparkfair.stats.equations import Equations

NEAR_PROXY = 0.5


def explained(effects: Effects, parts: Mapping[str, np.ndarray]) -> Iterator[dict[str, Any]]:
    """Each other term's part of each raw gap. They add up, with the adjusted gap, to the raw one.

    For an amount this is Gelbach's decomposition, which no order of the controls changes. For a decision, parts
    in log odds are turned into rates by the curve's slope, and its bend is shared in proportion to their sizes.
    """
    figures, reference = effects.figures, effects.raw.pairing.reference
    if not parts:
        return
    sizes = np.array([part - part[reference] for part in parts.values()])
    total = figures["raw_gap"] - figures["gap"]
    if effects.chances:
        sizes *= (effects.chances.slopes + effects.chances.slopes[reference]) / 2
        sizes += (total - sizes.sum(axis=0)) * np.nan_to_num(divide(np.abs(sizes), np.abs(sizes).sum(axis=0)))
    for i in np.flatnonzero(~np.isnan(total) & effects.raw.rates.known):
        for name, size in zip(parts, sizes[:, i], strict=True):
            group = {"attribute": effects.name, "group": effects.raw.rates.names[effects.name].iat[i]}
            yield group | {"control": name, "part": size, "share": float(divide(size, figures["raw_gap"][i]))}


def proxies(effects: Effects, model: Model) -> Iterator[dict[str, Any]]:
    """How well each control alone tells a group from the reference: the share of their contrast that it takes away.

    That is the adjusted R² of membership on the control. For a decision, rows weigh as in the `model` of the controls.
    """
    design, matrix, pairing = effects.design, model.equations.matrix, effects.raw.pairing
    own, reference = model.layout.columns[effects.term.columns[0]], pairing.reference[0]
    sizes = matrix.diagonal()[own]
    weighed = sizes > 1e-6
    groups = np.flatnonzero(effects.raw.rates.known & ~pairing.small & ~pairing.is_reference & weighed)
    if not len(groups) or not weighed[reference]:
        return
    for control in design.controls:
        columns = np.concatenate([model.layout.columns[name] for name in control.columns])
        absorbed, others = (columns[:0], np.append(columns, own)) if control.number else (columns, own)
        equations = Equations(matrix, absorbed, others, model.scale)
        inverse, classes = equations.inverse(own)[own], equations.classes(own)
        variance = inverse[groups, groups] + inverse[reference, reference] - 2 * inverse[groups, reference]
        left = np.nan_to_num(divide(1 / sizes[groups] + 1 / sizes[reference], variance))
        left *= (classes[groups] == classes[reference]) * (design.n - 1) / max(design.n - len(columns), 1)
        strength = float(np.clip(1 - left.min(), 0, 1))
        group = effects.raw.rates.names[effects.name].iat[groups[left.argmin()]]
        names = {"attribute": effects.name, "group": group, "control": control.name}
        yield names | {"strength": strength, "near_proxy": strength >= NEAR_PROXY}


def described(design: Design, model: Model) -> Iterator[dict[str, Any]]:
    """Each control as the `model` of the controls took it."""
    for term in design.controls:
        factor, settled = term.factor, 0
        if factor and design.is_decision:
            settled = int(factor.people[(factor.selected == 0) | (factor.selected == factor.people)].sum())
        yield {
            "control": term.name,
            "kind": "number" if term.number else "category",
            "levels": None if term.number or not factor else len(factor.names),
            "unknown": term.unknown,
            "settled": settled,
            "redundant": _adds_nothing(term, model),
        }


def _adds_nothing(term: Term, model: Model) -> bool:
    """A column that separation dropped has moved from 0 on its way, and one that repeats others never did."""
    columns = np.concatenate([model.layout.columns[name] for name in term.columns])
    if model.design.absorbed in term.columns:
        return len(columns) == 1
    return not (np.isin(columns, model.equations.kept).any() or model.coefficients[columns].any() or model.decides)
