"""Read a report's thresholds and groups from its data."""

from __future__ import annotations

import functools
from collections.abc import Callable, Sequence

from sparkfair import text
from sparkfair.options.analyses import Criteria
from sparkfair.schema import ReportData, Row, split_rows


def criteria_of(data: ReportData) -> Row:
    return data.get("criteria") or Criteria().to_dict()


def ratio_writer(data: ReportData) -> Callable[[float], str]:
    return functools.partial(text.ratio_text, threshold=criteria_of(data)["threshold"])


def threshold_name(data: ReportData) -> str:
    return text.threshold_name(criteria_of(data)["threshold"])


def interval_title(data: ReportData) -> str:
    return f"{100 * criteria_of(data)['confidence']:g}% interval"


def distinct_people(data: ReportData) -> int | None:
    """How many people the rows are of, if `person` told."""
    return (data.get("rows") or data.get("adjusted") or {}).get("people")  # type: ignore[return-value]


def unit(data: ReportData) -> text.Unit:
    return text.Unit.of(data["spec"], amount="amounts" in data) if "spec" in data else text.CASES


def named(rows: Sequence[Row], by: Sequence[str]) -> list[Row]:
    """The rows' figures, with their levels under `levels` and joined under `group`."""
    return [
        figures | {"levels": levels, "group": ", ".join(map(str, levels.values()))}
        for levels, figures in split_rows(rows, by)
    ]
