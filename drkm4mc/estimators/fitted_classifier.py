"""What a fitted CC, WCC or DR classifier offers besides."""

import warnings
from typing import Any

import numpy as np
from sklearn.utils.metaestimators import available_if

from drkm4mc.estimators.base import DecisionClassifier
from drkm4mc.estimators.fitted import FittedEstimator, only_for
from drkm4mc.learners.paper.rule import FixedKernelRule
from drkm4mc.model.fitted import FittedModel
from drkm4mc.options import FutureGaps
from drkm4mc.outcomes.one_vs_rest import squeeze
from drkm4mc.tables.frames import TableLike


def _is_cross_validated(estimator: Any) -> bool:
    if estimator.cv is None:
        raise AttributeError("Probabilities are calibrated on held-out folds. Fit with cv=5 rather than cv=None.")
    return True


class FittedClassifier(FittedEstimator, DecisionClassifier[FittedModel]):
    predict_interval = only_for("predict_interval", "a number")
    predict_quantiles = only_for("predict_quantiles", "a number")
    predict_survival = only_for("predict_survival", "a time to an event")

    def decision_function(self, X: TableLike, *, future_gaps: FutureGaps | None = None) -> np.ndarray:
        """The decision value f(x) of each row: its log odds, with the learnt kernel.

        Parameters
        ----------
        X, future_gaps
            As in `predict_proba`.

        Returns
        -------
        ndarray of shape (n_rows,), or (n_rows, n_classes) with more than two classes
            Positive for `classes_[1]`; with more classes, the largest is the predicted one.
        """
        return squeeze(self._predicting_model(future_gaps).decide(X))

    def predict(self, X: TableLike, *, future_gaps: FutureGaps | None = None) -> np.ndarray:
        """The likeliest class of each row. With two classes, a tie gives `classes_[1]`.

        Parameters
        ----------
        X, future_gaps
            As in `predict_proba`.

        Returns
        -------
        ndarray of shape (n_rows,)
        """
        return self._predicting_model(future_gaps).predict(X)

    @available_if(_is_cross_validated)
    def predict_proba(self, X: TableLike, *, future_gaps: FutureGaps | None = None) -> np.ndarray:
        """Calibrated probabilities. The largest is that of the predicted class.

        Parameters
        ----------
        X : array-like or DataFrame of shape (n_rows, n_columns)
            Any cell may be a gap.
        future_gaps : {"auto", "same", "random"}, optional
            As in `dr`, for this call alone. `set_params(future_gaps=...)` changes it for good. Neither refits.

        Returns
        -------
        ndarray of shape (n_rows, n_classes)
            A column for each of `classes_`.
        """
        model = self._predicting_model(future_gaps)
        return model.probabilities(model.decide(X))

    @property
    def sigma_(self) -> float | None:
        """The chosen σ, or None for a kernel without one."""
        return self.summary().sigma

    @property
    def coef_(self) -> np.ndarray:
        """With the linear kernel, the slopes of f in the user's units, shape (n_functions, n_terms).

        `coef_names_` names the terms. Under the logistic loss f is the log odds of `classes_[1]`, or of each class if
        there are more, so that the equation gives `predict_proba` for a complete row.
        """
        rule = self._linear_rule()
        update = self._model().update
        return rule.function.coef.T / rule.scaling.spread * (update.slope if update else 1)

    @property
    def intercept_(self) -> np.ndarray:
        """With the linear kernel, f where every term is 0, shape (n_functions,)."""
        rule = self._linear_rule()
        update = self._model().update
        at_centre = update(rule.function.intercept) if update else rule.function.intercept
        return at_centre - self.coef_ @ rule.scaling.centre

    @property
    def coef_names_(self) -> list[str]:
        """The terms of `coef_`: each numeric column, and an indicator such as "ward=east" for each level."""
        self._linear_rule()
        return self._model().schema.encoded_names

    def _linear_rule(self) -> FixedKernelRule:
        rule = self._model().rule
        if not isinstance(rule, FixedKernelRule) or not rule.function.kernel.is_linear:
            raise AttributeError("Only a fit with kernel='linear' has coefficients. See relevance_ and importance().")
        if self._model().update and (rule.slopes is None or (rule.slopes != 1).any()):
            raise AttributeError(
                "Only a logistic model's equation follows its recalibration. Use the original model's."
            )
        if self.summary().loss == "logistic" and rule.slopes is not None and (rule.slopes != 1).any():
            warnings.warn(
                "This model was fitted by a version that calibrated it apart from its equation, so coef_ and "
                "intercept_ do not give predict_proba. Fit it again before you publish them.",
                stacklevel=3,
            )
        return rule
