"""The levels of a category: how they are spelled, and matching cells to them."""

import re
import unicodedata
from collections import Counter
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
        if seen.setdefault(folded(word), word) != word:
            return seen[folded(word)], word
    return None


def folded(word: str) -> str:
    """A word without the differences that come from typing: case, spaces, a final stop or .0, Unicode form.

    True and False become 1 and 0, as a gap or a spreadsheet makes them.
    """
    spaced = " ".join(unicodedata.normalize("NFKC", word).split())
    plain = re.sub(r"\.$|(?<=\d)[.,]0$", "", spaced).casefold()
    return {"true": "1", "false": "0"}.get(plain, plain)


def match_levels(column: pd.Series, levels: Sequence[Any], unknown: int = -1) -> np.ndarray:
    """Each cell's place among `levels`, `unknown`, or -1 for a gap. Case counts only where it tells levels apart."""
    codes, words = distinct(column)
    exact = {spelling(level): place for place, level in enumerate(levels)}
    folds = Counter(map(folded, exact))
    loose = {folded(level): place for level, place in exact.items() if folds[folded(level)] == 1}
    places = [exact[word] if word in exact else loose.get(folded(word), unknown) for word in words]
    return np.array([*places, -1])[codes]
