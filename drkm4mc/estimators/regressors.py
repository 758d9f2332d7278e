"""The estimators of a continuous outcome or a count."""

from dataclasses import KW_ONLY, dataclass
from typing import Any, Literal

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import RegressorMixin

from drkm4mc.estimators.default_learner import DefaultLearnerEstimator, WithImputer, WithPropensities
from drkm4mc.estimators.fitted import only_for
from drkm4mc.options import FutureGaps, OutcomeKind, check_choice
from drkm4mc.outcomes.kinds import choose_kind
from drkm4mc.outcomes.numbers import numbers_of
from drkm4mc.tables.alignment import check_same_order
from drkm4mc.tables.frames import TableLike
from drkm4mc.tables.weights import SampleWeight, weight_values


@dataclass(eq=False, repr=False)
class GapRegressor(RegressorMixin, DefaultLearnerEstimator):
    """The base of the three regressors. A fitted one also has what a `GapClassifier` has that needs no classes."""

    _: KW_ONLY
    outcome: Literal["continuous", "count"] = "continuous"
    exposure: str | int | None = None
    keep_extremes: bool = False

    predict_survival = only_for("predict_survival", "a time to an event")

    def kind_for(self, y: Any) -> OutcomeKind:
        check_choice("outcome", self.outcome, ["continuous", "count"], "a classifier")
        return self.outcome if self.exposure is None else choose_kind(y, self.outcome, has_exposure=True)

    def predict(self, X: TableLike, *, future_gaps: FutureGaps | None = None) -> np.ndarray:
        """The mean of each row's outcome, in the user's units.

        Parameters
        ----------
        X, future_gaps
            As in `GapClassifier.predict_proba`.

        Returns
        -------
        ndarray of shape (n_rows,)
        """
        return self._predicting_model(future_gaps).predict(X)

    def predict_interval(
        self, X: TableLike, level: float = 0.9, *, future_gaps: FutureGaps | None = None
    ) -> np.ndarray:
        """An interval for each row's outcome. It is wider for a noisy row, and for one that lacks an important value.

        It runs between two quantiles with equal tails. Where outcomes tie, as counts do, those would hold too many,
        so nearer ones are taken: `level` of the rows are then held on average.

        Parameters
        ----------
        X, future_gaps
            As in `predict`.
        level : float, default=0.9

        Returns
        -------
        ndarray of shape (n_rows, 2)
        """
        model = self._predicting_model(future_gaps)
        return model.spread.interval(numbers_of(model), model.decide(X), _checked("level", level).item())

    def predict_quantiles(
        self, X: TableLike, quantiles: ArrayLike, *, future_gaps: FutureGaps | None = None
    ) -> np.ndarray:
        """Quantiles of each row's outcome. A count's are whole numbers.

        Parameters
        ----------
        X, future_gaps
            As in `predict`.
        quantiles : array-like of shape (n_quantiles,)
            Between 0 and 1.

        Returns
        -------
        ndarray of shape (n_rows, n_quantiles)
        """
        model = self._predicting_model(future_gaps)
        return model.spread.quantiles(numbers_of(model), model.decide(X), _checked("quantiles", quantiles))

    def score(self, X: TableLike, y: ArrayLike, sample_weight: SampleWeight = None) -> float:
        """The weighted R²."""
        check_same_order(X=X, y=y, sample_weight=weight_values(sample_weight))
        return super().score(X, y, weight_values(sample_weight))


def _checked(name: str, given: ArrayLike) -> np.ndarray:
    probabilities = np.atleast_1d(np.asarray(given, float))
    if probabilities.ndim != 1 or not ((probabilities > 0) & (probabilities < 1)).all():
        raise ValueError(f"{name} must lie between 0 and 1, as 0.9 does, and not be {given!r}.")
    return probabilities


@dataclass(eq=False, repr=False)
class CompleteCaseRegressor(GapRegressor):
    """It learns from the complete rows alone.

    The options are those of `cc` that the default learner has. `GapRegressor` lists the methods.
    """


@dataclass(eq=False, repr=False)
class WeightedCompleteCaseRegressor(WithPropensities, GapRegressor):
    """It learns from the complete rows, each weighted by one over its propensity.

    The options are those of `wcc` that the default learner has. `GapRegressor` lists the methods.
    """


@dataclass(eq=False, repr=False)
class DoublyRobustRegressor(WithImputer, GapRegressor):
    """It learns from every row, and is right if either the propensity model or the imputer is.

    The options are those of `dr` that the default learner has. `GapRegressor` lists the methods.

    Examples
    --------
    >>> import drkm4mc as km
    >>> X, _ = km.load_vertebral()
    >>> angle = X.pop("lumbar_lordosis_angle")
    >>> km.DoublyRobustRegressor(random_state=0).fit(X, angle).predict_interval(X).shape
    (310, 2)
    """
