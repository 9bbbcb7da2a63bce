"""Turn the Spark failures that input causes into one-line errors."""

from __future__ import annotations

import contextlib
import re
from collections.abc import Iterator
from urllib.parse import unquote

from sparkfair.errors import DataError, SparkfairError
from sparkfair.spark.internals import stack_trace
from sparkfair.spark.platforms import in_job
from sparkfair.spark.sql import literal
from sparkfair.text import redacted

_OPEN, _CLOSE = "<sparkfair>", "</sparkfair>"
_LONGEST = 400
_QUOTED_VALUE = re.compile(r"(?:The value|Text) '.*?'(?= of the type| could not)")

# The first pattern that occurs in the failure's text decides. Spark's own words are left out wherever
# they would quote a row.
_CAUSES = {
    rf"{_OPEN}(.*?){_CLOSE}": "{0}",
    r"Path does not exist: (.*?)\.?(?: SQLSTATE|$)": "There is no file or folder at {0}. Check the path.",
    r"The table or view (\S+) cannot be found": "There is no catalog table {0}, and no such file. Check the name.",
    **{
        rf"Failed to find (?:the )?data source: {name.lower()}\b": (
            f"This is a table in the {name} format, whose files also hold deleted rows, and this Spark has no reader "
            f"for the format {name.lower()}. Add the {name} package (spark-submit --packages)."
        )
        for name in ("Delta", "Iceberg", "Hudi")
    },
    r"(?:Failed to find (?:the )?data source:) ([\w.]*\w)": (
        "This Spark has no reader for the format {0}. Check the name, or add its package (spark-submit --packages)."
    ),
    r"Cannot find snapshot with ID (\d+)": "The table has no snapshot {0}. It may have expired. Check `as_of`.",
    r"No FileSystem for scheme \"?(\w+)|Class org\.apache\.hadoop\.fs\.(\w+)\S* not found": (
        "This Spark cannot reach {0} paths. Add the file system's connector (spark-submit --packages)."
    ),
    r"(?i)unescaped quote character": (
        "A quoted CSV field has a stray quote in it. Double the quote or, if the file escapes quotes with a "
        "backslash, set the option escape=\\."
    ),
    r"INVALID_PARAMETER_VALUE\.CHARSET": (
        "This session refuses that encoding. Set spark.sql.legacy.javaCharsets=true, or use engine='local'."
    ),
    r"MALFORMED_RECORD_IN_PARSING|Malformed records are detected|INVALID_JSON_RECORD_TYPE": (
        "A record{file} is malformed. JSON Lines needs one UTF-8 object on each line; for one JSON document "
        "set the option multiLine=true."
    ),
    r"is not a Parquet file|CANNOT_READ_FILE_FOOTER|Could not read footer|Malformed ORC|ParquetDecodingException": (
        "A file{file} is damaged, cut short or in another format. Replace it, or name the right format."
    ),
    r"PARQUET_COLUMN_DATA_TYPE_MISMATCH|Parquet column cannot be converted|CANNOT_MERGE_SCHEMAS": (
        "A column's type differs between files{file}. Rewrite them with one schema."
    ),
    r"UNABLE_TO_INFER_SCHEMA": "The source has no data files. Check the path.",
    r"Conflicting (?:directory structures|partition column names)": (
        "The folders are not partitioned alike. Give one table's folder, or set the option basePath."
    ),
    r"FILE_NOT_EXIST|FileNotFoundException": "A file{file} vanished or cannot be opened. Run again once it is there.",
    r"(?:EOFException|ZipException|ChecksumException|IOException): (.*(?:gzip|input stream|[Cc]hecksum|invalid).*)": (
        "A file{file} is damaged or cut short ({0}). Replace it."
    ),
    r"(?:AccessDeniedException|AccessControlException|\[INSUFFICIENT_PERMISSIONS\]):? (.*)": "Access is denied: {0}",
    r"\[(?:CAST_INVALID_INPUT|DIVIDE_BY_ZERO|CANNOT_PARSE_TIMESTAMP|ARITHMETIC_OVERFLOW)\] (.*?)(?: SQLSTATE|$)": (
        "A filter or a derived column fails on this data: {0}"
    ),
    r"TextParsingException": "The CSV cannot be parsed. Look for a quote that is never closed, or set the option sep.",
    r"FAILED_READ_FILE": "A file{file} cannot be read. Check that it is whole and in the format named.",
}
_FILE = re.compile(
    r"(?:reading file|footer for file:?|converted in file|Exception:) (?:\w+\{path=)?(\w+:/[^\s;]*[^\s;.])"
)
_OUTAGE = re.compile(
    r"(Connection (?:to \S+ )?(?:refused|reset|timed out)|(?:Connect|Read) timed out|UnknownHostException: \S+"
    r"|Unable to execute HTTP request|Status Code: 5\d\d|StatusCode\.UNAVAILABLE|NETWORK_CONNECTION)",
)


