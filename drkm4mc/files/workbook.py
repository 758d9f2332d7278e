"""Excel workbooks. Numbers and dates keep their type, and cells of text are read as in a CSV file."""

from collections.abc import Iterator
from contextlib import closing
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np
import openpyxl
import pandas as pd
import pyarrow as pa
from openpyxl.utils import get_column_letter
from openpyxl.utils.escape import unescape
from openpyxl.worksheet.cell_range import CellRange

from drkm4mc.advice import Advice, option
from drkm4mc.files import limits
from drkm4mc.files.request import Request, TableFile
from drkm4mc.files.text import cells, header
from drkm4mc.files.text.decimals import Convention
from drkm4mc.files.workbook_package import check_package, merged_ranges

_LAST_ROW = 1_048_576
_SMALL_RANGE = 1_000_000  # cells
_SPARSEST = 100  # cells in a larger range for each that is filled


@dataclass(frozen=True)
class _Fault:
    """A cell that holds an error such as #DIV/0!, or with no `code` a formula that was never computed."""

    cell: str
    code: str | None

    def __str__(self) -> str:
        return self.code or "formula"


Rows = dict[int, dict[int, Any]]  # the filled cells, by row number and then by position


def _open(path: Path, computed: bool) -> Any:
    return closing(openpyxl.load_workbook(path, read_only=True, data_only=computed, keep_links=False))


def _stored_cells(path: Path, sheet: Any) -> Iterator[Any]:
    """The sheet's cells, for as long as their range is within the limit."""
    sheet.reset_dimensions()  # some programs state a wrong range, and openpyxl would pad or cut the rows to it
    filled = last_column = passed = characters = 0
    for number, row in enumerate(sheet.iter_rows(), 1):
        passed += len(row)
        if number > _LAST_ROW or passed > 5 * limits.MAX_OBJECT_CELLS:
            raise limits.Refusal(
                f"Sheet {sheet.title!r} of {path} has too many empty or formatted cells by row {number:,}. "
                "Copy the table alone to a new workbook."
            )
        for cell in row:
            if cell.value is None and cell.data_type == "n":
                continue
            filled += 1
            if isinstance(cell.value, str):
                characters += len(cell.value)
                limits.check_bytes(path, characters, "holds text of at least", limits.MAX_WORKBOOK_TEXT)
            last_column = max(last_column, cell.column)
            area = number * last_column
            if area > limits.MAX_OBJECT_CELLS or area > max(_SMALL_RANGE, _SPARSEST * filled):
                raise limits.Refusal(
                    f"Sheet {sheet.title!r} of {path} spans A1:{get_column_letter(last_column)}{number}, {area:,} "
                    f"cells, which is too many. Delete cell {cell.coordinate} if it is a stray, or save it as CSV."
                )
            yield cell


def _value(cell: Any) -> Any:
    if cell.data_type == "e" and cell.value != "#N/A":
        return _Fault(cell.coordinate, cell.value)
    return unescape(cell.value) if cell.data_type == "s" else cell.value  # Excel writes a carriage return as _x000D_


def _choose_sheet(request: Request) -> str:
    with limits.damage_refused(request.path, request.path.suffix), _open(request.path, computed=False) as book:
        if request.reading.sheet is not None:
            titles = [sheet.title for sheet in book.worksheets]
        else:
            used = [sheet for sheet in book.worksheets if any(_stored_cells(request.path, sheet))]
            visible = [sheet for sheet in used if sheet.sheet_state == "visible"]
            titles = [sheet.title for sheet in visible or used]
    if not titles:
        raise ValueError(f"{request.path} holds no table of data. Check that it is the right file.")
    return request.one_table(titles)


def _read_rows(path: Path, title: str) -> Rows:
    rows: Rows = {}
    has_formulas = False
    with _open(path, computed=False) as book:
        for cell in _stored_cells(path, book[title]):
            is_formula = cell.data_type == "f"
            has_formulas |= is_formula
            value = _Fault(cell.coordinate, None) if is_formula else _value(cell)
            if value is not None:
                rows.setdefault(cell.row, {})[cell.column - 1] = value
    if has_formulas:
        with _open(path, computed=True) as book:  # openpyxl gives a formula or its value, never both
            for cell in _stored_cells(path, book[title]):
                if cell.column - 1 in rows.get(cell.row, {}):
                    rows[cell.row][cell.column - 1] = "" if cell.value is None else _value(cell)
    return rows


