"""Recalibrating a model for a new site: its level and, if the rows support that, its slope."""

from bisect import bisect_left
from collections.abc import Iterator
from dataclasses import replace
from functools import singledispatch

import numpy as np
from scipy.optimize import minimize_scalar

from drkm4mc.assessment.measures.number_measures import INTERVAL_LEVEL
from drkm4mc.assessment.tasks.choosing import make_task
from drkm4mc.learners.default.rule import LearntKernelRule, MixedFunction
from drkm4mc.learners.default.spread import Spread
from drkm4mc.missing.subjects import Subjects
from drkm4mc.model.description import three_digits
from drkm4mc.model.fitted import FittedModel
from drkm4mc.options import Estimand
from drkm4mc.outcomes.labelled import LabelledRows
from drkm4mc.outcomes.numbers import Numbers, numbers_of
from drkm4mc.outcomes.outcome import Outcome
from drkm4mc.outcomes.recalibration import Recalibration
from drkm4mc.tables.handful import HANDFUL

SLOPE_EVIDENCE = 3.84  # the χ² that a new slope needs: a wrong slope against a noisy one
SLOPE_ROWS = 20  # and the people with the rarer outcome, or with the event: the same
_SLOPES = (0.05, 4.0)


def recalibrated(model: FittedModel, rows: LabelledRows) -> FittedModel:
    """For each estimand that the model offers. An earlier update is replaced."""
    subjects = Subjects.from_rows(rows)
    n_events = int(subjects.people.count(make_task(model.outcome).informative_rows(rows.y)))
    _check(model, subjects, n_events)
    model.warn_of_far_values(rows.X)
    updated = _with_updates(model.outcome, replace(model, updates={}), subjects, may_turn=n_events >= SLOPE_ROWS)
    return replace(updated, summary=replace(model.summary, recalibrated=_note(model, updated, subjects)))


@singledispatch
def _with_updates(outcome: Outcome, model: FittedModel, subjects: Subjects, may_turn: bool) -> FittedModel:
    return replace(model, updates={estimand: update for estimand, _, update in _updates(model, subjects, may_turn)})


@_with_updates.register
def _with_updates_of_a_number(outcome: Numbers, model: FittedModel, subjects: Subjects, may_turn: bool) -> FittedModel:
    """Its bounds and its intervals follow the new rows too."""
    model = _with_bounds(model, outcome.holding(subjects.y, subjects.people))
    updates = {
        estimand: _with_new_spread(model.for_estimand(estimand), outputs, update, subjects)
        for estimand, outputs, update in _updates(model, subjects, may_turn)
    }
    return replace(model, updates=updates)


def _updates(
    model: FittedModel, subjects: Subjects, may_turn: bool
) -> Iterator[tuple[Estimand, np.ndarray, Recalibration]]:
    """Each estimand, the model's outputs for the subjects, and their update."""
    weight = subjects.weight * subjects.effective_size / subjects.weight.sum()
    for estimand in getattr(model.rule, "relevance_by_estimand", ["random"]):
        outputs = model.for_estimand(estimand).calibrated_outputs(subjects.X)
        yield estimand, outputs, _fit_update(model.outcome, outputs, subjects.y, weight, may_turn)


def _note(model: FittedModel, updated: FittedModel, subjects: Subjects) -> str:
    slope = updated.updates[updated.rule.future_gaps].slope
    changed = (
        "the level; they do not support another slope" if slope == 1 else f"the level, and the slope by {slope:.2f}"
    )
    before, after = (_observed_over_expected(own, subjects) for own in (model, updated))
    return (
        f"on {len(subjects):,} rows, which changed {changed}. Observed over expected there went from {before} to "
        f"{after}. The figures above are from before that"
    )


