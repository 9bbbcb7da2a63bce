"""Fill in what a report from release 0.1 lacks, so that it is shown as it was judged."""

from __future__ import annotations

import copy
from typing import Any

from sparkfair.display import phrases
from sparkfair.schema import ReportData, Row

_CORRECTIONS = {
    "holm": "adjusted by Holm's method",
    "bonferroni": "adjusted by Bonferroni's method",
    "bh": "adjusted by the Benjamini-Hochberg method",
    "none": "not adjusted",
}


def upgraded(data: Any) -> ReportData:
    if "method" in data:
        return data
    data = copy.deepcopy(data)
    for finding in data["findings"]:
        finding["evidence"] = [dict(finding)]
    funnels = [table for funnel in data.get("funnel") or () for table in (*funnel["stages"], funnel["overall"])]
    for table in (*data["impact"], *funnels):
        pair = [table.get("disadvantaged"), table.get("reference")]
        table["extremes"] = pair if all(pair) and pair[0] != pair[1] else None
    for row in (row for part in data.get("strata") or () for row in part["groups"] if row.get("pooling")):
        row["pooling"] = f"pooling {row['pooling']} the gap"
    for trend in (data.get("history") or {}).get("trends", ()):
        trend["label"] = trend["name"].removeprefix("impact ratio by ")
        trend["kind"] = {"MSD": "distance", "ℓ∞": "distance", "rows": "rows"}.get(trend["name"], "impact_ratio")
    msd = data.get("msd")
    stopped = msd and not msd["optimal"] and not msd.get("within_tolerance")
    return data | {"unmeasured": ["The subgroup search stopped early."] if stopped else [], "method": _method(data)}


def _method(data: ReportData) -> Row:
    criteria, threshold, paragraphs = phrases.criteria_of(data), phrases.threshold_name(data), []
    verdicts = {
        "INVESTIGATE": f"The impact ratio is under {threshold}, and the gap is statistically significant.",
        "CAUTION": f"The ratio is under {threshold}, but chance could explain the gap.",
        "MONITOR": f"The gap is significant, but the ratio is not under {threshold}.",
        "OK": "Neither.",
    }
    if data["impact"]:
        paragraphs.append(
            "Unless one was chosen, the reference is the group with the highest rate that is not small. A group is "
            f"small if it has under {criteria['min_size']:g} people and under {100 * criteria['min_share']:g}% of the "
            f"rows. A gap is significant at p ≤ {criteria['alpha']:g}, {_CORRECTIONS[criteria['correction']]} for the "
            "number of comparisons. People whose group is not known are shown as (missing) and decide no verdict."
        )
    if data.get("msd"):
        paragraphs.append(
            "MSD follows Němeček et al. (KDD 2025). Its p-value and interval allow for the search over all subgroups. "
            "The ℓ∞ test follows Matilla and Mareček (2025)."
        )
    return {"verdicts": verdicts if data["impact"] else {}, "paragraphs": paragraphs}
