"""Read CSV files with Spark, as text, so that no row is dropped, split or garbled silently."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from functools import reduce
from typing import TYPE_CHECKING, Any

from sparkfair.errors import DataError
from sparkfair.io.columns import matches, resolve, united
from sparkfair.io.csv.decimals import COMMA, DOUBT, EITHER, GROUPING, LIST, NUMBER, POINT, in_doubt, mark_of, signs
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
from sparkfair.io.csv.filters import columns_named
from sparkfair.io.csv.local import local_dialect
from sparkfair.io.listing import File, literally, text_keys
from sparkfair.io.locations import for_spark
from sparkfair.options.spec import DESIGN_SUFFIX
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
    spark: SparkSession, files: list[File], options: CsvOptions, required: Sequence[str], whole: bool, where: str
) -> DataFrame:
    """The `required` columns, which each file must have, and those in `where`; or the `whole` of all files."""
    with ThreadPoolExecutor(_HEAD_READERS) as pool:
        heads = pool.map(lambda file: _dialect(spark, file, options), files)
        dialects = {file: dialect for file, dialect in zip(files, heads, strict=True) if dialect}
    if not dialects:
        raise DataError(f"{files[0].name!r} is empty: it has no header and no rows.")
    keys = united(list(file.partition) for file in dialects)
    names = united([*(dialect.names for dialect in dialects.values()), keys])
    headless = any(dialect.headless for dialect in dialects.values())
    needed = [*resolve(required, names, headless).values(), *columns_named(where, names)]
    designs = [name.removesuffix(DESIGN_SUFFIX) for name in names if name.endswith(DESIGN_SUFFIX)]
    names = [name for name in names if whole or name in needed or name.removesuffix(DESIGN_SUFFIX) in designs]
    alike: dict[tuple[Dialect, tuple[str, ...]], list[File]] = {}
    for file, dialect in dialects.items():
        for name in required:
            if not matches(name, list(file.partition)):
                dialect.require(name, file.name)
        shared = replace(
            dialect, titles=(), signs=(), whole=False, headless=False, line_breaks=_in_one_task(file, dialect)
        )
        alike.setdefault((shared, (file.root, *file.partition) if file.partition else ()), []).append(file)
    scans = [
        _Scan(spark, group, replace(shared, titles=tuple({t for f in group for t in dialects[f].titles})))
        for (shared, _), group in alike.items()
    ]
    found = _signs(dialects, scans, names, needed)
    frames = [scan.columns(names, needed, found[scan.dialect.sep]) for scan in scans]
    return reduce(lambda a, b: a.union(b), frames)


def _signs(
    dialects: dict[File, Dialect], scans: list[_Scan], names: list[str], needed: list[str]
) -> dict[str, dict[str, set[str]]]:
    """By separator and column, what shows the decimal mark.

    The heads suffice for large files, unless they leave a doubt: the scan stops at a value that they got wrong.
    """
    found: dict[str, dict[str, set[str]]] = defaultdict(lambda: defaultdict(set))
    for dialect in dialects.values():
        for name in names:
            if (position := dialect.position(name)) is not None:
                found[dialect.sep][name] |= dialect.signs[position]
    small = sum(file.size for file in dialects) <= _ONE_TASK_BYTES
    if not all(dialect.whole or dialect.options.decimal for dialect in dialects.values()):
        for scan in scans:
            own = found[scan.dialect.sep]
            if unsure := [name for name in needed if small or mark_of(own[name], None) == DOUBT]:
                for name, signs_seen in scan.signs(unsure).items():
                    own[name] |= signs_seen
    return found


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


class _Scan:
    """The rows of some files that were saved alike."""

    def __init__(self, spark: SparkSession, files: list[File], dialect: Dialect) -> None:
        self.files, self.dialect = files, dialect
        self.fields = [f"_sparkfair_{i}" for i in range(len(dialect.header))]
        reader = _reader(spark, files, dialect, self.fields)
        self.rows = reader.csv([literally(file.path) for file in files]).where(_is_data(self.fields, dialect))

    def signs(self, names: Sequence[str]) -> dict[str, set[str]]:
        at = {name: position for name in names if (position := self.dialect.position(name)) is not None}
        totals = [f"collect_set({_sign(_trimmed(self.fields[i]), self.dialect.sep)}) AS s{i}" for i in at.values()]
        return dict(zip(at, map(set, self.rows.selectExpr(*totals).collect()[0]), strict=True)) if at else {}

    def columns(self, names: list[str], needed: list[str], found: dict[str, set[str]]) -> DataFrame:
        """One projection, since the file's name is in reach only right above the scan."""
        columns = []
        for name in names:
            if key := matches(name, list(self.files[0].partition)):
                columns.append(identifier(key[0]))
            elif (at := self.dialect.position(name)) is None:
                columns.append("CAST(NULL AS STRING)")
            else:
                numbers = self._numbers(name, _trimmed(self.fields[at]), found[name], name in needed)
                columns.append(_cleaned(self.fields[at], numbers, self.dialect))
        return self.rows.selectExpr(*(f"{column} AS c{i}" for i, column in enumerate(columns))).toDF(*names)

    def _numbers(self, name: str, text: str, found: set[str], needed: bool) -> list[str]:
        """The cases that put a column's numbers in plain form, and that stop at one which belies its decimal mark."""
        sep, chosen = self.dialect.sep, self.dialect.options.decimal
        mark = mark_of(found, chosen)
        if mark == DOUBT and needed:
            raise DataError(in_doubt(name, repr(self.files[0].name)))
        if mark in (DOUBT, None):
            return []
        marked = " OR ".join(
            f"contains({text}, '{c}')" for c in (", \u00a0\u202f" if sep == "," and mark == "." else ",. \u00a0\u202f")
        )
        numeric = f"ascii({text}) < ascii(':') AND ({marked})"
        cases = []
        belying = [literal(sign) for sign in (POINT, COMMA, EITHER, LIST) if mark_of({*found, sign}, chosen) != mark]
        if needed and belying:
            stop = raising(in_doubt(name, "{file}"))
            cases.append(f"WHEN {numeric} AND {_sign(text, sep)} IN ({', '.join(belying)}) THEN {stop}")
        plain = f"replace(regexp_replace({text}, '{GROUPING[str(mark)]}', ''), ',', '.')"
        return [*cases, f"WHEN {numeric} AND {text} RLIKE '{NUMBER[str(mark)]}' THEN {plain}"]