def _observed_over_expected(model: FittedModel, subjects: Subjects) -> str:
    """As a fraction of two means, for an outcome that may be negative."""
    task = make_task(model.outcome)
    outputs = model.values(subjects.X) if model.update else model.calibrated_outputs(subjects.X)
    observed, expected = (subjects.weight @ own / len(own) for own in task.observed_and_expected(outputs, subjects.y))
    if not task.has_ratio_scale:
        return f"{three_digits(observed[0])}/{three_digits(expected[0])}"
    return ", ".join(f"{ratio:.2f}" for ratio in observed / np.maximum(expected, 1e-300))


def _with_bounds(model: FittedModel, numbers: Numbers) -> FittedModel:
    """The model for an outcome with other bounds. The heap of training rows at a bound that has moved is dropped."""
    rule, old = model.rule, numbers_of(model)
    if (numbers.floor, numbers.ceiling) == (old.floor, old.ceiling):
        return model
    assert isinstance(rule, LearntKernelRule)
    has_stayed = np.array([numbers.floor == old.floor, numbers.ceiling == old.ceiling])

    def with_heaps(function: MixedFunction) -> MixedFunction:
        assert isinstance(function.spread, Spread)
        return replace(function, spread=replace(function.spread, heaps=function.spread.heaps * has_stayed))

    rule = replace(rule, as_given=with_heaps(rule.as_given), if_complete=with_heaps(rule.if_complete))
    return replace(model, outcome=numbers, rule=rule)


def _check(model: FittedModel, subjects: Subjects, n_events: int) -> None:
    if not model.rule.has_probabilities:
        raise ValueError("Only probabilities can be recalibrated. Fit with cv=5 rather than cv=None.")
    if model.summary.class_weight:
        raise ValueError("This model's class_weight makes its probabilities differ from risks. Fit it without.")
    if n_events < HANDFUL:
        raise ValueError(
            f"Recalibration needs at least {HANDFUL} {subjects.people.noun} and, if the outcome has such, as many of "
            f"the rarer class, with the event, or above zero. There are {n_events}. Supply more rows."
        )


def _fit_update(
    outcome: Outcome, outputs: np.ndarray, y: np.ndarray, weight: np.ndarray, may_turn: bool
) -> Recalibration:
    """The offsets, and the slope too if it `may_turn` and a likelihood-ratio test asks for that."""

    def with_slope(slope: float) -> Recalibration:
        turned = outcome.updated(outputs, Recalibration(slope, np.zeros(outputs.shape[1])))
        return Recalibration(slope, outcome.fit_offsets(turned, y, weight))

    def deviance(slope: float) -> float:
        return make_task(outcome).deviance(outcome.updated(outputs, with_slope(slope)), y, weight)

    if not may_turn:
        return with_slope(1.0)
    best = minimize_scalar(deviance, bounds=_SLOPES, method="bounded", options={"xatol": 1e-4})
    return with_slope(float(best.x) if deviance(1.0) - best.fun > SLOPE_EVIDENCE else 1.0)


def _with_new_spread(
    model: FittedModel, outputs: np.ndarray, update: Recalibration, subjects: Subjects
) -> Recalibration:
    """The intervals are widened or narrowed until they hold as many of these rows as they should."""
    numbers = numbers_of(model)
    y, exposure = numbers.amounts(subjects.y), numbers.exposure(subjects.y)
    mean, deviation = model.at_exposure(numbers.updated(outputs, update), exposure).T
    usual_factor = np.abs(y - mean).mean() / deviation.mean()
    log_factors = np.log(usual_factor or 1.0) + np.linspace(-3, 3, 121)

    def coverage(log_factor: float) -> float:
        widened = numbers.updated(outputs, replace(update, offset=np.array([update.offset[0], log_factor])))
        low, high = model.spread.interval(numbers, model.at_exposure(widened, exposure), INTERVAL_LEVEL).T
        return np.average((low <= y) & (y <= high), weights=subjects.weight)

    wanted = min(1.0, INTERVAL_LEVEL * (1 + 1 / subjects.effective_size))  # as in conformal prediction
    enough = bisect_left(log_factors, wanted - 1e-9, hi=len(log_factors) - 1, key=coverage)
    return replace(update, offset=np.array([update.offset[0], log_factors[enough]]))
