"""Tuning and fitting the paper's machine, whose kernel is Gaussian or linear.

Folds split subjects. Scaling and both nuisance models are fitted once on each fold's training part.
"""

from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np
from joblib import effective_n_jobs

from drkm4mc.learners.paper.calibration import fit_slopes
from drkm4mc.learners.paper.machine.kernels import Expansion
from drkm4mc.learners.paper.machine.losses import QUADRATIC
from drkm4mc.learners.paper.machine.paths import Fits, fit_paths, warn_if_unconverged
from drkm4mc.learners.paper.machine.routes import MAX_QUADPROG_POINTS
from drkm4mc.learners.paper.machine.routes import plan as plan_route
from drkm4mc.learners.paper.machine.settings import Settings
from drkm4mc.learners.paper.rule import FixedKernelRule
from drkm4mc.learners.plan import FitPlan
from drkm4mc.learners.result import FoldModel, LearnerFit
from drkm4mc.learners.small_classes import describing_large_classes, find_small_classes, predicting_large_classes
from drkm4mc.learners.tuning.folds import Split, make_splits
from drkm4mc.learners.tuning.grid import Candidate, Grid, floor_axis, judging_floor, lam_axis, sigma_axis
from drkm4mc.learners.tuning.search import Fold, Search, search
from drkm4mc.missing.imputation.imputers import MAX_DENSE_COLUMNS
from drkm4mc.missing.imputation.lone_cells import hide_lone_cells, hide_outliers
from drkm4mc.missing.imputation.mixed import MixedPopulation, mixed_population
from drkm4mc.missing.imputation.normal import NormalImputer, fit_normals
from drkm4mc.missing.imputation.population import Completion, NormalPopulation
from drkm4mc.missing.subjects import Subjects
from drkm4mc.missing.weighting.nuisance import SEARCH_LEAST_ROWS, Nuisance, rows_for_models
from drkm4mc.missing.weighting.sample import WeightedSample
from drkm4mc.outcomes.labelled import LabelledRows
from drkm4mc.outcomes.one_vs_rest import count_functions, signs
from drkm4mc.outcomes.recalibration import Recalibration
from drkm4mc.parallel import in_threads
from drkm4mc.tables.scaling import Scaling
from drkm4mc.tables.warping import has_two_values

SEARCH_TOL = 1e-3  # ranking candidates needs less precision than the final fit
SEARCH_RANK = 150  # Nyström features in a search with the quadratic loss: time against fine shapes
SEARCH_POINTS_LOW_RANK = 60_000  # a larger table is searched on a sample of its rows: time against noise
SEARCH_POINTS_EXACT = 12_000  # the same where each candidate needs an exact solve


class _FoldSamples(NamedTuple):
    """The scaled samples of a fold's two parts, from models that saw only the training part."""

    train: WeightedSample
    held: WeightedSample
    held_rows: np.ndarray
    scaling: Scaling
    population: NormalPopulation | MixedPopulation


class _FoldFit(NamedTuple):
    """A fold's machine under the winning settings, before calibration, and the table's rows that it did not see."""

    held_rows: np.ndarray
    rule: FixedKernelRule


@dataclass(frozen=True)
class Tuning:
    """The settings for the final fit and, if there was one, the search that chose them on the `searched` rows."""

    chosen: Candidate
    search: Search | None = None
    searched: Subjects | None = None
    folds: tuple[_FoldFit, ...] = ()


class _Calibration(NamedTuple):
    """The `slopes` of a rule, and any correction that goes into its function instead."""

    slopes: np.ndarray | None
    of_function: Recalibration | None = None

    def __call__(self, rule: FixedKernelRule) -> FixedKernelRule:
        function = rule.function
        if self.of_function:
            coef = self.of_function.slope * function.coef
            function = replace(function, coef=coef, intercept=self.of_function(function.intercept))
        return replace(rule, function=function, slopes=self.slopes)


