"""What every analysis result has in common: one way to plain data, and one from there to text."""

from __future__ import annotations

import dataclasses
import math
from collections.abc import Mapping
from typing import Any, ClassVar, cast

import numpy as np
import pandas as pd

from sparkfair.schema import ReportData
from sparkfair.values import plain


class Stored:
    """Is stored as its dataclass fields and its `derived` attributes, or as the keys of its `form` in `schema`."""

    form: ClassVar[Any] = None
    derived: ClassVar[tuple[str, ...]] = ()

    def to_dict(self) -> dict[str, Any]:
        """Strict JSON data: an undefined figure is None, with a reason beside it."""
        if self.form:
            names = [name for name in self.form.__annotations__ if name in self.form.__required_keys__]
        else:
            names = [*(field.name for field in dataclasses.fields(self)), *self.derived]  # type: ignore[arg-type]
        return {name: _stored(getattr(self, name)) for name in names}


class Result(Stored):
    """Shows itself, at the prompt and in a notebook, as its section of a report."""

    section: ClassVar[str] = ""
    """Its key in a report's data."""

    def as_report(self) -> ReportData:
        return cast(ReportData, {self.section: self.to_dict()})

    def __repr__(self) -> str:
        from sparkfair.display.results import text_of  # the renderers are slow to load

        return text_of(self.as_report(), getattr(self, "from_sample", False))

    def _repr_html_(self) -> str | None:
        from sparkfair.display.results import html_of

        return html_of(self.as_report(), getattr(self, "from_sample", False))


class TableResult(Result):
    """A result of which a report has one for each table of groups, judged by its `criteria`."""

    def as_report(self) -> ReportData:
        criteria = self.criteria.to_dict()  # type: ignore[attr-defined]
        return cast(ReportData, {self.section: [self.to_dict()], "criteria": criteria})


def _stored(value: Any) -> Any:
    if isinstance(value, Stored):
        return value.to_dict()
    if isinstance(value, pd.DataFrame):
        return _records(value)
    if isinstance(value, Mapping):
        return {name: _stored(item) for name, item in value.items()}
    if isinstance(value, tuple | list):
        return [_stored(item) for item in value]
    value = plain(value)
    return None if isinstance(value, float) and math.isinf(value) else value


def _records(table: pd.DataFrame) -> list[dict[str, Any]]:
    """Rows for strict JSON: an undefined or unbounded figure is None."""
    arrays = [column.to_numpy() for _, column in table.items()]
    plain = [(np.where(np.isfinite(x), x, np.array(None)) if x.dtype.kind == "f" else x).tolist() for x in arrays]
    titles = list(table)
    return [dict(zip(titles, row, strict=True)) for row in zip(*plain, strict=True)]
