"""What a fitted CC, WCC or DR estimator offers. Each method hands its work to the fitted model."""

import os
import warnings
from collections.abc import Sequence
from copy import copy
from typing import Any, Self

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from drkm4mc.advice import Advice, TableWarning, option
from drkm4mc.assessment.estimation.evaluation import forecaster_of, model_run, model_run_on
from drkm4mc.assessment.estimation.given_table import GivenTable
from drkm4mc.assessment.explaining.contributions import contributions
from drkm4mc.assessment.explaining.explanation import explain_gaps
from drkm4mc.assessment.explaining.importance import importance
from drkm4mc.assessment.explaining.uncertainty import uncertainty
from drkm4mc.assessment.new_site.time_unit import doubt_about_the_unit
from drkm4mc.assessment.new_site.updating import recalibrated
from drkm4mc.assessment.results.result import assess, with_horizons
from drkm4mc.assessment.tasks.choosing import Horizons, make_task, tasks_by_horizon
from drkm4mc.estimators.base import ModelEstimator
from drkm4mc.learners.estimands import GapsMatterWarning
from drkm4mc.missing.subjects import Subjects
from drkm4mc.model.fitted import FittedModel, model_of
from drkm4mc.model.summary import Summary
from drkm4mc.options import Estimand, FutureGaps, Seed, check_flag, check_fraction, random_streams
from drkm4mc.outcomes.plausibility import check_new_rows
from drkm4mc.reporting.external import Evaluation
from drkm4mc.storage.model_file import write_model
from drkm4mc.tables.frames import TableLike
from drkm4mc.tables.weights import SampleWeight


def _by_row(values: np.ndarray | None) -> np.ndarray:
    if values is None:
        raise AttributeError("This model was saved without its rows. Save it with keep_rows=True to keep them.")
    return values


def only_for(name: str, kind: str) -> Any:
    """Stands where another kind of estimator has a method, so that the error says which kind."""

    def refuse(estimator: Any) -> None:
        raise AttributeError(f"{name} is for {kind} alone. {type(estimator).__name__} has another kind of outcome.")

    return property(refuse)


