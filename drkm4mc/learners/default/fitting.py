"""The steps that fit the default learner."""

from dataclasses import replace

import numpy as np

from drkm4mc.learners.default.as_given import AsGivenSearch, refit_as_given, search_as_given
from drkm4mc.learners.default.contrast import contrast_estimands
from drkm4mc.learners.default.correction import CorrectionSearch, corrected, refit_correction, search_correction
from drkm4mc.learners.default.finishing import Findings, finished
from drkm4mc.learners.default.fold_models import fold_models, fold_rules
from drkm4mc.learners.default.plan import DefaultPlan
from drkm4mc.learners.default.posterior import coefficient_draws
from drkm4mc.learners.default.problem import LEARNT_SEARCH_ROWS, make_folds, prepare, search_budget
from drkm4mc.learners.default.relevance import as_shares, flags_by_column, relevance_of
from drkm4mc.learners.default.rule import LearntKernelRule
from drkm4mc.learners.default.screening import select_flags
from drkm4mc.learners.estimands import choose
from drkm4mc.learners.result import LearnerFit
from drkm4mc.learners.tuning.grid import floor_axis
from drkm4mc.missing.imputation.mixed import mixed_population
from drkm4mc.missing.imputation.small_strata import describing_large_strata
from drkm4mc.missing.subjects import Subjects
from drkm4mc.missing.weighting.nuisance import rows_for_models
from drkm4mc.options import Estimand
from drkm4mc.outcomes.labelled import LabelledRows
from drkm4mc.tables.handful import HANDFUL


def fit(rows: LabelledRows, subjects: Subjects, plan: DefaultPlan, streams: list[np.random.Generator]) -> LearnerFit:
    """Inputs → folds → the stack for rows as given → its correction for the paper's estimand → the final fits."""
    sample_rng, search_rng = streams
    # The stack shrinks a noisy correction, so it is withheld only where it would show a handful of complete rows.
    plan = replace(plan, recipe=replace(plan.recipe, least_complete_rows=HANDFUL))
    recipe, outcome = replace(plan.recipe, most_imputed=LEARNT_SEARCH_ROWS), subjects.outcome
    floor_axis(plan.floor, recipe, subjects)  # refuses a wrong option before any slow work
    in_search = prepare(subjects, rows.schema, plan)
    budget = search_budget(in_search, subjects)
    nuisance = recipe.nuisance(subjects, np.random.default_rng(0))  # the user's seed must not reach the contrast
    can_choose = recipe.needs_propensity(subjects) and recipe.method.uses_imputer
    contrast = contrast_estimands(in_search, subjects, nuisance, budget.most_rows) if can_choose else None
    searched = recipe.rows_to_search(subjects, budget.most_rows, search_rng)
    folds = make_folds(in_search, searched, nuisance, budget, search_rng)

    found = search_as_given(in_search, subjects, folds, budget, search_rng)
    correction = None
    if recipe.needs_propensity(subjects):
        correction = search_correction(in_search, subjects, found, budget, search_rng)
    chosen = (correction or found).search.best

    problem = in_search.with_flags(select_flags(in_search, found))
    components = refit_as_given(problem, subjects, searched, found, search_rng)
    # A fit on a sample of the rows is shrunk more than one on all of them, and needs more recalibration.
    searched_share = recipe.learning_rows(searched) / recipe.learning_rows(subjects)
    as_given = if_complete = components.mixed(found.stack.partly_recalibrating(searched_share))
    sample = nuisance.sample(subjects, [chosen.floor], sample_rng, plan.progress("sampling"))
    if correction:
        steps = refit_correction(problem, sample, components, correction)
        if_complete = corrected(as_given, components, steps, correction.stack)

    modelled = rows_for_models(subjects, sample_rng, plan.memory)
    population = describing_large_strata(mixed_population(nuisance.imputer, modelled), subjects.is_small_stratum)
    inputs = problem.inputs(problem.usable(searched).X)
    by_varying, by_flag = relevance_of(problem, as_given, components.boosted, found.shares.trees, inputs)
    by_value = np.bincount(problem.column_of_group, by_varying, len(rows.schema.names))
    flags = problem.filling.flags.ranked(by_value[rows.schema.column_of], by_flag, np.isnan(modelled.X))
    relevance: dict[Estimand, np.ndarray] = {"random": as_shares(by_value)}
    if recipe.method.uses_imputer:
        relevance["same"] = as_shares(by_value + flags_by_column(by_flag, flags, rows.schema))
    rule = LearntKernelRule(
        filling=replace(problem.filling, flags=flags),
        as_given=as_given,
        if_complete=if_complete,
        forest=components.forest,
        future_gaps="random",
        relevance_by_estimand=relevance,
        completion=population,
        outcome=outcome,
        n_jobs=plan.n_jobs,
        verbose=plan.verbose,
    )

    in_folds = fold_rules(replace(rule, filling=in_search.filling), subjects, found, correction)
    rule = finished(outcome, rule, Findings(problem, subjects, sample, found, correction, in_folds))
    rule = replace(
        rule, future_gaps=choose(plan.future_gaps, contrast), draws=coefficient_draws(in_search, components, found)
    )
    return LearnerFit(
        rule=rule.hiding_small_classes(subjects.is_small_stratum, subjects.stratum_shares),
        population=population,
        ranges=problem.ranges,
        sample=sample,
        chosen=chosen,
        kernel="learnt",
        loss=outcome.loss.name,
        route="centres",
        n_centres=len(components.kernel.basis.centres),
        cv_results=_cv_results(found, correction),
        searched=searched,
        fold_models=fold_models(in_folds, found, rule),
        contrast=contrast,
        imputed_share=correction.imputed_share if correction else 1.0,
        tree_share=found.shares.trees,
        line_share=found.shares.line,
    )


def _cv_results(found: AsGivenSearch, correction: CorrectionSearch | None) -> dict[str, np.ndarray]:
    """Both searches in one table. `weighted` marks the second."""
    tables = [found.search.results, *([correction.search.results] if correction else [])]
    n_first = len(tables[0]["lam"])
    tables[0] = dict.fromkeys(tables[-1], np.ones(n_first)) | tables[0]
    joined = {name: np.concatenate([table[name] for table in tables]) for name in tables[0]}
    return joined | {"weighted": np.arange(len(joined["lam"])) >= n_first}
