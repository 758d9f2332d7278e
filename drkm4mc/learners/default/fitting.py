"""The steps that fit the default learner."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from drkm4mc.learners.default.fold_models import contrast_estimands, fold_models
from drkm4mc.learners.default.folds import solve_floors
from drkm4mc.learners.default.inputs.flags import Flags
from drkm4mc.learners.default.kernel.ard import Examples
from drkm4mc.learners.default.kernel.basis import LearntFunction
from drkm4mc.learners.default.learnt_kernel import LearntKernel
from drkm4mc.learners.default.plan import DefaultPlan
from drkm4mc.learners.default.problem import LearningProblem, prepare
from drkm4mc.learners.default.rule import LearntKernelRule
from drkm4mc.learners.default.screening import flags_to_hear
from drkm4mc.learners.default.tuning import Searches, WeightedSearch, tune
from drkm4mc.learners.estimands import choose
from drkm4mc.learners.result import LearnerFit
from drkm4mc.missing.imputation.mixed import mixed_population
from drkm4mc.missing.imputation.small_strata import describing_large_strata, find_small_strata
from drkm4mc.missing.subjects import Subjects
from drkm4mc.missing.weighting.nuisance import Nuisance, rows_for_models
from drkm4mc.missing.weighting.sample import WeightedSample
from drkm4mc.options import Estimand
from drkm4mc.outcomes.labelled import LabelledRows
from drkm4mc.outcomes.recalibration import Recalibration
from drkm4mc.tables.schema import Schema


class _Solution(NamedTuple):
    """A function's coordinates under a kernel, and the searched rows that the kernel was learnt from."""

    kernel: LearntKernel
    seen: Examples
    coordinates: np.ndarray

    def function(self, recalibration: Recalibration) -> LearntFunction:
        return self.kernel.function(self.coordinates, recalibration)

    def relevance(self, problem: LearningProblem) -> np.ndarray:
        """The kernel's variance from each column's values, then from each flag; shape (n_groups,)."""
        return self.kernel.weights.relevance(problem.terms, self.seen.inputs)


def fit(rows: LabelledRows, subjects: Subjects, plan: DefaultPlan, streams: list[np.random.Generator]) -> LearnerFit:
    """Inputs → searches → weighted sample → the function for rows as given → the function for complete rows."""
    sample_rng, search_rng = streams
    problem = prepare(subjects, rows.schema, plan, search_rng)
    searches = tune(problem, subjects, search_rng)
    chosen = searches.if_complete.search.best
    filling_in_folds = problem.filling
    problem = problem.hearing(flags_to_hear(problem, searches))

    nuisance = plan.recipe.nuisance(subjects, sample_rng)
    modelled = rows_for_models(subjects, sample_rng, plan.memory)
    is_small = find_small_strata(np.bincount(subjects.stratum))
    population = describing_large_strata(mixed_population(nuisance.imputer, modelled), is_small)
    sample = nuisance.sample(subjects, [chosen.floor], sample_rng, plan.progress("sampling"))

    as_given = _solve_as_given(problem, subjects, searches, search_rng)
    if_complete = as_given
    if searches.weighted:
        start = _start_weighted(problem, searches.searched, searches.weighted, nuisance, as_given, search_rng)
        if_complete = _solve_weighted(problem, sample, searches.weighted, start)

    can_choose = plan.recipe.method.uses_imputer
    contrast = contrast_estimands(searches) if searches.weighted and can_choose else None
    flags = problem.filling.flags
    by_value, by_flag = _relevance(problem, as_given, rows.schema)
    ranked_flags = flags.ranked(by_value[rows.schema.column_of], by_flag, np.isnan(modelled.X))
    relevance: dict[Estimand, np.ndarray] = {"random": _shares(_relevance(problem, if_complete, rows.schema)[0])}
    if can_choose:
        relevance["same"] = _shares(by_value + _by_column(by_flag, ranked_flags, rows.schema))

    # What a fit on a sample of the rows needed for being shrunk, a fit on all of them needs less.
    share_if_complete = 1 if searches.weighted else searches.share
    rule = LearntKernelRule(
        filling=replace(problem.filling, flags=ranked_flags),
        as_given=as_given.function(searches.as_given.recalibration.partly(searches.share)),
        if_complete=if_complete.function(searches.if_complete.recalibration.partly(share_if_complete)),
        future_gaps=choose(plan.future_gaps, contrast),
        relevance_by_estimand=relevance,
        completion=population,
        outcome=subjects.outcome,
        n_jobs=plan.n_jobs,
        verbose=plan.verbose,
    )
    return LearnerFit(
        rule=rule.hiding_small_classes(is_small, subjects.stratum_shares),
        population=population,
        sample=sample,
        chosen=chosen,
        kernel="learnt",
        loss="logistic",
        route="centres",
        n_centres=len(rule.if_complete.basis.centres),
        cv_results=searches.results,
        searched=searches.searched,
        fold_models=fold_models(searches, replace(rule, filling=filling_in_folds), can_choose, is_small),
        contrast=contrast,
    )


