"""Text cells as people write them: spellings of a gap, decimal commas and thousands separators."""

from collections.abc import Collection

import numpy as np
import pandas as pd

GAPS = ["", "NA", "?", "N/A", "n/a", "#N/A", "NaN", "nan", "<NA>", "NULL"]
_GROUPED = r"[+-]?[1-9]\d{{0,2}}(?:[{}]\d{{3}})+"
_EITHER = r"[+-]?[1-9]\d{0,2}[.,]\d{3}"  # 1.234 may be about one or about a thousand


def _number(decimal: str) -> str:
    """A regular expression for a number written with this decimal mark."""
    other_mark = "," if decimal == "." else "."
    grouped = _GROUPED.format(other_mark + " '\u00a0\u202f")
    return rf"(?:{grouped}(?:[{decimal}]\d*)?|[+-]?(?:\d+(?:[{decimal}]\d*)?|[{decimal}]\d+)(?:[eE][+-]?\d+)?)"


def _decimal_mark(columns: dict[str, pd.Series], usual: str | None) -> str:
    """The mark that the file's numbers use. `usual` is the one that its kind of file implies."""
    votes = dict.fromkeys(".,", 0)
    doubtful = None
    for name, words in columns.items():
        fits = {mark: words.str.fullmatch(_number(mark)) for mark in votes}
        votes["."] += int((fits["."] & ~fits[","]).sum())
        votes[","] += int((fits[","] & ~fits["."]).sum())
        either = words[words.str.fullmatch(_EITHER)]
        if usual:
            either = either[~either.str.contains(usual, regex=False)]
        if doubtful is None and len(either):
            doubtful = f"Column {name!r}, row {either.index[0]}, holds {either.iloc[0]!r}"
    if any(votes.values()):
        return max(votes, key=lambda mark: votes[mark])
    if doubtful:
        raise ValueError(
            f"{doubtful}, which could have a decimal mark or a thousands separator. Pass --decimal . or --decimal ,"
        )
    return usual or "."


def clean(frame: pd.DataFrame, as_text: Collection[str], decimal: str | None, usual: str | None) -> pd.DataFrame:
    """Strip text cells, empty the gaps, and read as numbers those that are, except in the `as_text` columns."""
    frame = frame.copy()
    words = {}  # by column, the text cells that may be numbers
    for name, column in frame.items():
        if column.dtype == object:
            is_text = column.map(type).isin([str, np.str_])
        elif isinstance(column.dtype, pd.StringDtype):
            is_text = column.notna()
        else:
            continue
        text = column[is_text].astype("string").str.strip()
        is_gap = text.isin(GAPS)
        tidied = text.astype(object).mask(is_gap, np.nan)
        frame[name] = column.astype(object).mask(is_text, tidied)
        if name not in as_text:
            words[name] = text[~is_gap].str.replace("\u2212", "-")

    decimal = decimal or _decimal_mark(words, usual)
    for name, text in words.items():
        text = text[text.str.fullmatch(_number(decimal))]
        plain = text.str.replace(rf"[^\d{decimal}eE+-]", "", regex=True).str.replace(",", ".")
        frame.loc[text.index, name] = plain.astype(float)
    return frame.infer_objects()
