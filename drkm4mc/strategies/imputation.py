"""Fill the gaps, then train as if there had been none."""

from typing import Any, Self

import numpy as np
from sklearn.impute import KNNImputer

from drkm4mc.estimators.base import require_complete
from drkm4mc.missing.completion import NormalCompletion, average_over_gaps
from drkm4mc.missing.imputers import check_imputer, draw_valid, fit_imputer
from drkm4mc.missing.normal import fit_normals
from drkm4mc.missing.patterns import Subjects
from drkm4mc.missing.scaling import Scaling
from drkm4mc.options import check_count, check_rows
from drkm4mc.strategies.base import Wrapping, values_of
from drkm4mc.tables.classes import class_columns

MAX_KNN_ROWS = 20_000  # the search for neighbours is quadratic


class MeanImputationClassifier(Wrapping):
    """Fill each gap with its column's mean, then train `estimator` (by default a tuned kernel machine)."""

    def __init__(self, estimator: Any = None, *, random_state: Any = None) -> None:
        self.estimator = estimator
        self.random_state = random_state

    def _fit(self, subjects: Subjects, rng: np.random.Generator) -> None:
        self.means_ = Scaling.fit(subjects.X).centre
        self.estimator_ = self._train(np.where(np.isnan(subjects.X), self.means_, subjects.X), subjects.y, rng)

    def _values(self, X: np.ndarray) -> np.ndarray:
        return values_of(self.estimator_, np.where(np.isnan(X), self.means_, X))


class KNNImputationClassifier(Wrapping):
    """Fill each gap with the mean of its nearest rows, then train `estimator`.

    Distances are on standardised columns. In training the label counts as `label_weight` more columns.
    `weights` is that of scikit-learn's KNNImputer.
    """

    def __init__(
        self,
        estimator: Any = None,
        *,
        n_neighbors: int = 10,
        weights: Any = "uniform",
        label_weight: int = 1,
        random_state: Any = None,
    ) -> None:
        self.estimator = estimator
        self.n_neighbors = n_neighbors
        self.weights = weights
        self.label_weight = label_weight
        self.random_state = random_state

    def _fit(self, subjects: Subjects, rng: np.random.Generator) -> None:
        check_rows(self, len(subjects), MAX_KNN_ROWS)
        self.imputer_, self.scaling_ = (
            KNNImputer(n_neighbors=self.n_neighbors, weights=self.weights),
            Scaling.fit(subjects.X),
        )
        Z, labels = self.scaling_(subjects.X), class_columns(subjects.y, subjects.n_classes)
        table = np.hstack([Z, *[labels / labels.std(axis=0)] * check_count("label_weight", self.label_weight, 0)])
        filled = self.imputer_.fit_transform(table)[:, : Z.shape[1]]
        self.imputer_.fit(Z)
        self.estimator_ = self._train(self._fill(subjects.X, filled), subjects.y, rng)

    def _fill(self, X: np.ndarray, standardised: np.ndarray) -> np.ndarray:
        return np.where(np.isnan(X), self.scaling_.undo(standardised), X)

    def _values(self, X: np.ndarray) -> np.ndarray:
        return values_of(self.estimator_, self._fill(X, self.imputer_.transform(self.scaling_(X))))


class MultipleImputationClassifier(Wrapping):
    """Train `estimator` on each of several tables drawn given the label, and average the decision values.

    `estimators_` holds the separate machines, which take encoded rows and predict class numbers.
    """

    def __init__(
        self, estimator: Any = None, *, imputer: Any = "normal", n_imputations: int = 5, random_state: Any = None
    ) -> None:
        self.estimator = estimator
        self.imputer = imputer
        self.n_imputations = n_imputations
        self.random_state = random_state

    def _fit(self, subjects: Subjects, rng: np.random.Generator) -> None:
        check_imputer(self.imputer)
        m = check_count("n_imputations", self.n_imputations)
        imputer = fit_imputer(self.imputer, subjects, int(rng.integers(2**31)))
        drawn = draw_valid(
            imputer, subjects.X, subjects.y, 1 if subjects.patterns.complete.all() else m, subjects.groups, rng
        )
        self.estimators_ = [self._train(table, subjects.y, rng) for table in drawn.swapaxes(0, 1)]
        self.normals_ = fit_normals(subjects.X, subjects.y, subjects.n_classes)

    def _values(self, X: np.ndarray) -> np.ndarray:
        def pooled(points: np.ndarray) -> np.ndarray:
            return np.mean([values_of(estimator, points) for estimator in self.estimators_], axis=0)

        return average_over_gaps(pooled, X, NormalCompletion(self.normals_, self.schema_.groups))


class OracleClassifier(Wrapping):
    """Train `estimator` on the values that the gaps hide: the yardstick of a simulation."""

    _takes_gaps = False

    def __init__(self, estimator: Any = None, *, random_state: Any = None) -> None:
        self.estimator = estimator
        self.random_state = random_state

    def fit(self, X: Any, y: Any, X_full: Any = None) -> Self:
        """Train on `X_full`, the table before its gaps, or on X if that has none."""
        return super().fit(X if X_full is None else X_full, y)

    def _fit(self, subjects: Subjects, rng: np.random.Generator) -> None:
        if not subjects.patterns.complete.all():
            raise ValueError("The oracle needs the table without its gaps (NaN): fit(X, y, X_full=...).")
        self.estimator_ = self._train(subjects.X, subjects.y, rng)

    def _values(self, X: np.ndarray) -> np.ndarray:
        require_complete(X, self.schema_, "the oracle")
        return values_of(self.estimator_, X)
