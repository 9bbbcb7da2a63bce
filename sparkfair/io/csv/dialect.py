"""What a CSV file's first lines say about how to read it. Both readers follow this one definition."""

from __future__ import annotations

import codecs
import contextlib
import csv
import io
import re
from collections import Counter
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from itertools import islice

import pyarrow as pa

from sparkfair.errors import DataError, OptionError, unknown
from sparkfair.io.columns import matches
from sparkfair.io.csv.decimals import signs_in

HEAD_BYTES = 2**17
HEAD_ROWS = 500
BLANKS = "".join(map(chr, range(32, -1, -1)))
"""What is trimmed from both ends of a field: spaces and control characters, as in Spark's parser."""
TOTAL = "(?i)^(grand |sub)?totals?:?$"
"""A row of totals starts so, and has an empty field and no more words. Counting it would add a person."""

_SEPARATORS = ",;\t|"
_ALIASES = {"delimiter": "sep", "charset": "encoding"}
_OPTIONS = ("sep", "quote", "escape", "encoding", "decimal", "skip_rows", "multiline", "header", "sheet")
# Spark users write these by habit. They ask for what happens anyway.
_HARMLESS = {("inferschema", "true"), ("inferschema", "false"), ("mode", "failfast")}

Record = tuple[str, ...]


@dataclass(frozen=True)
class CsvOptions:
    """What the user has set. None leaves the choice to the file."""

    sep: str | None = None
    quote: str = '"'
    escape: str | None = None
    encoding: str = "utf-8"
    decimal: str | None = None
    skip_rows: str | None = None
    multiline: str | None = None
    header: str = "true"
    sheet: str | None = None

    @classmethod
    def of(cls, settings: Mapping[str, str]) -> CsvOptions:
        given = {
            _ALIASES.get(k, k): v for k, v in settings.items() if k != "basepath" and (k, v.lower()) not in _HARMLESS
        }
        for name in given.keys() - set(_OPTIONS):
            hint = "For Spark's other CSV options, read the file with Spark and pass the DataFrame."
            raise OptionError(f"{unknown('CSV option', name, _OPTIONS)} {hint}")
        given |= {name: given[name].lower() for name in ("multiline", "header") if name in given}
        if given.get("sep") in ("\\t", "tab"):
            given["sep"] = "\t"
        if given.get("escape") == given.get("quote", '"'):
            del given["escape"]
        for name, value in given.items():
            if name in ("sep", "quote", "escape") and not (len(value) == 1 and value.isascii() and value not in "\r\n"):
                raise OptionError(f"The CSV option {name} takes one ASCII character, not {value!r}.")
            if name == "decimal" and value not in (".", ","):
                raise OptionError(f"The CSV option decimal takes '.' or ',', not {value!r}.")
            if name == "skip_rows" and not value.isdecimal():
                raise OptionError(f"The CSV option skip_rows takes the number of rows above the header, not {value!r}.")
            if name in ("multiline", "header") and value not in ("true", "false"):
                raise OptionError(f"The CSV option {name} takes true or false, not {value!r}.")
        try:
            "".encode(given.setdefault("encoding", "utf-8"))
        except LookupError:
            raise OptionError(f"Unknown encoding {given['encoding']!r}. Try utf-8, cp1252 or utf-16.") from None
        return cls(**given | {"encoding": codecs.lookup(given["encoding"]).name.removesuffix("-sig")})


@dataclass(frozen=True)
class Dialect:
    options: CsvOptions
    sep: str
    header: Record
    titles: tuple[Record, ...]
    """The rows above the header, empty ones too."""
    signs: tuple[frozenset[str], ...]
    """For each column, what the head shows of its decimal mark."""
    whole: bool
    """Whether the head is all of the file."""
    headless: bool
    """Whether the header looks like a row of data."""
    line_breaks: bool
    """Whether the head has a line break inside quotes."""
    carriage_returns: bool
    """Whether lines end in a carriage return alone."""

    @property
    def names(self) -> list[str]:
        """The header, with a name of its own for each unnamed or repeated column."""
        times = Counter(self.header)
        return [
            name if name and times[name] == 1 else f"{name} (column {i})".lstrip()
            for i, name in enumerate(self.header, start=1)
        ]

    def position(self, name: str) -> int | None:
        found = matches(name, names := self.names)
        return names.index(found[0]) if found else None

    def require(self, name: str, file: str) -> int:
        """The position of a column that is to be analysed, and so must be there."""
        position = self.position(name)
        if position is None:
            raise DataError(f"{file!r} has no column {name!r}, though other files do. Add it, or leave the file out.")
        return position


