"""Population drift: the two-sample MSD between the people of two periods, from their stored counts."""

from __future__ import annotations

from typing import Any

from sparkfair.counts.counts import Counts
from sparkfair.subgroups.maximum import msd
from sparkfair.subgroups.results import Discrepancy


def drift(now: Counts, before: Counts, **search: Any) -> Discrepancy:
    """The subgroup whose share of all rows changed most."""
    return msd(Counts.of_samples(now.spec.of_two_samples(now.spec.protected), now.tally, before.tally), **search)


def described(found: Discrepancy, *, figures: bool) -> dict[str, Any]:
    """Without `figures`, only how much, roughly."""
    exact = {
        "signed": found.signed,
        "rule": str(found.rule),
        "sql": found.rule.sql,
        "share": found.favorable_share,
        "baseline_share": found.unfavorable_share,
        "p_value": found.p_value,
    }
    return {
        "value": found.value if figures else round(found.value, 2),
        **(exact if figures else dict.fromkeys(exact)),
        "significant": found.significant,
        "optimal": found.optimal,
    }
