"""Numeric columns that may not be what they seem: identifiers, and codes that stand for a gap."""

import re

import numpy as np
import pandas as pd

from drkm4mc.advice import Advice, option
from drkm4mc.tables.problems import Problem

_LIKE_CODES = r"-?(9+[5-9]|7{2,}|8{2,}|6{3,}|9{2,}\.9+)|-[1-9]|-9\.9"
_PERSONAL_NUMBER = re.compile(
    r"(?i:(.*[ _.-])?(phone|telephone|tel|mobile|fax|ssn|mrn|nhs|account|serial|iban|number|no|nr)([ _.-].*)?)"
)
_LONG_DIGITS = 7
_OUTLYING_VALUES = 6  # distinct ones at either end, among which codes are sought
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


def personal_number(name: object, values: np.ndarray) -> str | None:
    """A note on whole numbers that differ in nearly every row, and by their length or name are no amounts."""
    seen = values[~np.isnan(values)]
    if len(seen) < _LEAST_ROWS or (seen[:_LEAST_ROWS] % 1).any() or (seen % 1).any() or seen.min() < 0:
        return None
    low, high = np.quantile(seen, [0.05, 0.95])
    are_long = low >= 10 ** (_LONG_DIGITS - 1) and high < 100 * low and np.mean(seen % 10 == 0) < 0.5
    is_suspect = are_long or _PERSONAL_NUMBER.fullmatch(str(name))
    if not is_suspect or len(pd.unique(seen)) < 0.8 * len(seen):
        return None
    return (
        f"Column {name!r} differs in nearly every row, and looks like a phone or record number. It is used as an "
        "amount, and may give the outcome away. Leave it out unless it is a measurement."
    )


def gap_codes(values: np.ndarray) -> list[float]:
    """Values such as -999, 7777 and 99.9 that lie further from the others than those do from each other.

    Where nothing else is below zero, a repeated negative one need only stand apart.
    """
    distinct, counts = np.unique(values[~np.isnan(values)], return_counts=True)
    suspects = _like_codes(distinct)
    if not suspects or len(distinct) - len(suspects) < 2:
        return []
    others = _without_strays(np.delete(distinct, suspects))
    codes, is_repeated = distinct[suspects], counts[suspects] > 1

    is_far = (codes < others[0] - np.ptp(others)) | (codes > others[-1] + np.ptp(others))
    is_credible = is_repeated | (np.abs(codes) >= 99) | (codes == -9)
    is_apart = is_repeated & (codes < 0) & _negatives_stand_apart(distinct, others)
    named = codes[(is_far & is_credible) | is_apart].tolist()
    return [int(code) if code % 1 == 0 else code for code in named]


def _like_codes(distinct: np.ndarray) -> list[int]:
    """The places, near either end, of values that are spelled like codes and do not go on from a scale."""
    rank = np.arange(len(distinct))
    ends = rank[(rank < _OUTLYING_VALUES) | (rank >= len(distinct) - _OUTLYING_VALUES)]
    spelled = [place for place in ends if re.fullmatch(_LIKE_CODES, f"{distinct[place]:.7g}")]
    run = np.cumsum(np.diff(distinct, prepend=-np.inf) > 1)  # 94 to 99 are one run
    return [place for place in spelled if run[place] not in np.delete(run, spelled)]


def _without_strays(others: np.ndarray) -> np.ndarray:
    """So that one wild value does not hide a code."""
    if len(others) < _LEAST_ROWS:
        return others
    low, high = np.quantile(others, [0.1, 0.9])
    return others[(others > low - 20 * (high - low)) & (others < high + 20 * (high - low))]


def _negatives_stand_apart(distinct: np.ndarray, others: np.ndarray) -> bool:
    negatives = distinct[distinct < 0]
    if others[0] < 0 or len(negatives) == 0:
        return False
    usual_step = np.median(np.diff(others))
    return bool(others[0] - negatives[-1] > max(1, 4 * usual_step))
