"""Strategies with a machine of their own, tuned by the estimators' search on rows as they stand."""

from abc import abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import ClassVar, Self

import numpy as np
from numpy.typing import ArrayLike

from drkm4mc.criteria import brier
from drkm4mc.learners.paper.grid import lam_axis, sigma_axis
from drkm4mc.learners.paper.machine.kernels import Kernel, make_kernel
from drkm4mc.learners.paper.machine.losses import make_loss
from drkm4mc.learners.paper.search import search_by_sigma
from drkm4mc.learners.tuning.folds import Folding, Folds, make_splits
from drkm4mc.learners.tuning.grid import NO_FLOOR, Candidate, Grid
from drkm4mc.learners.tuning.search import Fold
from drkm4mc.missing.imputation.imputers import MAX_DENSE_COLUMNS
from drkm4mc.missing.subjects import Subjects
from drkm4mc.options import Candidates, UnsuitableTableError, check_rows
from drkm4mc.outcomes.classes import classes_of
from drkm4mc.strategies.base import Strategy
from drkm4mc.tables.cleaning import MAX_ROWS
from drkm4mc.tables.frames import TableLike

Path = Callable[[np.ndarray], np.ndarray]  # from encoded rows to values of shape (n_rows, n_lams, n_functions)


@dataclass(frozen=True)
class _ChosenRule:
    path: Path
    lam: float
    sigma: float | None

    def __call__(self, X: np.ndarray) -> np.ndarray:
        return self.path(X)[:, 0]


class TunedStrategy(Strategy):
    lam: Candidates
    cv: Folds

    _most_rows: ClassVar[int] = MAX_ROWS

    def fit(self, X: TableLike, y: ArrayLike, groups: ArrayLike | None = None) -> Self:
        """Tune and train on a table with gaps. The arguments are as in `drkm4mc.dr`, but there are no weights."""
        return self._fit(X, y, groups)

    @abstractmethod
    def _path(self, subjects: Subjects, lams: Sequence[float], kernel: Kernel) -> Path:
        """The machines for falling λ."""

    def _learn(self, subjects: Subjects, folding: Folding, rng: np.random.Generator) -> _ChosenRule:
        n_rows, n_columns = subjects.X.shape
        check_rows(type(self).__name__, n_rows, self._most_rows)
        if n_columns > MAX_DENSE_COLUMNS:
            raise UnsuitableTableError(f"{type(self).__name__} takes at most {MAX_DENSE_COLUMNS:,} columns. Use dr().")
        kernel = make_kernel(self.get_params().get("kernel", "linear"))
        variance = n_columns  # each is standardised
        lams = lam_axis(self.lam, kernel, make_loss("hinge"), n_rows, variance)
        grid = Grid(lams, NO_FLOOR, n_rows, sigma_axis(self.get_params().get("sigma"), kernel, variance))
        best = grid.candidates[0] if len(grid.candidates) == 1 else self._search(subjects, folding, grid, kernel, rng)
        kernel = kernel.with_sigma(best.sigma)
        return _ChosenRule(self._path(subjects, [best.lam], kernel), best.lam, kernel.sigma)

    def _search(
        self, subjects: Subjects, folding: Folding, grid: Grid, kernel: Kernel, rng: np.random.Generator
    ) -> Candidate:
        splits = make_splits(folding, subjects, rng)
        folds = [Fold.of(subjects.take(split.held), subjects.weight[split.held]) for split in splits]

        def trial(fold: int, sigma: float | None) -> np.ndarray:
            train = subjects.take(splits[fold].train)
            return self._path(train, grid.lams.values, kernel.with_sigma(sigma))(folds[fold].held.X)

        return search_by_sigma(folds, trial, grid, brier, classes_of(subjects))[0].best

    @property
    def lam_(self) -> float:
        """The chosen penalty λ."""
        return self._model().rule.lam

    @property
    def sigma_(self) -> float | None:
        """The chosen σ, or None for a linear machine."""
        return self._model().rule.sigma
