"""Read a report's thresholds and groups from its data."""

from __future__ import annotations

import functools
import itertools
from collections.abc import Callable, Sequence

from sparkfair import text
from sparkfair.impact import Criteria
from sparkfair.report.blocks import Data


def criteria_of(data: Data) -> Data:
    return data.get("criteria") or Criteria().to_dict()


def ratio_writer(data: Data) -> Callable[[float], str]:
    return functools.partial(text.ratio_text, threshold=criteria_of(data)["threshold"])


def threshold_name(data: Data) -> str:
    return text.threshold_name(criteria_of(data)["threshold"])


def interval_title(data: Data) -> str:
    return f"{100 * criteria_of(data)['confidence']:g}% interval"


def levels_of(row: Data, by: Sequence[str]) -> dict[str, str]:
    """A row's group. It is read by position, since an attribute may be named like a figure."""
    return dict(zip(by, itertools.islice(row.values(), len(by)), strict=True))


def named(rows: Sequence[Data], by: Sequence[str]) -> list[Data]:
    """The rows' figures, with their levels under `levels` and joined under `group`."""
    found = []
    for row in rows:
        levels = levels_of(row, by)
        figures = dict(itertools.islice(row.items(), len(by), None))
        found.append(figures | {"levels": levels, "group": ", ".join(map(str, levels.values()))})
    return found
