"""The figures of a report's further sections, one to a row, so that a new figure needs no new column."""

from __future__ import annotations

import json
from collections.abc import Iterable, Iterator, Mapping
from typing import Any

from sparkfair.schema import Levels, Row, split_rows
from sparkfair.text import label

Data = Mapping[str, Any]


def measures(data: Data) -> Iterator[Row]:
    for section in ("error_rates", "scores", "strata"):
        for table in data.get(section) or ():
            yield from _rows(section, None, split_rows(table["groups"], table["by"]))
    for table in data.get("strata") or ():
        for levels, figures in split_rows(table.get("tables") or (), [*table["strata"], *table["by"]]):
            stratum, group = ({name: levels[name] for name in table[key]} for key in ("strata", "by"))
            yield from _rows("single_strata", label(stratum), [(group, figures)])
    for table in data.get("scores") or ():
        bands: dict[str, int] = {}
        for levels, figures in split_rows(table.get("calibration") or (), table["by"]):
            bands[label(levels)] = bands.get(label(levels), 0) + 1
            yield from _rows("calibration", str(bands[label(levels)]), [(levels, figures)])
    for funnel in data.get("funnel") or ():
        for stage in funnel["stages"]:
            yield from _rows("stages", stage["stage"], split_rows(stage["groups"], stage["by"]))
    for section in ("amounts", "adjusted"):
        groups = (data.get(section) or {}).get("groups", ())
        yield from _rows(section, None, [({row["attribute"]: row["group"]}, row) for row in groups])
    for part in (data.get("segments") or {}).get("parts", ()):
        for section, tables in (("segments", part["impact"]), ("segment_error_rates", part.get("error_rates", ()))):
            for table in tables:
                yield from _rows(section, part["segment"], split_rows(table["groups"], table["by"]))


def _rows(section: str, part: str | None, groups: Iterable[tuple[Levels, Row]]) -> Iterator[Row]:
    for levels, figures in groups:
        who = {
            "attributes": " × ".join(levels),
            "name": label(levels),
            "levels": json.dumps(levels, ensure_ascii=False),
        }
        common = {"section": section, "part": part, **who, "verdict": figures.get("verdict")}
        for measure, value in figures.items():
            if type(value) in (int, float):
                yield common | {"measure": measure, "value": float(value)}
