"""The types of a report's stored data. A result's `to_dict` gives its form's required keys, from its attributes.

A figure that is undefined or withheld is None. docs/outputs.md says what each one means.
"""

from __future__ import annotations

import re
from collections.abc import Sequence
from typing import Any, TypedDict

Row = dict[str, Any]
"""A row of a table: its group's levels under the users' names, and its figures."""
Levels = dict[str, str]
RENAMED = " (attribute)"
"""Is added to the name of an attribute for as long as a figure has that name too."""


class Suppressible(TypedDict, total=False):
    suppressed: bool


class GroupsData(Suppressible):
    by: list[str]
    verdict: str
    from_sample: bool
    groups: list[Row]


class ImpactData(GroupsData):
    measure: str
    impact_ratio: float | None
    interval: list[float | None] | None
    reason: str | None
    reference: Levels | None
    extremes: list[Levels] | None
    advantaged: Levels | None
    disadvantaged: Levels | None
    chi_square: Row | None
    notes: list[str]


class StageData(ImpactData):
    stage: str


class FunnelData(TypedDict):
    by: list[str]
    verdict: str
    stages: list[StageData]
    overall: ImpactData


class StrataData(GroupsData):
    strata: list[str]
    reference: Levels | None
    reason: str | None
    tables: list[Row]


class ErrorRatesData(GroupsData):
    unlabeled: int
    equal_opportunity_difference: float | None
    equalized_odds_difference: float | None
    reason: str | None
    notes: list[str]
    label: ImpactData
    true_positive_rate: ImpactData
    false_positive_rate: ImpactData
    precision: ImpactData
    accuracy: ImpactData


class ScoresData(GroupsData):
    reference: Levels | None
    favorable: str
    unscored: int
    exact: bool
    notes: list[str]
    calibration: list[Row]
    cutoffs: list[Row]


class Law144Data(TypedDict):
    method: str
    median: float | None
    below: bool
    assessed: int
    unknown: int
    not_assessed: int
    tables: list[Row]
    notes: list[str]


class LinfData(TypedDict):
    delta: float
    against: str
    confidence: float
    from_sample: bool
    subgroup: str | None
    distance: float | None
    passed: bool | None
    margin: float | None
    worst_cell: Row | None
    reason: str | None
    undecided: bool
    comparisons: list[Row]


class BootstrapData(TypedDict):
    metric: str
    confidence: float
    resamples: int
    by: list[str]
    table: list[Row]


class AmountsData(Suppressible):
    column: str
    favorable: str
    limits: Row
    verdict: str
    verdicts: dict[str, str]
    groups: list[Row]
    quartiles: list[float]
    bands: list[Row]
    strata: list[str]
    within: list[Row]


class AdjustedData(Suppressible):
    kind: str
    column: str
    n: int
    people: int | None
    limits: Row
    verdict: str
    verdicts: list[Row]
    decided: str | None
    groups: list[Row]
    controls: list[Row]
    explained: list[Row]
    proxies: list[Row]
    baseline: str
    subgroup: Row | None
    subgroup_verdict: str | None


class FindingData(TypedDict):
    key: str
    severity: str
    who: str
    measure: str
    text: str
    kind: str
    topic: str
    size: float
    evidence: list[dict[str, str]]


class GateData(TypedDict):
    gate: str
    status: str
    reason: str


class ReportData(TypedDict, total=False):
    """A single result is shown as a report that has only its part."""

    format_version: int
    kind: str
    about: Row
    spec: Row
    options: Row
    criteria: Row
    provenance: Row
    rows: dict[str, int]
    attributes: list[Row]
    sample: Row
    impact: list[ImpactData]
    left_out: list[ImpactData]
    strata: list[StrataData]
    funnel: list[FunnelData]
    error_rates: list[ErrorRatesData]
    scores: list[ScoresData]
    msd: Row | None
    subgroups: Row | None
    linf: LinfData | None
    ll144: Law144Data
    amounts: AmountsData
    adjusted: AdjustedData
    pay_transparency: Row
    root_causes: Row
    representation: Row
    alternatives: Row
    before_and_after: Row
    bootstrap: BootstrapData
    segments: Row
    classes: Row
    history: Row
    analysis: Row
    findings: list[FindingData]
    unmeasured: list[str]
    notes: list[str]
    gates: list[GateData]
    method: Row
    suppression: Row


def split_rows(rows: Sequence[Row], by: Sequence[str]) -> list[tuple[Levels, Row]]:
    """Each row's group, and its figures."""
    headers: dict[str, str] = {}
    for name in by if rows else ():
        renamed = (key for key in rows[0] if re.fullmatch(f"{re.escape(name)}({re.escape(RENAMED)})+", key))
        headers[next((key for key in renamed if key not in by and key not in headers), name)] = name
    return [
        ({name: row[key] for key, name in headers.items()}, {k: v for k, v in row.items() if k not in headers})
        for row in rows
    ]
