"""Expressions that are written down first and computed later: by Spark, or by numpy on each batch of a file."""

from __future__ import annotations

import itertools
import operator
from collections.abc import Callable, Mapping, Sequence
from typing import Any

_serials = itertools.count()


def recorded(step: str) -> Any:
    """A method that notes its call, to be made later on something else."""
    return lambda _, *arguments: Formula(step, *arguments)


def _operator(step: Callable[..., Any], reflected: bool = False) -> Any:
    return lambda *operands: Formula(step, *(operands[::-1] if reflected else operands))


class Formula:
    """An operator, or the name of a method of whatever holds the rows, with its arguments."""

    __array_ufunc__ = None  # so that a numpy number on the left gives way

    def __init__(self, step: str | Callable[..., Any], *arguments: Any) -> None:
        self.step, self.arguments, self.serial = step, arguments, next(_serials)

    __add__, __radd__ = _operator(operator.add), _operator(operator.add, True)
    __sub__, __rsub__ = _operator(operator.sub), _operator(operator.sub, True)
    __mul__, __rmul__ = _operator(operator.mul), _operator(operator.mul, True)
    __truediv__, __rtruediv__ = _operator(operator.truediv), _operator(operator.truediv, True)
    __lt__, __le__ = _operator(operator.lt), _operator(operator.le)
    __gt__, __ge__ = _operator(operator.gt), _operator(operator.ge)
    __eq__, __and__, __neg__ = _operator(operator.eq), _operator(operator.and_), _operator(operator.neg)


class Program:
    """The steps behind the formulas in `wanted`, which may be nested in lists, tuples and dicts, each once."""

    def __init__(self, wanted: Any, given: Mapping[str, Formula] | None = None) -> None:
        """The formulas that are `given` are looked up by name, and not computed."""
        names = {formula.serial: name for name, formula in (given or {}).items()}
        waiting: list[Formula] = []

        def slot(formula: Formula) -> _Slot:
            waiting.append(formula)
            return _Slot(formula.serial)

        self._wanted = _replaced(wanted, Formula, slot)
        steps: dict[int, tuple[Any, Sequence[Any]]] = {}
        kept = {formula.serial for formula in waiting}
        while waiting:
            if (formula := waiting.pop()).serial in names:
                steps[formula.serial] = "__getitem__", (names[formula.serial],)
            elif formula.serial not in steps:
                steps[formula.serial] = formula.step, _replaced(formula.arguments, Formula, slot)
        self.steps = dict(sorted(steps.items()))
        last_use = {x: serial for serial, (_, own) in self.steps.items() for x in own if isinstance(x, _Slot)}
        self._spent: dict[int, list[int]] = {}
        for serial in last_use.keys() - kept:
            self._spent.setdefault(last_use[serial], []).append(serial)

    def run(self, rows: Any) -> Any:
        """What was wanted, with the columns of `rows` in place of formulas."""
        found: dict[int, Any] = {}
        for serial, (step, arguments) in self.steps.items():
            call = getattr(rows, step) if isinstance(step, str) else step
            found[serial] = call(*(found[x] if isinstance(x, _Slot) else x for x in arguments))
            for spent in self._spent.get(serial, ()):
                del found[spent]
        return _replaced(self._wanted, _Slot, found.__getitem__)


class _Slot(int):
    """Stands for the result of the step with this serial number."""


def _replaced(nested: Any, kind: type, change: Callable[[Any], Any]) -> Any:
    if isinstance(nested, kind):
        return change(nested)
    if isinstance(nested, dict):
        return {key: _replaced(value, kind, change) for key, value in nested.items()}
    if isinstance(nested, list | tuple):
        return getattr(nested, "_make", type(nested))(_replaced(each, kind, change) for each in nested)
    return nested
