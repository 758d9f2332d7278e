"""Writing a table of results, in which the user's text stays text."""

import re
from collections.abc import Callable
from datetime import datetime
from numbers import Integral
from pathlib import Path
from typing import Any, BinaryIO

import pandas as pd

from drkm4mc.files.atomic import check_writable, replacing

SUFFIXES = (".csv", ".tsv", ".txt", ".xlsx", ".parquet")
_FORMULA = re.compile(r"\s*[=+@-]|[\t\r]")
_HARMLESS = re.compile(r"[+-]?[\d.,]*(?:[eE][+-]?\d+)?")  # a number, or a bare sign
_SHEET_ROWS = 1_048_575  # below the header
_SHEET_COLUMNS = 16_384
_SHEET_CELL_LENGTH = 32_767
_SHEET_DIGITS = 15
_NOT_IN_XML = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\ufffe\uffff]")
_OTHER_FORMAT = "Write .csv or .parquet instead."


def check_output(path: Path) -> None:
    check_writable(path)
    if path.suffix.lower() not in ("", *SUFFIXES):
        raise ValueError(f"Cannot write a table as {path.suffix}. Use one of {', '.join(SUFFIXES)}.")


def _defused(cell: object) -> object:
    """A spreadsheet would run text such as =1+1 from a CSV file, unless an apostrophe comes first."""
    if isinstance(cell, str) and _FORMULA.match(cell) and not _HARMLESS.fullmatch(cell):
        return f"'{cell}"
    return cell


def _cell_by_cell(column: pd.Series, change: Callable[[Any], object]) -> pd.Series:
    """Series.map would pass whole numbers with gaps through floats."""
    cells = [None if pd.isna(cell) else change(cell) for cell in column.astype(object)]
    return pd.Series(cells, column.index, dtype=object)


def _each_column(table: pd.DataFrame, change: Callable[[pd.Series], pd.Series]) -> pd.DataFrame:
    changed = {j: change(column).reset_index(drop=True) for j, (_, column) in enumerate(table.items())}
    return pd.DataFrame(changed).set_axis(table.columns, axis="columns")


def _for_text(column: pd.Series) -> pd.Series:
    return _cell_by_cell(column, _defused) if column.dtype.kind == "O" else column


def _for_parquet(column: pd.Series) -> pd.Series:
    """A Parquet column has one type, so one that mixes them becomes text."""
    import pyarrow as pa

    if column.dtype.kind != "O":
        return column
    if column.dtype == object and pd.api.types.infer_dtype(column) == "integer":
        column = _cell_by_cell(column, int)
    try:
        pa.array(column, from_pandas=True)
    except (pa.ArrowException, OverflowError):
        return _cell_by_cell(column, str)
    return column


def _is_beyond_sheet(cell: object) -> bool:
    """Whether a spreadsheet would lose digits of this cell, or its time zone."""
    if isinstance(cell, Integral):
        return abs(int(cell)) >= 10**_SHEET_DIGITS
    return isinstance(cell, datetime) and cell.tzinfo is not None


def _for_sheet(column: pd.Series) -> pd.Series:
    if column.dtype.kind in "fb":
        return column
    cells = column.astype(object)
    return _cell_by_cell(cells, str) if any(map(_is_beyond_sheet, cells)) else cells


def _check_sheet(table: pd.DataFrame, path: Path) -> None:
    rows, columns = table.shape
    if rows > _SHEET_ROWS or columns > _SHEET_COLUMNS:
        raise ValueError(
            f"Cannot write {path}: the table has {rows:,} rows and {columns:,} columns, and a sheet holds "
            f"{_SHEET_ROWS:,} and {_SHEET_COLUMNS:,}. {_OTHER_FORMAT}"
        )
    for name, column in table.items():
        for cell in [name, *(column if column.dtype.kind == "O" else ())]:
            if isinstance(cell, str) and (_NOT_IN_XML.search(cell) or len(cell) > _SHEET_CELL_LENGTH):
                fault = "a control character" if _NOT_IN_XML.search(cell) else "too many characters for a sheet"
                raise ValueError(f"Cannot write {path}: {cell[:40]!r} in column {name!r} has {fault}. {_OTHER_FORMAT}")


def _write_sheet(table: pd.DataFrame, file: BinaryIO) -> None:
    with pd.ExcelWriter(file, engine="openpyxl") as writer:
        _each_column(table, _for_sheet).to_excel(writer, index=False)
        for row in writer.book.active:
            for cell in row:
                if cell.data_type in "fe":  # text that openpyxl took for a formula or an error
                    cell.data_type = "s"


def write_table(table: pd.DataFrame, path: Path) -> None:
    check_output(path)
    suffix = path.suffix.lower()
    if suffix == ".xlsx":
        _check_sheet(table, path)
    with replacing(path) as file:
        if suffix == ".parquet":
            _each_column(table, _for_parquet).to_parquet(file, index=False)
        elif suffix == ".xlsx":
            _write_sheet(table, file)
        else:
            safe = _each_column(table, _for_text).rename(columns=_defused)
            safe.to_csv(file, index=False, sep="\t" if suffix == ".tsv" else ",")
