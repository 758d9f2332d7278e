"""A nonparametric imputer: chained equations in which random forests choose donors."""

from typing import Self

import numpy as np
from sklearn.base import BaseEstimator
from sklearn.ensemble import RandomForestRegressor

from drkm4mc.missing.imputation.normal_imputers import NormalImputer
from drkm4mc.options import check_count, make_rng
from drkm4mc.outcomes.one_vs_rest import class_columns


class _Donors:
    """The rows that observe some columns, pooled by the leaves of a forest grown on the other columns.

    Parameters
    ----------
    forest : RandomForestRegressor
        Not yet fitted.
    predictors : ndarray of shape (n_donors, n_predictors)
    values, standardised : ndarray of shape (n_donors, n_group_columns)
        What the donors give, in the user's units and standardised.
    """

    def __init__(
        self, forest: RandomForestRegressor, predictors: np.ndarray, values: np.ndarray, standardised: np.ndarray
    ) -> None:
        # With the squares as targets too, the trees split where the spread changes as well as the mean.
        targets = np.hstack([standardised, standardised**2 / np.sqrt(2)])
        self.forest = forest.fit(predictors, targets)
        self.values = values
        leaves = self._leaves(predictors).ravel()
        by_leaf = np.argsort(leaves, kind="stable")
        self.sorted_leaves = leaves[by_leaf]
        self.sorted_donors = by_leaf // forest.n_estimators

    def _leaves(self, predictors: np.ndarray) -> np.ndarray:
        """Each row's leaf in each tree, numbered so that no two trees share a number; shape (n_rows, n_trees)."""
        n_trees = self.forest.n_estimators
        return self.forest.apply(predictors) * n_trees + np.arange(n_trees)

    def draw(self, predictors: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        """The values of a random donor from each row's leaf in a random tree, shape (n_rows, n_group_columns)."""
        n_rows = len(predictors)
        tree = rng.integers(self.forest.n_estimators, size=n_rows)
        leaf = self._leaves(predictors)[np.arange(n_rows), tree]
        start = np.searchsorted(self.sorted_leaves, leaf, "left")
        stop = np.searchsorted(self.sorted_leaves, leaf, "right")
        donor = self.sorted_donors[rng.integers(start, stop)]
        return self.values[donor]


def _missing_together(gaps: np.ndarray) -> list[np.ndarray]:
    """Masks of shape (n_columns,), each of columns that are missing in the same rows: some rows, but not all."""
    row_masks, group_of_column = np.unique(gaps, axis=1, return_inverse=True)
    return [group_of_column.ravel() == group for group, rows in enumerate(row_masks.T) if rows.any() and not rows.all()]


class DonorImputer(BaseEstimator):
    """Fills gaps with the values of similar rows, so it suits any distribution but never extrapolates.

    Columns that are missing in the same rows come from one donor. With several such groups, each is
    redrawn given the others for `n_sweeps` rounds, starting from the normal imputer's draws.
    This is `imputer="donors"`.

    Parameters
    ----------
    n_trees : int, default=10
        Trees in each group's forest. Rows are similar if they share a leaf.
    min_donors : int, default=5
        The fewest rows in a leaf.
    n_sweeps : int, default=3
        Rounds over the groups. A single group needs, and gets, only one.
    random_state : int, default=None
        Seeds `fit`. `draw` uses the generator that it is given.

    Attributes
    ----------
    start_ : NormalImputer
        Gives the values that the first round starts from.
    groups_ : list of ndarray of shape (n_columns,)
        Masks of the columns that are missing together.
    sweeps_ : int
        The number of rounds in use.
    """

    def __init__(
        self, n_trees: int = 10, min_donors: int = 5, n_sweeps: int = 3, random_state: int | None = None
    ) -> None:
        self.n_trees = n_trees
        self.min_donors = min_donors
        self.n_sweeps = n_sweeps
        self.random_state = random_state

    def fit(self, X: np.ndarray, y: np.ndarray) -> Self:
        """Grow a forest for each group of columns, on the rows that observe it. See `Imputer.fit`."""
        rng = make_rng(self.random_state)
        self.start_ = NormalImputer().fit(X, y)
        self.groups_ = _missing_together(np.isnan(X))
        self.sweeps_ = check_count("n_sweeps", self.n_sweeps) if len(self.groups_) > 1 else 1
        filled = self.start_.draw(X, y, 1, rng)[:, 0]
        for _ in range(self.sweeps_):
            self.donors_ = [self._fit_and_redraw(X, y, filled, columns, rng) for columns in self.groups_]
        return self

    def _fit_and_redraw(
        self, X: np.ndarray, y: np.ndarray, filled: np.ndarray, columns: np.ndarray, rng: np.random.Generator
    ) -> _Donors:
        """Find one group's donors given the rest of `filled`, and redraw the group's gaps there, in place."""
        observed = ~np.isnan(X[:, columns.argmax()])  # any of the group's columns would do
        predictors = self._predictors(filled, y, columns)
        seed = int(rng.integers(2**31))
        forest = RandomForestRegressor(self.n_trees, min_samples_leaf=self.min_donors, random_state=seed)
        standardised = self.start_.normals_.scaling(filled[observed])[:, columns]
        donors = _Donors(forest, predictors[observed], X[observed][:, columns], standardised)
        filled[np.ix_(~observed, columns)] = donors.draw(predictors[~observed], rng)
        return donors

    def _predictors(self, filled: np.ndarray, y: np.ndarray, columns: np.ndarray) -> np.ndarray:
        """The standardised columns outside the group, then the class; shape (n_rows, n_predictors)."""
        normals = self.start_.normals_
        others = normals.scaling(filled)[:, ~columns].clip(-1e9, 1e9)  # the trees work in single precision
        return np.hstack([others, class_columns(y, len(normals.prior))])

    def draw(self, X: np.ndarray, y: np.ndarray, m: int, rng: np.random.Generator) -> np.ndarray:
        """Fill each row's gaps from donors, or else with the normal imputer's draws. See `Imputer.draw`."""
        filled = self.start_.draw(X, y, m, rng).reshape(-1, X.shape[1])
        gaps = np.repeat(np.isnan(X), m, axis=0)
        labels = np.repeat(y, m)
        for _ in range(self.sweeps_):
            for columns, donors in zip(self.groups_, self.donors_, strict=True):
                rows = gaps[:, columns].any(axis=1)
                if rows.any():
                    donated = donors.draw(self._predictors(filled[rows], labels[rows], columns), rng)
                    cells = np.ix_(rows, columns)
                    filled[cells] = np.where(gaps[cells], donated, filled[cells])
        return filled.reshape(len(X), m, -1)
