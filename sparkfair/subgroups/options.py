"""The options that every search takes."""

from __future__ import annotations

from dataclasses import dataclass
from numbers import Integral, Real
from typing import Any

from sparkfair.checks import check_share, check_whole, given_fields
from sparkfair.errors import OptionError, unknown

LABELS = {"qualified": True, "unqualified": False}
"""The values of `among`, and whether each is the favorable label."""


@dataclass(frozen=True)
class SearchOptions:
    """`sf.msd` documents each field."""

    value_sets: bool = False
    min_size: int = 1
    max_conditions: int | None = None
    time_limit: float = 60.0
    alpha: float = 0.05

    @classmethod
    def of(cls, **options: Any) -> SearchOptions:
        return cls(**given_fields(cls, options))

    def __post_init__(self) -> None:
        if not isinstance(self.min_size, Integral) or self.min_size < 0:
            raise OptionError(f"`min_size` takes a whole number of people, not {self.min_size!r}.")
        if self.max_conditions is not None:
            check_whole("max_conditions", self.max_conditions)
        if not isinstance(self.time_limit, Real) or not self.time_limit >= 0:
            raise OptionError(f"`time_limit` takes a number of seconds, not {self.time_limit!r}.")
        check_share("alpha", self.alpha)


def pick(kind: str, name: str, choices: dict[str, Any]) -> Any:
    if name not in choices:
        raise OptionError(unknown(kind, name, choices))
    return choices[name]
