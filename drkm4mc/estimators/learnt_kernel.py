"""The steps that fit the default machine, whose kernel is learnt."""

from dataclasses import dataclass, replace

import numpy as np
from joblib import effective_n_jobs

from drkm4mc import constants
from drkm4mc.estimators.answers import Answers, compare_answers, error_of, pool_with_as_given
from drkm4mc.estimators.learnt_search import (
    FoldMachine,
    Judged,
    Learner,
    judge,
    learn_fold,
    solve_floors,
    try_as_given,
    try_floors,
)
from drkm4mc.estimators.machines import Machine
from drkm4mc.estimators.plan import FitPlan
from drkm4mc.machine.learnt.basis import Basis, Prior, make_basis
from drkm4mc.machine.learnt.logistic import Design, Solver
from drkm4mc.machine.learnt.terms import Steps, Terms
from drkm4mc.machine.learnt.weights import Examples, KernelWeights
from drkm4mc.missing.filling import Filling
from drkm4mc.missing.mixed import mixed_population
from drkm4mc.missing.nuisance import rows_for_models
from drkm4mc.missing.patterns import Subjects
from drkm4mc.missing.sample import WeightedSample
from drkm4mc.model.learnt_kernel import LearntKernelRule
from drkm4mc.options import check_budget, check_positive, random_streams
from drkm4mc.parallel import in_threads
from drkm4mc.tables.classes import log_odds_of
from drkm4mc.tables.labelled import LabelledRows
from drkm4mc.tables.schema import Schema
from drkm4mc.tuning.folds import can_split_a_sample, make_splits
from drkm4mc.tuning.grid import NO_FLOOR, NO_SIGMA, Axis, Grid, floor_axis, judging_floor


@dataclass(frozen=True)
class _Tuned:
    """What the folds of `searched` found. `weighted` and `answers` are None where no rows need weighting."""

    searched: Subjects
    folds: list[FoldMachine]
    as_given: Judged
    weighted: Judged | None = None
    answers: Answers | None = None


def fit(rows: LabelledRows, subjects: Subjects, class_weight: np.ndarray, plan: FitPlan) -> Machine:
    """Inputs → a kernel in each fold → λ → the floor → one basis → both answers, recalibrated."""
    sample_rng, search_rng = random_streams(plan.random_state)
    learner = _prepare(subjects, rows.schema, plan, search_rng)
    tuned = _tune(learner, subjects, rows.kept, search_rng)
    chosen = (tuned.weighted or tuned.as_given).search.best

    nuisance = plan.recipe.nuisance(subjects, sample_rng)
    population = mixed_population(nuisance.imputer, rows_for_models(subjects, sample_rng))
    sample = nuisance.sample(subjects, [chosen.floor], sample_rng, plan.progress("sampling"))

    weights = KernelWeights.geometric_mean([fold.weights for fold in tuned.folds])
    basis, prior, seen = _final_basis(learner, tuned, weights, len(learner.usable(subjects)), search_rng)
    as_given, if_complete = _fit_both_answers(learner, subjects, sample, tuned, basis, prior, seen)
    class_shift = log_odds_of(class_weight[None] / class_weight.sum())[0]
    future_gaps = plan.future_gaps if plan.recipe.method.uses_imputer else "random"
    rule = LearntKernelRule(
        filling=learner.filling,
        basis=replace(basis, scales=basis.scales.astype(float), centres=basis.centres.astype(float)),
        as_given=as_given,
        if_complete=if_complete,
        future_gaps=future_gaps,
        completion=population,
        class_shift=class_shift,
        n_jobs=plan.settings.n_jobs,
        verbose=plan.settings.label is not None,
    )
    cv_error = error_of((tuned.weighted or tuned.as_given).search.out_of_fold, class_shift)
    return Machine(
        rule=rule,
        population=population,
        sample=sample,
        chosen=chosen,
        kernel="learnt",
        sigma=None,
        route="centres",
        n_centres=len(basis.centres),
        cv_results=_all_results(tuned),
        search_rows=len(tuned.searched),
        cv_error=cv_error,
        observed_cv_error=tuned.answers.observed_error(future_gaps, class_shift) if tuned.answers else None,
        questions=tuned.answers.questions if tuned.answers and plan.recipe.method.uses_imputer else None,
        relevance=_relevance(learner, weights, seen, rows.schema),
    )


