"""Telling a column of numbers from a category, and finding what is wrong with one that is neither."""

import re
from collections import Counter
from typing import NamedTuple

import numpy as np
import pandas as pd
from pandas.api import types

from drkm4mc.tables.handful import HANDFUL
from drkm4mc.tables.levels import distinct, folded, spelling
from drkm4mc.tables.problems import Problem

LEVELS_BEFORE_POOLING = 30  # a category with more has its rare levels pooled: time and noise against their detail
MAX_LEVELS = 200
POOLED = "(rare)"
_FEW_CODES = 15
_FEW_STRAY_WORDS = 3
_MONTH = r"(?i:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*\.?"
_DATE = re.compile(
    rf"\d{{1,4}}([-/.])\w{{1,3}}\1\d{{1,4}}|\d{{1,2}}[ -]?{_MONTH},?[ -]?\d{{2,4}}|{_MONTH} \d{{1,2}},? \d{{4}}"
)
_TRUTH_VALUES = {"true": 1.0, "false": 0.0}


class Levels(NamedTuple):
    """A category's levels. `merged` gives the level of each other spelling, and `pooled` counts those in `POOLED`.

    `overflows` says that more levels could be learnt from than there is room for.
    """

    levels: list[str]
    merged: dict[str, str]
    pooled: int
    overflows: bool = False


def read_numbers(column: pd.Series) -> np.ndarray | Problem:
    """A numeric column as floats, with NaN for gaps."""
    if types.is_datetime64_any_dtype(column) or types.is_timedelta64_dtype(column) or types.is_complex_dtype(column):
        return Problem(column.name, f"Column {column.name!r} held plain numbers at fit, not {column.dtype}.", "drop")
    if types.is_numeric_dtype(column):
        values = column.to_numpy(dtype=float, na_value=np.nan)
    else:
        cells = column.astype(object).where(column.notna(), np.nan)
        values = pd.to_numeric(cells, errors="coerce").to_numpy(dtype=float, copy=True)
        unread = np.isnan(values) & column.notna().to_numpy()
        values[unread] = [_TRUTH_VALUES.get(str(cell).strip().lower(), np.nan) for cell in cells[unread]]
        stray = column[unread & np.isnan(values)]
        if len(stray):
            return _stray_words(column, stray)
    is_infinite = np.isinf(values)
    if is_infinite.any():
        cause = f"Column {column.name!r} holds an infinity in row {column.index[is_infinite.argmax()]}."
        return Problem(
            column.name,
            f"{cause} Replace it with a number or a gap.",
            "na",
            tuple(np.unique(values[is_infinite]).tolist()),
        )
    return values


def _stray_words(column: pd.Series, stray: pd.Series) -> Problem:
    words = tuple(dict.fromkeys(map(str, stray)))
    more = f", and {len(stray) - 1:,} more cells hold words" if len(stray) > 1 else ""
    found = f"Column {column.name!r} holds numbers, but row {stray.index[0]} holds {words[0]!r}{more}."
    if any(map(_DATE.match, words)):
        return Problem(
            column.name, f"{found} That looks like a date. Write it as a plain number, or drop the column.", "drop"
        )
    cause = (
        f"{found} Correct such cells, name their words as gaps or, if the numbers are codes, make the column a "
        "category."
    )
    if column.astype(str).nunique() <= _FEW_CODES:
        return Problem(column.name, cause, "categorical")
    return (
        Problem(column.name, cause, "na", words)
        if len(words) <= _FEW_STRAY_WORDS
        else Problem(column.name, cause, "drop")
    )


def find_levels(column: pd.Series) -> Levels | Problem | None:
    """The levels of a categorical column, or None for a numeric one. The column has an observed value."""
    name = column.name
    if types.is_complex_dtype(column):
        return Problem(
            name, f"Complex data not supported: split column {name!r} into real and imaginary parts.", "drop"
        )
    if types.is_numeric_dtype(column) and not types.is_bool_dtype(column):
        return None
    kind = types.infer_dtype(column)
    if kind.startswith(("date", "time", "period")):
        return Problem(
            name, f"Column {name!r} holds dates or times. Turn it into numbers, such as days, or drop it.", "drop"
        )

    codes, words = distinct(column)
    rows_by_word: Counter[str] = Counter()
    for word, rows in zip(words, np.bincount(codes[codes >= 0]).tolist(), strict=True):
        rows_by_word[word] += rows
    if getattr(column.dtype, "ordered", False):
        levels = list(map(spelling, column.cat.categories))  # all of them, so that they tell of no row
        if len(levels) > MAX_LEVELS:
            levels = [level for level in levels if level in rows_by_word]
        too_many = f"Column {name!r} has {len(levels)} ordered levels; the limit is {MAX_LEVELS}. Give them as numbers."
        return Levels(levels, {}, 0) if len(levels) <= MAX_LEVELS else Problem(name, too_many, "drop")
    if kind == "categorical":  # its values are taken as they are
        problem = _too_varied(name, rows_by_word) if len(rows_by_word) > MAX_LEVELS else None
        return problem or _pool_rare(rows_by_word, {})
    if kind != "boolean" and _are_numbers(rows_by_word):
        return None
    rows_by_level, merged = _merge_spellings(rows_by_word)
    return (
        _too_varied(name, rows_by_level)
        or _dressed_numbers(name, sorted(rows_by_level))
        or _pool_rare(rows_by_level, merged)
    )


