"""Cross-validated choice of λ, σ and the propensity floor.

Folds split subjects. Scaling and both nuisance models are fitted once on each fold's training part, and
every candidate is judged on the same held-out sample with the same weights.
"""

from dataclasses import dataclass, replace
from itertools import product
from numbers import Integral
from typing import Any

import numpy as np
from joblib import Parallel, delayed, effective_n_jobs
from sklearn.model_selection import check_cv

from drkm4mc.criteria import Criterion, error_rate
from drkm4mc.machine.fitting import fit_paths, warn_if_unconverged
from drkm4mc.machine.losses import QUADRATIC
from drkm4mc.machine.routes import MAX_QUADPROG_POINTS, plan
from drkm4mc.machine.settings import Settings
from drkm4mc.missing.patterns import Subjects
from drkm4mc.missing.recipe import Recipe, scaled_sample
from drkm4mc.missing.sample import WeightedSample
from drkm4mc.options import check_count
from drkm4mc.parallel import single_threaded_blas, with_progress
from drkm4mc.tables.classes import signs
from drkm4mc.tuning.grid import Grid

SEARCH_TOL = 1e-3  # ranking candidates needs less precision than the final fit
SEARCH_RANK = 150  # Nyström features in a search with the quadratic loss
MAX_LOW_RANK_POINTS, MAX_EXACT_POINTS = 60_000, 12_000  # a larger table is searched on a sample of its rows

Splits = list[tuple[np.ndarray, np.ndarray]]


@dataclass(frozen=True)
class Search:
    """The table of candidates, the best one's place in it, and its out-of-fold decision values."""

    results: dict[str, np.ndarray]
    best: int
    rows: int
    values: np.ndarray
    y: np.ndarray
    shares: np.ndarray


def make_splits(cv: Any, subjects: Subjects, kept: np.ndarray, rng: np.random.Generator) -> Splits:
    """Training and held-out row numbers. `kept` marks which of the user's rows are among the subjects."""
    if isinstance(cv, Integral):
        folds = min(check_count("cv", cv, 2), len(subjects))
        fold = np.empty(len(subjects), int)
        fold[subjects.shuffled_strata(rng)] = np.arange(len(subjects)) % folds
        return [(np.flatnonzero(fold != k), np.flatnonzero(fold == k)) for k in range(folds)]
    splitter = check_cv(cv)
    if hasattr(cv, "split"):
        return list(splitter.split(subjects.X, subjects.y))
    place = np.cumsum(kept) - 1
    parts = [[np.arange(len(kept))[rows] for rows in split] for split in splitter.split()]
    return [(place[train[kept[train]]], place[held[kept[held]]]) for train, held in parts]


def _search_settings(settings: Settings) -> tuple[Settings, int]:
    """How the search solves its many problems, and the most points that it takes."""
    settings = replace(settings, tol=max(settings.tol, SEARCH_TOL), n_jobs=1, label=None)
    if settings.solver == "quadprog":
        return settings, MAX_QUADPROG_POINTS
    if settings.kernel.is_linear:
        return settings, MAX_LOW_RANK_POINTS
    if settings.loss.kind == QUADRATIC and settings.solver in ("auto", "nystroem"):
        return replace(settings, rank=min(settings.rank or SEARCH_RANK, 2 * SEARCH_RANK)), MAX_LOW_RANK_POINTS
    return settings, MAX_EXACT_POINTS


def _prepare(
    subjects: Subjects, split: tuple[np.ndarray, np.ndarray], recipe: Recipe, grid: Grid, rng: np.random.Generator
) -> tuple[WeightedSample, WeightedSample]:
    train, held = subjects.take(split[0]), subjects.take(split[1])
    if recipe.points(train) == 0 or len(held) == 0:
        raise ValueError("A fold has no usable training rows or no held-out rows. Use other folds, such as cv=5.")
    with single_threaded_blas():
        nuisance, scaling = recipe.nuisance(train, rng), recipe.scaling(train)
        return (
            scaled_sample(nuisance, scaling, train, grid.floors, rng),
            scaled_sample(nuisance, scaling, held, [grid.judging_floor], rng),
        )


