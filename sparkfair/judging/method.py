"""The rules by which a report was judged, in words. They are stored with it, since a later release may have others."""

from __future__ import annotations

from typing import Any

from sparkfair.judging.judgement import Judgement
from sparkfair.options.analyses import Criteria
from sparkfair.text import threshold_name
from sparkfair.verdicts import CAUTION, INVESTIGATE, MONITOR, OK

_CORRECTIONS = {"holm": "Holm's method", "bonferroni": "Bonferroni's method", "bh": "the Benjamini-Hochberg method"}
_UNKNOWN = "People whose group is not known are shown as (missing) and decide no verdict."


def described(judged: Judgement) -> dict[str, Any]:
    criteria, paragraphs = judged.criteria, []
    threshold = threshold_name(criteria.threshold)
    verdicts = {
        INVESTIGATE: f"The group is significantly behind another, and the ratio of their rates is under {threshold}.",
        CAUTION: f"The group's ratio is under {threshold}, but no gap is significant.",
        MONITOR: f"The group is significantly behind another, but by no ratio under {threshold}.",
        OK: "No such gap was found.",
    }
    if judged.tables:
        paragraphs += [_reference(criteria), _significance(criteria), _UNKNOWN]
    if judged.searches:
        paragraphs.append(
            "MSD follows Němeček et al. (KDD 2025). Its p-value and interval allow for the search over all subgroups. "
            "The ℓ∞ distance follows Matilla and Mareček (2025)."
        )
    return {"verdicts": verdicts if judged.tables else {}, "paragraphs": paragraphs}


def _reference(criteria: Criteria) -> str:
    return (
        "Unless one was chosen, the reference is the group with the highest rate that is not small. A group is small "
        f"if it has under {criteria.small_size:g} people or under {100 * criteria.small_share:g}% of the known rows. "
        "That share falls with over 25 groups, and the floor in people is dropped if it would leave nothing to "
        "compare. Each group is tested against the groups that are not small, and not only against the reference."
    )


def _significance(criteria: Criteria) -> str:
    if criteria.correction == "none":
        return f"A gap is significant at p < {criteria.alpha:g}, with no adjustment for the number of comparisons."
    return (
        f"A gap is significant at p < {criteria.alpha:g}, adjusted by {_CORRECTIONS[criteria.correction]} within its "
        "family of tests. Each attribute's selection rates are a family, and its further tables are a second. Small "
        "groups, intersections and searches share one more. A z is a gap in standard deviations."
    )
