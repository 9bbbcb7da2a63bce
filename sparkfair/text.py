"""How figures, groups and users' text are written for people."""

from __future__ import annotations

import math
import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any, NamedTuple

SMALLEST_P_SHOWN = 0.001
SAMPLE_NOTE = "Estimated from a sample."
# Control characters, line separators and the marks that reorder text.
_UNPRINTABLE = re.compile("[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff]")
_USER_INFO = re.compile(r"(?<=://)[^\s/@:]*:\S*@|(?<=https://)[^\s/]*@")
_QUERY = re.compile(r"(://[^\s?]*)\?[^\s=]*=\S*")
_DATABASE_URL = re.compile(r"(jdbc:\w+):\S+", re.IGNORECASE)


def printable(text: str) -> str:
    """Spell out the characters that would act on a terminal or a page."""
    return _UNPRINTABLE.sub(lambda found: found[0].encode("unicode_escape").decode(), text)


def label(group: Mapping[str, str]) -> str:
    """Write a group as rules are written, with control characters made inert."""
    return printable(" AND ".join(f"{name} = {level}" for name, level in group.items()))


def crossed(by: Sequence[str]) -> str:
    return " × ".join(by)


def joined(names: Sequence[str], word: str = "and") -> str:
    """A list as in a sentence: a, b and c."""
    *others, last = names
    return f"{', '.join(others)} {word} {last}" if others else last


def some(items: Sequence[str], most: int = 3) -> str:
    """The first few items, and how many more there are."""
    shown = "; ".join(items[:most])
    return f"{shown}; and {len(items) - most:,} more" if len(items) > most else shown


def count(n: float) -> str:
    return f"{n:,.0f}"


def counted(n: float, one: str, many: str = "") -> str:
    return f"{count(n)} {one if round(n) == 1 else many or one + 's'}"


def people(n: float) -> str:
    return PEOPLE.counted(n)


class Unit(NamedTuple):
    """What the size of a group is a number of."""

    one: str
    many: str

    @staticmethod
    def of(spec: Mapping[str, Any], amount: bool = False) -> Unit:
        """Rows are called people only where the definition of the counts shows that they are."""
        if spec.get("repeats"):
            return ROWS if amount else DECISIONS
        return PEOPLE if spec.get("person") or spec.get("frequency") else ROWS

    @property
    def title(self) -> str:
        return self.many.capitalize()

    def counted(self, n: float) -> str:
        return counted(n, self.one, self.many)


PEOPLE, ROWS, DECISIONS = Unit("person", "people"), Unit("row", "rows"), Unit("decision", "decisions")
CASES = Unit("case", "cases")
"""For a result on its own, which does not hold the definition."""


def decimal(value: float) -> str:
    return f"{value:.3f}".replace("-0.000", "0.000")


def discrepancy_text(value: float, *, up: bool = False) -> str:
    """Three decimals, or two significant digits of a value that those would hide. A bound is rounded `up`.

    >>> discrepancy_text(0.518349), discrepancy_text(0.000432), discrepancy_text(0.518349, up=True)
    ('0.518', '0.00043', '0.519')
    """
    decimals = 1 - math.floor(math.log10(abs(value))) if 0 < abs(value) < 0.01 else 3
    shown = math.ceil(round(value * 10**decimals, 6)) / 10**decimals if up else value
    return f"{shown:.{decimals}f}"


def percent(rate: float) -> str:
    """One decimal, or as many as it takes not to round a rate to 0 or to 100%."""
    if 0 < rate < 0.01:
        return f"{100 * rate:.{1 - math.floor(math.log10(100 * rate))}f}".rstrip("0").rstrip(".") + "%"
    decimals = -math.floor(math.log10(100 * (1 - rate))) if 0.999 < rate < 1 - 1e-12 else 1
    return f"{100 * rate:.{decimals}f}%"


def points(difference: float) -> str:
    return f"{100 * difference:+.1f} pts".replace("-0.0 ", "+0.0 ")


def amount_writer(typical: Iterable[float | None], *, signed: bool = False) -> Callable[[float], str]:
    """Writes amounts with the decimals that give the largest of the `typical` ones four digits.

    >>> amount_writer([115090.42])(4783.49), amount_writer([9.1], signed=True)(0.5512)
    ('4,783', '+0.551')
    """
    largest = max((abs(x) for x in typical if x and math.isfinite(x)), default=1.0)
    decimals = max(3 - math.floor(math.log10(largest)), 0)
    return lambda amount: f"{round(amount, decimals) + 0:{'+' * signed},.{decimals}f}"  # + 0 drops a zero's sign


def times(ratio: float) -> str:
    """A ratio as in "4.0 times as often"."""
    return f"{ratio:,.1f}" if ratio >= 1.95 else f"{ratio:.2f}" if abs(ratio - 1) >= 0.01 else f"{ratio:.3f}"


def ratio_text(ratio: float, threshold: float) -> str:
    """Three decimals, or as many as it takes not to round a failing ratio up to the threshold."""
    return next((s for d in range(3, 17) if (float(s := f"{ratio:.{d}f}") < threshold) == (ratio < threshold)), "")


def threshold_name(threshold: float) -> str:
    return "four-fifths" if math.isclose(threshold, 0.8) else f"{threshold:g}"


def p_text(log10_p: float | None) -> str:
    """Write a p-value from its base-10 logarithm. Under 0.001 its digits only measure the number of rows.

    >>> p_text(-1.5), p_text(-421.3), p_text(None)
    ('0.032', '<0.001', 'n/a')
    """
    if log10_p is None or math.isnan(log10_p):
        return "n/a"
    return f"<{SMALLEST_P_SHOWN}" if 10**log10_p < SMALLEST_P_SHOWN else f"{10**log10_p:.3f}"


def p_phrase(log10_p: float) -> str:
    written = p_text(log10_p)
    return f"p < {SMALLEST_P_SHOWN}" if written.startswith("<") else f"p = {written}"


def redacted(text: str) -> str:
    """Strip passwords, tokens and signatures from the URLs in `text`."""
    return _DATABASE_URL.sub(r"\1", _QUERY.sub(r"\1", _USER_INFO.sub("", text)))