def _try_sigma(
    train: WeightedSample,
    held: WeightedSample,
    class_weight: np.ndarray,
    grid: Grid,
    sigma: float,
    settings: Settings,
    criterion: Criterion,
) -> tuple[np.ndarray, np.ndarray, float]:
    """Held-out values by point, candidate and function; each candidate's error and criterion; the worst gap."""
    with single_threaded_blas():
        weights = np.array([train.shares(floor) for floor in grid.floors]) * class_weight[train.y]
        labels = signs(train.y, len(class_weight))
        fits = fit_paths(train.X, labels, weights, grid.lams, sigma, settings)
        values = fits.functions(held.X, dtype=fits.dtype)
        values = values.reshape(len(held.y), len(grid.floors) * len(grid.lams), len(labels))
        shares = held.shares(grid.judging_floor)
        scores = np.vstack([error_rate(held, values, shares), criterion(held, values, shares * class_weight[held.y])])
    return values.astype(np.float32), scores, fits.gap


def search(
    subjects: Subjects,
    cv: Any,
    kept: np.ndarray,
    recipe: Recipe,
    grid: Grid,
    settings: Settings,
    criterion: Criterion,
    class_weight: np.ndarray,
    rng: np.random.Generator,
) -> Search:
    """Score every candidate in `grid`. The result does not depend on `settings.n_jobs`."""
    inner, most_points = _search_settings(settings)
    candidates = len(grid.floors) * len(grid.lams) * (subjects.n_classes if subjects.n_classes > 2 else 1)
    # The folds' samples and held-out values take at most half of the budget.
    per_point = 5 * recipe.memory(subjects) / recipe.points(subjects) + 4.0 * candidates * len(grid.sigmas)
    most_points = min(most_points, int(settings.memory / 2 / per_point))
    n = len(subjects)
    if isinstance(cv, Integral) or hasattr(cv, "split"):
        subjects = subjects.at_most(max(100, n * most_points // recipe.points(subjects)), rng)
    grid, splits = grid.for_share(len(subjects) / n), make_splits(cv, subjects, kept, rng)

    inner = replace(inner, memory=settings.memory / 2)
    route = plan(recipe.points(subjects), subjects.X.shape[1], inner, candidates, 8)
    n_jobs = int(max(1, min(effective_n_jobs(settings.n_jobs), inner.memory // route.memory)))
    with Parallel(n_jobs=n_jobs, prefer="threads", return_as="generator") as run:
        seeded = zip(splits, rng.spawn(len(splits)), strict=True)
        folds = list(run(delayed(_prepare)(subjects, split, recipe, grid, own) for split, own in seeded))
        tasks = list(product(grid.sigmas, folds))
        done = run(delayed(_try_sigma)(*fold, class_weight, grid, sigma, inner, criterion) for sigma, fold in tasks)
        values, scores, gaps = zip(*with_progress(done, len(tasks), settings.label and "tuning"), strict=True)
    warn_if_unconverged(max(gaps), inner.tol)

    size = np.array([held.subject_weight.sum() for _, held in folds])
    shares = [held.shares(grid.judging_floor) * part for (_, held), part in zip(folds, size, strict=True)]
    y, pooled = np.concatenate([held.y for _, held in folds]), np.concatenate(shares)
    by_fold = np.reshape(scores, (len(grid.sigmas), len(folds), *scores[0].shape))
    error, *variants = np.einsum("sfkc,f->ksc", by_fold, size / pooled.sum()).reshape(-1, grid.size)
    score = np.min(variants, axis=0)
    sigma, floor, lam = np.array(list(product(grid.sigmas, grid.floors, grid.lams))).T
    penalty = grid.penalty(lam, sigma, floor)
    results = {"lam": lam, "sigma": sigma, "min_propensity": floor, "criterion": score, "penalty": penalty}
    results["error"] = np.clip(error, 0, 1)
    best = int(np.argmin(np.round(score + penalty, 12)))  # a tie goes to the smoothest
    which, column = divmod(best, by_fold.shape[-1])
    chosen = [part[:, column] for part in values[which * len(folds) : (which + 1) * len(folds)]]
    return Search(results, best, len(subjects), np.concatenate(chosen, dtype=float), y, pooled * class_weight[y])
