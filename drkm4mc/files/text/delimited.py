"""Delimited text. Arrow splits the cells; the csv module looks at the first rows, and at whatever is irregular."""

import csv
import io
import re
from collections import Counter
from collections.abc import Iterator
from itertools import islice

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import csv as arrow_csv

from drkm4mc.advice import Advice
from drkm4mc.files import limits
from drkm4mc.files.request import A_SEPARATOR, AN_ENCODING, Request, TableFile
from drkm4mc.files.text import cells, header
from drkm4mc.files.text.decimals import Convention

_SEPARATORS = ",;\t|"
_USUAL = ["utf-8", "windows-1252"]
_SAMPLE_BYTES = 1_000_000
_BLOCK_BYTES = 1 << 21
_HINT = re.compile(rb'"?sep=([^\r\n\x80-\xff"])"?[,;\t ]*[\r\n]')  # Excel's first line
_END_MARK = b"\x1a"  # of DOS, which some exports still write


def read_text(request: Request) -> str:
    from bs4.dammit import UnicodeDammit

    data, chosen = limits.expanded(request.path), request.reading.encoding
    if not data:
        return ""
    remedy = Advice("Name its encoding, as in ", AN_ENCODING, ", or give it the extension of its format.")
    with limits.damage_refused(request.path, f"text in {chosen}" if chosen else "text", remedy):
        text = data.decode(chosen) if chosen else UnicodeDammit(data, user_encodings=_USUAL).unicode_markup or ""
    if "\0" in text:
        raise ValueError(Advice(f"{request.path} is not text: it holds a NUL character. ", remedy))
    return text.removeprefix("\ufeff")


def _lines(data: bytes) -> Iterator[str]:
    return io.TextIOWrapper(io.BytesIO(data), "utf-8", errors="ignore", newline="")  # a sample may end mid-letter


def _records(data: bytes, sep: str, strict: bool = False) -> Iterator[list[str]]:
    lines = _lines(data)
    if sep == " ":
        lines = (line.strip() + "\n" if '"' in line else " ".join(line.split()) for line in lines)
    return csv.reader(lines, delimiter=sep, skipinitialspace=sep != "\t", strict=strict)


def _numbered_records(request: Request, data: bytes, sep: str, strict: bool = False) -> Iterator[tuple[int, list[str]]]:
    number = 0
    try:
        for number, record in enumerate(_records(data, sep, strict), 1):
            yield number, record
    except csv.Error as error:
        raise ValueError(
            f"{request.path} has a stray or unclosed quotation mark in row {number + 1} ({error}). Correct it."
        ) from error


def _is_blank(record: list[str]) -> bool:
    return len(record) <= 1 and not "".join(record).strip()


def _separator(data: bytes) -> str:
    """The separator that splits the most of the first lines into the same number of cells."""
    sample = data[:_SAMPLE_BYTES].replace(b'\\"', b"")

    def first_rows(sep: str) -> list[list[str]]:
        try:
            return list(islice((row for row in _records(sample, sep) if not _is_blank(row)), header.HEAD_ROWS))
        except csv.Error:
            return []

    def regularity(sep: str) -> int:
        return max(Counter(len(row) for row in first_rows(sep) if len(row) > 1).values(), default=0)

    def splits_first(sep: str) -> bool:
        return any(len(row) > 1 for row in first_rows(sep)[:1])

    best = max(_SEPARATORS, key=lambda sep: (regularity(sep), splits_first(sep), sep != ","))
    rows = first_rows(best)
    splits_first_row = splits_first(best)

    # Spaces also occur within cells, so they need more than a majority: every row, and a number or a quotation.
    spaced = first_rows(" ")
    widths = {len(row) for row in spaced[1:]}
    fit_header = len(widths) == 1 and len(spaced[0]) > 1 and max(widths) - len(spaced[0]) in (0, 1)
    has_values = b'" "' in sample or any(header.is_number(cell) for row in spaced[1:] for cell in row)
    if fit_header and has_values and not splits_first_row:
        return " "
    if not regularity(best):
        is_mostly_numbers = sum(len(row) > 1 and all(map(header.is_number, row)) for row in spaced) > len(spaced) / 2
        return " " if is_mostly_numbers else ","

    is_one_column_of_decimals = (
        best == "," and not splits_first_row and b'",' not in sample and _are_decimal_commas(rows[1:])
    )
    return ";" if is_one_column_of_decimals else best


