"""What a fitted CC, WCC or DR estimator offers. Each method hands its work to the fitted model."""

import os
import warnings
from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from sklearn.utils.metaestimators import available_if

from drkm4mc.assessment.decisions import Decision
from drkm4mc.assessment.evaluation import evaluate, probabilities_of
from drkm4mc.assessment.explanation import explain_gaps
from drkm4mc.assessment.importance import importance
from drkm4mc.assessment.result import Assessment
from drkm4mc.estimators.base import DecisionClassifier
from drkm4mc.learners.estimands import GapsMatterWarning
from drkm4mc.learners.paper.rule import FixedKernelRule
from drkm4mc.missing.subjects import Subjects
from drkm4mc.model.fitted import FittedModel, model_of
from drkm4mc.model.summary import Summary
from drkm4mc.options import Estimand, FutureGaps, Seed, check_flag, check_fraction, random_streams
from drkm4mc.outcomes.classes import classes_of
from drkm4mc.outcomes.one_vs_rest import squeeze
from drkm4mc.storage.model_file import write_model
from drkm4mc.tables.frames import TableLike
from drkm4mc.tables.weights import SampleWeight


def _is_cross_validated(estimator: Any) -> bool:
    if estimator.cv is None:
        raise AttributeError("Probabilities are calibrated on held-out folds. Fit with cv=5 rather than cv=None.")
    return True


def _by_row(values: np.ndarray | None) -> np.ndarray:
    if values is None:
        raise AttributeError("This model was saved without its rows. Save it with keep_rows=True to keep them.")
    return values


