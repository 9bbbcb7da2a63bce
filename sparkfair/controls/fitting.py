"""Fit two models in the same scans: one of the controls and the groups, and one of the controls alone."""

from __future__ import annotations

import math
from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from sparkfair.controls.design import Design, Term
from sparkfair.engines.kernel.sums import Summed, Totals
from sparkfair.engines.matrix import Cross, Matrix, in_one_scan
from sparkfair.errors import DataError, require_unchanged
from sparkfair.stats.equations import Equations

_MOST_STEPS = 200
_CERTAIN = 40.0
"""The log odds of a level at which everyone had the same outcome. Its rows then weigh nothing."""
_LONGEST_STEP = 2.0
"""For a level's log odds. Newton's method overshoots a rare level from further off. Those that
separation has already carried far may grow by half."""
_SHORT_STEP = 0.25
_RIDGE = 0.25
"""Keeps a level that is rare in the sample from starting at infinity. The fit to all the rows has none."""


class Predicted(NamedTuple):
    """One model's view of each row."""

    predictor: Any
    mean: Any
    residual: Any
    variance: Any
    """Of a decision. It is None for an amount."""


Summaries = Callable[[Predicted, Predicted, np.ndarray], Mapping[Any, Sequence[Totals]]]
"""What to add to the last scan, from the full model, that of the controls, and the former's coefficients."""


class Model:
    """The coefficients of some terms, on the standardized columns."""

    equations: Equations

    def __init__(self, design: Design, terms: Sequence[Term]) -> None:
        self.design, self.layout = design, design.layout
        columns, factors = self.layout.columns, design.factors
        self.coefficients, self.scale = np.zeros(self.layout.width), np.full(self.layout.width, float(design.n))
        for name, factor in factors.items():
            self.scale[columns[name]] = factor.people
        self.names = [name for term in terms for name in term.columns]
        self.absorbed = columns[design.absorbed]
        # The last level of a factor is the one that is dropped, and the largest makes the steadiest base.
        ordered = (columns[name] for name in self.names if name != design.absorbed)
        self.others = np.array([i for own in ordered for i in own[np.argsort(self.scale[own], kind="stable")]], np.intp)
        self.decides = False
        """Whether it tells every outcome, so that no odds can be estimated."""

    def predicted(self, rows: Matrix) -> Predicted:
        predictor = self.layout.predictor(rows, self.coefficients)
        if not self.design.is_decision:
            return Predicted(predictor, predictor, rows.let(rows["y"] - predictor), None)
        mean = rows.logistic(predictor)
        return Predicted(predictor, mean, rows["y"] - mean, mean * (1 - mean))

    def factorize(self, matrix: Any, ridge: float = 0.0) -> None:
        if self.design.is_decision:  # near separation few rows still weigh, and a number must be judged on those
            self.scale[: len(self.layout.numbers)] = matrix.diagonal()[self.layout.columns[self.design.absorbed]].sum()
        self.equations = Equations(matrix, self.absorbed, self.others, self.scale, ridge)


class Fit(NamedTuple):
    full: Model
    controls: Model
    summaries: dict[Any, list[Summed]]


def fit(design: Design, summaries: Summaries) -> Fit:
    """Two scans, unless a decision's controls have rare levels or separate its outcomes."""
    full, controls = Model(design, design.terms), Model(design, design.controls)
    solve = _logistic if design.is_decision else _linear
    return Fit(full, controls, solve(design, full, controls, summaries))


def _linear(design: Design, full: Model, controls: Model, summaries: Summaries) -> dict[Any, list[Summed]]:
    rows, mass = design.rows, design.rows.get("mass")
    cross = Cross(full.layout, rows, (mass,), (mass, rows["y"]))
    answers = in_one_scan(rows, {cross: cross.requests, "n": [_people(rows)]})
    _check_people(design, answers["n"])
    matrix, vector = cross.read(answers[cross])
    for model in (full, controls):
        model.factorize(matrix)
        model.coefficients = model.equations.solve(vector)
    return in_one_scan(rows, summaries(full.predicted(rows), controls.predicted(rows), full.coefficients))


def _logistic(design: Design, full: Model, controls: Model, summaries: Summaries) -> dict[Any, list[Summed]]:
    rows, descents = design.rows, [_Descent(full), _Descent(controls)]
    if design.sample is not rows:
        for descent in descents:
            descent.start_from_sample()
    tried = False
    for _ in range(_MOST_STEPS):
        last = all(descent.expects(rows.tolerance) for descent in descents)
        # Only the full model's curvature is reported, so the other's is spared where it can hardly have moved.
        batches: dict[Any, Sequence[Totals]] = {
            descent: descent.requests(rows, curvature=descent.model is full or tried or not last)
            for descent in descents
        }
        if last:
            batches |= summaries(descents[0].predicted, descents[1].predicted, full.coefficients)
        answers = in_one_scan(rows, batches)
        for descent in descents:
            people = descent.advance(answers.pop(descent))
            require_unchanged(round(people) == design.n)
        if last and all(descent.settled(rows.tolerance) for descent in descents):
            return answers
        tried |= last
    raise DataError(
        "The regression did not settle, so no adjusted figure can be trusted. Look for extreme values in the numeric "
        "controls, and cut those into `bins`."
    )


