"""What all the package's classifiers share: from a user's rows to decision values to classes."""

from typing import Any, ClassVar

import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin

from drkm4mc.parallel import single_threaded_blas
from drkm4mc.tables.classes import squeeze, winners
from drkm4mc.tables.labelled import read_features
from drkm4mc.tables.schema import Schema


class DecisionClassifier(ClassifierMixin, BaseEstimator):
    """A classifier that predicts from the decision values of encoded rows."""

    schema_: Schema
    classes_: np.ndarray

    _takes_gaps: ClassVar[bool] = True

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = self._takes_gaps
        return tags

    def _values(self, X: np.ndarray) -> np.ndarray:
        raise NotImplementedError

    def _decide(self, X: Any) -> np.ndarray:
        encoded = read_features(self, X)
        with single_threaded_blas():
            values = self._values(encoded)
        if not np.isfinite(values).all():
            raise ValueError(
                f"The row at position {np.isfinite(values).all(axis=1).argmin()} lies too far from the training "
                "data to compute with. Check its units, and write any code for a missing value as NaN."
            )
        return values

    def decision_function(self, X: Any) -> np.ndarray:
        """f(x), positive for `classes_[1]`; with more than two classes, a column for each."""
        return squeeze(self._decide(X))

    def predict(self, X: Any) -> np.ndarray:
        """The class of each row. With two classes, f(x) = 0 gives `classes_[1]`."""
        values = self._decide(X)
        return self.classes_[winners(values)]


def require_complete(X: np.ndarray, schema: Schema, who: str) -> None:
    if np.isnan(X).any():
        column = schema.encoded_names[np.isnan(X).any(axis=0).argmax()]
        raise ValueError(
            f"Column {column!r} has gaps (NaN), and {who} takes complete data only. Use dr(), or pass the "
            "sample from augment()."
        )
