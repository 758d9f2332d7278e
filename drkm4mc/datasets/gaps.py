"""Putting gaps into a complete table."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
from scipy.optimize import brentq
from scipy.special import expit

from drkm4mc.missing.scaling import Scaling
from drkm4mc.options import check_choice, check_fraction
from drkm4mc.tables.labelled import check_labels, find_classes
from drkm4mc.tables.schema import Schema, as_frame

MECHANISMS = ("mcar", "mar", "mnar")


def chances_with_mean(score: np.ndarray, rate: float) -> np.ndarray:
    """expit(α + score), with α such that the mean is `rate`."""
    if rate in (0, 1):
        return np.full(score.shape, float(rate))
    reach = np.abs(score).max() + 50
    return expit(score + brentq(lambda alpha: expit(alpha + score).mean() - rate, -reach, reach))


def _places(frame: pd.DataFrame, columns: Any) -> list[int]:
    """Positions of columns given by name or by position."""
    places = []
    for column in columns if np.ndim(columns) else [columns]:
        if column not in frame.columns and column not in range(frame.shape[1]):
            raise ValueError(f"There is no column {column!r}. The columns are {list(frame.columns)}.")
        places.append(frame.columns.get_loc(column) if column in frame.columns else column)
    return places


def make_gaps(
    X: Any,
    columns: Sequence[Any],
    rate: float = 0.3,
    mechanism: str = "mcar",
    *,
    y: Any = None,
    drivers: Sequence[Any] | None = None,
    strength: float = 2.0,
    together: bool = True,
    random_state: Any = None,
) -> Any:
    """A copy of a complete table with NaN in some cells of `columns`.

    logit P(missing) = α + strength · u, where α gives the expected `rate`.

    Parameters
    ----------
    columns : list of names or positions
    mechanism : {"mcar", "mar", "mnar"}
        u is 0; or the standardised sum of the `drivers`; or that of the values that go missing.
    y : labels, optional
        Makes the gaps depend on the label: u changes sign between neighbouring classes, and under
        "mcar" it is that sign.
    drivers : list of names or positions, optional
        For "mar". By default, all the columns that stay complete.
    together : bool
        Whether the columns go missing as one block, or each by its own draw.
    """
    check_choice("mechanism", mechanism, MECHANISMS)
    rate, rng, frame = check_fraction("rate", rate), np.random.default_rng(random_state), as_frame(X)
    schema, targets = Schema.infer(frame), _places(frame, columns)
    encoded = schema.encode(frame)
    if np.isnan(encoded).any():
        raise ValueError("X already has gaps. make_gaps needs a complete table.")
    Z = Scaling.fit(encoded)(encoded)[:, [span.start for span in schema.spans]]
    causes = [j for j in range(Z.shape[1]) if j not in targets] if drivers is None else _places(frame, drivers)
    if mechanism == "mar" and (not causes or set(causes) & set(targets)):
        raise ValueError("'mar' needs drivers that stay complete. Keep at least one column out of `columns`.")
    sign = np.zeros(len(Z)) if y is None else np.where(find_classes(check_labels(y, len(Z)))[1] % 2, 1.0, -1.0)

    gaps = np.zeros(Z.shape, bool)
    for block in [targets] if together else [[j] for j in targets]:
        score = sign
        if mechanism != "mcar":
            score = Z[:, causes if mechanism == "mar" else block].sum(axis=1)
            score = score / (score.std() or 1) * (1 if y is None else sign)
        gaps[:, block] = (rng.random(len(Z)) < chances_with_mean(strength * score, rate))[:, None]
    result = frame.astype(dict.fromkeys(frame.select_dtypes(bool), "boolean")).mask(gaps)
    return result if isinstance(X, pd.DataFrame) else result.to_numpy()
