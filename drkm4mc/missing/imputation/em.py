"""The EM imputer of the paper's Appendix D."""

from typing import Self

import numpy as np
from sklearn.base import BaseEstimator
from sklearn.dummy import DummyClassifier
from sklearn.linear_model import LogisticRegression

from drkm4mc.missing.imputation.dense_normals import draws, stratified_noise
from drkm4mc.missing.imputation.drawing import systematic_choices
from drkm4mc.missing.imputation.normal import fit_normals
from drkm4mc.missing.imputation.regression import LEAST_VARIANCE
from drkm4mc.options import check_count, make_rng
from drkm4mc.parallel import blocks
from drkm4mc.user_estimators import seeded_clone

EM_BLOCK_CELLS = 2**22  # in a block of work: memory against Python's overhead
EM_LEAST_ROWS = 500  # the EM imputer learns from at least this many, however wide the table: memory against noise
EM_TOL = 0.002  # it stops once a row's proposal weights move by this much in all, on average: steps against digits
EM_PROPOSALS_PER_DRAW = 8  # at least: time against drawing the same proposal twice


class EMImputer(BaseEstimator):
    """Draws from a density proportional to P(y | x) times a normal density of x, both fitted by EM.

    The E-step's integral has no closed form. It is taken by drawing `n_proposals` completions of each
    row from the normal model and weighting them by P(y | x). This is `imputer="em"`.

    Parameters
    ----------
    classifier : scikit-learn classifier, default=None
        The model of P(y | x), which gets standardised columns and `sample_weight`. None is logistic regression.
    n_proposals : int, default=40
        Completions of each row in the E-step; at least 2.
    max_iter : int, default=50
        The most steps of EM.
    random_state : int, default=None
        Seeds `fit`. `draw` uses the generator that it is given.

    Attributes
    ----------
    classifier_ : scikit-learn classifier
    scaling_ : Scaling
    mean_ : ndarray of shape (n_columns,)
    precision_ : ndarray of shape (n_columns, n_columns)
        With `mean_`, the normal density of the standardised columns.

    References
    ----------
    .. [1] T. Liu and Y. Goldberg, "Kernel machines with missing covariates", 2023, Appendix D.
       doi:10.1214/23-EJS2158
    """

    def __init__(
        self,
        classifier: BaseEstimator | None = None,
        n_proposals: int = 40,
        max_iter: int = 50,
        random_state: int | None = None,
    ) -> None:
        self.classifier = classifier
        self.n_proposals = n_proposals
        self.max_iter = max_iter
        self.random_state = random_state

    def fit(self, X: np.ndarray, y: np.ndarray) -> Self:
        """Fit the classifier and the normal density, on a sample of the rows if there are many. See `Imputer.fit`."""
        rng = make_rng(self.random_state)
        n_proposals = check_count("n_proposals", self.n_proposals, 2)
        max_iter = check_count("max_iter", self.max_iter)

        start = fit_normals(X, np.zeros(len(X), int), n_strata=1, flexible=False)
        self.scaling_ = start.scaling
        self.mean_ = start.mean[0]
        self.precision_ = start.precision[0]

        most_rows = max(EM_LEAST_ROWS, EM_BLOCK_CELLS // (n_proposals * X.shape[1]))
        rows = rng.permutation(len(X))[:most_rows]
        Z = self.scaling_(X[rows])
        y = y[rows]
        noise = stratified_noise(np.isnan(Z).sum(), n_proposals, rng)  # reused, so that the iteration settles
        self.classifier_ = seeded_clone(self._classifier_for(y), int(rng.integers(2**31)))
        self._iterate(Z, y, noise, max_iter)
        return self

    def _classifier_for(self, y: np.ndarray) -> BaseEstimator:
        if np.ptp(y) == 0:  # most classifiers refuse a single class
            return DummyClassifier()
        return LogisticRegression(max_iter=1000) if self.classifier is None else self.classifier

    def _iterate(self, Z: np.ndarray, y: np.ndarray, noise: np.ndarray, max_iter: int) -> None:
        """Weight the proposals and refit both models in turn. `noise` has shape (n_missing_cells, n_proposals)."""
        n_proposals = noise.shape[1]
        incomplete = np.isnan(Z).any(axis=1)
        n_incomplete = incomplete.sum()
        labels = np.concatenate([y[~incomplete], np.repeat(y[incomplete], n_proposals)])

        shares = np.full((n_incomplete, n_proposals), 1 / n_proposals)  # until there is a fitted classifier
        previous_shares = np.full_like(shares, np.inf)
        for step in range(max_iter):
            proposals = draws(Z[incomplete], self.mean_, self.precision_, noise)
            if step > 0:
                shares = self._shares(proposals, y[incomplete])
            points = np.vstack([Z[~incomplete], proposals.reshape(-1, Z.shape[1])])
            weight = np.concatenate([np.ones(len(Z) - n_incomplete), shares.ravel()])
            self._maximise(points, labels, weight, len(Z))
            if np.abs(shares - previous_shares).sum() <= EM_TOL * n_incomplete:
                break
            previous_shares = shares

    def _maximise(self, points: np.ndarray, labels: np.ndarray, weight: np.ndarray, n_rows: int) -> None:
        """The M-step, on complete points whose weights sum to `n_rows`."""
        self.classifier_.fit(points, labels, sample_weight=weight)
        self.mean_ = weight @ points / n_rows
        centred = points - self.mean_
        covariance = (centred.T * weight) @ centred / n_rows
        self.precision_ = np.linalg.inv(covariance + LEAST_VARIANCE * np.eye(len(covariance)))

    def _shares(self, proposals: np.ndarray, y: np.ndarray) -> np.ndarray:
        """Each proposal's share of its row, in proportion to P(y | x); shape (n_rows, n_proposals)."""
        n_rows, n_proposals, n_columns = proposals.shape
        probabilities = self.classifier_.predict_proba(proposals.reshape(-1, n_columns))
        is_true_class = np.repeat(y, n_proposals)[:, None] == self.classifier_.classes_
        likelihood = (probabilities * is_true_class).sum(axis=1).reshape(n_rows, -1) + 1e-12
        return likelihood / likelihood.sum(axis=1, keepdims=True)

    def draw(self, X: np.ndarray, y: np.ndarray, m: int, rng: np.random.Generator) -> np.ndarray:
        """Draw proposals from the normal density, and resample them in proportion to P(y | x). See `Imputer.draw`."""
        n_rows, n_columns = X.shape
        n_proposals = max(self.n_proposals, EM_PROPOSALS_PER_DRAW * m)
        drawn = np.empty((n_rows, m, n_columns))
        for block in blocks(n_rows, EM_BLOCK_CELLS // (n_proposals * (n_columns + m))):
            Z = self.scaling_(X[block])
            noise = stratified_noise(np.isnan(Z).sum(), n_proposals, rng)
            proposals = draws(Z, self.mean_, self.precision_, noise)
            chosen = systematic_choices(self._shares(proposals, y[block]), m, rng)
            drawn[block] = self.scaling_.undo(np.take_along_axis(proposals, chosen[:, :, None], axis=1))
        return np.where(np.isnan(X)[:, None], drawn, X[:, None])
