"""The steps that fit the default learner."""

from dataclasses import replace

import numpy as np

from drkm4mc.learners.default.bagging import regrow
from drkm4mc.learners.default.balance import balanced
from drkm4mc.learners.default.final_kernel import FinalKernel, fit_final_kernels
from drkm4mc.learners.default.finishing import finished
from drkm4mc.learners.default.fold_models import contrast_estimands, fold_models, fold_rules
from drkm4mc.learners.default.mixing import mixed_functions
from drkm4mc.learners.default.plan import DefaultPlan
from drkm4mc.learners.default.problem import LearningProblem, prepare
from drkm4mc.learners.default.relevance import as_shares, flags_by_column, relevance_of
from drkm4mc.learners.default.rule import LearntKernelRule, MixedFunction
from drkm4mc.learners.default.screening import flags_to_hear
from drkm4mc.learners.default.trees.forest import Forest
from drkm4mc.learners.default.tuning import Searches, tune
from drkm4mc.learners.estimands import choose
from drkm4mc.learners.result import LearnerFit
from drkm4mc.missing.imputation.mixed import mixed_population
from drkm4mc.missing.imputation.small_strata import describing_large_strata
from drkm4mc.missing.subjects import Subjects
from drkm4mc.missing.weighting.nuisance import rows_for_models
from drkm4mc.missing.weighting.sample import WeightedSample
from drkm4mc.options import Estimand
from drkm4mc.outcomes.labelled import LabelledRows
from drkm4mc.outcomes.numbers import Numbers

REGROWN_SHARE = 0.8  # of the rows. If the search saw fewer, the trees are grown again on more: time


def fit(rows: LabelledRows, subjects: Subjects, plan: DefaultPlan, streams: list[np.random.Generator]) -> LearnerFit:
    """Inputs → searches → weighted sample → the function for rows as given → the function for complete rows."""
    sample_rng, search_rng, tree_rng = streams
    problem = prepare(subjects, rows.schema, plan, search_rng)
    searches = tune(problem, subjects, search_rng, tree_rng)
    filling_in_folds = problem.filling
    problem = problem.hearing(flags_to_hear(problem, searches))

    nuisance = plan.recipe.nuisance(subjects, sample_rng)
    modelled = rows_for_models(subjects, sample_rng, plan.memory)
    is_small = subjects.is_small_stratum
    population = describing_large_strata(mixed_population(nuisance.imputer, modelled), is_small)
    sample = nuisance.sample(subjects, [searches.chosen.floor], sample_rng, plan.progress("sampling"))

    first = searches.as_given
    boosted = first.boosted
    if boosted and searches.share < REGROWN_SHARE:
        boosted = regrow(problem, subjects, first.rows, tree_rng)
    kernel, weighted = fit_final_kernels(problem, subjects, searches, nuisance, sample, search_rng)
    mixture = first.mixture._replace(recalibration=first.mixture.recalibration.partly(searches.share))
    as_given, if_complete = mixed_functions(kernel.solution, weighted and weighted.solution, mixture)

    def relevance_in(function: MixedFunction, final: FinalKernel) -> tuple[np.ndarray, np.ndarray]:
        tree_share = mixture.tree_share if function.forest_weight else 0.0
        return relevance_of(problem, final.solution, final.inputs, boosted, tree_share, rows.schema)

    can_choose = plan.recipe.method.uses_imputer
    contrast = contrast_estimands(searches) if searches.weighted and can_choose else None
    by_value, by_flag = relevance_in(as_given, kernel)
    flags = problem.filling.flags.ranked(by_value[rows.schema.column_of], by_flag, np.isnan(modelled.X))
    of_complete_rows, _ = relevance_in(if_complete, weighted or kernel)
    relevance: dict[Estimand, np.ndarray] = {"random": as_shares(of_complete_rows)}
    if can_choose:
        relevance["same"] = as_shares(by_value + flags_by_column(by_flag, flags, rows.schema))

    rule = LearntKernelRule(
        filling=replace(problem.filling, flags=flags),
        as_given=as_given,
        if_complete=if_complete,
        forest=Forest.mean([own.forest for own in boosted]) if boosted else None,
        future_gaps=choose(plan.future_gaps, contrast),
        relevance_by_estimand=relevance,
        completion=population,
        outcome=subjects.outcome,
        n_jobs=plan.n_jobs,
        verbose=plan.verbose,
    )
    in_folds = fold_rules(searches, replace(rule, filling=filling_in_folds), is_small)
    rule = finished(rule, in_folds, problem, searches)
    if isinstance(subjects.outcome, Numbers):
        rule = _with_balance(rule, problem, subjects, searches, sample)
    return LearnerFit(
        rule=rule.hiding_small_classes(is_small, subjects.stratum_shares),
        population=population,
        sample=sample,
        chosen=searches.chosen,
        kernel="learnt",
        loss=subjects.outcome.loss_name,
        route="centres",
        n_centres=len(if_complete.kernel.basis.centres),
        cv_results=searches.results,
        searched=searches.searched,
        fold_models=fold_models(searches, in_folds, rule, can_choose),
        contrast=contrast,
        tree_share=mixture.tree_share,
    )


def _with_balance(
    rule: LearntKernelRule, problem: LearningProblem, subjects: Subjects, searches: Searches, sample: WeightedSample
) -> LearntKernelRule:
    """Each function keeps the total of the points that it stands for."""
    quiet = replace(rule, verbose=False)
    rows = problem.usable(subjects)
    as_given = if_complete = balanced(quiet, rule.as_given, rows.X, rows.y, rows.weight)
    if searches.weighted:
        weights = problem.point_weights(sample, searches.chosen.floor, searches.chosen.imputed_share)
        if_complete = balanced(quiet, rule.if_complete, sample.X, sample.y, weights)
    return replace(rule, as_given=as_given, if_complete=if_complete)
