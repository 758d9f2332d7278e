"""scikit-learn's interface to a fitted model, which all the package's estimators share."""

from typing import Any, ClassVar, Generic, TypeVar

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted

from drkm4mc.model.decision import DecisionModel
from drkm4mc.outcomes.classes import classes_of
from drkm4mc.outcomes.one_vs_rest import squeeze
from drkm4mc.tables.alignment import check_same_order
from drkm4mc.tables.frames import TableLike
from drkm4mc.tables.schema import Schema
from drkm4mc.tables.weights import SampleWeight, weight_values

Model = TypeVar("Model", bound=DecisionModel[Any])


class ModelEstimator(BaseEstimator, Generic[Model]):
    """`fit` sets `model_` and nothing else, as its last step, so a fit that fails changes nothing."""

    model_: Model

    _takes_gaps: ClassVar[bool] = True

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = self._takes_gaps
        return tags

    def __sklearn_is_fitted__(self) -> bool:
        return "model_" in vars(self)

    def _model(self) -> Model:
        if not self.__sklearn_is_fitted__():
            check_is_fitted(self)  # for its error: it is too slow to call for each prediction
        return self.model_

    @property
    def n_features_in_(self) -> int:
        """The number of columns at fit."""
        return len(self._model().schema.names)

    @property
    def feature_names_in_(self) -> np.ndarray:
        """The columns' names, if they had names at fit."""
        schema = self._model().schema
        if not schema.named:
            raise AttributeError("The columns had no names at fit.")
        return np.array(schema.names, dtype=object)


class DecisionClassifier(ClassifierMixin, ModelEstimator[Model]):
    @property
    def classes_(self) -> np.ndarray:
        """The sorted labels, shape (n_classes,)."""
        return classes_of(self._model()).labels

    def decision_function(self, X: TableLike) -> np.ndarray:
        """The decision value f(x) of each row.

        Parameters
        ----------
        X : array-like or DataFrame of shape (n_rows, n_columns)

        Returns
        -------
        ndarray of shape (n_rows,), or (n_rows, n_classes) with more than two classes
            Positive for `classes_[1]`; with more classes, the largest is the predicted one.
        """
        return squeeze(self._model().decide(X))

    def predict(self, X: TableLike) -> np.ndarray:
        """The class of each row. With two classes, f(x) = 0 gives `classes_[1]`.

        Parameters
        ----------
        X : array-like or DataFrame of shape (n_rows, n_columns)

        Returns
        -------
        ndarray of shape (n_rows,)
        """
        return self._model().predict(X)

    def score(self, X: TableLike, y: ArrayLike, sample_weight: SampleWeight = None) -> float:
        """The weighted share of rows whose class is predicted rightly."""
        check_same_order(X=X, y=y, sample_weight=weight_values(sample_weight))
        return super().score(X, y, weight_values(sample_weight))


def require_complete(X: np.ndarray, schema: Schema, who: str) -> None:
    has_gaps = np.isnan(X).any(axis=0)
    if has_gaps.any():
        raise ValueError(
            f"Column {schema.encoded_names[has_gaps.argmax()]!r} has gaps (NaN), and {who} takes complete data only. "
            "Use dr(), or pass the sample from augment()."
        )