def _prepare(subjects: Subjects, schema: Schema, plan: FitPlan, rng: np.random.Generator) -> Learner:
    """Everything that needs no label. CC and WCC see only the complete rows."""
    usable = subjects if plan.recipe.method.uses_imputer else subjects.take(subjects.patterns.complete)
    modelled = rows_for_models(usable, rng)
    filling = Filling.fit(modelled.X, modelled.weight, schema)

    _, score_group = np.unique(schema.column_of[filling.used], return_inverse=True)
    n_columns = score_group.max() + 1
    n_flags = len(filling.flags.rate)
    group = np.concatenate([score_group, n_columns + np.arange(n_flags)])
    first_guess = np.repeat([1, constants.FLAG_SHARE], [n_columns, n_flags]) / n_columns
    inputs = filling(modelled.X[:: 1 + len(modelled) // constants.WARP_ROWS])
    steps = Steps.fit(inputs, np.append(filling.warping.is_graded, np.zeros(n_flags, bool)))

    n_rows = usable.effective_size
    return Learner(plan, filling, Terms(group, first_guess, steps), n_rows / usable.weight.sum(), n_rows)


def _tune(learner: Learner, subjects: Subjects, kept: np.ndarray, rng: np.random.Generator) -> _Tuned:
    plan = learner.plan
    assert plan.cv is not None
    n_jobs, most_rows, memory = _search_budget(learner, subjects)
    searched = subjects.at_most(most_rows, rng) if can_split_a_sample(plan.cv) else subjects
    splits = make_splits(plan.cv, searched, kept, rng)
    n_rows = learner.n_rows * len(searched) / len(subjects)

    if plan.lam is None:
        lams = Axis.around(1 / (2 * learner.n_rows), constants.LEARNT_LAM_DECADES)
    else:
        lams = Axis.given("lam", plan.lam, check_positive, falling=True)
    folds = list(
        in_threads(
            lambda task: learn_fold(learner, searched, task[0], lams.values, memory, task[1]),
            list(zip(splits, rng.spawn(len(splits)), strict=True)),
            n_jobs,
            plan.progress("learning the kernel"),
        )
    )
    as_given_trials = [try_as_given(learner, fold) for fold in folds]
    grid = Grid(lams, NO_SIGMA, NO_FLOOR, round(n_rows), constants.LEARNT_PENALTY_RATE)
    as_given = judge(as_given_trials, grid, plan, n_rows)
    floors = floor_axis(plan.floor, plan.recipe, subjects)
    if not plan.recipe.needs_propensity(subjects):
        return _Tuned(searched, folds, as_given)

    grid = Grid(Axis((as_given.search.best.lam,)), NO_SIGMA, floors, round(n_rows), constants.LEARNT_FLOOR_PENALTY_RATE)
    held_floor = judging_floor(plan.recipe, subjects, grid.rows)
    trials = list(
        in_threads(
            lambda task: try_floors(learner, task[0], task[0].path[as_given.place], grid, held_floor, memory, task[1]),
            list(zip(folds, rng.spawn(len(folds)), strict=True)),
            n_jobs,
            plan.progress("tuning"),
        )
    )
    pooled, share = pool_with_as_given(trials, plan.recipe.method)
    weighted = judge(pooled, grid, plan, n_rows)
    answers = compare_answers(as_given_trials, as_given, trials, weighted, share)
    return _Tuned(searched, folds, as_given, weighted, answers)


def _search_budget(learner: Learner, subjects: Subjects) -> tuple[int, int, float]:
    """The threads, the most rows, and the bytes for each thread's stored features."""
    settings = learner.plan.settings
    n_inputs = len(learner.terms.group)
    n_additive = n_inputs + len(learner.terms.steps.source)
    n_centres = learner.n_centres(len(subjects))
    n_coordinates = n_centres + min(n_additive, 2 * constants.MOST_ADDITIVE_AXES, 2 * len(subjects))
    points_per_row = learner.plan.recipe.points(subjects) / len(subjects)
    bytes_per_row = 16 * (n_centres + n_additive) + points_per_row * (16 * n_inputs + 60 * subjects.n_classes)
    fixed_bytes = 32 * n_coordinates**2 + 8 * n_coordinates * n_inputs

    least_rows = min(len(subjects), constants.SEARCH_LEAST_ROWS)
    check_budget("The learnt kernel", fixed_bytes + least_rows * bytes_per_row, settings.memory, "use fewer columns")
    affordable_rows = (settings.memory - fixed_bytes) / 2 / bytes_per_row
    usual_rows = np.clip(constants.LEARNT_SEARCH_CELLS // n_inputs, 2000, constants.LEARNT_SEARCH_ROWS)
    n_rows = int(max(least_rows, min(len(subjects), usual_rows, affordable_rows)))

    thread_bytes = fixed_bytes + n_rows * bytes_per_row
    stored_bytes = min(settings.memory / 4, 4 * n_rows * points_per_row * (n_centres + n_additive + 1))
    n_jobs = np.clip(settings.memory // (thread_bytes + stored_bytes), 1, effective_n_jobs(settings.n_jobs))
    return int(n_jobs), n_rows, stored_bytes


def _final_basis(
    learner: Learner, tuned: _Tuned, weights: KernelWeights, n_rows: int, rng: np.random.Generator
) -> tuple[Basis, Prior, Examples]:
    """The basis for a fit on `n_rows` rows, and the searched rows that it was drawn near."""
    usable = learner.usable(tuned.searched)
    seen = learner.examples(tuned.searched.take(usable))
    surprise = np.max([fold.surprise for fold in tuned.folds], axis=0)[usable]
    return *make_basis(learner.terms, weights, seen, surprise, learner.n_centres(n_rows), rng), seen


def _fit_both_answers(
    learner: Learner,
    subjects: Subjects,
    sample: WeightedSample,
    tuned: _Tuned,
    basis: Basis,
    prior: Prior,
    seen: Examples,
) -> tuple[np.ndarray, np.ndarray]:
    """The coefficients for rows as they stand, and for complete rows."""
    settings = learner.plan.settings
    lam = tuned.as_given.search.best.lam

    def solver(inputs: np.ndarray, y: np.ndarray, start: np.ndarray) -> Solver:
        return Solver(Design(basis, prior, inputs, settings.memory / 2, settings.n_jobs), y, start)

    start = Solver.base_rates(prior, seen.y, seen.weight, seen.n_classes)
    solution = solver(seen.inputs, seen.y, start).solve(seen.weight, learner.ridge(lam))
    if len(tuned.searched) < len(subjects):
        usable = learner.usable(subjects)
        every = learner.examples(subjects if len(usable) == len(subjects) else subjects.take(usable))
        solution = solver(every.inputs, every.y, solution).solve(every.weight, learner.ridge(lam))

    # What a sample's fit needed for being shrunk, a fit on more rows needs less.
    searched_share = len(tuned.searched) / len(subjects)
    unweighted = prior.to_coefficients(solution).astype(float)
    as_given = tuned.as_given.recalibration.partly(searched_share).of_coefficients(unweighted)
    if tuned.weighted is None or tuned.answers is None:
        return as_given, as_given

    floor = tuned.weighted.search.best.floor
    (corrected,) = solve_floors(learner, solver(learner.inputs(sample.X), sample.y, solution), sample, [floor], lam)
    share = tuned.answers.as_given_share
    pooled = (1 - share) * prior.to_coefficients(corrected).astype(float) + share * unweighted
    return as_given, tuned.weighted.recalibration.of_coefficients(pooled)


def _all_results(tuned: _Tuned) -> dict[str, np.ndarray]:
    """Both searches in one table. `weighted` marks the second."""
    tables = [judged.search.results for judged in (tuned.as_given, tuned.weighted) if judged]
    joined = {name: np.concatenate([table[name] for table in tables]) for name in tables[0]}
    return joined | {"weighted": np.arange(len(joined["lam"])) >= len(tables[0]["lam"])}


def _relevance(learner: Learner, weights: KernelWeights, seen: Examples, schema: Schema) -> np.ndarray:
    """Each of the user's columns' share of the kernel, shape (n_columns,). A constant column has none."""
    columns = np.unique(schema.column_of[learner.filling.used])
    relevance = np.zeros(len(schema.names))
    relevance[columns] = weights.relevance(learner.terms, seen.inputs)[: len(columns)]
    return relevance / (relevance.sum() or 1)
