"""How the conclusions move if values are missing because of what they are: van Buuren's delta adjustment."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, fields
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from sklearn.base import clone

from drkm4mc.assessment.aipw import warn_of_withheld
from drkm4mc.assessment.decisions import Decision
from drkm4mc.assessment.evaluation import probabilities_of
from drkm4mc.estimators.classifiers import CompleteCaseClassifier, DoublyRobustClassifier
from drkm4mc.missing.imputation.drawing import systematic_choices
from drkm4mc.missing.imputation.population import COMPLETION_BLOCK_CELLS
from drkm4mc.model.fitted import FittedModel
from drkm4mc.options import Seed, check_choice, random_streams
from drkm4mc.outcomes.classes import classes_of
from drkm4mc.outcomes.labelled import LabelledRows
from drkm4mc.parallel import blocks
from drkm4mc.tables.frames import TableLike
from drkm4mc.tables.levels import match_levels
from drkm4mc.tables.scaling import Scaling
from drkm4mc.tables.schema import Schema
from drkm4mc.tables.weights import SampleWeight, survey_weights

SENSITIVITY_PROPOSALS = 8  # for each draw of a tilted level: time against the tilt's accuracy

_Risk = Callable[[np.ndarray], np.ndarray]  # from complete encoded points to the probability of the positive class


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
    sample_weight: SampleWeight = None,
    positive: Any = None,
    random_state: Seed = None,
) -> pd.DataFrame:
    """Refit as if the missing values of some columns were higher or lower than the observed ones suggest.

    No table can show whether they are. The imputed values are shifted in training and in prediction, the tuned
    settings are held, and the propensity correction is off.

    Parameters
    ----------
    X : array-like or DataFrame of shape (n_rows, n_columns)
    y : array-like of shape (n_rows,)
        Two classes.
    columns : name, list of names, or dict
        The columns that shift together. A dict gives each category the level that becomes likelier, and None for a
        number. For a column of two values it is the second by default.
    deltas : list of float, default=(-1, -0.5, 0, 0.5, 1)
        In standard deviations for a number, and in log odds for a level. 0 is missing at random.
    estimator : DoublyRobustClassifier, optional
        Gives the options.
    groups, sample_weight : array-like of shape (n_rows,), optional
        As in `dr`.
    positive : label, optional
        The class whose probability is the risk, as in `GapClassifier.evaluate`. The table's heading names it.
    random_state : int, Generator or RandomState, optional

    Returns
    -------
    DataFrame
        A row for each δ. "error", "auc" and "brier" are cross-validated, had the rows been complete: the figures of a
        fit's summary, moved by as much as δ moves those of the imputed rows. They are NaN where the summary gives none.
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
    model = tuned.fit(X, y, sample_weight, groups=groups).model_
    classes = classes_of(model)
    if len(classes) > 2:
        raise ValueError(f"sensitivity follows one risk, so it needs two classes, not {len(classes)}. Merge some.")
    rows = model.read_labelled(X, y, sample_weight, groups=groups)
    sought = Decision.checked(classes, None, positive).positive
    assert sought is not None
    named = columns if isinstance(columns, Mapping) else dict.fromkeys([columns] if np.ndim(columns) == 0 else columns)
    shifts = {str(name): _shift_of(rows, str(name), level) for name, level in named.items()}
    shift = _Shift(
        {column: step for own in shifts.values() for column, step in own.numbers.items()},
        {column: value for own in shifts.values() for column, value in own.levels.items()},
    )

    refits = {delta: _refit(tuned, rows, shift, delta, seed) for delta in dict.fromkeys([0, *deltas])}
    risk_under = {delta: _risk_under(refit, model.schema, sought) for delta, refit in refits.items()}
    risks = {delta: _risks(risk_at, model, rows.X, shift, delta, sought) for delta, risk_at in risk_under.items()}
    is_affected = np.isnan(rows.X[:, [*shift.numbers, *shift.levels]]).any(axis=1)
    filled = model.draw(rows.X, rows.y, 1, np.random.default_rng(seed))[:, 0]
    # The refits are judged on imputed rows, which shows how δ moves a figure but not where the figure lies.
    correction = _scores(model) - _scores(refits[0])
    if model.summary.withheld:
        warn_of_withheld(model.summary.withheld)

    def row(delta: float) -> dict[str, float]:
        error, auc, brier = np.clip(_scores(refits[delta]) + correction, 0, 1)
        return {
            "error": error,
            "auc": auc,
            "brier": brier,
            "risk_with_gaps": np.average(risks[delta], weights=rows.weight * is_affected),
            "risk_change": np.average(np.abs(risks[delta] - risks[0]), weights=rows.weight),
            "changed": np.average((risks[delta] >= 0.5) != (risks[0] >= 0.5), weights=rows.weight),
            **{f"effect of {name}": _effect(risk_under[delta], rows, filled, own) for name, own in shifts.items()},
        }

    table = pd.DataFrame(map(row, deltas), pd.Index(deltas, name="delta"))
    return table.rename_axis(columns=f"risk of {classes.labels.tolist()[sought]!r}")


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
            return _Shift({first: float(Scaling.fit(cells[:, None], rows.weight).spread[0])}, {})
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
    chosen = systematic_choices(shift.tilt(proposals, gaps[incomplete], delta), m, rng)
    copies = shift.moved(np.take_along_axis(proposals, chosen[..., None], axis=1), gaps[incomplete], delta)

    complete = np.flatnonzero(~gaps.any(axis=1))
    subject = np.concatenate([complete, np.repeat(incomplete, m)])
    points = np.vstack([rows.X[complete], copies.reshape(-1, gaps.shape[1])])
    options = {field.name: getattr(tuned, field.name) for field in fields(CompleteCaseClassifier)}
    held = CompleteCaseClassifier(**options).set_params(lam=tuned.lam_, sigma=tuned.sigma_, cv=5)
    weight = survey_weights((rows.weight * np.where(gaps.any(axis=1), 1 / m, 1))[subject])
    labels = classes_of(rows).labels[rows.y[subject]]
    return held.fit(rows.schema.decode(points), labels, weight, groups=rows.cluster[subject]).model_


