"""What a raw value means: which spellings are one value, and how a value is written."""

from __future__ import annotations

import datetime
import decimal
import math
import re
import struct
import unicodedata

Value = bool | int | float | str | None
"""A raw value, reduced to what JSON can hold."""

Key = int | float | str | None
"""What equal spellings share. None is the missing value."""

MISSING = "(missing)"

# A leading zero marks a code (a ZIP code, a branch), so "01" is text and differs from 1.
NUMBER_PATTERN = r"[+-]?((0|[1-9][0-9]{0,39})(\.[0-9]*)?|\.[0-9]+|[0-9](\.[0-9]+e[+-]?|e[+-])[0-9]{1,3})"
NUMBER_FORMS = {
    "any": NUMBER_PATTERN,
    "code": r"-?(0|[1-9][0-9]{0,39})([.]0|[.][0-9]*[1-9])?",  # so that 1.10 differs from 1.1
    "measure": r"[+-]?([0-9]+[.]?[0-9]*|[.][0-9]+)(e[+-]?[0-9]{1,3})?",  # 007 and 1e5 too
}
"""Which text is a number, by what is known of its column."""
NUMBERS = {form: re.compile(pattern) for form, pattern in NUMBER_FORMS.items()}
# These two mean the same to Python and to Java, and match folded text.
NO_VALUE = (
    r"null|\\n|#?n/a|[?]+|unk|unknown|missing|unspecified|undisclosed|unavailable|"
    r"([a-z]+ )?not (provided|available|applicable|known|specified|stated|reported|disclosed|recorded)( .*)?"
)
NO_ANSWER = NO_VALUE + r"|refused|declined?( .*)?|(i )?(prefers?|choose|chose) not.*|i (do not|don.t) (wish|want) to .*"
"""For a protected attribute. As an outcome, "declined" is a real value."""
# Full-width letters only: all of NFKC would also turn 2² into 22.
NARROW = {wide: wide - 0xFEE0 for wide in range(ord("ａ"), ord("ｚ") + 1)}
TRUTH = {"true": 1, "false": 0}
NOT_A_NUMBER = ("nan", "NaN", "NAN")  # but Nan is a name


def plain(value: object) -> Value:
    """Turn a numpy, decimal or date value into a `Value`."""
    if type(value).__module__ == "numpy" and hasattr(value, "item"):
        value = value.item()
    if isinstance(value, decimal.Decimal):
        value = int(value) if value == value.to_integral_value() else float(value)
    if isinstance(value, float) and math.isnan(value):
        return None
    if value is None or isinstance(value, bool | int | float | str):
        return value
    if isinstance(value, bytes):
        return value.decode(errors="surrogateescape")
    return value.isoformat() if isinstance(value, datetime.date) else str(value)


def folded(text: str) -> str:
    return unicodedata.normalize("NFC", text.strip().casefold())


def key_of(value: Value, form: str = "any") -> Key:
    """Fold case, outer spaces and Unicode form, and read 1, "1.0" and TRUE as one number."""
    if not isinstance(value, str):
        return int(value) if isinstance(value, bool) else value
    text = folded(value)
    if text in ("", MISSING) or value.strip() in NOT_A_NUMBER:
        return None
    if NUMBERS[form].fullmatch(text):
        return int(text) if text.lstrip("+-").isdigit() else float(text)
    return TRUTH.get(text, text.translate(NARROW))


def as_float32(number: float) -> float:
    return float(struct.unpack("f", struct.pack("f", number))[0])


def float32_twin(number: float) -> float | None:
    """The other number that is written like this one: a float32 column holds 0.7 as 0.699999988…"""
    twin = as_float32(number) if abs(number) < 1e38 else number
    return twin if twin != number == float(name_of(twin)) else None


def name_of(value: Value) -> str:
    """Write a value for people."""
    if value is None:
        return MISSING
    if isinstance(value, float) and math.isfinite(value):
        if value.is_integer() and abs(value) < 1e16:
            return str(int(value))
        if abs(value) < 1e16 and as_float32(value) == value:  # a float32 column's 0.1, not 0.10000000149011612
            return next(str(short) for d in range(1, 10) if as_float32(short := float(f"{value:.{d}g}")) == value)
    return unicodedata.normalize("NFC", str(value).strip())
