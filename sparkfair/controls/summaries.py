"""All that is summed beside a fit's last pass, so that no figure costs a scan of its own."""

from __future__ import annotations

import itertools
from collections.abc import Sequence
from typing import Any

import numpy as np

from sparkfair.controls.design import Design, Term
from sparkfair.controls.effects import MOST_LOGIT, STEPS_PER_LOGIT, Chances, Estimates
from sparkfair.controls.fitting import Model, Predicted, fit
from sparkfair.controls.moments import Moments
from sparkfair.engines.kernel.sums import Summed, Totals
from sparkfair.engines.matrix import PERSON, Cross, blocks, in_one_scan
from sparkfair.errors import DataError, LimitError
from sparkfair.stats.arrays import divide
from sparkfair.text import counted

_GROUPS_PER_BLOCK = 64
_MOST_GROUPS_BY_PERSON = 40
_FAR = 5.0
"""Log odds this far from the usual level's are as good as certain, and count as no further in a gap's parts."""


class Summaries:
    """The fitted models, and the sums that describe them."""

    def __init__(self, design: Design, tables: Sequence[tuple[str, ...]], searched: bool) -> None:
        """`tables` are the keys by which raw means are wanted, and `searched` asks for the cells of the search."""
        self.design, self._tables, self._searched = design, tables, searched
        self._column = "y" if design.is_decision else "amount"
        sizes = {term.name: design.key(term.name)[1] for term in design.protected}
        self._blocks = blocks(sizes, _GROUPS_PER_BLOCK)
        self.clustered = PERSON in design.rows
        self._robust = not design.is_decision or self.clustered or "weight" in design.rows
        if self.clustered and (wide := [name for name, size in sizes.items() if size > _MOST_GROUPS_BY_PERSON]):
            raise LimitError(
                f"With `person`, an attribute can have {_MOST_GROUPS_BY_PERSON} groups, and {wide[0]!r} has "
                f"{sizes[wide[0]]:,}. Join some with `recode`."
            )
        self.fitted = bool(design.controls) or "expected" not in design.rows
        """The user's expectations, with no controls beside them, need no regression."""
        if self.fitted:
            self.full, self.controls, self._sums = fit(design, self._requests)
        else:
            self.full = self.controls = Model(design, ())
            self._sums = in_one_scan(design.rows, self._raw_requests() | self._search_requests(None, None))
        self._refuse_expectations()
        self._by_person = in_one_scan(design.rows, self._requests_by_person(), True) if self.clustered else {}

    @property
    def people(self) -> int | None:
        """How many distinct people there are, if `person` tells."""
        return round(self._by_person["people"][0].sums[0, 0]) if self.clustered else None

    @property
    def dispersion(self) -> float:
        """The mean squared residual of an amount, in standardized units."""
        return 1.0 if self.design.is_decision else float(self._sums["left"][0].sums[0, 0]) / self.design.n

    def moments(self, by: tuple[str, ...]) -> Moments:
        return Moments.of(self._sums[by][0], self._by_person[by][0] if self.clustered else None)

    def means(self, term: Term) -> np.ndarray:
        """Each group's mean outcome on the model's scale."""
        mass, total = self._by_group(term)[:2]
        centre, unit = self.design.scales["y"]
        return centre + unit * divide(total, mass)

    def parts(self, term: Term) -> dict[str, np.ndarray]:
        """Each group's mean of every other term of the predictor."""
        layout, (mass, _, _, *totals) = self.full.layout, self._by_group(term)
        by_column = dict(zip(self.full.names, totals, strict=False))
        for name in layout.numbers:
            by_column[name] = by_column[name] * self.full.coefficients[layout.columns[name]]
        unit = self.design.scales["y"][1] / np.where(mass > 0, mass, np.nan)
        others = (other for other in self.design.terms if other is not term)
        return {other.name: unit * sum(by_column[name] for name in other.columns) for other in others}

    def chances(self, term: Term) -> Chances | None:
        if not self.design.is_decision:
            return None
        answer, codes = self._block_of(term)
        steps, at = np.unique(answer.codes[-1], return_inverse=True)
        shape = (self.design.key(term.name)[1], len(steps))
        moments = [np.bincount(codes * len(steps) + at, answer.sums[i], shape[0] * shape[1]) for i in (0, -2, -1)]
        return Chances(steps / STEPS_PER_LOGIT - MOST_LOGIT, np.reshape(moments, (3, *shape)))

    def estimates(self, term: Term) -> Estimates:
        design, equations = self.design, self.full.equations
        columns, unit = self.full.layout.columns[term.columns[0]], design.scales["y"][1]
        inverse, robust, df = equations.inverse(columns), None, design.n - equations.rank
        if self.clustered:
            robust = np.zeros((len(columns),) * 2)
            robust[np.triu_indices(len(columns))] = self._by_person[term][0].sums[:, 0]
            people = self.people or 0
            robust = (robust + np.triu(robust, 1).T) * people / max(people - 1, 1) * (design.n - 1) / max(df, 1)
            df = min(df, people - 1)
        elif self._robust:
            robust = inverse.T @ (self._meat.read(self._sums["meat"])[0] @ inverse) * design.n / max(df, 1)
        mass, _, squares = self._by_group(term)[:3]
        return Estimates(
            self.full.coefficients[columns] * unit,
            inverse[columns],
            None if robust is None else robust * unit**2,
            self.dispersion * (1 if design.is_decision else unit**2 * design.n / max(design.n - equations.rank, 1)),
            np.arange(len(columns)) if self.full.decides else equations.classes(columns),
            mass,
            squares,
            df,
        )

    def cells(self) -> tuple[list[np.ndarray], dict[str, np.ndarray]]:
        """The levels of each cell of the protected attributes, and its sums in the users' units."""
        (answer,), (centre, unit), weight = (
            self._sums["cells"],
            self.design.scales["y"],
            self.design.scales["weight"][1],
        )
        n, mass, observed, expected, modelled, squared, *variance = answer.sums
        if self.clustered:
            # A person can be in several cells, as at two ages. If their rows there agree, every cell's sum is raised.
            (squared,), (overall,) = (answer.sums for answer in self._by_person["cells"])
            squared, variance = squared * np.fmax(divide(overall, squared.sum()), 1), []
        totals = {"observed": observed, "expected": expected, "modelled": modelled}
        return answer.codes, {
            "n": np.rint(n).astype(np.int64),
            "mass": mass * weight,
            **{name: (total * unit + mass * centre) * weight for name, total in totals.items()},
            "squared": squared * (unit * weight) ** 2,
            **({"variance": variance[0] * weight**2} if variance else {}),
        }

    def _requests(self, full: Predicted, controls: Predicted, coefficients: np.ndarray) -> dict[Any, list[Totals]]:
        design, rows, layout = self.design, self.design.rows, self.design.layout
        mass, weight = rows.get("mass"), rows.get("weight")
        found = self._raw_requests() | self._search_requests(full, controls)
        if self._robust and not self.clustered:
            self._meat = Cross(layout, rows, (mass, weight, full.residual, full.residual), (mass, full.residual))
            found["meat"] = self._meat.requests
        if not design.is_decision:
            found["left"] = [Totals([(None, 1)], [(mass, full.residual, full.residual)])]

        bounded = coefficients.copy()
        for name, factor in design.factors.items() if design.is_decision else ():
            own, mixed = coefficients[layout.columns[name]], (factor.selected > 0) & (factor.selected < factor.people)
            usual = np.median(own[mixed]) if mixed.any() else 0.0
            bounded[layout.columns[name]] = np.clip(own, usual - _FAR, usual + _FAR)
        names = [name for term in design.terms for name in term.columns]
        parts = [rows[name] if name in layout.numbers else layout.part(rows, name, bounded) for name in names]
        values, grid = [(mass,), (mass, rows["y"]), (mass, weight), *((mass, part) for part in parts)], []
        if design.is_decision:
            odds = rows.let(rows.at_most(rows.at_least(full.predictor + MOST_LOGIT, 0.0), 2.0 * MOST_LOGIT))
            step = rows.rint(odds * STEPS_PER_LOGIT)
            beyond = odds - step / STEPS_PER_LOGIT
            values += [(mass, beyond), (mass, beyond, beyond)]
            grid = [(rows.whole(step), 2 * MOST_LOGIT * STEPS_PER_LOGIT + 1)]
        found["groups"] = [Totals([*map(design.key, block), *grid], values) for block in self._blocks]
        return found

    def _raw_requests(self) -> dict[Any, list[Totals]]:
        rows, key = self.design.rows, self.design.key
        return {by: [Moments.request(rows, list(map(key, by)), self._column)] for by in self._tables}

    def _search_requests(self, full: Predicted | None, controls: Predicted | None) -> dict[Any, list[Totals]]:
        design, rows, found = self.design, self.design.rows, {}
        mass, weight = rows.get("mass"), rows.get("weight")
        if self._searched:
            expected, left = self._expectation(controls)
            values = [(rows.get("people"),), (mass,), (mass, rows["y"]), (mass, expected)]
            values.append((mass, full.mean if full else expected))
            values += [(mass, weight, left, left), *([(mass, weight, expected, 1 - expected)] * design.is_decision)]
            found["cells"] = [Totals([design.fine_key(term.name) for term in design.protected], values)]
        if "expected" in rows:
            x = rows["expected"]
            valid = (x >= 0) & (x <= 1) if design.is_decision else x > -np.inf
            found["invalid"] = [Totals([(None, 1)], [(rows.where(valid, 0.0, 1.0),)])]
        return found

    def _requests_by_person(self) -> dict[Any, list[Totals]]:
        """Each row's influence on a coefficient needs the finished fit, so these take a scan of their own."""
        design, rows, layout = self.design, self.design.rows, self.full.layout
        mass, everyone, residual = rows.get("mass"), [(None, 1)], self.full.predicted(rows).residual
        found: dict[Any, list[Totals]] = {"people": [Totals(everyone, [()], pairs=[(-1, -1)])]}
        for by in self._tables:
            found[by] = [Moments.request_by_person(rows, list(map(design.key, by)), self._column)]
        for term in design.protected if self.fitted else ():
            inverse = self.full.equations.inverse(layout.columns[term.columns[0]])
            influences = [(mass, residual, layout.predictor(rows, column)) for column in inverse.T]
            pairs = list(itertools.combinations_with_replacement(range(len(influences)), 2))
            found[term] = [Totals(everyone, influences, pairs=pairs)]
        if self._searched:
            keys = [design.fine_key(term.name) for term in design.protected]
            _, left = self._expectation(self.controls.predicted(rows))
            found["cells"] = [Totals(each, [(mass, left)], pairs=[(0, 0)]) for each in (keys, everyone)]
        return found

    def _expectation(self, controls: Predicted | None) -> tuple[Any, Any]:
        """What the search expects of each row, and what that leaves."""
        rows, (centre, unit) = self.design.rows, self.design.scales["y"]
        if controls and "expected" not in rows:
            return controls.mean, controls.residual
        expected = rows.filled((rows["expected"] - centre) / unit)
        return expected, rows["y"] - expected

    def _refuse_expectations(self) -> None:
        if "invalid" in self._sums and (rows := self._sums["invalid"][0].sums.sum()):
            kind = "a chance of the favorable outcome, from 0 to 1," if self.design.is_decision else "a number"
            raise DataError(
                f"`expected` must hold {kind} in every analyzed row, and {self.design.options.expected!r} does not in "
                f"{counted(rows, 'row')}. Correct or filter out those rows."
            )

    def _block_of(self, term: Term) -> tuple[Summed, np.ndarray]:
        number, block = next((i, block) for i, block in enumerate(self._blocks) if term.name in block)
        answer = self._sums["groups"][number]
        return answer, answer.codes[block.index(term.name)].astype(np.intp)

    def _by_group(self, term: Term) -> list[np.ndarray]:
        answer, codes = self._block_of(term)
        return [np.bincount(codes, sums, self.design.key(term.name)[1]) for sums in answer.sums]
