"""Read a CSV file in this process, as text."""

from __future__ import annotations

import contextlib
import csv
import io
import re
from collections.abc import Sequence

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from sparkfair.errors import DataError
from sparkfair.io.csv.dialect import BLANKS, HEAD_BYTES, TOTAL, CsvOptions, Dialect, decoding, dialect_of, parser
from sparkfair.io.documents import sheet_as_csv
from sparkfair.io.listing import File
from sparkfair.text import counted

_TEXT = pa.dictionary(pa.int32(), pa.string())
_BLOCK_BYTES = 2**21


def local_dialect(file: File, options: CsvOptions) -> Dialect | None:
    head = _bytes(file, options, HEAD_BYTES)
    return dialect_of(head, len(head) < HEAD_BYTES, options, file.name)


def read_csv(file: File, dialect: Dialect, positions: Sequence[int]) -> list[pa.DictionaryArray]:
    """The columns at `positions`, without titles, headers and empty rows."""
    data = _bytes(file, dialect.options)
    if dialect.options.encoding != "utf-8" or not data.isascii():
        with decoding(file.name, dialect.options):
            data = data.decode(dialect.options.encoding).removeprefix("\ufeff").encode()
    # Arrow can skip lines but not rows, so titles go here. One of several lines is left for `_tidied`.
    titles = re.match(rb"(?:[^\r\n]*(?:\r\n?|\n)){%d}" % len(dialect.titles), data)
    one_line_each = not any("\n" in cell or "\r" in cell for title in dialect.titles for cell in title)
    end = b"\r" if dialect.carriage_returns else b"\n"
    regular = one_line_each and not re.search(end + rb'[ "]*(?i:grand |sub)?(?i:total)', data)
    if titles and regular and _plainly_quoted(table := data[titles.end() :], dialect):
        with contextlib.suppress(pa.ArrowInvalid):  # a row of another width, which `_tidied` drops or reports
            return _parsed(table, dialect, positions)
    try:
        return _parsed(_tidied(data, dialect, file.name), dialect, positions)
    except pa.ArrowInvalid:
        raise DataError(f"A row of {file.name!r} is over {_BLOCK_BYTES:,} bytes long. Is it a CSV file?") from None


def _bytes(file: File, options: CsvOptions, most: int | None = None) -> bytes:
    if options.sheet is not None:
        return sheet_as_csv(file, options.sheet)[:most]
    extension = file.path.rpartition(".")[2].lower()
    try:
        with pa.input_stream(file.path, {"gz": "gzip", "bz2": "bz2", "zst": "zstd"}.get(extension)) as stream:
            return bytes(stream.read(most))
    except OSError as error:
        raise DataError(f"{file.name!r} is damaged or cannot be opened: {error}") from None


def _plainly_quoted(data: bytes, dialect: Dialect) -> bool:
    """Whether every quote opens or closes a whole field. Arrow lets any other swallow rows or stay in a value."""
    if dialect.options.quote.encode() not in data:
        return True
    quote, sep = (f"\\x{ord(c):02x}" for c in (dialect.options.quote, dialect.sep))
    field = rf"(?:(?:{quote}[^{quote}]*{quote})+ *|[^{quote}{sep}\r\n]*)"
    offsets = pa.array([0, len(data)], pa.int64()).buffers()[1]
    whole = pa.Array.from_buffers(pa.large_binary(), 1, [None, offsets, pa.py_buffer(data)])
    return bool(pc.match_substring_regex(whole, rf"\A{field}(?:[{sep}\r\n]{field})*\z")[0].as_py())


