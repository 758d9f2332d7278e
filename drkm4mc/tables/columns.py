"""Telling a column of numbers from a category, and refusing what is neither."""

import re

import numpy as np
import pandas as pd
from pandas.api import types

from drkm4mc.tables.levels import case_twins, distinct, spelling

MAX_LEVELS = 200
_AS_CATEGORY = "make it a category (astype('category'), or --categorical on the command line)"


def read_numbers(column: pd.Series) -> np.ndarray:
    if not types.is_numeric_dtype(column):
        parsed = pd.to_numeric(column.astype(object).where(column.notna(), np.nan), errors="coerce")
        stray = column[parsed.isna().to_numpy() & column.notna().to_numpy()]
        if len(stray):
            raise ValueError(
                f"Column {column.name!r} holds numbers, but row {stray.index[0]} holds {stray.iloc[0]!r}. "
                f"Correct that cell or empty it; if the numbers are codes, {_AS_CATEGORY}."
            )
        column = parsed
    values = column.to_numpy(dtype=float, na_value=np.nan)
    if np.isinf(values).any():
        raise ValueError(
            f"Column {column.name!r} holds an infinity in row {column.index[np.isinf(values).argmax()]}. "
            "Replace it with a number, or with NaN if the value is unknown."
        )
    return values


def _are_dressed_numbers(levels: list[str]) -> bool:
    """Whether most levels are amounts with a sign such as % or $, or there are many like 12 kg or 3/4/21."""
    signed = sum(bool(re.fullmatch(r"[-+(]?[$€£¥] ?[-\d.,]+\)?|[-+\d.,]+\s?[%$€£¥]", level)) for level in levels)
    dated = sum(bool(re.match(r"\d{1,4}([-/.])\w{1,3}\1\d{1,4}", level)) for level in levels)
    numeric = sum(bool(re.match(r"\W?\d", level)) for level in levels) if len(levels) > 15 else 0
    return 2 * max(signed, dated, numeric) > len(levels)


def find_levels(column: pd.Series) -> list[str] | None:
    """The levels of a categorical column, or None for a numeric one."""
    name = column.name
    if np.all(pd.isna(column.array[0])) and column.isna().all():
        raise ValueError(f"Column {name!r} has no observed value. Drop it, or supply rows where it is measured.")
    if types.is_complex_dtype(column):
        raise ValueError(f"Complex data not supported: split column {name!r} into real and imaginary parts.")
    if types.is_numeric_dtype(column) and not types.is_bool_dtype(column):
        return None
    kind = types.infer_dtype(column)
    if kind.startswith(("date", "time", "period")):
        raise ValueError(f"Column {name!r} holds dates or times. Turn it into numbers, such as days, or drop it.")
    codes, words = distinct(column)
    levels, observed = sorted(set(words)), int((codes >= 0).sum())
    if getattr(column.dtype, "ordered", False):
        levels = [level for level in map(spelling, column.cat.categories) if level in levels]
    if kind != "categorical":
        numeric = pd.to_numeric(pd.Series(words), errors="coerce").notna().to_numpy()
        if 2 * numeric[codes[codes >= 0]].sum() > observed or numeric.sum() > 2 * (~numeric).sum():
            return None
        if observed >= 5 and len(levels) == observed or observed >= 20 and len(levels) > 0.8 * observed:
            raise ValueError(
                f"Column {name!r} is text with {len(levels)} different values in {observed} rows, such as "
                f"{levels[0]!r}, so nothing can be learnt from it. Drop it (--id or --drop on the command "
                "line), or write it as plain numbers."
            )
        if _are_dressed_numbers(levels):
            raise ValueError(
                f"Column {name!r} holds numbers or dates written as text, such as {levels[0]!r}. Write them as "
                f"plain numbers, drop the column, or {_AS_CATEGORY}."
            )
        if twins := case_twins(levels):
            raise ValueError(
                f"Column {name!r} holds both {twins[0]!r} and {twins[1]!r}. Spell them alike or, if they "
                f"really differ, {_AS_CATEGORY}."
            )
    if len(levels) > MAX_LEVELS:
        raise ValueError(
            f"Column {name!r} has {len(levels)} levels; the limit is {MAX_LEVELS}. Merge some, or drop it."
        )
    return levels
