"""The estimators of a time to an event."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from drkm4mc.assessment.measures.concordance import harrell
from drkm4mc.estimators.default_learner import DefaultLearnerEstimator, WithImputer, WithPropensities
from drkm4mc.estimators.fitted import only_for
from drkm4mc.options import FutureGaps, OutcomeKind
from drkm4mc.outcomes.labelled import check_labels
from drkm4mc.outcomes.times.censored import as_censored, as_remembered
from drkm4mc.outcomes.times.survival import times_of
from drkm4mc.tables.alignment import per_row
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

    def predict_survival(self, X: TableLike, times: ArrayLike, *, future_gaps: FutureGaps | None = None) -> np.ndarray:
        """Each row's chance of still being free of the event at each time. It never rises.

        Parameters
        ----------
        X, future_gaps
            As in `predict`.
        times : array-like of shape (n_times,)
            From 0 to `follow_up_`.

        Returns
        -------
        ndarray of shape (n_rows, n_times)
        """
        model = self._predicting_model(future_gaps)
        return times_of(model).survival(model.decide(X), times)

    def predict_risk(self, X: TableLike, horizon: float, *, future_gaps: FutureGaps | None = None) -> np.ndarray:
        """Each row's chance of having had the event by the `horizon`, shape (n_rows,)."""
        return 1 - self.predict_survival(X, [horizon], future_gaps=future_gaps)[:, 0]

    @property
    def follow_up_(self) -> float:
        """The last time that can be asked for: the mean of the five longest training times."""
        return times_of(self._model()).hazard.follow_up

    def score(self, X: TableLike, y: ArrayLike, sample_weight: SampleWeight = None) -> float:
        """Harrell's concordance, as in scikit-survival."""
        risk = self.predict(X)
        weight = np.ones(len(risk)) if sample_weight is None else weight_values(sample_weight)
        labels = as_remembered(as_censored(check_labels(y, len(risk))), times_of(self._model()).coding)
        return harrell(labels, risk, per_row("sample_weight", weight, len(risk)))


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
