"""The folds' fits for the two estimands: as models for the summary, and side by side for a complete row."""

from dataclasses import replace

import numpy as np

from drkm4mc.learners.default.mixing import mixed_functions
from drkm4mc.learners.default.rule import LearntKernelRule
from drkm4mc.learners.default.tuning import Searches
from drkm4mc.learners.estimands import EstimandContrast, is_material
from drkm4mc.learners.result import FoldModel
from drkm4mc.missing.imputation.mixed import mixed_population
from drkm4mc.missing.weighting.recipe import FEW_COMPLETE_ROWS
from drkm4mc.options import Estimand


def fold_models(
    searches: Searches, rule: LearntKernelRule, can_choose: bool, is_small: np.ndarray
) -> dict[Estimand, list[FoldModel]]:
    """The final `rule` with each fold's own functions in it, and its own model of what the gaps hold."""
    same, random = [], []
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
        own = own.hiding_small_classes(is_small, searches.searched.stratum_shares)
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
    weight = np.concatenate([sample.anchor * sample.subject_weight[sample.subject] for sample in samples])
    is_observed = np.concatenate([~sample.imputed for sample in samples])
    if is_observed.sum() >= FEW_COMPLETE_ROWS:
        weight *= is_observed
    distance = float(np.average(distances, weights=weight))
    differ = is_material(distance, searched.outcome.baseline_error(searched.y, searched.weight))
    return EstimandContrast(distance, differ, searched.propensity is not None)
