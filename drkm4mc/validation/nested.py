"""Cross-validating one estimator, with all its tuning inside the folds."""

import os
import sys
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from numbers import Integral
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, clone
from sklearn.exceptions import NotFittedError
from sklearn.pipeline import Pipeline
from sklearn.utils.validation import check_is_fitted

from drkm4mc.assessment.estimation.cohort import Run
from drkm4mc.assessment.estimation.given_table import GivenTable
from drkm4mc.assessment.estimation.intervals import COMPARED_FITS
from drkm4mc.assessment.explaining.importance import importance
from drkm4mc.assessment.new_site.shift import is_trained_on
from drkm4mc.assessment.results.result import Assessment, assess, with_horizons
from drkm4mc.assessment.results.rivals import is_the_model_itself, may_have_seen_the_rows
from drkm4mc.assessment.tasks.choosing import Horizons, tasks_by_horizon
from drkm4mc.assessment.tasks.task import Task
from drkm4mc.estimators.choosing import estimator_for
from drkm4mc.estimators.gap_estimator import GapEstimator
from drkm4mc.learners.tuning.folds import Folds, read_folds
from drkm4mc.model.fitted import model_in
from drkm4mc.options import OutcomeOption, Seed, check_count, random_streams
from drkm4mc.outcomes.labelled import read_labelled
from drkm4mc.outcomes.plausibility import check_training_rows
from drkm4mc.parallel import with_progress
from drkm4mc.reporting.page import write_page
from drkm4mc.tables.frames import TableLike
from drkm4mc.tables.weights import SampleWeight
from drkm4mc.user_estimators import keeps_extremes
from drkm4mc.validation.cross_fitting import (
    FoldPlan,
    exposure_of,
    fit_fold,
    forecast_all,
    join_folds,
    kind_for,
    with_exposure_set,
)
from drkm4mc.validation.report import report_page
from drkm4mc.validation.thresholds import ThresholdRule


@dataclass(frozen=True, repr=False)
class Validation(Assessment):
    """An `Assessment` of held-out predictions, which can also explain itself and write a report.

    Attributes
    ----------
    estimators : list
        The estimator as it was fitted in each fold of the first set.
    seed : int
        The `random_state` that repeats the result.
    """

    estimators: list[Any] = field(compare=False)
    seed: int
    _template: BaseEstimator = field(compare=False)
    _plans: list[FoldPlan] = field(compare=False)
    _whole: Any = field(compare=False)
    _rule: ThresholdRule | None = field(compare=False)

    @cached_property
    def estimator(self) -> Any:
        """The estimator fitted on all the rows: the model whose performance these figures estimate."""
        return _fit_whole(self._plans[0], self._template) if self._whole is None else self._whole

    def importance(self, columns: Sequence[str] | None = None) -> pd.DataFrame:
        """As `GapClassifier.importance`, with each row predicted by the fit that did not see it."""
        run, rng = self.runs[0], np.random.default_rng(self._plans[0].seed)
        return importance(run.forecaster, self.task, self.given.rows, run.cohort.subjects, columns, rng)

    def _runs_of(self, estimator: Any, unseen: bool) -> Sequence[Run]:
        if not hasattr(estimator, "fit"):
            return super()._runs_of(estimator, unseen)
        if _is_fitted(estimator):
            runs = super()._runs_of(estimator, unseen)
            if unseen or not self._has_seen_these_rows(estimator, runs[0]):
                return runs
        if _differ_in_seeds_alone(estimator, self._template):
            return self.runs
        rule = self._rule if hasattr(estimator, "predict_proba") else None
        return _validate(self._plans, estimator, rule, verbose=False).runs

    def _own_forecasts(self) -> np.ndarray:
        return self._plans[0].forecast_rows(self.estimator)

    def _has_seen_these_rows(self, fitted: Any, run: Run) -> bool:
        """If so, its predictions for them flatter it. Our own models can tell, and of others a doubt is an error."""
        model = None if isinstance(fitted, Pipeline) else model_in(fitted)
        if model and is_trained_on(model, self.given.rows):
            return True
        if is_the_model_itself(run, self._own_forecasts(), self.runs[0]):
            return True
        if not model and _differ_in_seeds_alone(fitted, self._template):
            raise may_have_seen_the_rows("It has the same type and settings as this model.")
        return False

    def report(self, path: str | os.PathLike[str], title: str | None = None, by: str | ArrayLike | None = None) -> None:
        """Write one self-contained HTML page: the data, the assumptions, the measures and the plots.

        It shows no individual row.

        Parameters
        ----------
        path : str or path-like
        title : str, optional
        by : str or array-like, optional
            Adds the subgroups of `by`, with their forest plots.
        """
        write_page(report_page(self, self._plans[0], self.estimator, self.importance, self.seed, title, by), path)


