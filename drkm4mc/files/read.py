"""Reading a table from CSV, TSV, Excel, Parquet or R's own formats."""

import csv
import io
import os
import re
import warnings
from collections import Counter
from collections.abc import Collection
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from typing import Any

import pandas as pd
from charset_normalizer import from_bytes

from drkm4mc.files.cells import clean
from drkm4mc.options import check_choice
from drkm4mc.tables.levels import match_levels

MAX_BYTES = 500_000_000
MAX_EXCEL_BYTES = 50_000_000
_TEXT_SUFFIXES = (".csv", ".tsv", ".txt", ".tab")
_EXCEL_SUFFIXES = (".xlsx", ".xlsm")
_TYPED_SUFFIXES = (".parquet", ".rds", ".rda", ".rdata")  # these hold a data frame, not a grid of cells
SUFFIXES = (*_TEXT_SUFFIXES, *_EXCEL_SUFFIXES, *_TYPED_SUFFIXES)
_USUAL_DECIMAL = {",": ".", ";": ",", "\t": ".", "|": "."}
_UNNAMED = re.compile(r"|Unnamed: \d+|\.\.\.\d+")  # as R, pandas and readr leave a column without a name


@dataclass(frozen=True)
class TableFile:
    """`frame` is indexed by the row numbers that a spreadsheet would show. Row names are kept apart."""

    frame: pd.DataFrame
    row_names: pd.Series | None


def _delimiter(text: str) -> str:
    """The delimiter that splits the most of the first lines into the same number of cells."""

    def regularity(delimiter: str) -> tuple[int, bool]:
        reader = csv.reader(io.StringIO(text[:200_000], newline=""), delimiter=delimiter)
        rows = islice(filter(None, reader), 100)
        widths = Counter(len(row) for row in rows if len(row) > 1)
        return max(widths.values(), default=0), delimiter != ","

    best = max(_USUAL_DECIMAL, key=regularity)
    return best if regularity(best)[0] else ","


def _read_text(path: Path) -> tuple[dict[int, list[Any]], str]:
    """The cells of each row by its number, and the delimiter."""
    decoded = from_bytes(path.read_bytes(), cp_isolation=["utf_8", "utf_16", "cp1252"], threshold=1.0).best()
    if decoded is None or "\0" in (text := str(decoded)):
        raise ValueError(
            f"{path} is not text in UTF-8, UTF-16 or Windows-1252. The formats read are {', '.join(SUFFIXES)}."
        )
    rows: dict[int, list[Any]] = {}
    number = 0
    try:
        delimiter = _delimiter(text)
        reader = csv.reader(
            io.StringIO(text, newline=""), delimiter=delimiter, skipinitialspace=delimiter != "\t", strict=True
        )
        for number, row in enumerate(reader, 1):
            rows[number] = row
    except csv.Error as error:
        raise ValueError(
            f"{path} has a stray or unclosed quotation mark in row {number + 1} ({error}). Correct it."
        ) from error
    if re.match(r"sep=.\s", text):  # Excel's hint
        del rows[1]
    if max(map(len, rows.values()), default=0) > 1:
        return {number: row for number, row in rows.items() if len(row) > 1 or "".join(row).strip()}, delimiter
    return {number: row or [""] for number, row in rows.items()}, delimiter  # in one column, a blank line is a gap


def _header_row(rows: dict[int, list[Any]]) -> int | None:
    """The number of the first row with too many filled cells to be a title."""
    filled = {number: sum(str(cell).strip() != "" for cell in row) for number, row in islice(rows.items(), 100)}
    widest = max(filled.values(), default=0)
    half = (widest + 1) // 2
    enough = max(1, half, min(2, widest - 1))
    return next((number for number, count in filled.items() if count >= enough), None)


def _from_rows(rows: dict[int, list[Any]], path: Path) -> pd.DataFrame:
    """Find the header below any title, and check that every row fits it."""
    start = _header_row(rows)
    body = {number: row for number, row in rows.items() if start is not None and number > start}
    if start is None or not body:
        raise ValueError(f"{path} has no rows of data below a header.")
    names = [str(cell).strip() for cell in rows[start]]
    if all(len(row) == len(names) + 1 for row in body.values()):
        trailing = not any(str(row[-1]).strip() for row in body.values())
        names = [*names, ""] if trailing else ["", *names]  # R's write.table has no header cell for row names
    while not names[-1] and all(len(row) < len(names) for row in body.values()):
        names.pop()
    for number, row in body.items():
        if len(row) != len(names):
            raise ValueError(
                f"Row {number} of {path} has {len(row)} cells, but the header in row {start} has {len(names)}. "
                "Give every row a cell for each column, and quote any cell that holds the delimiter."
            )
    return pd.DataFrame(list(body.values()), list(body), names, dtype=object)


def _one_of(tables: dict[str, pd.DataFrame], sheet: str | None, path: Path) -> pd.DataFrame:
    tables = {str(name): table for name, table in tables.items() if isinstance(table, pd.DataFrame) and not table.empty}
    if not tables:
        raise ValueError(f"{path} holds no table of data (in R: no data frame).")
    if sheet is None and len(tables) > 1:
        raise ValueError(f"{path} holds several tables: {', '.join(tables)}. Choose one with --sheet.")
    if sheet is not None:
        check_choice("sheet", sheet, tables)
    return tables[sheet or next(iter(tables))]