def fit(
    rows: LabelledRows, subjects: Subjects, class_weight: np.ndarray, plan: FitPlan, streams: list[np.random.Generator]
) -> LearnerFit:
    """Nuisance models → scaling → search → weighted sample → kernel machine → calibration."""
    plan_route(plan.recipe.points(subjects), subjects.X.shape[1], plan.settings)  # refuses now what it would later
    sample_rng, search_rng = streams
    nuisance = plan.recipe.nuisance(subjects, sample_rng)
    modelled = rows_for_models(subjects, search_rng, plan.settings.memory)
    scaling = fit_scaling(modelled, plan)
    grid = make_grid(subjects, scaling(modelled.X), plan)
    tuned = tune(subjects, grid, class_weight, plan, search_rng)
    sample = nuisance.sample(subjects, [tuned.chosen.floor], sample_rng, plan.progress("sampling"))
    scaling(sample.X, out=sample.X)
    fits = fit_machine(sample, tuned.chosen, class_weight, plan.settings)

    is_small = find_small_classes(np.bincount(subjects.y))
    population = _population(nuisance, modelled, plan.holds_rows)
    if not plan.holds_rows:
        population = describing_large_classes(population, is_small)
    calibrate = _fit_calibration(tuned, plan)

    def finished(rule: FixedKernelRule) -> FixedKernelRule:
        return predicting_large_classes(calibrate(rule), is_small, subjects.class_shares)

    rule = finished(_rule(scaling, fits.functions, population, class_weight, plan.settings))
    if not plan.holds_rows:
        rule = _in_the_users_units(rule, Scaling.fit(hide_outliers(modelled.X)).centre)
    fold_rules = ((fold.held_rows, finished(fold.rule)) for fold in tuned.folds)
    return LearnerFit(
        rule=rule,
        population=population,
        sample=sample,
        chosen=tuned.chosen,
        kernel=fits.functions.kernel.name,
        sigma=fits.functions.kernel.sigma,
        route=fits.route.name,
        n_centres=len(fits.functions.centres),
        cv_results=tuned.search.results if tuned.search else {},
        searched=tuned.searched,
        fold_models={"random": [FoldModel(held, own, own.probabilities) for held, own in fold_rules]},
        unskewed=[name for name, power in zip(rows.schema.encoded_names, scaling.power, strict=True) if power != 1],
    )


def _rule(
    scaling: Scaling,
    function: Expansion,
    population: NormalPopulation | MixedPopulation,
    class_weight: np.ndarray,
    settings: Settings,
) -> FixedKernelRule:
    completion = _with_class_weights(population, class_weight)
    return FixedKernelRule(scaling, function, completion, None, settings.n_jobs, verbose=settings.label is not None)


def _fit_calibration(tuned: Tuning, plan: FitPlan) -> _Calibration:
    """People publish a logistic regression's equation, so there the calibration must be part of it."""
    if tuned.search is None or tuned.searched is None:
        return _Calibration(None)
    worth = _worth(tuned.searched)
    if plan.settings.kernel.is_linear and plan.loss_name == "logistic":
        return _Calibration(np.ones(2), Recalibration.fit(*tuned.search.out_of_fold, worth))
    return _Calibration(fit_slopes(*tuned.search.out_of_fold, worth))


def _population(nuisance: Nuisance, subjects: Subjects, holds_rows: bool = True) -> NormalPopulation | MixedPopulation:
    """The normal model of each class, which the normal imputer has already fitted, if the table is not too wide.

    Unless the machine `holds_rows` anyway, the cells that would show a row are left out of it.
    """
    imputer = nuisance.imputer
    X = subjects.X
    if X.shape[1] > MAX_DENSE_COLUMNS:
        return mixed_population(imputer, subjects)
    shown = X if holds_rows else hide_outliers(hide_lone_cells(X, subjects.y, subjects.categories))
    if shown is X and type(imputer) is NormalImputer and len(imputer.normals_.prior) == subjects.n_classes:
        normals = imputer.normals_
    else:
        normals = fit_normals(shown, subjects.y, subjects.n_classes, subjects.weight)

    is_number = np.ones(X.shape[1], bool)
    for span in subjects.categories:
        is_number[span] = False
    low, high = np.fmin.reduce(X, axis=0), np.fmax.reduce(X, axis=0)
    columns = np.flatnonzero(is_number & has_two_values(X) & (low < high)).tolist()
    return NormalPopulation(normals, subjects.categories, {column: (low[column], high[column]) for column in columns})


