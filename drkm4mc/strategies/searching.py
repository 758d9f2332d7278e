"""Strategies with a machine of their own, whose λ and σ are chosen on held-out rows as they stand."""

from collections.abc import Callable, Sequence
from itertools import product
from typing import Any

import numpy as np

from drkm4mc.criteria import brier
from drkm4mc.missing.patterns import Subjects
from drkm4mc.options import check_positive
from drkm4mc.strategies.base import Strategy
from drkm4mc.tuning.grid import grid_values
from drkm4mc.tuning.search import make_splits

Path = Callable[[np.ndarray], np.ndarray]  # from encoded rows to values by row, λ and function


class Searching(Strategy):
    """`lam` is the λ of λ‖f‖² + the mean hinge loss on standardised columns: a number, a list, or None for
    the default grid."""

    lam: Any
    cv: Any

    def _path(self, subjects: Subjects, lams: Sequence[float], sigma: float | None) -> Path:
        raise NotImplementedError

    def _sigmas(self, p: int) -> Sequence[float | None]:
        """The candidates for σ; None alone for a linear machine."""
        return [None]

    def _fit(self, subjects: Subjects, rng: np.random.Generator) -> None:
        n, p = subjects.X.shape
        sigmas = self._sigmas(p)
        usual = (p if sigmas[0] is None else 1) / n * np.array([10, 1, 0.1, 0.01])
        lams = grid_values("lam", usual if self.lam is None else self.lam, check_positive, True)
        scores = np.zeros((len(sigmas), 3, len(lams)))
        if len(sigmas) * len(lams) > 1:
            for (train, held), (i, sigma) in product(
                make_splits(self.cv, subjects, np.ones(n, bool), rng), enumerate(sigmas)
            ):
                rows = subjects.take(held)
                scores[i] += brier(rows, self._path(subjects.take(train), lams, sigma)(rows.X), rows.weight)
        i, j = divmod(int(scores.min(axis=1).argmin()), len(lams))
        self.lam_, self.sigma_ = lams[j], sigmas[i]
        self.function_ = self._path(subjects, [self.lam_], self.sigma_)

    def _values(self, X: np.ndarray) -> np.ndarray:
        return self.function_(X)[:, 0]