def validate(
    X: TableLike,
    y: ArrayLike,
    estimator: BaseEstimator | None = None,
    groups: ArrayLike | None = None,
    *,
    outcome: OutcomeOption = "auto",
    exposure: str | int | None = None,
    keep_extremes: bool = False,
    cv: Folds = 5,
    repeats: int = 1,
    threshold: float | None = None,
    sensitivity: float | None = None,
    cost_ratio: float | None = None,
    positive: Any = None,
    horizon: Horizons = None,
    sample_weight: SampleWeight = None,
    random_state: Seed = None,
    verbose: bool = False,
) -> Validation:
    """Estimate how well a model will do on new rows, by cross-validation with all tuning inside the folds.

    Parameters
    ----------
    X : array-like or DataFrame of shape (n_rows, n_columns)
    y : array-like of shape (n_rows,)
    estimator : scikit-learn or scikit-survival estimator, optional
        By default, that of `dr`. It gets the rows in the form of X, gaps and all.
    groups : array-like of shape (n_rows,), optional
        Rows of one group stay in one fold and count as one unit in the intervals. Copies of a row do so unasked.
    outcome, exposure, keep_extremes
        As in `dr`. An `estimator` implies them.
    cv : int, splitter or list of splits, default=5
        No row may be held out twice. Folds too small to hold both classes, as in leave-one-out, are also merged into
        ten for the AUC and the calibration slope, which compare only rows that one fit scored.
    repeats : int, default=1
        Sets of folds, whose figures are averaged. That steadies them on a few hundred rows, and narrows no interval.
    threshold, positive, horizon
        As in `GapClassifier.evaluate`.
    sensitivity, cost_ratio : float, optional
        In place of `threshold`, choose it to reach this sensitivity, or for the least cost where a missed positive
        costs so many false alarms. Each fold is judged at the one that the other folds choose, and the result's
        `threshold` is that of all the rows.
    sample_weight : array-like of shape (n_rows,), optional
        As in `dr`.
    random_state : int, Generator or RandomState, optional
    verbose : bool, default=False
        Show progress.

    Returns
    -------
    Validation

    Examples
    --------
    >>> import drkm4mc as km
    >>> split = km.paper_split("vertebral", random_state=0)
    >>> result = km.validate(split.X, split.y, cv=3, random_state=0)
    >>> bool(result.metrics.loc["auc", "estimate"] > 0.8)
    True
    >>> result.report("report.html")
    """
    exposure = exposure_of(estimator, X, exposure)
    kind = kind_for(estimator, y, outcome, exposure)
    template = with_exposure_set(estimator_for("dr", kind, {}) if estimator is None else estimator, exposure)
    if check_count("repeats", repeats) > 1 and not isinstance(cv, Integral):
        raise ValueError("repeats draws new folds, so it needs a number of them, such as cv=5.")
    seed = random_state if isinstance(random_state, int) else int(random_streams(random_state)[0].integers(2**31))
    rng = random_streams(seed)[0]
    rows = read_labelled(X, y, sample_weight, groups=groups, kind=kind, exposure=exposure)
    check_training_rows(rows, keep_extremes or keeps_extremes(template))
    task, *other_tasks = tasks_by_horizon(rows.outcome, threshold, positive, horizon)
    rule = _threshold_rule(task, template, threshold, sensitivity, cost_ratio)
    folds = FoldPlan.of(GivenTable.of(X, rows), read_folds(cv, rows, X, y, groups), task, rng)
    plans = [folds, *(folds.reshuffled(len(folds.splits), rng) for _ in range(repeats - 1))]

    plans_by_task = [plans]
    for other in other_tasks:
        cohort = folds.cohort.for_task(other)
        plans_by_task.append([replace(plan, cohort=cohort) for plan in plans])

    first = _validate(plans, template, rule, verbose)
    model = model_in(first.whole)

    def result(own_plans: list[FoldPlan]) -> Validation:
        refits = zip(own_plans, first.fits, strict=True)
        runs = (
            first.runs
            if own_plans is plans
            else [_cross_validate(plan, template, rule, False, fits)[0] for plan, fits in refits]
        )
        return Validation(
            **assess(runs, folds.table),
            about_model=model.summary.choice_notes() if model else [],
            estimators=first.fits[0].in_folds,
            seed=seed,
            _template=template,
            _plans=own_plans,
            _whole=first.whole,
            _rule=rule,
        )

    return with_horizons(list(map(result, plans_by_task)))


