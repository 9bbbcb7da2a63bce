"""Draw charts with matplotlib, in colours that every common colour blindness tells apart."""

from __future__ import annotations

import base64
import contextlib
import functools
import io
import warnings
from collections.abc import Iterator, Sequence
from typing import Any

import matplotlib
import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import LinearSegmentedColormap
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator, PercentFormatter

from sparkfair.display.charts import Bars, Chart, Estimate, Gaps, HeatMap, Intervals, Lines
from sparkfair.text import printable

_INK, _SOFT, _RULE, _GREY = "#1b2330", "#566173", "#e1e5eb", "#a6aebb"
_BLUE, _ORANGE, _AMBER = "#0072b2", "#c84d00", "#e69f00"
_SERIES = ((_BLUE, "o"), (_ORANGE, "s"), ("#009e73", "^"), ("#cc79a7", "D"), (_AMBER, "v"), (_SOFT, "P"))
_MARKS = {
    "INVESTIGATE": (_ORANGE, "D"),
    "CAUTION": (_AMBER, "^"),
    "MONITOR": (_BLUE, "s"),
    "OK": (_SOFT, "o"),
    "reference": (_INK, "*"),
    None: (_GREY, "X"),
}
_HEAT = LinearSegmentedColormap.from_list("ratio", [(0, "#7a2600"), (0.45, _ORANGE), (0.78, "#fbd5b0"), (1, "#fffaf4")])
_STYLE: dict[Any, Any] = {
    "font.size": 9,
    "svg.fonttype": "none",  # text stays text, so the browser draws every script and readers can zoom
    "svg.hashsalt": "sparkfair",
    "text.color": _INK,
    "axes.edgecolor": _GREY,
    "axes.labelcolor": _SOFT,
    "axes.axisbelow": True,
    "grid.color": _RULE,
    "legend.frameon": False,
    "legend.fontsize": 8,
    **{f"{axis}tick.color": _SOFT for axis in "xy"},
    **{f"axes.spines.{side}": False for side in ("top", "right", "left")},
}
_BACKING = {"facecolor": "white", "edgecolor": "none", "pad": 1}
_WIDTH, _INCHES_PER_LETTER = 5.5, 0.074


def figure_of(chart: Chart) -> Figure:
    with _styled():
        return _draw(chart)


def data_url(chart: Chart) -> str:
    """The chart as an SVG image. Inside an <img>, nothing in it can run."""
    written = io.BytesIO()
    with _styled(), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph|Matplotlib currently does not support")  # the browser has the fonts
        _draw(chart).savefig(written, format="svg", metadata=dict.fromkeys(("Creator", "Date", "Format", "Type")))
    fonts = b"<style>text{font-family:Inter,system-ui,Helvetica,Arial,sans-serif!important}</style></svg>"
    return "data:image/svg+xml;base64," + base64.b64encode(written.getvalue().replace(b"</svg>", fonts)).decode()


@contextlib.contextmanager
def _styled() -> Iterator[None]:
    with matplotlib.rc_context():
        matplotlib.rcdefaults()
        matplotlib.rcParams.update(_STYLE)
        yield


def _axes(height: float, left: float, top: float = 0.35, bottom: float = 0.5) -> tuple[Figure, Axes]:
    """Margins in inches. Fixed ones draw several times faster than a layout engine's."""
    total = height + top + bottom
    figure = Figure(figsize=(_WIDTH, total))
    return figure, figure.add_axes((left / _WIDTH, bottom / total, 1 - (left + 0.2) / _WIDTH, height / total))


def _label(text: str, most: int) -> str:
    """Users' text, cut in the middle to fit, and never read as mathematics."""
    text = printable(text)
    return (text if len(text) <= most else f"{text[: most * 2 // 3]}…{text[1 - most // 3 :]}").replace("$", r"\$")


def _margin(labels: list[str]) -> float:
    return 0.25 + _INCHES_PER_LETTER * max(8, *map(len, labels))


def _legend(figure: Figure, handles: dict[str, Any], columns: int) -> None:
    figure.legend(
        list(handles.values()), list(handles), loc="upper center", ncol=columns, handletextpad=0.4, borderpad=0
    )


@functools.singledispatch
def _draw(chart: Chart) -> Figure:
    raise NotImplementedError


@_draw.register
def _(chart: Intervals) -> Figure:
    figure, axes, rows = _listed(chart.panels, 1)
    right = min(max(1.1, *(estimate.value + 0.08 for _, estimate in rows)), 3)
    least = min(chart.threshold, *(estimate.value if estimate.low is None else estimate.low for _, estimate in rows))
    start = max(0, np.floor(10 * least - 1) / 10)
    axes.set(xlim=(start - 0.015, right), xlabel=chart.axis)
    _shade(axes, chart.threshold, -1)
    axes.axvline(1, color=_GREY, linewidth=0.8)
    handles = _by_verdict(axes, rows)
    _legend(figure, handles, len(handles))
    return figure


