"""Which kind of outcome a user's y is."""

from typing import Any, get_args

import numpy as np
import pandas as pd

from drkm4mc.advice import Advice, option
from drkm4mc.options import OutcomeKind, OutcomeOption, check_choice
from drkm4mc.outcomes.classes import MAX_CLASSES, Classes
from drkm4mc.outcomes.numbers import Numbers
from drkm4mc.outcomes.ordinal import Ordinal
from drkm4mc.outcomes.outcome import Outcome
from drkm4mc.outcomes.times.censored import is_censored
from drkm4mc.outcomes.times.survival import TimeToEvent
from drkm4mc.tables.people import People

FEW_CODES = 12  # more whole numbers than this look like a measurement
THIN_SHARE = 0.15  # of an even share of the rows. A least or greatest value with fewer looks like the tail of a count
EVEN_SHARE = 0.6  # of the commonest value's rows. No count has so many of all its values but one
ROWS_PER_CODE = 4  # on average, at least
CLASS_KINDS = ("classes", "ordinal")


def dtype_of(y: Any) -> Any:
    return y.dtypes.iloc[0] if isinstance(y, pd.DataFrame) else getattr(y, "dtype", None)


def is_ordered(y: Any) -> bool:
    return bool(getattr(dtype_of(y), "ordered", False))


def choose_kind(
    y: Any, outcome: OutcomeOption = "auto", expects_classes: bool = False, has_exposure: bool = False
) -> OutcomeKind:
    """The kind that the user names, or else that y shows. With `expects_classes`, whole numbers are classes."""
    check_choice("outcome", outcome, get_args(OutcomeOption))
    if has_exposure:
        return _kind_with_exposure(y, outcome)
    if is_censored(y):
        if outcome != "auto":
            raise ValueError(Advice("y is a time to an event. Leave out ", option("outcome", outcome), "."))
        return "survival"
    if outcome != "auto":
        return outcome
    if is_ordered(y):
        return "ordinal"
    values = pd.Series(np.ravel(np.asarray(y))).dropna().infer_objects()
    if isinstance(dtype_of(y), pd.CategoricalDtype) or values.dtype.kind not in "iuf" or values.nunique() <= 2:
        return "classes"
    rows = values.value_counts().sort_index()
    if (rows.index % 1 != 0).any() or len(rows) > MAX_CLASSES:
        return "continuous"
    if expects_classes or _look_like_codes(rows):
        return "classes"
    choices = [option("outcome", kind) for kind in ("count", "continuous", "ordinal", "classes")]
    raise ValueError(
        Advice(
            f"The outcome is {len(rows)} different whole numbers, which may be counts, measurements or codes. Pass ",
            *(choices[0], " for a count, ", choices[1], " for a measurement, ", choices[2], " for ordered levels, or "),
            *(choices[3], " for codes without an order."),
        )
    )


def _kind_with_exposure(y: Any, outcome: OutcomeOption) -> OutcomeKind:
    if is_censored(y) or outcome in CLASS_KINDS:
        raise ValueError("An exposure is for a count or an amount alone. Leave it out.")
    if outcome != "auto":
        return outcome
    values = pd.to_numeric(pd.Series(np.ravel(np.asarray(y))), errors="coerce").astype(float)
    return "continuous" if (values % 1 > 0).any() else "count"


def _look_like_codes(rows: pd.Series) -> bool:
    """`rows` counts each value, in their order."""
    is_well_filled = rows.mean() >= ROWS_PER_CODE and rows.iloc[[0, -1]].min() >= THIN_SHARE * rows.mean()
    is_numbering = rows.index[0] in (0, 1) and (np.diff(rows.index) == 1).all()
    is_even = rows.nsmallest(2).max() >= EVEN_SHARE * rows.max()
    return len(rows) == 3 or (len(rows) <= FEW_CODES and is_well_filled) or (is_numbering and is_even)


def find_outcome(
    kind: OutcomeKind, labels: np.ndarray, weight: np.ndarray, dtype: Any, people: People
) -> tuple[Outcome, np.ndarray]:
    """The outcome of some rows, and those rows' `y`. The `dtype` of an ordered category gives the order."""
    if kind == "survival":
        return TimeToEvent.find(labels, weight, people)
    if is_censored(labels):
        raise ValueError("y is a time to an event. Use dr(), or DoublyRobustSurvival.")
    if kind not in CLASS_KINDS:
        return Numbers.find(labels, weight, people, is_count=kind == "count")
    classes, y = Classes.find(labels, dtype, may_be_fractions=kind == "ordinal")
    if kind == "classes" or len(classes) == 2:
        return classes, y
    if classes.labels.dtype.kind not in "iuf" and not getattr(dtype, "ordered", False):
        raise ValueError(
            f"The levels {classes.labels.tolist()} are words without an order. Give y as an ordered pandas category, "
            "or number the levels."
        )
    return Ordinal.of_classes(classes, y, weight), y
