"""How the conclusions move if values are missing because of what they are: van Buuren's delta adjustment."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, fields
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from sklearn.base import clone

from drkm4mc.assessment.evaluation import chances_of
from drkm4mc.constants import COMPLETION_BLOCK_CELLS, SENSITIVITY_PROPOSALS
from drkm4mc.estimators.classifiers import CompleteCaseClassifier, DoublyRobustClassifier
from drkm4mc.model.fitted import FittedModel
from drkm4mc.options import Seed, check_choice, random_streams
from drkm4mc.parallel import blocks
from drkm4mc.tables.frames import TableLike
from drkm4mc.tables.labelled import LabelledRows
from drkm4mc.tables.levels import match_levels


@dataclass(frozen=True)
class _Shift:
    """What a δ of 1 does to the missing values.

    Attributes
    ----------
    numbers : dict
        By encoded column: its standard deviation.
    levels : dict
        By encoded column: the value that marks the level whose log odds move.
    """

    numbers: dict[int, float]
    levels: dict[int, float]

    def moved(self, points: np.ndarray, gaps: np.ndarray, delta: float) -> np.ndarray:
        """`points` has the shape (n_rows, n_draws, width), and `gaps` (n_rows, width)."""
        step = np.zeros(gaps.shape[1])
        step[list(self.numbers)] = list(self.numbers.values())
        return points + (delta * step * gaps)[:, None]

    def tilt(self, points: np.ndarray, gaps: np.ndarray, delta: float) -> np.ndarray:
        """How much likelier each draw becomes, shape (n_rows, n_draws)."""
        marks = (points[..., list(self.levels)] == list(self.levels.values())) & gaps[:, None, list(self.levels)]
        return np.exp(delta * marks.sum(axis=2))


def sensitivity(
    X: TableLike,
    y: ArrayLike,
    columns: str | Sequence[str] | Mapping[str, Any],
    deltas: Sequence[float] = (-1, -0.5, 0, 0.5, 1),
    *,
    estimator: DoublyRobustClassifier | None = None,
    groups: ArrayLike | None = None,
    random_state: Seed = None,
) -> pd.DataFrame:
    """Refit as if the missing values of some columns were higher or lower than the observed ones suggest.

    No table can show whether they are. The imputed values are shifted in training and in prediction, the tuned
    settings are held, and the propensity correction is off.

    Parameters
    ----------
    X : array-like or DataFrame of shape (n_rows, n_columns)
    y : array-like of shape (n_rows,)
        Two classes. The risk is the probability of the second.
    columns : name, list of names, or dict
        The columns that shift together. A dict gives each category the level that becomes likelier, and None for a
        number. For a column of two values it is the second by default.
    deltas : list of float, default=(-1, -0.5, 0, 0.5, 1)
        In standard deviations for a number, and in log odds for a level. 0 is missing at random.
    estimator : DoublyRobustClassifier, optional
        Gives the options.
    groups : array-like of shape (n_rows,), optional
    random_state : int, Generator or RandomState, optional

    Returns
    -------
    DataFrame
        A row for each δ. "error", "auc" and "brier" are cross-validated, had the rows been complete.
        "risk_with_gaps" is the mean risk of the rows that lack one of the columns. "risk_change" is the mean
        distance of all rows' risks from those at δ = 0, and "changed" the share whose class differs from that.
        "effect of" each column is the change in mean risk from its lower to its upper quartile, or on taking the level.

    Examples
    --------
    >>> import drkm4mc as km
    >>> split = km.paper_split("vertebral", random_state=0)
    >>> table = km.sensitivity(split.X, split.y, ["sacral_slope"], [-1, 0], random_state=0)
    >>> table["changed"].loc[0].item()
    0.0
    """
    template = DoublyRobustClassifier() if estimator is None else estimator
    if not isinstance(template, DoublyRobustClassifier) or template.cv is None:
        raise ValueError("sensitivity shifts imputed values, so it needs a cross-validated DoublyRobustClassifier.")
    if len(deltas) == 0 or not (np.abs(np.array(deltas, float)) <= 20).all():
        raise ValueError(f"deltas is {deltas!r}. Give at least one number, each from -20 to 20.")
    seed = int(random_streams(random_state)[0].integers(2**31))
    tuned = clone(template).set_params(min_propensity=1, future_gaps="random", random_state=seed)
    model = tuned.fit(X, y, groups=groups).model_
    if len(model.classes) > 2:
        raise ValueError(
            f"sensitivity follows one risk, so it needs two classes, not {len(model.classes)}. Merge some."
        )
    rows = model.read_labelled(X, y, groups=groups)
    named = columns if isinstance(columns, Mapping) else dict.fromkeys([columns] if np.ndim(columns) == 0 else columns)
    shifts = {str(name): _shift_of(rows, str(name), level) for name, level in named.items()}
    shift = _Shift(
        {column: step for own in shifts.values() for column, step in own.numbers.items()},
        {column: value for own in shifts.values() for column, value in own.levels.items()},
    )

    refits = {delta: _refit(tuned, rows, shift, delta, seed) for delta in dict.fromkeys([0, *deltas])}
    risks = {delta: _risks(refit, model, rows.X, shift, delta) for delta, refit in refits.items()}
    is_affected = np.isnan(rows.X[:, [*shift.numbers, *shift.levels]]).any(axis=1)
    filled = model.draw(rows.X, rows.y, 1, np.random.default_rng(seed))[:, 0]
    table = []
    for delta in deltas:
        scores = refits[delta].summary.scores
        assert scores is not None
        table.append(
            {
                "error": scores.error,
                "auc": 0.5 if scores.auc is None else scores.auc,
                "brier": scores.brier,
                "risk_with_gaps": risks[delta][is_affected].mean(),
                "risk_change": np.abs(risks[delta] - risks[0]).mean(),
                "changed": np.mean((risks[delta] >= 0.5) != (risks[0] >= 0.5)),
                **{f"effect of {name}": _effect(refits[delta], rows, filled, own) for name, own in shifts.items()},
            }
        )
    return pd.DataFrame(table, pd.Index(deltas, name="delta"))


def _shift_of(rows: LabelledRows, name: str, level: Any) -> _Shift:
    schema = rows.schema
    check_choice("column", name, schema.names)
    place = schema.names.index(name)
    levels, first = schema.levels[place], schema.spans[place].start
    cells = rows.X[:, first]
    if not np.isnan(cells).any():
        raise ValueError(f"Column {name!r} has no gaps, so nothing in it can shift. Name a column with gaps.")
    if levels is None:
        values = np.unique(cells[~np.isnan(cells)])
        if len(values) > 2:
            return _Shift({first: float(np.nanstd(cells))}, {})
        return _Shift({}, {first: float(values[-1] if level is None else level)})
    number = match_levels(pd.Series([levels[-1] if level is None and len(levels) <= 2 else level]), levels)[0]
    if number < 0:
        raise ValueError(
            f"Column {name!r} has the levels {levels}. Name one, as in columns={{{name!r}: {levels[0]!r}}}."
        )
    return _Shift({}, {first + number: 1.0} if len(levels) > 2 else {first: float(number)})


def _refit(tuned: DoublyRobustClassifier, rows: LabelledRows, shift: _Shift, delta: float, seed: int) -> FittedModel:
    """A fit on the complete rows and on shifted copies of the others, with the same draws for every δ."""
    rng = np.random.default_rng(seed)
    m = tuned.n_imputations
    gaps = np.isnan(rows.X)
    incomplete = np.flatnonzero(gaps.any(axis=1))
    n_proposals = m * (SENSITIVITY_PROPOSALS if shift.levels else 1)
    proposals = tuned.model_.draw(rows.X[incomplete], rows.y[incomplete], n_proposals, rng)
    cumulative = np.cumsum(shift.tilt(proposals, gaps[incomplete], delta), axis=1)
    positions = (np.arange(m) + rng.random((len(incomplete), 1))) / m * cumulative[:, -1:]
    chosen = (positions[..., None] >= cumulative[:, None, :-1]).sum(axis=2)
    copies = shift.moved(np.take_along_axis(proposals, chosen[..., None], axis=1), gaps[incomplete], delta)

    complete = np.flatnonzero(~gaps.any(axis=1))
    subject = np.concatenate([complete, np.repeat(incomplete, m)])
    points = np.vstack([rows.X[complete], copies.reshape(-1, gaps.shape[1])])
    options = {field.name: getattr(tuned, field.name) for field in fields(CompleteCaseClassifier)}
    held = CompleteCaseClassifier(**options).set_params(lam=tuned.lam_, sigma=tuned.sigma_, cv=5)
    weight = np.where(gaps.any(axis=1), 1 / m, 1)[subject]
    return held.fit(rows.schema.decode(points), rows.y[subject], weight, groups=rows.cluster[subject]).model_


def _risk_at(refit: FittedModel, model: FittedModel | LabelledRows, points: np.ndarray) -> np.ndarray:
    return chances_of(refit, refit.schema.encode(model.schema.decode(points)))[:, 1]


def _risks(refit: FittedModel, model: FittedModel, X: np.ndarray, shift: _Shift, delta: float) -> np.ndarray:
    """Each row's risk, averaged over the shifted distribution of its gaps."""
    totals = np.zeros(len(X))
    masses = np.zeros(len(X))
    for block in blocks(len(X), COMPLETION_BLOCK_CELLS // X.shape[1]):
        for some, share, points in model.population.completions(X[block]):
            rows = block.start + some
            weights = share[:, None] * shift.tilt(points, np.isnan(X[rows]), delta)
            moved = shift.moved(points, np.isnan(X[rows]), delta).reshape(-1, X.shape[1])
            totals[rows] += (weights * _risk_at(refit, model, moved).reshape(weights.shape)).sum(axis=1)
            masses[rows] += weights.sum(axis=1)
    return totals / masses


def _effect(refit: FittedModel, rows: LabelledRows, filled: np.ndarray, shift: _Shift) -> float:
    """The change in mean risk from a number's lower quartile to its upper, or from other levels to the one named."""
    (column,) = [*shift.numbers, *shift.levels]
    before, after = filled.copy(), filled.copy()
    if shift.numbers:
        before[:, column], after[:, column] = np.nanquantile(rows.X[:, column], [0.25, 0.75])
    else:
        has_level = filled[:, column] == shift.levels[column]
        if has_level.all() or not has_level.any():
            return 0.0
        span = rows.schema.spans[rows.schema.column_of[column]]
        before, after = before[~has_level], after[~has_level]
        after[:, span] = filled[has_level.argmax(), span]
    return float(np.mean(_risk_at(refit, rows, after) - _risk_at(refit, rows, before)))