def _are_numbers(rows_by_word: Counter[str]) -> bool:
    """Whether most of the text is numbers. Those with leading zeros are codes."""
    words = pd.Series(list(rows_by_word), dtype=object)
    is_number = pd.to_numeric(words, errors="coerce").notna().to_numpy()
    if is_number.all() and words.str.match(r"0\d+$").any():
        return False
    rows = np.array(list(rows_by_word.values()))
    return bool(2 * rows[is_number].sum() > rows.sum() or is_number.sum() > 2 * (~is_number).sum())


def _merge_spellings(rows_by_word: Counter[str]) -> tuple[Counter[str], dict[str, str]]:
    """Words that differ only in case or spaces take the commonest spelling."""
    level_of_fold: dict[str, str] = {}
    rows_by_level: Counter[str] = Counter()
    merged = {}
    for word in sorted(rows_by_word, key=lambda word: (-rows_by_word[word], word)):
        level = level_of_fold.setdefault(folded(word), word)
        rows_by_level[level] += rows_by_word[word]
        if level != word:
            merged[word] = level
    return rows_by_level, merged


def _too_varied(name: object, rows_by_level: Counter[str]) -> Problem | None:
    n_levels, n_rows = len(rows_by_level), rows_by_level.total()
    if not (n_rows >= 5 and n_levels == n_rows or n_rows >= 20 and n_levels > 0.8 * n_rows):
        return None
    cause = (
        f"Column {name!r} is text with {n_levels:,} different values in {n_rows:,} rows, such as "
        f"{min(rows_by_level)!r}, so nothing can be learnt from it. Drop it, or write it as plain numbers."
    )
    return Problem(name, cause, "drop")


def _dressed_numbers(name: object, levels: list[str]) -> Problem | None:
    """Most levels are amounts with a sign such as % or $, or there are many like 12 kg or 3/4/21."""
    signed = sum(bool(re.fullmatch(r"[-+(]?[$€£¥] ?[-\d.,]+\)?|[-+\d.,]+\s?[%$€£¥]", level)) for level in levels)
    numeric = sum(bool(re.match(r"\W?\d(?!\d*$)", level)) for level in levels) if len(levels) > _FEW_CODES else 0
    dates = list(filter(_DATE.match, levels))
    if 2 * len(dates) > len(levels):
        return Problem(
            name,
            f"Column {name!r} holds dates written as text, such as {dates[0]!r}. Make them days, or drop it.",
            "drop",
        )
    if 2 * max(signed, numeric) <= len(levels):
        return None
    cause = (
        f"Column {name!r} holds numbers written as text, such as {levels[0]!r}. Write them as plain "
        "numbers, drop the column, or make it a category."
    )
    return Problem(name, cause, "categorical" if len(levels) <= _FEW_CODES else "drop")


def _pool_rare(rows_by_level: Counter[str], merged: dict[str, str]) -> Levels:
    """Among very many levels, those too rare to learn from become one."""
    commonest = sorted(rows_by_level, key=lambda level: (-rows_by_level[level], level))
    kept = [level for level in commonest[: MAX_LEVELS - 1] if rows_by_level[level] >= HANDFUL and level != POOLED]
    n_pooled = len(commonest) - len(kept)
    if len(commonest) <= LEVELS_BEFORE_POOLING or n_pooled < 2:
        return Levels(sorted(commonest), merged, 0)
    n_learnable = sum(rows >= HANDFUL for rows in rows_by_level.values())
    return Levels([*sorted(kept), POOLED], merged, n_pooled, overflows=n_learnable > MAX_LEVELS)