class _Fits(NamedTuple):
    """The estimator as it was fitted in each of one set's folds, and in those by which its rows are ranked."""

    in_folds: list[Any]
    for_ranking: list[Any]


class _Validated(NamedTuple):
    """A run and the fits for each set of folds, and the fit on all the rows if that was needed."""

    runs: Sequence[Run]
    fits: Sequence[_Fits]
    whole: Any


def _validate(plans: list[FoldPlan], template: Any, rule: ThresholdRule | None, verbose: bool) -> _Validated:
    # The folds must have the estimand that the final model will, so that is fitted first.
    choice = _choice_parameter(template)
    whole = _fit_whole(plans[0], template) if choice and plans[0].cohort.has_gaps else None
    model = model_in(whole)
    in_folds = clone(template).set_params(**{choice: model.rule.future_gaps}) if choice and model else template
    runs, fits = zip(*(_cross_validate(plan, in_folds, rule, verbose) for plan in plans), strict=True)
    return _Validated(runs, fits, whole)


def _threshold_rule(
    task: Task, template: Any, threshold: float | None, sensitivity: float | None, cost_ratio: float | None
) -> ThresholdRule | None:
    n_given = sum(value is not None for value in (threshold, sensitivity, cost_ratio))
    if n_given > 1:
        raise ValueError("A threshold, a sensitivity and a cost ratio each set the threshold. Give one of them.")
    if threshold is not None and "horizon" in task.options:
        return None
    if n_given and getattr(task, "positive", None) is None:
        raise ValueError("A threshold is chosen for two classes alone. Leave out the sensitivity or the cost ratio.")
    if n_given and not hasattr(template, "predict_proba"):
        raise ValueError(f"A threshold needs probabilities, and {type(template).__name__} has none. Leave it out.")
    return ThresholdRule(sensitivity, cost_ratio) if n_given and threshold is None else None


def _cross_validate(
    folds: FoldPlan, estimator: Any, rule: ThresholdRule | None, verbose: bool, earlier: _Fits | None = None
) -> tuple[Run, _Fits]:
    """The `earlier` fits, for another task on the same folds, are used again."""

    def cross_fit(own: FoldPlan, fitted: list[Any] | None) -> tuple[list[Any], list[np.ndarray]]:
        work = (fit_fold(own, estimator, fold, fitted and fitted[fold]) for fold in range(len(own.splits)))
        fits = list(with_progress(work, len(own.splits), "validating" if verbose else None))
        return [fit.fitted for fit in fits], join_folds(own, fits)

    fitted, forecasts = cross_fit(folds, earlier and earlier.in_folds)
    ranking = folds.for_ranking(np.random.default_rng(folds.seed))
    ranking_fitted, ranked = fitted, forecasts
    if ranking is not folds:
        ranking_fitted, ranked = cross_fit(ranking, earlier and earlier.for_ranking)

    task = (
        rule.in_folds(folds, forecasts[0])
        if rule
        else folds.cohort.task.for_estimator(hasattr(estimator, "predict_proba"))
    )
    cohort = replace(folds.cohort, task=task)
    forecaster = folds.forecaster(fitted)
    ranker = forecaster if ranking is folds else ranking.forecaster(ranking_fitted)
    by_fit = [cohort.gather(forecast_all(folds, own)) for own in ranking_fitted[:COMPARED_FITS]]
    run = Run(cohort, cohort.gather(forecasts, ranking.scorers(ranked)), forecaster, ranker, by_fit)
    return run, _Fits(fitted, ranking_fitted)


def _fit_whole(folds: FoldPlan, template: BaseEstimator) -> Any:
    return folds.table.fit(template, np.arange(len(folds.table.frame)), folds.seed)


def _differ_in_seeds_alone(estimator: Any, template: BaseEstimator) -> bool:
    def settings(either: BaseEstimator) -> str:
        seeds = [name for name in either.get_params() if name.endswith("random_state")]
        return clone(either).set_params(**dict.fromkeys(seeds)).__repr__(N_CHAR_MAX=sys.maxsize)

    return type(estimator) is type(template) and settings(estimator) == settings(template)


def _is_fitted(estimator: Any) -> bool:
    try:
        check_is_fitted(estimator)
    except NotFittedError:
        return False
    return True


def _choice_parameter(template: BaseEstimator) -> str | None:
    """The name under which an estimator, or a pipeline that ends in it, takes `future_gaps`."""
    if isinstance(template, Pipeline):
        step, last = template.steps[-1]
        name = _choice_parameter(last)
        return name and f"{step}__{name}"
    return "future_gaps" if isinstance(template, GapEstimator) and hasattr(template, "future_gaps") else None
