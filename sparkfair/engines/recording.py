"""The operations of a `Dataset` and of a `Matrix`, giving formulas where those give columns."""

from __future__ import annotations

from typing import Any

from sparkfair.engines.dataset import Dataset
from sparkfair.engines.kernel.formulas import recorded
from sparkfair.meaning.arithmetic import Arithmetic


class Recording(Arithmetic):
    log, log10, log1p, exp, abs = map(recorded, ("log", "log10", "log1p", "exp", "abs"))
    signum, floor, rint, whole, filled = map(recorded, ("signum", "floor", "rint", "whole", "filled"))
    at_least, at_most, let, take = map(recorded, ("at_least", "at_most", "let", "take"))
    one_if, where = map(recorded, ("one_if", "where"))


class RecordingTable(Recording):
    """Notes how a regression's columns come from the user's, whichever reader then gives those."""

    raw, constant, floats, identities = map(recorded, ("raw", "constant", "floats", "identities"))
    code, seen_code = map(recorded, ("code", "seen_code"))
    number: Any = Dataset.number