def _layout(request: Request, rows: Rows) -> tuple[list[str], pd.Index]:
    """The names of the columns, and the numbers of the rows of data."""
    if not rows:
        raise header.no_rows(request)
    width = 1 + max(max(row) for row in rows.values())
    if request.reading.header:
        first_rows = islice(rows.items(), header.HEAD_ROWS)
        head = {number: [str(row.get(j, "")).strip() for j in range(width)] for number, row in first_rows}
        first, start = header.header_rows(request, head)
        _check_faults(request, list(rows[first].values()))
        names = head[first]
    else:
        start = min(rows) - 1
        margin = min(min(row) for row in rows.values())
        names = [""] * margin + header.numbered_names(width - margin)
    if max(rows) <= start:
        raise header.no_rows(request)
    return names, pd.RangeIndex(start + 1, max(rows) + 1)


def _fill_merged(request: Request, rows: Rows, merged: list[CellRange], names: list[str], numbers: pd.Index) -> None:
    """A cell that is merged down the table holds for each of its rows."""
    wanted = request.columns(names).keys()
    for span in merged:
        top, j = span.min_row, span.min_col - 1
        value = rows.get(top, {}).get(j)
        if value is None or span.max_row < numbers[0] or wanted.isdisjoint(range(j, span.max_col)):
            continue
        if top < numbers[0] or span.max_col > span.min_col:
            cause = f"The cells {span.coord} of {request.path} are merged, so it is not clear what each holds."
            remedy = Advice(
                " Unmerge them or, if they are of the header, count its rows, as in ", option("header_rows", 2)
            )
            raise ValueError(Advice(cause, remedy, "."))
        for number in range(top + 1, min(span.max_row, numbers[-1]) + 1):
            rows.setdefault(number, {})[j] = value


def _check_faults(request: Request, values: list[Any]) -> None:
    for value in values:
        if not isinstance(value, _Fault) or value.code in request.reading.gap_words:
            continue
        place = f"Cell {value.cell} of {request.path}"
        if value.code is None:
            raise ValueError(f"{place} holds a formula that was never computed. Open the workbook, and save it again.")
        remedy = Advice("Correct it, or count it as a gap with ", option("na", [value.code]), ".")
        raise ValueError(Advice(f"{place} holds the error {value.code}. ", remedy))


def _text(values: list[Any]) -> pa.Array:
    return pa.array([str(value) if isinstance(value, str | _Fault) else None for value in values], pa.string())


def _is_number(value: Any) -> bool:
    return type(value) in (int, float)


def _joined(values: list[Any], parsed: pd.Series, codes: list[float], exact: bool) -> pd.Series:
    """One column from its typed cells and its parsed text."""
    joined = parsed.to_numpy(object, copy=True)
    joined[pd.isna(joined)] = np.nan
    for i, value in enumerate(values):
        is_typed = value is not None and not isinstance(value, str | _Fault)
        if is_typed and not (_is_number(value) and value in codes):
            joined[i] = value
    column = pd.Series(joined, dtype=object)

    present = column.dropna()
    kinds = set(map(type, present))
    if kinds == {int} and (exact or present.abs().max() >= 2**53):
        fits_signed = present.abs().max() < 2**63
        fits_unsigned = present.min() >= 0 and present.max() < 2**64
        dtype = "Int64" if fits_signed else "UInt64" if fits_unsigned else object
        return pd.Series(pd.array([None if pd.isna(value) else value for value in joined], dtype))
    if kinds <= {int, float} and all(abs(value) < 1e308 for value in present if isinstance(value, int)):
        return column.astype(float)
    if kinds == {bool} and len(present) < len(column):
        return column.astype("boolean")
    return column.infer_objects()


def read(request: Request) -> TableFile:
    path = request.path
    check_package(path)
    title = _choose_sheet(request)
    with limits.damage_refused(path, path.suffix):
        merged = merged_ranges(path, title)
        rows = _read_rows(path, title)
    names, numbers = _layout(request, rows)
    _fill_merged(request, rows, merged, names, numbers)

    def values_of(j: int) -> list[Any]:
        return [rows[number].get(j) if number in rows else None for number in numbers]

    def verbatim(j: int) -> pd.Series:
        values = values_of(j)
        return _joined(values, cells.verbatim(_text(values)), codes=[], exact=True).set_axis(numbers)

    row_names = request.row_names(names, verbatim)
    columns = {name: values_of(j) for j, name in request.columns(names).items()}
    for values in columns.values():
        _check_faults(request, values)
    texts = ((name, _text(values)) for name, values in columns.items())
    typed_numbers = {name: sum(map(_is_number, values)) for name, values in columns.items()}
    parsed = cells.parse_columns(request, texts, numbers, Convention(), typed_numbers)
    for name, values in columns.items():
        codes = [] if name in request.verbatim else request.reading.gap_codes
        parsed[name] = _joined(values, parsed[name], codes, request.keeps_spelling(name)).set_axis(numbers)
    return TableFile(pd.DataFrame(parsed, numbers), row_names)