def _sign(text: str, sep: str) -> str:
    cases = (f"WHEN {text} RLIKE {literal(pattern)} THEN {literal(sign)}" for pattern, sign in signs(sep))
    return f"CASE {' '.join(cases)} END"


def _trimmed(field: str) -> str:
    return f"btrim({field}, {literal(BLANKS)})"


def _reader(spark: SparkSession, files: list[File], dialect: Dialect, fields: list[str]) -> Any:
    options, keys = dialect.options, list(files[0].partition)
    texts = [*fields, _MALFORMED, *map(identifier, text_keys(files))]
    return spark.read.schema(", ".join(f"{field} STRING" for field in texts)).options(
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
        **({"basePath": for_spark(files[0].root)} if keys else {}),
    )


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


def _cleaned(field: str, numbers: list[str], dialect: Dialect) -> str:
    text = _trimmed(field)
    # Java decodes bad bytes to U+FFFD and carries on.
    cases = [f"WHEN contains({field}, '\ufffd') THEN {raising(not_decodable('{file}', dialect.options))}"]
    cases += numbers
    if dialect.line_breaks:
        cases.append(f"WHEN contains({field}, chr(13)) THEN nullif(replace({text}, chr(13) || chr(10), chr(10)), '')")
    return f"CASE {' '.join(cases)} WHEN {text} != '' THEN {text} END"
