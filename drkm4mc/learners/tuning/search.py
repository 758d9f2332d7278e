"""The one search: every candidate of a grid, judged on the same held-out points with the same weights."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from itertools import product
from typing import NamedTuple

import numpy as np

from drkm4mc.criteria.scores import Criterion, HeldOut, error_rate
from drkm4mc.learners.tuning.grid import Candidate, Grid
from drkm4mc.missing.subjects import Subjects
from drkm4mc.missing.weighting.sample import WeightedSample
from drkm4mc.parallel import in_threads

# From σ to held-out decision values of shape (n_points, n_floors × n_lams, n_functions).
Trial = Callable[[float], np.ndarray]


@dataclass(frozen=True)
class Fold:
    """Held-out points, their signed `shares`, the `size` of their subjects, and the machines to try on them."""

    held: HeldOut
    shares: np.ndarray
    size: float
    trial: Trial

    @classmethod
    def on_sample(cls, held: WeightedSample, floor: float, trial: Trial) -> "Fold":
        """Judge on a weighted sample, as if the rows had been complete."""
        return cls(held, held.shares(floor), held.subject_weight.sum(), trial)

    @classmethod
    def on_rows(cls, held: Subjects, trial: Trial) -> "Fold":
        """Judge on rows as they stand."""
        size = held.weight.sum()
        return cls(held, held.weight / size, size, trial)


class OutOfFold(NamedTuple):
    """One candidate's values at all held-out points.

    Attributes
    ----------
    values : ndarray of shape (n_points, n_functions)
    y : ndarray of shape (n_points,)
    shares : ndarray of shape (n_points,)
        Signed weights, class weights included.
    """

    values: np.ndarray
    y: np.ndarray
    shares: np.ndarray


@dataclass(frozen=True)
class Search:
    """The table of candidates, and the winner's out-of-fold values."""

    results: dict[str, np.ndarray]
    out_of_fold: OutOfFold

    @property
    def best(self) -> Candidate:
        place = choose_winner(self.results)
        return Candidate(*(float(self.results[name][place]) for name in ("lam", "sigma", "min_propensity")))


def choose_winner(results: Mapping[str, np.ndarray]) -> int:
    """The place of the least penalised criterion. A tie goes to the smoothest, which comes first."""
    return int(np.argmin(np.round(results["criterion"] + results["penalty"], 12)))


def search(
    folds: Sequence[Fold],
    grid: Grid,
    criterion: Criterion,
    class_weight: np.ndarray,
    n_jobs: int | None = 1,
    label: str | None = None,
) -> Search:
    """Score every candidate in `grid`. The result does not depend on `n_jobs`."""

    def judge(task: tuple[float, Fold]) -> tuple[np.ndarray, np.ndarray]:
        sigma, fold = task
        values = fold.trial(sigma)
        errors = error_rate(fold.held, values, fold.shares)
        criteria = criterion(fold.held, values, fold.shares * class_weight[fold.held.y])
        return values.astype(np.float32), np.vstack([errors, criteria])

    tasks = list(product(grid.sigmas.values, folds))
    values, scores = zip(*in_threads(judge, tasks, n_jobs, label), strict=True)
    shares = np.concatenate([fold.shares * fold.size for fold in folds])
    results = _tabulate(grid, scores, np.array([fold.size for fold in folds]) / shares.sum())

    sigma_place, column = divmod(choose_winner(results), len(grid.floors) * len(grid.lams))
    by_fold = values[sigma_place * len(folds) : (sigma_place + 1) * len(folds)]
    winning_values = np.concatenate([fold_values[:, column] for fold_values in by_fold], dtype=float)
    y = np.concatenate([fold.held.y for fold in folds])
    return Search(results, OutOfFold(winning_values, y, shares * class_weight[y]))


def _tabulate(grid: Grid, scores: Sequence[np.ndarray], fold_weight: np.ndarray) -> dict[str, np.ndarray]:
    """Pool the folds. `scores` has, for each σ and fold, a row of errors and then the criterion's rows."""
    by_sigma_and_fold = np.reshape(scores, (len(grid.sigmas), len(fold_weight), *scores[0].shape))
    pooled = np.einsum("sfkc,f->ksc", by_sigma_and_fold, fold_weight)
    error, *criterion_rows = pooled.reshape(len(pooled), -1)
    lam, sigma, floor = np.array(grid.candidates).T
    return {
        "lam": lam,
        "sigma": sigma,
        "min_propensity": floor,
        "criterion": np.min(criterion_rows, axis=0),
        "penalty": grid.penalties(),
        "error": np.clip(error, 0, 1),
    }