class _Descent:
    """Newton's method for one logistic model, a scan at a time."""

    _loss: float
    _step: np.ndarray
    _distance: float
    """How far the last scan found the coefficients from their best, in standard errors."""

    def __init__(self, model: Model) -> None:
        self.model, design = model, model.design
        selected = next(iter(design.factors.values())).selected.sum()
        model.coefficients[model.absorbed] = math.log(selected / (design.n - selected))
        for name in filter(design.factors.__contains__, model.names):
            factor, columns = design.factors[name], model.layout.columns[name]
            model.coefficients[columns[factor.selected == 0]] = -_CERTAIN
            model.coefficients[columns[factor.selected == factor.people]] = _CERTAIN
        self._loss = self._distance = math.inf
        self._step = np.ones(model.layout.width)

    def start_from_sample(self) -> None:
        model, sample = self.model, self.model.design.sample
        every, start = (model.absorbed, model.others), model.coefficients.copy()
        for step in range(_MOST_STEPS):
            requests = self.requests(sample)
            answers = sample.scan(requests)
            if not step:  # the ridge would spread one effect over the columns that repeat each other
                model.factorize(self._cross.read(answers)[0] / model.design.share)
                model.absorbed, model.others = model.equations.absorbed, model.equations.kept
            self.advance(answers, start)
            if self._distance < 0.1 or model.decides:
                break
        model.absorbed, model.others, model.decides = *every, False
        self._loss = self._distance = math.inf

    def requests(self, rows: Matrix, curvature: bool = True) -> list[Totals]:
        self.predicted = seen = self.model.predicted(rows)
        mass = rows.get("mass")
        self._cross = Cross(
            self.model.layout, rows, (mass, seen.variance) if curvature else None, (mass, seen.residual)
        )
        against = rows.let(seen.predictor * (1 - 2 * rows["y"]))
        checks = [(rows.get("people"), None), (mass, rows.where(against < 0, 0.0, 1.0))]
        # The loss tells if a long step overshot. It is costly, so it is spared after a short one.
        self._checked = np.abs(self._step).max() >= _SHORT_STEP
        checks.append((mass, rows.softplus(against) if self._checked else None))
        first, *others = self._cross.requests
        return [first._replace(overall=[*first.overall, *checks]), *others]

    def advance(self, answers: Sequence[Summed], start: np.ndarray | None = None) -> float:
        """Take a step, and give the people that were scanned. With a `start`, a ridge pulls towards it."""
        model, (people, wrong, loss) = self.model, answers[0].overall[-3:]
        matrix, gradient = self._cross.read(answers)
        if start is not None:
            away = model.coefficients - start
            gradient, loss = gradient - _RIDGE * away, loss + _RIDGE * (away @ away) / 2
        if self._checked and loss > self._loss * (1 + 1e-9):
            self._step /= 2
            model.coefficients, self._distance = model.coefficients - self._step, math.inf
            return people
        if matrix is not None:
            model.factorize(matrix, 0.0 if start is None else _RIDGE)
        model.decides = not wrong
        step = np.zeros(len(gradient)) if model.decides else model.equations.solve(gradient)
        self._distance, self._loss = math.sqrt(max(gradient @ step, 0)), loss if self._checked else math.inf
        reach = np.abs(step) / np.maximum(np.abs(model.coefficients) / 2, _LONGEST_STEP)
        step /= max(reach[len(model.layout.numbers) :].max(), 1)
        if start is None and model.design.share < 1 and self._distance > 1 and np.abs(step).max() < _SHORT_STEP:
            step = self._bent(step)
        self._step, model.coefficients = step, model.coefficients + step
        return people

    def expects(self, tolerance: float) -> bool:
        """Whether the next scan is likely to find the fit settled, as each step squares the error."""
        longest = np.abs(self._step).max()
        return longest < _SHORT_STEP and self._distance < math.inf and self._distance * longest < 100 * tolerance

    def settled(self, tolerance: float) -> bool:
        return self._distance < tolerance and np.abs(self._step).max() < max(tolerance, 1e-3)

    def _bent(self, step: np.ndarray) -> np.ndarray:
        """The step, corrected by how far the sample departs from Newton's straight line. That saves a scan."""
        model, sample = self.model, self.model.design.sample
        before, moved = model.predicted(sample), model.layout.predictor(sample, step)
        bend = sample.logistic(before.predictor + moved) - before.mean - before.variance * moved
        cross = Cross(model.layout, sample, None, (sample.get("mass"), bend))
        return step - model.equations.solve(cross.read(sample.scan(cross.requests))[1] / model.design.share)


def _people(rows: Matrix) -> Totals:
    return Totals([(None, 1)], [(rows.get("people"),)])


def _check_people(design: Design, answers: Sequence[Summed]) -> None:
    require_unchanged(round(answers[0].sums.sum()) == design.n)