@_draw.register
def _(chart: Gaps) -> Figure:
    paired = any(gap.raw for _, gaps in chart.panels for gap in gaps)
    figure, axes, rows = _listed(chart.panels, 1.5 if paired else 1.1)
    raw = [(at - 0.3, gap.raw) for at, gap in rows if gap.raw]
    main = [(at + 0.3 * paired, gap.estimate) for at, gap in rows if gap.estimate]
    ends = [0, chart.limit or 0, *(x for _, e in (*raw, *main) for x in (e.value, e.low, e.high) if x is not None)]
    spare = 0.08 * (np.ptp(ends) or 1)
    left, right = min(ends) - spare, max(ends) + spare
    axes.set(xlim=(left, right), xlabel=_label(chart.axis, 56))
    axes.xaxis.set_major_locator(MaxNLocator(5, steps=[1, 2, 5, 10]))
    axes.xaxis.set_major_formatter(lambda x, _: f"{round(x, 12):+,.10g}" if round(x, 12) else "0")
    if chart.limit:
        _shade(axes, chart.limit, right if chart.limit > 0 else left)
    axes.axvline(0, color=_GREY, linewidth=0.8)
    handles = {"before controls": _marked(axes, raw, _GREY, "o", markerfacecolor="white")} if raw else {}
    handles |= {f"after: {name}" if paired else name: mark for name, mark in _by_verdict(axes, main).items()}
    _legend(figure, handles, len(handles) if len(handles) <= 4 + (not paired) else 3)
    return figure


def _listed(panels: Sequence[tuple[str, Sequence[Any]]], pitch: float) -> tuple[Figure, Axes, list[tuple[float, Any]]]:
    """Axes with a labelled row for each item, under headings, and the height at which each item goes."""
    headings, rows, y = [], [], 0.0
    for heading, items in panels:
        headings.append((y + 0.1, heading))
        rows += [(y + 0.5 + (i + 0.5) * pitch, item) for i, item in enumerate(items)]
        y += len(items) * pitch + 1.3
    labels = [_label(item.label, 26) for _, item in rows]
    figure, axes = _axes(0.19 * y, left := _margin(labels))
    axes.set(ylim=(y - 0.5, -0.6), yticks=[])
    beside, edge = axes.get_yaxis_transform(), (0.05 - left) / (_WIDTH - left - 0.2)
    for at, heading in headings:
        axes.text(edge, at, _label(heading, 60), transform=beside, va="center", weight="bold", bbox=_BACKING)
    for (at, _), text in zip(rows, labels, strict=True):
        axes.text(-0.015, at, text, transform=beside, ha="right", va="center")
    return figure, axes, rows


def _shade(axes: Axes, limit: float, end: float) -> None:
    axes.axvspan(end, limit, color="#fdf3ea", linewidth=0, zorder=0)
    axes.axvline(limit, color=_ORANGE, linestyle="--", linewidth=1)


def _by_verdict(axes: Axes, rows: Sequence[tuple[float, Estimate]]) -> dict[str, Any]:
    marked = {verdict: [row for row in rows if row[1].verdict == verdict] for verdict in _MARKS}
    return {verdict or "no verdict": _marked(axes, own, *_MARKS[verdict]) for verdict, own in marked.items() if own}


def _marked(axes: Axes, rows: Sequence[tuple[float, Estimate]], colour: str, marker: str, **style: Any) -> Any:
    right = axes.get_xlim()[1]
    spans = [(at, e.low, right if e.high is None else e.high) for at, e in rows if e.low is not None]
    axes.hlines(*np.reshape(spans, (-1, 3)).T, color=colour, linewidth=1.4)
    x, y = [estimate.value for _, estimate in rows], [at for at, _ in rows]
    return axes.plot(x, y, marker, color=colour, markersize=7 if marker == "*" else 5, **style)[0]