def _in_the_users_units(rule: FixedKernelRule, centre: np.ndarray) -> FixedKernelRule:
    """A linear function about another `centre`, without the means and spreads from which an outlier can be read."""
    coef = rule.function.coef / rule.scaling.spread[:, None]
    intercept = rule.function.intercept + (centre - rule.scaling.centre) @ coef
    function = replace(rule.function, coef=coef, intercept=intercept)
    return replace(rule, scaling=Scaling.linear(centre, np.ones(len(centre))), function=function)


def _with_class_weights(population: NormalPopulation | MixedPopulation, class_weight: np.ndarray) -> Completion:
    """The population in which the classes have their weighted shares, as the machine takes them to."""
    if np.ptp(class_weight) == 0:
        return population
    shares = population.normals.prior * class_weight
    normals: Any = replace(population.normals, prior=shares / shares.sum())
    return replace(population, normals=normals)


def fit_scaling(subjects: Subjects, plan: FitPlan) -> Scaling:
    n_columns = subjects.X.shape[1]
    if not plan.standardize:
        return Scaling.linear(np.zeros(n_columns), np.ones(n_columns))
    if not plan.recipe.method.uses_propensity:
        subjects = subjects.take(subjects.patterns.complete)
    unskew = plan.unskew and not plan.settings.kernel.is_linear
    return Scaling.fit(subjects.X, subjects.weight, subjects.categories, unskew)


def make_grid(subjects: Subjects, scaled: np.ndarray, plan: FitPlan) -> Grid:
    """The user's candidates or the default ones, which follow the number of rows and the `scaled` columns."""
    kernel = plan.settings.kernel
    rows = min(plan.recipe.learning_rows(subjects), _worth(subjects))
    variance = _total_variance(scaled)
    return Grid(
        lams=lam_axis(plan.lam, kernel, plan.settings.loss, rows, variance),
        sigmas=sigma_axis(plan.sigma, kernel, variance),
        floors=floor_axis(plan.floor, plan.recipe, subjects),
        rows=rows,
    )


def _worth(subjects: Subjects) -> int:
    """The rows, but no more than twice their effective number, which uneven weights and clusters make small."""
    return min(len(subjects), int(np.ceil(2 * subjects.effective_size)))


