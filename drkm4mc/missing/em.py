"""The EM imputer of the paper's Appendix D."""

from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator
from sklearn.dummy import DummyClassifier
from sklearn.linear_model import LogisticRegression

from drkm4mc.missing.gaussian import draws, stratified_noise
from drkm4mc.missing.normal import fit_normals
from drkm4mc.missing.propensity import seeded_clone
from drkm4mc.options import check_count
from drkm4mc.parallel import blocks

_MAX_CELLS = 2**22  # rows × proposals × columns at a time; the fit uses a sample of that size


class EMImputer(BaseEstimator):
    """Draws from a density proportional to P(y | x) times a normal density of x, both fitted by EM.

    The E-step's integral has no closed form. It is taken by drawing `n_proposals` completions of each
    row from the normal model and weighting them by P(y | x).

    Parameters
    ----------
    classifier : estimator or None
        The model of P(y | x), which gets standardised columns and `sample_weight`. None is logistic regression.
    """

    def __init__(
        self, classifier: Any = None, n_proposals: int = 40, max_iter: int = 50, random_state: int | None = None
    ) -> None:
        self.classifier = classifier
        self.n_proposals = n_proposals
        self.max_iter = max_iter
        self.random_state = random_state

    def fit(self, X: np.ndarray, y: np.ndarray) -> Self:
        rng, count = np.random.default_rng(self.random_state), check_count("n_proposals", self.n_proposals, 2)
        start = fit_normals(X, np.zeros(len(X), int), 1, flexible=False)
        self.scaling_, self.mean_, self.precision_ = start.scaling, start.mean[0], start.precision[0]
        rows = rng.permutation(len(X))[: max(500, _MAX_CELLS // (count * X.shape[1]))]
        Z, y = self.scaling_(X[rows]), y[rows]
        gappy = np.isnan(Z).any(axis=1)
        noise = stratified_noise(np.isnan(Z).sum(), count, rng)  # reused, so that the iteration settles
        labels = np.concatenate([y[~gappy], np.repeat(y[gappy], count)])
        template = LogisticRegression(max_iter=1000) if self.classifier is None else self.classifier
        self.classifier_ = seeded_clone(template if np.ptp(y) else DummyClassifier(), int(rng.integers(2**31)))
        before = np.full((gappy.sum(), count), np.inf)
        for step in range(check_count("max_iter", self.max_iter)):
            proposals = draws(Z[gappy], self.mean_, self.precision_, noise)
            shares = self._shares(proposals, y[gappy]) if step else np.full(proposals.shape[:2], 1 / count)
            points = np.vstack([Z[~gappy], proposals.reshape(-1, Z.shape[1])])
            weight = np.concatenate([np.ones((~gappy).sum()), shares.ravel()])
            self.classifier_.fit(points, labels, sample_weight=weight)
            self.mean_ = weight @ points / len(Z)
            covariance = ((points - self.mean_).T * weight) @ (points - self.mean_) / len(Z)
            self.precision_ = np.linalg.inv(covariance + 1e-7 * np.eye(len(covariance)))
            if np.abs(shares - before).sum() <= 0.002 * gappy.sum():
                break
            before = shares
        return self

    def _shares(self, proposals: np.ndarray, y: np.ndarray) -> np.ndarray:
        chances = self.classifier_.predict_proba(proposals.reshape(-1, proposals.shape[2]))
        own = np.repeat(y, proposals.shape[1])[:, None] == self.classifier_.classes_
        likelihood = (chances * own).sum(axis=1).reshape(len(y), -1) + 1e-12
        return likelihood / likelihood.sum(axis=1, keepdims=True)

    def draw(self, X: np.ndarray, y: np.ndarray, m: int, rng: np.random.Generator) -> np.ndarray:
        count, out = max(self.n_proposals, 8 * m), np.empty((len(X), m, X.shape[1]))
        for part in blocks(len(X), _MAX_CELLS // (count * (X.shape[1] + m))):
            Z = self.scaling_(X[part])
            proposals = draws(Z, self.mean_, self.precision_, stratified_noise(np.isnan(Z).sum(), count, rng))
            total = np.cumsum(self._shares(proposals, y[part]), axis=1)
            spots = (np.arange(m) + rng.random((len(Z), 1))) / m
            chosen = (spots[:, :, None] > total[:, None, :-1]).sum(axis=2)
            out[part] = self.scaling_.undo(np.take_along_axis(proposals, chosen[:, :, None], axis=1))
        return np.where(np.isnan(X)[:, None], out, X[:, None])
