"""Value labels: which columns they make categories, and which codes they mark as no answer."""

import re
import warnings
from collections import Counter
from collections.abc import Mapping
from numbers import Real
from typing import Any

import numpy as np
import pandas as pd

from drkm4mc.advice import Advice, TableWarning, option
from drkm4mc.files.request import Request
from drkm4mc.value_labels import Labels

_NO_ANSWER = re.compile(
    r"\b(don.?t know|do not know|can.?t (say|choose)|no (answer|response)|refus|declined|prefer not|missing|unknown"
    r"|not (applicable|asked|answered|stated|known|ascertained|recorded|available|in universe)|inapplicable|skipped"
    r"|wei(ß|ss) nicht|keine angabe|verweigert|ne sai[st] pas|no sabe|no contesta)|^(dk|na|n/a|nsp|iap|niu)$",
    re.IGNORECASE,
)
_HIGH_CODE = re.compile(r"9+[6-9]|7{2,}|8{2,}")
_CODE_IN_LABEL = re.compile(r"^\W?-?\d+\s*[.:=)\]]\s")  # as in "-9. Other"
_MOST_STRAY_CODES = 2


def read_labels(stored: Mapping[Any, str], keeps_codes: bool) -> Labels:
    """A label that several codes share gets its code too. Nothing here depends on a column's values."""
    labels = {code: label.strip() for code, label in stored.items() if label.strip()}
    uses = Counter(labels.values())
    by_code = {code: label if uses[label] == 1 else f"{label} ({code})" for code, label in labels.items()}
    return Labels(by_code, [] if keeps_codes else _non_answers(labels))


def _non_answers(labels: dict[Any, str]) -> list[Any]:
    """Those that say so, and by custom those below zero or like 99, unless they are points of the scale."""
    numbers = {code: label for code, label in labels.items() if isinstance(code, Real)}
    said = [code for code, label in numbers.items() if _NO_ANSWER.search(label)]
    others = [code for code in numbers if code not in said]
    is_bipolar = bool(others) and min(others) == -max(others)

    def is_by_custom(code: Any) -> bool:
        is_apart = (code < 0 and not is_bipolar) or bool(_HIGH_CODE.fullmatch(f"{code:.15g}"))
        return is_apart and not re.search(r"\d", _CODE_IN_LABEL.sub("", numbers[code]))

    return sorted([*said, *filter(is_by_custom, others)])


def with_labels(request: Request, column: pd.Series, labels: Labels, is_ordered: bool) -> pd.Series:
    """Categories or numbers. Among categories without an order, a non-answer is a level like any other."""
    words = request.reading.gap_words
    column = column.mask(column.isin([code for code, label in labels.by_code.items() if label in words]))
    is_category = column.name in request.as_text if request.only_expected else _is_category(column, labels)
    is_target_or_code = column.name in request.as_text and not request.only_expected
    if is_ordered or not (is_category or is_target_or_code):
        column = _without_non_answers(column, labels)
    if not is_category:
        return column
    present = sorted(column.dropna().unique())
    levels = [labels.by_code.get(code, code if isinstance(code, str) else f"{code:.15g}") for code in present]
    categories = pd.Index(levels).unique()
    places = np.append(categories.get_indexer(levels), -1)[pd.Index(present).get_indexer(column)]
    return pd.Series(pd.Categorical.from_codes(places, categories, ordered=is_ordered))


def _is_category(column: pd.Series, labels: Labels) -> bool:
    """Whether the answers have labels, but for a stray code or two. A scale labelled at its ends alone has not."""
    present = set(column.dropna().unique())
    answers = labels.by_code.keys() - set(labels.non_answers)
    strays = present - labels.by_code.keys()
    if not strays:
        return bool(present)
    has_no_holes = column.dtype.kind == "O" or bool((np.diff(sorted(answers)) == 1).all())
    return len(answers) > 1 and has_no_holes and len(strays) <= _MOST_STRAY_CODES


def _without_non_answers(column: pd.Series, labels: Labels) -> pd.Series:
    is_non_answer = column.isin(labels.non_answers)
    if is_non_answer.any():
        named = ", ".join(f"{code:g} ({labels.by_code[code]})" for code in sorted(column[is_non_answer].unique()))
        note = f"In {column.name!r}, {is_non_answer.sum():,} cells are gaps, since their codes are no answers: {named}."
        remedy = Advice(" To take them as values, pass ", option("keep_codes", True), ".")
        warnings.warn(Advice(note, remedy), TableWarning, stacklevel=2)
    return column.mask(is_non_answer)
