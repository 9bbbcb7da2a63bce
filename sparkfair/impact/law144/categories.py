"""The categories of the EEO-1 report, which are those of the rule (6 RCNY 5-300), as data names them."""

from __future__ import annotations

import re
from collections.abc import Iterable

SEXES = {"Male": r"m|male|m[ae]n", "Female": r"f|female|wom[ae]n"}
RACES = {
    "Hispanic or Latino": r"hispanic( latin[oax])?|latin[oax]",
    "White": r"white",
    "Black or African American": r"black( african american)?|african american",
    "Native Hawaiian or Other Pacific Islander": r"(native )?hawaiian( other)? pacific islander",
    "Asian": r"asian",
    "American Indian or Alaska Native": r"(american indian|native american)( alaskan? native)?",
    "Two or More Races": r"two more( races)?|multiracial",
}


def compared_with(standard: dict[str, str], recorded: Iterable[str]) -> tuple[list[str], list[str]]:
    """The recorded names that are of no `standard` category, and the standard ones that no name is of."""
    found = {name: _category(standard, name) for name in recorded}
    return [name for name in found if not found[name]], [name for name in standard if name not in found.values()]


def _category(standard: dict[str, str], name: str) -> str | None:
    words = " ".join(word for word in re.findall(r"\w+", name.casefold()) if word != "or")
    words = re.sub(r" ?\bno[nt] hispanic( latino)? ?", "", words)
    return next((category for category, pattern in standard.items() if re.fullmatch(pattern, words)), None)
