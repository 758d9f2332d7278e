"""Turning a user's table into numbers, the same way at fit and at predict."""

import re
import unicodedata
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from pandas.api import types
from sklearn.utils import check_array

MAX_ROWS = 20_000_000
MAX_COLUMNS = 1_000  # counting one for each level of a category
MAX_LEVELS = 200
_AS_CATEGORY = "make it a category (astype('category'), or --categorical on the command line)"


def as_frame(X: Any) -> pd.DataFrame:
    """Any two-dimensional input as a DataFrame, with masked cells missing."""
    if not isinstance(X, pd.DataFrame):
        if np.ma.isMaskedArray(X):
            X = np.ma.filled(X.astype(float if X.dtype.kind in "biuf" else object), np.nan)
        elif isinstance(X, list | tuple):
            X = np.array(X, dtype=object)
        elif hasattr(X, "to_pandas"):
            return as_frame(X.to_pandas())
        X = pd.DataFrame(check_array(X, dtype=None, ensure_all_finite=False, input_name="X"), copy=False)
    if 0 in X.shape:
        raise ValueError(f"X has {X.shape[0]} rows and {X.shape[1]} columns. It needs at least one of each.")
    if X.columns.has_duplicates:
        raise ValueError(f"Column {X.columns[X.columns.duplicated()][0]!r} appears twice. Rename or drop one.")
    return X


def spelling(value: Any) -> str:
    """A level as text. 2 and 2.0 are the same level: a gap turns a column of whole numbers into floats."""
    return str(int(value) if isinstance(value, float | np.floating) and value.is_integer() else value)


def _distinct(column: pd.Series) -> tuple[np.ndarray, list[str]]:
    """Each cell's place (-1 if missing) in the list of the column's values as text."""
    try:
        codes, values = pd.factorize(column)
    except TypeError as error:
        raise TypeError(
            f"Column {column.name!r} holds a list or another container: each argument must be a string or a number."
        ) from error
    return codes, [spelling(value) for value in values]


def _numbers(column: pd.Series) -> np.ndarray:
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


def case_twins(words: list[str]) -> tuple[str, str] | None:
    """Two words that differ only in letter case or the like, if there are any."""
    seen: dict[str, str] = {}
    for word in words:
        if seen.setdefault(_folded(word), word) != word:
            return seen[_folded(word)], word
    return None


def _folded(word: str) -> str:
    """A word without the differences that come from typing: case, spaces, a final stop or .0, Unicode form."""
    return re.sub(r"\.$|(?<=\d)[.,]0$", "", unicodedata.normalize("NFKC", word).strip()).casefold()


def _are_dressed_numbers(levels: list[str]) -> bool:
    """Whether most levels are amounts with a sign such as % or $, or there are many like 12 kg or 3/4/21."""
    signed = sum(bool(re.fullmatch(r"[-+(]?[$€£¥] ?[-\d.,]+\)?|[-+\d.,]+\s?[%$€£¥]", level)) for level in levels)
    dated = sum(bool(re.match(r"\d{1,4}([-/.])\w{1,3}\1\d{1,4}", level)) for level in levels)
    numeric = sum(bool(re.match(r"\W?\d", level)) for level in levels) if len(levels) > 15 else 0
    return 2 * max(signed, dated, numeric) > len(levels)


def _levels(column: pd.Series) -> list[str] | None:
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
    codes, words = _distinct(column)
    levels, observed = sorted(set(words)), int((codes >= 0).sum())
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


def match_levels(column: pd.Series, levels: Sequence[Any]) -> np.ndarray:
    """Each cell's place among `levels`, or -1. Letter case counts only where it tells two levels apart."""
    codes, words = _distinct(column)
    exact = {spelling(level): i for i, level in enumerate(levels)}
    loose = {} if case_twins(list(exact)) else {_folded(level): i for level, i in exact.items()}
    return np.array([exact.get(word, loose.get(_folded(word), -1)) for word in words] + [-1])[codes]


@dataclass(frozen=True)
class Schema:
    """The columns seen at fit: their names, and their levels or None for numbers.

    A category becomes one 0/1 column for each level, or a single one if it has at most two levels.
    """

    names: list[str]
    levels: list[list[str] | None]

    @classmethod
    def infer(cls, frame: pd.DataFrame) -> "Schema":
        if len(frame) > MAX_ROWS:
            raise ValueError(f"X has {len(frame):,} rows; the limit is {MAX_ROWS:,}. Train on a sample.")
        if frame.shape[1] > MAX_COLUMNS:
            raise ValueError(f"X has {frame.shape[1]:,} columns; the limit is {MAX_COLUMNS:,}. Select fewer.")
        schema = cls([str(name) for name in frame.columns], [_levels(column) for _, column in frame.items()])
        if schema.spans[-1].stop > MAX_COLUMNS:
            raise ValueError(
                f"X has {schema.spans[-1].stop:,} columns, counting one for each level of a category; the "
                f"limit is {MAX_COLUMNS:,}. Merge levels or drop columns."
            )
        return schema

    @property
    def spans(self) -> list[slice]:
        """Where each column lies in the encoded array."""
        widths = [len(levels) if levels and len(levels) > 2 else 1 for levels in self.levels]
        return [slice(int(stop - width), int(stop)) for width, stop in zip(widths, np.cumsum(widths), strict=True)]

    @property
    def groups(self) -> tuple[slice, ...]:
        return tuple(span for span, levels in zip(self.spans, self.levels, strict=True) if levels)

    @property
    def encoded_names(self) -> list[str]:
        names = []
        for name, levels in zip(self.names, self.levels, strict=True):
            shown = levels if not levels or len(levels) > 2 else levels[-1:]
            names += [f"{name}={level}" for level in shown] if shown else [name]
        return names

    def decode(self, X: np.ndarray) -> pd.DataFrame:
        """Encoded rows as a table again, with categories as pandas categoricals."""
        columns = {}
        for name, levels, span in zip(self.names, self.levels, self.spans, strict=True):
            columns[name] = first = X[:, span.start]
            if levels:
                codes = X[:, span].argmax(axis=1) if len(levels) > 2 else (first > 0.5) * (len(levels) - 1)
                columns[name] = pd.Categorical.from_codes(np.where(np.isnan(first), -1, codes), levels)
        return pd.DataFrame(columns)

    def encode(self, frame: pd.DataFrame) -> np.ndarray:
        """A float array with NaN for gaps. A level not seen at fit is a gap."""
        if not any(self.levels) and all(dtype == np.float64 for dtype in frame.dtypes):
            out = np.array(frame.to_numpy(), order="C")  # many times faster than column by column
            if not np.isinf(out).any():
                return out
        spans = self.spans
        out = np.empty((len(frame), spans[-1].stop))
        for (_, column), levels, span in zip(frame.items(), self.levels, spans, strict=True):
            if levels is None:
                out[:, span.start] = _numbers(column)
                continue
            place = match_levels(column, levels)
            out[:, span] = place[:, None] == (np.arange(len(levels)) if len(levels) > 2 else 1)
            out[place < 0, span] = np.nan
        return out