class FittedClassifier(DecisionClassifier[FittedModel]):
    def _model(self) -> FittedModel:
        super()._model()
        return model_of(self)

    def _predicting_model(self, future_gaps: FutureGaps | None) -> FittedModel:
        """Whoever loads a model has not seen the warning of its fit, and gets it here until they choose."""
        model = self._model().for_estimand(future_gaps)
        if model.was_loaded and (future_gaps or getattr(self, "future_gaps", None)) == "auto":
            for note in model.summary.choice_notes():
                warnings.warn(note, GapsMatterWarning, stacklevel=3)
        return model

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

    def summary(self) -> Summary:
        """What the fit saw and chose.

        Returns
        -------
        Summary
            Print it, or read its fields.
        """
        return self._model().summary

    def evaluate(
        self,
        X: TableLike,
        y: ArrayLike,
        *,
        groups: ArrayLike | None = None,
        threshold: float | None = None,
        positive: Any = None,
        sample_weight: SampleWeight = None,
        propensity: ArrayLike | None = None,
        min_propensity: float | None = None,
        future_gaps: FutureGaps | None = None,
        random_state: Seed = 0,
    ) -> Assessment:
        """Measure the model on new labelled rows, as they stand and had they been complete.

        The latter is doubly robust: it combines a propensity model fitted on these rows with draws from the model's
        description of its training rows. It is withheld where it would rest mostly on those draws.

        Parameters
        ----------
        X : array-like or DataFrame of shape (n_rows, n_columns)
        y : array-like of shape (n_rows,)
        groups : array-like of shape (n_rows,), optional
            Rows of one group, such as a patient, count as one unit in the intervals.
        threshold : float, optional
            With two classes, a row is predicted positive from this probability on. By default it is 0.5.
        positive : label, optional
            With two classes, the one that is sought. By default it is `classes_[1]` or, if the labels were an
            ordered category, its last level.
        sample_weight : array-like of shape (n_rows,), optional
            As in `dr`.
        propensity : array-like of shape (n_rows,), optional
            Known probabilities of being complete, in place of the fitted ones.
        min_propensity : float, optional
            The floor under the propensities. By default it falls from 0.2 to 0.04 as the rows grow.
        future_gaps : {"auto", "same", "random"}, optional
            As in `predict_proba`.
        random_state : int, Generator, RandomState or None, default=0

        Returns
        -------
        Assessment
        """
        model = self._model().for_estimand(future_gaps)
        rows = model.read_labelled(X, y, sample_weight, propensity, groups)
        return evaluate(
            model, rows, Decision.checked(classes_of(model), threshold, positive), min_propensity, random_state
        )

    def importance(
        self,
        X: TableLike,
        y: ArrayLike,
        *,
        groups: ArrayLike | None = None,
        columns: Sequence[str] | None = None,
        sample_weight: SampleWeight = None,
        random_state: Seed = 0,
    ) -> pd.DataFrame:
        """How much the Brier score on new labelled rows rises when a column's values are shuffled.

        Gaps stay where they are. Correlated columns share their importance, since each stands in for the other.

        Parameters
        ----------
        X, y, groups, sample_weight, random_state
            As in `evaluate`. Beyond 5,000 rows, a sample is used.
        columns : list of str, optional
            At most 200. By default, all.

        Returns
        -------
        DataFrame
            A row for each column, most important first, with the columns of `Assessment.metrics`.
        """
        model = self._model()
        rows = model.read_labelled(X, y, sample_weight, groups=groups)
        rng = random_streams(random_state)[0]
        subjects = Subjects.from_rows(rows)
        return importance(
            lambda points, _: probabilities_of(model, points), rows, subjects, columns, rng, model.population
        )

    def explain_gaps(
        self, X: TableLike, *, level: float = 0.9, positive: Any = None, future_gaps: FutureGaps | None = None
    ) -> pd.DataFrame:
        """For each row, the range of its risk over what its gaps might hold, and what to measure next.

        Parameters
        ----------
        X : array-like or DataFrame of shape (n_rows, n_columns)
        level : float, default=0.9
            The chance that the row's risk, once it is complete, lies in the range.
        positive : label, optional
            With two classes, the one whose probability is the risk, as in `evaluate`. With more, it is each
            row's predicted class.
        future_gaps : {"auto", "same", "random"}, optional
            As in `predict_proba`.

        Returns
        -------
        DataFrame of shape (n_rows, 5)
            `probability`; the range `low` to `high`; `measure_next`, the missing column that accounts for most of
            that range, or "" for a complete row; and the `class` whose probability it is. The range is widened, if
            need be, to hold the probability.
        """
        model = self._predicting_model(future_gaps)
        sought = Decision.checked(classes_of(model), None, positive).positive
        table = explain_gaps(model, model.read(X), check_fraction("level", level), sought)
        return table.set_axis(X.index) if isinstance(X, pd.DataFrame) else table

    def save(self, path: str | os.PathLike[str], keep_rows: bool = False) -> None:
        """Write the model to a file for `load`. By default it holds no training row, and nothing by row.

        Parameters
        ----------
        path : str or path-like
        keep_rows : bool, default=False
            Also keep each row's propensity, and allow a model with the RBF kernel, which is made of its rows.
            Treat such a file as you would the data.
        """
        write_model(self._model(), self.get_params(deep=False), path, check_flag("keep_rows", keep_rows))

    @property
    def future_gaps_(self) -> Estimand:
        """The question that the model answers, "same" or "random": what "auto" came to, if it was left to."""
        return self._model().rule.future_gaps

    @property
    def lam_(self) -> float:
        """The chosen penalty λ."""
        return self.summary().lam

    @property
    def sigma_(self) -> float | None:
        """The chosen σ, or None for a kernel without one."""
        return self.summary().sigma

    @property
    def min_propensity_(self) -> float | None:
        """The chosen floor, or None for CC and for a table without gaps."""
        return self.summary().min_propensity

    @property
    def relevance_(self) -> pd.Series:
        """Each column's share of the kernel's variance and the trees' gain. They sum to 1."""
        model = self._model()
        if model.relevance is None:
            raise AttributeError("Only the learnt kernel has a weight for each column. Fit with the default kernel.")
        return pd.Series(model.relevance, model.schema.names, name="relevance")

    @property
    def coef_(self) -> np.ndarray:
        """With the linear kernel, the slopes of f in the user's units, shape (n_functions, n_terms).

        `coef_names_` names the terms. Under the logistic loss f is the log odds of `classes_[1]`, or of each class if
        there are more, so that the equation gives `predict_proba` for a complete row.
        """
        rule = self._linear_rule()
        return rule.function.coef.T / rule.scaling.spread

    @property
    def intercept_(self) -> np.ndarray:
        """With the linear kernel, f where every term is 0, shape (n_functions,)."""
        rule = self._linear_rule()
        return rule.function.intercept - self.coef_ @ rule.scaling.centre

    @property
    def coef_names_(self) -> list[str]:
        """The terms of `coef_`: each numeric column, and an indicator such as "ward=east" for each level."""
        self._linear_rule()
        return self._model().schema.encoded_names

    def _linear_rule(self) -> FixedKernelRule:
        rule = self._model().rule
        if not isinstance(rule, FixedKernelRule) or not rule.function.kernel.is_linear:
            raise AttributeError("Only a fit with kernel='linear' has coefficients. See relevance_ and importance().")
        if self.summary().loss == "logistic" and rule.slopes is not None and (rule.slopes != 1).any():
            warnings.warn(
                "This model was fitted by a version that calibrated it apart from its equation, so coef_ and "
                "intercept_ do not give predict_proba. Fit it again before you publish them.",
                stacklevel=3,
            )
        return rule

    @property
    def cv_results_(self) -> dict[str, np.ndarray]:
        """Each candidate's settings, criterion, penalty and error rate, as arrays of shape (n_candidates,)."""
        return self._model().cv_results

    @property
    def propensity_(self) -> np.ndarray:
        """The fitted P(complete) of the training rows in `propensity_rows_`, before the floor."""
        return _by_row(self._model().propensities.values)

    @property
    def propensity_rows_(self) -> np.ndarray:
        """The positions of the training rows that observe enough columns to have a propensity."""
        return _by_row(self._model().propensities.rows)
