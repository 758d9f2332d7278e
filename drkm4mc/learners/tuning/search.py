"""The one search: every candidate of a grid, judged on the same held-out points with the same weights."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple, Self

import numpy as np

from drkm4mc.criteria.scores import Criterion, HeldOut
from drkm4mc.learners.tuning.grid import Candidate, Grid
from drkm4mc.outcomes.outcome import Outcome


class Fold(NamedTuple):
    """Held-out points, their signed `shares`, and the `size` of their subjects."""

    held: HeldOut
    shares: np.ndarray
    size: float

    @classmethod
    def of(cls, held: HeldOut, weights: np.ndarray) -> Self:
        return cls(held, weights / weights.sum(), weights.sum())

    def scores(self, values: np.ndarray, outcome: Outcome, criterion: Criterion) -> np.ndarray:
        """A row of errors, then the criterion's rows, from values of shape (n_points, n_candidates, n_functions)."""
        errors = self.shares @ outcome.loss.errors(values, self.held.y)
        return np.vstack([errors, outcome.loss.criterion(errors, lambda: criterion(self.held, values, self.shares))])


class Search(NamedTuple):
    """The candidates, and the table of their settings and scores that becomes `cv_results_`."""

    candidates: list[Candidate]
    results: dict[str, np.ndarray]

    @classmethod
    def of(cls, grid: Grid, folds: Sequence[Fold], scores: Sequence[np.ndarray], unit: float = 1.0) -> Self:
        """Pool each fold's `scores` of all the candidates. `unit` is that of the penalties."""
        error, criterion = pooled_scores(folds, scores)
        lam, floor, sigma = np.array(grid.candidates, float).T
        results = {
            "lam": lam,
            **({"sigma": sigma} if grid.sigmas else {}),
            "min_propensity": floor,
            "criterion": criterion,
            "penalty": unit * grid.penalties(),
            "error": np.maximum(error, 0),
        }
        return cls(grid.candidates, results)

    @property
    def place(self) -> int:
        return choose_winner(self.results)

    @property
    def best(self) -> Candidate:
        return self.candidates[self.place]


def pooled_scores(folds: Sequence[Fold], scores: Sequence[np.ndarray]) -> tuple[np.ndarray, np.ndarray]:
    """Each candidate's error and criterion over all the folds."""
    total = sum(fold.size * fold.shares.sum() for fold in folds)
    error, *criterion_rows = np.tensordot([fold.size / total for fold in folds], scores, 1)
    return error, np.min(criterion_rows, axis=0)


def choose_winner(results: Mapping[str, np.ndarray]) -> int:
    """The place of the least penalised criterion. A tie goes to the smoothest, which comes first."""
    return int(np.argmin(np.round(results["criterion"] + results["penalty"], 12)))
