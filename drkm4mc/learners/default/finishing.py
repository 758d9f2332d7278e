"""What an outcome needs besides its functions, learnt from the folds' held-out values: offsets, or a spread."""

from collections.abc import Sequence
from dataclasses import replace
from functools import singledispatch
from typing import NamedTuple

import numpy as np

from drkm4mc.learners.default.as_given import AsGivenSearch
from drkm4mc.learners.default.correction import CorrectionSearch
from drkm4mc.learners.default.problem import LearningProblem
from drkm4mc.learners.default.rate_spread import RateSpread
from drkm4mc.learners.default.relevance import permutation_variance
from drkm4mc.learners.default.rule import LearntKernelRule, MixedFunction
from drkm4mc.learners.default.spread import Spread
from drkm4mc.missing.subjects import Subjects
from drkm4mc.missing.weighting.sample import WeightedSample
from drkm4mc.outcomes.numbers import Numbers
from drkm4mc.outcomes.ordinal import Ordinal
from drkm4mc.outcomes.outcome import Outcome
from drkm4mc.outcomes.rates import Rates
from drkm4mc.outcomes.times.survival import TimeToEvent

SPREAD_INPUTS = 60  # a standard deviation may follow this many of the most relevant inputs. More cost time


class Findings(NamedTuple):
    """All the rows and their weighted sample, what the folds found, and the folds' own rules."""

    problem: LearningProblem
    subjects: Subjects
    sample: WeightedSample
    found: AsGivenSearch
    correction: CorrectionSearch | None
    in_folds: Sequence[LearntKernelRule]


class _HeldOut(NamedTuple):
    """Points of all the folds, and the outputs of the fits that did not see them."""

    X: np.ndarray
    y: np.ndarray
    weight: np.ndarray
    outputs: np.ndarray

    @classmethod
    def joined(cls, parts: Sequence["_HeldOut"]) -> "_HeldOut":
        return cls(*map(np.concatenate, zip(*parts, strict=True)))


def _held_out_rows(problem: LearningProblem, rules: Sequence[LearntKernelRule], found: AsGivenSearch) -> _HeldOut:
    parts = []
    for rule, fold in zip(rules, found.rows, strict=True):
        rows = problem.usable(fold.held)
        parts.append(_HeldOut(rows.X, rows.y, rows.weight, rule.outputs(rule.as_given, rows.X)))
    return _HeldOut.joined(parts)


def _held_out_sample(rules: Sequence[LearntKernelRule], correction: CorrectionSearch, imputed_share: float) -> _HeldOut:
    """With a share of the imputed points' weights."""
    parts = []
    for rule, fold in zip(rules, correction.folds, strict=True):
        weights = fold.held_weights * fold.held.damping(imputed_share)
        X, y, weights = fold.held.X[weights != 0], fold.held.y[weights != 0], weights[weights != 0]
        parts.append(_HeldOut(X, y, weights, rule.outputs(rule.if_complete, X)))
    return _HeldOut.joined(parts)


@singledispatch
def finished(outcome: Outcome, rule: LearntKernelRule, findings: Findings) -> LearntKernelRule:
    """With the offsets at which the held-out outputs for the paper's estimand are right on average."""
    if findings.correction is None:
        return replace(rule, if_complete=rule.as_given)
    held = _held_out_sample(findings.in_folds, findings.correction, findings.correction.imputed_share)
    return replace(rule, if_complete=_with_offsets(rule.if_complete, held, findings.problem))


@finished.register(Ordinal)
@finished.register(TimeToEvent)
def _finished_with_more_outputs(outcome: Outcome, rule: LearntKernelRule, findings: Findings) -> LearntKernelRule:
    """The stack has an offset for each function, but each level or period needs one, for rows as given too."""
    held = _held_out_rows(findings.problem, findings.in_folds, findings.found)
    rule = replace(rule, as_given=_with_offsets(rule.as_given, held, findings.problem))
    return finished.dispatch(Outcome)(outcome, rule, findings)