def _solve_as_given(
    problem: LearningProblem, subjects: Subjects, searches: Searches, rng: np.random.Generator
) -> _Solution:
    """On the searched rows and then, if there are more, on all."""
    plan = problem.plan
    ridge = problem.ridge(searches.as_given.search.best.lam)
    seen = problem.examples(problem.usable(searches.searched))
    kernel = LearntKernel.pool(problem, [fold.kernel for fold in searches.folds], seen, rng)

    def solve(rows: Examples, start: np.ndarray) -> np.ndarray:
        return kernel.solver(rows.inputs, rows.y, start, plan.memory / 2, plan.n_jobs).solve(rows.weight, ridge)

    coordinates = solve(seen, kernel.baseline(seen))
    if len(searches.searched) < len(subjects):
        coordinates = solve(problem.examples(problem.usable(subjects)), coordinates)
    return _Solution(kernel, seen, coordinates)


def _start_weighted(
    problem: LearningProblem,
    searched: Subjects,
    search: WeightedSearch,
    nuisance: Nuisance,
    as_given: _Solution,
    rng: np.random.Generator,
) -> _Solution:
    """The kernel for the weighted sample, and a function to start from."""
    if not search.sample_fit.own_kernel:
        return as_given
    seen = problem.imputed_examples(nuisance.sample(searched, [1.0], rng), searched)
    kernel = LearntKernel.pool(problem, [fold.kernel for fold in search.folds], seen, rng)
    solver = kernel.solver(seen.inputs, seen.y, kernel.baseline(seen), problem.plan.memory / 2)
    return _Solution(kernel, seen, solver.solve(seen.weight, problem.ridge(search.judged.search.best.lam)))


def _solve_weighted(
    problem: LearningProblem, sample: WeightedSample, search: WeightedSearch, start: _Solution
) -> _Solution:
    plan = problem.plan
    best = search.judged.search.best
    inputs = problem.inputs(sample.X)
    solver = start.kernel.solver(inputs, sample.y, start.coordinates, plan.memory / 2, plan.n_jobs)
    (coordinates,) = solve_floors(problem, solver, sample, [best.floor], best.lam)
    return start._replace(coordinates=search.sample_fit.blend(coordinates, start.coordinates))


def _relevance(problem: LearningProblem, solution: _Solution, schema: Schema) -> tuple[np.ndarray, np.ndarray]:
    """Of the values in each of the user's columns, shape (n_columns,), and of each flag, shape (n_flags,)."""
    columns = problem.column_of_group
    by_group, by_flag = np.split(solution.relevance(problem), [len(columns)])
    return np.bincount(columns, by_group, len(schema.names)), by_flag


def _by_column(by_flag: np.ndarray, flags: Flags, schema: Schema) -> np.ndarray:
    """Each flag's relevance, shared among the user's columns that raise it; shape (n_columns,)."""
    first_encoded = np.array([span.start for span in schema.spans])
    columns = np.flatnonzero(flags.raises_flag[first_encoded])
    flag = flags.flag_of[first_encoded[columns]]
    return np.bincount(columns, by_flag[flag] / np.bincount(flag)[flag], len(schema.names))


def _shares(relevance: np.ndarray) -> np.ndarray:
    return relevance / (relevance.sum() or 1)
