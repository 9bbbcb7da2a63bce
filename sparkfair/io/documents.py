"""Formats that a library reads whole: workbooks, Stata and SAS files, and JSON Lines."""

from __future__ import annotations

import contextlib
import functools
import re
import warnings
from collections.abc import Iterator

import pandas as pd
import pyarrow as pa

from sparkfair.errors import DataError, SparkfairError, listing, unknown
from sparkfair.io.columns import matches
from sparkfair.io.listing import File
from sparkfair.values import name_of

SHEET_SEPARATOR = ";"


@functools.lru_cache(maxsize=1)  # the head is read, and then the whole
def sheet_as_csv(file: File, sheet: str) -> bytes:
    """A sheet as the CSV that it would be saved as, so that titles, totals and empty rows follow the same rules.

    With no `sheet` named, the workbook must have only one that holds a table, as notes in one column are not.
    """
    with _reading(file, "a workbook"), _workbook(file) as book:
        names = [str(name) for name in book.sheet_names]
        if sheet and not matches(sheet, names):
            raise DataError(unknown("sheet", sheet, names))
        filled = matches(sheet, names) if sheet else [name for name in names if _holds_a_table(book, name)]
        if len(filled) > 1:
            raise DataError(f"{file.name!r} has the sheets {listing(filled)}. Choose one with the option sheet.")
        cells = pd.read_excel(book, (filled or names)[0], header=None, dtype=object, na_filter=False)
        for merged in book.book[(filled or names)[0]].merged_cells.ranges if book.engine == "openpyxl" else ():
            # A value that spans rows is each one's. One that spans columns is a title, and stays where it is.
            rows, column = slice(merged.min_row - 1, merged.max_row), merged.min_col - 1
            if rows.start < len(cells) and column < cells.shape[1]:
                cells.iloc[rows, column] = cells.iat[rows.start, column]
    cells = cells.apply(lambda column: column.astype(object).map(_beyond_doubt))
    return str(cells.to_csv(sep=SHEET_SEPARATOR, header=False, index=False, lineterminator="\n")).encode()


def _workbook(file: File) -> pd.ExcelFile:
    """pandas opens an .xlsx in a mode that does not show which cells are merged."""
    with pd.ExcelFile(file.path) as book:
        engine = book.engine
    if engine != "openpyxl":
        return pd.ExcelFile(file.path)
    import openpyxl

    with open(file.path, "rb") as content:
        return pd.ExcelFile(openpyxl.load_workbook(content, data_only=True, keep_links=False), engine)


def _holds_a_table(book: pd.ExcelFile, sheet: str) -> bool:
    return bool((pd.read_excel(book, sheet, header=None, nrows=50).notna().sum() > 1).sum() > 1)


def _beyond_doubt(cell: object) -> str:
    """The number 1.234 is written so that it cannot be taken for 1,234, as the same text in a cell can."""
    text = str(cell)
    return f"{text}0" if isinstance(cell, float) and re.fullmatch(r"-?[1-9]\d{0,2}\.\d{3}", text) else text


def read_stata(file: File) -> pa.Table:
    """Value labels name the groups. Their order is only that of the codes, so it is not kept."""
    with _reading(file, "a Stata file"):
        return _arrow(pd.read_stata(file.path, order_categoricals=False))


def read_sas(file: File, encoding: str) -> pa.Table:
    with _reading(file, "a SAS file"):
        return _arrow(pd.read_sas(file.path, encoding=encoding))


def read_json(file: File) -> pa.Table:
    """Raises `ArrowInvalid` for what only Spark reads, or explains, such as a field whose type varies."""
    import pyarrow.json

    table = pyarrow.json.read_json(file.path)
    if dates := [(field.name, pa.string()) for field in table.schema if pa.types.is_timestamp(field.type)]:
        as_written = pyarrow.json.ParseOptions(explicit_schema=pa.schema(dates))
        table = pyarrow.json.read_json(file.path, parse_options=as_written).select(table.column_names)
    return table


def _arrow(frame: pd.DataFrame) -> pa.Table:
    labelled = {name: column.cat.rename_categories(name_of) for name, column in frame.select_dtypes("category").items()}
    return pa.Table.from_pandas(frame.assign(**labelled), preserve_index=False)


@contextlib.contextmanager
def _reading(file: File, kind: str) -> Iterator[None]:
    try:
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", module="openpyxl")  # about styles
            yield
    except SparkfairError:
        raise
    except ImportError:
        raise SparkfairError(f"Reading {file.name!r} needs more packages: pip install 'sparkfair[excel]'") from None
    except Exception as error:  # each library has errors of its own for a damaged file, and they may quote a cell
        raise DataError(
            f"{file.name!r} cannot be read as {kind} ({type(error).__name__}). It may be damaged, protected by a "
            "password, or in another format or encoding."
        ) from None
