"""Numeric columns that may not be what they seem: identifiers, and codes that stand for a gap."""

import re

import numpy as np

from drkm4mc.advice import Advice, option
from drkm4mc.tables.problems import Problem

_GAP_CODES = np.array([sign * (10**digits - 1) for digits in range(1, 9) for sign in (-1, 1) if sign < 0 or digits > 1])
_IDENTIFIER = re.compile(r"(?i:(.*[ _.-])?(id|identifier))|.*[a-z](Id|ID)|(?i:(patient|subject|record|case|user)id)")
_COUNTER = re.compile(r"X(\.\d)?|(?i:(.*[ _.])?(index|row|no|nr)|#|rownames|unnamed: \d+)")
_LEAST_ROWS = 20


def identifier(name: object, values: np.ndarray) -> Problem | None:
    """A column that is named like an identifier and never repeats, or like a counter and counts."""
    is_identifier = _IDENTIFIER.fullmatch(str(name))
    if len(values) < _LEAST_ROWS or not (is_identifier or _COUNTER.fullmatch(str(name))) or (values % 1 != 0).any():
        return None
    steps = np.diff(np.sort(values))
    if not (steps > 0 if is_identifier else steps == 1).all():
        return None
    cause = (
        f"Column {name!r} numbers the rows, which gives the label away in sorted data. Leave it out, or rename it "
        "if it is a measurement."
    )
    return Problem(name, cause, "id")


def repeating_identifier(name: object, values: np.ndarray) -> str | None:
    """A note on a column that is named like an identifier, and has many values that repeat."""
    if not _IDENTIFIER.fullmatch(str(name)) or len(np.unique(values[~np.isnan(values)])) < _LEAST_ROWS:
        return None
    return Advice(
        f"Column {name!r} is named like an identifier, but is used as a number. If it names a patient or the like, "
        "leave it out of the columns and pass it as ",
        option("groups", name, flag="group"),
        ".",
    )


def gap_codes(values: np.ndarray) -> list[int]:
    """Values such as -999 and 9999 that lie further from the others than those do from each other."""
    ends = np.array([np.fmin.reduce(values), np.fmax.reduce(values)])
    if not (ends[:, None] == _GAP_CODES).any():
        return []
    is_code = np.isin(values, _GAP_CODES)
    others = values[~is_code & ~np.isnan(values)]
    if len(others) < 2 or np.ptp(others) == 0:
        return []
    codes = np.unique(values[is_code])
    is_far = (codes < others.min() - np.ptp(others)) | (codes > others.max() + np.ptp(others))
    return codes[is_far].astype(int).tolist()
