"""The rules by which a report was judged, in words. They are stored with it, since a later release may have others."""

from __future__ import annotations

from typing import Any

from sparkfair.judging.judgement import Judgement
from sparkfair.options.analyses import Criteria
from sparkfair.options.spec import Spec
from sparkfair.text import printable, threshold_name
from sparkfair.verdicts import CAUTION, INVESTIGATE, MONITOR, OK

_CORRECTIONS = {"holm": "Holm's method", "bonferroni": "Bonferroni's method", "bh": "the Benjamini-Hochberg method"}
_UNKNOWN = "People whose group is not known are shown as (missing) and decide no verdict."
_BY_ROW = (
    "Each row is taken to be a different person. If people have several rows, gaps look more certain than they are. "
    "The option `person` allows for that."
)
_BY_PERSON = (
    "Some people have several rows, which {person} identifies. Rates and means are of rows, and tests and intervals "
    "allow for one person's rows being alike. Somebody whose rows fall in several groups or segments is shared among "
    "them in the numbers of people."
)


def described(judged: Judgement) -> dict[str, Any]:
    criteria, paragraphs = judged.criteria, []
    threshold = threshold_name(criteria.threshold)
    verdicts = {
        INVESTIGATE: f"The group is significantly behind another, and the ratio of their rates is under {threshold}.",
        CAUTION: f"The group's ratio is under {threshold}, but no gap is significant.",
        MONITOR: f"The group is significantly behind another, but by no ratio under {threshold}.",
        OK: "No such gap was found.",
    }
    if judged.amounts:
        verdicts = _of_amounts(judged.amounts.limits, criteria)
    if judged.tables:
        best = "best mean" if judged.amounts else "highest rate"
        measures = "means" if judged.amounts else "selection rates"
        paragraphs += [_reference(criteria, best), _significance(criteria, measures), _UNKNOWN]
        paragraphs.append(_independence(judged.counts.spec))
    if judged.adjusted and judged.adjusted.effects:
        paragraphs.append(_after_controls(judged.adjusted.kind, criteria))
    if judged.searches:
        paragraphs.append(
            "MSD follows Němeček et al. (KDD 2025). Its p-value and interval allow for the search over all subgroups. "
            "The ℓ∞ distance follows Matilla and Mareček (2025)."
        )
    return {"verdicts": verdicts if judged.tables else {}, "paragraphs": paragraphs}


def _independence(spec: Spec) -> str:
    if spec.repeats:
        return _BY_PERSON.format(person=printable(str(spec.person)))
    if spec.person:
        return f"By {printable(spec.person)}, each analyzed row is a different person."
    return "Nobody is taken to be counted twice." if spec.frequency else _BY_ROW


def _of_amounts(limits: dict[str, Any], criteria: Criteria) -> dict[str, str]:
    if limits["units"] is None:
        limit = f"{100 * limits['share']:g}%"
        otherwise = f" Where the other mean is not over 0, the limit is {criteria.score_gap:g} standard deviations."
    else:
        limit, otherwise = f"{limits['units']:,g}", ""
    return {
        INVESTIGATE: f"The group's mean is significantly worse than another's, and by over {limit}.{otherwise}",
        CAUTION: f"The group's mean is worse by over {limit}, but no gap is significant.",
        MONITOR: f"The group's mean is significantly worse than another's, but by no more than {limit}.",
        OK: "No such gap was found.",
    }


def _after_controls(kind: str, criteria: Criteria) -> str:
    text = "The gaps after controls are tested in families of their own, so that controls never change a raw verdict."
    if kind == "decision":
        text += (
            f" There the limit of {threshold_name(criteria.threshold)} applies to either outcome: to the group's rate "
            "over its expected rate, and to the expected rate of the unfavorable outcome over the group's. That is "
            "this report's rule, and no regulation's."
        )
    return f"{text} A factor that the data lacks could widen or narrow any adjusted gap."


def _reference(criteria: Criteria, best: str) -> str:
    return (
        f"Unless one was chosen, the reference is the group with the {best} that is not small. A group is small "
        f"if it has under {criteria.small_size:g} people or under {100 * criteria.small_share:g}% of the known rows. "
        "That share falls with over 25 groups, and the floor in people is dropped if it would leave nothing to "
        "compare. Each group is tested against the groups that are not small, and not only against the reference."
    )


def _significance(criteria: Criteria, measures: str) -> str:
    if criteria.correction == "none":
        return f"A gap is significant at p < {criteria.alpha:g}, with no adjustment for the number of comparisons."
    return (
        f"A gap is significant at p < {criteria.alpha:g}, adjusted by {_CORRECTIONS[criteria.correction]} within its "
        f"family of tests. Each attribute's {measures} are a family, and its further tables are a second. Small "
        "groups, intersections and searches share one more. A z is a gap in standard deviations."
    )
