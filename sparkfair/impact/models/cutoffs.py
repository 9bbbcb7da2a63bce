"""Each group's impact ratio as the cut-off on a score moves from strict to lax."""

from __future__ import annotations

import numpy as np
import pandas as pd

from sparkfair.impact import frames
from sparkfair.impact.membership import Membership
from sparkfair.impact.references import Pairing
from sparkfair.stats.arrays import divide

_SHARES = np.linspace(0.025, 0.975, 39)


def ratios_by_cutoff(members: Membership, pairing: Pairing, high: bool) -> pd.DataFrame:
    """A row for each known group that is not small, at each cut-off: `cutoff`, `share` of everyone, `rate`, `ratio`.

    A cut-off selects the scores from it up if `high` ones are favorable, and else those up to it.
    """
    cells, sign = members.cells, -1 if high else 1
    assert cells.score is not None
    scored = np.flatnonzero(~np.isnan(cells.score))
    points, position = np.unique(sign * cells.score[scored], return_inverse=True)
    shares = divide(np.cumsum(np.bincount(position, cells.mass[scored])), cells.mass[scored].sum())
    cuts = np.unique(np.searchsorted(shares, _SHARES - 1e-12))
    cuts = cuts[cuts < len(points) - 1]  # the last selects everyone
    slots, size = members.groups.grouping.ids[scored] * (len(cuts) + 1), len(members.groups) * (len(cuts) + 1)
    slots = slots + np.searchsorted(cuts, position)
    masses = members.interleaved(
        [[np.bincount(slots, m[scored], size).reshape(-1, len(cuts) + 1)] for m, _ in members.layers]
    )
    reached = np.cumsum(masses[0], axis=1)
    rates = divide(reached[:, :-1], reached[:, -1:])
    shown = np.flatnonzero(pairing.paired & ~pairing.small & ~pairing.is_reference & ~members.missing)
    table = members.names.take(np.repeat(shown, len(cuts))).reset_index(drop=True)
    figures = {
        "cutoff": np.tile(sign * points[cuts], len(shown)),
        "share": np.tile(shares[cuts], len(shown)),
        "rate": rates[shown].ravel(),
        "ratio": divide(rates[shown], rates[pairing.reference[shown]]).ravel(),
    }
    return frames.frame(table, figures)