def _risk_under(refit: FittedModel, schema: Schema, sought: int) -> _Risk:
    return lambda points: probabilities_of(refit, refit.schema.encode(schema.decode(points)))[:, sought]


def _scores(refit: FittedModel) -> np.ndarray:
    """The error, the AUC and the Brier score of a fit's summary, with NaN for any that it lacks."""
    scores = refit.summary.scores
    return np.array([scores.error, scores.auc, scores.brier] if scores else [None] * 3, float)


def _risks(risk_at: _Risk, model: FittedModel, X: np.ndarray, shift: _Shift, delta: float, sought: int) -> np.ndarray:
    """Each row's risk, averaged over the shifted distribution of its gaps."""
    positive_weight, negative_weight = classes_of(model).weight[[sought, 1 - sought]]
    totals = np.zeros(len(X))
    masses = np.zeros(len(X))
    for block in blocks(len(X), COMPLETION_BLOCK_CELLS // X.shape[1]):
        for some, share, points in model.population.completions(X[block]):
            rows = block.start + some
            weights = share[:, None] * shift.tilt(points, np.isnan(X[rows]), delta)
            moved = shift.moved(points, np.isnan(X[rows]), delta).reshape(-1, X.shape[1])
            risks = risk_at(moved).reshape(weights.shape)
            weights /= risks / positive_weight + (1 - risks) / negative_weight  # as the class weights reweight them
            totals[rows] += (weights * risks).sum(axis=1)
            masses[rows] += weights.sum(axis=1)
    return totals / masses


def _effect(risk_at: _Risk, rows: LabelledRows, filled: np.ndarray, shift: _Shift) -> float:
    """The change in mean risk from a number's lower quartile to its upper, or from other levels to the one named."""
    (column,) = [*shift.numbers, *shift.levels]
    before, after, weight = filled.copy(), filled.copy(), rows.weight
    if shift.numbers:
        quartiles = np.nanquantile(rows.X[:, column], [0.25, 0.75], weights=weight, method="inverted_cdf")
        before[:, column], after[:, column] = quartiles
    else:
        has_level = filled[:, column] == shift.levels[column]
        if has_level.all() or not has_level.any():
            return 0.0
        span = rows.schema.spans[rows.schema.column_of[column]]
        before, after, weight = before[~has_level], after[~has_level], weight[~has_level]
        after[:, span] = filled[has_level.argmax(), span]
    return float(np.average(risk_at(after) - risk_at(before), weights=weight))
