"""What an outcome needs besides its functions, learnt from the folds' held-out values: offsets, or a spread."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from drkm4mc.learners.default.folds import WeightedFold
from drkm4mc.learners.default.judging import damped_weights
from drkm4mc.learners.default.problem import LearningProblem
from drkm4mc.learners.default.rule import LearntKernelRule
from drkm4mc.learners.default.spread import Spread
from drkm4mc.learners.default.tuning import Searches
from drkm4mc.missing.subjects import Subjects
from drkm4mc.outcomes.numbers import Numbers

SPREAD_INPUTS = 60  # the most relevant, which a deviation may follow: time
FINISHING_ROWS = 100  # of the weighted sample. With fewer, the paper's estimand is finished as the other: noise
_RELEVANCE_ROWS = 1000


class _HeldOut(NamedTuple):
    X: np.ndarray
    y: np.ndarray
    weight: np.ndarray
    outputs: np.ndarray


def finished(
    rule: LearntKernelRule, fold_rules: Sequence[LearntKernelRule], problem: LearningProblem, searches: Searches
) -> LearntKernelRule:
    if not (problem.outcome.has_spread or problem.outcome.needs_offsets):
        return rule
    as_given = _joined(
        [_rows_as_given(own, problem, rows.held) for own, rows in zip(fold_rules, searches.as_given.rows, strict=True)]
    )
    finishing = _finishing(as_given, problem, searches)
    rule = replace(rule, as_given=replace(rule.as_given, **finishing))
    if searches.weighted and not searches.weighted.sample_fit.as_given_share:
        # A spread cannot take negative weights, and a wrong imputer's copies would only widen it.
        imputed_share = 0.0 if problem.outcome.has_spread else searches.chosen.imputed_share
        folds = zip(fold_rules, searches.weighted.folds, strict=False)
        complete = _joined([_complete_rows(own, fold, imputed_share) for own, fold in folds])
        if len(complete.y) >= FINISHING_ROWS:
            finishing = _finishing(complete, problem, searches)
    return replace(rule, if_complete=replace(rule.if_complete, **finishing))


def _rows_as_given(rule: LearntKernelRule, problem: LearningProblem, held: Subjects) -> _HeldOut:
    rows = problem.usable(held)
    return _HeldOut(rows.X, rows.y, rows.weight, rule.outputs(rule.as_given, rows.X))


def _complete_rows(rule: LearntKernelRule, fold: WeightedFold, imputed_share: float) -> _HeldOut:
    """The held-out weighted sample, with a share of its imputed points' weights."""
    sample, weights = fold.trial.held, damped_weights(fold.trial, imputed_share)
    used = weights != 0
    return _HeldOut(sample.X[used], sample.y[used], weights[used], rule.outputs(rule.if_complete, sample.X[used]))


def _joined(parts: list[_HeldOut]) -> _HeldOut:
    return _HeldOut(*map(np.concatenate, zip(*parts, strict=True)))


def _finishing(held: _HeldOut, problem: LearningProblem, searches: Searches) -> dict[str, Any]:
    """Fields of a `MixedFunction`."""
    outcome = problem.outcome
    if not isinstance(outcome, Numbers):
        return {"offsets": outcome.fit_offsets(held.outputs, held.y, held.weight * problem.row_worth)}
    inputs = problem.inputs(held.X).astype(float)
    relevance = searches.as_given.folds[0].kernel.weights.relevance(problem.terms, inputs[:_RELEVANCE_ROWS])
    is_flag = np.arange(inputs.shape[1]) >= len(problem.filling.used)
    by_input = np.where(is_flag, np.inf, relevance[problem.terms.group] * inputs.var(axis=0))
    used = np.sort(np.argsort(-by_input, kind="stable")[: SPREAD_INPUTS + is_flag.sum()])
    return {"spread": Spread.fit(outcome, held.outputs[:, 0], inputs, used, is_flag[used], held.y, held.weight)}
