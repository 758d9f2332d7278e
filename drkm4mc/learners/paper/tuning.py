"""Tuning the paper's machine. Scaling and both nuisance models are fitted once on each fold's training part."""

from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

import numpy as np
from joblib import effective_n_jobs

from drkm4mc.learners.paper.grid import lam_axis, sigma_axis
from drkm4mc.learners.paper.machine.losses import QUADRATIC
from drkm4mc.learners.paper.machine.paths import Fits, fit_paths, warn_if_unconverged
from drkm4mc.learners.paper.machine.routes import MAX_QUADPROG_POINTS, plan_route
from drkm4mc.learners.paper.machine.settings import Settings
from drkm4mc.learners.paper.plan import PaperPlan
from drkm4mc.learners.paper.preparing import fit_population, fit_scaling
from drkm4mc.learners.paper.rule import FixedKernelRule
from drkm4mc.learners.paper.search import OutOfFold, search_by_sigma
from drkm4mc.learners.tuning.folds import Split, make_splits
from drkm4mc.learners.tuning.grid import Candidate, Grid, floor_axis, judging_floor
from drkm4mc.learners.tuning.search import Fold
from drkm4mc.missing.imputation.population import Population
from drkm4mc.missing.subjects import Subjects
from drkm4mc.missing.weighting.nuisance import SEARCH_LEAST_ROWS
from drkm4mc.missing.weighting.sample import WeightedSample
from drkm4mc.outcomes.classes import Classes, classes_of
from drkm4mc.parallel import in_threads
from drkm4mc.tables.scaling import Scaling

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
    population: Population


class _FoldFit(NamedTuple):
    """A fold's machine under the winning settings, before calibration, and the table's rows that it did not see."""

    held_rows: np.ndarray
    rule: FixedKernelRule


@dataclass(frozen=True)
class Tuning:
    """The settings for the final fit and, if there was one, the search that chose them on the `searched` rows."""

    chosen: Candidate
    results: dict[str, np.ndarray] = field(default_factory=dict)
    out_of_fold: OutOfFold | None = None
    searched: Subjects | None = None
    folds: tuple[_FoldFit, ...] = ()


def make_grid(subjects: Subjects, scaled: np.ndarray, plan: PaperPlan) -> Grid:
    """The user's candidates or the default ones, which follow the number of rows and the `scaled` columns."""
    kernel = plan.settings.kernel
    rows = min(plan.recipe.learning_rows(subjects), rows_worth(subjects))
    variance = _total_variance(scaled)
    return Grid(
        lams=lam_axis(plan.lam, kernel, plan.settings.loss, rows, variance),
        sigmas=sigma_axis(plan.sigma, kernel, variance),
        floors=floor_axis(plan.floor, plan.recipe, subjects),
        rows=rows,
    )


def rows_worth(subjects: Subjects) -> int:
    """The rows, but no more than twice their effective number, which uneven weights and clusters make small."""
    return min(len(subjects), int(np.ceil(2 * subjects.effective_size)))


def tune(subjects: Subjects, grid: Grid, plan: PaperPlan, rng: np.random.Generator) -> Tuning:
    """Choose λ, σ and the floor by cross-validation, on a sample of the rows if they are many."""
    if plan.folding is None:
        if len(grid.candidates) > 1:
            raise ValueError("cv=None cannot choose among candidates. Fix lam, sigma and min_propensity, or set cv.")
        return Tuning(grid.candidates[0])

    classes = classes_of(subjects)
    settings, most_points = _search_settings(plan.settings)
    n_problems = len(grid.floors) * len(grid.lams) * classes.loss.n_functions
    most_rows = _search_rows(subjects, plan, most_points, n_problems * len(grid.sigma_values))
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

    def trial(fold: int, sigma: float | None) -> np.ndarray:
        train, held = parts[fold].train, parts[fold].held
        weights = np.array([train.shares(floor) for floor in search_grid.floors.values]) * classes.weight[train.y]
        fits = fit_paths(train.X, classes.signs(train.y), weights, search_grid.lams.values, sigma, settings)
        gaps.append(fits.gap)
        values = fits.functions(held.X, dtype=fits.dtype)
        return values.reshape(len(held.y), len(weights) * len(search_grid.lams), classes.loss.n_functions)

    def refit(part: _FoldSamples) -> _FoldFit:
        functions = fit_machine(part.train, search.best, classes, settings).functions
        return _FoldFit(part.held_rows, FixedKernelRule.of(part.scaling, functions, part.population, classes, settings))

    parts = list(in_threads(prepare, list(zip(splits, rng.spawn(len(splits)), strict=True)), n_jobs))
    folds = [Fold(part.held, part.held.shares(held_floor), part.held.subject_weight.sum()) for part in parts]
    label = plan.progress("tuning")
    search, out_of_fold = search_by_sigma(folds, trial, search_grid, plan.criterion, classes, n_jobs, label)
    warn_if_unconverged(max(gaps), settings.tol)
    refits = tuple(in_threads(refit, parts, n_jobs))
    return Tuning(grid.carry_over(search.best, share), search.results, out_of_fold, searched, refits)


def fit_machine(sample: WeightedSample, chosen: Candidate, classes: Classes, settings: Settings) -> Fits:
    weights = sample.shares(chosen.floor) * classes.weight[sample.y]
    fits = fit_paths(sample.X, classes.signs(sample.y), weights[None], [chosen.lam], chosen.sigma, settings)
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


def _search_rows(subjects: Subjects, plan: PaperPlan, most_points: int, values_per_point: int) -> int:
    """The most rows whose folds' samples and held-out values fit the other half of the memory."""
    n_points = plan.recipe.points(subjects)
    bytes_per_point = 5 * plan.recipe.memory(subjects) / n_points + 4.0 * values_per_point
    most_points = min(most_points, int(plan.settings.memory / 2 / bytes_per_point))
    return max(SEARCH_LEAST_ROWS, len(subjects) * most_points // n_points)


def _fold_samples(
    subjects: Subjects, split: Split, rng: np.random.Generator, plan: PaperPlan, grid: Grid, held_floor: float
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
    return _FoldSamples(*samples, held.row, scaling, fit_population(nuisance, train))
