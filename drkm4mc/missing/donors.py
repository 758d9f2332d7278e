"""A nonparametric imputer: chained equations in which random forests choose donors."""

from typing import Self

import numpy as np
from sklearn.base import BaseEstimator
from sklearn.ensemble import RandomForestRegressor

from drkm4mc.missing.normal import NormalImputer
from drkm4mc.options import check_count
from drkm4mc.tables.classes import class_columns


class _Donors:
    """The rows that observe some columns, pooled by the leaves of a forest grown on the other columns."""

    def __init__(
        self, forest: RandomForestRegressor, predictors: np.ndarray, values: np.ndarray, Z: np.ndarray
    ) -> None:
        # With the squares as targets too, the trees split where the spread changes as well as the mean.
        self.forest, self.values = forest.fit(predictors, np.hstack([Z, Z**2 / np.sqrt(2)])), values
        keys = self._keys(predictors).ravel()
        order = np.argsort(keys, kind="stable")
        self.keys, self.rows = keys[order], order // forest.n_estimators

    def _keys(self, predictors: np.ndarray) -> np.ndarray:
        return self.forest.apply(predictors) * self.forest.n_estimators + np.arange(self.forest.n_estimators)

    def draw(self, predictors: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        keys = self._keys(predictors)[
            np.arange(len(predictors)), rng.integers(self.forest.n_estimators, size=len(predictors))
        ]
        first, last = np.searchsorted(self.keys, keys), np.searchsorted(self.keys, keys, "right")
        return self.values[self.rows[rng.integers(first, last)]]


class DonorImputer(BaseEstimator):
    """Fills gaps with the values of similar rows, so it suits any distribution but never extrapolates.

    Columns that are missing in the same rows come from one donor. With several such groups, each is
    redrawn given the others for `n_sweeps` rounds, starting from the normal imputer's draws.
    """

    def __init__(
        self, n_trees: int = 10, min_donors: int = 5, n_sweeps: int = 3, random_state: int | None = None
    ) -> None:
        self.n_trees = n_trees
        self.min_donors = min_donors
        self.n_sweeps = n_sweeps
        self.random_state = random_state

    def fit(self, X: np.ndarray, y: np.ndarray) -> Self:
        rng, gaps = np.random.default_rng(self.random_state), np.isnan(X)
        self.start_ = NormalImputer().fit(X, y)
        masks, group = np.unique(gaps, axis=1, return_inverse=True)
        self.groups_ = [group.ravel() == g for g, mask in enumerate(masks.T) if mask.any() and not mask.all()]
        self.sweeps_ = check_count("n_sweeps", self.n_sweeps) if len(self.groups_) > 1 else 1
        filled = self.start_.draw(X, y, 1, rng)[:, 0]
        for _ in range(self.sweeps_):
            self.donors_ = []
            for columns in self.groups_:
                seen, predictors = ~gaps[:, columns.argmax()], self._predictors(filled, y, columns)
                forest = RandomForestRegressor(
                    self.n_trees, min_samples_leaf=self.min_donors, random_state=int(rng.integers(2**31))
                )
                Z = self.start_.normals_.scaling(filled[seen])[:, columns]
                self.donors_.append(_Donors(forest, predictors[seen], X[seen][:, columns], Z))
                filled[np.ix_(~seen, columns)] = self.donors_[-1].draw(predictors[~seen], rng)
        return self

    def _predictors(self, filled: np.ndarray, y: np.ndarray, columns: np.ndarray) -> np.ndarray:
        normals = self.start_.normals_
        return np.hstack([normals.scaling(filled)[:, ~columns].clip(-1e9, 1e9), class_columns(y, len(normals.prior))])

    def draw(self, X: np.ndarray, y: np.ndarray, m: int, rng: np.random.Generator) -> np.ndarray:
        filled = self.start_.draw(X, y, m, rng).reshape(-1, X.shape[1])
        gaps, y = np.repeat(np.isnan(X), m, axis=0), np.repeat(y, m)
        for _ in range(self.sweeps_):
            for columns, donors in zip(self.groups_, self.donors_, strict=True):
                rows = gaps[:, columns].any(axis=1)
                if rows.any():
                    cells, values = (
                        np.ix_(rows, columns),
                        donors.draw(self._predictors(filled[rows], y[rows], columns), rng),
                    )
                    filled[cells] = np.where(gaps[cells], values, filled[cells])
        return filled.reshape(len(X), m, -1)