def tune(subjects: Subjects, grid: Grid, class_weight: np.ndarray, plan: FitPlan, rng: np.random.Generator) -> Tuning:
    """Choose λ, σ and the floor by cross-validation, on a sample of the rows if they are many."""
    if plan.folding is None:
        if len(grid.candidates) > 1:
            raise ValueError("cv=None cannot choose among candidates. Fix lam, sigma and min_propensity, or set cv.")
        return Tuning(grid.candidates[0])

    settings, most_points = _search_settings(plan.settings)
    n_problems = len(grid.floors) * len(grid.lams) * count_functions(subjects.n_classes)
    most_rows = _search_rows(subjects, plan, most_points, n_problems * len(grid.sigmas))
    searched = plan.recipe.rows_to_search(subjects, most_rows, rng)
    share = plan.recipe.learning_rows(searched) / plan.recipe.learning_rows(subjects)
    search_grid = grid.for_share(share)
    held_floor = judging_floor(plan.recipe, subjects, grid.rows)
    splits = make_splits(plan.folding, searched, rng)

    route = plan_route(plan.recipe.points(searched), subjects.X.shape[1], settings, n_problems, 8)
    n_jobs = int(max(1, min(effective_n_jobs(plan.settings.n_jobs), settings.memory // route.memory)))
    gaps: list[float] = []

    def prepare(task: tuple[Split, Any]) -> _FoldSamples:
        return _fold_samples(searched, *task, plan, search_grid, held_floor)

    def searchable(part: _FoldSamples) -> Fold:
        train, held = part.train, part.held

        def trial(sigma: float) -> np.ndarray:
            weights = np.array([train.shares(floor) for floor in search_grid.floors.values]) * class_weight[train.y]
            labels = signs(train.y, subjects.n_classes)
            fits = fit_paths(train.X, labels, weights, search_grid.lams.values, sigma, settings)
            gaps.append(fits.gap)
            values = fits.functions(held.X, dtype=fits.dtype)
            return values.reshape(len(held.y), len(weights) * len(search_grid.lams), len(labels))

        return Fold.on_sample(held, held_floor, trial)

    def refit(part: _FoldSamples) -> _FoldFit:
        functions = fit_machine(part.train, found.best, class_weight, settings).functions
        return _FoldFit(part.held_rows, _rule(part.scaling, functions, part.population, class_weight, settings))

    parts = list(in_threads(prepare, list(zip(splits, rng.spawn(len(splits)), strict=True)), n_jobs))
    folds = [searchable(part) for part in parts]
    found = search(folds, search_grid, plan.criterion, class_weight, n_jobs, plan.progress("tuning"))
    warn_if_unconverged(max(gaps), settings.tol)
    return Tuning(grid.carry_over(found.best, share), found, searched, tuple(in_threads(refit, parts, n_jobs)))


def fit_machine(sample: WeightedSample, chosen: Candidate, class_weight: np.ndarray, settings: Settings) -> Fits:
    weights = sample.shares(chosen.floor) * class_weight[sample.y]
    labels = signs(sample.y, len(class_weight))
    fits = fit_paths(sample.X, labels, weights[None], [chosen.lam], chosen.sigma, settings)
    warn_if_unconverged(fits.gap, settings.tol)
    return fits


def _total_variance(scaled: np.ndarray) -> float:
    observed = scaled[:, ~np.isnan(scaled).all(axis=0)]
    with np.errstate(over="ignore"):
        variance = float(np.nanvar(observed, axis=0).sum())
    if not variance < 1e200:
        raise ValueError("The features are too large to square. Rescale them, or leave standardize=True.")
    return variance if variance > 1e-200 else 1.0


def _search_settings(final: Settings) -> tuple[Settings, int]:
    """How the search solves its many problems, in half of the memory, and the most points that it takes."""
    settings = replace(final, tol=max(final.tol, SEARCH_TOL), memory=final.memory / 2, n_jobs=1, label=None)
    if settings.solver == "quadprog":
        return settings, MAX_QUADPROG_POINTS
    if settings.kernel.is_linear:
        return settings, SEARCH_POINTS_LOW_RANK
    if settings.loss.kind == QUADRATIC and settings.solver in ("auto", "nystroem"):
        rank = min(settings.rank or SEARCH_RANK, 2 * SEARCH_RANK)
        return replace(settings, rank=rank), SEARCH_POINTS_LOW_RANK
    return settings, SEARCH_POINTS_EXACT


def _search_rows(subjects: Subjects, plan: FitPlan, most_points: int, values_per_point: int) -> int:
    """The most rows whose folds' samples and held-out values fit the other half of the memory."""
    n_points = plan.recipe.points(subjects)
    bytes_per_point = 5 * plan.recipe.memory(subjects) / n_points + 4.0 * values_per_point
    most_points = min(most_points, int(plan.settings.memory / 2 / bytes_per_point))
    return max(SEARCH_LEAST_ROWS, len(subjects) * most_points // n_points)


def _fold_samples(
    subjects: Subjects, split: Split, rng: np.random.Generator, plan: FitPlan, grid: Grid, held_floor: float
) -> _FoldSamples:
    train = subjects.take(split.train)
    held = subjects.take(split.held)
    if plan.recipe.points(train) == 0 or len(held) == 0:
        raise ValueError("A fold has no usable training rows or no held-out rows. Use other folds, such as cv=5.")
    nuisance = plan.recipe.nuisance(train, rng)
    scaling = fit_scaling(train, plan)
    samples = nuisance.sample(train, grid.floors.values, rng), nuisance.sample(held, [held_floor], rng)
    for sample in samples:
        scaling(sample.X, out=sample.X)
    return _FoldSamples(*samples, held.row, scaling, _population(nuisance, train))