def _tidied(data: bytes, dialect: Dialect, file: str) -> bytes:
    """Rewrite an irregular file in plain form, or say which line is wrong. This is the slow path."""
    quote, sep, width = dialect.options.quote, dialect.sep, len(dialect.header)
    # The strict parser would refuse the spaces between a closing quote and the separator.
    q, s = re.escape(quote), re.escape(sep)
    text = re.sub(rf"(?<![^{s}\r\n])( *(?:{q}[^{q}]*{q})+) *", r"\1", data.decode())
    rows, tidy, line = parser(text, sep, dialect.options, strict=True), io.StringIO(), 1
    writer = csv.writer(tidy, delimiter=sep, quotechar=quote)
    try:
        for index, row in enumerate(rows):
            if index >= len(dialect.titles) and "".join(row).strip(BLANKS):
                if len(row) != width:
                    raise DataError(
                        f"Line {line:,} of {file!r} has {counted(len(row), 'field')}, but the header has "
                        f"{width}. Correct or remove the line, and quote any value that holds {sep!r}."
                    )
                if re.match(TOTAL, row[0].strip(BLANKS)) and _only_sums(row[1:]):
                    raise DataError(f"Line {line:,} of {file!r} is a row of totals, not a person. Remove it.")
                writer.writerow(row)
            line = rows.line_num + 1  # type: ignore[attr-defined]
    except csv.Error as error:
        if "field limit" in str(error):
            raise DataError(f"Line {line:,} of {file!r} has a huge field. Is a quote not closed?") from None
        raise DataError(
            f"Line {line:,} of {file!r} has a quote that is not closed, or a stray one inside quotes. Double the "
            "quote or, if the file escapes quotes with a backslash, set the option escape=\\."
        ) from None
    return tidy.getvalue().encode()


def _only_sums(cells: list[str]) -> bool:
    return not all(cell.strip(BLANKS) for cell in cells) and not re.search("[A-Za-z]", "".join(cells))


def _parsed(data: bytes, dialect: Dialect, positions: Sequence[int]) -> list[pa.DictionaryArray]:
    found = _columns(data, dialect, sorted(set(positions)))
    if pc.any(_padding(found, dialect)).as_py():  # only the other columns can tell an empty row from missing values
        found = _columns(data, dialect, range(len(dialect.header)))
        kept = pc.invert(_padding(found, dialect))
        found = {i: found[i].filter(kept) for i in positions}
    return [_cleaned(found[i]) for i in positions]


def _columns(data: bytes, dialect: Dialect, positions: Sequence[int]) -> dict[int, pa.DictionaryArray]:
    """The fields below the header, which must be the first row if there is one. Arrow checks the width of every row."""
    names, quote = [str(i) for i in range(len(dialect.header))], dialect.options.quote
    table = pyarrow.csv.read_csv(
        pa.BufferReader(data),
        pyarrow.csv.ReadOptions(column_names=names, block_size=_BLOCK_BYTES),
        pyarrow.csv.ParseOptions(delimiter=dialect.sep, quote_char=quote, newlines_in_values=quote.encode() in data),
        pyarrow.csv.ConvertOptions(
            column_types=dict.fromkeys(names, _TEXT), include_columns=[names[i] for i in positions], check_utf8=False
        ),
    )
    return {i: table[names[i]].combine_chunks()[int(dialect.options.header == "true") :] for i in positions}


def _padding(columns: dict[int, pa.DictionaryArray], dialect: Dialect) -> pa.Array:
    """Which rows are empty or repeat the header, as in files that were joined end to end."""
    trimmed = {i: pc.utf8_trim(column.dictionary, BLANKS) for i, column in columns.items()}

    def equal_to(row: Sequence[str]) -> pa.Array:
        equal = None
        for i, column in columns.items():
            own = pc.equal(trimmed[i], row[i]).take(column.indices)
            equal = own if equal is None else pc.and_(equal, own)
            if not pc.any(equal).as_py():
                break
        return equal

    return pc.or_(equal_to([""] * len(dialect.header)), equal_to(dialect.header))


def _cleaned(column: pa.DictionaryArray) -> pa.DictionaryArray:
    """Trim, and null what is empty, once for each distinct value."""
    values = pc.replace_substring(pc.utf8_trim(column.dictionary, BLANKS), "\r\n", "\n")
    return pc.dictionary_encode(pc.if_else(pc.equal(values, ""), None, values)).take(column.indices)
