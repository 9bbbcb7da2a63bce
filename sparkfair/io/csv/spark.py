"""Read CSV files with Spark, as text, so that no row is dropped, split or garbled silently."""

from __future__ import annotations

import re
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from functools import reduce
from typing import TYPE_CHECKING

from sparkfair.errors import DataError
from sparkfair.io.columns import matches, resolve, united
from sparkfair.io.csv.decimals import GROUPING, NUMBER, Decimals
from sparkfair.io.csv.dialect import (
    BLANKS,
    HEAD_BYTES,
    HEAD_ROWS,
    TOTAL,
    CsvOptions,
    Dialect,
    Record,
    dialect_of,
    not_decodable,
)
from sparkfair.io.csv.local import local_dialect
from sparkfair.io.listing import File, literally
from sparkfair.spark.failures import raising
from sparkfair.spark.sql import identifier, literal

if TYPE_CHECKING:
    from pyspark.sql import DataFrame, SparkSession

# Spark allows line breaks in quotes only if one task reads the whole file.
_ONE_TASK_BYTES = 2**25
_HEAD_READERS = 8
_JAVA_CHARSETS = {"iso8859-1": "iso-8859-1", "ascii": "us-ascii", "utf-16-le": "utf-16le", "utf-16-be": "utf-16be"}
_MALFORMED = "_sparkfair_malformed"


def read_csv(
    spark: SparkSession, files: list[File], options: CsvOptions, required: Sequence[str], whole: bool
) -> DataFrame:
    """The `required` columns, which each file must have, or the `whole` of all files. Columns match by name."""
    with ThreadPoolExecutor(_HEAD_READERS) as pool:
        heads = pool.map(lambda file: _dialect(spark, file, options), files)
        dialects = {file: dialect for file, dialect in zip(files, heads, strict=True) if dialect}
    if not dialects:
        raise DataError(f"{files[0].name!r} is empty: it has no header and no rows.")
    keys = united(list(file.partition) for file in dialects)
    names = united([*(dialect.names for dialect in dialects.values()), keys])
    needed = resolve(required, names).values()
    names = [name for name in names if whole or name in needed]

    alike: dict[tuple[Dialect, tuple[str, ...]], list[File]] = {}
    for file, dialect in dialects.items():
        for name in needed:
            if not matches(name, list(file.partition)):
                dialect.require(name, file.name)
        marks = tuple(Decimals(decimals.mark) for decimals in dialect.decimals)
        shared = replace(dialect, titles=(), decimals=marks, line_breaks=_in_one_task(file, dialect))
        alike.setdefault((shared, (file.root, *file.partition) if file.partition else ()), []).append(file)
    frames = [
        _frame(spark, group, replace(shared, titles=tuple({t for f in group for t in dialects[f].titles})), names)
        for (shared, _), group in alike.items()
    ]
    return reduce(lambda a, b: a.union(b), frames)


def _dialect(spark: SparkSession, file: File, options: CsvOptions) -> Dialect | None:
    if file.is_local:
        return local_dialect(file, options)
    lines = spark.read.text(literally(file.path), lineSep="\n").selectExpr("CAST(value AS BINARY)")
    rows = lines.limit(HEAD_ROWS + int(options.skip_rows or 0)).collect()
    head = b"\n".join(row[0] for row in rows)
    return dialect_of(head[:HEAD_BYTES], len(rows) < HEAD_ROWS and len(head) < HEAD_BYTES, options, file.name)


def _in_one_task(file: File, dialect: Dialect) -> bool:
    if dialect.options.encoding.startswith(("utf-16", "utf-32")):  # Spark splits lines as bytes
        return True
    if dialect.options.multiline:
        return dialect.options.multiline == "true"
    return dialect.line_breaks or file.compressed or (file.is_local and file.size <= _ONE_TASK_BYTES)


def _frame(spark: SparkSession, files: list[File], dialect: Dialect, names: list[str]) -> DataFrame:
    options, keys = dialect.options, list(files[0].partition)
    fields = [f"_sparkfair_{i}" for i in range(len(dialect.header))]
    reader = spark.read.schema(", ".join(f"{field} STRING" for field in [*fields, _MALFORMED])).options(
        sep=dialect.sep,
        quote=options.quote,
        escape=options.escape or options.quote,
        encoding=_JAVA_CHARSETS.get(options.encoding, options.encoding),
        multiLine=dialect.line_breaks,
        ignoreLeadingWhiteSpace=True,
        ignoreTrailingWhiteSpace=True,
        unescapedQuoteHandling="RAISE_ERROR",
        columnNameOfCorruptRecord=_MALFORMED,
        ignoreCorruptFiles=False,
        ignoreMissingFiles=False,
        # Left to itself, this mode takes the first line's end for every line's.
        **({"lineSep": "\r" if dialect.carriage_returns else "\n"} if dialect.line_breaks else {}),
        **({"basePath": files[0].root} if keys else {}),
    )

    def column(name: str) -> str:
        if key := matches(name, keys):
            return identifier(key[0])
        at = dialect.position(name)
        return "CAST(NULL AS STRING)" if at is None else _cleaned(fields[at], dialect.decimals[at].mark, dialect)

    # One projection, since the file's name is in reach only right above the scan.
    rows = reader.csv([literally(file.path) for file in files]).where(_is_data(fields, dialect))
    return rows.selectExpr(*(f"{column(name)} AS c{i}" for i, name in enumerate(names))).toDF(*names)


