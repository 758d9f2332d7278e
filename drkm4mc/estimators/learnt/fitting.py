"""The steps that fit the default machine."""

from typing import NamedTuple

import numpy as np

from drkm4mc.estimators.learnt.answers import as_given_chances, compare_answers, held_out_chances
from drkm4mc.estimators.learnt.folds import Kernel, solve_floors
from drkm4mc.estimators.learnt.learner import Learner, prepare
from drkm4mc.estimators.learnt.tuning import Tuned, WeightedSearch, tune
from drkm4mc.estimators.machines import Machine
from drkm4mc.estimators.plan import FitPlan
from drkm4mc.machine.learnt.basis import LearntFunction
from drkm4mc.machine.learnt.weights import Examples
from drkm4mc.missing.mixed import mixed_population
from drkm4mc.missing.nuisance import Nuisance, rows_for_models
from drkm4mc.missing.patterns import Subjects
from drkm4mc.missing.privacy import without_small_classes
from drkm4mc.missing.sample import WeightedSample
from drkm4mc.model.learnt_kernel import LearntKernelRule
from drkm4mc.options import random_streams
from drkm4mc.tables.classes import log_odds_of
from drkm4mc.tables.labelled import LabelledRows
from drkm4mc.tables.schema import Schema
from drkm4mc.tuning.recalibration import Recalibration


class _Solution(NamedTuple):
    """A function's coordinates under a kernel, and the searched rows that the kernel was learnt from."""

    kernel: Kernel
    seen: Examples
    coordinates: np.ndarray

    def function(self, recalibration: Recalibration) -> LearntFunction:
        coef = self.kernel.prior.to_coefficients(self.coordinates).astype(float)
        return LearntFunction(self.kernel.basis.in_double_precision(), recalibration.of_coefficients(coef))


def fit(rows: LabelledRows, subjects: Subjects, class_weight: np.ndarray, plan: FitPlan) -> Machine:
    """Inputs → searches → weighted sample → the answer as given → the answer for complete rows."""
    sample_rng, search_rng = random_streams(plan.random_state)
    learner = prepare(subjects, rows.schema, plan, search_rng)
    tuned = tune(learner, subjects, search_rng)
    chosen = tuned.if_complete.search.best

    nuisance = plan.recipe.nuisance(subjects, sample_rng)
    modelled = rows_for_models(subjects, sample_rng, plan.settings.memory)
    population = without_small_classes(mixed_population(nuisance.imputer, modelled), modelled)
    sample = nuisance.sample(subjects, [chosen.floor], sample_rng, plan.progress("sampling"))

    as_given = _solve_as_given(learner, subjects, tuned, search_rng)
    if_complete = as_given
    if tuned.weighted:
        start = _start_weighted(learner, tuned.searched, tuned.weighted, nuisance, as_given, search_rng)
        if_complete = _solve_weighted(learner, sample, tuned.weighted, start)

    # What a fit on a sample of the rows needed for being shrunk, a fit on all of them needs less.
    searched_share = len(tuned.searched) / len(subjects)
    uses_imputer = plan.recipe.method.uses_imputer
    rule = LearntKernelRule(
        filling=learner.filling,
        as_given=as_given.function(tuned.as_given.recalibration.partly(searched_share)),
        if_complete=if_complete.function(
            tuned.if_complete.recalibration.partly(1 if tuned.weighted else searched_share)
        ),
        future_gaps=plan.future_gaps if uses_imputer else "random",
        completion=population,
        class_shift=log_odds_of(class_weight[None] / class_weight.sum())[0],
        n_jobs=plan.settings.n_jobs,
        verbose=plan.settings.label is not None,
    )
    return Machine(
        rule=rule,
        population=population,
        sample=sample,
        chosen=chosen,
        kernel="learnt",
        sigma=None,
        route="centres",
        n_centres=len(rule.if_complete.basis.centres),
        cv_results=tuned.results,
        search_rows=len(tuned.searched),
        if_complete=held_out_chances(tuned.if_complete.search.out_of_fold, rule.class_shift),
        as_given=as_given_chances(tuned, rule.future_gaps, rule.class_shift),
        questions=compare_answers(tuned.as_given, tuned.weighted) if tuned.weighted and uses_imputer else None,
        relevance=_relevance(learner, as_given if rule.future_gaps == "same" else if_complete, rows.schema),
    )


def _solve_as_given(learner: Learner, subjects: Subjects, tuned: Tuned, rng: np.random.Generator) -> _Solution:
    """On the searched rows and then, if there are more, on all."""
    settings = learner.plan.settings
    ridge = learner.ridge(tuned.as_given.search.best.lam)
    seen = learner.examples(learner.usable(tuned.searched))
    kernel = Kernel.pool(learner, [fold.kernel for fold in tuned.folds], seen, rng)

    def solve(rows: Examples, start: np.ndarray) -> np.ndarray:
        return kernel.solver(rows.inputs, rows.y, start, settings.memory / 2, settings.n_jobs).solve(rows.weight, ridge)

    coordinates = solve(seen, kernel.base_rates(seen))
    if len(tuned.searched) < len(subjects):
        coordinates = solve(learner.examples(learner.usable(subjects)), coordinates)
    return _Solution(kernel, seen, coordinates)


def _start_weighted(
    learner: Learner,
    searched: Subjects,
    search: WeightedSearch,
    nuisance: Nuisance,
    as_given: _Solution,
    rng: np.random.Generator,
) -> _Solution:
    """The kernel for the weighted sample, and a function to start from."""
    if not search.weighting.own_kernel:
        return as_given
    seen = learner.imputed_examples(nuisance.sample(searched, [1.0], rng), searched)
    kernel = Kernel.pool(learner, [fold.kernel for fold in search.folds], seen, rng)
    solver = kernel.solver(seen.inputs, seen.y, kernel.base_rates(seen), learner.plan.settings.memory / 2)
    return _Solution(kernel, seen, solver.solve(seen.weight, learner.ridge(search.judged.search.best.lam)))


def _solve_weighted(learner: Learner, sample: WeightedSample, search: WeightedSearch, start: _Solution) -> _Solution:
    settings = learner.plan.settings
    best = search.judged.search.best
    inputs = learner.inputs(sample.X)
    solver = start.kernel.solver(inputs, sample.y, start.coordinates, settings.memory / 2, settings.n_jobs)
    (coordinates,) = solve_floors(learner, solver, sample, [best.floor], best.lam)
    share = search.weighting.as_given_share
    return start._replace(coordinates=(1 - share) * coordinates + share * start.coordinates)


def _relevance(learner: Learner, solution: _Solution, schema: Schema) -> np.ndarray:
    """Each of the user's columns' share of the kernel, shape (n_columns,). A constant column has none."""
    columns = learner.column_of_group
    by_group = solution.kernel.weights.relevance(learner.terms, solution.seen.inputs)[: len(columns)]
    relevance = np.bincount(columns, by_group, len(schema.names))
    return relevance / (relevance.sum() or 1)
