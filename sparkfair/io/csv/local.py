"""Read CSV files in this process, as text, a block at a time."""

from __future__ import annotations

import contextlib
import csv
import io
import re
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from typing import TypeVar

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from sparkfair.errors import DataError
from sparkfair.io.csv.blocks import LONGEST_ROW, Block, head_of, holds
from sparkfair.io.csv.dialect import BLANKS, HEAD_BYTES, TOTAL, CsvOptions, Dialect, dialect_of, parser
from sparkfair.io.listing import File
from sparkfair.text import counted

_TEXT = pa.dictionary(pa.int32(), pa.string())
_Columns = dict[int, pa.DictionaryArray]
Parsed = TypeVar("Parsed")


def local_dialect(file: File, options: CsvOptions) -> Dialect | None:
    head = head_of(file, options, HEAD_BYTES)
    return dialect_of(head, len(head) < HEAD_BYTES, options, file.name)


def side_by_side(parse: Callable[[Block], Parsed], blocks: Iterable[Block]) -> Iterator[Parsed]:
    """Parse on all cores, in order, and never far ahead of the caller."""
    ahead: deque[Future[Parsed]] = deque()
    with ThreadPoolExecutor(pa.cpu_count()) as pool:
        for block in blocks:
            ahead.append(pool.submit(parse, block))
            if len(ahead) > pa.cpu_count():
                yield ahead.popleft().result()
        while ahead:
            yield ahead.popleft().result()


def read_block(block: Block, positions: Sequence[int]) -> list[pa.DictionaryArray]:
    """The columns at `positions`, without titles, headers and empty rows."""
    titles, data = block.dialect.titles if block.number == 0 else (), block.data
    # Arrow can skip lines but not rows, so titles go here. One of several lines is left for `_tidied`.
    above = re.match(rb"(?:[^\r\n]*(?:\r\n?|\n)){%d}" % len(titles), data)
    one_line_each = not any("\n" in cell or "\r" in cell for title in titles for cell in title)
    if above and one_line_each and block.plainly_quoted:
        with contextlib.suppress(pa.ArrowInvalid):  # a row of another width, which `_tidied` drops or reports
            found = _parsed(data[above.end() :], block, positions)
            if not _may_hold_totals(found, block):
                return [_cleaned(found[i]) for i in positions]
    found = _parsed(_tidied(block, len(titles)), block, positions)
    return [_cleaned(found[i]) for i in positions]


def _tidied(block: Block, titles: int) -> bytes:
    """Rewrite an irregular block in plain form, or say which line is wrong. This is the slow path."""
    dialect, data = block.dialect, block.data
    quote, sep, width = dialect.options.quote, dialect.sep, len(dialect.header)
    # The strict parser would refuse the spaces between a closing quote and the separator.
    q, s = re.escape(quote), re.escape(sep)
    text = re.sub(rf"(?<![^{s}\r\n])( *(?:{q}[^{q}]*{q})+) *", r"\1", data.decode())
    rows, tidy, line = parser(text, sep, dialect.options, strict=True), io.StringIO("\n"), 1
    tidy.seek(1)  # Arrow refuses an empty file, and drops a byte order mark that starts one
    writer = csv.writer(tidy, delimiter=sep, quotechar=quote)

    def wrong(fault: str) -> DataError:
        return DataError(f"Line {block.lines_before() + line:,} of {block.file.name!r} {fault}")

    try:
        for index, row in enumerate(rows):
            if index >= titles and "".join(row).strip(BLANKS):
                if block.cut_short:
                    break
                if len(row) != width:
                    raise wrong(
                        f"has {counted(len(row), 'field')}, but the header has {width}. Correct or remove the line, "
                        f"and quote any value that holds {sep!r}."
                    )
                if re.match(TOTAL, row[0].strip(BLANKS)) and _only_sums(row[1:]):
                    raise wrong("is a row of totals, not a person. Remove it.")
                writer.writerow(row)
            line = rows.line_num + 1  # type: ignore[attr-defined]
    except csv.Error as error:
        if "field limit" in str(error):
            raise wrong("has a huge field. Is a quote not closed?") from None
        raise wrong(
            "has a quote that is not closed, or a stray one inside quotes. Double the quote or, if the file "
            "escapes quotes with a backslash, set the option escape=\\."
        ) from None
    if block.cut_short:
        raise DataError(f"A row of {block.file.name!r} is over {LONGEST_ROW:,} bytes long. Is it a CSV file?")
    return tidy.getvalue().encode()