class FittedEstimator(ModelEstimator[FittedModel]):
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
        horizon: Horizons = None,
        sample_weight: SampleWeight = None,
        propensity: ArrayLike | None = None,
        min_propensity: float | None = None,
        future_gaps: FutureGaps | None = None,
        keep_extremes: bool = False,
        random_state: Seed = 0,
    ) -> Evaluation:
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
            With two classes, a row is predicted positive from this probability on. By default it is 0.5. For a time to
            an event it is on the risk by the horizon, and adds the sensitivity, specificity and predictive values.
        positive : label, optional
            With two classes, the one that is sought. By default it is `classes_[1]` or, if the labels were an
            ordered category, its last level.
        horizon : float or list of float, optional
            For a time to an event, the time at which risks are judged. By default it is about the events' median. With
            several, the result is for the first, and its `at` and `by_horizon` give the others.
        sample_weight : array-like of shape (n_rows,), optional
            As in `dr`.
        propensity : array-like of shape (n_rows,), optional
            Known probabilities of being complete, in place of the fitted ones.
        min_propensity : float, optional
            The floor under the propensities. By default it falls from 0.2 to 0.04 as the rows grow.
        future_gaps : {"auto", "same", "random"}, optional
            As in `predict_proba`.
        keep_extremes : bool, default=False
            As in `dr`, for these rows.
        random_state : int, Generator, RandomState or None, default=0

        Returns
        -------
        Evaluation
        """
        model = self._model().for_estimand(future_gaps)
        rows = model.read_labelled(X, y, sample_weight, propensity, groups)
        check_new_rows(rows, keep_extremes)
        task, *others = tasks_by_horizon(model.outcome, threshold, positive, horizon)
        run = model_run(model, rows, task, min_propensity, random_state)
        runs = [run, *(model_run_on(run.cohort.for_task(other), model, rows) for other in others)]
        about_model = model.summary.choice_notes()
        if doubt := doubt_about_the_unit(model.outcome, model, rows):
            warnings.warn(doubt, TableWarning, stacklevel=2)
            about_model.append(doubt)
        given = GivenTable.of(X, rows)
        return with_horizons([Evaluation(**assess([own], given), model=model, about_model=about_model) for own in runs])

    def importance(
        self,
        X: TableLike,
        y: ArrayLike,
        *,
        groups: ArrayLike | None = None,
        columns: Sequence[str] | None = None,
        horizon: float | None = None,
        sample_weight: SampleWeight = None,
        random_state: Seed = 0,
    ) -> pd.DataFrame:
        """How much the Brier score or squared error on new labelled rows rises when a column's values are shuffled.

        Gaps stay where they are. Correlated columns share their importance, since each stands in for the other.

        Parameters
        ----------
        X, y, groups, horizon, sample_weight, random_state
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
        task = make_task(model.outcome, horizon=horizon).for_subjects(subjects)
        return importance(forecaster_of(model, task, rows), task, rows, subjects, columns, rng, model.population)

    def explain_gaps(
        self,
        X: TableLike,
        *,
        level: float = 0.9,
        positive: Any = None,
        horizon: float | None = None,
        future_gaps: FutureGaps | None = None,
    ) -> pd.DataFrame:
        """For each row, the range of its risk or mean over what its gaps might hold, and what to measure next.

        Parameters
        ----------
        X : array-like or DataFrame of shape (n_rows, n_columns)
        level : float, default=0.9
            The chance that the row's risk, once it is complete, lies in the range.
        positive : label, optional
            With two classes, the one whose probability is the risk, as in `evaluate`. With more, it is each
            row's predicted class.
        horizon : float, optional
            For a time to an event, the risk is that by this time. Without one it is the risk score.
        future_gaps : {"auto", "same", "random"}, optional
            As in `predict_proba`.

        Returns
        -------
        DataFrame
            `probability`; the range `gaps_low` to `gaps_high`; `measure_next`, the missing column that accounts for
            most of that range, or "" for a complete row; and the `class` whose probability it is. The range is widened,
            if need be, to hold the probability. For other outcomes the first is `prediction` or `risk`, and there is no
            `class`. The range says nothing of the model's own error, which `uncertainty` gives.
        """
        model = self._predicting_model(future_gaps)
        task = make_task(model.outcome, positive=positive, horizon=horizon)
        table = explain_gaps(model, model.read(X), check_fraction("level", level), task, model.exposure_in(X))
        return table.set_axis(X.index) if isinstance(X, pd.DataFrame) else table

    def uncertainty(
        self,
        X: TableLike,
        level: float = 0.95,
        *,
        positive: Any = None,
        horizon: float | None = None,
        future_gaps: FutureGaps | None = None,
    ) -> pd.DataFrame:
        """An interval for each row's true risk or mean, for what the training rows leave unknown.

        It holds the truth at about this `level` on average over rows like the training rows, but not for each one.
        It is neither the range over a row's missing values, from `explain_gaps`, nor an interval for its outcome.

        Parameters
        ----------
        X : array-like or DataFrame of shape (n_rows, n_columns)
        level : float, default=0.95
        positive, horizon, future_gaps
            As in `explain_gaps`.

        Returns
        -------
        DataFrame
            The `probability`, `prediction` or `risk`, with `low` and `high`, and any `class`, as in `explain_gaps`.
        """
        model = self._predicting_model(future_gaps)
        task = make_task(model.outcome, positive=positive, horizon=horizon)
        table = uncertainty(model, task, model.read(X), check_fraction("level", level), model.exposure_in(X))
        return table.set_axis(X.index) if isinstance(X, pd.DataFrame) else table

    def contributions(
        self, X: TableLike, *, positive: Any = None, horizon: float | None = None, future_gaps: FutureGaps | None = None
    ) -> pd.DataFrame:
        """What each column adds to each row's prediction: its Shapley value, beside rows like the training rows.

        A gap is a value like any other: its contribution is that of the cell being missing. They describe the model,
        not causes.

        Parameters
        ----------
        X : array-like or DataFrame of shape (n_rows, n_columns)
            At most 200 columns.
        positive, horizon, future_gaps
            As in `explain_gaps`.

        Returns
        -------
        DataFrame of shape (n_rows, n_columns + 1)
            The last column is "baseline". Each row sums to its probability, mean or risk, which `attrs["of"]` names.
        """
        model = self._predicting_model(future_gaps)
        if not model.rule.has_probabilities:
            raise ValueError("Contributions need probabilities. Fit with cv=5 rather than cv=None.")
        task = make_task(model.outcome, positive=positive, horizon=horizon)
        table = contributions(model, task, model.read(X), model.exposure_in(X))
        return table.set_axis(X.index) if isinstance(X, pd.DataFrame) else table

    def recalibrate(
        self,
        X: TableLike,
        y: ArrayLike,
        *,
        groups: ArrayLike | None = None,
        sample_weight: SampleWeight = None,
        keep_extremes: bool = False,
        same_unit: bool = False,
    ) -> Self:
        """A new model for the site that these rows are from. This one stays as it is.

        Its level is updated, and so is the width of a number's intervals. Its slope is too, if the rows clearly differ
        in that. Judge it on other rows than these.

        Parameters
        ----------
        X, y, groups, sample_weight, keep_extremes
            As in `evaluate`.
        same_unit : bool, default=False
            Take times or exposures to be in the unit of the training rows, although they look as if they were not.

        Returns
        -------
        estimator
            Fitted. Its summary records the update, with observed over expected before and after.
        """
        model = self._model()
        rows = model.read_labelled(X, y, sample_weight, groups=groups)
        check_new_rows(rows, keep_extremes)
        if not check_flag("same_unit", same_unit) and (doubt := doubt_about_the_unit(model.outcome, model, rows)):
            raise ValueError(Advice(doubt, " If they are in that unit already, pass ", option("same_unit", True), "."))
        updated = copy(self)
        updated.model_ = recalibrated(model, rows)
        return updated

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
