"""The folds' fits for the two estimands: as models for the summary, and side by side for a complete row."""

from dataclasses import replace

import numpy as np

from drkm4mc.learners.default.folds import WeightedFold
from drkm4mc.learners.default.mixing import mixed_functions
from drkm4mc.learners.default.rule import LearntKernelRule
from drkm4mc.learners.default.tuning import Searches
from drkm4mc.learners.estimands import EstimandContrast
from drkm4mc.learners.result import FoldModel
from drkm4mc.missing.imputation.mixed import mixed_population
from drkm4mc.missing.weighting.recipe import FEW_COMPLETE_ROWS
from drkm4mc.options import Estimand
from drkm4mc.outcomes.outcome import Outcome

MATERIAL_BIAS = 0.06  # of `_selection_bias`, from which the complete rows confirm a distance without any imputer
CONFIRMED_SHARE = 0.4  # of the usual material distance, which is then enough: noise against bias


def fold_rules(searches: Searches, rule: LearntKernelRule, is_small: np.ndarray) -> list[LearntKernelRule]:
    """The final `rule` with each fold's own functions in it, and its own model of what the gaps hold."""
    rules = []
    first = searches.as_given
    for place, rows in enumerate(first.rows):
        kernel_place = 0 if first.rules_out_the_kernel else place
        as_given, if_complete = mixed_functions(*searches.solutions_in(kernel_place), first.mixture)
        forest = first.boosted[place].forest if first.boosted else None
        own = replace(rule, as_given=as_given, if_complete=if_complete, forest=forest)
        own = replace(own, future_gaps="random", n_jobs=1, verbose=False)
        if not searches.searched.patterns.complete.all():
            imputer = searches.weighted.folds[kernel_place].imputer if searches.weighted else None
            own = replace(own, completion=mixed_population(imputer, rows.train))
        rules.append(own.hiding_small_classes(is_small, searches.searched.stratum_shares))
    return rules


def fold_models(
    searches: Searches, rules: list[LearntKernelRule], final: LearntKernelRule, can_choose: bool
) -> dict[Estimand, list[FoldModel]]:
    """The folds' `rules`, with the offsets of the `final` one."""
    same, random = [], []
    for rule, rows in zip(rules, searches.as_given.rows, strict=True):
        as_given = replace(rule.as_given, offsets=final.as_given.offsets)
        own = replace(rule, as_given=as_given, if_complete=replace(rule.if_complete, offsets=final.if_complete.offsets))
        same.append(FoldModel(rows.held.row, own.as_they_stand, own.probabilities))
        random.append(FoldModel(rows.held.row, own, own.probabilities))
    return {"same": same, "random": random} if can_choose else {"random": random}


def contrast_estimands(searches: Searches) -> EstimandContrast:
    """By the kernel alone, on the complete rows or, if there are next to none, on all with their gaps imputed."""
    assert searches.weighted is not None
    folds = searches.weighted.folds
    same = searches.as_given.kernel.recalibration(np.concatenate([fold.as_given for fold in folds]))
    searched = searches.searched
    distances = searched.outcome.distance(same, searches.weighted.judged.values)

    samples = [fold.trial.held for fold in folds]
    weight = np.concatenate([sample.anchor * sample.row_weight for sample in samples])
    is_observed = np.concatenate([~sample.imputed for sample in samples])
    if is_observed.sum() >= FEW_COMPLETE_ROWS:
        weight *= is_observed
    distance = float(np.average(distances, weights=weight))
    material = searched.outcome.material_distance(searched.y, searched.weight)
    if searched.outcome.has_own_criterion and _selection_bias(folds, same, searched.outcome) > MATERIAL_BIAS:
        material *= CONFIRMED_SHARE
    # Where nothing ties the gaps to the outcome the two estimands are one, and any distance is the noise of two fits.
    differ = distance > material and not searches.weighted.sample_fit.as_given_share
    return EstimandContrast(distance, differ, searched.propensity is not None, moved=searched.outcome.moved)


def _selection_bias(folds: list[WeightedFold], values: np.ndarray, outcome: Outcome) -> float:
    """How far the propensity weights move the complete rows' mean residual, beyond two standard errors.

    It is in standard deviations of the residuals.
    """
    samples = [fold.trial.held for fold in folds]
    is_observed = np.concatenate([~sample.imputed for sample in samples])
    if is_observed.sum() < FEW_COMPLETE_ROWS:
        return 0.0
    y = np.concatenate([sample.y for sample in samples])[is_observed]
    own_weight = np.concatenate([sample.row_weight for sample in samples])[is_observed]
    inverse_weight = np.concatenate([fold.trial.weights for fold in folds])[is_observed]
    residuals = outcome.gradient(values[is_observed], y, np.ones(len(y)), np.zeros(len(y)))[:, 0]
    residuals -= np.average(residuals, weights=own_weight)
    deviation = np.sqrt(np.average(residuals**2, weights=own_weight))
    moves = (inverse_weight / inverse_weight.sum() - own_weight / own_weight.sum()) * residuals
    return (abs(moves.sum()) - 2 * np.linalg.norm(moves)) / max(deviation, 1e-300)
