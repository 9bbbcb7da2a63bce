"""The verdicts, and the names of what they are given on."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Any

OK, MONITOR, CAUTION, INVESTIGATE = VERDICTS = ("OK", "MONITOR", "CAUTION", "INVESTIGATE")
"""From least to most severe."""
UNDEFINED = "UNDEFINED"
NOTE = "NOTE"
FLAGGED = (INVESTIGATE, MONITOR)
"""The verdicts of a gap that chance does not explain."""

SELECTION_RATE = "selection rate"
TWO_DEVIATIONS = 2.0
"""The standard score past which courts have taken a gap as more than chance, with no correction."""
ROUNDING = 1e-12
"""A figure this close to a threshold is at it, since sums of floats depend on the order of the rows."""
TWO_ESTIMATES = (
    "Who belongs to each group is known only as a probability. The first estimate shares each person among the "
    "groups, which tends to understate a gap. The second, from a regression, can overstate one. The verdict and the "
    "test of chance use the first."
)


def worst(found: Iterable[Any]) -> str:
    """The most severe of some verdicts, or UNDEFINED if there is none."""
    seen = set(found)
    return next((verdict for verdict in reversed(VERDICTS) if verdict in seen), UNDEFINED)