def _with_offsets(function: MixedFunction, held: _HeldOut, problem: LearningProblem) -> MixedFunction:
    offsets = problem.outcome.fit_offsets(held.outputs, held.y, held.weight * problem.row_worth)
    return replace(function, offsets=offsets)


@finished.register
def _finished_number(outcome: Numbers, rule: LearntKernelRule, findings: Findings) -> LearntKernelRule:
    """With a spread, and with the intercepts at which each function keeps the total of its points."""
    problem, subjects, sample, _, correction, _ = findings
    rule = _with_spread(outcome, rule, findings)
    rows = problem.usable(subjects)
    as_given = if_complete = _balanced(rule, rule.as_given, rows.X, rows.y, rows.weight)
    if correction:
        weights = problem.point_weights(sample, correction.search.best.floor, correction.imputed_share)
        if_complete = _balanced(rule, rule.if_complete, sample.X, sample.y, weights)
    return replace(rule, as_given=as_given, if_complete=if_complete)


def _with_spread(outcome: Numbers, rule: LearntKernelRule, findings: Findings) -> LearntKernelRule:
    """For the paper's estimand it is rescaled to the complete rows, weighted by their inverse propensities."""
    problem, _, _, found, correction, in_folds = findings
    held = _held_out_rows(problem, in_folds, found)
    spread = of_complete_rows = _spread_of(outcome, held, rule, problem)

    def standardised_misses(points: _HeldOut) -> np.ndarray:
        mean = outcome.means(points.outputs, points.y)
        deviation = spread.deviation(outcome, mean, problem.inputs(points.X).astype(float))
        return np.abs(outcome.amounts(points.y) - mean) / deviation

    if correction:
        complete = _held_out_sample(in_folds, correction, imputed_share=0)
        sizes, usual = standardised_misses(complete), standardised_misses(held)
        of_complete_rows = spread.rescaled(sizes / (np.average(usual, weights=held.weight) or 1), complete.weight)
    as_given, if_complete = replace(rule.as_given, spread=spread), replace(rule.if_complete, spread=of_complete_rows)
    return replace(rule, as_given=as_given, if_complete=if_complete)


@singledispatch
def _spread_of(
    outcome: Numbers, held: _HeldOut, rule: LearntKernelRule, problem: LearningProblem
) -> Spread | RateSpread:
    inputs = problem.inputs(held.X).astype(float)
    relevance = permutation_variance(rule.as_given.kernel, problem.terms, inputs)
    is_flag = np.arange(inputs.shape[1]) >= len(problem.filling.used)
    by_input = np.where(is_flag, np.inf, relevance[problem.terms.group] * inputs.var(axis=0))
    used = np.sort(np.argsort(-by_input, kind="stable")[: SPREAD_INPUTS + is_flag.sum()])
    return Spread.fit(outcome, held.outputs[:, 0], inputs, used, is_flag[used], held.y, held.weight)


@_spread_of.register
def _spread_of_rates(outcome: Rates, held: _HeldOut, rule: LearntKernelRule, problem: LearningProblem) -> RateSpread:
    return RateSpread.fit(outcome.means(held.outputs, held.y), outcome.amounts(held.y), held.weight)


def _balanced(
    rule: LearntKernelRule, function: MixedFunction, X: np.ndarray, y: np.ndarray, weight: np.ndarray
) -> MixedFunction:
    """One of the rule's functions, with the intercept at which its weighted total at these points is that of `y`.

    This is the balance property of a GLM, which shrinkage and stacking lose. Under a log link they can lose half.
    """
    is_used = weight != 0
    if not is_used.all():
        X, y, weight = X[is_used], y[is_used], weight[is_used]
    outputs = replace(rule, verbose=False).outputs_in_threads(replace(function, spread=None), X)
    coef = function.kernel.coef.copy()
    coef[-1] += rule.outcome.fit_offsets(outputs, y, weight)[0]
    return replace(function, kernel=replace(function.kernel, coef=coef))
