"""The estimators of a time to an event."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from drkm4mc.assessment.measures.concordance import harrell
from drkm4mc.estimators.default_learner import DefaultLearnerEstimator, WithImputer, WithPropensities
from drkm4mc.estimators.fitted import only_for
from drkm4mc.options import FutureGaps, OutcomeKind
from drkm4mc.outcomes.labelled import check_labels
from drkm4mc.outcomes.times.censored import as_censored, as_remembered, in_full
from drkm4mc.outcomes.times.prognosis import Prognosis
from drkm4mc.outcomes.times.survival import times_of
from drkm4mc.tables.alignment import check_same_order, per_row
from drkm4mc.tables.frames import TableLike
from drkm4mc.tables.weights import SampleWeight, weight_values


@dataclass(eq=False, repr=False)
class GapSurvival(DefaultLearnerEstimator):
    """The base of the three survival estimators, whose y is from `surv`, or scikit-survival's structured array.

    A fitted one also has what a `GapClassifier` has that needs no classes.
    """

    predict_interval = only_for("predict_interval", "a number")
    predict_quantiles = only_for("predict_quantiles", "a number")

    def kind_for(self, y: Any) -> OutcomeKind:
        return "survival"

    def predict(self, X: TableLike, *, future_gaps: FutureGaps | None = None) -> np.ndarray:
        """A risk score from 0 to 1: higher is sooner. It is the row's mean risk at evenly spread times of events.

        Parameters
        ----------
        X, future_gaps
            As in `GapClassifier.predict_proba`.

        Returns
        -------
        ndarray of shape (n_rows,)
        """
        return self._predicting_model(future_gaps).predict(X)

    def _prognosis(
        self, X: TableLike, given: ArrayLike | None, future_gaps: FutureGaps | None, **by_row: Any
    ) -> Prognosis:
        check_same_order(X=X, given=given, **by_row)
        model = self._predicting_model(future_gaps)
        outputs = model.decide(X)
        index = X.index if isinstance(X, pd.DataFrame) else pd.RangeIndex(len(outputs))
        return Prognosis.of(times_of(model), outputs, index, given)

    def predict_survival(
        self, X: TableLike, times: ArrayLike, *, given: ArrayLike | None = None, future_gaps: FutureGaps | None = None
    ) -> np.ndarray:
        """Each row's chance of still being free of every cause at each time. It never rises.

        Parameters
        ----------
        X, future_gaps
            As in `predict`.
        times : array-like of shape (n_times,)
            Up to `follow_up_`.
        given : float or array-like of shape (n_rows,), optional
            The time that the rows are known to have reached free of every cause, such as each one's present age. By
            default it is `origin_`.

        Returns
        -------
        ndarray of shape (n_rows, n_times)
        """
        return self._prognosis(X, given, future_gaps).states(times)[:, 0]

    def predict_incidence(
        self, X: TableLike, times: ArrayLike, *, given: ArrayLike | None = None, future_gaps: FutureGaps | None = None
    ) -> np.ndarray:
        """The cumulative incidence of each of `causes_`. None falls with time, and with the survival they sum to 1.

        Parameters
        ----------
        X, times, given, future_gaps
            As in `predict_survival`.

        Returns
        -------
        ndarray of shape (n_rows, n_causes, n_times)
        """
        return self._prognosis(X, given, future_gaps).states(times)[:, 1:]

    def predict_risk(
        self, X: TableLike, horizon: ArrayLike, *, given: ArrayLike | None = None, future_gaps: FutureGaps | None = None
    ) -> np.ndarray:
        """Each row's chance of the event of interest by the `horizon`: its cumulative incidence.

        Parameters
        ----------
        X, given, future_gaps
            As in `predict_survival`.
        horizon : float or array-like of shape (n_rows,)
            On the scale of the training times. The risk within ten years of `given` is that by `given + 10`.

        Returns
        -------
        ndarray of shape (n_rows,)
        """
        return self._prognosis(X, given, future_gaps, horizon=horizon).risks(horizon)[:, 0]

    def predict_median(
        self, X: TableLike, *, given: ArrayLike | None = None, future_gaps: FutureGaps | None = None
    ) -> np.ndarray:
        """The time at which each row's survival falls to one half. It is `inf` if that is not reached by `follow_up_`.

        Parameters
        ----------
        X, given, future_gaps
            As in `predict_survival`.

        Returns
        -------
        ndarray of shape (n_rows,)
        """
        return self._prognosis(X, given, future_gaps).median()

    def predict_restricted_mean(
        self, X: TableLike, horizon: ArrayLike, *, given: ArrayLike | None = None, future_gaps: FutureGaps | None = None
    ) -> np.ndarray:
        """The restricted mean survival time (RMST): the mean time free of every cause from `given` to the `horizon`.

        Parameters
        ----------
        X, horizon, given, future_gaps
            As in `predict_risk`.

        Returns
        -------
        ndarray of shape (n_rows,)
        """
        return self._prognosis(X, given, future_gaps, horizon=horizon).restricted_mean(horizon)

    @property
    def causes_(self) -> np.ndarray:
        """The event of interest, then the competing events. Rare ones are pooled as a last cause, "other"."""
        labels = times_of(self._model()).causes.labels
        return np.array(labels, None if all(isinstance(label, int) for label in labels) else object)

    @property
    def origin_(self) -> float:
        """The time from which the curves run: 0 or, with delayed entry, about that of the fifth entry."""
        return times_of(self._model()).hazard.origin

    @property
    def follow_up_(self) -> float:
        """The last time that can be asked for: the mean of the five longest training times."""
        return times_of(self._model()).hazard.follow_up

    def score(self, X: TableLike, y: ArrayLike, sample_weight: SampleWeight = None) -> float:
        """Harrell's concordance. A row with a competing event outlives every other (Wolbers and others, 2009)."""
        risk = self.predict(X)
        weight = np.ones(len(risk)) if sample_weight is None else weight_values(sample_weight)
        labels = as_remembered(as_censored(check_labels(y, len(risk))), times_of(self._model()).coding)
        return harrell(in_full(labels), risk, per_row("sample_weight", weight, len(risk)))


@dataclass(eq=False, repr=False)
class CompleteCaseSurvival(GapSurvival):
    """It learns from the complete rows alone.

    The options are those of `cc` that the default learner has. `GapSurvival` lists the methods.
    """


@dataclass(eq=False, repr=False)
class WeightedCompleteCaseSurvival(WithPropensities, GapSurvival):
    """It learns from the complete rows, each weighted by one over its propensity.

    The options are those of `wcc` that the default learner has. `GapSurvival` lists the methods.
    """


@dataclass(eq=False, repr=False)
class DoublyRobustSurvival(WithImputer, GapSurvival):
    """It learns from every row, and is right if either the propensity model or the imputer is.

    The options are those of `dr` that the default learner has. `GapSurvival` lists the methods.

    Examples
    --------
    >>> import numpy as np
    >>> import drkm4mc as km
    >>> rng = np.random.default_rng(0)
    >>> X = rng.normal(size=(300, 2))
    >>> time = rng.exponential(np.exp(-X[:, 0]))
    >>> y = km.surv(np.minimum(time, 2), time < 2)
    >>> km.DoublyRobustSurvival(random_state=0).fit(X, y).predict_survival(X, [0.5, 1]).shape
    (300, 2)
    """
