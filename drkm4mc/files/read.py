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
from drkm4mc.tables.schema import match_levels

MAX_BYTES = 500_000_000
MAX_EXCEL_BYTES = 50_000_000
SUFFIXES = (".csv", ".tsv", ".txt", ".tab", ".xlsx", ".xlsm", ".parquet", ".rds", ".rda", ".rdata")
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
        rows = islice(filter(None, csv.reader(io.StringIO(text[:200_000], newline=""), delimiter=delimiter)), 100)
        widths = Counter(len(row) for row in rows if len(row) > 1)
        return max(widths.values(), default=0), delimiter != ","

    best = max(_USUAL_DECIMAL, key=regularity)
    return best if regularity(best)[0] else ","


def _read_text(path: Path) -> tuple[dict[int, list[Any]], str]:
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


def _from_rows(rows: dict[int, list[Any]], path: Path) -> pd.DataFrame:
    """Find the header below any title, and check that every row fits it."""
    filled = {number: sum(str(cell).strip() != "" for cell in row) for number, row in islice(rows.items(), 100)}
    widest = max(filled.values(), default=0)
    start = next(
        (number for number, count in filled.items() if count >= max(1, widest // 2 + widest % 2, min(2, widest - 1))),
        None,
    )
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
    path, row_names, usual = Path(path), None, "."
    suffix = path.suffix.lower()
    limit = MAX_EXCEL_BYTES if suffix.startswith(".xls") else MAX_BYTES
    if path.stat().st_size > limit:
        raise ValueError(
            f"{path} is over the limit of {limit // 10**6} MB. Split it, or load it in Python and call dr()."
        )
    if suffix not in SUFFIXES[4:]:
        rows, delimiter = _read_text(path)
        frame, usual = _from_rows(rows, path), _USUAL_DECIMAL[delimiter]
    else:
        frame = _one_of(_read_binary(path, suffix), sheet, path)
        if suffix.startswith(".xls"):
            frame = _from_rows(dict(enumerate(frame.to_numpy().tolist(), 1)), path)
        else:
            frame = frame.reset_index() if any(frame.index.names) else frame
            labels, frame = frame.index, frame.set_axis(range(1, len(frame) + 1)).rename(columns=str)
            if not pd.api.types.is_integer_dtype(labels):
                row_names = pd.Series(labels.astype(str), frame.index)

    unnamed = [j for j, name in enumerate(frame.columns) if _UNNAMED.fullmatch(name)]
    used = [j for j in unnamed if (frame.iloc[:, j].dropna().astype(str).str.strip() != "").any()]
    for j in used:
        if j > unnamed.index(j):
            raise ValueError(f"Column {j + 1} of {path} has values but no name. Name it in the header, or delete it.")
        row_names = frame.iloc[:, j]
    frame = frame.iloc[:, [j for j in range(frame.shape[1]) if j not in unnamed]]
    absent = [name for name in dict.fromkeys([*expected, *as_text]) if name not in frame.columns]
    places = match_levels(pd.Series(absent, dtype=object), frame.columns.tolist())
    frame = frame.rename(columns={frame.columns[j]: name for name, j in zip(absent, places, strict=True) if j >= 0})
    if frame.columns.has_duplicates:
        raise ValueError(f"{path} has two columns named {frame.columns[frame.columns.duplicated()][0]!r}. Rename one.")
    return TableFile(clean(frame, as_text, decimal, usual), row_names)


def read_table(path: str | os.PathLike[str], *, decimal: str | None = None, sheet: str | None = None) -> pd.DataFrame:
    """Read a CSV, TSV, xlsx, Parquet, .rds or .rda file as the command line does.

    Row names become the index. `decimal` ("." or ",") and `sheet` are needed only if the file is ambiguous.
    """
    if decimal is not None:
        check_choice("decimal", decimal, (".", ","))
    table = read_file(path, (), decimal, sheet)
    return table.frame if table.row_names is None else table.frame.set_axis(table.row_names.to_numpy())
