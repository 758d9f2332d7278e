"""How the conclusions move if values are missing because of what they are: van Buuren's delta adjustment."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import singledispatch
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from sklearn.base import clone

from drkm4mc.assessment.estimation.aipw import warn_of_withheld
from drkm4mc.assessment.estimation.evaluation import headlines
from drkm4mc.assessment.tasks.choosing import make_task
from drkm4mc.assessment.tasks.class_task import OrdinalTask
from drkm4mc.assessment.tasks.task import Task
from drkm4mc.estimators.choosing import choose_estimator, estimator_for
from drkm4mc.estimators.classifiers import DoublyRobustClassifier
from drkm4mc.estimators.default_learner import WithImputer
from drkm4mc.missing.imputation.drawing import systematic_choices
from drkm4mc.missing.imputation.population import COMPLETION_BLOCK_CELLS
from drkm4mc.model.fitted import FittedModel
from drkm4mc.options import OutcomeOption, Seed, check_choice, random_streams
from drkm4mc.outcomes.labelled import LabelledRows
from drkm4mc.outcomes.ordinal import Ordinal
from drkm4mc.outcomes.outcome import Outcome
from drkm4mc.outcomes.plausibility import as_checked
from drkm4mc.parallel import blocks
from drkm4mc.tables.frames import TableLike
from drkm4mc.tables.levels import match_levels
from drkm4mc.tables.scaling import Scaling
from drkm4mc.tables.schema import Schema
from drkm4mc.tables.weights import SampleWeight, survey_weights
from drkm4mc.validation.cross_fitting import with_exposure_set

SENSITIVITY_PROPOSALS = 8  # for each draw of a tilted level: time against the tilt's accuracy

_Risk = Callable[[np.ndarray], np.ndarray]  # from complete encoded points to their risks or means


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
    estimator: Any = None,
    outcome: OutcomeOption = "auto",
    exposure: str | int | None = None,
    keep_extremes: bool = False,
    groups: ArrayLike | None = None,
    sample_weight: SampleWeight = None,
    positive: Any = None,
    horizon: float | None = None,
    random_state: Seed = None,
) -> pd.DataFrame:
    """Refit as if the missing values of some columns were higher or lower than the observed ones suggest.

    No table can show whether they are. The imputed values are shifted in training and in prediction, the tuned
    settings are held, and the propensity correction is off.

    Parameters
    ----------
    X : array-like or DataFrame of shape (n_rows, n_columns)
    y : array-like of shape (n_rows,)
        Two classes, numbers, or times to an event. Of ordered levels, the risk is that of the last.
    columns : name, list of names, or dict
        The columns that shift together. A dict gives each category the level that becomes likelier, and None for a
        number. For a column of two values it is the second by default.
    deltas : list of float, default=(-1, -0.5, 0, 0.5, 1)
        In standard deviations for a number, and in log odds for a level. 0 is missing at random.
    estimator : doubly robust estimator, optional
        Gives the options.
    outcome, exposure, keep_extremes, horizon
        As in `validate`. Without a horizon, the risk is the risk score.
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
        A number has "rmse", "mae", "r2", "mean_with_gaps" and "mean_change", and a time "concordance" and "brier".

    Examples
    --------
    >>> import drkm4mc as km
    >>> split = km.paper_split("vertebral", random_state=0)
    >>> table = km.sensitivity(split.X, split.y, ["sacral_slope"], [-1, 0], random_state=0)
    >>> table["changed"].loc[0].item()
    0.0
    """
    template = choose_estimator("dr", y, outcome=outcome, exposure=exposure) if estimator is None else estimator
    template = with_exposure_set(template, exposure)
    if not isinstance(template, DoublyRobustClassifier | WithImputer) or template.cv is None:
        raise ValueError(
            "sensitivity shifts imputed values, so it needs a cross-validated DoublyRobustClassifier, or its twin for "
            "the outcome."
        )
    if len(deltas) == 0 or not (np.abs(np.array(deltas, float)) <= 20).all():
        raise ValueError(f"deltas is {deltas!r}. Give at least one number, each from -20 to 20.")
    seed = int(random_streams(random_state)[0].integers(2**31))
    tuned = clone(template).set_params(min_propensity=1, future_gaps="random", random_state=seed)
    if keep_extremes and "keep_extremes" in tuned.get_params():
        tuned.set_params(keep_extremes=True)
    model = tuned.fit(X, y, sample_weight, groups=groups).model_
    task = _task(model.outcome, positive, horizon)
    rows = model.read_labelled(X, y, sample_weight, groups=groups)
    named = columns if isinstance(columns, Mapping) else dict.fromkeys([columns] if np.ndim(columns) == 0 else columns)
    shifts = {str(name): _shift_of(rows, str(name), level) for name, level in named.items()}
    shift = _Shift(
        {column: step for own in shifts.values() for column, step in own.numbers.items()},
        {column: value for own in shifts.values() for column, value in own.levels.items()},
    )

    refits = {delta: _refit(tuned, rows, shift, delta, seed) for delta in dict.fromkeys([0, *deltas])}
    risk_under = {delta: _risk_under(refit, model.schema, task) for delta, refit in refits.items()}
    risks = {delta: _risks(risk_at, model, rows.X, shift, delta, task) for delta, risk_at in risk_under.items()}
    is_affected = np.isnan(rows.X[:, [*shift.numbers, *shift.levels]]).any(axis=1)
    filled = model.draw(rows.X, rows.y, 1, np.random.default_rng(seed))[:, 0]
    # The refits are judged on imputed rows, which shows how δ moves a figure but not where the figure lies.
    unshifted = _scores(refits[0])
    correction = _scores(model).reindex(unshifted.index) - unshifted
    if model.summary.withheld:
        warn_of_withheld(model.summary.withheld)

    def row(delta: float) -> dict[str, float]:
        scores = _scores(refits[delta]) + correction
        changed = task.changed_decisions(risks[delta], risks[0])
        return {
            **scores.clip(*task.limits),
            f"{task.word}_with_gaps": np.average(risks[delta], weights=rows.weight * is_affected),
            f"{task.word}_change": np.average(np.abs(risks[delta] - risks[0]), weights=rows.weight),
            **{name: np.average(is_changed, weights=rows.weight) for name, is_changed in changed.items()},
            **{f"effect of {name}": _effect(risk_under[delta], rows, filled, own) for name, own in shifts.items()},
        }

    table = pd.DataFrame(map(row, deltas), pd.Index(deltas, name="delta"))
    return table.rename_axis(columns=task.headline_title)


@singledispatch
def _task(outcome: Outcome, positive: Any, horizon: float | None) -> Task:
    """With one headline."""
    if (n_levels := len(outcome.levels)) > 2:
        raise ValueError(f"sensitivity follows one risk, so it needs two classes, not {n_levels}. Merge some.")
    return make_task(outcome, positive=positive, horizon=horizon)


@_task.register
def _task_of_ordered_levels(outcome: Ordinal, positive: Any, horizon: float | None) -> Task:
    return OrdinalTask.of(outcome).seeking(positive)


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


def _refit(tuned: Any, rows: LabelledRows, shift: _Shift, delta: float, seed: int) -> FittedModel:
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
    settings = {"lam": tuned.lam_, "sigma": tuned.summary().sigma, "cv": 5}
    held = estimator_for("cc", rows.outcome.kind, tuned.get_params(deep=False) | settings)
    weight = survey_weights((rows.weight * np.where(gaps.any(axis=1), 1 / m, 1))[subject])
    labels = rows.outcome.decode(rows.y[subject])
    with as_checked():
        return held.fit(rows.decoded(points, subject), labels, weight, groups=rows.cluster[subject]).model_


def _risk_under(refit: FittedModel, schema: Schema, task: Task) -> _Risk:
    task = task.for_refit(refit)
    return lambda points: headlines(refit, task, refit.schema.encode(schema.decode(points)))[:, 0]


def _scores(refit: FittedModel) -> pd.Series:
    """Those of a fit's summary, with NaN for any that it lacks."""
    return pd.Series(refit.summary.scores.by_name if refit.summary.scores else {}, dtype=float)


def _risks(risk_at: _Risk, model: FittedModel, X: np.ndarray, shift: _Shift, delta: float, task: Task) -> np.ndarray:
    """Each row's risk, averaged over the shifted distribution of its gaps."""
    positive_weight, negative_weight = task.headline_odds_weights()
    totals = np.zeros(len(X))
    masses = np.zeros(len(X))
    for block in blocks(len(X), COMPLETION_BLOCK_CELLS // X.shape[1]):
        for some, share, points in model.population.completions(X[block]):
            rows = block.start + some
            weights = share[:, None] * shift.tilt(points, np.isnan(X[rows]), delta)
            moved = shift.moved(points, np.isnan(X[rows]), delta).reshape(-1, X.shape[1])
            risks = risk_at(moved).reshape(weights.shape)
            if positive_weight != negative_weight:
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