def _read_binary(path: Path, suffix: str) -> dict[str, Any]:
    try:
        if suffix == ".parquet":
            return {path.stem: pd.read_parquet(path)}
        with warnings.catch_warnings(action="ignore"):  # of styles and classes that no table needs
            if suffix.startswith(".xls"):
                return pd.read_excel(path, sheet_name=None, header=None, dtype=object, keep_default_na=False)
            import rdata

            return {path.stem: rdata.read_rds(path)} if suffix == ".rds" else rdata.read_rda(path)
    except Exception as error:  # each library fails in its own ways on a damaged file
        raise ValueError(f"{path} cannot be read as {suffix} ({error}). Check its type, or save it again.") from error


def _check_size(path: Path) -> None:
    limit = MAX_EXCEL_BYTES if path.suffix.lower().startswith(".xls") else MAX_BYTES
    if path.stat().st_size > limit:
        raise ValueError(
            f"{path} is over the limit of {limit // 10**6} MB. Split it, or load it in Python and call dr()."
        )


def _number_rows(frame: pd.DataFrame) -> TableFile:
    """Number a stored data frame's rows from 1. A named index becomes columns, and one of text the row names."""
    if any(frame.index.names):
        frame = frame.reset_index()
    labels = frame.index
    frame = frame.set_axis(range(1, len(frame) + 1)).rename(columns=str)
    if pd.api.types.is_integer_dtype(labels):
        return TableFile(frame, row_names=None)
    return TableFile(frame, row_names=pd.Series(labels.astype(str), frame.index))


def _drop_unnamed(table: TableFile, path: Path) -> TableFile:
    """Drop the columns without a name. Leading ones may hold row names; any other must be empty."""
    frame = table.frame
    row_names = table.row_names
    unnamed = [j for j, name in enumerate(frame.columns) if _UNNAMED.fullmatch(name)]
    for rank, j in enumerate(unnamed):
        column = frame.iloc[:, j]
        is_blank = column.dropna().astype(str).str.strip() == ""
        if is_blank.all():
            continue
        follows_named_column = j > rank
        if follows_named_column:
            raise ValueError(f"Column {j + 1} of {path} has values but no name. Name it in the header, or delete it.")
        row_names = column
    named = [j for j in range(frame.shape[1]) if j not in unnamed]
    return TableFile(frame.iloc[:, named], row_names)


def _respell_columns(frame: pd.DataFrame, names: list[str]) -> pd.DataFrame:
    """Give a column the spelling in `names` that differs from its own only in letter case."""
    absent = [name for name in dict.fromkeys(names) if name not in frame.columns]
    positions = match_levels(pd.Series(absent, dtype=object), frame.columns.tolist())
    spellings = {frame.columns[j]: name for name, j in zip(absent, positions, strict=True) if j >= 0}
    return frame.rename(columns=spellings)


def read_file(
    path: str | os.PathLike[str],
    as_text: Collection[str] = (),
    decimal: str | None = None,
    sheet: str | None = None,
    expected: Collection[str] = (),
) -> TableFile:
    """Read a table, choosing the format by the file's extension.

    A column takes the spelling of an `expected` or `as_text` name that differs from its own only in letter case.
    """
    path = Path(path)
    _check_size(path)

    suffix = path.suffix.lower()
    usual_decimal = "."
    if suffix in _EXCEL_SUFFIXES:
        cells = _one_of(_read_binary(path, suffix), sheet, path)
        rows = dict(enumerate(cells.to_numpy().tolist(), 1))
        table = TableFile(_from_rows(rows, path), row_names=None)
    elif suffix in _TYPED_SUFFIXES:
        table = _number_rows(_one_of(_read_binary(path, suffix), sheet, path))
    else:
        rows, delimiter = _read_text(path)
        table = TableFile(_from_rows(rows, path), row_names=None)
        usual_decimal = _USUAL_DECIMAL[delimiter]

    table = _drop_unnamed(table, path)
    frame = _respell_columns(table.frame, [*expected, *as_text])
    if frame.columns.has_duplicates:
        raise ValueError(f"{path} has two columns named {frame.columns[frame.columns.duplicated()][0]!r}. Rename one.")
    return TableFile(clean(frame, as_text, decimal, usual_decimal), table.row_names)


def read_table(path: str | os.PathLike[str], *, decimal: str | None = None, sheet: str | None = None) -> pd.DataFrame:
    """Read a CSV, TSV, xlsx, Parquet, .rds or .rda file as the command line does.

    Parameters
    ----------
    path : str or path-like
        The extension gives the format. A file with any other extension is read as delimited text.
    decimal : {".", ","} or None, default=None
        The decimal mark. Needed only if the file's numbers leave it in doubt.
    sheet : str or None, default=None
        The Excel sheet or R data frame to read. Needed only if the file holds several.

    Returns
    -------
    DataFrame of shape (n_rows, n_columns)
        The table with its gaps as missing values, indexed by its row names or else by row number.
    """
    if decimal is not None:
        check_choice("decimal", decimal, (".", ","))
    table = read_file(path, decimal=decimal, sheet=sheet)
    return table.frame if table.row_names is None else table.frame.set_axis(table.row_names.to_numpy())
