"""Finding the header among the first rows of a text file or a sheet."""

import re
from collections import Counter
from itertools import pairwise, takewhile

from drkm4mc.advice import Advice, option
from drkm4mc.files.request import Request
from drkm4mc.files.text import decimals
from drkm4mc.files.text.cells import NUMBER_GAPS

HEAD_ROWS = 100
_FURTHER_ROWS = 3  # that a header may have below its names
_LEAST_ANSWERS = 10
_NUMBER = re.compile(f"{decimals.pattern('.')}|{decimals.pattern(',')}")

Head = dict[int, list[str]]  # the stripped cells of the first rows, by row number


def no_rows(request: Request) -> ValueError:
    return ValueError(f"{request.path} has no rows of data below a header. Check that it is the right file.")


def numbered_names(width: int) -> list[str]:
    return [f"V{j + 1}" for j in range(width)]


def is_number(cell: str) -> bool:
    return _NUMBER.fullmatch(cell) is not None


def _filled(row: list[str]) -> int:
    return sum(map(bool, row))


def _below_titles(head: Head) -> int | None:
    """The number of the first row with too many cells to be a title."""
    widest = max(map(_filled, head.values()), default=0)
    half = (widest + 1) // 2
    enough = max(1, half, min(2, widest - 1))
    candidates = [number for number, row in head.items() if _filled(row) >= enough]

    # A title may have several cells. It gives itself away by the fuller row of names that follows.
    for number, following in pairwise(candidates):
        names = head[following]
        is_all_words = not any(is_number(cell) or cell in NUMBER_GAPS for cell in names if cell)
        has_row_names = _filled(names) == _filled(head[number]) + 1 and not head[number][0]
        is_fuller = _filled(names) > _filled(head[number]) and is_all_words and not has_row_names
        if not (is_fuller and _heads_numbers(names, _columns(head, following), set(NUMBER_GAPS))):
            return number
    return candidates[-1] if candidates else None


def _columns(head: Head, start: int) -> list[tuple[str, ...]]:
    """The cells under each of the names in row `start`."""
    width = len(head[start])
    rows = [row for number, row in head.items() if number > start and len(row) >= width]
    has_row_names = all(len(row) == width + 1 for row in rows) and any(row[-1] for row in rows)
    return list(zip(*(row[-width:] if has_row_names else row[:width] for row in rows), strict=True))


def _heads_numbers(names: list[str], columns: list[tuple[str, ...]], gaps: set[str]) -> bool:
    """Whether a word stands above a column of numbers: the sure sign of a header."""
    for name, column in zip(names, columns, strict=False):
        values = [cell for cell in column if cell not in gaps]
        if name not in gaps and not is_number(name) and values and all(map(is_number, values)):
            return True
    return False


def _is_data(names: list[str], columns: list[tuple[str, ...]], gaps: set[str]) -> bool:
    """Whether the supposed header is evidently a row like the others."""
    if _heads_numbers(names, columns, gaps):
        return False
    words = [(name, column) for name, column in zip(names, columns, strict=False) if name not in gaps]
    words = [(name, column) for name, column in words if not is_number(name)]
    numbers = list(filter(is_number, names))
    if not numbers:
        is_repeated_header = tuple(names) in zip(*columns, strict=True)
        recur = bool(words) and all(name in column for name, column in words)
        return recur and (not is_repeated_header or all(column.count(name) > 2 for name, column in words))

    # Numbers can be names: years, wavelengths, or the 0, 1, 2 of pandas. Those rise, and mostly in even steps.
    if not all(re.fullmatch(r"\d{1,15}(\.\d+)?", number) for number in numbers):
        return True
    steps = {float(after) - float(before) for before, after in pairwise(numbers)}
    if any(step <= 0 for step in steps):
        return True
    heads_levels = any(name not in column and max(Counter(column).values()) > 1 for name, column in words)
    counts_from_zero = numbers == [str(j) for j in range(len(numbers))] and not words
    are_years = all(re.fullmatch(r"(19|20)\d\d", number) for number in numbers)
    is_series = (counts_from_zero and len(numbers) > 2) or (are_years and len(steps) == 1)
    return not (heads_levels or is_series)


def _describes_columns(row: list[str], columns: list[tuple[str, ...]], gaps: set[str]) -> bool:
    """Whether a row holds questions or units: words that no other row has, over several columns of like answers."""
    n_unlike = 0
    for cell, column in zip(row, columns, strict=False):
        if cell in gaps:
            continue
        if is_number(cell) or cell in column:
            return False
        values = [own for own in column if own not in gaps]
        are_alike = all(map(is_number, values)) or len(set(values)) <= len(values) / 4
        n_unlike += len(values) >= _LEAST_ANSWERS and are_alike
    return n_unlike >= 2


def header_rows(request: Request, head: Head) -> tuple[int, int]:
    """The numbers of the row that names the columns, and of the header's last row."""
    first = _row_of_names(request, head)
    if request.reading.header_rows:
        return first, first + request.reading.header_rows - 1
    following = [number for number in head if number > first][:_FURTHER_ROWS]
    for number in following:
        if all(cell.startswith('{"ImportId"') for cell in head[number]):  # the last row of Qualtrics's header
            return first, number

    gaps = {*NUMBER_GAPS, *request.reading.gap_words}
    columns = _columns(head, following[-1]) if following else []
    further = list(takewhile(lambda number: _describes_columns(head[number], columns, gaps), following))
    if further:
        rows = f"row {further[0]}" if len(further) == 1 else f"rows {further[0]} to {further[-1]}"
        cause = f"The header of {request.path} seems to go on in {rows}, which hold words that no other row has."
        remedy = Advice(" Pass ", option("header_rows", further[-1] - first + 1), " to pass over that, or ")
        raise ValueError(Advice(cause, remedy, option("header_rows", 1), " if it is data."))
    return first, first


def _row_of_names(request: Request, head: Head) -> int:
    start = _below_titles(head)
    if start is None:
        raise no_rows(request)
    names = head[start]
    asked = {name.casefold() for name in request.asked}
    has_asked_name = any(name.casefold() in asked for name in names)
    gaps = {*NUMBER_GAPS, *request.reading.gap_words}
    if not has_asked_name and _is_data(names, _columns(head, start), gaps):
        cause = f"{request.path} seems to lack a header: row {start} looks like data."
        remedy = Advice(" Name the columns with words in its first row, or pass ", option("header", False))
        raise ValueError(Advice(cause, remedy, " to call them V1, V2 and so on."))
    return start