@_draw.register
def _(chart: HeatMap) -> Figure:
    rows = [_label(row, 26) for row in chart.rows]
    left = _margin(rows)
    letters = int((_WIDTH - left - 0.2) / len(chart.columns) / _INCHES_PER_LETTER)
    slanted = max(map(len, chart.columns)) > letters
    top = 0.9 if slanted else 0.28
    figure, axes = _axes(0.36 * len(rows), left, top=top, bottom=0.05)
    colours = np.ones((len(rows), len(chart.columns), 4))
    for (i, j), tile in chart.tiles.items():
        plain = tile.faint or tile.ratio is None
        colours[i, j] = (0.93, 0.94, 0.95, 1) if plain else _HEAT(float(tile.ratio or 0))
        ink = _SOFT if plain else "white" if (tile.ratio or 0) < 0.56 else _INK
        axes.text(j + 0.5, i + 0.47, tile.text, ha="center", color=ink, weight="normal" if plain else "bold")
        axes.text(j + 0.5, i + 0.82, tile.remark, ha="center", color=ink, size=7)
    axes.pcolormesh(colours, edgecolor="white", linewidth=1.5)
    axes.set_ylim(len(rows), 0)
    axes.set_axis_off()
    for i, row in enumerate(rows):
        axes.text(-0.015, i + 0.5, row, transform=axes.get_yaxis_transform(), ha="right", va="center")
    for j, column in enumerate(chart.columns):
        turn: dict[str, Any] = {"rotation": 35, "rotation_mode": "anchor", "size": 8} if slanted else {"ha": "center"}
        axes.text(j + (0.1 if slanted else 0.5), -0.2, _label(column, 17 if slanted else letters), **turn)
    axes.text(
        -0.015, -0.2, _label(chart.column_title, 16), transform=axes.get_yaxis_transform(), ha="right", color=_SOFT
    )
    return figure


@_draw.register
def _(chart: Bars) -> Figure:
    figure, axes = _axes(0.58 * len(chart.pairs), 0.2)
    positions, handles = np.arange(len(chart.pairs)), {}
    widest = max(max(pair[1:]) for pair in chart.pairs) or 1
    for side, colour in enumerate((_BLUE, _GREY)):
        shares = [pair[1:][side] for pair in chart.pairs]
        handles[_label(chart.series[side], 40) + " " * side] = axes.barh(
            positions + 0.27 * side, shares, 0.24, color=colour
        )
        for at, share in zip(positions + 0.27 * side, shares, strict=True):
            axes.text(share + 0.01 * widest, at, f"{share:.1%}", va="center", size=7.5, color=_SOFT)
    for at, (text, _, _) in enumerate(chart.pairs):
        axes.text(0, at - 0.21, _label(text, 86), size=8)
    axes.set(xlim=(0, 1.1 * widest), ylim=(len(positions) - 0.45, -0.5), yticks=[], xlabel=chart.axis)
    axes.xaxis.set_major_locator(MaxNLocator(6, steps=[1, 2, 5, 10]))
    axes.xaxis.set_major_formatter(PercentFormatter(1, 0 if widest > 0.06 else None))
    _legend(figure, handles, 2)
    return figure


@_draw.register
def _(chart: Lines) -> Figure:
    named = len(chart.lines[: len(_SERIES)]) + len(chart.points)
    columns = 4 if all(len(line.label) < 14 for line in chart.lines) else 3
    figure, axes = _axes(2.3, 0.7, top=0.2 + 0.18 * -(-named // columns))
    handles: dict[str, Any] = {}
    for line, (colour, marker) in zip(chart.lines, _SERIES, strict=False):
        x, y = np.array(line.x, float), np.array(line.y, float)
        (drawn,) = axes.plot(
            x, y, color=colour, marker=marker, markersize=3.5, markevery=1 + len(x) // 30, linewidth=1.4
        )
        handles[_label(line.label, 20) + " " * len(handles)] = drawn
        if line.low is not None:
            axes.fill_between(
                x, np.array(line.low, float), np.array(line.high, float), color=colour, alpha=0.13, linewidth=0
            )
    for (text, x_at, y_at), marker in zip(chart.points, "*X", strict=False):
        (handles[text],) = axes.plot(x_at, y_at, marker, color=_INK, markersize=10)
    for draw, at in ((axes.axvline, chart.x_threshold), (axes.axhline, chart.y_threshold)):
        if at is not None:
            draw(at, color=_SOFT, linestyle="--", linewidth=1)
    if chart.x_names:
        ticks = range(len(chart.x_names) - 1, -1, -(1 + len(chart.x_names) // 6))
        axes.set_xticks(ticks, [_label(chart.x_names[tick], 12) for tick in ticks], size=8)
    axes.set(xlabel=chart.x_axis, ylabel=chart.y_axis)
    if chart.x_names:  # over time, an axis that starts near the data makes noise look like change
        axes.set_ylim(0, 1.08 * axes.get_ylim()[1])
    axes.grid(axis="y")
    axes.tick_params(axis="y", length=0)
    _legend(figure, handles, min(named, columns))
    return figure
