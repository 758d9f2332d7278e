"""The steps that fit the default machine."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from drkm4mc.estimators.learnt.answers import compare_answers, fold_models
from drkm4mc.estimators.learnt.folds import Kernel, solve_floors
from drkm4mc.estimators.learnt.learner import Learner, prepare
from drkm4mc.estimators.learnt.screening import flags_to_hear
from drkm4mc.estimators.learnt.tuning import Tuned, WeightedSearch, tune
from drkm4mc.estimators.machines import Machine
from drkm4mc.estimators.plan import FitPlan
from drkm4mc.machine.learnt.basis import LearntFunction
from drkm4mc.machine.learnt.weights import Examples
from drkm4mc.missing.flags import Flags
from drkm4mc.missing.mixed import mixed_population
from drkm4mc.missing.nuisance import Nuisance, rows_for_models
from drkm4mc.missing.patterns import Subjects
from drkm4mc.missing.sample import WeightedSample
from drkm4mc.model.learnt_kernel import LearntKernelRule
from drkm4mc.model.questions import choose
from drkm4mc.model.small_classes import describing_large_classes, find_small_classes, predicting_large_classes
from drkm4mc.options import Question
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
        return self.kernel.function(self.coordinates, recalibration)

    def relevance(self, learner: Learner) -> np.ndarray:
        """The kernel's variance from each column's values, then from each flag; shape (n_groups,)."""
        return self.kernel.weights.relevance(learner.terms, self.seen.inputs)


def fit(
    rows: LabelledRows, subjects: Subjects, class_weight: np.ndarray, plan: FitPlan, streams: list[np.random.Generator]
) -> Machine:
    """Inputs → searches → weighted sample → the answer as given → the answer for complete rows."""
    sample_rng, search_rng = streams
    learner = prepare(subjects, rows.schema, plan, search_rng)
    tuned = tune(learner, subjects, search_rng)
    chosen = tuned.if_complete.search.best
    filling_in_folds = learner.filling
    learner = learner.hearing(flags_to_hear(learner, tuned))

    nuisance = plan.recipe.nuisance(subjects, sample_rng)
    modelled = rows_for_models(subjects, sample_rng, plan.settings.memory)
    is_small = find_small_classes(np.bincount(subjects.y))
    population = describing_large_classes(mixed_population(nuisance.imputer, modelled), is_small)
    sample = nuisance.sample(subjects, [chosen.floor], sample_rng, plan.progress("sampling"))

    as_given = _solve_as_given(learner, subjects, tuned, search_rng)
    if_complete = as_given
    if tuned.weighted:
        start = _start_weighted(learner, tuned.searched, tuned.weighted, nuisance, as_given, search_rng)
        if_complete = _solve_weighted(learner, sample, tuned.weighted, start)

    can_choose = plan.recipe.method.uses_imputer
    questions = compare_answers(tuned) if tuned.weighted and can_choose else None
    flags = learner.filling.flags
    by_value, by_flag = _relevance(learner, as_given, rows.schema)
    ranked_flags = flags.ranked(by_value[rows.schema.column_of], by_flag, np.isnan(modelled.X))
    relevance: dict[Question, np.ndarray] = {"random": _shares(_relevance(learner, if_complete, rows.schema)[0])}
    if can_choose:
        relevance["same"] = _shares(by_value + _by_column(by_flag, ranked_flags, rows.schema))

    # What a fit on a sample of the rows needed for being shrunk, a fit on all of them needs less.
    rule = LearntKernelRule(
        filling=replace(learner.filling, flags=ranked_flags),
        as_given=as_given.function(tuned.as_given.recalibration.partly(tuned.share)),
        if_complete=if_complete.function(tuned.if_complete.recalibration.partly(1 if tuned.weighted else tuned.share)),
        future_gaps=choose(plan.future_gaps, questions),
        relevance_by_question=relevance,
        completion=population,
        class_shift=log_odds_of(class_weight[None] / class_weight.sum())[0],
        n_jobs=plan.settings.n_jobs,
        verbose=plan.settings.label is not None,
    )
    return Machine(
        rule=predicting_large_classes(rule, is_small, subjects.class_shares),
        population=population,
        sample=sample,
        chosen=chosen,
        kernel="learnt",
        sigma=None,
        route="centres",
        n_centres=len(rule.if_complete.basis.centres),
        cv_results=tuned.results,
        searched=tuned.searched,
        fold_models=fold_models(tuned, replace(rule, filling=filling_in_folds), can_choose, is_small),
        questions=questions,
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
    return start._replace(coordinates=search.weighting.blend(coordinates, start.coordinates))


def _relevance(learner: Learner, solution: _Solution, schema: Schema) -> tuple[np.ndarray, np.ndarray]:
    """Of the values in each of the user's columns, shape (n_columns,), and of each flag, shape (n_flags,)."""
    columns = learner.column_of_group
    by_group, by_flag = np.split(solution.relevance(learner), [len(columns)])
    return np.bincount(columns, by_group, len(schema.names)), by_flag


def _by_column(by_flag: np.ndarray, flags: Flags, schema: Schema) -> np.ndarray:
    """Each flag's relevance, shared among the user's columns that raise it; shape (n_columns,)."""
    first_encoded = np.array([span.start for span in schema.spans])
    columns = np.flatnonzero(flags.raises_flag[first_encoded])
    flag = flags.flag_of[first_encoded[columns]]
    return np.bincount(columns, by_flag[flag] / np.bincount(flag)[flag], len(schema.names))


def _shares(relevance: np.ndarray) -> np.ndarray:
    return relevance / (relevance.sum() or 1)