class Outage(DataError):
    """A store, a database or the cluster did not answer. The input may be right, and a later run may work."""


def failing(message: str) -> str:
    """SQL that fails the query with `message`."""
    return f"raise_error({literal(f'{_OPEN}{message}{_CLOSE}')})"


def raising(message: str) -> str:
    """The same right above a scan, where {file} stands for the file being read."""
    before, _, after = f"{_OPEN}{message}{_CLOSE}".partition("{file}")
    return f"raise_error(concat({literal(before)}, _metadata.file_name, {literal(after)}))"


@contextlib.contextmanager
def spark_errors(blame: str | None = None) -> Iterator[None]:
    """Turn the Spark failures that input causes into `DataError`, and let all others pass.

    With `blame`, any query that Spark refuses is the input's fault, and the message opens with these words.
    """
    try:
        yield
    except SparkfairError:
        raise
    except Exception as error:
        if not type(error).__module__.startswith(("pyspark", "py4j")):
            raise
        if outage := outage_in(error, blame or "Spark stopped"):
            raise outage from error
        if not (message := _known_cause(error) or (blame and f"{blame}: {_first_line(error)}")):
            raise
        # Spark's own words may quote a row. A job's log has them already, and a notebook should not.
        raise DataError(_one_line(message)) from (error if in_job() else None)


def outage_in(error: Exception, what: str) -> Outage | None:
    if found := _OUTAGE.search(f"{error}\n{stack_trace(error)}"):
        return Outage(_one_line(f"{what}: a server did not answer ({found[1]}). Check its address, or run again."))
    return None


def cause_of(error: BaseException) -> str:
    """All that is known of the failures behind an error, the JVM's stack trace included, less credentials."""
    causes = []
    while cause := error.__cause__:
        text, trace = f"Caused by {type(cause).__name__}: {cause}", stack_trace(cause)
        causes.append(text if trace in text else f"{text}\n{trace}")
        error = cause
    return redacted("\n".join(causes))


def _known_cause(error: Exception) -> str | None:
    text = f"{error}\n{stack_trace(error)}"
    if "AnalysisException" in type(error).__name__:
        text = text.partition("\n")[0]  # the plan that follows quotes our own checks
    file = _FILE.search(text)
    for pattern, message in _CAUSES.items():
        if found := re.search(pattern, text, re.MULTILINE):
            return message.format(*filter(None, found.groups()), file=f" ({unquote(file[1])})" if file else "")
    return None


def _first_line(error: Exception) -> str:
    lines = [line for line in str(error).splitlines() if line.strip() and not line.startswith("An error occurred")]
    return re.sub(r"^\[[\w.]+\] |^: [\w.]+: |\s*SQLSTATE.*|; line \d+ pos.*", "", lines[0]) if lines else repr(error)


def _one_line(message: str) -> str:
    message = _QUOTED_VALUE.sub("A value", message)
    return "".join(c if c.isprintable() else repr(c)[1:-1] for c in redacted(message))[:_LONGEST]
