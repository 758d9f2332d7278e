"""The levels of a category: how they are spelled, and matching cells to them."""

import re
import unicodedata
from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd


class ContainerError(TypeError, ValueError):
    """A cell holds a list or the like. It is the user's mistake, for which scikit-learn expects a TypeError."""


def spelling(value: Any) -> str:
    """A level as text. 2 and 2.0 are the same level: a gap turns a column of whole numbers into floats."""
    return str(int(value) if isinstance(value, float | np.floating) and value.is_integer() else value)


def distinct(column: pd.Series) -> tuple[np.ndarray, list[str]]:
    """Each cell's place (-1 if missing) in the list of the column's values as text."""
    try:
        codes, values = pd.factorize(column)
    except TypeError as error:
        raise ContainerError(
            f"Column {column.name!r} holds a list or another container: each argument must be a string or a number."
        ) from error
    return codes, [spelling(value) for value in values]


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


def match_levels(column: pd.Series, levels: Sequence[Any]) -> np.ndarray:
    """Each cell's place among `levels`, or -1. Letter case counts only where it tells two levels apart."""
    codes, words = distinct(column)
    exact = {spelling(level): i for i, level in enumerate(levels)}
    loose = {} if case_twins(list(exact)) else {_folded(level): i for level, i in exact.items()}
    return np.array([exact.get(word, loose.get(_folded(word), -1)) for word in words] + [-1])[codes]
