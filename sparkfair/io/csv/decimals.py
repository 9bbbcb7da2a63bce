"""Decimal commas and thousands separators. Each column's own values decide, and a doubtful one is never guessed."""

from __future__ import annotations

from collections.abc import Collection

import pyarrow as pa
import pyarrow.compute as pc

# These patterns mean the same to Python, to Arrow (RE2) and to Spark (Java).
GROUPING = {".": "[, \u00a0\u202f]", ",": "[. \u00a0\u202f]"}
NUMBER = {
    mark: f"^[+-]?([0-9]+|[1-9][0-9]{{0,2}}({between}[0-9]{{3}})+)([{mark}][0-9]+)?$"
    for mark, between in GROUPING.items()
}
POINT, COMMA, EITHER, LIST = "point", "comma", "either", "list"
DOUBT = "?"
_ONES = bytes.maketrans(b"23456789", b"11111111")


def signs(sep: str) -> list[tuple[str, str | None]]:
    """What a value shows of its column's decimal mark: the first of these patterns that it matches decides."""
    return [
        ("^[^,.]*$" if sep != "," else "^[^,]*[.][^,]*[.][^,]*$|^[^,.]*$", None),
        ("^[+-]?[1-9][0-9]{0,2}[.][0-9]{3}$", EITHER if sep == ";" else None),  # 1.234
        ("^[+-]?[1-9][0-9]{0,2},[0-9]{3}$", EITHER),
        (NUMBER["."], POINT),
        # Between commas, a quoted "1,2" is as likely to be a list of codes.
        ("^[+-]?[0-9]+,[0-9]+$", EITHER if sep == "," else COMMA),
        (NUMBER[","], COMMA),
        ("^[0-9]+(,[0-9]+){2,}$", LIST),
    ]


def signs_in(values: pa.Array, sep: str) -> set[str]:
    found, values = set(), _shapes(values)
    for pattern, sign in signs(sep):
        matched = pc.match_substring_regex(values, pattern)
        if sign and pc.any(matched).as_py():
            found.add(sign)
        values = values.filter(pc.invert(matched))
        if not len(values):
            break
    return found


def _shapes(values: pa.Array) -> pa.Array:
    """The distinct values once each digit but 0 is a 1. No pattern here can tell, and measurements have few shapes."""
    present, offsets, text = values.buffers()
    ones = pa.py_buffer(text.to_pybytes().translate(_ONES) if text else b"")
    return pa.Array.from_buffers(values.type, len(values), [present, offsets, ones], offset=values.offset).unique()


def mark_of(found: Collection[str], chosen: str | None) -> str | None:
    """The decimal mark of a column in which these signs are `found`, DOUBT, or None if it holds lists."""
    if chosen or LIST in found:
        return chosen
    if POINT in found:
        return DOUBT if COMMA in found else "."
    return "," if COMMA in found else DOUBT if EITHER in found else "."


def in_doubt(name: str, file: str) -> str:
    return (
        f"Column {name!r} of {file} does not show whether its decimal mark is a point or a comma: 1.234 and 1,234 can "
        "each be read in two ways. Set the option decimal=, for a comma, or the option decimal=. for a point."
    )


def in_plain_form(values: pa.Array, mark: str | None) -> pa.Array:
    written_otherwise = "[0-9][, \u00a0\u202f]" if mark == "." else "[,.0-9]"
    if mark is None or not pc.any(pc.match_substring_regex(_shapes(values), written_otherwise)).as_py():
        return values
    plain = pc.replace_substring(pc.replace_substring_regex(values, GROUPING[mark], ""), ",", ".")
    return pc.if_else(pc.match_substring_regex(values, NUMBER[mark]), plain, values)