def _are_decimal_commas(rows: list[list[str]]) -> bool:
    words = [",".join(row) for row in rows]
    return all(word in cells.NUMBER_GAPS or re.fullmatch(r"-?\d+(,\d+)?", word) for word in words)


def _quotes_are_regular(data: bytes, sep: str, padding: str = "") -> bool:
    """Whether every cell that opens with a quotation mark closes with one. Arrow would not complain."""
    if b'"' not in data:
        return True
    ends = rf"\x{ord(sep):02x}\r\n"
    cell = rf'(?:{padding}"(?:[^"]|"")*" *| *(?:[^" {ends}][^{ends}]*)?)'
    offsets = pa.py_buffer(np.array([0, len(data)], np.int64))
    whole = pa.Array.from_buffers(pa.large_binary(), 1, [None, offsets, pa.py_buffer(data)])
    return bool(pc.match_substring_regex(whole, rf"^{cell}(?:[{ends}]{cell})*$")[0].as_py())


def _regular(request: Request, data: bytes, sep: str) -> tuple[bytes, str]:
    """The text in the one dialect that Arrow reads, and its separator."""
    if sep != " " and _quotes_are_regular(data, sep):
        return data, sep
    if not _quotes_are_regular(data, sep, padding=" *"):
        doubled = data.replace(b'\\"', b'""')  # R's write.table escapes with a backslash
        if _quotes_are_regular(doubled, sep, padding=" *"):
            data = doubled
    rewritten = io.BytesIO()
    with io.TextIOWrapper(rewritten, "utf-8", newline="") as file:
        csv.writer(file).writerows(record for _, record in _numbered_records(request, data, sep, strict=True))
        file.flush()
        return rewritten.getvalue(), ","


def _fitted_names(names: list[str], body: list[list[str]]) -> list[str]:
    """The header, with or without the empty names that make it as wide as the rows."""
    if all(len(row) == len(names) + 1 for row in body):
        is_trailing = not any(row[-1] for row in body)
        return [*names, ""] if is_trailing else ["", *names]  # R's write.table has no header cell for row names
    widest = max(map(len, body))
    return names[:widest] if not any(names[widest:]) else names


def _layout(request: Request, data: bytes, sep: str, skipped: int) -> tuple[list[str], int]:
    """The names of the columns, and the number of the last row before the data."""
    records = islice(_numbered_records(request, data, sep), skipped, None)
    filled = ((number, record) for number, record in records if not _is_blank(record))
    head = {}
    for number, record in islice(filled, header.HEAD_ROWS):
        limits.check_shape(request.path, 1, len(record))
        head[number] = [cell.strip() for cell in record]
    if not head:
        raise header.no_rows(request)
    if not request.reading.header:
        first = min(head)
        return header.numbered_names(len(head[first])), first - 1
    first, last = header.header_rows(request, head)
    body = [row for number, row in head.items() if number > last]
    return (_fitted_names(head[first], body) if body else head[first]), last


def _offset(data: bytes, sep: str, start: int) -> int:
    """The place at which row `start` ends."""
    reader = csv.reader(_lines(data), delimiter=sep)
    list(islice(reader, start))
    return sum(len(line.encode()) for line in islice(_lines(data), reader.line_num))


def _row_numbers(request: Request, data: bytes, sep: str, start: int, width: int) -> Iterator[int]:
    """The slow way to number the rows, which knows of blank lines, and of rows that do not fit."""
    for number, record in islice(_numbered_records(request, data, sep), start, None):
        if _is_blank(record):
            continue
        if len(record) != width:
            cause = f"Row {number} of {request.path} has {len(record)} cells, but the table has {width} columns."
            remedy = "Give every row a cell for each column and quote any that holds the separator, or name that"
            raise ValueError(Advice(f"{cause} {remedy}, as in ", A_SEPARATOR, "."))
        yield number


def _float_columns(request: Request, data: bytes, sep: str, start: int, names: list[str]) -> list[int]:
    """The positions of the columns whose first rows are plainly numbers with decimal points."""
    records = islice(_numbered_records(request, data, sep), start, start + header.HEAD_ROWS)
    rows = [record for _, record in records if len(record) == len(names)]
    free = [j for j, name in request.columns(names).items() if not request.keeps_spelling(name)]
    return [j for j in free if cells.proves_decimal_points([row[j] for row in rows], request.reading)]


