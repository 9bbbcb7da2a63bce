"""Cut a CSV file into blocks of whole rows, in UTF-8, that can be parsed side by side."""

from __future__ import annotations

import codecs
import contextlib
import io
import itertools
import re
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from sparkfair.errors import DataError
from sparkfair.io.csv.dialect import CsvOptions, Dialect, decoding
from sparkfair.io.documents import sheet_as_csv
from sparkfair.io.listing import File

BLOCK_BYTES = 2**22
LONGEST_ROW = 2**21


@dataclass(frozen=True)
class Block:
    """After the first, a block starts with the line break that ends the row before it."""

    file: File
    dialect: Dialect
    number: int
    data: bytes
    plainly_quoted: bool
    """Whether every quote opens or closes a whole field. Arrow lets any other swallow rows or stay in a value."""
    cut_short: bool = False
    """Whether it stops within a row that is too long."""

    def lines_before(self) -> int:
        """Only an error needs this, so the file is read again."""
        earlier = (block.data for block in itertools.islice(blocks(self.file, self.dialect), self.number))
        return sum(data.count(b"\n") + data.count(b"\r") - data.count(b"\r\n") for data in earlier)


def blocks(file: File, dialect: Dialect) -> Iterator[Block]:
    """One at least. The first holds the titles and the header."""
    number, rest = 0, b""
    chunks = _in_utf_8(file, dialect.options)
    chunk = next(chunks, b"")
    for following in chunks:
        data, chunk = rest + chunk, following
        whole = data[: _last_break(data, dialect.options.quote.encode())]
        if not (plain := _plainly_quoted(whole, dialect)) or not whole:
            whole, plain = data[: _end_of_rows(data, dialect)], False
        if whole:
            yield Block(file, dialect, number, whole, plain)
            number += 1
        rest = data[len(whole) :]
        if len(rest) > LONGEST_ROW:
            yield Block(file, dialect, number, rest.decode(errors="ignore").encode(), False, cut_short=True)
            return
    data = rest + chunk
    yield Block(file, dialect, number, data, _plainly_quoted(data, dialect))


def head_of(file: File, options: CsvOptions, most: int) -> bytes:
    with _opened(file, options) as stream:
        return bytes(stream.read(most))


def holds(data: bytes, pattern: str) -> bool:
    """Search with RE2, which takes linear time and lets other threads run."""
    offsets = pa.array([0, len(data)], pa.int64()).buffers()[1]
    whole = pa.Array.from_buffers(pa.large_binary(), 1, [None, offsets, pa.py_buffer(data)])
    return bool(pc.match_substring_regex(whole, pattern)[0].as_py())


@contextlib.contextmanager
def _opened(file: File, options: CsvOptions) -> Iterator[Any]:
    if options.sheet is not None:
        yield io.BytesIO(sheet_as_csv(file, options.sheet))
        return
    extension = file.path.rpartition(".")[2].lower()
    try:
        with pa.input_stream(file.path, {"gz": "gzip", "bz2": "bz2", "zst": "zstd"}.get(extension)) as stream:
            yield stream
    except OSError as error:
        raise DataError(f"{file.name!r} is damaged or cannot be opened: {error}") from None


def _in_utf_8(file: File, options: CsvOptions) -> Iterator[bytes]:
    decoder, first = codecs.getincrementaldecoder(options.encoding)(), True
    size = BLOCK_BYTES if file.compressed or options.sheet is not None else min(BLOCK_BYTES, max(file.size, 2**16))
    with _opened(file, options) as stream, decoding(file.name, options):
        while chunk := stream.read(size):
            if options.encoding != "utf-8" or not chunk.isascii() or decoder.getstate()[0]:
                chunk = decoder.decode(chunk).encode()
            yield chunk.removeprefix(codecs.BOM_UTF8) if first else chunk
            first = False
        if last := decoder.decode(b"", final=True):
            yield last.encode()


def _last_break(data: bytes, quote: bytes) -> int:
    """Where the last line break after an even number of quotes starts, or 0."""

    def before(end: int) -> int:
        feed = data.rfind(b"\n", 0, end)
        found = max(feed, data.rfind(b"\r", feed + 1, end), 0)
        return found - 1 if found and data[found - 1 : found + 1] == b"\r\n" else found

    end = before(len(data))
    quotes = data.count(quote, 0, end) if quote in data else 0
    while quotes % 2:
        earlier = before(data.rfind(quote, 0, end))
        quotes, end = quotes - data.count(quote, earlier, end), earlier
    return end


def _end_of_rows(data: bytes, dialect: Dialect) -> int:
    """The same where quotes may stand inside plain fields, as in 5'10". This is the slow path."""
    quote, sep = _escaped(dialect)
    quoted = rf" *{quote}[^{quote}]*(?:{quote}{quote}[^{quote}]*)*{quote}(?!{quote})"
    field = rf"(?:{quoted}|(?! *{quote}))[^{sep}\r\n]*"
    row, end, start = re.compile(rf"{field}(?:{sep}{field})*(\r\n?|\n)".encode()), 0, 0
    while found := row.match(data, start):
        end, start = found.span(1)
    return end


def _plainly_quoted(data: bytes, dialect: Dialect) -> bool:
    if dialect.options.quote.encode() not in data:
        return True
    quote, sep = _escaped(dialect)
    field = rf"(?:(?:{quote}[^{quote}]*{quote})+ *|[^{quote}{sep}\r\n]*)"
    return holds(data, rf"\A{field}(?:[{sep}\r\n]{field})*\z")


def _escaped(dialect: Dialect) -> list[str]:
    return [f"\\x{ord(character):02x}" for character in (dialect.options.quote, dialect.sep)]