def _only_sums(cells: list[str]) -> bool:
    return not all(cell.strip(BLANKS) for cell in cells) and not re.search("[A-Za-z]", "".join(cells))


def _may_hold_totals(columns: _Columns, block: Block) -> bool:
    """A row of totals has no word after its first field, so the block is seldom worth a search."""

    def fits(position: int, values: pa.Array) -> pa.Array:
        if position == 0:
            return pc.match_substring(values, "total", ignore_case=True)
        return pc.invert(pc.match_substring_regex(values, "[A-Za-z]"))

    return _rows_where(columns, fits) is not None and holds(block.data, r'(?:\A|[\r\n])[ "]*(?i:(?:grand |sub)?total)')


def _parsed(data: bytes, block: Block, positions: Sequence[int]) -> _Columns:
    found = _columns(data, block, sorted(set(positions)))
    if _padding(found, block.dialect) is not None:  # only the other columns can tell an empty row from missing values
        found = _columns(data, block, range(len(block.dialect.header)))
        if (padding := _padding(found, block.dialect)) is not None:
            return {i: found[i].filter(pc.invert(padding)) for i in positions}
    return {i: found[i] for i in positions}


def _columns(data: bytes, block: Block, positions: Sequence[int]) -> _Columns:
    """The fields below the header, which must be a file's first row. Arrow checks the width of every row."""
    dialect = block.dialect
    names, quote = [str(i) for i in range(len(dialect.header))], dialect.options.quote
    table = pyarrow.csv.read_csv(
        pa.BufferReader(data),
        pyarrow.csv.ReadOptions(column_names=names, block_size=len(data) + 1, use_threads=False),
        pyarrow.csv.ParseOptions(delimiter=dialect.sep, quote_char=quote, newlines_in_values=quote.encode() in data),
        pyarrow.csv.ConvertOptions(
            column_types=dict.fromkeys(names, _TEXT), include_columns=[names[i] for i in positions], check_utf8=False
        ),
    )
    header = int(block.number == 0 and dialect.options.header == "true")
    columns = {i: table[names[i]] for i in positions}
    return {i: (own.chunk(0) if own.num_chunks == 1 else own.combine_chunks())[header:] for i, own in columns.items()}


def _padding(columns: _Columns, dialect: Dialect) -> pa.Array | None:
    """Which rows are empty or repeat the header, as in files that were joined end to end. None if there are none."""

    def equal_to(row: Sequence[str]) -> pa.Array | None:
        return _rows_where(columns, lambda i, values: pc.equal(pc.utf8_trim(values, BLANKS), row[i]))

    empty, repeated = equal_to([""] * len(dialect.header)), equal_to(dialect.header)
    return repeated if empty is None else empty if repeated is None else pc.or_(empty, repeated)


def _rows_where(columns: _Columns, test: Callable[[int, pa.Array], pa.Array]) -> pa.Array | None:
    """Which rows pass `test` in every column, or None if none does. It is given a position and distinct values."""
    rows = None
    for i, column in columns.items():
        passed = test(i, column.dictionary)
        if not pc.any(passed).as_py():
            return None
        rows = passed.take(column.indices) if rows is None else pc.and_(rows, passed.take(column.indices))
        if not pc.any(rows).as_py():
            return None
    return rows


def _cleaned(column: pa.DictionaryArray) -> pa.DictionaryArray:
    """Trim, and null what is empty, once for each distinct value."""
    values = pc.replace_substring(pc.utf8_trim(column.dictionary, BLANKS), "\r\n", "\n")
    return with_values(column, pc.if_else(pc.equal(values, ""), None, values))


def with_values(column: pa.DictionaryArray, values: pa.Array) -> pa.DictionaryArray:
    """The column with each of its distinct values replaced."""
    return column if values.equals(column.dictionary) else pc.dictionary_encode(values).take(column.indices)