def dialect_of(head: bytes, whole: bool, options: CsvOptions, file: str) -> Dialect | None:
    """Read the dialect from the first bytes of a file, which may be the `whole` of it. None if it is empty."""
    with decoding(file, options):
        text = codecs.getincrementaldecoder(options.encoding)().decode(head, final=whole).removeprefix("\ufeff")
    if "\0" in text[:2]:  # UTF-16 with no byte order mark is valid UTF-8
        raise DataError(not_decodable(repr(file), options))
    text = text.replace("\0", "\1")  # Python 3.10's parser refuses NUL
    skipped = int(options.skip_rows or 0)
    candidates = options.sep or [sep for sep in _SEPARATORS if sep in text] or ","
    readings = {sep: _head_rows(text, whole, sep, options, skipped + HEAD_ROWS) for sep in candidates}
    sep = max(readings, key=lambda sep: _regularity(readings[sep][skipped:]))
    rows = readings[sep]
    start = _header_row(rows, skipped, guess=options.skip_rows is None and options.header == "true")
    if start is None:
        if whole:
            return None
        raise DataError(f"{file!r} has no header in its first {HEAD_BYTES:,} bytes. Is it a CSV file?")
    header = rows[start] if options.header == "true" else ("",) * len(rows[start])
    body = [row for row in rows[start:] if len(row) == len(header) and row != header]
    columns = [set(column) for column in zip(*body, strict=True)] or [set() for _ in header]
    found = tuple(frozenset(signs_in(pa.array(list(values), pa.string()), sep)) for values in columns)
    like_data = (
        name in values or not re.search(r"[^\W\d]", name) for name, values in zip(header, columns, strict=True) if name
    )
    line_breaks = any("\n" in cell or "\r" in cell for row in rows for cell in row)
    carriage_returns, complete = bool(re.match(r"[^\r\n]*\r[^\n]", text)), whole and len(rows) < skipped + HEAD_ROWS
    return Dialect(
        options, sep, header, tuple(rows[:start]), found, complete, any(like_data), line_breaks, carriage_returns
    )


def parser(text: str, sep: str, options: CsvOptions, *, strict: bool) -> Iterator[list[str]]:
    lines = io.StringIO(text, newline="")
    return csv.reader(
        lines, delimiter=sep, quotechar=options.quote, escapechar=options.escape, skipinitialspace=True, strict=strict
    )


@contextlib.contextmanager
def decoding(file: str, options: CsvOptions) -> Iterator[None]:
    try:
        yield
    except UnicodeError:
        raise DataError(not_decodable(repr(file), options)) from None


def not_decodable(file: str, options: CsvOptions) -> str:
    return (
        f"{file} has bytes that are not {options.encoding.upper()} text. Save it as UTF-8, or set the option "
        "encoding (cp1252 for most files from Windows, utf-16 for Excel's 'Unicode text')."
    )


def _head_rows(text: str, whole: bool, sep: str, options: CsvOptions, most: int) -> list[Record]:
    rows: list[Record] = []
    with contextlib.suppress(csv.Error):  # the wrong separator may make nonsense; the readers judge the right one
        for row in islice(parser(text, sep, options, strict=False), most):
            rows.append(tuple(cell.strip(BLANKS) for cell in row))
    return rows if whole or len(rows) == most else rows[:-1]


def _regularity(rows: list[Record]) -> tuple[int, int]:
    """How many rows share the commonest width over one, and that width."""
    widths = Counter(len(row) for row in rows if len(row) > 1)
    return max(((times, width) for width, times in widths.items()), default=(0, 1))


def _header_row(rows: list[Record], skipped: int, guess: bool) -> int | None:
    """The first row that is neither empty nor, unless the user has counted them, a title."""
    filled = [sum(map(bool, row)) for row in rows]
    fullest, width = max(filled, default=0), _regularity(rows)[1]
    for i in range(skipped, len(rows)):
        title = 2 * filled[i] <= fullest or (len(rows[i]) != width and filled[i] <= 2 < fullest)
        if filled[i] and not (guess and title):
            return i
    return None
