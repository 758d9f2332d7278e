"""Searching a grid one σ at a time, since all the other candidates share its kernel matrix."""

from collections.abc import Callable, Sequence
from itertools import product
from typing import NamedTuple

import numpy as np

from drkm4mc.criteria.scores import Criterion, HeldOut
from drkm4mc.learners.tuning.grid import Grid
from drkm4mc.learners.tuning.search import Fold, Search
from drkm4mc.outcomes.classes import Classes
from drkm4mc.parallel import in_threads

# From a fold's number and σ to held-out decision values of shape (n_points, n_floors × n_lams, n_functions).
Trial = Callable[[int, float | None], np.ndarray]


class OutOfFold(NamedTuple):
    """The winner's values at all held-out points, their classes, and their signed shares with the class weights."""

    values: np.ndarray
    y: np.ndarray
    shares: np.ndarray


def search_by_sigma(
    folds: Sequence[Fold],
    trial: Trial,
    grid: Grid,
    criterion: Criterion,
    classes: Classes,
    n_jobs: int | None = 1,
    label: str | None = None,
) -> tuple[Search, OutOfFold]:
    """Score every candidate in `grid`. The result does not depend on `n_jobs`."""

    def weighted_criterion(held: HeldOut, values: np.ndarray, shares: np.ndarray) -> np.ndarray:
        return criterion(held, values, shares * classes.weight[held.y])

    def judge(task: tuple[float | None, int]) -> tuple[np.ndarray, np.ndarray]:
        sigma, fold = task
        values = trial(fold, sigma)
        return values.astype(np.float32), folds[fold].scores(values, classes, weighted_criterion)

    n_folds = len(folds)
    tasks = list(product(grid.sigma_values, range(n_folds)))
    values, scores = zip(*in_threads(judge, tasks, n_jobs, label), strict=True)
    search = Search.of(grid, folds, [np.hstack(scores[fold::n_folds]) for fold in range(n_folds)])

    sigma_place, column = divmod(search.place, len(grid.floors) * len(grid.lams))
    by_fold = values[sigma_place * n_folds : (sigma_place + 1) * n_folds]
    winning_values = np.concatenate([own[:, column] for own in by_fold], dtype=float)
    y = np.concatenate([fold.held.y for fold in folds])
    shares = np.concatenate([fold.shares * fold.size for fold in folds])
    return search, OutOfFold(winning_values, y, shares * classes.weight[y])
