"""The options for comparing two decisions on the same rows."""

from __future__ import annotations

from typing import ClassVar

from sparkfair.options.analyses import Alpha, Costs
from sparkfair.options.counting import DecisionByGroup, PersonOption
from sparkfair.options.declared import Option, Read
from sparkfair.options.kinds import COLUMN, COLUMNS, Names


class ComparisonOptions(DecisionByGroup, PersonOption, Costs, Alpha):
    topic = "the two decisions"
    refused: ClassVar = DecisionByGroup.refused | dict.fromkeys(
        ("outcome", "cutoff"), "Give the decisions as `before` and `after` only."
    )
    before: Option[str] = Option(COLUMN, "the column of the old decisions", required=True)
    after: Names = Read(COLUMNS, "the column of the new ones, or several", required=True)