def _is_data(fields: list[str], dialect: Dialect) -> str:
    """False of empty rows, titles and headers, and an error for a malformed row.

    It names every field on purpose: Spark checks a row's width only if it prunes no column.
    """
    sep, listed = f"\\x{ord(dialect.sep):02x}", ", ".join(fields)
    # Quotes do not count, as a byte order mark reaches the first field of some files and hides its own.
    ignored = BLANKS + "\ufeff" + dialect.options.quote
    first, joined = f"coalesce(btrim({fields[0]}, {literal(ignored)}), '')", f"concat_ws('', {listed})"

    def equal_to(row: Record) -> str:
        """Compares the fields run together, since a term for each makes a wide file slow to plan."""
        text = "".join(c for cell in row[: len(fields)] for c in cell if c not in ignored)
        same = f"translate({joined}, {literal(ignored)}, '') = {literal(text)}"
        return f"{first} = {literal(row[0].strip(ignored))} AND {same}"

    empty = f"{first} = '' AND btrim({joined}, {literal(BLANKS + chr(0xFEFF))}) = ''"
    skipped = dict.fromkeys([empty, *(equal_to(row) for row in (dialect.header, *sorted(dialect.titles)) if any(row))])
    width = (
        f"A row of {{file}} does not have the header's {len(fields)} fields. Correct or remove it, and quote any "
        f"value that holds {dialect.sep!r}."
    )
    if not dialect.line_breaks:
        width += " If quoted values hold line breaks, set the option multiLine=true."
    cases = [f"WHEN {same} THEN false" for same in skipped]
    cases.append(f"WHEN {_MALFORMED} IS NOT NULL THEN {raising(width)}")
    gaps = f"array_contains(array({listed}), '') IS NOT FALSE"
    words = f"concat_ws({', '.join([literal(''), *fields[1:]])}) RLIKE '[A-Za-z]'"
    totals = f"contains(lower({fields[0]}), 'total') AND {first} RLIKE '{TOTAL}' AND {gaps} AND NOT {words}"
    cases.append(f"WHEN {totals} THEN {raising('{file} has a row of totals, which is not a person. Remove it.')}")
    if dialect.line_breaks and not dialect.options.multiline:
        # An open quote in the last field takes in the rest of the file, and leaves the row's width right.
        row = literal(rf"\n([^{sep}\n]*{sep}){{{len(fields) - 1}}}[^{sep}\n]*\n")
        unclosed = (
            "A quote in the last column of {file} is not closed, and takes in the rows below. Close it or, if "
            "the value is meant so, set the option multiLine=true."
        )
        cases.append(f"WHEN contains({fields[-1]}, chr(10)) AND {fields[-1]} RLIKE {row} THEN {raising(unclosed)}")
    return f"CASE {' '.join(cases)} ELSE true END"


def _cleaned(field: str, mark: str | None, dialect: Dialect) -> str:
    text = f"btrim({field}, {literal(BLANKS)})"
    # Java decodes bad bytes to U+FFFD and carries on.
    cases = [f"WHEN contains({field}, '\ufffd') THEN {raising(not_decodable('{file}', dialect.options))}"]
    if mark:
        plain = f"replace(regexp_replace({text}, '{GROUPING[mark]}', ''), ',', '.')"
        cases.append(f"WHEN {text} RLIKE '{NUMBER[mark]}' THEN {plain}")
    if dialect.line_breaks:
        cases.append(f"WHEN contains({field}, chr(13)) THEN nullif(replace({text}, chr(13) || chr(10), chr(10)), '')")
    return f"CASE {' '.join(cases)} WHEN {text} != '' THEN {text} END"


_QUOTED = r"""'(?:[^'\\]|\\.)*'|"(?:[^"\\]|\\.)*"|`[^`]*`"""
_WHOLE = r"-?\d{1,15}(?![\w.])"
_COMPARED = re.compile(rf"({_QUOTED})|(?:[<>=]|\bBETWEEN|\bAND)\s*{_WHOLE}|(?<![\w.]){_WHOLE}(?=\s*[<>=!])", re.I)


def comparing_as_numbers(where: str) -> str:
    """Make `score > 30` compare doubles. Against an integer, Spark cuts the text "30.5" to 30, or fails."""
    return _COMPARED.sub(lambda found: found[1] or f"{found[0]}D", where)
