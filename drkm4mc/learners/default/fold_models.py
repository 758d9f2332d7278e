"""The folds' fits as whole models, by which the summary judges the final one."""

from dataclasses import replace

from drkm4mc.learners.default.as_given import AsGivenSearch
from drkm4mc.learners.default.correction import CorrectionSearch, corrected
from drkm4mc.learners.default.rule import LearntKernelRule
from drkm4mc.learners.result import FoldModel
from drkm4mc.missing.imputation.mixed import mixed_population
from drkm4mc.missing.subjects import Subjects
from drkm4mc.options import Estimand


def fold_rules(
    final: LearntKernelRule, subjects: Subjects, found: AsGivenSearch, correction: CorrectionSearch | None
) -> list[LearntKernelRule]:
    """The `final` rule with each fold's own functions in it, and its own model of what the gaps hold."""
    rules = []
    for fold, (rows, components) in enumerate(zip(found.rows, found.folds, strict=True)):
        as_given = if_complete = components.mixed(found.stack)
        if correction:
            if_complete = corrected(as_given, components, correction.folds[fold].steps, correction.stack)
        rule = replace(final, as_given=as_given, if_complete=if_complete, forest=components.forest)
        rule = replace(rule, future_gaps="random", n_jobs=1, verbose=False)
        if not subjects.patterns.complete.all():
            rule = replace(rule, completion=mixed_population(rows.nuisance.imputer, rows.train))
        rules.append(rule.hiding_small_classes(subjects.is_small_stratum, subjects.stratum_shares))
    return rules


def fold_models(
    rules: list[LearntKernelRule], found: AsGivenSearch, final: LearntKernelRule
) -> dict[Estimand, list[FoldModel]]:
    """The folds' `rules` with the offsets of the `final` one, for each estimand that it offers."""
    models: dict[Estimand, list[FoldModel]] = {"same": [], "random": []}
    for rule, rows in zip(rules, found.rows, strict=True):
        as_given = replace(rule.as_given, offsets=final.as_given.offsets)
        if_complete = replace(rule.if_complete, offsets=final.if_complete.offsets)
        finished = replace(rule, as_given=as_given, if_complete=if_complete)
        models["same"].append(FoldModel(rows.held.row, finished.as_they_stand, finished.probabilities))
        models["random"].append(FoldModel(rows.held.row, finished, finished.probabilities))
    return {estimand: folds for estimand, folds in models.items() if estimand in final.relevance_by_estimand}
