"""The folds' two answers: as models for the summary to measure, and set side by side for a complete row."""

from dataclasses import replace

import numpy as np

from drkm4mc.learners.default.rule import LearntKernelRule
from drkm4mc.learners.default.tuning import Searches
from drkm4mc.learners.estimands import EstimandContrast, is_material
from drkm4mc.learners.result import FoldModel
from drkm4mc.learners.small_classes import predicting_large_classes
from drkm4mc.missing.imputation.mixed import mixed_population
from drkm4mc.missing.weighting.recipe import FEW_COMPLETE_ROWS
from drkm4mc.options import Estimand
from drkm4mc.outcomes.one_vs_rest import class_probabilities


def fold_models(
    tuned: Searches, rule: LearntKernelRule, can_choose: bool, is_small: np.ndarray
) -> dict[Estimand, list[FoldModel]]:
    """The final `rule` with each fold's own functions in it, and its own model of what the gaps hold."""
    same, random = [], []
    for place, fold in enumerate(tuned.folds):
        as_given = fold.kernel.function(fold.path[tuned.as_given.place], tuned.as_given.recalibration)
        own = replace(rule, as_given=as_given, if_complete=as_given, future_gaps="random", n_jobs=1, verbose=False)
        imputer = None
        if tuned.weighted:
            weighted, judged = tuned.weighted.folds[place], tuned.weighted.judged
            if_complete = weighted.kernel.function(weighted.solutions[judged.place], judged.recalibration)
            own = replace(own, if_complete=if_complete)
            imputer = weighted.imputer
        if not tuned.searched.patterns.complete.all():
            own = replace(own, completion=mixed_population(imputer, fold.train))
        own = predicting_large_classes(own, is_small, tuned.searched.class_shares)
        same.append(FoldModel(fold.held.row, own.as_they_stand, own.probabilities))
        random.append(FoldModel(fold.held.row, own, own.probabilities))
    return {"same": same, "random": random} if can_choose else {"random": random}


def contrast_estimands(tuned: Searches) -> EstimandContrast:
    """On the complete rows or, if there are next to none, on all the rows with their gaps imputed."""
    assert tuned.weighted is not None
    folds = tuned.weighted.folds
    same = tuned.as_given.recalibration(np.concatenate([fold.as_given for fold in folds]))
    random = tuned.weighted.judged.search.out_of_fold.values
    distances = np.abs(class_probabilities(same) - class_probabilities(random)).sum(axis=1) / 2

    samples = [fold.trial.held for fold in folds]
    weight = np.concatenate([sample.anchor * sample.subject_weight[sample.subject] for sample in samples])
    is_observed = np.concatenate([~sample.imputed for sample in samples])
    if is_observed.sum() >= FEW_COMPLETE_ROWS:
        weight *= is_observed
    distance = float(np.average(distances, weights=weight))
    searched = tuned.searched
    return EstimandContrast(
        distance, is_material(distance, searched.class_shares.max()), searched.propensity is not None
    )
