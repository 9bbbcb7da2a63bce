"""The text that each sampled row carries about its stratum, so that the design travels with the rows."""

from __future__ import annotations

from dataclasses import dataclass
from urllib.parse import parse_qs, urlencode

from sparkfair.errors import DataError, values_seen
from sparkfair.values import Value

FORMAT_VERSION = 1


@dataclass(frozen=True)
class Label:
    """`drawn` of the stratum's `population` rows are in the sample."""

    stratum: str
    drawn: int
    population: int
    columns: tuple[str, ...]

    def __str__(self) -> str:
        # A query string needs no quoting in CSV or SQL, whatever the column names hold.
        fields = {"v": FORMAT_VERSION, "drawn": self.drawn, "of": self.population, "by": self.columns}
        return urlencode({**fields, "stratum": self.stratum}, doseq=True)

    @classmethod
    def parse(cls, text: Value, column: str) -> Label:
        fields = parse_qs(str(text).strip())
        version, drawn, population = (fields.get(name, [""])[0] for name in ("v", "drawn", "of"))
        if version.isdecimal() and int(version) > FORMAT_VERSION:
            raise DataError("This sample was drawn by a newer sparkfair. Upgrade to audit it.")
        whole = version.isdecimal() and drawn.isdecimal() and population.isdecimal() and "stratum" in fields
        if whole and 0 < int(drawn) <= int(population):
            return cls(fields["stratum"][0], int(drawn), int(population), tuple(fields.get("by", ())))
        raise DataError(
            f"{column!r} should describe each row's stratum as the sampler wrote it, but it holds "
            f"{values_seen([text])}. Keep that column unchanged, and add no rows to a sample."
        )
