"""The kinds of chart, as data. `figures` draws them."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple


@dataclass(frozen=True)
class Chart:
    name: str
    """Its key in `Report.figures()`."""
    caption: str


class Estimate(NamedTuple):
    label: str
    value: float
    low: float | None
    high: float | None
    verdict: str | None


@dataclass(frozen=True)
class Intervals(Chart):
    """Ratios with their intervals, under headings, against a threshold."""

    panels: Sequence[tuple[str, Sequence[Estimate]]]
    threshold: float
    axis: str


class Gap(NamedTuple):
    label: str
    estimate: Estimate | None
    raw: Estimate | None = None
    """The same before controls."""


@dataclass(frozen=True)
class Gaps(Chart):
    """Differences from a reference with their intervals, under headings."""

    panels: Sequence[tuple[str, Sequence[Gap]]]
    axis: str
    limit: float | None
    """Beyond it, away from 0, a gap is large enough to matter."""


class Tile(NamedTuple):
    ratio: float | None
    text: str
    remark: str
    faint: bool


@dataclass(frozen=True)
class HeatMap(Chart):
    rows: Sequence[str]
    columns: Sequence[str]
    column_title: str
    tiles: dict[tuple[int, int], Tile]


@dataclass(frozen=True)
class Bars(Chart):
    """Two shares side by side for each label."""

    pairs: Sequence[tuple[str, float, float]]
    series: tuple[str, str]
    axis: str


class Line(NamedTuple):
    label: str
    x: Sequence[float]
    y: Sequence[float | None]
    low: Sequence[float | None] | None = None
    high: Sequence[float | None] | None = None


@dataclass(frozen=True)
class Lines(Chart):
    lines: Sequence[Line]
    x_axis: str
    y_axis: str
    x_names: Sequence[str] = ()
    """What to write at x = 0, 1, …, if not the numbers."""
    x_threshold: float | None = None
    y_threshold: float | None = None
    points: Sequence[tuple[str, float, float]] = ()