def _parse(request: Request, body: pa.Buffer, sep: str, width: int, floats: list[int]) -> pa.Table:
    """Every column as text, except for `floats` if all of those bear out their first rows."""
    names = header.numbered_names(width)
    reading = arrow_csv.ReadOptions(column_names=names, block_size=_BLOCK_BYTES, use_threads=False)
    parsing = arrow_csv.ParseOptions(
        delimiter=sep,
        newlines_in_values=True,
        ignore_empty_lines=width > 1,  # in one column, a blank line is a gap
        invalid_row_handler=lambda row: "skip" if row.text.strip() in ("", '""') else "error",
    )
    converting = arrow_csv.ConvertOptions(
        column_types=dict.fromkeys(names, pa.string()) | {names[j]: pa.float64() for j in floats},
        null_values=[*cells.NUMBER_GAPS, *request.reading.gap_words],
        check_utf8=False,
    )
    try:
        return arrow_csv.read_csv(pa.BufferReader(body), reading, parsing, converting)
    except pa.ArrowInvalid:
        if not floats:
            raise
    return _parse(request, body, sep, width, floats=[])


def _split(request: Request, data: bytes, sep: str, start: int, names: list[str]) -> tuple[list[cells.Cells], pd.Index]:
    """The cells of each column below row `start`, and the rows' numbers."""
    width = len(names)
    offset = _offset(data, sep, start)
    if offset == len(data):
        raise header.no_rows(request)
    line_ends = data.count(b"\n", offset) or data.count(b"\r", offset)
    lines = line_ends + (not data.endswith((b"\n", b"\r")))
    limits.check_shape(request.path, lines, width, limits.MAX_TEXT_CELLS)

    try:
        table = _parse(
            request, pa.py_buffer(data)[offset:], sep, width, _float_columns(request, data, sep, start, names)
        )
    except pa.ArrowInvalid:
        max(_row_numbers(request, data, sep, start, width), default=0)  # names the row at fault, if one is
        with limits.damage_refused(request.path, "delimited text"):
            raise
    if not table.num_rows:
        raise header.no_rows(request)

    blank_last_lines = max(data[-1000:].removeprefix(data[-1000:].rstrip(b"\r\n")).count(b"\n") - 1, 0)
    if width == 1 or table.num_rows == lines - blank_last_lines:
        return table.columns, pd.RangeIndex(start + 1, start + 1 + table.num_rows)
    return table.columns, pd.Index(np.fromiter(_row_numbers(request, data, sep, start, width), np.int64))


def _stated_separator(request: Request, data: bytes, hint: re.Match[bytes] | None) -> str | None:
    """That of Excel's first line, or the tab that a file's name promises and its first row has."""
    if hint:
        return hint[1].decode()
    return "\t" if ".tsv" in request.path.suffixes and re.match(rb"[^\r\n]*\t", data) else None


def _check_size(request: Request, data: bytes, sep: str) -> None:
    """Roughly, before any slow step."""
    lines = data.count(b"\n") or data.count(b"\r")
    first_rows = islice(_numbered_records(request, data[:_SAMPLE_BYTES], sep), header.HEAD_ROWS)
    widths = [len(record) for _, record in first_rows]
    limits.check_shape(request.path, lines - 1, min(widths[1:-1], default=1), limits.MAX_TEXT_CELLS)


def read(request: Request) -> TableFile:
    data = read_text(request).encode(errors="replace").removesuffix(_END_MARK)
    hint = _HINT.match(data)
    sep = request.reading.separator or _stated_separator(request, data, hint) or _separator(data)
    convention = Convention("," if sep == ";" else ".", firm=sep == ",")

    _check_size(request, data, sep)
    data, sep = _regular(request, data, sep)
    names, start = _layout(request, data, sep, skipped=1 if hint else 0)
    columns, rows = _split(request, data, sep, start, names)
    del data

    row_names = request.row_names(names, lambda j: cells.verbatim(columns[j]).set_axis(rows))
    unread = {name: columns[j] for j, name in request.columns(names).items()}
    columns.clear()
    one_by_one = ((name, unread.pop(name)) for name in list(unread))  # frees each column's text once it is parsed
    parsed = cells.parse_columns(request, one_by_one, rows, convention, other_numbers={})
    frame = pd.DataFrame(parsed, pd.RangeIndex(len(rows)), copy=False)
    frame.index = rows
    return TableFile(frame, row_names)
