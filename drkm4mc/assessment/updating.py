"""Recalibrating a model for a new site: its level and, if the rows support that, its slope."""

from bisect import bisect_left
from dataclasses import replace

import numpy as np
from scipy.optimize import minimize_scalar

from drkm4mc.assessment.number_measures import INTERVAL_LEVEL
from drkm4mc.missing.subjects import Subjects
from drkm4mc.model.fitted import FittedModel
from drkm4mc.outcomes.classes import Classes
from drkm4mc.outcomes.labelled import LabelledRows
from drkm4mc.outcomes.numbers import numbers_of
from drkm4mc.outcomes.outcome import Outcome
from drkm4mc.outcomes.recalibration import Recalibration
from drkm4mc.tables.handful import HANDFUL

SLOPE_EVIDENCE = 3.84  # the χ² that a new slope needs: a wrong slope against a noisy one
SLOPE_ROWS = 20  # and the rows with the rarer outcome, or with the event: the same
_SLOPES = (0.05, 4.0)


def recalibrated(model: FittedModel, rows: LabelledRows) -> FittedModel:
    """For each estimand that the model offers. An earlier update is replaced."""
    subjects = Subjects.from_rows(rows)
    _check(model, subjects)
    model.warn_of_far_values(rows.X)
    original = replace(model, updates={})
    weight = subjects.weight * subjects.effective_size / subjects.weight.sum()
    updates = {}
    for estimand in getattr(model.rule, "relevance_by_estimand", ["random"]):
        outputs = original.for_estimand(estimand).calibrated_outputs(rows.X)
        updates[estimand] = _fit_update(model.outcome, outputs, rows.y, weight)
        if model.outcome.has_spread:
            updates[estimand] = _with_new_spread(original.for_estimand(estimand), outputs, updates[estimand], subjects)
    slope = updates[model.rule.future_gaps].slope
    changed = (
        "the level; they do not support another slope" if slope == 1 else f"the level, and the slope by {slope:.2f}"
    )
    note = f"on {len(subjects):,} rows, which changed {changed}. The figures above are from before that"
    return replace(model, updates=updates, summary=replace(model.summary, recalibrated=note))


def _rarer_rows(outcome: Outcome, y: np.ndarray) -> int:
    by_stratum = np.bincount(outcome.strata(y), minlength=outcome.n_strata)
    return int(len(y) - by_stratum.max() if isinstance(outcome, Classes) else by_stratum[-1])


def _check(model: FittedModel, subjects: Subjects) -> None:
    if not model.rule.has_probabilities:
        raise ValueError("Only probabilities can be recalibrated. Fit with cv=5 rather than cv=None.")
    if model.summary.class_weight:
        raise ValueError("This model's class_weight makes its probabilities differ from risks. Fit it without.")
    n_rarer = _rarer_rows(model.outcome, subjects.y)
    if n_rarer < HANDFUL:
        raise ValueError(
            f"Recalibration needs at least {HANDFUL} rows, of the rarer class or with the event if there is one, and "
            f"there are {n_rarer}. Supply more rows."
        )


def _fit_update(outcome: Outcome, outputs: np.ndarray, y: np.ndarray, weight: np.ndarray) -> Recalibration:
    def with_slope(slope: float) -> Recalibration:
        turned = outcome.updated(outputs, Recalibration(slope, np.zeros(outputs.shape[1])))
        return Recalibration(slope, outcome.fit_offsets(turned, y, weight))

    def deviance(slope: float) -> float:
        return outcome.deviance(outcome.updated(outputs, with_slope(slope)), y, weight)

    if _rarer_rows(outcome, y) < SLOPE_ROWS:
        return with_slope(1.0)
    best = minimize_scalar(deviance, bounds=_SLOPES, method="bounded", options={"xatol": 1e-4})
    return with_slope(float(best.x) if deviance(1.0) - best.fun > SLOPE_EVIDENCE else 1.0)


def _with_new_spread(
    model: FittedModel, outputs: np.ndarray, update: Recalibration, subjects: Subjects
) -> Recalibration:
    """The intervals are widened or narrowed until they hold as many of these rows as they should."""
    if len(subjects) < SLOPE_ROWS:
        return update
    log_factors = np.linspace(-3, 3, 121)

    def coverage(log_factor: float) -> float:
        widened = model.outcome.updated(outputs, replace(update, offset=np.array([update.offset[0], log_factor])))
        low, high = model.spread.interval(numbers_of(model), widened, INTERVAL_LEVEL).T
        return np.average((low <= subjects.y) & (subjects.y <= high), weights=subjects.weight)

    enough = bisect_left(log_factors, INTERVAL_LEVEL * (1 + 1 / len(subjects)), hi=len(log_factors) - 1, key=coverage)
    return replace(update, offset=np.array([update.offset[0], log_factors[enough]]))
